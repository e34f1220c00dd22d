//! Deletions and finalizer removals that were sent already, so that a view which lags behind does not repeat them.

use std::collections::BTreeMap;

use trueup_object::{ObjectKey, SmolStr};

use crate::{Action, Effect, Live, Outcome, Propagation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Chore {
    Release,
    Delete,
}

#[derive(Clone, Debug)]
struct Sent {
    uid: SmolStr,
    error: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Chores(BTreeMap<(ObjectKey, Chore), Sent>);

impl Chores {
    /// Removes the hook finalizer, if that is still to do.
    pub(crate) fn release(&self, key: &ObjectKey, api_version: &str, live: &Live) -> Option<Action> {
        (live.traits.hook_finalizer && self.sent(key, Chore::Release, live).is_none())
            .then(|| Action::new(key, api_version, Effect::RemoveHookFinalizer { uid: live.uid.clone() }))
    }

    /// Deletes the object, if that is still to do.
    pub(crate) fn delete(&self, key: &ObjectKey, api_version: &str, live: &Live, how: Propagation) -> Option<Action> {
        (!live.deleting && self.sent(key, Chore::Delete, live).is_none())
            .then(|| Action::new(key, api_version, Effect::Delete { uid: live.uid.clone(), propagation: how }))
    }

    pub(crate) fn is_going(&self, key: &ObjectKey, live: &Live) -> bool {
        live.deleting || self.sent(key, Chore::Delete, live).is_some_and(|sent| sent.error.is_none())
    }

    pub(crate) fn has_touched(&self, key: &ObjectKey, live: &Live) -> bool {
        [Chore::Release, Chore::Delete].into_iter().any(|chore| self.sent(key, chore, live).is_some())
    }

    pub(crate) fn error(&self, key: &ObjectKey, live: &Live) -> Option<&str> {
        [Chore::Release, Chore::Delete].into_iter().find_map(|chore| self.sent(key, chore, live)?.error.as_deref())
    }

    pub(crate) fn first_error(&self) -> Option<&str> {
        self.0.values().find_map(|sent| sent.error.as_deref())
    }

    pub(crate) fn forget_errors(&mut self) {
        self.0.retain(|_, sent| sent.error.is_none());
    }

    pub(crate) fn record(&mut self, action: &Action, outcome: &Outcome) {
        let key = &action.key;
        let (chore, uid, verb) = match &action.effect {
            Effect::RemoveHookFinalizer { uid } => (Chore::Release, uid, "remove the hook finalizer of"),
            Effect::Delete { uid, .. } => (Chore::Delete, uid, "delete"),
            Effect::CreateHook { .. } => {
                // A hook that is applied over its earlier run keeps its UID, and has the finalizer again.
                self.0.remove(&(key.clone(), Chore::Release));
                return;
            }
            Effect::Apply { .. } | Effect::EnsureNamespace => return,
        };
        let error = match outcome {
            Outcome::Failed(error) | Outcome::Interrupted(_, error) => Some(format!("failed to {verb} {key}: {error}")),
            Outcome::Done { .. } | Outcome::Gone => None,
        };
        self.0.insert((key.clone(), chore), Sent { uid: uid.clone(), error });
    }

    fn sent(&self, key: &ObjectKey, chore: Chore, live: &Live) -> Option<&Sent> {
        self.0.get(&(key.clone(), chore)).filter(|sent| sent.uid == live.uid)
    }
}
