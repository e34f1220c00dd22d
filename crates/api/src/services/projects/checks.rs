//! What a project must satisfy to be stored, and who may change what in it.

use std::{collections::HashSet, hash::Hash, mem::discriminant, sync::Arc};

use serde_json::Value;
use trueup_login::{Resource, action};
use trueup_model::{AppKey, AppSpec, ClusterEntry, Project, ProjectSpec, SyncWindow};
use trueup_policy::{Additions, Cluster, Placement, ProjectRules, Refusal, rbac::validate_roles};

use crate::{ApiError, Call, calls::typed};

/// Puts the roles' policies in the spelling that clients look for, and checks the whole.
pub(super) fn prepare(project: &mut Value) -> Result<Project, ApiError> {
    let roles = project.pointer_mut("/spec/roles").and_then(Value::as_array_mut).into_iter().flatten();
    for policy in roles.filter_map(|role| role.get_mut("policies")?.as_array_mut()).flatten() {
        *policy = policy.as_str().unwrap_or_default().split(',').map(str::trim).collect::<Vec<_>>().join(", ").into();
    }
    let project: Project = typed(project.clone())?;
    validate(&project).map_err(|problem| ApiError::invalid(format!("error validating project: {problem}")))?;
    Ok(project)
}

fn validate(project: &Project) -> Result<(), String> {
    let spec = &project.spec;
    let places = spec.destinations.iter().flat_map(|it| [&it.server, &it.name, &it.namespace]);
    if places.chain(&spec.source_repos).any(|pattern| pattern == "!*") {
        return Err("the pattern '!*' would deny everything".to_owned());
    }
    let destinations =
        spec.destinations.iter().map(|it| (if it.server.is_empty() { &it.name } else { &it.server }, &it.namespace));
    distinct("destinations", destinations)?;
    distinct("sourceRepos", &spec.source_repos)?;
    distinct("sourceNamespaces", &spec.source_namespaces)?;
    distinct(
        "syncWindows",
        spec.sync_windows.iter().map(|it| SyncWindow { description: String::new(), ..it.clone() }),
    )?;
    distinct(
        "destinationServiceAccounts",
        spec.destination_service_accounts.iter().map(|it| (&it.server, &it.namespace)),
    )?;
    let covers_nothing =
        |it: &SyncWindow| it.applications.is_empty() && it.namespaces.is_empty() && it.clusters.is_empty();
    if let Some(index) = spec.sync_windows.iter().position(covers_nothing) {
        return Err(format!("syncWindows[{index}] requires one of applications, clusters or namespaces"));
    }
    for (index, it) in spec.destination_service_accounts.iter().enumerate() {
        let account = it.default_service_account.trim();
        if it.server.contains('!')
            || it.namespace.contains('!')
            || account.is_empty()
            || account.contains(|c| r"!*[]{}\/".contains(c))
        {
            return Err(format!(
                "destinationServiceAccounts[{index}] needs the name of one account, and patterns without '!'"
            ));
        }
    }
    validate_roles(project)?;
    ProjectRules::new(project, &Additions::default())
        .warnings()
        .first()
        .map_or(Ok(()), |unreadable| Err(unreadable.clone()))
}

fn distinct<T: Eq + Hash>(list: &str, items: impl IntoIterator<Item = T>) -> Result<(), String> {
    let mut seen = HashSet::new();
    let repeated = items.into_iter().position(|item| !seen.insert(item));
    repeated.map_or(Ok(()), |index| Err(format!("{list}[{index}] is already added")))
}

/// Reaching a cluster or a repository in a new way takes the right to update that too.
pub(super) fn permit_change(call: &Call, old: &Project, new: &Project) -> Result<(), ApiError> {
    let servers = |spec: &ProjectSpec| spec.destinations.iter().map(|it| it.server.clone()).collect::<HashSet<_>>();
    let sources = |spec: &ProjectSpec| spec.source_repos.iter().cloned().collect::<HashSet<_>>();
    let mut touched = &servers(&old.spec) ^ &servers(&new.spec);
    if kind_rules(&old.spec) != kind_rules(&new.spec) {
        touched.extend(servers(&new.spec));
    }
    for server in &touched {
        call.caller.require(Resource::Clusters, action::UPDATE, server)?;
    }
    for source in &(&sources(&old.spec) ^ &sources(&new.spec)) {
        call.caller.require(Resource::Repositories, action::UPDATE, source)?;
    }
    Ok(())
}

pub(super) fn keep_apps_valid(call: &Call, old: &Project, new: &Project) -> Result<(), ApiError> {
    let newly_refused = newly_refused(call, old, new);
    let count = |is_of: fn(&Refusal) -> bool| newly_refused.iter().filter(|it| it.iter().any(is_of)).count();
    let counts = [
        ("source", count(|it| matches!(it, Refusal::Source { .. }))),
        ("destination", count(|it| matches!(it, Refusal::Destination { .. }))),
    ];
    let harm = counts.into_iter().filter(|(_, apps)| *apps > 0);
    let harm: Vec<_> = harm.map(|(part, apps)| format!("{apps} applications {part} became invalid")).collect();
    if harm.is_empty() {
        Ok(())
    } else {
        Err(ApiError::invalid(format!("as a result of project update {}", harm.join(" and "))))
    }
}

fn kind_rules(spec: &ProjectSpec) -> impl PartialEq {
    let cluster = (&spec.cluster_resource_whitelist, &spec.cluster_resource_blacklist);
    (cluster, &spec.namespace_resource_whitelist, &spec.namespace_resource_blacklist)
}

/// For each of the project's apps, the sorts of refusal that it does not get now and would then.
fn newly_refused(call: &Call, old: &Project, new: &Project) -> Vec<Vec<Refusal>> {
    let [before, after] = [old, new].map(|project| ProjectRules::new(project, &Additions::default()));
    let clusters: Vec<_> =
        call.config().clusters.iter().cloned().chain([Arc::new(ClusterEntry::in_cluster())]).collect();
    let namespace = call.store().namespace();
    let refusals = |(key, spec): (AppKey, Arc<AppSpec>)| {
        let cluster = clusters.iter().find(|cluster| super::clusters::is_destination(cluster, &spec.destination))?;
        let cluster = Cluster { name: &cluster.name, server: &cluster.server };
        let app = Placement { name: &key.name, namespace, cluster, destination_namespace: &spec.destination.namespace };
        let (known, mut refusals) = (before.check_app(&app, &spec, namespace), after.check_app(&app, &spec, namespace));
        refusals.retain(|refusal| known.iter().all(|known| discriminant(known) != discriminant(refusal)));
        Some(refusals)
    };
    apps_of(call, &new.metadata.name).into_iter().filter_map(refusals).collect()
}

fn apps_of(call: &Call, project: &str) -> Vec<(AppKey, Arc<AppSpec>)> {
    let apps = call.store().apps().into_iter().filter_map(|app| Some((app.key.clone(), app.spec.clone().ok()?)));
    apps.filter(|(_, spec)| spec.project_name() == project).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_project_that_cannot_work_is_refused_with_the_place_of_its_fault() {
        let window = |schedule, applications| json!({"kind": "deny", "schedule": schedule, "duration": "1h", "applications": applications});
        let account = json!({"server": "*", "defaultServiceAccount": "a*"});
        for (spec, wanted) in [
            (json!({"sourceRepos": ["!*"]}), "would deny everything"),
            (json!({"sourceRepos": ["a", "b", "a"]}), "sourceRepos[2] is already added"),
            (json!({"destinations": [{"name": "a"}, {"server": "a"}]}), "destinations[1] is already added"),
            (json!({"syncWindows": [window("* * * * *", json!([]))]}), "syncWindows[0] requires"),
            (json!({"syncWindows": [window("soon", json!(["*"]))]}), "cannot parse its schedule"),
            (json!({"destinationServiceAccounts": [account]}), "destinationServiceAccounts[0]"),
        ] {
            let refusal = prepare(&mut json!({"metadata": {"name": "shop"}, "spec": spec})).unwrap_err();
            assert!(refusal.message.contains(wanted), "{refusal}");
        }
    }

    #[test]
    fn policies_are_stored_in_one_spelling() {
        let role = json!({"name": "ci", "policies": ["p,proj:shop:ci,  applications,get,shop/*,allow"]});
        let project = prepare(&mut json!({"metadata": {"name": "shop"}, "spec": {"roles": [role]}})).unwrap();
        assert_eq!(project.spec.roles[0].policies, ["p, proj:shop:ci, applications, get, shop/*, allow"]);
    }
}
