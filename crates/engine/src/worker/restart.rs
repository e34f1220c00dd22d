//! After a restart every app needs a render before it can act. Those that show no need to act let the others go first.

use trueup_live::{KindState, Observation};
use trueup_model::{Status, SyncStatus};
use trueup_object::GroupKind;
use trueup_render::Patience;
use trueup_store::StoredApp;

use super::{Pass, Worker};
use crate::{report, site::Site};

/// None for an app that was not Synced, with this very spec, when it was last compared.
pub(super) fn patience(app: &StoredApp) -> Option<Patience> {
    let spec = app.spec.as_ref().ok().filter(|_| app.sync == SyncStatus::Synced)?;
    let stored = app.status().sync?;
    let revisions = if spec.has_multiple_sources() { stored.revisions.clone() } else { vec![stored.revision.clone()] };
    let mut unchanged = Status::default();
    report::set_sync(&mut unchanged, spec, SyncStatus::Synced, revisions.clone());
    (unchanged.sync == Some(stored)).then(|| Patience::new(revisions))
}

impl Worker {
    pub(super) fn hurry_if_needed(&mut self, site: &Site, pass: &Pass) {
        let is_asked =
            || self.refresh.is_some() || pass.app.operation.is_some() || pass.app.metadata.deletion_timestamp.is_some();
        if self.desired.is_patient() && (is_asked() || seems_drifted(site, &pass.stored_status)) {
            self.desired.hurry();
        }
    }
}

fn seems_drifted(site: &Site, status: &Status) -> bool {
    // Each object of a list wakes its app, which would look at all of them each time.
    let is_pending = |(_, state): &(GroupKind, KindState)| *state == KindState::Pending;
    if site.live().kinds_of(&site.instance).iter().any(is_pending) {
        return false;
    }
    status.resources.iter().filter(|entry| !entry.hook).any(|entry| match site.live().observe(&entry.key()) {
        Observation::Present(object) => {
            object.body.as_ref().is_some_and(|body| trueup_diff::seems_touched(&body.to_value()))
        }
        Observation::Absent => true,
        // It has lost the app's mark, unless it is of a kind that gets none.
        Observation::Unloaded => entry.key().group_kind() != GroupKind::CRD,
        Observation::Unknown(_) => false,
    })
}
