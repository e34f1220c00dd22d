//! What manifests and kustomizations put into Secrets. Kustomize quotes patches, literals and whole objects.

use serde_json::Value;
use trueup_object::{ObjectExt, yaml};

/// Gives the text of a file, by its path from the one at hand.
type Read<'a> = &'a dyn Fn(&str) -> String;

pub(super) fn in_text(text: &str, read: Read, values: &mut Vec<Value>) {
    if text.contains("ecret") {
        for document in yaml::documents(text).flatten() {
            in_document(&document.value, read, values);
        }
    }
}

fn in_document(document: &Value, read: Read, values: &mut Vec<Value>) {
    if document.kind() == "Secret" {
        values.extend([document["data"].clone(), document["stringData"].clone()]);
    }
    for item in document.list_at(&["items"]) {
        in_document(item, read, values);
    }
    let standalone = (document.kind() == "SecretGenerator").then_some(document);
    for generator in document.list_at(&["secretGenerator"]).iter().chain(standalone) {
        in_generator(generator, read, values);
    }
    for patch in ["patches", "patchesJson6902", "patchesStrategicMerge"].iter().flat_map(|it| document.list_at(&[it])) {
        let in_file = patch["path"].as_str().map(read).unwrap_or_default();
        for text in [patch.as_str().unwrap_or(patch.text_at(&["patch"])), &in_file] {
            if patch["target"].kind() == "Secret" || is_of_a_secret(text) {
                in_patch(text, values);
            }
        }
    }
}

/// Not of an `ExternalSecret`, nor of `imagePullSecrets`.
fn is_of_a_secret(patch: &str) -> bool {
    patch.split(|it: char| !it.is_alphanumeric()).any(|word| word == "Secret")
}

/// The patch that Kustomize quotes is often one that does not parse, so this takes every word that may be a value.
fn in_patch(text: &str, values: &mut Vec<Value>) {
    let is_field = |(at, _): &(usize, &str)| !text[..*at].ends_with("meta");
    let fields = ["data", "stringData", "value"].into_iter().flat_map(|field| text.match_indices(field));
    let start = fields.filter(is_field).map(|(at, field)| at + field.len()).min();
    let words = text[start.unwrap_or(text.len())..].split(|it: char| it.is_whitespace() || ",{}[]\"'".contains(it));
    values.extend(words.filter(|word| !word.ends_with(':') && word.contains(char::is_alphanumeric)).map(Value::from));
}

fn in_generator(generator: &Value, read: Read, values: &mut Vec<Value>) {
    let entries = |name| generator.list_at(&[name]).iter().filter_map(Value::as_str);
    let files: Vec<String> = entries("envs").chain(generator["env"].as_str()).map(read).collect();
    for pair in entries("literals").chain(files.iter().flat_map(|text| text.lines())) {
        values.push(pair.split_once('=').map_or(pair, |(_, value)| value).trim_matches(['"', '\'']).into());
    }
}
