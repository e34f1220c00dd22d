//! A line for each app: so little that a browser can hold a whole fleet.

mod brief;
mod permissions;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use tokio::sync::broadcast::error::RecvError;
use trueup_login::{Filter, Resource, action};
use trueup_model::{AppKey, HealthStatus};
use trueup_store::{AppChange, AppChanges, StoredApp};

use crate::{ApiError, Call, Calls, Json, Replies, Reply};
use brief::Brief;

/// A busy fleet then costs a browser a few messages a second.
const GATHERING: Duration = Duration::from_millis(200);
const LOOKUPS_AT_ONCE: usize = 16;
/// The list is not held up for the names of degraded objects.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn register(calls: &mut Calls) {
    calls.unary("trueup.OverviewService/List", list);
    calls.stream("trueup.OverviewService/Watch", watch);
    calls.unary("trueup.OverviewService/Permissions", permissions::answer);
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Query {
    resource_version: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Overview {
    items: Vec<Brief>,
    /// As `NAMESPACE/NAME`.
    removed: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    resource_version: String,
    /// How many apps the caller sees. A client that counts otherwise has missed a deletion.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<usize>,
    /// The settings have changed, and perhaps what the caller may do: list again.
    stale: bool,
}

fn allows(filter: &mut Filter, app: &StoredApp) -> bool {
    filter.allows_app(&app.project(), &app.key.namespace, &app.key.name)
}

async fn degraded_objects(call: &Call, apps: &[Arc<StoredApp>]) -> HashMap<AppKey, String> {
    let mut lookups = Vec::new();
    for app in apps.iter().filter(|app| app.health == Some(HealthStatus::Degraded)) {
        lookups.push(async move { Some((app.key.clone(), brief::degraded_object(call, app).await?)) });
    }
    let found = stream::iter(lookups).buffer_unordered(LOOKUPS_AT_ONCE).filter_map(std::future::ready);
    found.take_until(tokio::time::sleep(LOOKUP_PATIENCE)).collect().await
}

/// Off the async threads: ten thousand apps take long enough to hold a heal up.
async fn with_briefs(call: &Call, apps: Vec<Arc<StoredApp>>, overview: Overview) -> Reply {
    let mut syncable = call.caller.filter(Resource::Applications, action::SYNC);
    let mut degraded = degraded_objects(call, &apps).await;
    let describe = move || {
        let items =
            apps.iter().map(|app| Brief::of(app, degraded.remove(&app.key), allows(&mut syncable, app))).collect();
        Json::of(&Overview { items, ..overview })
    };
    tokio::task::spawn_blocking(describe).await.map_err(ApiError::internal)?
}

async fn changed_since(call: &Call, mut apps: Vec<Arc<StoredApp>>, since: u64) -> Reply {
    let mut visible = call.caller.filter(Resource::Applications, action::GET);
    let resource_version = apps.iter().map(|app| app.version()).max().unwrap_or_default().to_string();
    apps.retain(|app| allows(&mut visible, app));
    let total = Some(apps.len());
    apps.retain(|app| app.version() > since);
    apps.sort_unstable_by(|one, other| one.key.cmp(&other.key));
    with_briefs(call, apps, Overview { resource_version, total, ..Overview::default() }).await
}

async fn list(call: Call, _: IgnoredAny) -> Reply {
    changed_since(&call, call.store().apps(), 0).await
}

async fn watch(call: Call, query: Query) -> Result<Replies, ApiError> {
    let (apps, changes) = call.store().watch_apps();
    let mut visible = call.caller.filter(Resource::Applications, action::GET);
    let shown = apps.iter().filter(|app| allows(&mut visible, app)).map(|app| app.key.clone()).collect();
    let first = changed_since(&call, apps, query.resource_version.parse().unwrap_or_default()).await?;
    let watcher = Watcher { call, changes, visible, shown };
    let rest = stream::unfold(watcher, |mut watcher| async { Some((watcher.next().await, watcher)) });
    Ok(stream::iter([Ok(first)]).chain(rest).boxed())
}

struct Watcher {
    call: Call,
    changes: AppChanges,
    visible: Filter,
    /// An app that moves to a project that is hidden from the caller is removed, and no other hidden app is named.
    shown: HashSet<AppKey>,
}

impl Watcher {
    async fn next(&mut self) -> Reply {
        let mut gathered = BTreeMap::new();
        let pause = tokio::time::sleep(GATHERING);
        tokio::pin!(pause);
        loop {
            tokio::select! {
                biased;
                changed = self.call.caller.changed() => return changed.map_err(ApiError::from).and_then(|()| self.stale()),
                () = &mut pause, if !gathered.is_empty() => break,
                change = self.changes.recv() => match change {
                    Ok((change, app)) => gathered.extend(self.sift(change, app)),
                    Err(RecvError::Lagged(_)) => return self.stale(),
                    Err(RecvError::Closed) => return Err(ApiError::unavailable("the server is stopping")),
                },
            }
        }
        let gone = gathered.iter().filter(|(_, app)| app.is_none());
        let removed = gone.map(|(key, _)| format!("{}/{}", key.namespace, key.name)).collect();
        let apps = gathered.into_values().flatten().collect();
        with_briefs(&self.call, apps, Overview { removed, ..Overview::default() }).await
    }

    /// What the caller is to be told: an app as it is now, or that it is gone.
    fn sift(&mut self, change: AppChange, app: Arc<StoredApp>) -> Option<(AppKey, Option<Arc<StoredApp>>)> {
        let key = app.key.clone();
        if change != AppChange::Deleted && allows(&mut self.visible, &app) {
            self.shown.insert(key.clone());
            return Some((key, Some(app)));
        }
        self.shown.remove(&key).then_some((key, None))
    }

    fn stale(&mut self) -> Reply {
        self.visible = self.call.caller.filter(Resource::Applications, action::GET);
        Json::of(&Overview { stale: true, ..Overview::default() })
    }
}
