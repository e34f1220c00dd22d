//! One app's worker: its loop, and the order of a pass.

mod baseline;
mod brake;
mod decide;
mod deletion;
mod drift;
mod holds;
mod interest;
mod operations;
mod order;
mod pin;
mod push;
mod reconcile;
mod recovery;
mod rehearsal;
mod restart;
mod sync;
mod writer;

use std::{convert::Infallible, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
pub use rehearsal::Forecast;
use tokio::time::Instant;
use tracing::Instrument;
use trueup_model::{AppKey, Application, Condition, Status, condition, names};
use trueup_object::Digest;
use trueup_policy::HealBackoff;
use trueup_share::{Claim, Slot};
use trueup_store::{Edit, StoredApp};

use crate::{
    Shared,
    background::{Background, Mailbox},
    compare::Memo,
    desired::Desired,
    report,
    schedule::Turn,
    targets::Targets,
    upkeep::WallClock,
};

const AFTER_A_PANIC: Duration = Duration::from_secs(30);

pub(crate) async fn run(engine: Arc<Shared>, key: AppKey, mailbox: Arc<Mailbox>, claim: Claim) {
    work(&engine, &key, &mailbox, claim).await;
    engine.dismiss(&key);
}

/// Until the app is gone, or is another replica's.
async fn work(engine: &Arc<Shared>, key: &AppKey, mailbox: &Arc<Mailbox>, mut claim: Claim) -> Option<Infallible> {
    let (store, mut worker, mut wake_at) = (&engine.services.store, None::<Worker>, None);
    if claim.is_inherited() && store.app(key)?.operation.is_some() {
        claim.unless_ended(Box::pin(store.reload_app(key))).await?;
    }
    loop {
        let woken = Box::pin(mailbox.woken_or(wake_at, &engine.schedule));
        let turn = match worker.as_ref().is_some_and(Worker::owes_a_write) {
            true => claim.within_grace(woken).await?,
            false => claim.unless_ended(woken).await?,
        };
        let app = store.app(key)?;
        if app.slot != claim.slot() {
            claim = store.share().claim(app.slot)?;
        }
        // An app that was deleted and created again starts afresh.
        worker.take_if(|worker| app.metadata.uid != worker.uid);
        let current = worker.get_or_insert_with(|| Worker::new(engine, mailbox, &app));
        // Boxed, so that an idle worker does not keep the room that a pass needs.
        let is_routine = turn.is_some();
        let pass = Box::pin(
            async {
                if is_routine && current.only_start_render(&app).await {
                    return wake_at;
                }
                current.pass(key, app.slot).await
            }
            .instrument(tracing::error_span!("app", app = %key)),
        );
        // The turn is for the CPU, so it ends when the pass first has to wait.
        let pass = futures::future::join(AssertUnwindSafe(pass).catch_unwind(), async { drop(turn) });
        match claim.within_grace(pass).await?.0 {
            Ok(next) => wake_at = next,
            Err(_) => {
                (worker, wake_at) = (None, None);
                claim.unless_ended(Box::pin(recover(engine, key))).await?;
                mailbox.wake();
            }
        }
    }
}

/// A fault in trueup costs one app a pause, and says so.
async fn recover(engine: &Shared, key: &AppKey) {
    tracing::error!(app = %key, "a pass panicked; the app starts afresh in {AFTER_A_PANIC:?}");
    if let Some(app) = engine.services.store.app(key) {
        let (stored, mut edit) = (app.status(), Edit::new(app.clone()));
        let (mut status, message) = (stored.clone(), "trueup has hit an internal error on this app; see its log");
        report::set_conditions(
            &mut status,
            vec![Condition::new(condition::UNKNOWN_ERROR, message)],
            Timestamp::now().into(),
        );
        edit.set_status(&stored, &status);
        if !edit.is_empty() {
            let _ = engine.services.store.edit(edit).await;
        }
    }
    tokio::time::sleep(AFTER_A_PANIC).await;
}

/// What is remembered between passes. All of it can be lost.
struct Worker {
    engine: Arc<Shared>,
    mailbox: Arc<Mailbox>,
    uid: String,
    desired: Desired,
    targets: Option<Arc<Targets>>,
    subscription: Option<interest::Subscription>,
    memo: Memo,
    operations: operations::Operations,
    backoff: HealBackoff,
    baseline: baseline::Baseline,
    /// Each of these four takes room only while the app has the thing.
    drifts: Option<Box<drift::Drifts>>,
    holds: Option<Box<holds::Holds>>,
    brake: Option<Box<brake::Brake>>,
    pin: Option<Box<pin::Pin>>,
    /// Of the dependencies that were last asked to look for a commit.
    nudged: Digest,
    /// A place in the queue for an automated sync.
    queued: Option<Background<Turn>>,
    deletion: Option<Box<deletion::Progress>>,
    writer: writer::Writer,
    refresh: Option<Refresh>,
    /// A sync went to another revision than the one we know, which may be newer. We must look again before we act.
    outdated_at: Option<Instant>,
    last_decision: Digest,
    has_compared: bool,
    clock: WallClock,
    /// Of the last attempt whose hooks were looked through for finalizers.
    released: Digest,
}

/// A refresh that the annotation asked for, and that has not been answered yet.
#[derive(Clone, Copy)]
struct Refresh {
    since: Instant,
    hard: bool,
}

/// One pass's view of the app, and what it wants written.
struct Pass {
    began: Instant,
    stored: Arc<StoredApp>,
    stored_status: Status,
    /// With the status, finalizers and annotations that it should have.
    app: Application,
    /// Whether the status reflects a comparison that is newer than the last operation.
    compared: bool,
    /// The app cannot be compared, and a refresh has to make do with hearing so.
    answers_any_refresh: bool,
    /// Whether what others have asked for was taken in. If not, a write could undo it.
    may_write: bool,
    /// Whether a sync is about to start, which would outdate any write.
    sync_is_imminent: bool,
    /// Whether a sync would undo a change that was made in the cluster. Like a heal, it then does not queue.
    has_drifted: bool,
    wake_at: Option<Instant>,
}

impl Pass {
    fn new(stored: Arc<StoredApp>) -> Self {
        let stored_status = stored.status();
        let app = Application {
            metadata: stored.metadata.clone(),
            spec: stored.spec.as_deref().cloned().unwrap_or_default(),
            operation: stored.operation.as_deref().cloned(),
            status: stored_status.clone(),
        };
        Self {
            began: Instant::now(),
            stored,
            stored_status,
            app,
            compared: false,
            answers_any_refresh: false,
            may_write: false,
            sync_is_imminent: false,
            has_drifted: false,
            wake_at: None,
        }
    }

    fn wake_by(&mut self, at: Option<Instant>) {
        self.wake_at = self.wake_at.into_iter().chain(at).min();
    }

    fn wake_by_clock(&mut self, at: Option<Timestamp>) {
        // The wall clock may be set while we sleep.
        const LONGEST_SLEEP: Duration = Duration::from_secs(600);
        let wait = at.map(|at| Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default());
        self.wake_by(wait.map(|wait| Instant::now() + wait.min(LONGEST_SLEEP)));
    }
}

impl Worker {
    fn new(engine: &Arc<Shared>, mailbox: &Arc<Mailbox>, app: &StoredApp) -> Self {
        Self {
            engine: engine.clone(),
            mailbox: mailbox.clone(),
            uid: app.metadata.uid.clone(),
            desired: Desired::new(restart::patience(app)),
            targets: None,
            subscription: None,
            memo: Memo::default(),
            operations: operations::Operations::default(),
            backoff: HealBackoff::default(),
            baseline: baseline::Baseline::default(),
            drifts: None,
            holds: None,
            brake: None,
            pin: None,
            nudged: Digest::default(),
            has_compared: false,
            clock: WallClock::now(),
            released: Digest::default(),
            queued: None,
            deletion: None,
            writer: writer::Writer::default(),
            refresh: None,
            outdated_at: None,
            last_decision: Digest::default(),
        }
    }

    /// Returns when the next pass is due, if nothing wakes the worker before.
    async fn pass(&mut self, key: &AppKey, slot: Slot) -> Option<Instant> {
        self.mailbox.count_pass();
        self.engine.revisions.withdraw(key);
        // In this order: a write that has ended is in the store.
        self.settle_write();
        self.follow_clock();
        let app = self.engine.services.store.app(key).filter(|app| app.metadata.uid == self.uid && app.slot == slot)?;
        let mut pass = Pass::new(app);
        if self.is_skipped(&pass.stored) {
            self.explain("left alone: it or its cluster has the skip-reconcile annotation");
            return None;
        }
        self.take_requests(&mut pass);
        self.operations.overlay(&mut pass.app.status);
        self.reconcile(&mut pass).await;
        holds::tend_own(&mut pass);
        self.mailbox.figures.lock().note_states(&pass.app.status.conditions);
        self.memo.tidy();
        self.offer_write(&mut pass);
        pass.wake_at
    }

    fn is_skipped(&self, app: &StoredApp) -> bool {
        let asked = app
            .metadata
            .annotation(names::SKIP_RECONCILE)
            .is_some_and(|text| matches!(text, "true" | "True" | "TRUE" | "t" | "T" | "1"));
        let cluster = || self.engine.world().cluster(&app.spec.as_ref().ok()?.destination)?.ok();
        asked || cluster().is_some_and(|cluster| cluster.skip_reconcile)
    }

    /// Takes in what others have asked for: refreshes, syncs and terminations.
    fn take_requests(&mut self, pass: &mut Pass) {
        if let Some(pushed_at) = self.mailbox.take_push() {
            self.refresh_renders(pushed_at, false);
        }
        // Until our own write has ended we cannot tell its echo from a request.
        pass.may_write = !self.writer.is_busy();
        if !pass.may_write {
            return;
        }
        self.operations.adopt(&pass.app);
        let wanted = pass.app.metadata.annotation(names::REFRESH).map(|how| how == "hard");
        self.refresh.take_if(|refresh| wanted != Some(refresh.hard));
        if let (Some(hard), None) = (wanted, self.refresh) {
            let since = self.refresh.insert(Refresh { since: Instant::now(), hard }).since;
            self.refresh_renders(since, hard);
            if hard {
                self.memo = Memo::default();
            }
        }
    }

    fn refresh_renders(&mut self, since: Instant, hard: bool) {
        self.desired.refresh(since, hard);
        // Rendered anew, a chart with random values would look like the fix.
        self.pin.iter_mut().for_each(|pin| pin.head.refresh(since, false));
    }

    /// Logs a decision, unless it is the same as the last.
    fn explain(&mut self, reason: &str) {
        let digest = Digest::of(reason);
        if std::mem::replace(&mut self.last_decision, digest) != digest {
            tracing::debug!(reason, "decided");
        }
    }
}
