//! Talking to the provider: its discovery document, its signing keys, and bounded requests to it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Response};
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, jwk::Jwk};
use parking_lot::RwLock;
use reqwest::{Body, Client, RequestBuilder, redirect};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use trueup_model::settings::{Connection, Trust};
use url::{Position, Url};

use super::session::Memory;
use crate::{AccessError, token::Signed};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 4 << 20;
/// Anybody can send a token with an unknown key, which must not turn into a flood at the provider.
const BETWEEN_FETCHES: Duration = Duration::from_secs(1);

type Fetched = Result<Arc<Known>, String>;

pub(crate) struct Provider {
    pub(crate) connection: Connection,
    client: Result<Client, String>,
    known: RwLock<Option<Arc<Known>>>,
    /// When the last fetch began, and how it ended.
    fetched: tokio::sync::Mutex<Option<(Instant, Fetched)>>,
    pub(super) memory: Memory,
}

pub(crate) struct Known {
    pub(super) discovery: Discovery,
    keys: Vec<(Option<String>, DecodingKey)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Discovery {
    issuer: String,
    jwks_uri: String,
    pub(super) authorization_endpoint: String,
    pub(super) token_endpoint: String,
    pub(super) code_challenge_methods_supported: Option<Vec<String>>,
}

impl Provider {
    pub(crate) fn new(connection: Connection) -> Self {
        let client = client(&connection);
        Self { connection, client, known: RwLock::default(), fetched: Default::default(), memory: Memory::default() }
    }

    /// Asks for the keys again if none fits, since the provider may have changed them.
    pub(crate) async fn verify(&self, signed: &Signed<'_>) -> Result<(), AccessError> {
        let known = self.known.read().clone();
        if known.is_some_and(|known| known.has_signed(signed)) {
            return Ok(());
        }
        match self.refresh().await {
            Ok(known) if known.has_signed(signed) => Ok(()),
            Ok(_) => Err(AccessError::invalid_session("token signature is invalid")),
            Err(_) => Err(AccessError::Unavailable("the provider's keys cannot be fetched".to_owned())),
        }
    }

    pub(super) async fn known(&self) -> Result<Arc<Known>, AccessError> {
        let known = self.known.read().clone();
        match known {
            Some(known) => Ok(known),
            None => self.refresh().await.map_err(AccessError::Unavailable),
        }
    }

    /// The outcome of a fetch that began after this call. A failure leaves the last keys in use.
    pub(crate) async fn refresh(&self) -> Fetched {
        let asked = Instant::now();
        let mut fetched = self.fetched.lock().await;
        match &*fetched {
            Some((began, outcome)) if *began >= asked => return outcome.clone(),
            Some((began, _)) => sleep_until(*began + BETWEEN_FETCHES).await,
            None => {}
        }
        // Noted first, so that the pause holds even if the caller hangs up.
        let began = Instant::now();
        *fetched = Some((began, Err("the request for the provider's keys was cut short".to_owned())));
        let outcome = self.fetch().await.map(Arc::new).map_err(|problem| self.explain(&problem));
        if let Ok(known) = &outcome {
            *self.known.write() = Some(known.clone());
        }
        *fetched = Some((began, outcome.clone()));
        outcome
    }

    async fn fetch(&self) -> Result<Known, String> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let issuer = &self.connection.issuer;
        let address = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let discovery: Discovery = self.document(&address).await?;
        if discovery.issuer != *issuer {
            return Err(format!("the provider calls itself {:?}, and not {issuer:?}", discovery.issuer));
        }
        let KeySet { keys } = self.document(&discovery.jwks_uri).await?;
        Ok(Known { discovery, keys: keys.into_iter().filter_map(signing_key).collect() })
    }

    async fn document<T: DeserializeOwned>(&self, address: &str) -> Result<T, String> {
        let answer = send(self.request(Method::GET, address)?).await.map_err(|error| format!("{address}: {error}"))?;
        if !answer.status().is_success() {
            return Err(format!("{address}: status {}", answer.status()));
        }
        serde_json::from_slice(answer.body()).map_err(|error| format!("{address}: {error}"))
    }

    /// Dex names itself by our own address, which need not be reachable from here, so it is called directly.
    pub(super) fn request(&self, method: Method, address: &str) -> Result<RequestBuilder, String> {
        let url = Url::parse(address).map_err(|_| format!("{address:?} is not a URL"))?;
        let direct = self.connection.via.as_ref().map(|via| format!("{via}{}", &url[Position::BeforePath..]));
        Ok(self.client.as_ref()?.request(method, direct.as_deref().unwrap_or(address)))
    }

    pub(super) fn explain(&self, problem: &str) -> String {
        match &self.connection.via {
            Some(via) => format!(
                "dex.config is set, but no working Dex answers at {via} ({problem}). trueup does not run Dex: keep \
                 argocd-dex-server running, name it in server.dex.server, or use oidc.config"
            ),
            None => format!("oidc.config: {problem}"),
        }
    }
}

impl Known {
    fn has_signed(&self, signed: &Signed<'_>) -> bool {
        let mut named = self.keys.iter().filter(|(id, _)| signed.header.kid.is_none() || signed.header.kid == *id);
        named.any(|(_, key)| signed.is_signed_with(key))
    }
}

/// A key of a kind that we don't know hides no other. A shared one would let any reader of the key set sign.
fn signing_key(key: Value) -> Option<(Option<String>, DecodingKey)> {
    let key: Jwk = serde_json::from_value(Some(key).filter(|key| key["use"] != "enc")?).ok()?;
    let decoding = DecodingKey::from_jwk(&key).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
    Some((key.common.key_id, decoding))
}

fn client(connection: &Connection) -> Result<Client, String> {
    let builder = match connection.via {
        // Dex's redirects are for the browser.
        Some(_) => Client::builder().redirect(redirect::Policy::none()).no_proxy(),
        None => Client::builder(),
    };
    let builder = match &connection.trust {
        Trust::SystemRoots => builder,
        Trust::Anyone => builder.tls_danger_accept_invalid_certs(true),
        Trust::Also(pem) => builder.tls_backend_preconfigured(
            trueup_source::trusting(pem, None).map_err(|_| "the root CA is not a PEM certificate")?,
        ),
    };
    builder.timeout(TIMEOUT).user_agent("trueup").build().map_err(|error| root_cause(&error))
}

pub(super) async fn send(request: RequestBuilder) -> Result<Response<Bytes>, String> {
    let answer = request.send().await.map_err(|error| root_cause(&error.without_url()))?;
    let (head, body) = Response::<Body>::from(answer).into_parts();
    let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|error| root_cause(&*error))?;
    Ok(Response::from_parts(head, body.to_bytes()))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
