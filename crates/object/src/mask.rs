//! Keeps Secrets' values out of messages.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{LAST_APPLIED, ObjectExt, json};

pub const MASK: &str = "++++++++";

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
    fn other_kinds_are_left_readable() {
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "plain"}});
        assert_eq!(secret_values("plain", [&config]), "plain");
    }
}
