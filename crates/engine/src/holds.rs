//! Finds the holds over an app, and keeps up those that are not on an app: gives each an end, and removes it then.

use std::{collections::HashSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use trueup_cluster::{ApiError, Cluster, PatchType, Resource, WriteOptions};
use trueup_model::{
    AppKey, Metadata, names,
    own::{self, Hold},
};
use trueup_object::{Digest, ObjectExt, json};
use trueup_policy::hold::{Placed, Scope, Upkeep, upkeep};
use trueup_share::Slot;
use trueup_store::{Store, StoredApp};

use crate::{Engine, Shared, world::World};

/// Not the manager of our applies, or the annotation would count as declared.
const KEEPER: WriteOptions<'static> = WriteOptions::by("trueup");
pub(crate) const RETRY: Duration = Duration::from_secs(10);
/// The wall clock may be set while we sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(600);

impl Engine {
    /// Says that the caller enters the end of this hold into the app's timeline itself. None takes that back.
    pub fn expect_lifting(&self, key: &AppKey, hold: Option<&Hold>) {
        if let Some(mailbox) = self.0.mailbox(key) {
            *mailbox.lifted_hold.lock() = hold.map(Digest::of);
        }
    }
}

/// With those that have expired and are still there.
pub(crate) fn over(store: &Store, world: &World, app: &StoredApp) -> Vec<Placed> {
    let on = |scope, metadata: &Metadata| {
        Some(Placed { hold: Hold::of(&metadata.annotations)?, scope, name: metadata.name.clone() })
    };
    let mut holds = Vec::from_iter(on(Scope::Application, &app.metadata));
    holds.extend(store.set_of(app).and_then(|set| on(Scope::ApplicationSet, &set.metadata)));
    let Ok(spec) = &app.spec else { return holds };
    let project = world.config.projects.get(spec.project_name()).and_then(|project| project.as_ref().ok());
    holds.extend(project.and_then(|project| on(Scope::Project, &project.metadata)));
    if let Some(Ok(cluster)) = world.cluster(&spec.destination) {
        // Several Secrets may describe one server, and a pause on any of them is meant for it.
        let secrets = world.paused_clusters.iter().filter(|other| other.server == cluster.server);
        let local = world.config.in_cluster_hold.iter().filter(|_| cluster.server == names::IN_CLUSTER_SERVER);
        let pauses = secrets.flat_map(|secret| &secret.hold).chain(local).cloned();
        holds.extend(pauses.map(|hold| Placed { scope: Scope::Cluster, name: cluster.name.clone(), hold }));
    }
    holds
}

/// The one that ends last.
pub(crate) fn in_force(holds: &[Placed], now: Timestamp) -> Option<&Placed> {
    holds.iter().filter(|it| it.hold.is_on(now)).max_by_key(|it| it.end().unwrap_or(Timestamp::MAX))
}

/// As things are at this moment, which may be well into a pass.
pub(crate) fn latest(engine: &Shared, key: &AppKey) -> Option<Placed> {
    let store = &engine.services.store;
    in_force(&over(store, &engine.world(), &*store.app(key)?), Timestamp::now()).cloned()
}

/// Does what is due to the hold on one object, as the cluster has it now. Says whether Git declares it, so that it stays.
pub(crate) async fn tend(
    cluster: &Cluster,
    (resource, namespace, name): (&Resource, &str, &str),
    limit: Option<Duration>,
) -> Result<bool, ApiError> {
    let Some(answer) = cluster.get(resource, namespace, name).await? else { return Ok(false) };
    let object: Value = json::parse(&answer)?;
    let Some(hold) = Hold::read(|name| object.annotation(name)) else { return Ok(false) };
    if own::is_declared(&object, own::HOLD_UNTIL) {
        return Ok(true);
    }
    let annotations: Map<_, _> = match upkeep(&hold, limit, Timestamp::now()) {
        Upkeep::Leave(_) => return Ok(false),
        Upkeep::Rewrite(end) => [(own::HOLD_UNTIL.to_owned(), json!(end))].into_iter().collect(),
        Upkeep::Remove => {
            let undeclared = own::HOLD.into_iter().filter(|name| !own::is_declared(&object, name));
            undeclared.map(|name| (name.to_owned(), Value::Null)).collect()
        }
    };
    let version = object.at(&["metadata", "resourceVersion"]);
    let patch = json!({"metadata": {"resourceVersion": version, "annotations": annotations}});
    cluster.patch(resource, namespace, name, (PatchType::Merge, &patch), KEEPER).await.map(|_| false)
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Holder {
    resource: Resource,
    namespace: String,
    name: String,
    hold: Hold,
}

/// The sets, projects and clusters that have a hold.
fn holders(store: &Store) -> Vec<Holder> {
    let (config, sets) = (store.config().borrow().clone(), store.sets());
    let all = (sets.iter().map(|set| (Resource::APPLICATION_SETS, &set.metadata)))
        .chain(config.projects.values().flatten().map(|project| (Resource::PROJECTS, &project.metadata)))
        .chain(config.cluster_secrets.iter().map(|(metadata, _)| (Resource::SECRETS, metadata)));
    let holder = |(resource, Metadata { namespace, name, annotations, .. }): (Resource, &Metadata)| {
        Some(Holder { hold: Hold::of(annotations)?, resource, namespace: namespace.clone(), name: name.clone() })
    };
    let local = config.in_cluster_hold.clone().map(|hold| Holder {
        resource: Resource::CONFIG_MAPS,
        namespace: store.namespace().to_owned(),
        name: names::SETTINGS_CONFIG_MAP.to_owned(),
        hold,
    });
    all.filter_map(holder).chain(local).collect()
}

pub(crate) async fn keep(engine: Arc<Shared>) {
    let store = &engine.services.store;
    let (mut config, (_, mut sets), mut declared) = (store.config(), store.watch_sets(), HashSet::new());
    let mut share = store.share().view();
    loop {
        let all = if share.borrow_and_update().slots.has(Slot::FIRST) { holders(store) } else { Vec::new() };
        let (now, mut sleep) = (Timestamp::now(), LONGEST_SLEEP);
        declared.retain(|holder| all.contains(holder));
        for holder in all {
            match upkeep(&holder.hold, None, now) {
                Upkeep::Leave(end) => {
                    sleep = end.map_or(sleep, |end| sleep.min(end.duration_since(now).unsigned_abs()));
                }
                _ if declared.contains(&holder) => {}
                _ => match tend(store.cluster(), (&holder.resource, &holder.namespace, &holder.name), None).await {
                    Ok(is_declared) => declared.extend(is_declared.then_some(holder)),
                    Err(error) => {
                        // The answer may quote the object, which may be a Secret.
                        tracing::warn!(kind = %holder.resource.kind, name = holder.name, code = error.code(), "cannot update a hold");
                        sleep = sleep.min(RETRY);
                    }
                },
            }
        }
        tokio::select! {
            changed = config.changed() => if changed.is_err() { return },
            Ok(()) = share.changed() => {}
            _ = sets.recv() => sets = sets.resubscribe(),
            () = tokio::time::sleep(sleep) => {}
        }
    }
}
