//! Whether an app is synced, healed or left alone without anyone asking.

use jiff::Timestamp;
use trueup_model::{
    Application, Automated, Initiator, Operation, OperationState, Phase, Retry, Source, SyncOperation, SyncResource,
    SyncStatus,
};
use trueup_object::ObjectKey;

use crate::{HealBackoff, WindowVerdict};

const DEFAULT_RETRY_LIMIT: i64 = 5;

/// What comparing the app with the cluster found.
#[derive(Clone, Copy, Debug)]
pub struct Comparison<'a> {
    pub status: SyncStatus,
    /// Resolved, one for each source.
    pub revisions: &'a [String],
    /// How many objects the sources declare, hooks aside.
    pub declared: usize,
    /// The objects that are out of sync.
    pub differences: &'a [Difference],
    /// For an automated sync.
    pub window: &'a WindowVerdict,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub key: ObjectKey,
    pub kind: DifferenceKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DifferenceKind {
    /// Declared, and different or missing.
    Changed,
    /// Different only in values that change with each render.
    Volatile,
    /// No longer declared.
    Extra,
    /// No longer declared, but marked never to be pruned.
    Kept,
    /// No longer declared, and on its way out.
    Deleting,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Sync(Operation),
    /// A partial sync, so without hooks or history. It has no retries: the [`HealBackoff`] takes their place, so that an
    /// object that cannot be healed holds up neither the others nor the next commit.
    Heal(Operation),
    Wait {
        until: Option<Timestamp>,
    },
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub next: Next,
    pub reason: String,
    /// The message of the app's `SyncError` condition.
    pub error: Option<String>,
    /// When to decide again even if nothing happens.
    pub recheck_at: Option<Timestamp>,
}

impl Decision {
    fn new(next: Next, reason: impl Into<String>) -> Self {
        let recheck_at = if let Next::Wait { until } = next { until } else { None };
        Self { next, reason: reason.into(), error: None, recheck_at }
    }

    fn nothing(reason: &str) -> Self {
        Self::new(Next::Nothing, reason)
    }

    fn error(message: String) -> Self {
        Self { error: Some(message.clone()), ..Self::new(Next::Nothing, message) }
    }
}

/// What the last operation did about the revisions and sources that are wanted now.
enum LastAttempt<'a> {
    Other,
    Failed(&'a str),
    /// With the message of a self-heal that failed since.
    Deployed(Option<&'a str>),
}

pub fn auto_sync(app: &Application, comparison: &Comparison<'_>, backoff: &HealBackoff, now: Timestamp) -> Decision {
    let Some(policy) = app.spec.automated() else { return Decision::nothing("automated sync is off") };
    let decision = match comparison.status {
        _ if app.operation.is_some() => Decision::nothing("an operation is in progress"),
        _ if app.metadata.deletion_timestamp.is_some() => Decision::nothing("the app is being deleted"),
        SyncStatus::Synced => Decision::nothing("the app is synced"),
        SyncStatus::Unknown => Decision::nothing("the app could not be compared"),
        SyncStatus::OutOfSync => out_of_sync(app, policy, comparison, backoff, now),
    };
    match (&decision.next, &comparison.window.blocked) {
        (Next::Sync(_) | Next::Heal(_), Some(reason)) => Decision {
            error: decision.error,
            ..Decision::new(Next::Wait { until: comparison.window.changes_at }, reason)
        },
        _ => decision,
    }
}

/// Whether `managedNamespaceMetadata` was edited since the last sync, which makes the app OutOfSync.
pub fn namespace_metadata_changed(app: &Application) -> bool {
    let result = app.status.operation_state.as_ref().and_then(|state| state.sync_result.as_ref());
    let wanted = app.spec.managed_namespace_metadata();
    wanted.is_some() && result.is_some_and(|result| result.managed_namespace_metadata.as_ref() != wanted)
}

fn out_of_sync(
    app: &Application,
    policy: &Automated,
    comparison: &Comparison<'_>,
    backoff: &HealBackoff,
    now: Timestamp,
) -> Decision {
    let any = |wanted: fn(DifferenceKind) -> bool| comparison.differences.iter().any(|found| wanted(found.kind));
    let extra = any(|kind| !matches!(kind, DifferenceKind::Changed | DifferenceKind::Volatile));
    let namespace_changed = namespace_metadata_changed(app);
    if !(any(|kind| kind == DifferenceKind::Changed) || namespace_changed || (extra && policy.prunes())) {
        return Decision::nothing(if extra {
            "only pruning is left, and automated pruning is off"
        } else {
            "the only differences are values that change with each render"
        });
    }
    let revisions = comparison.revisions.join(", ");
    let sync = |reason: String| Decision::new(Next::Sync(operation(app, policy, comparison, Vec::new())), reason);
    let decision = match last_attempt(app, comparison.revisions) {
        LastAttempt::Failed(message) => {
            Decision::error(format!("Failed last sync attempt to [{revisions}]: {message}"))
        }
        LastAttempt::Other => sync(format!("{revisions} has not been synced with these sources")),
        LastAttempt::Deployed(_) if !policy.heals() => Decision::nothing("self-heal is off"),
        LastAttempt::Deployed(_) if namespace_changed => sync("managedNamespaceMetadata has changed".to_owned()),
        LastAttempt::Deployed(failure) => {
            let error = failure.map(|message| format!("Failed last attempt to self-heal: {message}"));
            Decision { error, ..heal(app, policy, comparison, backoff, now) }
        }
    };
    let wipes_out = extra && comparison.declared == 0 && policy.prunes() && !policy.allows_empty();
    if wipes_out && matches!(decision.next, Next::Sync(_) | Next::Heal(_)) {
        let advice = "set automated.allowEmpty to let it";
        return Decision::error(format!(
            "Skipping sync attempt to [{revisions}]: auto-sync will wipe out all resources; {advice}"
        ));
    }
    decision
}

fn heal(
    app: &Application,
    policy: &Automated,
    found: &Comparison<'_>,
    backoff: &HealBackoff,
    now: Timestamp,
) -> Decision {
    let healable = |difference: &&Difference| {
        difference.kind == DifferenceKind::Changed || (difference.kind == DifferenceKind::Extra && policy.prunes())
    };
    let (mut ready, mut waiting) = (Vec::new(), Vec::new());
    for Difference { key, .. } in found.differences.iter().filter(healable) {
        match backoff.waits_until(key, now) {
            Some(until) => waiting.push((until, key)),
            None => ready.push(key),
        }
    }
    let soonest = waiting.into_iter().min();
    match (&ready[..], soonest) {
        ([], None) => Decision::nothing("what differs is never pruned, or is being deleted already"),
        ([], Some((until, key))) => Decision::new(
            Next::Wait { until: Some(until) },
            format!("backoff: {key} does not stay in sync, so it is not healed before {until:.0}"),
        ),
        ([first, rest @ ..], _) => {
            let others = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            let next = Next::Heal(operation(app, policy, found, ready.iter().copied().map(resource).collect()));
            Decision {
                recheck_at: soonest.map(|(until, _)| until),
                ..Decision::new(next, format!("{first}{others} drifted"))
            }
        }
    }
}

fn last_attempt<'a>(app: &'a Application, revisions: &[String]) -> LastAttempt<'a> {
    let is_wanted = |its_revisions: &[String], its_sources: &[Source]| {
        let wanted = app.spec.all_sources();
        its_revisions == revisions
            && (its_sources == wanted
                || its_sources.iter().map(Source::normalised).eq(wanted.iter().map(Source::normalised)))
    };
    let Some(OperationState { operation, phase, message, sync_result, .. }) = &app.status.operation_state else {
        return LastAttempt::Other;
    };
    let sync = operation.sync.as_ref();
    // A dry run deploys nothing. Healing after it would apply a new revision without its hooks.
    if sync.is_some_and(|sync| sync.dry_run) {
        let deployed =
            app.status.history.last().is_some_and(|last| is_wanted(last.all_revisions(), last.all_sources()));
        return if deployed { LastAttempt::Deployed(None) } else { LastAttempt::Other };
    }
    let (its_revisions, its_sources) = match (sync_result, sync) {
        (Some(result), _) => (result.all_revisions(), result.all_sources()),
        (None, Some(sync)) => (sync.all_revisions(), sync.all_sources()),
        (None, None) => return LastAttempt::Other,
    };
    let was_heal = operation.initiated_by.automated && sync.is_some_and(|sync| !sync.resources.is_empty());
    match phase {
        _ if !is_wanted(its_revisions, its_sources) => LastAttempt::Other,
        Phase::Succeeded => LastAttempt::Deployed(None),
        _ if was_heal => LastAttempt::Deployed(Some(message)),
        _ => LastAttempt::Failed(message),
    }
}

fn resource(key: &ObjectKey) -> SyncResource {
    let [group, kind, namespace, name] = [&key.group, &key.kind, &key.namespace, &key.name].map(ToString::to_string);
    SyncResource { group, kind, namespace, name }
}

fn operation(app: &Application, policy: &Automated, found: &Comparison<'_>, resources: Vec<SyncResource>) -> Operation {
    let mut sync = SyncOperation {
        prune: policy.prunes(),
        sync_options: app.spec.sync_options().to_vec(),
        resources,
        ..SyncOperation::default()
    };
    if app.spec.has_multiple_sources() {
        (sync.sources, sync.revisions) = (app.spec.sources.clone(), found.revisions.to_vec());
    } else {
        (sync.source, sync.revision) = (app.spec.source.clone(), found.revisions.first().cloned().unwrap_or_default());
    }
    let retry = if sync.resources.is_empty() {
        let configured = app.spec.sync_policy.as_ref().and_then(|policy| policy.retry.clone());
        configured.unwrap_or(Retry { limit: DEFAULT_RETRY_LIMIT, ..Retry::default() })
    } else {
        let last = app.status.operation_state.as_ref().and_then(|state| state.operation.sync.as_ref());
        sync.auto_heal_attempts_count = last.map_or(0, |last| last.auto_heal_attempts_count).saturating_add(1);
        Retry::default()
    };
    let initiated_by = Initiator { automated: true, ..Initiator::default() };
    Operation { sync: Some(sync), initiated_by, retry, info: Vec::new() }
}
