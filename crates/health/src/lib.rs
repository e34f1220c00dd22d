//! Says how an object is doing: Kubernetes' own kinds by code, operators' kinds by the tables in `rules/`.
//!
//! Invariants:
//! - A verdict depends on the object alone, not on the time, so it can be kept until the object changes.
//! - Any JSON value gets an answer. A field that is absent or of the wrong type reads as empty.
//! - A kind with no check has no health, unless the generic check is asked for.

mod builtin;
mod custom;
mod status;
mod table;

use serde_json::Value;
use trueup_model::{Health, HealthStatus, names};
use trueup_object::ObjectExt;

type Check = fn(&Value) -> Health;

/// The object's health, or `None` if it has none. It must have its `apiVersion` and `kind`.
///
/// With `generic_fallback`, a kind that has no check is judged by its `Ready` condition and `observedGeneration`.
pub fn assess(object: &Value, generic_fallback: bool) -> Option<Health> {
    let (group, kind) = (object.group(), object.kind());
    pending_deletion(object)
        .or_else(|| coded_check(group, kind).map(|check| check(object)))
        .or_else(|| table::rules_for(group, kind).map(|rules| rules.judge(object)))
        .or_else(|| generic_fallback.then(|| custom::generic(object)).flatten())
}

/// Progressing for an object of any kind that is being deleted.
///
/// A hook that the hook finalizer holds is not: it is held so that its outcome can still be read.
pub fn pending_deletion(object: &Value) -> Option<Health> {
    let is_held_hook = || object.list_at(&["metadata", "finalizers"]).iter().any(|name| name == names::HOOK_FINALIZER);
    (object.at(&["metadata", "deletionTimestamp"]).is_string() && !is_held_hook())
        .then(|| Health::new(HealthStatus::Progressing, "Pending deletion"))
}

fn coded_check(group: &str, kind: &str) -> Option<Check> {
    builtin::check(group, kind).or_else(|| custom::check(group, kind))
}
