//! What the controller reports about an Application.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::apply;
use trueup_object::ObjectKey;

use crate::{
    Destination, IgnoreDifferences, Initiator, OperationState, Source, SourceHydrator, Time, is_empty, plural,
};

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub sync: Option<SyncState>,
    pub health: AppHealth,
    pub resources: Vec<ResourceStatus>,
    pub conditions: Vec<Condition>,
    pub history: Vec<HistoryEntry>,
    pub operation_state: Option<OperationState>,
    pub reconciled_at: Option<Time>,
    pub observed_at: Option<Time>,
    pub summary: Summary,
    pub source_type: String,
    pub source_types: Vec<String>,
    pub resource_health_source: String,
    pub controller_namespace: String,
    pub source_hydrator: Option<Box<HydratorStatus>>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncState {
    #[serde_with(skip_apply)]
    pub status: SyncStatus,
    pub compared_to: Option<ComparedTo>,
    pub revision: String,
    pub revisions: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum SyncStatus {
    Synced,
    OutOfSync,
    /// Go clients create an Application with an empty status.
    #[default]
    #[serde(other)]
    Unknown,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparedTo {
    #[serde_with(skip_apply)]
    pub destination: Destination,
    pub source: Option<Source>,
    pub sources: Vec<Source>,
    pub ignore_differences: Vec<IgnoreDifferences>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum HealthStatus {
    Healthy,
    Suspended,
    Progressing,
    Missing,
    Degraded,
    #[default]
    #[serde(other)]
    Unknown,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    #[serde_with(skip_apply)]
    pub status: HealthStatus,
    pub message: String,
}

impl Health {
    pub fn new(status: HealthStatus, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppHealth {
    pub status: Option<HealthStatus>,
    pub message: String,
    pub last_transition_time: Option<Time>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceStatus {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// None for a hook.
    pub status: Option<SyncStatus>,
    pub health: Option<AppHealth>,
    pub hook: bool,
    pub requires_pruning: bool,
    pub requires_deletion_confirmation: bool,
    pub sync_wave: i64,
}

impl ResourceStatus {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.group, &self.kind, &self.namespace, &self.name)
    }
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// One of [`condition`]'s names, or another program's.
    #[serde_with(skip_apply)]
    #[serde(rename = "type")]
    pub kind: String,
    #[serde_with(skip_apply)]
    pub message: String,
    pub last_transition_time: Option<Time>,
}

impl Condition {
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), message: message.into(), last_transition_time: None }
    }
}

/// The types of condition that the controller sets.
pub mod condition {
    pub const COMPARISON_ERROR: &str = "ComparisonError";
    pub const INVALID_SPEC_ERROR: &str = "InvalidSpecError";
    pub const SYNC_ERROR: &str = "SyncError";
    pub const DELETION_ERROR: &str = "DeletionError";
    pub const UNKNOWN_ERROR: &str = "UnknownError";
    pub const SHARED_RESOURCE_WARNING: &str = "SharedResourceWarning";
    pub const REPEATED_RESOURCE_WARNING: &str = "RepeatedResourceWarning";
    pub const EXCLUDED_RESOURCE_WARNING: &str = "ExcludedResourceWarning";
    pub const ORPHANED_RESOURCE_WARNING: &str = "OrphanedResourceWarning";
    pub const MANIFEST_WARNING: &str = "ManifestWarning";
    pub const SETTING_WARNING: &str = "SettingWarning";
    pub const DRIFT_WARNING: &str = "DriftWarning";
    pub const FIGHT_WARNING: &str = "FightWarning";
    pub const DELETION_HELD_WARNING: &str = "DeletionHeldWarning";
    pub const HELD: &str = "Held";
    pub const WAITING: &str = "Waiting";
    pub const PINNED: &str = "Pinned";

    pub const ALL: [&str; 17] = [
        COMPARISON_ERROR,
        INVALID_SPEC_ERROR,
        SYNC_ERROR,
        DELETION_ERROR,
        UNKNOWN_ERROR,
        SHARED_RESOURCE_WARNING,
        REPEATED_RESOURCE_WARNING,
        EXCLUDED_RESOURCE_WARNING,
        ORPHANED_RESOURCE_WARNING,
        MANIFEST_WARNING,
        SETTING_WARNING,
        DRIFT_WARNING,
        FIGHT_WARNING,
        DELETION_HELD_WARNING,
        HELD,
        WAITING,
        PINNED,
    ];
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    #[serde_with(skip_apply)]
    pub id: i64,
    pub revision: String,
    pub revisions: Vec<String>,
    pub source: Option<Source>,
    pub sources: Vec<Source>,
    pub deploy_started_at: Option<Time>,
    #[serde_with(skip_apply)]
    pub deployed_at: Time,
    pub initiated_by: Initiator,
}

impl HistoryEntry {
    pub fn all_sources(&self) -> &[Source] {
        plural::sources(&self.source, &self.sources)
    }

    pub fn all_revisions(&self) -> &[String] {
        plural::revisions(&self.revision, &self.revisions)
    }
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(rename = "externalURLs")]
    pub external_urls: Vec<String>,
    pub images: Vec<String>,
    pub is_app_of_apps: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HydratorStatus {
    pub current_operation: Option<Hydration>,
    pub last_successful_operation: Option<Hydration>,
    pub last_compared_dry_revision: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hydration {
    pub phase: String,
    pub message: String,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    #[serde(rename = "drySHA")]
    pub dry_sha: String,
    #[serde(rename = "hydratedSHA")]
    pub hydrated_sha: String,
    pub source_hydrator: Option<Box<SourceHydrator>>,
}
