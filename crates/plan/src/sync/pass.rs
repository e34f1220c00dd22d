//! One look at a running attempt: what has finished, and what comes next.

use std::{collections::BTreeSet, rc::Rc};

use jiff::Timestamp;
use trueup_model::{
    HealthStatus, OperationState, Phase, ResourceResult, ResultCode, SyncOperation, SyncPhase, SyncResult, Time,
};

use super::{
    SyncView,
    ledger::{self, Ledger, has_failed, is_running, phase_of},
    outage::Patience,
    tasks::{self, Job, Scope, Stage, Task},
};
use crate::{
    Action, Observed, Outcome, SyncOptions, after,
    chores::Chores,
    view::{VIEW_LAG, waiting_for},
};

pub(super) const MISSING: &str = "the object is missing, it might have been deleted";

pub(super) enum Verdict {
    Act { actions: Vec<Action>, persist_first: bool },
    Wait { message: String, until: Option<Timestamp> },
    End { phase: Phase, message: String },
}

impl Verdict {
    pub(super) fn act(actions: Vec<Action>, persist_first: bool) -> Option<Self> {
        (!actions.is_empty()).then_some(Self::Act { actions, persist_first })
    }

    pub(super) fn wait(message: String) -> Self {
        Self::Wait { message, until: None }
    }
}

/// What an attempt remembers besides its state. Losing it costs a repeated request or a repeated wait.
#[derive(Clone, Debug, Default)]
pub(super) struct Scratch {
    pub(super) chores: Chores,
    pub(super) patience: Patience,
    prune_waves: BTreeSet<i32>,
    /// The stage of the last batch.
    pub(super) stage: Option<Stage>,
    pub(super) written_at: Option<Timestamp>,
    /// Since when the next batch has waited for its kind.
    pub(super) unserved_since: Option<Timestamp>,
}

impl Scratch {
    pub(super) fn record(&mut self, action: &Action, outcome: &Outcome, now: Timestamp) {
        self.chores.record(action, outcome);
        if action.reported_in.is_some() {
            (self.written_at, self.unserved_since) = (Some(now), None);
        }
    }
}

pub(super) struct Pass<'a> {
    pub(super) sync: &'a SyncOperation,
    pub(super) options: &'a SyncOptions,
    pub(super) started: Time,
    pub(super) attempt: i64,
    pub(super) manages_namespace: bool,
    pub(super) view: &'a SyncView<'a>,
    pub(super) ledger: Ledger<'a>,
    pub(super) scratch: &'a mut Scratch,
    /// In order. Shared, so that results can be written while the tasks are walked.
    pub(super) tasks: Rc<[Task<'a>]>,
    /// When an object that is absent stops being excused by [`VIEW_LAG`].
    pub(super) recheck_at: Option<Timestamp>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        state: &'a mut OperationState,
        options: &'a SyncOptions,
        scratch: &'a mut Scratch,
        view: &'a SyncView<'a>,
    ) -> Option<Self> {
        let (sync, started) = (state.operation.sync.as_ref()?, state.started_at);
        let SyncResult { resources, revision, managed_namespace_metadata, .. } =
            state.sync_result.get_or_insert_default();
        let tasks = tasks::ordered(view.items, &Scope { sync, options, revision, started }, &mut scratch.prune_waves);
        scratch.patience.has_hooks = tasks.iter().any(|task| task.job == Job::Hook);
        let mut ledger = Ledger::new(resources);
        for task in tasks.iter().filter(|task| task.key.namespace.is_empty()) {
            ledger.claim_cluster_scoped(&task.key, task.stage.phase, view.namespace);
        }
        let (attempt, manages_namespace) = (state.retry_count, managed_namespace_metadata.is_some());
        let tasks = tasks.into();
        Some(Self {
            sync,
            options,
            started,
            attempt,
            manages_namespace,
            view,
            ledger,
            scratch,
            tasks,
            recheck_at: None,
        })
    }

    pub(super) fn advance(mut self) -> Verdict {
        self.observe_hooks();
        if let Some(verdict) = self.check().or_else(|| self.ensure_namespace()) {
            return verdict;
        }
        if self.sync.dry_run {
            return self.dry_run();
        }
        let tasks = self.tasks.clone();
        let main = &tasks[..tasks.partition_point(|task| task.stage.phase != SyncPhase::SyncFail)];
        loop {
            let next = main.iter().find(|task| self.is_pending(task));
            let waiting = self.observe(awaited(main, next));
            if self.failure_stops(next) {
                return self.fail();
            }
            if let Some(message) = waiting {
                return Verdict::Wait { message, until: self.recheck_at };
            }
            let Some(next) = next else {
                return self.conclude(Phase::Succeeded, "successfully synced (all tasks run)".to_owned());
            };
            if let Some(verdict) = self.run_stage(next.stage) {
                return verdict;
            }
        }
    }

    pub(super) fn result(&self, task: &Task<'_>) -> Option<&ResourceResult> {
        self.ledger.get(&task.key, task.stage.phase)
    }

    pub(super) fn entry(&mut self, task: &Task<'_>) -> &mut ResourceResult {
        self.ledger.entry(&task.key, &task.item.api_version, task.stage.phase)
    }

    pub(super) fn is_pending(&self, task: &Task<'_>) -> bool {
        match self.result(task) {
            Some(result) => result.hook_phase.is_none(),
            None => !(self.options.apply_out_of_sync_only && task.job == Job::Apply && task.item.in_sync),
        }
    }

    pub(super) fn pending_in<'t>(&self, tasks: &'t [Task<'a>], stage: Stage) -> Vec<&'t Task<'a>> {
        let from = tasks.partition_point(|task| task.stage < stage);
        tasks[from..].iter().take_while(|task| task.stage == stage).filter(|task| self.is_pending(task)).collect()
    }

    /// Whether an object that we wrote, and that the view lacks, is really gone.
    pub(super) fn is_lost(&mut self) -> bool {
        let excused_until = self.scratch.written_at.map(|written| after(written, VIEW_LAG));
        self.recheck_at = excused_until.filter(|until| self.view.now < *until);
        self.recheck_at.is_none()
    }

    /// Settles what has turned Healthy or Degraded, and says what is still awaited.
    fn observe(&mut self, awaited: &[Task<'_>]) -> Option<String> {
        let (mut hooks, mut unhealthy, mut going) = (Vec::new(), Vec::new(), Vec::new());
        for task in awaited {
            let Some(result) = self.result(task) else { continue };
            let (running, pruned) = (is_running(result), result.status == Some(ResultCode::Pruned));
            let is_going = |live| self.scratch.chores.is_going(&task.key, live);
            match task.job {
                Job::Hook if running => hooks.push(&task.key),
                Job::Prune if pruned && task.item.live.present().is_some_and(is_going) => going.push(&task.key),
                Job::Apply if running && !self.settle_resource(task) => unhealthy.push(&task.key),
                _ => {}
            }
        }
        waiting_for("completion of hook", hooks)
            .or_else(|| waiting_for("healthy state of", unhealthy))
            .or_else(|| waiting_for("deletion of", going))
    }

    fn settle_resource(&mut self, task: &Task<'_>) -> bool {
        let (phase, message) = match &task.item.live {
            Observed::Present(live) => match &live.health {
                None => (Phase::Succeeded, ""),
                Some(health) if health.status == HealthStatus::Healthy => (Phase::Succeeded, &*health.message),
                Some(health) if health.status == HealthStatus::Degraded => (Phase::Failed, &*health.message),
                Some(_) => return false,
            },
            Observed::Absent | Observed::NotServed if self.is_lost() => (Phase::Error, MISSING),
            _ => return false,
        };
        ledger::settle(self.entry(task), phase, message);
        true
    }

    /// Any failure ends the attempt, but one to apply lets the rest of its own stage be applied first.
    fn failure_stops(&self, next: Option<&Task<'_>>) -> bool {
        let failures = self.ledger.all().iter().filter(|result| has_failed(result)).count();
        let beside_next = |task: &&Task<'_>| {
            next.is_some_and(|next| next.stage == task.stage && next.job != Job::Prune && task.job != Job::Prune)
        };
        let results_beside = self.tasks.iter().filter(beside_next).filter_map(|task| self.result(task));
        failures > results_beside.filter(|result| has_failed(result)).count()
    }

    /// Runs the SyncFail hooks, all waves without a pause, and ends the attempt.
    fn fail(mut self) -> Verdict {
        let before_sync_fail = |result: &ResourceResult| phase_of(result) != SyncPhase::SyncFail;
        let refused =
            |result: &ResourceResult| before_sync_fail(result) && result.status == Some(ResultCode::SyncFailed);
        let apply_failed = self.ledger.all().iter().any(refused);
        // A running hook may be waiting for the very object that was refused, so that must not hold up the alarm.
        if apply_failed || !self.ledger.hooks().any(|hook| before_sync_fail(hook) && is_running(hook)) {
            let tasks = self.tasks.clone();
            while let Some(next) = tasks.iter().find(|t| t.stage.phase == SyncPhase::SyncFail && self.is_pending(t)) {
                if let Some(verdict) = self.run_stage(next.stage) {
                    return verdict;
                }
            }
        }
        let summary = if apply_failed {
            "one or more objects failed to apply"
        } else {
            "one or more synchronization tasks completed unsuccessfully"
        };
        let mut message = format!("{summary}, reason: {}", self.ledger.reasons(before_sync_fail).unwrap_or_default());
        if let Some(reasons) = self.ledger.reasons(|result| !before_sync_fail(result)) {
            message = format!("{message}\none or more SyncFail hooks failed, reason: {reasons}");
        }
        self.conclude(Phase::Failed, message)
    }
}

/// The tasks that must be finished before `next` starts, or before the sync succeeds if nothing is left.
fn awaited<'t, 'a>(main: &'t [Task<'a>], next: Option<&Task<'_>>) -> &'t [Task<'a>] {
    match (next, main.first(), main.last()) {
        // Nothing is removed while its replacement may still be starting.
        (Some(next), ..) if next.job == Job::Prune => main,
        (Some(next), ..) => &main[..main.partition_point(|task| task.stage < next.stage)],
        // The last wave is not awaited, unless it has a hook and is not the only one.
        (None, Some(first), Some(last)) => {
            let has_hook = main.iter().any(|task| task.stage == last.stage && task.job == Job::Hook);
            if has_hook && first.stage != last.stage { main } else { &[] }
        }
        (None, ..) => &[],
    }
}
