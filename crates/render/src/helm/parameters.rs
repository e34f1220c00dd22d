//! `helm.parameters`. A command line is shown to every process and kept by audit tools, so text goes in files.

use std::collections::BTreeMap;

use trueup_model::Helm;

use crate::job::Job;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) value: String,
    force_string: bool,
}

/// In the order in which Helm applies them. Of two with one name, only the last is passed.
pub(super) fn of(job: &Job, options: &Helm) -> Vec<Parameter> {
    let given = || options.parameters.iter().enumerate();
    let last: BTreeMap<_, _> = given().map(|(index, it)| ((&it.name, it.force_string), index)).collect();
    let mut parameters: Vec<_> = given()
        .filter(|(index, it)| last[&(&it.name, it.force_string)] == *index)
        .map(|(_, it)| Parameter { name: it.name.clone(), value: job.expand(&it.value), force_string: it.force_string })
        .collect();
    parameters.sort_by_key(|parameter| parameter.force_string);
    parameters
}

/// The arguments, and the name and text of each parameter that means the same through `--set-file`.
pub(super) fn split(parameters: &[Parameter]) -> (Vec<String>, Vec<(String, String)>) {
    let are_single = parameters.iter().all(|it| is_one_name(&it.name) && (it.is_list() || it.text().is_some()));
    let (mut inline, mut files) = (Vec::<&Parameter>::new(), Vec::new());
    for parameter in parameters.iter().rev() {
        // Files are applied last, and so would win over an argument that came later.
        let is_overridden = inline.iter().any(|later| overlap(&later.name, &parameter.name));
        match parameter.text().filter(|text| are_single && !is_overridden && parameter.stays_text(text)) {
            Some(text) => files.push((parameter.name.clone(), text)),
            None => inline.push(parameter),
        }
    }
    (inline.into_iter().rev().map(Parameter::argument).collect(), files.into_iter().rev().collect())
}

impl Parameter {
    fn argument(&self) -> String {
        let flag = if self.force_string { "set-string" } else { "set" };
        format!("--{flag}={}={}", self.name, self.escaped())
    }

    /// `{a,b}` is Helm's way to write one.
    fn is_list(&self) -> bool {
        self.value.starts_with('{') && self.value.ends_with('}')
    }

    /// A comma would start another parameter.
    fn escaped(&self) -> String {
        let mut escaped = String::with_capacity(self.value.len());
        for character in self.value.chars() {
            if character == ',' && !escaped.ends_with('\\') && !self.is_list() {
                escaped.push('\\');
            }
            escaped.push(character);
        }
        escaped
    }

    /// What Helm reads in the argument, unless that is a list, several parameters or an error.
    fn text(&self) -> Option<String> {
        let (escaped, mut text) = (self.escaped(), String::new());
        let mut characters = escaped.chars();
        while let Some(character) = characters.next() {
            text.push(match character {
                '\\' => characters.next()?,
                ',' => return None,
                other => other,
            });
        }
        (!escaped.starts_with('{')).then_some(text)
    }

    fn stays_text(&self, text: &str) -> bool {
        let is_typed = ["TRUE", "FALSE", "NULL"].contains(&text.to_uppercase().as_str()) || text.parse::<i64>().is_ok();
        !text.is_empty() && (self.force_string || !is_typed)
    }
}

/// After an unescaped `=` or `,` in the name of a file parameter, Helm would find a path on this machine.
pub(super) fn is_one_name(name: &str) -> bool {
    let mut characters = name.chars();
    while let Some(character) = characters.next() {
        if matches!(character, '=' | ',') || (character == '\\' && characters.next().is_none()) {
            return false;
        }
    }
    !name.is_empty()
}

fn overlap(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.replace('\\', "").replace('[', ".") + ".");
    one.starts_with(&other) || other.starts_with(&one)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_goes_in_a_file_unless_that_would_change_its_meaning() {
        let cases: [(&[&str], &[&str], &[&str]); 8] = [
            (&["a=x,,y", r"b=x\,y\\z", "!c=7"], &[], &["x,,y", r"x,y\z", "7"]),
            (&["a=7", "b=True", "c=null", "d="], &["--set=a=7", "--set=b=True", "--set=c=null", "--set=d="], &[]),
            (&["a={x,y}", "b=text"], &["--set=a={x,y}"], &["text"]),
            (&["a={x,y"], &[r"--set=a={x\,y"], &[]),
            (&["a[0]=x", "a=null", "ab=y"], &["--set=a[0]=x", "--set=a=null"], &["y"]),
            (&["a=null", "a.b=x"], &["--set=a=null"], &["x"]),
            (&["b=text", r"a=x\\,b=2"], &["--set=b=text", r"--set=a=x\\,b=2"], &[]),
            (&["!a,b=text"], &["--set-string=a,b=text"], &[]),
        ];
        for (written, arguments, texts) in cases {
            let parameter = |pair: &&str| {
                let (name, value) = pair.trim_start_matches('!').split_once('=').unwrap();
                Parameter { name: name.into(), value: value.into(), force_string: pair.starts_with('!') }
            };
            let (inline, files) = split(&written.iter().map(parameter).collect::<Vec<_>>());
            assert_eq!(inline, arguments);
            assert_eq!(files.into_iter().map(|(_, text)| text).collect::<Vec<_>>(), texts);
        }
    }
}
