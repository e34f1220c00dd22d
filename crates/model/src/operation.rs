//! A request to sync, and how far it has come.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::apply;
use trueup_object::ObjectKey;

use crate::{Info, NamespaceMetadata, Retry, Source, Time, is_empty, plural};

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub sync: Option<SyncOperation>,
    pub initiated_by: Initiator,
    pub retry: Retry,
    pub info: Vec<Info>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Initiator {
    pub username: String,
    pub automated: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncOperation {
    pub revision: String,
    pub revisions: Vec<String>,
    pub source: Option<Source>,
    pub sources: Vec<Source>,
    pub prune: bool,
    pub dry_run: bool,
    pub sync_strategy: Option<SyncStrategy>,
    /// If not empty, only these objects are synced.
    pub resources: Vec<SyncResource>,
    /// Objects to sync in place of those that the sources render.
    pub manifests: Vec<String>,
    pub sync_options: Vec<String>,
    pub auto_heal_attempts_count: i64,
}

impl SyncOperation {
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
pub struct SyncStrategy {
    pub apply: Option<StrategyOptions>,
    pub hook: Option<StrategyOptions>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StrategyOptions {
    pub force: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncResource {
    pub group: String,
    #[serde_with(skip_apply)]
    pub kind: String,
    #[serde_with(skip_apply)]
    pub name: String,
    pub namespace: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperationState {
    #[serde_with(skip_apply)]
    pub operation: Operation,
    #[serde_with(skip_apply)]
    pub phase: Phase,
    pub message: String,
    pub sync_result: Option<SyncResult>,
    #[serde_with(skip_apply)]
    pub started_at: Time,
    pub finished_at: Option<Time>,
    pub retry_count: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Running,
    Terminating,
    Succeeded,
    Failed,
    Error,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Running | Self::Terminating)
    }
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncResult {
    pub resources: Vec<ResourceResult>,
    #[serde_with(skip_apply)]
    pub revision: String,
    pub revisions: Vec<String>,
    pub source: Option<Source>,
    pub sources: Vec<Source>,
    pub managed_namespace_metadata: Option<NamespaceMetadata>,
}

impl SyncResult {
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
pub struct ResourceResult {
    #[serde_with(skip_apply)]
    pub group: String,
    #[serde_with(skip_apply)]
    pub version: String,
    #[serde_with(skip_apply)]
    pub kind: String,
    #[serde_with(skip_apply)]
    pub namespace: String,
    #[serde_with(skip_apply)]
    pub name: String,
    pub status: Option<ResultCode>,
    pub message: String,
    pub hook_type: Option<HookType>,
    /// The state of the task, whether or not it is a hook.
    pub hook_phase: Option<Phase>,
    pub sync_phase: Option<SyncPhase>,
    pub images: Vec<String>,
}

impl ResourceResult {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.group, &self.kind, &self.namespace, &self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ResultCode {
    Synced,
    SyncFailed,
    Pruned,
    PruneSkipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum HookType {
    PreSync,
    Sync,
    PostSync,
    SyncFail,
    Skip,
    PreDelete,
    PostDelete,
}

/// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum SyncPhase {
    PreSync,
    Sync,
    PostSync,
    SyncFail,
}
