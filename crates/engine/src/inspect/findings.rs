//! What an app's worker publishes after each comparison, and the app's objects that follow from it.

use std::{collections::HashSet, sync::Arc, time::Duration};

use trueup_live::{Object, Observation};
use trueup_model::{AppKey, Health, HealthStatus, drift::Explanation};
use trueup_object::{Digest, ObjectKey};
use trueup_plan::{Item, Observed};

use super::{InspectError, Inspection, eventually};
use crate::{
    Engine, Shared,
    compare::{Comparison, Measure},
    site::Site,
    targets::{Target, Targets},
};

/// After this, an app that has not been compared shows the objects that carry its mark.
const FIRST_COMPARISON: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Findings {
    /// None if there is no render.
    pub(super) targets: Option<Arc<Targets>>,
    /// Sorted by the digest of the object's key, which is a sixth of its size.
    healths: Box<[(Digest, Health)]>,
    /// Without fields, whose values are looked up when they are asked for.
    pub(crate) explanation: Explanation,
    pub(super) baseline: Option<Measure>,
    pub(super) awaits_baseline: bool,
}

impl Findings {
    pub(crate) fn new(targets: Option<Arc<Targets>>, comparison: &Comparison, explanation: Explanation) -> Self {
        let health = |item: &Item| match &item.live {
            Observed::Present(live) => live.health.clone(),
            Observed::Unlisted => None,
            _ => item.refusal.is_none().then(|| Health::new(HealthStatus::Missing, "")),
        };
        let judged = comparison.items.iter().filter_map(|item| Some((health(item)?, &item.key)));
        let mut healths: Box<[_]> = judged.map(|(health, key)| (Digest::of(key), health)).collect();
        healths.sort_unstable_by_key(|(key, _)| *key);
        Self { targets, healths, explanation, ..Self::default() }
    }

    pub(crate) fn measured_against(self, baseline: Option<Measure>, awaits_baseline: bool) -> Self {
        Self { baseline, awaits_baseline, ..self }
    }
}

impl Shared {
    pub(super) fn findings(&self, app: &AppKey) -> Option<Arc<Findings>> {
        self.mailbox(app)?.findings.lock().clone()
    }
}

impl Engine {
    /// The health of each of an app's own objects, which its status leaves out.
    pub fn healths(&self, app: &AppKey) -> impl Fn(&ObjectKey) -> Option<Health> + use<> {
        let findings = self.0.findings(app).unwrap_or_default();
        move |key| {
            let place = findings.healths.binary_search_by_key(&Digest::of(key), |(key, _)| *key).ok()?;
            Some(findings.healths[place].1.clone())
        }
    }
}

impl Inspection {
    pub(super) async fn findings(&self) -> Result<Arc<Findings>, InspectError> {
        let Site { engine, app, .. } = &self.site;
        match eventually(FIRST_COMPARISON, || engine.findings(&app.key)).await {
            None if engine.services.store.is_foreign(&app.key) => Err(InspectError::Unavailable(
                "the replica that has this app does not answer; if it is lost, another takes over within 30 s".into(),
            )),
            found => Ok(found.unwrap_or_default()),
        }
    }
}

/// An object that an app declares or tracks.
pub(super) struct Member<'a> {
    pub(super) key: ObjectKey,
    pub(super) target: Option<&'a Target>,
    /// Always None where the project forbids the object.
    pub(super) live: Option<Arc<Object>>,
}

pub(super) fn members<'a>(site: &Site, targets: Option<&'a Targets>) -> Vec<Member<'a>> {
    let member = |target: &'a Target| {
        let live = match site.live().observe(&target.key) {
            Observation::Present(object) if site.refusal(&target.key).is_none() => Some(object),
            _ => None,
        };
        (live.is_some() || target.is_resource()).then(|| Member { key: target.key.clone(), target: Some(target), live })
    };
    let mut members: Vec<_> = targets.into_iter().flat_map(|targets| &targets.list).filter_map(member).collect();
    let mut seen: HashSet<_> = members.iter().filter_map(|member| Some(member.live.as_ref()?.uid.clone())).collect();
    for object in site.live().tracked_by(&site.instance) {
        let is_own = object.is_loaded && object.claim.as_ref().is_some_and(|claim| !claim.is_copy);
        if is_own && site.refusal(&object.key).is_none() && seen.insert(object.uid.clone()) {
            members.push(Member { key: object.key.clone(), target: None, live: Some(object) });
        }
    }
    members.sort_by(|one, other| one.key.cmp(&other.key));
    members
}
