//! Kubernetes Events about Applications. They are sent one at a time, and dropped rather than waited for.

use serde_json::{Value, json};
use tokio::sync::mpsc;
use trueup_cluster::{Cluster, Resource, WriteOptions};
use trueup_model::{Time, names};
use trueup_object::ObjectExt;

use crate::{Store, StoredApp};

const COMPONENT: &str = "argocd-application-controller";

pub struct Notice<'a> {
    pub reason: &'a str,
    pub message: &'a str,
    pub is_warning: bool,
}

impl Store {
    pub fn notify(&self, app: &StoredApp, Notice { reason, message, is_warning }: Notice<'_>) {
        let (now, about) = (jiff::Timestamp::now(), &app.metadata);
        let event = json!({
            "metadata": {"name": format!("{:.230}.{:x}", about.name, now.as_nanosecond()), "namespace": about.namespace},
            "involvedObject": {
                "apiVersion": names::API_VERSION,
                "kind": "Application",
                "namespace": about.namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "source": {"component": COMPONENT},
            "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": format!("{message:.1000}"),
            "firstTimestamp": Time::from(now),
            "lastTimestamp": Time::from(now),
            "count": 1,
        });
        if self.0.notices.try_send(event).is_err() {
            tracing::debug!(app = %app.key, reason, "dropped an Event: too many are waiting");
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
