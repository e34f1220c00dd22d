//! The way in for other replicas. Only a connection that has shown their certificate gets here.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, State},
    routing::post,
};
use futures::{StreamExt, stream};
use http::HeaderMap;
use trueup_store::Config;

use super::{MAX_REQUEST_BYTES, shielded};
use crate::{
    Api, ApiError, Call,
    calls::{self, Answer},
    replicas::{self, Passed, callers, news},
};

/// For our watches to bring what the sender's have.
const CATCH_UP: Duration = Duration::from_secs(1);

pub(crate) fn routes(api: &Arc<Api>) -> Router {
    Router::new()
        .route(replicas::CALL_PATH, post(call))
        .route(callers::PATH, post(async |State(api), Json(headers)| Json(callers::judge(api, headers).await)))
        .route(news::PATH, post(async |State(api): State<Arc<Api>>, Json(batch)| news::hear(&api, batch)))
        // JSON is longer than the protobuf that a request may have come as.
        .layer(DefaultBodyLimit::max(4 * MAX_REQUEST_BYTES))
        .with_state(api.clone())
}

async fn call(State(api): State<Arc<Api>>, Json(passed): Json<Passed>) -> Body {
    let replies =
        answer(api, passed).await.map_or_else(|error| stream::iter([Err(error)]).boxed(), Answer::into_replies);
    Body::from_stream(replies.map(|reply| Ok::<_, Infallible>(replicas::line(reply))))
}

async fn answer(
    api: Arc<Api>,
    Passed { method, request, caller, client, versions }: Passed,
) -> Result<Answer, ApiError> {
    let method = trueup_schema::method(&method).ok_or_else(|| calls::unserved(&method))?;
    let is_current = |config: &Arc<Config>| {
        let ours = config.newest_versions();
        versions.iter().all(|(kind, version)| ours.get(kind) >= Some(version))
    };
    let _ = tokio::time::timeout(CATCH_UP, api.store.config().wait_for(is_current)).await;
    let caller = caller.map(|caller| api.logins.accept(caller, HeaderMap::new())).transpose()?;
    let call = Call { api: api.clone(), caller, headers: Arc::default(), peer: client, added_headers: Arc::default() };
    shielded(&call.clone(), method, async move { api.calls.run(method, call, request).await }).await
}
