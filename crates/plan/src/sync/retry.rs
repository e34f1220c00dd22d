//! The end of an attempt, and the wait before the next. As in Argo CD, a state that is Running and has `finishedAt` is
//! between two attempts.

use std::time::Duration;

use jiff::Timestamp;
use trueup_model::{Backoff, OperationState, Phase, Retry, Time, duration};

use crate::after;

const DEFAULT_DURATION: Duration = Duration::from_secs(5);
const DEFAULT_FACTOR: i64 = 2;
const DEFAULT_MAX: Duration = Duration::from_secs(180);
/// Keeps a policy such as `duration: 0` with no limit from spinning.
const SHORTEST: Duration = Duration::from_secs(1);

/// When the next attempt starts, if the operation is waiting for one.
pub(super) fn due(state: &OperationState) -> Option<Timestamp> {
    let ended = state.finished_at.filter(|_| state.phase == Phase::Running)?;
    Some(after(ended.timestamp(), delay(&state.operation.retry, state.retry_count).unwrap_or(SHORTEST)))
}

pub(super) fn begin(state: &mut OperationState) {
    state.message = format!("Retrying operation. Attempt #{}", state.retry_count);
    state.finished_at = None;
    state.sync_result = None;
    if let (Some(sync), true) = (&mut state.operation.sync, state.operation.retry.refresh) {
        sync.revision.clear();
        sync.revisions.clear();
    }
}

pub(super) fn end_attempt(state: &mut OperationState, phase: Phase, message: String, now: Timestamp) {
    let (limit, count) = (state.operation.retry.limit, state.retry_count);
    let retries = phase != Phase::Succeeded && state.phase != Phase::Terminating && (limit < 0 || count < limit);
    let ended = Time::from(now);
    state.finished_at = Some(ended);
    let next = count.saturating_add(1);
    (state.phase, state.message) = match retries.then(|| delay(&state.operation.retry, next)) {
        Some(Ok(delay)) => {
            state.retry_count = next;
            (Phase::Running, format!("{message}. Retrying attempt #{next} at {}.", after(ended.timestamp(), delay)))
        }
        Some(Err(problem)) => (Phase::Error, format!("{message} (cannot retry: {problem})")),
        None if phase != Phase::Succeeded && count > 0 => (phase, format!("{message} (retried {count} times).")),
        None => (phase, message),
    };
}

fn delay(retry: &Retry, attempt: i64) -> Result<Duration, String> {
    let unset = Backoff::default();
    let backoff = retry.backoff.as_ref().unwrap_or(&unset);
    let first = field("duration", &backoff.duration, DEFAULT_DURATION)?;
    let max = Some(field("maxDuration", &backoff.max_duration, DEFAULT_MAX)?).filter(|max| !max.is_zero());
    let growth = (backoff.factor.unwrap_or(DEFAULT_FACTOR).max(0) as f64).powf(attempt as f64);
    let grown = Duration::try_from_secs_f64(first.as_secs_f64() * growth.min(1e12)).unwrap_or(Duration::MAX);
    Ok(grown.min(max.unwrap_or(Duration::MAX)).max(SHORTEST))
}

/// A bare number is in seconds.
fn field(name: &str, text: &str, default: Duration) -> Result<Duration, String> {
    match text.parse() {
        _ if text.is_empty() => Ok(default),
        Ok(seconds) => Ok(Duration::from_secs(seconds)),
        Err(_) => duration::parse(text).map_err(|error| format!("retry.backoff.{name}: {error}")),
    }
}
