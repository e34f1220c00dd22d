//! A push comes to every app of a repository, and changes nothing for one until its render has ended.

use std::sync::Arc;

use trueup_policy::Deployment;
use trueup_store::StoredApp;

use super::Worker;
use crate::site::Site;

impl Worker {
    /// Starts the render that a push calls for, in place of a whole pass, so that the app which the commit did change
    /// gets to its own sooner. Says whether it did; if not, the pass must run.
    pub(super) async fn only_start_render(&mut self, app: &Arc<StoredApp>) -> bool {
        let is_plain = self.desired.is_at_rest() && self.pin.is_none() && app.metadata.deletion_timestamp.is_none();
        if !is_plain || self.is_skipped(app) {
            return false;
        }
        let Some(pushed_at) = self.mailbox.take_push() else { return false };
        self.refresh_renders(pushed_at, false);
        let Ok(site) = Site::locate(&self.engine, app).await else { return false };
        let (Ok(()), Some(Ok(discovery))) = (site.check_spec(), site.live().discovery()) else { return false };
        let wanted = Deployment { sources: site.spec.all_sources(), revisions: &site.own.pin };
        self.desired.advance(&site, &discovery, &app.status(), wanted, &self.mailbox);
        self.desired.is_rendering()
    }
}
