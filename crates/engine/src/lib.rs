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
mod dispatch;
mod effects;
mod figures;
mod holds;
mod housekeeping;
mod inspect;
mod mailbox;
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
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
};

use destination::Destinations;
pub use figures::{AppFigures, ClusterFigures};
pub use inspect::{Compared, Declared, DeclaredObject, InspectError, Inspection, LiveObject, Outline, Tree, Trial};
use mailbox::Mailbox;
use parking_lot::{Mutex, RwLock};
use prometheus_client::metrics::histogram::Histogram;
use revisions::Revisions;
use schedule::Schedule;
use tokio::task::JoinSet;
use trueup_model::AppKey;
use trueup_object::SmolStr;
use trueup_render::Renderer;
use trueup_script::Scripts;
use trueup_source::Sources;
use trueup_store::Store;
pub use worker::Forecast;
use world::World;
pub use world::project_rules;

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
}

impl Shared {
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
