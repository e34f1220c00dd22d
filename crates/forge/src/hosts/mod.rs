//! Each host's routes, and the few fields that we read of its answers.

pub(crate) mod azure;
pub(crate) mod bitbucket;
pub(crate) mod bitbucket_server;
pub(crate) mod gitea;
pub(crate) mod github;
pub(crate) mod gitlab;

use serde::Deserialize;

use crate::{
    error::{ForgeError, Result},
    paging::PAGE_SIZE,
};

/// As GitHub and GitLab name the size of a page.
const PER_PAGE: (&str, &str) = ("per_page", PAGE_SIZE);

#[derive(Deserialize)]
struct Named {
    name: String,
}

fn names(named: Option<Vec<Named>>) -> Vec<String> {
    named.into_iter().flatten().map(|it| it.name).collect()
}

/// As GitLab and Gitea write a branch. GitHub differs only in the commit.
#[derive(Deserialize)]
struct Head<C = Commit> {
    name: String,
    commit: C,
}

#[derive(Deserialize)]
struct Commit {
    id: String,
}

/// As both Bitbuckets write a repository's addresses.
#[derive(Deserialize)]
struct CloneLinks {
    clone: Vec<CloneLink>,
}

#[derive(Deserialize)]
struct CloneLink {
    name: String,
    href: String,
}

impl CloneLinks {
    fn by(self, protocol: &str, repository: &str) -> Result<String> {
        let link = self.clone.into_iter().find(|link| link.name == protocol);
        let missing = || ForgeError::Invalid(format!("cloneProtocol: {repository} cannot be cloned over {protocol}"));
        link.map(|link| link.href).ok_or_else(missing)
    }
}
