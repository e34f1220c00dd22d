//! Tells the other replicas what they cannot read from the cluster. What is lost, the next poll makes up for.

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;
use trueup_share::Peer;
use trueup_source::{RepoId, webhook::Event};

use super::link;
use crate::{Api, webhook};

pub(crate) const PATH: &str = "/v1/news";
pub(crate) const QUEUED_WEBHOOKS: usize = 256;
const BATCH: usize = 1000;
const ATTEMPTS: usize = 4;
const PAUSE: Duration = Duration::from_millis(500);
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    Webhook(Event),
    Moved(RepoId),
    Apps(Arc<trueup_store::News>),
}

pub(crate) fn hear(api: &Api, batch: Vec<News>) {
    // One instant, so that the apps share a listing.
    let now = Instant::now();
    for news in batch {
        match news {
            News::Webhook(event) => webhook::act(api, event),
            News::Moved(repository) => api.fleet.refresh_moved(repository),
            News::Apps(news) => api.engine.hear(&news, now),
        }
    }
}

/// Keeps a courier for each other replica, so that one which hangs delays no other.
pub(crate) async fn spread(api: Arc<Api>) {
    let (mut view, mut couriers) = (api.store.share().view(), HashMap::new());
    loop {
        let peers = view.borrow_and_update().peers.clone();
        couriers.retain(|run, _| peers.iter().any(|peer| peer.run == *run));
        for peer in peers {
            let start = || AbortOnDropHandle::new(tokio::spawn(courier(api.clone(), peer.clone())));
            couriers.entry(peer.run.clone()).or_insert_with(start);
        }
        if view.changed().await.is_err() {
            return;
        }
    }
}

async fn courier(api: Arc<Api>, peer: Peer) {
    let (mut webhooks, mut moves, mut apps) =
        (api.webhooks.subscribe(), api.engine.sources().moves(), api.store.news());
    let mut was_failing = false;
    loop {
        let first = tokio::select! {
            biased;
            event = webhooks.recv() => event.map(News::Webhook),
            moved = moves.recv() => moved.map(|(repository, _)| News::Moved(repository)),
            news = apps.recv() => news.map(News::Apps),
        };
        let more = std::iter::from_fn(|| apps.try_recv().ok().map(News::Apps));
        let batch: Vec<_> = first.into_iter().chain(more).take(BATCH).collect();
        let is_failing = !deliver(&api, &peer, &batch).await;
        if is_failing && !was_failing {
            tracing::warn!(replica = %peer.address, "cannot reach another replica, so its apps miss webhooks");
        }
        was_failing = is_failing;
    }
}

async fn deliver(api: &Api, peer: &Peer, batch: &[News]) -> bool {
    for _ in 0..ATTEMPTS {
        if let Ok(Ok(_)) = timeout(DEADLINE, link::post(api, peer, PATH, &batch)).await {
            return true;
        }
        tokio::time::sleep(PAUSE).await;
    }
    false
}
