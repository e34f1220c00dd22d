//! Drives an operation: steps it, and carries the steps out until it waits or ends.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use tracing::Instrument;
use trueup_cluster::Discovery;
use trueup_model::{
    Phase, names,
    own::{self, AppOptions},
};
use trueup_object::{GroupKind, ObjectKey};
use trueup_plan::{Action, Step, SyncRun, SyncView};
use trueup_policy::Trigger;
use trueup_render::Rendered;
use trueup_store::{Notice, Subject};

use super::{Pass, Worker, operations::Origin};
use crate::{
    compare::{Comparison, Depth, compare},
    effects::Hands,
    holds,
    site::Site,
};

/// A step that takes longer is announced in the status meanwhile.
const QUIET_STEP: Duration = Duration::from_secs(2);
const STALLED_RETRY: Duration = Duration::from_secs(5);

/// Why an operation cannot take its next step.
pub(super) enum Halt {
    /// Something that will wake the worker.
    Waiting,
    Obstacle {
        message: String,
        may_pass: bool,
    },
}

impl Halt {
    pub(super) fn refused(message: String) -> Self {
        Self::Obstacle { message, may_pass: false }
    }
}

impl Worker {
    /// Says whether anything was written to the cluster or the operation ended.
    pub(super) async fn drive(&mut self, site: &Site, discovery: &Discovery, pass: &mut Pass) -> bool {
        let mut acted = false;
        loop {
            match self.next_step(site, discovery, pass).await {
                Ok(Step::Act { actions, persist_first }) => {
                    if !self.act(site, discovery, actions, persist_first, pass).await {
                        break;
                    }
                    acted = true;
                }
                Ok(Step::Wait { until }) => break pass.wake_by_clock(until),
                Ok(Step::Finished) => {
                    self.send_drift_records(site);
                    break self.finish(pass);
                }
                Err(Halt::Waiting) => break,
                Err(Halt::Obstacle { message, may_pass }) => break self.obstruct_run(message, may_pass, pass),
            }
        }
        let Some(run) = &mut self.operations.run else { return true };
        run.turn = None;
        let reason = format!("the sync waits: {}", run.sync.state().message);
        self.explain(&reason);
        acted
    }

    async fn next_step(&mut self, site: &Site, discovery: &Discovery, pass: &mut Pass) -> Result<Step, Halt> {
        self.follow_clock();
        let (timeout, run) = (site.sync_timeout(), self.operations.run.as_mut().ok_or(Halt::Waiting)?);
        run.is_new = false;
        // It may be waiting for its render then.
        let deadline = run.sync.deadline(timeout);
        pass.wake_by_clock(deadline.filter(|deadline| *deadline > Timestamp::now()));
        let blocker = self.run_blocker(site).filter(|_| deadline.is_none_or(|deadline| deadline > Timestamp::now()));
        let run = self.operations.run.as_mut().ok_or(Halt::Waiting)?;
        if let Some(blocker) = blocker {
            run.sync.stall(blocker);
            return Err(Halt::Waiting);
        }
        if let Some(until) = run.sync.retry_wait(&site.spec, timeout, Timestamp::now()) {
            return Ok(Step::Wait { until: Some(until) });
        }
        let terminating = run.sync.state().phase == Phase::Terminating;
        if !terminating {
            site.writer().map_err(Halt::refused)?;
            self.get_render(site, discovery, &pass.app.status)?;
            self.subscribe(site, &pass.app.status);
        }
        let run = self.operations.run.as_mut().ok_or(Halt::Waiting)?;
        let targets = run.targets.clone().unwrap_or_default();
        let mut comparison =
            compare(site, discovery, &targets, Depth::Diff, &mut self.memo).await.ok_or(Halt::Waiting)?;
        if !comparison.blockers.is_empty() && !terminating {
            pass.wake_by(comparison.retry_at);
            return Err(Halt::Obstacle {
                message: format!("ComparisonError: {}", comparison.blockers.join("; ")),
                may_pass: true,
            });
        }
        if !terminating {
            self.withhold(site, &mut comparison, pass)?;
        }
        self.follow_clock();
        Ok(step(&mut self.operations.run.as_mut().ok_or(Halt::Waiting)?.sync, site, &comparison, pass))
    }

    /// Holds on objects and the brake bind automation, and not a person.
    fn withhold(&mut self, site: &Site, comparison: &mut Comparison, pass: &mut Pass) -> Result<(), Halt> {
        let run = self.operations.run.as_mut().ok_or(Halt::Waiting)?;
        let operation = &run.sync.state().operation;
        if !operation.initiated_by.automated {
            comparison.items.iter_mut().for_each(|item| item.withheld = None);
            return Ok(());
        }
        if !operation.sync.as_ref().is_some_and(|sync| sync.prune) {
            return Ok(());
        }
        // What this sync adds would otherwise release the brake after a crash.
        let size = pass.app.metadata.annotation(own::BRAKED_AT);
        run.owes_checkpoint |= size.is_some() && size != pass.stored.metadata.annotation(own::BRAKED_AT);
        let (options, is_heal) = (run.sync.options().clone(), run.origin == Origin::Heal);
        if self.brake_step(site, comparison, &options, pass) || is_heal { Ok(()) } else { Err(Halt::Waiting) }
    }

    /// Says whether the actions were carried out.
    async fn act(
        &mut self,
        site: &Site,
        discovery: &Discovery,
        actions: Vec<Action>,
        persist_first: bool,
        pass: &mut Pass,
    ) -> bool {
        let Some(run) = &mut self.operations.run else { return false };
        run.owes_checkpoint |= persist_first;
        let (targets, options, needs_checkpoint) =
            (run.targets.clone().unwrap_or_default(), run.sync.options().clone(), run.owes_checkpoint);
        let cluster = match site.writer() {
            Ok(cluster) => cluster,
            Err(message) => {
                self.obstruct_run(message, false, pass);
                return false;
            }
        };
        // Actions that are dropped come again with the next step.
        if needs_checkpoint && !self.checkpoint(pass).await {
            return false;
        }
        let Some(run) = &mut self.operations.run else { return false };
        (run.owes_checkpoint, run.acted_in) = (false, Some(run.sync.state().retry_count));
        let spares_held = run.sync.state().operation.initiated_by.automated;
        let hands = Hands { site, cluster: &cluster, discovery, targets: &targets, options: &options, spares_held };
        let span = tracing::info_span!(target: names::TRACED, "step", writes = actions.len());
        let first = actions.first().map(|action| action.key.clone()).unwrap_or_default();
        let others = if actions.len() > 1 { " and others" } else { "" };
        let mut work = std::pin::pin!(hands.perform(actions).instrument(span));
        let outcomes = match tokio::time::timeout(QUIET_STEP, &mut work).await {
            Ok(outcomes) => outcomes,
            Err(_) => {
                let message = format!("waiting for the API server, or an admission webhook, to take {first}{others}");
                self.operations.run.iter_mut().for_each(|run| run.sync.stall(message.clone()));
                tokio::join!(work, self.checkpoint(pass)).0
            }
        };
        self.operations.run.as_mut().map(|run| run.sync.record(outcomes, Timestamp::now())).is_some()
    }

    /// Ends the attempt, unless it is under way and the obstacle may pass: a retry would run its hooks again.
    pub(super) fn obstruct_run(&mut self, message: String, may_pass: bool, pass: &mut Pass) {
        self.follow_clock();
        let Some(run) = &mut self.operations.run else { return };
        let own_timeout = AppOptions::read(&pass.app.metadata, 0).sync_timeout;
        let (now, timeout) = (Timestamp::now(), own_timeout.or(self.engine.world().settings().controller.sync_timeout));
        run.is_new = false;
        if run.sync.retry_wait(&pass.app.spec, timeout, now).is_none() {
            let is_under_way = run.has_results() || run.acted_in == Some(run.sync.state().retry_count);
            if may_pass && is_under_way && run.sync.state().phase == Phase::Running {
                run.sync.stall(format!("waiting to go on: {message}"));
                return pass.wake_by(Some(Instant::now() + STALLED_RETRY));
            }
            run.sync.abort(message, now);
        }
        if run.sync.state().phase.is_finished() {
            return self.finish(pass);
        }
        pass.wake_by_clock(run.sync.retry_wait(&pass.app.spec, timeout, now).or(Some(now)));
    }

    fn finish(&mut self, pass: &mut Pass) {
        let known = self.desired.rendered().map(Rendered::revisions);
        let Some((origin, took)) = self.operations.run.as_ref().map(|run| (run.origin, run.began.elapsed())) else {
            return;
        };
        let Some(state) = self.operations.end(&mut pass.app) else { return };
        self.mailbox.figures.lock().count_sync(state, took);
        if origin == Origin::Heal && state.phase == Phase::Succeeded {
            self.engine.heal_times.observe(took.as_secs_f64());
        }
        let revisions = state.sync_result.as_ref().map_or(&[][..], |result| result.all_revisions());
        if origin != Origin::Heal && known.as_deref() != Some(revisions) {
            self.desired.look_again(*self.outdated_at.insert(Instant::now()));
            self.mailbox.wake();
            // Times are to the second, and readers must see that the health is from before the sync.
            let before = state.finished_at.and_then(|end| end.timestamp().checked_sub(Duration::from_secs(1)).ok());
            pass.app.status.reconciled_at = pass.app.status.reconciled_at.min(before.map(Into::into));
        }
        let is_partial = state.operation.sync.as_ref().is_some_and(|sync| !sync.resources.is_empty());
        let what =
            format!("{} operation to {}", if is_partial { "Partial sync" } else { "Sync" }, revisions.join(", "));
        let succeeded = state.phase == Phase::Succeeded;
        let message = if succeeded { format!("{what} succeeded") } else { format!("{what} failed: {}", state.message) };
        tracing::info!(automated = state.operation.initiated_by.automated, "{message}");
        let (store, by) = (&self.engine.services.store, &state.operation.initiated_by.username);
        store.notify(&pass.stored, Notice { reason: "OperationCompleted", message: &message, is_warning: !succeeded });
        store.timeline().record(
            Subject::App(&pass.stored.key),
            "sync",
            if by.is_empty() { "trueup" } else { by },
            &message,
        );
        self.writer.owe_reconciled_at();
        pass.compared = false;
    }
}

fn step(sync: &mut SyncRun, site: &Site, comparison: &Comparison, pass: &mut Pass) -> Step {
    let (settings, state, now) = (&site.settings().controller, sync.state(), Timestamp::now());
    let under_way = state.sync_result.as_ref().is_some_and(|result| !result.resources.is_empty());
    let trigger = Trigger {
        manual: !state.operation.initiated_by.automated,
        started_at: (under_way || state.retry_count > 0).then(|| state.started_at.timestamp()),
    };
    let window = site.tenant.rules.windows(&site.placement(), trigger, now);
    pass.wake_by_clock(window.changes_at);
    let hold =
        holds::latest(&site.engine, site.key()).filter(|_| !trigger.manual).map(|hold| format!("waiting, as {hold}"));
    sync.step(&SyncView {
        items: &comparison.items,
        lookup: &|key| comparison.lookup(site, key),
        namespace: site.namespace(),
        namespace_refusal: site.refusal(&ObjectKey::of_kind(&GroupKind::NAMESPACE, "", site.namespace())).as_deref(),
        blocked: hold.as_deref().or(window.blocked.as_deref()),
        deletion_approved: site.deletion_approved(),
        wave_delay: settings.wave_delay,
        timeout: site.sync_timeout(),
        now,
    })
}
