//! Reads what users' Lua returned. There, an empty table is both a list and a map, and every number is a float.

use serde::Deserialize;
use serde_json::{Value, json};
use trueup_object::{ObjectExt, json};

use crate::{ActionError, Effect, Offer};

const MOST_EFFECTS: usize = 100;

/// From a `discovery.lua`.
pub fn offers(returned: Value) -> Result<Vec<Offer>, ActionError> {
    let entries = match returned {
        Value::Object(entries) => entries,
        empty if is_empty_list(&empty) => return Ok(Vec::new()),
        _ => return Err(ActionError::Returned("no table of actions by name")),
    };
    let read = |(name, entry): (String, Value)| {
        let offer = if is_empty_list(&entry) { Ok(Offer::default()) } else { Offer::deserialize(entry) };
        let problem = "an action whose disabled, params, iconClass or displayName is of the wrong type";
        Ok(Offer { name, ..offer.map_err(|_| ActionError::Returned(problem))? })
    };
    entries.into_iter().map(read).collect()
}

/// From an `action.lua` that was given `live`.
pub fn effects(returned: Value, live: &Value) -> Result<Vec<Effect>, ActionError> {
    match returned {
        Value::Object(_) => Ok(vec![patch(returned, live)?]),
        Value::Array(steps) if steps.len() > MOST_EFFECTS => Err(ActionError::Returned("more than 100 operations")),
        Value::Array(steps) => steps.into_iter().map(|step| effect(step, live)).collect(),
        _ => Err(ActionError::Returned("neither the object nor a list of operations")),
    }
}

fn effect(mut step: Value, live: &Value) -> Result<Effect, ActionError> {
    let resource = step.get_mut("resource").map(Value::take).unwrap_or_default();
    match step.text_at(&["operation"]) {
        "patch" => patch(resource, live),
        "create" if resource.api_version().is_empty() || resource.kind().is_empty() => {
            Err(ActionError::Returned("a resource with no apiVersion or kind"))
        }
        "create" => Ok(Effect::Create(shaped(resource, &Value::Null))),
        _ => Err(ActionError::Returned("an operation that is neither create nor patch")),
    }
}

fn patch(edited: Value, live: &Value) -> Result<Effect, ActionError> {
    if edited.key() != live.key() {
        return Err(ActionError::Returned("a patch for another object than the one that it was given"));
    }
    Ok(Effect::Patch(json::merge_patch(live, &shaped(edited, live)).unwrap_or_else(|| json!({}))))
}

fn is_empty_list(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty)
}

/// Takes from the original what Lua could not tell.
fn shaped(value: Value, original: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let shape = |(key, field): (String, Value)| {
                let is_map =
                    matches!(key.as_str(), "metadata" | "labels" | "annotations") && original.get(&key).is_none();
                let field = if is_map && is_empty_list(&field) { json!({}) } else { shaped(field, &original[&key]) };
                (key, field)
            };
            Value::Object(fields.into_iter().map(shape).collect())
        }
        Value::Array(items) if items.is_empty() && original.is_object() => json!({}),
        Value::Array(items) => items.into_iter().enumerate().map(|(at, item)| shaped(item, &original[at])).collect(),
        Value::Number(number) if number.as_f64() == original.as_f64() => original.clone(),
        other => other,
    }
}
