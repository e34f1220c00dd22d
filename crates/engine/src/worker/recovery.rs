//! Clears up after what the app had no part in: a clock that was set, and an attempt that was ended from outside.

use std::time::Duration;

use tokio::time::Instant;
use trueup_cluster::gate;
use trueup_model::{OperationState, Phase};
use trueup_object::Digest;
use trueup_plan::Traits;
use trueup_policy::HealBackoff;

use super::{Pass, Worker};
use crate::{effects::Hands, site::Site, targets::Targets};

const RETRY: Duration = Duration::from_secs(10);

impl Worker {
    /// What was timed by the old clock would last as much too long, or end as much too soon. A pass may be long, so
    /// this is called again wherever an operation is about to read the time.
    pub(super) fn follow_clock(&mut self) {
        let Some(jump) = self.clock.jump() else { return };
        (self.backoff, self.deletion) = (HealBackoff::default(), None);
        self.drifts.iter_mut().for_each(|drifts| drifts.fights.forget(|_| true));
        self.operations.run.iter_mut().for_each(|run| run.sync.follow_clock(jump));
    }

    /// An attempt that cannot be stepped cannot let go of its hooks either, and they could then never be deleted.
    pub(super) async fn release_abandoned_hooks(&mut self, site: &Site, pass: &mut Pass) {
        let Some(stored) = pass.stored_status.operation_state.as_ref().and_then(abandoned) else { return };
        let is_over = self.operations.run.as_ref().is_none_or(|run| abandoned(run.sync.state()) == Some(stored));
        if !is_over || pass.app.metadata.deletion_timestamp.is_some() || !gate::is_open() {
            return;
        }
        let (Some(Ok(discovery)), Ok(cluster)) = (site.live().discovery(), site.writer()) else { return };
        let tracked = site.live().tracked_by(&site.instance);
        let subject = Digest::of(&(stored, tracked.len()));
        if self.released == subject {
            return;
        }
        let (targets, options) = (&Targets::default(), &site.options);
        let hands = Hands { site, cluster: &cluster, discovery: &discovery, targets, options, spares_held: false };
        for hook in tracked {
            let is_held = hook.body.as_ref().is_some_and(|body| Traits::of(&body.to_value()).has_hook_finalizer());
            if is_held && let Err(error) = hands.remove_hook_finalizer(&hook.key, &hook.uid).await {
                // The answer may quote the object, which may be a Secret.
                tracing::warn!(object = %hook.key, code = error.code(), "cannot remove a hook's finalizer");
                return pass.wake_by(Some(Instant::now() + RETRY));
            }
        }
        self.released = subject;
    }
}

/// Names the last attempt, if it has ended in an error or another is to follow.
fn abandoned(state: &OperationState) -> Option<Digest> {
    let is_over = state.phase == Phase::Error || (state.phase == Phase::Running && state.finished_at.is_some());
    is_over.then(|| Digest::of(&(state.started_at, state.retry_count, state.phase == Phase::Error)))
}
