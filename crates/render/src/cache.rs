//! Two levels: a recipe leads to the lists of inputs that its renders have read, and a recipe with the values of
//! such a list leads to an output.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::{Mutex as Turnstile, OwnedMutexGuard};
use trueup_model::SourceType;

use crate::{Output, error::Result, input::Input, key::Key, probe::Probe};

/// Outputs that an app holds cost the cache nothing, so only the others count.
const IDLE_BYTES: usize = 16 << 20;
/// A recipe has several when its apps follow different branches, or name files after themselves.
const LISTS_PER_RECIPE: usize = 8;

/// One for each source that was asked for. A miss is a render.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheCounts {
    pub hits: u64,
    pub misses: u64,
}

pub(crate) type Outcome = Result<(SourceType, Arc<Output>)>;

pub(crate) struct Entry {
    pub(crate) outcome: Outcome,
    /// The entry holds only while each probe still gives its answer.
    pub(crate) probes: Vec<(Probe, String)>,
    pub(crate) started: Instant,
    pub(crate) expires: Option<Instant>,
}

struct Slot {
    entry: Arc<Entry>,
    inputs: Arc<[Input]>,
    last_used: Instant,
    size: usize,
}

impl Slot {
    fn is_idle(&self) -> bool {
        !self.entry.outcome.as_ref().is_ok_and(|(_, output)| Arc::strong_count(output) > 1)
    }
}

#[derive(Default)]
struct State {
    /// The most recently added comes first.
    lists: HashMap<Key, Vec<Weak<[Input]>>>,
    slots: HashMap<Key, Slot>,
    bytes_since_sweep: usize,
}

#[derive(Default)]
pub(crate) struct Cache {
    state: Mutex<State>,
    turnstiles: Mutex<HashMap<Key, Weak<Turnstile<()>>>>,
    pub(crate) hits: AtomicU64,
    pub(crate) misses: AtomicU64,
}

impl Cache {
    pub(crate) fn counts(&self) -> CacheCounts {
        CacheCounts { hits: self.hits.load(Ordering::Relaxed), misses: self.misses.load(Ordering::Relaxed) }
    }

    pub(crate) fn input_lists(&self, recipe: Key) -> Vec<Arc<[Input]>> {
        self.state.lock().lists.get(&recipe).into_iter().flatten().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn get(&self, key: Key) -> Option<Arc<Entry>> {
        let mut state = self.state.lock();
        let slot = state.slots.get_mut(&key)?;
        slot.last_used = Instant::now();
        Some(slot.entry.clone())
    }

    pub(crate) fn insert(&self, recipe: Key, key: Key, inputs: Arc<[Input]>, entry: Entry) {
        let mut state = self.state.lock();
        let lists = state.lists.entry(recipe).or_default();
        let inputs = lists.iter().filter_map(Weak::upgrade).find(|known| *known == inputs).unwrap_or(inputs);
        lists.retain(|list| list.upgrade().is_some_and(|list| !Arc::ptr_eq(&list, &inputs)));
        lists.truncate(LISTS_PER_RECIPE - 1);
        lists.insert(0, Arc::downgrade(&inputs));
        let outcome = entry.outcome.as_ref().map_or_else(|failure| failure.message.len(), |(_, output)| output.size());
        let size = outcome + 2 * size_of_val(&*inputs) + size_of::<(Slot, Entry, Output)>();
        let slot = Slot { entry: Arc::new(entry), inputs, last_used: Instant::now(), size };
        state.slots.insert(key, slot);
        state.bytes_since_sweep += size;
        if state.bytes_since_sweep > IDLE_BYTES / 4 {
            state.sweep(IDLE_BYTES);
        }
    }

    pub(crate) fn forget_idle(&self, lifetime: Duration) {
        let mut state = self.state.lock();
        state.slots.retain(|_, slot| !slot.is_idle() || slot.last_used.elapsed() < lifetime);
        state.sweep(IDLE_BYTES);
    }

    /// Identical renders take turns, so that all but the first find the answer cached.
    pub(crate) async fn turn(&self, key: Key) -> OwnedMutexGuard<()> {
        let turnstile = {
            let mut all = self.turnstiles.lock();
            if all.len() == all.capacity() {
                all.retain(|_, turnstile| turnstile.strong_count() > 0);
            }
            let turnstile = all.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            all.insert(key, Arc::downgrade(&turnstile));
            turnstile
        };
        turnstile.lock_owned().await
    }
}

impl State {
    /// Drops the least recently used of the outputs that nobody holds.
    fn sweep(&mut self, mut budget: usize) {
        let idle = self.slots.iter().filter(|(_, slot)| slot.is_idle());
        let mut idle: Vec<_> = idle.map(|(key, slot)| (slot.last_used, slot.size, *key)).collect();
        idle.sort_unstable_by_key(|(last_used, ..)| std::cmp::Reverse(*last_used));
        for (_, size, key) in idle {
            budget = budget.saturating_sub(size);
            if budget == 0 {
                self.slots.remove(&key);
            }
        }
        let in_use: HashSet<_> = self.slots.values().map(|slot| slot.inputs.as_ptr()).collect();
        self.lists.retain(|_, lists| {
            lists.retain(|list| in_use.contains(&list.as_ptr().cast()));
            !lists.is_empty()
        });
        self.bytes_since_sweep = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(cache: &Cache, number: usize) -> Arc<Output> {
        let output = Arc::new(Output { warnings: vec![" ".repeat(1 << 20)], ..Output::default() });
        let outcome = Ok((SourceType::Helm, output.clone()));
        let entry = Entry { outcome, probes: Vec::new(), started: Instant::now(), expires: None };
        cache.insert(Key::of(&number), Key::of(&number), Arc::new([Input::Files]), entry);
        output
    }

    #[test]
    fn outputs_that_nobody_holds_are_bounded_and_the_oldest_go_first() {
        let cache = Cache::default();
        let _held = add(&cache, 0);
        (1..100).for_each(|number| drop(add(&cache, number)));
        let is_kept = |number: usize| cache.get(Key::of(&number)).is_some();
        assert_eq!([0, 1, 70, 90, 99].map(is_kept), [true, false, false, true, true]);
        let state = cache.state.lock();
        assert!(state.slots.len() <= 22 && state.lists.len() == state.slots.len());
        drop(state);
        cache.forget_idle(Duration::ZERO);
        assert_eq!([0, 99].map(is_kept), [true, false]);
    }
}
