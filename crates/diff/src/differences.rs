//! The fields in which two normalised objects differ.

use std::fmt::{self, Write as _};

use serde_json::{Map, Value};
use trueup_object::pointer;

use crate::items::{Keys, invert, pair_rest};
use crate::schema::Place;

/// One field that an apply would change. The values are not masked.
#[derive(Clone, PartialEq)]
pub struct Difference {
    /// A JSON pointer into the live object. An item that is not there yet has the index that it will get.
    pub path: String,
    /// `None` if the apply removes the field.
    pub predicted: Option<Value>,
    /// `None` if the apply adds the field.
    pub live: Option<Value>,
}

/// The values may be a Secret's.
impl fmt::Debug for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Difference").field("path", &self.path).finish_non_exhaustive()
    }
}

/// Empty exactly when the two are equal.
pub(crate) fn between(predicted: &Value, live: &Value, root: Place) -> Vec<Difference> {
    let mut finder = Finder::default();
    finder.value(Some(predicted), Some(live), root);
    finder.found
}

#[derive(Default)]
struct Finder {
    path: String,
    found: Vec<Difference>,
}

impl Finder {
    fn value(&mut self, predicted: Option<&Value>, live: Option<&Value>, place: Place) {
        let none = Map::new();
        match (predicted, live) {
            _ if predicted == live => {}
            (Some(Value::Object(predicted)), Some(Value::Object(live))) => self.object(predicted, live, place),
            // The first label or the last key of a ConfigMap is reported like any other.
            (Some(Value::Object(map)), None) if place.is_map() && !map.is_empty() => self.object(map, &none, place),
            (None, Some(Value::Object(map))) if place.is_map() && !map.is_empty() => self.object(&none, map, place),
            (Some(Value::Array(new)), Some(Value::Array(old))) => match pair(new, old, place) {
                Some(pairs) => self.list(new, old, &pairs, place),
                None => self.report(predicted, live),
            },
            _ => self.report(predicted, live),
        }
    }

    fn object(&mut self, predicted: &Map<String, Value>, live: &Map<String, Value>, place: Place) {
        for name in predicted.keys().chain(live.keys().filter(|name| !predicted.contains_key(*name))) {
            let (new, old) = (predicted.get(name), live.get(name));
            if new != old {
                self.below(pointer::escape(name), new, old, place.child(name));
            }
        }
    }

    fn list(&mut self, predicted: &[Value], live: &[Value], pairs: &[Option<usize>], place: Place) {
        for (index, (item, position)) in predicted.iter().zip(pairs).enumerate() {
            self.below(position.unwrap_or(index), Some(item), position.map(|position| &live[position]), place.item());
        }
        for (position, _) in invert(pairs, live.len()).iter().enumerate().filter(|(_, partner)| partner.is_none()) {
            self.below(position, None, live.get(position), place.item());
        }
    }

    fn below(&mut self, step: impl fmt::Display, predicted: Option<&Value>, live: Option<&Value>, place: Place) {
        let length = self.path.len();
        // Writing to a string cannot fail.
        let _ = write!(self.path, "/{step}");
        self.value(predicted, live, place);
        self.path.truncate(length);
    }

    fn report(&mut self, predicted: Option<&Value>, live: Option<&Value>) {
        self.found.push(Difference { path: self.path.clone(), predicted: predicted.cloned(), live: live.cloned() });
    }
}

/// `None` where the list is best shown whole: its order changes, or its items cannot be told apart.
fn pair(predicted: &[Value], live: &[Value], place: Place) -> Option<Vec<Option<usize>>> {
    let Some(keys) = Keys::structured(place) else {
        let alike = predicted.len() == live.len() && predicted.iter().all(Value::is_object);
        return alike.then(|| (0..live.len()).map(Some).collect());
    };
    let mut pairs = keys.pair(predicted, live);
    // A port or a mount with another key but the same name is that one, edited.
    pair_rest(&mut pairs, predicted, live, |item| item.get("name"));
    pairs.iter().flatten().is_sorted().then_some(pairs)
}
