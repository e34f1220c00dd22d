//! One app's notifications, from a trigger's verdict until they are on record. Nothing here waits or sends.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};

use crate::{message::Message, record::Record, subscriptions::Destination};

/// For one destination, behind the one that is under way.
const MAX_WAITING: usize = 20;
/// Before a notification that was given up is tried again, if its condition still holds.
const REST: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug)]
pub(crate) struct Letter {
    pub(crate) key: String,
    pub(crate) trigger: String,
    pub(crate) message: Message,
    /// False for an Event without `oncePer`, and once its condition has ended.
    /// It is still news, but must not stand in for the condition's next time.
    pub(crate) goes_on_record: bool,
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub(crate) record: Record,
    /// The keys whose conditions held at the last look at the app.
    pub(crate) firing: BTreeSet<String>,
    /// The first of each is under way.
    queues: BTreeMap<Destination, VecDeque<Letter>>,
    resting: BTreeMap<String, Timestamp>,
}

impl Outbox {
    fn queued(&mut self, key: &str, to: &Destination) -> Option<&mut Letter> {
        self.queues.get_mut(to)?.iter_mut().find(|letter| letter.key == key && letter.goes_on_record)
    }

    /// Whether a condition that holds calls for a letter.
    pub(crate) fn is_due(&mut self, key: &str, to: &Destination, now: Timestamp) -> bool {
        !self.record.has(key) && self.queued(key, to).is_none() && self.resting.get(key).is_none_or(|end| *end <= now)
    }

    /// A condition does not hold. The key has no `oncePer` in it, so what was sent once per something stays on record.
    pub(crate) fn end(&mut self, key: &str, to: &Destination) {
        self.record.remove(key);
        self.resting.remove(key);
        if let Some(letter) = self.queued(key, to) {
            letter.goes_on_record = false;
        }
    }

    /// Returns the oldest that waits, if it had to make room.
    pub(crate) fn post(&mut self, letter: Letter, to: &Destination, now: Timestamp) -> Option<Letter> {
        let queue = self.queues.entry(to.clone()).or_default();
        queue.push_back(letter);
        let dropped = if queue.len() > MAX_WAITING + 1 { queue.remove(1) } else { None };
        dropped.iter().filter(|letter| letter.goes_on_record).for_each(|letter| self.rest(&letter.key, now));
        dropped
    }

    pub(crate) fn fronts(&self) -> impl Iterator<Item = (&Destination, &Letter)> {
        self.queues.iter().filter_map(|(to, queue)| Some((to, queue.front()?)))
    }

    /// The letter under way has been delivered, or given up.
    pub(crate) fn settle(&mut self, to: &Destination, was_delivered: bool, now: Timestamp) -> Option<Letter> {
        let letter = self.queues.get_mut(to)?.pop_front()?;
        self.queues.retain(|_, queue| !queue.is_empty());
        match (letter.goes_on_record, was_delivered) {
            (true, true) => self.record.add(letter.key.clone(), now, &self.firing),
            (true, false) => self.rest(&letter.key, now),
            (false, _) => {}
        }
        Some(letter)
    }

    pub(crate) fn rest(&mut self, key: &str, now: Timestamp) {
        self.resting.insert(key.to_owned(), now.checked_add(REST).unwrap_or(now));
    }

    /// Forgets the rests that end by then. Says whether any is left.
    pub(crate) fn wake(&mut self, by: Timestamp) -> bool {
        // One that ends too far ahead is from before the clock was set back.
        self.resting.retain(|_, end| *end > by && end.duration_since(by) <= REST);
        !self.resting.is_empty()
    }

    pub(crate) fn waiting(&self) -> i64 {
        self.queues.values().map(|queue| queue.len() as i64).sum()
    }
}
