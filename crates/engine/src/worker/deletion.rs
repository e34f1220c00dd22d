//! Takes an app's objects along when the app is deleted, and then lets go of it.

use jiff::Timestamp;
use trueup_cluster::Discovery;
use trueup_live::Observation;
use trueup_model::{Condition, HealthStatus, condition, names};
use trueup_plan::{Deletion, DeletionStep, DeletionView, Observed, Role, is_our_finalizer};

use super::{Pass, Worker, order};
use crate::{
    background::Background,
    compare::{Comparison, Depth, compare},
    effects::Hands,
    report,
    site::{Obstacle, Site},
};

pub(super) struct Progress {
    steps: Deletion,
    /// The search for objects of kinds that nothing remembers.
    sweep: Option<Background<()>>,
}

impl Worker {
    /// `refused` is why the project does not let the app render.
    pub(super) async fn delete(
        &mut self,
        site: &Site,
        discovery: &Discovery,
        refused: Option<Obstacle>,
        pass: &mut Pass,
    ) -> Result<(), Obstacle> {
        if let Some(run) = &mut self.operations.run {
            run.sync.terminate();
            self.drive(site, discovery, pass).await;
        }
        let finalizers = &pass.app.metadata.finalizers;
        if self.operations.run.is_some() || !finalizers.iter().any(|name| is_our_finalizer(name)) {
            return Ok(());
        }
        if let Some(message) = order::dependants(site) {
            self.await_deletion(message.clone(), Some(Condition::new(condition::WAITING, message)), pass);
            return Ok(());
        }
        let render_error = refused.map(|obstacle| obstacle.messages().join("; "));
        let render_error =
            render_error.or_else(|| Some(self.desired.error()?.message.clone())).filter(|_| self.targets.is_none());
        let has_hooks =
            finalizers.iter().any(|name| is_our_finalizer(name) && !name.starts_with(names::RESOURCES_FINALIZER));
        if !self.has_swept(site) || (has_hooks && self.targets.is_none() && render_error.is_none()) {
            return Ok(());
        }
        let (cluster, targets) =
            (site.writer().map_err(Obstacle::Unavailable)?, self.targets.clone().unwrap_or_default());
        loop {
            let Some(mut comparison) = compare(site, discovery, &targets, Depth::HealthOnly, &mut self.memo).await
            else {
                return Ok(());
            };
            pass.wake_by(comparison.retry_at);
            if let Some(kind) = comparison.unlisted.first() {
                return Err(Obstacle::Unavailable(format!(
                    "the objects of kind {kind} cannot be listed, so they cannot be deleted"
                )));
            }
            spare_what_is_not_ours(site, &mut comparison);
            let Some(Progress { steps, .. }) = self.deletion.as_deref_mut() else { return Ok(()) };
            let step = steps.step(&DeletionView {
                items: &comparison.items,
                lookup: &|key| comparison.lookup(site, key),
                finalizers: &pass.app.metadata.finalizers,
                options: &site.options,
                app_uid: &self.uid,
                render_error: render_error.as_deref(),
                deleted_at: pass.app.metadata.deletion_timestamp.unwrap_or_default().timestamp(),
                deletion_approved: site.deletion_approved(),
                now: Timestamp::now(),
            });
            match step {
                DeletionStep::Act(actions) => {
                    let hands = Hands {
                        site,
                        cluster: &cluster,
                        discovery,
                        targets: &targets,
                        options: &site.options,
                        spares_held: false,
                    };
                    steps.record(hands.perform(actions).await, Timestamp::now());
                }
                DeletionStep::RemoveFinalizers(done) => {
                    pass.app.metadata.finalizers.retain(|name| !done.contains(name));
                    // The finalizers are all that a deletion remembers, so the next part waits until they are stored.
                    if !self.checkpoint(pass).await {
                        return Ok(());
                    }
                }
                DeletionStep::Wait { message, until } => {
                    let error = steps.error().map(|error| Condition::new(condition::DELETION_ERROR, error));
                    pass.wake_by_clock(until);
                    self.await_deletion(message, error, pass);
                    return Ok(());
                }
                DeletionStep::Done => return Ok(()),
            }
        }
    }

    fn await_deletion(&mut self, message: String, condition: Option<Condition>, pass: &mut Pass) {
        self.explain(&format!("deleting: {message}"));
        (pass.compared, pass.answers_any_refresh) = (true, true);
        report::set_conditions(&mut pass.app.status, condition.into_iter().collect(), Timestamp::now().into());
        report::set_health(&mut pass.app.status, HealthStatus::Progressing, message, Timestamp::now().into());
    }

    fn has_swept(&mut self, site: &Site) -> bool {
        let progress = self.deletion.get_or_insert_with(|| {
            let (destination, now) = (site.destination.clone(), std::time::Instant::now());
            let sweep = Background::spawn(&self.mailbox, async move { destination.live.sweep(now).await });
            Box::new(Progress { steps: Deletion::default(), sweep: Some(sweep) })
        });
        Background::finished(&mut progress.sweep);
        progress.sweep.is_none()
    }
}

/// An object that the app declares but never took over is somebody else's.
fn spare_what_is_not_ours(site: &Site, comparison: &mut Comparison) {
    for item in &mut comparison.items {
        let (Some(target), Observation::Present(object)) = (&item.target, site.live().observe(&item.key)) else {
            continue;
        };
        let is_ours = object.claim.as_ref().is_some_and(|claim| claim.app == site.instance && !claim.is_copy);
        if !is_ours || (object.has_owner && target.traits.role() != Role::Hook) {
            item.live = Observed::Absent;
        }
    }
}
