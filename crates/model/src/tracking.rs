//! The marks that say which app an object belongs to.

use serde_json::Value;
use trueup_object::{GroupKind, ObjectExt, ObjectKey, SmolStr};

use crate::names::{INSTALLATION_ID, TRACKING_ID};

const MAX_LABEL_LENGTH: usize = 63;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TrackingMethod {
    #[default]
    Annotation,
    /// The label is for other tools, and is never read.
    AnnotationAndLabel,
    Label,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tracking {
    pub method: TrackingMethod,
    pub label_key: String,
    pub installation_id: String,
}

impl Default for Tracking {
    fn default() -> Self {
        let label_key = "app.kubernetes.io/instance".to_owned();
        Self { method: TrackingMethod::default(), label_key, installation_id: String::new() }
    }
}

/// What a live object's marks say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The app's instance name.
    pub app: SmolStr,
    /// The mark describes another object, so somebody copied this one. It is never pruned or deleted.
    pub is_copy: bool,
}

impl Tracking {
    /// Marks a target whose namespace is final. A cluster-scoped object's mark names the app's destination namespace.
    pub fn stamp(&self, object: &mut Value, app: &str, destination_namespace: &str) {
        if object.group_kind() == GroupKind::CRD {
            return;
        }
        if self.method != TrackingMethod::Annotation {
            let cut = if self.method == TrackingMethod::Label { app } else { label_value(app) };
            object.set_label(&self.label_key, cut);
        }
        if self.method == TrackingMethod::Label {
            return;
        }
        let namespace = if object.namespace().is_empty() { destination_namespace } else { object.namespace() };
        let id = format!("{app}:{}/{}:{namespace}/{}", object.group(), object.kind(), object.name());
        object.set_annotation(TRACKING_ID, &id);
        if self.installation_id.is_empty() {
            object.map_at_mut(&["metadata", "annotations"]).remove(INSTALLATION_ID);
        } else {
            object.set_annotation(INSTALLATION_ID, &self.installation_id);
        }
    }

    /// Reads the marks through lookups, so that the caller need not parse the whole object.
    pub fn claim<'a>(
        &self,
        key: &ObjectKey,
        annotation: impl Fn(&str) -> Option<&'a str>,
        label: impl Fn(&str) -> Option<&'a str>,
    ) -> Option<Claim> {
        if self.method == TrackingMethod::Label {
            let app = label(&self.label_key).filter(|app| !app.is_empty())?;
            return Some(Claim { app: app.into(), is_copy: false });
        }
        if annotation(INSTALLATION_ID).unwrap_or_default() != self.installation_id {
            return None;
        }
        let (app, rest) = annotation(TRACKING_ID)?.split_once(':')?;
        let (kind, place) = rest.split_once(':')?;
        let ((group, kind), (namespace, name)) = (kind.split_once('/')?, place.split_once('/')?);
        let same_namespace = key.namespace.is_empty() || key.namespace == namespace;
        let describes_itself = same_namespace && key.group == group && key.kind == kind && key.name == name;
        Some(Claim { app: app.into(), is_copy: !describes_itself })
    }
}

fn label_value(app: &str) -> &str {
    app.get(..MAX_LABEL_LENGTH).map_or(app, |cut| cut.trim_end_matches(|last: char| !last.is_ascii_alphanumeric()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn role(name: &str) -> Value {
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}})
    }

    fn claim(tracking: &Tracking, object: &Value) -> Option<Claim> {
        tracking.claim(&object.key(), |name| object.annotation(name), |name| object.label(name))
    }

    #[test]
    fn each_method_reads_its_own_stamp() {
        for method in [TrackingMethod::Annotation, TrackingMethod::AnnotationAndLabel, TrackingMethod::Label] {
            let (tracking, mut object) = (Tracking { method, ..Tracking::default() }, role("system:view"));
            assert_eq!(claim(&tracking, &object), None);
            tracking.stamp(&mut object, "team_shop", "prod");
            assert_eq!(claim(&tracking, &object), Some(Claim { app: "team_shop".into(), is_copy: false }));
        }
    }

    #[test]
    fn a_copy_and_another_installation_are_told_apart() {
        let (east, mut object) = (Tracking { installation_id: "east".into(), ..Tracking::default() }, role("view"));
        east.stamp(&mut object, "shop", "prod");
        assert_eq!(object.annotation(TRACKING_ID), Some("shop:rbac.authorization.k8s.io/ClusterRole:prod/view"));
        assert_eq!(claim(&Tracking::default(), &object), None);
        object["metadata"]["name"] = "copy".into();
        assert!(claim(&east, &object).unwrap().is_copy);
    }

    #[test]
    fn a_long_name_is_cut_to_a_valid_label() {
        assert_eq!(label_value(&format!("{}-b", "a".repeat(62))), "a".repeat(62));
    }
}
