//! Guesses from a live object alone whether somebody has changed it since we applied it.

use serde_json::Value;
use trueup_model::names::FIELD_MANAGER;

use crate::documents::raw_last_applied;
use crate::merge::field_set::managed_fields;

/// Good for the order of work, and for nothing else: it can be wrong both ways.
pub fn seems_touched(live: &Value) -> bool {
    let last_write = |by_us: bool| {
        let entries = managed_fields(live).iter().filter(|entry| entry["subresource"] != "status");
        let entries = entries.filter(|entry| (entry["manager"] == FIELD_MANAGER) == by_us);
        entries.map(|entry| entry["time"].as_str()).max()
    };
    // Times are to the second. A removal leaves no entry, so only last-applied shows one.
    last_write(false).is_some_and(|theirs| Some(theirs) >= last_write(true))
        || last_applied(live).is_some_and(|applied| has_lost(&applied, live))
}

fn last_applied(live: &Value) -> Option<Value> {
    let mut applied = raw_last_applied(live)?;
    applied.as_object_mut()?.retain(|name, _| !matches!(name.as_str(), "status" | "stringData"));
    Some(applied)
}

/// The API server omits zero values by itself.
fn has_lost(applied: &Value, live: &Value) -> bool {
    match applied {
        Value::Object(fields) => fields.iter().any(|(name, field)| has_lost(field, &live[name])),
        Value::Array(items) => items.iter().enumerate().any(|(index, item)| has_lost(item, &live[index])),
        _ => live.is_null() && !(applied.is_null() || *applied == "" || *applied == 0 || *applied == false),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trueup_object::LAST_APPLIED;

    use super::*;

    #[test]
    fn a_later_write_by_another_or_a_lost_field_is_a_sign() {
        let applied = json!({"spec": {"a": "1000m", "list": [1, 2], "off": false}, "stringData": {"a": "b"}});
        let whole = json!({"a": "1", "list": [1, 2], "defaulted": 1});
        let cases = [
            (&whole, json!({"manager": "helm", "time": "1"}), false),
            (&whole, json!({"manager": "kubelet", "time": "3", "subresource": "status"}), false),
            (&whole, json!({"manager": "kubectl-edit", "time": "2"}), true),
            (&whole, json!({"manager": "kubectl", "time": "3", "subresource": "scale"}), true),
            (&json!({"list": [1, 2]}), json!({"manager": "helm", "time": "1"}), true),
            (&json!({"a": "1", "list": [1]}), json!({"manager": "helm", "time": "1"}), true),
        ];
        for (spec, other, expected) in cases {
            let managers = json!([{"manager": FIELD_MANAGER, "time": "2"}, other]);
            let metadata = json!({"annotations": {LAST_APPLIED: applied.to_string()}, "managedFields": managers});
            assert_eq!(seems_touched(&json!({"metadata": metadata, "spec": spec})), expected, "{spec} {other}");
        }
    }
}
