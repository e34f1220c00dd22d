//! Repositories, each kept in a Secret.

mod browse;
mod fields;
mod templates;

use std::time::Duration;

use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use trueup_login::{Resource::Repositories, action};
use trueup_model::{Access, CredentialObjects, Credentials, SecretData};
use trueup_object::Digest;
use trueup_source::SourceKind;

use self::fields::{identity, shown_repository, shown_url};
use super::{
    canonical,
    connections::{self, Attempt},
    secrets::{self, Entries, policy_object},
};
use crate::{ApiError, Call, Calls, Json, Reply};

const CHECKS_AT_ONCE: usize = 16;
/// A list does not wait longer for repositories that hang.
const LIST_PATIENCE: Duration = Duration::from_secs(15);

pub(crate) fn register(calls: &mut Calls) {
    calls.unary("repository.RepositoryService/ListRepositories", list);
    calls.unary("repository.RepositoryService/Get", get);
    calls.unary("repository.RepositoryService/CreateRepository", create);
    calls.unary("repository.RepositoryService/UpdateRepository", update);
    calls.unary("repository.RepositoryService/DeleteRepository", delete);
    calls.unary("repository.RepositoryService/ValidateAccess", validate);
    // The names that older clients use.
    calls.unary("repository.RepositoryService/List", list);
    calls.unary("repository.RepositoryService/Create", create);
    calls.unary("repository.RepositoryService/Update", update);
    calls.unary("repository.RepositoryService/Delete", delete);
    browse::register(calls);
    templates::register(calls);
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Query {
    repo: String,
    app_project: String,
    force_refresh: bool,
}

#[derive(Deserialize)]
struct Write {
    repo: Value,
    #[serde(default)]
    upsert: bool,
}

/// A Secret's name and data.
type Registered = (String, SecretData);

fn object_of(data: &SecretData) -> String {
    policy_object(data.text("project"), data.text("url"))
}

fn registered(call: &Call, url: &str) -> Vec<Registered> {
    meant_by(url, &call.config().credentials.repositories)
}

/// Those with this URL in any spelling, and first those that have it as it is written or shown.
fn meant_by(url: &str, all: &[Registered]) -> Vec<Registered> {
    let wanted = identity(url);
    let mut same: Vec<_> = all.iter().filter(|(_, data)| identity(data.text("url")) == wanted).cloned().collect();
    same.sort_by_cached_key(|(_, data)| (data.text("url") != url, shown_url(data) != url));
    same
}

fn registered_in(call: &Call, url: &str, project: &str) -> Option<Registered> {
    registered(call, url).into_iter().find(|(_, data)| data.text("project") == project)
}

/// The project need not be named if the caller sees the URL only once.
fn find(call: &Call, query: &Query) -> Result<Registered, ApiError> {
    let mut visible = registered(call, &query.repo);
    visible.retain(|(_, data)| call.caller.may(Repositories, action::GET, &object_of(data)));
    let is_only = visible.len() == 1 && query.app_project.is_empty();
    let has_several = visible.len() > 1 && query.app_project.is_empty();
    visible.into_iter().find(|(_, data)| is_only || data.text("project") == query.app_project).ok_or_else(|| {
        match has_several {
            true => ApiError::invalid("several projects have this repository; name one with appProject"),
            false => ApiError::denied(),
        }
    })
}

pub(super) fn scoped_to(call: &Call, project: &str) -> Vec<Value> {
    let config = call.config();
    let scoped = config.credentials.repositories.iter().filter(|(_, data)| data.text("project") == project);
    scoped.map(|(_, data)| shown_repository(data)).collect()
}

/// One repository, with what a template adds to it.
struct Connection {
    url: String,
    kind: SourceKind,
    access: Access,
    inherits: bool,
}

impl Connection {
    fn of(call: &Call, registered: &Registered) -> Self {
        let (url, project) = (registered.1.text("url"), registered.1.text("project"));
        let access = |templates| {
            let objects = CredentialObjects { repositories: vec![registered.clone()], templates, ..Default::default() };
            Credentials::new(&objects).access(url, project)
        };
        let (own, completed) = (access(Vec::new()), access(call.config().credentials.templates.clone()));
        let kind = match registered.1.text("type") {
            _ if url.starts_with("oci://") => SourceKind::Image,
            "helm" => SourceKind::Chart,
            _ => SourceKind::Git,
        };
        Self {
            url: url.to_owned(),
            kind,
            inherits: completed.has_credentials() && !own.has_credentials(),
            access: completed,
        }
    }

    fn key(&self) -> Digest {
        Digest::of(&(&self.url, self.kind == SourceKind::Chart, &self.access))
    }

    async fn attempt(&self, call: &Call) -> Attempt {
        let checked = call.api.engine.sources().check_access(&self.url, self.kind, self.access.clone()).await;
        let outcome =
            checked.map(|()| String::new()).map_err(|error| format!("Unable to connect to repository: {error}"));
        call.api.connections.note(self.key(), outcome)
    }
}

async fn shown_with_state(call: &Call, registered: Registered, force_refresh: bool, deadline: Instant) -> Value {
    let (connection, mut shown) = (Connection::of(call, &registered), shown_repository(&registered.1));
    let recent =
        call.api.connections.recent(connection.key(), call.config().settings.server.connection_status_lifetime);
    let attempt = match recent.filter(|_| !force_refresh) {
        None if Instant::now() < deadline => timeout_at(deadline, connection.attempt(call)).await.ok(),
        recent => recent,
    };
    shown["connectionState"] =
        attempt.map_or_else(|| connections::unknown("It has not answered yet."), |it| it.state());
    if connection.inherits {
        shown["inheritedCreds"] = true.into();
    }
    shown
}

async fn list(call: Call, query: Query) -> Reply {
    let mut visible = call.config().credentials.repositories.clone();
    visible.retain(|(_, data)| call.caller.may(Repositories, action::GET, &object_of(data)));
    visible.sort_by_cached_key(|(_, data)| (data.text("project").to_owned(), data.text("url").to_owned()));
    let deadline = Instant::now() + LIST_PATIENCE;
    let shown = visible.into_iter().map(|it| shown_with_state(&call, it, query.force_refresh, deadline));
    let items: Vec<Value> = stream::iter(shown.collect::<Vec<_>>()).buffered(CHECKS_AT_ONCE).collect().await;
    Ok(json!({"metadata": {}, "items": items}).into())
}

async fn get(call: Call, query: Query) -> Reply {
    Ok(shown_with_state(&call, find(&call, &query)?, query.force_refresh, Instant::now() + LIST_PATIENCE).await.into())
}

/// The entries of a repository on which the caller may use `verb`.
fn permitted(call: &Call, verb: &str, repository: &Value) -> Result<Entries, ApiError> {
    let entries = fields::entries(repository);
    if !call.caller.may(Repositories, verb, &policy_object(&entries["project"], &entries["url"])) {
        return Err(ApiError::denied());
    }
    let reroutes = ["proxy", "insecure", "insecureIgnoreHostKey", "insecureOCIForceHttp"]
        .iter()
        .any(|key| !matches!(&*entries[key], "" | "false"));
    let borrows = || Connection::of(call, &(String::new(), fields::data(&entries))).inherits;
    if reroutes && !call.caller.may(Repositories, verb, &entries["url"]) && borrows() {
        return Err(ApiError::invalid(
            "a project's repository that uses a credential template cannot set a proxy or turn off checks",
        ));
    }
    match (entries["url"].trim(), entries["type"].as_str()) {
        ("", _) => Err(ApiError::invalid("must specify URL")),
        (_, "git" | "helm" | "oci") => Ok(entries),
        _ => Err(ApiError::invalid("type must be git, helm or oci")),
    }
}

async fn check(call: &Call, entries: &Entries) -> Result<(), ApiError> {
    let connection = Connection::of(call, &("(not yet stored)".to_owned(), fields::data(entries)));
    connection.attempt(call).await.outcome.map(drop).map_err(ApiError::invalid)
}

async fn validate(call: Call, query: Value) -> Reply {
    check(&call, &permitted(&call, action::CREATE, &canonical("Repository", query)?)?).await?;
    Json::empty()
}

async fn create(call: Call, Write { repo, upsert }: Write) -> Reply {
    let entries = permitted(&call, action::CREATE, &repo)?;
    let (data, url, project) = (fields::data(&entries), &entries["url"], &entries["project"]);
    // As in Argo CD, a project's own repository is stored unchecked.
    if project.is_empty() {
        check(&call, &entries).await?;
    }
    match registered_in(&call, url, project) {
        None => {
            let (fill, deed) =
                (|secret: &mut _| secrets::put(secret, &entries), format!("added repository {}", shown_url(&data)));
            secrets::add(&call, "repository", (identity(url), project), fill, &deed).await?;
        }
        Some((_, existing)) if fields::is_same(&existing, &entries) => {}
        Some((name, existing)) => {
            secrets::require_upsert(&call, upsert, "repository", (Repositories, &object_of(&existing)))?;
            replace(&call, &name, &entries).await?;
        }
    }
    Ok(shown_repository(&data).into())
}

async fn update(call: Call, Write { repo, .. }: Write) -> Reply {
    let entries = permitted(&call, action::UPDATE, &repo)?;
    let in_project = |project: &str| registered_in(&call, &entries["url"], project);
    let found = in_project(&entries["project"]).or_else(|| in_project(""));
    let (name, _) = found
        .filter(|(_, data)| call.caller.may(Repositories, action::UPDATE, &object_of(data)))
        .ok_or_else(ApiError::denied)?;
    replace(&call, &name, &entries).await?;
    Ok(shown_repository(&fields::data(&entries)).into())
}

async fn replace(call: &Call, name: &str, entries: &Entries) -> Result<(), ApiError> {
    let deed = format!("updated repository {}", shown_url(&fields::data(entries)));
    secrets::change(call, name, |secret| secrets::put(secret, entries), &deed).await
}

async fn delete(call: Call, query: Query) -> Reply {
    let (name, data) = find(&call, &query)?;
    if !call.caller.may(Repositories, action::DELETE, &object_of(&data)) {
        return Err(ApiError::denied());
    }
    secrets::remove(&call, &name, &format!("removed repository {}", shown_url(&data))).await?;
    Json::empty()
}
