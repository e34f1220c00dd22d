//! Gets the render that an operation syncs, which need not be the one that the app is compared with.

use std::sync::Arc;

use tokio::time::Instant;
use trueup_cluster::Discovery;
use trueup_model::Status;
use trueup_render::{Output, RenderError, Rendered};

use super::{
    Worker,
    operations::{Origin, Run},
    sync::Halt,
};
use crate::{background::Background, desired::Order, site::Site, targets::Targets};

impl Worker {
    pub(super) fn get_render(&mut self, site: &Site, discovery: &Discovery, status: &Status) -> Result<(), Halt> {
        let run = self.operations.run.as_mut().ok_or(Halt::Waiting)?;
        let state = run.sync.state();
        let revisions = state.sync_result.as_ref().map(|result| result.all_revisions().to_vec()).unwrap_or_default();
        // A retry may have been told to take the newest revision.
        if std::mem::replace(&mut run.attempt, state.retry_count) != state.retry_count {
            run.rendered.take_if(|rendered| rendered.revisions() != revisions);
        }
        if run.rendered.is_none() {
            let rendered = match Background::finished(&mut run.rendering) {
                Some(outcome) => outcome.map_err(failed_render)?,
                None if run.rendering.is_some() => return Err(Halt::Waiting),
                None => match local_manifests(run, site)? {
                    Some(rendered) => rendered,
                    None => {
                        let render = order(run, site, revisions)?.place(site, discovery, status);
                        run.rendering = Some(Background::spawn(&self.mailbox, render));
                        return Err(Halt::Waiting);
                    }
                },
            };
            run.sync.pin(&rendered.revisions());
            run.rendered = Some(rendered);
        }
        let is_first_fit = run.targets.is_none();
        let known = run.targets.as_ref().or(self.targets.as_ref());
        run.targets = run.rendered.as_ref().map(|rendered| Targets::fit(rendered, site, discovery, known));
        // The waves still to come would get other random values than those that are done.
        let is_torn = is_first_fit && run.origin == Origin::Resumed && run.has_results();
        if is_torn && run.targets.as_ref().is_some_and(|targets| targets.are_volatile()) {
            return Err(Halt::refused("the sync was interrupted, and its manifests differ at each render".into()));
        }
        Ok(())
    }
}

fn failed_render(error: RenderError) -> Halt {
    Halt::Obstacle { message: format!("ComparisonError: {}", error.message), may_pass: error.transient }
}

/// An operation may name sources of its own, as a rollback does, and the project has a say in those too.
fn order(run: &Run, site: &Site, revisions: Vec<String>) -> Result<Order, Halt> {
    let sources = run.sync.state().sync_result.as_ref().map(|result| result.all_sources().to_vec()).unwrap_or_default();
    for source in &sources {
        site.tenant.rules.check_source(&source.repo_url).map_err(|refusal| Halt::refused(refusal.to_string()))?;
    }
    if sources.is_empty() {
        return Err(Halt::refused("the operation has no source to sync".into()));
    }
    let revisions = if sources == site.spec.all_sources() { site.or_pinned(&revisions) } else { revisions };
    Ok(Order { sources, revisions, since: Instant::now(), hard: false, patience: None })
}

fn local_manifests(run: &Run, site: &Site) -> Result<Option<Rendered>, Halt> {
    let Some(sync) = run.sync.state().operation.sync.as_ref().filter(|sync| !sync.manifests.is_empty()) else {
        return Ok(None);
    };
    if site
        .spec
        .all_sources()
        .iter()
        .any(|source| site.engine.services.sources.demands_signatures(source, &site.tenant.project))
    {
        return Err(Halt::refused("local manifests cannot be synced while the project requires signatures".into()));
    }
    let output = Output::of_manifests(&sync.manifests).map_err(failed_render)?;
    let (digest, warnings) = (output.digest, output.warnings.clone());
    let source = trueup_render::RenderedSource { revision: String::new(), source_type: None, output: Arc::new(output) };
    Ok(Some(Rendered { sources: vec![source], digest, warnings }))
}
