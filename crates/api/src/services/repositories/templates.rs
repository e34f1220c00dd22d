//! Credentials for every repository under a URL prefix.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use trueup_login::{Resource::Repositories, action};

use super::{
    Registered,
    fields::{self, identity, shown_template, shown_url},
    object_of, permitted,
};
use crate::{
    ApiError, Call, Calls, Json, Reply,
    services::secrets::{self, Entries},
};

pub(super) fn register(calls: &mut Calls) {
    calls.unary("repocreds.RepoCredsService/ListRepositoryCredentials", list);
    calls.unary("repocreds.RepoCredsService/CreateRepositoryCredentials", create);
    calls.unary("repocreds.RepoCredsService/UpdateRepositoryCredentials", update);
    calls.unary("repocreds.RepoCredsService/DeleteRepositoryCredentials", delete);
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    url: String,
}

#[derive(Deserialize)]
struct Write {
    creds: Value,
    #[serde(default)]
    upsert: bool,
}

/// The one with exactly this prefix; a shared one before a project's.
fn find(call: &Call, url: &str) -> Option<Registered> {
    let same = super::meant_by(url, &call.config().credentials.templates);
    same.into_iter().min_by_key(|(_, data)| !data.text("project").is_empty())
}

fn existing(call: &Call, verb: &str, url: &str) -> Result<Registered, ApiError> {
    let found = find(call, url);
    let object = found.as_ref().map_or_else(|| url.to_owned(), |(_, data)| object_of(data));
    if !call.caller.may(Repositories, verb, url) || !call.caller.may(Repositories, verb, &object) {
        return Err(ApiError::denied());
    }
    found.ok_or_else(|| ApiError::not_found("no credentials have this URL"))
}

async fn list(call: Call, _: IgnoredAny) -> Reply {
    let config = call.config();
    let templates = config.credentials.templates.iter().map(|(_, data)| data);
    let visible = templates.filter(|data| call.caller.may(Repositories, action::GET, &object_of(data)));
    Ok(json!({"metadata": {}, "items": visible.map(shown_template).collect::<Value>()}).into())
}

/// The message has no project, so a template keeps the one that its Secret names.
fn entries(call: &Call, verb: &str, creds: &Value) -> Result<Entries, ApiError> {
    let mut entries = permitted(call, verb, creds)?;
    entries.remove("project");
    Ok(entries)
}

async fn create(call: Call, Write { creds, upsert }: Write) -> Reply {
    let entries = entries(&call, action::CREATE, &creds)?;
    let url = shown_url(&fields::data(&entries));
    match find(&call, &url).filter(|(_, data)| data.text("project").is_empty()) {
        None => {
            let fill = |secret: &mut _| secrets::put(secret, &entries);
            secrets::add(&call, "repo-creds", identity(&url), fill, &format!("added credentials for {url}")).await?;
        }
        Some((_, data)) if fields::is_same(&data, &entries) => {}
        Some(_) => {
            secrets::require_upsert(&call, upsert, "repository credentials", (Repositories, &url))?;
            return update(call, Write { creds, upsert }).await;
        }
    }
    Ok(json!({"url": url}).into())
}

async fn update(call: Call, Write { creds, .. }: Write) -> Reply {
    let entries = entries(&call, action::UPDATE, &creds)?;
    let ((name, _), url) = (existing(&call, action::UPDATE, &entries["url"])?, shown_url(&fields::data(&entries)));
    secrets::change(&call, &name, |secret| secrets::put(secret, &entries), &format!("updated credentials for {url}"))
        .await?;
    Ok(json!({"url": url}).into())
}

async fn delete(call: Call, Query { url }: Query) -> Reply {
    let (name, data) = existing(&call, action::DELETE, &url)?;
    secrets::remove(&call, &name, &format!("removed credentials for {}", shown_url(&data))).await?;
    Json::empty()
}
