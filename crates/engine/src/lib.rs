//! Compares and syncs Applications: it carries out what the pure crates decide.
//!
//! Each app in this process's share has one worker, which runs a pass whenever something wakes it:
//!
//! ```text
//! site ──▶ desired ──▶ targets ──▶ compare ──▶ policy ──▶ sync steps ──▶ effects
//!          (renders beside the pass)  ▲                                    │
//!                                     └──────────── live cache ◀───────────┘
//!                           all of it ──▶ report ──▶ writer (beside the pass)
//! ```
//!
//! Invariants:
//! - A pass waits for neither Git, a render nor a status write, except the checkpoint before a hook.
//! - A pass derives everything from the current state. A wake-up carries no data, so any number of them merge.
//! - Nothing is applied or pruned unless the render succeeded and every kind that the app uses is listed.
//! - An app whose status would not change is not written.

mod background;
mod clock;
mod clusters;
mod compare;
mod credential_plugin;
mod desired;
mod destination;
mod effects;
mod figures;
mod holds;
mod housekeeping;
mod inspect;
mod predecessor;
mod report;
mod revisions;
mod schedule;
mod schemas;
mod site;
mod targets;
mod upkeep;
mod worker;
mod world;

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::{Arc, Weak},
};

use background::Mailbox;
use destination::Destinations;
pub use figures::{AppFigures, ClusterFigures};
pub use inspect::{Compared, Declared, DeclaredObject, InspectError, Inspection, LiveObject, Outline, Tree, Trial};
use parking_lot::{Mutex, RwLock};
use prometheus_client::metrics::histogram::Histogram;
use revisions::Revisions;
use schedule::Schedule;
use tokio::{task::JoinSet, time::Instant};
use trueup_model::{AppKey, Source};
use trueup_object::SmolStr;
use trueup_render::Renderer;
use trueup_script::Scripts;
use trueup_source::Sources;
use trueup_store::{News, Store};
pub use worker::Forecast;
use world::World;

/// What the engine works with.
pub struct Services {
    pub store: Store,
    pub sources: Sources,
    pub renderer: Renderer,
    pub scripts: Scripts,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    services: Services,
    world: Mutex<Option<Arc<World>>>,
    destinations: Destinations,
    schedule: Schedule,
    revisions: Revisions,
    heal_times: Histogram,
    /// By instance name.
    mailboxes: RwLock<HashMap<SmolStr, Arc<Mailbox>>>,
    /// For each app, the instances that wait for it to change.
    waiters: Mutex<HashMap<AppKey, HashSet<SmolStr>>>,
}

impl Engine {
    /// With no workers, for [`Engine::rehearse`].
    pub fn idle(services: Services) -> Self {
        let shared = Arc::new_cyclic(|shared: &Weak<Shared>| {
            let shared = shared.clone();
            let wake = move |app: &str| shared.upgrade().iter().for_each(|shared| shared.wake(app));
            let store = services.store.clone();
            let is_foreign = move |app: &str| store.is_foreign(&AppKey::from_instance_name(app, store.namespace()));
            Shared {
                services,
                world: Mutex::default(),
                destinations: Destinations::new(Arc::new(wake), Arc::new(is_foreign)),
                schedule: Schedule::new(),
                revisions: Revisions::default(),
                heal_times: Histogram::new(figures::HEAL_BUCKETS),
                mailboxes: RwLock::default(),
                waiters: Mutex::default(),
            }
        });
        Self(shared)
    }

    /// Starts a worker for each Application in the share, now and as they come.
    pub fn start(services: Services, tasks: &mut JoinSet<()>) -> Self {
        let Self(shared) = Self::idle(services);
        let (store, listening) = (&shared.services.store, shared.clone());
        store.listen(Box::new(move |key| listening.attend_to(key)));
        tasks.spawn(shared.clone().follow_share());
        tasks.spawn(housekeeping::run(shared.clone()));
        tasks.spawn(upkeep::run(shared.clone()));
        tasks.spawn(holds::keep(shared.clone()));
        tasks.spawn(revisions::keep_writing(shared.clone()));
        Self(shared)
    }

    pub fn services(&self) -> &Services {
        &self.0.services
    }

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
    fn wake(&self, instance: &str) {
        if let Some(mailbox) = self.mailboxes.read().get(instance) {
            mailbox.wake();
        }
    }

    fn announce_push(&self, key: &AppKey, at: Instant) {
        if !self.tell_worker_of_push(key, at) {
            self.services.store.spread(|| News::LookAgain(key.clone()));
        }
    }

    /// Says whether the app has a worker here.
    fn tell_worker_of_push(&self, key: &AppKey, at: Instant) -> bool {
        self.mailbox(key).map(|mailbox| mailbox.announce_push(at)).is_some()
    }

    fn mailbox(&self, key: &AppKey) -> Option<Arc<Mailbox>> {
        self.mailboxes.read().get(&key.instance_name(self.services.store.namespace())).cloned()
    }

    /// Once.
    fn wake_on_change(&self, key: &AppKey, waiter: &SmolStr) {
        self.waiters.lock().entry(key.clone()).or_default().insert(waiter.clone());
    }

    fn wake_waiters(&self, key: &AppKey) {
        let waiters = self.waiters.lock().remove(key);
        waiters.into_iter().flatten().for_each(|waiter| self.wake(&waiter));
    }

    /// Workers notice by themselves when their slot goes.
    async fn follow_share(self: Arc<Self>) {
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

    fn attend_to(self: &Arc<Self>, key: &AppKey) {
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
    fn dismiss(self: &Arc<Self>, key: &AppKey) {
        self.mailboxes.write().remove(&key.instance_name(self.services.store.namespace()));
        self.worker_of(key);
    }

    /// The settings, projects and clusters as they are now.
    fn world(&self) -> Arc<World> {
        let mut current = self.world.lock();
        let config = self.services.store.config().borrow().clone();
        match &*current {
            Some(world) if Arc::ptr_eq(&world.config, &config) => world.clone(),
            _ => current.insert(Arc::new(World::establish(config, &self.services))).clone(),
        }
    }
}
