//! Lists and runs the actions of an app's objects, under the identity that the app acts under.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Code;
use trueup_action::{Arguments, Effect, built_in, scripted};
use trueup_cluster::{Cluster, PatchType, Resource, WriteOptions};
use trueup_engine::{Inspection, LiveObject};
use trueup_login::action;
use trueup_object::{ObjectExt, ObjectKey, json, mask};
use trueup_store::{About, StoredApp};

use super::resources::ObjectRef;
use crate::{ApiError, Call, Change, Json, Reply};

const WRITER: WriteOptions<'static> = WriteOptions::by("argocd-server");

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RunRequest {
    #[serde(flatten)]
    object: ObjectRef,
    action: String,
    resource_action_parameters: Vec<Argument>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Argument {
    name: String,
    value: String,
}

/// The object that an action is about, and its app.
struct Subject {
    app: Arc<StoredApp>,
    inspection: Inspection,
    live: LiveObject,
}

impl Subject {
    async fn open(call: &Call, request: &ObjectRef, verb: &str) -> Result<Self, ApiError> {
        let (app, key) = (request.app.open(call, verb).await?, request.key());
        let inspection = call.api.engine.inspect(&app).await?;
        let itself = ObjectKey::of_kind(&Resource::APPLICATIONS.group_kind(), &app.key.namespace, &app.key.name);
        let live = if key == itself {
            let (resource, cluster) = (Resource::APPLICATIONS, call.store().cluster().clone());
            let answer = cluster.get(&resource, &key.namespace, &key.name).await?.ok_or_else(ApiError::denied)?;
            LiveObject { body: json::parse(&answer).map_err(ApiError::unavailable)?, key, resource, cluster }
        } else {
            inspection.object(&key, &request.version).await?
        };
        Ok(Self { app, inspection, live })
    }

    fn permit(&self, key: &ObjectKey) -> Result<(), ApiError> {
        self.inspection.refusal(key).map_or(Ok(()), |refusal| Err(ApiError::new(Code::PermissionDenied, refusal)))
    }

    /// Checks an effect against the project, and tries a creation with a dry run.
    async fn prepare(&self, effect: Effect) -> Result<Write, ApiError> {
        let mut body = match effect {
            Effect::Patch(patch) => return self.permit(&self.live.key).map(|()| Write::Patch(patch)),
            Effect::Create(body) => body,
        };
        let discovery = self.inspection.discovery().await?;
        let unserved = || ApiError::invalid(format!("the cluster has no {} in {}", body.kind(), body.api_version()));
        let resource = discovery.resource(body.api_version(), body.kind()).ok_or_else(unserved)?.clone();
        let namespace = match body.namespace() {
            _ if !resource.namespaced => "",
            "" => self.live.key.namespace.as_str(),
            named => named,
        };
        if resource.namespaced && namespace.is_empty() {
            return Err(ApiError::invalid(format!("the {} that the action creates has no namespace", resource.kind)));
        }
        let namespace = namespace.to_owned();
        self.permit(&ObjectKey::new(body.group(), body.kind(), &namespace, body.name()))?;
        body.map_at_mut(&["metadata"]).insert("namespace".into(), namespace.into());
        let creation = Creation { cluster: self.inspection.cluster()?, resource, body };
        creation.send(WriteOptions { dry_run: true, ..WRITER }, &self.live).await?;
        Ok(Write::Create(creation))
    }
}

enum Write {
    Patch(Value),
    Create(Creation),
}

struct Creation {
    cluster: Cluster,
    resource: Resource,
    body: Value,
}

impl Creation {
    async fn send(&self, options: WriteOptions<'_>, origin: &LiveObject) -> Result<(), ApiError> {
        let answer = self.cluster.create(&self.resource, self.body.namespace(), &self.body, options).await;
        answer.map(drop).map_err(|error| discreet(error, self.body.is_secret() || origin.body.is_secret()))
    }
}

/// The API server quotes what it was sent, and a script may have reshaped a value past what masking finds.
fn discreet(error: trueup_cluster::ApiError, involves_secret: bool) -> ApiError {
    let error = ApiError::from(error);
    if involves_secret { ApiError::new(error.code, "the cluster refused the action's write") } else { error }
}

/// `status` goes to its subresource first, where the kind has one.
async fn patch(live: &LiveObject, mut changes: Value) -> Result<(), ApiError> {
    if let Some(status) = changes.get("status").cloned() {
        match send_patch(live, "/status", json!({"status": status})).await {
            Ok(()) => drop(changes.map_at_mut(&[]).remove("status")),
            Err(error) if error.code == Code::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    if changes == json!({}) { Ok(()) } else { send_patch(live, "", changes).await }
}

async fn send_patch(live: &LiveObject, subresource: &str, mut changes: Value) -> Result<(), ApiError> {
    // The write fails if the object has been replaced since the action looked at it.
    changes.map_at_mut(&["metadata"]).insert("uid".into(), live.body["metadata"]["uid"].clone());
    let path = live.resource.path(&live.key.namespace, &live.key.name) + subresource;
    let answer = live.cluster.patch_path(&path, (PatchType::Merge, &changes), WRITER).await;
    answer.map(drop).map_err(|error| discreet(error, live.body.is_secret()))
}

async fn run_script(
    call: &Call,
    name: &str,
    script: &str,
    object: &Value,
    arguments: Value,
) -> Result<Value, ApiError> {
    call.api.engine.services().scripts.lua_action(script, object, arguments).await.map_err(|error| {
        let code = if error.may_pass() { Code::Unavailable } else { Code::FailedPrecondition };
        ApiError::new(code, format!("the script {name} of {} {error}", object.group_kind()))
    })
}

fn failure(name: &str, object: &Value, problem: impl Display) -> ApiError {
    ApiError::invalid(format!("{name:.200} of {}: {problem}", object.group_kind()))
}

pub(super) async fn list(call: Call, request: ObjectRef) -> Reply {
    let (object, config) = (Subject::open(&call, &request, action::GET).await?.live.body, call.config());
    let scripts = config.settings.customizations.actions(&object.group_kind()).map_err(ApiError::precondition)?;
    let mut offers = BTreeMap::new();
    if scripts.is_none_or(|scripts| scripts.merge_builtin_actions) {
        offers.extend(built_in::offers(&object).map(|offer| (offer.name.clone(), offer)));
    }
    if let Some(scripts) = scripts.filter(|scripts| !scripts.discovery.trim().is_empty()) {
        let returned = run_script(&call, "discovery.lua", &scripts.discovery, &object, json!({})).await?;
        for mut offer in scripted::offers(returned).map_err(|error| failure("discovery.lua", &object, error))? {
            offer.display_name = mask::secret_values(&offer.display_name, [&object]);
            offers.insert(offer.name.clone(), offer);
        }
    }
    Ok(json!({"actions": offers.into_values().collect::<Vec<_>>()}).into())
}

async fn effects(call: &Call, name: &str, object: &Value, arguments: &Arguments) -> Result<Vec<Effect>, ApiError> {
    let config = call.config();
    let scripts = config.settings.customizations.actions(&object.group_kind()).map_err(ApiError::precondition)?;
    let effects = match scripts.and_then(|scripts| scripts.definitions.iter().find(|script| script.name == name)) {
        Some(script) => scripted::effects(run_script(call, name, &script.lua, object, json!(arguments)).await?, object),
        None => built_in::run(name, object, arguments, Timestamp::now()).map(|effect| vec![effect]),
    };
    effects.map_err(|error| failure(name, object, error))
}

pub(super) async fn run(call: Call, request: RunRequest) -> Reply {
    let (name, key) = (request.action, request.object.key());
    let subject = Subject::open(&call, &request.object, &action::run(&key.group, &key.kind, &name)).await?;
    let arguments = request.resource_action_parameters.into_iter().map(|it| (it.name, it.value)).collect();
    let mut writes = Vec::new();
    for effect in effects(&call, &name, &subject.live.body, &arguments).await? {
        writes.push(subject.prepare(effect).await?);
    }
    let deed = format!("ran action {name} on resource {}/{}/{}", key.group, key.kind, key.name);
    let audit = |deed: &str| call.audit(About::app(&subject.app.metadata), Change::ActionRan, deed);
    for write in writes {
        let outcome = match write {
            Write::Patch(changes) => patch(&subject.live, changes).await,
            Write::Create(creation) => creation.send(WRITER, &subject.live).await,
        };
        // What was written before stays.
        outcome.inspect_err(|_| audit(&format!("{deed}, and a write failed")))?;
    }
    audit(&deed);
    Json::empty()
}
