//! The HTTP client of a connection, made anew when its credential ends or its sockets are in doubt.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use kube::{Client, Config};
use tokio::{sync::Mutex, time::Instant};

use crate::{ApiError, Cluster};

/// The least time between two runs of a plugin that fails, or whose credential is refused.
const REST: Duration = Duration::from_secs(5);
/// A credential is replaced this long before its end, or halfway there if it is short-lived.
const MARGIN: Duration = Duration::from_secs(60);

/// Fetches a credential, within a time limit of its own. Its error quotes none.
pub type CredentialPlugin = Arc<dyn Fn() -> BoxFuture<'static, Result<Credential, String>> + Send + Sync>;

#[derive(Default)]
pub struct Credential {
    pub token: Option<String>,
    /// A client certificate and its key: PEM, in base64.
    pub identity: Option<(String, String)>,
    pub lifetime: Option<Duration>,
}

/// Where another credential is to be had, when one is refused.
pub(crate) enum Origin {
    Fixed,
    Plugin(CredentialPlugin),
    File(PathBuf),
    Environment,
}

pub(crate) struct Sessions {
    config: Config,
    origin: Origin,
    current: Mutex<Option<Session>>,
}

struct Session {
    /// With the plugin's credential in it.
    config: Result<Config, ApiError>,
    client: Option<Client>,
    began: Instant,
    ends: Option<Instant>,
}

impl Sessions {
    pub(crate) fn new(config: Config, origin: Origin) -> Self {
        Self { config, origin, current: Mutex::default() }
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) async fn client(&self) -> Result<Client, ApiError> {
        let mut current = self.current.lock().await;
        current.take_if(|session| session.ends.is_some_and(|end| end <= Instant::now()));
        let session = match &mut *current {
            Some(session) => session,
            none => none.insert(self.begin().await),
        };
        if let Some(client) = &session.client {
            return Ok(client.clone());
        }
        // This reads files, and may wait for a kubeconfig's own credential plugin.
        let config = session.config.clone()?;
        let built = tokio::task::spawn_blocking(|| Client::try_from(config).map_err(ApiError::from)).await;
        Ok(session.client.insert(built.map_err(|error| ApiError::Credentials(error.to_string()))??).clone())
    }

    /// Later requests get new sockets. Those under way keep theirs.
    pub(crate) async fn drop_sockets(&self) {
        if let Some(session) = &mut *self.current.lock().await {
            session.client = None;
        }
    }

    /// For a request that was sent at this time and met a 401. Says whether another credential is to be had.
    pub(crate) async fn doubt_credential(&self, sent: Instant) -> bool {
        if matches!(self.origin, Origin::Fixed) {
            return false;
        }
        let mut current = self.current.lock().await;
        current.take_if(|session| session.began + REST <= sent);
        current.as_ref().is_none_or(|session| session.began > sent)
    }

    /// With the credential that the kubeconfig has now, if it still names the same server.
    async fn latest_config(&self) -> Config {
        let read = match &self.origin {
            Origin::File(file) => Cluster::read(file).await.ok(),
            Origin::Environment => Config::infer().await.ok(),
            Origin::Fixed | Origin::Plugin(_) => None,
        };
        let mut config = self.config.clone();
        if let Some(read) = read.filter(|read| read.cluster_url == config.cluster_url) {
            config.auth_info = read.auth_info;
        }
        config
    }

    async fn begin(&self) -> Session {
        let outcome = match &self.origin {
            Origin::Plugin(plugin) => plugin().await.map(Some).map_err(ApiError::Credentials),
            _ => Ok(None),
        };
        let mut config = self.latest_config().await;
        let lasts = match &outcome {
            Ok(credential) => credential.as_ref().and_then(|it| it.lifetime).map(use_of),
            Err(_) => Some(REST),
        };
        let config = outcome.map(|credential| {
            if let Some(Credential { token, identity, .. }) = credential {
                config.auth_info.token = token.map(Into::into);
                if let Some((certificate, key)) = identity {
                    config.auth_info.client_certificate_data = Some(certificate);
                    config.auth_info.client_key_data = Some(key.into());
                }
            }
            config
        });
        let began = Instant::now();
        Session { config, client: None, began, ends: lasts.and_then(|lasts| began.checked_add(lasts)) }
    }
}

/// How long a credential with this much life left is used.
fn use_of(lifetime: Duration) -> Duration {
    (lifetime - MARGIN.min(lifetime / 2)).max(Duration::from_secs(1))
}
