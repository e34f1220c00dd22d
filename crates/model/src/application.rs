//! What an Application asks for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::apply;

use crate::{
    Directory, Helm, Kustomize, Metadata, Operation, Plugin, Source, Status, StringMap, is_empty,
    names::DEFAULT_PROJECT, plural,
};

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Application {
    #[serde_with(skip_apply)]
    pub metadata: Metadata,
    #[serde_with(skip_apply)]
    pub spec: AppSpec,
    pub operation: Option<Operation>,
    pub status: Status,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppSpec {
    #[serde_with(skip_apply)]
    pub project: String,
    #[serde_with(skip_apply)]
    pub destination: Destination,
    pub source: Option<Source>,
    pub sources: Vec<Source>,
    pub source_hydrator: Option<Box<SourceHydrator>>,
    pub sync_policy: Option<SyncPolicy>,
    pub ignore_differences: Vec<IgnoreDifferences>,
    pub info: Vec<Info>,
    pub revision_history_limit: Option<i64>,
}

impl AppSpec {
    pub fn project_name(&self) -> &str {
        if self.project.is_empty() { DEFAULT_PROJECT } else { &self.project }
    }

    /// Whether status and operations use the plural fields (`sources`, `revisions`), even for a list of one.
    pub fn has_multiple_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    /// `sources` wins over `source`.
    pub fn all_sources(&self) -> &[Source] {
        plural::sources(&self.source, &self.sources)
    }

    /// The automation policy, if it is present and enabled.
    pub fn automated(&self) -> Option<&Automated> {
        self.sync_policy.as_ref()?.automated.as_ref().filter(|automated| automated.enabled != Some(false))
    }

    pub fn sync_options(&self) -> &[String] {
        self.sync_policy.as_ref().map_or(&[], |policy| &policy.sync_options)
    }

    pub fn managed_namespace_metadata(&self) -> Option<&NamespaceMetadata> {
        self.sync_policy.as_ref()?.managed_namespace_metadata.as_ref()
    }
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    pub server: String,
    pub name: String,
    pub namespace: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncPolicy {
    pub automated: Option<Automated>,
    pub sync_options: Vec<String>,
    pub retry: Option<Retry>,
    pub managed_namespace_metadata: Option<NamespaceMetadata>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Automated {
    pub enabled: Option<bool>,
    pub prune: Option<bool>,
    pub self_heal: Option<bool>,
    pub allow_empty: Option<bool>,
}

impl Automated {
    pub fn prunes(&self) -> bool {
        self.prune == Some(true)
    }

    pub fn heals(&self) -> bool {
        self.self_heal == Some(true)
    }

    pub fn allows_empty(&self) -> bool {
        self.allow_empty == Some(true)
    }
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retry {
    /// Negative for no limit.
    pub limit: i64,
    pub backoff: Option<Backoff>,
    /// Each retry takes the newest revision.
    pub refresh: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backoff {
    pub duration: String,
    pub factor: Option<i64>,
    pub max_duration: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceMetadata {
    pub labels: StringMap,
    pub annotations: StringMap,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IgnoreDifferences {
    pub group: String,
    #[serde_with(skip_apply)]
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub json_pointers: Vec<String>,
    pub jq_path_expressions: Vec<String>,
    pub managed_fields_managers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Info {
    pub name: String,
    pub value: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceHydrator {
    #[serde_with(skip_apply)]
    pub dry_source: DrySource,
    #[serde_with(skip_apply)]
    pub sync_source: HydratedSource,
    pub hydrate_to: Option<HydrateTo>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DrySource {
    #[serde_with(skip_apply)]
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    #[serde_with(skip_apply)]
    pub target_revision: String,
    #[serde_with(skip_apply)]
    pub path: String,
    pub helm: Option<Helm>,
    pub kustomize: Option<Kustomize>,
    pub directory: Option<Directory>,
    pub plugin: Option<Plugin>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HydratedSource {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    #[serde_with(skip_apply)]
    pub target_branch: String,
    #[serde_with(skip_apply)]
    pub path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HydrateTo {
    pub target_branch: String,
}
