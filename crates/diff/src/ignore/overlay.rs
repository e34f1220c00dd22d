//! Gives a target the live state of its ignored fields.

use std::collections::BTreeSet;
use std::mem;

use serde_json::{Map, Value};

use super::Mask;
use crate::items::{Keys, invert, pair_rest};
use crate::schema::Place;
use crate::stored::normalise;

/// A field is ignored if either mask has it. Each mask is by the positions in its own document.
pub(crate) fn overlay(target: &mut Value, in_target: &Mask, live: &Value, in_live: &Mask, place: Place) {
    match (target, live) {
        _ if in_target.is_empty() && in_live.is_empty() => {}
        (Value::Object(target), Value::Object(live)) => {
            for name in in_target.names().chain(in_live.names()).collect::<BTreeSet<_>>() {
                let (declared, place) = (target.remove(name), place.child(name));
                let kept = field(declared, in_target.field(name), live.get(name), in_live.field(name), place);
                target.extend(kept.map(|value| (name.clone(), value)));
            }
        }
        (Value::Array(target), Value::Array(live)) => {
            *target = list(mem::take(target), in_target, live, in_live, place)
        }
        _ => {}
    }
}

fn field(target: Option<Value>, in_target: &Mask, live: Option<&Value>, in_live: &Mask, place: Place) -> Option<Value> {
    let overlaid = |mut target: Value, live: &Value| {
        overlay(&mut target, in_target, live, in_live, place);
        target
    };
    let empty_like = |value: &Value| if value.is_array() { Value::Array(Vec::new()) } else { Map::new().into() };
    match (target, live) {
        _ if in_target.is_whole() || in_live.is_whole() => live.cloned(),
        (Some(target), Some(live)) if !target.is_null() => Some(overlaid(target, live)),
        // A struct that Git leaves out is not rebuilt around one of its fields: it would not be valid.
        (target, Some(_)) if place.is_struct() => target,
        (target, Some(live)) => {
            Some(overlaid(empty_like(live), live)).filter(|part| *part != empty_like(live)).or(target)
        }
        (Some(target), None) => {
            let rest = overlaid(target.clone(), &empty_like(&target));
            // What is new starts with the values in Git, the ignored ones too.
            (rest != empty_like(&target)).then_some(if place.is_map() || rest.is_array() { rest } else { target })
        }
        (None, None) => None,
    }
}

fn list(target: Vec<Value>, in_target: &Mask, live: &[Value], in_live: &Mask, place: Place) -> Vec<Value> {
    let pairs = match Keys::structured(place) {
        Some(keys) => {
            let mut pairs = keys.pair(&target, live);
            // The key itself may be what is ignored.
            let (left, right) = (blanked(&target, in_target, place), blanked(live, in_live, place));
            let lacks_key = |item: &Value| item.is_object() && keys.names.iter().any(|name| item[name].is_null());
            pair_rest(&mut pairs, &left, &right, |item| lacks_key(item).then_some(()));
            pairs
        }
        None => pair_unkeyed(&blanked(&target, in_target, place), &blanked(live, in_live, place)),
    };
    let partners = invert(&pairs, live.len());
    let is_ignored = |position: usize| {
        in_live.item(position).is_whole() || partners[position].is_some_and(|index| in_target.item(index).is_whole())
    };
    let mut ignored = (0..live.len()).filter(|position| is_ignored(*position)).peekable();
    let mut items = Vec::with_capacity(target.len());
    for ((index, mut item), position) in target.into_iter().enumerate().zip(&pairs) {
        if in_target.item(index).is_whole() || position.is_some_and(is_ignored) {
            continue;
        }
        if let Some(position) = *position {
            while let Some(earlier) = ignored.next_if(|earlier| *earlier < position) {
                items.push(live[earlier].clone());
            }
            overlay(&mut item, in_target.item(index), &live[position], in_live.item(position), place.item());
        }
        items.push(item);
    }
    items.extend(ignored.map(|position| live[position].clone()));
    items
}

/// The items as they compare: without what is ignored, and null if that is all of them.
fn blanked(items: &[Value], mask: &Mask, place: Place) -> Vec<Value> {
    let blank = |(index, item)| {
        let mut item = mask.item(index).blank(item);
        normalise(&mut item, place.item());
        item
    };
    items.iter().enumerate().map(blank).collect()
}

/// Not by position alone: a route that Git puts first must not take the weight of the one that was there.
fn pair_unkeyed(target: &[Value], live: &[Value]) -> Vec<Option<usize>> {
    let mut pairs = vec![None; target.len()];
    pair_rest(&mut pairs, target, live, |item| Some(item).filter(|item| !item.is_null()));
    pair_rest(&mut pairs, target, live, |item| item.get("name"));
    pair_rest(&mut pairs, target, live, |item| (!item.is_null()).then_some(()));
    pairs
}
