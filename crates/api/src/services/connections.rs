//! What came of the last attempts to reach repositories and clusters.

use std::{
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::{Value, json};
use trueup_model::Time;
use trueup_object::Digest;

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).expect("it is not zero");
/// Whoever sees a failure mends it and looks again.
const FAILURE_LIFETIME: Duration = Duration::from_secs(30);

/// By the digest of an address with its credentials.
pub(crate) struct Connections(Mutex<LruCache<Digest, (Instant, Attempt)>>);

#[derive(Clone)]
pub(super) struct Attempt {
    pub(super) time: Time,
    /// A cluster gives its version.
    pub(super) outcome: Result<String, String>,
}

impl Default for Connections {
    fn default() -> Self {
        let mut cache = LruCache::unbounded();
        cache.resize(REMEMBERED);
        Self(Mutex::new(cache))
    }
}

impl Connections {
    pub(super) fn recent(&self, key: Digest, lifetime: Duration) -> Option<Attempt> {
        let (made, attempt) = self.0.lock().get(&key)?.clone();
        let lifetime = if attempt.outcome.is_ok() { lifetime } else { lifetime.min(FAILURE_LIFETIME) };
        (made.elapsed() < lifetime).then_some(attempt)
    }

    pub(super) fn note(&self, key: Digest, outcome: Result<String, String>) -> Attempt {
        let attempt = Attempt::now(outcome);
        self.0.lock().put(key, (Instant::now(), attempt.clone()));
        attempt
    }
}

impl Attempt {
    pub(super) fn now(outcome: Result<String, String>) -> Self {
        Self { time: jiff::Timestamp::now().into(), outcome }
    }

    pub(super) fn state(&self) -> Value {
        match &self.outcome {
            Ok(_) => json!({"status": "Successful", "message": "", "attemptedAt": self.time}),
            Err(problem) => json!({"status": "Failed", "message": problem, "attemptedAt": self.time}),
        }
    }
}

pub(super) fn unknown(why: &str) -> Value {
    json!({"status": "Unknown", "message": why})
}
