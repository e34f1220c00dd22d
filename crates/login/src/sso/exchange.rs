//! The provider's token endpoint.

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE};
use http::{Method, StatusCode, header::ACCEPT};
use secrecy::ExposeSecret;
use serde::Deserialize;
use url::form_urlencoded::byte_serialize;

use super::{Sso, provider::send};
use crate::AccessError;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    pub(super) id_token: String,
    pub(super) access_token: Option<String>,
    pub(super) refresh_token: Option<String>,
    error: Option<String>,
}

impl Sso<'_> {
    pub(super) async fn exchange(self, grant: &[(&str, &str)]) -> Result<Tokens, AccessError> {
        let client = [("client_id", self.settings.client_id.as_str())];
        if let Some(file) = &self.settings.client_assertion_file {
            let unreadable = |error| AccessError::Unavailable(format!("cannot read {file}: {error}"));
            let assertion = tokio::fs::read_to_string(file).await.map_err(unreadable)?;
            let kind = ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
            return self.post(&[grant, &client, &[kind, ("client_assertion", assertion.trim())]].concat(), None).await;
        }
        let Some(secret) = self.client_secret()? else { return self.post(&[grant, &client].concat(), None).await };
        // A provider wants a client's secret in the header or in the form, and does not say which.
        match self.post(grant, Some(&secret)).await {
            Err(AccessError::Unauthenticated(first)) => {
                let second = self.post(&[grant, &client, &[("client_secret", &secret)]].concat(), None).await;
                second.map_err(|error| match error {
                    AccessError::Unauthenticated(_) => AccessError::Unauthenticated(first),
                    outage => outage,
                })
            }
            outcome => outcome,
        }
    }

    /// Argo CD's Dex is told a secret that follows from the server's key.
    fn client_secret(self) -> Result<Option<String>, AccessError> {
        if self.settings.dex.is_none() {
            return Ok(self.settings.client_secret.as_ref().map(|secret| secret.expose_secret().to_owned()));
        }
        Ok(Some(BASE64_URL_SAFE.encode(&digest(&SHA256, self.snapshot.server_key()?).as_ref()[..30])))
    }

    async fn post(self, form: &[(&str, &str)], secret: Option<&str>) -> Result<Tokens, AccessError> {
        let failed =
            |problem: String| AccessError::Unavailable(self.provider.explain(&format!("token endpoint: {problem}")));
        let known = self.provider.known().await?;
        let mut request = self.provider.request(Method::POST, &known.discovery.token_endpoint).map_err(failed)?;
        if let Some(secret) = secret {
            let escaped = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(escaped(&self.settings.client_id), Some(escaped(secret)));
        }
        let answer = send(request.header(ACCEPT, "application/json").form(form)).await.map_err(failed)?;
        let tokens: Tokens = serde_json::from_slice(answer.body()).unwrap_or_default();
        match answer.status() {
            StatusCode::OK if tokens.id_token.is_empty() => Err(failed("the answer has no id_token".to_owned())),
            StatusCode::OK => Ok(tokens),
            // Only the error's code, since its description may quote what was sent.
            status if status.is_client_error() => {
                let code = tokens.error.unwrap_or_else(|| status.to_string());
                Err(AccessError::Unauthenticated(format!("the provider refused to give a token: {code:.64}")))
            }
            status => Err(failed(format!("status {status}"))),
        }
    }
}
