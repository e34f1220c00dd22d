//! What the other replicas need to know about apps, and cannot read from the cluster. Losing it costs only time, or a
//! notification of an Event.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use trueup_model::{AppKey, SyncState};

use crate::{AppEvent, Store};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum News {
    /// The app's repositories may have moved.
    LookAgain(AppKey),
    /// See [`Store::show_ahead`].
    Ahead {
        app: AppKey,
        version: u64,
        sync: Option<Box<SyncState>>,
    },
    Event(Arc<AppEvent>),
}

impl Store {
    /// All that is spread from now on.
    pub fn news(&self) -> broadcast::Receiver<Arc<News>> {
        self.0.news.subscribe()
    }

    /// Costs a process that is alone nothing.
    pub fn spread(&self, news: impl FnOnce() -> News) {
        if self.0.news.receiver_count() > 0 {
            let _ = self.0.news.send(Arc::new(news()));
        }
    }

    /// Whether the app exists, and is outside this process's share.
    pub fn is_foreign(&self, key: &AppKey) -> bool {
        self.app(key).is_some_and(|app| !self.share().has(app.slot))
    }

    /// Takes in [`News::Ahead`]. Says whether that changes what is shown.
    pub fn hear_ahead(&self, key: &AppKey, version: u64, sync: Option<&SyncState>) -> bool {
        let base = self.app(key).filter(|app| app.version() == version && !self.share().has(app.slot));
        base.is_some_and(|base| self.set_ahead(&base, sync))
    }

    /// Takes in [`News::Event`].
    pub fn hear_event(&self, event: Arc<AppEvent>) {
        let _ = self.0.app_events.send(event);
    }
}
