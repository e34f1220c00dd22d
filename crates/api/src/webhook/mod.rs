//! `POST /api/webhook`: a Git host says that a repository has changed.

mod body;

use std::sync::{Arc, atomic::AtomicU64};

use axum::{
    Router,
    extract::{Request, State},
    http::StatusCode,
    routing::post,
};
use trueup_engine::Engine;
use trueup_fleet::Fleet;
use trueup_source::webhook::Event;

#[derive(Clone)]
struct Receiver {
    engine: Engine,
    fleet: Fleet,
    /// The bytes that are held now.
    held: Arc<AtomicU64>,
}

pub(crate) fn routes(engine: Engine, fleet: Fleet) -> Router {
    let receiver = Receiver { engine, fleet, held: Arc::default() };
    Router::new().route("/api/webhook", post(receive)).with_state(receiver)
}

async fn receive(
    State(Receiver { engine, fleet, held }): State<Receiver>,
    request: Request,
) -> Result<(), (StatusCode, String)> {
    let settings = engine.services().store.config().borrow().settings.clone();
    let (head, body) = request.into_parts();
    let event = body::read_event(held, head.headers, body, settings).await?;
    match event {
        Ok(Event::Push(push)) => {
            // The sets first: the listing that the apps then ask for serves both.
            fleet.refresh_pushed(push.clone());
            let apps = engine.refresh_sources(|source| push.matches(source));
            tracing::info!(apps, "a webhook announced a push");
            Ok(())
        }
        Ok(Event::Pull(event)) => {
            fleet.refresh_pulls(event);
            Ok(())
        }
        Ok(Event::Ignored) => Ok(()),
        Err(error) => {
            tracing::warn!(%error, "refused a webhook");
            Err((error.status(), error.to_string()))
        }
    }
}
