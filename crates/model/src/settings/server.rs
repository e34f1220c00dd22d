//! Settings for the API's port.

use std::time::Duration;

use super::{Readers, SettingObjects};
use crate::{Confidential, SecretData, names};

pub const CERTIFICATE_KEY: &str = "tls.crt";
pub const PRIVATE_KEY_KEY: &str = "tls.key";

#[derive(Clone, Debug)]
pub struct ServerSettings {
    /// Whether to serve without TLS. It is read once, at the start.
    pub insecure: bool,
    pub tls: TlsSettings,
    /// Empty, or a path such as `/deploy` under which everything is served.
    pub root_path: String,
    /// What a write may declare its body to be. None allows anything.
    pub content_types: Option<Vec<String>>,
    pub gzip: bool,
    /// How long the result of checking a repository is shown before it is checked again.
    pub connection_status_lifetime: Duration,
    pub allows_sync_with_replace: bool,
    /// Whether a sync to another revision than the app's own needs the `override` permission.
    pub other_revision_is_override: bool,
    /// How many Pods' logs one request may ask for.
    pub most_pod_logs: usize,
    /// The annotations of Secrets that are masked like their values.
    pub sensitive_annotations: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsSettings {
    pub certificate: Option<ServerCertificate>,
    pub allows_tls_1_2: bool,
}

/// Both are PEM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerCertificate {
    pub secret: &'static str,
    pub chain: String,
    pub key: Confidential,
}

impl ServerCertificate {
    fn read(secret: &'static str, data: &SecretData) -> Option<Self> {
        let [chain, key] = [CERTIFICATE_KEY, PRIVATE_KEY_KEY].map(|key| data.text(key).trim_start_matches('\u{feff}'));
        (!chain.is_empty() || !key.is_empty()).then(|| Self {
            secret,
            chain: chain.into(),
            key: Confidential::new(key),
        })
    }
}

impl ServerSettings {
    pub(super) fn read(Readers { cm, params }: &mut Readers<'_>, objects: &SettingObjects) -> Self {
        let root_path = params.key_or_variable("server.rootpath", "ARGOCD_SERVER_ROOTPATH").text();
        let root_path = root_path.map(|path| path.trim_matches('/')).filter(|path| !path.is_empty());
        let content_types_key = "server.api.content.types";
        let content_types = params.key_or_variable(content_types_key, "ARGOCD_API_CONTENT_TYPES").text();
        // Here, a key that is there but blank turns the check off.
        let content_types =
            content_types.or((!objects.params.contains_key(content_types_key)).then_some("application/json"));
        let oldest_tls = params.key_or_variable("server.tls.minversion", "ARGOCD_TLS_MIN_VERSION");
        let allows_tls_1_2 = oldest_tls.parse(|version| match version {
            "1.2" => Ok(true),
            "1.3" => Ok(false),
            _ => Err("expected 1.2 or 1.3"),
        });
        let certificate = ServerCertificate::read(names::SERVER_TLS_SECRET, &objects.server_tls)
            .or_else(|| ServerCertificate::read(names::SETTINGS_SECRET, &objects.secret));
        Self {
            insecure: params.key_or_variable("server.insecure", "ARGOCD_SERVER_INSECURE").flag().unwrap_or(false),
            tls: TlsSettings { certificate, allows_tls_1_2: allows_tls_1_2.unwrap_or(true) },
            root_path: root_path.map(|path| format!("/{path}")).unwrap_or_default(),
            content_types: content_types.map(|types| types.split(';').map(|it| it.trim().to_owned()).collect()),
            gzip: params.key_or_variable("server.enable.gzip", "ARGOCD_SERVER_ENABLE_GZIP").flag().unwrap_or(true),
            connection_status_lifetime: params
                .key_or_variable(
                    "server.connection.status.cache.expiration",
                    "ARGOCD_SERVER_CONNECTION_STATUS_CACHE_EXPIRATION",
                )
                .duration()
                .unwrap_or(Duration::from_secs(3600)),
            other_revision_is_override: cm
                .key("application.sync.requireOverridePrivilegeForRevisionSync")
                .flag()
                .unwrap_or(false),
            most_pod_logs: cm.key("server.maxPodLogsToRender").parse(str::parse::<usize>).unwrap_or(10),
            sensitive_annotations: cm
                .key("resource.sensitive.mask.annotations")
                .text()
                .map_or(Vec::new(), |names| names.split(',').map(|name| name.trim().to_owned()).collect()),
            allows_sync_with_replace: params
                .key_or_variable("server.sync.replace.allowed", "ARGOCD_SYNC_WITH_REPLACE_ALLOWED")
                .flag()
                .unwrap_or(true),
        }
    }
}
