//! What the kinds of source share: the settings in force, the remotes in use and the data directory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::broadcast;
use trueup_model::settings::SourceSettings;
use trueup_model::{Credentials, Settings};

use crate::client::Clients;
use crate::disk;
use crate::git::Mirrors;
use crate::remote::{Remote, RepoId, Route};

/// Names the layout of the directory. A new layout gets a new name, and starts empty.
const DIRECTORY: &str = "sources-v1";

/// The part that outlives a change of settings.
pub(crate) struct Workspace {
    pub directory: PathBuf,
    pub scratch: PathBuf,
    pub mirrors: Mirrors,
    pub clients: Clients,
    /// Each listing of refs that differs from the one before, with an instant at or after which it began.
    pub moves: broadcast::Sender<(RepoId, Instant)>,
    remotes: Mutex<Remotes>,
}

#[derive(Default)]
struct Remotes {
    last_used: HashMap<Route, (Arc<Remote>, Instant)>,
    made: u64,
}

impl Workspace {
    pub(crate) fn new(data_directory: &Path) -> Self {
        let directory = data_directory.join(DIRECTORY);
        let directory = std::path::absolute(&directory).unwrap_or(directory);
        let scratch = directory.join("scratch");
        // What a killed process left behind. It is usually absent.
        let _ = disk::remove(&scratch);
        let workspace = Self {
            mirrors: Mirrors::new(directory.join("git")),
            clients: Clients::default(),
            moves: broadcast::Sender::new(256),
            scratch,
            directory,
            remotes: Mutex::default(),
        };
        workspace.clear_the_way();
        workspace
    }

    /// Removes files that stand where our directories belong. Blocks.
    pub(crate) fn clear_the_way(&self) {
        for place in [&self.directory, &self.directory.join("git"), &self.scratch] {
            if !place.is_dir() {
                let _ = std::fs::remove_file(place);
            }
        }
    }

    pub(crate) fn forget_idle_remotes(&self, lifetime: Duration) {
        let is_in_use = |remote: &Arc<Remote>| Arc::strong_count(remote) > 1;
        self.remotes.lock().last_used.retain(|_, (remote, used)| is_in_use(remote) || used.elapsed() < lifetime);
    }

    pub(crate) fn remotes(&self) -> Vec<Arc<Remote>> {
        self.remotes.lock().last_used.values().map(|(remote, _)| remote.clone()).collect()
    }
}

/// One call's view: settings do not change under it.
#[derive(Clone)]
pub(crate) struct Context {
    pub workspace: Arc<Workspace>,
    pub settings: Arc<Settings>,
    pub credentials: Arc<Credentials>,
}

impl Context {
    pub(crate) fn limits(&self) -> &SourceSettings {
        &self.settings.source
    }

    pub(crate) fn remote(&self, route: Route) -> Arc<Remote> {
        let mut remotes = self.workspace.remotes.lock();
        if let Some((remote, used)) = remotes.last_used.get_mut(&route) {
            *used = Instant::now();
            return remote.clone();
        }
        remotes.made += 1;
        let mut remote = Remote::new(remotes.made, route.clone());
        if let Some((sibling, _)) = remotes.last_used.values().find(|(other, _)| other.id == remote.id) {
            remote.git_times = sibling.git_times.clone();
        }
        let remote = Arc::new(remote);
        remotes.last_used.insert(route, (remote.clone(), Instant::now()));
        remote
    }
}
