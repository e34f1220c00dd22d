//! Lists a collection in pages and then follows it, for ever.
//!
//! Objects are handed over as JSON text, so that the caller parses only those that it wants. Those from a list may lack
//! `apiVersion` and `kind`.

use std::{convert::Infallible, pin::pin, time::Duration};

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{sync::Semaphore, time::Instant};

use crate::{ApiError, Cluster, Resource, client::Call, resource::escaped};

const PAGE_SIZE: usize = 500;
const WATCH_SECONDS: u64 = 300;
/// A server that sends bookmarks does so each minute. A watch that stays silent for longer may have been lost on the
/// way, or may only have nothing to tell, so it is opened anew from where it was, and nobody is alarmed.
const SILENCE: Duration = Duration::from_secs(75);
/// One watch of each server is asked to end this soon. If it does not, the others are presumed lost with it. Opening it
/// again also shows that the server is there, in place of the request that would ask.
const CANARY_SECONDS: u64 = 14;
const CANARY_SILENCE: Duration = Duration::from_secs(18);
const SILENCE_CHECK: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Bounds the memory that pages take, across all clusters.
static PAGES: Semaphore = Semaphore::const_new(4);
/// A server that hangs must not keep the others from listing.
const PAGE_TURN: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Selection {
    pub resource: Resource,
    /// Empty for all.
    pub namespace: String,
    pub metadata_only: bool,
}

#[derive(Debug)]
pub enum Event<'a> {
    /// Every object follows. One that does not, before `Listed`, is gone.
    Listing {
        version: &'a str,
    },
    Listed,
    Present(&'a [u8]),
    Deleted(&'a [u8]),
    /// Changes are being missed. `Following` comes when they no longer are.
    Interrupted(&'a ApiError),
    Following,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    #[serde(rename = "continue")]
    next_page: String,
}

impl Selection {
    pub fn new(resource: Resource, namespace: &str) -> Self {
        Self { resource, namespace: namespace.to_owned(), metadata_only: false }
    }

    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    fn accept(&self, form: &str) -> String {
        let json = "application/json";
        if self.metadata_only { format!("{json};as={form};g=meta.k8s.io;v=v1,{json}") } else { json.to_owned() }
    }
}

impl Cluster {
    pub async fn follow(&self, selection: &Selection, sink: impl FnMut(Event<'_>)) -> Infallible {
        self.minding(self.persist(selection, sink)).await
    }

    async fn persist(&self, selection: &Selection, mut sink: impl FnMut(Event<'_>)) -> Infallible {
        let (mut version, mut pause) = (None, FIRST_PAUSE);
        loop {
            let started = Instant::now();
            let outcome = self.resume(selection, &mut version, &mut sink).await;
            if started.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            }
            if let Err(error) = outcome {
                // Only these leave our position good for certain, and a server that throttles wants no more lists.
                if !matches!(error, ApiError::Unreachable(_) | ApiError::Refused { code: 429, .. }) {
                    version = None;
                }
                if error.code() != Some(410) {
                    tracing::debug!(kind = %selection.resource.kind, %error, "a watch was interrupted");
                    sink(Event::Interrupted(&error));
                }
            }
            let _ = tokio::time::timeout_at(started + pause, self.pulse().recovery()).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn resume(
        &self,
        selection: &Selection,
        version: &mut Option<String>,
        sink: &mut impl FnMut(Event<'_>),
    ) -> Result<(), ApiError> {
        let version = match version {
            Some(version) => version,
            None => version.insert(self.list(selection, &mut *sink).await?),
        };
        let collection = selection.resource.collection_path(&selection.namespace);
        // An aggregated server might not heed the time.
        let canary = (selection.resource.api_version == "v1").then(|| self.pulse().canary.try_lock().ok()).flatten();
        let seconds = if canary.is_some() { CANARY_SECONDS } else { WATCH_SECONDS };
        self.pulse().echoes.listen(selection);
        let path = format!(
            "{collection}?watch=1&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            escaped(version)
        );
        let mut body =
            self.open(Call { accept: &selection.accept("PartialObjectMetadata"), ..Call::get(&path) }).await?;
        sink(Event::Following);
        let (mut partial, mut heard, mut doubt) = (Vec::new(), Instant::now(), pin!(self.pulse().doubt()));
        loop {
            let frame = tokio::select! {
                outcome = &mut doubt => return outcome,
                frame = tokio::time::timeout(SILENCE_CHECK, body.frame()) => frame,
            };
            let frame = match frame {
                Ok(Some(frame)) => frame?,
                Ok(None) => return Ok(()),
                Err(_) if canary.is_some() && heard.elapsed() >= CANARY_SILENCE => {
                    self.renew_watches().await;
                    return Ok(());
                }
                Err(_) if heard.elapsed() >= SILENCE || self.pulse().echoes.is_overdue(selection, heard) => {
                    return Ok(());
                }
                Err(_) => continue,
            };
            heard = Instant::now();
            self.pulse().hear();
            for piece in frame.data_ref().into_iter().flat_map(|data| data.split_inclusive(|byte| *byte == b'\n')) {
                partial.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    *version = deliver(&std::mem::take(&mut partial), sink)?;
                }
            }
        }
    }

    /// Reports `Listing`, each object and `Listed`. Returns the version to watch from.
    pub async fn list(&self, selection: &Selection, mut sink: impl FnMut(Event<'_>)) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Position,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let collection = selection.resource.collection_path(&selection.namespace);
        let accept = selection.accept("PartialObjectMetadataList");
        let mut next_page = String::new();
        loop {
            let path = format!("{collection}?limit={PAGE_SIZE}&continue={}", escaped(&next_page));
            let turn = tokio::time::timeout(PAGE_TURN, PAGES.acquire()).await;
            let answer = self.call(Call { accept: &accept, ..Call::get(&path) }).await?;
            let Page { metadata, items } = serde_json::from_slice(&answer)?;
            if next_page.is_empty() {
                sink(Event::Listing { version: &metadata.resource_version });
            }
            for item in items.unwrap_or_default() {
                sink(Event::Present(item.get().as_bytes()));
                tokio::task::consume_budget().await;
            }
            drop(turn);
            if metadata.next_page.is_empty() {
                sink(Event::Listed);
                return Ok(metadata.resource_version);
            }
            next_page = metadata.next_page;
        }
    }
}

/// Hands one line of a watch over, and returns the version that it brought us to.
fn deliver(line: &[u8], sink: &mut impl FnMut(Event<'_>)) -> Result<String, ApiError> {
    #[derive(Deserialize)]
    struct Line<'a> {
        #[serde(rename = "type")]
        change: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    #[derive(Deserialize)]
    struct Header {
        metadata: Position,
    }
    let Line { change, object } = serde_json::from_slice(line)?;
    let object = object.get().as_bytes();
    match change {
        "ERROR" => return Err(ApiError::from_status(500, object)),
        "ADDED" | "MODIFIED" => sink(Event::Present(object)),
        "DELETED" => sink(Event::Deleted(object)),
        _ => {}
    }
    Ok(serde_json::from_slice::<Header>(object)?.metadata.resource_version)
}
