//! Turns one value into another, a small step at a time.

use serde_json::Value;
use trueup_object::pointer;

/// The fields that tell the items of Kubernetes' lists apart, in the order in which they are tried.
const IDENTITIES: [&str; 8] = ["mountPath", "name", "containerPort", "port", "key", "ip", "host", "type"];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Step {
    /// Keys, and indexes as text.
    pub(super) path: Vec<String>,
    pub(super) change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    Replace(Value),
    Add(Value),
    Remove,
}

/// The first step from `old` towards `new`. None if they are equal.
pub(super) fn next(old: &Value, new: &Value) -> Option<Step> {
    let at = |name: &dyn ToString, change| Step { path: vec![name.to_string()], change };
    let under = |name: &dyn ToString, mut step: Step| {
        step.path.insert(0, name.to_string());
        step
    };
    match (old, new) {
        _ if old == new => None,
        (Value::Object(old), Value::Object(new)) => {
            let changed = new.iter().find_map(|(name, value)| match old.get(name) {
                Some(before) => Some(under(name, next(before, value)?)),
                None => Some(at(name, Change::Add(value.clone()))),
            });
            changed.or_else(|| old.keys().find(|name| !new.contains_key(*name)).map(|name| at(name, Change::Remove)))
        }
        (Value::Array(old), Value::Array(new)) if new.len() > old.len() => {
            let index = first_stranger(new, old);
            Some(at(&index, Change::Add(new[index].clone())))
        }
        (Value::Array(old), Value::Array(new)) if new.len() < old.len() => {
            Some(at(&first_stranger(old, new), Change::Remove))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.iter().zip(new).enumerate().find_map(|(index, (old, new))| Some(under(&index, next(old, new)?)))
        }
        _ => Some(Step { path: Vec::new(), change: Change::Replace(new.clone()) }),
    }
}

/// Every step from `old` to `new`.
pub(super) fn all(old: &Value, new: &Value) -> Vec<Step> {
    let mut current = old.clone();
    std::iter::from_fn(|| next(&current, new).filter(|step| step.take(&mut current).is_some())).collect()
}

/// Where the longer list first has an item that the shorter one lacks.
fn first_stranger(longer: &[Value], shorter: &[Value]) -> usize {
    longer.iter().zip(shorter).position(|(one, other)| !is_same_item(one, other)).unwrap_or(shorter.len())
}

pub(super) fn identity(item: &Value) -> Option<(&'static str, &Value)> {
    IDENTITIES.into_iter().find_map(|name| Some((name, item.get(name)?)))
}

pub(super) fn is_same_item(one: &Value, other: &Value) -> bool {
    one == other || identity(one).is_some_and(|known| identity(other) == Some(known))
}

impl Step {
    /// None if the value has no such place.
    fn take(&self, value: &mut Value) -> Option<()> {
        if let Change::Replace(new) = &self.change {
            return value.pointer_mut(&pointer::join(&self.path)).map(|place| *place = new.clone());
        }
        let (last, above) = self.path.split_last()?;
        match (value.pointer_mut(&pointer::join(above))?, &self.change) {
            (Value::Object(fields), Change::Add(new)) => drop(fields.insert(last.clone(), new.clone())),
            (Value::Object(fields), _) => drop(fields.remove(last)),
            (Value::Array(items), Change::Add(new)) => items.insert(last.parse().ok()?, new.clone()),
            (Value::Array(items), _) => drop(items.remove(last.parse().ok()?)),
            _ => return None,
        }
        Some(())
    }
}
