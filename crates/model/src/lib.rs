//! Applications, projects and settings, typed.
//!
//! Invariants:
//! - The types have the JSON form of Argo CD's: an empty optional field is left out, and reads back as empty.
//! - Credentials are `SecretString`s, which print as a placeholder.
//! - A setting is read in `settings` and nowhere else, so that one which nothing reads can be reported.

mod application;
pub mod appset;
pub mod argo_cd;
mod cluster;
pub mod drift;
pub mod duration;
pub mod fields;
pub mod glob;
mod meta;
pub mod names;
mod namespace_patterns;
mod operation;
pub mod own;
mod plural;
mod project;
mod repository;
mod secret_data;
pub mod selector;
pub mod settings;
mod source;
mod status;
mod tracking;

pub use application::*;
pub use cluster::*;
pub use meta::*;
pub use namespace_patterns::NamespacePatterns;
pub use operation::*;
pub use project::*;
pub use repository::*;
pub use secret_data::SecretData;
pub use selector::{LabelRequirement, LabelSelector};
pub use settings::Settings;
pub use source::*;
pub use status::*;
pub use tracking::*;

/// Go's `omitempty`.
fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
