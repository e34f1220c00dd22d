//! Asks Git hosts for their repositories and pull requests, and generator plugins for their parameters.
//!
//! Invariants:
//! - A list is whole or it is an error. No page that fails, and no answer of the wrong shape, makes one shorter.
//! - A credential goes only to the scheme, host and port that the generator names, whatever a link or a redirect says,
//!   and appears in no error.
//! - What is remembered of an answer belongs to its URL *and* the credential that fetched it.
//! - Every question is bounded in time, and in the size and number of its pages.

mod api;
mod error;
mod events;
mod hosts;
mod inquiry;
mod memory;
mod paging;
mod pattern;
mod plugin;
mod pulls;
mod rate_limit;
mod repositories;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

pub use error::ForgeError;
use error::Result;
pub use events::{is_about, is_pushed_to};
use inquiry::Inquiry;
use memory::Memory;
pub use pulls::PullRequest;
pub use repositories::Repository;
use serde_json::{Map, Value};
use trueup_model::appset::{PluginGenerator, PullRequestGenerator, ScmProviderGenerator};
use trueup_store::Store;

/// For all the requests of one generator.
const DEADLINE: Duration = Duration::from_secs(300);

/// The set that a generator belongs to.
#[derive(Clone, Copy, Debug)]
pub struct Asker<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    /// The template's, as written.
    pub project: &'a str,
    /// False for a set that a caller of the API has sent. It may use fewer credentials.
    pub is_stored: bool,
}

/// Cheap to clone. One serves the whole process, so that all sets share what is known of each host.
#[derive(Clone)]
pub struct Forge {
    store: Store,
    memory: Arc<Memory>,
}

impl Forge {
    pub fn new(store: Store) -> Self {
        Self { store, memory: Arc::default() }
    }

    /// Those that have the generator's labels and pass its filters.
    pub async fn pull_requests(&self, generator: &PullRequestGenerator, asker: Asker<'_>) -> Result<Vec<PullRequest>> {
        in_time(pulls::list(generator, &self.inquiry(asker))).await
    }

    /// One for each branch that passes the generator's filters.
    pub async fn repositories(&self, generator: &ScmProviderGenerator, asker: Asker<'_>) -> Result<Vec<Repository>> {
        in_time(repositories::list(generator, &self.inquiry(asker))).await
    }

    /// The plugin's `output.parameters`.
    pub async fn plugin(&self, generator: &PluginGenerator, asker: Asker<'_>) -> Result<Vec<Map<String, Value>>> {
        plugin::ask(generator, &self.inquiry(asker)).await
    }

    fn inquiry<'a>(&'a self, asker: Asker<'a>) -> Inquiry<'a> {
        let config = self.store.config().borrow().clone();
        Inquiry { asker, config, home: self.store.namespace(), objects: self.store.cluster(), memory: &self.memory }
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(DEADLINE, Box::pin(work)).await.map_err(|_| ForgeError::TimedOut(DEADLINE))?
}
