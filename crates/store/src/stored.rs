//! One version of an Application, in little memory.

use std::sync::Arc;

use serde_json::{Map, Value};
use trueup_model::{AppKey, AppSpec, Metadata, Operation, Status};
use trueup_object::{Digest, Packed};

use crate::parse::{self, Parts};

#[derive(Debug)]
pub struct StoredApp {
    pub key: AppKey,
    pub metadata: Metadata,
    /// The error names the field that cannot be read.
    pub spec: Result<Arc<AppSpec>, String>,
    /// An Application has no status subresource, so its generation does not tell when the spec changed. This does.
    pub spec_digest: Digest,
    /// Fields of the spec that a newer definition let through.
    pub unknown_fields: Vec<String>,
    pub operation: Option<Box<Operation>>,
    pub status_digest: Digest,
    status: Option<Packed>,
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
        let operation = parts.operation.and_then(|operation| {
            let typed = parse::typed("operation", operation.get().as_bytes());
            typed.map_err(|problem| spec = Err(problem)).ok().map(|(operation, _)| operation)
        });
        Self {
            key: AppKey::new(&parts.metadata.namespace, &parts.metadata.name),
            metadata: parts.metadata,
            spec,
            spec_digest,
            unknown_fields,
            operation,
            status_digest: Digest::of_bytes(parse::bytes(parts.status)),
            status: parts.status.map(|status| Packed::from_json(status.get().as_bytes())),
        }
    }

    /// A part that cannot be read, which only another writer can have caused, counts as absent.
    pub fn status(&self) -> Status {
        let Some(packed) = &self.status else { return Status::default() };
        packed.decode().unwrap_or_else(|_| {
            let mut parts: Map<String, Value> = packed.decode().unwrap_or_default();
            let read = |parts: Map<_, _>| serde_json::from_value::<Status>(parts.into());
            parts.retain(|name, part| read(Map::from_iter([(name.clone(), part.clone())])).is_ok());
            read(parts).unwrap_or_default()
        })
    }

    pub(crate) fn has_status(&self) -> bool {
        self.status.is_some()
    }

    pub(crate) fn version(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trueup_object::json;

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
