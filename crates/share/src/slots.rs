//! The fixed parts that the work is cut into.

use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};
use trueup_object::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u8);

impl Slot {
    pub const COUNT: usize = u128::BITS as usize;
    /// Its holder also does the chores that belong to no app.
    pub const FIRST: Self = Self(0);

    /// Replicas of different releases run side by side during an upgrade, so this must never change.
    pub fn of(key: &[&str]) -> Self {
        Self(Digest::of_bytes(key.join("\n").as_bytes()).bucket(u128::BITS) as u8)
    }

    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// Stored as a hexadecimal mask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Slots(u128);

impl Slots {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u128::MAX);

    pub fn has(self, slot: Slot) -> bool {
        self & slot.into() != Self::NONE
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Slot> {
        (0..u128::BITS as u8).map(Slot).filter(move |slot| self.has(*slot))
    }
}

impl From<Slot> for Slots {
    fn from(slot: Slot) -> Self {
        Self(1 << slot.0)
    }
}

impl<T: Into<Self>> FromIterator<T> for Slots {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        parts.into_iter().fold(Self::NONE, |all, part| all | part.into())
    }
}

impl BitAnd for Slots {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Slots {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Slots {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl From<Slots> for String {
    fn from(slots: Slots) -> Self {
        format!("{:032x}", slots.0)
    }
}

impl TryFrom<String> for Slots {
    type Error = std::num::ParseIntError;

    fn try_from(mask: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&mask, 16).map(Self)
    }
}
