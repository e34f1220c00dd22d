//! Whether an app is synced, healed or left alone without anyone asking.

use jiff::{SignedDuration, Timestamp};
use trueup_model::{
    Application, Automated, Initiator, Operation, OperationState, Phase, ResultCode, Retry, Source, SyncOperation,
    SyncResource, SyncStatus,
};
use trueup_object::ObjectKey;

use crate::{Deployment, HealBackoff, WindowVerdict, deployment::is_heal, heal::heal, hold::Placed};

const DEFAULT_RETRY_LIMIT: i64 = 5;
const AFTER_AN_OUTAGE: SignedDuration = SignedDuration::from_secs(60);

/// What comparing the app with the cluster found.
#[derive(Clone, Copy, Debug)]
pub struct Comparison<'a> {
    pub status: SyncStatus,
    /// What the app was compared with.
    pub deployment: Deployment<'a>,
    /// How many objects the sources declare, hooks aside.
    pub declared: usize,
    /// The objects that are out of sync.
    pub differences: &'a [Difference],
    /// For an automated sync.
    pub window: &'a WindowVerdict,
    /// One that covers the whole app.
    pub hold: Option<&'a Placed>,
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
    /// A hold on the object keeps automation away from it.
    Held,
    /// No longer declared, and withheld by the deletion brake.
    Braked,
    /// The same, after a person's approval.
    Released,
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
    pub(crate) fn new(next: Next, reason: impl Into<String>) -> Self {
        let recheck_at = if let Next::Wait { until } = next { until } else { None };
        Self { next, reason: reason.into(), error: None, recheck_at }
    }

    pub fn nothing(reason: &str) -> Self {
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
        SyncStatus::OutOfSync => or_withheld(out_of_sync(app, policy, comparison, backoff, now), comparison),
    };
    gated(decision, comparison)
}

/// Holds and windows have the last word.
pub(crate) fn gated(decision: Decision, found: &Comparison<'_>) -> Decision {
    let (until, reason) = match (&decision.next, found.hold, &found.window.blocked) {
        (Next::Nothing, ..) => return decision,
        (_, Some(hold), _) => (hold.end(), hold.to_string()),
        (Next::Sync(_) | Next::Heal(_), _, Some(window)) => (found.window.changes_at, window.clone()),
        _ => return decision,
    };
    Decision { error: decision.error, ..Decision::new(Next::Wait { until }, reason) }
}

/// Whether `managedNamespaceMetadata` was edited since the last sync, which makes the app OutOfSync.
pub fn namespace_metadata_changed(app: &Application) -> bool {
    let result = app.status.operation_state.as_ref().and_then(|state| state.sync_result.as_ref());
    let wanted = app.spec.managed_namespace_metadata();
    wanted.is_some() && result.is_some_and(|result| result.managed_namespace_metadata.as_ref() != wanted)
}

/// Where nothing else is to be done, says what is being left undone.
fn or_withheld(decision: Decision, found: &Comparison<'_>) -> Decision {
    let first = |kind| found.differences.iter().find(|difference| difference.kind == kind);
    let reason = match (first(DifferenceKind::Held), first(DifferenceKind::Braked)) {
        _ if decision.next != Next::Nothing || decision.error.is_some() => return decision,
        (Some(Difference { key, .. }), _) => format!("{key} is on hold"),
        (_, Some(_)) => "the deletion brake has put the pruning on hold until it is approved".to_owned(),
        _ => return decision,
    };
    Decision::new(Next::Wait { until: None }, reason)
}

fn out_of_sync(
    app: &Application,
    policy: &Automated,
    comparison: &Comparison<'_>,
    backoff: &HealBackoff,
    now: Timestamp,
) -> Decision {
    let any = |wanted: fn(DifferenceKind) -> bool| comparison.differences.iter().any(|found| wanted(found.kind));
    let extra = any(|kind| {
        matches!(
            kind,
            DifferenceKind::Extra | DifferenceKind::Kept | DifferenceKind::Deleting | DifferenceKind::Released
        )
    });
    let revisions = comparison.deployment.revisions.join(", ");
    let wipes_out = comparison.declared == 0 && policy.prunes() && !policy.allows_empty();
    let wipe_out_error = || {
        let advice = "set automated.allowEmpty to let it";
        Decision::error(format!(
            "Skipping sync attempt to [{revisions}]: auto-sync will wipe out all resources; {advice}"
        ))
    };
    if wipes_out && any(|kind| kind == DifferenceKind::Braked) {
        return wipe_out_error();
    }
    let namespace_changed = namespace_metadata_changed(app);
    if !(any(|kind| kind == DifferenceKind::Changed) || namespace_changed || (extra && policy.prunes())) {
        return Decision::nothing(if extra {
            "only pruning is left, and automated pruning is off"
        } else {
            "the only differences are values that change with each render"
        });
    }
    let sync = |reason: String| Decision::new(Next::Sync(operation(app, policy, comparison, &[])), reason);
    let decision = match last_attempt(app, &comparison.deployment) {
        LastAttempt::Failed(message) => {
            let failed = Decision::error(format!("Failed last sync attempt to [{revisions}]: {message}"));
            match second_chance(app, now).filter(|_| policy.heals()) {
                Some(due) if due <= now => sync(format!("the webhook that failed {revisions} may answer again")),
                Some(due) => {
                    let reason = format!("backoff: a webhook did not answer, so the sync is tried again at {due:.0}");
                    Decision { error: failed.error, ..Decision::new(Next::Wait { until: Some(due) }, reason) }
                }
                None => failed,
            }
        }
        LastAttempt::Other => sync(format!("{revisions} has not been synced with these sources")),
        LastAttempt::Deployed(_) if namespace_changed && policy.heals() => {
            sync("managedNamespaceMetadata has changed".to_owned())
        }
        LastAttempt::Deployed(failure) => {
            let error = failure
                .filter(|_| policy.heals())
                .map(|message| format!("Failed last attempt to self-heal: {message}"));
            Decision { error, ..heal(app, policy, comparison, backoff, now) }
        }
    };
    if wipes_out && extra && matches!(decision.next, Next::Sync(_) | Next::Heal(_)) {
        wipe_out_error()
    } else {
        decision
    }
}

/// Whether the API server says that it could not ask a webhook, rather than that one has refused.
pub fn is_webhook_outage(message: &str) -> bool {
    ["failed calling webhook", "conversion webhook for"].iter().any(|words| message.contains(words))
}

/// For a sync that ran no hook, and that nothing but a webhook's outage has failed.
fn second_chance(app: &Application, now: Timestamp) -> Option<Timestamp> {
    let state = app.status.operation_state.as_ref()?;
    let results = &state.sync_result.as_ref()?.resources;
    let mut refused = results.iter().filter(|result| result.status == Some(ResultCode::SyncFailed)).peekable();
    let is_outage = refused.peek().is_some() && refused.all(|result| is_webhook_outage(&result.message));
    let is_repeatable = state.operation.initiated_by.automated
        && !state.message.contains("Operation terminated")
        && results.iter().all(|result| result.hook_type.is_none());
    let ended = state.finished_at.filter(|_| is_outage && is_repeatable)?.timestamp();
    // An end that lies ahead is from before the clock was set back.
    if ended > now { Some(now) } else { ended.checked_add(AFTER_AN_OUTAGE).ok() }
}

fn last_attempt<'a>(app: &'a Application, wanted: &Deployment<'_>) -> LastAttempt<'a> {
    let is_wanted = |revisions: &[String], sources: &[Source]| wanted.is(&Deployment { sources, revisions });
    let Some(state @ OperationState { operation, phase, message, sync_result, .. }) = &app.status.operation_state
    else {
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
    match phase {
        _ if !is_wanted(its_revisions, its_sources) => LastAttempt::Other,
        Phase::Succeeded => LastAttempt::Deployed(None),
        _ if is_heal(state) => LastAttempt::Deployed(Some(message)),
        _ => LastAttempt::Failed(message),
    }
}

fn resource(key: &&ObjectKey) -> SyncResource {
    let [group, kind, namespace, name] = key.parts();
    SyncResource { group, kind, namespace, name }
}

/// An automated sync of `only` these objects, or of the whole app if none is named.
pub(crate) fn operation(
    app: &Application,
    policy: &Automated,
    found: &Comparison<'_>,
    only: &[&ObjectKey],
) -> Operation {
    let Deployment { sources, revisions } = found.deployment;
    let mut sync = SyncOperation {
        prune: policy.prunes(),
        sync_options: app.spec.sync_options().to_vec(),
        resources: only.iter().map(resource).collect(),
        ..SyncOperation::default()
    };
    if app.spec.has_multiple_sources() || sources.len() > 1 {
        (sync.sources, sync.revisions) = (sources.to_vec(), revisions.to_vec());
    } else {
        (sync.source, sync.revision) = (sources.first().cloned(), revisions.concat());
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
