//! The handlers, one module for each service of the schema.

mod account;
mod application_sets;
mod applications;
mod certificates;
mod clusters;
mod config_maps;
mod connections;
mod drift;
mod events;
mod gpg_keys;
mod notifications;
mod overview;
mod preview;
mod projects;
mod queue;
mod repositories;
mod role_tokens;
mod secrets;
mod session;
mod settings;

pub(crate) use connections::Connections;
use serde::Deserialize;
use serde_json::{Value, json};
use trueup_model::{Metadata, selector};
use trueup_object::ObjectExt;
use trueup_schema::Message;

use crate::{ApiError, Call, Calls};

pub(crate) fn all() -> Calls {
    let mut calls = Calls::default();
    account::register(&mut calls);
    application_sets::register(&mut calls);
    applications::register(&mut calls);
    certificates::register(&mut calls);
    clusters::register(&mut calls);
    drift::register(&mut calls);
    gpg_keys::register(&mut calls);
    overview::register(&mut calls);
    notifications::register(&mut calls);
    preview::register(&mut calls);
    projects::register(&mut calls);
    repositories::register(&mut calls);
    role_tokens::register(&mut calls);
    session::register(&mut calls);
    settings::register(&mut calls);
    calls
}

/// The value as the schema's `message` has it: without empty fields, and without any that it lacks.
fn canonical(message: &str, value: Value) -> Result<Value, ApiError> {
    let message = Message::named(message).ok_or_else(|| ApiError::internal(format!("the schema has no {message}")))?;
    Ok(message.conform(value)?.message)
}

/// What counts of the app or set in a request: its name, its spec, and these `parts` of its metadata.
fn taken_from(call: &Call, given: &Value, parts: &[&str]) -> Result<Value, ApiError> {
    let key = call.key(given.namespace(), given.name());
    if key.name.is_empty() {
        return Err(ApiError::invalid("metadata.name: resource name may not be empty"));
    }
    let mut object = json!({"metadata": {"name": &*key.name, "namespace": &*key.namespace}, "spec": given["spec"]});
    for &name in parts {
        let part = given["metadata"].get(name).map(|part| (name.to_owned(), part.clone()));
        object.map_at_mut(&["metadata"]).extend(part);
    }
    Ok(object)
}

/// Of an object that the cluster gave us.
fn metadata_of(object: &Value) -> Metadata {
    Metadata::deserialize(&object["metadata"]).unwrap_or_default()
}
