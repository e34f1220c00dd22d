//! How a hook is named, and marked as belonging to one run.

use std::num::NonZeroU64;

use serde_json::Value;
use trueup_model::{HookType, SyncPhase, Time, names::HOOK_FINALIZER};
use trueup_object::{ObjectExt, ObjectKey};

use crate::Item;

const OPERATION_ANNOTATION: &str = "trueup.gitops/operation";
const FORMAT_PREFIX: &str = "v1-";

/// One phase of one attempt of a sync, or of a deletion. It tells a hook that was created just before a crash from one
/// that an earlier sync left behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperationId(NonZeroU64);

impl OperationId {
    pub(crate) fn new(started: Time, attempt: i64, hook: HookType) -> Self {
        let (second, attempt) = (started.timestamp().as_second().unsigned_abs(), attempt.unsigned_abs() & 0xf_ffff);
        Self(NonZeroU64::MIN.saturating_add(second << 24 | attempt << 4 | position(hook)))
    }

    /// Whether one attempt has stamped both hooks.
    pub fn made_both(one: &Value, other: &Value) -> bool {
        one.annotation(OPERATION_ANNOTATION).is_some_and(|id| other.annotation(OPERATION_ANNOTATION) == Some(id))
    }

    pub(crate) fn of(object: &Value) -> Option<Self> {
        let Some(written) = object.annotation(OPERATION_ANNOTATION) else { return Self::of_argo_cds(object) };
        NonZeroU64::new(u64::from_str_radix(written.strip_prefix(FORMAT_PREFIX)?, 16).ok()?).map(Self)
    }

    /// Argo CD marks a hook with its finalizer alone, so the time of its creation stands in. No phase is `Skip`.
    fn of_argo_cds(object: &Value) -> Option<Self> {
        if !has_hook_finalizer(object) {
            return None;
        }
        let created: jiff::Timestamp = object.text_at(&["metadata", "creationTimestamp"]).parse().ok()?;
        Some(Self::new(created.into(), 0, HookType::Skip))
    }

    pub(crate) fn is_argo_cds_since(self, started: Time) -> bool {
        let earliest = Self::new(started, 0, HookType::Skip).0.get();
        self.0.get().checked_sub(earliest).is_some_and(|later| later % (1 << 24) == 0)
    }

    /// Gives a hook's body its name, this id and the finalizer that holds it until its result is stored.
    pub fn stamp(self, body: &mut Value, name: &str) {
        body.set_annotation(OPERATION_ANNOTATION, &format!("{FORMAT_PREFIX}{:x}", self.0));
        let mut finalizers = body.list_at(&["metadata", "finalizers"]).to_vec();
        if !has_hook_finalizer(body) {
            finalizers.push(HOOK_FINALIZER.into());
        }
        let metadata = body.map_at_mut(&["metadata"]);
        metadata.insert("name".to_owned(), name.into());
        metadata.insert("finalizers".to_owned(), finalizers.into());
    }
}

pub(crate) fn has_hook_finalizer(object: &Value) -> bool {
    object.list_at(&["metadata", "finalizers"]).iter().any(|finalizer| finalizer == HOOK_FINALIZER)
}

/// Stored as part of an [`OperationId`], so these numbers must stay.
pub(crate) fn position(hook: HookType) -> u64 {
    match hook {
        HookType::PreSync => 0,
        HookType::Sync => 1,
        HookType::PostSync => 2,
        HookType::SyncFail => 3,
        HookType::PreDelete => 4,
        HookType::PostDelete => 5,
        HookType::Skip => 6,
    }
}

pub(crate) fn hook_type(phase: SyncPhase) -> HookType {
    match phase {
        SyncPhase::PreSync => HookType::PreSync,
        SyncPhase::Sync => HookType::Sync,
        SyncPhase::PostSync => HookType::PostSync,
        SyncPhase::SyncFail => HookType::SyncFail,
    }
}

/// A nameless hook gets the name that Argo CD would give it, so that either program can resume the other's sync.
pub(crate) fn hook_key(item: &Item, revision: &str, hook: HookType, started: Time) -> ObjectKey {
    if !item.key.name.is_empty() {
        return item.key.clone();
    }
    let prefix = item.target.as_ref().and_then(|target| target.generate_name.as_deref()).unwrap_or_default();
    // An image digest or a chart version may hold characters that a name cannot.
    let fit = |character: char| if character.is_ascii_alphanumeric() || character == '.' { character } else { '-' };
    let revision: String = revision.chars().take(7).map(fit).collect();
    let suffix = format!("{revision}-{hook:?}-{}", started.timestamp().as_second()).to_lowercase();
    ObjectKey { name: format!("{prefix}{suffix}").into(), ..item.key.clone() }
}
