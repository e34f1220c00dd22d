//! Which replica answers which method.

use serde_json::Value;
use trueup_model::AppKey;
use trueup_object::ObjectExt;
use trueup_schema::Method;
use trueup_share::Peer;
use trueup_store::Store;

use super::merge::{self, Merge};

pub(super) enum Reach {
    /// It needs only what every replica has: the store, and ways to the clusters and the repositories.
    Here,
    /// It needs what the subject's worker has found or rendered.
    Holder(Subject),
    /// The same for a stream that begins with the present state, and so can be opened again.
    Following(Subject),
    All(Merge),
}

pub(super) enum Subject {
    App(AppKey),
    Set(AppKey),
}

impl Reach {
    pub(super) fn of(method: &Method, request: &Value, store: &Store) -> Self {
        let key = |name: &str, namespace: &str| {
            let namespace = Some(request.text_at(&[namespace])).filter(|given| !given.is_empty());
            AppKey::new(namespace.unwrap_or(store.namespace()), request.text_at(&[name]))
        };
        let app = |name| Subject::App(key(name, "appNamespace"));
        match method.name.split_once('/').unwrap_or_default() {
            ("application.ApplicationService", name) => match name {
                "List" | "Create" | "Update" | "UpdateSpec" | "Patch" | "Delete" => Self::Here,
                "Watch" if request.text_at(&["name"]).is_empty() => Self::Here,
                "Watch" => Self::Following(app("name")),
                "WatchResourceTree" => Self::Following(app("applicationName")),
                "ResourceTree" | "ManagedResources" => Self::Holder(app("applicationName")),
                "ServerSideDiff" => Self::Holder(app("appName")),
                _ => Self::Holder(app("name")),
            },
            ("trueup.DriftService", "Explain" | "Capture" | "Approve") => Self::Holder(app("name")),
            ("trueup.DriftService", "SetDeletions" | "ApproveSet")
            | (_, "GetRollout" | "PauseRollout" | "ResumeRollout" | "SkipRolloutStep") => {
                Self::Holder(Subject::Set(key("name", "appsetNamespace")))
            }
            ("trueup.DriftService", "Timeline" | "SetTimeline") => Self::All(merge::timelines),
            ("cluster.ClusterService", "Get") => Self::All(merge::cluster),
            ("cluster.ClusterService", "List") => Self::All(merge::clusters),
            _ => Self::Here,
        }
    }
}

impl Subject {
    /// None if it is ours, nobody's, or unknown.
    pub(super) fn known_holder(&self, store: &Store) -> Option<Peer> {
        store.share().holder(match self {
            Self::App(key) => store.app(key)?.slot,
            Self::Set(key) => store.set(key)?.slot(),
        })
    }

    /// Also for one that was created a moment ago.
    pub(super) async fn holder(&self, store: &Store) -> Option<Peer> {
        match self {
            _ if store.share().peers().is_empty() => {}
            Self::App(key) if store.app(key).is_none() => _ = store.reload_app(key).await,
            Self::Set(key) if store.set(key).is_none() => _ = store.reload_set(key).await,
            _ => {}
        }
        self.known_holder(store)
    }
}
