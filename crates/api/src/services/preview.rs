//! What a merge would change, and how two apps or sets differ.

use std::sync::Arc;

use serde::Deserialize;
use trueup_advise::{
    compare,
    preview::{self, PreviewError, Question},
};
use trueup_login::{Resource, action};
use trueup_model::AppKey;
use trueup_store::{StoredApp, StoredSet};

use super::queue::Queue;
use crate::{ApiError, Call, Calls, Json, Reply};

/// Further previews wait, so that a burst of pull requests does not take the renderer from the controller.
static PREVIEWS: Queue = Queue::new("previews", 4);

pub(super) fn register(calls: &mut Calls) {
    calls.unary("trueup.PreviewService/Preview", merge);
    calls.unary("trueup.PreviewService/CompareApplications", apps);
    calls.unary("trueup.PreviewService/CompareApplicationSets", sets);
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MergeQuery {
    repo: String,
    revision: String,
    into: String,
}

async fn merge(call: Call, MergeQuery { repo, revision, into }: MergeQuery) -> Reply {
    if repo.is_empty() || revision.is_empty() {
        return Err(ApiError::invalid("repo and revision are both needed"));
    }
    let policy = |resource: Resource, action: &str, object: &str| call.caller.may(resource, action, object);
    let question = Question { repo: &repo, revision: &revision, into: &into };
    let work = async { preview::preview(&call.api.engine, call.api.fleet.inputs(), &policy, question).await };
    match PREVIEWS.run(work).await? {
        Ok(report) => Json::of(&report),
        Err(PreviewError::Source(error)) => Err(error.into()),
        Err(error @ PreviewError::Unused(_)) => Err(ApiError::not_found(error)),
        Err(error @ PreviewError::TooLarge(_)) => Err(ApiError::invalid(error)),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PairQuery {
    name: String,
    #[serde(alias = "appsetNamespace")]
    app_namespace: String,
    with: String,
    with_namespace: String,
}

impl PairQuery {
    fn keys(&self, call: &Call) -> Result<[AppKey; 2], ApiError> {
        if self.with.is_empty() {
            return Err(ApiError::invalid("with: name what to compare it with"));
        }
        Ok([call.key(&self.app_namespace, &self.name), call.key(&self.with_namespace, &self.with)])
    }
}

fn may_read(call: &Call, resource: Resource, project: &str, key: &AppKey) -> bool {
    call.caller.may(resource, action::GET, &call.caller.app_object(project, &key.namespace, &key.name))
}

async fn readable_app(call: &Call, key: &AppKey) -> Result<Arc<StoredApp>, ApiError> {
    let app = call.store().reload_app(key).await;
    app.filter(|app| may_read(call, Resource::Applications, &app.project(), key)).ok_or_else(ApiError::denied)
}

async fn apps(call: Call, query: PairQuery) -> Reply {
    let [left, right] = query.keys(&call)?;
    let (left, right) = (readable_app(&call, &left).await?, readable_app(&call, &right).await?);
    Json::of(&compare::apps(&call.api.engine, &left, &right, &call.config().settings).await?)
}

async fn readable_set(call: &Call, key: &AppKey) -> Result<Arc<StoredSet>, ApiError> {
    let set = call.store().reload_set(key).await;
    set.filter(|set| may_read(call, Resource::ApplicationSets, set.project(), key)).ok_or_else(ApiError::denied)
}

/// A set's status names its apps, so whoever may read the set knows of them.
async fn sets(call: Call, query: PairQuery) -> Reply {
    let [left, right] = query.keys(&call)?;
    let (left, right) = (readable_set(&call, &left).await?, readable_set(&call, &right).await?);
    Json::of(&compare::sets(call.store(), &left, &right).map_err(ApiError::invalid)?)
}
