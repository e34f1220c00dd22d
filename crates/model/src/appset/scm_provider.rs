//! The generator with a result for each repository, or branch, of an organisation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::apply;

use super::{BasicAuthRef, BearerTokenRef, ConfigMapKeyRef, SecretKeyRef, Template};
use crate::{StringMap, is_empty};

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScmProviderGenerator {
    pub github: Option<GitHubRepos>,
    pub gitlab: Option<GitLabRepos>,
    pub gitea: Option<GiteaRepos>,
    pub bitbucket: Option<BitbucketRepos>,
    pub bitbucket_server: Option<BitbucketServerRepos>,
    #[serde(rename = "azureDevOps")]
    pub azure_devops: Option<AzureDevOpsRepos>,
    pub aws_code_commit: Option<CodeCommitRepos>,
    pub filters: Vec<RepositoryFilter>,
    pub clone_protocol: String,
    pub requeue_after_seconds: Option<i64>,
    pub values: StringMap,
    pub template: Option<Box<Template>>,
}

/// Tests, all of which must pass. Those named `…_match` are regular expressions.
#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryFilter {
    pub repository_match: Option<String>,
    pub branch_match: Option<String>,
    pub label_match: Option<String>,
    pub paths_exist: Vec<String>,
    pub paths_do_not_exist: Vec<String>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitHubRepos {
    #[serde_with(skip_apply)]
    pub organization: String,
    pub api: String,
    pub token_ref: Option<SecretKeyRef>,
    pub app_secret_name: String,
    pub all_branches: bool,
    pub exclude_archived_repos: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitLabRepos {
    #[serde_with(skip_apply)]
    pub group: String,
    pub api: String,
    pub token_ref: Option<SecretKeyRef>,
    pub ca_ref: Option<ConfigMapKeyRef>,
    pub insecure: bool,
    pub all_branches: bool,
    pub include_subgroups: bool,
    /// Absent means true.
    pub include_shared_projects: Option<bool>,
    pub include_archived_repos: bool,
    pub topic: String,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GiteaRepos {
    #[serde_with(skip_apply)]
    pub owner: String,
    #[serde_with(skip_apply)]
    pub api: String,
    pub token_ref: Option<SecretKeyRef>,
    pub insecure: bool,
    pub all_branches: bool,
    pub exclude_archived_repos: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BitbucketRepos {
    #[serde_with(skip_apply)]
    pub owner: String,
    #[serde_with(skip_apply)]
    pub user: String,
    #[serde_with(skip_apply)]
    pub app_password_ref: SecretKeyRef,
    pub all_branches: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BitbucketServerRepos {
    #[serde_with(skip_apply)]
    pub project: String,
    #[serde_with(skip_apply)]
    pub api: String,
    pub basic_auth: Option<BasicAuthRef>,
    pub bearer_token: Option<BearerTokenRef>,
    pub ca_ref: Option<ConfigMapKeyRef>,
    pub insecure: bool,
    pub all_branches: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AzureDevOpsRepos {
    #[serde_with(skip_apply)]
    pub organization: String,
    #[serde_with(skip_apply)]
    pub team_project: String,
    #[serde_with(skip_apply)]
    pub access_token_ref: SecretKeyRef,
    pub api: String,
    pub all_branches: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CodeCommitRepos {
    pub region: String,
    pub role: String,
    pub tag_filters: Vec<TagFilter>,
    pub all_branches: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TagFilter {
    #[serde_with(skip_apply)]
    pub key: String,
    pub value: String,
}
