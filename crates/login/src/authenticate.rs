//! From a request's headers to its caller.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use trueup_model::settings::{Admission, Capability};

use crate::{
    AccessError, Caller, Logins, Snapshot, TokenRequest, cookies, now, standing,
    token::{self, Holder, Signed, Token},
};

/// A session that is in use this many seconds before its end gets a new token.
const RENEWAL_MARGIN: i64 = 300;

impl Logins {
    /// Where anonymous access is on, a request without a valid token has a caller too.
    pub async fn caller(&self, headers: &HeaderMap) -> Result<Caller, AccessError> {
        let snapshot = self.snapshot();
        match self.session(&snapshot, headers).await {
            Ok((token, renewal)) => Ok(Caller::new(self.clone(), snapshot, Some(token), renewal)),
            Err(error) if snapshot.access().admission == Admission::Refused => Err(error),
            Err(_) => Ok(Caller::new(self.clone(), snapshot, None, HeaderMap::new())),
        }
    }

    /// The token that counts, and the response headers that hand over a new one.
    async fn session(&self, snapshot: &Arc<Snapshot>, headers: &HeaderMap) -> Result<(Token, HeaderMap), AccessError> {
        let text = presented(headers).ok_or_else(|| AccessError::Unauthenticated("no session information".into()))?;
        let signed = Signed::read(&text)?;
        if signed.token.holder() == Holder::ProviderUser {
            return self.provider_session(snapshot, headers, signed).await;
        }
        let token = verify(snapshot, signed).await?;
        let mut renewal = HeaderMap::new();
        if let Some(renewed) = renew(snapshot, &token)? {
            self.jar(snapshot, headers).set(&mut renewal, cookies::SESSION, &renewed)?;
            // Scripts in a page can read a header, so a browser gets the cookie alone.
            if let (Some(_), Ok(value)) = (in_headers(headers), HeaderValue::try_from(renewed)) {
                renewal.insert("renew-token", value);
            }
        }
        Ok((token, renewal))
    }
}

pub(crate) fn presented(headers: &HeaderMap) -> Option<String> {
    in_headers(headers).map(str::to_owned).or_else(|| cookies::read(headers, cookies::SESSION))
}

/// A proxy in front may send a bearer token of its own, which is passed over unless it has the form of ours.
fn in_headers(headers: &HeaderMap) -> Option<&str> {
    let bearers = headers.get_all(AUTHORIZATION).into_iter().filter_map(|value| value.to_str().ok()?.split_once(' '));
    let mut bearers = bearers.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, text)| text.trim());
    let metadata = headers.get("token").and_then(|value| value.to_str().ok()).filter(|text| !text.is_empty());
    metadata.or_else(|| bearers.find(|text| text.matches('.').count() >= 2))
}

/// Checks the signature and the standing of anyone's token.
pub(crate) async fn verify(snapshot: &Snapshot, signed: Signed<'_>) -> Result<Token, AccessError> {
    if signed.token.holder() == Holder::ProviderUser {
        // The claims go first, so that a token which could never count sends nothing to the provider.
        standing::check(snapshot, &signed.token, now())?;
        snapshot.sso()?.provider.verify(&signed).await?;
    } else if snapshot.server_key().is_ok_and(|key| signed.is_ours(key)) {
        standing::check(snapshot, &signed.token, now())?;
    } else {
        return Err(AccessError::invalid_session("token signature is invalid"));
    }
    Ok(signed.token)
}

fn renew(snapshot: &Snapshot, token: &Token) -> Result<Option<String>, AccessError> {
    match (token.holder(), token.time("iat"), token.time("exp")) {
        (Holder::Account(_, Capability::Login), Some(start), Some(end)) if end < now() + RENEWAL_MARGIN => {
            let issued = TokenRequest { id: "", expires_in: end.saturating_sub(start).max(1) }.issue(now())?;
            token::sign(token.text("sub"), &issued, snapshot.server_key()?).map(Some)
        }
        _ => Ok(None),
    }
}
