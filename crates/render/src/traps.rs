//! Things in a manifest that parse, and are unlikely to be what was meant. Messages name keys, never values.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use trueup_object::{ObjectExt, yaml::Trap};

/// Two objects without a `---` between them read as the second alone, and the first would be pruned.
pub(crate) fn lost_separator(trap: &Trap) -> Option<(usize, String)> {
    match trap {
        Trap::RepeatedKey { line, key, depth: 0 } if ["apiVersion", "kind", "metadata"].contains(&key.as_str()) => {
            Some((*line, format!("{key} appears twice in one document; is a `---` missing?")))
        }
        _ => None,
    }
}

pub(crate) fn boolean_key(trap: &Trap) -> Option<(usize, String)> {
    let Trap::BooleanKey { line, written, read } = trap else { return None };
    Some((*line, format!("the key {written} is read as {read}; put it in quotes to keep it")))
}

/// Text pasted from a web page may have them, and looks right.
pub(crate) fn no_break_space(text: &str, from_line: usize) -> Option<(usize, &'static str)> {
    let document = text.lines().zip(1..).skip(from_line.saturating_sub(1));
    let (_, line) = document.take_while(|(text, _)| *text != "---").find(|(text, _)| text.contains(":\u{a0}"))?;
    Some((line, "this line has a no-break space, which YAML does not take for a space"))
}

pub(crate) fn metadata_that_is_not_text(object: &Value) -> Option<String> {
    let not_text = |path: std::fmt::Arguments<'_>, value: &Value| {
        let problem = || format!("metadata.{path} is {}, not a string; put it in quotes", type_of(value));
        (!value.is_string() && !value.is_null()).then(problem)
    };
    let in_map = |field: &str| match &object["metadata"][field] {
        Value::Null => None,
        Value::Object(map) => map.iter().find_map(|(key, value)| not_text(format_args!("{field}.{key}"), value)),
        other => Some(format!("metadata.{field} is {}, not a map", type_of(other))),
    };
    let scalar = |field: &str| not_text(format_args!("{field}"), &object["metadata"][field]);
    scalar("name").or_else(|| scalar("namespace")).or_else(|| in_map("labels")).or_else(|| in_map("annotations"))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// Looks for containers at any depth, since custom kinds embed pod templates too.
pub(crate) fn in_pod_templates(object: &Value) -> Vec<String> {
    let mut warnings = Vec::new();
    visit(object, &mut warnings);
    warnings
}

fn visit(value: &Value, warnings: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| visit(item, warnings)),
        Value::Object(fields) => {
            // The API server refuses these without saying which label it means.
            if value["spec"]["containers"].is_array() {
                warnings.extend(metadata_that_is_not_text(value).map(|it| format!("in the pod template, {it}")));
            }
            for (key, child) in fields {
                match (key.as_str(), child) {
                    ("containers" | "initContainers", Value::Array(all)) => {
                        warnings.extend(all.iter().flat_map(repeats))
                    }
                    _ => visit(child, warnings),
                }
            }
        }
        _ => {}
    }
}

fn repeats(container: &Value) -> impl Iterator<Item = String> {
    let mut seen = HashSet::new();
    let names = container.list_at(&["env"]).iter().filter_map(|variable| variable["name"].as_str());
    let repeated: BTreeSet<&str> = names.filter(|name| !seen.insert(*name)).collect();
    let owner = container.text_at(&["name"]);
    repeated
        .into_iter()
        .map(move |name| format!("container {owner} sets the variable {name} more than once; the last value wins"))
}
