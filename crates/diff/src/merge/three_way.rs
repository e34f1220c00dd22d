//! Client-side apply: Git's fields are set, and those that only the last apply had are removed.

use std::collections::HashSet;
use std::mem;

use serde_json::{Map, Value};

use super::exclusive::{displaced_fields, is_displaced_item};
use crate::documents::without_nulls;
use crate::items::{Keys, invert, items_of};
use crate::schema::{Place, Schema};
use crate::stored::normalise;

pub(crate) fn apply(live: &mut Value, target: &Value, last: Option<&Value>, schema: &Schema) {
    Merge { built_in: schema.takes_strategic_patch() }.value(live, target, last, schema.root());
}

#[derive(Clone, Copy)]
struct Merge {
    built_in: bool,
}

impl Merge {
    fn value(self, live: &mut Value, target: &Value, last: Option<&Value>, place: Place) {
        match (live, target, Keys::strategic(place)) {
            (Value::Object(live), Value::Object(target), _) if !place.is_replaced() => {
                self.object(live, target, last, place);
                if place.retains_keys() {
                    retain_keys(live, target);
                }
            }
            (Value::Array(live), Value::Array(target), Some(keys)) => {
                *live = self.keyed_list(mem::take(live), target, items_of(last), place, keys);
            }
            (live, ..) if live == target || self.is_filled_in(live, target, last, place) => {}
            (live, ..) => *live = without_nulls(target),
        }
    }

    fn object(self, live: &mut Map<String, Value>, target: &Map<String, Value>, last: Option<&Value>, place: Place) {
        let before = |name: &str| last.and_then(|last| last.get(name));
        for name in displaced_fields(live, target, place, |name| before(name).is_some()) {
            live.remove(&name);
        }
        live.retain(|name, _| target.get(name).map_or_else(|| before(name).is_none(), |value| !value.is_null()));
        for (name, value) in target.iter().filter(|(_, value)| !value.is_null()) {
            match live.get_mut(name) {
                Some(current) => self.value(current, value, before(name), place.child(name)),
                None => drop(live.insert(name.clone(), without_nulls(value))),
            }
        }
    }

    /// Whether a list that would be replaced whole is Git's, with fields that others added to its items.
    /// Operators and webhooks do that to custom kinds and claim templates, where nothing predicts it.
    fn is_filled_in(self, live: &Value, target: &Value, last: Option<&Value>, place: Place) -> bool {
        if !self.built_in || !target.is_array() {
            return !self.built_in && covers(live, target, last);
        }
        if place.item().go_type() != "PersistentVolumeClaim" {
            return false;
        }
        let stored = |value: &Value| {
            let mut value = value.clone();
            for claim in value.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
                claim.remove("status");
            }
            normalise(&mut value, place);
            value
        };
        covers(&stored(live), &stored(target), last.map(stored).as_ref())
    }

    fn keyed_list(self, live: Vec<Value>, target: &[Value], last: &[Value], place: Place, keys: Keys) -> Vec<Value> {
        // One port for two protocols is one item to a patch, and two to everybody else.
        let ambiguous = [&live, target, last].iter().any(|items| !keys.are_unique_in(items));
        let keys = Keys::structured(place).filter(|_| ambiguous).unwrap_or(keys);
        let (in_live, in_last) = (keys.pair(target, &live), keys.pair(target, last));
        let known: HashSet<_> = target.iter().chain(last).map(|item| keys.identity(item)).collect();
        let is_foreign =
            |item: &Value| !known.contains(&keys.identity(item)) && !is_displaced_item(item, target, place);
        let foreign: Vec<usize> = (invert(&in_live, live.len()).iter().zip(&live).enumerate())
            .filter_map(|(index, (partner, item))| (partner.is_none() && is_foreign(item)).then_some(index))
            .collect();

        let (mut live, mut foreign) = (live, foreign.into_iter().peekable());
        let mut merged = Vec::with_capacity(target.len() + foreign.len());
        for ((declared, position), before) in target.iter().zip(in_live).zip(in_last) {
            let Some(position) = position else {
                merged.push(without_nulls(declared));
                continue;
            };
            while let Some(index) = foreign.next_if(|index| *index < position) {
                merged.push(live[index].take());
            }
            let mut item = live[position].take();
            self.value(&mut item, declared, before.map(|index| &last[index]), place.item());
            if let (true, Value::Object(item), Value::Object(declared)) = (place.retains_keys(), &mut item, declared) {
                retain_keys(item, declared);
            }
            merged.push(item);
        }
        merged.extend(foreign.map(|index| live[index].take()));
        merged
    }
}

fn retain_keys(live: &mut Map<String, Value>, target: &Map<String, Value>) {
    if target.values().any(|value| !value.is_null()) {
        live.retain(|name, _| target.contains_key(name));
    }
}

/// Whether `live` has all of `target`, item for item, and nothing that was dropped since `last`.
pub(crate) fn covers(live: &Value, target: &Value, last: Option<&Value>) -> bool {
    match (live, target) {
        (Value::Object(fields), Value::Object(declared)) => {
            let before = |name: &str| last.and_then(|last| last.get(name));
            declared.iter().all(|(name, value)| covers(&live[name], value, before(name)))
                && fields.keys().all(|name| declared.contains_key(name) || before(name).is_none())
        }
        (Value::Array(items), Value::Array(declared)) => {
            let before = |index: usize| items_of(last).get(index);
            items.len() == declared.len()
                && items
                    .iter()
                    .zip(declared)
                    .enumerate()
                    .all(|(index, (item, value))| covers(item, value, before(index)))
        }
        (Value::Number(live), Value::Number(declared)) if live.is_f64() || declared.is_f64() => {
            live.as_f64() == declared.as_f64()
        }
        _ => live == target,
    }
}
