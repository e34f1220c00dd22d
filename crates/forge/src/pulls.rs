//! The pull request generator: the choice of host, and the filters.

use trueup_model::appset::{PullRequestFilter, PullRequestGenerator};

use crate::{
    error::{ForgeError, Result},
    hosts::{azure, bitbucket, bitbucket_server, gitea, github, gitlab},
    inquiry::Inquiry,
    pattern::Pattern,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub author: String,
    pub branch: String,
    pub target_branch: String,
    pub head_sha: String,
    pub labels: Vec<String>,
}

struct Filter {
    branch: Pattern,
    target_branch: Pattern,
    title: Pattern,
}

impl Filter {
    fn new((index, filter): (usize, &PullRequestFilter)) -> Result<Self> {
        Ok(Self {
            branch: Pattern::new(index, "branchMatch", filter.branch_match.as_deref())?,
            target_branch: Pattern::new(index, "targetBranchMatch", filter.target_branch_match.as_deref())?,
            title: Pattern::new(index, "titleMatch", filter.title_match.as_deref())?,
        })
    }

    fn passes(&self, pull: &PullRequest) -> bool {
        self.branch.allows(&pull.branch)
            && self.target_branch.allows(&pull.target_branch)
            && self.title.allows(&pull.title)
    }
}

pub(crate) async fn list(generator: &PullRequestGenerator, inquiry: &Inquiry<'_>) -> Result<Vec<PullRequest>> {
    let filters: Vec<_> = generator.filters.iter().enumerate().map(Filter::new).collect::<Result<_>>()?;
    let (listed, labels): (_, &[String]) = match generator {
        PullRequestGenerator { github: Some(it), .. } => (github::pulls(it, inquiry).await, &it.labels),
        // GitLab tests the labels itself, and knows `None` and `Any`.
        PullRequestGenerator { gitlab: Some(it), .. } => (gitlab::pulls(it, inquiry).await, &[]),
        PullRequestGenerator { gitea: Some(it), .. } => (gitea::pulls(it, inquiry).await, &it.labels),
        PullRequestGenerator { bitbucket_server: Some(it), .. } => (bitbucket_server::pulls(it, inquiry).await, &[]),
        PullRequestGenerator { bitbucket: Some(it), .. } => (bitbucket::pulls(it, inquiry).await, &[]),
        PullRequestGenerator { azure_devops: Some(it), .. } => (azure::pulls(it, inquiry).await, &it.labels),
        _ => {
            let known = "github, gitlab, gitea, bitbucket, bitbucketServer or azuredevops";
            return Err(ForgeError::Invalid(format!("pullRequest names no supported provider; use {known}")));
        }
    };
    let mut pulls = match listed {
        Err(error) if error.is_not_found() && generator.continue_on_repo_not_found_error => Vec::new(),
        listed => listed?,
    };
    pulls.retain(|pull| labels.iter().all(|label| pull.labels.contains(label)));
    pulls.retain(|pull| filters.is_empty() || filters.iter().any(|filter| filter.passes(pull)));
    Ok(pulls)
}
