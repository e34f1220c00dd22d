//! What a resource tree says about one object. Nothing of a Secret's content gets in.

use serde::Serialize;
use serde_json::{Value, json};
use trueup_cluster::Discovery;
use trueup_model::Health;
use trueup_object::{ObjectExt, ObjectKey, split_api_version};

use super::pod;
use crate::compare::links;

/// A `ResourceNode` of the API, as JSON.
#[derive(Serialize)]
pub(super) struct Node(Box<serde_json::value::RawValue>);

impl Node {
    /// For an object that does not exist, or cannot be read.
    pub(super) fn bare(key: &ObjectKey, api_version: &str, health: Health) -> Self {
        let mut node = reference(api_version, &key.kind, &key.namespace, &key.name, "");
        node["health"] = json!(health);
        Self::from(node)
    }

    pub(super) fn of(object: &Value, health: Option<Health>, discovery: &Discovery) -> Self {
        let (metadata, namespace) = (&object["metadata"], object.namespace());
        let parent = |owner: &Value| {
            let namespace = if discovery.is_cluster_scoped(&owner.group_kind()) { "" } else { namespace };
            reference(owner.api_version(), owner.kind(), namespace, owner.text_at(&["name"]), owner.text_at(&["uid"]))
        };
        let is_pod = object.api_version() == "v1" && object.kind() == "Pod";
        let revision =
            object.annotation("deployment.kubernetes.io/revision").map(|number| ("Revision", format!("Rev:{number}")));
        let info = revision.into_iter().chain(if is_pod { pod::info(object) } else { Vec::new() });
        let mut node =
            reference(object.api_version(), object.kind(), namespace, object.name(), metadata.text_at(&["uid"]));
        node["parentRefs"] = metadata.list_at(&["ownerReferences"]).iter().map(parent).collect();
        node["info"] = info.map(|(name, value)| json!({"name": name, "value": value})).collect();
        node["images"] = json!(is_pod.then(|| pod::images(object)));
        node["networkingInfo"] = networking(object);
        node["resourceVersion"] = metadata["resourceVersion"].clone();
        node["createdAt"] = metadata["creationTimestamp"].clone();
        node["health"] = json!(health);
        Self::from(node)
    }
}

impl From<Value> for Node {
    fn from(node: Value) -> Self {
        Self(serde_json::value::to_raw_value(&without_empty(node)).unwrap_or_default())
    }
}

fn reference(api_version: &str, kind: &str, namespace: &str, name: &str, uid: &str) -> Value {
    let (group, version) = split_api_version(api_version);
    without_empty(
        json!({"group": group, "version": version, "kind": kind, "namespace": namespace, "name": name, "uid": uid}),
    )
}

/// What leads traffic to what: from an Ingress to Services by name, and from those to Pods by label.
fn networking(object: &Value) -> Value {
    let mut info = json!({"externalURLs": links::of(object)});
    let addresses = || object.at(&["status", "loadBalancer", "ingress"]).clone();
    match (object.group(), object.kind()) {
        ("", "Pod") => info["labels"] = object["metadata"]["labels"].clone(),
        ("", "Service") => (info["targetLabels"], info["ingress"]) = (object["spec"]["selector"].clone(), addresses()),
        ("networking.k8s.io", "Ingress") => {
            let paths = object.list_at(&["spec", "rules"]).iter().flat_map(|rule| rule.list_at(&["http", "paths"]));
            let backends = paths.map(|path| &path["backend"]).chain([&object["spec"]["defaultBackend"]]);
            let services: std::collections::BTreeSet<_> =
                backends.filter_map(|backend| backend["service"]["name"].as_str()).collect();
            info["targetRefs"] =
                services.iter().map(|name| reference("", "Service", object.namespace(), name, "")).collect();
            info["ingress"] = addresses();
        }
        _ => {}
    }
    without_empty(info)
}

fn without_empty(mut fields: Value) -> Value {
    fields.map_at_mut(&[]).retain(|_, value| match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    });
    fields
}
