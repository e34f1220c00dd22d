//! JSON as Kubernetes reads and writes it.

use serde::{Deserialize, Serialize, de::Error as _};
use serde_json::{Map, Value};

/// Leaves room for managedFields and a watch event around the deepest manifest.
pub const MAX_DEPTH: usize = crate::yaml::MAX_DEPTH + 16;

/// Parses JSON that may nest deeper than serde_json's default allows.
pub fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> serde_json::Result<T> {
    if nests_deeper_than(bytes, MAX_DEPTH) {
        return Err(serde_json::Error::custom(format_args!("nested more than {MAX_DEPTH} levels deep")));
    }
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    reader.disable_recursion_limit();
    let value = T::deserialize(&mut reader)?;
    reader.end()?;
    Ok(value)
}

fn nests_deeper_than(json: &[u8], limit: usize) -> bool {
    // Counting is many times quicker, and settles it for most documents.
    if memchr::memchr2_iter(b'[', b'{', json).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_text) = (0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_text = !in_text,
            b'\\' => drop(bytes.next()),
            b'[' | b'{' if !in_text && depth == limit => return true,
            b'[' | b'{' if !in_text => depth += 1,
            b']' | b'}' if !in_text => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// For types whose maps have text keys, which is all of ours.
pub fn to_vec(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("map keys are text")
}

/// For types whose maps have text keys, which is all of ours.
pub fn to_value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("map keys are text")
}

/// Compact JSON with the escapes that Go adds, as in a last-applied annotation.
pub fn to_go_string(value: &Value) -> String {
    let plain = value.to_string();
    let mut escaped = String::with_capacity(plain.len());
    for character in plain.chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
            other => escaped.push(other),
        }
    }
    escaped
}

/// A float as it is after a trip through Go's JSON: a whole number that fits becomes an integer.
pub fn from_float(float: f64) -> Value {
    float.to_string().parse::<i64>().map_or_else(|_| float.into(), Value::from)
}

/// Makes every number the 64-bit integer or the float that Kubernetes takes it for.
pub fn normalise_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => *value = number.as_f64().map_or(Value::Null, from_float),
        Value::Array(items) => items.iter_mut().for_each(normalise_numbers),
        Value::Object(fields) => fields.values_mut().for_each(normalise_numbers),
        _ => {}
    }
}

/// The smallest JSON merge patch that turns `from` into `to`, or None if they are equal.
pub fn merge_patch(from: &Value, to: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (from, to) else {
        return (from != to).then(|| to.clone());
    };
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = new.iter().filter_map(|(name, value)| Some((name.clone(), merge_patch(&from[name], value)?)));
    let patch: Map<_, _> = removed.chain(changed).collect();
    (!patch.is_empty()).then_some(Value::Object(patch))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nesting_is_limited_but_brackets_in_text_are_not_nesting() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse::<Value>(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(parse::<Value>(nested(MAX_DEPTH + 1).as_bytes()).is_err());
        assert!(parse::<Value>(format!(r#"["\"{}"]"#, "[".repeat(1000)).as_bytes()).is_ok());
    }

    #[test]
    fn go_escapes_markup() {
        assert_eq!(to_go_string(&json!({"b": "<&>", "a": "ü"})), r#"{"a":"ü","b":"\u003c\u0026\u003e"}"#);
    }

    #[test]
    fn a_merge_patch_holds_only_what_changed() {
        let from = json!({"same": [1], "gone": 1, "map": {"a": 1, "b": 2}, "list": [1, 2]});
        let to = json!({"same": [1], "new": {}, "map": {"a": 1, "b": 3}, "list": [1]});
        assert_eq!(merge_patch(&from, &to), Some(json!({"gone": null, "new": {}, "map": {"b": 3}, "list": [1]})));
        assert_eq!(merge_patch(&from, &from), None);
    }
}
