//! Every object of an installation.

use serde_json::{Value, json};
use trueup_model::{StringMap, names};

use super::{crds, settings};

const EMPTY_CONFIG_MAPS: [&str; 5] = [
    names::PARAMS_CONFIG_MAP,
    "argocd-rbac-cm",
    names::KNOWN_HOSTS_CONFIG_MAP,
    names::TLS_CERTS_CONFIG_MAP,
    names::GPG_KEYS_CONFIG_MAP,
];

/// In the order in which they can be created. `extra_settings` are added to `argocd-cm`.
pub fn manifests(namespace: &str, extra_settings: StringMap) -> Vec<Value> {
    let object = |api_version: &str, kind: &str, name: &str| {
        let metadata = json!({"name": name, "namespace": namespace, "labels": labels(name)});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    };
    let mut settings = object("v1", "ConfigMap", names::SETTINGS_CONFIG_MAP);
    settings["data"] = settings::defaults().into_iter().chain(extra_settings).collect();
    let mut project = object(names::API_VERSION, "AppProject", names::DEFAULT_PROJECT);
    project["spec"] = json!({
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    });

    let mut all = Vec::from(crds::all());
    all.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
    all.push(settings);
    all.extend(EMPTY_CONFIG_MAPS.map(|name| object("v1", "ConfigMap", name)));
    all.push(object("v1", "Secret", names::SETTINGS_SECRET));
    all.push(project);
    all
}

/// Argo CD sees only those settings that have its `part-of` label.
pub(super) fn labels(name: &str) -> Value {
    json!({"app.kubernetes.io/name": name, "app.kubernetes.io/part-of": "argocd"})
}
