//! Follows the store, and hands what concerns a subscribed app in this process's share to its worker.

use std::{collections::HashMap, sync::Arc};

use tokio::{
    sync::{broadcast::error::RecvError, mpsc},
    task::JoinSet,
};
use trueup_model::AppKey;
use trueup_object::Digest;
use trueup_store::{AppChange, AppEvent, Config, StoredApp};

use crate::{
    Shared,
    settings::Settings,
    subscriptions,
    worker::{self, News},
};

/// A worker that falls further behind misses passing states, but never the latest.
const INBOX: usize = 64;

struct Dispatcher {
    shared: Arc<Shared>,
    config: Arc<Config>,
    /// With the UID of the app.
    inboxes: HashMap<AppKey, (String, mpsc::Sender<News>)>,
    workers: JoinSet<AppKey>,
}

/// Listens from the call on, so that the engine's first Events are heard however late the task starts.
pub(crate) fn start(shared: Arc<Shared>) -> impl Future<Output = ()> {
    let store = shared.store();
    let (mut configs, (_, mut changes), mut events) = (store.config(), store.watch_apps(), store.app_events());
    let mut share = store.share().view();
    let mut dispatcher =
        Dispatcher { shared, config: Arc::default(), inboxes: HashMap::new(), workers: JoinSet::new() };
    async move {
        dispatcher.configure(configs.borrow_and_update().clone());
        loop {
            tokio::select! {
                biased;
                Ok(()) = configs.changed() => dispatcher.configure(configs.borrow_and_update().clone()),
                Ok(()) = share.changed() => dispatcher.tell_all(),
                change = changes.recv() => match change {
                    Ok((AppChange::Deleted, app)) => dispatcher.forget(&app),
                    Ok((_, app)) => dispatcher.tell(app, None),
                    Err(RecvError::Lagged(_)) => dispatcher.tell_all(),
                    Err(RecvError::Closed) => return,
                },
                event = events.recv() => match event {
                    Ok(event) => dispatcher.hear(event),
                    Err(error) => tracing::warn!(%error, "notifications have missed Events"),
                },
                Some(ended) = dispatcher.workers.join_next() => match ended {
                    Ok(app) => dispatcher.replace(&app),
                    Err(error) => {
                        tracing::error!(%error, "the notifications of an app have failed, and start again at its next change");
                        dispatcher.inboxes.retain(|_, (_, inbox)| !inbox.is_closed());
                    }
                },
            }
        }
    }
}

impl Dispatcher {
    fn configure(&mut self, config: Arc<Config>) {
        let inputs = |config: &Config| Digest::of(&(config.notifications.digest, &config.settings.access.url));
        let before = std::mem::replace(&mut self.config, config.clone());
        let has_new_settings = inputs(&before) != inputs(&config);
        if has_new_settings {
            let settings = Settings::of(&config);
            for problem in &settings.problems {
                tracing::warn!(%problem, "a notification setting is not in force");
            }
            self.shared.settings.send_replace(settings.into());
        }
        if has_new_settings || before.versions.get("AppProject") != config.versions.get("AppProject") {
            self.tell_all();
        }
    }

    fn tell_all(&mut self) {
        let store = self.shared.store().clone();
        self.inboxes.retain(|key, _| store.app(key).is_some());
        store.apps().into_iter().for_each(|app| self.tell(app, None));
    }

    fn hear(&mut self, event: Arc<AppEvent>) {
        // A trigger on our own complaints could feed itself.
        if let Some(app) = self.shared.store().app(&event.app).filter(|_| event.reason != worker::FAILED) {
            self.tell(app, Some(event));
        }
    }

    /// The worker delivers what it has, and ends.
    fn forget(&mut self, app: &StoredApp) {
        if self.inboxes.get(&app.key).is_some_and(|(uid, _)| *uid == app.metadata.uid) {
            self.inboxes.remove(&app.key);
        }
    }

    /// For a worker that has ended. Its slot may have come back meanwhile.
    fn replace(&mut self, key: &AppKey) {
        if self.inboxes.get(key).is_some_and(|(_, inbox)| inbox.is_closed()) {
            self.inboxes.remove(key);
            self.shared.store().app(key).into_iter().for_each(|app| self.tell(app, None));
        }
    }

    fn tell(&mut self, app: Arc<StoredApp>, event: Option<Arc<AppEvent>>) {
        if self.inboxes.get(&app.key).is_none_or(|(uid, _)| *uid != app.metadata.uid) {
            let project = self.config.projects.get(&*app.project()).and_then(|project| project.as_ref().ok());
            let project = project.map(|project| &project.metadata);
            if !subscriptions::may_exist(&app.metadata, project, &self.shared.settings()) {
                return;
            }
            let Some(claim) = self.shared.store().share().claim(app.slot) else { return };
            let (inbox, news) = mpsc::channel(INBOX);
            self.workers.spawn(worker::run(self.shared.clone(), app.clone(), news, claim));
            self.inboxes.insert(app.key.clone(), (app.metadata.uid.clone(), inbox));
        }
        let Some((_, inbox)) = self.inboxes.get(&app.key) else { return };
        if let Err(News { event: Some(event), .. }) =
            inbox.try_send(News { app, event }).map_err(|error| error.into_inner())
        {
            tracing::warn!(app = %event.app, reason = event.reason, "notifications have missed an Event");
        }
    }
}
