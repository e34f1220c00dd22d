//! Why apps drift, and what people decide about it: holds, approvals and captures.
//!
//! A decision is only an annotation. The controller acts on it as it would on one that kubectl had written.

mod approvals;
mod holder;
mod holds;
mod kept;
mod outlook;

use holder::Holder;
pub(super) use kept::{keep_unnamed, keep_unnamed_in, require_undeclared};
use serde::Deserialize;
use serde_json::json;
use trueup_login::action;

use super::{
    application_sets::access::SetRef,
    applications::access::{self, AppRef},
    clusters,
    queue::Queue,
};
use crate::{ApiError, Call, Calls, Json, Reply};

/// A capture renders many times, in the slots that syncs use too.
static CAPTURES: Queue = Queue::new("captures", 2);

pub(super) fn register(calls: &mut Calls) {
    calls.unary("trueup.DriftService/Explain", explain);
    calls.unary("trueup.DriftService/Capture", capture);
    calls.unary("trueup.DriftService/Timeline", timeline::<AppRef>);
    calls.unary("trueup.DriftService/Hold", holds::hold::<AppRef>);
    calls.unary("trueup.DriftService/Resume", holds::resume::<AppRef>);
    calls.unary("trueup.DriftService/Approve", approvals::for_app);
    calls.unary("trueup.DriftService/SetTimeline", timeline::<SetRef>);
    calls.unary("trueup.DriftService/SetDeletions", approvals::awaited_by_set);
    calls.unary("trueup.DriftService/HoldSet", holds::hold::<SetRef>);
    calls.unary("trueup.DriftService/ResumeSet", holds::resume::<SetRef>);
    calls.unary("trueup.DriftService/ApproveSet", approvals::for_set);
    calls.unary("trueup.DriftService/HoldProject", holds::hold::<holder::ProjectRef>);
    calls.unary("trueup.DriftService/ResumeProject", holds::resume::<holder::ProjectRef>);
    calls.unary("trueup.DriftService/PauseCluster", holds::hold::<clusters::Query>);
    calls.unary("trueup.DriftService/ResumeCluster", holds::resume::<clusters::Query>);
}

/// The part of a request that says what it is about.
trait Naming: Send + Sync {
    /// If the caller may take this action on it.
    fn holder(&self, call: &Call, action: &str) -> impl Future<Output = Result<Holder, ApiError>> + Send;
}

#[derive(Deserialize)]
struct Request<N, T> {
    #[serde(flatten)]
    about: N,
    #[serde(flatten)]
    terms: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Newest {
    limit: usize,
}

async fn explain(call: Call, app: AppRef) -> Reply {
    Json::of(&app.inspect(&call).await?.1.explain().await?)
}

async fn capture(call: Call, app: AppRef) -> Reply {
    let (app, inspection) = app.inspect(&call).await?;
    let sources = access::spec(&app)?.all_sources();
    Json::of(&CAPTURES.run(trueup_advise::capture::capture(&inspection, sources)).await??)
}

async fn timeline<N: Naming>(call: Call, Request { about, terms }: Request<N, Newest>) -> Reply {
    let mut items = about.holder(&call, action::GET).await?.timeline(&call).await;
    if terms.limit > 0 {
        items.drain(..items.len().saturating_sub(terms.limit));
    }
    Ok(json!({"items": items}).into())
}
