//! What has to be written to an app that exists, to make it what its set declares.

use serde_json::{Value, json};
use trueup_model::{
    AppSpec, Metadata, StringMap,
    appset::{IgnoreApplicationDifferences, SetSpec},
    names,
    settings::SetSettings,
};
use trueup_object::{json, pointer};

use crate::{Generated, template::normalised};

/// Other controllers' notes on an app.
const ALWAYS_KEPT: [&str; 3] = ["notified.notifications.argoproj.io", names::REFRESH, "argocd.argoproj.io/hydrate"];

#[derive(Clone, Copy)]
pub struct Live<'a> {
    pub metadata: &'a Metadata,
    pub spec: &'a AppSpec,
    /// The `trueup.gitops/` annotations that the set has put there.
    pub declared: &'a [String],
}

impl Live<'_> {
    /// Whether an annotation is none of the set's business, whatever the set's preserved fields are.
    pub fn is_foreign(&self, annotation: &str, wanted: &Generated) -> bool {
        let is_declared =
            || wanted.metadata.annotations.contains_key(annotation) || self.declared.iter().any(|it| it == annotation);
        ALWAYS_KEPT.contains(&annotation) || (annotation.starts_with(names::OWN_PREFIX) && !is_declared())
    }
}

/// The app as it is and as it should be, from which ignored fields are taken out before they are compared.
pub struct Comparison {
    sides: [Value; 2],
    /// The second side with nothing taken out.
    whole: Value,
}

impl Comparison {
    pub fn new(wanted: &Generated, live: Live<'_>, set: &SetSpec, settings: &SetSettings) -> Self {
        let (mut metadata, own) = (wanted.metadata.clone(), set.preserved_fields.clone().unwrap_or_default());
        // The engine takes this one off, so putting it back would never end.
        metadata.annotations.remove(names::REFRESH);
        keep(&mut metadata.labels, &live.metadata.labels, |key| {
            own.labels.contains(key) || settings.preserved_labels.contains(key)
        });
        keep(&mut metadata.annotations, &live.metadata.annotations, |key| {
            own.annotations.contains(key)
                || settings.preserved_annotations.contains(key)
                || live.is_foreign(key, wanted)
        });
        metadata.finalizers = finalizers(&metadata.finalizers, &live.metadata.finalizers);
        let whole = document(&metadata, &wanted.spec);
        Self { sides: [document(live.metadata, &normalised(live.spec.clone())), whole.clone()], whole }
    }

    /// The live app and the wanted one, for jq to select in.
    pub fn documents(&self) -> [&Value; 2] {
        [&self.sides[0], &self.sides[1]]
    }

    pub fn ignore_pointer(&mut self, pointer: &str) {
        let path = pointer::split(pointer);
        self.ignore([vec![path.clone()], vec![path]]);
    }

    /// Takes out these paths of each side. They are in ascending order.
    pub fn ignore(&mut self, paths: [Vec<Vec<String>>; 2]) {
        for (side, paths) in paths.iter().enumerate() {
            for (last, parents) in paths.iter().rev().filter_map(|path| path.split_last()) {
                if remove(&mut self.sides[side], parents, last).is_some() {
                    // Or the patch would remove the parent that only one side has, with the ignored field in it.
                    let [first, second] = &mut self.sides;
                    if side == 0 { add_maps(second, first, parents) } else { add_maps(first, second, parents) }
                }
            }
        }
    }

    /// A merge patch, or None if the app is in line.
    pub fn patch(&self) -> Option<Value> {
        let mut patch = json::merge_patch(&self.sides[0], &self.sides[1])?;
        restore_lists(&mut patch, &self.whole);
        Some(patch)
    }
}

/// The rules of `ignoreApplicationDifferences` for one app.
pub fn rules_for<'a>(set: &'a SetSpec, app: &'a str) -> impl Iterator<Item = &'a IgnoreApplicationDifferences> {
    set.ignore_application_differences.iter().filter(move |rule| rule.name.is_empty() || rule.name == app)
}

/// The first few fields that a merge patch changes, for a message.
pub fn describe(patch: &Value) -> String {
    fn leaves(value: &Value, path: String, found: &mut Vec<String>) {
        match value.as_object().filter(|fields| !fields.is_empty()) {
            Some(fields) => fields.iter().for_each(|(name, field)| leaves(field, format!("{path}.{name}"), found)),
            None => found.push(path.trim_start_matches('.').to_owned()),
        }
    }
    let mut found = Vec::new();
    leaves(patch, String::new(), &mut found);
    crate::status::some_of(&found, 5)
}

fn keep(wanted: &mut StringMap, live: &StringMap, is_kept: impl Fn(&String) -> bool) {
    wanted.extend(live.iter().filter(|(key, _)| is_kept(key)).map(|(key, value)| (key.clone(), value.clone())));
}

/// The engine adds finalizers for deletion hooks. The order does not matter, so the live one stays.
fn finalizers(wanted: &[String], live: &[String]) -> Vec<String> {
    let is_for_hooks =
        |name: &str| [names::PRE_DELETE_FINALIZER, names::POST_DELETE_FINALIZER].iter().any(|it| name.starts_with(it));
    let kept = live.iter().filter(|name| wanted.contains(name) || is_for_hooks(name));
    kept.chain(wanted.iter().filter(|name| !live.contains(name))).cloned().collect()
}

/// The maps are there even if empty, so that a patch names keys and never removes a whole map.
fn document(metadata: &Metadata, spec: &AppSpec) -> Value {
    let Metadata { name, namespace, labels, annotations, finalizers, .. } = metadata;
    json!({
        "apiVersion": names::API_VERSION,
        "kind": "Application",
        "metadata": {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations, "finalizers": finalizers},
        "spec": spec,
    })
}

fn remove(document: &mut Value, parents: &[String], last: &str) -> Option<Value> {
    let parent = parents.iter().try_fold(document, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        other => other.get_mut(step),
    })?;
    match parent {
        Value::Array(items) => last.parse().ok().filter(|at| *at < items.len()).map(|at| items.remove(at)),
        other => other.as_object_mut()?.remove(last),
    }
}

/// Gives `value` the maps that `model` has along a path, and an empty list where the path ended in one.
fn add_maps(value: &mut Value, model: &Value, path: &[String]) {
    let (Some((step, rest)), Value::Object(fields)) = (path.split_first(), value) else { return };
    match &model[step] {
        inner @ Value::Object(_) => add_maps(fields.entry(step).or_insert_with(|| json!({})), inner, rest),
        Value::Array(items) if items.is_empty() => drop(fields.entry(step).or_insert_with(|| json!([]))),
        _ => {}
    }
}

/// A list is patched whole, so it is written as the template has it, and not with its ignored parts missing.
fn restore_lists(patch: &mut Value, whole: &Value) {
    match patch {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| restore_lists(field, &whole[name])),
        Value::Array(_) if whole.is_array() => *patch = whole.clone(),
        _ => {}
    }
}
