//! Asks the policy what an app is to do next, and sets that up. `sync` then runs it, in the same pass.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;
use trueup_cluster::Discovery;
use trueup_model::{
    Condition, Operation, Phase, SyncStatus, condition,
    drift::{Action, Upcoming},
};
use trueup_policy::{Decision, Deployment, Next, Trigger, WindowVerdict, auto_sync, stay_behind};
use trueup_render::Rendered;
use trueup_store::Notice;

use super::{
    Pass, Worker,
    operations::{Origin, Run},
};
use crate::{
    background::Background,
    compare::{Comparison, Depth, Verdict, compare},
    report,
    site::Site,
    targets::Targets,
};

pub(super) struct Outcome {
    pub(super) next: Upcoming,
    pub(super) conditions: Vec<Condition>,
    /// Whether what has drifted is being applied, or about to be.
    pub(super) is_acting: bool,
}

impl Outcome {
    pub(super) fn new(action: Action, reason: impl Into<String>, is_acting: bool) -> Self {
        Self { next: Upcoming { action, reason: reason.into() }, conditions: Vec::new(), is_acting }
    }
}

/// A render, and what a comparison with it found.
struct Subject<'a> {
    deployment: Deployment<'a>,
    targets: &'a Arc<Targets>,
    found: &'a Comparison,
}

impl Worker {
    /// With `brake_is_open`, the brake has not made up its mind about a namespace yet.
    pub(super) async fn decide(
        &mut self,
        site: &Site,
        discovery: &Discovery,
        found: &Comparison,
        brake_is_open: bool,
        pass: &mut Pass,
    ) -> Outcome {
        self.outdated_at.take_if(|at| self.desired.succeeded_since(*at));
        if self.operations.run.is_some() {
            self.supersede(site, pass);
            return self.under_way(site);
        }
        let (Some(targets), Some(rendered), None) = (self.targets.clone(), self.desired.rendered(), self.outdated_at)
        else {
            return Outcome::new(Action::None, "the app could not be compared with its latest revision", false);
        };
        let revisions = rendered.revisions();
        let deployment = Deployment { sources: site.spec.all_sources(), revisions: &revisions };
        let decision =
            self.ask(site, &Subject { deployment, targets: &targets, found }, pass, |found, worker, pass| {
                auto_sync(&pass.app, found, &worker.backoff, Timestamp::now())
            });
        let is_staged = site.own.staged && site.spec.automated().is_none();
        let blocker = match decision.next {
            Next::Sync(_) if brake_is_open => {
                return Outcome::new(Action::Sync, "looking into a namespace first", true);
            }
            Next::Sync(_) => self.blocker(site, &revisions),
            // After a sync of a few objects by hand, a heal would deploy the rest of their revision.
            Next::Heal(_) if !Deployment::last(&pass.app.status).is_some_and(|last| last.is(&deployment)) => {
                self.blocker(site, &revisions)
            }
            _ => None,
        };
        let staging = is_staged.then(|| "the rollout of its ApplicationSet starts its syncs".to_owned());
        let Some(reason) = blocker.clone().or(staging) else {
            let render = self.desired.rendered().cloned().map(|rendered| (rendered, targets));
            return self.carry_out(site, decision, render, found, pass);
        };
        if report::sync_status(&pass.app, found) == SyncStatus::Synced {
            return self.carry_out(site, Decision::nothing("the app is synced"), None, found, pass);
        }
        let mut outcome = self.keep_behind(site, discovery, reason, found, pass).await;
        outcome.conditions.extend(blocker.map(|blocker| Condition::new(condition::WAITING, blocker)));
        outcome
    }

    /// Self-heal goes on, at the last synced revision.
    pub(super) async fn keep_behind(
        &mut self,
        site: &Site,
        discovery: &Discovery,
        reason: String,
        head: &Comparison,
        pass: &mut Pass,
    ) -> Outcome {
        let status = pass.app.status.clone();
        let deployment = Deployment::healable(&status).filter(|_| site.automation().is_some());
        if deployment.is_some() {
            self.order_baseline(site, pass);
        }
        let render = deployment.and(self.baseline.exact()).map(|known| (known.rendered.clone(), known.targets.clone()));
        let mut found = match &render {
            Some((_, targets)) => compare(site, discovery, targets, Depth::Diff, &mut self.memo).await,
            None => None,
        };
        found.take_if(|found| !found.blockers.is_empty());
        found.iter_mut().for_each(|found| found.prune_only_as(head));
        let (Some(deployment), Some((_, targets)), Some(found)) = (deployment, &render, &found) else {
            let decision = stay_behind(&pass.app, reason, None, &self.backoff, Timestamp::now());
            return self.carry_out(site, decision, None, head, pass);
        };
        let decision = self.ask(site, &Subject { deployment, targets, found }, pass, |found, worker, pass| {
            stay_behind(&pass.app, reason, Some(found), &worker.backoff, Timestamp::now())
        });
        self.carry_out(site, decision, render, found, pass)
    }

    fn ask(
        &self,
        site: &Site,
        &Subject { deployment, targets, found }: &Subject<'_>,
        pass: &mut Pass,
        policy: impl FnOnce(&trueup_policy::Comparison<'_>, &Self, &Pass) -> Decision,
    ) -> Decision {
        let (now, status) = (Timestamp::now(), report::sync_status(&pass.app, found));
        let window = match status {
            SyncStatus::OutOfSync => site.tenant.rules.windows(&site.placement(), Trigger::default(), now),
            _ => WindowVerdict::default(),
        };
        pass.wake_by_clock(window.changes_at.filter(|_| window.blocked.is_some()));
        let found = trueup_policy::Comparison {
            status,
            deployment,
            declared: targets.list.iter().filter(|target| target.is_resource()).count(),
            differences: &report::differences(site, found),
            window: &window,
            hold: site.hold(now),
        };
        policy(&found, self, pass)
    }

    fn carry_out(
        &mut self,
        site: &Site,
        Decision { next, reason, error, recheck_at }: Decision,
        render: Option<(Rendered, Arc<Targets>)>,
        found: &Comparison,
        pass: &mut Pass,
    ) -> Outcome {
        pass.wake_by_clock(recheck_at);
        let (action, start) = match next {
            Next::Sync(operation) => (Action::Sync, Some((operation, Origin::Automated))),
            Next::Heal(operation) => (Action::Heal, Some((operation, Origin::Heal))),
            Next::Wait { .. } => (Action::Wait, None),
            Next::Nothing => (Action::None, None),
        };
        let is_acting = start.is_some();
        match start.zip(render).filter(|_| self.operations.may_start()) {
            Some(((operation, origin), render)) => self.start(site, (operation, origin), render, &reason, pass),
            None => self.explain(&reason),
        }
        for (item, verdict) in found.rows().filter(|_| self.operations.run.is_some()) {
            if let Verdict::Differs(changes) = verdict {
                tracing::debug!(object = %item.key, fields = ?changes.fields, "differs");
            }
        }
        let conditions = Vec::from_iter(error.map(|message| Condition::new(condition::SYNC_ERROR, message)));
        Outcome { conditions, ..Outcome::new(action, reason, is_acting) }
    }

    fn start(
        &mut self,
        site: &Site,
        (operation, origin): (Operation, Origin),
        (rendered, targets): (Rendered, Arc<Targets>),
        reason: &str,
        pass: &mut Pass,
    ) {
        let turn = Background::finished(&mut self.queued);
        if origin == Origin::Automated && turn.is_none() && !pass.has_drifted {
            self.queued.get_or_insert_with(|| Background::spawn(&self.mailbox, site.engine.schedule.turn()));
            pass.sync_is_imminent = true;
            return self.explain("waiting for a turn to sync");
        }
        self.explain(&format!("{}: {reason}", if origin == Origin::Heal { "healing" } else { "syncing" }));
        // A heal is over at once, and the Event of its end tells it all.
        if let (Origin::Automated, Some(sync)) = (origin, &operation.sync) {
            let message = format!("Initiated automated sync to '{}'", sync.all_revisions().join(", "));
            let notice = Notice { reason: "OperationStarted", message: &message, is_warning: false };
            site.engine.services.store.notify(&pass.stored, notice);
        }
        self.follow_clock();
        let mut run = Run::automated(operation, origin, &site.spec, Some(rendered), Some(targets), turn);
        run.began = pass.began;
        self.operations.start(run);
    }

    fn under_way(&mut self, site: &Site) -> Outcome {
        if let Some(blocker) = self.run_blocker(site) {
            let conditions = vec![Condition::new(condition::WAITING, &blocker)];
            return Outcome { conditions, ..Outcome::new(Action::Wait, blocker, false) };
        }
        let Some(run) = &self.operations.run else { return Outcome::new(Action::None, "", false) };
        let (state, is_heal) = (run.sync.state(), run.origin == Origin::Heal);
        if let Some(hold) = site.hold(Timestamp::now()).filter(|_| state.operation.initiated_by.automated) {
            return Outcome::new(Action::Wait, hold.to_string(), false);
        }
        let reason =
            ["an operation is in progress", &state.message].join(if state.message.is_empty() { "" } else { ": " });
        Outcome::new(if is_heal { Action::Heal } else { Action::Sync }, reason, is_heal || run.is_new)
    }

    /// Ends an automated sync that a pin or, if the app asks for that, a newer commit has overtaken.
    fn supersede(&mut self, site: &Site, pass: &mut Pass) {
        let is_asked = site.own.supersede || !site.own.pin.is_empty();
        let is_free = is_asked && site.spec.automated().is_some() && site.hold(Timestamp::now()).is_none();
        let (Some(run), Some(head), true) = (&mut self.operations.run, self.desired.rendered(), is_free) else {
            return;
        };
        let (state, revisions) = (run.sync.state(), head.revisions());
        let running = state.sync_result.as_ref().map_or(&[][..], |result| result.all_revisions());
        let is_other = !running.is_empty()
            && running != revisions
            && run.rendered.as_ref().is_none_or(|it| it.digest != head.digest);
        if !(is_other && state.operation.initiated_by.automated && state.phase == Phase::Running) {
            return run.doubted_at = None;
        }
        // A retry may have taken a commit that we have not heard of yet.
        let Some(doubted_at) = run.doubted_at else {
            self.desired.look_again(*run.doubted_at.insert(Instant::now()));
            return pass.wake_by(self.desired.due());
        };
        if self.desired.succeeded_since(doubted_at) && self.blocker(site, &revisions).is_none() {
            self.operations.run.iter_mut().for_each(|run| run.sync.supersede(revisions.join(", ")));
        }
    }
}
