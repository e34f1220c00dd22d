//! Pairs an app's targets with the live objects, and judges each pair. Only pairs that changed are looked at again.

mod changes;
mod examine;
mod ignored;
pub(crate) mod links;
mod marks;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

pub(crate) use changes::{Change, Measure, attribute};
use examine::Facts;
pub(crate) use examine::{Depth, Verdict, dry_run};
use futures::StreamExt;
pub(crate) use ignored::Ignoring;
use jiff::Timestamp;
use marks::ObjectHold;
pub(crate) use marks::is_held;
use tokio::time::Instant;
use trueup_cluster::{Discovery, Served};
use trueup_live::{KindState, Object, Observation};
use trueup_model::{Condition, condition, own};
use trueup_object::{Digest, GroupKind, ObjectKey, SmolStr};
use trueup_plan::{Item, Live, Observed, Traits};
use trueup_policy::SKIPPED_FOR_HOLD;

use crate::{
    schemas,
    site::Site,
    targets::{Target, Targets},
};

/// For what needs a request or a script: dry runs, other versions, Lua.
const EXAMINATIONS_AT_ONCE: usize = 8;

#[derive(Default)]
pub(crate) struct Comparison {
    /// The targets in their order, then the objects that the app tracks and no longer declares.
    pub(crate) items: Vec<Item>,
    /// One for each item.
    pub(crate) verdicts: Vec<Verdict>,
    /// Why nothing may be written.
    pub(crate) blockers: Vec<String>,
    /// The blockers too.
    pub(crate) conditions: Vec<Condition>,
    /// Kinds that the app uses and that cannot be listed.
    pub(crate) unlisted: Vec<GroupKind>,
    pub(crate) links: Vec<String>,
    /// Expired ones too.
    pub(crate) holds: Vec<ObjectHold>,
    /// The places of the items whose deletion a person has approved.
    pub(crate) released: HashSet<usize>,
    /// When to try again what failed for a passing reason.
    pub(crate) retry_at: Option<Instant>,
}

/// What is known of each pair.
#[derive(Default)]
pub(crate) struct Memo {
    /// Boxed, since half of a small table is empty.
    facts: HashMap<Digest, Box<Facts>>,
    used: HashSet<Digest>,
    /// The render of the last sync, if that is known.
    pub(crate) baseline: Option<Measure>,
}

struct Pair<'a> {
    id: Digest,
    target: Option<&'a Target>,
    object: Option<Arc<Object>>,
    item: Item,
}

impl Memo {
    /// Drops the pairs that no comparison has used since the last call, if there was one.
    pub(crate) fn tidy(&mut self) {
        let used = std::mem::take(&mut self.used);
        if !used.is_empty() {
            self.facts.retain(|id, _| used.contains(id));
            self.facts.shrink_to_fit();
        }
    }

    /// For a poll or a refresh: looks again at what may have changed with no event, or was put off.
    pub(crate) fn doubt(&mut self) {
        self.facts.values_mut().for_each(|facts| facts.doubt());
    }
}

/// None while a kind that the app needs is being listed.
pub(crate) async fn compare(
    site: &Site,
    discovery: &Discovery,
    targets: &Targets,
    depth: Depth,
    memo: &mut Memo,
) -> Option<Comparison> {
    let mut comparison = Comparison { conditions: targets.conditions.clone(), ..Comparison::default() };
    let errors = targets.conditions.iter().filter(|condition| condition.kind.ends_with("Error"));
    comparison.blockers.extend(errors.map(|condition| condition.message.clone()));
    for (kind, state) in site.live().kinds_of(&site.instance) {
        match state {
            KindState::Pending => return None,
            KindState::Failed(problem) => {
                comparison.block(format!("cannot list the objects of kind {kind}: {problem}"));
                comparison.unlisted.push(kind);
            }
            KindState::Ready | KindState::NotServed => {}
        }
    }
    let unread = site.live().load_tracked(&site.instance, discovery).await.err();
    if let Some((key, error)) = &unread {
        comparison.block(format!("cannot read {key}: {error}"));
        comparison.unlisted.push(key.group_kind());
        comparison.retry(Some(Instant::now() + schemas::RETRY));
    }
    let mut pairs = Vec::with_capacity(targets.list.len());
    for target in &targets.list {
        pairs.push(comparison.pair(site, discovery, target).await?);
    }
    let (tracked, unloaded): (Vec<_>, Vec<_>) =
        site.live().tracked_by(&site.instance).into_iter().partition(|object| object.is_loaded);
    // An event is on its way.
    if !unloaded.is_empty() && unread.is_none() {
        return None;
    }
    pairs.extend(undeclared(site, tracked, &pairs, depth));
    comparison.examine(site, discovery, &pairs, depth, memo).await;
    for pair in pairs {
        memo.used.insert(pair.id);
        let facts = memo.facts.get(&pair.id).map(Box::as_ref);
        comparison.add(site, pair, facts);
    }
    Some(comparison)
}

fn undeclared<'a>(site: &Site, mut tracked: Vec<Arc<Object>>, declared: &[Pair<'_>], depth: Depth) -> Vec<Pair<'a>> {
    // One object may be served under two groups, and must not be pruned under the other.
    let mut seen: HashSet<SmolStr> =
        declared.iter().filter_map(|pair| Some(pair.object.as_ref()?.uid.clone())).collect();
    let keys: HashSet<_> = declared.iter().map(|pair| &pair.item.key).collect();
    tracked.retain(|object| !keys.contains(&object.key) && object.claim.as_ref().is_some_and(|claim| !claim.is_copy));
    // `managedNamespaceMetadata` declares the Namespace as well as a manifest does.
    if depth == Depth::Diff && site.spec.managed_namespace_metadata().is_some() {
        tracked.retain(|object| !(object.key.is(&GroupKind::NAMESPACE) && object.key.name == site.namespace()));
    }
    tracked.sort_by(|one, other| one.key.cmp(&other.key));
    tracked.retain(|object| site.refusal(&object.key).is_none() && seen.insert(object.uid.clone()));
    let pair = |object: Arc<Object>| Pair {
        id: Digest::of(&object.key),
        target: None,
        item: Item { key: object.key.clone(), api_version: object.api_version.clone(), ..Item::default() },
        object: Some(object),
    };
    tracked.into_iter().map(pair).collect()
}

impl Comparison {
    fn block(&mut self, problem: String) {
        if !self.blockers.contains(&problem) {
            self.conditions.push(Condition::new(condition::COMPARISON_ERROR, &problem));
            self.blockers.push(problem);
        }
    }

    fn retry(&mut self, at: Option<Instant>) {
        self.retry_at = self.retry_at.into_iter().chain(at).min();
    }

    async fn pair<'a>(&mut self, site: &Site, discovery: &Discovery, target: &'a Target) -> Option<Pair<'a>> {
        let (key, refusal) = (&target.key, site.refusal(&target.key));
        let mut observation = if refusal.is_some() { Observation::Absent } else { site.live().observe(key) };
        if let (Observation::Unloaded, Served::Yes(resource)) = (&observation, discovery.kind(&key.group_kind())) {
            match site.live().fetch(resource, key).await {
                Ok(_) => observation = site.live().observe(key),
                Err(error) => {
                    self.block(format!("cannot read {key}: {error}"));
                    self.retry(Some(Instant::now() + schemas::RETRY));
                    observation = Observation::Unknown(KindState::Failed(Arc::default()));
                }
            }
        }
        let (live, object) = match observation {
            Observation::Present(object) => (Observed::Unlisted, Some(object)),
            // An event is on its way.
            Observation::Unloaded | Observation::Unknown(KindState::Pending) => return None,
            Observation::Unknown(KindState::Failed(_)) => (Observed::Unlisted, None),
            Observation::Absent if discovery.resource(&target.api_version, &key.kind).is_some() => {
                (Observed::Absent, None)
            }
            Observation::Absent | Observation::Unknown(_) => (Observed::NotServed, None),
        };
        let (key, api_version) = (key.clone(), target.api_version.clone());
        let item = Item { key, api_version, target: Some(target.planned.clone()), live, refusal, ..Item::default() };
        Some(Pair { id: Digest::of(&(&target.key, target.digest)), target: Some(target), object, item })
    }

    /// Brings the memo up to date for every pair that has a live object.
    async fn examine(&mut self, site: &Site, discovery: &Discovery, pairs: &[Pair<'_>], depth: Depth, memo: &mut Memo) {
        let mut examiner = examine::Examiner::new(site, discovery, depth, memo.baseline.clone());
        let kinds: HashSet<_> = pairs.iter().map(|pair| pair.item.key.group_kind()).collect();
        for kind in kinds {
            let rules = site.settings().customizations.covering(&kind).flat_map(|entry| &entry.problems);
            rules.filter(|_| depth == Depth::Diff).for_each(|problem| self.block(problem.to_string()));
        }
        for target in pairs.iter().filter(|pair| pair.object.is_some()).filter_map(|pair| pair.target) {
            if let Err(problem) = examiner.learn_schema(target).await {
                self.block(problem);
                self.retry(Some(Instant::now() + schemas::RETRY));
            }
        }
        let mut examinations = Vec::new();
        for Pair { id, target, object, .. } in pairs {
            let Some(object) = object else { continue };
            if !memo.facts.get(id).is_some_and(|facts| examiner.is_current(facts, *target, object)) {
                let (examiner, known) = (&examiner, memo.facts.remove(id).map(|facts| *facts));
                examinations
                    .push(Box::pin(async move { (*id, Box::new(examiner.examine(*target, object, known).await)) }));
            }
        }
        let examined = futures::stream::iter(examinations).buffer_unordered(EXAMINATIONS_AT_ONCE);
        memo.facts.extend(examined.collect::<Vec<_>>().await);
    }

    fn add(&mut self, site: &Site, Pair { target, object, mut item, .. }: Pair<'_>, facts: Option<&Facts>) {
        let verdict = match object.zip(facts) {
            Some((object, facts)) => {
                let live = Live {
                    traits: facts.traits,
                    uid: object.uid.clone(),
                    deleting: object.deleting,
                    health: facts.health.clone(),
                };
                item.live = Observed::Present(live);
                item.other_app =
                    object.claim.as_ref().map(|claim| claim.app.clone()).filter(|app| *app != site.instance);
                self.conditions.extend(facts.conditions().cloned());
                self.links.extend_from_slice(&facts.links);
                self.retry(facts.retry_at);
                if let Some(placed) = target.is_none().then(|| marks::hold_over_child(site, &object)).flatten() {
                    item.withheld = Some(SKIPPED_FOR_HOLD);
                    self.holds.push(ObjectHold { key: item.key.clone(), placed, is_tended: false });
                } else if let Some(hold) = &facts.hold {
                    self.add_hold(site, hold, &mut item);
                }
                facts.verdict.clone()
            }
            None if target.is_some_and(|target| !target.is_resource()) => Verdict::NotCompared,
            None if item.refusal.is_some() => Verdict::Forbidden,
            None if matches!(item.live, Observed::Unlisted) => Verdict::Unknown,
            None => Verdict::Missing,
        };
        if let Some(other) = item.other_app.as_ref().filter(|_| verdict != Verdict::NotCompared) {
            let message =
                format!("{}/{} is part of applications {} and {other}", item.key.kind, item.key.name, site.key());
            self.conditions.push(Condition::new(condition::SHARED_RESOURCE_WARNING, message));
        }
        item.in_sync = verdict == Verdict::Synced;
        self.items.push(item);
        self.verdicts.push(verdict);
    }

    fn add_hold(&mut self, site: &Site, hold: &ObjectHold, item: &mut Item) {
        if site.settings().controller.longest_object_hold.is_zero() {
            let message = format!("{} on {} has no effect: trueup.hold.objectLimit is off", own::HOLD_UNTIL, item.key);
            return self.conditions.push(Condition::new(condition::SETTING_WARNING, message));
        }
        item.withheld = hold.placed.hold.is_on(Timestamp::now()).then_some(SKIPPED_FOR_HOLD);
        self.holds.push(hold.clone());
    }

    /// For a comparison with an earlier render: an object may go only if it could at the app's own.
    pub(crate) fn prune_only_as(&mut self, own: &Self) {
        let extra = own.rows().enumerate().filter(|(_, (_, verdict))| **verdict == Verdict::Extra);
        let extra: HashMap<_, _> = extra.map(|(place, (item, _))| (&item.key, place)).collect();
        for (place, (item, verdict)) in self.items.iter_mut().zip(&mut self.verdicts).enumerate() {
            match extra.get(&item.key) {
                _ if *verdict != Verdict::Extra => {}
                Some(twin) => {
                    item.withheld = own.items[*twin].withheld;
                    self.released.extend(own.released.contains(twin).then_some(place));
                }
                None => *verdict = Verdict::NotCompared,
            }
        }
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = (&Item, &Verdict)> {
        self.items.iter().zip(&self.verdicts)
    }

    /// For the step functions, which ask about hooks by their generated names, and about the destination Namespace.
    pub(crate) fn lookup(&self, site: &Site, key: &ObjectKey) -> Observed {
        if let Some(item) = self.items.iter().find(|item| item.key == *key) {
            return item.live.clone();
        }
        match site.live().observe(key) {
            Observation::Present(object) => {
                let body = object.body.as_ref().map(|body| body.to_value()).unwrap_or_default();
                let health = trueup_health::assess(&body, false);
                Observed::Present(Live {
                    traits: Traits::of(&body),
                    uid: object.uid.clone(),
                    deleting: object.deleting,
                    health,
                })
            }
            Observation::Unloaded => Observed::Present(Live::default()),
            Observation::Absent => Observed::Absent,
            Observation::Unknown(KindState::Pending) => Observed::Unlisted,
            // We may be allowed to create Namespaces, and not to list them.
            Observation::Unknown(_) if key.is(&GroupKind::NAMESPACE) => Observed::Absent,
            Observation::Unknown(KindState::NotServed) => Observed::NotServed,
            Observation::Unknown(_) => Observed::Unlisted,
        }
    }
}
