//! Applications, projects, settings and credentials, as the control cluster holds them.
//!
//! Invariants:
//! - Nothing is handed out before every collection has been listed once, so "no such project" is never a guess.
//! - An object that cannot be read is an error in its own place, and hides no other.
//! - The controller writes an Application only through [`Store::edit`], which names the version that the edit was based
//!   on and touches nothing but status, operation, finalizers, the refresh annotation and trueup's own.

mod app_requests;
mod apps;
mod changes;
mod config;
mod document;
mod edit;
mod events;
mod news;
mod notifications;
mod owner;
mod parse;
mod set_requests;
mod set_writes;
mod sets;
mod stored;
mod timeline;
mod write;

use std::{collections::HashMap, sync::Arc};

pub use changes::{AppChange, AppChanges};
pub use config::Config;
pub use edit::{Edit, OperationEdit};
pub use events::{About, Notice};
pub use news::News;
pub use notifications::{AppEvent, NotificationObjects};
pub use owner::Controller;
use parking_lot::RwLock;
pub use sets::{SetChanges, StoredSet};
pub use stored::StoredApp;
pub use timeline::{Owner, Subject, Timeline, TimelineEntry};
use tokio::{
    sync::{Semaphore, broadcast, mpsc, watch},
    task::JoinSet,
};
use trueup_cluster::{Cluster, Resource};
use trueup_model::{AppKey, Metadata, StringMap};
use trueup_share::Share;

/// A write to an Application is among the dearest that the API server takes.
const WRITES_AT_ONCE: usize = 8;
const QUEUED_NOTICES: usize = 2048;

/// Called when an Application comes, changes or goes.
pub type Listener = Box<dyn Fn(&AppKey) + Send + Sync>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    cluster: Cluster,
    namespace: String,
    share: Share,
    config: watch::Receiver<Arc<Config>>,
    apps: RwLock<HashMap<AppKey, Arc<StoredApp>>>,
    apps_listed: watch::Sender<bool>,
    sets: sets::Sets,
    listener: RwLock<Option<Listener>>,
    /// Sent to while `apps` is locked, so that changes arrive in their order.
    changes: broadcast::Sender<(AppChange, Arc<StoredApp>)>,
    app_events: broadcast::Sender<Arc<AppEvent>>,
    news: broadcast::Sender<Arc<News>>,
    write_turns: Semaphore,
    notices: mpsc::Sender<serde_json::Value>,
    timeline: std::sync::OnceLock<mpsc::Sender<timeline::Job>>,
}

impl Store {
    /// Returns once everything has been listed; until then it logs what it waits for. The watches run in `tasks`.
    pub async fn open(
        cluster: Cluster,
        namespace: &str,
        environment: StringMap,
        share: Share,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let config = config::follow(&cluster, namespace, environment, tasks).await;
        let (notices, queued) = mpsc::channel(QUEUED_NOTICES);
        tasks.spawn(events::deliver(cluster.clone(), queued));
        let store = Self(Arc::new(Shared {
            cluster,
            namespace: namespace.to_owned(),
            share,
            config,
            apps: RwLock::default(),
            apps_listed: watch::Sender::new(false),
            sets: sets::Sets::default(),
            listener: RwLock::default(),
            changes: broadcast::Sender::new(changes::QUEUED),
            app_events: broadcast::Sender::new(QUEUED_NOTICES),
            news: broadcast::Sender::new(changes::QUEUED),
            write_turns: Semaphore::new(WRITES_AT_ONCE),
            notices,
            timeline: std::sync::OnceLock::new(),
        }));
        tasks.spawn(apps::follow(store.clone()));
        tasks.spawn(sets::follow(store.clone()));
        for listed in [&store.0.apps_listed, &store.0.sets.listed] {
            let _ = listed.subscribe().wait_for(|listed| *listed).await;
        }
        store
    }

    /// The cluster that the Applications are in.
    pub fn cluster(&self) -> &Cluster {
        &self.0.cluster
    }

    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    /// The store has every app and set. This says which of them are this process's to work on.
    pub fn share(&self) -> &Share {
        &self.0.share
    }

    pub fn config(&self) -> watch::Receiver<Arc<Config>> {
        self.0.config.clone()
    }

    /// Waits, briefly, until the configuration has the project as the API server has it now.
    pub async fn catch_up_with_project(&self, name: &str) {
        let Ok(Some(answer)) = self.cluster().get(&Resource::PROJECTS, self.namespace(), name).await else { return };
        let Some(parts) = parse::Parts::of(&answer) else { return };
        let version = |metadata: &Metadata| metadata.resource_version.parse::<u64>().unwrap_or_default();
        let has_it = |config: &Arc<Config>| match config.projects.get(name) {
            Some(Ok(project)) => version(&project.metadata) >= version(&parts.metadata),
            unreadable => unreadable.is_some(),
        };
        let _ = tokio::time::timeout(std::time::Duration::from_secs(5), self.config().wait_for(has_it)).await;
    }

    pub fn app(&self, key: &AppKey) -> Option<Arc<StoredApp>> {
        self.0.apps.read().get(key).cloned()
    }

    pub fn apps(&self) -> Vec<Arc<StoredApp>> {
        self.0.apps.read().values().cloned().collect()
    }

    pub fn listen(&self, listener: Listener) {
        *self.0.listener.write() = Some(listener);
    }
}

/// Logs why a collection cannot be followed, once for each new reason.
#[derive(Default)]
struct Complaint(Option<trueup_cluster::ApiError>);

impl Complaint {
    fn observe(&mut self, kind: &str, event: &trueup_cluster::Event<'_>) {
        match event {
            trueup_cluster::Event::Interrupted(error) if self.0.as_ref() != Some(error) => {
                let hint = if error.is_not_found() { "; has `trueup install` been run?" } else { "" };
                tracing::warn!(%error, "cannot follow the {kind} objects, and will keep trying{hint}");
                self.0 = Some((*error).clone());
            }
            trueup_cluster::Event::Following if self.0.take().is_some() => {
                tracing::info!("following the {kind} objects again");
            }
            _ => {}
        }
    }
}
