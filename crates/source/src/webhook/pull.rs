//! An event about a pull request, and the repository that it belongs to.

use serde::{Deserialize, Serialize};
use serde_json::from_slice;

use super::Host;

/// What GitHub and Gitea call the changes that a generator can see. Reviews and comments are not among them.
const VISIBLE_ACTIONS: [&str; 10] = [
    "opened",
    "closed",
    "reopened",
    "edited",
    "synchronize",
    "synchronized",
    "labeled",
    "unlabeled",
    "label_updated",
    "label_cleared",
];

/// It leaves the host out: a host's own name for itself often differs from the one that we reach it by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullEvent {
    /// `owner/name`, and on GitLab also the project's number.
    repository: Vec<String>,
}

impl PullEvent {
    pub fn is_in(&self, repository: &str) -> bool {
        self.repository.iter().any(|name| name.eq_ignore_ascii_case(repository))
    }
}

pub(super) fn read(host: Host, event: &str, json: &[u8]) -> serde_json::Result<Option<PullEvent>> {
    let repository = match (host, event) {
        (Host::GitHub | Host::Gogs, "pull_request" | "pull_request_sync" | "pull_request_label") => github(json)?,
        (Host::GitLab, "Merge Request Hook" | "System Hook") => gitlab(json)?,
        (Host::Bitbucket, _) if event.starts_with("pullrequest:") && !event.contains("comment") => bitbucket(json)?,
        (Host::BitbucketServer, _) if event.starts_with("pr:") && !event.contains("comment") => bitbucket_server(json)?,
        (Host::AzureDevOps, _) => azure(json)?,
        _ => Vec::new(),
    };
    Ok((!repository.is_empty()).then_some(PullEvent { repository }))
}

fn github(json: &[u8]) -> serde_json::Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Payload {
        action: Option<String>,
        repository: Option<Repository>,
    }
    #[derive(Deserialize)]
    struct Repository {
        name: Option<String>,
        full_name: Option<String>,
        owner: Option<Owner>,
    }
    #[derive(Deserialize)]
    struct Owner {
        login: Option<String>,
    }
    let Payload { action, repository } = from_slice(json)?;
    let repository = repository.filter(|_| action.is_some_and(|action| VISIBLE_ACTIONS.contains(&action.as_str())));
    let name = repository.and_then(|it| it.full_name.or_else(|| Some(format!("{}/{}", it.owner?.login?, it.name?))));
    Ok(name.into_iter().collect())
}

fn gitlab(json: &[u8]) -> serde_json::Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Payload {
        project: Option<Project>,
        object_attributes: Option<Attributes>,
    }
    #[derive(Deserialize)]
    struct Project {
        path_with_namespace: Option<String>,
    }
    #[derive(Deserialize)]
    struct Attributes {
        target_project_id: Option<u64>,
    }
    let Payload { project, object_attributes } = from_slice(json)?;
    let Some(number) = object_attributes.and_then(|it| it.target_project_id) else { return Ok(Vec::new()) };
    Ok([number.to_string()].into_iter().chain(project.and_then(|it| it.path_with_namespace)).collect())
}

fn bitbucket(json: &[u8]) -> serde_json::Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Payload {
        repository: Repository,
    }
    #[derive(Deserialize)]
    struct Repository {
        full_name: String,
    }
    Ok(vec![from_slice::<Payload>(json)?.repository.full_name])
}

fn bitbucket_server(json: &[u8]) -> serde_json::Result<Vec<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Payload {
        pull_request: Pull,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Pull {
        to_ref: Target,
    }
    #[derive(Deserialize)]
    struct Target {
        repository: Repository,
    }
    #[derive(Deserialize)]
    struct Repository {
        slug: String,
        project: Project,
    }
    #[derive(Deserialize)]
    struct Project {
        key: String,
    }
    let Repository { slug, project } = from_slice::<Payload>(json)?.pull_request.to_ref.repository;
    Ok(vec![format!("{}/{slug}", project.key)])
}

fn azure(json: &[u8]) -> serde_json::Result<Vec<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Kind {
        event_type: String,
    }
    #[derive(Deserialize)]
    struct Payload {
        resource: Pull,
    }
    #[derive(Deserialize)]
    struct Pull {
        repository: Repository,
    }
    #[derive(Deserialize)]
    struct Repository {
        name: String,
        project: Project,
    }
    #[derive(Deserialize)]
    struct Project {
        name: String,
    }
    if !from_slice::<Kind>(json)?.event_type.starts_with("git.pullrequest.") {
        return Ok(Vec::new());
    }
    let Repository { name, project } = from_slice::<Payload>(json)?.resource.repository;
    Ok(vec![format!("{}/{name}", project.name)])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_host_names_the_repository_of_a_pull_request() {
        let owned = json!({"name": "shop", "owner": {"login": "Acme"}});
        let merge =
            json!({"object_attributes": {"target_project_id": 7}, "project": {"path_with_namespace": "acme/shop"}});
        let target = json!({"toRef": {"repository": {"slug": "shop", "project": {"key": "ACME"}}}});
        let resource = json!({"repository": {"name": "shop", "project": {"name": "acme"}}});
        for (host, event, payload, counts) in [
            (Host::GitHub, "pull_request", json!({"action": "opened", "repository": owned}), true),
            (Host::GitHub, "pull_request", json!({"action": "assigned", "repository": owned}), false),
            (Host::Gogs, "pull_request", json!({"action": "label_updated", "repository": owned}), true),
            (Host::GitLab, "Merge Request Hook", merge, true),
            (Host::GitLab, "System Hook", json!({"event_name": "user_create"}), false),
            (Host::Bitbucket, "pullrequest:fulfilled", json!({"repository": {"full_name": "acme/shop"}}), true),
            (Host::BitbucketServer, "pr:from_ref_updated", json!({"pullRequest": target}), true),
            (Host::BitbucketServer, "pr:comment:added", json!({"pullRequest": target}), false),
            (Host::AzureDevOps, "", json!({"eventType": "git.pullrequest.updated", "resource": resource}), true),
            (Host::AzureDevOps, "", json!({"eventType": "build.complete", "resource": {}}), false),
        ] {
            let pull = read(host, event, payload.to_string().as_bytes()).unwrap();
            let places = pull.map(|pull| (pull.is_in("acme/shop"), pull.is_in("acme/bank")));
            assert_eq!(places, counts.then_some((true, false)), "{host:?} {event}");
        }
    }
}
