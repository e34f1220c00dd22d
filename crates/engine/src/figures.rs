//! What the engine counts and times, for the metrics. Figures hang off their app or cluster, and go with it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;
use trueup_cluster::RequestCounts;
use trueup_live::Census;
use trueup_model::{AppKey, ClusterEntry, Condition, Destination, OperationState, Phase, condition, drift::Cause};

use crate::Engine;

/// Argo CD's, which alerts name, below two finer ones.
const COMPARISON_BUCKETS: [f64; 9] = [0.005, 0.05, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0];
pub(crate) const HEAL_BUCKETS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];
/// The conditions that someone would alert on, and their names in the metrics.
const STATES: [(&str, &str); 6] = [
    (condition::HELD, "held"),
    (condition::DRIFT_WARNING, "drifted"),
    (condition::FIGHT_WARNING, "fighting"),
    (condition::DELETION_HELD_WARNING, "deletion_held"),
    (condition::WAITING, "waiting"),
    (condition::PINNED, "pinned"),
];
const ENDINGS: [Phase; 3] = [Phase::Succeeded, Phase::Failed, Phase::Error];

#[derive(Clone, Copy, Debug, Default)]
pub struct AppFigures {
    /// By ending, then by whether it was a dry run.
    syncs: [[u32; 2]; ENDINGS.len()],
    pub sync_time: Duration,
    /// None unless the project monitors them.
    pub orphans: Option<u32>,
    /// By cause.
    drifts: [u32; Cause::ALL.len()],
    states: [bool; STATES.len()],
}

impl AppFigures {
    pub(crate) fn count_sync(&mut self, state: &OperationState, took: Duration) {
        let is_dry_run = state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run);
        for (_, counts) in ENDINGS.iter().zip(&mut self.syncs).filter(|(phase, _)| **phase == state.phase) {
            counts[usize::from(is_dry_run)] = counts[usize::from(is_dry_run)].wrapping_add(1);
        }
        self.sync_time += took;
    }

    pub(crate) fn count_drift(&mut self, cause: Cause) {
        let counts = Cause::ALL.iter().zip(&mut self.drifts).filter(|(known, _)| **known == cause);
        counts.for_each(|(_, count)| *count = count.wrapping_add(1));
    }

    pub(crate) fn note_states(&mut self, conditions: &[Condition]) {
        self.states = STATES.map(|(kind, _)| conditions.iter().any(|condition| condition.kind == kind));
    }

    /// Each cause that has occurred, and how often.
    pub fn drifts(&self) -> impl Iterator<Item = (Cause, u32)> {
        Cause::ALL.into_iter().zip(self.drifts).filter(|(_, count)| *count > 0)
    }

    /// Those that the app is in.
    pub fn states(&self) -> impl Iterator<Item = &'static str> {
        STATES.into_iter().zip(self.states).filter_map(|((_, name), is_in)| is_in.then_some(name))
    }

    /// Each ending that has occurred, with whether it was of a dry run and how often.
    pub fn syncs(&self) -> impl Iterator<Item = (Phase, bool, u32)> {
        let all = ENDINGS.into_iter().zip(self.syncs);
        all.flat_map(|(phase, [real, dry])| [(phase, false, real), (phase, true, dry)]).filter(|(.., count)| *count > 0)
    }
}

/// How long the comparisons on one cluster took, by the namespace of the Application.
#[derive(Default)]
pub(crate) struct ComparisonTimes(Mutex<BTreeMap<String, Histogram>>);

impl ComparisonTimes {
    pub(crate) fn observe(&self, namespace: &str, took: Duration) {
        let mut all = self.0.lock();
        all.entry(namespace.to_owned())
            .or_insert_with(|| Histogram::new(COMPARISON_BUCKETS))
            .observe(took.as_secs_f64());
    }
}

pub struct ClusterFigures {
    pub entry: Arc<ClusterEntry>,
    /// Empty if the cluster has never answered.
    pub version: String,
    pub is_connected: bool,
    pub cache_age: Duration,
    pub census: Census,
    pub requests: RequestCounts,
    pub comparisons: BTreeMap<String, Histogram>,
}

impl Engine {
    pub fn app_figures(&self, key: &AppKey) -> AppFigures {
        self.0.mailbox(key).map(|mailbox| *mailbox.figures.lock()).unwrap_or_default()
    }

    /// The cluster that a destination names, if there is just one.
    pub fn cluster_of(&self, destination: &Destination) -> Option<Arc<ClusterEntry>> {
        self.0.world().cluster(destination)?.ok()
    }

    /// Of the clusters that an app has had us connect to, once they have answered or failed to.
    pub fn cluster_figures(&self) -> Vec<ClusterFigures> {
        let figures = |entry: &Arc<ClusterEntry>| {
            let destination = self.0.destinations.connected(&entry.server)?;
            let (discovery, census) = (destination.live.discovery()?, destination.live.census());
            Some(ClusterFigures {
                entry: entry.clone(),
                is_connected: discovery.is_ok() && census.cut_off_by.is_none(),
                version: discovery.map(|found| found.server_version.clone()).unwrap_or_default(),
                cache_age: destination.live.age(),
                census,
                requests: destination.live.cluster().request_counts(),
                comparisons: destination.comparison_times.0.lock().clone(),
            })
        };
        // Two Secrets may describe one server, and the first is the one in use.
        let world = self.0.world();
        let by_server: BTreeMap<_, _> = world.clusters.iter().rev().map(|entry| (&entry.server, entry)).collect();
        by_server.into_values().filter_map(figures).collect()
    }

    pub fn heal_times(&self) -> &Histogram {
        &self.0.heal_times
    }
}
