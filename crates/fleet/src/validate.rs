//! Checks generated apps against each other, and against the projects and clusters that exist.

use std::collections::{BTreeMap, HashSet};

use trueup_appset::Generated;
use trueup_model::{Destination, names, without_credentials};
use trueup_store::Config;

/// The name and the URL of every cluster, the local one included.
pub(crate) fn destinations(config: &Config) -> impl Iterator<Item = (&str, &str)> {
    let has_local = config.clusters.iter().any(|cluster| cluster.server == names::IN_CLUSTER_SERVER);
    let local = (!has_local).then_some((names::IN_CLUSTER_NAME, names::IN_CLUSTER_SERVER));
    config.clusters.iter().map(|cluster| (cluster.name.as_str(), cluster.server.as_str())).chain(local)
}

/// The apps that are neither written nor deleted, by name, and why.
pub fn invalid_apps<'a>(apps: impl IntoIterator<Item = &'a Generated>, config: &Config) -> BTreeMap<String, String> {
    let (cluster_names, servers): (HashSet<_>, HashSet<_>) = destinations(config).unzip();
    let (mut seen, mut invalid) = (HashSet::new(), BTreeMap::new());
    for app in apps {
        let (name, project) = (&app.metadata.name, app.spec.project_name());
        let Destination { server, name: cluster, .. } = &app.spec.destination;
        let problem = match (server.trim_end_matches('/'), cluster.as_str()) {
            _ if !seen.insert(name) => "is a duplicate name: the set generates it more than once".to_owned(),
            _ if !config.projects.contains_key(project) => format!("references project {project} which does not exist"),
            ("", "") => "has a destination with neither a server nor a name".to_owned(),
            ("", cluster) if cluster_names.contains(cluster) => continue,
            ("", cluster) => format!("has the destination {cluster}, and no cluster has that name"),
            (server, "") if servers.contains(server) => continue,
            (server, "") => format!("has the destination {}, and no cluster has that URL", without_credentials(server)),
            _ => "has a destination with both a server and a name".to_owned(),
        };
        invalid.insert(name.clone(), format!("the Application {name} {problem}"));
    }
    invalid
}
