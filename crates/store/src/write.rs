//! Writes to the ConfigMaps, Secrets and projects of the control namespace. Each returns once [`Store::config`] shows
//! it, so that a read right after a write sees it.

use std::time::Duration;

use serde_json::{Value, json};
use trueup_cluster::{ApiError, Resource, WriteOptions};
use trueup_model::{Metadata, names};

use crate::{Store, config, parse::Parts};

pub(crate) const WRITER: WriteOptions<'static> = WriteOptions::by("argocd-server");
pub(crate) const ATTEMPTS: usize = 10;
/// The write has happened, so a watch that is down only delays the answer.
pub(crate) const CATCH_UP: Duration = Duration::from_secs(5);

impl Store {
    /// As the cluster has it now.
    pub async fn fetch(&self, resource: &Resource, name: &str) -> Result<Option<Value>, ApiError> {
        let found = self.cluster().get(resource, self.namespace(), name).await?;
        Ok(found.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    /// Returns the object as it was stored.
    pub async fn add(&self, resource: &Resource, mut object: Value) -> Result<Value, ApiError> {
        object["apiVersion"] = resource.api_version.as_str().into();
        object["kind"] = resource.kind.as_str().into();
        let answer = self.cluster().create(resource, self.namespace(), &object, WRITER).await?;
        self.caught_up(resource, &answer).await;
        Ok(serde_json::from_slice(&answer)?)
    }

    /// Reads, edits and writes, again if somebody else wrote in between. Returns what `edit` did, and the object as it
    /// is then. A missing object is a 404.
    pub async fn modify<T, E: From<ApiError>>(
        &self,
        resource: &Resource,
        name: &str,
        edit: impl FnMut(&mut Value) -> Result<T, E>,
    ) -> Result<(T, Value), E> {
        self.rewrite(resource, name, None, edit).await
    }

    /// As [`Store::modify`], for one of the well-known ConfigMaps and Secrets, which is made if it is missing.
    pub async fn modify_or_add<T, E: From<ApiError>>(
        &self,
        resource: &Resource,
        name: &str,
        edit: impl FnMut(&mut Value) -> Result<T, E>,
    ) -> Result<(T, Value), E> {
        let blank = json!({"metadata": {"name": name, "labels": {names::PART_OF: "argocd"}}});
        self.rewrite(resource, name, Some(blank), edit).await
    }

    async fn rewrite<T, E: From<ApiError>>(
        &self,
        resource: &Resource,
        name: &str,
        blank: Option<Value>,
        mut edit: impl FnMut(&mut Value) -> Result<T, E>,
    ) -> Result<(T, Value), E> {
        let missing = || ApiError::Refused { code: 404, message: format!("{} {name:?} not found", resource.kind) };
        let mut attempt = 1;
        loop {
            let found = self.fetch(resource, name).await?;
            let mut object = found.as_ref().or(blank.as_ref()).ok_or_else(missing)?.clone();
            let outcome = edit(&mut object)?;
            let written = match found {
                Some(_) => self.replace(resource, name, &object).await,
                None => self.add(resource, object).await,
            };
            match written {
                Err(error) if error.is_conflict() && attempt < ATTEMPTS => attempt += 1,
                written => return Ok((outcome, written?)),
            }
        }
    }

    async fn replace(&self, resource: &Resource, name: &str, object: &Value) -> Result<Value, ApiError> {
        let answer = self.cluster().replace(resource, self.namespace(), name, object, WRITER).await?;
        self.caught_up(resource, &answer).await;
        Ok(serde_json::from_slice(&answer)?)
    }

    /// Deletes this very object, and not another that has taken its name.
    pub async fn delete(&self, resource: &Resource, object: &Metadata) -> Result<(), ApiError> {
        self.cluster().delete(resource, self.namespace(), &object.name, &object.uid, "Background").await?;
        self.outgrown(resource, object).await;
        Ok(())
    }

    /// Waits until [`Store::config`] no longer shows this version of the object.
    pub async fn outgrown(&self, resource: &Resource, object: &Metadata) {
        let old = object.resource_version.parse().unwrap_or(u64::MAX);
        self.until(resource, &object.name, |shown| shown.is_none_or(|shown| shown > old)).await;
    }

    /// Waits until [`Store::config`] shows the write that the cluster answered with `answer`.
    pub async fn caught_up(&self, resource: &Resource, answer: &[u8]) {
        let Some(Parts { metadata, .. }) = Parts::of(answer) else { return };
        if config::matters(&resource.kind, &metadata) {
            let written = metadata.resource_version.parse().ok();
            self.until(resource, &metadata.name, |shown| shown >= written).await;
        }
    }

    async fn until(&self, resource: &Resource, name: &str, is_wanted: impl Fn(Option<u64>) -> bool) {
        let mut config = self.config();
        let shown = config.wait_for(|config| {
            is_wanted(config.versions.get(resource.kind.as_str()).and_then(|versions| versions.get(name)).copied())
        });
        let _ = tokio::time::timeout(CATCH_UP, shown).await;
    }
}
