//! HTTP requests to chart repositories, registries and APIs, with their failures put into our words.

use std::error::Error;
use std::io::{self, Read};

use bytes::Bytes;
use futures::TryStreamExt;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use tokio_util::io::{StreamReader, SyncIoBridge};
use trueup_model::Confidential;

use crate::context::Context;
use crate::error::{Result, SourceError};
use crate::remote::{Remote, Route};

/// For manifests, tokens and pages of tags.
pub(crate) const MAX_DOCUMENT_BYTES: u64 = 16 << 20;

impl Remote {
    /// A request with this remote's proxy and TLS settings, but without its password.
    pub(crate) fn request(&self, context: &Context, method: http::Method, url: &str) -> Result<RequestBuilder> {
        let limits = context.limits();
        let client = context.workspace.clients.of(&self.route, limits.request_timeout)?;
        Ok(client.request(method, url).timeout(limits.exec_timeout).header("user-agent", &limits.user_agent))
    }
}

impl Route {
    pub(crate) fn authorise(&self, request: RequestBuilder) -> RequestBuilder {
        let username = self.access.username.as_ref().map_or("", Confidential::expose);
        match (&self.access.password, &self.access.bearer_token) {
            (Some(password), _) => request.basic_auth(username, Some(password.expose())),
            (None, Some(token)) => request.bearer_auth(token.expose()),
            // Some servers take a token as the user name.
            (None, None) if !username.is_empty() => request.basic_auth(username, None::<&str>),
            (None, None) => request,
        }
    }

    /// An answer of any status.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response> {
        request.send().await.map_err(|error| self.transport_error(error))
    }

    /// Turns a status other than success into an error. `what` names the thing that was asked for.
    pub(crate) fn successful(&self, response: Response, what: &str) -> Result<Response> {
        let status = response.status();
        match status {
            _ if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.denied(&format!("{what}: HTTP {status}"))),
            StatusCode::NOT_FOUND => Err(self.not_found(what)),
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(SourceError::Unreachable { repo: self.shown(), cause: format!("{what}: HTTP {status}") })
            }
            _ => Err(self.unreadable(format!("{what}: HTTP {status}"))),
        }
    }

    /// The body of a successful answer.
    pub(crate) async fn body(&self, response: Response, what: &str, limit: u64) -> Result<Bytes> {
        let mut response = self.successful(response, what)?;
        let (announced, mut body) = (response.content_length().unwrap_or(0), Vec::new());
        while announced.max(body.len() as u64) <= limit {
            match response.chunk().await.map_err(|error| self.transport_error(error))? {
                Some(chunk) => body.extend_from_slice(&chunk),
                None => return Ok(body.into()),
            }
        }
        Err(SourceError::too_many_bytes(what, limit))
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, response: Response, what: &str) -> Result<T> {
        let body = self.body(response, what, MAX_DOCUMENT_BYTES).await?;
        // The parser's message could quote a token.
        serde_json::from_slice(&body).map_err(|_| self.unreadable(format!("{what} is not the JSON that was expected")))
    }

    fn transport_error(&self, error: reqwest::Error) -> SourceError {
        let (repo, cause) = (self.shown(), crate::remote::scrub(&causes(error), self.secrets()));
        if cause.contains("invalid peer certificate") {
            SourceError::Certificate { repo, cause }
        } else {
            SourceError::Unreachable { repo, cause }
        }
    }
}

/// Without the URL, whose query may be a credential.
pub fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// A body as it arrives, for a parser on a blocking thread.
pub(crate) struct Download {
    source: Box<dyn Read + Send>,
    what: String,
    limit: u64,
    received: u64,
    /// Kept, because parsers turn a failure to read into a complaint about the format.
    failure: Option<SourceError>,
    repo: String,
}

impl Download {
    pub(crate) fn start(route: &Route, response: Response, what: &str, limit: u64) -> Result<Self> {
        let response = route.successful(response, what)?;
        if response.content_length().is_some_and(|length| length > limit) {
            return Err(SourceError::too_many_bytes(what, limit));
        }
        let chunks = response.bytes_stream().map_err(|error| io::Error::other(causes(error)));
        let source = Box::new(SyncIoBridge::new(StreamReader::new(Box::pin(chunks))));
        Ok(Self { source, what: what.to_owned(), limit, received: 0, failure: None, repo: route.shown() })
    }

    pub(crate) async fn parse<T: Send + 'static>(
        mut self,
        parser: impl FnOnce(&mut Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        crate::shared::blocking(move || {
            let parsed = parser(&mut self);
            self.failure.map_or(parsed, Err)
        })
        .await
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer).inspect_err(|error| {
            let cause = format!("{}: {error}", self.what);
            self.failure = Some(SourceError::Unreachable { repo: self.repo.clone(), cause });
        })?;
        self.received += count as u64;
        if self.received > self.limit {
            self.failure = Some(SourceError::too_many_bytes(&self.what, self.limit));
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(count)
    }
}
