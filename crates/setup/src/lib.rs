//! Installs trueup's definitions and settings, and runs the demo.
//!
//! Invariants:
//! - An installation only creates. What is there already is never changed, whoever made it.
//! - The CRDs come from the types in `trueup_model`, and accept whatever Argo CD's accept.
//! - The demo listens on loopback only, keeps its files where only the user can read them, and leaves nothing running.

pub mod demo;
pub mod install;
