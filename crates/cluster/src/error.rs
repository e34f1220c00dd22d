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

    /// Whether the request has not been judged, because the server is away, overloaded or does not know us.
    pub fn is_outage(&self) -> bool {
        const STORAGE: [&str; 3] = ["request timed out", "leader changed", "no leader"];
        match self {
            Self::Refused { code: 500, message } => {
                message.split_once("etcdserver: ").is_some_and(|(_, why)| STORAGE.iter().any(|it| why.starts_with(it)))
            }
            // A webhook chooses the code of its refusal.
            Self::Refused { code, message } => {
                matches!(code, 401 | 429 | 502..=504) && !message.contains("denied the request")
            }
            Self::Unreachable(_) | Self::TimedOut(_) | Self::Credentials(_) => true,
            Self::Unreadable(_) => false,
        }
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
        let first: &(dyn std::error::Error + 'static) = &error;
        let causes = || std::iter::successors(Some(first), |error| error.source());
        // kube's own messages quote the proxy's URL, and a credential plugin's arguments, environment and output.
        match error {
            kube::Error::ProxyProtocolUnsupported { .. } | kube::Error::ProxyProtocolDisabled { .. } => {
                Self::Credentials("the proxy's URL has a scheme that is not supported".into())
            }
            _ if causes().any(|cause| cause.is::<kube::client::AuthError>()) => {
                Self::Credentials("the token or the credential plugin failed".into())
            }
            _ => Self::Unreachable(causes().last().unwrap_or(first).to_string()),
        }
    }
}

/// Only the position: serde's message may quote a value.
impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(format!("unexpected JSON at line {}, column {}", error.line(), error.column()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{ApiError, Cluster};

    #[test]
    fn an_outage_is_told_from_a_verdict() {
        for (code, message, is_outage) in [
            (429, "Too many requests", true),
            (401, "Unauthorized", true),
            (500, "etcdserver: leader changed", true),
            (500, "etcdserver: request is too large", false),
            (503, "admission webhook \"gate\" denied the request", false),
            (403, "forbidden", false),
        ] {
            assert_eq!(ApiError::Refused { code, message: message.into() }.is_outage(), is_outage, "{message}");
        }
    }

    #[tokio::test]
    async fn a_failure_to_connect_quotes_no_credential() {
        let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", "echo canary; exit 1"]});
        for (proxy, user) in
            [(json!("socks4://me:canary@127.0.0.1:1"), json!({})), (json!(null), json!({"exec": plugin}))]
        {
            let entry = json!({"server": "https://127.0.0.2:1", "proxy-url": proxy, "insecure-skip-tls-verify": true});
            let error = Cluster::from_entries(entry, user, None).await.unwrap().get_path("/version").await.unwrap_err();
            assert!(matches!(&error, ApiError::Credentials(text) if !text.contains("canary")), "{error}");
        }
    }
}
