//! Both sides of each of an app's objects, with Secrets masked.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use trueup_cluster::{Cluster, Discovery};
use trueup_diff::{Apply, Mode, Preview, Strategy};
use trueup_object::{GroupKind, LAST_APPLIED, ObjectExt, ObjectKey, mask};
use trueup_plan::{Role, Traits};
use trueup_render::{Output, Rendered, RenderedSource};

use super::{
    InspectError, Inspection,
    findings::{Member, members},
};
use crate::{
    compare::{Ignoring, dry_run},
    targets::{Target, Targets},
};

const AT_ONCE: usize = 8;

/// A side that does not exist is null.
pub struct Compared {
    pub key: ObjectKey,
    pub target: Value,
    pub live: Value,
    pub normalised_live: Value,
    pub predicted_live: Value,
    pub modified: bool,
}

impl Inspection {
    /// The objects that `selects` accepts, as the last comparison paired them. Hooks are left out.
    pub async fn compared(&self, selects: impl Fn(&ObjectKey) -> bool) -> Result<Vec<Compared>, InspectError> {
        let findings = self.findings().await?;
        // Without a render, every object would look as if it were to be pruned.
        let targets = findings.targets.as_deref().ok_or_else(|| self.no_render())?;
        let mut members = members(&self.site, Some(targets));
        members.retain(|member| selects(&member.key));
        let dry_runs = self.site.compare_options.server_side.then(|| self.site.live().cluster());
        self.compare_all(members, dry_runs).await
    }

    /// Has the API server predict what these manifests would make of the app's objects. For a Secret the app's own
    /// manifest is used, or the answer would confirm a guess at a value.
    pub async fn compared_by_server(&self, manifests: &[String]) -> Result<Vec<Compared>, InspectError> {
        let (findings, discovery, cluster) = (self.findings().await?, self.discovery().await?, self.cluster()?);
        let output = Output::of_manifests(manifests)?;
        let (digest, output) = (output.digest, Arc::new(output));
        let sources = vec![RenderedSource { revision: String::new(), source_type: None, output }];
        let given = Targets::fit(&Rendered { sources, digest, warnings: Vec::new() }, &self.site, &discovery, None);
        let own = members(&self.site, findings.targets.as_deref());
        let mut pairs = Vec::new();
        for target in &given.list {
            let known = own.binary_search_by(|member| member.key.cmp(&target.key)).ok().map(|place| &own[place]);
            let (key, live) = (target.key.clone(), known.and_then(|member| member.live.clone()));
            let target = known.filter(|_| key.is(&GroupKind::SECRET)).map_or(Some(target), |member| member.target);
            pairs.push(Member { key, target, live });
        }
        self.compare_all(pairs, Some(&cluster)).await
    }

    fn no_render(&self) -> InspectError {
        let mut errors = self.site.app.status().conditions.into_iter().filter(|found| found.kind.ends_with("Error"));
        match errors.next() {
            Some(error) => InspectError::Invalid(format!("the application cannot be compared: {}", error.message)),
            None => InspectError::Unavailable("the application has not been compared yet".into()),
        }
    }

    async fn compare_all(
        &self,
        members: Vec<Member<'_>>,
        dry_runs: Option<&Cluster>,
    ) -> Result<Vec<Compared>, InspectError> {
        let (discovery, mut work) = (self.discovery().await?, Vec::new());
        for member in members {
            work.push(Box::pin(self.compare_one(member, &discovery, dry_runs)));
        }
        let all: Vec<_> = futures::stream::iter(work).buffered(AT_ONCE).try_collect().await?;
        Ok(all.into_iter().flatten().collect())
    }

    /// None for a hook.
    async fn compare_one(
        &self,
        Member { key, target, live }: Member<'_>,
        discovery: &Discovery,
        dry_runs: Option<&Cluster>,
    ) -> Result<Option<Compared>, InspectError> {
        tokio::task::consume_budget().await;
        let mut live = live.and_then(|object| Some(object.body.as_ref()?.to_value())).unwrap_or_default();
        if !target.map_or_else(|| Traits::of(&live).role() == Role::Resource, Target::is_resource) {
            return Ok(None);
        }
        let mut manifest = target.map(|target| target.manifest(&self.site)).unwrap_or_default();
        let preview = match target.filter(|_| !live.is_null()) {
            Some(target) => self.preview(target, &manifest, &mut live, discovery, dry_runs).await.map_err(|error| {
                let message =
                    format!("cannot compare {key}: {}", mask::secret_values(&error.to_string(), [&manifest, &live]));
                let may_pass = !matches!(&error, InspectError::Cluster(error) if !error.is_transient());
                if may_pass { InspectError::Unavailable(message) } else { InspectError::Invalid(message) }
            })?,
            None => None,
        };
        let (Preview { live: mut normalised_live, predicted: mut predicted_live }, modified) =
            preview.unwrap_or_else(|| (Preview { live: live.clone(), predicted: manifest.clone() }, true));
        let sides = &mut [&mut manifest, &mut predicted_live, &mut live, &mut normalised_live];
        mask::secrets(sides, &self.site.settings().server.sensitive_annotations);
        Ok(Some(Compared { key, target: manifest, live, normalised_live, predicted_live, modified }))
    }

    /// With whether the sides differ. None if the cluster does not serve the target's version.
    async fn preview(
        &self,
        target: &Target,
        manifest: &Value,
        live: &mut Value,
        discovery: &Discovery,
        dry_runs: Option<&Cluster>,
    ) -> Result<Option<(Preview, bool)>, InspectError> {
        let look = |apply: &Apply<'_>, strategy: Strategy<'_>| {
            let mut preview = apply.preview(strategy);
            [&mut preview.live, &mut preview.predicted].into_iter().for_each(|side| restore_history(side, apply.live));
            (preview, !apply.compare(strategy).is_empty())
        };
        self.with_apply(target, manifest, live, discovery, dry_runs, look).await
    }

    /// Sets the apply up as a comparison does. `live` is brought to the target's version.
    pub(super) async fn with_apply<T>(
        &self,
        target: &Target,
        manifest: &Value,
        live: &mut Value,
        discovery: &Discovery,
        dry_runs: Option<&Cluster>,
        look: impl FnOnce(&Apply<'_>, Strategy<'_>) -> T,
    ) -> Result<Option<T>, InspectError> {
        let site = &self.site;
        let Some(resource) = discovery.resource(&target.api_version, &target.key.kind) else { return Ok(None) };
        if live.api_version() != target.api_version {
            let Some(converted) = site.live().fetch(resource, &target.key).await? else { return Ok(None) };
            *live = converted;
        }
        let schema = site.destination.schemas.get(site.live(), &target.api_version, &target.key.kind).await;
        let schema = schema.map_err(InspectError::Unavailable)?;
        let ignoring = Ignoring::select(site, manifest, live).await.map_err(InspectError::Unavailable)?;
        let server_side = target.planned.traits.server_side_apply(&site.options);
        let mode = if server_side { site.server_side_mode(&site.options) } else { Mode::ClientSide };
        let apply = ignoring.apply(target, manifest, live, &schema, mode);
        let answer = if let Some(cluster) = dry_runs { dry_run(cluster, resource, &apply).await? } else { None };
        let include_webhooks = site.compare_options.include_webhooks;
        let strategy = answer.as_ref().map_or(Strategy::Local, |answer| Strategy::DryRun { answer, include_webhooks });
        Ok(Some(look(&apply, strategy)))
    }
}

/// The `argocd` command compares once more, and needs these to tell what was dropped from Git.
fn restore_history(side: &mut Value, live: &Value) {
    if let Some(applied) = live.annotation(LAST_APPLIED) {
        side.set_annotation(LAST_APPLIED, applied);
    }
    let kept = ["managedFields", "resourceVersion", "uid"].into_iter();
    side.map_at_mut(&["metadata"])
        .extend(kept.filter_map(|name| Some((name.to_owned(), live["metadata"].get(name)?.clone()))));
}
