//! The controller's account, and its rights: those that it needs for itself, and those that it deploys with.

use serde_json::{Value, json};
use trueup_model::names;

use super::workload::{NAME, object};

const GROUP: &str = "rbac.authorization.k8s.io";
const READ: &[&str] = &["get", "list", "watch"];
const KEEP: &[&str] = &["get", "list", "watch", "create", "update", "patch", "delete"];
/// Each verb by name, which leaves `impersonate` out. The last two let an app declare a role, and bind one.
const DEPLOY: &[&str] = &["get", "list", "watch", "create", "update", "patch", "delete", "escalate", "bind"];

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

fn own_rules() -> Vec<Value> {
    let mut lease = rule("coordination.k8s.io", &["leases"], &["get", "update"]);
    lease["resourceNames"] = json!([NAME]);
    vec![
        rule("argoproj.io", &["applications", "applicationsets", "appprojects"], KEEP),
        rule("argoproj.io", &["applicationsets/status", "applicationsets/finalizers"], &["update", "patch"]),
        rule("", &["configmaps", "secrets"], KEEP),
        rule("", &["events"], &["list", "create"]),
        // To see whether Argo CD is running.
        rule("apps", &["deployments", "statefulsets"], READ),
        rule("", &["pods"], &["list"]),
        rule("coordination.k8s.io", &["leases"], &["list", "watch", "create"]),
        lease,
    ]
}

pub(super) fn manifests(namespace: &str, managed: Option<&[String]>) -> Vec<Value> {
    let grant = |place: Option<&str>, name: &str, rules: Vec<Value>| {
        let (kind, version) = (if place.is_some() { "Role" } else { "ClusterRole" }, format!("{GROUP}/v1"));
        let binding = json!({
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": namespace}],
        });
        [
            object(&version, kind, place, name, json!({"rules": rules})),
            object(&version, &format!("{kind}Binding"), place, name, binding),
        ]
    };
    // One cluster may have an installation in each of several namespaces.
    let deployer = format!("trueup-deployer-{namespace}");
    let mut all = vec![object("v1", "ServiceAccount", Some(namespace), NAME, json!({}))];
    all.extend(grant(Some(namespace), NAME, own_rules()));
    let Some(managed) = managed else {
        let impersonate = rule("", &["serviceaccounts"], &["impersonate"]);
        all.extend(grant(None, &deployer, vec![rule("*", &["*"], DEPLOY), impersonate]));
        return all;
    };
    all.extend(managed.iter().flat_map(|place| grant(Some(place), &deployer, vec![rule("*", &["*"], DEPLOY)])));
    if !managed.is_empty() {
        all.push(confinement(namespace, managed));
    }
    all
}

/// Without it, the controller would watch each kind in all namespaces.
fn confinement(namespace: &str, managed: &[String]) -> Value {
    let data =
        json!({"name": names::IN_CLUSTER_NAME, "server": names::IN_CLUSTER_SERVER, "namespaces": managed.join(",")});
    let mut secret = object("v1", "Secret", Some(namespace), "trueup-in-cluster", json!({"stringData": data}));
    secret["metadata"]["labels"][names::SECRET_TYPE] = "cluster".into();
    secret
}
