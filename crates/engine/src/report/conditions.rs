//! The conditions of an Application.

use trueup_model::{AppKey, Condition, Status, Time, condition};
use trueup_object::ObjectKey;

use crate::site::Site;

/// So that an app of 2,000 objects with one fault each still fits into etcd.
const MOST_OF_A_TYPE: usize = 10;
const LONGEST_MESSAGE: usize = 8000;

/// Replaces the conditions of our types. One that has not changed keeps its time.
pub(crate) fn set_conditions(status: &mut Status, mut found: Vec<Condition>, now: Time) {
    found.sort_by(|one, other| (&one.kind, &one.message).cmp(&(&other.kind, &other.message)));
    found.dedup();
    let (ours, mut all): (Vec<_>, Vec<_>) =
        std::mem::take(&mut status.conditions).into_iter().partition(|old| condition::ALL.contains(&old.kind.as_str()));
    for group in found.chunk_by(|one, other| one.kind == other.kind) {
        for (place, Condition { kind, message, .. }) in group.iter().enumerate().take(MOST_OF_A_TYPE) {
            let mut message = format!("{message:.LONGEST_MESSAGE$}");
            if place + 1 == MOST_OF_A_TYPE && group.len() > MOST_OF_A_TYPE {
                message += &format!(" (and {} more)", group.len() - MOST_OF_A_TYPE);
            }
            let old = ours.iter().find(|old| old.kind == *kind && old.message == message);
            let last_transition_time = old.map_or(Some(now), |old| old.last_transition_time);
            all.push(Condition { kind: kind.clone(), message, last_transition_time });
        }
    }
    status.conditions = all;
}

pub(crate) fn orphan_warning(site: &Site, count: usize) -> Option<Condition> {
    Some(Condition::new(condition::ORPHANED_RESOURCE_WARNING, site.tenant.rules.orphan_warning(count)?))
}

/// None unless the project monitors them.
pub(crate) fn orphans<'a>(site: &Site, own: impl Iterator<Item = &'a ObjectKey>) -> Vec<ObjectKey> {
    let (rules, store) = (&site.tenant.rules, &site.engine.services.store);
    if !rules.monitors_orphans() {
        return Vec::new();
    }
    let own: std::collections::HashSet<_> = own.collect();
    let exists = |app: &str| store.app(&AppKey::from_instance_name(app, store.namespace())).is_some();
    let unclaimed =
        site.live().ownerless_in(site.namespace()).into_iter().filter(|(_, app)| !app.as_deref().is_some_and(exists));
    unclaimed
        .map(|(key, _)| key)
        .filter(|key| !own.contains(key) && rules.may_be_orphan(key, site.placement().cluster))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Time {
        jiff::Timestamp::from_second(second).unwrap().into()
    }

    #[test]
    fn unchanged_and_foreign_conditions_stay_as_they_are() {
        let found = || vec![Condition::new(condition::SYNC_ERROR, "failed"); 2];
        let mut status = Status { conditions: vec![Condition::new("Audited", "yes")], ..Status::default() };
        set_conditions(&mut status, found(), at(1));
        let first = status.clone();
        set_conditions(&mut status, found(), at(2));
        assert_eq!((&status, status.conditions.len()), (&first, 2));
    }

    #[test]
    fn many_of_a_type_are_counted() {
        let mut status = Status::default();
        set_conditions(
            &mut status,
            (10..35).map(|n| Condition::new(condition::SYNC_ERROR, n.to_string())).collect(),
            at(1),
        );
        assert_eq!(status.conditions.last().unwrap().message, "19 (and 15 more)");
    }
}
