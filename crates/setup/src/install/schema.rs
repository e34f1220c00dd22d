//! Turns the JSON Schema of a type into the structural subset that a CRD may hold.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

/// Whether the API server refuses a string that names no variant of an enum.
#[derive(Clone, Copy, PartialEq)]
enum Variants {
    Checked,
    Open,
}

/// The schema of a whole custom resource. `T` has its `metadata`, `spec` and so on as fields.
pub(super) fn of_resource<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let root = settings.into_generator().into_root_schema_for::<T>().to_value();
    // Only people's input is checked: another controller may report a state that has no name here.
    let mut schema = structural(&root, Variants::Open);
    let properties = &mut schema["properties"];
    properties["spec"] = structural(&root["properties"]["spec"], Variants::Checked);
    properties["apiVersion"] = json!({"type": "string"});
    properties["kind"] = json!({"type": "string"});
    properties["metadata"] = json!({"type": "object"});
    schema
}

pub(super) fn any_object() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn structural(schema: &Value, variants: Variants) -> Value {
    let forms = forms(schema);
    let mut types: Vec<&str> = forms.iter().filter_map(|form| type_of(form)).collect();
    types.sort_unstable();
    types.dedup();
    match (types.as_slice(), forms.as_slice()) {
        (["integer", "string"], _) => {
            json!({"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": true})
        }
        ([only], [form]) => typed(only, form, variants),
        (["string"], _) => json!({"type": "string"}),
        _ => json!({"x-kubernetes-preserve-unknown-fields": true}),
    }
}

/// The alternatives that a schema allows. Null is not one: the API server drops null fields before it validates.
fn forms(schema: &Value) -> Vec<&Value> {
    match ["anyOf", "oneOf", "allOf"].iter().find_map(|keyword| schema[keyword].as_array()) {
        Some(alternatives) => alternatives.iter().flat_map(forms).collect(),
        None if schema["type"] == "null" => Vec::new(),
        None => vec![schema],
    }
}

fn type_of(form: &Value) -> Option<&str> {
    match &form["type"] {
        Value::Array(types) => types.iter().filter_map(Value::as_str).find(|name| *name != "null"),
        single => single.as_str(),
    }
}

fn typed(type_name: &str, form: &Value, variants: Variants) -> Value {
    let mut schema = json!({"type": type_name});
    for (keyword, value) in form.as_object().into_iter().flatten() {
        schema[keyword] = match (keyword.as_str(), value) {
            ("format" | "required", _) => value.clone(),
            ("additionalProperties", Value::Bool(true)) => return any_object(),
            ("items" | "additionalProperties", _) => structural(value, variants),
            ("properties", Value::Object(fields)) => {
                let fields = fields.iter().map(|(name, field)| (name.clone(), structural(field, variants)));
                fields.collect::<Map<_, _>>().into()
            }
            ("enum", Value::Array(names)) if variants == Variants::Checked => {
                names.iter().filter(|name| !name.is_null()).cloned().collect()
            }
            _ => continue,
        };
    }
    schema
}

#[cfg(test)]
mod tests {
    use trueup_model::{Application, appset::ApplicationSet};

    use super::*;

    fn field<'a>(schema: &'a Value, path: &str) -> &'a Value {
        path.split('.').fold(schema, |at, step| if step == "[]" { &at["items"] } else { &at["properties"][step] })
    }

    #[test]
    fn each_kind_of_field_becomes_structural() {
        let (app, set) = (of_resource::<Application>(), of_resource::<ApplicationSet>());
        let anything = json!({"x-kubernetes-preserve-unknown-fields": true});
        let policies = ["create-only", "create-update", "create-delete", "sync"];
        let table = [
            (&app, "metadata", json!({"type": "object"})),
            (&app, "spec.revisionHistoryLimit", json!({"type": "integer", "format": "int64"})),
            (&app, "spec.source.helm.valueFiles", json!({"type": "array", "items": {"type": "string"}})),
            (&app, "spec.source.helm.valuesObject", any_object()),
            (&app, "status.reconciledAt", json!({"type": "string", "format": "date-time"})),
            (&app, "status.sync.status", json!({"type": "string"})),
            (&app, "status.health.status", json!({"type": "string"})),
            (&set, "spec.syncPolicy.applicationsSync", json!({"type": "string", "enum": policies})),
            (&set, "spec.generators.[].list.elements.[]", anything.clone()),
            (&set, "spec.generators.[].matrix.generators.[].merge", anything),
            (
                &set,
                "spec.template.metadata.labels",
                json!({"type": "object", "additionalProperties": {"type": "string"}}),
            ),
        ];
        for (schema, path, expected) in table {
            assert_eq!(field(schema, path), &expected, "{path}");
        }
        assert_eq!(field(&app, "spec.source")["required"], json!(["repoURL"]));
        assert_eq!(field(&app, "spec.source.kustomize.replicas.[].count")["x-kubernetes-int-or-string"], true);
    }
}
