//! Who the replicas are, and which slots each holds. No I/O.
//!
//! A replica changes only its own slots, and takes only free ones. So no slot has two holders, whatever each believes of
//! the others.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use trueup_object::Digest;

use crate::{Slot, Slots};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replica {
    pub host: String,
    pub listen: SocketAddr,
    /// Differs at each start.
    pub run: String,
    /// Where the others reach `listen`.
    pub address: SocketAddr,
    /// Whether it has read the Applications. Until then, nobody gives slots up for it.
    pub ready: bool,
    /// Counts its writes to the roster.
    pub beat: u64,
    pub slots: Slots,
}

impl Replica {
    /// Stays the same when the process starts again in its place.
    pub fn seat(&self) -> String {
        format!("{}/{}", self.host, self.listen)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    version: u32,
    replicas: Vec<Replica>,
}

impl Default for Roster {
    fn default() -> Self {
        Self { version: VERSION, replicas: Vec::new() }
    }
}

impl Roster {
    pub fn parse(text: &str) -> Result<Self, String> {
        match serde_json::from_str::<Self>(text) {
            Ok(Self { version, .. }) if version != VERSION => Err(format!("it is of version {version}")),
            parsed => parsed.map_err(|error| error.to_string()),
        }
    }

    pub fn replicas(&self) -> &[Replica] {
        &self.replicas
    }

    pub fn get(&self, run: &str) -> Option<&Replica> {
        self.replicas.iter().find(|replica| replica.run == run)
    }

    pub fn get_mut(&mut self, run: &str) -> Option<&mut Replica> {
        self.replicas.iter_mut().find(|replica| replica.run == run)
    }

    /// Two processes cannot listen in one place, so whoever had the newcomer's seat has ended and leaves it its slots.
    pub fn admit(&mut self, newcomer: Replica) {
        match self.replicas.iter_mut().find(|replica| replica.seat() == newcomer.seat()) {
            Some(old) => *old = Replica { slots: old.slots, ready: old.ready, ..newcomer },
            None => self.replicas.push(newcomer),
        }
    }

    pub fn remove(&mut self, run: &str) {
        self.replicas.retain(|replica| replica.run != run);
    }

    /// Takes the free slots that are due to this replica, and frees those that are not, unless it still works in them.
    /// Returns the slots that it is to work in.
    pub fn settle(&mut self, run: &str, occupied: Slots) -> Slots {
        let (due, taken) = (self.due_to(run), self.replicas.iter().map(|replica| replica.slots).collect());
        let Some(replica) = self.get_mut(run) else { return Slots::NONE };
        replica.slots = (replica.slots & (due | occupied)) | (due - taken);
        replica.slots & due
    }

    /// Rendezvous hashing, so that a change of replicas moves few slots; with a cap, so that the shares are even.
    fn due_to(&self, run: &str) -> Slots {
        let is_any_ready = self.replicas.iter().any(|replica| replica.ready);
        let candidates = self.replicas.iter().filter(|replica| replica.ready || !is_any_ready);
        let mut shares: Vec<_> = candidates.map(|replica| (replica.seat(), &replica.run, Slots::NONE)).collect();
        let cap = Slot::COUNT.div_ceil(shares.len().max(1));
        for slot in Slots::ALL.iter() {
            let with_room = shares.iter_mut().filter(|(.., share)| share.count() < cap);
            let weight = |seat: &str| Digest::of_bytes(format!("{seat}\n{}", slot.index()).as_bytes());
            if let Some((.., share)) = with_room.max_by_key(|(seat, ..)| weight(seat)) {
                *share = *share | slot.into();
            }
        }
        shares.into_iter().find(|(_, other, _)| *other == run).map_or(Slots::NONE, |(.., share)| share)
    }
}
