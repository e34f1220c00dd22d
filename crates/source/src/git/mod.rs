//! Git: the `git` program lists and fetches, and we read the objects ourselves.

mod checkout;
mod collect;
mod environment;
mod failure;
mod merge;
mod mirror;
mod objects;
mod packs;
mod refs;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub(crate) use checkout::snapshot;
pub use environment::GitEnvironment;
pub(crate) use environment::SHARED_MEMORY;
pub use merge::{Merge, Merged, same_repository};
use mirror::Mirror;
pub(crate) use mirror::Mirrors;
pub use objects::CommitInfo;
pub(crate) use objects::{HASH, Objects};
use parking_lot::Mutex;
use refs::Refs;
pub(crate) use refs::Target;
use trueup_model::{Source, Transport};

use crate::context::Context;
use crate::error::{Result, SourceError};
use crate::remote::Remote;
use crate::shared::{Memo, Shared, blocking};
use crate::snapshot::tree::ContentId;

const ALL_REFS: [&str; 2] = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
const MAX_LISTING_BYTES: usize = 128 << 20;

/// What is known of one remote's Git repository.
pub(crate) struct Known {
    mirror: OnceLock<Arc<Mirror>>,
    listing: Shared<Arc<Refs>>,
    /// The last listing, unless the server has turned us away since. The mirror is shared with other credentials, so
    /// without this proof of access nothing is read from it.
    admitted: Mutex<Option<Arc<Refs>>>,
    short_ids: Memo<String, ContentId>,
    merges: Memo<[ContentId; 2], ContentId>,
}

impl Default for Known {
    fn default() -> Self {
        let (short_ids, merges) = (Memo::new(4 << 20), Memo::new(64 << 10));
        Self { mirror: OnceLock::new(), listing: Shared::default(), admitted: Mutex::default(), short_ids, merges }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Git<'a> {
    pub context: &'a Context,
    pub remote: &'a Remote,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum History {
    /// As deep as the repository's Secret says.
    Configured,
    Whole,
}

impl Git<'_> {
    pub(crate) async fn resolve(self, source: &Source, revision: &str, fresh_since: Instant) -> Result<Target> {
        if let Some(commit) = ContentId::from_hex(revision) {
            // A sync names the commit that the source's tag led to, and the tag's signature still counts for it.
            let followed = self.admit(fresh_since).await?.select(&source.target_revision, &source.tag_prefix);
            return Ok(followed.filter(|target| target.commit == commit).unwrap_or(Target::unnamed(commit)));
        }
        if let Some(target) = self.refs(fresh_since).await?.select(revision, &source.tag_prefix) {
            return Ok(target);
        }
        if !(7..40).contains(&revision.len()) || !revision.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(self.no_revision(revision));
        }
        let shared = self.remote.git.short_ids.entry(&revision.to_owned());
        Ok(Target::unnamed(shared.lasting(fresh_since, |_| true, || self.complete(revision)).await?))
    }

    pub(crate) async fn commit_info(self, target: &Target, fresh_since: Instant) -> Result<CommitInfo> {
        let (objects, commit) = (self.obtain(target, History::Configured).await?, target.commit);
        let tags = self.admit(fresh_since).await?.tags_at(commit);
        Ok(CommitInfo { tags, ..blocking(move || objects.commit_info(commit)).await? })
    }

    pub(crate) async fn branches_and_tags(self, fresh_since: Instant) -> Result<[Vec<String>; 2]> {
        Ok(self.refs(fresh_since).await?.branches_and_tags())
    }

    pub(crate) fn mirror(&self) -> &Arc<Mirror> {
        self.remote.git.mirror.get_or_init(|| self.context.workspace.mirrors.of(&self.remote.route.url))
    }

    async fn admit(self, fresh_since: Instant) -> Result<Arc<Refs>> {
        let admitted = self.remote.git.admitted.lock().clone();
        match admitted {
            Some(refs) => Ok(refs),
            None => self.refs(fresh_since).await,
        }
    }

    async fn refs(self, fresh_since: Instant) -> Result<Arc<Refs>> {
        let list = || async move {
            let listed = self.list().await;
            match &listed {
                Ok(refs) => {
                    if self.remote.git.admitted.lock().replace(refs.clone()).is_some_and(|last| last.differ_from(refs))
                    {
                        let _ = self.context.workspace.moves.send((self.remote.id.clone(), fresh_since));
                    }
                }
                Err(SourceError::Denied { .. } | SourceError::NotFound { .. }) => {
                    *self.remote.git.admitted.lock() = None
                }
                Err(_) => {}
            }
            listed
        };
        self.remote.git.listing.started_since(fresh_since, list).await
    }

    async fn list(self) -> Result<Arc<Refs>> {
        self.check_url()?;
        // The oldest protocol answers in one request.
        let arguments = ["-c", "protocol.version=0", "ls-remote", "--symref", "origin"];
        let listing = self.contact("ls-remote", &arguments, self.context.limits().request_timeout).await?;
        let listing = String::from_utf8_lossy(&listing);
        if listing.lines().find(|line| !line.starts_with("ref:")).is_some_and(|line| line.find('\t') == Some(64)) {
            return Err(self.remote.route.unreadable("repositories with SHA-256 object ids are not supported"));
        }
        Ok(Arc::new(Refs::parse(&listing)))
    }

    /// A local URL must not open our own copies of other projects' repositories.
    fn check_url(self) -> Result<()> {
        let url = &self.remote.route.url;
        let ours = self.context.workspace.directory.canonicalize();
        let is_ours = |path: &str| {
            let real = Path::new("/").join(path).canonicalize();
            matches!((&real, &ours), (Ok(real), Ok(ours)) if real.starts_with(ours))
        };
        let decoded = percent_encoding::percent_decode_str(&url.path).decode_utf8_lossy();
        if url.transport == Transport::File && (is_ours(&url.path) || is_ours(&decoded)) {
            return Err(SourceError::InvalidUrl { url: url.address.clone(), problem: "it is in the data directory" });
        }
        Ok(())
    }

    /// Runs a command that talks to the server, which it knows as `origin`.
    async fn contact(self, kind: &'static str, arguments: &[&str], timeout: Duration) -> Result<Vec<u8>> {
        let (route, mirror) = (&self.remote.route, self.mirror());
        let _turn = mirror.turns.acquire().await;
        let mut environment = GitEnvironment::new(self.context, route).await?;
        environment.configure("remote.origin.url", &route.url.address);
        self.remote.count(kind);
        tracing::debug!(repo = %self.remote.id, kind, "asking the Git server");
        let mut git = mirror.git(&environment, timeout).args(arguments).max_output(MAX_LISTING_BYTES);
        if kind == "ls-remote" {
            // A listing needs no repository, so a damaged one cannot spoil it.
            git = git.env("GIT_DIR", "/dev/null");
        }
        let began = Instant::now();
        let outcome = git.run().await;
        self.remote.time_git(kind, began.elapsed());
        let output = outcome.map_err(|error| failure::explain(route, &environment, error))?;
        environment::check_redirect(route, &output.stderr).map(|()| output.stdout)
    }

    /// Makes sure that the target is in the mirror.
    pub(crate) async fn obtain(self, target: &Target, history: History) -> Result<Arc<Objects>> {
        let lacks_history = || history == History::Whole && self.mirror().is_shallow();
        let is_there = |objects: &Objects| objects.has(target.tip()) && !lacks_history();
        // One local ref for each ref that is followed tells the server what we have. Hashed, since `a` and `a/b`
        // cannot both be files.
        let slot = ContentId::of(&[target.name.as_deref().unwrap_or_default().as_bytes()]);
        let fetch = || async {
            let (exact, depth) = (format!("+{}:refs/seen/{slot}", target.tip()), self.remote.route.access.depth);
            let depth = (depth > 0 && history == History::Configured).then_some(depth);
            match self.fetch(&[&exact], depth.map(|depth| format!("--depth={depth}")), lacks_history()).await {
                // Not every server hands out a commit by its id.
                Err(SourceError::Unreadable { .. }) => self.fetch_all(target.name.as_deref()).await,
                outcome => outcome,
            }
        };
        self.fetch_unless(is_there, fetch).await?.ok_or_else(|| self.no_revision(&target.commit.to_string()))
    }

    async fn complete(self, prefix: &str) -> Result<ContentId> {
        let objects = self.fetch_unless(|objects| objects.complete(prefix).is_some(), || self.fetch_all(None)).await?;
        objects.and_then(|objects| objects.complete(prefix)).ok_or_else(|| self.no_revision(prefix))
    }

    /// None if the fetch did not bring what is wanted.
    async fn fetch_unless<F: Future<Output = Result<()>>>(
        self,
        is_there: impl Fn(&Objects) -> bool,
        fetch: impl Fn() -> F,
    ) -> Result<Option<Arc<Objects>>> {
        let mirror = self.mirror();
        if let Some(objects) = mirror.readable().filter(|objects| is_there(objects)) {
            return Ok(Some(objects));
        }
        let _writing = mirror.writing.lock().await;
        let prepare = || {
            let mirror = mirror.clone();
            blocking(move || mirror.prepare())
        };
        let mut objects = prepare().await?;
        if !is_there(&objects) {
            match fetch().await {
                Err(SourceError::Storage(_)) => {
                    objects.mark_damaged();
                    objects = prepare().await?;
                    fetch().await?;
                }
                Err(full @ SourceError::DiskFull(_)) => {
                    mirror.remove_drafts();
                    return Err(full);
                }
                outcome => outcome?,
            }
            objects.reload();
            mirror.tidy(self.context.limits().exec_timeout);
        }
        Ok(Some(objects).filter(|objects| is_there(objects)))
    }

    async fn fetch_all(self, also: Option<&str>) -> Result<()> {
        let also = also.filter(|name| name.starts_with("refs/")).map(|name| format!("+{name}:{name}"));
        let refspecs: Vec<_> = ALL_REFS.into_iter().chain(also.as_deref()).collect();
        self.fetch(&refspecs, Some("--prune".to_owned()), self.mirror().is_shallow()).await
    }

    async fn fetch(self, refspecs: &[&str], option: Option<String>, unshallow: bool) -> Result<()> {
        let mut arguments = vec!["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"];
        arguments.push("--no-auto-maintenance");
        arguments.extend(option.as_deref().into_iter().chain(unshallow.then_some("--unshallow")));
        arguments.extend(["--", "origin"].iter().chain(refspecs));
        self.contact("fetch", &arguments, self.context.limits().exec_timeout).await.map(drop)
    }

    fn no_revision(self, revision: &str) -> SourceError {
        SourceError::NoRevision { repo: self.remote.route.shown(), revision: revision.to_owned() }
    }
}
