//! Everything that the API's port answers.

use std::sync::Arc;

use axum::{
    Router,
    extract::{RawQuery, Request, State},
    routing::get,
};
use http::{StatusCode, Uri};
use tower::ServiceExt;

use crate::{Api, auth, crowd, doors, webhook};

pub(crate) fn all(api: &Arc<Api>) -> Router {
    let routes = Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/api/openapi.json", get(description))
        .merge(auth::routes())
        .merge(pages())
        .fallback(doors::enter)
        .with_state(api.clone())
        .merge(webhook::routes(api.clone()));
    let routes = crowd::limited(api, routes);
    let api = api.clone();
    Router::new().fallback_service(routes.map_request(move |request| below_root(&api, request)))
}

#[cfg(feature = "ui")]
fn pages() -> Router<Arc<Api>> {
    crate::pages::routes()
}

#[cfg(not(feature = "ui"))]
fn pages() -> Router<Arc<Api>> {
    Router::new().route("/", get((StatusCode::NOT_FOUND, "this trueup was built without its web UI\n")))
}

/// A path without the root is served too: probes and gRPC clients don't send it.
fn below_root(api: &Api, mut request: Request) -> Request {
    let root = &api.config().settings.server.root_path;
    let rest = request.uri().path_and_query().and_then(|whole| whole.as_str().strip_prefix(root.as_str()));
    let below = rest.filter(|_| !root.is_empty()).and_then(|rest| match rest.chars().next() {
        Some('/') => Uri::try_from(rest).ok(),
        Some('?') | None => Uri::try_from(format!("/{rest}")).ok(),
        Some(_) => None,
    });
    if let Some(uri) = below {
        *request.uri_mut() = uri;
    }
    request
}

/// With `full=true`, the cluster must answer too.
async fn health(State(api): State<Arc<Api>>, RawQuery(query): RawQuery) -> (StatusCode, &'static str) {
    let is_full = query.is_some_and(|query| query.split('&').any(|pair| pair == "full=true"));
    if is_full && api.store.cluster().get_path("/version").await.is_err() {
        return (StatusCode::SERVICE_UNAVAILABLE, "the cluster does not answer\n");
    }
    (StatusCode::OK, "ok\n")
}

async fn readiness(State(api): State<Arc<Api>>) -> (StatusCode, &'static str) {
    if api.shutdown.is_cancelled() { (StatusCode::SERVICE_UNAVAILABLE, "stopping\n") } else { (StatusCode::OK, "ok\n") }
}

async fn description(State(api): State<Arc<Api>>) -> axum::Json<serde_json::Value> {
    let root = &api.config().settings.server.root_path;
    axum::Json(trueup_schema::describe(env!("CARGO_PKG_VERSION"), root, |method| api.calls.access(method)))
}
