//! What is reported about an ApplicationSet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::apply;

use crate::{AppHealth, ResourceStatus, Time, is_empty};

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetStatus {
    pub conditions: Vec<SetCondition>,
    pub health: AppHealth,
    /// Only under RollingSync.
    pub application_status: Vec<RolloutEntry>,
    /// The set's Applications. The list is capped, and `resources_count` is not.
    pub resources: Vec<ResourceStatus>,
    pub resources_count: i64,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetCondition {
    #[serde_with(skip_apply)]
    #[serde(rename = "type")]
    pub kind: String,
    /// `True`, `False` or `Unknown`.
    #[serde_with(skip_apply)]
    pub status: String,
    #[serde_with(skip_apply)]
    pub reason: String,
    #[serde_with(skip_apply)]
    pub message: String,
    pub last_transition_time: Option<Time>,
}

/// How far one Application has come in a rollout.
#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutEntry {
    #[serde_with(skip_apply)]
    pub application: String,
    /// `Waiting`, `Pending`, `Progressing` or `Healthy`.
    #[serde_with(skip_apply)]
    pub status: String,
    /// Counted from 1, or `-1` if no step selects the Application.
    #[serde_with(skip_apply)]
    pub step: String,
    #[serde_with(skip_apply)]
    pub message: String,
    #[serde_with(skip_apply)]
    pub target_revisions: Vec<String>,
    pub last_transition_time: Option<Time>,
}
