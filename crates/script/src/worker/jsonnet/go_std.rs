//! Makes the standard library answer as go-jsonnet's does, which Argo CD uses, where rsjsonnet's would not.

use serde_json::Value;
use trueup_object::yaml;

/// The native function behind `std.parseYaml`, from YAML text to JSON text.
pub(super) const YAML_TO_JSON: &str = "trueup.yamlToJson";

/// Goes before each source, on its first line, so that line numbers stay.
pub(super) const PRELUDE: &str = concat!(
    "local __std = std; local std = __std + { ",
    // Text is UTF-8, not one byte for each character.
    "base64(input):: __std.base64(if __std.isString(input) then __std.encodeUTF8(input) else input), ",
    "base64Decode(str):: __std.decodeUTF8(__std.base64DecodeBytes(str)), ",
    // YAML 1.1, in which 0644 is octal and `<<` merges.
    "parseYaml(str):: __std.parseJson(__std.native('trueup.yamlToJson')(str)), ",
    "}; ",
);

/// Text with a `---` line gives the list of its documents, in which an empty one is null.
pub(super) fn yaml_to_json(text: &str) -> Result<String, String> {
    let mut parts: Vec<String> = Vec::new();
    let mut is_stream = false;
    for line in text.lines() {
        let starts_document =
            line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']));
        is_stream |= starts_document;
        match parts.last_mut() {
            Some(part) if !starts_document => part.extend([line, "\n"]),
            _ => parts.push(format!("{line}\n")),
        }
    }
    let read = |(index, part): (usize, &String)| match yaml::documents(part).next().transpose() {
        Ok(document) => Ok(document.map_or(Value::Null, |document| document.value)),
        Err(error) => Err(format!("std.parseYaml: document {}: {error}", index + 1)),
    };
    let mut documents: Vec<Value> = parts.iter().enumerate().map(read).collect::<Result<_, _>>()?;
    Ok(if is_stream { Value::Array(documents) } else { documents.pop().unwrap_or_default() }.to_string())
}
