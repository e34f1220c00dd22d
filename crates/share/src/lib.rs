//! Divides the apps and sets among replicas, and knows this process's share.
//!
//! ```text
//! app ──▶ slot ──▶ roster (in the Lease) ──▶ share ──▶ claim ──▶ the app's workers
//! ```
//!
//! Invariants:
//! - Whatever acts for an app or a set holds a [`Claim`] on its slot.
//! - A slot goes to another replica only once every claim on it has been dropped, or its holder's term is over.

mod roster;
mod slots;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
pub use roster::{Replica, Roster};
pub use slots::{Slot, Slots};
use tokio::sync::watch;
use tokio_util::{
    sync::CancellationToken,
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

/// For a worker to write down what it has done, once its slot is to go.
pub const GRACE: Duration = Duration::from_secs(3);

/// Cheap to clone. It begins with no slot.
#[derive(Clone)]
pub struct Share(Arc<Shared>);

struct Shared {
    /// Changed only while `tenures` is locked.
    view: watch::Sender<View>,
    stage: watch::Sender<Stage>,
    tenures: Mutex<[Tenure; Slot::COUNT]>,
    claims: [TaskTracker; Slot::COUNT],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Starting,
    Ready,
    Stopping,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    /// Those that this process works in.
    pub slots: Slots,
    pub peers: Vec<Peer>,
}

/// Another replica.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub run: String,
    pub address: SocketAddr,
    pub slots: Slots,
}

/// One spell of holding a slot.
#[derive(Clone, Default)]
struct Tenure {
    ended: CancellationToken,
    grace_over: CancellationToken,
    is_inherited: bool,
}

/// Keeps a slot from going to another replica.
pub struct Claim {
    slot: Slot,
    tenure: Tenure,
    _counted: TaskTrackerToken,
}

impl Default for Share {
    fn default() -> Self {
        let claims = std::array::from_fn(|_| TaskTracker::new());
        // Only a closed tracker can be waited for. It goes on counting.
        claims.iter().for_each(|tracker| _ = tracker.close());
        Self(Arc::new(Shared {
            view: watch::Sender::default(),
            stage: watch::Sender::new(Stage::Starting),
            tenures: Mutex::new(std::array::from_fn(|_| Tenure::default())),
            claims,
        }))
    }
}

/// For those who do the work.
impl Share {
    /// For a process that takes no part in the roster.
    pub fn whole() -> Self {
        let share = Self::default();
        share.assign(View { slots: Slots::ALL, peers: Vec::new() });
        share
    }

    pub fn view(&self) -> watch::Receiver<View> {
        self.0.view.subscribe()
    }

    pub fn has(&self, slot: Slot) -> bool {
        self.0.view.borrow().slots.has(slot)
    }

    pub fn peers(&self) -> Vec<Peer> {
        self.0.view.borrow().peers.clone()
    }

    /// None if the slot is ours, or free.
    pub fn holder(&self, slot: Slot) -> Option<Peer> {
        self.0.view.borrow().peers.iter().find(|peer| peer.slots.has(slot)).cloned()
    }

    pub fn claim(&self, slot: Slot) -> Option<Claim> {
        let (tenures, index) = (self.0.tenures.lock(), slot.index());
        self.has(slot).then(|| Claim { slot, tenure: tenures[index].clone(), _counted: self.0.claims[index].token() })
    }

    /// From now on, other replicas give slots up for this one.
    pub fn declare_ready(&self) {
        self.0.stage.send_modify(|stage| *stage = Stage::Ready.max(*stage));
    }

    /// Ends all work for good, and returns within about [`GRACE`].
    pub async fn stop(&self) {
        self.0.stage.send_replace(Stage::Stopping);
        self.assign(View { slots: Slots::NONE, peers: self.peers() });
        self.vacated(Slots::ALL).await;
    }
}

/// For the keeper of the roster.
impl Share {
    pub fn is_ready(&self) -> bool {
        *self.0.stage.borrow() != Stage::Starting
    }

    pub async fn ready(&self) {
        let _ = self.0.stage.subscribe().wait_for(|stage| *stage != Stage::Starting).await;
    }

    pub fn assign(&self, mut view: View) {
        let (mut tenures, before) = (self.0.tenures.lock(), self.0.view.borrow().clone());
        if *self.0.stage.borrow() == Stage::Stopping {
            view.slots = Slots::NONE;
        }
        for slot in (view.slots - before.slots).iter() {
            tenures[slot.index()] = Tenure { is_inherited: !before.peers.is_empty(), ..Tenure::default() };
        }
        for slot in (before.slots - view.slots).iter() {
            let Tenure { ended, grace_over, .. } = tenures[slot.index()].clone();
            ended.cancel();
            tokio::spawn(async move {
                tokio::time::sleep(GRACE).await;
                grace_over.cancel();
            });
        }
        if view != before {
            self.0.view.send_replace(view);
        }
    }

    /// The slots that are assigned, and those in which work is still ending.
    pub fn occupied(&self) -> Slots {
        let _no_new_claims = self.0.tenures.lock();
        Slots::ALL.iter().filter(|slot| self.has(*slot) || !self.0.claims[slot.index()].is_empty()).collect()
    }

    /// For slots that are not assigned.
    pub async fn vacated(&self, slots: Slots) {
        for slot in slots.iter() {
            self.0.claims[slot.index()].wait().await;
        }
    }
}

impl Claim {
    pub fn slot(&self) -> Slot {
        self.slot
    }

    /// Whether the slot came from another replica, whose last writes our watches may not have brought yet.
    pub fn is_inherited(&self) -> bool {
        self.tenure.is_inherited
    }

    pub fn has_ended(&self) -> bool {
        self.tenure.ended.is_cancelled()
    }

    /// For a wait that is not worth finishing. None as soon as the slot is to go.
    pub async fn unless_ended<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        self.tenure.ended.run_until_cancelled(wait).await
    }

    /// For work that is worth finishing. None once the slot has been due to go for [`GRACE`].
    pub async fn within_grace<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.tenure.grace_over.run_until_cancelled(work).await
    }
}
