//! The SCM provider generator: the choice of host, and the filters.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use trueup_model::appset::{RepositoryFilter, ScmProviderGenerator};

use crate::{
    error::{ForgeError, Result},
    hosts::{azure, bitbucket, bitbucket_server, gitea, github, gitlab},
    inquiry::Inquiry,
    paging::MAX_ITEMS,
    pattern::Pattern,
};

/// Hosts take many requests at once for abuse.
const REQUESTS_AT_ONCE: usize = 4;

/// One branch of a repository.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repository {
    pub organization: String,
    pub repository: String,
    /// A number or a string, as the host has it.
    pub repository_id: Value,
    pub url: String,
    pub branch: String,
    pub sha: String,
    pub labels: Vec<String>,
}

/// A repository at its default branch, whose commit is not known yet.
pub(crate) struct Listed {
    pub(crate) repository: Repository,
    /// What the host's URLs call it.
    pub(crate) handle: String,
}

pub(crate) struct Branch {
    pub(crate) name: String,
    pub(crate) sha: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Ssh,
    Https,
}

impl Protocol {
    pub(crate) fn choose<T>(self, ssh: T, https: T) -> T {
        if self == Self::Ssh { ssh } else { https }
    }
}

pub(crate) trait Provider {
    async fn repositories(&self, protocol: Protocol) -> Result<Vec<Listed>>;
    /// All, or the default one, as the generator asks. None for an empty repository.
    async fn branches(&self, listed: &Listed) -> Result<Vec<Branch>>;
    async fn has_path(&self, listed: &Listed, branch: &Branch, path: &str) -> Result<bool>;
}

struct Filter<'a> {
    repository: Pattern,
    label: Pattern,
    branch: Pattern,
    written: &'a RepositoryFilter,
}

impl<'a> Filter<'a> {
    fn new((index, written): (usize, &'a RepositoryFilter)) -> Result<Self> {
        Ok(Self {
            repository: Pattern::new(index, "repositoryMatch", written.repository_match.as_deref())?,
            label: Pattern::new(index, "labelMatch", written.label_match.as_deref())?,
            branch: Pattern::new(index, "branchMatch", written.branch_match.as_deref())?,
            written,
        })
    }

    fn tests_branches(&self) -> bool {
        let RepositoryFilter { branch_match, paths_exist, paths_do_not_exist, .. } = self.written;
        branch_match.is_some() || !paths_exist.is_empty() || !paths_do_not_exist.is_empty()
    }

    fn allows(&self, repository: &Repository) -> bool {
        self.repository.allows(&repository.repository) && self.label.allows_one_of(&repository.labels)
    }

    async fn passes(&self, provider: &impl Provider, listed: &Listed, branch: &Branch) -> Result<bool> {
        if !self.allows(&listed.repository) || !self.branch.allows(&branch.name) {
            return Ok(false);
        }
        for (paths, wanted) in [(&self.written.paths_exist, true), (&self.written.paths_do_not_exist, false)] {
            for path in paths {
                if provider.has_path(listed, branch, path.trim_matches('/')).await? != wanted {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

/// A branch has to pass one filter of each group that has any.
pub(crate) struct Filters<'a> {
    on_repositories: Vec<Filter<'a>>,
    on_branches: Vec<Filter<'a>>,
}

impl<'a> Filters<'a> {
    pub(crate) fn new(written: &'a [RepositoryFilter]) -> Result<Self> {
        let tests_something = |(_, filter): &(usize, &RepositoryFilter)| **filter != RepositoryFilter::default();
        let all: Vec<_> = written.iter().enumerate().filter(tests_something).map(Filter::new).collect::<Result<_>>()?;
        let (on_branches, on_repositories) = all.into_iter().partition(Filter::tests_branches);
        Ok(Self { on_repositories, on_branches })
    }

    /// Whether any branch of it could pass, and so is worth a request.
    fn allow(&self, repository: &Repository) -> bool {
        let groups = [&self.on_repositories, &self.on_branches];
        groups.iter().all(|group| group.is_empty() || group.iter().any(|filter| filter.allows(repository)))
    }

    async fn pass(&self, provider: &impl Provider, listed: &Listed, branch: &Branch) -> Result<bool> {
        for filter in &self.on_branches {
            if filter.passes(provider, listed, branch).await? {
                return Ok(true);
            }
        }
        Ok(self.on_branches.is_empty())
    }

    async fn branches(&self, provider: &impl Provider, listed: Listed) -> Result<Vec<Repository>> {
        let mut passed = Vec::new();
        for branch in provider.branches(&listed).await? {
            if self.pass(provider, &listed, &branch).await? {
                passed.push(Repository { branch: branch.name, sha: branch.sha, ..listed.repository.clone() });
            }
        }
        Ok(passed)
    }

    pub(crate) async fn select(&self, provider: &impl Provider, protocol: Protocol) -> Result<Vec<Repository>> {
        let mut questions = Vec::new();
        for listed in provider.repositories(protocol).await? {
            if self.allow(&listed.repository) {
                questions.push(Box::pin(self.branches(provider, listed)));
            }
        }
        let (mut answers, mut all) = (few_at_once(questions), Vec::new());
        while let Some(branches) = answers.try_next().await? {
            all.extend(branches);
            if all.len() > MAX_ITEMS {
                return Err(ForgeError::Invalid(format!("scmProvider gives more than {MAX_ITEMS} results")));
            }
        }
        Ok(all)
    }
}

/// The answers keep the order of the questions.
pub(crate) fn few_at_once<F: Future>(questions: Vec<F>) -> stream::Buffered<stream::Iter<std::vec::IntoIter<F>>> {
    stream::iter(questions).buffered(REQUESTS_AT_ONCE)
}

pub(crate) async fn list(generator: &ScmProviderGenerator, inquiry: &Inquiry<'_>) -> Result<Vec<Repository>> {
    use ScmProviderGenerator as Generator;
    const KNOWN: &str = "use github, gitlab, gitea, bitbucket, bitbucketServer or azureDevOps";
    let filters = Filters::new(&generator.filters)?;
    let protocol = match generator.clone_protocol.as_str() {
        "" | "ssh" => Protocol::Ssh,
        "https" => Protocol::Https,
        other => return Err(ForgeError::Invalid(format!("cloneProtocol: {other:?} is neither ssh nor https"))),
    };
    match generator {
        Generator { github: Some(it), .. } => filters.select(&github::provider(it, inquiry).await?, protocol).await,
        Generator { gitlab: Some(it), .. } => filters.select(&gitlab::provider(it, inquiry).await?, protocol).await,
        Generator { gitea: Some(it), .. } => filters.select(&gitea::provider(it, inquiry).await?, protocol).await,
        Generator { bitbucket_server: Some(it), .. } => {
            filters.select(&bitbucket_server::provider(it, inquiry).await?, protocol).await
        }
        Generator { azure_devops: Some(it), .. } => {
            filters.select(&azure::provider(it, inquiry).await?, protocol).await
        }
        Generator { bitbucket: Some(it), .. } => {
            filters.select(&bitbucket::provider(it, inquiry).await?, protocol).await
        }
        Generator { aws_code_commit: Some(_), .. } => {
            Err(ForgeError::Invalid(format!("scmProvider.awsCodeCommit is not supported; {KNOWN}")))
        }
        _ => Err(ForgeError::Invalid(format!("scmProvider names no supported provider; {KNOWN}"))),
    }
}
