//! An app's resource tree, once or as it changes.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde::Deserialize;
use trueup_login::action;
use trueup_model::AppKey;
use trueup_object::{Digest, ObjectKey};

use super::access::{self, AppRef};
use crate::{ApiError, Call, Json, Replies, Reply};

/// Each message is a whole tree, so the changes of a rollout are gathered for this long.
const GATHERING: Duration = Duration::from_millis(500);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ResourcesQuery {
    application_name: String,
    app_namespace: String,
    project: String,
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl ResourcesQuery {
    pub(super) fn app(&self) -> AppRef {
        AppRef {
            name: self.application_name.clone(),
            app_namespace: self.app_namespace.clone(),
            project: self.project.clone(),
        }
    }

    pub(super) fn selects(&self, key: &ObjectKey) -> bool {
        matches(&ObjectKey::new(&self.group, &self.kind, &self.namespace, &self.name), key)
    }
}

/// An empty part of the pattern matches anything.
pub(super) fn matches(pattern: &ObjectKey, key: &ObjectKey) -> bool {
    let pairs = [
        (&pattern.group, &key.group),
        (&pattern.kind, &key.kind),
        (&pattern.namespace, &key.namespace),
        (&pattern.name, &key.name),
    ];
    pairs.into_iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
}

pub(super) async fn get(call: Call, query: ResourcesQuery) -> Reply {
    let (_, inspection) = query.app().inspect(&call).await?;
    Json::of(&inspection.tree(&inspection.outline().await?).await?)
}

struct Watcher {
    call: Call,
    app: AppKey,
    /// Of the outline that was last sent.
    sent: Option<Digest>,
}

pub(super) async fn watch(call: Call, query: ResourcesQuery) -> Result<Replies, ApiError> {
    let watcher = Watcher { app: query.app().open(&call, action::GET).await?.key.clone(), call, sent: None };
    Ok(stream::unfold(watcher, |mut watcher| async { Some((watcher.next().await, watcher)) }).boxed())
}

impl Watcher {
    async fn next(&mut self) -> Reply {
        loop {
            if self.sent.is_some() {
                tokio::time::sleep(GATHERING).await;
            }
            let app = access::reopen(&mut self.call, &self.app, &[])?;
            let inspection = self.call.api.engine.inspect(&app).await?;
            let outline = inspection.outline().await?;
            let digest = Digest::of(&outline);
            if self.sent.replace(digest) != Some(digest) {
                let tree = inspection.tree(&outline).await?;
                access::reopen(&mut self.call, &self.app, &[])?;
                return Json::of(&tree);
            }
        }
    }
}
