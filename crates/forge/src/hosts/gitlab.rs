//! GitLab.

use serde::{Deserialize, de::IgnoredAny};
use trueup_model::appset::{GitLabPulls, GitLabRepos, SecretKeyRef};

use super::{Head, PER_PAGE};
use crate::{
    api::{Api, Login},
    error::{Result, if_found},
    inquiry::{Address, Inquiry},
    paging::Paging,
    pulls::PullRequest,
    repositories::{Branch, Listed, Protocol, Provider, Repository},
};

async fn connect<'a>(inquiry: &Inquiry<'a>, address: Address<'_>, token: Option<&SecretKeyRef>) -> Result<Api<'a>> {
    let api = inquiry.api(Address { usual: "https://gitlab.com", suffix: "/api/v4", ..address }).await?;
    Ok(api.with_login(inquiry.login(token, inquiry.settings().gitlab_token.as_ref(), Login::GitLab).await?))
}

pub(crate) async fn pulls(generator: &GitLabPulls, inquiry: &Inquiry<'_>) -> Result<Vec<PullRequest>> {
    #[derive(Deserialize)]
    struct Merge {
        iid: u64,
        title: String,
        author: Option<Author>,
        source_branch: String,
        target_branch: String,
        sha: Option<String>,
        labels: Option<Vec<String>>,
    }
    #[derive(Deserialize)]
    struct Author {
        username: String,
    }
    let GitLabPulls { project, api, token_ref, ca_ref, insecure, pull_request_state, labels } = generator;
    let address = Address { given: api, insecure: *insecure, certificates: ca_ref.as_ref(), ..Address::default() };
    let api = connect(inquiry, address, token_ref.as_ref()).await?;
    let labels = labels.join(",");
    let mut query = vec![PER_PAGE, ("labels", &labels), ("state", pull_request_state)];
    query.retain(|(_, value)| !value.is_empty());
    let url = api.url(&["projects", project, "merge_requests"], &query)?;
    let merges: Vec<Merge> = api.list(&url, Paging::Headers, |merge: &Merge| merge.iid).await?;
    let pull = |merge: Merge| PullRequest {
        number: merge.iid,
        title: merge.title,
        author: merge.author.map(|author| author.username).unwrap_or_default(),
        branch: merge.source_branch,
        target_branch: merge.target_branch,
        head_sha: merge.sha.unwrap_or_default(),
        labels: merge.labels.unwrap_or_default(),
    };
    Ok(merges.into_iter().map(pull).collect())
}

pub(crate) struct GitLab<'a> {
    api: Api<'a>,
    generator: &'a GitLabRepos,
}

pub(crate) async fn provider<'a>(generator: &'a GitLabRepos, inquiry: &Inquiry<'a>) -> Result<GitLab<'a>> {
    let GitLabRepos { api, token_ref, ca_ref, insecure, .. } = generator;
    let address = Address { given: api, insecure: *insecure, certificates: ca_ref.as_ref(), ..Address::default() };
    Ok(GitLab { api: connect(inquiry, address, token_ref.as_ref()).await?, generator })
}

#[derive(Deserialize)]
struct Project {
    id: u64,
    path: String,
    namespace: Namespace,
    default_branch: Option<String>,
    ssh_url_to_repo: String,
    http_url_to_repo: String,
    topics: Option<Vec<String>>,
    /// What older versions call the topics.
    tag_list: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Namespace {
    full_path: String,
}

impl GitLab<'_> {
    async fn projects(&self, archived: &str) -> Result<Vec<Project>> {
        let GitLabRepos { group, include_subgroups, include_shared_projects, topic, .. } = self.generator;
        let (subgroups, shared) = (include_subgroups.to_string(), include_shared_projects.unwrap_or(true).to_string());
        let mut query = vec![
            PER_PAGE,
            ("include_subgroups", &subgroups),
            ("with_shared", &shared),
            ("topic", topic),
            ("archived", archived),
        ];
        query.retain(|(_, value)| !value.is_empty());
        let url = self.api.url(&["groups", group, "projects"], &query)?;
        self.api.list(&url, Paging::Headers, |project: &Project| project.id).await
    }
}

impl Provider for GitLab<'_> {
    async fn repositories(&self, protocol: Protocol) -> Result<Vec<Listed>> {
        let mut projects = self.projects("").await?;
        // `archived=true` lists only those.
        if self.generator.include_archived_repos {
            let mut archived = self.projects("true").await?;
            let known: std::collections::HashSet<_> = projects.iter().map(|project| project.id).collect();
            archived.retain(|project| !known.contains(&project.id));
            projects.extend(archived);
        }
        let listed = |project: Project| Listed {
            handle: project.id.to_string(),
            repository: Repository {
                organization: project.namespace.full_path,
                repository: project.path,
                repository_id: project.id.into(),
                url: protocol.choose(project.ssh_url_to_repo, project.http_url_to_repo),
                branch: project.default_branch.unwrap_or_default(),
                sha: String::new(),
                labels: project.topics.filter(|topics| !topics.is_empty()).or(project.tag_list).unwrap_or_default(),
            },
        };
        Ok(projects.into_iter().map(listed).collect())
    }

    async fn branches(&self, Listed { repository, handle }: &Listed) -> Result<Vec<Branch>> {
        // A project may have no repository at all.
        let heads: Vec<Head> = if self.generator.all_branches {
            let url = self.api.url(&["projects", handle, "repository", "branches"], &[PER_PAGE])?;
            if_found(self.api.list(&url, Paging::Headers, |head: &Head| head.name.clone()).await)?.unwrap_or_default()
        } else if repository.branch.is_empty() {
            Vec::new()
        } else {
            let url = self.api.url(&["projects", handle, "repository", "branches", &repository.branch], &[])?;
            if_found(self.api.json(&url).await)?.into_iter().collect()
        };
        Ok(heads.into_iter().map(|head| Branch { name: head.name, sha: head.commit.id }).collect())
    }

    async fn has_path(&self, Listed { handle, .. }: &Listed, branch: &Branch, path: &str) -> Result<bool> {
        let at = ("ref", branch.name.as_str());
        if !path.is_empty()
            && self.api.exists(&self.api.url(&["projects", handle, "repository", "files", path], &[at])?).await?
        {
            return Ok(true);
        }
        // Before version 17.7, a directory that is missing is an empty one.
        let url =
            self.api.url(&["projects", handle, "repository", "tree"], &[at, ("path", path), ("per_page", "1")])?;
        Ok(if_found(self.api.json::<Vec<IgnoredAny>>(&url).await)?.is_some_and(|entries| !entries.is_empty()))
    }
}
