//! Gets the files that Applications are rendered from: Git commits, Helm charts and OCI images. Also checks their
//! signatures, reads the webhooks that announce them, and runs child programs.
//!
//! Invariants:
//! - What is cached belongs to a URL *and* the credentials that fetched it. Git objects are shared on disk, but are
//!   read only with credentials that the server has accepted.
//! - Credentials appear in no argument, URL, error or log.
//! - A server that hangs holds up only its own repositories, and only until a timeout.
//! - The data directory is a cache: what is lost or damaged there is fetched again, and what is not in use goes.
//! - No path, symlink or archive entry leads out of a snapshot's root.

pub mod archive;
mod browse;
mod client;
mod context;
pub mod disk;
mod error;
mod fence;
mod git;
mod github_app;
mod helm;
mod http;
mod oci;
pub mod program;
mod remote;
mod resolved;
mod shared;
mod signature;
mod snapshot;
mod sources;
#[cfg(test)]
mod tests;
pub mod webhook;

pub use client::{Clients, Profile, trusting};
pub use error::SourceError;
pub use fence::Fence;
pub use git::{CommitInfo, GitEnvironment, Merge, Merged, same_repository};
pub use github_app::app_proof;
pub use remote::{RepoId, RequestCount};
pub use resolved::{Resolved, SourceKind};
pub use signature::PublicKey;
pub use snapshot::tree::{ContentId, Entry, EntryKind};
pub use snapshot::{MAX_COPY_BYTES, Snapshot};
pub use sources::{ChartArchive, Dependency, Sources};
pub use trueup_version::Constraint;

pub use self::http::causes;
