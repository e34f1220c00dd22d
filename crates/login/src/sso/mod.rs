//! Single sign-on with OpenID Connect.
//!
//! A session's token is the provider's own ID token, as in Argo CD, so the CLI gets one without us. What a browser's
//! session needs beside it travels in sealed cookies, so any process can carry the session on.

mod browser;
mod dex;
mod exchange;
mod provider;
mod seal;
mod session;

pub use browser::{Callback, Redirect};
pub(crate) use provider::Provider;
pub(crate) use session::Grant;
use trueup_model::settings::OidcSettings;

use crate::{AccessError, Snapshot};

/// A snapshot that is known to have a provider.
#[derive(Clone, Copy)]
pub(crate) struct Sso<'a> {
    snapshot: &'a Snapshot,
    settings: &'a OidcSettings,
    pub(crate) provider: &'a Provider,
}

impl Snapshot {
    pub(crate) fn sso(&self) -> Result<Sso<'_>, AccessError> {
        match (&self.access().oidc, &self.provider, &self.access().oidc_problem) {
            (Some(settings), Some(provider), _) => Ok(Sso { snapshot: self, settings, provider }),
            // The problem itself may quote the setting, and anybody can ask.
            (_, _, Some(problem)) => Err(AccessError::Unavailable(format!(
                "single sign-on cannot be used: the server's log says what is wrong with {}",
                problem.key
            ))),
            _ => Err(AccessError::NotFound("single sign-on is not configured".to_owned())),
        }
    }
}
