//! Makes one live object what its target says, in the way that the sync options ask for.

use std::time::Duration;

use serde_json::Value;
use trueup_cluster::{ApiError, PatchType, Resource, WriteOptions};
use trueup_diff::{Ignored, Mode, create_body, plain_body};
use trueup_object::{GroupKind, ObjectExt, ObjectKey, mask};
use trueup_plan::{ApplyMode, OperationId, Outcome, Propagation, Write};
use trueup_policy::SKIPPED_FOR_HOLD;

use super::{ATTEMPTS, Hands, WRITER, done, failed};
use crate::{
    compare::{Ignoring, is_held},
    targets::Target,
};

const RECREATE_PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_MESSAGE: usize = 2000;

/// One object's apply.
struct Job<'a> {
    hands: &'a Hands<'a>,
    resource: &'a Resource,
    target: &'a Target,
    key: ObjectKey,
    manifest: &'a Value,
    write: Write,
}

fn refusal(message: String) -> ApiError {
    ApiError::Refused { code: 400, message }
}

impl Hands<'_> {
    pub(super) async fn apply(&self, target: &Target, manifest: Value, write: Write) -> Outcome {
        let key = manifest.key();
        let Some(resource) = self.discovery.resource(&target.api_version, &key.kind) else {
            self.site.live().doubt_discovery();
            return Outcome::Failed(format!(
                "the cluster does not serve {} in version {}",
                key.kind, target.api_version
            ));
        };
        // A hook is created anew when its turn comes, so the one that is there says nothing about it.
        if write.dry_run && !target.is_resource() {
            return done(&key, "created (dry run)", images(&manifest));
        }
        let (job, mut seen) = (Job { hands: self, resource, target, key, manifest: &manifest, write }, Vec::new());
        match job.run(&mut seen).await {
            Ok(what) if write.dry_run => done(&job.key, &format!("{what} (dry run)"), images(&manifest)),
            Ok(what) => done(&job.key, what, images(&manifest)),
            Err(error) => {
                let message = mask::secret_values(&error.to_string(), seen.iter().chain([&manifest]));
                failed(&error, shortened(message))
            }
        }
    }
}

/// The API server may quote a whole object, between what went wrong and why.
fn shortened(message: String) -> String {
    if message.len() <= LONGEST_MESSAGE {
        return message;
    }
    let head = message.floor_char_boundary(LONGEST_MESSAGE / 2);
    let tail = message.ceil_char_boundary(message.len() - LONGEST_MESSAGE / 2);
    format!("{} … {}", &message[..head], &message[tail..])
}

impl Job<'_> {
    /// Says what was done, in kubectl's words. `seen` collects the live versions, whose values an error may quote.
    async fn run(&self, seen: &mut Vec<Value>) -> Result<&'static str, ApiError> {
        let mut live = self.hands.current(self.resource, &self.key).await?;
        for attempt in 1.. {
            let outcome = match &live {
                Some(live)
                    if self.hands.spares_held && is_held(self.hands.site, Some(self.target), &self.key, live) =>
                {
                    Ok(SKIPPED_FOR_HOLD)
                }
                // An earlier request was carried out, and its answer was lost.
                Some(live) if !self.target.is_resource() && OperationId::made_both(live, self.manifest) => {
                    Ok("created")
                }
                Some(live) => self.update(live).await,
                None => self.create().await,
            };
            let existed = live.is_some();
            seen.extend(live);
            match outcome {
                Err(error) if attempt < ATTEMPTS && (error.is_conflict() || (existed && error.is_not_found())) => {
                    live = self.hands.site.live().fetch(self.resource, &self.key).await?;
                }
                // The namespace would have been created first.
                Err(error) if self.write.dry_run && error.is_not_found() => break,
                outcome => return outcome,
            }
        }
        Ok("created")
    }

    fn options(&self) -> WriteOptions<'static> {
        WriteOptions { dry_run: self.write.dry_run, ..WRITER }
    }

    fn take_in(&self, answer: &[u8]) {
        if !self.write.dry_run {
            self.hands.site.live().feed(self.resource, answer);
        }
        if self.key.is(&GroupKind::CRD) {
            self.hands.site.live().doubt_discovery();
        }
    }

    async fn post(&self, body: &Value) -> Result<(), ApiError> {
        self.take_in(&self.hands.cluster.create(self.resource, &self.key.namespace, body, self.options()).await?);
        Ok(())
    }

    async fn patch(&self, patch: (PatchType, &Value)) -> Result<(), ApiError> {
        let ObjectKey { namespace, name, .. } = &self.key;
        self.take_in(&self.hands.cluster.patch(self.resource, namespace, name, patch, self.options()).await?);
        Ok(())
    }

    async fn create(&self) -> Result<&'static str, ApiError> {
        match self.write.mode {
            ApplyMode::ClientSide => self.post(&create_body(self.manifest)).await.map(|()| "created"),
            ApplyMode::Replace => self.post(&plain_body(self.manifest)).await.map(|()| "created"),
            ApplyMode::ServerSide => {
                self.patch((PatchType::Apply, &plain_body(self.manifest))).await.map(|()| "serverside-applied")
            }
        }
    }

    async fn update(&self, live: &Value) -> Result<&'static str, ApiError> {
        let (Hands { site, options, cluster, .. }, key) = (self.hands, &self.key);
        let schema =
            site.destination.schemas.get(site.live(), &self.target.api_version, &key.kind).await.map_err(refusal)?;
        let ignoring = Ignoring::select(site, self.manifest, live).await.map_err(refusal)?;
        let mode =
            if self.write.mode == ApplyMode::ServerSide { site.server_side_mode(options) } else { Mode::ClientSide };
        let apply = ignoring.apply(self.target, self.manifest, live, &schema, mode);
        let ignored = if options.respect_ignore_differences { Ignored::Respect } else { Ignored::Overwrite };
        if self.write.mode == ApplyMode::Replace {
            if self.write.force {
                return self.recreate(live, None).await;
            }
            let body = apply.replacement(ignored);
            self.take_in(&cluster.replace(self.resource, &key.namespace, &key.name, &body, self.options()).await?);
            return Ok("replaced");
        }
        let patches = match apply.write(ignored) {
            trueup_diff::Write::Recreate(body) => return self.recreate(live, Some(&body)).await,
            trueup_diff::Write::Patches(patches) if patches.is_empty() => return Ok("unchanged"),
            trueup_diff::Write::Patches(patches) => patches,
        };
        // In a dry run the handover of fields would not last until the apply.
        for patch in patches.iter().skip(if self.write.dry_run { patches.len() - 1 } else { 0 }) {
            match self.patch((patch.kind, &patch.body)).await {
                Err(error) if self.write.force && error.code() == Some(422) => return self.recreate(live, None).await,
                outcome => outcome?,
            }
        }
        Ok(if self.write.mode == ApplyMode::ServerSide { "serverside-applied" } else { "configured" })
    }

    /// Deletes the object and creates it anew, from `body` or else from the manifest.
    async fn recreate(&self, live: &Value, body: Option<&Value>) -> Result<&'static str, ApiError> {
        self.check_successor(body.cloned().unwrap_or_else(|| plain_body(self.manifest))).await?;
        if self.write.dry_run {
            return Ok("replaced");
        }
        let uid = live.text_at(&["metadata", "uid"]);
        self.hands.delete(&self.key, uid, Propagation::Background).await?;
        tokio::time::timeout(RECREATE_PATIENCE, self.until_gone(uid))
            .await
            .map_err(|_| refusal(format!("{} was deleted to be created anew, and is still there", self.key)))??;
        match body {
            Some(body) => self.post(body).await?,
            None => drop(self.create().await?),
        }
        Ok("replaced")
    }

    /// A successor that the API server would refuse is no reason to delete. A valid one fails only for its name.
    async fn check_successor(&self, mut body: Value) -> Result<(), ApiError> {
        if self.key.is(&GroupKind::of("", "Service")) {
            release_addresses(&mut body);
        }
        let trial = WriteOptions { dry_run: true, ..WRITER };
        match self.hands.cluster.create(self.resource, &self.key.namespace, &body, trial).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }

    async fn until_gone(&self, uid: &str) -> Result<(), ApiError> {
        let mut pause = Duration::from_millis(20);
        while self
            .hands
            .site
            .live()
            .fetch(self.resource, &self.key)
            .await?
            .is_some_and(|live| live.text_at(&["metadata", "uid"]) == uid)
        {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
        Ok(())
    }
}

/// Its predecessor may still hold them.
fn release_addresses(service: &mut Value) {
    let spec = service.map_at_mut(&["spec"]);
    if spec.get("clusterIP").is_none_or(|address| address != "None") {
        spec.retain(|name, _| !matches!(name.as_str(), "clusterIP" | "clusterIPs"));
    }
    spec.remove("healthCheckNodePort");
    let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
    ports.filter_map(Value::as_object_mut).for_each(|port| drop(port.remove("nodePort")));
}

fn images(manifest: &Value) -> Vec<String> {
    let places: [&[&str]; 3] =
        [&["spec"], &["spec", "template", "spec"], &["spec", "jobTemplate", "spec", "template", "spec"]];
    let containers = places.iter().flat_map(|pod| manifest.at(pod).list_at(&["containers"]));
    containers.filter_map(|container| container["image"].as_str()).map(str::to_owned).collect()
}
