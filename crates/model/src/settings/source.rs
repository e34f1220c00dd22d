//! Settings for fetching sources and hearing of changes to them.

use std::time::Duration;

use super::{Readers, SettingObjects};
use crate::Confidential;

const GIGABYTE: u64 = 1_000_000_000;
const OCI_LAYER_TYPES: [&str; 3] = [
    "application/vnd.oci.image.layer.v1.tar",
    "application/vnd.oci.image.layer.v1.tar+gzip",
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
];

#[derive(Clone, Debug)]
pub struct SourceSettings {
    /// How long any child program, or any download, may take.
    pub exec_timeout: Duration,
    /// How long a listing of Git refs may take, and how long any other host may stay silent.
    pub request_timeout: Duration,
    pub submodules: bool,
    pub allow_escaping_symlinks: bool,
    pub verify_signatures: bool,
    pub max_chart_bytes: u64,
    pub max_image_bytes: u64,
    pub max_index_bytes: u64,
    pub oci_layer_types: Vec<String>,
    pub user_agent: String,
    pub webhook_max_bytes: u64,
    pub webhook_secrets: WebhookSecrets,
}

/// A host whose secret is absent is believed without one.
#[derive(Clone, Debug, Default)]
pub struct WebhookSecrets {
    pub github: Option<Confidential>,
    pub gitlab: Option<Confidential>,
    pub gogs: Option<Confidential>,
    pub bitbucket_uuid: Option<Confidential>,
    pub bitbucket_server: Option<Confidential>,
    pub azure_username: Option<Confidential>,
    pub azure_password: Option<Confidential>,
}

impl SourceSettings {
    pub(super) fn read(Readers { cm, params }: &mut Readers<'_>, objects: &SettingObjects) -> Self {
        let mut unpacked_limit = |kind: &str| {
            let read = |prefix: &str| {
                let name = format!("{prefix}{kind}.manifest.max.extracted.size");
                let variable = format!("ARGOCD_REPO_SERVER_{}", name.to_uppercase().replace('.', "_"));
                (format!("reposerver.{name}"), variable)
            };
            let ((key, variable), (off_key, off_variable)) = (read(""), read("disable."));
            let limit = params.key_or_variable(&key, &variable).bytes().unwrap_or(GIGABYTE);
            if params.key_or_variable(&off_key, &off_variable).flag().unwrap_or(false) { u64::MAX } else { limit }
        };
        let (max_chart_bytes, max_image_bytes) = (unpacked_limit("helm"), unpacked_limit("oci"));
        let gpg_enabled = params.variable("ARGOCD_GPG_ENABLED").text().unwrap_or_default();
        Self {
            exec_timeout: params.variable("ARGOCD_EXEC_TIMEOUT").duration().unwrap_or(Duration::from_secs(90)),
            request_timeout: params
                .key_or_variable("reposerver.git.request.timeout", "ARGOCD_GIT_REQUEST_TIMEOUT")
                .duration()
                .filter(|timeout| !timeout.is_zero())
                .unwrap_or(Duration::from_secs(15)),
            submodules: params
                .key_or_variable("reposerver.enable.git.submodule", "ARGOCD_GIT_MODULES_ENABLED")
                .flag()
                .unwrap_or(true),
            allow_escaping_symlinks: params
                .key_or_variable("reposerver.allow.oob.symlinks", "ARGOCD_REPO_SERVER_ALLOW_OUT_OF_BOUNDS_SYMLINKS")
                .flag()
                .unwrap_or(false),
            verify_signatures: !["false", "no"].iter().any(|off| gpg_enabled.eq_ignore_ascii_case(off)),
            max_chart_bytes,
            max_image_bytes,
            max_index_bytes: params
                .variable("ARGOCD_REPO_SERVER_HELM_MANIFEST_MAX_INDEX_SIZE")
                .bytes()
                .unwrap_or(GIGABYTE),
            oci_layer_types: params
                .key_or_variable("reposerver.oci.layer.media.types", "ARGOCD_REPO_SERVER_OCI_LAYER_MEDIA_TYPES")
                .list()
                .unwrap_or_else(|| OCI_LAYER_TYPES.map(str::to_owned).into()),
            user_agent: params
                .key_or_variable("reposerver.helm.user.agent", "ARGOCD_HELM_USER_AGENT")
                .text()
                .unwrap_or(concat!("trueup/", env!("CARGO_PKG_VERSION")))
                .to_owned(),
            webhook_max_bytes: cm.key("webhook.maxPayloadSizeMB").number().unwrap_or(50).saturating_mul(1 << 20),
            webhook_secrets: WebhookSecrets::read(objects),
        }
    }
}

impl WebhookSecrets {
    fn read(objects: &SettingObjects) -> Self {
        let read = |name: &str| {
            let value = objects.secret.text(&format!("webhook.{name}")).trim();
            let referred = value.strip_prefix('$').and_then(|reference| objects.referenced(reference));
            (!value.is_empty()).then(|| Confidential::new(referred.unwrap_or(value)))
        };
        Self {
            github: read("github.secret"),
            gitlab: read("gitlab.secret"),
            gogs: read("gogs.secret"),
            bitbucket_uuid: read("bitbucket.uuid"),
            bitbucket_server: read("bitbucketserver.secret"),
            azure_username: read("azuredevops.username"),
            azure_password: read("azuredevops.password"),
        }
    }
}
