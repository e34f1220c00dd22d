//! The bare repository that we keep for one URL. It is only a cache: when it is lost or damaged, it starts again empty.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use trueup_model::RepoUrl;

use super::environment::GitEnvironment;
use super::objects::Objects;
use crate::disk;
use crate::error::{Result, SourceError};
use crate::program::Program;
use crate::snapshot::tree::{ContentId, Contents};

/// Counted for each server, so that one that hangs takes no turn from another.
const PROGRAMS_PER_SERVER: usize = 16;
const PACKS_BEFORE_MERGE: usize = 24;
/// Every fetch is kept as a pack, which appears whole or not at all: so a commit that is there has all its files.
/// The rest keeps Git's memory small, whatever the length of the history.
const CONFIG: &str = "\
[core]
bare = true
deltaBaseCacheLimit = 16m
packedGitLimit = 64m
packedGitWindowSize = 8m
bigFileThreshold = 16m
[fetch]
unpackLimit = 1
[pack]
threads = 1
windowMemory = 16m
deltaCacheSize = 16m
[repack]
writeBitmaps = false
[maintenance]
auto = false
[gc]
auto = 0
";

pub(crate) struct Mirrors {
    directory: PathBuf,
    by_address: Mutex<HashMap<String, Arc<Mirror>>>,
    since: Instant,
}

impl Mirrors {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self { directory, by_address: Mutex::default(), since: Instant::now() }
    }

    /// By the URL as it is written: on some servers, two spellings are two repositories.
    pub(super) fn of(&self, url: &RepoUrl) -> Arc<Mirror> {
        let mut mirrors = self.by_address.lock();
        if let Some(mirror) = mirrors.get(&url.address) {
            return mirror.clone();
        }
        let neighbour = mirrors.values().find(|mirror| mirror.server == url.authority);
        let mirror = Arc::new(Mirror {
            directory: self.directory.join(ContentId::of(&[url.address.as_bytes()]).to_string()),
            server: url.authority.clone(),
            turns: neighbour.map_or_else(|| Arc::new(Semaphore::new(PROGRAMS_PER_SERVER)), |it| it.turns.clone()),
            writing: tokio::sync::Mutex::default(),
            objects: Mutex::default(),
        });
        mirrors.insert(url.address.clone(), mirror.clone());
        mirror
    }

    /// Removes the copies that neither a remote nor a snapshot holds, and returns the others. Those of an earlier
    /// process get `lifetime` to be asked for. Blocks.
    pub(crate) fn remove_unused(&self, lifetime: Duration) -> Vec<Arc<Mirror>> {
        let mut mirrors = self.by_address.lock();
        mirrors.retain(|_, mirror| {
            Arc::strong_count(mirror) > 1 || mirror.objects.lock().as_ref().is_some_and(|it| Arc::strong_count(it) > 1)
        });
        let in_use: HashSet<_> = mirrors.values().map(|mirror| &mirror.directory).collect();
        let present = disk::children(&self.directory).map(|entry| entry.path());
        let unused: Vec<_> =
            present.filter(|path| self.since.elapsed() >= lifetime && !in_use.contains(path)).collect();
        // Out of the way first, as the repository may be asked for again at any moment.
        let set_aside = |path: &PathBuf| fs::rename(path, path.with_extension("unused")).is_ok();
        let (unused, in_use) =
            (Vec::from_iter(unused.into_iter().filter(set_aside)), mirrors.values().cloned().collect());
        drop(mirrors);
        unused.iter().for_each(|path| drop(disk::remove(&path.with_extension("unused"))));
        in_use
    }
}

pub(crate) struct Mirror {
    pub(super) directory: PathBuf,
    server: String,
    pub(super) turns: Arc<Semaphore>,
    /// Held by whoever changes the directory. It holds the size after the last collection.
    pub(super) writing: tokio::sync::Mutex<u64>,
    objects: Mutex<Option<Arc<Objects>>>,
}

impl Mirror {
    /// The objects, if they are open and sound.
    pub(super) fn readable(&self) -> Option<Arc<Objects>> {
        self.objects.lock().clone().filter(|objects| !objects.is_damaged())
    }

    /// Opens, creates or replaces the repository. The caller holds `writing`. Blocks.
    pub(super) fn prepare(&self) -> Result<Arc<Objects>> {
        let is_intact = fs::read(self.directory.join("config")).is_ok_and(|config| config == CONFIG.as_bytes())
            && self.directory.join("objects").is_dir();
        let earlier = self.objects.lock().clone();
        match &earlier {
            Some(objects) if is_intact && !objects.is_damaged() => return Ok(objects.clone()),
            None if is_intact => {}
            _ => {
                earlier.inspect(|objects| objects.mark_damaged());
                let other = |cause| SourceError::Storage(format!("{}: {cause}", self.directory.display()));
                self.create().map_err(|error| SourceError::full_or(error, other))?;
            }
        }
        let objects = Arc::new(Objects::open(&self.directory)?);
        *self.objects.lock() = Some(objects.clone());
        Ok(objects)
    }

    fn create(&self) -> std::io::Result<()> {
        if self.directory.exists() {
            tracing::warn!(directory = %self.directory.display(), "replacing a damaged copy of a Git repository");
            disk::remove(&self.directory)?;
        }
        disk::make_private(&self.directory.join("objects/pack"))?;
        disk::make_private(&self.directory.join("refs"))?;
        fs::write(self.directory.join("HEAD"), "ref: refs/heads/unborn\n")?;
        fs::write(self.directory.join("config"), CONFIG)
    }

    pub(crate) fn is_shallow(&self) -> bool {
        self.directory.join("shallow").exists()
    }

    pub(super) fn git(&self, environment: &GitEnvironment, timeout: Duration) -> Program {
        let git = Program::new("git", timeout).envs(environment.variables().iter().cloned());
        // A server's `refs/replace` must not change which history is verified.
        git.env("GIT_DIR", &self.directory).env("GIT_NO_REPLACE_OBJECTS", "1").current_dir("/")
    }

    /// For a command that talks to no server.
    pub(crate) fn local_git(&self, timeout: Duration) -> Program {
        self.git(&GitEnvironment::anonymous(), timeout)
    }

    /// Joins the small packs that fetches leave, once the caller lets go of `writing`.
    pub(super) fn tidy(self: &Arc<Self>, timeout: Duration) {
        let files = disk::children(&self.directory.join("objects/pack"));
        if files.filter(|file| file.path().extension().is_some_and(|it| it == "pack")).count() < PACKS_BEFORE_MERGE {
            return;
        }
        let mirror = self.clone();
        tokio::spawn(async move {
            let _writing = mirror.writing.lock().await;
            let repack = mirror.local_git(timeout).args(["repack", "-dqn", "--geometric=2"]);
            if let Err(error) = repack.run().await {
                tracing::warn!(directory = %mirror.directory.display(), %error, "could not join Git packs");
            }
        });
    }
}
