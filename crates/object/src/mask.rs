//! Keeps Secrets' values out of replies and messages.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{LAST_APPLIED, ObjectExt, json};

pub const MASK: &str = "++++++++";

/// Masks several versions of one object, if it is a Secret: its values, those in last-applied, and the annotations
/// named. Values under one key get runs of `+` that have the same length if they are equal, and only then.
pub fn secrets(versions: &mut [&mut Value], annotations: &[String]) {
    if !versions.iter().any(|version| version.is_secret()) {
        return;
    }
    let mut runs = Runs::default();
    for version in versions {
        runs.cover(version, annotations);
        let Some(text) = version.pointer_mut("/metadata/annotations").and_then(|all| all.get_mut(LAST_APPLIED)) else {
            continue;
        };
        let applied = text.as_str().and_then(|text| json::parse(text.as_bytes()).ok()).filter(Value::is_object);
        *text = applied.map_or(MASK.into(), |mut applied| {
            runs.cover(&mut applied, annotations);
            if let Some(Value::Object(nested)) = applied.pointer_mut("/metadata/annotations") {
                nested.remove(LAST_APPLIED);
            }
            applied.to_string().into()
        });
    }
}

/// Tools such as kubectl and kapp keep a copy of the whole Secret in an annotation.
pub fn is_copy_of_secret(annotation: &str) -> bool {
    serde_json::from_str(annotation)
        .is_ok_and(|object: Value| object.get("data").or(object.get("stringData")).is_some())
}

/// The values that have been seen under each key.
#[derive(Default)]
struct Runs(HashMap<String, Vec<Value>>);

impl Runs {
    fn cover(&mut self, secret: &mut Value, annotations: &[String]) {
        if let Some(Value::Object(plain)) = secret.as_object_mut().and_then(|fields| fields.remove("stringData")) {
            let encoded =
                |value: Value| value.as_str().map(|text| BASE64_STANDARD.encode(text).into()).unwrap_or(value);
            secret.map_at_mut(&["data"]).extend(plain.into_iter().map(|(key, value)| (key, encoded(value))));
        }
        match secret.get_mut("data") {
            Some(Value::Object(data)) => data.iter_mut().for_each(|(key, value)| self.replace(key, value)),
            None | Some(Value::Null) => {}
            Some(malformed) => *malformed = MASK.into(),
        }
        if let Some(Value::Object(all)) = secret.pointer_mut("/metadata/annotations") {
            let is_foreign_copy =
                |name: &str, value: &Value| name != LAST_APPLIED && value.as_str().is_some_and(is_copy_of_secret);
            let named =
                all.iter_mut().filter(|(name, value)| annotations.contains(name) || is_foreign_copy(name, value));
            named.for_each(|(name, value)| self.replace(&format!("@{name}"), value));
        }
    }

    fn replace(&mut self, key: &str, value: &mut Value) {
        let seen = self.0.entry(key.to_owned()).or_default();
        let place = seen.iter().position(|other| other == value).unwrap_or_else(|| {
            seen.push(value.clone());
            seen.len() - 1
        });
        // In steps of four, so that each run is valid base64.
        *value = "++++".repeat(place + 2).into();
    }
}

/// Replaces every value of the given Secrets in `text`: as written, encoded, decoded or escaped, and from their
/// last-applied annotations too. Objects of other kinds are passed over.
pub fn secret_values<'a>(text: &str, objects: impl IntoIterator<Item = &'a Value>) -> String {
    let mut spellings = Vec::new();
    for secret in objects.into_iter().filter(|object| object.is_secret()) {
        collect(secret, &mut spellings);
        if let Some(Ok(applied)) = secret.annotation(LAST_APPLIED).map(|text| json::parse(text.as_bytes())) {
            collect(&applied, &mut spellings);
        }
    }
    spellings.retain(|spelling| !spelling.is_empty());
    // A value that holds another must go first.
    spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    spellings.iter().fold(text.to_owned(), |text, spelling| replace(&text, spelling))
}

fn collect(secret: &Value, spellings: &mut Vec<String>) {
    spell(&secret["data"], spellings);
    spell(&secret["stringData"], spellings);
}

fn spell(value: &Value, spellings: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => fields.values().for_each(|value| spell(value, spellings)),
        Value::Array(items) => items.iter().for_each(|value| spell(value, spellings)),
        Value::Bool(_) | Value::Number(_) => {
            spellings.push(value.to_string());
            spellings.extend(value.as_f64().map(go_exponent));
        }
        Value::String(text) => {
            spellings.push(BASE64_STANDARD.encode(text));
            let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            for text in decoded.into_iter().chain([text.clone()]) {
                // The API server quotes a patch that itself holds last-applied as quoted JSON.
                spellings.extend(std::iter::successors(Some(text.clone()), |text| Some(escape(text))).take(4));
                spellings.extend(text.lines().map(str::trim).filter(|line| line.len() > 7).map(str::to_owned));
            }
        }
    }
}

fn escape(text: &str) -> String {
    let quoted = json::to_go_string(&text.into());
    quoted[1..quoted.len() - 1].to_owned()
}

/// As Go's `%v` prints a large float: `8.64209755e+08`.
fn go_exponent(number: f64) -> String {
    let text = format!("{number:e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}

/// A very short value is masked only as a word of its own, or the message would be lost and the value given away.
fn replace(text: &str, value: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for (start, _) in text.match_indices(value) {
        let end = start + value.len();
        let in_word = text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
        if value.len() > 3 || !in_word {
            masked.extend([&text[done..start], MASK]);
            done = end;
        }
    }
    masked + &text[done..]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_a_value_is_masked() {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"annotations": {LAST_APPLIED: r#"{"stringData": {"old": "retired"}}"#}},
            "data": {"a": "aHVudGVyMg=="},
            "stringData": {"b": "say \"hi\"", "pin": 864209755, "short": "a"},
        });
        for leak in [
            "aHVudGVyMg==",
            "hunter2",
            "say \"hi\"",
            r#"say \\\"hi\\\""#,
            "864209755",
            "8.64209755e+08",
            "retired",
            "a",
        ] {
            assert_eq!(secret_values(&format!("invalid: {leak}."), [&secret]), format!("invalid: {MASK}."));
        }
    }

    #[test]
    fn masked_versions_differ_where_their_values_did() {
        let secret = |rest: Value| {
            let mut secret = json!({"apiVersion": "v1", "kind": "Secret"});
            secret.map_at_mut(&[]).extend(rest.as_object().unwrap().clone());
            secret
        };
        let applied =
            json!({"stringData": {"same": "a", "gone": "x"}, "metadata": {"annotations": {LAST_APPLIED: "x"}}});
        let annotations =
            json!({LAST_APPLIED: applied.to_string(), "token": "x", "note": "plain", "copy": r#"{"data": 1}"#});
        let mut target = secret(json!({"stringData": {"same": "a", "other": "b", "pin": 7}}));
        let mut live =
            secret(json!({"data": {"same": "YQ==", "other": "Yw=="}, "metadata": {"annotations": annotations}}));
        let mut malformed = secret(json!({"data": "x", "metadata": {"annotations": {LAST_APPLIED: "{x"}}}));
        secrets(&mut [&mut target, &mut live, &mut malformed, &mut Value::Null], &["token".into()]);

        assert_eq!(target, secret(json!({"data": {"same": MASK, "other": MASK, "pin": MASK}})));
        assert_eq!(live["data"], json!({"same": MASK, "other": "++++++++++++"}));
        let applied = json!({"data": {"same": MASK, "gone": MASK}, "metadata": {"annotations": {}}}).to_string();
        assert_eq!(
            live["metadata"]["annotations"],
            json!({LAST_APPLIED: applied, "token": MASK, "note": "plain", "copy": MASK})
        );
        assert_eq!(malformed, secret(json!({"data": MASK, "metadata": {"annotations": {LAST_APPLIED: MASK}}})));
    }

    #[test]
    fn other_kinds_are_left_readable() {
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "plain"}});
        assert_eq!(secret_values("plain", [&config]), "plain");
    }
}
