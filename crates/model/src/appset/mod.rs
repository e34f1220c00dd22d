//! An ApplicationSet: a template of an Application, and the generators that fill it.

mod generators;
mod host_access;
mod pull_request;
mod scm_provider;
mod status;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::apply;

use crate::{AppSpec, IntOrString, Metadata, StringMap, is_empty};
pub use generators::*;
pub use host_access::*;
pub use pull_request::*;
pub use scm_provider::*;
pub use status::*;

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationSet {
    #[serde_with(skip_apply)]
    pub metadata: Metadata,
    #[serde_with(skip_apply)]
    pub spec: SetSpec,
    pub status: SetStatus,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetSpec {
    #[serde_with(skip_apply)]
    pub generators: Vec<Generator>,
    #[serde_with(skip_apply)]
    pub template: Template,
    /// Rendered as one text, then merged over the filled template.
    pub template_patch: Option<String>,
    pub go_template: bool,
    pub go_template_options: Vec<String>,
    pub sync_policy: Option<SetSyncPolicy>,
    pub strategy: Option<Strategy>,
    pub preserved_fields: Option<PreservedFields>,
    pub ignore_application_differences: Vec<IgnoreApplicationDifferences>,
    /// Has no effect: nested selectors always apply.
    pub apply_nested_selectors: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    pub metadata: TemplateMetadata,
    pub spec: AppSpec,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateMetadata {
    pub name: String,
    pub namespace: String,
    pub labels: StringMap,
    pub annotations: StringMap,
    pub finalizers: Vec<String>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetSyncPolicy {
    pub applications_sync: Option<ApplicationsSync>,
    pub preserve_resources_on_deletion: bool,
}

/// What a set may do to its Applications.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ApplicationsSync {
    CreateOnly,
    CreateUpdate,
    CreateDelete,
    Sync,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Strategy {
    /// `AllAtOnce` or `RollingSync`.
    #[serde(rename = "type")]
    pub kind: String,
    pub rolling_sync: Option<RollingSync>,
    /// `AllAtOnce` or `Reverse`.
    pub deletion_order: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollingSync {
    pub steps: Vec<RolloutStep>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStep {
    pub match_expressions: Vec<StepRequirement>,
    /// A count or a percentage. Absent is no limit.
    pub max_update: Option<IntOrString>,
}

/// Unlike a label selector's requirement, it may leave out any field.
#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepRequirement {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

/// Keys whose live values on an Application win over the template's.
#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreservedFields {
    pub annotations: Vec<String>,
    pub labels: Vec<String>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IgnoreApplicationDifferences {
    /// Empty for every Application of the set.
    pub name: String,
    pub json_pointers: Vec<String>,
    pub jq_path_expressions: Vec<String>,
}
