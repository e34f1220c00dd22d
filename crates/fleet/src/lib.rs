//! Runs generators and keeps each ApplicationSet's apps: it carries out what `trueup_appset` decides.
//!
//! Each set has one worker, which runs a pass whenever something wakes it:
//!
//! ```text
//! generation ──▶ roster ──▶ creates and updates ──▶ deletions ──▶ rollout ──▶ status
//! (beside the pass)  ▲
//!                    ╰── the apps that have changed
//! ```
//!
//! Invariants:
//! - While a generator or the template fails, no app is created, changed, started or deleted.
//! - Each answer is kept until its own time or event, so one generator's news costs the others no request.
//! - An app is compared with its template only when one of the two has changed. Its status is not part of that.
//! - An app is created, adopted or deleted only after the API server has confirmed the set that asks for it.

mod ask;
mod compare;
mod dispatch;
mod generate;
mod inputs;
mod mailbox;
mod steer;
mod validate;
mod worker;

use std::{collections::HashMap, sync::Arc, time::Duration};

pub use compare::pending_patch;
pub use generate::generate;
pub use inputs::{Control, Inputs, StandIn};
use mailbox::{Doubt, Mailbox};
use parking_lot::RwLock;
use prometheus_client::metrics::histogram::Histogram;
pub use steer::{FleetError, Steer};
use tokio::task::JoinSet;
pub use trueup_appset::{GenerateError, Generated, rollout::Report as Rollout};
use trueup_engine::Engine;
use trueup_model::{AppKey, drift::HeldDeletions};
use trueup_source::{
    RepoId,
    webhook::{PullEvent, Push},
};
use trueup_store::Store;
pub use validate::invalid_apps;

/// Cheap to clone.
#[derive(Clone)]
pub struct Fleet(Arc<Shared>);

struct Shared {
    engine: Engine,
    control: Control,
    mailboxes: RwLock<HashMap<AppKey, Arc<Mailbox>>>,
}

/// What the metrics say of a set.
pub struct SetFigures {
    pub apps: usize,
    /// The reason of its `ResourcesUpToDate` condition. Empty if it has none.
    pub reason: String,
    pub held_deletions: usize,
    pub rollout: Option<RolloutFigures>,
    pub pass_times: Histogram,
}

pub struct RolloutFigures {
    /// From 1, or zero if the rollout is complete.
    pub step: usize,
    pub in_step: Duration,
    pub is_paused: bool,
}

impl Fleet {
    /// Starts a worker for each ApplicationSet, now and as they come.
    pub fn start(engine: Engine, tasks: &mut JoinSet<()>) -> Self {
        let control = Control::new(&engine.services().store);
        let fleet = Self(Arc::new(Shared { engine, control, mailboxes: RwLock::default() }));
        tasks.spawn(dispatch::run(fleet.clone()));
        fleet
    }

    /// For generating a set that a caller has sent, from what the repositories hold now.
    pub fn inputs(&self) -> Inputs {
        let (engine, control) = (&self.0.engine, Some(self.0.control.clone()));
        Inputs { config: engine.config(), control, ..Inputs::offline(engine.services().sources.clone()) }
    }

    /// Has all of a set's generators ask again.
    pub fn refresh(&self, set: &AppKey) {
        self.mailbox(set).iter().for_each(|mailbox| mailbox.doubt(Doubt::All, tokio::time::Instant::now()));
    }

    pub fn refresh_pushed(&self, push: Push) {
        self.doubt_all(&Doubt::Push(Arc::new(push)), tokio::time::Instant::now());
    }

    /// Another replica has seen the repository move.
    pub fn refresh_moved(&self, repository: RepoId) {
        self.doubt_all(&Doubt::Moved(repository), tokio::time::Instant::now());
    }

    pub fn refresh_pulls(&self, event: PullEvent) {
        self.doubt_all(&Doubt::Pull(Arc::new(event)), tokio::time::Instant::now());
    }

    pub fn held_deletions(&self, set: &AppKey) -> Option<HeldDeletions> {
        self.mailbox(set)?.findings().held_deletions.clone()
    }

    pub fn figures(&self, set: &AppKey) -> Option<SetFigures> {
        let mailbox = self.mailbox(set)?;
        let findings = mailbox.findings();
        let rollout = findings.rollout.as_ref().map(|rollout| RolloutFigures {
            step: rollout.report.step,
            in_step: match rollout.report.step {
                0 => Duration::ZERO,
                _ => jiff::Timestamp::now().duration_since(rollout.step_since).try_into().unwrap_or_default(),
            },
            is_paused: rollout.report.paused,
        });
        Some(SetFigures {
            apps: findings.apps,
            reason: findings.reason.clone(),
            held_deletions: findings.held_deletions.as_ref().map_or(0, |held| held.resources.len()),
            rollout,
            pass_times: mailbox.pass_times.clone(),
        })
    }

    fn store(&self) -> &Store {
        &self.0.control.store
    }

    fn mailbox(&self, set: &AppKey) -> Option<Arc<Mailbox>> {
        self.0.mailboxes.read().get(set).cloned()
    }

    fn doubt_all(&self, doubt: &Doubt, since: tokio::time::Instant) {
        self.0.mailboxes.read().values().for_each(|mailbox| mailbox.doubt(doubt.clone(), since));
    }
}
