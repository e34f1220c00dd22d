//! Waves, hooks, pruning and deletion as step functions.
//!
//! The caller shows a [`SyncRun`] or a [`Deletion`] what is declared and what is live, carries out the actions that it
//! gets back, records their outcomes, and steps again. Objects appear only as keys and [`Traits`], never as bodies.
//!
//! Invariants:
//! - A sync resumes from its `OperationState` alone, ours or Argo CD's, and a deletion from the app's finalizers.
//!   All else that they remember (timers, requests already sent) is safe to lose.
//! - Applies and prunes may be replayed, so they need no checkpoint. A hook is created only once the attempt's start is
//!   stored, and loses its finalizer only once its result is.
//! - Every deletion names a UID.
//! - No action is issued twice in one attempt without a wait in between, so stepping until there are none ends.

mod action;
mod chores;
mod deletion;
mod hook;
mod options;
mod sync;
#[cfg(test)]
mod tests;
mod traits;
mod view;

pub use action::{Action, ApplyMode, Effect, Outage, Outcome, Propagation, Write};
pub use deletion::{Deletion, DeletionStep, DeletionView, hook_finalizers, is_our_finalizer};
pub use hook::OperationId;
pub use options::SyncOptions;
pub use sync::{Step, SyncRun, SyncView, record_history, record_match};
pub use traits::{Role, Traits, unreadable_annotations};
pub use view::{Item, Live, Observed, Target};

/// Saturates, as the durations come from users.
fn after(start: jiff::Timestamp, duration: std::time::Duration) -> jiff::Timestamp {
    start.checked_add(duration).unwrap_or(jiff::Timestamp::MAX)
}
