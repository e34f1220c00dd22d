//! An app's sources at any revision: what they resolve to, what they render, and what has drifted from that.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;
use trueup_model::Source;
use trueup_object::{ObjectKey, mask};
use trueup_render::{RenderError, Rendered};
use trueup_source::Resolved;

use super::{InspectError, Inspection};
use crate::{
    compare::{Depth, Memo, Verdict, compare},
    desired::Order,
    targets::Targets,
};

impl From<RenderError> for InspectError {
    fn from(RenderError { message, transient, .. }: RenderError) -> Self {
        if transient { Self::Unavailable(message) } else { Self::Invalid(message) }
    }
}

impl Inspection {
    /// What a revision means now. Empty stands for the app's pin, or else for the source's own.
    pub async fn resolve(&self, source: &Source, revision: &str) -> Result<Resolved, InspectError> {
        self.check_source(source)?;
        let (sources, project) = (&self.site.engine.services.sources, self.site.spec.project_name());
        let pinned = self.site.spec.all_sources().iter().zip(&self.site.own.pin).find(|(own, _)| *own == source);
        let revision =
            if revision.is_empty() { pinned.map_or(&source.target_revision, |(_, pin)| pin) } else { revision };
        let resolved = sources.resolve(source, revision, project, Instant::now().into_std()).await;
        resolved.map_err(|error| {
            if error.is_transient() {
                InspectError::Unavailable(error.to_string())
            } else {
                InspectError::Invalid(error.to_string())
            }
        })
    }

    /// If so, nothing but the sources may be synced.
    pub fn demands_signatures(&self) -> bool {
        let (sources, project) = (&self.site.engine.services.sources, &self.site.tenant.project);
        self.site.spec.all_sources().iter().any(|source| sources.demands_signatures(source, project))
    }

    /// Renders the spec's sources. A revision that is missing or empty stands for the pin or the source's own.
    pub async fn render(&self, revisions: &[String], hard: bool) -> Result<Rendered, InspectError> {
        self.render_sources(self.site.spec.all_sources(), &self.site.or_pinned(revisions), hard).await
    }

    /// The objects as they would be applied, with Secrets masked.
    pub async fn manifests(&self, rendered: &Rendered) -> Result<Vec<Value>, InspectError> {
        let targets = self.fit(rendered).await?;
        let mut manifests: Vec<_> = targets.list.iter().map(|target| target.manifest(&self.site)).collect();
        for manifest in &mut manifests {
            mask::secrets(&mut [manifest], &self.site.settings().server.sensitive_annotations);
        }
        Ok(manifests)
    }

    /// The objects that are no longer as these revisions declare them; with `prune`, those that they don't declare too.
    pub async fn drifted(
        &self,
        sources: &[Source],
        revisions: &[String],
        prune: bool,
    ) -> Result<Vec<ObjectKey>, InspectError> {
        let targets = self.fit(&self.render_sources(sources, revisions, false).await?).await?;
        let discovery = self.discovery().await?;
        // Only the kinds that the app uses now are watched, and a key of another kind would never be answered for.
        let comparison = compare(&self.site, &discovery, &targets, Depth::Diff, &mut Memo::default()).await;
        let unlisted =
            "some of the kinds that the last sync deployed are not being watched; try again, or sync the app";
        let comparison = comparison.ok_or_else(|| InspectError::Unavailable(unlisted.into()))?;
        if !comparison.blockers.is_empty() {
            return Err(InspectError::Invalid(comparison.blockers.join("; ")));
        }
        let counts = |verdict: &Verdict| {
            matches!(verdict, Verdict::Differs(_) | Verdict::Missing) || (prune && *verdict == Verdict::Extra)
        };
        Ok(comparison.rows().filter(|(_, verdict)| counts(verdict)).map(|(item, _)| item.key.clone()).collect())
    }

    fn check_source(&self, source: &Source) -> Result<(), InspectError> {
        self.site
            .tenant
            .rules
            .check_source(&source.repo_url)
            .map_err(|refusal| InspectError::Invalid(refusal.to_string()))
    }

    async fn render_sources(
        &self,
        sources: &[Source],
        revisions: &[String],
        hard: bool,
    ) -> Result<Rendered, InspectError> {
        self.check_spec()?;
        sources.iter().try_for_each(|source| self.check_source(source))?;
        let order = Order {
            sources: sources.to_vec(),
            revisions: revisions.to_vec(),
            since: Instant::now(),
            hard,
            patience: None,
        };
        let discovery = self.discovery().await?;
        Ok(order.place(&self.site, &discovery, &self.site.app.status()).await?)
    }

    async fn fit(&self, rendered: &Rendered) -> Result<Arc<Targets>, InspectError> {
        let discovery = self.discovery().await?;
        Ok(Targets::fit(rendered, &self.site, &discovery, None))
    }
}
