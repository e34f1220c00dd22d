//! Callers as they pass between replicas. What passes is the checked claims, never a token that could be used again.

use http::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::{
    AccessError, Caller, Logins, authenticate, now, standing,
    token::{Holder, Signed, Token},
};

/// A caller whose token another replica has checked. It is only as good as the way that it came by.
#[derive(Serialize, Deserialize)]
pub struct Vouched(Option<Token>);

impl Caller {
    pub fn vouched(&self) -> Vouched {
        Vouched(self.token.as_deref().cloned())
    }
}

impl Logins {
    /// Checks the caller's standing again, by our own settings.
    pub fn accept(&self, Vouched(token): Vouched, renewal: HeaderMap) -> Result<Caller, AccessError> {
        let snapshot = self.snapshot();
        token.iter().try_for_each(|token| standing::check(&snapshot, token, now()))?;
        let mut caller = Caller::new(self.clone(), snapshot, token, renewal);
        caller.recheck()?;
        Ok(caller)
    }

    /// Whom a request claims to be from, if checking that takes what one process remembers: the outcome of a refresh, which
    /// may work only once, or the way to the user's groups.
    pub fn remembered_user(&self, headers: &HeaderMap) -> Option<String> {
        let (snapshot, text) = (self.snapshot(), authenticate::presented(headers)?);
        let token = Signed::read(&text).ok()?.token;
        let is_remembered = token.holder() == Holder::ProviderUser && snapshot.sso().ok()?.needs_memory(&token);
        is_remembered.then(|| token.owner())
    }
}
