//! Waiting out a server that does not answer. Failing instead would run the hooks again, or use the retries up.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use trueup_model::{Operation, SyncOperation};

use super::pass::Verdict;
use crate::{Action, Outage, Outcome, after};

/// The webhook that fails may be one that a later step would mend.
const PATIENCE: Duration = Duration::from_secs(600);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default)]
pub(super) struct Patience {
    pub(super) has_hooks: bool,
    /// The first of an unbroken run of interruptions.
    since: Option<Timestamp>,
    pause: Option<(Timestamp, String)>,
}

impl Patience {
    /// Takes out the outcomes whose actions are to be tried again.
    pub(super) fn sift(&mut self, outcomes: &mut Vec<(Action, Outcome)>, operation: &Operation, now: Timestamp) {
        let is_interrupted = outcomes.iter().any(|(_, outcome)| matches!(outcome, Outcome::Interrupted(..)));
        (self.since, self.pause) = (self.since.or(Some(now)).filter(|_| is_interrupted), None);
        let Some(since) = self.since.filter(|since| now < after(*since, PATIENCE)) else { return };
        let until = after(now, (now.duration_since(since).unsigned_abs() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        outcomes.retain(|(action, outcome)| match outcome {
            Outcome::Interrupted(outage, error) if self.waits_for(*outage, operation) => {
                self.pause.get_or_insert_with(|| (until, format!("waiting to go on: {}: {error}", action.key)));
                false
            }
            _ => true,
        });
    }

    fn waits_for(&self, outage: Outage, operation: &Operation) -> bool {
        // A heal has a backoff of its own, and must not hold up the app's other heals.
        let is_brief =
            |sync: &SyncOperation| sync.dry_run || (operation.initiated_by.automated && !sync.resources.is_empty());
        !operation.sync.as_ref().is_some_and(is_brief)
            && (outage == Outage::ApiServer || (self.has_hooks && operation.retry.limit != 0))
    }

    pub(super) fn wait(&self, now: Timestamp) -> Option<Verdict> {
        let (until, message) = self.pause.as_ref().filter(|(until, _)| now < *until)?;
        Some(Verdict::Wait { message: message.clone(), until: Some(*until) })
    }

    /// For a sync that has gone on without an answer, as when a hook turns out to have been created.
    pub(super) fn restore(&mut self) {
        self.since = None;
    }

    pub(super) fn follow_clock(&mut self, jump: SignedDuration) {
        (self.since, self.pause) = (self.since.and_then(|since| since.checked_add(jump).ok()), None);
    }
}
