//! Which side changed a field since the last sync, and who did.
//!
//! The baseline is what was last applied. Where applying it again would change the live object, the cluster has moved.
//! Where it and the target would leave different values, Git has.

use std::collections::BTreeMap;

use serde_json::Value;
use trueup_model::{drift::Cause, names::FIELD_MANAGER, own};
use trueup_object::{LAST_APPLIED, pointer};

use crate::apply::{Apply, Mode};
use crate::compare::Strategy;
use crate::differences::Difference;
use crate::documents::raw_last_applied;
use crate::items::Keys;
use crate::merge::field_set::{locate, managed_fields};
use crate::schema::Place;

/// What the app's last sync declared for the object.
#[derive(Clone, Copy)]
pub enum Baseline<'a> {
    Declared(&'a Value),
    /// The object has been seen in sync with this since. That outranks last-applied, which a commit that only catches
    /// up with a hotfix leaves as it was.
    Settled(&'a Value),
    NotDeclared,
    /// That revision cannot be rendered, or not yet.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attributed {
    pub difference: Difference,
    pub cause: Cause,
    /// None for a change in Git, and where managedFields names nobody, as after a removal.
    pub actor: Option<Actor>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    pub manager: String,
    pub time: Option<String>,
}

/// Differences by their path.
struct Paths(BTreeMap<String, Option<Value>>);

impl Paths {
    fn new(differences: Vec<Difference>) -> Self {
        Self(differences.into_iter().map(|Difference { path, predicted, .. }| (path, predicted)).collect())
    }

    /// Whether there is one at, above or below the path.
    fn touch(&self, path: &str) -> bool {
        let (mut ends, below) = (path.match_indices('/').map(|(at, _)| at).chain([path.len()]), format!("{path}/"));
        ends.any(|end| self.0.contains_key(&path[..end]))
            || self.0.range(below.clone()..).next().is_some_and(|(other, _)| other.starts_with(&below))
    }
}

impl Apply<'_> {
    /// `differences` are those of [`Apply::compare`]. An object that `is_foreign` was last applied by another app.
    pub fn attribute(&self, differences: Vec<Difference>, baseline: Baseline<'_>, is_foreign: bool) -> Vec<Attributed> {
        let needs_record = !is_foreign && !matches!(baseline, Baseline::Settled(_));
        let record = needs_record.then(|| self.own_last_applied()).flatten();
        let baseline = record.as_ref().map_or(baseline, Baseline::Declared);
        let moved = match baseline {
            Baseline::Declared(earlier) | Baseline::Settled(earlier) if earlier == self.target => {
                Some(Paths::new(differences.clone()))
            }
            Baseline::Declared(target) | Baseline::Settled(target) => {
                Some(Paths::new(Apply { target, ..*self }.compare(Strategy::Local)))
            }
            Baseline::NotDeclared | Baseline::Unknown => None,
        };
        let added = Paths::new(if self.rules.strict { self.added() } else { Vec::new() });
        let was_applied = managed_fields(self.live).iter().any(|entry| entry["manager"] == FIELD_MANAGER);
        let attributed = |difference: Difference| {
            let (actor, is_ours) = self.owners(&difference);
            let is_as_we_left_it = is_ours && actor.is_none() && !is_foreign;
            let cause = match &moved {
                _ if added.0.get(&difference.path) == Some(&difference.predicted) => Cause::Added,
                Some(moved) if moved.0.get(&difference.path) == Some(&difference.predicted) => Cause::Live,
                // A sync of a few objects, or one that failed, has applied more than the render of the last one says.
                Some(_) if is_as_we_left_it && record.is_none() => Cause::Git,
                Some(moved) if moved.touch(&difference.path) => Cause::Both,
                None if matches!(baseline, Baseline::Unknown) && was_applied && actor.is_some() => Cause::Live,
                _ => Cause::Git,
            };
            Attributed { difference, cause, actor: actor.filter(|_| cause != Cause::Git) }
        };
        differences.into_iter().map(attributed).collect()
    }

    /// [`Apply::added`], but for what `known` covers already.
    pub fn attribute_added(&self, known: &[Attributed]) -> Vec<Attributed> {
        let known = Paths::new(known.iter().map(|field| field.difference.clone()).collect());
        let new = self.added().into_iter().filter(|difference| !known.touch(&difference.path));
        new.map(|difference| Attributed { actor: self.owners(&difference).0, cause: Cause::Added, difference })
            .collect()
    }

    /// A person's `kubectl apply` rewrites the annotation, and then owns it.
    fn own_last_applied(&self) -> Option<Value> {
        let is_ours = self.mode == Mode::ClientSide && own::is_declared(self.live, LAST_APPLIED);
        if is_ours { raw_last_applied(self.live).filter(Value::is_object) } else { None }
    }

    /// The last of the others to write the field or a part of it, and whether we own some of it.
    fn owners(&self, difference: &Difference) -> (Option<Actor>, bool) {
        let steps = pointer::split(&difference.path);
        let entries = managed_fields(self.live).iter().filter(|_| difference.live.is_some());
        let (ours, others): (Vec<_>, Vec<_>) = entries
            .filter(|entry| owns(&entry["fieldsV1"], self.live, &steps, self.schema.root()))
            .partition(|entry| entry["manager"] == FIELD_MANAGER);
        let latest = others.into_iter().max_by_key(|entry| entry["time"].as_str());
        let text = |entry: &Value, name: &str| entry[name].as_str().map(str::to_owned);
        (
            latest.and_then(|entry| Some(Actor { manager: text(entry, "manager")?, time: text(entry, "time") })),
            !ours.is_empty(),
        )
    }
}

fn owns(set: &Value, live: &Value, steps: &[String], place: Place) -> bool {
    let Some((step, rest)) = steps.split_first() else { return set.is_object() };
    let is_leaf = set.as_object().is_some_and(|steps| steps.is_empty());
    match (live, Keys::structured(place)) {
        (Value::Array(items), Some(keys)) => {
            let Some(item) = step.parse().ok().and_then(|index: usize| items.get(index)) else { return false };
            let found = locate(set, std::slice::from_ref(item), keys).pop().flatten();
            found.is_some_and(|(_, subset)| owns(subset, item, rest, place.item()))
        }
        (Value::Array(_), None) => set.is_object(),
        _ if is_leaf => place.is_atomic(),
        _ => set.get(format!("f:{step}")).is_some_and(|subset| owns(subset, &live[step], rest, place.child(step))),
    }
}
