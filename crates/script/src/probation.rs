//! Memory of the scripts that went past a limit, so that they do not cost that much again for every object.
//!
//! A script may be endless on one odd object and fine on the rest, so it is not simply banned. For a while it runs
//! with a fraction of its time, never again on an input that it overran on, and not at all if it keeps overrunning
//! without a single answer.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use lru::LruCache;

use crate::ScriptError;

const TERM: Duration = Duration::from_secs(120);
const TRIES: usize = 5;
const REMEMBERED_SCRIPTS: NonZeroUsize = NonZeroUsize::new(256).expect("not zero");

#[derive(Debug, PartialEq)]
pub(crate) enum Standing {
    Good,
    Suspect,
    Refused(ScriptError),
}

#[derive(Debug)]
struct Record {
    since: Instant,
    error: ScriptError,
    /// Bounded by the term, since each entry took a run and a restart.
    overran_on: HashSet<u64>,
    has_answered: bool,
}

/// Scripts and inputs are known by their hashes.
#[derive(Debug)]
pub(crate) struct Probation(LruCache<u64, Record>);

impl Probation {
    pub(crate) fn new() -> Self {
        Self(LruCache::new(REMEMBERED_SCRIPTS))
    }

    pub(crate) fn standing(&mut self, script: u64, input: u64, now: Instant) -> Standing {
        let Some(record) = self.0.get(&script) else { return Standing::Good };
        if now.duration_since(record.since) >= TERM {
            self.0.pop(&script);
            Standing::Good
        } else if record.overran_on.contains(&input) || (record.overran_on.len() >= TRIES && !record.has_answered) {
            Standing::Refused(record.error.clone())
        } else {
            Standing::Suspect
        }
    }

    /// Returns the error to report: the first, which names the limit that users know.
    pub(crate) fn overran(&mut self, script: u64, input: u64, error: ScriptError, now: Instant) -> ScriptError {
        let record = self.0.get_or_insert_mut(script, || Record {
            since: now,
            error,
            overran_on: HashSet::new(),
            has_answered: false,
        });
        record.overran_on.insert(input);
        record.error.clone()
    }

    pub(crate) fn answered(&mut self, script: u64) {
        if let Some(record) = self.0.get_mut(&script) {
            record.has_answered = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOW: ScriptError = ScriptError::TimedOut(Duration::from_secs(1));

    #[test]
    fn a_script_that_never_answers_is_refused_until_its_term_ends() {
        let (mut probation, now) = (Probation::new(), Instant::now());
        probation.overran(1, 0, SLOW, now);
        assert_eq!(probation.standing(1, 0, now), Standing::Refused(SLOW));
        for input in 1..TRIES as u64 {
            assert_eq!(probation.standing(1, input, now), Standing::Suspect);
            assert_eq!(probation.overran(1, input, ScriptError::TimedOut(Duration::from_millis(100)), now), SLOW);
        }
        assert_eq!(probation.standing(1, 99, now), Standing::Refused(SLOW));
        assert_eq!(probation.standing(2, 99, now), Standing::Good);
        assert_eq!(probation.standing(1, 0, now + TERM), Standing::Good);
    }

    #[test]
    fn odd_objects_do_not_take_a_script_away_from_the_others() {
        let (mut probation, now) = (Probation::new(), Instant::now());
        probation.overran(1, 0, SLOW, now);
        probation.answered(1);
        for input in 1..20 {
            probation.overran(1, input, SLOW, now);
        }
        assert_eq!(probation.standing(1, 99, now), Standing::Suspect);
    }
}
