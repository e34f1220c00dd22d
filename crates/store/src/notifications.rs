//! What notifications need of the store: their settings, the apps' Events, and a place for what has been sent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::broadcast;
use trueup_cluster::{ApiError, PatchType, Resource, WriteOptions};
use trueup_model::{AppKey, Metadata, SecretData, StringMap};
use trueup_object::Digest;

use crate::{Store, apps::Freshness, parse::Parts};

const WRITER: WriteOptions<'static> = WriteOptions::by("argocd-notifications-controller");

#[derive(Clone, Debug, Default)]
pub struct NotificationObjects {
    pub config_map: StringMap,
    pub secret: SecretData,
    pub digest: Digest,
}

impl NotificationObjects {
    pub const CONFIG_MAP: &str = "argocd-notifications-cm";
    pub const SECRET: &str = "argocd-notifications-secret";
}

/// An Event on an Application.
#[derive(Debug, Serialize, Deserialize)]
pub struct AppEvent {
    pub app: AppKey,
    pub reason: String,
    pub message: String,
}

impl Store {
    /// Those that are recorded from now on: by this process, or by another replica about an app of ours.
    pub fn app_events(&self) -> broadcast::Receiver<Arc<AppEvent>> {
        self.0.app_events.subscribe()
    }

    /// Sets or removes one annotation of this very app, whatever else has changed. Returns the version that it made.
    pub async fn note_sent(&self, app: &Metadata, annotation: &str, value: Option<&str>) -> Result<u64, ApiError> {
        let patch = json!({"metadata": {"uid": app.uid, "annotations": {annotation: value}}});
        let patch = (PatchType::Merge, &patch);
        let answer = self.cluster().patch(&Resource::APPLICATIONS, &app.namespace, &app.name, patch, WRITER).await?;
        let parts = Parts::of(&answer).ok_or_else(|| ApiError::Unreadable("it is not an Application".into()))?;
        let version = parts.metadata.resource_version.parse().unwrap_or_default();
        self.put(parts, Freshness::Answered);
        Ok(version)
    }
}
