//! One version of an Application, in little memory.

use std::{borrow::Cow, sync::Arc};

use serde_json::{Map, Value};
use trueup_model::{AppKey, AppSpec, Destination, HealthStatus, Metadata, Operation, Status, SyncStatus, names, own};
use trueup_object::{Digest, ObjectExt, json};
use trueup_share::Slot;

use crate::{
    Controller,
    document::{Document, Verdicts},
    parse::{self, Parts},
};

#[derive(Debug)]
pub struct StoredApp {
    pub key: AppKey,
    /// By destination, so that a replica connects only to the clusters, and keeps only the namespaces, of its apps.
    pub slot: Slot,
    pub metadata: Metadata,
    pub controller: Option<Box<Controller>>,
    /// The error names the field that cannot be read.
    pub spec: Result<Arc<AppSpec>, String>,
    /// An Application has no status subresource, so its generation does not tell when the spec changed. This does.
    pub spec_digest: Digest,
    /// Fields of the spec that a newer definition let through.
    pub unknown_fields: Vec<String>,
    pub operation: Option<Box<Operation>>,
    pub status_digest: Digest,
    pub sync: SyncStatus,
    pub health: Option<HealthStatus>,
    pub(crate) document: Document,
    pub(crate) has_annotations: bool,
    declared: Box<[&'static str]>,
}

impl StoredApp {
    pub(crate) fn new(parts: Parts<'_>, previous: Option<&Self>) -> Self {
        let spec_digest = Digest::of_bytes(parse::bytes(parts.spec));
        let (mut spec, unknown_fields) = match previous.filter(|previous| previous.spec_digest == spec_digest) {
            Some(previous) if previous.spec.is_ok() => (previous.spec.clone(), previous.unknown_fields.clone()),
            _ => match parse::typed("spec", parse::bytes(parts.spec)) {
                Ok((spec, unknown)) => (Ok(Arc::new(spec)), unknown),
                Err(problem) => (Err(problem), Vec::new()),
            },
        };
        let slot = spec.as_ref().map_or(Slot::FIRST, |spec| slot_of(&spec.destination));
        let operation = parts.operation.and_then(|operation| {
            let typed = parse::typed("operation", operation.get().as_bytes());
            typed.map_err(|problem| spec = Err(problem)).ok().map(|(operation, _)| operation)
        });
        let (status_digest, verdicts) = (Digest::of_bytes(parse::bytes(parts.status)), Verdicts::of(&parts));
        let same_status = previous.filter(|previous| previous.status_digest == status_digest);
        Self {
            document: Document::new(&parts, same_status.map(|previous| &previous.document)),
            sync: verdicts.sync.status,
            health: verdicts.health.status,
            key: AppKey::new(&parts.metadata.namespace, &parts.metadata.name),
            slot,
            has_annotations: parts.has_annotations,
            declared: declared(&parts),
            controller: Controller::of(parts.whole),
            metadata: parts.metadata,
            spec,
            spec_digest,
            unknown_fields,
            operation,
            status_digest,
        }
    }

    /// An Application that is not in the cluster, to be checked before it is written.
    pub fn draft(object: &Value) -> Option<Self> {
        Some(Self::new(Parts::of(&json::to_vec(object))?, None))
    }

    /// Known even if the rest of the spec cannot be read.
    pub fn project(&self) -> Cow<'_, str> {
        if let Ok(spec) = &self.spec {
            return spec.project_name().into();
        }
        match json::parse::<Value>(&self.to_json()).unwrap_or_default().text_at(&["spec", "project"]) {
            "" => names::DEFAULT_PROJECT.into(),
            name => name.to_owned().into(),
        }
    }

    /// As the API shows it: without managedFields and last-applied, and with a revision that is still to be written.
    pub fn to_json(&self) -> Vec<u8> {
        self.document.shown()
    }

    /// A part that cannot be read, which only another writer can have caused, counts as absent.
    pub fn status(&self) -> Status {
        let Some(text) = self.document.status() else { return Status::default() };
        json::parse(&text).unwrap_or_else(|_| {
            let mut parts: Map<String, Value> = json::parse(&text).unwrap_or_default();
            let read = |parts: Map<_, _>| serde_json::from_value::<Status>(parts.into());
            parts.retain(|name, part| read(Map::from_iter([(name.clone(), part.clone())])).is_ok());
            read(parts).unwrap_or_default()
        })
    }

    /// Whether a parent app or a set declares this annotation of a hold, pin or approval, so that it must stay as it is.
    pub fn declares(&self, annotation: &str) -> bool {
        self.declared.contains(&annotation)
    }

    pub(crate) fn has_status(&self) -> bool {
        self.document.has_status()
    }

    pub fn version(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap_or_default()
    }
}

/// From the spec alone, so that replicas agree whatever each knows of the clusters.
fn slot_of(Destination { server, name, namespace, .. }: &Destination) -> Slot {
    Slot::of(&[if server.is_empty() { name } else { server.trim_end_matches('/') }, namespace])
}

pub(crate) fn declared(parts: &Parts<'_>) -> Box<[&'static str]> {
    let mut names: Vec<_> = own::HOLD.into_iter().chain([own::PIN, own::APPROVED]).collect();
    names.retain(|name| parts.metadata.annotations.contains_key(*name));
    let object: Value = if names.is_empty() { Value::Null } else { json::parse(parts.whole).unwrap_or_default() };
    names.into_iter().filter(|name| own::is_declared(&object, name)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored(spec: Value, status: Value) -> StoredApp {
        let whole = json::to_vec(&json!({"metadata": {"name": "shop"}, "spec": spec, "status": status}));
        StoredApp::new(Parts::of(&whole).unwrap(), None)
    }

    #[test]
    fn a_wrong_field_and_an_unknown_one_are_named() {
        let spec = |helm| json!({"project": "", "destination": {}, "source": {"repoURL": "", "helm": helm}});
        assert!(
            stored(spec(json!({"skipCrds": 1})), json!({}))
                .spec
                .unwrap_err()
                .starts_with("spec.source.helm.skipCrds: ")
        );
        assert_eq!(stored(spec(json!({"novelty": 1})), json!({})).unknown_fields, ["spec.source.helm.novelty"]);
    }

    #[test]
    fn an_unreadable_part_of_the_status_spoils_no_other() {
        let status = stored(json!({}), json!({"sourceType": "Helm", "operationState": {"phase": "Odd"}})).status();
        assert_eq!((status.source_type.as_str(), status.operation_state), ("Helm", None));
    }
}
