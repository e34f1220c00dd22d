//! YAML as kubectl reads it: version 1.1 with Go's quirks, converted to JSON.
//!
//! Messages give a position and never quote the input, which may be a Secret.

mod scalar;
#[cfg(test)]
mod tests;
mod tree;

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::json;

pub const MAX_DEPTH: usize = 250;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct YamlError {
    pub line: usize,
    pub problem: String,
}

/// A document that is not empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub value: Value,
    /// Where its content starts, counted from 1.
    pub line: usize,
    pub traps: Vec<Trap>,
}

/// Something that kubectl accepts, and that the author is unlikely to have meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trap {
    /// A key such as `on` or `no`, which became `true` or `false`.
    BooleanKey { line: usize, written: String, read: bool },
    /// The last value won. `depth` is 0 for a key of the document itself.
    RepeatedKey { line: usize, key: String, depth: usize },
}

/// Bytes as text: UTF-8, or UTF-16 where a byte order mark says so.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, YamlError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 without its mark is often valid UTF-8, with a zero beside each letter.
    if malformed || text.contains('\0') {
        let line =
            text.lines().position(|line| line.contains([char::REPLACEMENT_CHARACTER, '\0'])).unwrap_or_default() + 1;
        return Err(YamlError { line, problem: "the text is neither UTF-8 nor UTF-16 with a byte order mark".into() });
    }
    Ok(text)
}

/// The documents of a file, in order. After an error nothing follows.
pub fn documents(text: &str) -> impl Iterator<Item = Result<Document, YamlError>> + '_ {
    tree::Reader::new(text)
}

/// All documents of a file, which like kubectl's input may also be JSON objects one after the other.
pub fn read(bytes: &[u8]) -> Result<Vec<Document>, YamlError> {
    let text = text(bytes)?;
    documents(&text).collect::<Result<_, _>>().or_else(|error| json_stream(&text).ok_or(error))
}

fn json_stream(text: &str) -> Option<Vec<Document>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut found, mut line, mut start) = (Vec::new(), 1, 0);
    while let Some(value) = stream.next() {
        let mut value = value.ok().filter(Value::is_object)?;
        json::normalise_numbers(&mut value);
        let written = &text[start..stream.byte_offset()];
        let blank = &written[..written.len() - written.trim_start().len()];
        found.push(Document { value, line: line + blank.matches('\n').count(), traps: Vec::new() });
        line += written.matches('\n').count();
        start = stream.byte_offset();
    }
    Some(found)
}

/// The first document as a typed value. Nulls count as absent, and no document as the default.
pub fn decode<T: DeserializeOwned + Default>(text: &str) -> Result<T, YamlError> {
    let Some(Document { mut value, line, .. }) = documents(text).next().transpose()? else {
        return Ok(T::default());
    };
    drop_null_fields(&mut value, &[]);
    serde_path_to_error::deserialize(value).map_err(|error| YamlError { line, problem: error.to_string() })
}

/// As the API server does with a field that is left blank. What is under the keys in `verbatim` stays as it is.
pub fn drop_null_fields(value: &mut Value, verbatim: &[&str]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| drop_null_fields(item, verbatim)),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            let open = fields.iter_mut().filter(|(name, _)| !verbatim.contains(&name.as_str()));
            open.for_each(|(_, field)| drop_null_fields(field, verbatim));
        }
        _ => {}
    }
}

/// One document, which [`read`] and kubectl read back as the same value.
pub fn write(value: &Value) -> String {
    // JSON is YAML too, and takes what the writer does not: very deep nesting.
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value}\n"))
}
