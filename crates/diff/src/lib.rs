//! Predicts what an apply would change, and writes the requests of that apply.
//!
//! An [`Apply`] merges a target into a copy of the live object as the real write would, then brings both to the form
//! that the API server stores. The differences are the verdict; the same merge gives the client-side patch.
//!
//! Invariants:
//! - No I/O and no clock. Dry runs, and jq beyond plain paths, are asked for and come back as input.
//! - An object is out of sync exactly when there is a [`Difference`] to show.
//! - After a write, the same target compares equal, unless admission changed the object or a field is unknown.
//! - Any JSON is accepted. What the API server would refuse is passed on for it to refuse.
//! - Nothing is masked here, but `Debug` prints no value of an object that could be a Secret.

mod added;
mod apply;
mod attribution;
mod compare;
mod differences;
mod documents;
mod dry_run;
mod ignore;
mod items;
mod known_types;
mod merge;
mod patch;
mod rules;
mod schema;
mod stored;
#[cfg(test)]
mod tests;
mod touched;
mod write;

pub use apply::{Apply, Ignored, KUBECTL_MANAGER, Mode};
pub use attribution::{Actor, Attributed, Baseline};
pub use compare::{Preview, Strategy};
pub use differences::Difference;
pub use documents::{create_body, jq_documents, plain_body};
pub use ignore::{Path, UpdateRules};
pub use patch::Patch;
pub use rules::{Rules, Selected};
pub use schema::{Schema, SchemaError, Schemas};
pub use touched::seems_touched;
pub use write::Write;
