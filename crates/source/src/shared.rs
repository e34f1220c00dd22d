//! Work that many callers need and one of them does.

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;

use crate::error::{Result, SourceError};

/// How long a failure to fetch a fixed revision is repeated to callers who ask for nothing fresher.
const FAILURE_LIFETIME: Duration = Duration::from_secs(10);
/// What an entry of a [`Memo`] costs before its value is counted.
const ENTRY_WEIGHT: usize = 2 << 10;

struct Attempt<T> {
    started: Instant,
    ended: Instant,
    result: Result<T>,
}

/// The latest outcome of one piece of work, which one caller at a time may redo.
pub(crate) struct Shared<T> {
    latest: Mutex<Option<Attempt<T>>>,
    turn: tokio::sync::Mutex<()>,
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self { latest: Mutex::new(None), turn: tokio::sync::Mutex::new(()) }
    }
}

impl<T: Clone> Shared<T> {
    /// The outcome, good or bad, of an attempt that started at `since` or later.
    pub(crate) async fn started_since<F>(&self, since: Instant, work: impl FnOnce() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let since = since.min(Instant::now());
        self.get(|attempt| attempt.started >= since, work).await
    }

    /// Any earlier value that is still `usable`, or a recent failure that ended after `since`.
    pub(crate) async fn lasting<F>(
        &self,
        since: Instant,
        usable: impl Fn(&T) -> bool,
        work: impl FnOnce() -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let serves = |attempt: &Attempt<T>| match &attempt.result {
            Ok(value) => usable(value),
            Err(_) => attempt.ended >= since && attempt.ended.elapsed() < FAILURE_LIFETIME,
        };
        self.get(serves, work).await
    }

    async fn get<F>(&self, serves: impl Fn(&Attempt<T>) -> bool, work: impl FnOnce() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let known = || self.latest.lock().as_ref().filter(|attempt| serves(attempt)).map(|it| it.result.clone());
        if let Some(result) = known() {
            return result;
        }
        let _turn = self.turn.lock().await;
        if let Some(result) = known() {
            return result;
        }
        let started = Instant::now();
        // Boxed, so that the many callers who only wait stay small.
        let result = Box::pin(work()).await;
        *self.latest.lock() = Some(Attempt { started, ended: Instant::now(), result: result.clone() });
        result
    }
}

/// [`Shared`] work by key. The least recently used is forgotten once the weights, in bytes, pass the budget.
pub(crate) struct Memo<K: Hash + Eq, T> {
    budget: usize,
    entries: Mutex<Weighed<K, T>>,
}

struct Weighed<K: Hash + Eq, T> {
    by_key: LruCache<K, Slot<T>>,
    total: usize,
}

struct Slot<T> {
    shared: Arc<Shared<T>>,
    weight: usize,
    used: Instant,
}

impl<K: Hash + Eq + Clone, T> Memo<K, T> {
    pub(crate) fn new(budget: usize) -> Self {
        Self { budget, entries: Mutex::new(Weighed { by_key: LruCache::unbounded(), total: 0 }) }
    }

    pub(crate) fn entry(&self, key: &K) -> Arc<Shared<T>> {
        let mut entries = self.entries.lock();
        if let Some(slot) = entries.by_key.get_mut(key) {
            slot.used = Instant::now();
            return slot.shared.clone();
        }
        let shared = Arc::<Shared<T>>::default();
        entries.by_key.put(key.clone(), Slot { shared: shared.clone(), weight: ENTRY_WEIGHT, used: Instant::now() });
        entries.total += ENTRY_WEIGHT;
        entries.shrink_to(self.budget);
        shared
    }

    pub(crate) fn weigh(&self, key: &K, bytes: usize) {
        let mut entries = self.entries.lock();
        // One huge value must not push out all the others.
        let new = ENTRY_WEIGHT + bytes.min(self.budget / 4);
        if let Some(old) = entries.by_key.peek_mut(key).map(|slot| std::mem::replace(&mut slot.weight, new)) {
            entries.total = entries.total - old + new;
            entries.shrink_to(self.budget);
        }
    }

    pub(crate) fn forget_idle(&self, lifetime: Duration) {
        self.entries.lock().forget_while(|_, oldest| oldest.used.elapsed() >= lifetime);
    }
}

impl<K: Hash + Eq, T> Weighed<K, T> {
    fn shrink_to(&mut self, budget: usize) {
        self.forget_while(|total, _| total > budget);
    }

    fn forget_while(&mut self, goes: impl Fn(usize, &Slot<T>) -> bool) {
        while self.by_key.peek_lru().is_some_and(|(_, oldest)| goes(self.total, oldest))
            && let Some((_, slot)) = self.by_key.pop_lru()
        {
            self.total -= slot.weight;
        }
    }
}

/// Runs file or parsing work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(SourceError::storage)?
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[tokio::test]
    async fn a_caller_who_arrives_during_an_attempt_gets_the_next_one_and_shares_it() {
        let (shared, attempts) = (Shared::default(), AtomicU32::new(0));
        let work = || async {
            tokio::task::yield_now().await;
            Ok(attempts.fetch_add(1, Ordering::Relaxed))
        };
        let early = Instant::now();
        let late = || async { shared.started_since(Instant::now(), work).await };
        let answers =
            futures::join!(shared.started_since(early, work), shared.started_since(early, work), late(), late());
        assert_eq!(answers, (Ok(0), Ok(0), Ok(1), Ok(1)));
    }

    #[tokio::test]
    async fn a_failure_is_shared_until_something_fresher_is_asked_for() {
        let (shared, since) = (Shared::default(), Instant::now());
        let failure = Err(SourceError::storage("full"));
        assert_eq!(shared.lasting(since, |_| true, || async { failure.clone() }).await, failure);
        assert_eq!(shared.lasting(since, |_| true, || async { Ok(1) }).await, failure);
        assert_eq!(shared.lasting(Instant::now(), |_| true, || async { Ok(2) }).await, Ok(2));
        assert_eq!(shared.lasting(Instant::now(), |_| true, || async { Ok(3) }).await, Ok(2));
    }

    #[test]
    fn a_memo_forgets_the_least_recently_used() {
        let memo = Memo::<u32, ()>::new(8 * ENTRY_WEIGHT);
        let (kept, dropped) = (memo.entry(&0), memo.entry(&1));
        for key in 2..6 {
            memo.entry(&0);
            memo.entry(&key);
            memo.weigh(&key, ENTRY_WEIGHT);
        }
        assert!(Arc::ptr_eq(&kept, &memo.entry(&0)) && !Arc::ptr_eq(&dropped, &memo.entry(&1)));
    }
}
