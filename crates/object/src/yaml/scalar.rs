//! What a scalar means to Go's YAML 1.1 library.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::json;

/// `tag` is the suffix of a standard tag such as `!!int`, or empty for any other tag.
pub(super) fn resolve(text: &str, plain: bool, tag: Option<&str>) -> Result<Value, &'static str> {
    let fits: fn(&Value) -> bool = match tag {
        None if plain => |_| true,
        Some("int") => Value::is_i64,
        Some("float") => Value::is_number,
        Some("bool") => Value::is_boolean,
        Some("null") => Value::is_null,
        Some("binary") => {
            let encoded: String = text.split_whitespace().collect();
            let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| "a !!binary value is not base64")?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        _ => return Ok(text.into()),
    };
    Some(untagged(text)?).filter(fits).ok_or("a value does not fit its tag")
}

fn untagged(text: &str) -> Result<Value, &'static str> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return Err("JSON has no value for .nan"),
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => return Err("JSON has no value for .inf"),
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Value> {
    match text.bytes().next()? {
        b'.' => float(text),
        b'+' | b'-' | b'0'..=b'9' => {
            let text = text.replace('_', "");
            integer(&text).or_else(|| float(&text))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Value> {
    let (radix, digits) = match unsigned(text).split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        Some((start, _)) if start.starts_with('0') => (8, unsigned(text)),
        _ => (10, unsigned(text)),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let whole = if text.starts_with('-') { -size } else { size };
    Some(i64::try_from(whole).map_or_else(|_| json::from_float(whole as f64), Value::from))
}

fn float(text: &str) -> Option<Value> {
    // What overflows stays text, which spares most commit hashes that look like `1234e567`.
    text.parse::<f64>().ok().filter(|float| float.is_finite()).map(json::from_float)
}
