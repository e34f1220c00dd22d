//! Webhooks from Git hosts. A payload is parsed only after its sender has been verified, and it never says what to
//! deploy: it only names what to look at again.

mod payload;
mod pull;
mod push;
#[cfg(test)]
mod tests;

use aws_lc_rs::{constant_time, hmac};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, StatusCode};
pub use pull::PullEvent;
pub use push::Push;
pub(crate) use push::git_place;
use serde::{Deserialize, Serialize};
use trueup_model::Confidential;
pub use trueup_model::settings::WebhookSecrets;

/// Each is tried against every app that follows a range in the repository.
const MAX_NAMES: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Push(Push),
    Pull(PullEvent),
    /// Genuine, but of no concern to sources: a ping, say.
    Ignored,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WebhookError {
    #[error("unknown webhook event: no header names a supported Git host")]
    UnknownHost,
    #[error("the webhook's signature or secret is missing or wrong")]
    Unverified,
    #[error("the webhook's payload is malformed: {0}")]
    Malformed(String),
    #[error("the webhook names more than the limit of {MAX_NAMES} refs and URLs")]
    TooMany,
}

impl WebhookError {
    pub fn status(&self) -> StatusCode {
        if *self == Self::Unverified { StatusCode::UNAUTHORIZED } else { StatusCode::BAD_REQUEST }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Host {
    AzureDevOps,
    Gogs,
    GitHub,
    GitLab,
    Bitbucket,
    BitbucketServer,
}

/// Gitea sends GitHub's headers too, and Bitbucket those of Bitbucket Server, so the order matters.
const HOSTS: [(&str, Host); 7] = [
    ("x-vss-activityid", Host::AzureDevOps),
    ("x-gogs-event", Host::Gogs),
    ("x-gitea-event", Host::Gogs),
    ("x-github-event", Host::GitHub),
    ("x-gitlab-event", Host::GitLab),
    ("x-hook-uuid", Host::Bitbucket),
    ("x-event-key", Host::BitbucketServer),
];

pub fn parse(headers: &HeaderMap, body: &[u8], secrets: &WebhookSecrets) -> Result<Event, WebhookError> {
    let request = Request { headers, body };
    let named = HOSTS.into_iter().find(|(name, _)| headers.contains_key(*name));
    // Azure DevOps does not promise its header, and some installations send none.
    let is_azure = || request.is_from(Host::AzureDevOps, secrets) && payload::is_azures(body);
    let (name, host) = named.or_else(|| is_azure().then_some(HOSTS[0])).ok_or(WebhookError::UnknownHost)?;
    if !request.is_from(host, secrets) {
        return Err(WebhookError::Unverified);
    }
    let event = request.header(if host == Host::Bitbucket { "x-event-key" } else { name });
    // GitHub and Gitea can be set to send their JSON as a form field.
    let is_form = request.header("content-type").starts_with("application/x-www-form-urlencoded");
    let field = is_form.then(|| url::form_urlencoded::parse(body).find(|(name, _)| name == "payload")).flatten();
    let json = field.as_ref().map_or(body, |(_, json)| json.as_bytes());
    let malformed = |error: serde_json::Error| {
        // The parser's own message would repeat the payload.
        WebhookError::Malformed(format!("unexpected content at line {}, column {}", error.line(), error.column()))
    };
    match payload::read(host, event, json).map_err(malformed)? {
        Some(push) if push.size() > MAX_NAMES => Err(WebhookError::TooMany),
        Some(push) => Ok(Event::Push(push)),
        None => Ok(pull::read(host, event, json).map_err(malformed)?.map_or(Event::Ignored, Event::Pull)),
    }
}

struct Request<'a> {
    headers: &'a HeaderMap,
    body: &'a [u8],
}

impl Request<'_> {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn is_from(&self, host: Host, secrets: &WebhookSecrets) -> bool {
        match host {
            Host::GitHub => self.is_signed(&secrets.github, &["x-hub-signature-256"]),
            Host::Gogs => self.is_signed(&secrets.gogs, &["x-gogs-signature", "x-gitea-signature"]),
            Host::BitbucketServer => self.is_signed(&secrets.bitbucket_server, &["x-hub-signature"]),
            Host::GitLab => self.carries(secrets.gitlab.as_ref(), "x-gitlab-token"),
            Host::Bitbucket => self.carries(secrets.bitbucket_uuid.as_ref(), "x-hook-uuid"),
            Host::AzureDevOps => {
                let [username, password] = [&secrets.azure_username, &secrets.azure_password]
                    .map(|it| it.as_ref().map_or("", Confidential::expose));
                let login =
                    Confidential::new(format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))));
                self.carries(Some(&login).filter(|_| !username.is_empty() || !password.is_empty()), "authorization")
            }
        }
    }

    fn carries(&self, secret: Option<&Confidential>, header: &str) -> bool {
        let given = self.headers.get(header).map_or(&[][..], |value| value.as_bytes());
        secret.is_none_or(|secret| constant_time::verify_slices_are_equal(secret.expose().as_bytes(), given).is_ok())
    }

    fn is_signed(&self, secret: &Option<Confidential>, headers: &[&str]) -> bool {
        let Some(secret) = secret else { return true };
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes());
        let signature =
            headers.iter().map(|name| self.header(name)).find(|value| !value.is_empty()).unwrap_or_default();
        let signature = hex::decode(signature.trim_start_matches("sha256="));
        signature.is_ok_and(|signature| hmac::verify(&key, self.body, &signature).is_ok())
    }
}
