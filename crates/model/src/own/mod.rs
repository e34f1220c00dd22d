//! The annotations that trueup adds to Argo CD's.

mod hold;
mod options;

pub use hold::{Hold, HoldEnd};
pub use options::AppOptions;

use crate::{Settings, StringMap};

pub const HOLD_UNTIL: &str = "trueup.gitops/hold-until";
pub const HOLD_REASON: &str = "trueup.gitops/hold-reason";
pub const HOLD_BY: &str = "trueup.gitops/hold-by";
pub const HOLD: [&str; 3] = [HOLD_UNTIL, HOLD_REASON, HOLD_BY];
pub const STRICT: &str = "trueup.gitops/strict";
pub const DELETION_BRAKE: &str = "trueup.gitops/deletion-brake";
/// The id of the list of deletions that a person has released.
pub const APPROVED: &str = "trueup.gitops/deletion-approved";
/// How large the app was when the brake engaged.
pub const BRAKED_AT: &str = "trueup.gitops/braked-at";
pub const DEPENDS_ON: &str = "trueup.gitops/depends-on";
pub const PIN: &str = "trueup.gitops/pin";
/// Where the app's branches stood when it was pinned.
pub const PINNED_AT: &str = "trueup.gitops/pinned-at";
pub const SUPERSEDE: &str = "trueup.gitops/supersede";
pub const SYNC_TIMEOUT: &str = "trueup.gitops/sync-timeout";
/// The app's ApplicationSet starts its syncs.
pub const STAGED: &str = "trueup.gitops/staged";

/// The field managers under which an app and a set write what Git declares.
const DECLARING_MANAGERS: [&str; 2] = [crate::names::FIELD_MANAGER, "argocd-applicationset-controller"];

/// For an app or a set. A value that cannot be read leaves the brake on.
pub fn brake_is_on(annotations: &StringMap, settings: &Settings) -> bool {
    annotations.get(DELETION_BRAKE).map_or(settings.controller.deletion_brake, |text| switch(text) != Ok(false))
}

/// Whether an app or a set declares this annotation of a live object. Such a one is never rewritten or removed.
pub fn is_declared(object: &serde_json::Value, annotation: &str) -> bool {
    let (entries, step) = (object["metadata"]["managedFields"].as_array(), format!("f:{annotation}"));
    entries.into_iter().flatten().any(|entry| {
        DECLARING_MANAGERS.iter().any(|manager| entry["manager"] == *manager)
            && entry["fieldsV1"]["f:metadata"]["f:annotations"].get(&step).is_some()
    })
}

pub(crate) fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "on" => Ok(true),
        "false" | "off" => Ok(false),
        _ => Err("expected true or false, or on or off"),
    }
}
