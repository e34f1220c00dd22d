//! Why a caller is turned away. Each message is meant for that caller.

use trueup_cluster::ApiError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AccessError {
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Exists(String),
    #[error("{0}")]
    Busy(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Internal(String),
}

impl AccessError {
    pub(crate) fn invalid_session(why: impl std::fmt::Display) -> Self {
        Self::Unauthenticated(format!("invalid session: {why}"))
    }
}

impl From<ApiError> for AccessError {
    fn from(error: ApiError) -> Self {
        match error.code() {
            Some(404) => Self::NotFound(error.to_string()),
            // These may quote what was sent, which was a Secret.
            Some(code @ (400 | 413 | 422)) => Self::Invalid(format!("the API server refused the change ({code})")),
            _ => Self::Unavailable(format!("cannot save the change: {error}")),
        }
    }
}
