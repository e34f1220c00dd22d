//! What a repository offers: branches, tags, charts, and directories that look like apps.

use std::time::Instant;

use serde::Deserialize;
use serde_json::{Value, json};
use trueup_login::{Resource, action};
use trueup_model::Source;
use trueup_source::{EntryKind, Snapshot, SourceError};

use super::{Query, object_of, registered_in};
use crate::{ApiError, Call, Calls, Reply};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub(super) fn register(calls: &mut Calls) {
    calls.unary("repository.RepositoryService/ListRefs", refs);
    calls.unary("repository.RepositoryService/ListOCITags", image_tags);
    calls.unary("repository.RepositoryService/GetHelmCharts", charts);
    calls.unary("repository.RepositoryService/ListApps", apps);
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AppsQuery {
    repo: String,
    revision: String,
    app_name: String,
    app_project: String,
}

/// The project whose credentials are used: the one asked for only if it has registered the URL, and the caller sees that.
fn scope<'a>(call: &Call, url: &str, project: &'a str) -> Result<&'a str, ApiError> {
    let (scope, object) = match registered_in(call, url, project) {
        Some((_, data)) => (project, object_of(&data)),
        None => ("", registered_in(call, url, "").map_or_else(|| url.to_owned(), |(_, data)| object_of(&data))),
    };
    call.caller.may(Resource::Repositories, action::GET, &object).then_some(scope).ok_or_else(ApiError::denied)
}

async fn refs(call: Call, Query { repo, app_project, .. }: Query) -> Reply {
    let [branches, tags] =
        call.api.engine.sources().branches_and_tags(&repo, scope(&call, &repo, &app_project)?).await?;
    Ok(json!({"branches": branches, "tags": tags}).into())
}

async fn image_tags(call: Call, Query { repo, app_project, .. }: Query) -> Reply {
    let tags = call.api.engine.sources().image_tags(&repo, scope(&call, &repo, &app_project)?).await?;
    Ok(json!({"tags": tags}).into())
}

async fn charts(call: Call, Query { repo, app_project, .. }: Query) -> Reply {
    let charts = call.api.engine.sources().charts(&repo, scope(&call, &repo, &app_project)?).await?;
    let items: Value = charts.into_iter().map(|(name, versions)| json!({"name": name, "versions": versions})).collect();
    Ok(json!({"items": items}).into())
}

async fn apps(call: Call, AppsQuery { repo, revision, app_name, app_project }: AppsQuery) -> Reply {
    let scope = scope(&call, &repo, &app_project)?;
    let app = format!("{app_project}/{app_name}");
    let may_write =
        [action::CREATE, action::UPDATE].iter().any(|verb| call.caller.may(Resource::Applications, verb, &app));
    if !may_write || !call.api.engine.permits_source(&app_project, &repo) {
        return Err(ApiError::denied());
    }
    let (sources, source) = (call.api.engine.sources(), Source { repo_url: repo, ..Source::default() });
    let snapshot = sources.snapshot(&sources.resolve(&source, &revision, scope, Instant::now()).await?).await?;
    Ok(json!({"items": app_directories(&snapshot)?}).into())
}

fn app_directories(snapshot: &Snapshot) -> Result<Vec<Value>, SourceError> {
    let (mut apps, mut pending) = (Vec::new(), vec![".".to_owned()]);
    while let Some(directory) = pending.pop() {
        let (entries, path) = (snapshot.list(&directory)?, directory.trim_start_matches("./"));
        let has =
            |names: &[&str]| entries.iter().any(|(name, entry)| entry.is_file() && names.contains(&name.as_str()));
        if has(&KUSTOMIZATIONS) || has(&["Chart.yaml"]) {
            apps.push(json!({"path": path, "type": if has(&KUSTOMIZATIONS) { "Kustomize" } else { "Helm" }}));
        }
        let below = entries.iter().rev().filter(|(_, entry)| entry.kind == EntryKind::Directory);
        pending.extend(below.map(|(name, _)| format!("{directory}/{name}")));
    }
    Ok(apps)
}
