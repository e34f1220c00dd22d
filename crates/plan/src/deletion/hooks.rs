//! PreDelete and PostDelete hooks. All of one type start together, whatever their waves.

use jiff::Timestamp;
use trueup_model::{HealthStatus, HookType};

use super::{Deletion, DeletionStep, DeletionView, act};
use crate::{
    Action, Effect, Live, Observed, OperationId, Outcome, Propagation, after,
    hook::hook_key,
    view::{VIEW_LAG, waiting_for},
};

enum Progress {
    Running,
    Succeeded,
    Failed(String),
    /// The object is not this deletion's run of the hook.
    Stale,
}

impl Deletion {
    /// None once every hook of the type has succeeded.
    pub(super) fn run_hooks(&mut self, view: &DeletionView<'_>, hook: HookType) -> Option<DeletionStep> {
        if let Some(error) = view.render_error {
            let message = format!("cannot render the {hook:?} hooks: {error}");
            self.error = Some(message.clone());
            return Some(DeletionStep::Wait { message, until: None });
        }
        // A failed hook stays during the backoff, so that its logs can be read. Then it makes room for the next try.
        let retrying = self.retry_at.take().is_some();
        self.created.retain(|(_, at)| view.now < after(*at, VIEW_LAG));
        let operation = OperationId::new(view.deleted_at.into(), 0, hook);
        let (mut actions, mut awaited) = (Vec::new(), Vec::new());
        for (index, item) in view.items.iter().enumerate() {
            let Some(target) = item.target.as_ref().filter(|target| target.traits.runs_at(hook)) else { continue };
            let key = hook_key(item, "hook", hook, view.deleted_at.into());
            if let Some(refusal) = &item.refusal {
                return Some(self.hook_failed(format!("the {hook:?} hook {key} cannot run: {refusal}"), view.now));
            }
            match (view.lookup)(&key) {
                Observed::Present(live) => match progress(&live, hook, operation) {
                    Progress::Succeeded => continue,
                    Progress::Running => {}
                    Progress::Failed(reason) if !retrying && !self.chores.has_touched(&key, &live) => {
                        return Some(self.hook_failed(format!("the {hook:?} hook {key} failed: {reason}"), view.now));
                    }
                    Progress::Failed(_) | Progress::Stale => {
                        let (chores, version) = (&self.chores, &item.api_version);
                        let delete = chores.delete(&key, version, &live, Propagation::Background);
                        actions.extend(delete.or_else(|| chores.release(&key, version, &live)));
                    }
                },
                Observed::Absent | Observed::NotServed if self.created.iter().all(|(created, _)| *created != key) => {
                    let write = target.traits.write(&key, None, view.options, false);
                    let effect = Effect::CreateHook { item: index, write, operation };
                    actions.push(Action::new(&key, &item.api_version, effect));
                }
                _ => {}
            }
            awaited.push(key);
        }
        let until = self.created.iter().map(|(_, at)| after(*at, VIEW_LAG)).max();
        act(actions)
            .or_else(|| Some(DeletionStep::Wait { message: waiting_for("completion of hook", &awaited)?, until }))
    }

    /// Returns the error, if a hook could not be created.
    pub(super) fn record_hook(&mut self, action: Action, outcome: Outcome, now: Timestamp) -> Option<String> {
        match (action.effect, outcome) {
            (Effect::CreateHook { .. }, Outcome::Failed(error) | Outcome::Interrupted(_, error)) => {
                return Some(format!("failed to create the hook {}: {error}", action.key));
            }
            (Effect::CreateHook { .. }, _) => self.created.push((action.key, now)),
            (Effect::Delete { .. }, _) => self.created.retain(|(created, _)| *created != action.key),
            _ => {}
        }
        None
    }

    fn hook_failed(&mut self, error: String, now: Timestamp) -> DeletionStep {
        let until = self.fail(error, now);
        self.back_off(until)
    }
}

/// A hook without an id was created by Argo CD, which may have begun this deletion.
fn progress(live: &Live, hook: HookType, operation: OperationId) -> Progress {
    if !live.traits.runs_at(hook) || live.traits.operation.is_some_and(|other| other != operation) {
        return Progress::Stale;
    }
    match &live.health {
        None => Progress::Succeeded,
        Some(health) => match health.status {
            HealthStatus::Healthy => Progress::Succeeded,
            HealthStatus::Progressing | HealthStatus::Suspended if live.deleting => Progress::Stale,
            HealthStatus::Progressing | HealthStatus::Suspended => Progress::Running,
            _ => Progress::Failed(health.message.clone()),
        },
    }
}
