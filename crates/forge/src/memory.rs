//! What is kept from one question to the next. All of it may be lost at any time.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use lru::LruCache;
use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use trueup_model::Confidential;
use trueup_object::{Digest, Packed};
use trueup_source::Clients;

use crate::rate_limit::LONGEST;

const MAX_KEPT_BYTES: usize = 32 << 20;
/// For an answer's key and headers.
const ENTRY_BYTES: usize = 1024;
/// GitHub's tokens last an hour, and one must outlast the question that it is used for.
const TOKEN_LIFETIME: Duration = Duration::from_secs(50 * 60);

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) clients: Clients,
    answers: Mutex<Answers>,
    /// Until when, by host and credential.
    limits: Mutex<HashMap<Digest, Timestamp>>,
    app_tokens: Mutex<HashMap<Digest, (Confidential, Instant)>>,
}

/// An answer that has an `ETag`.
#[derive(Clone)]
pub(crate) struct Kept {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Packed,
}

struct Answers {
    entries: LruCache<Digest, Kept>,
    bytes: usize,
}

impl Default for Answers {
    fn default() -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0 }
    }
}

impl Kept {
    fn size(&self) -> usize {
        self.body.size() + ENTRY_BYTES
    }
}

impl Memory {
    pub(crate) fn answer(&self, key: Digest) -> Option<Kept> {
        self.answers.lock().entries.get(&key).cloned()
    }

    /// None forgets the answer.
    pub(crate) fn keep(&self, key: Digest, answer: Option<Kept>) {
        let mut all = self.answers.lock();
        all.bytes -= all.entries.pop(&key).map_or(0, |old| old.size());
        let Some(answer) = answer else { return };
        all.bytes += answer.size();
        all.entries.put(key, answer);
        while all.bytes > MAX_KEPT_BYTES
            && let Some((_, oldest)) = all.entries.pop_lru()
        {
            all.bytes -= oldest.size();
        }
    }

    pub(crate) fn limited_until(&self, key: Digest) -> Option<Timestamp> {
        // One that ends too far ahead is from before the clock was set back.
        let lasts =
            |until: &Timestamp| (SignedDuration::ZERO..=LONGEST).contains(&until.duration_since(Timestamp::now()));
        self.limits.lock().get(&key).copied().filter(lasts)
    }

    pub(crate) fn limit(&self, key: Digest, until: Timestamp) {
        let (mut limits, now) = (self.limits.lock(), Timestamp::now());
        limits.retain(|_, end| *end > now);
        limits.insert(key, until);
    }

    pub(crate) fn app_token(&self, key: Digest) -> Option<Confidential> {
        let mut tokens = self.app_tokens.lock();
        tokens.retain(|_, (_, issued)| issued.elapsed() < TOKEN_LIFETIME);
        tokens.get(&key).map(|(token, _)| token.clone())
    }

    pub(crate) fn keep_app_token(&self, key: Digest, token: Confidential) {
        self.app_tokens.lock().insert(key, (token, Instant::now()));
    }

    /// For a token that the host has refused.
    pub(crate) fn forget_app_token(&self, refused: &Confidential) {
        self.app_tokens.lock().retain(|_, (token, _)| token != refused);
    }
}
