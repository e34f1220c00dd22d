//! The configuration in the form that passes consult, built once for each change to it.

use std::{collections::HashMap, sync::Arc};

use trueup_model::{ClusterEntry, Credentials, Destination, Project, Settings, names};
use trueup_object::Digest;
use trueup_policy::{Additions, ProjectRules, global_project_names};
use trueup_store::Config;

use crate::Services;

pub(crate) struct World {
    pub(crate) config: Arc<Config>,
    tenants: HashMap<String, Result<Arc<Tenant>, String>>,
    pub(crate) clusters: Vec<Arc<ClusterEntry>>,
    pub(crate) paused_clusters: Vec<Arc<ClusterEntry>>,
}

/// A project with what global projects and scoped Secrets add to it.
pub(crate) struct Tenant {
    pub(crate) rules: ProjectRules,
    pub(crate) project: Arc<Project>,
    pub(crate) digest: Digest,
}

impl World {
    /// Also hands the configuration to the services, so that no pass sees a newer one than they do.
    pub(crate) fn establish(config: Arc<Config>, services: &Services) -> Self {
        services.sources.configure(config.settings.clone(), Arc::new(Credentials::new(&config.credentials)));
        services.renderer.configure(config.settings.clone());
        let mut clusters = config.clusters.clone();
        if !clusters.iter().any(|cluster| cluster.server == names::IN_CLUSTER_SERVER) {
            clusters.push(Arc::new(ClusterEntry::in_cluster()));
        }
        let tenants = config.projects.iter().map(|(name, project)| {
            let tenant = project.clone().and_then(|project| Tenant::new(&project, &config));
            (
                name.clone(),
                tenant.map(Arc::new).map_err(|problem| format!("project '{name}' cannot be used: {problem}")),
            )
        });
        let paused_clusters = clusters.iter().filter(|cluster| cluster.hold.is_some()).cloned().collect();
        Self { tenants: tenants.collect(), clusters, paused_clusters, config }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.config.settings
    }

    pub(crate) fn tenant(&self, project: &str) -> Result<Arc<Tenant>, String> {
        let missing = || Err(format!("Application referencing project {project} which does not exist"));
        self.tenants.get(project).cloned().unwrap_or_else(missing)
    }

    /// None if no cluster has that name or URL.
    pub(crate) fn cluster(&self, destination: &Destination) -> Option<Result<Arc<ClusterEntry>, String>> {
        let (server, name) = (destination.server.trim_end_matches('/'), &destination.name);
        let is_meant = |cluster: &&Arc<ClusterEntry>| {
            if server.is_empty() { cluster.name == *name } else { cluster.server == server }
        };
        let mut found = self.clusters.iter().filter(is_meant);
        let first = found.next()?;
        Some(match found.find(|other| other.server != first.server) {
            Some(other) => Err(format!("both {} and {} are named {name}", first.server, other.server)),
            None if first.server == names::IN_CLUSTER_SERVER && !self.settings().controller.in_cluster_enabled => {
                Err(format!("cluster {} is disabled by cluster.inClusterEnabled", first.server))
            }
            None => Ok(first.clone()),
        })
    }
}

impl Tenant {
    fn new(project: &Arc<Project>, config: &Config) -> Result<Self, String> {
        let name = project.metadata.name.as_str();
        let additions = additions(project, config, |global| {
            tracing::warn!(project = name, global, "globalProjects names a project that does not exist");
        })?;
        let globals: Vec<_> = additions.globals.iter().map(|global| &global.spec).collect();
        let digest = Digest::of(&(&project.spec, globals, &additions.repositories));
        Ok(Self { rules: ProjectRules::new(project, &additions), project: project.clone(), digest })
    }
}

/// The rules that the project's apps are held to.
pub fn project_rules(project: &Project, config: &Config) -> Result<ProjectRules, String> {
    Ok(ProjectRules::new(project, &additions(project, config, |_| {})?))
}

/// A global project may deny something, so one that cannot be read is an error.
fn additions<'a>(project: &Project, config: &'a Config, on_absent: impl Fn(&str)) -> Result<Additions<'a>, String> {
    let name = project.metadata.name.as_str();
    let selectors = config.settings.controller.global_projects.as_ref().map_err(ToString::to_string)?;
    let mut additions = Additions::default();
    for global in global_project_names(project, selectors)? {
        match config.projects.get(global) {
            Some(Ok(global)) => additions.globals.push(global),
            Some(Err(problem)) => return Err(format!("its global project '{global}': {problem}")),
            None => on_absent(global),
        }
    }
    let scoped = config.credentials.repositories.iter().filter(|(_, data)| data.text("project") == name);
    additions.repositories = scoped.map(|(_, data)| data.text("url")).collect();
    additions.clusters = config.clusters.iter().filter(|cluster| cluster.project == name).map(|c| &**c).collect();
    Ok(additions)
}

#[cfg(test)]
mod tests {
    use trueup_model::settings::SettingObjects;

    use super::*;

    #[test]
    fn a_global_project_that_cannot_be_read_is_not_passed_over() {
        for (name, operator, is_usable) in [
            ("sound", "DoesNotExist", true),
            ("absent", "DoesNotExist", true),
            ("broken", "DoesNotExist", false),
            ("sound", "Is", false),
            ("sound", "[", false),
        ] {
            let selector = format!("{{matchExpressions: [{{key: tier, operator: {operator}}}]}}");
            let mut objects = SettingObjects::default();
            objects.cm.insert("globalProjects".into(), format!("[{{projectName: {name}, labelSelector: {selector}}}]"));
            let mut config = Config { settings: Arc::new(Settings::read(&objects)), ..Config::default() };
            config.projects.insert("sound".into(), Ok(Arc::default()));
            config.projects.insert("broken".into(), Err("unreadable".into()));
            assert_eq!(project_rules(&Project::default(), &config).is_ok(), is_usable, "{name} {operator}");
        }
    }
}
