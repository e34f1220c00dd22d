//! Whether a token with a good signature still counts.

use trueup_model::{IssuedToken, settings::Capability};

use crate::{
    AccessError, Snapshot, role_tokens,
    token::{Holder, Token},
};

/// How far ahead of ours the clock of another process, or of the provider, may be.
const CLOCK_SKEW: i64 = 60;

pub(crate) fn check(snapshot: &Snapshot, token: &Token, now: i64) -> Result<(), AccessError> {
    let outcome = check_time(token, now).and_then(|()| match token.holder() {
        Holder::Account(name, capability) => check_account(snapshot, token, name, capability),
        Holder::Role { project, role } => check_role(snapshot, token, project, role),
        Holder::ProviderUser => check_provider_user(snapshot, token),
    });
    outcome.map_err(AccessError::invalid_session)
}

pub(crate) fn check_time(token: &Token, now: i64) -> Result<(), String> {
    if token.claims.contains_key("exp") && token.time("exp").is_none_or(|expiry| now >= expiry) {
        return Err("token is expired".to_owned());
    }
    require(token.time("nbf").is_none_or(|start| start <= now + CLOCK_SKEW), || "token is not valid yet".to_owned())
}

fn check_account(snapshot: &Snapshot, token: &Token, name: &str, capability: Capability) -> Result<(), String> {
    let account = snapshot.access().accounts.get(name).ok_or_else(|| format!("account '{name}' does not exist"))?;
    require(account.enabled, || format!("account {name} is disabled"))?;
    require(account.has(capability), || format!("account {name} does not have '{}' capability", capability.name()))?;
    let (id, issued) = (token.text("jti"), issue_time(token)?);
    require(!id.is_empty(), || "token has no jti".to_owned())?;
    let is_listed = capability == Capability::Login || account.tokens.iter().any(|entry| lists(entry, id, issued));
    require(is_listed, || format!("account {name} does not have token with id {id}"))?;
    let is_current = account.password_changed.is_none_or(|changed| issued >= changed.as_second());
    require(is_current, || "account password has changed since token issued".to_owned())?;
    check_not_revoked(snapshot, token)
}

fn check_role(snapshot: &Snapshot, token: &Token, project: &str, role: &str) -> Result<(), String> {
    let (id, issued) = (token.text("jti"), issue_time(token)?);
    let known = snapshot.config.projects.get(project).and_then(|project| project.as_ref().ok());
    let entries = known.and_then(|project| role_tokens::listed(project, role)).unwrap_or_default();
    require(entries.iter().any(|entry| lists(entry, id, issued)), || {
        format!("role '{role}' of project '{project}' does not have this token")
    })
}

fn check_provider_user(snapshot: &Snapshot, token: &Token) -> Result<(), String> {
    let oidc = snapshot.access().oidc.as_ref().ok_or("SSO is not configured")?;
    require(token.text("iss") == oidc.connection.issuer, || "token is from another issuer".to_owned())?;
    let is_for_us = match token.claims.get("aud") {
        None => oidc.accepts_no_audience,
        Some(_) => token.texts("aud").any(|audience| oidc.audiences.iter().any(|allowed| allowed == audience)),
    };
    require(is_for_us, || "token is meant for another audience".to_owned())?;
    require(token.time("exp").is_some() && !token.subject().is_empty(), || "token lacks exp or sub".to_owned())?;
    check_not_revoked(snapshot, token)
}

fn check_not_revoked(snapshot: &Snapshot, token: &Token) -> Result<(), String> {
    let revocations = snapshot.revocations.as_ref()?;
    let revoked = revocations.covers(&token.owner(), &token.fingerprint, token.time("iat").unwrap_or_default());
    require(!revoked, || "token is revoked, please re-login".to_owned())
}

/// An id can be used again once its token is deleted, which must not bring that token back.
fn lists(entry: &IssuedToken, id: &str, issued: i64) -> bool {
    if id.is_empty() || role_tokens::has_no_id(entry) {
        entry.iat == issued
    } else {
        entry.id == id && entry.iat <= issued
    }
}

fn issue_time(token: &Token) -> Result<i64, String> {
    token.time("iat").ok_or_else(|| "token has no iat".to_owned())
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}
