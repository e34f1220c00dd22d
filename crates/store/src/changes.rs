//! Tells readers of each change to an Application.

use std::{sync::Arc, time::Duration};

use tokio::sync::broadcast;
use trueup_model::{AppKey, SyncState};

use crate::{News, Store, StoredApp};

/// How far a reader may fall behind.
pub(crate) const QUEUED: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppChange {
    Added,
    Modified,
    Deleted,
}

pub type AppChanges = broadcast::Receiver<(AppChange, Arc<StoredApp>)>;

impl Store {
    /// The apps as they are, and every change from then on.
    pub fn watch_apps(&self) -> (Vec<Arc<StoredApp>>, AppChanges) {
        let apps = self.0.apps.read();
        (apps.values().cloned().collect(), self.0.changes.subscribe())
    }

    /// Shows readers a `status.sync` whose write is put off, until the stored status changes. Says whether that is news.
    pub fn show_ahead(&self, base: &StoredApp, sync: Option<&SyncState>) -> bool {
        let is_news = self.set_ahead(base, sync);
        if is_news {
            self.spread(|| News::Ahead {
                app: base.key.clone(),
                version: base.version(),
                sync: sync.cloned().map(Box::new),
            });
        }
        is_news
    }

    pub(crate) fn set_ahead(&self, base: &StoredApp, sync: Option<&SyncState>) -> bool {
        let apps = self.0.apps.read();
        let latest = apps.get(&base.key).filter(|latest| latest.status_digest == base.status_digest);
        let Some(latest) = latest.filter(|latest| latest.document.set_ahead(sync)) else { return false };
        let _ = self.0.changes.send((AppChange::Modified, latest.clone()));
        true
    }

    /// Waits until `is_ready` accepts the app, or its absence. Says whether that came in time.
    pub async fn wait_for_app(
        &self,
        key: &AppKey,
        limit: Duration,
        is_ready: impl Fn(Option<&StoredApp>) -> bool,
    ) -> bool {
        let mut changes = self.0.changes.subscribe();
        let ready = async {
            while !is_ready(self.app(key).as_deref()) {
                while changes.recv().await.is_ok_and(|(_, app)| app.key != *key) {}
            }
        };
        tokio::time::timeout(limit, ready).await.is_ok()
    }
}
