//! The one way in which an Application or a project is written.

use std::sync::Arc;

use serde_json::{Value, json};
use trueup_cluster::{ApiError, PatchType, Resource, WriteOptions};
use trueup_model::{Metadata, Operation, Status, StringMap, Time};
use trueup_object::{json, pointer};

use crate::{Store, StoredApp, apps::Freshness, parse::Parts};

const WRITER: WriteOptions<'static> = WriteOptions::by("argocd-application-controller");

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub enum OperationEdit {
    #[default]
    Keep,
    Set(Box<Operation>),
    Remove,
}

/// A change to one version of an Application.
///
/// It is sent as a JSON patch that replaces each changed part of the status whole. A merge patch cannot write a null,
/// and `valuesObject` may hold one.
#[derive(Debug)]
pub struct Edit {
    base: Arc<StoredApp>,
    steps: Vec<Value>,
}

impl Edit {
    pub fn new(base: Arc<StoredApp>) -> Self {
        Self { base, steps: Vec::new() }
    }

    /// Writes what [`Store::show_ahead`] shows. None if it shows nothing.
    pub fn of_shown_revision(base: Arc<StoredApp>, reconciled_at: Time) -> Option<Self> {
        let steps =
            vec![add("/status/sync", base.document.ahead()?), add("/status/reconciledAt", json!(reconciled_at))];
        Some(Self { base, steps })
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// `stored` is the base's own status.
    pub fn set_status(&mut self, stored: &Status, wanted: &Status) {
        let (Value::Object(old), Value::Object(new)) = (json::to_value(stored), json::to_value(wanted)) else { return };
        if !self.base.has_status() {
            return self.steps.extend((!new.is_empty()).then(|| add("/status", new.into())));
        }
        self.steps
            .extend(old.keys().filter(|name| !new.contains_key(*name)).map(|name| remove(&format!("/status/{name}"))));
        let changed = new.into_iter().filter(|(name, part)| old.get(name) != Some(part));
        self.steps.extend(changed.map(|(name, part)| add(&format!("/status/{name}"), part)));
    }

    pub fn set_operation(&mut self, edit: &OperationEdit) {
        self.steps.extend(match edit {
            OperationEdit::Keep => None,
            OperationEdit::Set(operation) => Some(add("/operation", json::to_value(operation))),
            OperationEdit::Remove => Some(remove("/operation")),
        });
    }

    pub fn set_finalizers(&mut self, finalizers: &[String]) {
        self.steps.push(add("/metadata/finalizers", json!(finalizers)));
    }

    pub fn set_annotations(&mut self, wanted: &StringMap) {
        let stored = &self.base.metadata.annotations;
        if !self.base.has_annotations {
            return self.steps.extend((!wanted.is_empty()).then(|| add("/metadata/annotations", json!(wanted))));
        }
        let path = |name: &str| format!("/metadata/annotations/{}", pointer::escape(name));
        self.steps.extend(stored.keys().filter(|name| !wanted.contains_key(*name)).map(|name| remove(&path(name))));
        let changed = wanted.iter().filter(|(name, value)| stored.get(*name) != Some(value));
        self.steps.extend(changed.map(|(name, value)| add(&path(name), value.as_str().into())));
    }
}

fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

fn remove(path: &str) -> Value {
    json!({"op": "remove", "path": path})
}

fn guarded(metadata: &Metadata, mut steps: Vec<Value>) -> Value {
    steps.push(add("/metadata/resourceVersion", metadata.resource_version.as_str().into()));
    steps.into()
}

impl Store {
    /// Returns the version that the edit made, unless a newer one is known already. If the base was out of date the
    /// error is a conflict, and the store has caught up.
    pub async fn edit(&self, Edit { base, steps }: Edit) -> Result<Option<Arc<StoredApp>>, ApiError> {
        let _turn = self.0.write_turns.acquire().await;
        let (cluster, apps, key) = (self.cluster(), &Resource::APPLICATIONS, &base.key);
        let overtaken = || self.app(key).is_none_or(|latest| latest.version() != base.version());
        let conflict = || ApiError::Refused { code: 409, message: "the Application has changed".into() };
        if overtaken() {
            return Err(conflict());
        }
        let take_in = |answer: &[u8]| self.put(Parts::of(answer)?, Freshness::Answered);
        let patch = guarded(&base.metadata, steps);
        match cluster.patch(apps, &key.namespace, &key.name, (PatchType::Json, &patch), WRITER).await {
            Ok(answer) => Ok(take_in(&answer)),
            // A step that does not fit the newer object fails before its version is checked.
            Err(error) if matches!(error.code(), Some(409 | 422)) => {
                if !overtaken() {
                    cluster.get(apps, &key.namespace, &key.name).await?.as_deref().and_then(take_in);
                }
                Err(if overtaken() { conflict() } else { error })
            }
            Err(error) => Err(error),
        }
    }

    pub async fn set_project_finalizers(&self, project: &Metadata, finalizers: &[String]) -> Result<(), ApiError> {
        let patch = guarded(project, vec![add("/metadata/finalizers", json!(finalizers))]);
        let patch = (PatchType::Json, &patch);
        self.cluster().patch(&Resource::PROJECTS, &project.namespace, &project.name, patch, WRITER).await.map(drop)
    }
}
