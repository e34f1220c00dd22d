//! One set's worker, and the order of a pass.

mod deletion;
mod generation;
mod holds;
mod members;
mod rollout;
mod status;
mod timing;
mod warnings;
mod writes;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream};
use generation::{Generation, Roster};
use holds::Holds;
use jiff::Timestamp;
use members::Members;
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;
use trueup_appset::status::{Failure, Stage};
use trueup_cluster::Resource;
use trueup_model::{AppKey, appset::SetSpec};
use trueup_share::Claim;
use trueup_store::{About, Config, Notice, Store, StoredSet, Subject};

use crate::{
    Fleet,
    mailbox::{Doubt, Findings, Mailbox},
};

const REFRESH: &str = "argocd.argoproj.io/application-set-refresh";
const ACTOR: &str = "applicationset-controller";
/// A larger change takes several passes, so that an edit or the deletion of the set can cut it short.
const WRITES_IN_A_PASS: usize = 64;
const WRITES_AT_ONCE: usize = 8;
const LONGEST_BACKOFF: Duration = Duration::from_secs(180);

pub(crate) async fn run(fleet: Fleet, key: AppKey, mailbox: Arc<Mailbox>, claim: Claim) {
    if claim.is_inherited() {
        claim.unless_ended(fleet.store().reload_set(&key)).await;
    }
    if let Some(set) = fleet.store().set(&key) {
        let worker = Worker::new(fleet.clone(), mailbox, &set);
        let work = worker.work(set, &claim).instrument(tracing::info_span!("set", set = %key));
        if claim.within_grace(AssertUnwindSafe(work).catch_unwind()).await.is_some_and(|ended| ended.is_err()) {
            tracing::error!(set = %key, "a set's worker failed, and will start again");
            claim.unless_ended(tokio::time::sleep(Duration::from_secs(10))).await;
        }
    }
    fleet.dismiss(&key);
}

struct Worker {
    fleet: Fleet,
    mailbox: Arc<Mailbox>,
    generation: Generation,
    members: Members,
    deletions: deletion::Deletions,
    rollout: rollout::Rollout,
    status: status::Writer,
    /// When the refresh annotation was first seen.
    refresh: Option<Instant>,
}

struct Pass {
    /// The newest version that this pass has seen or written.
    set: Arc<StoredSet>,
    config: Arc<Config>,
    holds: Holds,
    now: Timestamp,
    /// How generating and writing went. None while they are under way.
    outcome: Option<Result<(), Failure>>,
    is_confirmed: bool,
    wake_at: Option<Instant>,
}

impl Pass {
    fn wake_by(&mut self, time: Option<Instant>) {
        self.wake_at = self.wake_at.into_iter().chain(time).min();
    }

    fn wake_in(&mut self, wait: Duration) {
        self.wake_by(Instant::now().checked_add(wait));
    }

    fn may_write(&self) -> bool {
        !self.config.settings.sets.dry_run
    }
}

impl Worker {
    fn new(fleet: Fleet, mailbox: Arc<Mailbox>, set: &StoredSet) -> Self {
        let stored = set.status();
        mailbox.changed.lock().is_incomplete = true;
        mailbox.findings.send_replace(Arc::default());
        Self {
            fleet,
            mailbox,
            generation: Generation::default(),
            members: Members::default(),
            deletions: deletion::Deletions::default(),
            rollout: rollout::Rollout::new(&stored),
            status: status::Writer::new(stored.conditions),
            refresh: None,
        }
    }

    fn store(&self) -> &Store {
        self.fleet.store()
    }

    /// Until the set is gone, another has taken its name, or it goes to another replica.
    async fn work(mut self, first: Arc<StoredSet>, claim: &Claim) {
        let (key, uid) = (first.key.clone(), first.metadata.uid.clone());
        drop(first);
        while let Some(set) = self.store().set(&key).filter(|set| set.metadata.uid == uid && !claim.has_ended()) {
            let began = Instant::now();
            let wake_at = self.pass(set).await;
            self.mailbox.pass_times.observe(began.elapsed().as_secs_f64());
            // A pass looks at every app, so the more there are, the more changes it takes at a time.
            let rest = Duration::from_millis(10) + Duration::from_micros(100) * self.members.len().min(20_000) as u32;
            let changed = async {
                tokio::time::sleep_until(began + rest).await;
                self.mailbox.bell.notified().await;
            };
            tokio::select! {
                biased;
                () = self.generation.ended() => {}
                _ = claim.unless_ended(changed) => {}
                () = tokio::time::sleep_until(wake_at.unwrap_or(began).max(began + rest)), if wake_at.is_some() => {}
            }
        }
    }

    /// Returns when the next pass is due, if nothing happens before.
    async fn pass(&mut self, set: Arc<StoredSet>) -> Option<Instant> {
        let (config, now, version) = (self.fleet.0.engine.config(), Timestamp::now(), set.version());
        let holds = Holds::new(&set, &config, now);
        let pass = &mut Pass { set, config, holds, now, outcome: None, is_confirmed: false, wake_at: None };
        let changed = std::mem::take(&mut *self.mailbox.changed.lock());
        self.members.take_in(changed, self.fleet.store(), &pass.set);
        match self.readable_spec(&pass.set) {
            _ if pass.set.metadata.deletion_timestamp.is_some() => {
                self.generation = Generation::default();
                self.wind_up(pass).await;
            }
            Err(message) => {
                self.generation = Generation::default();
                pass.outcome = Some(Err(Failure { stage: Stage::Generators, message }));
                self.annotate(REFRESH, None, pass).await;
            }
            Ok(spec) => self.keep(&spec, pass).await,
        }
        let conditions = self.conditions(pass);
        self.mailbox.findings.send_replace(Arc::new(Findings {
            version,
            apps: self.members.owned(&pass.set).count(),
            reason: status::reason(&conditions),
            held_deletions: self.deletions.held(&pass.set),
            rollout: self.rollout.standing.clone(),
        }));
        let is_answer = pass.outcome.is_some() && self.refresh.is_some_and(|at| self.generation.has_run_since(at));
        if self.write_status(conditions, is_answer, pass).await && is_answer && self.annotate(REFRESH, None, pass).await
        {
            self.refresh = None;
        }
        pass.wake_at
    }

    fn readable_spec(&self, set: &StoredSet) -> Result<Arc<SetSpec>, String> {
        if !self.store().serves_namespace(&set.key.namespace) {
            return Err(format!(
                "application.namespaces does not include {}, where the apps would be",
                set.key.namespace
            ));
        }
        set.spec.clone()
    }

    async fn keep(&mut self, spec: &Arc<SetSpec>, pass: &mut Pass) {
        match (pass.set.metadata.annotation(REFRESH), self.refresh) {
            (Some(_), None) => self.mailbox.doubt(Doubt::All, *self.refresh.insert(Instant::now())),
            (None, _) => self.refresh = None,
            _ => {}
        }
        // A pass follows each generation before the next begins, so that a busy generator starves no rollout.
        if !self.take_in_generation(pass) {
            self.generation.start_if_due(&self.fleet, &self.mailbox, spec, pass);
        }
        match self.generation.outcome.clone() {
            None => {}
            Some(Err(error)) => pass.outcome = Some(Err(error.into())),
            Some(Ok(roster)) => self.enforce(spec, &roster, pass).await,
        }
        self.generation.start_if_due(&self.fleet, &self.mailbox, spec, pass);
    }

    async fn enforce(&mut self, spec: &SetSpec, roster: &Arc<Roster>, pass: &mut Pass) {
        self.members.examine(&self.fleet, spec, roster, pass).await;
        let Some(verdict) = self.judge_deletions(spec, roster, pass).await else { return };
        let mut outcome = self.write_apps(spec, roster, pass).await;
        if outcome == Some(Ok(())) {
            outcome = self.delete_apps(verdict, roster, pass).await;
        }
        let invalid = || Failure::of_many(Stage::Validation, roster.invalid.values()).map_or(Ok(()), Err);
        pass.outcome = outcome.map(|outcome| outcome.and_then(|()| invalid()));
        self.roll(spec, roster, pass).await;
    }

    /// Whether the API server has the set as this pass sees it. The watch may be behind: without this, an app that a
    /// deleted set has let go could be adopted again, and collected.
    async fn confirm(&self, pass: &mut Pass) -> bool {
        if !pass.is_confirmed {
            let found = self.store().fetch_set(&pass.set.key).await;
            pass.is_confirmed =
                found.is_ok_and(|found| found.is_some_and(|found| found.version() == pass.set.version()));
        }
        if !pass.is_confirmed {
            pass.wake_in(Duration::from_secs(2));
        }
        pass.is_confirmed
    }

    /// Says whether the set now has this value.
    async fn annotate(&self, name: &str, value: Option<&str>, pass: &mut Pass) -> bool {
        pass.set.metadata.annotation(name) == value
            || self.patch_set(serde_json::json!({"annotations": {name: value}}), pass).await
    }

    async fn patch_set(&self, metadata: Value, pass: &mut Pass) -> bool {
        match self.store().patch_set_metadata(&pass.set, metadata).await {
            Ok(set) => (pass.set, pass.is_confirmed) = (set, true),
            Err(error) => {
                if !error.is_conflict() && !error.is_not_found() {
                    tracing::warn!(%error, "cannot write the ApplicationSet");
                }
                pass.wake_in(Duration::from_secs(5));
                return false;
            }
        }
        true
    }

    fn tell(&self, set: &StoredSet, notice: Notice<'_>) {
        self.store().record(About::of(&Resource::APPLICATION_SETS, &set.metadata), None, notice);
    }

    fn note(&self, set: &StoredSet, kind: &str, message: &str) {
        tracing::info!(kind, "{message}");
        self.store().timeline().record(Subject::Set(&set.key), kind, ACTOR, message);
    }
}

/// The results are in the order of the writes.
async fn write_all<F: Future>(writes: Vec<F>) -> Vec<F::Output> {
    stream::iter(writes).buffered(WRITES_AT_ONCE).collect().await
}

/// After so many failures in a row.
fn backoff(failures: u32) -> Duration {
    Duration::from_secs(1 << failures.min(8)).min(LONGEST_BACKOFF)
}
