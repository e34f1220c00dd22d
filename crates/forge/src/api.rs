//! One host's API, under one credential.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, Unit};
use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode,
    header::{HeaderMap, HeaderValue},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use trueup_model::Confidential;
use trueup_object::{Digest, Packed};
use url::Url;

use crate::{
    error::{ForgeError, Result, if_found},
    memory::{Kept, Memory},
    rate_limit,
};

const MAX_ANSWER_BYTES: u64 = 32 << 20;
const MAX_COMPLAINT_BYTES: u64 = 64 << 10;
const MAX_QUOTED_CHARS: usize = 200;
/// A rate limit that ends this soon is waited out, a few times.
const BRIEF_PAUSE: SignedDuration = SignedDuration::from_secs(5);
const BRIEF_PAUSES: u32 = 2;
const KEPT_HEADERS: [&str; 4] = ["etag", "link", "x-next-page", "x-total-count"];

#[derive(Clone, Hash)]
pub(crate) enum Login {
    Anonymous,
    Bearer(Confidential),
    Basic(String, Confidential),
    GitLab(Confidential),
    Gitea(Confidential),
}

impl Login {
    fn secret(&self) -> Option<&Confidential> {
        match self {
            Self::Anonymous => None,
            Self::Bearer(secret) | Self::Basic(_, secret) | Self::GitLab(secret) | Self::Gitea(secret) => Some(secret),
        }
    }

    fn header(&self) -> Option<(&'static str, String)> {
        let secret = self.secret()?.expose();
        Some(match self {
            Self::Basic(user, _) => {
                ("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{secret}"))))
            }
            Self::GitLab(_) => ("private-token", secret.to_owned()),
            Self::Gitea(_) => ("authorization", format!("token {secret}")),
            Self::Anonymous | Self::Bearer(_) => ("authorization", format!("Bearer {secret}")),
        })
    }

    /// A server may repeat what it was sent.
    fn scrub(&self, text: &str) -> String {
        let (Some(secret), Some((_, value))) = (self.secret(), self.header()) else { return text.to_owned() };
        let sent = value.rsplit(' ').next().unwrap_or(&value);
        [sent, secret.expose()]
            .into_iter()
            .filter(|it| !it.is_empty())
            .fold(text.into(), |text, it| text.replace(it, "***"))
    }
}

#[derive(Clone)]
pub(crate) struct Api<'a> {
    pub(crate) memory: &'a Memory,
    pub(crate) client: Client,
    pub(crate) base: Url,
    pub(crate) login: Login,
    /// For one request.
    pub(crate) patience: Duration,
    /// Whether errors may quote the server. A caller of the API must not read any server's answers through us.
    pub(crate) quotes: bool,
}

pub(crate) struct Answer {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

pub(crate) fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    Some(headers.get(name)?.to_str().ok()?.trim()).filter(|value| !value.is_empty())
}

impl Api<'_> {
    pub(crate) fn with_login(&self, login: Login) -> Self {
        Self { login, ..self.clone() }
    }

    /// Each segment stays one segment, whatever it holds.
    pub(crate) fn url(&self, segments: &[&str], query: &[(&str, &str)]) -> Result<Url> {
        if let Some(unusable) = segments.iter().find(|segment| matches!(**segment, "" | "." | "..")) {
            return Err(ForgeError::invalid(format!("{unusable:?} cannot be a part of {:?}", segments.join("/"))));
        }
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(url)
    }

    /// As [`Self::url`], followed by a file's path or a branch's name, whose slashes stay.
    pub(crate) fn url_below(&self, segments: &[&str], rest: &str, query: &[(&str, &str)]) -> Result<Url> {
        let rest = rest.split('/').filter(|segment| !matches!(*segment, "" | "."));
        self.url(&segments.iter().copied().chain(rest).collect::<Vec<_>>(), query)
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<T> {
        parse(url, &self.get(url).await?.body)
    }

    pub(crate) async fn exists(&self, url: &Url) -> Result<bool> {
        Ok(if_found(self.touch(url).await)?.is_some())
    }

    /// The body is not read: it may be a large file.
    pub(crate) async fn touch(&self, url: &Url) -> Result<()> {
        let key = self.key(url);
        let response = self.ask(url, self.memory.answer(key).as_ref()).await?;
        if response.status() != StatusCode::NOT_MODIFIED {
            self.memory.keep(key, kept(response.headers(), b"null"));
        }
        Ok(())
    }

    /// Asks only whether the answer has changed, if the last one is known.
    pub(crate) async fn get(&self, url: &Url) -> Result<Answer> {
        let key = self.key(url);
        let known = self.memory.answer(key);
        let response = self.ask(url, known.as_ref()).await?;
        if let Some(Kept { headers, body }) = known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(Answer { headers, body: body.to_json().into() });
        }
        let headers = response.headers().clone();
        let body = self.body(url, response, MAX_ANSWER_BYTES).await?;
        self.memory.keep(key, kept(&headers, &body));
        Ok(Answer { headers, body })
    }

    pub(crate) fn forget(&self, url: &Url) {
        self.memory.keep(self.key(url), None);
    }

    pub(crate) async fn post<T: DeserializeOwned>(&self, url: &Url, body: &Value) -> Result<T> {
        let response = self.send(url, || Ok(self.request(Method::POST, url)?.json(body))).await?;
        if !response.status().is_success() {
            return Err(self.refusal(url, response).await);
        }
        parse(url, &self.body(url, response, MAX_ANSWER_BYTES).await?)
    }

    fn key(&self, url: &Url) -> Digest {
        Digest::of(&(url.as_str(), &self.login))
    }

    /// The host, and the key of the rate limit that it sets for this credential.
    fn limit_key(&self) -> (String, Digest) {
        let host = self.base.origin().ascii_serialization();
        let key = Digest::of(&(&host, &self.login));
        (host, key)
    }

    async fn ask(&self, url: &Url, known: Option<&Kept>) -> Result<Response> {
        let tag = known.and_then(|known| known.headers.get("etag"));
        let conditional =
            |request: RequestBuilder| tag.into_iter().fold(request, |it, tag| it.header("if-none-match", tag));
        let response = self.send(url, || self.request(Method::GET, url).map(conditional)).await?;
        match response.status() {
            // Azure DevOps answers a wrong token with 203 and a login page, so not every success counts.
            StatusCode::OK | StatusCode::NO_CONTENT => Ok(response),
            StatusCode::NOT_MODIFIED if tag.is_some() => Ok(response),
            _ => Err(self.refusal(url, response).await),
        }
    }

    fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let request = self
            .client
            .request(method, url.clone())
            .timeout(self.patience)
            .header("accept", "application/json")
            .header("user-agent", concat!("trueup/", env!("CARGO_PKG_VERSION")));
        let Some((name, value)) = self.login.header() else { return Ok(request) };
        let mut value =
            HeaderValue::try_from(value).map_err(|_| ForgeError::invalid("the token is not one line of text"))?;
        value.set_sensitive(true);
        Ok(request.header(name, value))
    }

    /// An answer of any status, short of a rate limit. While one lasts, nothing is sent.
    async fn send(&self, url: &Url, request: impl Fn() -> Result<RequestBuilder>) -> Result<Response> {
        let (host, key) = self.limit_key();
        let mut pauses = 0;
        loop {
            if let Some(until) = self.memory.limited_until(key) {
                let left = until.duration_since(Timestamp::now());
                if left > BRIEF_PAUSE || pauses == BRIEF_PAUSES {
                    let to_seconds = TimestampRound::new().smallest(Unit::Second).mode(RoundMode::Ceil);
                    return Err(ForgeError::RateLimited { host, until: until.round(to_seconds).unwrap_or(until) });
                }
                tokio::time::sleep(left.unsigned_abs()).await;
                pauses += 1;
            }
            let response = request()?.send().await.map_err(|error| self.unreachable(url, error))?;
            let now = Timestamp::now();
            let Some(pause) = rate_limit::pause(response.status(), response.headers(), now) else {
                return Ok(response);
            };
            tracing::warn!(host, seconds = pause.as_secs(), "a Git host's rate limit is used up");
            self.memory.limit(key, now.checked_add(pause).unwrap_or(now));
        }
    }

    async fn body(&self, url: &Url, mut response: Response, limit: u64) -> Result<Bytes> {
        let (announced, mut body) = (response.content_length().unwrap_or(0), Vec::new());
        while announced.max(body.len() as u64) <= limit {
            match response.chunk().await.map_err(|error| self.unreachable(url, error))? {
                Some(chunk) => body.extend_from_slice(&chunk),
                None => return Ok(body.into()),
            }
        }
        Err(unreadable(url, format!("it exceeds the size limit of {limit} bytes")))
    }

    async fn refusal(&self, url: &Url, response: Response) -> ForgeError {
        let status = response.status();
        if let (StatusCode::UNAUTHORIZED, Some(token)) = (status, self.login.secret()) {
            self.memory.forget_app_token(token);
        }
        let body = self.body(url, response, MAX_COMPLAINT_BYTES).await.unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let mut places = ["/message", "/error", "/error/message", "/errors/0/message"].into_iter();
        let message = places.find_map(|place| body.pointer(place)?.as_str()).filter(|_| self.quotes);
        // GitHub may say so in its message alone, and then wants a minute's rest.
        if status == StatusCode::FORBIDDEN
            && body["message"].as_str().is_some_and(|it| it.contains("secondary rate limit"))
        {
            let (host, key) = self.limit_key();
            let now = Timestamp::now();
            let until = now.checked_add(rate_limit::USUAL).unwrap_or(now);
            self.memory.limit(key, until);
            return ForgeError::RateLimited { host, until: until.round(Unit::Second).unwrap_or(until) };
        }
        let detail = match message {
            _ if status.is_redirection() => ": a redirect is followed only on the same scheme, host and port".into(),
            Some(message) => format!(": {:.MAX_QUOTED_CHARS$}", self.login.scrub(message)),
            None => String::new(),
        };
        let exception = body["typeKey"].as_str().unwrap_or_default().to_owned();
        ForgeError::Refused { url: shown(url), status: status.as_u16(), detail, exception }
    }

    fn unreachable(&self, url: &Url, error: reqwest::Error) -> ForgeError {
        let cause = match error.is_timeout() {
            true => format!("it timed out after {:?}", self.patience),
            false => self.login.scrub(&trueup_source::causes(error)),
        };
        ForgeError::Unreachable { url: shown(url), cause }
    }
}

/// The values are copied, as each would otherwise keep the connection's whole buffer alive.
fn kept(headers: &HeaderMap, body: &[u8]) -> Option<Kept> {
    headers.get("etag")?;
    let wanted = headers.iter().filter(|(name, _)| KEPT_HEADERS.contains(&name.as_str()));
    let copies =
        wanted.filter_map(|(name, value)| Some((name.clone(), HeaderValue::from_bytes(value.as_bytes()).ok()?)));
    Some(Kept { headers: copies.collect(), body: Packed::from_json(body) })
}

fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(crate) fn unreadable(url: &Url, problem: impl Into<String>) -> ForgeError {
    ForgeError::Unreadable { url: shown(url), problem: problem.into() }
}

/// The parser's message could quote a value, unless it is about a field of ours that is missing.
pub(crate) fn parse<T: DeserializeOwned>(url: &Url, body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| match error.to_string() {
        message if message.starts_with("missing field") => unreadable(url, message),
        _ if error.is_eof() => unreadable(url, "it is empty or cut off"),
        _ => unreadable(url, format!("unexpected content at line {}, column {}", error.line(), error.column())),
    })
}
