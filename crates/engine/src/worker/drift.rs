//! Puts each drift in the cluster on record, once, and notices when it is a fight.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use trueup_model::{
    Condition, ResultCode, Status, SyncStatus, condition,
    drift::{Cause, Drift, State},
};
use trueup_object::{Digest, ObjectKey};
use trueup_plan::{Item, Observed};
use trueup_policy::fight::{Fights, Rival};
use trueup_store::Notice;

use super::{Pass, Worker};
use crate::{
    compare::{Change, Comparison, Verdict},
    site::Site,
    targets::Targets,
};

/// For a namespace that was deleted with all its objects.
const RECORDS_A_PASS: usize = 20;
const NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Drifts {
    /// For each object, the fields and managers that are on record.
    recorded: HashMap<ObjectKey, HashSet<Digest>>,
    /// They go out after the heal, so as not to compete with it.
    unsent: Vec<Record>,
    pub(super) fights: Fights,
    /// Of the ignore rules. A new one may have ended a fight, and if not it soon shows again.
    rules: Digest,
}

struct Record {
    cause: Cause,
    actor: String,
    message: String,
}

/// The objects that are out of sync, each with its cause and no fields.
pub(super) fn causes(found: &Comparison, baseline: Option<&Targets>, stored: &Status) -> Vec<Drift> {
    let mut were_deployed: Option<HashMap<ObjectKey, bool>> = None;
    let mut was_deployed = |key: &ObjectKey| {
        let noted = were_deployed.get_or_insert_with(|| {
            let synced =
                stored.resources.iter().filter(|it| baseline.is_none() && it.status == Some(SyncStatus::Synced));
            let results =
                stored.operation_state.iter().flat_map(|state| &state.sync_result).flat_map(|it| &it.resources);
            let pruned = results.filter(|result| result.status == Some(ResultCode::Pruned));
            synced.map(|it| (it.key(), true)).chain(pruned.map(|it| (it.key(), false))).collect()
        });
        noted.get(key).copied().unwrap_or_else(|| baseline.is_some_and(|targets| targets.find(key).is_some()))
    };
    let drift = |(item, verdict): (&Item, &Verdict)| {
        let (cause, state) = match verdict {
            Verdict::Differs(changes) => (changes.cause, State::Changed),
            Verdict::Volatile => (Cause::Git, State::Changed),
            Verdict::Missing => (if was_deployed(&item.key) { Cause::Live } else { Cause::Git }, State::Missing),
            Verdict::Extra if matches!(&item.live, Observed::Present(live) if live.traits.ignore_extraneous()) => {
                return None;
            }
            Verdict::Extra => (Cause::Git, State::Extra),
            _ => return None,
        };
        Some(Drift { held: item.withheld.is_some(), ..Drift::new(&item.key, cause, state) })
    };
    found.rows().filter_map(drift).collect()
}

/// The objects among `drifts` that changed in the cluster. One that is missing has no fields.
fn in_cluster<'a>(found: &'a Comparison, drifts: &[Drift]) -> impl Iterator<Item = (&'a Item, Cause, Vec<&'a Change>)> {
    let causes: HashMap<_, _> =
        drifts.iter().filter(|it| it.cause != Cause::Git).map(|it| (it.key(), it.cause)).collect();
    found.rows().filter_map(move |(item, verdict)| {
        let cause = *causes.get(&item.key)?;
        Some((
            item,
            cause,
            if let Verdict::Differs(changes) = verdict { changes.in_cluster().collect() } else { Vec::new() },
        ))
    })
}

/// `ConfigMap shop/flags: /data/mode was changed by kubectl-edit`
fn describe(item: &Item, fields: &[&Change]) -> String {
    let field = |field: &&Change| {
        let what = match field.cause {
            _ if field.is_removed => "removed",
            Cause::Added => "added",
            _ => "changed",
        };
        let by = item.other_app.as_ref().map(|app| format!("the app {app}")).or(field.manager.clone());
        format!("{:.300} was {what}{}", field.path, by.map(|by| format!(" by {by}")).unwrap_or_default())
    };
    match fields {
        [] => format!("{} was deleted from the cluster", item.key),
        _ => format!("{}: {}", item.key, some_of(&fields.iter().map(field).collect::<Vec<_>>())),
    }
}

pub(super) fn some_of(names: &[String]) -> String {
    let (named, rest) = names.split_at(names.len().min(NAMED));
    format!("{}{}", named.join(", "), if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) })
}

fn rival(item: &Item, field: &Change) -> Option<Rival> {
    item.other_app.as_ref().map(|app| Rival::App(app.to_string())).or(field.manager.clone().map(Rival::Manager))
}

pub(super) fn warnings(found: &Comparison, drifts: &[Drift], is_undone: impl Fn(&Item) -> bool) -> Vec<Condition> {
    let lasting = in_cluster(found, drifts).filter(|(item, ..)| !is_undone(item));
    lasting.map(|(item, _, fields)| Condition::new(condition::DRIFT_WARNING, describe(item, &fields))).collect()
}

impl Worker {
    /// Also tells the backoff how the last heal turned out.
    pub(super) fn follow_drift(&mut self, site: &Site, found: &Comparison, drifts: &[Drift], pass: &mut Pass) {
        let (healed, now) = (self.operations.take_healed(), Timestamp::now());
        if self.drifts.is_none() && healed.is_empty() && drifts.iter().all(|drift| drift.cause == Cause::Git) {
            return;
        }
        let state = self.drifts.get_or_insert_default();
        let rules =
            Digest::of(&(&site.spec.ignore_differences, site.settings().customizations.digest, site.own.strict));
        if std::mem::replace(&mut state.rules, rules) != rules {
            state.fights.all().iter().for_each(|fight| self.backoff.forget(&fight.key));
            state.fights = Fights::default();
        }
        state.recorded.retain(|key, _| !healed.contains_key(key));
        let known = state.fights.all();
        state.note_rewrites(found, &healed, now);
        // After a restart, what the conditions tell of is on record already.
        let told = if self.has_compared { &[][..] } else { &pass.stored_status.conditions };
        let (is_syncing, is_held) = (self.operations.run.is_some(), crate::holds::in_force(&site.holds, now).is_some());
        state.note(found, drifts, Circumstances { is_syncing, is_held, told, now });
        for (item, verdict) in
            found.rows().filter(|(item, _)| healed.contains_key(&item.key) && item.withheld.is_none())
        {
            let settled = match verdict {
                Verdict::Synced | Verdict::Volatile => true,
                Verdict::Extra => matches!(&item.live, Observed::Present(live) if live.deleting),
                // Overwritten again already, which counts toward a fight.
                Verdict::Differs(changes) => {
                    healed[&item.key] && changes.in_cluster().all(|it| rival(item, it).is_some())
                }
                _ => false,
            };
            self.backoff.record(&item.key, settled && !state.fights.is_fought_over(&item.key), now);
        }
        if !state.fights.is_empty() {
            pass.wake_by_clock(state.age_fights(found, now));
            let started = state.fights.all().into_iter().filter(|new| !known.contains(new));
            started.for_each(|fight| site.chronicle_by("fight", &fight.info().with, &fight.message()));
        }
    }

    /// An Event, a log line, a metric and a timeline entry for each.
    pub(super) fn send_drift_records(&mut self, site: &Site) {
        let Some(state) = &mut self.drifts else { return };
        let mut records = std::mem::take(&mut state.unsent);
        self.drifts.take_if(|state| state.recorded.is_empty() && state.fights.is_empty());
        records.iter().for_each(|record| self.mailbox.figures.lock().count_drift(record.cause));
        if records.len() > RECORDS_A_PASS {
            let message = format!("{} more objects changed in the cluster", records.len() - RECORDS_A_PASS);
            records.splice(RECORDS_A_PASS.., [Record { cause: Cause::Live, actor: String::new(), message }]);
        }
        for Record { actor, message, .. } in records {
            site.engine
                .services
                .store
                .notify(&site.app, Notice { reason: "DriftDetected", message: &message, is_warning: true });
            site.chronicle_by("drift", &actor, &message);
        }
    }
}

struct Circumstances<'a> {
    is_syncing: bool,
    is_held: bool,
    /// The conditions that an earlier process has put on record.
    told: &'a [Condition],
    now: Timestamp,
}

impl Drifts {
    /// What differs right after it was applied, with nobody else's name on it, was rewritten on the way in.
    fn note_rewrites(&mut self, found: &Comparison, healed: &HashMap<ObjectKey, bool>, now: Timestamp) {
        for (item, verdict) in found.rows().filter(|(item, _)| healed.get(&item.key) == Some(&true)) {
            let Verdict::Differs(changes) = verdict else { continue };
            for field in changes.in_cluster().filter(|field| rival(item, field).is_none()) {
                self.fights.record(&item.key, Rival::Admission, &field.path, now);
                self.recorded.entry(item.key.clone()).or_default().insert(signature(item, Some(field)));
            }
        }
    }

    fn note(&mut self, found: &Comparison, drifts: &[Drift], circumstances: Circumstances<'_>) {
        let Circumstances { is_syncing, is_held, told, now } = circumstances;
        let mut earlier = std::mem::take(&mut self.recorded);
        for (item, cause, mut fields) in in_cluster(found, drifts) {
            // A sync may have deleted it to create it anew.
            if fields.is_empty() && is_syncing && !earlier.contains_key(&item.key) {
                continue;
            }
            let (known, is_missing) = (earlier.remove(&item.key), fields.is_empty());
            let is_old = told.iter().any(|old| old.message == describe(item, &fields));
            let all: HashSet<_> = fields
                .iter()
                .copied()
                .map(Some)
                .chain(is_missing.then_some(None))
                .map(|it| signature(item, it))
                .collect();
            let known = if is_old { all.clone() } else { known.unwrap_or_default() };
            if !all.is_subset(&known) {
                fields.retain(|field| !known.contains(&signature(item, Some(field))));
                // A hold invites edits, and nothing undoes them.
                let contested = fields.iter().filter(|_| !is_held && item.withheld.is_none());
                for (field, rival) in contested.filter_map(|field| Some((field, rival(item, field)?))) {
                    self.fights.record(&item.key, rival, &field.path, now);
                }
                let actor = fields.iter().find_map(|field| field.manager.clone()).unwrap_or_default();
                self.unsent.push(Record { cause, actor, message: describe(item, &fields) });
            }
            self.recorded.insert(item.key.clone(), all);
        }
    }

    fn age_fights(&mut self, found: &Comparison, now: Timestamp) -> Option<Timestamp> {
        let declared: HashMap<_, _> = found
            .rows()
            .filter(|(item, _)| item.target.is_some())
            .map(|(item, verdict)| (&item.key, verdict))
            .collect();
        self.fights.forget(|key| !declared.contains_key(key));
        let differs = |key: &ObjectKey, path: &str| matches!(declared.get(key), Some(Verdict::Differs(changes)) if changes.fields.iter().any(|it| it.path == path));
        self.fights.age(differs, now)
    }
}

/// With no field, of the object's being missing.
fn signature(item: &Item, field: Option<&Change>) -> Digest {
    Digest::of(&(&item.other_app, field.map(|field| (&field.path, &field.manager))))
}
