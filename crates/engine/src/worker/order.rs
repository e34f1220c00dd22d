//! Looks at the apps that an app depends on, and at those that depend on it.

use std::collections::BTreeSet;

use trueup_model::{
    AppKey, Application, Phase, Source,
    own::{self, AppOptions},
};
use trueup_object::{Digest, json};
use trueup_policy::order::{Unready, chain, readiness};
use trueup_source::RepoId;
use trueup_store::StoredApp;

use super::Worker;
use crate::site::Site;

impl Worker {
    /// Why the app may not be synced to these revisions yet. It is woken when that may have changed.
    pub(super) fn blocker(&mut self, site: &Site, revisions: &[String]) -> Option<String> {
        if let Some(name) = site.own.unreadable_guard {
            return Some(format!("no sync is started while the annotation {name} cannot be read"));
        }
        // A pinned app follows no branch.
        let following = site.spec.all_sources().iter().filter(|_| site.own.pin.is_empty());
        let wanted: Vec<_> = following.zip(revisions.iter().map(String::as_str)).collect();
        let unready = |key: &AppKey| {
            let stored = watch(site, key);
            let shown = stored.as_ref().map(|app| json::parse::<Application>(&app.to_json()).unwrap_or_default());
            let why = readiness(shown.as_ref(), &wanted, same_line).err()?;
            Some((key.clone(), why, stored.is_some_and(|app| app.project() != site.spec.project_name())))
        };
        let blockers: Vec<_> = site.own.depends_on.iter().filter_map(unready).collect();
        if blockers.is_empty() {
            return None;
        }
        if let Some(cycle) = chain(site.key(), site.key(), |key| dependencies(site, key)) {
            let names: Vec<_> = cycle.iter().map(|key| name(site, key)).collect();
            return Some(format!("its dependency cycle has to be broken: {}", names.join(" → ")));
        }
        self.nudge(site, blockers.iter().filter(|(_, why, _)| matches!(why, Unready::Elsewhere { .. })).collect());
        let describe = |(key, why, is_foreign): &(AppKey, Unready, bool)| match why {
            // The state of another project's app is that project's business.
            Unready::State(_) if *is_foreign => format!("{} is not Synced and Healthy", name(site, key)),
            _ => why.describe(&name(site, key)),
        };
        Some(format!("waiting for a dependency: {}", blockers.iter().map(describe).collect::<Vec<_>>().join("; ")))
    }

    /// The same for an automated sync that was not decided here: one that a set has started, and a retry that takes the
    /// newest revision.
    pub(super) fn run_blocker(&mut self, site: &Site) -> Option<String> {
        let run = self.operations.run.as_ref()?;
        let state =
            Some(run.sync.state()).filter(|it| it.phase == Phase::Running && it.operation.initiated_by.automated)?;
        let revisions = match (&state.operation.sync, state.finished_at) {
            (_, Some(_)) if state.operation.retry.refresh => self.desired.revisions(),
            (Some(sync), None) if site.own.staged && sync.resources.is_empty() && !run.has_results() => {
                sync.all_revisions().to_vec()
            }
            _ => return None,
        };
        self.blocker(site, &revisions)
    }

    /// One of the two has not heard of a commit yet, so both look again, once.
    fn nudge(&mut self, site: &Site, elsewhere: Vec<&(AppKey, Unready, bool)>) {
        let digest = Digest::of(&elsewhere);
        if elsewhere.is_empty() || std::mem::replace(&mut self.nudged, digest) == digest {
            return;
        }
        let since = site.engine.schedule.next_batch();
        elsewhere.iter().for_each(|(key, ..)| site.engine.announce_push(key, since));
        self.mailbox.announce_push(since);
    }
}

/// Why a deleted app keeps its objects for now.
pub(super) fn dependants(site: &Site) -> Option<String> {
    let mut apps = site.engine.services.store.apps();
    apps.retain(|app| app.metadata.annotations.contains_key(own::DEPENDS_ON) && app.key != *site.key());
    apps.retain(|app| AppOptions::read(&app.metadata, 0).depends_on.contains(site.key()));
    apps.retain(|app| dependencies(site, &app.key).contains(site.key()));
    apps.retain(|app| chain(site.key(), &app.key, |key| dependencies(site, key)).is_none());
    let names: BTreeSet<_> = apps.iter().map(|app| name(site, &app.key)).collect();
    let names = Vec::from_iter(names).join(", ");
    (!names.is_empty()).then(|| format!("the app keeps its objects until those that depend on it are gone: {names}"))
}

/// In this order, so that no change is missed.
fn watch(site: &Site, key: &AppKey) -> Option<std::sync::Arc<StoredApp>> {
    site.engine.wake_on_change(key, &site.instance);
    site.engine.services.store.app(key)
}

fn dependencies(site: &Site, key: &AppKey) -> Vec<AppKey> {
    watch(site, key).map(|app| AppOptions::read(&app.metadata, 0).depends_on).unwrap_or_default()
}

fn name(site: &Site, key: &AppKey) -> String {
    if key.namespace == site.key().namespace { key.name.to_string() } else { key.to_string() }
}

fn same_line(one: &Source, other: &Source) -> bool {
    let line = |source: &Source| {
        let revision = source.target_revision.trim_start_matches("refs/heads/");
        (RepoId::of(source), source.chart.clone(), if revision.is_empty() { "HEAD" } else { revision }.to_owned())
    };
    line(one) == line(other)
}
