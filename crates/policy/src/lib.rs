//! Decides whether to sync, heal or wait, what a project permits, and who may do what.
//!
//! Invariants:
//! - Each decision is a function of its arguments and a given time, and comes with its reason, so that logs, conditions
//!   and the API all say the same thing.
//! - A rule that cannot be read never lets more through, and is named in [`ProjectRules::warnings`].
//! - Schedules, URL patterns and regular expressions are parsed when [`ProjectRules`] are built, not when they are asked.

mod auto_sync;
mod backoff;
pub mod brake;
mod cron;
mod deployment;
pub mod fight;
mod heal;
pub mod hold;
pub mod order;
mod patterns;
pub mod pin;
mod project;
pub mod rbac;
mod refusal;
mod spec;
#[cfg(test)]
mod tests;
mod window;

pub use auto_sync::{
    Comparison, Decision, Difference, DifferenceKind, Next, auto_sync, is_webhook_outage, namespace_metadata_changed,
};
pub use backoff::HealBackoff;
pub use deployment::Deployment;
pub use heal::{SKIPPED_FOR_BRAKE, SKIPPED_FOR_HOLD, stay_behind};
pub use project::{Additions, Cluster, Placement, ProjectRules, global_project_names};
pub use refusal::Refusal;
pub use spec::validate_spec;
pub use window::{Trigger, WindowVerdict, is_window_active};
