//! The fields that every Kubernetes object has.

use serde_json::{Map, Value};

use crate::{GroupKind, ObjectKey, split_api_version};

/// The annotation in which a client-side apply remembers what it sent.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Accessors that never fail: what is absent or of another type reads as empty.
pub trait ObjectExt {
    /// The value under a path of map keys, or null.
    fn at(&self, path: &[&str]) -> &Value;

    /// The map under a path of map keys. Whatever is in the way is replaced by a map.
    fn map_at_mut(&mut self, path: &[&str]) -> &mut Map<String, Value>;

    fn text_at(&self, path: &[&str]) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn list_at(&self, path: &[&str]) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn api_version(&self) -> &str {
        self.text_at(&["apiVersion"])
    }

    fn group(&self) -> &str {
        split_api_version(self.api_version()).0
    }

    fn kind(&self) -> &str {
        self.text_at(&["kind"])
    }

    fn name(&self) -> &str {
        self.text_at(&["metadata", "name"])
    }

    fn namespace(&self) -> &str {
        self.text_at(&["metadata", "namespace"])
    }

    fn group_kind(&self) -> GroupKind {
        GroupKind::new(self.group(), self.kind())
    }

    fn key(&self) -> ObjectKey {
        ObjectKey::new(self.group(), self.kind(), self.namespace(), self.name())
    }

    fn is_secret(&self) -> bool {
        self.kind() == "Secret" && self.group().is_empty()
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.at(&["metadata", "annotations", name]).as_str()
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.at(&["metadata", "labels", name]).as_str()
    }

    fn set_annotation(&mut self, name: &str, value: &str) {
        self.map_at_mut(&["metadata", "annotations"]).insert(name.to_owned(), value.into());
    }

    fn set_label(&mut self, name: &str, value: &str) {
        self.map_at_mut(&["metadata", "labels"]).insert(name.to_owned(), value.into());
    }
}

impl ObjectExt for Value {
    fn at(&self, path: &[&str]) -> &Value {
        path.iter().fold(self, |value, step| &value[*step])
    }

    fn map_at_mut(&mut self, path: &[&str]) -> &mut Map<String, Value> {
        path.iter().fold(as_map(self), |map, step| as_map(map.entry(*step).or_insert(Value::Null)))
    }
}

fn as_map(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(map) => map,
        other => {
            *other = Value::Object(Map::new());
            as_map(other)
        }
    }
}
