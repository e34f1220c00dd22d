//! Bounds the calls that take long: how many run, how many wait, and for how long.

use std::time::Duration;

use tokio::sync::Semaphore;
use tonic::Code;

use crate::ApiError;

const MAX_WAITING: usize = 100;
/// With the wait. Our client gives up after ten.
const MAX_MINUTES: u64 = 9;

pub(super) struct Queue {
    /// In the plural.
    what: &'static str,
    turns: Semaphore,
    places: Semaphore,
}

impl Queue {
    pub(super) const fn new(what: &'static str, at_once: usize) -> Self {
        Self { what, turns: Semaphore::const_new(at_once), places: Semaphore::const_new(at_once + MAX_WAITING) }
    }

    pub(super) async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, ApiError> {
        self.run_within(Duration::from_secs(MAX_MINUTES * 60), work).await
    }

    async fn run_within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Result<T, ApiError> {
        let what = self.what;
        let full = |_| ApiError::exhausted(format!("the limit of {MAX_WAITING} waiting {what} is reached; try again"));
        let _place = self.places.try_acquire().map_err(full)?;
        let in_turn = async {
            let _turn = self.turns.acquire().await;
            work.await
        };
        let late = |_| ApiError::new(Code::DeadlineExceeded, format!("{what} have a limit of {MAX_MINUTES} minutes"));
        tokio::time::timeout(limit, in_turn).await.map_err(late)
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn work_without_end_is_dropped_and_one_call_too_many_is_refused_at_once() {
        let queue = Queue::new("previews", 1);
        let calls = (0..MAX_WAITING + 2).map(|_| queue.run_within(Duration::from_millis(10), pending::<()>()));
        let errors: Vec<_> =
            futures::future::join_all(calls).await.into_iter().map(|it| it.unwrap_err().code).collect();
        assert_eq!(errors, [vec![Code::DeadlineExceeded; MAX_WAITING + 1], vec![Code::ResourceExhausted]].concat());
        assert_eq!(queue.run(async { 7 }).await, Ok(7));
    }
}
