//! Who owns an object. An owned object is never pruned or deleted by us.
//!
//! Some controllers copy their parent's labels, the tracking label among them, and set no owner reference.

use serde::Deserialize;
use trueup_model::names::FIELD_MANAGER;
use trueup_object::{LAST_APPLIED, ObjectKey, SmolStr, split_api_version};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reference {
    api_version: SmolStr,
    kind: SmolStr,
    name: SmolStr,
}

pub(crate) fn of<'a>(
    key: &ObjectKey,
    references: &[Reference],
    annotation: impl Fn(&str) -> Option<&'a str>,
    json: &[u8],
) -> Box<[ObjectKey]> {
    let beside = |group, kind, name: &str| ObjectKey::new(group, kind, &key.namespace, name);
    let implied = match (key.group.as_str(), key.kind.as_str()) {
        _ if !references.is_empty() => None,
        ("", "Endpoints") => Some(beside("", "Service", &key.name)),
        ("", "Secret") => annotation("kubernetes.io/service-account.uid")
            .and(annotation("kubernetes.io/service-account.name"))
            .map(|name| beside("", "ServiceAccount", name)),
        ("operators.coreos.com", "ClusterServiceVersion") => {
            annotation("olm.operatorGroup").map(|name| beside("operators.coreos.com", "OperatorGroup", name))
        }
        // This holds after the StatefulSet has gone too, when its data is meant to stay.
        ("", "PersistentVolumeClaim") if annotation(LAST_APPLIED).is_none() => stateful_set_of(&key.name)
            .filter(|_| !was_written_by_us(json))
            .map(|name| beside("apps", "StatefulSet", name)),
        _ => None,
    };
    let stated =
        references.iter().map(|owner| beside(split_api_version(&owner.api_version).0, &owner.kind, &owner.name));
    stated.chain(implied).collect()
}

/// From `TEMPLATE-SET-ORDINAL`. With a dash in the template's name it is some other name, which only a tree would show.
fn stateful_set_of(claim: &str) -> Option<&str> {
    let (rest, ordinal) = claim.rsplit_once('-')?;
    ordinal.parse::<u32>().ok().and(Some(rest.split_once('-')?.1))
}

fn was_written_by_us(json: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        managed_fields: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        manager: SmolStr,
    }
    serde_json::from_slice(json)
        .is_ok_and(|Object { metadata }| metadata.managed_fields.iter().any(|entry| entry.manager == FIELD_MANAGER))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trueup_object::{ObjectExt, json};

    use super::*;

    #[test]
    fn owners_are_implied_where_controllers_state_none() {
        let token = json!({"kubernetes.io/service-account.uid": "1", "kubernetes.io/service-account.name": "robot"});
        for (kind, name, manager, annotations, owner) in [
            (
                "PersistentVolumeClaim",
                "data-db-main-0",
                "kube-controller-manager",
                json!({}),
                Some("apps/StatefulSet db-main"),
            ),
            ("PersistentVolumeClaim", "data-db-0", FIELD_MANAGER, json!({}), None),
            ("PersistentVolumeClaim", "data-db-0", "kubectl", json!({LAST_APPLIED: "{}"}), None),
            ("PersistentVolumeClaim", "shared-disk", "kube-controller-manager", json!({}), None),
            ("Endpoints", "api", "kube-controller-manager", json!({}), Some("Service api")),
            ("Secret", "robot-token", "kube-controller-manager", token, Some("ServiceAccount robot")),
            ("Secret", "creds", FIELD_MANAGER, json!({}), None),
        ] {
            let metadata = json!({"name": name, "annotations": annotations, "managedFields": [{"manager": manager}]});
            let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
            let found = of(&object.key(), &[], |name| object.annotation(name), &json::to_vec(&object));
            assert_eq!(found.first().map(ToString::to_string).as_deref(), owner, "{kind} {name} by {manager}");
        }
    }
}
