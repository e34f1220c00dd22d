//! The few fields that we read of each host's payload. The rest is passed over without being kept.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::from_slice;

use super::{Host, Push};

pub(super) fn read(host: Host, event: &str, json: &[u8]) -> serde_json::Result<Option<Push>> {
    match (host, event) {
        (Host::GitHub | Host::Gogs, "push") => from_slice(json).map(GitHubPush::into_push),
        (Host::GitHub, "package") => from_slice(json).map(PackageEvent::into_push),
        (Host::GitLab, "Push Hook" | "Tag Push Hook" | "System Hook") => from_slice(json).map(GitHubPush::into_push),
        (Host::Bitbucket, "repo:push") => from_slice(json).map(BitbucketPush::into_push),
        (Host::BitbucketServer, "repo:refs_changed") => from_slice(json).map(ServerPush::into_push),
        (Host::BitbucketServer, "diagnostics:ping") => Ok(None),
        (Host::AzureDevOps, _) => from_slice(json).map(AzureEvent::into_push),
        _ => from_slice(json).map(|IgnoredAny| None),
    }
}

pub(super) fn is_azures(json: &[u8]) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Envelope {
        publisher_id: String,
    }
    from_slice(json).is_ok_and(|envelope: Envelope| envelope.publisher_id == "tfs")
}

/// Gogs, Gitea and GitLab follow GitHub closely.
#[derive(Deserialize)]
struct GitHubPush {
    #[serde(rename = "ref")]
    name: Option<String>,
    repository: Option<Repository>,
    project: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    #[serde(alias = "web_url")]
    html_url: Option<String>,
    #[serde(alias = "git_http_url")]
    clone_url: Option<String>,
    ssh_url: Option<String>,
    default_branch: Option<String>,
}

impl GitHubPush {
    fn into_push(self) -> Option<Push> {
        let repository = self.project.or(self.repository)?;
        let urls = [repository.html_url, repository.clone_url, repository.ssh_url].into_iter().flatten();
        Push::to_git(urls, [self.name?], repository.default_branch)
    }
}

#[derive(Deserialize)]
struct PackageEvent {
    action: String,
    package: Package,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    package_type: String,
    owner: Owner,
    package_version: Option<PackageVersion>,
}

#[derive(Deserialize)]
struct Owner {
    login: String,
}

#[derive(Deserialize)]
struct PackageVersion {
    container_metadata: Option<ContainerMetadata>,
}

#[derive(Deserialize)]
struct ContainerMetadata {
    tag: Option<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl PackageEvent {
    fn into_push(self) -> Option<Push> {
        let package = self.package;
        let tag = package.package_version?.container_metadata?.tag?.name;
        let counts =
            self.action == "published" && package.package_type.eq_ignore_ascii_case("container") && !tag.is_empty();
        counts.then(|| Push::to_registry(&format!("ghcr.io/{}/{}", package.owner.login, package.name), &tag))
    }
}

#[derive(Deserialize)]
struct Linked<T> {
    links: T,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

#[derive(Deserialize)]
struct BitbucketPush {
    repository: Linked<WebLinks>,
    push: BitbucketChanges,
}

#[derive(Deserialize)]
struct WebLinks {
    html: Link,
}

#[derive(Deserialize)]
struct BitbucketChanges {
    changes: Vec<BitbucketChange>,
}

#[derive(Deserialize)]
struct BitbucketChange {
    new: Option<Named>,
    old: Option<Named>,
}

impl BitbucketPush {
    fn into_push(self) -> Option<Push> {
        let names = self.push.changes.into_iter().filter_map(|change| Some(change.new.or(change.old)?.name));
        Push::to_git([self.repository.links.html.href], names, None)
    }
}

#[derive(Deserialize)]
struct ServerPush {
    repository: Linked<CloneLinks>,
    changes: Vec<ServerChange>,
}

#[derive(Deserialize)]
struct CloneLinks {
    clone: Vec<Link>,
}

#[derive(Deserialize)]
struct ServerChange {
    #[serde(rename = "ref")]
    changed: ServerRef,
}

#[derive(Deserialize)]
struct ServerRef {
    id: String,
}

impl ServerPush {
    fn into_push(self) -> Option<Push> {
        let urls = self.repository.links.clone.into_iter().map(|link| link.href);
        Push::to_git(urls, self.changes.into_iter().map(|change| change.changed.id), None)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AzureEvent {
    event_type: String,
    resource: AzureResource,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AzureResource {
    ref_updates: Option<Vec<Named>>,
    repository: Option<AzureRepository>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AzureRepository {
    remote_url: Option<String>,
    ssh_url: Option<String>,
    default_branch: Option<String>,
}

impl AzureEvent {
    fn into_push(self) -> Option<Push> {
        let repository = self.resource.repository.filter(|_| self.event_type == "git.push")?;
        let names = self.resource.ref_updates?.into_iter().map(|update| update.name);
        Push::to_git(
            [repository.remote_url, repository.ssh_url].into_iter().flatten(),
            names,
            repository.default_branch,
        )
    }
}
