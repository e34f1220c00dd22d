//! What concerns the whole installation: our access to it, and the settings that would stop having an effect.

use serde_json::Value;
use trueup_cluster::{ApiError, Cluster, Event, Resource, Selection};
use trueup_model::{AppKey, argo_cd::ArgoController, names, settings::SettingProblem};
use trueup_object::{ObjectExt, json};
use trueup_store::Store;

use super::{Difference, Effect, Entry, ReportedSetting};

const WORKLOADS: [Resource; 2] = [
    Resource::of("apps/v1", "StatefulSet", "statefulsets", true),
    Resource::of("apps/v1", "Deployment", "deployments", true),
];
/// In the names of flags and variables that only connect Argo CD's parts, or say where they log.
const PLUMBING: [&str; 10] = [
    "-port",
    "-addr",
    "loglevel",
    "logformat",
    "redis",
    "argocd-repo-server",
    "secret-name",
    "_name",
    "replicas",
    "dex",
];

#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error("cannot list the {kind} objects in {place}")]
    Unlisted { kind: String, place: String, source: ApiError },
    #[error("the namespace {0} has no ConfigMap argocd-cm; is Argo CD in another?")]
    NoArgoCd(String),
}

async fn check_list(cluster: &Cluster, resource: &Resource, namespace: &str) -> Result<(), AccessError> {
    let answer = cluster.get_path(&format!("{}?limit=1", resource.collection_path(namespace))).await;
    let place = if namespace.is_empty() { "all namespaces" } else { namespace }.to_owned();
    answer.map(drop).map_err(|source| AccessError::Unlisted { kind: resource.kind.to_string(), place, source })
}

/// Without these, opening the store would wait for ever.
pub async fn check_access(cluster: &Cluster, namespace: &str) -> Result<(), AccessError> {
    for resource in [Resource::CONFIG_MAPS, Resource::PROJECTS, Resource::APPLICATIONS] {
        check_list(cluster, &resource, namespace).await?;
    }
    let config_map = async |name| cluster.get(&Resource::CONFIG_MAPS, namespace, name).await;
    if let Ok(None) = config_map(names::SETTINGS_CONFIG_MAP).await {
        return Err(AccessError::NoArgoCd(namespace.to_owned()));
    }
    let params = config_map(names::PARAMS_CONFIG_MAP).await.ok().flatten().unwrap_or_default();
    if json::parse::<Value>(&params).is_ok_and(|it| !it.text_at(&["data", "application.namespaces"]).trim().is_empty())
    {
        check_list(cluster, &Resource::APPLICATIONS, "").await?;
    }
    Ok(())
}

/// Why a kind that is served cannot be listed.
async fn refusal(store: &Store, resource: &Resource) -> Option<ApiError> {
    match check_list(store.cluster(), resource, store.namespace()).await {
        Err(AccessError::Unlisted { source, .. }) if !source.is_not_found() => Some(source),
        _ => None,
    }
}

/// Stands for all sets, if they cannot be listed. Sets delete apps, so a warning would not do.
pub(super) async fn unlisted_sets(store: &Store) -> Option<Entry> {
    let error = refusal(store, &Resource::APPLICATION_SETS).await?;
    let difference = Difference::new(Effect::Unknown, format!("no set was compared: {error}"));
    Some(Entry::new(&AppKey::new(store.namespace(), "*"), vec![difference], Vec::new()))
}

pub(super) fn listed(SettingProblem { place, key, problem }: &SettingProblem) -> ReportedSetting {
    ReportedSetting { place: (*place).to_owned(), key: key.clone(), reason: problem.clone() }
}

/// With warnings.
pub(super) async fn review(store: &Store) -> (Vec<ReportedSetting>, Vec<String>) {
    let settings = store.config().borrow().settings.clone();
    let broken_rules = settings.customizations.entries.iter().flat_map(|entry| &entry.problems);
    let mut unsupported: Vec<_> =
        settings.unsupported.iter().chain(&settings.problems).chain(broken_rules).map(listed).collect();
    unsupported.extend(trueup_notify::setting_problems(&store.config().borrow()).iter().map(listed));
    let mut warnings = Vec::new();
    if let Some(error) = refusal(store, &Resource::SECRETS).await {
        warnings.push(format!("no credentials, other clusters or logins were read: {error}"));
    }
    for resource in WORKLOADS {
        let selection = Selection::new(resource.clone(), store.namespace());
        let listing = store.cluster().list(&selection, |event| {
            let Event::Present(text) = event else { return };
            let workload: Value = json::parse(text).unwrap_or_default();
            let place = format!("{} {}", resource.kind, workload.name());
            if ArgoController::of(&workload) == Some(ArgoController::Application) && workload["spec"]["replicas"] == 0 {
                warnings.push(format!("{place} has no replicas, so the verdicts may be old ones, or trueup's own"));
            }
            let reason =
                "it is set on Argo CD's Pods, and trueup reads only the ConfigMaps and its own Pod's variables";
            let setting = |key: &str| ReportedSetting { place: place.clone(), key: key.into(), reason: reason.into() };
            unsupported.extend(set_on_pods(&workload).into_iter().map(setting));
        });
        if let Err(error) = listing.await {
            warnings.push(format!("the flags and variables of Argo CD's Pods were not read: {error}"));
        }
    }
    (unsupported, warnings)
}

/// The names alone: a value may be a credential.
fn set_on_pods(workload: &Value) -> Vec<&str> {
    if ArgoController::of(workload).is_none() && workload.label(names::PART_OF) != Some("argocd") {
        return Vec::new();
    }
    let main = workload.list_at(&["spec", "template", "spec", "containers"]).first().unwrap_or(&Value::Null);
    let words = main.list_at(&["command"]).iter().chain(main.list_at(&["args"])).filter_map(Value::as_str);
    let words: Vec<_> = words.collect();
    let literals = main.list_at(&["env"]).iter().filter(|variable| variable.get("value").is_some());
    let variables = literals.map(|variable| variable.text_at(&["name"])).filter(|name| name.starts_with("ARGOCD_"));
    let flags = words.iter().filter(|word| word.starts_with("--")).filter_map(|word| word.split('=').next());
    let is_plumbing = |name: &str| {
        matches!(name, "--namespace" | "--port") || PLUMBING.iter().any(|it| name.to_lowercase().contains(it))
    };
    let is_helper = ["redis", "dex"].iter().any(|helper| workload.name().split('-').any(|part| part == *helper));
    flags.chain(variables).filter(|name| !is_helper && !is_plumbing(name)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_set_on_a_pod_is_named_without_its_value() {
        let container = json!({
            "args": ["/bin/argocd", "--metrics-port=8082", "--application-namespaces=team-*", "--sync-timeout", "60"],
            "env": [
                {"name": "ARGOCD_EXEC_TIMEOUT", "value": "5m"},
                {"name": "ARGOCD_CONTROLLER_REPLICAS", "value": "1"},
                {"name": "ARGOCD_RECONCILIATION_TIMEOUT", "valueFrom": {}},
            ],
        });
        let named = |name: &str| json!({"metadata": {"name": name}, "spec": {"template": {"spec": {"containers": [container]}}}});
        let expected = ["--application-namespaces", "--sync-timeout", "ARGOCD_EXEC_TIMEOUT"];
        assert_eq!(set_on_pods(&named("argocd-application-controller")), expected);
        assert!(set_on_pods(&named("shop")).is_empty());
    }
}
