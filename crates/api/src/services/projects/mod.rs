//! Projects. They pass through as JSON, so that a project which the controller cannot read can still be mended.

mod checks;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use trueup_cluster::Resource;
use trueup_login::{Resource::Projects, action};
use trueup_model::{Project, names};
use trueup_object::{ObjectExt, json::to_value};
use trueup_policy::{global_project_names, is_window_active};
use trueup_store::About;

use super::{canonical, clusters, drift, events, metadata_of, repositories, secrets::require_upsert};
use crate::{ApiError, Call, Calls, Change, Json, Reply, calls::typed};

/// The lists that a project inherits from global ones.
const INHERITED: [&str; 8] = [
    "clusterResourceBlacklist",
    "clusterResourceWhitelist",
    "destinationServiceAccounts",
    "destinations",
    "namespaceResourceBlacklist",
    "namespaceResourceWhitelist",
    "sourceRepos",
    "syncWindows",
];

pub(crate) fn register(calls: &mut Calls) {
    calls.unary("project.ProjectService/List", list);
    calls.unary("project.ProjectService/Get", get);
    calls.unary("project.ProjectService/GetDetailedProject", detailed);
    calls.unary("project.ProjectService/GetGlobalProjects", global_projects);
    calls.unary("project.ProjectService/GetSyncWindowsState", active_windows);
    calls.unary("project.ProjectService/ListEvents", list_events);
    calls.unary("project.ProjectService/Create", create);
    calls.unary("project.ProjectService/Update", update);
    calls.unary("project.ProjectService/Delete", delete);
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    name: String,
}

#[derive(Deserialize)]
struct Write {
    project: Value,
    #[serde(default)]
    upsert: bool,
}

async fn list(call: Call, _: IgnoredAny) -> Reply {
    let (config, mut items) = (call.config(), Vec::new());
    for (name, project) in config.projects.iter().filter(|(name, _)| call.caller.may(Projects, action::GET, name)) {
        match project {
            Ok(project) => items.push(to_value(project)),
            Err(_) => items.extend(call.store().fetch(&Resource::PROJECTS, name).await?),
        }
    }
    Ok(json!({"metadata": {}, "items": items}).into())
}

async fn fetch(call: &Call, verb: &str, name: &str) -> Result<Value, ApiError> {
    call.caller.require(Projects, verb, name)?;
    let missing = || ApiError::not_found(format!("appprojects.argoproj.io {name:?} not found"));
    call.store().fetch(&Resource::PROJECTS, name).await?.ok_or_else(missing)
}

fn shown(project: Value) -> Reply {
    canonical("AppProject", project).map(Json::from)
}

async fn get(call: Call, Query { name }: Query) -> Reply {
    shown(fetch(&call, action::GET, &name).await?)
}

fn globals_of(call: &Call, project: &Value) -> Result<Vec<Value>, ApiError> {
    let (config, project) = (call.config(), Project { metadata: metadata_of(project), ..Project::default() });
    let selectors = config.settings.controller.global_projects.as_ref().map_err(ApiError::precondition)?;
    let names = global_project_names(&project, selectors).map_err(ApiError::precondition)?;
    Ok(names.into_iter().filter_map(|name| config.projects.get(name)?.as_ref().ok()).map(to_value).collect())
}

async fn global_projects(call: Call, Query { name }: Query) -> Reply {
    Ok(json!({"items": globals_of(&call, &fetch(&call, action::GET, &name).await?)?}).into())
}

async fn detailed(call: Call, Query { name }: Query) -> Reply {
    let mut project = fetch(&call, action::GET, &name).await?;
    let globals = globals_of(&call, &project)?;
    for list in INHERITED {
        let inherited = globals.iter().flat_map(|global| global.list_at(&["spec", list]));
        let merged: Vec<Value> = project.list_at(&["spec", list]).iter().chain(inherited).cloned().collect();
        if !merged.is_empty() {
            project["spec"][list] = merged.into();
        }
    }
    let (repositories, clusters) = (repositories::scoped_to(&call, &name), clusters::scoped_to(&call, &name));
    let details =
        json!({"project": project, "globalProjects": globals, "repositories": repositories, "clusters": clusters});
    canonical("DetailedProjectsResponse", details).map(Json::from)
}

async fn active_windows(call: Call, Query { name }: Query) -> Reply {
    let project: Project = typed(fetch(&call, action::GET, &name).await?)?;
    let (mut active, now) = (Vec::new(), jiff::Timestamp::now());
    for window in project.spec.sync_windows {
        if is_window_active(&window, now).map_err(ApiError::precondition)? {
            active.push(window);
        }
    }
    Ok(json!({"windows": active}).into())
}

async fn list_events(call: Call, Query { name }: Query) -> Reply {
    let project = metadata_of(&fetch(&call, action::GET, &name).await?);
    let about = [("involvedObject.name", project.name.as_str()), ("involvedObject.uid", project.uid.as_str())];
    events::list(call.store().cluster(), &project.namespace, &about).await
}

async fn create(call: Call, Write { mut project, upsert }: Write) -> Reply {
    let name = project.name().to_owned();
    call.caller.require(Projects, action::CREATE, &name)?;
    let wanted = checks::prepare(&mut project)?;
    let Some(existing) = call.store().fetch(&Resource::PROJECTS, &name).await? else {
        // What a cluster gave to an exported project would be refused, or mislead.
        let is_the_users = |key: &str| {
            matches!(key, "name" | "namespace" | "labels" | "annotations" | "finalizers" | "ownerReferences")
        };
        project.map_at_mut(&["metadata"]).retain(|key, _| is_the_users(key));
        let stored = call.store().add(&Resource::PROJECTS, project).await?;
        return audited(&call, stored, Change::Created, "created project");
    };
    if canonical("AppProjectSpec", existing["spec"].clone()).is_ok_and(|spec| spec == project["spec"]) {
        return shown(existing);
    }
    require_upsert(&call, upsert, "project", (Projects, &name))?;
    let replace = |stored: &mut Value| {
        checks::permit_change(&call, &typed(stored.clone()).unwrap_or_default(), &wanted)?;
        replace_spec(stored, &project);
        Ok::<_, ApiError>(())
    };
    let ((), stored) = call.store().modify(&Resource::PROJECTS, &name, replace).await?;
    audited(&call, stored, Change::Updated, "updated project")
}

async fn update(call: Call, Write { mut project, .. }: Write) -> Reply {
    call.caller.require(Projects, action::UPDATE, project.name())?;
    let wanted = checks::prepare(&mut project)?;
    let replace = |stored: &mut Value| {
        let read_at = &wanted.metadata.resource_version;
        if !read_at.is_empty() && read_at != stored.text_at(&["metadata", "resourceVersion"]) {
            return Err(ApiError::aborted("the project has been modified; apply your changes to the latest version"));
        }
        let old = typed(stored.clone()).unwrap_or_default();
        checks::permit_change(&call, &old, &wanted)?;
        checks::keep_apps_valid(&call, &old, &wanted)?;
        let annotations = metadata_of(stored).annotations;
        for part in ["labels", "annotations", "finalizers"] {
            stored["metadata"][part] = project["metadata"][part].clone();
        }
        drift::keep_unnamed_in(stored, &annotations, !read_at.is_empty());
        replace_spec(stored, &project);
        Ok(())
    };
    let ((), stored) = call.store().modify(&Resource::PROJECTS, &wanted.metadata.name, replace).await?;
    audited(&call, stored, Change::Updated, "updated project")
}

/// A role's tokens go with it, or a new role of the same name would bring them back to life.
fn replace_spec(stored: &mut Value, wanted: &Value) {
    stored["spec"] = wanted["spec"].clone();
    if let Some(Value::Object(tokens)) = stored.pointer_mut("/status/jwtTokensByRole") {
        tokens.retain(|role, _| wanted.list_at(&["spec", "roles"]).iter().any(|kept| kept["name"] == **role));
    }
}

async fn delete(call: Call, Query { name }: Query) -> Reply {
    if name == names::DEFAULT_PROJECT {
        return Err(ApiError::invalid(format!("name '{name}' is reserved and cannot be deleted")));
    }
    let project = metadata_of(&fetch(&call, action::DELETE, &name).await?);
    let users = call.store().apps().iter().filter(|app| app.project() == name).count();
    if users > 0 {
        return Err(ApiError::invalid(format!("project is referenced by {users} applications")));
    }
    call.store().delete(&Resource::PROJECTS, &project).await?;
    call.audit(About::of(&Resource::PROJECTS, &project), Change::Deleted, "deleted project");
    Json::empty()
}

fn audited(call: &Call, project: Value, change: Change, deed: &str) -> Reply {
    call.audit(About::of(&Resource::PROJECTS, &metadata_of(&project)), change, deed);
    shown(project)
}
