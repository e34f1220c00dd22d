//! One app's worker: what it remembers, and the order of a pass. `task` runs the passes; `reconcile` is their heart.

mod baseline;
mod brake;
mod decide;
mod deletion;
mod drift;
mod holds;
mod interest;
mod operations;
mod order;
mod pass;
mod pin;
mod push;
mod reconcile;
mod recovery;
mod rehearsal;
mod restart;
mod sync;
mod sync_render;
mod task;
mod writer;

use std::sync::Arc;

use pass::Pass;
pub use rehearsal::Forecast;
pub(crate) use task::run;
use tokio::time::Instant;
use trueup_model::{AppKey, names};
use trueup_object::Digest;
use trueup_policy::HealBackoff;
use trueup_share::Slot;
use trueup_store::StoredApp;

use crate::{
    Shared, background::Background, compare::Memo, desired::Desired, mailbox::Mailbox, schedule::Turn,
    targets::Targets, upkeep::WallClock,
};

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
