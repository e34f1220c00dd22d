//! Settings for fetching sources and hearing of changes to them.

use std::time::Duration;

use super::Readers;
use crate::SecretData;

#[derive(Clone, Debug)]
pub struct SourceSettings {
    /// How long any child program may run.
    pub exec_timeout: Duration,
    pub webhook_max_bytes: u64,
}

impl SourceSettings {
    pub(super) fn read(Readers { cm, params }: &mut Readers<'_>, _secret: &SecretData) -> Self {
        Self {
            exec_timeout: params.variable("ARGOCD_EXEC_TIMEOUT").duration().unwrap_or(Duration::from_secs(90)),
            webhook_max_bytes: cm.key("webhook.maxPayloadSizeMB").number().unwrap_or(50).saturating_mul(1 << 20),
        }
    }
}
