//! Settings for the generators that ask a Git host's API.

use super::Readers;
use crate::Confidential;

#[derive(Clone, Debug)]
pub struct ForgeSettings {
    pub enabled: bool,
    /// If not empty, the only values that a generator's `api` may have.
    pub allowed_apis: Vec<String>,
    /// Whether a generator may read only Secrets of the type `scm-creds`.
    pub strict_secrets: bool,
    /// A file of PEM certificates to trust.
    pub root_certificates_path: Option<String>,
    /// May hold a password.
    pub proxy: Option<Confidential>,
    pub no_proxy: String,
    /// For generators that name no Secret.
    pub github_token: Option<Confidential>,
    pub gitlab_token: Option<Confidential>,
    pub gitea_token: Option<Confidential>,
}

impl ForgeSettings {
    pub(super) fn read(Readers { params, .. }: &mut Readers<'_>) -> Self {
        Self {
            enabled: params
                .key_or_variable(
                    "applicationsetcontroller.enable.scm.providers",
                    "ARGOCD_APPLICATIONSET_CONTROLLER_ENABLE_SCM_PROVIDERS",
                )
                .guard(true, false),
            strict_secrets: params
                .key_or_variable(
                    "applicationsetcontroller.enable.tokenref.strict.mode",
                    "ARGOCD_APPLICATIONSET_CONTROLLER_TOKENREF_STRICT_MODE",
                )
                .guard(false, true),
            allowed_apis: params
                .key_or_variable(
                    "applicationsetcontroller.allowed.scm.providers",
                    "ARGOCD_APPLICATIONSET_CONTROLLER_ALLOWED_SCM_PROVIDERS",
                )
                .list()
                .unwrap_or_default(),
            root_certificates_path: params
                .key_or_variable(
                    "applicationsetcontroller.scm.root.ca.path",
                    "ARGOCD_APPLICATIONSET_CONTROLLER_SCM_ROOT_CA_PATH",
                )
                .text()
                .map(str::to_owned),
            proxy: params
                .key_or_variable(
                    "applicationsetcontroller.scm.proxy.url",
                    "ARGOCD_APPLICATIONSET_CONTROLLER_SCM_PROXY_URL",
                )
                .text()
                .map(Confidential::new),
            no_proxy: params
                .key_or_variable(
                    "applicationsetcontroller.scm.no.proxy",
                    "ARGOCD_APPLICATIONSET_CONTROLLER_SCM_NO_PROXY",
                )
                .text()
                .unwrap_or_default()
                .to_owned(),
            github_token: params.variable("GITHUB_TOKEN").text().map(Confidential::new),
            gitlab_token: params.variable("GITLAB_TOKEN").text().map(Confidential::new),
            gitea_token: params.variable("GITEA_TOKEN").text().map(Confidential::new),
        }
    }
}
