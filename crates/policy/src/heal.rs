//! Which objects a heal takes in, and healing an app that is kept behind its branch.

use std::collections::HashSet;

use jiff::Timestamp;
use trueup_model::{Application, Automated};

use crate::{
    Comparison, Decision, Difference, DifferenceKind, HealBackoff, Next,
    auto_sync::{gated, operation},
};

/// The results that an automated sync gives to what it leaves out. They mark it as still owed.
pub const SKIPPED_FOR_HOLD: &str = "ignored (on hold)";
pub const SKIPPED_FOR_BRAKE: &str = "ignored (withheld by the deletion brake)";

/// For an app that may not move on, for a `reason`. `found` compares it with its [`crate::Deployment::healable`].
pub fn stay_behind(
    app: &Application,
    reason: String,
    found: Option<&Comparison<'_>>,
    backoff: &HealBackoff,
    now: Timestamp,
) -> Decision {
    let policy = app.spec.sync_policy.as_ref().and_then(|policy| policy.automated.as_ref());
    let healing = policy.zip(found).filter(|_| app.operation.is_none());
    match healing.map(|(policy, found)| gated(heal(app, policy, found, backoff, now), found)) {
        Some(decision) if matches!(decision.next, Next::Heal(_)) => decision,
        other => Decision {
            recheck_at: other.and_then(|decision| decision.recheck_at),
            ..Decision::new(Next::Wait { until: None }, reason)
        },
    }
}

/// Without self-heal, it takes in only what the last sync had to leave out, and now need not.
pub(crate) fn heal(
    app: &Application,
    policy: &Automated,
    found: &Comparison<'_>,
    backoff: &HealBackoff,
    now: Timestamp,
) -> Decision {
    let results =
        app.status.operation_state.iter().flat_map(|state| &state.sync_result).flat_map(|result| &result.resources);
    let skipped =
        results.filter(|result| [SKIPPED_FOR_HOLD, SKIPPED_FOR_BRAKE].iter().any(|why| result.message.ends_with(why)));
    let owed: HashSet<_> = skipped.map(|result| result.key()).collect();
    let is_wanted = |Difference { key, kind }: &&Difference| match kind {
        DifferenceKind::Changed => policy.heals() || owed.contains(key),
        DifferenceKind::Extra => policy.prunes() && (policy.heals() || owed.contains(key)),
        DifferenceKind::Released => policy.prunes(),
        _ => false,
    };
    let (mut ready, mut waiting) = (Vec::new(), Vec::new());
    for Difference { key, .. } in found.differences.iter().filter(is_wanted) {
        match backoff.waits_until(key, now) {
            Some(until) => waiting.push((until, key)),
            None => ready.push(key),
        }
    }
    let soonest = waiting.into_iter().min();
    let Some(first) = ready.first() else {
        return match soonest {
            Some((until, key)) => Decision::new(
                Next::Wait { until: Some(until) },
                format!("backoff: {key} does not stay in sync, so it is not healed before {until:.0}"),
            ),
            None if policy.heals() => Decision::nothing("what differs is never pruned, or is being deleted already"),
            None => Decision::nothing("self-heal is off"),
        };
    };
    let others = if ready.len() == 1 { String::new() } else { format!(" and {} more", ready.len() - 1) };
    let reason = format!("{first}{others} {}", if policy.heals() { "drifted" } else { "may catch up" });
    if !policy.heals() {
        // This operation replaces the one that remembers them.
        let is_withheld = |kind| matches!(kind, DifferenceKind::Held | DifferenceKind::Braked);
        let withheld = found.differences.iter().filter(|other| is_withheld(other.kind) && owed.contains(&other.key));
        ready.extend(withheld.map(|other| &other.key));
    }
    let next = Next::Heal(operation(app, policy, found, &ready));
    Decision { recheck_at: soonest.map(|(until, _)| until), ..Decision::new(next, reason) }
}
