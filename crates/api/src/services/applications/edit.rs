//! Creating, changing and deleting apps. Only the spec, labels, annotations, finalizers and owners are ever taken
//! from a request.

use std::{collections::HashSet, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};
use trueup_login::{Resource, action};
use trueup_model::{Source, SyncPolicy, names};
use trueup_object::{LAST_APPLIED, ObjectExt, json};
use trueup_store::{About, StoredApp};

use super::access::{self, AppRef};
use crate::{
    ApiError, Call, Change, Json, Reply,
    services::{drift::keep_unnamed_in, metadata_of, taken_from},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct EditRequest {
    #[serde(flatten)]
    app: AppRef,
    application: Value,
    spec: Value,
    upsert: bool,
    validate: Option<bool>,
    patch: String,
    patch_type: String,
}

/// What becomes of the labels and annotations that a request does not name.
#[derive(Clone, Copy, PartialEq)]
enum Unnamed {
    Stay,
    Go,
    /// But for trueup's own, which the client may not know of.
    Replaced {
        has_read: bool,
    },
}

/// An app as a request would have it.
struct Draft {
    object: Value,
    app: Arc<StoredApp>,
}

impl Draft {
    fn new(call: &Call, given: &Value) -> Result<Self, ApiError> {
        let mut object = taken_from(call, given, &["labels", "annotations", "finalizers", "ownerReferences"])?;
        normalise(&mut object["spec"]);
        let app = StoredApp::draft(&object)
            .ok_or_else(|| ApiError::invalid("metadata: a label, an annotation or a finalizer is not text"))?;
        Ok(Self { object, app: Arc::new(app) })
    }

    /// The project is always asked. `validate` is about rendering.
    async fn check(&self, call: &Call, validate: Option<bool>) -> Result<(), ApiError> {
        let refuse = |problem: String| {
            ApiError::invalid(format!("application spec for {} is invalid: {problem}", self.app.key.name))
        };
        let mut seen = HashSet::new();
        let sources = &self.app.spec.as_ref().map_err(|problem| refuse(problem.clone()))?.sources;
        if let Some(source) = sources.iter().find(|source| !source.name.is_empty() && !seen.insert(&source.name)) {
            return Err(refuse(format!("duplicate source name: {}", source.name)));
        }
        call.store().catch_up_with_project(&self.app.project()).await;
        let inspection = call.api.engine.inspect(&self.app).await.map_err(|error| refuse(error.to_string()))?;
        inspection.check_spec().map_err(|error| refuse(error.to_string()))?;
        if validate != Some(false) {
            inspection.render(&[], false).await.map_err(|error| refuse(error.to_string()))?;
        }
        Ok(())
    }

    async fn check_change(&self, call: &Call, old: &StoredApp, validate: Option<bool>) -> Result<(), ApiError> {
        if self.app.project() != old.project() {
            access::require(call, action::CREATE, &self.app)?;
        }
        self.check(call, validate).await
    }

    fn write_into(&self, object: &mut Value, unnamed: Unnamed) {
        object["spec"] = self.object["spec"].clone();
        let stored = metadata_of(object).annotations;
        let metadata = object.map_at_mut(&["metadata"]);
        for name in ["labels", "annotations"] {
            let mut entries = metadata.remove(name).unwrap_or_default();
            // Replies leave last-applied out, so a client that sends an app back does not mean to remove it.
            entries.map_at_mut(&[]).retain(|key, _| unnamed == Unnamed::Stay || key == LAST_APPLIED);
            entries.map_at_mut(&[]).extend(self.object["metadata"][name].as_object().cloned().unwrap_or_default());
            metadata.extend((entries != json!({})).then(|| (name.to_owned(), entries)));
        }
        metadata.remove("finalizers");
        let finalizers = &self.app.metadata.finalizers;
        metadata.extend((!finalizers.is_empty()).then(|| ("finalizers".to_owned(), json!(finalizers))));
        if let Unnamed::Replaced { has_read } = unnamed {
            keep_unnamed_in(object, &stored, has_read);
        }
    }
}

/// Clients send empty blocks, and an empty `directory` would turn a chart into a directory.
fn normalise(spec: &mut Value) {
    let fields = spec.map_at_mut(&[]);
    if fields.get("project").is_none_or(|project| project == "") {
        fields.insert("project".to_owned(), names::DEFAULT_PROJECT.into());
    }
    fields.retain(|name, part| {
        name != "syncPolicy" || SyncPolicy::deserialize(&*part).ok() != Some(SyncPolicy::default())
    });
    let sources = fields.iter_mut().flat_map(|(name, part)| match (name.as_str(), part) {
        ("sources", Value::Array(sources)) => sources.as_mut_slice(),
        ("source", source) => std::slice::from_mut(source),
        _ => &mut [],
    });
    for source in sources {
        let Ok(typed) = Source::deserialize(&*source).map(|typed| typed.normalised()) else { continue };
        let blocks = [
            ("helm", typed.helm.is_none()),
            ("kustomize", typed.kustomize.is_none()),
            ("directory", typed.directory.is_none()),
        ];
        source.map_at_mut(&[]).retain(|name, _| !blocks.contains(&(name.as_str(), true)));
    }
}

async fn save(
    call: &Call,
    old: &StoredApp,
    edit: impl FnMut(&mut Value) -> Result<(), ApiError>,
) -> Result<Vec<u8>, ApiError> {
    let app = call.store().modify_app(old, edit).await?;
    call.audit(About::app(&app.metadata), Change::Updated, "updated application spec");
    Ok(app.to_json())
}

async fn replace(call: &Call, old: &StoredApp, draft: &Draft, unnamed: Unnamed) -> Reply {
    let edit = |object: &mut Value| {
        draft.write_into(object, unnamed);
        Ok(())
    };
    save(call, old, edit).await.map(Json::raw)
}

pub(super) async fn create(call: Call, request: EditRequest) -> Reply {
    let draft = Draft::new(&call, &request.application)?;
    let (key, store) = (&draft.app.key, call.store());
    access::require(&call, action::CREATE, &draft.app)?;
    if !store.serves_namespace(&key.namespace) {
        return Err(ApiError::invalid(format!(
            "namespace {:?} is not permitted by application.namespaces",
            key.namespace
        )));
    }
    let existing = store.reload_app(key).await;
    let may_update =
        |app: &StoredApp| call.caller.may(Resource::Applications, action::UPDATE, &access::object(&call.caller, app));
    if existing.as_ref().is_some_and(|old| old.project() != draft.app.project() && !may_update(old)) {
        return Err(ApiError::denied());
    }
    draft.check(&call, request.validate).await?;
    let Some(old) = existing else {
        let app = store.create_app(draft.object).await?;
        call.audit(About::app(&app.metadata), Change::Created, "created application");
        return Ok(Json::raw(app.to_json()));
    };
    let mut current: Value = json::parse(&old.to_json()).map_err(ApiError::internal)?;
    normalise(&mut current["spec"]);
    let mut wanted = current.clone();
    draft.write_into(&mut wanted, Unnamed::Stay);
    if wanted["metadata"] == current["metadata"]
        && StoredApp::draft(&current).is_some_and(|old| old.spec == draft.app.spec)
    {
        return Ok(Json::raw(old.to_json()));
    }
    if !request.upsert {
        return Err(ApiError::invalid("existing application spec is different, use upsert flag to force update"));
    }
    access::require(&call, action::UPDATE, &draft.app)?;
    replace(&call, &old, &draft, Unnamed::Stay).await
}

pub(super) async fn update(call: Call, request: EditRequest) -> Reply {
    let draft = Draft::new(&call, &request.application)?;
    access::require(&call, action::UPDATE, &draft.app)?;
    let (name, app_namespace) = (draft.app.key.name.to_string(), draft.app.key.namespace.to_string());
    let old = AppRef { name, app_namespace, ..request.app }.open(&call, action::UPDATE).await?;
    draft.check_change(&call, &old, request.validate).await?;
    let has_read = !request.application.text_at(&["metadata", "resourceVersion"]).is_empty();
    replace(&call, &old, &draft, Unnamed::Replaced { has_read }).await
}

pub(super) async fn update_spec(call: Call, request: EditRequest) -> Reply {
    let old = request.app.open(&call, action::UPDATE).await?;
    let draft = Draft::new(&call, &json!({"metadata": old.metadata, "spec": request.spec}))?;
    draft.check_change(&call, &old, request.validate).await?;
    let edit = |object: &mut Value| {
        object["spec"] = draft.object["spec"].clone();
        Ok(())
    };
    let saved: Value = json::parse(&save(&call, &old, edit).await?).map_err(ApiError::internal)?;
    Json::of(&saved["spec"])
}

pub(super) async fn patch(call: Call, request: EditRequest) -> Reply {
    let old = request.app.open(&call, action::GET).await?;
    access::require(&call, action::UPDATE, &old)?;
    let drafted = |object: &Value| {
        let draft = Draft::new(&call, &patched(object, &request)?)?;
        if draft.app.key == old.key {
            Ok(draft)
        } else {
            Err(ApiError::invalid("a patch cannot rename an application"))
        }
    };
    let checked = drafted(&json::parse(&old.to_json()).map_err(ApiError::internal)?)?;
    if let Some(field) = checked.app.unknown_fields.iter().find(|field| !old.unknown_fields.contains(field)) {
        return Err(ApiError::invalid(format!("{field:.200}: an application has no such field")));
    }
    checked.check_change(&call, &old, None).await?;
    let edit = |object: &mut Value| {
        let draft = drafted(object)?;
        if draft.app.spec != checked.app.spec {
            return Err(ApiError::aborted("the spec changed while the patch was being checked; send it again"));
        }
        draft.write_into(object, Unnamed::Go);
        Ok(())
    };
    save(&call, &old, edit).await.map(Json::raw)
}

fn patched(object: &Value, EditRequest { patch, patch_type, .. }: &EditRequest) -> Result<Value, ApiError> {
    /// Each `copy` can double the size of the app.
    const MOST_COPIES: usize = 4;
    const LONGEST: usize = 1 << 20;
    let unusable = |error: &dyn std::fmt::Display| ApiError::invalid(format!("patch: {error}"));
    if patch.len() > LONGEST {
        return Err(unusable(&"it is longer than 1 MiB"));
    }
    let mut object = object.clone();
    match patch_type.as_str() {
        "merge" => json_patch::merge(&mut object, &serde_json::from_str(patch).map_err(|error| unusable(&error))?),
        "json" | "" => {
            let steps: json_patch::Patch = serde_json::from_str(patch).map_err(|error| unusable(&error))?;
            let count = |is_meant: fn(&&json_patch::PatchOperation) -> bool| steps.iter().filter(is_meant).count();
            if count(|step| matches!(step, json_patch::PatchOperation::Copy(_))) > MOST_COPIES
                || count(|step| step.path().count() > 32) > 0
                || count(|step| matches!(step, json_patch::PatchOperation::Move(_))) > 16
            {
                return Err(unusable(&"at most 4 copies and 16 moves, and paths of 32 steps"));
            }
            json_patch::patch(&mut object, &steps).map_err(|error| unusable(&error))?;
        }
        other => return Err(ApiError::invalid(format!("Patch type '{other:.50}' is not supported"))),
    }
    Ok(object)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DeleteRequest {
    #[serde(flatten)]
    app: AppRef,
    cascade: Option<bool>,
    propagation_policy: String,
}

pub(super) async fn delete(call: Call, request: DeleteRequest) -> Reply {
    let app = request.app.open(&call, action::GET).await?;
    access::require(&call, action::DELETE, &app)?;
    let wanted = match (request.cascade != Some(false), request.propagation_policy.to_lowercase().as_str()) {
        (false, "") => None,
        (false, _) => return Err(ApiError::invalid("cannot set propagation policy when cascading is disabled")),
        (true, "") => Some(names::RESOURCES_FINALIZER.to_owned()),
        (true, policy @ ("foreground" | "background")) => Some(format!("{}/{policy}", names::RESOURCES_FINALIZER)),
        (true, other) => return Err(ApiError::invalid(format!("invalid propagation policy: {other:.50}"))),
    };
    let cascades =
        |name: &Value| name.as_str().and_then(|name| name.split('/').next()) == Some(names::RESOURCES_FINALIZER);
    let edit = |object: &mut Value| {
        let old = object.list_at(&["metadata", "finalizers"]);
        // Nothing can be added once a deletion has begun, and an app's own choice of policy stands unless one is named.
        let stands = object["metadata"]["deletionTimestamp"].is_string()
            || (request.propagation_policy.is_empty() && old.iter().any(cascades));
        if wanted.is_none() || !stands {
            let others = old.iter().filter(|name| !cascades(name)).cloned();
            let new: Vec<_> = others.chain(wanted.as_deref().map(Value::from)).collect();
            if new != old {
                object["metadata"]["finalizers"] = new.into();
            }
        }
        Ok::<_, ApiError>(())
    };
    let app = call.store().modify_app(&app, edit).await?;
    if app.metadata.deletion_timestamp.is_none() {
        call.store().delete_app(&app).await?;
    }
    call.audit(About::app(&app.metadata), Change::Deleted, "deleted application");
    Json::empty()
}
