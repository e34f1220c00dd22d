//! Who a request is from: local accounts, their tokens, project tokens and single sign-on.
//!
//! ```text
//! headers ─▶ token ─▶ signature (our key, or the provider's) ─▶ standing (account, list, revocations) ─▶ Caller
//! ```
//!
//! Invariants:
//! - Passwords, token lists and tokens have Argo CD's form, so either product accepts what the other issued.
//! - Whatever must outlive a process is in a Secret or a sealed cookie. Only counts of failed logins are not.
//! - A token's standing is a function of the settings and the time, so an open stream can check it again.
//! - A method that takes a [`Caller`] checks that caller's permission itself.
//! - No error or log line holds a password, a token or a key. Hashing never runs on the async threads.

mod accounts;
mod authenticate;
mod caller;
mod cookies;
mod error;
mod first_start;
mod logout;
mod passwords;
mod revocations;
mod role_tokens;
mod snapshot;
mod sso;
mod standing;
mod stored;
#[cfg(test)]
mod tests;
mod token;
mod upkeep;
mod vouch;

use std::sync::Arc;

pub use caller::{Caller, Filter};
pub use error::AccessError;
use parking_lot::Mutex;
use passwords::Passwords;
use snapshot::Snapshot;
pub use sso::{Callback, Redirect};
pub use token::TokenRequest;
use tokio::task::JoinSet;
pub use trueup_policy::rbac::{Resource, action};
use trueup_store::Store;
pub use vouch::Vouched;

/// Cheap to clone.
#[derive(Clone)]
pub struct Logins(Arc<Shared>);

struct Shared {
    store: Store,
    serves_tls: bool,
    snapshot: Mutex<Arc<Snapshot>>,
    passwords: Arc<Passwords>,
    /// Writes take turns, or a burst of new tokens would use up its attempts on conflicts with itself.
    writing: tokio::sync::Mutex<()>,
}

impl Logins {
    /// Makes the server's key and the first admin password, where they are missing. If that fails, it is logged and
    /// tried again in `tasks`.
    pub async fn start(store: Store, serves_tls: bool, tasks: &mut JoinSet<()>) -> Self {
        let snapshot = Mutex::new(Arc::new(Snapshot::of(store.config().borrow().clone(), None)));
        let logins = Self(Arc::new(Shared {
            store,
            serves_tls,
            snapshot,
            passwords: Arc::default(),
            writing: Default::default(),
        }));
        upkeep::repair(&logins).await;
        tasks.spawn(upkeep::keep_repaired(logins.clone()));
        tasks.spawn(upkeep::keep_provider_known(logins.clone()));
        logins
    }

    /// Built on demand, so that a request which follows a write sees it.
    fn snapshot(&self) -> Arc<Snapshot> {
        let mut snapshot = self.0.snapshot.lock();
        let config = self.0.store.config().borrow().clone();
        if !Arc::ptr_eq(&snapshot.config, &config) {
            *snapshot = Arc::new(Snapshot::of(config, Some(&snapshot)));
        }
        snapshot.clone()
    }
}

/// Seconds since 1970, as tokens count.
fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn seconds(duration: std::time::Duration) -> i64 {
    duration.as_secs().try_into().unwrap_or(i64::MAX)
}

fn random<const BYTES: usize>() -> Result<[u8; BYTES], AccessError> {
    let mut bytes = [0; BYTES];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| AccessError::Internal("no random numbers are to be had".into()))?;
    Ok(bytes)
}

/// Safe in a URL.
fn random_text<const BYTES: usize>() -> Result<String, AccessError> {
    Ok(base64::Engine::encode(&base64::prelude::BASE64_URL_SAFE_NO_PAD, random::<BYTES>()?))
}
