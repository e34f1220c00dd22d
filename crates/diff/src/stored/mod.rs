//! One form for all the spellings of an object that the API server stores alike.
//!
//! Both sides of a comparison get this form, so it need not be the server's to the byte. A field that the schema
//! lacks is kept although the server drops it: a misspelt field must show as a difference.

mod defaults;
mod kept;
mod omitted;
pub(crate) mod quantity;

use serde_json::{Map, Value};
use trueup_object::json;

use crate::schema::{Place, Scalar};
pub(crate) use defaults::constant_defaults;
pub(crate) use kept::keep_assigned;
pub(crate) use omitted::is_omitted;
use quantity::Precision;

pub(crate) fn normalise(value: &mut Value, place: Place) {
    walk(value, place, Decoding::Json);
}

#[derive(Clone, Copy, PartialEq)]
enum Decoding {
    Json,
    Go,
}

fn walk(value: &mut Value, place: Place, decoding: Decoding) {
    match (value, place.scalar(), decoding) {
        (Value::Object(fields), ..) if place.is_struct() && !place.go_type().is_empty() => go_struct(fields, place),
        (Value::Object(entries), _, Decoding::Go) if place.is_map() => go_map(entries, place),
        (Value::Object(fields), ..) => json_object(fields, place),
        (Value::Array(items), ..) => items.iter_mut().for_each(|item| walk(item, place.item(), decoding)),
        (value, Scalar::Quantity, _) => quantity::canonicalise(value, Precision::Nano),
        (value @ Value::Null, Scalar::Text | Scalar::Bytes, Decoding::Go) => *value = "".into(),
        (Value::String(base64), Scalar::Bytes, Decoding::Go) => base64.retain(|c| c != '\n' && c != '\r'),
        (value @ Value::Number(_), Scalar::Double, Decoding::Go) => {
            *value = value.as_f64().map_or(Value::Null, json::from_float);
        }
        (value @ Value::Number(_), ..) => json::normalise_numbers(value),
        _ => {}
    }
}

fn go_struct(fields: &mut Map<String, Value>, place: Place) {
    let go_type = place.go_type();
    fields.retain(|name, value| !is_omitted(go_type, name, value));
    for (name, default) in place.field_defaults() {
        if !fields.contains_key(name) && !is_omitted(go_type, name, default) {
            fields.insert(name.to_owned(), default.clone());
        }
    }
    defaults::fill_dependent(fields, place);
    fields.retain(|name, value| {
        let field = place.child(name);
        walk(value, field, Decoding::Go);
        // An empty struct means something, as `emptyDir: {}` does, unless it is always there.
        let always_there = || field.is_map() || field.default().is_some() || name == "metadata";
        !(value.as_object().is_some_and(Map::is_empty) && always_there())
    });
    if matches!(go_type, "Endpoints" | "EndpointSubset") {
        for list in fields.values_mut().filter_map(Value::as_array_mut) {
            list.sort_by_cached_key(Value::to_string);
        }
    }
}

fn go_map(entries: &mut Map<String, Value>, place: Place) {
    for (key, value) in entries {
        match place.child(key) {
            entry if entry.scalar() == Scalar::Quantity => quantity::canonicalise(value, Precision::Milli),
            entry => walk(value, entry, Decoding::Go),
        }
    }
}

fn json_object(fields: &mut Map<String, Value>, place: Place) {
    fields.retain(|_, value| !value.is_null());
    for (name, default) in place.field_defaults() {
        fields.entry(name).or_insert_with(|| default.clone());
    }
    for (name, value) in fields {
        walk(value, place.child(name), Decoding::Json);
    }
}
