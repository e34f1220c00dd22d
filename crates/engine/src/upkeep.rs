//! What a process that runs for months needs: it lets go of what is no longer used, and follows the wall clock's jumps.

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;
use trueup_model::settings::ControllerSettings;

use crate::Shared;

/// What is in use is asked for at each poll. An hour, by default.
const IDLE_POLLS: u32 = 20;
const SHORTEST_IDLE: Duration = Duration::from_secs(60);
const LONGEST_IDLE: Duration = Duration::from_secs(7 * 24 * 3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const CLOCK_CHECK: Duration = Duration::from_secs(5);
const SMALLEST_JUMP: i64 = 3;

pub(crate) async fn run(engine: Arc<Shared>) {
    tokio::join!(forget_idle(&engine), follow_clock(&engine));
}

async fn forget_idle(engine: &Shared) {
    let lifetime = || idle_lifetime(&engine.world().settings().controller);
    loop {
        sleep((lifetime() / 4).min(LONGEST_PAUSE)).await;
        engine.services.renderer.forget_idle(lifetime());
        engine.services.sources.forget_idle(lifetime()).await;
        let mailboxes = engine.mailboxes.read();
        engine.waiters.lock().retain(|_, waiters| {
            waiters.retain(|waiter| mailboxes.contains_key(waiter));
            !waiters.is_empty()
        });
    }
}

fn idle_lifetime(settings: &ControllerSettings) -> Duration {
    let period = settings.poll_interval.saturating_add(settings.poll_jitter);
    let polls = if settings.poll_interval.is_zero() { LONGEST_IDLE } else { period.saturating_mul(IDLE_POLLS) };
    polls.clamp(SHORTEST_IDLE, LONGEST_IDLE)
}

/// Workers sleep by the monotonic clock, and holds and windows go by the other.
async fn follow_clock(engine: &Shared) {
    let mut clock = WallClock::now();
    loop {
        sleep(CLOCK_CHECK).await;
        if let Some(jump) = clock.jump() {
            tracing::warn!(seconds = jump.as_secs(), "the clock has jumped");
            engine.wake_all();
        }
    }
}

/// How many seconds the wall clock was ahead of the monotonic one at the last look.
pub(crate) struct WallClock(i64);

impl WallClock {
    pub(crate) fn now() -> Self {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        let elapsed = i64::try_from(ORIGIN.elapsed().as_millis()).unwrap_or_default();
        Self((Timestamp::now().as_millisecond() - elapsed) / 1000)
    }

    /// How far the clock has been set since the last call that said so.
    pub(crate) fn jump(&mut self) -> Option<SignedDuration> {
        let seconds = Some(Self::now().0 - self.0).filter(|seconds| seconds.abs() >= SMALLEST_JUMP)?;
        self.0 += seconds;
        Some(SignedDuration::from_secs(seconds))
    }
}

#[cfg(test)]
mod tests {
    use trueup_model::Settings;

    use super::*;

    #[test]
    fn what_is_idle_outlasts_many_polls() {
        let default = Settings::default().controller;
        assert_eq!(idle_lifetime(&default), Duration::from_secs(3600));
        for (seconds, expected) in [(0, LONGEST_IDLE), (1, SHORTEST_IDLE), (u64::MAX, LONGEST_IDLE)] {
            let (poll_interval, poll_jitter) = (Duration::from_secs(seconds), Duration::ZERO);
            assert_eq!(idle_lifetime(&ControllerSettings { poll_interval, poll_jitter, ..default.clone() }), expected);
        }
    }
}
