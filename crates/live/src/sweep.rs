//! Finds strays: tracked objects of kinds that are not watched, because no render or status names them any more.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use trueup_cluster::{Event, Selection};

use crate::{KindState, Shared, ingest::Header};

const FIRST_AFTER: Duration = Duration::from_secs(300);
const EVERY: Duration = Duration::from_secs(1800);
const KINDS_AT_ONCE: usize = 3;

pub(crate) async fn slowly(shared: Arc<Shared>) {
    tokio::time::sleep(FIRST_AFTER).await;
    loop {
        unless_done_since(&shared, Instant::now()).await;
        tokio::time::sleep(EVERY).await;
    }
}

pub(crate) async fn unless_done_since(shared: &Shared, since: Instant) {
    let mut last = shared.last_sweep.lock().await;
    let Some(discovery) = shared.discovered().filter(|_| last.is_none_or(|began| began < since)) else { return };
    let began = Instant::now();
    let mut selections = Vec::new();
    for resource in discovery.resources() {
        if shared.index.read().state(&resource.group_kind()) != KindState::Ready {
            let namespaces = shared.scope.namespaces_of(resource).into_iter();
            selections.extend(namespaces.map(|namespace| Selection::new(resource.clone(), namespace).metadata_only()));
        }
    }
    futures::stream::iter(selections).for_each_concurrent(KINDS_AT_ONCE, |selection| search(shared, selection)).await;
    *last = Some(began);
}

async fn search(shared: &Shared, selection: Selection) {
    let listed = shared.cluster.list(&selection, |event| {
        let Event::Present(json) = event else { return };
        let Some(header) = Header::parse(json) else { return };
        let key = header.key(&selection.resource);
        let Some(claim) = header.claim(&key, &shared.scope.tracking).filter(|claim| !claim.is_copy) else { return };
        if header.owners(&key, json).is_empty()
            && shared.index.write().interests.add_stray(&claim.app, key.group_kind())
        {
            shared.demand_changed.notify_one();
            (shared.wake)(&claim.app);
        }
    });
    // A kind that no app is known to use must not hold any app up.
    if let Err(error) = listed.await {
        tracing::debug!(kind = %selection.resource.kind, %error, "a sweep passed over a kind");
    }
}
