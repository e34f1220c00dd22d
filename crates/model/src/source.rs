//! Where manifests come from, and the options of each tool.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::apply;

use crate::{StringMap, is_empty};

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    #[serde_with(skip_apply)]
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    pub path: String,
    pub target_revision: String,
    pub chart: String,
    #[serde(rename = "ref")]
    pub ref_name: String,
    pub name: String,
    pub tag_prefix: String,
    pub helm: Option<Box<Helm>>,
    pub kustomize: Option<Box<Kustomize>>,
    pub directory: Option<Box<Directory>>,
    pub plugin: Option<Box<Plugin>>,
}

impl Source {
    /// Argo CD removes empty `helm`, `kustomize` and `directory` blocks from a spec before it renders.
    pub fn normalised(&self) -> Self {
        Self {
            helm: self.helm.clone().filter(|block| !is_empty(block)),
            kustomize: self.kustomize.clone().filter(|block| !is_empty(block)),
            directory: self.directory.clone().filter(|block| !is_empty(block)),
            ..self.clone()
        }
    }
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Helm {
    pub release_name: String,
    pub namespace: String,
    pub version: String,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub value_files: Vec<String>,
    pub ignore_missing_value_files: bool,
    pub values: String,
    #[schemars(with = "Option<serde_json::Map<String, Value>>")]
    pub values_object: Option<Value>,
    pub parameters: Vec<HelmParameter>,
    pub file_parameters: Vec<HelmFileParameter>,
    pub pass_credentials: bool,
    pub skip_crds: bool,
    pub skip_tests: bool,
    pub skip_schema_validation: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmParameter {
    pub name: String,
    pub value: String,
    pub force_string: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmFileParameter {
    pub name: String,
    pub path: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kustomize {
    pub version: String,
    pub name_prefix: String,
    pub name_suffix: String,
    pub namespace: String,
    pub images: Vec<String>,
    pub replicas: Vec<KustomizeReplica>,
    pub common_labels: StringMap,
    pub force_common_labels: bool,
    pub label_without_selector: bool,
    pub label_include_templates: bool,
    pub common_annotations: StringMap,
    pub force_common_annotations: bool,
    pub common_annotations_envsubst: bool,
    pub patches: Vec<KustomizePatch>,
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    pub kube_version: String,
    pub api_versions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizeReplica {
    pub name: String,
    pub count: IntOrString,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum IntOrString {
    Int(i64),
    String(String),
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizePatch {
    pub path: String,
    pub patch: String,
    pub target: Option<KustomizeSelector>,
    pub options: BTreeMap<String, bool>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizeSelector {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub label_selector: String,
    pub annotation_selector: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Directory {
    pub recurse: bool,
    pub include: String,
    pub exclude: String,
    pub jsonnet: Jsonnet,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Jsonnet {
    pub ext_vars: Vec<JsonnetVariable>,
    pub tlas: Vec<JsonnetVariable>,
    pub libs: Vec<String>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JsonnetVariable {
    #[serde_with(skip_apply)]
    pub name: String,
    #[serde_with(skip_apply)]
    pub value: String,
    pub code: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plugin {
    pub name: String,
    pub env: Vec<PluginVariable>,
    pub parameters: Vec<PluginParameter>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginVariable {
    pub name: String,
    pub value: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginParameter {
    pub name: String,
    pub string: Option<String>,
    pub map: Option<StringMap>,
    pub array: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SourceType {
    Directory,
    Helm,
    Kustomize,
    Plugin,
}

impl SourceType {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Directory, Self::Helm, Self::Kustomize, Self::Plugin].into_iter().find(|kind| kind.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Directory => "Directory",
            Self::Helm => "Helm",
            Self::Kustomize => "Kustomize",
            Self::Plugin => "Plugin",
        }
    }
}
