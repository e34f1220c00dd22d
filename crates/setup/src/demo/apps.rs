//! The demo's Applications, and a line about each for a person to read.

use serde_json::{Value, json};
use trueup_model::{Application, HealthStatus, Phase, ResultCode, SyncStatus, names};

use super::NAMESPACE;

/// Short enough to be a Helm release's name.
const MAX_NAME: usize = 40;
const CHANGES_SHOWN: usize = 3;

/// Automated, self-healing and pruning, into a namespace of its own name.
pub(super) fn application(name: &str, repo_url: &str, path: &str, revision: &str) -> Value {
    json!({
        "apiVersion": names::API_VERSION,
        "kind": "Application",
        "metadata": {"name": name, "namespace": NAMESPACE, "finalizers": [names::RESOURCES_FINALIZER]},
        "spec": {
            "project": names::DEFAULT_PROJECT,
            "source": {"repoURL": repo_url, "path": path, "targetRevision": revision},
            "destination": {"server": names::IN_CLUSTER_SERVER, "namespace": name},
            "syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "syncOptions": ["CreateNamespace=true"]},
        },
    })
}

/// A DNS label made from the path's last directory, or else from the repository's name.
pub(super) fn name_for(repo_url: &str, path: &str) -> String {
    let label = |text: &str| {
        let last = text.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default();
        let plain = last.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' });
        let name: String = plain.skip_while(|c| !c.is_ascii_lowercase()).take(MAX_NAME).collect();
        name.trim_end_matches('-').to_owned()
    };
    [path, repo_url].map(label).into_iter().find(|name| !name.is_empty()).unwrap_or_else(|| "app".to_owned())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    UnderWay,
    /// Synced and Healthy.
    Done,
    /// By an error that waiting will not mend.
    Stopped,
}

#[derive(Debug, PartialEq)]
pub(super) struct Report {
    pub(super) standing: Standing,
    pub(super) text: String,
}

/// None until the controller has looked at the app.
pub(super) fn report(app: &Application) -> Option<Report> {
    let status = &app.status;
    if status.sync.is_none() && status.conditions.is_empty() {
        return None;
    }
    let sync = status.sync.as_ref().map(|sync| sync.status).unwrap_or_default();
    let health = status.health.status.unwrap_or_default();
    let revision = status.sync.as_ref().map_or("", |sync| &sync.revision);
    let is_commit = revision.len() >= 40 && revision.chars().all(|c| c.is_ascii_hexdigit());
    let revision = if is_commit { &revision[..7] } else { revision };
    let (sync_name, health_name) = (format!("{sync:?}"), format!("{health:?}"));
    let mut text = format!("  {:<10} {sync_name:<10} {health_name:<12} {revision}", app.metadata.name);

    let mut stopped = health == HealthStatus::Degraded;
    for condition in &status.conditions {
        stopped |= condition.kind.ends_with("Error");
        text += &format!("\n    {}: {}", condition.kind, condition.message);
    }
    let operation = status.operation_state.as_ref();
    let failing = operation.filter(|state| match state.phase {
        Phase::Failed | Phase::Error => true,
        Phase::Running => state.retry_count > 0,
        Phase::Terminating | Phase::Succeeded => false,
    });
    if let Some(state) = failing {
        stopped = true;
        text += &format!("\n    The sync failed: {}", state.message);
    }
    let busy = app.operation.is_some() || operation.is_some_and(|state| state.phase == Phase::Running);
    let standing = match (sync, health) {
        _ if stopped => Standing::Stopped,
        (SyncStatus::Synced, HealthStatus::Healthy) if !busy => Standing::Done,
        _ => Standing::UnderWay,
    };
    Some(Report { standing, text })
}

/// What the last sync did, if it has succeeded. A heal is usually over before the app can be seen OutOfSync.
pub(super) fn changes(app: &Application) -> Option<String> {
    let state = app.status.operation_state.as_ref().filter(|state| state.phase == Phase::Succeeded)?;
    let results = state.sync_result.as_ref()?.resources.iter().filter(|result| result.hook_type.is_none());
    let messages = results.filter_map(|result| match result.status? {
        ResultCode::Pruned => Some(format!("{}/{} pruned", result.kind.to_lowercase(), result.name)),
        ResultCode::Synced if !result.message.ends_with("unchanged") => Some(result.message.clone()),
        _ => None,
    });
    let mut messages: Vec<String> = messages.collect();
    if messages.len() > CHANGES_SHOWN {
        let more = messages.split_off(CHANGES_SHOWN).len();
        messages.push(format!("and {more} more"));
    }
    (!messages.is_empty()).then(|| format!("  {:<10} {}", app.metadata.name, messages.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_app_is_named_after_its_directory_or_its_repository() {
        for (repo_url, path, name) in [
            ("https://git.example/org/shop.git", "apps/guestbook", "guestbook"),
            ("https://git.example/org/shop.git/", ".", "shop"),
            ("git@git.example:Shop_Front.git", "", "shop-front"),
            ("file:///src/shop", "01 Größe/", "gr--e"),
            ("file:///", "42", "app"),
        ] {
            assert_eq!(name_for(repo_url, path), name, "{repo_url} {path}");
        }
    }

    #[test]
    fn a_report_says_how_an_app_stands_and_why() {
        let with = |sync: &str, health: &str, mut status: Value| {
            status["sync"] = json!({"status": sync, "revision": "0123456789".repeat(4)});
            status["health"] = json!({"status": health});
            let mut app = application("shop", "file:///shop", ".", "HEAD");
            app["status"] = status;
            report(&serde_json::from_value(app).unwrap()).unwrap()
        };
        let condition = |kind: &str| json!({"conditions": [{"type": kind, "message": "the cause"}]});
        let running = |retries: i64| {
            json!({"operationState": {
                "operation": {}, "phase": "Running", "startedAt": "2026-01-01T00:00:00Z",
                "retryCount": retries, "message": "the cause",
            }})
        };
        for (found, standing, ending) in [
            (with("Synced", "Healthy", json!({})), Standing::Done, "Healthy      0123456"),
            (with("Synced", "Progressing", json!({})), Standing::UnderWay, "0123456"),
            (with("Synced", "Healthy", running(0)), Standing::UnderWay, "0123456"),
            (with("OutOfSync", "Missing", running(1)), Standing::Stopped, "The sync failed: the cause"),
            (with("Unknown", "Healthy", condition("ComparisonError")), Standing::Stopped, "ComparisonError: the cause"),
            (with("Synced", "Healthy", condition("ManifestWarning")), Standing::Done, "ManifestWarning: the cause"),
        ] {
            assert_eq!(found.standing, standing, "{}", found.text);
            assert!(found.text.ends_with(ending), "{}", found.text);
        }
        assert_eq!(report(&Application::default()), None);
    }
}
