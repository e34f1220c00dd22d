//! Why a source could not be read, in words fit for an Application's condition.

use std::fmt::Display;

use crate::program::ProgramError;

/// `repo` is always a URL without credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    #[error("invalid repository URL {url:?}: {problem}")]
    InvalidUrl { url: String, problem: &'static str },
    #[error("the credentials for {repo} cannot be used: {problem}")]
    Credentials { repo: String, problem: String },
    #[error("cannot reach {repo}: {cause}")]
    Unreachable { repo: String, cause: String },
    #[error("authentication failed for {repo}: {cause}")]
    Denied { repo: String, cause: String },
    #[error("the SSH host key of {repo} is unknown or has changed; see argocd-ssh-known-hosts-cm: {cause}")]
    HostKey { repo: String, cause: String },
    #[error("the TLS certificate of {repo} is not trusted; see argocd-tls-certs-cm: {cause}")]
    Certificate { repo: String, cause: String },
    #[error("{what} not found at {repo}")]
    NotFound { repo: String, what: String },
    #[error("unable to resolve '{revision}' to a commit of {repo}")]
    NoRevision { repo: String, revision: String },
    #[error("cannot merge {revision} into {branch}: {problem}")]
    Unmergeable { revision: String, branch: String, problem: String },
    #[error("cannot read {repo}: {problem}")]
    Unreadable { repo: String, problem: String },
    #[error("{what} exceeds the size limit of {limit} {unit}")]
    TooLarge { what: String, limit: u64, unit: &'static str },
    #[error("{path}: {problem}")]
    Path { path: String, problem: &'static str },
    #[error("invalid archive: {0}")]
    Archive(String),
    #[error("local storage failed: {0}")]
    Storage(String),
    #[error("the data directory is full: {0}")]
    DiskFull(String),
    #[error("submodule {path}: {cause}")]
    Submodule { path: String, cause: Box<SourceError> },
    #[error("source integrity check failed for {repo}: {problem}")]
    Integrity { repo: String, problem: String },
    #[error(transparent)]
    Program(#[from] ProgramError),
}

impl SourceError {
    /// Whether trying again may help though nobody changes anything.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::Storage(_) | Self::DiskFull(_) => true,
            Self::Program(cause) => cause.is_transient(),
            Self::Submodule { cause, .. } => cause.is_transient(),
            _ => false,
        }
    }

    pub(crate) fn storage(cause: impl Display) -> Self {
        Self::Storage(cause.to_string())
    }

    /// For a copy that may fail at either end: a full disk says nothing about what was read.
    pub(crate) fn full_or(error: std::io::Error, other: impl FnOnce(String) -> Self) -> Self {
        if crate::disk::is_full(&error) { Self::DiskFull(error.to_string()) } else { other(error.to_string()) }
    }

    pub(crate) fn path(path: &str, problem: &'static str) -> Self {
        Self::Path { path: path.to_owned(), problem }
    }

    pub(crate) fn too_many_bytes(what: impl Into<String>, limit: u64) -> Self {
        Self::TooLarge { what: what.into(), limit, unit: "bytes" }
    }
}

pub(crate) type Result<T, E = SourceError> = std::result::Result<T, E>;
