//! A whole app: its sources resolved, verified and rendered.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use parking_lot::RwLock;
use trueup_model::{Settings, Source, SourceType, settings::RenderSettings};
use trueup_object::Digest;
use trueup_script::Scripts;
use trueup_source::{Fence, Resolved, Sources};

use crate::{
    CacheCounts, Files, Layout, RenderError, Rendered, RenderedSource, Request,
    cache::Cache,
    error::{Failure, Result},
    job::{Checkout, Job},
    key::Key,
    lanes::Lanes,
    layout,
    pipeline::Run,
    probe::Answers,
    references::{self, Fetched},
    scratch, vanished,
};

/// Cheap to clone; clones share one cache.
#[derive(Clone)]
pub struct Renderer(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) sources: Sources,
    pub(crate) scripts: Scripts,
    pub(crate) scratch: PathBuf,
    pub(crate) cache: Cache,
    pub(crate) answers: Answers,
    configuration: RwLock<Configuration>,
    hidden: RwLock<Vec<PathBuf>>,
}

/// Where Kubernetes and the clouds mount a Pod's tokens.
const MOUNTED_TOKENS: [&str; 2] = ["/var/run/secrets", "/run/secrets"];

impl Shared {
    pub(crate) fn fence(&self) -> Fence {
        Fence { hidden: self.hidden.read().clone(), ..Fence::default() }
    }
}

#[derive(Clone)]
struct Configuration {
    settings: Arc<Settings>,
    /// Of the settings that can change an output.
    key: Key,
    lanes: Arc<Lanes>,
}

impl Configuration {
    fn new(settings: Arc<Settings>, lanes: Arc<Lanes>) -> Self {
        let key = Key::of(&RenderSettings { parallelism: None, ..settings.render.clone() });
        Self { settings, key, lanes }
    }
}

/// Where a source's files come from.
#[derive(Clone)]
enum Origin {
    Fetched(Resolved),
    Given(Files),
}

impl Origin {
    fn revision(&self) -> &str {
        match self {
            Self::Fetched(resolved) => resolved.revision(),
            Self::Given(files) => &files.revision,
        }
    }
}

impl Renderer {
    /// Takes `scratch_dir` for itself, and empties it.
    pub fn new(sources: Sources, scripts: Scripts, scratch_dir: &Path) -> io::Result<Self> {
        let scratch = scratch::reset(scratch_dir)?;
        let hidden = [MOUNTED_TOKENS.map(PathBuf::from), sources.private_places()].concat();
        Ok(Self(Arc::new(Shared {
            hidden: RwLock::new([hidden, vec![scratch.clone()]].concat()),
            sources,
            scripts,
            scratch,
            cache: Cache::default(),
            answers: Answers::default(),
            configuration: RwLock::new(Configuration::new(Arc::default(), Arc::new(Lanes::new(None)))),
        })))
    }

    /// Keeps Helm and Kustomize from reading these too.
    pub fn hide(&self, paths: impl IntoIterator<Item = PathBuf>) {
        self.0.hidden.write().extend(paths);
    }

    /// Renders that are under way finish with the settings that they began with.
    pub fn configure(&self, settings: Arc<Settings>) {
        let mut current = self.0.configuration.write();
        let limit = settings.render.parallelism;
        let is_same = limit == current.settings.render.parallelism;
        *current = Configuration::new(settings, if is_same { current.lanes.clone() } else { Lanes::new(limit).into() });
    }

    /// Drops the outputs that no app holds, and that nobody has asked for within `lifetime`.
    pub fn forget_idle(&self, lifetime: Duration) {
        self.0.cache.forget_idle(lifetime);
    }

    pub fn cache_counts(&self) -> CacheCounts {
        self.0.cache.counts()
    }

    /// Dropping the future ends the tools that it started.
    pub async fn render(&self, request: &Request<'_>) -> Result<Rendered, RenderError> {
        self.render_files(request, &[]).await
    }

    /// `files` goes by the index of the source. One that is given files is neither resolved nor verified.
    pub async fn render_files(&self, request: &Request<'_>, files: &[Option<Files>]) -> Result<Rendered, RenderError> {
        let began = Instant::now();
        let resolved = self.resolve(request, files).await.map_err(|failure| failure.at_revisions(Vec::new()))?;
        let revisions = || resolved.iter().map(|resolved| resolved.revision().to_owned()).collect();
        self.render_resolved(request, &resolved, began).await.map_err(|failure| failure.at_revisions(revisions()))
    }

    /// Of the source at `index`, which a render has shown to be of this type.
    pub async fn layout(
        &self,
        request: &Request<'_>,
        files: &[Option<Files>],
        (index, source_type): (usize, SourceType),
    ) -> Result<Layout, RenderError> {
        let found = async {
            let all = self.fetch_all(request, &self.resolve(request, files).await?).await?;
            let Some(own @ Fetched { source, revision, snapshot: Some(snapshot) }) = all.get(index) else {
                return Ok(Layout::Opaque);
            };
            let Configuration { settings, lanes, .. } = self.0.configuration.read().clone();
            let (snapshot, references) = (snapshot.clone(), references::for_source(own, &all));
            let job = Job::new(request, Checkout { source, revision, snapshot, references }, settings)?;
            lanes.parse(move || layout::of(&job, source_type)).await
        };
        found.await.map_err(|failure: Failure| failure.at_revisions(Vec::new()))
    }

    async fn resolve(&self, request: &Request<'_>, files: &[Option<Files>]) -> Result<Vec<Origin>> {
        if request.sources.is_empty() {
            return Err(Failure::content("the app has no source"));
        }
        references::check_names(request.sources)?;
        let wanted = |index: usize| {
            let Source { repo_url, chart, tag_prefix, target_revision, .. } = &request.sources[index];
            let pinned = request.revisions.get(index).filter(|revision| !revision.is_empty());
            (pinned.unwrap_or(target_revision), repo_url, chart, tag_prefix)
        };
        let (project, mut all) = (&request.project.metadata.name, Vec::<Origin>::new());
        for (index, source) in request.sources.iter().enumerate() {
            if let Some(Some(files)) = files.get(index) {
                all.push(Origin::Given(files.clone()));
                continue;
            }
            // Sources on one branch get one commit, even if the branch moves meanwhile.
            let resolved = match (0..index).find(|earlier| wanted(*earlier) == wanted(index)) {
                Some(earlier) => Ok(all[earlier].clone()),
                None => self
                    .0
                    .sources
                    .resolve(source, wanted(index).0, project, request.fresh_since)
                    .await
                    .map(Origin::Fetched),
            };
            all.push(resolved.map_err(|error| blame(request, index, error.into()))?);
        }
        Ok(all)
    }

    async fn render_resolved(&self, request: &Request<'_>, resolved: &[Origin], began: Instant) -> Result<Rendered> {
        let fetched = self.fetch_all(request, resolved).await?;
        let renders = (0..fetched.len()).map(|index| self.render_source(request, &fetched, index, began));
        let (sources, notices): (Vec<_>, Vec<_>) = in_order(request, join_all(renders).await)?.into_iter().unzip();
        let outputs = || sources.iter().map(|source: &RenderedSource| &source.output);
        let warnings = outputs().flat_map(|output| output.warnings.clone()).chain(notices.into_iter().flatten());
        let digests: Vec<_> = outputs().map(|output| output.digest).collect();
        Ok(Rendered { digest: Digest::of(&digests), warnings: warnings.collect(), sources })
    }

    async fn fetch_all<'a>(&self, request: &Request<'a>, origins: &[Origin]) -> Result<Vec<Fetched<'a>>> {
        let fetches = request.sources.iter().zip(origins).map(|(source, it)| self.fetch(request, source, it));
        in_order(request, join_all(fetches).await)
    }

    async fn fetch<'a>(&self, request: &Request<'_>, source: &'a Source, origin: &Origin) -> Result<Fetched<'a>> {
        let revision = origin.revision().to_owned();
        let resolved = match origin {
            Origin::Fetched(resolved) => resolved,
            Origin::Given(files) => return Ok(Fetched { source, revision, snapshot: Some(files.snapshot.clone()) }),
        };
        self.0.sources.verify(resolved, request.project).await?;
        let is_needed = renders(request, source) || !source.ref_name.is_empty();
        let snapshot = if is_needed { Some(self.0.sources.snapshot(resolved).await?) } else { None };
        Ok(Fetched { source, revision, snapshot })
    }

    /// Also gives a warning that does not come from the output.
    async fn render_source(
        &self,
        request: &Request<'_>,
        all: &[Fetched<'_>],
        index: usize,
        began: Instant,
    ) -> Result<(RenderedSource, Option<String>)> {
        let Fetched { source, revision, snapshot } = &all[index];
        let rendered = |source_type, output| RenderedSource { revision: revision.clone(), source_type, output };
        let Some(snapshot) = snapshot.clone().filter(|_| renders(request, source)) else {
            return Ok((rendered(None, Arc::default()), None));
        };
        let Configuration { settings, key, lanes } = self.0.configuration.read().clone();
        let checkout = Checkout { source, revision, snapshot, references: references::for_source(&all[index], all) };
        let job = Arc::new(Job::new(request, checkout, settings)?);
        let run = Run { shared: &self.0, request, lanes: &lanes, recipe: job.recipe(key), job, began };
        let (source_type, output) = run.output(revision).await?;
        let notice = vanished::check(&run, revision, source_type, &output).await?;
        Ok((rendered(Some(source_type), output), notice))
    }
}

/// Among several sources, one with neither a path nor a chart only lends its files.
fn renders(request: &Request<'_>, source: &Source) -> bool {
    !source.path.is_empty() || !source.chart.is_empty() || (request.sources.len() == 1 && source.ref_name.is_empty())
}

/// The first failure by position and not by time, so that a condition does not flicker.
fn in_order<T>(request: &Request<'_>, results: Vec<Result<T>>) -> Result<Vec<T>> {
    results.into_iter().enumerate().map(|(index, it)| it.map_err(|failure| blame(request, index, failure))).collect()
}

fn blame(request: &Request<'_>, index: usize, failure: Failure) -> Failure {
    match request.sources.len() {
        1 => failure,
        count => failure.within(format_args!("source {} of {count}", index + 1)),
    }
}
