//! What is worked out from one version of the settings and projects.

use std::sync::Arc;

use secrecy::ExposeSecret;
use trueup_model::{ProjectRole, settings::AccessSettings};
use trueup_policy::rbac::Rbac;
use trueup_store::Config;

use crate::{AccessError, revocations::Revocations, sso::Provider};

pub(crate) struct Snapshot {
    pub(crate) config: Arc<Config>,
    pub(crate) rbac: Arc<Rbac>,
    pub(crate) revocations: Result<Revocations, String>,
    pub(crate) provider: Option<Arc<Provider>>,
}

impl Snapshot {
    /// The policy and the provider's keys carry over from `last`, unless their own settings changed.
    pub(crate) fn of(config: Arc<Config>, last: Option<&Self>) -> Self {
        let access = &config.settings.access;
        let same_policy = |last: &&Self| last.access().rbac == access.rbac && roles(&last.config).eq(roles(&config));
        let rbac = match last.filter(same_policy) {
            Some(last) => last.rbac.clone(),
            None => Arc::new(Rbac::new(&access.rbac, roles(&config))),
        };
        let provider = access.oidc.as_ref().map(|oidc| {
            let known = last.and_then(|last| last.provider.clone()).filter(|known| known.connection == oidc.connection);
            known.unwrap_or_else(|| Arc::new(Provider::new(oidc.connection.clone())))
        });
        Self { rbac, provider, revocations: Revocations::in_config(&config), config }
    }

    pub(crate) fn access(&self) -> &AccessSettings {
        &self.config.settings.access
    }

    pub(crate) fn server_key(&self) -> Result<&[u8], AccessError> {
        let key = self.access().server_key.as_ref().map(ExposeSecret::expose_secret);
        key.ok_or_else(|| AccessError::Unavailable("argocd-secret has no server.secretkey yet".to_owned()))
    }
}

fn roles(config: &Config) -> impl Iterator<Item = (&str, &[ProjectRole])> {
    config.projects.iter().map(|(name, project)| (name.as_str(), project.as_ref().map_or(&[][..], |p| &p.spec.roles)))
}
