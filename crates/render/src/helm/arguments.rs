//! The command line of `helm template`, but for its files. Each value is joined to its flag, so none can be a flag.

use std::collections::BTreeMap;

use trueup_model::Helm;

use crate::{error::Result, job::Job, variables::Variable};

pub(super) fn of(job: &Job, options: &Helm) -> Result<Vec<String>> {
    let release = if options.release_name.is_empty() { job.app_name() } else { &options.release_name };
    let namespace = if options.namespace.is_empty() { job.variable(Variable::Namespace) } else { &options.namespace };
    let kube_version = job.capabilities().kube_version(&options.kube_version)?;
    let api_versions = job.capabilities().api_versions(&options.api_versions);

    let mut arguments = vec!["template".to_owned(), ".".to_owned()];
    let named = [("name-template", release), ("namespace", namespace), ("kube-version", kube_version)];
    let named = named.into_iter().chain(api_versions.iter().map(|version| ("api-versions", version.as_str())));
    arguments.extend(named.filter(|(_, value)| !value.is_empty()).map(|(flag, value)| format!("--{flag}={value}")));

    // Of two parameters with one name, only the last is passed.
    let last: BTreeMap<_, _> =
        options.parameters.iter().enumerate().map(|(index, it)| ((&it.name, it.force_string), index)).collect();
    for (index, parameter) in options.parameters.iter().enumerate() {
        if last[&(&parameter.name, parameter.force_string)] == index {
            let flag = if parameter.force_string { "set-string" } else { "set" };
            arguments.push(format!("--{flag}={}={}", parameter.name, escape_commas(&job.expand(&parameter.value))));
        }
    }

    let switches = [
        ("--include-crds", !options.skip_crds),
        ("--skip-schema-validation", options.skip_schema_validation),
        ("--skip-tests", options.skip_tests),
    ];
    arguments.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned()));
    Ok(arguments)
}

/// A comma would start another parameter. `{a,b}` is Helm's way to write a list, and stays.
pub(super) fn escape_commas(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        return value.to_owned();
    }
    let mut escaped = String::with_capacity(value.len());
    for character in value.chars() {
        if character == ',' && !escaped.ends_with('\\') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_are_escaped_once_and_not_in_lists() {
        let cases = [("a,b,,c", r"a\,b\,\,c"), (r"a\,b", r"a\,b"), ("{a,b}", "{a,b}"), ("{a,b", r"{a\,b")];
        for (value, expected) in cases {
            assert_eq!(escape_commas(value), expected);
        }
    }
}
