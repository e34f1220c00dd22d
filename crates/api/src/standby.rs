//! What the port answers while its process stands by for Argo CD.

use axum::response::{IntoResponse, Response};

use crate::ApiError;

const PROBES: [&str; 2] = ["/healthz", "/readyz"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standby {
    pub reason: String,
}

impl Standby {
    /// It is ready, or a rollout would never end.
    pub(crate) fn answer(&self, path: &str) -> Response {
        if PROBES.contains(&path) {
            return ([(http::header::CONNECTION, "close")], "ok\n").into_response();
        }
        let refusal = ApiError::unavailable(format!("trueup is standing by: {}", self.reason));
        ([(http::header::CONNECTION, "close")], refusal).into_response()
    }
}
