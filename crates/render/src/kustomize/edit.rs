//! An app's options, written into its kustomization with the effect that `kustomize edit` has.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use trueup_model::{IntOrString, Kustomize, KustomizeReplica, StringMap};
use trueup_object::{ObjectExt, json};

use crate::error::{Failure, Result};

type Fields = Map<String, Value>;

pub(super) fn apply(kustomization: &mut Value, options: &Kustomize) -> Result<()> {
    let fields = kustomization.as_object_mut().ok_or_else(|| Failure::content("the document is not a map"))?;
    let names =
        [("namePrefix", &options.name_prefix), ("nameSuffix", &options.name_suffix), ("namespace", &options.namespace)];
    for (name, value) in names.into_iter().filter(|(_, value)| !value.is_empty()) {
        *field(fields, name) = value.as_str().into();
    }
    if !options.images.is_empty() {
        set_images(fields, &options.images)?;
    }
    if !options.replicas.is_empty() {
        let counts = options.replicas.iter().map(replica).collect::<Result<Vec<_>>>()?;
        replace_by_name(list(fields, "replicas")?, counts);
    }
    if !options.common_labels.is_empty() {
        add_pairs(labels(fields, options)?, &options.common_labels, options.force_common_labels, "Labels")?;
    }
    if !options.common_annotations.is_empty() {
        let annotations = field(fields, "commonAnnotations");
        add_pairs(annotations, &options.common_annotations, options.force_common_annotations, "Annotations")?;
    }
    if !options.patches.is_empty() {
        list(fields, "patches")?.extend(options.patches.iter().map(json::to_value));
    }
    for component in &options.components {
        let components = list(fields, "components")?;
        if !components.iter().any(|listed| listed == component) {
            components.push(component.as_str().into());
        }
    }
    Ok(())
}

/// Kustomize reads the names of fields without regard to case.
fn field<'a>(fields: &'a mut Fields, name: &str) -> &'a mut Value {
    let written = fields.keys().find(|key| key.eq_ignore_ascii_case(name)).map_or(name, String::as_str).to_owned();
    fields.entry(written).or_insert(Value::Null)
}

fn list<'a>(fields: &'a mut Fields, name: &str) -> Result<&'a mut Vec<Value>> {
    let value = field(fields, name);
    if value.is_null() {
        *value = json!([]);
    }
    value.as_array_mut().ok_or_else(|| Failure::content(format_args!("{name} is not a list")))
}

/// Leaves one entry for each name, in the order of the names. That order decides how chained renames apply.
fn replace_by_name(entries: &mut Vec<Value>, replacements: Vec<Value>) {
    let named = entries.drain(..).rev().chain(replacements).map(|entry| (entry.text_at(&["name"]).to_owned(), entry));
    *entries = named.collect::<BTreeMap<_, _>>().into_values().collect();
}

fn replica(KustomizeReplica { name, count }: &KustomizeReplica) -> Result<Value> {
    let count = match count {
        IntOrString::Int(count) => i32::try_from(*count).ok(),
        IntOrString::String(count) => count.parse().ok(),
    };
    let problem = || Failure::content(format_args!("kustomize.replicas: the count of {name} is not a 32-bit integer"));
    Ok(json!({"name": name, "count": count.ok_or_else(problem)?}))
}

fn set_images(fields: &mut Fields, written: &[String]) -> Result<()> {
    let older_field = std::mem::take(list(fields, "imageTags")?);
    fields.retain(|name, _| !name.eq_ignore_ascii_case("imageTags"));
    let images = list(fields, "images")?;
    images.extend(older_field);
    let mut replacements = Vec::new();
    for text in written {
        let problem = || format!("kustomize.images: {text:?} is not of the form [old=]name[:tag][@digest]");
        let (name, changes) = parse_image(text).ok_or_else(|| Failure::content(problem()))?;
        let before = images.iter().find(|image| image["name"] == name).unwrap_or(&Value::Null);
        let mut image = json!({"name": name});
        for (key, value) in ["newName", "newTag", "digest"].into_iter().zip(changes) {
            let value = if value == "*" { before.text_at(&[key]) } else { value };
            if !value.is_empty() {
                image[key] = value.into();
            }
        }
        replacements.push(image);
    }
    replace_by_name(images, replacements);
    Ok(())
}

/// The image to replace, then its new name, tag and digest. A `*` keeps what the kustomization has.
fn parse_image(text: &str) -> Option<(&str, [&str; 3])> {
    let (old, new) = text.split_once('=').map_or((None, text), |(old, new)| (Some(old), new));
    let (rest, digest) = new.split_once('@').unwrap_or((new, ""));
    let (name, tag) = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((rest, ""));
    match old {
        _ if new.contains('=') || text.starts_with('-') => None,
        Some(old) => Some((old, [name, tag, digest])),
        None if name.is_empty() || (tag.is_empty() && digest.is_empty()) => None,
        None => Some((name, ["", tag, digest])),
    }
}

/// The map that the app's labels go into.
fn labels<'a>(fields: &'a mut Fields, options: &Kustomize) -> Result<&'a mut Value> {
    let in_templates = options.label_include_templates;
    if !options.label_without_selector {
        let problem = "kustomize.labelIncludeTemplates needs labelWithoutSelector";
        return if in_templates { Err(Failure::content(problem)) } else { Ok(field(fields, "commonLabels")) };
    }
    let groups = list(fields, "labels")?;
    let fits = |group: &Value| group["includeSelectors"] != true && (group["includeTemplates"] == true) == in_templates;
    let index = groups.iter().position(fits).unwrap_or_else(|| {
        groups.push(json!({"includeTemplates": in_templates}));
        groups.len() - 1
    });
    Ok(field(groups[index].map_at_mut(&[]), "pairs"))
}

fn add_pairs(target: &mut Value, pairs: &StringMap, force: bool, kind: &str) -> Result<()> {
    let target = target.map_at_mut(&[]);
    for (key, value) in pairs {
        // Argo CD passes `key:value`, which Kustomize splits at the first colon and strips of quotes.
        let pair = format!("{key}:{value}");
        let (key, value) = pair.split_once(':').unwrap_or((key, value));
        let value = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value);
        if target.insert(key.to_owned(), value.into()).is_some() && !force {
            let problem =
                format!("{key} is already in the kustomization; set kustomize.forceCommon{kind} to replace it");
            return Err(Failure::content(problem));
        }
    }
    Ok(())
}
