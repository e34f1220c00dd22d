//! The way in: from a source to a revision, and from a revision to its files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use parking_lot::RwLock;
use prometheus_client::metrics::histogram::Histogram;
use trueup_model::{Access, Credentials, Project, Settings, Source, Transport, without_credentials};

use crate::archive::{Root, read_tar};
use crate::context::{Context, Workspace};
use crate::error::{Result, SourceError};
use crate::git::{self, CommitInfo, Git, GitEnvironment};
use crate::helm::{Chart, Charts, Wanted};
use crate::http::MAX_DOCUMENT_BYTES;
use crate::oci::Registry;
use crate::remote::{Remote, RepoId, RequestCount, Route};
use crate::resolved::{Content, Resolved, SourceKind};
use crate::shared::{Memo, blocking};
use crate::signature::{Demand, Verifier};
use crate::snapshot::Snapshot;
use crate::snapshot::tree::ContentId;

const SNAPSHOT_BUDGET: usize = 24 << 20;
const DEPENDENCY_BUDGET: usize = 16 << 20;

/// Cheap to clone; all clones share their caches.
#[derive(Clone)]
pub struct Sources(Arc<Inner>);

struct Inner {
    context: RwLock<Context>,
    snapshots: Memo<(u64, Content, Rules), Snapshot>,
    dependencies: Memo<(u64, Chart), ChartArchive>,
    verifier: Verifier,
}

/// The settings that decide whether a revision gives a snapshot, and which.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Rules {
    submodules: bool,
    allow_escaping_symlinks: bool,
    max_chart_bytes: u64,
    max_image_bytes: u64,
    layer_types: Vec<String>,
}

/// An entry of a chart's `dependencies`.
pub struct Dependency<'a> {
    /// `https://…`, `oci://…`, `@name` or `alias:name`.
    pub repository: &'a str,
    pub name: &'a str,
    pub version: &'a str,
    pub project: &'a str,
    /// Whether the project permits a repository URL. If not, the chart is asked for without credentials.
    pub permitted: &'a (dyn Fn(&str) -> bool + Sync),
    /// Whether the repository's password also goes to another server that its index names.
    pub pass_credentials: bool,
}

#[derive(Clone, Debug)]
pub struct ChartArchive {
    pub version: String,
    pub id: ContentId,
    /// The `.tgz`.
    pub bytes: Bytes,
}

impl Sources {
    /// With default settings and no credentials, until [`Self::configure`] is called.
    pub fn new(data_directory: &Path) -> Self {
        let workspace = Arc::new(Workspace::new(data_directory));
        Self(Arc::new(Inner {
            context: RwLock::new(Context { workspace, settings: Arc::default(), credentials: Arc::default() }),
            snapshots: Memo::new(SNAPSHOT_BUDGET),
            dependencies: Memo::new(DEPENDENCY_BUDGET),
            verifier: Verifier::new(),
        }))
    }

    /// The places that hold every project's repositories and keys.
    pub fn private_places(&self) -> [std::path::PathBuf; 2] {
        [self.0.context.read().workspace.directory.clone(), crate::git::SHARED_MEMORY.into()]
    }

    pub fn configure(&self, settings: Arc<Settings>, credentials: Arc<Credentials>) {
        let mut context = self.0.context.write();
        (context.settings, context.credentials) = (settings, credentials);
    }

    /// Lets go, in memory and on disk, of what nobody has asked for within `lifetime`.
    pub async fn forget_idle(&self, lifetime: Duration) {
        let (inner, context) = (self.0.clone(), self.context());
        let workspace = context.workspace.clone();
        let in_use = blocking(move || {
            inner.snapshots.forget_idle(lifetime);
            inner.dependencies.forget_idle(lifetime);
            inner.verifier.forget_idle(lifetime);
            workspace.forget_idle_remotes(lifetime);
            workspace.clear_the_way();
            Ok(workspace.mirrors.remove_unused(lifetime))
        });
        for mirror in in_use.await.unwrap_or_default() {
            if let Err(error) = mirror.collect(lifetime, context.limits().exec_timeout).await {
                tracing::warn!(%error, "could not collect the garbage in a copy of a Git repository");
            }
        }
    }

    pub(crate) fn context(&self) -> Context {
        self.0.context.read().clone()
    }

    /// What `revision` means now. The answer, or the error, comes from a request that started at or after
    /// `fresh_since`, and all callers whom that request suits share it.
    pub async fn resolve(
        &self,
        source: &Source,
        revision: &str,
        project: &str,
        fresh_since: Instant,
    ) -> Result<Resolved> {
        let (context, kind) = (&self.context(), SourceKind::of(source));
        let owned = project_remote(context, &source.repo_url, project, kind)?;
        let remote = &*owned;
        let content = match kind {
            SourceKind::Git => Content::Commit(Git { context, remote }.resolve(source, revision, fresh_since).await?),
            SourceKind::Image => Content::Image(Registry { context, remote }.resolve(revision, fresh_since).await?),
            SourceKind::Chart => {
                let wanted = Wanted::Revision(revision.to_owned());
                let release = Charts { context, remote }.find(&source.chart, wanted, fresh_since).await?;
                let pass_credentials = source.helm.as_ref().is_some_and(|helm| helm.pass_credentials);
                Content::Chart(Chart { name: source.chart.clone(), release, pass_credentials })
            }
        };
        Ok(Resolved::new(owned, content, revision, fresh_since))
    }

    /// Tells of each Git repository whose refs are found to have moved. Resolving with the instant costs no request.
    pub fn moves(&self) -> tokio::sync::broadcast::Receiver<(RepoId, Instant)> {
        self.context().workspace.moves.subscribe()
    }

    /// The revision's files. A symlink that leaves the root, anywhere in them, is an error.
    pub async fn snapshot(&self, resolved: &Resolved) -> Result<Snapshot> {
        let context = &self.context();
        let limits = context.limits();
        let rules = Rules {
            submodules: limits.submodules,
            allow_escaping_symlinks: limits.allow_escaping_symlinks,
            max_chart_bytes: limits.max_chart_bytes,
            max_image_bytes: limits.max_image_bytes,
            layer_types: if resolved.kind() == SourceKind::Image { limits.oci_layer_types.clone() } else { Vec::new() },
        };
        let key = (resolved.remote.serial, resolved.content.clone(), rules);
        let load = || async {
            let (snapshot, weight) = load(context, resolved).await?;
            if !limits.allow_escaping_symlinks {
                snapshot.check_symlinks()?;
            }
            self.0.snapshots.weigh(&key, weight);
            Ok(snapshot)
        };
        self.0.snapshots.entry(&key).lasting(resolved.fresh_since, |snapshot| !snapshot.is_damaged(), load).await
    }

    /// Checks the signatures that the project demands of this revision, if it demands any.
    pub async fn verify(&self, resolved: &Resolved, project: &Project) -> Result<()> {
        let (context, remote) = (&self.context(), &*resolved.remote);
        let Content::Commit(target) = &resolved.content else { return Ok(()) };
        match demand(context, project, &remote.route.url.address)? {
            Some(demand) => self.0.verifier.verify(Git { context, remote }, target, demand, resolved.fresh_since).await,
            None => Ok(()),
        }
    }

    /// If so, manifests that do not come from the source must not be synced in its place.
    pub fn demands_signatures(&self, source: &Source, project: &Project) -> bool {
        let url = without_credentials(&source.repo_url);
        SourceKind::of(source) == SourceKind::Git && demand(&self.context(), project, &url) != Ok(None)
    }

    pub async fn commit_info(&self, resolved: &Resolved) -> Result<CommitInfo> {
        match &resolved.content {
            Content::Commit(target) => {
                Git { context: &self.context(), remote: &resolved.remote }
                    .commit_info(target, resolved.fresh_since)
                    .await
            }
            _ => Err(resolved.remote.route.unreadable("only a Git source has commits")),
        }
    }

    /// Those of an image's manifest.
    pub async fn image_annotations(&self, resolved: &Resolved) -> Result<BTreeMap<String, String>> {
        let Content::Image(digest) = &resolved.content else { return Ok(BTreeMap::new()) };
        Registry { context: &self.context(), remote: &resolved.remote }.annotations(digest).await
    }

    pub async fn dependency(&self, dependency: Dependency<'_>, fresh_since: Instant) -> Result<ChartArchive> {
        let (context, Dependency { repository, name, version, project, permitted, pass_credentials }) =
            (&self.context(), dependency);
        let url = match repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:")) {
            Some(alias) => {
                context.credentials.url_named(alias, project).filter(|url| permitted(url)).ok_or_else(|| {
                    let problem = "no repository Secret that the project permits has this name";
                    SourceError::InvalidUrl { url: repository.to_owned(), problem }
                })?
            }
            None => repository,
        };
        let is_permitted = permitted(url) || url.strip_prefix("oci://").is_some_and(permitted);
        let access = if is_permitted { context.credentials.dependency_access(url, project) } else { Access::default() };
        let remote = remote_at(context, url, access, SourceKind::Chart)?;
        let charts = Charts { context, remote: &remote };
        let release = charts.find(name, Wanted::Dependency(version.to_owned()), fresh_since).await?;
        let key = (remote.serial, Chart { name: name.to_owned(), release, pass_credentials });
        let download = || async {
            let bytes = charts.archive(&key.1).await?;
            self.0.dependencies.weigh(&key, bytes.len());
            Ok(ChartArchive { version: key.1.release.version.clone(), id: ContentId::of(&[&bytes]), bytes })
        };
        self.0.dependencies.entry(&key).lasting(fresh_since, |_| true, download).await
    }

    /// For a program that runs `git` on behalf of a source: Kustomize with remote bases, or a plugin.
    pub async fn git_environment(&self, repo_url: &str, project: &str) -> Result<GitEnvironment> {
        let context = self.context();
        if trueup_model::RepoUrl::parse(repo_url).is_err() {
            return Ok(GitEnvironment::anonymous());
        }
        let route = Route::new(repo_url, context.credentials.access(repo_url, project), &context.credentials)?;
        GitEnvironment::new(&context, &route).await
    }

    /// A value file at an HTTP URL. No Secret's credentials are sent.
    pub async fn download(&self, url: &str) -> Result<Bytes> {
        let context = self.context();
        let remote = context.remote(Route::new(url, Access::default(), &context.credentials)?);
        let route = &remote.route;
        if route.url.transport != Transport::Http {
            return Err(SourceError::InvalidUrl {
                url: route.shown(),
                problem: "only HTTP and HTTPS can be downloaded",
            });
        }
        let request = route.authorise(remote.request(&context, http::Method::GET, &route.url.address)?);
        route.body(route.send(request).await?, "the file", MAX_DOCUMENT_BYTES).await
    }

    /// How long each kind of request took, for the Git repositories that are in use.
    pub fn git_times(&self) -> BTreeMap<(RepoId, &'static str), Histogram> {
        let mut all = BTreeMap::new();
        for remote in self.context().workspace.remotes() {
            all.extend(remote.git_times.lock().iter().map(|(kind, times)| ((remote.id.clone(), *kind), times.clone())));
        }
        all
    }

    /// For the repositories that are in use.
    pub fn request_counts(&self) -> Vec<RequestCount> {
        let mut totals = BTreeMap::new();
        for remote in self.context().workspace.remotes() {
            for (kind, count) in remote.requests.lock().iter() {
                *totals.entry((remote.id.clone(), *kind)).or_default() += count;
            }
        }
        totals.into_iter().map(|((repo, kind), count)| RequestCount { repo, kind, count }).collect()
    }
}

/// With the credentials that the project has for the URL.
pub(crate) fn project_remote(context: &Context, url: &str, project: &str, kind: SourceKind) -> Result<Arc<Remote>> {
    remote_at(context, url, context.credentials.access(url, project), kind)
}

pub(crate) fn remote_at(context: &Context, url: &str, access: Access, kind: SourceKind) -> Result<Arc<Remote>> {
    // An OCI repository of charts is written without a scheme.
    let url = match url.split_once("://") {
        None if kind == SourceKind::Chart => &format!("oci://{}", url.trim()),
        Some(("https", rest)) if kind == SourceKind::Chart && access.enable_oci => &format!("oci://{rest}"),
        _ => url,
    };
    Ok(context.remote(Route::new(url, access, &context.credentials)?))
}

fn demand(context: &Context, project: &Project, url: &str) -> Result<Option<Demand>> {
    if !context.limits().verify_signatures {
        return Ok(None);
    }
    Demand::of(project, url).map_err(|problem| SourceError::Integrity { repo: without_credentials(url), problem })
}

async fn load(context: &Context, resolved: &Resolved) -> Result<(Snapshot, usize)> {
    let remote = &*resolved.remote;
    match &resolved.content {
        Content::Commit(target) => git::snapshot(Git { context, remote }, target, resolved.fresh_since).await,
        Content::Image(digest) => Registry { context, remote }.image(digest).await,
        Content::Chart(chart) => {
            let archive = Charts { context, remote }.archive(chart).await?;
            let (limit, scratch) = (context.limits().max_chart_bytes, context.workspace.scratch.clone());
            blocking(move || read_tar(MultiGzDecoder::new(&archive[..]), Root::TopDirectory, limit, &scratch)).await
        }
    }
}
