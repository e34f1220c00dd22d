//! Plays the engine's part against the toy cluster.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use trueup_model::{AppSpec, OperationState, Phase, ResourceResult};

use super::cluster::{Cluster, NAMESPACE};
use crate::*;

pub(super) const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub(super) struct Driver {
    pub(super) cluster: Cluster,
    pub(super) run: SyncRun,
    pub(super) spec: AppSpec,
    /// What survives a crash.
    pub(super) stored: Option<OperationState>,
    pub(super) checkpoints: usize,
    pub(super) now: Timestamp,
    pub(super) blocked: Option<&'static str>,
    pub(super) approved: Option<Timestamp>,
    pub(super) wave_delay: Option<Duration>,
    pub(super) timeout: Option<Duration>,
}

impl Driver {
    /// A full sync that prunes.
    pub(super) fn new(targets: &[&str], live: &[&str]) -> Self {
        Self::with(Cluster::new(targets, live), json!({"sync": {"prune": true}}))
    }

    pub(super) fn with_options(targets: &[&str], live: &[&str], options: &[&str]) -> Self {
        Self::with(Cluster::new(targets, live), json!({"sync": {"prune": true, "syncOptions": options}}))
    }

    pub(super) fn with(cluster: Cluster, operation: Value) -> Self {
        let spec = AppSpec::default();
        let run = SyncRun::start(serde_json::from_value(operation).unwrap(), &spec, START);
        let (stored, blocked, approved, wave_delay, timeout) = Default::default();
        Self { cluster, run, spec, stored, checkpoints: 0, now: START, blocked, approved, wave_delay, timeout }
    }

    pub(super) fn step(&mut self) -> Step {
        if let Some(until) = self.run.retry_wait(&self.spec, self.timeout, self.now) {
            return Step::Wait { until: Some(until) };
        }
        self.run.pin(&["abcdef0123".to_owned()]);
        let cluster = &self.cluster;
        self.run.step(&SyncView {
            items: &cluster.items(),
            lookup: &|key| cluster.lookup(key),
            namespace: NAMESPACE,
            namespace_refusal: cluster.forbidden.contains(&NAMESPACE).then_some("no Namespaces"),
            blocked: self.blocked,
            deletion_approved: self.approved,
            wave_delay: self.wave_delay,
            timeout: self.timeout,
            now: self.now,
        })
    }

    pub(super) fn persist(&mut self) {
        if self.stored.as_ref() != Some(self.run.state()) {
            self.stored = Some(self.run.state().clone());
            self.checkpoints += 1;
        }
    }

    /// An operation that was never stored starts anew.
    pub(super) fn crash(&mut self) {
        self.run = match &self.stored {
            Some(state) => SyncRun::resume(serde_json::from_value(json!(state)).unwrap()),
            None => SyncRun::start(self.run.state().operation.clone(), &self.spec, self.now),
        };
    }

    /// Runs until the sync ends or only a timer or a person could move it. Returns what it did, batch by batch, and the
    /// time that it waits for.
    pub(super) fn drive(&mut self) -> (String, Option<Timestamp>) {
        let mut batches = Vec::new();
        for _ in 0..1000 {
            match self.step() {
                Step::Act { actions, persist_first } => {
                    if persist_first {
                        self.persist();
                    }
                    let outcomes: Vec<_> = actions.into_iter().map(|a| (a.clone(), self.cluster.perform(&a))).collect();
                    self.run.record(outcomes, self.now);
                    batches.push(std::mem::take(&mut self.cluster.log).join(" + "));
                }
                step => {
                    self.persist();
                    match step {
                        Step::Wait { .. } if self.cluster.tick() => {}
                        Step::Wait { until } => return (batches.join(", "), until),
                        _ => return (batches.join(", "), None),
                    }
                }
            }
        }
        panic!("the sync does not come to rest: {batches:?}")
    }

    #[track_caller]
    pub(super) fn expect(&mut self, actions: &str, phase: Phase, message: &str) {
        let (done, _) = self.drive();
        let state = self.run.state();
        assert_eq!((done.as_str(), state.phase), (actions, phase), "{}", state.message);
        assert!(state.message.contains(message), "{}", state.message);
    }

    pub(super) fn result(&self, name: &str) -> &ResourceResult {
        self.run.state().sync_result.as_ref().unwrap().resources.iter().find(|result| result.name == name).unwrap()
    }

    pub(super) fn pass(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
    }
}
