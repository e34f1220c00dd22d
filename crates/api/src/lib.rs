//! The API: REST, gRPC and gRPC-Web on one port, with the webhook and the probes; and the metrics port.
//!
//! ```text
//! listener ──▶ routes ──▶ doors ──────────────▶ replicas ──────▶ calls ──▶ services
//! (TLS, HTTP)  (root path)  (token, limits, form)  (whose app is it)
//! ```
//!
//! Invariants:
//! - A handler is written once, takes a typed request and answers JSON. The schema does the rest.
//! - A method needs a token unless it is bound as open, and the token is checked before the body is read.
//! - What a caller may not see looks the same as what does not exist.
//! - Every change leaves an Event and a log line with the user.
//! - No reply holds a credential: replies are built from lists of what may be shown.

mod auth;
mod call;
mod calls;
mod crowd;
mod doors;
mod error;
mod json;
mod listener;
pub mod metrics;
#[cfg(feature = "ui")]
mod pages;
mod replicas;
mod routes;
mod services;
mod standby;
mod tls;
mod webhook;

use std::sync::Arc;

use call::{Call, Change, OpenCall};
use calls::Calls;
use error::ApiError;
use json::{Json, Replies, Reply};
pub use listener::Port;
pub use standby::Standby;
pub use tls::TlsError;
use tokio::{sync::broadcast, task::JoinSet};
use tokio_util::sync::CancellationToken;
use trueup_engine::Engine;
use trueup_fleet::Fleet;
use trueup_login::Logins;
use trueup_notify::Notifier;
use trueup_source::webhook::Event;
use trueup_store::{Config, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// TLS, unless `server.insecure` is set.
    AsConfigured,
    Plain,
}

/// What the handlers share.
pub struct Api {
    store: Store,
    engine: Engine,
    fleet: Fleet,
    notifier: Notifier,
    logins: Logins,
    calls: Calls,
    call_counts: metrics::CallCounts,
    connections: services::Connections,
    identities: replicas::Identities,
    /// For the other replicas.
    webhooks: broadcast::Sender<Event>,
    shutdown: CancellationToken,
}

impl Api {
    /// Starts to answer on the port, which has only answered probes so far.
    pub async fn start(
        port: &Port,
        engine: Engine,
        fleet: Fleet,
        notifier: Notifier,
        transport: Transport,
        tasks: &mut JoinSet<()>,
    ) -> Result<Arc<Self>, TlsError> {
        let store = engine.services().store.clone();
        let serves_tls = transport == Transport::AsConfigured && !store.config().borrow().settings.server.insecure;
        let api = Arc::new(Self {
            logins: Logins::start(store.clone(), serves_tls, tasks).await,
            calls: services::all(),
            call_counts: metrics::CallCounts::default(),
            connections: services::Connections::default(),
            identities: replicas::Identities::default(),
            webhooks: broadcast::Sender::new(replicas::news::QUEUED_WEBHOOKS),
            shutdown: port.shutdown(),
            engine,
            fleet,
            notifier,
            store,
        });
        let tls = if serves_tls { Some(tls::follow(api.store.clone(), tasks).await?) } else { None };
        tasks.spawn(replicas::news::spread(api.clone()));
        port.open(&api, tls);
        Ok(api)
    }

    fn config(&self) -> Arc<Config> {
        self.store.config().borrow().clone()
    }
}
