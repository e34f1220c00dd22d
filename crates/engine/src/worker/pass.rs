//! What lasts for one pass only.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use trueup_model::{Application, Status};
use trueup_store::StoredApp;

/// One pass's view of the app, and what it wants written.
pub(super) struct Pass {
    pub(super) began: Instant,
    pub(super) stored: Arc<StoredApp>,
    pub(super) stored_status: Status,
    /// With the status, finalizers and annotations that it should have.
    pub(super) app: Application,
    /// Whether the status reflects a comparison that is newer than the last operation.
    pub(super) compared: bool,
    /// The app cannot be compared, and a refresh has to make do with hearing so.
    pub(super) answers_any_refresh: bool,
    /// Whether what others have asked for was taken in. If not, a write could undo it.
    pub(super) may_write: bool,
    /// Whether a sync is about to start, which would outdate any write.
    pub(super) sync_is_imminent: bool,
    /// Whether a sync would undo a change that was made in the cluster. Like a heal, it then does not queue.
    pub(super) has_drifted: bool,
    pub(super) wake_at: Option<Instant>,
}

impl Pass {
    pub(super) fn new(stored: Arc<StoredApp>) -> Self {
        let stored_status = stored.status();
        let app = Application {
            metadata: stored.metadata.clone(),
            spec: stored.spec.as_deref().cloned().unwrap_or_default(),
            operation: stored.operation.as_deref().cloned(),
            status: stored_status.clone(),
        };
        Self {
            began: Instant::now(),
            stored,
            stored_status,
            app,
            compared: false,
            answers_any_refresh: false,
            may_write: false,
            sync_is_imminent: false,
            has_drifted: false,
            wake_at: None,
        }
    }

    pub(super) fn wake_by(&mut self, at: Option<Instant>) {
        self.wake_at = self.wake_at.into_iter().chain(at).min();
    }

    pub(super) fn wake_by_clock(&mut self, at: Option<Timestamp>) {
        // The wall clock may be set while we sleep.
        const LONGEST_SLEEP: Duration = Duration::from_secs(600);
        let wait = at.map(|at| Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default());
        self.wake_by(wait.map(|wait| Instant::now() + wait.min(LONGEST_SLEEP)));
    }
}
