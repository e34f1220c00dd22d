//! Live fields that cannot stand beside what Git declares.
//!
//! A plain merge keeps them, and the API server then refuses the object at every attempt, or undoes the change.
//! Both kinds of apply remove them instead.

use serde_json::{Map, Value};

use crate::schema::Place;

/// The fields of `live` that must go. `was_declared` says whether the previous apply set a field.
pub(super) fn displaced_fields(
    live: &Map<String, Value>,
    target: &Map<String, Value>,
    place: Place,
    was_declared: impl Fn(&str) -> bool,
) -> Vec<String> {
    let declares = |name: &str| target.get(name).is_some_and(|value| !value.is_null() && value != "");
    let one_of = |names: &[&str], name: &str| names.contains(&name) && names.iter().any(|other| declares(other));
    let is_displaced = |name: &str| match place.go_type() {
        "EnvVar" => one_of(&["value", "valueFrom"], name),
        "Probe" | "LifecycleHandler" => one_of(&["exec", "grpc", "httpGet", "sleep", "tcpSocket"], name),
        "PodDisruptionBudgetSpec" => one_of(&["maxUnavailable", "minAvailable"], name),
        "Volume" | "EnvVarSource" => target.keys().any(|other| other != "name" && declares(other)),
        "DeploymentStrategy" | "StatefulSetUpdateStrategy" => {
            name == "rollingUpdate" && target.get("type").is_some_and(|kind| kind == "Recreate" || kind == "OnDelete")
        }
        // The server copies the account to this older name, and from there back again.
        "PodSpec" => name == "serviceAccount" && was_declared("serviceAccountName") && !declares("serviceAccountName"),
        _ => false,
    };
    live.keys().filter(|name| is_displaced(name) && !declares(name)).cloned().collect()
}

/// Whether an item that Git does not declare must go: a port whose number was edited still has the declared name.
pub(super) fn is_displaced_item(live_item: &Value, target: &[Value], list: Place) -> bool {
    fn name(port: &Value) -> &str {
        port["name"].as_str().unwrap_or_default()
    }
    let own = name(live_item);
    match list.item().go_type() {
        // Among several ports of a Service, each needs a name.
        "ServicePort" => target.iter().map(name).any(|other| other == own || other.is_empty() || own.is_empty()),
        "ContainerPort" => !own.is_empty() && target.iter().any(|port| name(port) == own),
        _ => false,
    }
}
