//! What commands take from a person: answers, secrets, files and the values of flags.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, Args};
use serde_json::Value;
use trueup_object::{ObjectExt, yaml};

use crate::output::remark;

#[derive(Args)]
pub(crate) struct Consent {
    /// Do not ask first
    #[arg(short, long, alias = "assumeYes")]
    yes: bool,
}

impl Consent {
    /// Only a terminal is asked: a script has said what it wants.
    pub(crate) fn will_ask(&self) -> bool {
        !self.yes && io::stdin().is_terminal()
    }

    pub(crate) fn ask(&self, question: &str) -> Result<()> {
        if !self.will_ask() {
            return Ok(());
        }
        let answer = line(&format!("{question} [y/N]"))?.to_lowercase();
        ensure!(answer == "y" || answer == "yes", "not confirmed, so nothing was changed");
        Ok(())
    }
}

pub(crate) fn line(prompt: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        remark(prompt);
    }
    let line = io::stdin().lines().next().with_context(|| format!("standard input has no answer to {prompt:?}"))?;
    line.context("cannot read standard input")
}

/// The flag's value, or else a line of standard input that a terminal does not show.
pub(crate) fn secret(given: Option<String>, prompt: &str) -> Result<String> {
    match given {
        Some(secret) => Ok(secret),
        None if io::stdin().is_terminal() => {
            let terminal = console::Term::stderr();
            ensure!(terminal.is_term(), "cannot ask {prompt:?} while standard error is redirected");
            terminal.write_str(&format!("{prompt} "))?;
            Ok(terminal.read_secure_line()?)
        }
        None => line(prompt),
    }
}

/// `-` is standard input.
pub(crate) fn file(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    let failed = || format!("cannot read {}", path.display());
    read.with_context(failed)?;
    Ok(yaml::text(&bytes).with_context(failed)?.into_owned())
}

/// At least one object, all of this kind.
pub(crate) fn objects(path: &Path, kind: &str) -> Result<Vec<Value>> {
    let shown = path.display();
    let mut objects = Vec::new();
    for document in yaml::read(file(path)?.as_bytes()).with_context(|| format!("cannot read {shown}"))? {
        match document.value {
            Value::Null => {}
            object @ Value::Object(_) if ["", kind].contains(&object.kind()) => objects.push(object),
            _ => bail!("{shown}, line {}: this is not an {kind}", document.line),
        }
    }
    ensure!(!objects.is_empty(), "{shown} holds no {kind}");
    Ok(objects)
}

/// The server drops fields that it does not know, so a misspelt one would otherwise pass in silence.
pub(crate) fn warn_of_dropped_fields(sent: &Value, kept: &Value) {
    for path in dropped(&sent["spec"], &kept["spec"], "spec") {
        remark(&format!("warning: the server does not know {path}, and left it out of {}", kept.name()));
    }
}

fn dropped(sent: &Value, kept: &Value, path: &str) -> Vec<String> {
    match sent {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, field)| dropped(field, &kept[name], &format!("{path}.{name}"))).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, item)| dropped(item, &kept[at], &format!("{path}[{at}]"))).collect()
        }
        _ if !kept.is_null() || sent.is_null() || sent == "" || sent == false || sent == 0 => Vec::new(),
        _ => vec![path.to_owned()],
    }
}

/// The namespace and the name in `NAME` or `NAMESPACE/NAME`. `flag` is the value of `-N`.
pub(crate) fn qualified_name(text: &str, flag: Option<&str>) -> Result<(Option<String>, String)> {
    let (namespace, name) = match (text.split_once('/'), flag) {
        (Some((namespace, _)), Some(flag)) if namespace != flag => bail!("{text} is not in the namespace {flag}"),
        (Some((namespace, name)), _) => (Some(namespace), name),
        (None, flag) => (flag, text),
    };
    Ok((namespace.map(str::to_owned), name.to_owned()))
}

pub(crate) type Pair = (String, String);

pub(crate) fn pair(text: &str) -> Result<Pair, &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// A token's life in seconds, from a duration that may also be in days.
pub(crate) fn lifetime(text: &str) -> Result<u64, String> {
    if let Some(Ok(days)) = text.strip_suffix('d').map(str::parse::<u32>) {
        return Ok(u64::from(days) * 86_400);
    }
    let duration = trueup_model::duration::parse(text).map_err(|error| error.to_string())?;
    // Rounded up, since zero means for ever.
    Ok(duration.as_secs() + u64::from(duration.subsec_nanos() > 0))
}

pub(crate) trait Switch {
    /// A flag that means `when_bare` alone, and also takes `=true` or `=false`.
    fn switch(self, when_bare: &'static str) -> Self;
}

impl Switch for Arg {
    fn switch(self, when_bare: &'static str) -> Self {
        self.num_args(0..=1).require_equals(true).default_missing_value(when_bare).value_name("BOOL")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_short_life_never_becomes_an_endless_one() {
        for (text, seconds) in [("0", 0), ("1ms", 1), ("90m", 5400), ("2d", 172_800)] {
            assert_eq!(lifetime(text), Ok(seconds));
        }
        assert!(lifetime("-1d").is_err() && lifetime("soon").is_err());
    }

    #[test]
    fn only_fields_that_said_something_count_as_dropped() {
        let sent = json!({"a": "", "b": false, "sources": [{"path": "x", "pth": "y"}], "polcy": {"prune": true}});
        let kept = json!({"sources": [{"path": "x"}]});
        assert_eq!(dropped(&sent, &kept, "spec"), ["spec.polcy.prune", "spec.sources[0].pth"]);
    }
}
