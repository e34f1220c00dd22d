//! One app, as it is or after a refresh.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tonic::Code;
use trueup_login::action;
use trueup_model::names;
use trueup_object::{ObjectExt, ObjectKey, json};
use trueup_store::StoredApp;

use super::{access::AppRef, list::Query};
use crate::{ApiError, Call, Json, Reply};

/// Above the time that Git and a render may take.
const REFRESH_LIMIT: Duration = Duration::from_secs(240);

pub(super) async fn get(call: Call, query: Query) -> Reply {
    let project = match query.projects() {
        [] => String::new(),
        [one] => one.clone(),
        _ => return Err(ApiError::invalid("multiple projects specified: one app has at most one")),
    };
    let mut app =
        AppRef { name: query.name, app_namespace: query.app_namespace, project }.open(&call, action::GET).await?;
    if let Some(how) = query.refresh {
        app = refresh(&call, &app, if how == "hard" { "hard" } else { "normal" }).await?;
    }
    Ok(Json::raw(with_health(&call, &app)))
}

pub(crate) async fn refresh(call: &Call, app: &StoredApp, how: &str) -> Result<Arc<StoredApp>, ApiError> {
    // A refresh that is under way may have looked at Git before the caller's commit was there.
    answered(call, app).await?;
    let asked = call.store().modify_app(app, |object| {
        if object.annotation(names::REFRESH) != Some("hard") {
            object.set_annotation(names::REFRESH, how);
        }
        Ok::<_, ApiError>(())
    });
    answered(call, &*asked.await?).await?;
    call.store().app(&app.key).filter(|latest| latest.project() == app.project()).ok_or_else(ApiError::denied)
}

/// Returns once this version of the app, or a later one, asks for no refresh.
async fn answered(call: &Call, app: &StoredApp) -> Result<(), ApiError> {
    let is_answered =
        |latest: &StoredApp| latest.version() >= app.version() && latest.metadata.annotation(names::REFRESH).is_none();
    if call.store().wait_for_app(&app.key, REFRESH_LIMIT, |latest| latest.is_none_or(is_answered)).await {
        return Ok(());
    }
    let message = format!(
        "the refresh has not ended in {REFRESH_LIMIT:?}; an app under {} is never refreshed",
        names::SKIP_RECONCILE
    );
    Err(ApiError::new(Code::DeadlineExceeded, message))
}

/// The app with the health of each of its objects, which is not stored unless a setting asks for that.
pub(crate) fn with_health(call: &Call, app: &StoredApp) -> Vec<u8> {
    let (text, health_of) = (app.to_json(), call.api.engine.healths(&app.key));
    let mut whole: Value = json::parse(&text).unwrap_or_default();
    let Some(Value::Array(resources)) = whole.pointer_mut("/status/resources") else { return text };
    for resource in resources {
        let [group, kind, namespace, name] =
            ["group", "kind", "namespace", "name"].map(|field| resource.text_at(&[field]));
        if let Some(health) = health_of(&ObjectKey::new(group, kind, namespace, name)) {
            resource.map_at_mut(&[]).insert("health".to_owned(), json!(health));
        }
    }
    json::to_vec(&whole)
}
