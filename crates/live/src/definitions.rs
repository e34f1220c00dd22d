//! Keeps discovery current, by watching the objects that define kinds.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use trueup_cluster::{Event, Resource, Selection};
use trueup_object::SmolStr;

use crate::{Shared, ingest::Header};

/// Discovery and OpenAPI follow a definition after a moment, with no event of their own. So we look several times.
const AFTERSHOCKS: [Duration; 4] =
    [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(6)];
const RETRY: Duration = Duration::from_secs(10);
const ROUTINE: Duration = Duration::from_secs(600);

pub(crate) async fn keep_current(shared: Arc<Shared>) {
    let changed_groups = Mutex::default();
    tokio::join!(
        watch(&shared, Resource::CRDS, &changed_groups),
        watch(&shared, Resource::API_SERVICES, &changed_groups),
        rediscover(&shared, &changed_groups),
    );
}

async fn watch(shared: &Shared, resource: Resource, changed_groups: &Mutex<BTreeSet<SmolStr>>) {
    if !shared.scope.covers("") {
        return;
    }
    let selection = Selection::new(resource, "").metadata_only();
    let mut is_news = false;
    let follow = shared.cluster.follow(&selection, |event| match event {
        Event::Listed => is_news = true,
        Event::Present(json) | Event::Deleted(json) if is_news => {
            // Both are named `something.group`.
            let name = Header::parse(json).map(|header| header.key(&selection.resource).name).unwrap_or_default();
            changed_groups.lock().extend(name.split_once('.').map(|(_, group)| group.into()));
            shared.discovery_doubted.notify_one();
        }
        _ => {}
    });
    match follow.await {}
}

async fn rediscover(shared: &Shared, changed_groups: &Mutex<BTreeSet<SmolStr>>) {
    let mut aftershocks = [].iter();
    loop {
        let complete = discover(shared).await;
        let pause = aftershocks.next();
        let groups =
            if pause.is_some() { changed_groups.lock().clone() } else { std::mem::take(&mut *changed_groups.lock()) };
        for group in &groups {
            *shared.definition_changes.write().entry(group.clone()).or_default() += 1;
        }
        shared.update(|index| index.concern_kinds(|kind| groups.contains(&kind.group)));
        let pause = pause.copied().unwrap_or(if complete { ROUTINE } else { RETRY });
        if tokio::time::timeout(pause, shared.discovery_doubted.notified()).await.is_ok() {
            tokio::time::sleep(AFTERSHOCKS[0]).await;
            aftershocks = AFTERSHOCKS[1..].iter();
        }
    }
}

/// Says whether every group answered.
async fn discover(shared: &Shared) -> bool {
    let answer = shared.cluster.discover(shared.discovered().as_deref()).await.map(Arc::new);
    let complete = answer.as_ref().is_ok_and(|discovery| discovery.is_complete());
    let is_news = match (&*shared.discovery.read(), &answer) {
        (Some(Ok(old)), Ok(new)) => old.digest != new.digest,
        (Some(Ok(_)), Err(_)) => false,
        (Some(Err(old)), Err(new)) => old != new,
        _ => true,
    };
    if is_news {
        *shared.discovery.write() = Some(answer);
        shared.demand_changed.notify_one();
        shared.update(|index| index.concern_all());
    }
    complete
}
