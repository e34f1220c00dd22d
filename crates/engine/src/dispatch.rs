//! Starts a worker for each app in the share, and brings each change to the workers that it concerns.

use std::{collections::hash_map::Entry, sync::Arc};

use tokio::time::Instant;
use trueup_model::{AppKey, Source};
use trueup_object::SmolStr;
use trueup_store::News;

use crate::{Engine, Shared, mailbox::Mailbox, worker};

impl Engine {
    /// Takes in what another replica has spread, at about this instant.
    pub fn hear(&self, news: &News, at: Instant) {
        let store = &self.0.services.store;
        match news {
            News::LookAgain(app) => _ = self.0.tell_worker_of_push(app, at),
            News::Ahead { app, version, sync } => {
                if store.hear_ahead(app, *version, sync.as_deref()) {
                    self.0.wake_waiters(app);
                }
            }
            News::Event(event) => store.hear_event(event.clone()),
        }
    }

    /// Has every app of ours with such a source look at its repositories again. Returns how many there are.
    pub fn refresh_sources(&self, changed: impl Fn(&Source) -> bool) -> usize {
        let (store, now) = (&self.0.services.store, Instant::now());
        let mut apps = store.apps();
        apps.retain(|app| app.spec.as_ref().is_ok_and(|spec| spec.all_sources().iter().any(&changed)));
        apps.iter().filter(|app| self.0.tell_worker_of_push(&app.key, now)).count()
    }
}

impl Shared {
    pub(crate) fn wake(&self, instance: &str) {
        if let Some(mailbox) = self.mailboxes.read().get(instance) {
            mailbox.wake();
        }
    }

    pub(crate) fn wake_all(&self) {
        self.mailboxes.read().values().for_each(|mailbox| mailbox.wake());
    }

    pub(crate) fn announce_push(&self, key: &AppKey, at: Instant) {
        if !self.tell_worker_of_push(key, at) {
            self.services.store.spread(|| News::LookAgain(key.clone()));
        }
    }

    /// Says whether the app has a worker here.
    fn tell_worker_of_push(&self, key: &AppKey, at: Instant) -> bool {
        self.mailbox(key).map(|mailbox| mailbox.announce_push(at)).is_some()
    }

    pub(crate) fn mailbox(&self, key: &AppKey) -> Option<Arc<Mailbox>> {
        self.mailboxes.read().get(&key.instance_name(self.services.store.namespace())).cloned()
    }

    /// Has the next change to the app wake the waiter, once.
    pub(crate) fn wake_on_change(&self, key: &AppKey, waiter: &SmolStr) {
        self.waiters.lock().entry(key.clone()).or_default().insert(waiter.clone());
    }

    pub(crate) fn wake_waiters(&self, key: &AppKey) {
        let waiters = self.waiters.lock().remove(key);
        waiters.into_iter().flatten().for_each(|waiter| self.wake(&waiter));
    }

    /// Workers notice by themselves when their slot goes.
    pub(crate) async fn follow_share(self: Arc<Self>) {
        let store = &self.services.store;
        let mut view = store.share().view();
        loop {
            let slots = view.borrow_and_update().slots;
            store.apps().iter().filter(|app| slots.has(app.slot)).for_each(|app| _ = self.worker_of(&app.key));
            if view.changed().await.is_err() {
                return;
            }
        }
    }

    pub(crate) fn attend_to(self: &Arc<Self>, key: &AppKey) {
        self.wake_waiters(key);
        self.worker_of(key).iter().for_each(|mailbox| mailbox.announce_change());
    }

    /// Starts one if the app exists and is ours.
    fn worker_of(self: &Arc<Self>, key: &AppKey) -> Option<Arc<Mailbox>> {
        let (store, mut mailboxes) = (&self.services.store, self.mailboxes.write());
        let place = match mailboxes.entry(key.instance_name(store.namespace())) {
            Entry::Occupied(known) => return Some(known.get().clone()),
            Entry::Vacant(place) => place,
        };
        let claim = store.share().claim(store.app(key)?.slot)?;
        let mailbox = place.insert(Arc::default());
        tokio::spawn(worker::run(self.clone(), key.clone(), mailbox.clone(), claim));
        mailbox.wake();
        Some(mailbox.clone())
    }

    /// For a worker that has ended. The app or its slot may have come back meanwhile.
    pub(crate) fn dismiss(self: &Arc<Self>, key: &AppKey) {
        self.mailboxes.write().remove(&key.instance_name(self.services.store.namespace()));
        self.worker_of(key);
    }
}
