//! Server-side apply with force: Git's fields are set, and those that only our last apply owns are removed.

use std::mem;

use serde_json::{Map, Value};

use super::field_set::{fields, is_member, locate};
use super::ownership::is_our_apply;
use super::three_way::covers;
use crate::items::{Keys, invert, items_of};
use crate::schema::{Place, Schema};

/// How often the request must be sent to give this result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounds {
    One,
    /// The server drops an object or a list that it empties, even if Git declares it as `{}` or `[]`.
    Two,
}

pub(crate) fn apply(live: &mut Value, target: &Value, managers: &[Value], schema: &Schema) -> Rounds {
    merge(live, target, schema.root(), schema.is_unknown());
    let others: Vec<_> = managers.iter().filter(|entry| !is_our_apply(entry)).map(|entry| &entry["fieldsV1"]).collect();
    let mut rounds = Rounds::One;
    if let Some(ours) = managers.iter().find(|entry| is_our_apply(entry)) {
        prune(live, Some(target), &ours["fieldsV1"], &others, schema.root(), &mut rounds);
    }
    rounds
}

/// With `unknown_defaults`, what the live items of a list have beyond Git's is taken for defaults.
fn merge(live: &mut Value, target: &Value, place: Place, unknown_defaults: bool) {
    match (live, target, Keys::structured(place)) {
        (Value::Object(live), Value::Object(target), _) if !place.is_atomic() => {
            for (name, value) in target {
                match live.get_mut(name) {
                    Some(current) => merge(current, value, place.child(name), unknown_defaults),
                    None => drop(live.insert(name.clone(), value.clone())),
                }
            }
        }
        (Value::Array(live), Value::Array(target), Some(keys)) => {
            *live = merge_list(mem::take(live), target, place, keys);
        }
        (Value::Object(_), Value::Null, _) if !place.is_atomic() => {}
        (Value::Array(_), Value::Null, Some(_)) => {}
        (live, ..) if live == target || (unknown_defaults && covers(live, target, None)) => {}
        (live, ..) => *live = target.clone(),
    }
}

/// Git's items take Git's order. The others stay behind the declared item that they followed, where order allows.
fn merge_list(mut live: Vec<Value>, target: &[Value], place: Place, keys: Keys) -> Vec<Value> {
    let in_live = keys.pair(target, &live);
    let declared = keys.identities(target);
    let foreign: Vec<bool> = live.iter().map(|item| !declared.contains(&keys.identity(item))).collect();
    let mut order = Vec::with_capacity(live.len() + target.len());
    let mut shared = in_live.iter().enumerate().filter_map(|(index, live)| live.map(|_| index)).peekable();
    let mut next = 0;
    for (position, partner) in invert(&in_live, live.len()).into_iter().enumerate() {
        if foreign[position] {
            order.push((None, Some(position)));
        } else if let Some(reached) = shared.next_if(|index| Some(*index) == partner) {
            order.extend((next..=reached).map(|index| (target.get(index), in_live[index])));
            next = reached + 1;
        }
    }
    order.extend((next..target.len()).map(|index| (target.get(index), in_live[index])));
    let item = |(declared, position): (Option<&Value>, Option<usize>)| {
        let mut item = position.map_or(Value::Null, |position| live[position].take());
        if let Some(declared) = declared {
            merge(&mut item, declared, place.item(), false);
        }
        item
    };
    order.into_iter().map(item).collect()
}

fn prune(
    merged: &mut Value,
    target: Option<&Value>,
    ours: &Value,
    others: &[&Value],
    place: Place,
    rounds: &mut Rounds,
) {
    let below = |step: &str| others.iter().filter_map(|set| set.get(step)).collect::<Vec<_>>();
    match (merged, Keys::structured(place)) {
        (Value::Object(merged), _) if !place.is_atomic() => {
            for (name, step, ours) in fields(ours) {
                let Some(value) = merged.get_mut(name) else { continue };
                let declared = target.and_then(|target| target.get(name));
                if declared.is_some() && ours.as_object().is_none_or(Map::is_empty) {
                    continue;
                }
                // Whoever owns anything in a struct's field holds the field. A map's entry must be owned itself.
                let holds = |set: &Value| place.has_field(name) || is_member(set);
                let theirs = below(step);
                if declared.is_none() && holds(ours) && !theirs.iter().any(|set| holds(set)) {
                    merged.remove(name);
                    if merged.is_empty() && target.is_some() && place.default().is_none() {
                        *rounds = Rounds::Two;
                    }
                } else {
                    prune(value, declared, ours, &theirs, place.child(name), rounds);
                }
            }
        }
        (Value::Array(merged), Some(keys)) => {
            let (declared, had_items) = (items_of(target), !merged.is_empty());
            let mut facts = locate(ours, merged, keys).into_iter().zip(keys.pair(merged, declared));
            merged.retain_mut(|item| {
                let Some((Some((step, ours)), position)) = facts.next() else { return true };
                let theirs = below(step);
                prune(item, position.map(|index| &declared[index]), ours, &theirs, place.item(), rounds);
                position.is_some() || !is_member(ours) || theirs.iter().any(|set| is_member(set))
            });
            if merged.is_empty() && had_items && target.is_some() {
                *rounds = Rounds::Two;
            }
        }
        _ => {}
    }
}
