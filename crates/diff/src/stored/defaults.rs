//! The defaults of built-in types, which OpenAPI mostly leaves out. Constants are in `defaults.json`, by Go type.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::is_omitted;
use crate::items::items_of;
use crate::schema::Place;

type Fields = Map<String, Value>;

pub(crate) fn constant_defaults(go_type: &str) -> Fields {
    static TABLE: LazyLock<HashMap<String, Fields>> =
        LazyLock::new(|| serde_json::from_str(include_str!("defaults.json")).expect("the built-in table is valid"));
    TABLE.get(go_type).cloned().unwrap_or_default()
}

/// Fills in the defaults that depend on other fields. Omitted values are gone by now, and the constants are in.
pub(super) fn fill_dependent(fields: &mut Fields, place: Place) {
    match place.go_type() {
        "Container" => fill(fields, "imagePullPolicy", pull_policy(text(fields, "image"))),
        "ImageVolumeSource" => fill(fields, "pullPolicy", pull_policy(text(fields, "reference"))),
        "Volume" if fields.len() == 1 => fill(fields, "emptyDir", json!({})),
        "PodSpec" => pod_spec(fields),
        "Pod" => within(fields, "spec", pod),
        "Job" => within(fields, "spec", job),
        "DeploymentStrategy" | "DaemonSetUpdateStrategy" if text(fields, "type") == "RollingUpdate" => {
            fill(fields, "rollingUpdate", json!({}));
        }
        "StatefulSetUpdateStrategy" if !fields.contains_key("type") => {
            fill(fields, "type", "RollingUpdate");
            fill(fields, "rollingUpdate", json!({}));
        }
        "StatefulSetSpec" => each(fields, "volumeClaimTemplates", |claim| {
            claim.retain(|field, _| !matches!(field.as_str(), "apiVersion" | "kind" | "status"));
        }),
        "ReplicationControllerSpec" if fields.get("selector").is_none_or(|selector| *selector == json!({})) => {
            let labels = fields.get("template").map(|template| template["metadata"]["labels"].clone());
            fields.extend(labels.filter(Value::is_object).map(|labels| ("selector".to_owned(), labels)));
        }
        "ServiceSpec" => service(fields),
        "ServicePort" => copy(fields, "port", "targetPort"),
        "NetworkPolicySpec" if fields.contains_key("egress") => fill(fields, "policyTypes", ["Ingress", "Egress"]),
        "NetworkPolicySpec" => fill(fields, "policyTypes", ["Ingress"]),
        "Subject" if place.has_field("apiGroup") && matches!(text(fields, "kind"), "User" | "Group") => {
            fill(fields, "apiGroup", "rbac.authorization.k8s.io");
        }
        "LimitRangeItem" if text(fields, "type") == "Container" => {
            for (from, to) in [("max", "default"), ("default", "defaultRequest"), ("min", "defaultRequest")] {
                inherit(fields, from, to);
            }
        }
        "HorizontalPodAutoscalerBehavior" => scaling_behaviour(fields),
        "CustomResourceDefinitionNames" => {
            let kind = text(fields, "kind").to_owned();
            fill(fields, "singular", kind.to_lowercase());
            fill(fields, "listKind", kind + "List");
        }
        "ExactDeviceRequest" | "DeviceSubRequest" if text(fields, "allocationMode") == "ExactCount" => {
            fill(fields, "count", 1);
        }
        "Namespace" => within(fields, "metadata", |metadata| {
            let name = metadata.get("name").cloned().unwrap_or_default();
            fill(metadata, "labels", json!({}));
            within(metadata, "labels", |labels| fill(labels, "kubernetes.io/metadata.name", name));
        }),
        _ => {}
    }
}

fn pull_policy(image: &str) -> &'static str {
    let (name, pinned) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    let floating = tag.map_or(!pinned && !name.is_empty(), |tag| tag == "latest");
    if floating { "Always" } else { "IfNotPresent" }
}

/// `serviceAccount` is an older name for `serviceAccountName`. The newer wins, and both are stored.
fn pod_spec(spec: &mut Fields) {
    copy(spec, "serviceAccount", "serviceAccountName");
    spec.remove("serviceAccount");
}

fn pod(spec: &mut Fields) {
    fill(spec, "enableServiceLinks", true);
    let on_host = spec.get("hostNetwork") == Some(&Value::Bool(true));
    for list in ["containers", "initContainers"] {
        each(spec, list, |container| {
            within(container, "resources", |resources| inherit(resources, "limits", "requests"));
            if on_host {
                each(container, "ports", |port| copy(port, "containerPort", "hostPort"));
            }
        });
    }
}

/// These are a Job's alone: a CronJob's template does not get them.
fn job(spec: &mut Fields) {
    if !spec.contains_key("parallelism") {
        fill(spec, "completions", 1);
    }
    fill(spec, "parallelism", 1);
    fill(spec, "backoffLimit", if spec.contains_key("backoffLimitPerIndex") { i32::MAX } else { 6 });
    fill(spec, "completionMode", "NonIndexed");
    fill(spec, "suspend", false);
    fill(spec, "manualSelector", false);
    let replacement = if spec.contains_key("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" };
    fill(spec, "podReplacementPolicy", replacement);
}

fn service(spec: &mut Fields) {
    if text(spec, "sessionAffinity") == "ClientIP" {
        fill(spec, "sessionAffinityConfig", json!({}));
    } else {
        spec.remove("sessionAffinityConfig");
    }
    let kind = text(spec, "type").to_owned();
    if kind == "ExternalName" {
        spec.remove("internalTrafficPolicy");
        return;
    }
    fill(spec, "internalTrafficPolicy", "Cluster");
    if kind != "ClusterIP" || !items_of(spec.get("externalIPs")).is_empty() {
        fill(spec, "externalTrafficPolicy", "Cluster");
    }
    if kind == "LoadBalancer" {
        fill(spec, "allocateLoadBalancerNodePorts", true);
    }
}

fn scaling_behaviour(behaviour: &mut Fields) {
    let policy = |kind: &str, value: u32| json!({"type": kind, "value": value, "periodSeconds": 15});
    within(behaviour, "scaleUp", |rules| {
        fill(rules, "stabilizationWindowSeconds", 0);
        fill(rules, "policies", [policy("Pods", 4), policy("Percent", 100)]);
    });
    within(behaviour, "scaleDown", |rules| fill(rules, "policies", [policy("Percent", 100)]));
}

fn text<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).and_then(Value::as_str).unwrap_or_default()
}

fn fill(fields: &mut Fields, name: &str, default: impl Into<Value>) {
    if fields.get(name).is_none_or(|value| is_omitted("", name, value)) {
        fields.insert(name.to_owned(), default.into());
    }
}

fn copy(fields: &mut Fields, from: &str, to: &str) {
    if let Some(value) = fields.get(from).cloned() {
        fill(fields, to, value);
    }
}

/// Gives the map `to` each entry of the map `from` that it lacks.
fn inherit(fields: &mut Fields, from: &str, to: &str) {
    let Some(Value::Object(entries)) = fields.get(from).cloned() else { return };
    fill(fields, to, json!({}));
    within(fields, to, |heir| entries.into_iter().for_each(|(name, value)| fill(heir, &name, value)));
}

fn within(fields: &mut Fields, name: &str, edit: impl FnOnce(&mut Fields)) {
    if let Some(Value::Object(inner)) = fields.get_mut(name) {
        edit(inner);
    }
}

fn each(fields: &mut Fields, name: &str, edit: impl FnMut(&mut Fields)) {
    if let Some(Value::Array(items)) = fields.get_mut(name) {
        items.iter_mut().filter_map(Value::as_object_mut).for_each(edit);
    }
}
