//! An operation from start to finish: attempts, retries, the timeout and termination.

mod checks;
mod history;
mod hooks;
mod ledger;
mod outage;
mod pass;
mod retry;
mod tasks;
mod wave;

use std::time::Duration;

pub use history::{record_history, record_match};
use jiff::{SignedDuration, Timestamp};
use ledger::Ledger;
use pass::{Pass, Scratch, Verdict};
use trueup_model::{AppSpec, Operation, OperationState, Phase, SyncResult};
use trueup_object::ObjectKey;

use crate::{Action, Item, Observed, Outcome, SyncOptions, after};

pub struct SyncView<'a> {
    pub items: &'a [Item],
    /// Finds hooks by the names that they were given, and the Namespace that `CreateNamespace=true` asks for.
    pub lookup: &'a dyn Fn(&ObjectKey) -> Observed,
    /// The destination namespace.
    pub namespace: &'a str,
    /// Why the project forbids that Namespace object.
    pub namespace_refusal: Option<&'a str>,
    /// Why nothing may be written now. The operation waits, but can still be terminated or time out.
    pub blocked: Option<&'a str>,
    pub deletion_approved: Option<Timestamp>,
    pub wave_delay: Option<Duration>,
    pub timeout: Option<Duration>,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Run these concurrently, record their outcomes, and step again.
    Act { actions: Vec<Action>, persist_first: bool },
    /// Persist the state, whose message says what is awaited. Step again on any change, or at this time.
    Wait { until: Option<Timestamp> },
    /// Persist the state and clear the app's operation.
    Finished,
}

#[derive(Clone, Debug)]
pub struct SyncRun {
    state: OperationState,
    options: SyncOptions,
    scratch: Scratch,
    /// The revision that is to be synced in its place.
    superseded_by: Option<String>,
    /// How far the clock has been set since the start, which stays as it is because hooks are named after it.
    clock_set_by: SignedDuration,
}

impl SyncRun {
    pub fn start(operation: Operation, spec: &AppSpec, now: Timestamp) -> Self {
        let sync_result = Some(empty_result(&operation, spec));
        Self::resume(OperationState { operation, sync_result, started_at: now.into(), ..OperationState::default() })
    }

    pub fn resume(state: OperationState) -> Self {
        let options = SyncOptions::parse(state.operation.sync.as_ref().map_or(&[], |sync| &sync.sync_options));
        Self { state, options, scratch: Scratch::default(), superseded_by: None, clock_set_by: SignedDuration::ZERO }
    }

    pub fn state(&self) -> &OperationState {
        &self.state
    }

    pub fn into_state(self) -> OperationState {
        self.state
    }

    /// The operation's own options, which need not be the spec's.
    pub fn options(&self) -> &SyncOptions {
        &self.options
    }

    /// The steps that follow stop the running hooks and end the operation. They work without items.
    pub fn terminate(&mut self) {
        if !self.state.phase.is_finished() {
            self.state.phase = Phase::Terminating;
        }
    }

    pub fn supersede(&mut self, revision: String) {
        self.superseded_by = Some(revision);
        self.terminate();
    }

    /// Opens each pass. Between two attempts it gives the time to wait for. Otherwise the state's `sync_result` then
    /// says which sources and revisions to render.
    pub fn retry_wait(&mut self, spec: &AppSpec, timeout: Option<Duration>, now: Timestamp) -> Option<Timestamp> {
        let deadline = self.enforce(timeout, now);
        // The process that ended the last attempt may have had a clock that was ahead.
        self.state.finished_at = self.state.finished_at.map(|ended| ended.min(now.into()));
        if let Some(due) = retry::due(&self.state) {
            if now < due {
                return earliest(Some(due), deadline);
            }
            retry::begin(&mut self.state);
            self.scratch = Scratch::default();
        }
        self.state.sync_result.get_or_insert_with(|| empty_result(&self.state.operation, spec));
        None
    }

    /// Stores what the requested revisions resolved to, one for each source, so that a resumed sync renders the same.
    pub fn pin(&mut self, revisions: &[String]) {
        let result = self.state.sync_result.get_or_insert_default();
        if result.sources.is_empty() {
            result.revision = revisions.first().cloned().unwrap_or_default();
        } else {
            result.revisions = revisions.to_vec();
        }
    }

    pub fn deadline(&self, timeout: Option<Duration>) -> Option<Timestamp> {
        let deadline = after(self.state.started_at.timestamp(), timeout?);
        Some(deadline.checked_add(self.clock_set_by).unwrap_or(deadline))
    }

    /// Keeps the timeout and the waits as long as they were meant to be, after the clock has been set.
    pub fn follow_clock(&mut self, jump: SignedDuration) {
        let shifted = |time: Option<Timestamp>| time.map(|time| time.checked_add(jump).unwrap_or(time));
        self.clock_set_by = self.clock_set_by.saturating_add(jump);
        self.state.finished_at = shifted(self.state.finished_at.map(|ended| ended.timestamp())).map(Into::into);
        self.scratch.written_at = shifted(self.scratch.written_at);
        self.scratch.unserved_since = shifted(self.scratch.unserved_since);
        self.scratch.patience.follow_clock(jump);
    }

    /// Says what the attempt waits for while it cannot be stepped.
    pub fn stall(&mut self, message: String) {
        self.state.message = message;
    }

    /// Ends the attempt for a reason outside the sync, such as a failed render. A retry may follow.
    pub fn abort(&mut self, message: String, now: Timestamp) {
        if !self.state.phase.is_finished() && retry::due(&self.state).is_none() {
            retry::end_attempt(&mut self.state, Phase::Error, message, now);
        }
    }

    pub fn step(&mut self, view: &SyncView<'_>) -> Step {
        let deadline = self.enforce(view.timeout, view.now);
        if !self.state.phase.is_finished() && retry::due(&self.state).is_none() {
            match self.attempt(view, deadline.is_some_and(|deadline| deadline <= view.now)) {
                Verdict::Act { actions, persist_first } => {
                    // The message of the last wait is no longer true, but is not worth a write of its own.
                    if persist_first && self.state.phase == Phase::Running {
                        self.state.message = "one or more tasks are running".to_owned();
                    }
                    return Step::Act { actions, persist_first };
                }
                Verdict::Wait { message, until } => {
                    self.state.message = message;
                    return Step::Wait { until: earliest(until, deadline.filter(|deadline| *deadline > view.now)) };
                }
                Verdict::End { phase, mut message } => {
                    // A manual sync's options are not the spec's, so no condition speaks of them.
                    if !self.options.unknown.is_empty() {
                        message = format!("{message} (unknown options ignored: {})", self.options.unknown.join(", "));
                    }
                    retry::end_attempt(&mut self.state, phase, message, view.now);
                }
            }
        }
        match retry::due(&self.state) {
            Some(due) => Step::Wait { until: earliest(Some(due), deadline) },
            None => Step::Finished,
        }
    }

    pub fn record(&mut self, outcomes: impl IntoIterator<Item = (Action, Outcome)>, now: Timestamp) {
        let mut outcomes = Vec::from_iter(outcomes);
        self.scratch.patience.sift(&mut outcomes, &self.state.operation, now);
        let mut ledger = Ledger::new(&mut self.state.sync_result.get_or_insert_default().resources);
        for (action, outcome) in outcomes {
            self.scratch.record(&action, &outcome, now);
            ledger.record(&action, outcome);
        }
    }

    fn attempt(&mut self, view: &SyncView<'_>, timed_out: bool) -> Verdict {
        let terminating = self.state.phase == Phase::Terminating;
        if let (Some(reason), false) = (view.blocked, terminating) {
            return Verdict::wait(reason.to_owned());
        }
        if let Some(pause) = self.scratch.patience.wait(view.now) {
            return pause;
        }
        let verdict = match Pass::new(&mut self.state, &self.options, &mut self.scratch, view) {
            None => Verdict::End { phase: Phase::Error, message: "the operation has no `sync` field".to_owned() },
            Some(pass) if timed_out => pass.terminate("Operation terminated, triggered by the sync timeout"),
            Some(pass) if terminating => match &self.superseded_by {
                Some(revision) => pass.terminate(&format!("Operation terminated, superseded by {revision}")),
                None => pass.terminate("Operation terminated"),
            },
            Some(pass) => pass.advance(),
        };
        if matches!(verdict, Verdict::Wait { .. }) {
            self.scratch.patience.restore();
        }
        verdict
    }

    /// Terminates an operation that is past its deadline, and returns that deadline.
    fn enforce(&mut self, timeout: Option<Duration>, now: Timestamp) -> Option<Timestamp> {
        let deadline = self.deadline(timeout)?;
        if deadline <= now {
            self.terminate();
        }
        Some(deadline)
    }
}

fn earliest(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

fn empty_result(operation: &Operation, spec: &AppSpec) -> SyncResult {
    let Some(sync) = &operation.sync else { return SyncResult::default() };
    let (source, sources) =
        if sync.all_sources().is_empty() { (&spec.source, &spec.sources) } else { (&sync.source, &sync.sources) };
    SyncResult {
        resources: Vec::new(),
        revision: sync.revision.clone(),
        revisions: sync.revisions.clone(),
        source: source.clone().filter(|_| sources.is_empty()),
        sources: sources.clone(),
        managed_namespace_metadata: spec.managed_namespace_metadata().cloned(),
    }
}
