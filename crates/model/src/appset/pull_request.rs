//! The generator with a result for each open pull request of a repository.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::apply;

use super::{BasicAuthRef, BearerTokenRef, ConfigMapKeyRef, SecretKeyRef, Template};
use crate::{StringMap, is_empty};

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestGenerator {
    pub github: Option<GitHubPulls>,
    pub gitlab: Option<GitLabPulls>,
    pub gitea: Option<GiteaPulls>,
    pub bitbucket: Option<BitbucketPulls>,
    pub bitbucket_server: Option<BitbucketServerPulls>,
    #[serde(rename = "azuredevops")]
    pub azure_devops: Option<AzureDevOpsPulls>,
    pub filters: Vec<PullRequestFilter>,
    /// A missing repository gives no results, and so deletes the set's Applications.
    pub continue_on_repo_not_found_error: bool,
    pub requeue_after_seconds: Option<i64>,
    pub values: StringMap,
    pub template: Option<Box<Template>>,
}

/// Regular expressions, all of which must match.
#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestFilter {
    pub branch_match: Option<String>,
    pub target_branch_match: Option<String>,
    pub title_match: Option<String>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitHubPulls {
    #[serde_with(skip_apply)]
    pub owner: String,
    #[serde_with(skip_apply)]
    pub repo: String,
    pub api: String,
    pub token_ref: Option<SecretKeyRef>,
    pub app_secret_name: String,
    pub labels: Vec<String>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitLabPulls {
    #[serde_with(skip_apply)]
    pub project: String,
    pub api: String,
    pub token_ref: Option<SecretKeyRef>,
    pub ca_ref: Option<ConfigMapKeyRef>,
    pub insecure: bool,
    pub pull_request_state: String,
    pub labels: Vec<String>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GiteaPulls {
    #[serde_with(skip_apply)]
    pub owner: String,
    #[serde_with(skip_apply)]
    pub repo: String,
    #[serde_with(skip_apply)]
    pub api: String,
    pub token_ref: Option<SecretKeyRef>,
    pub insecure: bool,
    pub labels: Vec<String>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BitbucketPulls {
    #[serde_with(skip_apply)]
    pub owner: String,
    #[serde_with(skip_apply)]
    pub repo: String,
    pub api: String,
    pub basic_auth: Option<BasicAuthRef>,
    pub bearer_token: Option<BearerTokenRef>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BitbucketServerPulls {
    #[serde_with(skip_apply)]
    pub project: String,
    #[serde_with(skip_apply)]
    pub repo: String,
    #[serde_with(skip_apply)]
    pub api: String,
    pub basic_auth: Option<BasicAuthRef>,
    pub bearer_token: Option<BearerTokenRef>,
    pub ca_ref: Option<ConfigMapKeyRef>,
    pub insecure: bool,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AzureDevOpsPulls {
    #[serde_with(skip_apply)]
    pub organization: String,
    #[serde_with(skip_apply)]
    pub project: String,
    #[serde_with(skip_apply)]
    pub repo: String,
    pub api: String,
    pub token_ref: Option<SecretKeyRef>,
    pub labels: Vec<String>,
}
