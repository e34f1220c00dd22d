//! The results of one attempt, by object and phase.
//!
//! A task without a result, or whose result has no `hookPhase`, has not been carried out.

use std::collections::HashMap;

use trueup_model::{Phase, ResourceResult, ResultCode, SyncPhase};
use trueup_object::{ObjectKey, split_api_version};

use crate::{Action, Effect, Outcome, hook::hook_type};

/// The API server quotes whole objects in some errors, and an Application must stay within etcd's limit.
const MESSAGE_HEAD: usize = 600;
const MESSAGE_TAIL: usize = 400;
const QUOTED_FAILURES: usize = 5;

pub(super) struct Ledger<'a> {
    results: &'a mut Vec<ResourceResult>,
    index: HashMap<(ObjectKey, SyncPhase), usize>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(results: &'a mut Vec<ResourceResult>) -> Self {
        let index = results.iter().enumerate().map(|(at, result)| ((result.key(), phase_of(result)), at)).collect();
        Self { results, index }
    }

    pub(super) fn all(&self) -> &[ResourceResult] {
        self.results
    }

    pub(super) fn hooks(&self) -> impl Iterator<Item = &ResourceResult> {
        self.results.iter().filter(|result| result.hook_type.is_some())
    }

    pub(super) fn running_hooks(&mut self) -> impl Iterator<Item = &mut ResourceResult> {
        self.results.iter_mut().filter(|result| result.hook_type.is_some() && is_running(result))
    }

    pub(super) fn get(&self, key: &ObjectKey, phase: SyncPhase) -> Option<&ResourceResult> {
        self.results.get(*self.index.get(&(key.clone(), phase))?)
    }

    pub(super) fn entry(&mut self, key: &ObjectKey, api_version: &str, phase: SyncPhase) -> &mut ResourceResult {
        let at = *self.index.entry((key.clone(), phase)).or_insert_with(|| {
            self.results.push(ResourceResult {
                group: key.group.to_string(),
                version: split_api_version(api_version).1.to_owned(),
                kind: key.kind.to_string(),
                namespace: key.namespace.to_string(),
                name: key.name.to_string(),
                sync_phase: Some(phase),
                ..ResourceResult::default()
            });
            self.results.len() - 1
        });
        &mut self.results[at]
    }

    /// Argo CD files the result of a cluster-scoped object under the destination namespace.
    pub(super) fn claim_cluster_scoped(&mut self, key: &ObjectKey, phase: SyncPhase, destination: &str) {
        if let Some(at) = self.index.remove(&(ObjectKey { namespace: destination.into(), ..key.clone() }, phase)) {
            self.results[at].namespace.clear();
            self.index.insert((key.clone(), phase), at);
        }
    }

    pub(super) fn record(&mut self, action: &Action, outcome: Outcome) {
        let Some(phase) = action.reported_in else { return };
        let result = self.entry(&action.key, &action.api_version, phase);
        if matches!(action.effect, Effect::CreateHook { .. }) {
            result.hook_type = Some(hook_type(phase));
        }
        match (&action.effect, outcome) {
            (_, Outcome::Failed(error) | Outcome::Interrupted(_, error)) => {
                set(result, ResultCode::SyncFailed, Phase::Failed, &error)
            }
            (Effect::Delete { .. }, _) => set(result, ResultCode::Pruned, Phase::Succeeded, "pruned"),
            (_, Outcome::Gone) => set(result, ResultCode::SyncFailed, Phase::Failed, "the object was not found"),
            (effect, Outcome::Done { message, images }) => {
                let awaited =
                    matches!(effect, Effect::Apply { write, .. } | Effect::CreateHook { write, .. } if !write.dry_run);
                set(result, ResultCode::Synced, if awaited { Phase::Running } else { Phase::Succeeded }, &message);
                result.images = images;
            }
        }
    }

    /// Names the first few of the failed results that `select` picks.
    pub(super) fn reasons(&self, select: impl Fn(&ResourceResult) -> bool) -> Option<String> {
        let mut failed = self.results.iter().filter(|result| has_failed(result) && select(result));
        let quote = |result: &ResourceResult| format!("{}: {}", result.key(), result.message);
        let mut reasons: Vec<_> = failed.by_ref().take(QUOTED_FAILURES).map(quote).collect();
        match failed.count() {
            0 => {}
            more => reasons.push(format!("and {more} more")),
        }
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }
}

pub(super) fn phase_of(result: &ResourceResult) -> SyncPhase {
    result.sync_phase.unwrap_or(SyncPhase::Sync)
}

pub(super) fn api_version(result: &ResourceResult) -> String {
    if result.group.is_empty() { result.version.clone() } else { format!("{}/{}", result.group, result.version) }
}

pub(super) fn is_running(result: &ResourceResult) -> bool {
    result.hook_phase.is_some_and(|phase| !phase.is_finished())
}

pub(super) fn has_failed(result: &ResourceResult) -> bool {
    result.status == Some(ResultCode::SyncFailed) || matches!(result.hook_phase, Some(Phase::Failed | Phase::Error))
}

pub(super) fn set(result: &mut ResourceResult, status: ResultCode, phase: Phase, message: &str) {
    result.status = Some(status);
    settle(result, phase, message);
}

/// An empty message leaves the earlier one.
pub(super) fn settle(result: &mut ResourceResult, phase: Phase, message: &str) {
    result.hook_phase = Some(phase);
    if message.len() > MESSAGE_HEAD + MESSAGE_TAIL {
        let head = message.floor_char_boundary(MESSAGE_HEAD);
        let tail = message.ceil_char_boundary(message.len() - MESSAGE_TAIL);
        result.message = format!("{} … {}", &message[..head], &message[tail..]);
    } else if !message.is_empty() {
        message.clone_into(&mut result.message);
    }
}
