//! Kustomize quotes patches, literals and whole objects in its errors. This takes Secrets' values out again.

use std::{fs, path::Path};

use serde_json::{Value, json};
use trueup_object::{ObjectExt, mask, yaml};

const MAX_FILE: u64 = 4 << 20;

/// Masks what the files under `root` put into Secrets. Blocks.
pub(super) fn mask(message: &str, root: &Path) -> String {
    let mut values = Vec::new();
    let mut pending = vec![root.to_owned()];
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(about) if about.is_dir() => pending.push(entry.path()),
                Ok(about) if about.is_file() && about.len() <= MAX_FILE => {
                    let bytes = fs::read(entry.path()).unwrap_or_default();
                    in_text(&yaml::text(&bytes).unwrap_or_default(), &directory, &mut values);
                }
                _ => {}
            }
        }
    }
    mask::secret_values(message, [&json!({"apiVersion": "v1", "kind": "Secret", "stringData": values})])
}

fn in_text(text: &str, directory: &Path, values: &mut Vec<Value>) {
    if text.contains("ecret") {
        for document in yaml::documents(text).flatten() {
            in_document(&document.value, directory, values);
        }
    }
}

fn in_document(document: &Value, directory: &Path, values: &mut Vec<Value>) {
    if document.kind() == "Secret" {
        values.extend([document["data"].clone(), document["stringData"].clone()]);
    }
    for item in document.list_at(&["items"]) {
        in_document(item, directory, values);
    }
    let standalone = (document.kind() == "SecretGenerator").then_some(document);
    for generator in document.list_at(&["secretGenerator"]).iter().chain(standalone) {
        in_generator(generator, directory, values);
    }
    for patch in ["patches", "patchesJson6902", "patchesStrategicMerge"].iter().flat_map(|it| document.list_at(&[it])) {
        let in_file = patch["path"].as_str().map(|path| read(directory, path)).unwrap_or_default();
        for text in [patch.as_str().unwrap_or(patch.text_at(&["patch"])), &in_file] {
            if patch["target"].kind() == "Secret" || text.contains("Secret") {
                in_patch(text, values);
            }
        }
    }
}

/// The patch that Kustomize quotes is often one that does not parse, so this takes every word that may be a value.
fn in_patch(text: &str, values: &mut Vec<Value>) {
    let is_field = |(at, _): &(usize, &str)| !text[..*at].ends_with("meta");
    let fields = ["data", "stringData", "value"].into_iter().flat_map(|field| text.match_indices(field));
    let start = fields.filter(is_field).map(|(at, field)| at + field.len()).min();
    let words = text[start.unwrap_or(text.len())..].split(|it: char| it.is_whitespace() || ",{}[]\"'".contains(it));
    values.extend(words.filter(|word| !word.ends_with(':') && word.contains(char::is_alphanumeric)).map(Value::from));
}

fn in_generator(generator: &Value, directory: &Path, values: &mut Vec<Value>) {
    let entries = |name| generator.list_at(&[name]).iter().filter_map(Value::as_str);
    let files: Vec<String> = entries("envs").chain(generator["env"].as_str()).map(|it| read(directory, it)).collect();
    for pair in entries("literals").chain(files.iter().flat_map(|text| text.lines())) {
        values.push(pair.split_once('=').map_or(pair, |(_, value)| value).trim_matches(['"', '\'']).into());
    }
}

fn read(directory: &Path, path: &str) -> String {
    let path = directory.join(path);
    let is_small = fs::metadata(&path).is_ok_and(|about| about.is_file() && about.len() <= MAX_FILE);
    is_small.then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default()
}
