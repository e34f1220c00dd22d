//! A browser's login: to the provider, and back with a code.

use aws_lc_rs::{
    constant_time::verify_slices_are_equal,
    digest::{SHA256, digest},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::{Grant, Sso, provider::Discovery, seal};
use crate::{
    AccessError, Logins, authenticate, cookies, now, random_text,
    token::{Holder, Signed},
};

/// How many seconds a user has at the provider.
const ATTEMPT_LIFE: i64 = 900;

/// Where to send the browser, and the cookies to send with it.
pub struct Redirect {
    pub location: String,
    pub headers: HeaderMap,
}

/// The query that the provider sends the browser back with.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Callback {
    code: String,
    state: String,
    error: String,
    error_description: String,
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    state: String,
    nonce: String,
    verifier: Option<String>,
    redirect_uri: String,
    return_url: String,
    ends: i64,
}

impl Logins {
    pub async fn begin_sso(&self, request: &HeaderMap, return_url: &str) -> Result<Redirect, AccessError> {
        let snapshot = self.snapshot();
        let (sso, access) = (snapshot.sso()?, snapshot.access());
        let home = cookies::home_url(&snapshot, request);
        let home = home.ok_or_else(|| AccessError::Unavailable("single sign-on needs url in argocd-cm".to_owned()))?;
        let return_url = within(access.urls(), home, return_url).ok_or_else(|| {
            AccessError::Invalid("return_url is not under url or additionalUrls of argocd-cm".to_owned())
        })?;
        let known = sso.provider.known().await?;
        let offers_pkce = known.discovery.code_challenge_methods_supported.iter().flatten().any(|way| way == "S256");
        let attempt = Attempt {
            state: random_text::<18>()?,
            nonce: random_text::<18>()?,
            verifier: (sso.settings.pkce || offers_pkce).then(random_text::<32>).transpose()?,
            redirect_uri: format!("{home}/auth/callback"),
            return_url,
            ends: now() + ATTEMPT_LIFE,
        };
        let (sealed, mut headers) = (seal::seal(snapshot.server_key()?, cookies::ATTEMPT, &attempt)?, HeaderMap::new());
        self.jar(&snapshot, request).set(&mut headers, cookies::ATTEMPT, &sealed)?;
        Ok(Redirect { location: authorization_url(sso, &known.discovery, &attempt)?, headers })
    }

    pub async fn finish_sso(&self, request: &HeaderMap, callback: &Callback) -> Result<Redirect, AccessError> {
        let outcome = self.redeem(request, callback).await;
        self.count_login(outcome.is_ok());
        outcome.inspect_err(|error| tracing::warn!(%error, "a login through the provider failed"))
    }

    async fn redeem(&self, request: &HeaderMap, callback: &Callback) -> Result<Redirect, AccessError> {
        let snapshot = self.snapshot();
        let sso = snapshot.sso()?;
        let attempt = own_attempt(snapshot.server_key()?, request, &callback.state).ok_or_else(|| {
            AccessError::Invalid("this login was not begun in this browser, or took too long; log in again".to_owned())
        })?;
        let Callback { code, error, error_description, .. } = callback;
        if code.is_empty() {
            return Err(AccessError::Invalid(format!(
                "the provider sent no code: {error:.64} {error_description:.300?}"
            )));
        }
        let mut form =
            vec![("grant_type", "authorization_code"), ("code", code), ("redirect_uri", &attempt.redirect_uri)];
        form.extend(attempt.verifier.as_deref().map(|verifier| ("code_verifier", verifier)));
        let tokens = sso.exchange(&form).await?;
        let token = authenticate::verify(&snapshot, Signed::read(&tokens.id_token)?).await?;
        if token.holder() != Holder::ProviderUser || token.text("nonce") != attempt.nonce {
            return Err(AccessError::invalid_session("the ID token is for another login"));
        }
        sso.note_login(&token, &tokens);

        let (jar, mut headers) = (self.jar(&snapshot, request), HeaderMap::new());
        sso.set_cookies(&jar, &mut headers, &tokens.id_token, Grant::new(sso, &token, &tokens)?.as_ref())?;
        jar.clear(&mut headers, cookies::ATTEMPT);
        tracing::info!(user = token.subject(), email = token.text("email"), "logged in through the provider");
        Ok(Redirect { location: attempt.return_url, headers })
    }
}

fn own_attempt(server_key: &[u8], request: &HeaderMap, state: &str) -> Option<Attempt> {
    let attempt: Attempt = seal::open(server_key, cookies::ATTEMPT, &cookies::read(request, cookies::ATTEMPT)?)?;
    verify_slices_are_equal(attempt.state.as_bytes(), state.as_bytes()).ok()?;
    (now() < attempt.ends).then_some(attempt)
}

fn authorization_url(
    Sso { settings, provider, .. }: Sso<'_>,
    discovery: &Discovery,
    attempt: &Attempt,
) -> Result<String, AccessError> {
    let mut url = Url::parse(&discovery.authorization_endpoint)
        .map_err(|_| AccessError::Unavailable(provider.explain("the provider names no authorization endpoint")))?;
    let mut fields = vec![
        ("response_type", "code".to_owned()),
        ("client_id", settings.client_id.clone()),
        ("redirect_uri", attempt.redirect_uri.clone()),
        ("scope", settings.scopes_to_request()),
        ("state", attempt.state.clone()),
        ("nonce", attempt.nonce.clone()),
    ];
    if let Some(verifier) = &attempt.verifier {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
        fields.extend([("code_challenge", challenge), ("code_challenge_method", "S256".to_owned())]);
    }
    if !settings.id_token_claims.is_empty() {
        fields.push(("claims", json!({"id_token": settings.id_token_claims}).to_string()));
    }
    if !settings.domain_hint.is_empty() {
        fields.push(("domain_hint", settings.domain_hint.clone()));
    }
    url.query_pairs_mut().extend_pairs(fields);
    Ok(url.into())
}

/// `wanted` as a browser at `home` would read it, if that is at or below one of our own addresses.
pub(super) fn within<'a>(mut own: impl Iterator<Item = &'a str>, home: &str, wanted: &str) -> Option<String> {
    let url = Url::parse(&format!("{home}/")).ok()?.join(wanted).ok()?;
    let is_below = |base: Url| {
        let rest = url.path().strip_prefix(base.path().trim_end_matches('/'));
        (base.scheme(), base.authority()) == (url.scheme(), url.authority())
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    own.any(|base| Url::parse(base).is_ok_and(is_below)).then(|| url.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_ends_only_under_our_own_addresses() {
        let own = ["https://hub.invalid/cd", "http://localhost:8080"];
        for (wanted, expected) in [
            ("", Some("https://hub.invalid/cd/")),
            ("/cd/applications?a=b", Some("https://hub.invalid/cd/applications?a=b")),
            ("https://hub.invalid:443/cd", Some("https://hub.invalid/cd")),
            ("http://localhost:8080/x", Some("http://localhost:8080/x")),
            ("http://hub.invalid/cd", None),
            ("https://hub.invalid/cdn", None),
            ("https://hub.invalid/cd/%2e%2e/wiki", None),
            ("https://hub.invalid.other.invalid/cd", None),
            ("https://hub.invalid@other.invalid/cd", None),
            ("//other.invalid/cd", None),
            ("/\\other.invalid/cd", None),
            ("javascript:alert(1)", None),
        ] {
            assert_eq!(within(own.into_iter(), own[0], wanted).as_deref(), expected, "{wanted}");
        }
    }
}
