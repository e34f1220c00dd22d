//! `role:readonly` and `role:admin`. Unlike Argo CD's, they hold whatever `policy.matchMode` is.

use trueup_model::settings::ADMIN;

use super::{
    Resource,
    action::{CREATE, DELETE, GET, OVERRIDE, SYNC, UPDATE},
    rules::{Permission, Rules},
};

const READER: &str = "role:readonly";
const WRITER: &str = "role:admin";

pub(super) fn rules() -> Rules {
    let mut rules = Rules::default();
    for resource in Resource::ALL {
        let objects = if resource.is_of_apps() { "*/*" } else { "*" };
        if !matches!(resource, Resource::Exec | Resource::Extensions) {
            rules.add(READER, Permission::allow(resource, GET, objects));
        }
        for action in writes(resource) {
            rules.add(WRITER, Permission::allow(resource, action, objects));
        }
    }
    rules.bind(WRITER, READER);
    rules.bind(ADMIN, WRITER);
    rules
}

fn writes(resource: Resource) -> &'static [&'static str] {
    match resource {
        Resource::Applications => &[CREATE, UPDATE, DELETE, SYNC, OVERRIDE, "update/*", "delete/*", "action/*"],
        Resource::Exec => &[CREATE],
        Resource::Accounts => &[UPDATE],
        Resource::GpgKeys => &[CREATE, DELETE],
        Resource::Logs | Resource::Extensions => &[],
        Resource::ApplicationSets
        | Resource::Clusters
        | Resource::Projects
        | Resource::Repositories
        | Resource::WriteRepositories
        | Resource::Certificates => &[CREATE, UPDATE, DELETE],
    }
}
