//! A kustomization: the app's own overlay gets a patch, and its bases are left alone.

use serde_json::{Map, Value, json};
use trueup_model::Kustomize;
use trueup_object::{ObjectExt, pointer};

use super::{
    Goal, Proposals,
    draft::{Draft, Edit},
    hotfix::{Hotfix, declaring},
    image::Image,
    spelling,
    steps::{self, Change, Step},
};

pub(super) fn propose(draft: &Draft<'_>, goal: &Goal<'_>, file: &str, options: &Kustomize) -> Proposals {
    let Some(mut overlay) = draft.documents(goal.source, file, "").into_iter().next().filter(Value::is_object) else {
        return Proposals::none(format!("{file} cannot be edited in place"));
    };
    if is_generated(goal.manifest) {
        return Proposals::none("Kustomize generates it, and any change would rename it; edit its configMapGenerator");
    }
    let name = unadorned(goal.manifest.name(), &overlay, options).to_owned();
    // `images` and `replicas` have their say after the patches.
    let is_listed = |hotfix: &Hotfix, overlay: &mut Value| {
        set_image(overlay, hotfix).or_else(|| set_replicas(overlay, hotfix, [&name, goal.manifest.name()])).is_some()
    };
    let rest: Vec<_> = goal.hotfixes.iter().filter(|hotfix| !is_listed(hotfix, &mut overlay)).cloned().collect();
    let (old, new) = (goal.manifest, &declaring(goal.manifest, goal.live, &rest));
    let mut overlays = Vec::new();
    if old == new {
        overlays.push(overlay.clone());
    }
    let mut strategic = merge_patch(old, new);
    strategic["apiVersion"] = old["apiVersion"].clone();
    strategic["kind"] = old["kind"].clone();
    strategic.map_at_mut(&["metadata"]).insert("name".into(), name.as_str().into());
    // The namespace tells twins apart, but may be one that the overlay has yet to set.
    let namespaces = [None].into_iter().chain(Some(old.namespace()).filter(|it| !it.is_empty()).map(Some));
    for namespace in namespaces.filter(|_| old != new) {
        for patch in [strategic.clone(), steps::all(old, new).iter().map(operation).collect()] {
            let mut target = json!({"kind": old["kind"], "name": name});
            target.map_at_mut(&[]).extend(namespace.map(|it| ("namespace".to_owned(), it.into())));
            let entry = json!({"target": target, "patch": spelling::block(&patch, 0) + "\n"});
            let mut patched = overlay.clone();
            patched["patches"] = overlay.list_at(&["patches"]).iter().cloned().chain([entry]).collect();
            overlays.push(patched);
        }
    }
    let edit = |wanted| Edit { source: goal.source, path: file.to_owned(), document: 0, wanted };
    let is_overridden = !(options.images.is_empty() && options.replicas.is_empty() && options.patches.is_empty());
    let otherwise = match is_overridden {
        true => "a patch in the overlay has no effect on it: see the Application's own kustomize options",
        false => "a patch in the overlay has no effect on it",
    };
    Proposals { edits: overlays.into_iter().map(edit).collect(), otherwise: otherwise.into() }
}

/// By the hash at the end of its name, which has letters of its own.
fn is_generated(manifest: &Value) -> bool {
    let is_hash = |end: &str| end.len() == 10 && end.chars().all(|letter| "2456789bcdfghkmt".contains(letter));
    manifest.kind() == "ConfigMap" && manifest.name().rsplit_once('-').is_some_and(|(_, end)| is_hash(end))
}

/// The name before this overlay's own prefix and suffix, which is the one that its patches see.
fn unadorned<'a>(name: &'a str, overlay: &Value, options: &Kustomize) -> &'a str {
    let affix =
        |option: &str, field: &str| if option.is_empty() { overlay.text_at(&[field]) } else { option }.to_owned();
    let name = name.strip_prefix(&affix(&options.name_prefix, "namePrefix")).unwrap_or(name);
    name.strip_suffix(&affix(&options.name_suffix, "nameSuffix")).unwrap_or(name)
}

fn set_image(overlay: &mut Value, hotfix: &Hotfix) -> Option<()> {
    let (old, new) = (Image::of(hotfix.desired.as_ref()?.as_str()?), Image::of(hotfix.live.as_ref()?.as_str()?));
    let yields = |entry: &&mut Value| entry.get("newName").unwrap_or(&entry["name"]) == old.name;
    let entries = overlay.get_mut("images").filter(|_| hotfix.pointer.ends_with("/image"))?.as_array_mut()?;
    let entry = entries.iter_mut().find(yields)?.as_object_mut()?;
    for (field, old, new) in
        [("newName", old.name, new.name), ("newTag", old.tag, new.tag), ("digest", old.digest, new.digest)]
    {
        match new {
            _ if new == old => None,
            "" => entry.remove(field),
            _ => entry.insert(field.into(), new.into()),
        };
    }
    Some(())
}

fn set_replicas(overlay: &mut Value, hotfix: &Hotfix, names: [&str; 2]) -> Option<()> {
    let entries = overlay.get_mut("replicas").filter(|_| hotfix.pointer == "/spec/replicas")?.as_array_mut()?;
    let entry = entries.iter_mut().find(|entry| names.contains(&entry.text_at(&["name"])))?;
    entry.as_object_mut()?.insert("count".into(), hotfix.live.clone()?);
    Some(())
}

/// A strategic merge patch, on the guess that items with a name are merged by it. The render tells if they are not.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let are_named = |items: &[Value]| items.iter().all(|item| item["name"].is_string());
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let changed = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
            let changed =
                changed.map(|(name, value)| (name.clone(), merge_patch(old.get(name).unwrap_or(&Value::Null), value)));
            let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
            changed.chain(removed).collect::<Map<_, _>>().into()
        }
        (Value::Array(old), Value::Array(new)) if are_named(old) && are_named(new) => {
            let named = |items: &[Value], item: &Value| items.iter().find(|it| it["name"] == item["name"]).cloned();
            let changed = new.iter().filter(|item| !old.contains(item)).map(|item| {
                let mut patch = merge_patch(&named(old, item).unwrap_or_default(), item);
                patch["name"] = item["name"].clone();
                patch
            });
            let removed = old.iter().filter(|item| named(new, item).is_none());
            changed.chain(removed.map(|item| json!({"name": item["name"], "$patch": "delete"}))).collect()
        }
        _ => new.clone(),
    }
}

fn operation(Step { path, change }: &Step) -> Value {
    let path = pointer::join(path);
    match change {
        Change::Replace(value) => json!({"op": "replace", "path": path, "value": value}),
        Change::Add(value) => json!({"op": "add", "path": path, "value": value}),
        Change::Remove => json!({"op": "remove", "path": path}),
    }
}
