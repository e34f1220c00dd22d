//! Answers questions about apps, and changes nothing.
//!
//! - [`preview`]: what merging a revision would change.
//! - [`local`]: what a working tree yields, with no cluster.
//! - [`compare`]: how two apps or two sets differ.
//! - [`changes`]: how two lists of objects differ, as text.
//! - [`capture`]: the patch that would keep a change made in the cluster.
//! - [`shadow`]: where trueup and a running Argo CD disagree.
//!
//! Invariants:
//! - Nothing here writes to a cluster or to a Git host.
//! - No Secret's value is in a report.

pub mod capture;
pub mod changes;
pub mod compare;
mod declarations;
pub mod local;
pub mod preview;
pub mod shadow;
