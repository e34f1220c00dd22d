//! The heart of a pass: compare, report, decide, and sync.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;
use tracing::Instrument;
use trueup_cluster::Discovery;
use trueup_model::{
    Condition, HealthStatus, SyncStatus, condition,
    drift::{Action, Cause, Drift, Explanation, HoldInfo, State, Upcoming},
    names,
};
use trueup_plan::Item;
use trueup_policy::{Deployment, fight::Fight, hold::Placed};

use super::{Pass, Worker, brake, decide::Outcome, drift, holds, pin};
use crate::{
    compare::{Comparison, Depth, compare},
    inspect::Findings,
    report,
    site::{Obstacle, Site},
    targets::Targets,
};

impl Worker {
    pub(super) async fn reconcile(&mut self, pass: &mut Pass) {
        self.operations.catch_up(&self.engine.services.store, &pass.app).await;
        let outcome = match Site::locate(&self.engine, &pass.stored).await {
            Ok(site) => {
                let outcome = self.reconcile_at(&site, pass).await;
                self.send_drift_records(&site);
                self.release_abandoned_hooks(&site, pass).await;
                outcome
            }
            Err(obstacle) => {
                self.subscription = None;
                Err(obstacle)
            }
        };
        if let Err(obstacle) = outcome {
            self.report_obstacle(&obstacle, pass);
        }
        if !pass.sync_is_imminent {
            self.queued = None;
        }
    }

    async fn reconcile_at(&mut self, site: &Site, pass: &mut Pass) -> Result<(), Obstacle> {
        let (permitted, deleting) = (site.check_spec(), pass.app.metadata.deletion_timestamp.is_some());
        if !deleting {
            permitted.as_ref().map_err(|obstacle| Obstacle::InvalidSpec(obstacle.messages()))?;
        }
        self.subscribe(site, &pass.app.status);
        let Some(discovery) = site.live().discovery() else { return Ok(()) };
        let discovery =
            discovery.map_err(|error| Obstacle::Unavailable(format!("cluster {}: {error}", site.cluster.server)))?;
        if permitted.is_ok() {
            self.follow_sources(site, &discovery, pass);
        }
        if deleting {
            return self.delete(site, &discovery, permitted.err(), pass).await;
        }
        self.assess(site, &discovery, pass).await;
        let Some(run) = self.operations.run.as_ref().filter(|_| trueup_cluster::gate::is_open()) else { return Ok(()) };
        let span = tracing::info_span!(target: names::TRACED, "sync", app = %site.key(), origin = ?run.origin);
        if self.drive(site, &discovery, pass).instrument(span).await {
            // What comes next is the next pass's business, so that requests from outside get their turn.
            self.assess(site, &discovery, pass).await;
            if self.operations.run.as_ref().is_some_and(|run| run.is_new) {
                self.mailbox.wake();
            }
        }
        Ok(())
    }

    fn follow_sources(&mut self, site: &Site, discovery: &Discovery, pass: &mut Pass) {
        self.follow_pin(site, discovery, pass);
        let wanted = Deployment { sources: site.spec.all_sources(), revisions: &site.own.pin };
        if self.desired.advance(site, discovery, &pass.app.status, wanted, &self.mailbox) {
            self.memo.doubt();
        }
        pass.wake_by(self.desired.due());
        self.targets =
            self.desired.rendered().map(|rendered| Targets::fit(rendered, site, discovery, self.targets.as_ref()));
        self.subscribe(site, &pass.app.status);
        self.hurry_if_needed(site, pass);
    }

    /// Compares, fills the status in, and may set up an automated sync.
    async fn assess(&mut self, site: &Site, discovery: &Discovery, pass: &mut Pass) {
        pass.compared = false;
        let is_outdated = self.outdated_at.is_some_and(|at| !self.desired.was_tried_since(at));
        if is_outdated || (self.targets.is_none() && self.desired.error().is_none()) {
            return self.explain("waiting for the render");
        }
        let (began, targets) = (Instant::now(), self.targets.clone().unwrap_or_default());
        self.follow_baseline(site, discovery, pass);
        self.memo.baseline = self.baseline.measure();
        let Some(mut comparison) = compare(site, discovery, &targets, Depth::Diff, &mut self.memo).await else {
            return self.explain("waiting for the cluster's objects to be listed");
        };
        pass.wake_by(comparison.retry_at);
        let mut conditions = std::mem::take(&mut comparison.conditions);
        conditions
            .extend(self.desired.error().map(|error| Condition::new(condition::COMPARISON_ERROR, &error.message)));
        conditions.extend(site.warnings.iter().map(|warning| Condition::new(condition::SETTING_WARNING, warning)));
        let orphans = report::orphans(site, comparison.items.iter().map(|item| &item.key)).len();
        self.mailbox.figures.lock().orphans = site.tenant.rules.monitors_orphans().then_some(orphans as u32);
        conditions.extend(report::orphan_warning(site, orphans));
        self.fill_status(site, &targets, &comparison, pass);
        conditions.extend(pin::pinned(site));
        let all_holds: Vec<_> =
            site.holds.iter().chain(comparison.holds.iter().map(|it| &it.placed)).cloned().collect();
        conditions.extend(holds::conditions(&all_holds, pass));
        let mut explanation = match self.desired.error().filter(|_| self.targets.is_none()) {
            Some(error) => {
                let reason = format!("the app could not be rendered: {}", error.message);
                self.respond_unrendered(site, discovery, reason, pass).await
            }
            None => self.respond(site, discovery, &mut comparison, &mut conditions, pass).await,
        };
        explanation.holds = infos(&all_holds);
        explanation.pin = Some(site.own.pin.join(",")).filter(|pin| !pin.is_empty());
        let findings = Findings::new(self.targets.clone(), &comparison, explanation);
        self.memo.baseline = self.baseline.measure();
        let findings = findings.measured_against(self.baseline.measure(), self.baseline.is_awaited());
        *self.mailbox.findings.lock() = Some(Arc::new(findings));
        report::set_conditions(&mut pass.app.status, conditions, Timestamp::now().into());
        site.destination.comparison_times.observe(&site.key().namespace, began.elapsed());
        (pass.compared, self.has_compared) = (true, true);
    }

    /// A broken commit, stopped at a rollout's first step, must not switch self-heal off on the others.
    async fn respond_unrendered(
        &mut self,
        site: &Site,
        discovery: &Discovery,
        reason: String,
        pass: &mut Pass,
    ) -> Explanation {
        if !site.own.staged || self.operations.run.is_some() {
            return stuck(reason);
        }
        for (key, is_applied) in self.operations.take_healed() {
            self.backoff.record(&key, is_applied, Timestamp::now());
        }
        let Outcome { next, .. } = self.keep_behind(site, discovery, reason, &Comparison::default(), pass).await;
        Explanation { next, ..Explanation::default() }
    }

    /// Finds the cause of each difference, and settles what is done about them.
    async fn respond(
        &mut self,
        site: &Site,
        discovery: &Discovery,
        found: &mut Comparison,
        conditions: &mut Vec<Condition>,
        pass: &mut Pass,
    ) -> Explanation {
        let ruling = self.rule_on_deletions(site, found, pass);
        let drifts = drift::causes(found, self.memo.baseline.as_ref().map(|it| &*it.targets), &pass.stored_status);
        self.follow_drift(site, found, &drifts, pass);
        let pending: Vec<_> = drifts.iter().filter(|drift| is_automated(site, drift)).collect();
        pass.has_drifted = pending.iter().any(|drift| drift.cause != Cause::Git && !drift.held);
        self.follow_holds(site, discovery, found, &pending, pass);
        let Outcome { next, conditions: decided, is_acting } =
            self.decide(site, discovery, found, ruling.is_open, pass).await;
        if report::sync_status(&pass.app, found) == SyncStatus::Synced {
            self.settle_baseline(site, pass);
        } else if !is_acting && !drifts.is_empty() && self.memo.baseline.is_none() {
            self.order_baseline(site, pass);
        }
        let now = Timestamp::now();
        let is_undone =
            |item: &Item| is_acting && item.withheld.is_none() && self.backoff.waits_until(&item.key, now).is_none();
        let fights = self.drifts.as_ref().map(|drifts| drifts.fights.all()).unwrap_or_default();
        conditions.extend(decided);
        conditions.extend(drift::warnings(found, &drifts, is_undone));
        conditions.extend(fights.iter().map(|fight| Condition::new(condition::FIGHT_WARNING, fight.message())));
        conditions.extend(ruling.held.as_ref().map(|held| brake::warning(site, held)));
        let fights = fights.iter().map(Fight::info).collect();
        Explanation { resources: drifts, next, fights, held_deletions: ruling.held, ..Explanation::default() }
    }

    fn fill_status(&self, site: &Site, targets: &Targets, comparison: &Comparison, pass: &mut Pass) {
        let verdict = if self.desired.error().is_some() {
            SyncStatus::Unknown
        } else {
            report::sync_status(&pass.app, comparison)
        };
        let status = &mut pass.app.status;
        status.controller_namespace = site.engine.services.store.namespace().to_owned();
        report::set_health(status, report::health(site, comparison), String::new(), Timestamp::now().into());
        let Some(rendered) = self.desired.rendered() else {
            report::set_sync(status, &site.spec, verdict, self.desired.revisions());
            return report::set_resources_unknown(status);
        };
        report::set_sync(status, &site.spec, verdict, rendered.revisions());
        report::set_source_types(status, &site.spec, rendered);
        report::set_resources(status, site, comparison);
        report::set_summary(status, site, comparison, targets.has_applications());
        let traits = targets.list.iter().map(|target| target.planned.traits);
        if let Some(finalizers) = trueup_plan::hook_finalizers(&pass.app.metadata.finalizers, traits) {
            pass.app.metadata.finalizers = finalizers;
        }
    }

    fn report_obstacle(&mut self, obstacle: &Obstacle, pass: &mut Pass) {
        let (now, message) = (Timestamp::now().into(), obstacle.messages().join("; "));
        self.explain(&format!("not compared: {message}"));
        self.obstruct_run(message.clone(), matches!(obstacle, Obstacle::Unavailable(_)), pass);
        let all_holds = crate::holds::over(&self.engine.services.store, &self.engine.world(), &pass.stored);
        let explanation =
            Explanation { holds: infos(&all_holds), ..stuck(format!("the app cannot be compared: {message}")) };
        *self.mailbox.findings.lock() = Some(Arc::new(Findings::new(None, &Comparison::default(), explanation)));
        let mut conditions = obstacle.conditions();
        conditions.extend(holds::conditions(&all_holds, pass));
        if pass.app.metadata.deletion_timestamp.is_some() {
            match obstacle {
                // There is nothing left to delete the objects from.
                Obstacle::UnknownCluster(_) => {
                    pass.app.metadata.finalizers.retain(|name| !trueup_plan::is_our_finalizer(name))
                }
                _ => conditions.push(Condition::new(condition::DELETION_ERROR, message)),
            }
        }
        let status = &mut pass.app.status;
        report::set_sync(status, &pass.app.spec, SyncStatus::Unknown, Vec::new());
        report::set_health(status, HealthStatus::Unknown, String::new(), now);
        report::set_resources_unknown(status);
        report::set_conditions(status, conditions, now);
        (pass.compared, pass.answers_any_refresh) = (true, true);
    }
}

fn stuck(reason: String) -> Explanation {
    Explanation { next: Upcoming { action: Action::None, reason }, ..Explanation::default() }
}

fn infos(holds: &[Placed]) -> Vec<HoldInfo> {
    holds.iter().filter(|placed| placed.hold.is_on(Timestamp::now())).map(Placed::info).collect()
}

/// Whether automation would change the object, if nothing held it back.
fn is_automated(site: &Site, drift: &Drift) -> bool {
    site.automation().is_some_and(|policy| match drift.state {
        State::Extra => policy.prunes(),
        State::Changed | State::Missing => policy.heals() || matches!(drift.cause, Cause::Git | Cause::Both),
    })
}
