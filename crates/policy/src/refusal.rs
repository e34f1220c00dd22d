//! Why an app, or one of its objects, may not be deployed. The wording is Argo CD's where alerts are known to match it.

use trueup_object::ObjectKey;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{field} {problem}")]
    Spec { field: String, problem: &'static str },
    #[error("application repo {url} is not permitted in project '{project}' (see its sourceRepos)")]
    Source { url: String, project: String },
    #[error(
        "application destination server '{cluster}' and namespace '{namespace}' do not match any of the allowed \
         destinations in project '{project}'"
    )]
    Destination { cluster: String, namespace: String, project: String },
    #[error(
        "application '{app}' in namespace '{namespace}' is not permitted to use project '{project}' \
         (see its sourceNamespaces)"
    )]
    AppNamespace { app: String, namespace: String, project: String },
    #[error("resource {}:{} is not permitted in project {project} (see its {list})", key.group, key.kind)]
    Kind { key: Box<ObjectKey>, list: &'static str, project: String },
    #[error("namespace {namespace} is not permitted in project '{project}' (see its destinations)")]
    Namespace { namespace: String, project: String },
    #[error(
        "no matching service account found for destination server {server} and namespace {namespace} in the \
         destinationServiceAccounts of project '{project}'"
    )]
    NoServiceAccount { server: String, namespace: String, project: String },
    #[error("destinationServiceAccounts of project '{project}': {problem}")]
    BadServiceAccount { problem: String, project: String },
}
