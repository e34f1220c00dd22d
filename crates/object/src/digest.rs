//! Content hashes for caches and change detection. They are not cryptographic, and are never shown or stored.

use std::hash::{Hash, Hasher};

use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u64; 2]);

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        xxh3_128(bytes).into()
    }

    /// Works for a `serde_json::Value`, and for a tuple that combines digests and other inputs.
    pub fn of(value: &(impl Hash + ?Sized)) -> Self {
        let mut hasher = Wide(Xxh3Default::new());
        value.hash(&mut hasher);
        hasher.0.digest128().into()
    }

    /// A number below `count`, evenly spread.
    pub fn bucket(self, count: u32) -> u32 {
        self.0[1] as u32 % count
    }

    /// Of a live object, without its status and the metadata that changes along with the status.
    pub fn of_declared(object: &Value) -> Self {
        let mut hasher = Wide(Xxh3Default::new());
        for (name, value) in entries(object).filter(|(name, _)| !matches!(*name, "status" | "metadata")) {
            (name, value).hash(&mut hasher);
        }
        for (name, value) in entries(&object["metadata"]) {
            if !matches!(name, "resourceVersion" | "generation" | "managedFields") {
                (name, value).hash(&mut hasher);
            }
        }
        // Who owns a field decides what an apply does to it.
        for entry in object["metadata"]["managedFields"].as_array().into_iter().flatten() {
            if entry["subresource"] != "status" {
                (&entry["manager"], &entry["operation"], &entry["fieldsV1"]).hash(&mut hasher);
            }
        }
        hasher.0.digest128().into()
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

impl From<u128> for Digest {
    fn from(wide: u128) -> Self {
        Self([(wide >> 64) as u64, wide as u64])
    }
}

struct Wide(Xxh3Default);

impl Hasher for Wide {
    fn finish(&self) -> u64 {
        self.0.digest()
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_that_differ_have_different_digests() {
        let values = [
            json!(null),
            json!(1),
            json!("1"),
            json!([1]),
            json!([[1], []]),
            json!([[], [1]]),
            json!({"a": {"b": 1}}),
            json!({"a": {}, "b": 1}),
            json!({"ab": "c"}),
            json!({"a": "bc"}),
            json!(9_007_199_254_740_992_i64),
            json!(9_007_199_254_740_993_i64),
        ];
        let digests: std::collections::HashSet<_> = values.iter().map(Digest::of).collect();
        assert_eq!(digests.len(), values.len());
    }

    #[test]
    fn only_what_an_apply_depends_on_changes_the_declared_digest() {
        let object = |replicas, ready, manager| {
            let owners = json!([{"manager": manager, "time": ready}, {"subresource": "status", "fieldsV1": ready}]);
            let metadata = json!({"resourceVersion": ready, "managedFields": owners});
            Digest::of_declared(&json!({"metadata": metadata, "spec": replicas, "status": ready}))
        };
        assert_eq!(object(1, 0, "a"), object(1, 1, "a"));
        assert_ne!(object(1, 0, "a"), object(2, 0, "a"));
        assert_ne!(object(1, 0, "a"), object(1, 0, "b"));
    }
}
