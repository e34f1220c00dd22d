//! One source, from the cache or through its tool.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use trueup_model::{Source, SourceType};

use crate::{
    Output, Request,
    cache::{Entry, Outcome},
    detect, directory,
    error::{Cause, Result},
    helm,
    job::{Job, Notes},
    key::Key,
    kustomize,
    lanes::{Lanes, blocking},
    plugin,
    probe::Probe,
    renderer::Shared,
    scratch::Scratch,
};

/// A change to any input ends this at once.
const FAILURE_LIFETIME: Duration = Duration::from_secs(60);
/// For a render that may have failed for a reason that is not among its inputs.
const OUTSIDE_FAILURE_LIFETIME: Duration = Duration::from_secs(5);

/// A job, with all that it needs to be carried out.
pub(crate) struct Run<'a> {
    pub(crate) shared: &'a Shared,
    pub(crate) request: &'a Request<'a>,
    pub(crate) lanes: &'a Lanes,
    pub(crate) job: Arc<Job>,
    pub(crate) recipe: Key,
    pub(crate) began: Instant,
}

enum Plan {
    Directory(directory::Plan),
    Helm(helm::Plan),
    Kustomize(kustomize::Plan),
    Plugin(plugin::Plan),
}

impl Run<'_> {
    pub(crate) async fn output(&self, revision: &str) -> Outcome {
        if let Some(outcome) = self.look_up().await? {
            return outcome;
        }
        // Most calls are hits, and need not carry the state of a render.
        let render = async { Box::pin(self.render()).await };
        match self.request.patience {
            Some(patience) => Box::pin(self.lanes.waiting_room.admit(patience, revision, render)).await,
            None => render.await,
        }
    }

    async fn look_up(&self) -> Result<Option<Outcome>> {
        for inputs in self.shared.cache.input_lists(self.recipe) {
            if let Some(outcome) = self.cached(self.job.key(self.recipe, &*inputs)).await? {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }

    async fn cached(&self, key: Key) -> Result<Option<Outcome>> {
        let Some(entry) = self.shared.cache.get(key) else { return Ok(None) };
        if (self.request.hard && entry.started < self.began) || entry.expires.is_some_and(|end| end <= Instant::now()) {
            return Ok(None);
        }
        for (probe, answer) in &entry.probes {
            if self.ask(probe).await? != *answer {
                return Ok(None);
            }
        }
        self.shared.cache.hits.fetch_add(1, Ordering::Relaxed);
        Ok(Some(entry.outcome.clone()))
    }

    async fn render(&self) -> Outcome {
        let (source_type, plan) = self.plan().await?;
        let planned = self.job.key(self.recipe, &self.job.notes().inputs);
        let _turn = self.shared.cache.turn(planned).await;
        if let Some(outcome) = self.cached(planned).await? {
            return outcome;
        }
        // Jsonnet notes its imports as it runs, so its entry is not under the planned key.
        if let Some(outcome) = self.look_up().await? {
            return outcome;
        }
        self.shared.cache.misses.fetch_add(1, Ordering::Relaxed);
        let started = Instant::now();
        let output = match plan {
            Plan::Directory(plan) => plan.run(self).await,
            Plan::Helm(plan) => plan.run(self).await,
            Plan::Kustomize(plan) => plan.run(self).await,
            Plan::Plugin(plan) => plan.run(self).await,
        };
        let (app, tool, took) = (self.request.instance_name, source_type.as_str(), started.elapsed());
        tracing::debug!(app, tool, ?took, succeeded = output.is_ok(), "rendered");
        let outcome = output.map(|output: Output| (source_type, Arc::new(output)));
        self.store(&outcome, started);
        outcome
    }

    async fn plan(&self) -> Result<(SourceType, Plan)> {
        let options = self.parse(detect::options).await?;
        let stated = detect::stated_type(&options, self.job.settings())?;
        let claimant = match stated {
            None if !self.job.plugins().is_empty() => self.depend_on(Probe::Discovery).await?,
            _ => String::new(),
        };
        self.parse(move |job| {
            let found = || if claimant.is_empty() { detect::marked_type(job) } else { SourceType::Plugin };
            let source_type = stated.unwrap_or_else(found);
            let Source { directory, helm, kustomize, plugin, .. } = options;
            let plan = match source_type {
                SourceType::Directory => Plan::Directory(directory::Plan::new(job, *directory.unwrap_or_default())?),
                SourceType::Helm => Plan::Helm(helm::Plan::new(job, &helm.unwrap_or_default())?),
                SourceType::Kustomize => Plan::Kustomize(kustomize::Plan::new(job, &kustomize.unwrap_or_default())?),
                SourceType::Plugin => Plan::Plugin(plugin::Plan::new(job, plugin.as_deref(), claimant)?),
            };
            Ok((source_type, plan))
        })
        .await
    }

    fn store(&self, outcome: &Outcome, started: Instant) {
        let Notes { inputs, probes, expires } = self.job.notes();
        let lifetime = match outcome {
            Ok(_) => expires.then_some(self.job.settings().cache_expiration),
            Err(failure) if failure.cause != Cause::Content => return,
            Err(_) => Some(if expires { OUTSIDE_FAILURE_LIFETIME } else { FAILURE_LIFETIME }),
        };
        let expires = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime));
        let key = self.job.key(self.recipe, &inputs);
        let entry = Entry { outcome: outcome.clone(), probes, started, expires };
        self.shared.cache.insert(self.recipe, key, inputs.into_iter().collect(), entry);
    }

    /// Does work that blocks.
    pub(crate) async fn parse<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let job = self.job.clone();
        self.lanes.parse(move || work(&job)).await
    }

    /// Makes a scratch directory and fills it. The caller holds a slot, which bounds how many there are.
    pub(crate) async fn lay_out(
        &self,
        fill: impl FnOnce(&Job, &Scratch) -> Result<()> + Send + 'static,
    ) -> Result<Arc<Scratch>> {
        let (job, root) = (self.job.clone(), self.shared.scratch.clone());
        blocking(move || {
            let scratch = Scratch::new(&root)?;
            fill(&job, &scratch)?;
            Ok(Arc::new(scratch))
        })
        .await
    }

    pub(crate) fn project(&self) -> &str {
        &self.request.project.metadata.name
    }

    pub(crate) fn fresh_since(&self) -> Instant {
        if self.request.hard { self.began } else { self.request.fresh_since }
    }
}
