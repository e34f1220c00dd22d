//! Which item of one list is which item of another.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use serde_json::Value;

use crate::schema::Place;

/// The values of an item's keys.
pub(crate) type Identity<'a> = Vec<Option<&'a Value>>;

/// How the items of one list are told apart.
#[derive(Clone, Copy)]
pub(crate) struct Keys<'a> {
    /// None in a set, where an item is its own key.
    pub(crate) names: &'a [String],
    item: Place<'a>,
}

impl<'a> Keys<'a> {
    /// As a server-side apply sees the list.
    pub(crate) fn structured(list: Place<'a>) -> Option<Self> {
        Some(Self { names: list.list_keys()?, item: list.item() })
    }

    /// As a strategic merge patch sees the list.
    pub(crate) fn strategic(list: Place<'a>) -> Option<Self> {
        Some(Self { names: list.patch_keys()?, item: list.item() })
    }

    pub(crate) fn identity<'v>(self, item: &'v Value) -> Identity<'v>
    where
        'a: 'v,
    {
        if self.names.is_empty() {
            return vec![Some(item)];
        }
        let value = |name: &String| {
            let given = item.get(name).filter(|value| !value.is_null() && *value != "");
            given.or_else(|| self.item.child(name).default())
        };
        self.names.iter().map(value).collect()
    }

    pub(crate) fn identities<'v>(self, items: &'v [Value]) -> HashSet<Identity<'v>>
    where
        'a: 'v,
    {
        items.iter().map(|item| self.identity(item)).collect()
    }

    pub(crate) fn are_unique_in(self, items: &[Value]) -> bool {
        items.len() < 2 || self.identities(items).len() == items.len()
    }

    /// For each item of `left`, its index in `right`. Repeated keys are paired in order.
    pub(crate) fn pair(self, left: &[Value], right: &[Value]) -> Vec<Option<usize>> {
        let mut pairs = vec![None; left.len()];
        pair_rest(&mut pairs, left, right, |item| Some(self.identity(item)));
        pairs
    }
}

/// Pairs, in order, the items that have no partner yet and agree on `key`.
pub(crate) fn pair_rest<'v, K: Hash + Eq>(
    pairs: &mut [Option<usize>],
    left: &'v [Value],
    right: &'v [Value],
    key: impl Fn(&'v Value) -> Option<K>,
) {
    let partners = invert(pairs, right.len());
    let mut free: HashMap<K, VecDeque<usize>> = HashMap::new();
    for (index, (item, partner)) in right.iter().zip(partners).enumerate() {
        if let (None, Some(key)) = (partner, key(item)) {
            free.entry(key).or_default().push_back(index);
        }
    }
    for (pair, item) in pairs.iter_mut().zip(left).filter(|(pair, _)| pair.is_none()) {
        *pair = key(item).and_then(|key| free.get_mut(&key)?.pop_front());
    }
}

/// The same pairs, seen from the right-hand list of `length` items.
pub(crate) fn invert(pairs: &[Option<usize>], length: usize) -> Vec<Option<usize>> {
    let mut inverse = vec![None; length];
    for (left, right) in pairs.iter().enumerate() {
        if let Some(slot) = right.and_then(|right| inverse.get_mut(right)) {
            *slot = Some(left);
        }
    }
    inverse
}

/// The items of a value that may be absent, or not a list.
pub(crate) fn items_of(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
