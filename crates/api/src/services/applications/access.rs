//! Finds the app that a request names. One that the caller may not see answers as one that does not exist.

use std::sync::Arc;

use serde::Deserialize;
use trueup_engine::Inspection;
use trueup_login::{Caller, Resource, action};
use trueup_model::{AppKey, AppSpec};
use trueup_store::StoredApp;

use crate::{ApiError, Call};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AppRef {
    #[serde(alias = "appName")]
    pub(super) name: String,
    pub(super) app_namespace: String,
    /// A caller who names a project that they have rights in may be told that the app is not there.
    pub(super) project: String,
}

impl AppRef {
    pub(crate) async fn open(&self, call: &Call, action: &str) -> Result<Arc<StoredApp>, ApiError> {
        self.open_if(call, |object| call.caller.may(Resource::Applications, action, object)).await
    }

    /// `permits` is asked about the app by its name in policies.
    pub(super) async fn open_if(
        &self,
        call: &Call,
        permits: impl Fn(&str) -> bool,
    ) -> Result<Arc<StoredApp>, ApiError> {
        let key = call.key(&self.app_namespace, &self.name);
        if !self.project.is_empty() && !permits(&call.caller.app_object(&self.project, &key.namespace, &key.name)) {
            return Err(ApiError::denied());
        }
        let app = call.store().reload_app(&key).await.filter(|app| permits(&object(&call.caller, app)));
        if self.project.is_empty() {
            return app.ok_or_else(ApiError::denied);
        }
        let missing = || ApiError::not_found(format!("applications.argoproj.io {:?} not found", self.name));
        app.filter(|app| app.project() == self.project).ok_or_else(missing)
    }

    /// For a caller who may read the app.
    pub(crate) async fn inspect(&self, call: &Call) -> Result<(Arc<StoredApp>, Inspection), ApiError> {
        let app = self.open(call, action::GET).await?;
        let inspection = call.api.engine.inspect(&app).await?;
        Ok((app, inspection))
    }
}

/// The app's name in policies.
pub(crate) fn object(caller: &Caller, app: &StoredApp) -> String {
    caller.app_object(&app.project(), &app.key.namespace, &app.key.name)
}

/// The error names the app and its project, so the caller must know of both already.
pub(super) fn require(call: &Call, action: &str, app: &StoredApp) -> Result<(), ApiError> {
    Ok(call.caller.require(Resource::Applications, action, &object(&call.caller, app))?)
}

/// For a stream: the app as it is now, if the caller may still read it and each of `resources` of it.
pub(super) fn reopen(call: &mut Call, key: &AppKey, resources: &[Resource]) -> Result<Arc<StoredApp>, ApiError> {
    call.caller.recheck()?;
    let app = call.store().app(key).ok_or_else(ApiError::denied)?;
    let (object, mut needed) = (object(&call.caller, &app), resources.iter().chain([&Resource::Applications]));
    if needed.all(|resource| call.caller.may(*resource, action::GET, &object)) {
        Ok(app)
    } else {
        Err(ApiError::denied())
    }
}

/// A script may edit a project and act under it at once, before the watch has brought the edit.
pub(super) async fn catch_up(call: &mut Call, app: &StoredApp) -> Result<(), ApiError> {
    call.store().catch_up_with_project(&app.project()).await;
    call.caller.recheck()?;
    Ok(())
}

pub(crate) fn spec(app: &StoredApp) -> Result<&AppSpec, ApiError> {
    app.spec.as_deref().map_err(ApiError::invalid)
}
