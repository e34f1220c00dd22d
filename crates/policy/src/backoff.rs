//! Keeps self-heal from spinning on one object, without slowing it for any other.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use trueup_object::ObjectKey;

/// So many heals in quick succession start the backoff.
const QUICK_HEALS: u32 = 5;
const FIRST_DELAY: Duration = Duration::from_secs(10);
const LONGEST_DELAY: Duration = Duration::from_secs(300);
/// An object that needs no heal for this long after it could have had one starts afresh.
const CALM: Duration = Duration::from_secs(10);

/// The recent heals of one app. It holds only the objects that are not calm yet.
#[derive(Clone, Debug, Default)]
pub struct HealBackoff {
    objects: HashMap<ObjectKey, Streak>,
    /// The second in which calm objects were last dropped: once for each of a large heal's objects would be quadratic.
    swept_in: i64,
}

#[derive(Clone, Copy, Debug)]
struct Streak {
    heals: u32,
    is_settled: bool,
    ready_at: Timestamp,
}

impl Streak {
    fn is_over(&self, now: Timestamp) -> bool {
        self.ready_at.checked_add(CALM).is_ok_and(|calm| calm <= now)
    }
}

impl HealBackoff {
    /// Notes that a heal of the object has ended. It is not `settled` if it failed, or left the object out of sync.
    pub fn record(&mut self, key: &ObjectKey, settled: bool, now: Timestamp) {
        if std::mem::replace(&mut self.swept_in, now.as_second()) != now.as_second() {
            self.objects.retain(|_, streak| !streak.is_over(now));
        }
        // Once a heal holds, the failures before it say nothing about the next drift.
        let earlier =
            self.objects.get(key).filter(|streak| streak.is_settled || !settled).map_or(0, |streak| streak.heals);
        let heals = earlier.saturating_add(1).max(if settled { 0 } else { QUICK_HEALS });
        let delay = heals.checked_sub(QUICK_HEALS).map_or(Duration::ZERO, |doublings| {
            FIRST_DELAY.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_DELAY)
        });
        self.objects.insert(
            key.clone(),
            Streak { heals, is_settled: settled, ready_at: now.checked_add(delay).unwrap_or(now) },
        );
    }

    pub fn forget(&mut self, key: &ObjectKey) {
        self.objects.remove(key);
    }

    /// Until when the object must not be healed.
    pub fn waits_until(&self, key: &ObjectKey, now: Timestamp) -> Option<Timestamp> {
        self.objects
            .get(key)
            .filter(|streak| streak.heals >= QUICK_HEALS)
            .map(|streak| streak.ready_at)
            .filter(|at| now < *at)
    }
}
