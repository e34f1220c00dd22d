//! Kubernetes objects as values: YAML as kubectl reads it, keys, digests and masking.
//!
//! Invariants:
//! - No value that leaves a parser here nests deeper than [`json::MAX_DEPTH`], so other crates may recurse over it.
//! - Maps are sorted by key, so equal values have equal bytes and equal [`Digest`]s.

mod digest;
mod fields;
pub mod json;
mod key;
pub mod mask;
mod packed;
mod patch;
pub mod pointer;
pub mod yaml;

pub use digest::Digest;
pub use fields::{LAST_APPLIED, ObjectExt};
pub use key::{GroupKind, ObjectKey, split_api_version};
pub use packed::Packed;
pub use patch::PatchType;
pub use smol_str::SmolStr;
