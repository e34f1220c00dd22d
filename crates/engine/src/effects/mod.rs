//! Carries out the actions of a sync or a deletion. Every answer goes into the live cache at once.

mod apply;

use futures::StreamExt;
use serde_json::{Value, json};
use trueup_cluster::{ApiError, Cluster, Discovery, PatchType, Resource, Served, WriteOptions};
use trueup_model::{NamespaceMetadata, names};
use trueup_object::{ObjectExt, ObjectKey};
use trueup_plan::{Action, Effect, Outage, Outcome, Propagation, Role, SyncOptions, Traits};
use trueup_policy::{SKIPPED_FOR_HOLD, is_webhook_outage};

use crate::{compare::is_held, site::Site, targets::Targets};

const ACTIONS_AT_ONCE: usize = 16;
/// How often a write is computed anew because the object changed under it.
const ATTEMPTS: usize = 5;
const WRITER: WriteOptions<'static> = WriteOptions::by(names::FIELD_MANAGER);

pub(crate) struct Hands<'a> {
    pub(crate) site: &'a Site,
    /// With the identity to write under.
    pub(crate) cluster: &'a Cluster,
    pub(crate) discovery: &'a Discovery,
    pub(crate) targets: &'a Targets,
    pub(crate) options: &'a SyncOptions,
    /// For an automated sync. A hold may arrive between the planning of a batch and an object's turn in it.
    pub(crate) spares_held: bool,
}

/// As kubectl names an object: `deployment.apps/web created`.
fn done(key: &ObjectKey, what: &str, images: Vec<String>) -> Outcome {
    let dot = if key.group.is_empty() { "" } else { "." };
    Outcome::Done { message: format!("{}{dot}{}/{} {what}", key.kind.to_lowercase(), key.group, key.name), images }
}

/// `message` is the error's, masked.
fn failed(error: &ApiError, message: String) -> Outcome {
    match error {
        _ if is_webhook_outage(&message) => Outcome::Interrupted(Outage::Webhook, message),
        _ if error.is_outage() => Outcome::Interrupted(Outage::ApiServer, message),
        _ => Outcome::Failed(message),
    }
}

impl Hands<'_> {
    pub(crate) async fn perform(&self, actions: Vec<Action>) -> Vec<(Action, Outcome)> {
        let work = actions.into_iter().enumerate().map(|(place, action)| async move {
            let outcome = Box::pin(self.perform_one(&action)).await;
            match &outcome {
                Outcome::Done { message, .. } => tracing::debug!(object = %action.key, outcome = message, "done"),
                Outcome::Gone => tracing::debug!(object = %action.key, "gone already"),
                Outcome::Failed(error) | Outcome::Interrupted(_, error) => {
                    tracing::warn!(object = %action.key, error, "a write failed")
                }
            }
            (place, (action, outcome))
        });
        let mut outcomes: Vec<_> = futures::stream::iter(work).buffer_unordered(ACTIONS_AT_ONCE).collect().await;
        outcomes.sort_by_key(|(place, _)| *place);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    async fn perform_one(&self, Action { key, effect, .. }: &Action) -> Outcome {
        let outcome = match effect {
            Effect::Apply { item, write } => {
                let target = &self.targets.list[*item];
                return self.apply(target, target.manifest(self.site), *write).await;
            }
            Effect::CreateHook { item, write, operation } => {
                let target = &self.targets.list[*item];
                let manifest = target.manifest_with(self.site, |manifest| operation.stamp(manifest, &key.name));
                return self.apply(target, manifest, *write).await;
            }
            Effect::Delete { .. } if self.is_held_now(key) => Ok(Outcome::Failed(SKIPPED_FOR_HOLD.to_owned())),
            Effect::Delete { uid, propagation } => self.delete(key, uid, *propagation).await,
            Effect::RemoveHookFinalizer { uid } => self.remove_hook_finalizer(key, uid).await,
            Effect::EnsureNamespace => self.ensure_namespace(key, self.site.spec.managed_namespace_metadata()).await,
        };
        outcome.unwrap_or_else(|error| failed(&error, error.to_string()))
    }

    fn is_held_now(&self, key: &ObjectKey) -> bool {
        let trueup_live::Observation::Present(object) = self.site.live().observe(key) else { return false };
        let body = object.body.as_ref().filter(|_| self.spares_held).map(|body| body.to_value());
        body.is_some_and(|body| Traits::of(&body).role() == Role::Resource && is_held(self.site, None, key, &body))
    }

    fn preferred(&self, key: &ObjectKey) -> Result<&Resource, ApiError> {
        match self.discovery.kind(&key.group_kind()) {
            Served::Yes(resource) => Ok(resource),
            _ => Err(ApiError::Refused { code: 404, message: format!("the cluster has no kind {}", key.group_kind()) }),
        }
    }

    async fn delete(&self, key: &ObjectKey, uid: &str, propagation: Propagation) -> Result<Outcome, ApiError> {
        let (resource, live) = (self.preferred(key)?, self.site.live());
        let policy = match propagation {
            // Only the garbage collector ends a foreground deletion, so it would never end.
            Propagation::Foreground if self.discovery.is_hidden_from_collector(&key.group) => "Background",
            Propagation::Foreground => "Foreground",
            Propagation::Background => "Background",
            Propagation::Orphan => "Orphan",
        };
        let outcome = match self.cluster.delete(resource, &key.namespace, &key.name, uid, policy).await {
            Ok(answer) => {
                tracing::info!(object = %key, uid, policy, "deleted");
                live.feed(resource, &answer);
                done(key, "deleted", Vec::new())
            }
            Err(error) if error.is_not_found() || error.is_conflict() => Outcome::Gone,
            Err(error) => return Err(error),
        };
        live.mark_deleted(key, uid);
        Ok(outcome)
    }

    pub(crate) async fn remove_hook_finalizer(&self, key: &ObjectKey, uid: &str) -> Result<Outcome, ApiError> {
        let resource = self.preferred(key)?;
        let mut current = self.current(resource, key).await?;
        for attempt in 1.. {
            let Some(hook) = current.filter(|hook| hook.text_at(&["metadata", "uid"]) == uid) else { break };
            let finalizers = hook.list_at(&["metadata", "finalizers"]);
            let Some(place) = finalizers.iter().position(|finalizer| finalizer == names::HOOK_FINALIZER) else {
                return Ok(done(key, "released", Vec::new()));
            };
            let path = format!("/metadata/finalizers/{place}");
            let patch = json!([
                {"op": "test", "path": "/metadata/uid", "value": uid},
                {"op": "test", "path": path, "value": names::HOOK_FINALIZER},
                {"op": "remove", "path": path},
            ]);
            match self.cluster.patch(resource, &key.namespace, &key.name, (PatchType::Json, &patch), WRITER).await {
                Ok(answer) => {
                    self.site.live().feed(resource, &answer);
                    return Ok(done(key, "released", Vec::new()));
                }
                Err(error) if attempt < ATTEMPTS && matches!(error.code(), Some(404 | 409 | 422)) => {
                    current = self.site.live().fetch(resource, key).await?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Outcome::Gone)
    }

    async fn ensure_namespace(
        &self,
        key: &ObjectKey,
        managed: Option<&NamespaceMetadata>,
    ) -> Result<Outcome, ApiError> {
        let (cluster, namespaces) = (self.cluster, &Resource::NAMESPACES);
        let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": key.name}});
        let (answer, what) = match managed {
            None => (cluster.create(namespaces, "", &trueup_diff::create_body(&namespace), WRITER).await, "created"),
            Some(NamespaceMetadata { labels, annotations }) => {
                labels.iter().for_each(|(name, value)| namespace.set_label(name, value));
                annotations.iter().for_each(|(name, value)| namespace.set_annotation(name, value));
                namespace.set_annotation(names::SYNC_OPTIONS, "ServerSideApply=true");
                (
                    cluster.patch(namespaces, "", &key.name, (PatchType::Apply, &namespace), WRITER).await,
                    "serverside-applied",
                )
            }
        };
        match answer {
            Ok(answer) => self.site.live().feed(namespaces, &answer),
            Err(error) if error.is_conflict() => return Ok(done(key, "unchanged", Vec::new())),
            Err(error) => return Err(error),
        }
        Ok(done(key, what, Vec::new()))
    }

    /// The live object at this version: from the cache, if that knows.
    async fn current(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<Value>, ApiError> {
        match self.site.live().observe(key) {
            trueup_live::Observation::Absent => Ok(None),
            trueup_live::Observation::Present(object)
                if object.api_version == resource.api_version && object.body.is_some() =>
            {
                Ok(object.body.as_ref().map(|body| body.to_value()))
            }
            _ => self.site.live().fetch(resource, key).await,
        }
    }
}
