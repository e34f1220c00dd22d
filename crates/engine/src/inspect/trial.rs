//! An app rendered from files that are on trial, and how that render differs from the cluster. Nothing here is masked.

use std::{sync::Arc, time::Instant};

use serde_json::Value;
use trueup_diff::{Apply, Difference, Strategy};
use trueup_live::Observation;
use trueup_model::Source;
use trueup_object::{Digest, ObjectKey};
use trueup_render::{Files, Layout, Rendered, Request};

use super::{InspectError, Inspection};
use crate::targets::Targets;

pub struct Trial {
    files: Vec<Option<Files>>,
    rendered: Rendered,
    targets: Arc<Targets>,
}

/// An object as its tool wrote it, without the destination's namespace and the tracking mark.
pub struct Declared {
    /// The index of its source.
    pub source: usize,
    pub manifest: Value,
    /// JSON pointers of the values that differ at each render.
    pub volatile: Box<[String]>,
}

impl Trial {
    pub fn rendered(&self) -> &Rendered {
        &self.rendered
    }

    /// Hooks are left out.
    pub fn keys(&self) -> impl Iterator<Item = &ObjectKey> + Send {
        self.targets.list.iter().filter(|target| target.is_resource()).map(|target| &target.key)
    }

    pub fn digest(&self, key: &ObjectKey) -> Option<Digest> {
        self.targets.find(key).map(|target| target.digest)
    }

    pub fn declared(&self, key: &ObjectKey) -> Option<Declared> {
        let digest = self.digest(key)?;
        self.rendered.sources.iter().enumerate().rev().find_map(|(source, rendered)| {
            let found = rendered.output.manifests.iter().find(|manifest| manifest.digest == digest)?;
            Some(Declared { source, manifest: found.body.to_value(), volatile: found.volatile.clone() })
        })
    }
}

impl Inspection {
    /// Of each source, at its target revision.
    pub async fn newest_files(&self) -> Result<Vec<Files>, InspectError> {
        // An empty revision would stand for the pin.
        let named = |source: &Source| {
            if source.target_revision.is_empty() { "HEAD".into() } else { source.target_revision.clone() }
        };
        let heads: Vec<_> = self.site.spec.all_sources().iter().take(self.site.own.pin.len()).map(named).collect();
        let (rendered, mut all) = (self.render(&heads, false).await?, Vec::new());
        for (source, revision) in self.site.spec.all_sources().iter().zip(rendered.revisions()) {
            let snapshot = self.site.engine.services.sources.snapshot(&self.resolve(source, &revision).await?).await;
            all.push(Files { revision, snapshot: snapshot.map_err(|it| InspectError::Unavailable(it.to_string()))? });
        }
        Ok(all)
    }

    /// `files` has an entry for each source.
    pub async fn trial(&self, files: Vec<Files>) -> Result<Trial, InspectError> {
        let (files, discovery): (Vec<_>, _) = (files.into_iter().map(Some).collect(), self.discovery().await?);
        let rendered = self.render_supposing(&files, None, Instant::now()).await?;
        Ok(Trial { targets: Targets::fit(&rendered, &self.site, &discovery, None), files, rendered })
    }

    pub async fn layout(&self, trial: &Trial, source: usize) -> Result<Layout, InspectError> {
        let Some(tool) = trial.rendered.sources.get(source).and_then(|it| it.source_type) else {
            return Ok(Layout::Opaque);
        };
        let (renderer, parts) = (&self.site.engine.services.renderer, self.request_parts().await?);
        Ok(renderer.layout(&self.request(&parts), &trial.files, (source, tool)).await?)
    }

    /// None where the project forbids the object.
    pub fn live_body(&self, key: &ObjectKey) -> Option<Value> {
        match self.site.live().observe(key) {
            Observation::Present(object) if self.site.refusal(key).is_none() => Some(object.body.as_ref()?.to_value()),
            _ => None,
        }
    }

    /// What a sync of the trial would change in this object. Empty if either side lacks it.
    pub async fn differences(&self, trial: &Trial, key: &ObjectKey) -> Result<Vec<Difference>, InspectError> {
        let (Some(target), Some(mut live)) = (trial.targets.find(key), self.live_body(key)) else {
            return Ok(Vec::new());
        };
        let (manifest, discovery) = (target.manifest(&self.site), self.discovery().await?);
        let dry_runs = self.site.compare_options.server_side.then(|| self.site.live().cluster());
        let compare = |apply: &Apply<'_>, strategy: Strategy<'_>| apply.compare(strategy);
        Ok(self.with_apply(target, &manifest, &mut live, &discovery, dry_runs, compare).await?.unwrap_or_default())
    }

    pub(super) async fn request_parts(&self) -> Result<RequestParts, InspectError> {
        let (tenant, discovery) = (self.site.tenant.clone(), self.discovery().await?);
        Ok(RequestParts {
            sources: self.site.spec.all_sources().iter().map(Source::normalised).collect(),
            capabilities: self.site.destination.capabilities(&discovery),
            permits_source: Box::new(move |url| tenant.rules.check_source(url).is_ok()),
        })
    }

    pub(super) fn request<'a>(&'a self, parts: &'a RequestParts) -> Request<'a> {
        Request {
            name: &self.site.key().name,
            instance_name: &self.site.instance,
            project: &self.site.tenant.project,
            permits_source: &*parts.permits_source,
            namespace: &self.site.spec.destination.namespace,
            sources: &parts.sources,
            revisions: &[],
            capabilities: &parts.capabilities,
            fresh_since: Instant::now(),
            hard: false,
            last_sync: None,
            patience: None,
        }
    }
}

/// What a [`Request`] borrows, and the app does not hold.
pub(super) struct RequestParts {
    sources: Vec<Source>,
    capabilities: Arc<trueup_render::Capabilities>,
    permits_source: Box<dyn Fn(&str) -> bool + Send + Sync>,
}
