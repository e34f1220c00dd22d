//! The patch that turns the live object into the merged one.

use serde_json::{Map, Value, json};
use trueup_object::{ObjectExt, PatchType};

use crate::items::{Keys, invert};
use crate::schema::{Place, Schema};

/// A request to send. It may name the live object's resourceVersion: on a conflict, read the object and start again.
#[derive(Clone, PartialEq)]
pub struct Patch {
    pub kind: PatchType,
    pub body: Value,
}

/// The body may hold a Secret's values.
impl std::fmt::Debug for Patch {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Patch").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl Patch {
    /// A strategic merge patch where the kind takes one and it can say what is meant, or else a JSON merge patch.
    pub(crate) fn between(live: &Value, merged: &Value, schema: &Schema, resource_version: Option<&Value>) -> Self {
        let write = |kind| {
            let mut writer = Writer { kind, replaced_shared_list: false };
            let body = Value::Object(writer.object(live, merged, schema.root()));
            (Self { kind, body }, writer.replaced_shared_list)
        };
        if schema.takes_strategic_patch()
            && let (patch, false) = write(PatchType::Strategic)
        {
            return patch;
        }
        let (mut patch, replaced_shared_list) = write(PatchType::Merge);
        if let Some(version) = resource_version.filter(|_| replaced_shared_list) {
            patch.body.map_at_mut(&["metadata"]).insert("resourceVersion".to_owned(), version.clone());
        }
        patch
    }
}

struct Writer {
    kind: PatchType,
    /// A list that others add to is sent whole, which would undo an addition that we have not seen yet.
    replaced_shared_list: bool,
}

impl Writer {
    fn object(&mut self, live: &Value, merged: &Value, place: Place) -> Map<String, Value> {
        let removed = live.as_object().into_iter().flatten().filter(|(name, _)| merged.get(name).is_none());
        let mut patch: Map<_, _> = removed.map(|(name, _)| (name.clone(), Value::Null)).collect();
        for (name, new) in merged.as_object().into_iter().flatten().filter(|(name, new)| live[name] != **new) {
            let (old, field) = (&live[name], place.child(name));
            let strategic = self.kind == PatchType::Strategic;
            match (old, new, Keys::strategic(field)) {
                (Value::Object(_), Value::Object(_), _) if !(strategic && field.is_replaced()) => {
                    patch.insert(name.clone(), self.object(old, new, field).into());
                }
                (Value::Array(old), Value::Array(new), Some(keys))
                    if strategic && can_address(old, keys) && can_address(new, keys) =>
                {
                    patch.extend(self.list(name, old, new, field, keys));
                }
                (_, _, keys) => {
                    self.replaced_shared_list |= keys.is_some() && (old.is_array() || !strategic);
                    patch.insert(name.clone(), new.clone());
                }
            }
        }
        patch
    }

    fn list(&mut self, name: &str, old: &[Value], new: &[Value], place: Place, keys: Keys) -> Vec<(String, Value)> {
        let key = keys.names.first();
        let label = |item: &Value| key.map_or_else(|| item.clone(), |key| json!({key: item[key]}));
        let pairs = keys.pair(new, old);
        let mut changes = Vec::new();
        for (item, position) in new.iter().zip(&pairs) {
            match (position.map(|position| &old[position]), key) {
                (Some(before), _) if before == item => {}
                (Some(before), Some(key)) => {
                    let mut change = self.object(before, item, place.item());
                    change.insert(key.clone(), item[key].clone());
                    changes.push(change.into());
                }
                _ => changes.push(item.clone()),
            }
        }
        let partners = invert(&pairs, old.len());
        let gone = old.iter().zip(partners).filter(|(_, partner)| partner.is_none()).map(|(item, _)| item);
        let mut deletions = Vec::new();
        match key {
            Some(key) => changes.extend(gone.map(|item| json!({key: item[key], "$patch": "delete"}))),
            None => deletions.extend(gone.cloned()),
        }
        let parts = [
            (name.to_owned(), changes),
            (format!("$deleteFromPrimitiveList/{name}"), deletions),
            (format!("$setElementOrder/{name}"), new.iter().map(label).collect()),
        ];
        parts.into_iter().filter(|(_, items)| !items.is_empty()).map(|(name, items)| (name, items.into())).collect()
    }
}

/// A strategic merge patch names an item by its key, and mangles a list in which one is missing or repeated.
fn can_address(items: &[Value], keys: Keys) -> bool {
    keys.are_unique_in(items) && items.iter().all(|item| keys.names.iter().all(|name| !item[name].is_null()))
}
