//! Takes out of a dry run's answer what admission webhooks changed in fields that Git does not declare.

use serde_json::Value;

use crate::items::{Keys, invert, items_of};
use crate::schema::Place;

/// What is known of one field, besides the answer.
#[derive(Clone, Copy)]
pub(crate) struct Sides<'a> {
    pub(crate) target: Option<&'a Value>,
    /// The local prediction, which knows of no webhook.
    pub(crate) merged: Option<&'a Value>,
    pub(crate) live: Option<&'a Value>,
}

impl<'a> Sides<'a> {
    fn below(self, name: &str) -> Self {
        let field = |side: Option<&'a Value>| side?.get(name);
        Self { target: field(self.target), merged: field(self.merged), live: field(self.live) }
    }

    fn is_left_alone(self) -> bool {
        self.target.is_none() && self.merged == self.live
    }
}

pub(crate) fn revert_webhooks(answer: &mut Value, sides: Sides, place: Place) {
    match (answer, Keys::structured(place)) {
        (Value::Object(answer), _) => {
            answer.retain(|name, _| !sides.below(name).is_left_alone());
            for (name, value) in answer.iter_mut() {
                revert_webhooks(value, sides.below(name), place.child(name));
            }
            let live = sides.live.and_then(Value::as_object).into_iter().flatten();
            let untouched = live.filter(|(name, _)| sides.below(name).is_left_alone());
            answer.extend(untouched.map(|(name, value)| (name.clone(), value.clone())));
        }
        (Value::Array(answer), Some(keys)) => *answer = revert_items(answer, sides, place, keys),
        _ => {}
    }
}

/// The list has the items of the local merge, in its order, less those of Git's that a webhook takes out.
fn revert_items(answer: &mut [Value], sides: Sides, place: Place, keys: Keys) -> Vec<Value> {
    let (target, merged, live) = (items_of(sides.target), items_of(sides.merged), items_of(sides.live));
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
