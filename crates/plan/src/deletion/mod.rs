//! Deleting an app: PreDelete hooks, its objects by descending wave, PostDelete hooks, then the hooks themselves.

mod finalizers;
mod hooks;

use std::time::Duration;

use finalizers::Part;
pub use finalizers::{hook_finalizers, is_our_finalizer};
use jiff::Timestamp;
use trueup_model::HookType;
use trueup_object::{GroupKind, ObjectKey};

use crate::{
    Action, Item, Live, Observed, Outcome, Propagation, SyncOptions, after, chores::Chores, options::Removal,
    view::waiting_for,
};

const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

pub struct DeletionView<'a> {
    pub items: &'a [Item],
    /// Finds hooks by the names that they were given.
    pub lookup: &'a dyn Fn(&ObjectKey) -> Observed,
    pub finalizers: &'a [String],
    /// The spec's.
    pub options: &'a SyncOptions,
    /// An app may manage itself, and must not wait for itself.
    pub app_uid: &'a str,
    /// Why the items have no targets. Only delete hooks need them.
    pub render_error: Option<&'a str>,
    pub deleted_at: Timestamp,
    pub deletion_approved: Option<Timestamp>,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeletionStep {
    /// Run these concurrently, record their outcomes, and step again.
    Act(Vec<Action>),
    /// Step again on any change, or at this time.
    Wait { message: String, until: Option<Timestamp> },
    /// Take these off the app, and step again.
    RemoveFinalizers(Vec<String>),
    /// None of the app's finalizers is ours.
    Done,
}

#[derive(Clone, Debug, Default)]
pub struct Deletion {
    chores: Chores,
    /// Hooks that were created, and when, so that a view which lags behind does not create them again.
    created: Vec<(ObjectKey, Timestamp)>,
    error: Option<String>,
    failures: u32,
    retry_at: Option<Timestamp>,
}

impl Deletion {
    /// The last failure of the part that is under way, for the app's `DeletionError` condition.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    pub fn step(&mut self, view: &DeletionView<'_>) -> DeletionStep {
        let parts = || view.finalizers.iter().filter_map(|finalizer| Part::of(finalizer));
        let Some(part) = parts().min_by_key(|part| part.turn()) else { return DeletionStep::Done };
        if let Some(until) = self.retry_at.filter(|until| view.now < *until) {
            return self.back_off(until);
        }
        let unfinished = match part {
            Part::Hooks(hook) => self.run_hooks(view, hook),
            Part::Cascade(propagation) => self.cascade(view, propagation),
            Part::Cleanup(hook) => self.clean_up(view, hook),
        };
        // Nobody would take a hook's finalizer off once the app is gone.
        let is_last = parts().all(|other| other.turn() == part.turn());
        unfinished.or_else(|| is_last.then(|| self.release_hooks(view)).flatten()).unwrap_or_else(|| {
            *self = Self::default();
            let is_done = |finalizer: &&String| Part::of(finalizer).is_some_and(|other| other.turn() == part.turn());
            DeletionStep::RemoveFinalizers(view.finalizers.iter().filter(is_done).cloned().collect())
        })
    }

    pub fn record(&mut self, outcomes: impl IntoIterator<Item = (Action, Outcome)>, now: Timestamp) {
        let mut first_error = None;
        for (action, outcome) in outcomes {
            self.chores.record(&action, &outcome);
            first_error = first_error.or(self.record_hook(action, outcome, now));
        }
        if let Some(error) = first_error.or_else(|| self.chores.first_error().map(str::to_owned)) {
            self.chores.forget_errors();
            self.fail(error, now);
        }
    }

    fn fail(&mut self, error: String, now: Timestamp) -> Timestamp {
        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST_BACKOFF);
        (self.error, self.failures) = (Some(error), self.failures.saturating_add(1));
        *self.retry_at.insert(after(now, backoff))
    }

    fn back_off(&self, until: Timestamp) -> DeletionStep {
        let message = format!("waiting to try again: {}", self.error().unwrap_or_default());
        DeletionStep::Wait { message, until: Some(until) }
    }

    fn cascade(&self, view: &DeletionView<'_>, propagation: Propagation) -> Option<DeletionStep> {
        let unlisted =
            view.items.iter().filter(|item| item.refusal.is_none() && matches!(item.live, Observed::Unlisted));
        if let Some(step) = wait("the state of", unlisted.map(|item| &item.key)).or_else(|| self.release_hooks(view)) {
            return Some(step);
        }
        let doomed = || {
            own_objects(view).filter(|(item, live)| {
                let kept = item.key.is(&GroupKind::CRD) || live.traits.deletion(view.options) == Removal::Never;
                !kept && live.uid != view.app_uid
            })
        };
        if view.deletion_approved.is_none_or(|approved| approved < view.deleted_at) {
            // As in Argo CD, `Prune=confirm` guards an object against this too, and either counts if it is only in Git.
            let guarded = doomed().filter(|(item, live)| {
                let mut traits = item.target.iter().map(|target| &target.traits).chain([&live.traits]);
                !live.deleting && traits.any(|traits| traits.requires_confirmation(view.options))
            });
            if let Some(step) = wait("deletion confirmation of", guarded.map(|(item, _)| &item.key)) {
                return Some(step);
            }
        }
        let wave = doomed().map(|(_, live)| live.traits.wave()).max()?;
        self.remove(&doomed().filter(|(_, live)| live.traits.wave() == wave).collect::<Vec<_>>(), propagation)
    }

    fn clean_up(&self, view: &DeletionView<'_>, hook: HookType) -> Option<DeletionStep> {
        let due = |(_, live): &(_, &Live)| live.traits.runs_at(hook) && live.traits.delete_policy.on_success;
        self.release_hooks(view)
            .or_else(|| self.remove(&own_objects(view).filter(due).collect::<Vec<_>>(), Propagation::Background))
    }

    fn remove(&self, objects: &[(&Item, &Live)], propagation: Propagation) -> Option<DeletionStep> {
        let delete =
            |(item, live): &(&Item, &Live)| self.chores.delete(&item.key, &item.api_version, live, propagation);
        act(objects.iter().filter_map(delete).collect())
            .or_else(|| wait("deletion of", objects.iter().map(|(item, _)| &item.key)))
    }

    fn release_hooks(&self, view: &DeletionView<'_>) -> Option<DeletionStep> {
        act(own_objects(view)
            .filter_map(|(item, live)| self.chores.release(&item.key, &item.api_version, live))
            .collect())
    }
}

fn own_objects<'a>(view: &DeletionView<'a>) -> impl Iterator<Item = (&'a Item, &'a Live)> {
    view.items.iter().filter_map(|item| Some((item, item.own_live()?)))
}

fn act(actions: Vec<Action>) -> Option<DeletionStep> {
    (!actions.is_empty()).then_some(DeletionStep::Act(actions))
}

fn wait<'a>(what: &str, keys: impl IntoIterator<Item = &'a ObjectKey>) -> Option<DeletionStep> {
    waiting_for(what, keys).map(|message| DeletionStep::Wait { message, until: None })
}
