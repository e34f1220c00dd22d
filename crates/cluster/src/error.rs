//! Why a request failed.

use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the API server did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("cannot read the API server's answer: {0}")]
    Unreadable(String),
    #[error("cannot use the cluster's credentials: {0}")]
    Credentials(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// A stale resourceVersion or UID, or a name that is taken.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether the same request may succeed later, with nothing changed.
    pub fn is_transient(&self) -> bool {
        !matches!(self.code(), Some(400 | 403 | 404 | 413 | 422))
    }

    /// From a `Status` object. A proxy in between may answer with something else.
    pub(crate) fn from_status(code: u16, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Status {
            code: u16,
            message: String,
        }
        let Status { code, message } = serde_json::from_slice(body).unwrap_or_else(|_| {
            let start: String = String::from_utf8_lossy(body).trim().chars().take(200).collect();
            Status { code, message: format!("status {code}: {start}") }
        });
        Self::Refused { code, message }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            // kube's own message quotes a credential plugin's arguments, environment and output.
            kube::Error::Auth(_) => Self::Credentials("the token or the credential plugin failed".into()),
            other => {
                let first: &dyn std::error::Error = &other;
                let cause = std::iter::successors(Some(first), |error| error.source()).last().unwrap_or(first);
                Self::Unreachable(cause.to_string())
            }
        }
    }
}

/// Only the position: serde's message may quote a value.
impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(format!("unexpected JSON at line {}, column {}", error.line(), error.column()))
    }
}
