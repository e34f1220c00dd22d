//! What the overview says about one app.

use serde::{Deserialize, Serialize};
use trueup_model::{AppSpec, Application, Condition, HealthStatus, StringMap, SyncStatus, Time, without_credentials};
use trueup_store::StoredApp;

use crate::{Call, replicas, services::applications::read};

/// As much of a message as a line of a table can show.
const MESSAGE_CHARS: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Brief {
    name: String,
    namespace: String,
    project: String,
    #[serde(flatten)]
    route: Option<Route>,
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    labels: StringMap,
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<String>,
    sync: SyncStatus,
    health: HealthStatus,
    #[serde(skip_serializing_if = "String::is_empty")]
    phase: String,
    /// Of an operation that has not succeeded.
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
    /// The first object that is degraded, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    degraded: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    synced_at: Option<Time>,
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    conditions: StringMap,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    deleting: bool,
    may_sync: bool,
}

/// From where to where an app deploys.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Route {
    /// A name or a URL, as the spec has it.
    cluster: String,
    target_namespace: String,
    repo: String,
    path: String,
}

/// The parts of an app's JSON that the store does not keep at hand. Skipping the rest is what makes a list quick.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Excerpt {
    metadata: Owned,
    status: StatusExcerpt,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Owned {
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    kind: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StatusExcerpt {
    conditions: Vec<Condition>,
    operation_state: OperationExcerpt,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OperationExcerpt {
    phase: String,
    message: String,
    finished_at: Option<Time>,
}

impl Brief {
    pub(super) fn of(app: &StoredApp, degraded: Option<String>, may_sync: bool) -> Self {
        let Excerpt { metadata, status } = serde_json::from_slice(&app.to_json()).unwrap_or_default();
        let OperationExcerpt { phase, message, finished_at } = status.operation_state;
        Self {
            name: app.key.name.to_string(),
            namespace: app.key.namespace.to_string(),
            project: app.project().into_owned(),
            route: app.spec.as_deref().ok().map(Route::of),
            labels: app.metadata.labels.clone(),
            set: metadata.owner_references.into_iter().find(|it| it.kind == "ApplicationSet").map(|it| it.name),
            sync: app.sync,
            health: app.health.unwrap_or_default(),
            message: if phase == "Succeeded" { String::new() } else { shortened(&message) },
            phase,
            degraded,
            synced_at: finished_at,
            conditions: status.conditions.into_iter().map(|it| (it.kind, shortened(&it.message))).collect(),
            deleting: app.metadata.deletion_timestamp.is_some(),
            may_sync,
        }
    }
}

impl Route {
    fn of(spec: &AppSpec) -> Self {
        let (destination, source) = (&spec.destination, spec.all_sources().first());
        let cluster = if destination.name.is_empty() { &destination.server } else { &destination.name };
        Self {
            cluster: without_credentials(cluster),
            target_namespace: destination.namespace.clone(),
            repo: source.map(|source| without_credentials(&source.repo_url)).unwrap_or_default(),
            path: source.map(|it| if it.chart.is_empty() { &it.path } else { &it.chart }).cloned().unwrap_or_default(),
        }
    }
}

/// Only the replica that has the app knows the health of its objects.
pub(super) async fn degraded_object(call: &Call, app: &StoredApp) -> Option<String> {
    tokio::task::consume_budget().await;
    let shown: Application = match call.store().is_foreign(&app.key) {
        true => replicas::ask_about(call, "application.ApplicationService/Get", &app.key).await.ok()?,
        false => serde_json::from_slice(&read::with_health(call, app)).ok()?,
    };
    shown.status.resources.into_iter().find_map(|object| {
        let health = object.health.filter(|health| health.status == Some(HealthStatus::Degraded))?;
        let name = format!("{} {}", object.kind, object.name);
        Some(shortened(&if health.message.is_empty() { name } else { format!("{name}: {}", health.message) }))
    })
}

fn shortened(message: &str) -> String {
    match message.char_indices().nth(MESSAGE_CHARS) {
        Some((end, _)) => format!("{}…", &message[..end]),
        None => message.to_owned(),
    }
}
