//! A field that was changed in the cluster, and how a manifest comes to declare it.

use std::cmp::Reverse;

use serde_json::{Value, json};
use trueup_object::pointer;

use super::steps::{identity, is_same_item};

#[derive(Clone)]
pub(super) struct Hotfix {
    /// A JSON pointer into the live object, whose lists may be longer than the manifest's.
    pub(super) pointer: String,
    /// None if Git does not declare the field.
    pub(super) desired: Option<Value>,
    /// None if the field was removed.
    pub(super) live: Option<Value>,
}

impl Hotfix {
    /// `object` is the whole live object. Says where in the manifest the field is.
    pub(super) fn write_into(&self, manifest: &mut Value, object: &Value) -> Vec<String> {
        let mut place = Vec::new();
        self.descend(manifest, object, &pointer::split(&self.pointer), &mut place);
        place
    }

    pub(super) fn is_declared_by(&self, manifest: &Value, object: &Value) -> bool {
        declaring(manifest, object, std::slice::from_ref(self)) == *manifest
    }

    fn descend(&self, declared: &mut Value, live: &Value, path: &[String], place: &mut Vec<String>) {
        let Some((name, rest)) = path.split_first() else {
            *declared = self.live.clone().unwrap_or_default();
            return;
        };
        if declared.is_null() && self.live.is_some() {
            *declared = if live.is_array() { json!([]) } else { json!({}) };
        }
        match declared {
            Value::Object(fields) => {
                place.push(name.clone());
                if self.live.is_some() || (fields.contains_key(name) && !rest.is_empty()) {
                    self.descend(fields.entry(name).or_insert(Value::Null), &live[name], rest, place);
                } else {
                    fields.remove(name);
                }
            }
            Value::Array(items) => {
                let Ok(index) = name.parse() else { return };
                self.descend_list(items, (live.as_array().map_or(&[], Vec::as_slice), index), rest, place);
            }
            _ => {}
        }
    }

    fn descend_list(
        &self,
        items: &mut Vec<Value>,
        (live, index): (&[Value], usize),
        rest: &[String],
        place: &mut Vec<String>,
    ) {
        // The index of a removed item is another's by now.
        if let ([], None, Some(removed)) = (rest, &self.live, &self.desired) {
            let found = partner(items, removed, index);
            place.push(found.unwrap_or(index).to_string());
            return found.into_iter().for_each(|position| drop(items.remove(position)));
        }
        let Some(item) = live.get(index) else { return };
        let is_new = self.desired.is_none() && (rest.is_empty() || identity(item).is_some());
        let in_its_place = (!is_new && index < items.len()).then_some(index);
        let has_twin = |position: &usize| {
            let twins = |all: &[Value]| all.iter().filter(|other| is_same_item(other, item)).count();
            is_new && rest.is_empty() && items[*position] != *item && twins(live) > twins(items)
        };
        match partner(items, item, index).filter(|position| !has_twin(position)).or(in_its_place) {
            Some(position) => {
                place.push(position.to_string());
                self.descend(&mut items[position], item, rest, place);
            }
            None => {
                let before = live[..index].iter().enumerate().rev().find_map(|(at, it)| partner(items, it, at));
                let position = before.map_or(if index == 0 { 0 } else { items.len() }, |before| before + 1);
                place.push(position.to_string());
                items.insert(position, item.clone());
            }
        }
    }
}

/// The manifest with all these fields as they are live.
pub(super) fn declaring(manifest: &Value, object: &Value, hotfixes: &[Hotfix]) -> Value {
    let mut wanted = manifest.clone();
    hotfixes.iter().for_each(|hotfix| drop(hotfix.write_into(&mut wanted, object)));
    wanted
}

/// The declared item that `item`, with the API server's defaults in it, came from.
fn partner(items: &[Value], item: &Value, index: usize) -> Option<usize> {
    let shared = |declared: &Value| declared.as_object().map(|all| all.iter().filter(|(k, v)| item[*k] == **v).count());
    let is_part = |declared: &Value| {
        shared(declared).is_some_and(|count| Some(count) == declared.as_object().map(|all| all.len()))
    };
    let candidates = items.iter().enumerate().filter(|(_, it)| is_same_item(it, item) || is_part(it));
    candidates
        .max_by_key(|(position, it)| (shared(it), Reverse(position.abs_diff(index))))
        .map(|(position, _)| position)
}
