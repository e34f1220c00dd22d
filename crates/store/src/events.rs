//! Kubernetes Events. They are sent one at a time, and dropped rather than waited for.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use trueup_cluster::{Cluster, Resource, WriteOptions};
use trueup_model::{AppKey, Metadata, Time, names};
use trueup_object::ObjectExt;

use crate::{AppEvent, News, Store, StoredApp};

const COMPONENT: &str = "argocd-application-controller";

pub struct Notice<'a> {
    pub reason: &'a str,
    pub message: &'a str,
    pub is_warning: bool,
}

/// The object that an Event is about.
#[derive(Clone, Copy)]
pub struct About<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub metadata: &'a Metadata,
}

impl<'a> About<'a> {
    pub fn app(metadata: &'a Metadata) -> Self {
        Self { api_version: names::API_VERSION, kind: "Application", metadata }
    }

    pub fn of(resource: &'a Resource, metadata: &'a Metadata) -> Self {
        Self { api_version: &resource.api_version, kind: &resource.kind, metadata }
    }
}

impl Store {
    pub fn notify(&self, app: &StoredApp, notice: Notice<'_>) {
        self.record(About::app(&app.metadata), None, notice);
    }

    /// With a user, the Event is the API's rather than the controller's.
    pub fn record(&self, object: About<'_>, user: Option<&str>, Notice { reason, message, is_warning }: Notice<'_>) {
        let (now, about) = (jiff::Timestamp::now(), object.metadata);
        if object.kind == Resource::APPLICATIONS.kind.as_str() {
            let app = AppKey::new(&about.namespace, &about.name);
            let event = Arc::new(AppEvent { app, reason: reason.into(), message: format!("{message:.4000}") });
            if self.is_foreign(&event.app) {
                self.spread(|| News::Event(event));
            } else {
                self.hear_event(event);
            }
        }
        let event = json!({
            "metadata": {
                "name": format!("{:.230}.{:x}", about.name, now.as_nanosecond()),
                "namespace": about.namespace,
                "annotations": user.map(|user| json!({"user": user})),
            },
            "involvedObject": {
                "apiVersion": object.api_version,
                "kind": object.kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "source": {"component": if user.is_some() { "argocd-server" } else { COMPONENT }},
            "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": format!("{message:.1000}"),
            "firstTimestamp": Time::from(now),
            "lastTimestamp": Time::from(now),
            "count": 1,
        });
        if self.0.notices.try_send(event).is_err() {
            tracing::debug!(about = about.name, reason, "dropped an Event: too many are waiting");
        }
    }
}

pub(crate) async fn deliver(cluster: Cluster, mut queued: mpsc::Receiver<Value>) {
    while let Some(event) = queued.recv().await {
        if let Err(error) =
            cluster.create(&Resource::EVENTS, event.namespace(), &event, WriteOptions::by(COMPONENT)).await
        {
            tracing::warn!(%error, "cannot create an Event");
        }
    }
}
