//! Ending a session for good.

use http::HeaderMap;
use trueup_model::{names, settings::Capability};
use url::form_urlencoded::byte_serialize;

use crate::{
    AccessError, Logins, authenticate, cookies, now,
    revocations::{self, Revocations, Span},
    sso::Grant,
    stored::{secret_value, set_secret_value},
    token::{Holder, Signed, Token},
};

impl Logins {
    /// Revokes the request's session, if it has one, and returns where to send the browser.
    pub async fn log_out(&self, request: &HeaderMap) -> Result<String, AccessError> {
        let (snapshot, text) = (self.snapshot(), authenticate::presented(request).unwrap_or_default());
        let access = snapshot.access();
        let signed = Signed::read(&text).ok();
        let is_providers = signed.as_ref().is_some_and(|signed| signed.token.holder() == Holder::ProviderUser);
        let token = match signed {
            Some(signed) => match authenticate::verify(&snapshot, signed).await {
                // The token may well be good, and its user must not be told that it has been revoked.
                Err(unknown @ AccessError::Unavailable(_)) => return Err(unknown),
                outcome => outcome.ok(),
            },
            None => None,
        };
        // The grant can yield new tokens when the one at hand has expired, so it is revoked in any case.
        let grant = Grant::of(&snapshot, request).map(|grant| (grant.owner, grant.id, Span(grant.began, grant.ends)));
        let ended: Vec<_> = token.as_ref().and_then(revocation).into_iter().chain(grant).collect();
        if !ended.is_empty() {
            self.revoke(&ended).await?;
            tracing::info!(user = token.as_ref().map(Token::subject), "logged out");
        }

        let home = cookies::home_url(&snapshot, request).unwrap_or(&access.base_path);
        Ok(match access.oidc.as_ref().filter(|oidc| is_providers && !oidc.logout_url.is_empty()) {
            Some(oidc) => {
                let escaped: String = byte_serialize(text.as_bytes()).collect();
                oidc.logout_url.replace("{{logoutRedirectURL}}", home).replace("{{token}}", &escaped)
            }
            None => home.to_owned(),
        })
    }

    async fn revoke(&self, sessions: &[(String, String, Span)]) -> Result<(), AccessError> {
        self.edit_secret(revocations::SECRET, |secret| {
            let mut list =
                Revocations::read(&secret_value(secret, revocations::KEY)).map_err(AccessError::Unavailable)?;
            sessions.iter().for_each(|(owner, session, span)| list.add(owner, session, *span, now()));
            secret["metadata"]["labels"][names::PART_OF] = "argocd".into();
            set_secret_value(secret, revocations::KEY, &serde_json::json!(list).to_string());
            Ok(())
        })
        .await
    }
}

/// A project token, or an API token without an end, is shared with other programs and goes only by being deleted.
fn revocation(token: &Token) -> Option<(String, String, Span)> {
    let end = match token.holder() {
        Holder::Role { .. } => return None,
        Holder::Account(_, Capability::ApiKey) => token.time("exp")?,
        Holder::Account(..) | Holder::ProviderUser => token.time("exp").unwrap_or(i64::MAX),
    };
    Some((token.owner(), token.fingerprint.clone(), Span(token.time("iat").unwrap_or_default(), end)))
}
