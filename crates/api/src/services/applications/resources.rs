//! Single objects of an app's tree, under the identity that the app acts under.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use trueup_cluster::{PatchType, WriteOptions};
use trueup_engine::LiveObject;
use trueup_login::action;
use trueup_object::{ObjectExt, ObjectKey, json, mask};
use trueup_store::{About, StoredApp};

use super::access::AppRef;
use crate::{ApiError, Call, Change, Json, Reply, services};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ObjectRef {
    #[serde(flatten)]
    pub(super) app: AppRef,
    group: String,
    pub(super) version: String,
    kind: String,
    namespace: String,
    resource_name: String,
}

impl ObjectRef {
    pub(super) fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.group, &self.kind, &self.namespace, &self.resource_name)
    }

    /// For `update` or `delete`.
    async fn open_to(&self, call: &Call, verb: &str) -> Result<(Arc<StoredApp>, LiveObject), ApiError> {
        let Self { group, kind, namespace, resource_name, .. } = self;
        let permits =
            |app: &str| call.caller.require_on_object(verb, app, group, kind, namespace, resource_name).is_ok();
        let app = self.app.open_if(call, permits).await?;
        let object = call.api.engine.inspect(&app).await?.object(&self.key(), &self.version).await?;
        Ok((app, object))
    }

    fn described(&self) -> String {
        format!("resource {}/{} '{}'", self.group, self.kind, self.resource_name)
    }
}

fn manifest(call: &Call, mut object: Value) -> Reply {
    mask::secrets(&mut [&mut object], &call.config().settings.server.sensitive_annotations);
    Ok(json!({"manifest": object.to_string()}).into())
}

pub(super) async fn get(call: Call, request: ObjectRef) -> Reply {
    let (_, inspection) = request.app.inspect(&call).await?;
    manifest(&call, inspection.object(&request.key(), &request.version).await?.body)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ChangeRequest {
    #[serde(flatten)]
    object: ObjectRef,
    patch: String,
    patch_type: String,
    force: bool,
    orphan: bool,
}

pub(super) async fn patch(call: Call, request: ChangeRequest) -> Reply {
    let (app, LiveObject { key, resource, body, cluster }) = request.object.open_to(&call, action::UPDATE).await?;
    let kind = match request.patch_type.as_str() {
        "application/json-patch+json" => PatchType::Json,
        "application/merge-patch+json" => PatchType::Merge,
        "application/strategic-merge-patch+json" => PatchType::Strategic,
        _ => {
            return Err(ApiError::invalid(
                "patchType: expected application/json-patch+json, application/merge-patch+json or application/strategic-merge-patch+json",
            ));
        }
    };
    // A parser's message could quote a Secret's value.
    let patch = json::parse(request.patch.as_bytes()).map_err(|_| ApiError::invalid("patch: expected JSON"))?;
    let reads = |step: &Value| matches!(step.text_at(&["op"]), "copy" | "move" | "test");
    if body.is_secret() && Value::list_at(&patch, &[]).iter().any(reads) {
        return Err(ApiError::invalid("patch: copy, move and test would give a Secret's values away"));
    }
    let answer =
        cluster.patch(&resource, &key.namespace, &key.name, (kind, &patch), WriteOptions::by("argocd-server")).await;
    let answer = answer.map_err(ApiError::from).map_err(|error| {
        // The API server quotes the patch, and sometimes the whole object.
        if body.is_secret() { ApiError::new(error.code, format!("failed to patch {key}")) } else { error }
    })?;
    call.audit(About::app(&app.metadata), Change::Updated, &format!("patched {}", request.object.described()));
    manifest(&call, json::parse(&answer).map_err(ApiError::unavailable)?)
}

pub(super) async fn delete(call: Call, request: ChangeRequest) -> Reply {
    let (app, LiveObject { key, resource, body, cluster }) = request.object.open_to(&call, action::DELETE).await?;
    let mut options = match (request.orphan, request.force) {
        (true, _) => json!({"propagationPolicy": "Orphan"}),
        (false, true) => json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0}),
        (false, false) => json!({"propagationPolicy": "Foreground"}),
    };
    options["preconditions"] = json!({"uid": body["metadata"]["uid"]});
    cluster.delete_with(&resource, &key.namespace, &key.name, &options).await?;
    call.audit(About::app(&app.metadata), Change::Deleted, &format!("deleted {}", request.object.described()));
    Json::empty()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct EventsQuery {
    #[serde(flatten)]
    app: AppRef,
    resource_namespace: String,
    resource_name: String,
    #[serde(rename = "resourceUID")]
    resource_uid: String,
}

pub(super) async fn events(call: Call, query: EventsQuery) -> Reply {
    let app = query.app.open(&call, action::GET).await?;
    let EventsQuery { resource_namespace: namespace, resource_name: name, resource_uid: uid, .. } = &query;
    if name.is_empty() && uid.is_empty() {
        let about = [("involvedObject.name", &*app.key.name), ("involvedObject.uid", &app.metadata.uid)];
        return services::events::list(call.store().cluster(), &app.key.namespace, &about).await;
    }
    let inspection = call.api.engine.inspect(&app).await?;
    let outline = inspection.outline().await?;
    let namesakes: Vec<_> = outline.keys().filter(|key| key.name == *name && key.namespace == *namespace).collect();
    for key in namesakes {
        if let Some(object) =
            inspection.object(key, "").await.ok().filter(|object| object.body["metadata"]["uid"] == **uid)
        {
            let about = [("involvedObject.name", name.as_str()), ("involvedObject.uid", uid)];
            return services::events::list(&object.cluster, namespace, &about).await;
        }
    }
    Err(ApiError::invalid(format!("{name} not found as part of application {}", app.key.name)))
}
