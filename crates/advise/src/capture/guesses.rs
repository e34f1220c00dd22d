//! Which of a chart's values may produce a field, and what each would have to be. Only a render can tell.

use std::cmp::Reverse;

use serde_json::{Value, json};
use trueup_object::{ObjectExt, pointer};

use super::{image::Image, spelling::is_nested, steps};

/// Each costs a render.
const MOST_GUESSES: usize = 12;

/// New values, by their paths.
pub(super) type Guess = Vec<(Vec<String>, Value)>;

/// A manifest before and after one field is changed.
pub(super) struct Field<'a> {
    pub(super) old: &'a Value,
    pub(super) new: &'a Value,
    pub(super) path: &'a [String],
}

/// The likeliest first.
pub(super) fn guesses(values: &Value, field: &Field<'_>) -> Vec<Guess> {
    let mut places = Vec::new();
    collect(values, &mut Vec::new(), &mut places);
    let mut found: Vec<(usize, Guess)> = Vec::new();
    for (path, value) in &places {
        let ranked = field.ways(path, value).into_iter().filter(|(_, new)| new != *value);
        found.extend(ranked.map(|(rank, new)| (rank + field.kinship(path), vec![(path.clone(), new)])));
    }
    found.extend(field.whole_images(&places).into_iter().map(|guess| (4, guess)));
    found.sort_by_key(|(rank, _)| Reverse(*rank));
    let mut guesses = Vec::new();
    for (_, guess) in found {
        if guesses.len() < MOST_GUESSES && !guesses.contains(&guess) {
            guesses.push(guess);
        }
    }
    guesses
}

fn collect<'a>(value: &'a Value, path: &mut Vec<String>, places: &mut Vec<(Vec<String>, &'a Value)>) {
    let fields = value.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value));
    for (name, value) in fields.chain(value.list_at(&[]).iter().enumerate().map(|(at, it)| (at.to_string(), it))) {
        path.push(name);
        places.push((path.clone(), value));
        collect(value, path, places);
        path.pop();
    }
}

impl Field<'_> {
    fn sides(&self, depth: usize) -> [&Value; 2] {
        [self.old, self.new].map(|side| side.pointer(&pointer::join(&self.path[..depth])).unwrap_or(&Value::Null))
    }

    /// What the value at `path` might become, each with how likely that is.
    fn ways(&self, path: &[String], value: &Value) -> Vec<(usize, Value)> {
        let (mut ways, name) = (Vec::new(), path.last().map(|name| name.to_lowercase()).unwrap_or_default());
        let [old, new] = self.sides(self.path.len());
        if let (Some(written), Some(old), Some(new)) = (text(value), text(old), text(new)) {
            ways.extend((written == old).then(|| (4, like(value, &new))));
            ways.extend(part_of(&written, &old, &new).map(|part| (3, like(value, part))));
        }
        // The template has a default for it.
        ways.extend((value.is_null() && text(new).is_some()).then(|| (0, new.clone())));
        // An empty tag usually stands for the chart's appVersion.
        if let Some([_, new]) =
            self.images().filter(|[old, new]| old.name == new.name && name.ends_with("tag") && is_blank(value))
        {
            ways.push((2, new.tag.into()));
        }
        for (depth, key) in (1..).zip(self.path) {
            let [old, new] = self.sides(depth);
            let is_akin = key.parse::<usize>().is_err() && is_akin(&name, &key.to_lowercase());
            if is_nested(value) && value == old {
                ways.push((5, if new.is_null() { emptied(value) } else { new.clone() }));
            } else if is_akin {
                ways.extend(changed_alike(value, old, new).map(|new| (1, new)));
            }
        }
        ways
    }

    fn images(&self) -> Option<[Image<'_>; 2]> {
        let [old, new] = self.sides(self.path.len());
        self.path.last().filter(|name| *name == "image")?;
        Some([Image::of(old.as_str()?), Image::of(new.as_str()?)])
    }

    /// For an image whose name and tag both changed: two values that stand side by side.
    fn whole_images(&self, places: &[(Vec<String>, &Value)]) -> Vec<Guess> {
        let Some([old, new]) = self.images().filter(|[old, new]| old.name != new.name && old.tag != new.tag) else {
            return Vec::new();
        };
        let is_tag = |(path, value): &&(Vec<String>, &Value)| {
            text(value).as_deref() == Some(old.tag) || (is_blank(value) && path.last().is_some_and(|it| it == "tag"))
        };
        let pairs = places.iter().filter(is_tag).flat_map(|(tag, _)| {
            let siblings = places.iter().filter(|(path, _)| path[..path.len() - 1] == tag[..tag.len() - 1]);
            siblings.filter_map(|(path, value)| {
                let name = part_of(value.as_str()?, old.name, new.name)?;
                Some(vec![(path.clone(), name.into()), (tag.clone(), new.tag.into())])
            })
        });
        pairs.collect()
    }

    /// How much a value's path has in common with the field and its object.
    fn kinship(&self, path: &[String]) -> usize {
        let words = self.path.iter().rev().take(3).map(String::as_str).chain([self.old.name(), self.old.kind()]);
        let words: Vec<_> = words.map(str::to_lowercase).collect();
        2 * path.iter().filter(|name| words.iter().any(|word| is_akin(&name.to_lowercase(), word))).count()
    }
}

/// As `replicacount` is to `replicas`, and `podannotations` to `annotations`.
fn is_akin(one: &str, other: &str) -> bool {
    let (one, other) = (one.trim_end_matches('s'), other.trim_end_matches('s'));
    one.len().min(other.len()) >= 3 && (one.contains(other) || other.contains(one))
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == json!({}) || *value == json!([])
}

fn emptied(value: &Value) -> Value {
    if value.is_array() { json!([]) } else { json!({}) }
}

/// The text with the type of `value`, if it reads back the same.
fn like(value: &Value, new: &str) -> Value {
    let typed = serde_json::from_str::<Value>(new).ok().filter(|typed| text(typed).as_deref() == Some(new));
    typed.filter(|_| !value.is_string()).unwrap_or_else(|| new.into())
}

/// What `part` must become for `old`, which holds it, to become `new`.
fn part_of<'a>(part: &str, old: &str, new: &'a str) -> Option<&'a str> {
    let mut places = old.match_indices(part).filter(|_| !part.is_empty());
    places.find_map(|(at, _)| new.strip_prefix(&old[..at])?.strip_suffix(&old[at + part.len()..]))
}

/// The value with the change from `old` to `new` made to it, for a template that adds it to entries of its own.
fn changed_alike(value: &Value, old: &Value, new: &Value) -> Option<Value> {
    let is_named_list = |side: &Value| side.list_at(&[]).iter().any(|item| item["name"].is_string());
    if value.is_object() && (is_named_list(old) || is_named_list(new)) {
        let pairs = |side: &Value| {
            side.list_at(&[]).iter().map(|it| (it.text_at(&["name"]), it["value"].clone())).collect::<Value>()
        };
        return changed_alike(value, &pairs(old), &pairs(new));
    }
    let shape = if new.is_null() { old } else { new };
    if shape.is_array() && (value.is_array() || value.is_null()) {
        let (old, new) = (old.list_at(&[]), new.list_at(&[]));
        let kept = value.list_at(&[]).iter().filter(|item| !old.contains(item) || new.contains(item));
        let added = new.iter().filter(|item| !old.iter().any(|it| steps::is_same_item(it, item)));
        return Some(kept.chain(added).cloned().collect());
    }
    if shape.is_object() && (value.is_object() || value.is_null()) {
        let mut fields = value.as_object().cloned().unwrap_or_default();
        fields.retain(|name, _| old.get(name).is_none() || new.get(name).is_some());
        for (name, part) in new.as_object().into_iter().flatten().filter(|(name, part)| old[*name] != **part) {
            let merged =
                fields.get(name).filter(|own| own.is_object()).and_then(|own| changed_alike(own, &old[name], part));
            fields.insert(name.clone(), merged.unwrap_or_else(|| part.clone()));
        }
        return Some(fields.into());
    }
    match (value, new) {
        (Value::Bool(_), Value::Null) => Some(false.into()),
        (Value::String(_), Value::Null) => Some("".into()),
        _ => (!is_nested(value) && !is_nested(new) && old.is_null()).then(|| new.clone()),
    }
}
