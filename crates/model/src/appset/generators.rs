//! The generators of a set, apart from those that ask a Git host's API.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::apply;

use super::{PullRequestGenerator, ScmProviderGenerator, Template};
use crate::{LabelSelector, StringMap, is_empty};

/// An entry in a set's `generators`.
#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Generator {
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub basic: BasicGenerator,
    pub matrix: Option<MatrixGenerator>,
    pub merge: Option<MergeGenerator>,
}

/// An entry in a matrix's or a merge's `generators`. A CRD's schema cannot recurse, so the API server does not check
/// the next level, and it stays JSON here: a fault in it must not make the whole set unreadable.
#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NestedGenerator {
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub basic: BasicGenerator,
    pub matrix: Option<Value>,
    pub merge: Option<Value>,
}

/// What an entry may hold at any depth.
#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BasicGenerator {
    pub list: Option<ListGenerator>,
    pub clusters: Option<ClusterGenerator>,
    pub git: Option<GitGenerator>,
    pub scm_provider: Option<Box<ScmProviderGenerator>>,
    pub pull_request: Option<Box<PullRequestGenerator>>,
    pub cluster_decision_resource: Option<ClusterDecisionGenerator>,
    pub plugin: Option<PluginGenerator>,
    /// Filters the results by their flattened parameters.
    pub selector: Option<LabelSelector>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MatrixGenerator {
    #[serde_with(skip_apply)]
    pub generators: Vec<NestedGenerator>,
    pub template: Option<Box<Template>>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MergeGenerator {
    #[serde_with(skip_apply)]
    pub generators: Vec<NestedGenerator>,
    #[serde_with(skip_apply)]
    pub merge_keys: Vec<String>,
    pub template: Option<Box<Template>>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListGenerator {
    pub elements: Vec<Value>,
    pub elements_yaml: String,
    pub template: Option<Box<Template>>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterGenerator {
    pub selector: LabelSelector,
    /// One result that lists the clusters, in place of a result for each.
    pub flat_list: bool,
    pub values: StringMap,
    pub template: Option<Box<Template>>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitGenerator {
    #[serde_with(skip_apply)]
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    #[serde_with(skip_apply)]
    pub revision: String,
    pub directories: Vec<GitPath>,
    /// Ignored if there are `directories`.
    pub files: Vec<GitPath>,
    pub path_param_prefix: String,
    pub requeue_after_seconds: Option<i64>,
    pub values: StringMap,
    pub template: Option<Box<Template>>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitPath {
    #[serde_with(skip_apply)]
    pub path: String,
    pub exclude: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterDecisionGenerator {
    #[serde_with(skip_apply)]
    pub config_map_ref: String,
    pub name: String,
    pub label_selector: LabelSelector,
    pub requeue_after_seconds: Option<i64>,
    pub values: StringMap,
    pub template: Option<Box<Template>>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginGenerator {
    #[serde_with(skip_apply)]
    pub config_map_ref: PluginConfigMap,
    pub input: PluginInput,
    pub requeue_after_seconds: Option<i64>,
    pub values: StringMap,
    pub template: Option<Box<Template>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginConfigMap {
    pub name: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginInput {
    pub parameters: BTreeMap<String, Value>,
}
