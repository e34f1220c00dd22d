//! The ways in to the handlers: REST, gRPC, gRPC-Web, and that of other replicas. What they have in common is here.

mod cross_site;
mod grpc;
pub(crate) mod replica;
mod rest;
mod stream;

use std::{net::SocketAddr, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::{ConnectInfo, Request, State},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::FutureExt;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tonic::Code;
use tracing::{Instrument, field::Empty};
use trueup_model::names;
use trueup_schema::{Access, Method};

use crate::{Api, ApiError, Call, OpenCall, calls::Answer, replicas};

/// Several times the largest object that Kubernetes stores.
const MAX_REQUEST_BYTES: usize = 16 << 20;
const MAX_OPEN_REQUEST_BYTES: usize = 64 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(60);
const DISCARD_DEADLINE: Duration = Duration::from_secs(2);

/// Takes every request that has no route of its own.
pub(crate) async fn enter(State(api): State<Arc<Api>>, request: Request) -> Response {
    if cross_site::is_forged(request.method(), request.headers()) {
        return ApiError::new(Code::PermissionDenied, "a page of another origin may not use this login")
            .into_response();
    }
    let content_type = request.headers().get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    if content_type.starts_with(b"application/grpc-web") {
        grpc::serve_web(api, request).await
    } else if content_type.starts_with(b"application/grpc") {
        grpc::serve(api, request).await
    } else {
        rest::serve(api, request).await
    }
}

/// For a request that is turned away before it reaches a door: the error in the form that its client reads.
pub(crate) fn turn_away(headers: &HeaderMap, error: ApiError) -> Response {
    match headers.get(header::CONTENT_TYPE) {
        Some(content_type) if content_type.as_bytes().starts_with(b"application/grpc") => {
            let mut response = grpc::failure(&error);
            response.headers_mut().insert(header::CONTENT_TYPE, content_type.clone());
            response
        }
        _ => error.into_response(),
    }
}

/// An error, where HTTP may have a more exact status than the one that its code implies.
struct Refusal {
    error: ApiError,
    status: StatusCode,
}

impl<E: Into<ApiError>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let error = error.into();
        Self { status: error.status(), error }
    }
}

/// One request on its way to a handler.
struct Passage {
    call: OpenCall,
    body: Body,
}

impl Passage {
    fn new(api: Arc<Api>, parts: &mut Parts, body: Body) -> Self {
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().map_or(([0; 4], 0).into(), |info| info.0);
        let headers = Arc::new(std::mem::take(&mut parts.headers));
        Self { call: Call { api, caller: None, headers, peer, added_headers: Arc::default() }, body }
    }

    async fn admit(&mut self, method: &Method) -> Result<Bytes, Refusal> {
        let outcome = self.check(method).await;
        outcome.inspect_err(|refusal| self.call.api.call_counts.count(method, refusal.error.code))
    }

    /// Checks the token, and only then reads the body.
    async fn check(&mut self, method: &Method) -> Result<Bytes, Refusal> {
        let access = self.call.api.calls.access(method);
        match replicas::callers::identify(&self.call.api, &self.call.headers).await {
            Ok(caller) => {
                self.call.add_headers(caller.renewal());
                self.call.caller = Some(caller);
            }
            Err(_) if access == Some(Access::Open) => {}
            Err(error) => return Err(error.into()),
        }
        match access {
            Some(Access::Open) => read(&mut self.body, MAX_OPEN_REQUEST_BYTES).await,
            Some(Access::Token) => read(&mut self.body, MAX_REQUEST_BYTES).await,
            None => Err(crate::calls::unserved(&method.name).into()),
        }
    }

    async fn run(&mut self, method: &'static Method, request: serde_json::Value) -> Result<Answer, ApiError> {
        let span = tracing::info_span!(target: names::TRACED, "call", otel.name = method.name, otel.kind = "server", code = Empty);
        let handled = replicas::route(self.call.clone(), method, request);
        let outcome = shielded(&self.call, method, handled).instrument(span.clone()).await;
        let code = outcome.as_ref().err().map_or(Code::Ok, |error| error.code);
        span.record("code", tracing::field::debug(code));
        self.call.api.call_counts.count(method, code);
        outcome
    }

    /// A client that is still sending would see a reset in place of the refusal, so the rest is read and dropped.
    async fn finish(mut self, mut response: Response) -> Response {
        let discard = async { while let Some(Ok(_)) = self.body.frame().await {} };
        let _ = tokio::time::timeout(DISCARD_DEADLINE, discard).await;
        let added: HeaderMap = std::mem::take(&mut self.call.added_headers.lock());
        response.headers_mut().extend(added);
        response
    }
}

/// Keeps a panic, a client that hangs up and a token that expires from doing harm.
async fn shielded(
    call: &OpenCall,
    method: &Method,
    handled: impl Future<Output = Result<Answer, ApiError>> + Send + 'static,
) -> Result<Answer, ApiError> {
    // A change goes on when its client hangs up, or it could be made and never audited.
    let outcome = match method.only_reads() {
        true => AssertUnwindSafe(handled).catch_unwind().await.ok(),
        false => tokio::spawn(handled).await.ok(),
    };
    match outcome.unwrap_or_else(|| Err(ApiError::internal("the call failed; see the server's log"))) {
        Ok(Answer::Many(replies)) => stream::supervise(call, replies).await.map(Answer::Many),
        Err(error) if error.code == Code::Internal => {
            tracing::error!(method = method.name, %error, "a call failed");
            Err(error)
        }
        outcome => outcome,
    }
}

pub(crate) fn accepts(headers: &HeaderMap, name: HeaderName, wanted: &str) -> bool {
    let offers = headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
    offers.flat_map(|list| list.split(',')).any(|offer| offer.trim() == wanted)
}

/// For a route that needs no token.
pub(crate) async fn read_open(body: &mut Body) -> Result<Bytes, ApiError> {
    read(body, MAX_OPEN_REQUEST_BYTES).await.map_err(|refusal| refusal.error)
}

async fn read(body: &mut Body, limit: usize) -> Result<Bytes, Refusal> {
    match tokio::time::timeout(BODY_DEADLINE, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Refusal {
            error: ApiError::exhausted(format!("the request is larger than {limit} bytes")),
            status: StatusCode::PAYLOAD_TOO_LARGE,
        }),
        Ok(Err(_)) => Err(ApiError::invalid("the request's body is cut short or malformed").into()),
        Err(_) => Err(ApiError::new(Code::Cancelled, "the request's body did not arrive in time").into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_turned_away_in_its_own_protocol() {
        for (content_type, status, grpc_status) in [
            ("application/json", StatusCode::TOO_MANY_REQUESTS, None),
            ("application/grpc", StatusCode::OK, Some("8")),
            ("application/grpc-web+proto", StatusCode::OK, Some("8")),
        ] {
            let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(content_type))]);
            let response = turn_away(&headers, ApiError::exhausted("too many"));
            let text = |name: &str| response.headers().get(name).map(|value| value.to_str().unwrap());
            assert_eq!(response.status(), status, "{content_type}");
            assert_eq!(text("content-type"), Some(content_type));
            assert_eq!(text("grpc-status"), grpc_status, "{content_type}");
        }
    }
}
