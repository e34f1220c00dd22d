//! `managedFieldsManagers`: where a trusted manager owns a field that Git declares too, its value stands.

use serde_json::Value;

use crate::items::Keys;
use crate::merge::field_set::{fields, is_member, locate, managed_fields};
use crate::schema::Place;

/// `content` is the comparable part of the whole object `live`.
pub(crate) fn trust(managers: &[String], target: &mut Value, content: &Value, live: &Value, root: Place) {
    for entry in managed_fields(live).iter().filter(|entry| managers.iter().any(|name| entry["manager"] == *name)) {
        adopt(target, content, &entry["fieldsV1"], root);
    }
}

fn adopt(target: &mut Value, live: &Value, owned: &Value, place: Place) {
    match (target, live, Keys::structured(place)) {
        (Value::Object(target), Value::Object(live), _) if !place.is_atomic() => {
            for (name, _, owned) in fields(owned) {
                if let (Some(declared), Some(value)) = (target.get_mut(name), live.get(name)) {
                    adopt(declared, value, owned, place.child(name));
                }
            }
        }
        (Value::Array(target), Value::Array(live), Some(keys)) => {
            let (pairs, owned) = (keys.pair(target, live), locate(owned, live, keys));
            for (item, position) in target.iter_mut().zip(pairs) {
                if let Some((position, (_, owned))) = position.and_then(|at| Some((at, owned[at]?))) {
                    adopt(item, &live[position], owned, place.item());
                }
            }
        }
        (target, ..) if is_member(owned) => live.clone_into(target),
        _ => {}
    }
}
