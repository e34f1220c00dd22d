//! The words of a request: resources, actions, and the names of objects.

use std::fmt;

use trueup_model::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Applications,
    ApplicationSets,
    Logs,
    Exec,
    Clusters,
    Projects,
    Repositories,
    WriteRepositories,
    Certificates,
    Accounts,
    GpgKeys,
    Extensions,
}

impl Resource {
    pub const ALL: [Self; 12] = [
        Self::Applications,
        Self::ApplicationSets,
        Self::Logs,
        Self::Exec,
        Self::Clusters,
        Self::Projects,
        Self::Repositories,
        Self::WriteRepositories,
        Self::Certificates,
        Self::Accounts,
        Self::GpgKeys,
        Self::Extensions,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Applications => "applications",
            Self::ApplicationSets => "applicationsets",
            Self::Logs => "logs",
            Self::Exec => "exec",
            Self::Clusters => "clusters",
            Self::Projects => "projects",
            Self::Repositories => "repositories",
            Self::WriteRepositories => "write-repositories",
            Self::Certificates => "certificates",
            Self::Accounts => "accounts",
            Self::GpgKeys => "gpgkeys",
            Self::Extensions => "extensions",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|resource| resource.name() == name)
    }

    /// Whether its objects are always named `project/name`.
    pub fn is_of_apps(self) -> bool {
        matches!(self, Self::Applications | Self::ApplicationSets | Self::Logs | Self::Exec)
    }

    /// Whether its objects can belong to a project.
    pub fn is_project_scoped(self) -> bool {
        self.is_of_apps() || matches!(self, Self::Clusters | Self::Repositories)
    }

    pub(super) fn project_in(self, object: &str) -> Option<&str> {
        match self {
            Self::Projects => Some(object),
            _ => object.split_once('/').map(|(project, _)| project).filter(|_| self.is_project_scoped()),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub mod action {
    pub const GET: &str = "get";
    pub const CREATE: &str = "create";
    pub const UPDATE: &str = "update";
    pub const DELETE: &str = "delete";
    pub const SYNC: &str = "sync";
    pub const OVERRIDE: &str = "override";
    pub const RUN: &str = "action";
    pub const INVOKE: &str = "invoke";
    pub const ALL: [&str; 8] = [GET, CREATE, UPDATE, DELETE, SYNC, OVERRIDE, RUN, INVOKE];

    /// Running a resource action, such as a Deployment's `restart`.
    pub fn run(group: &str, kind: &str, name: &str) -> String {
        format!("{RUN}/{group}/{kind}/{name}")
    }

    /// Updating or deleting one of an app's objects.
    pub fn on_object(verb: &str, group: &str, kind: &str, namespace: &str, name: &str) -> String {
        format!("{verb}/{group}/{kind}/{namespace}/{name}")
    }
}

/// The pieces of an app's name in a policy: `project/name`, or `project/namespace/name` outside the control namespace.
pub fn app_object<'a>(control_namespace: &str, project: &'a str, namespace: &'a str, name: &'a str) -> [&'a str; 5] {
    let project = if project.is_empty() { names::DEFAULT_PROJECT } else { project };
    if namespace.is_empty() || namespace == control_namespace {
        [project, "/", name, "", ""]
    } else {
        [project, "/", namespace, "/", name]
    }
}
