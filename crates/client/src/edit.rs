//! Changes objects as JSON.

use serde_json::Value;
use trueup_object::ObjectExt;

use crate::input::Pair;

/// How often an edit is made afresh because another one came between its read and its write.
pub(crate) const ATTEMPTS: usize = 10;

/// Edits that make whatever is missing on the way to their field.
pub(crate) trait Edit {
    fn put(&mut self, path: &[&str], value: Option<impl Into<Value>>);
    fn put_pairs(&mut self, path: &[&str], pairs: &[Pair]);
    /// Puts `new` in place of the first item that `is_same`, or else at the end. None removes it. True if one was.
    fn put_item(&mut self, path: &[&str], new: Option<Value>, is_same: impl Fn(&Value) -> bool) -> bool;
}

impl Edit for Value {
    fn put(&mut self, path: &[&str], value: Option<impl Into<Value>>) {
        if let (Some(value), Some((last, parents))) = (value, path.split_last()) {
            self.map_at_mut(parents).insert((*last).to_owned(), value.into());
        }
    }

    fn put_pairs(&mut self, path: &[&str], pairs: &[Pair]) {
        for (key, value) in pairs {
            self.map_at_mut(path).insert(key.clone(), value.as_str().into());
        }
    }

    fn put_item(&mut self, path: &[&str], new: Option<Value>, is_same: impl Fn(&Value) -> bool) -> bool {
        let mut items = self.list_at(path).to_vec();
        let place = items.iter().position(&is_same);
        items.retain(|item| !is_same(item));
        if let Some(new) = new {
            items.insert(place.unwrap_or(items.len()), new);
        }
        self.put(path, Some(items));
        place.is_some()
    }
}
