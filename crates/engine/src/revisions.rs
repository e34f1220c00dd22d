//! Writes the revisions that a commit has moved, for the apps that it did not otherwise change.
//!
//! A commit does that to every app of its repository and nobody waits for it, as readers are shown the revision ahead of
//! the write. So these writes go last and slowly, and cost their workers no pass.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use trueup_model::{AppKey, Time};
use trueup_store::{Edit, StoredApp};

use crate::Shared;

/// Also before the first, which leaves the API server to the apps that the commit did change.
const BETWEEN_BUNCHES: Duration = Duration::from_millis(500);
/// Most of what a single write costs us is waking up for it.
const BUNCH: usize = 10;
/// A write that hangs holds the others up for no longer.
const LONGEST_BUNCH: Duration = Duration::from_secs(10);

/// What a pass found, about one version of an Application.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moved {
    /// Which of its worker's passes it was.
    pub(crate) pass: u64,
    pub(crate) version: u64,
    pub(crate) reconciled_at: Time,
}

#[derive(Default)]
pub(crate) struct Revisions {
    queue: Mutex<Queue>,
    offered: Notify,
}

#[derive(Default)]
struct Queue {
    order: VecDeque<AppKey>,
    /// None keeps the place of an app whose offer is withdrawn, for its next one.
    offers: HashMap<AppKey, Option<Moved>>,
}

impl Revisions {
    pub(crate) fn offer(&self, key: &AppKey, moved: Moved) {
        let mut queue = self.queue.lock();
        if queue.offers.insert(key.clone(), Some(moved)).is_none() {
            queue.order.push_back(key.clone());
            self.offered.notify_one();
        }
    }

    /// For a pass, which may come to another finding.
    pub(crate) fn withdraw(&self, key: &AppKey) {
        self.queue.lock().offers.get_mut(key).and_then(Option::take);
    }

    fn next(&self) -> Option<(AppKey, Moved)> {
        let mut queue = self.queue.lock();
        while let Some(key) = queue.order.pop_front() {
            if let Some(moved) = queue.offers.remove(&key).flatten() {
                return Some((key, moved));
            }
        }
        // Gives the room back.
        *queue = Queue::default();
        None
    }
}

pub(crate) async fn keep_writing(engine: Arc<Shared>) {
    loop {
        let due = std::iter::from_fn(|| engine.revisions.next()).take(BUNCH);
        let bunch: Vec<_> = due.map(|(key, moved)| tokio::spawn(write(engine.clone(), key, moved))).collect();
        if bunch.is_empty() {
            engine.revisions.offered.notified().await;
        }
        // A slow API server slows these writes, so that they do not pile up before those that somebody waits for.
        let _ = tokio::join!(sleep(BETWEEN_BUNCHES), timeout(LONGEST_BUNCH, join_all(bunch)));
    }
}

/// An app that has changed since the offer is passed over: that change has woken its worker, which offers again.
async fn write(engine: Arc<Shared>, key: AppKey, moved: Moved) -> Option<()> {
    let store = &engine.services.store;
    let app = store.app(&key).filter(|app| app.version() == moved.version)?;
    let (claim, mailbox) = (store.share().claim(app.slot)?, engine.mailbox(&key)?);
    let edit = Edit::of_shown_revision(app.clone(), moved.reconciled_at)?;
    mailbox.expect_echo(true);
    let written = claim.within_grace(store.edit(edit)).await;
    mailbox.expect_echo(false);
    match written {
        Some(Ok(Some(after))) if mailbox.passes() == moved.pass && asks_the_same(&app, &after) => {}
        Some(Err(error)) if !error.is_conflict() => mailbox.hand_back_write(),
        // What was taken for the echo may have been another's change. Or a pass has run meanwhile, and what it found is
        // about the version that this write replaced.
        _ => mailbox.wake(),
    }
    Some(())
}

/// An admission webhook may change an Application at any write.
fn asks_the_same(before: &StoredApp, after: &StoredApp) -> bool {
    (before.spec_digest, &before.operation, &before.metadata.annotations)
        == (after.spec_digest, &after.operation, &after.metadata.annotations)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_app_keeps_its_place_through_a_pass_and_is_written_once_with_its_last_offer() {
        let revisions = Revisions::default();
        let key = |name| AppKey::new("argocd", name);
        let moved = |version| Moved { pass: 1, version, reconciled_at: jiff::Timestamp::UNIX_EPOCH.into() };
        ["a", "b", "c"].into_iter().for_each(|name| revisions.offer(&key(name), moved(1)));
        ["a", "b", "unknown"].into_iter().for_each(|name| revisions.withdraw(&key(name)));
        revisions.offer(&key("a"), moved(2));
        let written: Vec<_> = std::iter::from_fn(|| revisions.next()).collect();
        assert_eq!(written, [(key("a"), moved(2)), (key("c"), moved(1))]);
    }
}
