//! YAML, and the ways to name a field: JSON pointers, jq's plain paths and managedFields.

use std::sync::LazyLock;

use serde_json::{Value, json};
use trueup_diff::{Apply, Ignored, KUBECTL_MANAGER, Mode, Rules, Schema, Schemas, Selected, Strategy};
use trueup_model::{IgnoreDifferences, Settings};
use trueup_object::{ObjectExt, json, yaml};

use crate::parts;

/// What is read can be written, as YAML and as JSON, and read again as the same value.
pub fn yaml(input: &[u8]) {
    for yaml::Document { value, .. } in yaml::read(input).unwrap_or_default() {
        let written = yaml::write(&value);
        let again = yaml::read(written.as_bytes()).map(|all| all.into_iter().map(|it| it.value).collect());
        assert_eq!(again, Ok(vec![value.clone()]), "written as {written:?}");
        assert_eq!(json::parse::<Value>(&json::to_vec(&value)).ok(), Some(value));
    }
}

static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::default);
static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let documents = yaml::read(include_bytes!("../../crates/diff/src/tests/schemas.yaml")).unwrap();
    Schemas::parse(&json::to_vec(&documents[0].value)).unwrap().kind("Deployment").unwrap()
});

/// The lines: a pointer, a jq expression, the declared spec, the live spec, and the fields that a manager owns.
pub fn paths(input: &[u8]) {
    let [pointer, expression, rest @ ..] = parts::<5>(input);
    let [declared, live, owned] = rest.map(|text| json::parse::<Value>(text.as_bytes()).unwrap_or_default());
    let object = |spec| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": spec});
    let (target, mut live) = (object(declared), object(live));
    let entry = |manager, operation| json!({"manager": manager, "operation": operation, "fieldsV1": owned});
    let manager = ["argocd-controller", KUBECTL_MANAGER, "trusted"][input.len() % 3];
    live["metadata"]["managedFields"] = json!([entry(manager, "Apply"), entry(manager, "Update")]);
    let rule = json!({
        "group": "*", "kind": "*",
        "jsonPointers": [pointer], "jqPathExpressions": [expression], "managedFieldsManagers": ["trusted"],
    });
    let rule: IgnoreDifferences = serde_json::from_value(rule).unwrap();
    let (rules, selected) = (&Rules::select(&target.key(), &[rule], &SETTINGS), &Selected::default());
    for mode in [Mode::ClientSide, Mode::ServerSide { migrate_from: Some(KUBECTL_MANAGER) }] {
        let apply = Apply { target: &target, live: &live, schema: &SCHEMA, rules, selected, mode, autoscaled: false };
        let _ = (apply.compare(Strategy::Local), apply.write(Ignored::Respect), apply.attribute_added(&[]));
    }
}
