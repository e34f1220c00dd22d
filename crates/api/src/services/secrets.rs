//! The Secrets that register repositories, credentials and clusters.

use std::{collections::BTreeMap, hash::Hash};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use trueup_cluster::Resource;
use trueup_login::action;
use trueup_model::{Metadata, names};
use trueup_object::{Digest, ObjectExt};

use super::metadata_of;
use crate::{ApiError, Call, Change};

/// Marks a Secret that the API made. No other is ever deleted.
pub(super) const MANAGED_BY: (&str, &str) = ("managed-by", "argocd.argoproj.io");

/// The values to store under some keys. An empty one removes its key.
pub(super) type Entries = BTreeMap<&'static str, String>;

/// How policies name a repository or a cluster.
pub(super) fn policy_object(project: &str, url: &str) -> String {
    if project.is_empty() { url.to_owned() } else { format!("{project}/{url}") }
}

/// A creation that finds something else in its place needs `upsert`, and the right to update.
pub(super) fn require_upsert(
    call: &Call,
    upsert: bool,
    what: &str,
    (resource, object): (trueup_login::Resource, &str),
) -> Result<(), ApiError> {
    if !upsert {
        return Err(ApiError::invalid(format!("existing {what} spec is different; use upsert flag to force update")));
    }
    // The object is a stored URL, which may hold a password, so the refusal does not name it.
    if call.caller.may(resource, action::UPDATE, object) { Ok(()) } else { Err(ApiError::denied()) }
}

pub(super) fn put(secret: &mut Value, entries: &Entries) {
    let data = secret.map_at_mut(&["data"]);
    for (key, value) in entries {
        match value.as_str() {
            "" => data.remove(*key),
            value => data.insert((*key).to_owned(), BASE64_STANDARD.encode(value).into()),
        };
    }
}

/// The name follows from `identity`, so that of two requests to add the same thing only one succeeds.
pub(super) async fn add(
    call: &Call,
    secret_type: &str,
    identity: impl Hash,
    fill: impl FnOnce(&mut Value),
    deed: &str,
) -> Result<(), ApiError> {
    let mut secret = json!({"metadata": {"name": format!("{secret_type}-{}", Digest::of(&identity).bucket(u32::MAX))}});
    fill(&mut secret);
    secret.set_label(names::SECRET_TYPE, secret_type);
    secret.set_annotation(MANAGED_BY.0, MANAGED_BY.1);
    let stored = call.store().add(&Resource::SECRETS, secret).await?;
    audit(call, &metadata_of(&stored), Change::Created, deed);
    Ok(())
}

pub(super) async fn change(
    call: &Call,
    name: &str,
    mut edit: impl FnMut(&mut Value),
    deed: &str,
) -> Result<(), ApiError> {
    let edit = |secret: &mut Value| {
        edit(secret);
        Ok::<_, ApiError>(())
    };
    let ((), stored) = call.store().modify(&Resource::SECRETS, name, edit).await?;
    audit(call, &metadata_of(&stored), Change::Updated, deed);
    Ok(())
}

/// A Secret that somebody else made only loses its label.
pub(super) async fn remove(call: &Call, name: &str, deed: &str) -> Result<(), ApiError> {
    let Some(secret) = call.store().fetch(&Resource::SECRETS, name).await? else { return Ok(()) };
    let metadata = metadata_of(&secret);
    if secret.annotation(MANAGED_BY.0) == Some(MANAGED_BY.1) {
        call.store().delete(&Resource::SECRETS, &metadata).await?;
    } else {
        let unlabel = |secret: &mut Value| {
            Ok::<_, ApiError>(secret.map_at_mut(&["metadata", "labels"]).remove(names::SECRET_TYPE))
        };
        call.store().modify(&Resource::SECRETS, name, unlabel).await?;
        call.store().outgrown(&Resource::SECRETS, &metadata).await;
    }
    audit(call, &metadata, Change::Deleted, deed);
    Ok(())
}

fn audit(call: &Call, secret: &Metadata, change: Change, deed: &str) {
    call.audit(trueup_store::About::of(&Resource::SECRETS, secret), change, deed);
}
