//! GitHub and GitHub Enterprise, with a token or as an App.

use serde::Deserialize;
use serde_json::json;
use trueup_model::{
    Confidential, GitHubApp,
    appset::{GitHubPulls, GitHubRepos, SecretKeyRef},
};
use trueup_object::Digest;
use url::Url;

use super::{Head, Named, PER_PAGE, names};
use crate::{
    api::{Api, Login},
    error::{ForgeError, Result, if_found},
    inquiry::{Address, Inquiry},
    paging::Paging,
    pulls::PullRequest,
    repositories::{Branch, Listed, Protocol, Provider, Repository},
};

const PUBLIC_API: &str = "https://api.github.com";

/// Gitea's is the same.
#[derive(Deserialize)]
pub(super) struct Pull {
    pub(super) number: u64,
    title: String,
    user: Option<Account>,
    labels: Option<Vec<Named>>,
    head: End,
    base: End,
}

#[derive(Deserialize)]
struct Account {
    login: String,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    #[serde(default)]
    sha: String,
}

impl From<Pull> for PullRequest {
    fn from(Pull { number, title, user, labels, head, base }: Pull) -> Self {
        let (author, labels) = (user.map(|user| user.login).unwrap_or_default(), names(labels));
        Self { number, title, author, branch: head.branch, target_branch: base.branch, head_sha: head.sha, labels }
    }
}

pub(crate) async fn pulls(generator: &GitHubPulls, inquiry: &Inquiry<'_>) -> Result<Vec<PullRequest>> {
    let GitHubPulls { owner, repo, api, token_ref, app_secret_name, .. } = generator;
    let api = connect(inquiry, api, token_ref.as_ref(), app_secret_name, owner).await?;
    let url = api.url(&["repos", owner, repo, "pulls"], &[PER_PAGE])?;
    let pulls: Vec<Pull> = api.list(&url, Paging::Headers, |pull: &Pull| pull.number).await?;
    Ok(pulls.into_iter().map(PullRequest::from).collect())
}

pub(crate) struct GitHub<'a> {
    api: Api<'a>,
    generator: &'a GitHubRepos,
}

pub(crate) async fn provider<'a>(generator: &'a GitHubRepos, inquiry: &Inquiry<'a>) -> Result<GitHub<'a>> {
    let GitHubRepos { organization, api, token_ref, app_secret_name, .. } = generator;
    Ok(GitHub { api: connect(inquiry, api, token_ref.as_ref(), app_secret_name, organization).await?, generator })
}

impl Provider for GitHub<'_> {
    async fn repositories(&self, protocol: Protocol) -> Result<Vec<Listed>> {
        #[derive(Deserialize)]
        struct Repo {
            id: u64,
            name: String,
            owner: Account,
            default_branch: Option<String>,
            ssh_url: String,
            clone_url: String,
            topics: Option<Vec<String>>,
            #[serde(default)]
            archived: bool,
        }
        let url = self.api.url(&["orgs", &self.generator.organization, "repos"], &[PER_PAGE])?;
        let repos: Vec<Repo> = self.api.list(&url, Paging::Headers, |repo: &Repo| repo.id).await?;
        let listed = |repo: Repo| Listed {
            handle: repo.name.clone(),
            repository: Repository {
                organization: repo.owner.login,
                repository: repo.name,
                repository_id: repo.id.into(),
                url: protocol.choose(repo.ssh_url, repo.clone_url),
                branch: repo.default_branch.unwrap_or_default(),
                sha: String::new(),
                labels: repo.topics.unwrap_or_default(),
            },
        };
        Ok(repos
            .into_iter()
            .filter(|repo| !(repo.archived && self.generator.exclude_archived_repos))
            .map(listed)
            .collect())
    }

    async fn branches(&self, Listed { repository, handle }: &Listed) -> Result<Vec<Branch>> {
        #[derive(Deserialize)]
        struct Commit {
            sha: String,
        }
        let path = ["repos", &repository.organization, handle, "branches"];
        let heads: Vec<Head<Commit>> = if self.generator.all_branches {
            let url = self.api.url(&path, &[PER_PAGE])?;
            self.api.list(&url, Paging::Headers, |head: &Head<Commit>| head.name.clone()).await?
        } else if repository.branch.is_empty() {
            Vec::new()
        } else {
            let url = self.api.url_below(&path, &repository.branch, &[])?;
            if_found(self.api.json(&url).await)?.into_iter().collect()
        };
        Ok(heads.into_iter().map(|head| Branch { name: head.name, sha: head.commit.sha }).collect())
    }

    async fn has_path(&self, Listed { repository, handle }: &Listed, branch: &Branch, path: &str) -> Result<bool> {
        let contents = ["repos", &repository.organization, handle, "contents"];
        self.api.exists(&self.api.url_below(&contents, path, &[("ref", &branch.name)])?).await
    }
}

async fn connect<'a>(
    inquiry: &Inquiry<'a>,
    given: &str,
    token: Option<&SecretKeyRef>,
    app_secret: &str,
    owner: &str,
) -> Result<Api<'a>> {
    if app_secret.is_empty() {
        let api = inquiry.api(address(given, PUBLIC_API)).await?;
        return Ok(api.with_login(inquiry.login(token, inquiry.settings().github_token.as_ref(), Login::Bearer).await?));
    }
    let app = inquiry.github_app(app_secret).await?;
    let own_api = if app.api_url.is_empty() { PUBLIC_API } else { &app.api_url };
    let api = inquiry.api(address(given, own_api)).await?;
    // Whoever receives the App's proof can get tokens for all of its installations.
    if !inquiry.asker.is_stored && !Url::parse(own_api).is_ok_and(|own| own.origin() == api.base.origin()) {
        return Err(ForgeError::Invalid(format!("api: the GitHub App of the Secret {app_secret} is for another host")));
    }
    let key = Digest::of(&(api.base.as_str(), &app, owner));
    if let Some(token) = inquiry.memory.app_token(key) {
        return Ok(api.with_login(Login::Bearer(token)));
    }
    // A missing installation must not pass for a missing repository.
    let token = issue(&api, &app, owner).await.map_err(|error| match error {
        ForgeError::Refused { .. } => ForgeError::Invalid(format!("the GitHub App {} got no token: {error}", app.id)),
        error => error,
    })?;
    inquiry.memory.keep_app_token(key, token.clone());
    Ok(api.with_login(Login::Bearer(token)))
}

/// A server of one's own has its API under `/api/v3`; GitHub's have a host for it.
fn address<'a>(given: &'a str, usual: &'a str) -> Address<'a> {
    let url = Url::parse(if given.is_empty() { usual } else { given }).ok();
    let is_api_host =
        url.as_ref().and_then(Url::host_str).is_some_and(|it| it.starts_with("api.") || it.contains(".api."));
    Address { given, usual, suffix: if is_api_host { "" } else { "/api/v3" }, ..Address::default() }
}

async fn issue(api: &Api<'_>, app: &GitHubApp, owner: &str) -> Result<Confidential> {
    #[derive(Deserialize)]
    struct Installation {
        id: u64,
        account: Option<Installer>,
    }
    #[derive(Deserialize)]
    struct Installer {
        login: Option<String>,
    }
    #[derive(Deserialize)]
    struct Issued {
        token: String,
    }
    let api = api.with_login(Login::Bearer(trueup_source::app_proof(app).map_err(ForgeError::invalid)?));
    let installation = match app.installation {
        Some(id) => id,
        None => {
            let url = api.url(&["app", "installations"], &[PER_PAGE])?;
            let all: Vec<Installation> = api.list(&url, Paging::Headers, |it: &Installation| it.id).await?;
            let owned = all.into_iter().find_map(|it| it.account?.login?.eq_ignore_ascii_case(owner).then_some(it.id));
            owned
                .ok_or_else(|| ForgeError::Invalid(format!("the GitHub App {} is not installed for {owner}", app.id)))?
        }
    };
    let url = api.url(&["app", "installations", &installation.to_string(), "access_tokens"], &[])?;
    Ok(Confidential::new(api.post::<Issued>(&url, &json!({})).await?.token))
}
