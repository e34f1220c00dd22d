//! Compares the apps that we generate from a set with those that Argo CD has made of it.

use std::collections::HashSet;

use serde_json::Value;
use trueup_appset::{is_rolling, permissions};
use trueup_engine::Engine;
use trueup_fleet::{Generated, Inputs, generate, invalid_apps, pending_patch};
use trueup_model::{AppKey, Status, SyncStatus, appset::SetSpec, own};
use trueup_object::{ObjectKey, pointer};
use trueup_store::StoredSet;

use super::{Difference, Effect, Entry};

/// None if the set has been deleted meanwhile.
pub(super) async fn examine(engine: &Engine, key: &AppKey) -> Option<Entry> {
    let set = engine.services().store.set(key)?;
    if set.metadata.deletion_timestamp.is_some() {
        return Some(Entry::new(key, Vec::new(), vec!["it is being deleted".to_owned()]));
    }
    let mut warnings: Vec<_> =
        set.unknown_fields.iter().map(|field| format!("the field {field} is not supported")).collect();
    let has_error = set.status().conditions.iter().any(|found| found.kind == "ErrorOccurred" && found.status == "True");
    let differences = match compare(engine, &set, &mut warnings).await {
        Ok(differences) => differences,
        Err(error) if has_error => {
            warnings.push(format!("Argo CD has an error too. Ours: {error}"));
            Vec::new()
        }
        Err(error) => vec![Difference::new(Effect::Unknown, format!("trueup cannot generate its apps: {error}"))],
    };
    Some(Entry::new(key, differences, warnings))
}

async fn compare(engine: &Engine, set: &StoredSet, warnings: &mut Vec<String>) -> Result<Vec<Difference>, String> {
    let (spec, store) = (set.spec.clone()?, &engine.services().store);
    let inputs = Inputs { is_stored: true, ..Inputs::connected(store, engine.sources().clone()) };
    let generated = generate(&set.metadata, &spec, &inputs).await.map_err(|error| error.to_string())?;
    let (invalid, settings) = (invalid_apps(&generated, &inputs.config), &inputs.config.settings.sets);
    warnings.extend(invalid.values().cloned());
    if is_rolling(&spec, settings) {
        warnings.push(format!("its apps get the annotation {}, and heal if the template says so", own::STAGED));
    }
    let effect = if settings.dry_run { Effect::Status } else { Effect::Write };
    let about = |name: &str, message: &str| Difference {
        resource: Some(ObjectKey::new("argoproj.io", "Application", &set.key.namespace, name)),
        ..Difference::new(effect, message)
    };
    let mut differences = Vec::new();
    for wanted in generated.iter().filter(|app| !invalid.contains_key(&app.metadata.name)) {
        let change = change(engine, set, &spec, wanted, &inputs).await?;
        differences.extend(change.map(|message| about(&wanted.metadata.name, &message)));
        if is_rolling(&spec, settings)
            && permissions(&spec, settings).update
            && wanted.spec.automated().is_some_and(|automated| automated.heals())
            && let Some(live) = store.app(&AppKey::new(&set.key.namespace, &wanted.metadata.name))
            && live.metadata.annotation(own::STAGED).is_none()
            && is_out_of_sync(&live.status())
        {
            let message =
                "it is OutOfSync, and trueup would undo a change by hand, which Argo CD leaves under RollingSync";
            differences.push(about(&wanted.metadata.name, message));
        }
    }
    if permissions(&spec, settings).delete {
        let names: HashSet<_> = generated.iter().map(|app| &app.metadata.name).collect();
        let mut left = store.apps_of(set);
        left.retain(|app| !names.contains(&app.metadata.name) && app.metadata.deletion_timestamp.is_none());
        let message = "trueup does not generate it, and would delete it unless the brake withholds that";
        differences.extend(left.iter().map(|app| about(&app.metadata.name, message)));
    }
    if !differences.is_empty() {
        warnings.push("if a generator's input has just changed, Argo CD may only be behind".to_owned());
    }
    Ok(differences)
}

fn is_out_of_sync(status: &Status) -> bool {
    status.sync.as_ref().is_some_and(|sync| sync.status == SyncStatus::OutOfSync)
}

async fn change(
    engine: &Engine,
    set: &StoredSet,
    spec: &SetSpec,
    wanted: &Generated,
    inputs: &Inputs,
) -> Result<Option<String>, String> {
    let (services, settings) = (engine.services(), &inputs.config.settings);
    let Some(live) = services.store.app(&AppKey::new(&set.key.namespace, &wanted.metadata.name)) else {
        return Ok(Some("trueup would create it".to_owned()));
    };
    if !permissions(spec, &settings.sets).update {
        return Ok(None);
    }
    let mut paths = Vec::new();
    if let Some(patch) = pending_patch(set, wanted, &live, settings, &services.scripts).await? {
        add_paths(&patch, "", &mut paths);
    }
    Ok((!paths.is_empty()).then(|| format!("trueup would change {}", paths.join(", "))))
}

/// Without the values, as Helm's may be credentials.
fn add_paths(patch: &Value, path: &str, paths: &mut Vec<String>) {
    let Value::Object(fields) = patch else { return paths.push(path.to_owned()) };
    for (name, value) in fields.iter().filter(|(name, _)| *name != own::STAGED) {
        add_paths(value, &format!("{path}/{}", pointer::escape(name)), paths);
    }
    if fields.is_empty() {
        paths.push(path.to_owned());
    }
}
