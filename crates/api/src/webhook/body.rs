//! Reads a webhook's body within the limits on size and time.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::body::Body;
use futures::StreamExt;
use http::{HeaderMap, StatusCode};
use trueup_model::Settings;
use trueup_source::webhook::{self, Event, WebhookError};

/// Anyone may call, so all bodies together get this many times the room of one. Only bytes that have arrived count,
/// or a few senders who never finish would shut the others out.
const FULL_BODIES_AT_ONCE: u64 = 4;
const PATIENCE: Duration = Duration::from_secs(15);

type Refusal = (StatusCode, String);

/// A body that counts against the room for all.
struct Counted {
    bytes: Vec<u8>,
    held: Arc<AtomicU64>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes.len() as u64, Relaxed);
    }
}

impl Counted {
    async fn fill(&mut self, body: Body, limit: u64) -> Result<(), Refusal> {
        let (mut chunks, room) = (body.into_data_stream(), limit.saturating_mul(FULL_BODIES_AT_ONCE));
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| (StatusCode::BAD_REQUEST, "the body is cut off".to_owned()))?;
            self.bytes.extend_from_slice(&chunk);
            let held = self.held.fetch_add(chunk.len() as u64, Relaxed) + chunk.len() as u64;
            if self.bytes.len() as u64 > limit {
                let problem = format!("the body is above the limit of {limit} bytes (webhook.maxPayloadSizeMB)");
                return Err((StatusCode::PAYLOAD_TOO_LARGE, problem));
            } else if held > room {
                let problem = format!("the webhooks under way are above their limit of {room} bytes; try again");
                return Err((StatusCode::TOO_MANY_REQUESTS, problem));
            }
        }
        Ok(())
    }
}

pub(super) async fn read_event(
    held: Arc<AtomicU64>,
    headers: HeaderMap,
    body: Body,
    settings: Arc<Settings>,
) -> Result<Result<Event, WebhookError>, Refusal> {
    let mut counted = Counted { bytes: Vec::new(), held };
    let late = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within the limit of {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, counted.fill(body, settings.source.webhook_max_bytes)).await.map_err(late)??;
    // Checking and parsing the largest body takes long enough to hold a heal up.
    let parse = move || webhook::parse(&headers, &counted.bytes, &settings.source.webhook_secrets);
    tokio::task::spawn_blocking(parse).await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
