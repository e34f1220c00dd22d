//! Decides when this process may write, and works `trueup_cluster::gate` accordingly.
//!
//! It may while Argo CD's application controller has no replicas, and while it is on the roster in the Lease. A process
//! has one turn: what it knew during one must not be acted on in another.

mod lease;
mod mirror;
mod rivals;

use std::time::Duration;

pub use lease::Candidate;
use lease::Membership;
use rivals::Rivals;
use tokio::{task::JoinSet, time::timeout};
use trueup_cluster::{ApiError, Cluster, gate};
use trueup_share::Share;

const RETRY: Duration = Duration::from_secs(1);

/// Why this process may not write.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("Argo CD's {0} has replicas; `trueup takeover` stops it")]
    ArgoCd(String),
    #[error("cannot tell whether Argo CD is running: {0}")]
    Blind(ApiError),
    #[error("cannot join the Lease {}: {}{}", lease::NAME, .0, if .0.is_not_found() { "; has `trueup install` been run?" } else { "" })]
    NoLease(ApiError),
    #[error("the Lease {} no longer lists this process with its slots", lease::NAME)]
    Deposed,
}

pub struct Gatekeeper {
    rivals: Rivals,
    membership: Membership,
    _watches: JoinSet<()>,
}

impl Gatekeeper {
    /// Closes the gate.
    pub fn new(cluster: &Cluster, namespace: &str, candidate: Candidate, share: Share) -> Self {
        gate::close();
        let mut watches = JoinSet::new();
        Self {
            rivals: Rivals::watch(cluster, namespace, &mut watches),
            membership: Membership::watch(cluster, namespace, candidate, share, &mut watches),
            _watches: watches,
        }
    }

    /// Returns with the gate open. `tell` may hear of one obstacle several times.
    pub async fn wait_for_turn(&mut self, tell: impl Fn(Obstacle)) {
        let lookout = self.rivals.lookout();
        loop {
            self.rivals.gone(&tell).await;
            tokio::select! {
                biased;
                _ = self.rivals.back() => {}
                () = self.membership.join(&lookout, &tell) => return,
            }
        }
    }

    /// Keeps the gate open for as long as it may be, and returns with it closed.
    pub async fn keep_turn(&mut self) -> Obstacle {
        let lookout = self.rivals.lookout();
        let obstacle = tokio::select! {
            biased;
            obstacle = self.rivals.back() => obstacle,
            obstacle = self.membership.keep(&lookout) => obstacle,
        };
        gate::close();
        obstacle
    }

    /// Closes the gate, and spares the other replicas the wait for our term to end.
    pub async fn resign(&mut self) {
        let had_turn = gate::is_open();
        gate::close();
        if had_turn {
            // A write that has had no answer by then is unlikely to land. The same holds after a kill.
            let _ = timeout(RETRY, gate::drained()).await;
            if let Ok(Err(error)) = timeout(RETRY * 2, self.membership.leave()).await {
                tracing::debug!(%error, "cannot leave the Lease");
            }
        }
    }
}
