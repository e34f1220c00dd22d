//! `plugin.yaml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::Value;
use trueup_object::yaml;

use super::protocol::Announcement;

const KIND: &str = "ConfigManagementPlugin";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    kind: String,
    metadata: Metadata,
    pub(super) spec: Spec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    #[serde(deserialize_with = "text")]
    version: String,
    pub(super) init: Command,
    pub(super) generate: Command,
    discover: Discover,
    pub(super) parameters: Parameters,
    pub(super) preserve_file_mode: bool,
    pub(super) provide_git_creds: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Command {
    #[serde(deserialize_with = "texts")]
    pub(super) command: Vec<String>,
    #[serde(deserialize_with = "texts")]
    pub(super) args: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Discover {
    file_name: String,
    find: Find,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Find {
    glob: String,
    #[serde(flatten)]
    command: Command,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Parameters {
    #[serde(rename = "static")]
    pub(super) fixed: Vec<Announcement>,
    pub(super) dynamic: Command,
}

/// How a plugin knows its apps.
pub(super) enum Rule<'a> {
    Glob(String),
    Command(&'a Command),
}

impl Config {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let config: Self = yaml::text(bytes).and_then(|text| yaml::decode(&text)).map_err(|error| error.to_string())?;
        if config.kind != KIND {
            Err(format!("kind must be {KIND}"))
        } else if config.metadata.name.is_empty() || config.name().contains('/') {
            Err("metadata.name must be set, and neither it nor spec.version may hold a /".to_owned())
        } else if config.spec.generate.command.is_empty() {
            Err("spec.generate.command must be set".to_owned())
        } else {
            Ok(config)
        }
    }

    /// What apps call it.
    pub(super) fn name(&self) -> String {
        match self.spec.version.as_str() {
            "" => self.metadata.name.clone(),
            version => format!("{}-{version}", self.metadata.name),
        }
    }

    /// Only the first that is set counts.
    pub(super) fn discovery(&self) -> Option<Rule<'_>> {
        let Discover { file_name, find } = &self.spec.discover;
        if !file_name.is_empty() {
            // In this one, `**` is no more than `*`.
            Some(Rule::Glob(file_name.replace("**", "*")))
        } else if !find.glob.is_empty() {
            Some(Rule::Glob(find.glob.clone()))
        } else {
            (!find.command.command.is_empty()).then_some(Rule::Command(&find.command))
        }
    }
}

/// Argo CD takes a number or a boolean where it expects a string, as in `version: 1.2`.
#[derive(Deserialize)]
struct Text(#[serde(deserialize_with = "text")] String);

pub(super) fn text<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) => Ok(text),
        Value::Null => Ok(String::new()),
        Value::Array(_) | Value::Object(_) => Err(D::Error::custom("expected a string")),
        scalar => Ok(scalar.to_string()),
    }
}

pub(super) fn texts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::<Vec<Text>>::deserialize(from)?.into_iter().flatten().map(|text| text.0).collect())
}

pub(super) fn text_map<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let map = Option::<BTreeMap<String, Text>>::deserialize(from)?;
    Ok(map.into_iter().flatten().map(|(key, text)| (key, text.0)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_reads_the_same_however_it_was_saved() {
        let clean = format!("kind: {KIND}\nmetadata:\n  name: grüße\nspec:\n  generate:\n    command: [x]\n");
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), format!("---\n# a\n---\n{clean}---")];
        for saved in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(Config::parse(&saved).unwrap().name(), "grüße");
        }
    }

    #[test]
    fn a_plugin_is_named_with_its_version_or_refused_with_the_field() {
        let cases = [
            ("metadata: {name: a}\nspec: {generate: {command: [sleep, 1]}}", Ok("a")),
            ("metadata: {name: a}\nspec: {version: 1.5, generate: {command: [x]}}", Ok("a-1.5")),
            ("spec: {generate: {command: [x]}}", Err("metadata.name")),
            ("metadata: {name: a}\nspec: {generate: {args: [x]}}", Err("spec.generate.command")),
            ("metadata: {name: a}\nspec: {generate: {command: x}}", Err("spec.generate.command")),
        ];
        for (text, expected) in cases {
            match (Config::parse(format!("kind: {KIND}\n{text}").as_bytes()), expected) {
                (Ok(config), Ok(name)) => assert_eq!(config.name(), name),
                (Err(problem), Err(field)) => assert!(problem.contains(field), "{problem}"),
                (found, _) => panic!("{text}: {found:?}"),
            }
        }
    }
}
