//! Connecting to an API server and sending it one request.

use std::{path::Path, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use kube::{
    Client, Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    ApiError, CredentialPlugin, RequestCounts, RequestKind, gate,
    pulse::{Pulse, is_sign_of_life},
    session::{Origin, Sessions},
};

/// Above the API server's own limit of a minute, so that its error is the one that we report.
const DEADLINE: Duration = Duration::from_secs(70);
const THROTTLED_ATTEMPTS: u32 = 6;
const JSON: &str = "application/json";

/// One API server and one identity. Cheap to clone. Nothing is connected before the first request.
#[derive(Clone)]
pub struct Cluster {
    connection: Arc<Connection>,
    impersonated: Option<Arc<str>>,
    is_gated: bool,
}

struct Connection {
    sessions: Sessions,
    pulse: Pulse,
    counts: Mutex<RequestCounts>,
}

pub(crate) struct Call<'a> {
    pub(crate) method: Method,
    pub(crate) path: &'a str,
    pub(crate) accept: &'a str,
    pub(crate) content_type: &'a str,
    pub(crate) body: Bytes,
}

impl<'a> Call<'a> {
    pub(crate) fn get(path: &'a str) -> Self {
        Self { method: Method::GET, path, accept: JSON, content_type: JSON, body: Bytes::new() }
    }

    pub(crate) fn with_body(method: Method, path: &'a str, body: &Value) -> Self {
        Self { method, body: trueup_object::json::to_vec(body).into(), ..Self::get(path) }
    }

    fn is_write(&self) -> bool {
        self.method != Method::GET && !self.path.split(['?', '&']).skip(1).any(|pair| pair == "dryRun=All")
    }
}

impl Cluster {
    /// Without a file: `KUBECONFIG`, then `~/.kube/config`, then the Pod's service account.
    pub async fn from_kubeconfig(file: Option<&Path>) -> Result<Self, ApiError> {
        let Some(file) = file else {
            let nothing = "found no kubeconfig and no service account; pass --kubeconfig";
            return Config::infer()
                .await
                .map(|config| Self::new(config, Origin::Environment))
                .map_err(|_| ApiError::Credentials(nothing.into()));
        };
        Ok(Self::new(Self::read(file).await?, Origin::File(file.to_owned())))
    }

    pub(crate) async fn read(file: &Path) -> Result<Config, ApiError> {
        // A parser's message would quote the lines around the fault, and those may hold a token.
        let unreadable = format!("{} is missing or is not a kubeconfig", file.display());
        Self::configure(Kubeconfig::read_from(file).map_err(|_| ApiError::Credentials(unreadable))?).await
    }

    /// From the `cluster` and `user` entries of a kubeconfig.
    pub async fn from_entries(cluster: Value, user: Value, plugin: Option<CredentialPlugin>) -> Result<Self, ApiError> {
        let proxy = cluster["proxy-url"].as_str().map(str::parse).transpose();
        let proxy = proxy.map_err(|_| ApiError::Credentials("the proxy's URL is malformed".into()))?;
        let whole = json!({
            "clusters": [{"name": "only", "cluster": cluster}],
            "users": [{"name": "only", "user": user}],
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "current-context": "only",
        });
        let parsed = serde_json::from_value(whole).map_err(|_| ApiError::Credentials("they are malformed".into()))?;
        let mut config = Self::configure(parsed).await?;
        // kube would let NO_PROXY overrule a proxy that is named for this very cluster.
        config.proxy_url = proxy.or(config.proxy_url);
        Ok(Self::new(config, plugin.map_or(Origin::Fixed, Origin::Plugin)))
    }

    async fn configure(kubeconfig: Kubeconfig) -> Result<Config, ApiError> {
        let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        config.map_err(|error| ApiError::Credentials(error.to_string()))
    }

    fn new(mut config: Config, origin: Origin) -> Self {
        // kube would retry a dead aggregated API for minutes.
        config.default_retry = false;
        let sessions = Sessions::new(config, origin);
        Self {
            connection: Arc::new(Connection { sessions, pulse: Pulse::default(), counts: Mutex::default() }),
            impersonated: None,
            is_gated: true,
        }
    }

    /// The namespace of the kubeconfig's context, or of the Pod.
    pub fn default_namespace(&self) -> &str {
        &self.sessions().config().default_namespace
    }

    /// The address that this machine has on its way to the API server. Nothing is sent.
    pub async fn local_ip(&self) -> std::io::Result<std::net::IpAddr> {
        let host = self.sessions().config().cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
        let server = tokio::net::lookup_host((host, 443)).await?.next().ok_or(std::io::ErrorKind::NotFound)?;
        let socket = std::net::UdpSocket::bind(if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
        socket.connect(server)?;
        Ok(socket.local_addr()?.ip())
    }

    pub fn impersonating(&self, user: &str) -> Self {
        Self { impersonated: Some(user.into()), ..self.clone() }
    }

    /// For the Lease, whose writes decide whether the gate opens.
    pub fn past_the_gate(&self) -> Self {
        Self { is_gated: false, ..self.clone() }
    }

    /// Under every identity.
    pub fn request_counts(&self) -> RequestCounts {
        self.connection.counts.lock().clone()
    }

    pub(crate) fn sessions(&self) -> &Sessions {
        &self.connection.sessions
    }

    pub(crate) fn pulse(&self) -> &Pulse {
        &self.connection.pulse
    }

    /// The whole body of a successful answer.
    pub(crate) async fn call(&self, call: Call<'_>) -> Result<Bytes, ApiError> {
        let whole = async { Ok(self.send(&call).await?.into_body().collect_bytes().await?) };
        self.pulse().unless_silent(within(DEADLINE, Box::pin(whole))).await
    }

    /// The body of a successful answer, still to be read.
    pub(crate) async fn open(&self, call: Call<'_>) -> Result<Body, ApiError> {
        Ok(self.pulse().unless_silent(within(DEADLINE, Box::pin(self.send(&call)))).await?.into_body())
    }

    /// One request, and an answer of any status.
    pub(crate) async fn exchange(&self, client: &Client, call: &Call<'_>) -> Result<Response<Body>, ApiError> {
        let response = client.send(self.request(call)?).await?;
        if is_sign_of_life(response.status()) {
            self.pulse().hear();
        }
        let kind = RequestKind::of(&call.method, call.path, response.status().as_u16());
        *self.connection.counts.lock().entry(kind).or_default() += 1;
        Ok(response)
    }

    async fn send(&self, call: &Call<'_>) -> Result<Response<Body>, ApiError> {
        let mut attempt = 1;
        loop {
            let (client, sent) = (self.sessions().client().await?, Instant::now());
            let under_way = if self.is_gated && call.is_write() { Some(gate::pass().await?) } else { None };
            let response = self.exchange(&client, call).await?;
            drop(under_way);
            let status = response.status();
            if status.is_success() {
                if call.is_write() {
                    self.pulse().echoes.expect(call.path, sent);
                }
                return Ok(response);
            }
            if status == StatusCode::UNAUTHORIZED && attempt == 1 && self.sessions().doubt_credential(sent).await {
                attempt += 1;
                continue;
            }
            let pause = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let body = response.into_body().collect_bytes().await?;
            if status != StatusCode::TOO_MANY_REQUESTS || attempt == THROTTLED_ATTEMPTS {
                return Err(ApiError::from_status(status.as_u16(), &body));
            }
            tokio::time::sleep(Duration::from_secs(pause.unwrap_or(1_u64).min(10))).await;
            attempt += 1;
        }
    }

    fn request(&self, call: &Call<'_>) -> Result<Request<Body>, ApiError> {
        let mut request = Request::builder()
            .method(call.method.clone())
            .uri(call.path)
            .header(header::ACCEPT, call.accept)
            .header(header::CONTENT_TYPE, call.content_type)
            .header(header::USER_AGENT, concat!("trueup/", env!("CARGO_PKG_VERSION")));
        if let Some(user) = &self.impersonated {
            request = request.header("Impersonate-User", &**user);
        }
        request
            .body(call.body.clone().into())
            .map_err(|error| ApiError::Refused { code: 400, message: error.to_string() })
    }
}

pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    tokio::time::timeout(limit, work).await.map_err(|_| ApiError::TimedOut(limit))?
}
