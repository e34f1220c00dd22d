//! Keeps a watch running for each kind that is in demand, and no other.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::task::JoinSet;
use trueup_cluster::{Discovery, Event, Resource, Selection, Served};
use trueup_object::GroupKind;

use crate::{KindState, Shared, index::Origin, ingest};

/// What lies between a workload and its images.
pub(crate) const DESCENDANTS: [GroupKind; 3] =
    [GroupKind::of("", "Pod"), GroupKind::of("apps", "ReplicaSet"), GroupKind::of("batch", "Job")];
const TIDY_EVERY: Duration = Duration::from_secs(600);
/// An interruption that is over sooner, such as a restart of the API server, is not reported.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, PartialEq)]
enum Plan {
    Watch(Resource),
    Report(KindState),
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let mut running: HashMap<GroupKind, (Plan, JoinSet<()>)> = HashMap::new();
    let mut tidy = tokio::time::interval(TIDY_EVERY);
    loop {
        tokio::select! {
            () = shared.demand_changed.notified() => {}
            _ = tidy.tick() => shared.index.write().interests.forget_unused_kinds(),
        }
        let Some(discovery) = shared.discovered() else { continue };
        let plans = plans(&shared, &discovery);
        let outdated: Vec<_> = running.extract_if(|kind, (plan, _)| plans.get(kind) != Some(plan)).collect();
        for (kind, (_, mut watches)) in outdated {
            watches.shutdown().await;
            shared.update(|index| index.reset(&kind, &[], None));
        }
        for (kind, plan) in plans {
            running.entry(kind).or_insert_with_key(|kind| (plan.clone(), start(&shared, kind, plan)));
        }
    }
}

fn plans(shared: &Shared, discovery: &Discovery) -> HashMap<GroupKind, Plan> {
    let index = shared.index.read();
    let mut kinds: BTreeSet<_> = index.interests.demanded().cloned().chain(DESCENDANTS).collect();
    if index.interests.wants_every_kind() {
        kinds.extend(discovery.resources().filter(|resource| resource.namespaced).map(Resource::group_kind));
    }
    let plan = |kind: &GroupKind| match discovery.kind(kind) {
        Served::Yes(resource) if !shared.scope.namespaces_of(resource).is_empty() => Plan::Watch(resource.clone()),
        Served::Unknown => {
            Plan::Report(KindState::Failed(format!("the API group {} does not answer", kind.group).into()))
        }
        Served::Yes(_) | Served::No => Plan::Report(KindState::NotServed),
    };
    kinds.into_iter().map(|kind| (kind.clone(), plan(&kind))).collect()
}

fn start(shared: &Arc<Shared>, kind: &GroupKind, plan: Plan) -> JoinSet<()> {
    let mut watches = JoinSet::new();
    match plan {
        Plan::Report(state) => shared.update(|index| index.reset(kind, &[], Some(state))),
        Plan::Watch(resource) => {
            tracing::debug!(server = shared.scope.server, %kind, "watching a kind");
            let namespaces = shared.scope.namespaces_of(&resource);
            shared.update(|index| index.reset(kind, &namespaces, None));
            for namespace in namespaces {
                watches.spawn(watch(shared.clone(), Selection::new(resource.clone(), namespace)));
            }
        }
    }
    watches
}

pub(crate) async fn watch(shared: Arc<Shared>, selection: Selection) {
    let (resource, namespace) = (&selection.resource, selection.namespace.as_str());
    let kind = resource.group_kind();
    // A first list that hangs has used the patience up by the time that it fails.
    let (mut origin, mut interrupted_at, mut has_failed) = (Origin::List, Some(Instant::now()), false);
    let set_state = |state| shared.update(|index| index.set_state(&kind, namespace, state));
    let follow = shared.cluster.follow(&selection, |event| match event {
        Event::Listing { version } => {
            origin = Origin::List;
            shared.update(|index| index.begin_list(&kind, namespace, ingest::version_number(version)));
        }
        Event::Listed => shared.update(|index| index.end_list(&kind, namespace)),
        Event::Following => {
            (origin, interrupted_at, has_failed) = (Origin::Watch, None, false);
            set_state(KindState::Ready);
        }
        Event::Present(json) => ingest::present(&shared, resource, json, origin),
        Event::Deleted(json) => ingest::deleted(&shared, resource, json),
        Event::Interrupted(error) => {
            if error.is_not_found() {
                shared.discovery_doubted.notify_one();
            }
            let brief = interrupted_at.get_or_insert_with(Instant::now).elapsed() < PATIENCE;
            let passing = (error.is_not_found() || error.is_transient()) && !shared.cluster.is_lost();
            has_failed |= !(brief && passing);
            set_state(if has_failed { KindState::Failed(error.to_string().into()) } else { KindState::Pending });
        }
    });
    match follow.await {}
}
