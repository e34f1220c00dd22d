//! Requests to the server, and failures that say what to do next.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use trueup_object::{ObjectExt, json};
use url::Url;

const LONGEST_MESSAGE: usize = 256 << 20;
/// Longer than a refresh may take.
const PATIENCE: Duration = Duration::from_secs(600);

/// A path under `/api/v1`, and its query.
#[derive(Clone)]
pub(crate) struct Route {
    segments: Vec<String>,
    query: Vec<(&'static str, String)>,
}

impl Route {
    pub(crate) fn to(segments: &[&str]) -> Self {
        Self { segments: segments.iter().map(|segment| (*segment).to_owned()).collect(), query: Vec::new() }
    }

    /// One parameter for each value, so an `Option` gives one or none.
    pub(crate) fn with(mut self, name: &'static str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.query.extend(values.into_iter().map(|value| (name, value.to_string())));
        self
    }

    fn url(&self, root: &Url) -> Result<Url> {
        let mut url = root.clone();
        let mut path = url.path_segments_mut().map_err(|()| anyhow!("{root} is not a server's address"))?;
        path.pop_if_empty().extend(["api", "v1"]);
        for segment in &self.segments {
            // A URL loses these, and would then name something else.
            let is_lost = ["", ".", ".."].contains(&segment.as_str()) || segment.contains(char::is_control);
            ensure!(!is_lost, "{segment:?} is not a name");
            path.push(segment);
        }
        drop(path);
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        Ok(url)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{message}{advice}")]
    Refused { status: StatusCode, message: String, advice: String },
    #[error("no answer from {root}: {cause}\n{}", advice_on_connecting(.cause))]
    Unreachable { root: String, cause: String },
}

impl Failure {
    pub(crate) fn status(error: &anyhow::Error) -> Option<StatusCode> {
        match error.downcast_ref::<Self>()? {
            Self::Refused { status, .. } => Some(*status),
            Self::Unreachable { .. } => None,
        }
    }

    /// Whether the same request may work a moment later, as when the server restarts.
    pub(crate) fn may_pass(error: &anyhow::Error) -> bool {
        error.is::<Self>() && Self::status(error).is_none_or(|status| matches!(status.as_u16(), 429 | 502..=504))
    }
}

fn advice_on_connecting(cause: &str) -> &'static str {
    if cause.contains("certificate") {
        "Give the server's certificate with --server-crt FILE, or skip the check with --insecure."
    } else if ["corrupt message", "handshake", "reset"].iter().any(|sign| cause.contains(sign)) {
        "If the server runs without TLS, add --plaintext."
    } else {
        "Check that the server is up, and its address: --server, ARGOCD_SERVER or the last `trueup login` gives it."
    }
}

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) http: reqwest::Client,
    pub(crate) root: Url,
    /// For this server alone: `http` also talks to login providers.
    pub(crate) headers: HeaderMap,
    pub(crate) token: Option<String>,
}

impl Api {
    pub(crate) async fn get(&self, route: Route) -> Result<Value> {
        self.call(Method::GET, route, None).await
    }

    pub(crate) async fn items(&self, route: Route) -> Result<Vec<Value>> {
        Ok(match self.get(route).await?.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => items,
            _ => Vec::new(),
        })
    }

    pub(crate) async fn post(&self, route: Route, body: &Value) -> Result<Value> {
        self.call(Method::POST, route, Some(body)).await
    }

    pub(crate) async fn put(&self, route: Route, body: &Value) -> Result<Value> {
        self.call(Method::PUT, route, Some(body)).await
    }

    pub(crate) async fn patch(&self, route: Route, body: &Value) -> Result<Value> {
        self.call(Method::PATCH, route, Some(body)).await
    }

    pub(crate) async fn delete(&self, route: Route) -> Result<Value> {
        self.call(Method::DELETE, route, None).await
    }

    pub(crate) async fn stream(&self, route: Route) -> Result<Stream<'_>> {
        let response = self.send(Method::GET, &route, None).await?;
        Ok(Stream { api: self, route, response, pending: Vec::new() })
    }

    async fn call(&self, method: Method, route: Route, body: Option<&Value>) -> Result<Value> {
        let answer = async {
            let response = self.send(method, &route, body).await?;
            self.parse(&response.bytes().await.map_err(|error| self.unreachable(&error))?)
        };
        tokio::time::timeout(PATIENCE, answer).await.map_err(|error| self.unreachable(&error))?
    }

    async fn send(&self, method: Method, route: &Route, body: Option<&Value>) -> Result<Response> {
        let mut request = self.http.request(method, route.url(&self.root)?);
        request = request.header(CONTENT_TYPE, "application/json").headers(self.headers.clone());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let request = request.build().context("the token cannot be sent: it holds a control character")?;
        let response = self.http.execute(request).await.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let moved = response.headers().get(LOCATION).and_then(|to| to.to_str().ok()).map(str::to_owned);
        let body: Value = response.json().await.unwrap_or_default();
        let message = match (moved, body["message"].as_str().or(body["error"]["message"].as_str())) {
            (Some(to), _) => format!("{} redirects to {to}", self.root),
            (None, Some(message)) => message.to_owned(),
            (None, None) => format!("{} answered {status}", self.root),
        };
        Err(self.refused(route, status, message).into())
    }

    fn parse(&self, bytes: &[u8]) -> Result<Value> {
        let not_ours = || format!("{} did not answer as the API does: check the address and its root path", self.root);
        json::parse(bytes).ok().filter(Value::is_object).with_context(not_ours)
    }

    fn refused(&self, route: &Route, status: StatusCode, message: String) -> Failure {
        let command = match route.segments.first().map_or("", String::as_str) {
            "applications" | "stream" => Some("app"),
            "projects" => Some("proj"),
            "repositories" => Some("repo"),
            "clusters" => Some("cluster"),
            "account" => Some("account"),
            _ => None,
        };
        let advice = match (status.as_u16(), command) {
            (300..=399, _) => "\nIf the server uses TLS, leave out --plaintext. Otherwise use that address.".to_owned(),
            (401, Some(_)) => {
                "\nLog in with `trueup login SERVER`, or set ARGOCD_AUTH_TOKEN to a valid token.".to_owned()
            }
            (403, Some(command)) if message.starts_with("permission denied") => format!(
                "\nEither it does not exist or you may not do this. `trueup {command} list` shows what you can see, \
                and `trueup account get-user-info` who you are."
            ),
            (404, Some(command)) => format!("\n`trueup {command} list` shows what there is."),
            _ => String::new(),
        };
        Failure::Refused { status, message, advice }
    }

    fn unreachable(&self, error: &(dyn Error + 'static)) -> Failure {
        let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        Failure::Unreachable { root: self.root.to_string(), cause: cause.to_string() }
    }
}

/// Messages that arrive a line at a time.
pub(crate) struct Stream<'a> {
    api: &'a Api,
    route: Route,
    response: Response,
    pending: Vec<u8>,
}

impl Stream<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<Value>> {
        let mut searched = 0;
        let line: Vec<u8> = loop {
            if let Some(length) = self.pending[searched..].iter().position(|byte| *byte == b'\n') {
                break self.pending.drain(..=searched + length).collect();
            }
            searched = self.pending.len();
            ensure!(searched <= LONGEST_MESSAGE, "the server sent a message of over {} MiB", LONGEST_MESSAGE >> 20);
            match self.response.chunk().await.map_err(|error| self.api.unreachable(&error))? {
                Some(chunk) => self.pending.extend_from_slice(&chunk),
                None => return Ok(None),
            }
        };
        let mut message = self.api.parse(&line)?;
        let Some(error) = message.get("error") else { return Ok(Some(message["result"].take())) };
        let status = error["http_code"].as_u64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
        let status = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Err(self.api.refused(&self.route, status, error.text_at(&["message"]).to_owned()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_of_the_path() {
        let root = Url::parse("https://gitops.example/argo/").unwrap();
        let url = Route::to(&["repositories", "https://h/a%20b?c#d"]).with("q", Some("x&y=z")).url(&root).unwrap();
        assert_eq!(url.path(), "/argo/api/v1/repositories/https:%2F%2Fh%2Fa%2520b%3Fc%23d");
        assert_eq!(url.query(), Some("q=x%26y%3Dz"));
        for lost in ["", ".", "..", "sh\top"] {
            assert!(Route::to(&["applications", lost, "operation"]).url(&root).is_err(), "{lost}");
        }
    }
}
