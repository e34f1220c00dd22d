//! `POST /api/webhook`: a Git host says that a repository has changed.

mod body;

use std::sync::{Arc, atomic::AtomicU64};

use axum::{
    Router,
    extract::{Request, State},
    http::StatusCode,
    routing::post,
};
use trueup_source::webhook::Event;

use crate::Api;

#[derive(Clone)]
struct Receiver {
    api: Arc<Api>,
    /// The bytes that are held now.
    held: Arc<AtomicU64>,
}

pub(crate) fn routes(api: Arc<Api>) -> Router {
    let receiver = Receiver { api, held: Arc::default() };
    Router::new().route("/api/webhook", post(receive)).with_state(receiver)
}

async fn receive(State(Receiver { api, held }): State<Receiver>, request: Request) -> Result<(), (StatusCode, String)> {
    let settings = api.config().settings.clone();
    let (head, body) = request.into_parts();
    let event = body::read_event(held, head.headers, body, settings).await?;
    match event {
        Ok(Event::Ignored) => Ok(()),
        Ok(event) => {
            let _ = api.webhooks.send(event.clone());
            act(&api, event);
            Ok(())
        }
        Err(error) => {
            tracing::warn!(%error, "refused a webhook");
            Err((error.status(), error.to_string()))
        }
    }
}

/// On this replica's apps and sets.
pub(crate) fn act(api: &Api, event: Event) {
    match event {
        Event::Push(push) => {
            // The sets first: the listing that the apps then ask for serves both.
            api.fleet.refresh_pushed(push.clone());
            let apps = api.engine.refresh_sources(|source| push.matches(source));
            tracing::info!(apps, "a webhook announced a push");
        }
        Event::Pull(event) => api.fleet.refresh_pulls(event),
        Event::Ignored => {}
    }
}
