//! What a handler knows about the call that it serves, whichever door it came through.

use std::{net::SocketAddr, sync::Arc};

use http::HeaderMap;
use parking_lot::Mutex;
use trueup_login::Caller;
use trueup_model::AppKey;
use trueup_store::{About, Config, Notice, Store};

use crate::Api;

#[derive(Clone)]
pub(crate) struct Call<C = Caller> {
    pub(crate) api: Arc<Api>,
    pub(crate) caller: C,
    pub(crate) headers: Arc<HeaderMap>,
    pub(crate) peer: SocketAddr,
    /// For the response.
    pub(crate) added_headers: Arc<Mutex<HeaderMap>>,
}

/// A call that needs no token.
pub(crate) type OpenCall = Call<Option<Caller>>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Change {
    Created,
    Updated,
    Deleted,
    OperationStarted,
    ActionRan,
}

impl Change {
    fn reason(self) -> &'static str {
        match self {
            Self::Created => "ResourceCreated",
            Self::Updated => "ResourceUpdated",
            Self::Deleted => "ResourceDeleted",
            Self::OperationStarted => "OperationStarted",
            Self::ActionRan => "ResourceActionRan",
        }
    }
}

impl<C> Call<C> {
    pub(crate) fn store(&self) -> &Store {
        &self.api.store
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.api.config()
    }

    /// Of the app or set that a request names. An empty namespace is the control namespace.
    pub(crate) fn key(&self, namespace: &str, name: &str) -> AppKey {
        AppKey::new(if namespace.is_empty() { self.store().namespace() } else { namespace }, name)
    }

    pub(crate) fn add_headers(&self, headers: &HeaderMap) {
        let mut added = self.added_headers.lock();
        for (name, value) in headers {
            added.append(name, value.clone());
        }
    }
}

impl OpenCall {
    pub(crate) fn identified(self) -> Option<Call> {
        let Self { api, caller, headers, peer, added_headers } = self;
        Some(Call { api, caller: caller?, headers, peer, added_headers })
    }
}

impl Call {
    pub(crate) fn opened(self) -> OpenCall {
        let Self { api, caller, headers, peer, added_headers } = self;
        Call { api, caller: Some(caller), headers, peer, added_headers }
    }

    /// Leaves an Event and a log line. `deed` follows the user's name, as in "ada created project".
    pub(crate) fn audit(&self, about: About<'_>, change: Change, deed: &str) {
        let user = Some(self.caller.name()).filter(|name| !name.is_empty()).unwrap_or("Unknown user");
        let (message, reason, object) = (format!("{user} {deed}"), change.reason(), about.metadata);
        tracing::info!(
            user,
            reason,
            kind = about.kind,
            namespace = object.namespace,
            name = object.name,
            peer = %self.peer.ip(),
            "{}",
            message.replace(char::is_control, " ")
        );
        self.store().record(about, Some(user), Notice { reason, message: &message, is_warning: false });
    }
}
