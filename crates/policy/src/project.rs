//! What a project lets its apps deploy: from where, to where, which kinds, as whom and when.

use std::iter;

use jiff::Timestamp;
use trueup_model::{
    AppSpec, ClusterEntry, ClusterKindRule, Destination, DestinationServiceAccount, KindRule, NamespacePatterns,
    OrphanedResources, Project, ProjectSpec,
    glob::{self, Glob},
    settings::GlobalProject,
    without_credentials,
};
use trueup_object::ObjectKey;

use crate::{
    Refusal, Trigger, WindowVerdict,
    patterns::{DestinationPatterns, SourcePatterns},
    window::{self, Window},
};

/// A destination cluster by both its names, whichever of them the app uses.
#[derive(Clone, Copy, Debug)]
pub struct Cluster<'a> {
    pub name: &'a str,
    pub server: &'a str,
}

/// An Application and where it deploys.
#[derive(Clone, Copy, Debug)]
pub struct Placement<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub cluster: Cluster<'a>,
    pub destination_namespace: &'a str,
}

/// What a project gains from other objects.
#[derive(Clone, Debug, Default)]
pub struct Additions<'a> {
    /// Those that [`global_project_names`] names.
    pub globals: Vec<&'a Project>,
    /// The URLs of the repository Secrets that are scoped to the project.
    pub repositories: Vec<&'a str>,
    /// The clusters that are scoped to the project.
    pub clusters: Vec<&'a ClusterEntry>,
}

/// A project with its additions, ready to be asked. Build it again when any of those changes.
#[derive(Clone, Debug)]
pub struct ProjectRules {
    name: String,
    sources: SourcePatterns,
    source_namespaces: NamespacePatterns,
    destinations: DestinationPatterns,
    /// The only servers allowed, with `permitOnlyProjectScopedClusters`.
    only_servers: Option<Vec<String>>,
    cluster_allow: Vec<ClusterKindRule>,
    cluster_deny: Vec<ClusterKindRule>,
    namespaced_allow: Option<Vec<KindRule>>,
    namespaced_deny: Vec<KindRule>,
    accounts: Vec<DestinationServiceAccount>,
    orphans: Option<OrphanedResources>,
    windows: Vec<Window>,
    warnings: Vec<String>,
}

/// The global projects whose selectors pick this project, or what is wrong with a selector.
pub fn global_project_names<'a>(project: &Project, settings: &'a [GlobalProject]) -> Result<Vec<&'a str>, String> {
    let mut names = Vec::new();
    for GlobalProject { project_name, label_selector } in settings {
        let unknown =
            |operator| format!("globalProjects: the selector of {project_name} has the unknown operator {operator:?}");
        if *project_name != project.metadata.name
            && label_selector.matches(&project.metadata.labels).map_err(unknown)?
        {
            names.push(project_name.as_str());
        }
    }
    Ok(names)
}

impl ProjectRules {
    pub fn new(project: &Project, additions: &Additions<'_>) -> Self {
        let own = &project.spec;
        let specs: Vec<_> = iter::once(own).chain(additions.globals.iter().map(|global| &global.spec)).collect();
        let repositories = specs.iter().flat_map(|spec| &spec.source_repos).map(String::as_str);
        let scoped: Vec<_> = additions.clusters.iter().flat_map(|cluster| scoped_destinations(cluster)).collect();
        let namespaced_allow = merged(&specs, |spec| spec.namespace_resource_whitelist.as_deref().unwrap_or_default());
        let mut rules = Self {
            name: project.metadata.name.clone(),
            sources: SourcePatterns::new(repositories.chain(additions.repositories.iter().copied())),
            source_namespaces: NamespacePatterns::new(own.source_namespaces.iter().map(String::as_str)),
            destinations: DestinationPatterns::new(specs.iter().flat_map(|spec| &spec.destinations).chain(&scoped)),
            only_servers: own
                .permit_only_project_scoped_clusters
                .then(|| additions.clusters.iter().map(|cluster| cluster.server.clone()).collect()),
            cluster_allow: merged(&specs, |spec| &spec.cluster_resource_whitelist),
            cluster_deny: merged(&specs, |spec| &spec.cluster_resource_blacklist),
            namespaced_allow: Some(namespaced_allow)
                .filter(|rules| !rules.is_empty() || own.namespace_resource_whitelist.is_some()),
            namespaced_deny: merged(&specs, |spec| &spec.namespace_resource_blacklist),
            accounts: merged(&specs, |spec| &spec.destination_service_accounts),
            orphans: own.orphaned_resources.clone(),
            windows: merged(&specs, |spec| &spec.sync_windows).into_iter().map(Window::new).collect(),
            warnings: Vec::new(),
        };
        rules.warnings = rules.unreadable();
        rules
    }

    /// Rules that cannot be read, for a condition on each of the project's apps.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether an app that lives there may use the project at all.
    pub fn check_home(&self, app: &Placement<'_>, control_namespace: &str) -> Result<(), Refusal> {
        if app.namespace == control_namespace || self.source_namespaces.matches(app.namespace) {
            return Ok(());
        }
        let (app, namespace) = (app.name.to_owned(), app.namespace.to_owned());
        Err(Refusal::AppNamespace { app, namespace, project: self.name.clone() })
    }

    pub fn check_app(&self, app: &Placement<'_>, spec: &AppSpec, control_namespace: &str) -> Vec<Refusal> {
        let project = || self.name.clone();
        if let Err(refusal) = self.check_home(app, control_namespace) {
            return vec![refusal];
        }
        let mut refusals: Vec<_> =
            spec.all_sources().iter().filter_map(|source| self.check_source(&source.repo_url).err()).collect();
        if !self.permits_destination(app.cluster, app.destination_namespace) {
            let cluster = if spec.destination.name.is_empty() { app.cluster.server } else { app.cluster.name };
            let (cluster, namespace) = (cluster.to_owned(), app.destination_namespace.to_owned());
            refusals.push(Refusal::Destination { cluster, namespace, project: project() });
        }
        refusals
    }

    /// For sources that are not in the spec, such as an operation's own or a chart's dependencies.
    pub fn check_source(&self, url: &str) -> Result<(), Refusal> {
        if self.sources.allow(url) {
            return Ok(());
        }
        Err(Refusal::Source { url: without_credentials(url), project: self.name.clone() })
    }

    pub fn check_resource(&self, key: &ObjectKey, cluster: Cluster<'_>) -> Result<(), Refusal> {
        if let Some(list) = self.list_against(key) {
            return Err(Refusal::Kind { key: Box::new(key.clone()), list, project: self.name.clone() });
        }
        if !key.namespace.is_empty() && !self.permits_destination(cluster, &key.namespace) {
            return Err(Refusal::Namespace { namespace: key.namespace.to_string(), project: self.name.clone() });
        }
        Ok(())
    }

    /// The user to impersonate, from the first entry that matches the app's destination.
    pub fn service_account(&self, app: &Placement<'_>) -> Result<String, Refusal> {
        let bad = |problem: String| Refusal::BadServiceAccount { problem, project: self.name.clone() };
        // Skipping an entry that cannot be read could hand the app a later one with more rights.
        let matches =
            |pattern: &str, text| Glob::new(pattern).map(|glob| glob.matches(text)).map_err(|e| bad(e.to_string()));
        for DestinationServiceAccount { server, namespace, default_service_account: account } in &self.accounts {
            if !(matches(server, app.cluster.server)? && matches(namespace, app.destination_namespace)?) {
                continue;
            }
            if account.trim().is_empty() || account.contains(['!', '*', '[', ']', '{', '}', '\\', '/']) {
                return Err(bad(format!("{account:?} is not the name of a ServiceAccount")));
            }
            let home = if app.destination_namespace.is_empty() { app.namespace } else { app.destination_namespace };
            let (home, name) = account.split_once(':').unwrap_or((home, account));
            return Ok(format!("system:serviceaccount:{home}:{name}"));
        }
        let (server, namespace) = (app.cluster.server.to_owned(), app.destination_namespace.to_owned());
        Err(Refusal::NoServiceAccount { server, namespace, project: self.name.clone() })
    }

    pub fn monitors_orphans(&self) -> bool {
        self.orphans.is_some()
    }

    /// Whether an object of the destination namespace that has no owner and belongs to no app counts as an orphan.
    pub fn may_be_orphan(&self, key: &ObjectKey, cluster: Cluster<'_>) -> bool {
        let Some(orphans) = &self.orphans else { return false };
        let made_by_kubernetes = matches!(
            (&*key.group, &*key.kind, &*key.namespace, &*key.name),
            ("", "ServiceAccount", _, "default")
                | ("", "ConfigMap", _, "kube-root-ca.crt")
                | ("", "Service", "default", "kubernetes")
        );
        let ignored = orphans.ignore.iter().any(|rule| {
            glob::matches(&rule.group, &key.group) && unset_or(&rule.kind, &key.kind) && unset_or(&rule.name, &key.name)
        });
        !made_by_kubernetes && !ignored && self.check_resource(key, cluster).is_ok()
    }

    /// The message of the app's `OrphanedResourceWarning`, if it should have one.
    pub fn orphan_warning(&self, count: usize) -> Option<String> {
        let warns = self.orphans.as_ref()?.warn == Some(true);
        (warns && count > 0).then(|| format!("Application has {count} orphaned resources"))
    }

    /// The windows that cover the app, each with whether it is active.
    pub fn windows_over(&self, app: &Placement<'_>, now: Timestamp) -> Vec<(&trueup_model::SyncWindow, bool)> {
        self.windows.iter().filter_map(|window| window.standing(app, now)).collect()
    }

    pub fn windows(&self, app: &Placement<'_>, trigger: Trigger, now: Timestamp) -> WindowVerdict {
        window::judge(&self.windows, app, trigger, now)
    }

    fn permits_destination(&self, cluster: Cluster<'_>, namespace: &str) -> bool {
        self.only_servers.as_ref().is_none_or(|servers| servers.iter().any(|server| server == cluster.server))
            && self.destinations.allow(cluster, namespace)
    }

    /// The name of the list that forbids the object's kind.
    fn list_against(&self, key: &ObjectKey) -> Option<&'static str> {
        let is_kind = |group: &str, kind: &str| glob::matches(kind, &key.kind) && glob::matches(group, &key.group);
        let names = |rule: &ClusterKindRule| is_kind(&rule.group, &rule.kind) && unset_or(&rule.name, &key.name);
        let covers = |rule: &KindRule| is_kind(&rule.group, &rule.kind);
        match key.namespace.is_empty() {
            true if self.cluster_deny.iter().any(names) => Some("clusterResourceBlacklist"),
            true => (!self.cluster_allow.iter().any(names)).then_some("clusterResourceWhitelist"),
            false if self.namespaced_deny.iter().any(covers) => Some("namespaceResourceBlacklist"),
            false => (!self.namespaced_allow.as_ref()?.iter().any(covers)).then_some("namespaceResourceWhitelist"),
        }
    }

    fn unreadable(&self) -> Vec<String> {
        let named = self.cluster_allow.iter().chain(&self.cluster_deny).flat_map(|r| [&r.group, &r.kind, &r.name]);
        let plain =
            self.namespaced_allow.iter().flatten().chain(&self.namespaced_deny).flat_map(|r| [&r.group, &r.kind]);
        let kinds = named.chain(plain).filter_map(|pattern| Glob::new(pattern).err());
        let problems = (self.sources.errors().map(|error| format!("sourceRepos: {error}")))
            .chain(self.destinations.errors().map(|error| format!("destinations: {error}")))
            .chain(self.source_namespaces.errors().iter().map(|error| format!("sourceNamespaces: {error}")))
            .chain(kinds.map(|error| format!("a list of kinds: {error}")))
            .chain(self.windows.iter().flat_map(Window::warnings));
        problems.map(|problem| format!("project {}: {problem}", self.name)).collect()
    }
}

fn merged<T: Clone>(specs: &[&ProjectSpec], list: impl Fn(&ProjectSpec) -> &[T]) -> Vec<T> {
    specs.iter().flat_map(|spec| list(spec)).cloned().collect()
}

fn scoped_destinations(cluster: &ClusterEntry) -> Vec<Destination> {
    let everywhere = ["*".to_owned()];
    let namespaces = if cluster.namespaces.is_empty() { &everywhere[..] } else { &cluster.namespaces };
    let to = |namespace: &String| Destination {
        server: cluster.server.clone(),
        name: String::new(),
        namespace: namespace.clone(),
    };
    namespaces.iter().map(to).collect()
}

fn unset_or(pattern: &str, text: &str) -> bool {
    pattern.is_empty() || glob::matches(pattern, text)
}
