//! Takes out of a dry run's answer what admission webhooks changed in fields that Git does not declare.

use serde_json::Value;

use crate::items::{Keys, invert, items_of};
use crate::schema::Place;

/// What is known of one field, besides the answer.
#[derive(Clone, Copy)]
pub(crate) struct Sides<'a> {
    pub(crate) target: Option<&'a Value>,
    /// The local merge, which knows of no webhook.
    pub(crate) merged: Option<&'a Value>,
    pub(crate) live: Option<&'a Value>,
}

impl Sides<'_> {
    fn is_left_alone(self) -> bool {
        self.target.is_none() && self.merged == self.live
    }
}

pub(crate) fn revert_webhooks(answer: &mut Value, sides: Sides, place: Place) {
    match (answer, sides.live, Keys::structured(place)) {
        (Value::Object(answer), Some(Value::Object(live)), _) => {
            let below = |name: &str| Sides {
                target: sides.target.and_then(|target| target.get(name)),
                merged: sides.merged.and_then(|merged| merged.get(name)),
                live: live.get(name),
            };
            answer.retain(|name, _| !below(name).is_left_alone());
            for (name, value) in answer.iter_mut() {
                revert_webhooks(value, below(name), place.child(name));
            }
            let untouched = live.iter().filter(|(name, _)| below(name).is_left_alone());
            answer.extend(untouched.map(|(name, value)| (name.clone(), value.clone())));
        }
        (Value::Array(answer), Some(Value::Array(live)), Some(keys)) => {
            *answer = revert_items(answer, items_of(sides.target), items_of(sides.merged), live, place, keys);
        }
        _ => {}
    }
}

/// The list has the items of the local merge, in its order, less those of Git's that a webhook takes out.
fn revert_items(
    answer: &mut [Value],
    target: &[Value],
    merged: &[Value],
    live: &[Value],
    place: Place,
    keys: Keys,
) -> Vec<Value> {
    let (in_target, in_live, in_answer) =
        (keys.pair(merged, target), keys.pair(merged, live), keys.pair(merged, answer));
    // An item that the apply removes and a webhook puts back is no change.
    let live_in_answer = keys.pair(live, answer);
    let removed = invert(&in_live, live.len()).into_iter().enumerate().filter(|(_, partner)| partner.is_none());
    let restored: Vec<_> = removed.filter(|(position, _)| live_in_answer[*position].is_some()).collect();

    let mut items = Vec::with_capacity(merged.len());
    for (index, item) in merged.iter().enumerate() {
        let sides = Sides {
            target: in_target[index].map(|position| &target[position]),
            merged: Some(item),
            live: in_live[index].map(|position| &live[position]),
        };
        if sides.is_left_alone() {
            items.push(item.clone());
        } else if let Some(position) = in_answer[index] {
            revert_webhooks(&mut answer[position], sides, place.item());
            items.push(answer[position].take());
        }
    }
    for (position, _) in restored {
        items.insert(position.min(items.len()), live[position].clone());
    }
    items
}
