//! The watch cache of one destination cluster.
//!
//! ```text
//! apps ── Interest ──▶ supervisor ──▶ one watch per kind and scope ──▶ ingest ──▶ index ──▶ wakes the apps concerned
//!                                                    our own writes' answers ──▶ ingest
//! ```
//!
//! Invariants:
//! - Only kinds that some app needs are watched. A slow sweep of all others finds strays.
//! - Every watched object has a record of a few dozen bytes. Only one that an app tracks or declares keeps its body,
//!   unless the app is another replica's.
//! - An object of a kind that is not listed yet, or cannot be listed, is never [`Observation::Absent`].
//! - A record never goes back to an older version, and a write's answer never brings back what was since deleted.

mod definitions;
mod index;
mod ingest;
mod interest;
mod occupants;
mod owners;
mod relatives;
mod supervisor;
mod sweep;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

pub use index::{Census, KindState, Observation};
use index::{Index, Origin};
pub use ingest::Object;
pub use interest::Interest;
use parking_lot::RwLock;
pub use relatives::Relatives;
use serde_json::Value;
use tokio::{
    sync::{Notify, Semaphore},
    task::JoinSet,
};
use trueup_cluster::{ApiError, Cluster, Discovery, Resource, Served};
use trueup_model::{Tracking, settings::Exclusions};
use trueup_object::{GroupKind, ObjectKey, SmolStr, json};

/// What may be seen of a cluster. A change to any of it takes a new cache.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub server: String,
    /// If not empty, only these are watched.
    pub namespaces: Vec<String>,
    /// Whether cluster-scoped kinds are watched although `namespaces` is set.
    pub cluster_resources: bool,
    pub tracking: Tracking,
    pub exclusions: Exclusions,
}

impl Scope {
    /// An empty namespace stands for the cluster-scoped objects.
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.is_empty()
            || if namespace.is_empty() {
                self.cluster_resources
            } else {
                self.namespaces.iter().any(|name| name == namespace)
            }
    }

    /// The namespaces to watch a kind in, where an empty one stands for all.
    fn namespaces_of(&self, resource: &Resource) -> Vec<&str> {
        if self.exclusions.excludes(&resource.group_kind(), &self.server) {
            Vec::new()
        } else if resource.namespaced && !self.namespaces.is_empty() {
            self.namespaces.iter().map(String::as_str).collect()
        } else {
            self.covers("").then_some("").into_iter().collect()
        }
    }
}

/// Called with an app's instance name when something that concerns it has changed.
pub type Waker = Arc<dyn Fn(&str) + Send + Sync>;

/// Whether the app of this instance name is another replica's.
pub type Foreign = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// A replica that takes a thousand apps over must not send as many requests at once.
const LOADS_AT_ONCE: usize = 16;

/// Dropping it ends its watches.
pub struct Live {
    shared: Arc<Shared>,
    started_at: Instant,
    _tasks: JoinSet<()>,
}

struct Shared {
    cluster: Cluster,
    scope: Scope,
    wake: Waker,
    is_foreign: Foreign,
    load_turns: Semaphore,
    index: RwLock<Index>,
    /// None until the first attempt has ended. A later failure keeps the last answer.
    discovery: RwLock<Option<Result<Arc<Discovery>, ApiError>>>,
    /// Counts the changes to each group's CRDs.
    definition_changes: RwLock<HashMap<SmolStr, u64>>,
    demand_changed: Notify,
    discovery_doubted: Notify,
    last_sweep: tokio::sync::Mutex<Option<Instant>>,
}

impl Shared {
    fn new(cluster: Cluster, scope: Scope, wake: Waker) -> Self {
        Self {
            cluster,
            scope,
            wake,
            is_foreign: Arc::new(|_| false),
            load_turns: Semaphore::new(LOADS_AT_ONCE),
            index: RwLock::default(),
            discovery: RwLock::default(),
            definition_changes: RwLock::default(),
            demand_changed: Notify::new(),
            discovery_doubted: Notify::new(),
            last_sweep: tokio::sync::Mutex::default(),
        }
    }

    fn discovered(&self) -> Option<Arc<Discovery>> {
        self.discovery.read().clone()?.ok()
    }

    /// Changes the index, and then wakes the apps that the change concerned.
    fn update<T>(&self, change: impl FnOnce(&mut Index) -> T) -> T {
        let (outcome, concerned) = {
            let mut index = self.index.write();
            (change(&mut index), index.take_concerned())
        };
        concerned.iter().for_each(|app| (self.wake)(app));
        outcome
    }
}

impl Live {
    pub fn start(cluster: Cluster, scope: Scope, wake: Waker, is_foreign: Foreign) -> Self {
        let shared = Arc::new(Shared { is_foreign, ..Shared::new(cluster, scope, wake) });
        let mut tasks = JoinSet::new();
        tasks.spawn(definitions::keep_current(shared.clone()));
        tasks.spawn(supervisor::run(shared.clone()));
        tasks.spawn(sweep::slowly(shared.clone()));
        Self { shared, started_at: Instant::now(), _tasks: tasks }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.shared.cluster
    }

    pub fn age(&self) -> Duration {
        self.started_at.elapsed()
    }

    pub fn census(&self) -> Census {
        self.shared.index.read().census()
    }

    pub fn scope(&self) -> &Scope {
        &self.shared.scope
    }

    /// None while the first attempt runs. Apps with an interest are woken when it changes.
    pub fn discovery(&self) -> Option<Result<Arc<Discovery>, ApiError>> {
        self.shared.discovery.read().clone()
    }

    /// Asks the API server again which kinds it has.
    pub fn doubt_discovery(&self) {
        self.shared.discovery_doubted.notify_one();
    }

    /// Changes when the group's schemas may have.
    pub fn schema_generation(&self, group: &str) -> u64 {
        self.shared.definition_changes.read().get(group).copied().unwrap_or_default()
    }

    /// Replaces what an app needs to see. None ends its interest.
    pub fn set_interest(&self, app: &SmolStr, interest: Option<Interest>) {
        let has_left = interest.is_none() && (self.shared.is_foreign)(app);
        let mut index = self.shared.index.write();
        if index.interests.set(app, interest) {
            self.shared.demand_changed.notify_one();
        }
        if has_left {
            index.unload(app);
        }
    }

    /// The kinds that an app's picture depends on: those of its interest, and those of its strays.
    pub fn kinds_of(&self, app: &str) -> Vec<(GroupKind, KindState)> {
        let index = self.shared.index.read();
        index.interests.kinds_of(app).into_iter().map(|kind| (kind.clone(), index.state(kind))).collect()
    }

    pub fn observe(&self, key: &ObjectKey) -> Observation {
        self.shared.index.read().observe(key)
    }

    /// The objects that carry an app's mark and have no owner, copies included. Some may not be loaded.
    pub fn tracked_by(&self, app: &str) -> Vec<Arc<Object>> {
        self.shared.index.read().tracked_by(app)
    }

    /// Fetches those of an app's objects that last changed while it was another replica's.
    pub async fn load_tracked(&self, app: &str, discovery: &Discovery) -> Result<(), (ObjectKey, ApiError)> {
        let load = |object: Arc<Object>| async move {
            let Served::Yes(resource) = discovery.kind(&object.key.group_kind()) else { return Ok(()) };
            let _turn = self.shared.load_turns.acquire().await;
            self.fetch(resource, &object.key).await.map(drop).map_err(|error| (object.key.clone(), error))
        };
        let unloaded = self.tracked_by(app).into_iter().filter(|object| !object.is_loaded);
        futures::future::try_join_all(unloaded.map(load)).await.map(drop)
    }

    /// The images of the Pods among and below these objects, sorted. None while Pods are being listed.
    pub fn images_under<'a>(&self, roots: impl IntoIterator<Item = &'a ObjectKey>) -> Option<Vec<String>> {
        let index = self.shared.index.read();
        let is_listed = |kind| index.state(kind) != KindState::Pending;
        supervisor::DESCENDANTS.iter().all(is_listed).then(|| index.images_under(roots))
    }

    /// The objects of a namespace that have no owner, each with the app whose mark it carries.
    pub fn ownerless_in(&self, namespace: &str) -> Vec<(ObjectKey, Option<SmolStr>)> {
        self.shared.index.read().ownerless_in(namespace)
    }

    /// Takes in the API server's answer to a request about one object, without waiting for the watch to bring it.
    pub fn feed(&self, resource: &Resource, answer: &[u8]) {
        ingest::present(&self.shared, resource, answer, Origin::Answer);
    }

    /// For an object whose deletion was accepted: it shows as being deleted until the watch says that it is gone.
    pub fn mark_deleted(&self, key: &ObjectKey, uid: &str) {
        self.shared.index.write().mark_deleted(key, uid);
    }

    /// Reads an object from the API server, at this version.
    pub async fn fetch(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<Value>, ApiError> {
        let Some(answer) = self.shared.cluster.get(resource, &key.namespace, &key.name).await? else {
            return Ok(None);
        };
        self.feed(resource, &answer);
        Ok(Some(json::parse(&answer)?))
    }

    /// Looks through the kinds that are not watched, unless a sweep began after `since`. The kinds of the strays that
    /// it finds appear in [`Live::kinds_of`].
    pub async fn sweep(&self, since: Instant) {
        sweep::unless_done_since(&self.shared, since).await;
    }
}
