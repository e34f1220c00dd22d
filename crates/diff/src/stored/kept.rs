//! What the API server takes from the old object when an update leaves it out.

use serde_json::{Map, Value};

use super::omitted::is_omitted;
use crate::items::items_of;
use crate::schema::Place;

pub(crate) fn keep_assigned(updated: &mut Value, old: &Value, root: Place) {
    let (Some(Value::Object(spec)), Some(old_spec)) = (updated.get_mut("spec"), old.get("spec")) else {
        if let ("Namespace", Some(fields), Some(spec)) = (root.go_type(), updated.as_object_mut(), old.get("spec")) {
            fields.insert("spec".to_owned(), spec.clone());
        }
        return;
    };
    match root.go_type() {
        "Service" => service(spec, old_spec),
        "Namespace" => {
            spec.remove("finalizers");
            keep(spec, old_spec, "finalizers");
        }
        _ => {}
    }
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
