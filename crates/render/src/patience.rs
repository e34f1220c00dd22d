//! Lets the renders that nobody waits for make way. After a restart that is nearly all of them.

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

/// A render that hangs makes way for the next after this long.
const LONGEST_TURN: Duration = Duration::from_secs(2);

/// Says that a render is expected to confirm what is deployed already.
#[derive(Debug)]
pub struct Patience {
    compared_at: Vec<String>,
    ended: CancellationToken,
}

impl Patience {
    /// A source that has moved on from these revisions goes before one that has not.
    pub fn new(compared_at: Vec<String>) -> Self {
        Self { compared_at, ended: CancellationToken::new() }
    }

    /// Somebody waits for the render after all.
    pub fn end(&self) {
        self.ended.cancel();
    }
}

/// Patient renders wait here, so that the others find only a few ahead of them in the lanes.
pub(crate) struct WaitingRoom {
    patient: Semaphore,
    /// Sources that have not moved queue for this first, and so only a few of them are in the queue for `patient`.
    unmoved: Semaphore,
}

impl WaitingRoom {
    pub(crate) fn new(at_once: usize) -> Self {
        Self { patient: Semaphore::new(at_once), unmoved: Semaphore::new(at_once) }
    }

    pub(crate) async fn admit<T>(&self, patience: &Patience, revision: &str, render: impl Future<Output = T>) -> T {
        let turn = async {
            let is_unmoved = patience.compared_at.iter().any(|known| known == revision);
            let outer = if is_unmoved { Some(self.unmoved.acquire().await) } else { None };
            (self.patient.acquire().await, outer)
        };
        let turn = patience.ended.run_until_cancelled(turn).await;
        let mut render = std::pin::pin!(render);
        if let Ok(outcome) = tokio::time::timeout(LONGEST_TURN, &mut render).await {
            return outcome;
        }
        drop(turn);
        render.await
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use parking_lot::Mutex;

    use super::*;

    #[tokio::test]
    async fn the_awaited_go_first_then_those_with_a_new_commit_then_the_rest() {
        let (room, order) = (WaitingRoom::new(1), Mutex::new(Vec::new()));
        let apps = [("first", "old"), ("second", "old"), ("third", "old"), ("moved", "new"), ("drifted", "old")];
        let patience = apps.map(|_| Patience::new(vec!["old".to_owned()]));
        let (drifted, order_of_starts) = (&patience[4], &order);
        let renders = apps.iter().zip(&patience).map(|((name, revision), patience)| {
            room.admit(patience, revision, async move {
                order_of_starts.lock().push(*name);
                tokio::task::yield_now().await;
                drifted.end();
                tokio::task::yield_now().await;
            })
        });
        join_all(renders).await;
        assert_eq!(*order.lock(), ["first", "drifted", "moved", "second", "third"]);
    }

    #[tokio::test]
    async fn a_render_that_hangs_gives_its_turn_up() {
        let (room, patience) = (WaitingRoom::new(1), Patience::new(Vec::new()));
        let ended = tokio::select! {
            biased;
            name = room.admit(&patience, "", std::future::pending()) => name,
            name = room.admit(&patience, "", async { "second" }) => name,
        };
        assert_eq!(ended, "second");
    }
}
