//! Turns a commit into a snapshot, with its submodules and LFS files.

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use gix::config::File as ConfigFile;
use trueup_model::Transport;

use super::{Git, History, Target};
use crate::error::{Result, SourceError};
use crate::shared::blocking;
use crate::snapshot::Snapshot;
use crate::snapshot::tree::{ContentId, Contents, Dir, LargeFiles, Node};

/// At all levels together. Submodules can include each other many times over.
const MAX_SUBMODULES: usize = 256;
const MAX_NESTING: usize = 10;

struct Checkout {
    fresh_since: Instant,
    /// One for each repository that was read.
    stores: Vec<Arc<dyn Contents>>,
    leases: Vec<Arc<ContentId>>,
    weight: usize,
}

/// The snapshot, and its weight in a cache.
pub(crate) async fn snapshot(git: Git<'_>, target: &Target, fresh_since: Instant) -> Result<(Snapshot, usize)> {
    let mut checkout = Checkout { fresh_since, stores: Vec::new(), leases: Vec::new(), weight: 0 };
    let root = checkout.tree(git, target, 0).await?;
    let large_files = if git.remote.route.access.enable_lfs { LargeFiles::Contents } else { LargeFiles::Pointers };
    Ok((Snapshot::new(root, large_files, checkout.stores).holding(checkout.leases), checkout.weight))
}

impl Checkout {
    fn tree<'a>(&'a mut self, git: Git<'a>, target: &'a Target, nesting: usize) -> BoxFuture<'a, Result<Arc<Dir>>> {
        Box::pin(async move {
            let load = || async {
                let (objects, commit) = (git.obtain(target, History::Configured).await?, target.commit);
                let lease = objects.lease(target.tip());
                Ok((lease, blocking(move || objects.tree_of(commit)).await?))
            };
            let (lease, (root, weight)) = match load().await {
                // The failed read has marked the mirror as damaged, so this fetches anew.
                Err(SourceError::Storage(_)) => load().await?,
                outcome => outcome?,
            };
            self.weight += weight;
            self.leases.push(lease);
            self.stores.push(root.contents.clone());
            if git.remote.route.access.enable_lfs {
                fetch_large_files(git, &root, target.commit).await?;
            }
            if git.context.limits().submodules { self.with_submodules(git, root, nesting).await } else { Ok(root) }
        })
    }

    async fn with_submodules(&mut self, git: Git<'_>, mut root: Arc<Dir>, nesting: usize) -> Result<Arc<Dir>> {
        for (path, commit, url) in submodules(&root)? {
            let tree = self.submodule(git, &url, commit, nesting + 1).await;
            let tree = tree.map_err(|cause| SourceError::Submodule { path: path.clone(), cause: cause.into() })?;
            root = root.grafted(&path, &tree)?;
        }
        Ok(root)
    }

    /// It is fetched with its parent's credentials. Those of its own Secret would let a project read, by way of
    /// a commit, a repository that the project does not permit.
    async fn submodule(&mut self, parent: Git<'_>, url: &str, commit: ContentId, nesting: usize) -> Result<Arc<Dir>> {
        let too_large =
            |limit: usize, unit| SourceError::TooLarge { what: "the repository".into(), limit: limit as u64, unit };
        if self.stores.len() > MAX_SUBMODULES {
            return Err(too_large(MAX_SUBMODULES, "submodules"));
        } else if nesting > MAX_NESTING {
            return Err(too_large(MAX_NESTING, "nested submodules"));
        }
        let (context, from) = (parent.context, &parent.remote.route);
        let route = from.onwards(&absolute_url(&from.url.address, url), &context.credentials)?;
        if route.url.transport == Transport::File && from.url.transport != Transport::File {
            return Err(SourceError::InvalidUrl {
                url: route.shown(),
                problem: "a remote repository names a local one",
            });
        }
        let remote = context.remote(route);
        let git = Git { context, remote: &remote };
        git.admit(self.fresh_since).await?;
        self.tree(git, &Target::unnamed(commit), nesting).await
    }
}

/// The path, commit and URL of each submodule that is to be read.
fn submodules(root: &Arc<Dir>) -> Result<Vec<(String, ContentId, String)>> {
    let (node, mut references, mut found) = (Node::Dir(root.clone()), Vec::new(), Vec::new());
    node.references("", &mut references);
    references.retain(|(_, node)| matches!(node, Node::Submodule(_)));
    let Some(config) = config_file(root, ".gitmodules").filter(|_| !references.is_empty()).transpose()? else {
        return references.first().map_or(Ok(found), |(path, _)| Err(without_url(path)));
    };
    for (path, node) in references {
        let mut sections = config.sections_by_name("submodule").into_iter().flatten();
        let section = sections.find(|section| section.value("path").is_some_and(|value| value == path));
        let section = section.ok_or_else(|| without_url(&path))?;
        if section.value("update").is_none_or(|update| update != "none") {
            let url = section.value("url").ok_or_else(|| without_url(&path))?;
            found.push((path, node.entry().id, url.to_string()));
        }
    }
    Ok(found)
}

fn without_url(path: &str) -> SourceError {
    SourceError::path(path, "a submodule without a URL in .gitmodules")
}

fn config_file(root: &Arc<Dir>, name: &str) -> Option<Result<ConfigFile>> {
    let Node::File(file) = Node::Dir(root.clone()).child(name)?.node else { return None };
    Some(root.contents.read(file.id, LargeFiles::Pointers).and_then(|bytes| {
        let parsed = ConfigFile::from_bytes_no_includes(&bytes, gix::config::file::Metadata::api(), Default::default());
        parsed.map_err(|_| SourceError::path(name, "not a valid Git configuration file"))
    }))
}

/// `../lib.git` is a sibling of the parent repository.
fn absolute_url(parent: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let mut result = parent.trim_end_matches('/').to_owned();
    for part in url.split('/') {
        match part {
            "" | "." => {}
            ".." => result.truncate(result.rfind('/').or_else(|| Some(result.rfind(':')? + 1)).unwrap_or(0)),
            _ if result.ends_with(':') => result.push_str(part),
            _ => result.extend(["/", part]),
        }
    }
    result
}

async fn fetch_large_files(git: Git<'_>, root: &Arc<Dir>, commit: ContentId) -> Result<()> {
    // Git LFS looks for this file at HEAD, which the mirror does not have.
    let server = config_file(root, ".lfsconfig").transpose()?.and_then(|config| config.string("lfs.url"));
    let server = server.map(|url| url.to_string()).filter(|url| url.starts_with("http") || url.starts_with("ssh:"));
    let (option, commit) =
        (server.map(|url| format!("lfs.url={}", trueup_model::without_credentials(&url))), commit.to_string());
    let mut arguments: Vec<_> = option.iter().flat_map(|option| ["-c", option]).collect();
    arguments.extend(["lfs", "fetch", "origin", &commit]);
    let _writing = git.mirror().writing.lock().await;
    git.contact("fetch", &arguments, git.context.limits().exec_timeout).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_url_starts_at_the_parent() {
        for (parent, url, wanted) in [
            ("https://h/team/shop.git/", "../lib.git", "https://h/team/lib.git"),
            ("https://h/team/shop", "./lib", "https://h/team/shop/lib"),
            ("git@h:team/shop", "../../other/lib", "git@h:other/lib"),
            ("git@h:team/shop", "https://other/lib", "https://other/lib"),
        ] {
            assert_eq!(absolute_url(parent, url), wanted);
        }
    }
}
