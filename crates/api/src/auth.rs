//! The pages that a browser passes through to log in and out, and the way to Dex. None needs a token.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Query, State},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use http::{
    HeaderMap, Request, StatusCode,
    header::{CACHE_CONTROL, LOCATION, X_CONTENT_TYPE_OPTIONS},
    request::Parts,
};
use serde::Deserialize;
use trueup_login::{AccessError, Callback, Redirect};

use crate::{Api, ApiError, doors};

const DEX: &str = "/api/dex";

pub(crate) fn routes() -> Router<Arc<Api>> {
    Router::new()
        .route("/auth/login", get(log_in))
        .route("/auth/callback", get(come_back))
        .route("/auth/logout", get(log_out).post(log_out))
        .route(&format!("{DEX}/{{*rest}}"), any(dex))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    return_url: String,
}

async fn log_in(State(api): State<Arc<Api>>, headers: HeaderMap, Query(login): Query<Login>) -> Response {
    api.logins.begin_sso(&headers, &login.return_url).await.map_or_else(refusal, onward)
}

async fn come_back(State(api): State<Arc<Api>>, headers: HeaderMap, Query(callback): Query<Callback>) -> Response {
    api.logins.finish_sso(&headers, &callback).await.map_or_else(refusal, onward)
}

/// The browser forgets its session even if the revocation fails.
async fn log_out(State(api): State<Arc<Api>>, request: HeaderMap) -> Response {
    let headers = api.logins.cleared_cookies(&request);
    match api.logins.log_out(&request).await {
        Ok(location) => onward(Redirect { location, headers }),
        Err(error) => (headers, refusal(error)).into_response(),
    }
}

async fn dex(State(api): State<Arc<Api>>, head: Parts, mut body: Body) -> Response {
    let body = match doors::read_open(&mut body).await {
        Ok(body) => body,
        Err(error) => return (error.status(), error.to_string()).into_response(),
    };
    let below = head.uri.path_and_query().and_then(|whole| whole.as_str().strip_prefix(DEX)).unwrap_or("/").to_owned();
    let answer = api.logins.relay_to_dex(&below, Request::from_parts(head, body)).await;
    answer.map_or_else(refusal, |answer| answer.map(Body::from))
}

fn onward(Redirect { location, headers }: Redirect) -> Response {
    (StatusCode::SEE_OTHER, headers, [(LOCATION, location.as_str()), (CACHE_CONTROL, "no-store")]).into_response()
}

/// Plain text, since it may quote the query.
fn refusal(error: AccessError) -> Response {
    let error = ApiError::from(error);
    (error.status(), [(X_CONTENT_TYPE_OPTIONS, "nosniff")], format!("{error}\n")).into_response()
}
