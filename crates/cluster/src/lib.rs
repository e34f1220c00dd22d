//! Requests, discovery and watches for one API server.
//!
//! Invariants:
//! - This is the only crate that uses `kube`, and it uses it only to connect and authenticate. Bodies are plain JSON.
//! - Every request has a deadline, and every name is escaped on its way into a URL.
//! - Every write but a dry run passes the [`gate`], unless it is sent through [`Cluster::past_the_gate`].
//! - While anything is followed, a server that falls silent is noticed within 25 seconds, and all who wait are told.
//! - An [`ApiError`] may quote the request's body, so whoever sends a Secret masks the error.

mod client;
mod discovery;
mod echo;
mod error;
pub mod gate;
mod logs;
mod pulse;
mod resource;
mod session;
mod tally;
mod verbs;
mod watch;

pub use client::Cluster;
pub use discovery::{Discovery, Served};
pub use error::ApiError;
pub use resource::Resource;
pub use session::{Credential, CredentialPlugin};
pub use tally::{RequestCounts, RequestKind};
pub use trueup_object::PatchType;
pub use verbs::WriteOptions;
pub use watch::{Event, Selection};
