//! When things happen, across all apps.
//!
//! There is no poller. Apps compute the same instants from one epoch and each asks for "a listing begun since then",
//! which the source cache answers with one request per repository.

use std::{num::NonZero, sync::Arc, thread::available_parallelism, time::Duration};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;
use trueup_model::{Source, settings::ControllerSettings};
use trueup_source::RepoId;

/// Apps that are created or edited within this time share a listing.
const BATCH: Duration = Duration::from_millis(200);
/// Repositories are spread over this many instants, which bounds the polls of one that many apps share with others.
const POLL_PHASES: u32 = 8;
const SYNCS_AT_ONCE: usize = 8;
/// A sync that hangs, in an admission webhook say, makes way for the next after this long.
const LONGEST_TURN: Duration = Duration::from_secs(2);

pub(crate) struct Schedule {
    epoch: Instant,
    syncs: Arc<Semaphore>,
    routine_passes: Semaphore,
}

/// The right to start an automated sync.
pub(crate) struct Turn {
    _held: AbortOnDropHandle<()>,
}

impl Schedule {
    pub(crate) fn new() -> Self {
        let epoch = Instant::now();
        // The other half is for Git, the tools, and the apps that have something to do.
        let routine_passes = Semaphore::new(available_parallelism().map_or(1, NonZero::get).div_ceil(2));
        Self { epoch, routine_passes, syncs: Arc::new(Semaphore::new(SYNCS_AT_ONCE)) }
    }

    pub(crate) fn next_batch(&self) -> Instant {
        tick_after(self.epoch, BATCH, Instant::now())
    }

    /// For a repository that could not be reached so many times in a row.
    pub(crate) fn next_retry(&self, failures: u32) -> Instant {
        tick_after(self.epoch, Duration::from_secs(1 << failures.min(6)), Instant::now())
    }

    /// Between half the jitter, and the interval plus all of it, after `last`.
    pub(crate) fn next_poll(&self, source: &Source, settings: &ControllerSettings, last: Instant) -> Option<Instant> {
        let spread = settings.poll_jitter / 2;
        let period = Some(settings.poll_interval).filter(|interval| !interval.is_zero())?.max(BATCH) + spread;
        let phase = trueup_object::Digest::of(&RepoId::of(source)).bucket(POLL_PHASES);
        Some(tick_after(self.epoch + spread * phase / POLL_PHASES, period, last + spread))
    }

    /// Keeps thousands of passes out of the runtime's queue, where each step of a heal would wait behind them all.
    pub(crate) async fn routine_turn(&self) -> Option<SemaphorePermit<'_>> {
        let turn = self.routine_passes.acquire().await.ok();
        tokio::task::yield_now().await;
        turn
    }

    pub(crate) fn turn(&self) -> impl Future<Output = Turn> + use<> {
        let syncs = self.syncs.clone();
        async move {
            let permit = syncs.acquire_owned().await;
            let hold = async move {
                tokio::time::sleep(LONGEST_TURN).await;
                drop(permit);
            };
            Turn { _held: AbortOnDropHandle::new(tokio::spawn(hold)) }
        }
    }
}

fn tick_after(origin: Instant, period: Duration, time: Instant) -> Instant {
    let into_period = time.saturating_duration_since(origin).as_nanos() % period.as_nanos();
    time.max(origin) + period - Duration::from_nanos_u128(into_period)
}

#[cfg(test)]
mod tests {
    use trueup_model::Settings;

    use super::*;

    #[test]
    fn apps_of_one_repository_poll_together_and_within_the_interval_plus_jitter() {
        let (schedule, settings) = (Schedule::new(), Settings::default().controller);
        let source = |path: u64| Source {
            repo_url: "https://git.invalid/a".into(),
            path: path.to_string(),
            ..Source::default()
        };
        let mut instants = std::collections::BTreeSet::new();
        for second in 0..300 {
            let last = schedule.epoch + Duration::from_secs(second);
            let next = schedule.next_poll(&source(second), &settings, last).unwrap();
            assert!((30..=180).contains(&(next - last).as_secs()), "{:?}", next - last);
            instants.insert(next);
        }
        assert_eq!(instants.len(), 3);
    }

    #[test]
    fn an_interval_of_zero_never_polls() {
        let settings = ControllerSettings { poll_interval: Duration::ZERO, ..Settings::default().controller };
        assert_eq!(Schedule::new().next_poll(&Source::default(), &settings, Instant::now()), None);
    }
}
