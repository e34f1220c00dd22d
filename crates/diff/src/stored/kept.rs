//! What the API server takes from the old object when an update leaves it out.

use serde_json::{Map, Value};
use trueup_object::ObjectExt;

use super::omitted::is_omitted;
use crate::items::items_of;
use crate::schema::Place;

pub(crate) fn keep_assigned(updated: &mut Value, old: &Value, root: Place) {
    match root.go_type() {
        "Service" => service(updated.map_at_mut(&["spec"]), &old["spec"]),
        "Namespace" => {
            let spec = updated.map_at_mut(&["spec"]);
            spec.remove("finalizers");
            keep(spec, &old["spec"], "finalizers");
        }
        "DaemonSet" => {
            let path = ["metadata", "annotations"];
            keep(updated.map_at_mut(&path), old.at(&path), "deprecated.daemonset.template.generation");
        }
        "Pod" => node_tolerations(updated, old),
        _ => {}
    }
}

/// Admission appends these to every Pod that does not have them.
fn node_tolerations(pod: &mut Value, old: &Value) {
    let path = ["spec", "tolerations"];
    let mut tolerations = pod.list_at(&path).to_vec();
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        if tolerations.iter().all(|toleration| toleration["key"] != key) {
            tolerations.extend(old.list_at(&path).iter().find(|toleration| toleration["key"] == key).cloned());
        }
    }
    pod.map_at_mut(&["spec"]).insert("tolerations".to_owned(), tolerations.into());
}

fn service(spec: &mut Map<String, Value>, old: &Value) {
    let kind = spec.get("type").and_then(Value::as_str).unwrap_or_default().to_owned();
    if kind == "ExternalName" {
        return;
    }
    for field in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
        keep(spec, old, field);
    }
    if kind == "LoadBalancer" && spec.get("externalTrafficPolicy").is_some_and(|policy| policy == "Local") {
        keep(spec, old, "healthCheckNodePort");
    }
    if let ("NodePort" | "LoadBalancer", Some(Value::Array(ports))) = (kind.as_str(), spec.get_mut("ports")) {
        let name = |port: &Value| port["name"].as_str().unwrap_or_default().to_owned();
        for port in ports {
            let before = items_of(old.get("ports")).iter().find(|before| name(before) == name(port));
            if let (Value::Object(port), Some(before)) = (port, before) {
                keep(port, before, "nodePort");
            }
        }
    }
}

fn keep(fields: &mut Map<String, Value>, old: &Value, name: &str) {
    if let Some(value) = old.get(name).filter(|_| fields.get(name).is_none_or(|value| is_omitted("", name, value))) {
        fields.insert(name.to_owned(), value.clone());
    }
}
