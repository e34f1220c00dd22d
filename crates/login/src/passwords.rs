//! Checking and hashing passwords, and shutting out whoever keeps guessing.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;
use trueup_model::settings::{Capability, Lockout};

use crate::{AccessError, Logins, Snapshot, TokenRequest, now, random, seconds, token};

/// Argo CD's.
const COST: u32 = 10;
/// bcrypt looks at no more.
pub(crate) const MAX_PASSWORD_BYTES: usize = 72;
/// A flood of logins leaves the other cores to the controller.
const HASHES_AT_ONCE: usize = 2;
const MAX_WAITING: usize = 50;

pub(crate) struct Passwords {
    waiting: Semaphore,
    turns: Arc<Semaphore>,
    failures: Mutex<Failures>,
    accepted: AtomicU64,
    refused: AtomicU64,
}

/// Failures in a row, and the last one's time. Only accounts that exist are counted, so guessed names push none out.
#[derive(Default)]
struct Failures(HashMap<String, (u64, Instant)>);

impl Default for Passwords {
    fn default() -> Self {
        Self {
            waiting: Semaphore::new(MAX_WAITING),
            turns: Arc::new(Semaphore::new(HASHES_AT_ONCE)),
            failures: Mutex::default(),
            accepted: AtomicU64::default(),
            refused: AtomicU64::default(),
        }
    }
}

impl Logins {
    /// A new session's token.
    pub async fn log_in(&self, name: &str, password: &str) -> Result<String, AccessError> {
        let outcome = self.begin_session(name, password).await;
        self.count_login(outcome.is_ok());
        outcome
    }

    /// How many logins succeeded, and how many failed.
    pub fn login_counts(&self) -> (u64, u64) {
        (self.0.passwords.accepted.load(Relaxed), self.0.passwords.refused.load(Relaxed))
    }

    pub(crate) fn count_login(&self, accepted: bool) {
        if accepted { &self.0.passwords.accepted } else { &self.0.passwords.refused }.fetch_add(1, Relaxed);
    }

    async fn begin_session(&self, name: &str, password: &str) -> Result<String, AccessError> {
        let refused = |why: String| Err(AccessError::Unauthenticated(why));
        if name.is_empty() || password.is_empty() {
            return refused("no credentials supplied".to_owned());
        }
        // Taken before the wait for a turn: a password change meanwhile must end this session too.
        let (started, snapshot) = (now(), self.snapshot());
        let is_right = self.is_password_of(&snapshot, name, password).await?;
        match snapshot.access().accounts.get(name).filter(|_| is_right) {
            None => refused("Invalid username or password".to_owned()),
            Some(account) if !account.enabled => refused(format!("Account {name} is disabled")),
            Some(account) if !account.has(Capability::Login) => {
                refused(format!("Account {name} does not have login capability"))
            }
            Some(_) => {
                tracing::info!(user = name, "logged in with a password");
                let expires_in = snapshot.access().session_duration.map_or(0, |duration| seconds(duration).max(1));
                let issued = TokenRequest { id: "", expires_in }.issue(started)?;
                token::sign(&token::account_subject(name, Capability::Login), &issued, snapshot.server_key()?)
            }
        }
    }

    /// False too while the account is locked. Every answer costs one hash, so that its time tells nothing.
    pub(crate) async fn is_password_of(
        &self,
        snapshot: &Snapshot,
        name: &str,
        password: &str,
    ) -> Result<bool, AccessError> {
        let (access, passwords) = (snapshot.access(), self.0.passwords.clone());
        let known =
            access.accounts.get(name).and_then(|account| Some((name.to_owned(), account.password_hash.clone()?)));
        let (password, lockout) = (SecretString::from(password), access.lockout);
        self.in_turn(move || {
            let verdict =
                known.as_ref().map(|(_, hash)| bcrypt::verify(password.expose_secret(), hash.expose_secret()));
            match (known, verdict) {
                (Some((name, _)), Some(Ok(is_right))) => {
                    passwords.failures.lock().admit(name, is_right, lockout, Instant::now())
                }
                (known, _) => {
                    match known {
                        Some((name, _)) => tracing::warn!(user = name, "the stored password is not a bcrypt hash"),
                        // The name may be a password, typed in the wrong place.
                        None => tracing::warn!("refused a login as an account that has no password or does not exist"),
                    }
                    let _ = std::hint::black_box(bcrypt::hash_with_salt("", COST, [0; 16]));
                    false
                }
            }
        })
        .await
    }

    pub(crate) async fn hash(&self, password: &str) -> Result<String, AccessError> {
        let (password, salt) = (SecretString::from(password), random()?);
        let hashed = self.in_turn(move || bcrypt::hash_with_salt(password.expose_secret(), COST, salt)).await?;
        let hashed = hashed.map_err(|_| AccessError::Internal("cannot hash the password".to_owned()))?;
        Ok(hashed.format_for_version(bcrypt::Version::TwoA))
    }

    /// The work keeps its turn, and counts its failure, even if the client hangs up.
    async fn in_turn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, AccessError> {
        let busy = || AccessError::Busy("too many logins at once; try again".to_owned());
        let _place = self.0.passwords.waiting.try_acquire().map_err(|_| busy())?;
        let turn = self.0.passwords.turns.clone().acquire_owned().await.map_err(|_| busy())?;
        let done = tokio::task::spawn_blocking(move || (work(), drop(turn)).0).await;
        done.map_err(|_| AccessError::Internal("cannot hash the password".to_owned()))
    }
}

impl Failures {
    /// Attempts on a locked account are not counted, so that the lock ends on time.
    fn admit(&mut self, name: String, is_right: bool, lockout: Lockout, now: Instant) -> bool {
        self.0.retain(|_, (_, last)| lockout.window.is_none_or(|window| now - *last <= window));
        let failures = self.0.get(&name).map_or(0, |(count, _)| *count);
        if failures >= lockout.failures {
            tracing::warn!(user = name, failures, "refused a login: the account is locked");
            return false;
        }
        if is_right {
            self.0.remove(&name);
        } else {
            tracing::warn!(user = name, failures = failures + 1, "refused a wrong password");
            self.0.insert(name, (failures + 1, now));
        }
        is_right
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_lock_takes_failures_in_a_row_and_ends_on_time() {
        let lockout = Lockout { failures: 2, window: Some(Duration::from_secs(300)) };
        let (mut failures, start) = (Failures::default(), Instant::now());
        for (second, name, is_right, admitted) in [
            (0, "ada", false, false),
            (1, "ada", true, true),
            (2, "ada", false, false),
            (3, "ada", false, false),
            (4, "ada", true, false),
            (5, "bob", true, true),
            (303, "ada", false, false),
            (304, "ada", true, true),
        ] {
            let now = start + Duration::from_secs(second);
            assert_eq!(failures.admit(name.to_owned(), is_right, lockout, now), admitted, "at {second}");
        }
    }
}
