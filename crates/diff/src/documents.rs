//! The part of an object that an apply is about, and the bodies that need no live object.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};
use trueup_object::{LAST_APPLIED, ObjectExt, json};

/// A manifest that was exported from a cluster has these, but no apply can set them.
const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    Kept,
    Dropped,
}

/// The body of the POST with which a client-side apply creates an object.
pub fn create_body(target: &Value) -> Value {
    let mut body = without_nulls(&content(target, Status::Kept));
    body.set_annotation(LAST_APPLIED, &last_applied_text(target));
    body
}

/// The body with which a server-side apply, or the POST of `Replace=true`, creates an object.
pub fn plain_body(target: &Value) -> Value {
    tidy(content(target, Status::Kept))
}

/// The target and the live object as ignore rules see them.
pub fn jq_documents(target: &Value, live: &Value) -> [Value; 2] {
    [content(target, Status::Kept), live_content(live, target, Status::Kept)]
}

/// A copy without what the server manages, with a Secret's values all in `data`, and always with annotations.
pub(crate) fn content(object: &Value, status: Status) -> Value {
    let is_dropped = |name: &str| name == "metadata" || (name == "status" && status == Status::Dropped);
    let mut copy = Value::Object(copy_except(object, is_dropped));
    let metadata = copy.map_at_mut(&["metadata"]);
    *metadata = copy_except(&object["metadata"], |name| name == "annotations" || SERVER_METADATA.contains(&name));
    metadata.insert("annotations".to_owned(), annotations(object));
    if copy.is_secret() {
        fold_string_data(&mut copy);
    }
    copy
}

/// The items of a list have no apiVersion or kind.
pub(crate) fn live_content(live: &Value, target: &Value, status: Status) -> Value {
    let mut copy = content(live, status);
    let identity = ["apiVersion", "kind"].into_iter().filter_map(|name| Some((name.into(), target.get(name)?.clone())));
    copy.map_at_mut(&[]).extend(identity);
    copy
}

fn copy_except(object: &Value, is_dropped: impl Fn(&str) -> bool) -> Map<String, Value> {
    let fields = object.as_object().into_iter().flatten();
    fields.filter(|(name, _)| !is_dropped(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Without last-applied. As for kubectl, a null value is the empty text.
fn annotations(object: &Value) -> Value {
    let mut annotations = copy_except(object.at(&["metadata", "annotations"]), |name| name == LAST_APPLIED);
    annotations.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
    annotations.into()
}

/// A value that is not text stays where it is, for the API server to refuse.
fn fold_string_data(secret: &mut Value) {
    let fields = secret.map_at_mut(&[]);
    let mut encoded = Vec::new();
    if let Some(Value::Object(plain)) = fields.get_mut("stringData") {
        plain.retain(|key, value| {
            let text = value.as_str().or(value.is_null().then_some(""));
            encoded.extend(text.map(|text| (key.clone(), Value::from(BASE64_STANDARD.encode(text)))));
            text.is_none()
        });
    }
    let is_blank = |value: &Value| value.is_null() || value.as_object().is_some_and(Map::is_empty);
    if fields.get("stringData").is_some_and(is_blank) {
        fields.remove("stringData");
    }
    if !encoded.is_empty() || fields.get("data").is_some_and(Value::is_object) {
        let data = secret.map_at_mut(&["data"]);
        data.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
        data.extend(encoded);
    }
}

/// Undoes the one addition of [`content`], so that a server-side apply does not own an empty map.
pub(crate) fn tidy(mut content: Value) -> Value {
    let metadata = content.map_at_mut(&["metadata"]);
    if metadata.get("annotations").and_then(Value::as_object).is_some_and(Map::is_empty) {
        metadata.remove("annotations");
    }
    content
}

/// The annotation as kubectl writes it, to the byte, so that either can follow the other without a write.
pub(crate) fn last_applied_text(target: &Value) -> String {
    let mut copy = target.clone();
    copy.map_at_mut(&["metadata"]).insert("annotations".to_owned(), annotations(target));
    json::to_go_string(&copy) + "\n"
}

/// An annotation that cannot be read counts as none, so that nothing is removed on its word.
pub(crate) fn raw_last_applied(live: &Value) -> Option<Value> {
    json::parse(live.annotation(LAST_APPLIED)?.as_bytes()).ok()
}

/// The [`content`] of the annotation, without its namespace.
pub(crate) fn last_applied(live: &Value, status: Status) -> Option<Value> {
    let mut last = content(&raw_last_applied(live)?, status);
    last.map_at_mut(&["metadata"]).remove("namespace");
    Some(last)
}

pub(crate) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}
