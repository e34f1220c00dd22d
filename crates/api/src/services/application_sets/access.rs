//! Finds the set that a request names.

use std::sync::Arc;

use serde::Deserialize;
use trueup_cluster::Resource as Kind;
use trueup_login::{Caller, Resource, action};
use trueup_model::AppKey;
use trueup_store::{About, StoredSet};

use super::draft;
use crate::{ApiError, Call};

const SETS: &Kind = &Kind::APPLICATION_SETS;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SetRef {
    pub(crate) name: String,
    pub(crate) appset_namespace: String,
}

impl SetRef {
    pub(crate) async fn open(&self, call: &Call, action: &str) -> Result<Arc<StoredSet>, ApiError> {
        let key = call.key(&self.appset_namespace, &self.name);
        match call.store().reload_set(&key).await {
            Some(set) if may(&call.caller, action, &set) => Ok(set),
            None if may_know_of_absence(call, &key) => {
                Err(ApiError::not_found(format!("applicationsets.argoproj.io {:?} not found", self.name)))
            }
            _ => Err(ApiError::denied()),
        }
    }
}

/// `argocd appset create` has to hear that a name is free. Whoever may create a set of that name could find out by
/// trying, and whoever may read it in every project by listing.
fn may_know_of_absence(call: &Call, key: &AppKey) -> bool {
    let (config, caller) = (call.config(), &call.caller);
    let may = |action, project: &str| {
        caller.may(Resource::ApplicationSets, action, &caller.app_object(project, &key.namespace, &key.name))
    };
    let projects = || config.projects.keys().map(String::as_str).chain(["*"]);
    projects().any(|project| may(action::CREATE, project)) || projects().all(|project| may(action::GET, project))
}

/// A change takes the right in every project that the set puts apps into.
pub(super) fn may(caller: &Caller, verb: &str, set: &StoredSet) -> bool {
    let may_in = |project: &str| {
        caller.may(Resource::ApplicationSets, verb, &caller.app_object(project, &set.key.namespace, &set.key.name))
    };
    if verb == action::GET { may_in(set.project()) } else { draft::projects(set).into_iter().all(may_in) }
}

pub(crate) fn about(set: &StoredSet) -> About<'_> {
    About::of(SETS, &set.metadata)
}
