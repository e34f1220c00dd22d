//! What comes before the first wave: the checks that stop a sync whole, and the destination namespace.

use std::collections::HashSet;

use trueup_model::{Phase, ResourceResult, ResultCode, SyncPhase};
use trueup_object::{GroupKind, ObjectKey};

use super::{
    ledger::{self, has_failed, phase_of},
    pass::{Pass, Verdict},
    tasks::{Job, Task},
};
use crate::{Action, Effect, Observed, view::waiting_for};

const NAMESPACE_PHASE: SyncPhase = SyncPhase::PreSync;

impl Pass<'_> {
    /// Ends the attempt, without SyncFail hooks, if any part of it cannot be carried out.
    pub(super) fn check(&mut self) -> Option<Verdict> {
        let untouched = self.ledger.all().is_empty();
        for task in self.tasks.clone().iter() {
            if let Some(objection) = self.objection(task, untouched).filter(|_| self.is_pending(task)) {
                refuse(self.entry(task), objection);
            }
        }
        if let (Some(refusal), Some((key, _))) = (self.view.namespace_refusal, self.namespace_to_ensure()) {
            refuse(self.ledger.entry(&key, "v1", NAMESPACE_PHASE), refusal.to_owned());
        }
        let message = match self.ledger.reasons(|result| result.hook_phase.is_none()) {
            Some(reasons) => format!("one or more synchronization tasks are not valid: {reasons}"),
            None => format!("the render has changed since the sync began: it no longer has {}", self.forgotten_hook()?),
        };
        Some(self.conclude(Phase::Failed, message))
    }

    fn objection(&self, task: &Task<'_>, untouched: bool) -> Option<String> {
        let item = task.item;
        let may_appear = task.defined_here
            || self.options.skip_dry_run_on_missing_resource
            || task.traits.skip_dry_run_on_missing_resource;
        match (&item.refusal, &item.other_app) {
            (Some(refusal), _) => Some(refusal.clone()),
            (_, Some(other)) if self.options.fail_on_shared_resource => {
                Some(format!("Shared resource found: it is part of the application {other}"))
            }
            _ if task.key.name.is_empty() => Some("only a hook may have generateName in place of a name".to_owned()),
            _ if untouched && matches!(item.live, Observed::NotServed) && !may_appear => Some(format!(
                "the cluster does not serve the kind {} in {}; install its CRD, or set SkipDryRunOnMissingResource=true",
                item.key.kind, item.api_version
            )),
            _ => None,
        }
    }

    /// A hook with a random name is another hook after each render. Going on would run it twice in one attempt.
    fn forgotten_hook(&self) -> Option<ObjectKey> {
        let hooks = self.tasks.iter().filter(|task| task.job == Job::Hook);
        let planned: HashSet<_> = hooks.map(|task| (&task.key, task.stage.phase)).collect();
        self.ledger.hooks().find(|hook| !planned.contains(&(&hook.key(), phase_of(hook)))).map(ResourceResult::key)
    }

    pub(super) fn ensure_namespace(&mut self) -> Option<Verdict> {
        match self.namespace_to_ensure() {
            Some((key, Observed::Unlisted)) => waiting_for("the state of", [&key]).map(Verdict::wait),
            Some((key, _)) if self.sync.dry_run => {
                let result = self.ledger.entry(&key, "v1", NAMESPACE_PHASE);
                ledger::set(result, ResultCode::Synced, Phase::Succeeded, "applied (dry run)");
                None
            }
            Some((key, _)) => {
                Verdict::act(vec![Action::new(&key, "v1", Effect::EnsureNamespace).reported_in(NAMESPACE_PHASE)], false)
            }
            None => {
                let result = self.ledger.get(&self.undeclared_namespace()?, NAMESPACE_PHASE)?;
                let message = format!("the namespace failed to apply, reason: {}", result.message);
                has_failed(result).then(|| self.conclude(Phase::Failed, message))
            }
        }
    }

    fn namespace_to_ensure(&self) -> Option<(ObjectKey, Observed)> {
        let key = self.undeclared_namespace().filter(|key| self.ledger.get(key, NAMESPACE_PHASE).is_none())?;
        let live = (self.view.lookup)(&key);
        (self.manages_namespace || live.present().is_none()).then_some((key, live))
    }

    /// The Namespace that `CreateNamespace=true` is about. One that the manifests hold is applied like any object.
    fn undeclared_namespace(&self) -> Option<ObjectKey> {
        let key = ObjectKey::of_kind(&GroupKind::NAMESPACE, "", self.view.namespace);
        let declared = || self.view.items.iter().any(|item| item.key == key && item.target.is_some());
        (self.options.create_namespace && !key.name.is_empty() && !declared()).then_some(key)
    }
}

/// A refusal is told from a failed apply by having no `hookPhase`.
fn refuse(result: &mut ResourceResult, message: String) {
    (result.status, result.message) = (Some(ResultCode::SyncFailed), message);
}
