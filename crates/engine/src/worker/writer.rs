//! Decides whether and when an app is written, and writes it beside the passes.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use trueup_cluster::ApiError;
use trueup_model::{HealthStatus, Status, SyncState, Time, names};
use trueup_object::Digest;
use trueup_store::{Edit, OperationEdit, StoredApp};

use super::{Pass, Worker, operations::Receipt};
use crate::{background::Background, revisions::Moved};

/// A workload that was just applied is often healthy within this time, and then one write tells it all.
const SETTLING: Duration = Duration::from_secs(1);
/// Several steps of an operation often follow within this time.
const STEPPING: Duration = Duration::from_millis(150);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Writer {
    in_flight: Option<Background<(Sent, Written)>>,
    due: Option<Instant>,
    failures: u32,
    not_before: Option<Instant>,
    owes_reconciled_at: bool,
    /// Of the last status that we sent, and of what the cluster made of it. A definition that drops one of our fields
    /// would otherwise have us write for ever.
    echo: Option<(Digest, Digest)>,
}

type Written = Result<Option<Arc<StoredApp>>, ApiError>;

struct Sent {
    operations: Receipt,
    answers_refresh: bool,
    status: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Haste {
    Within(Duration),
    /// Only the revision has moved, as it does for every app of a repository at each commit. `revisions` writes it.
    Last,
}

impl Writer {
    pub(super) fn is_busy(&self) -> bool {
        self.in_flight.is_some()
    }

    /// Clients take `reconciledAt` as the sign that the status is newer than the operation.
    pub(super) fn owe_reconciled_at(&mut self) {
        self.owes_reconciled_at = true;
    }
}

impl Worker {
    /// Whether a write is under way, or the cluster has yet to be told of an operation.
    pub(super) fn owes_a_write(&self) -> bool {
        self.writer.is_busy() || (self.writer.due.is_some() && !self.operations.is_idle())
    }

    pub(super) fn settle_write(&mut self) {
        self.writer.owes_reconciled_at |= self.mailbox.take_write();
        if let Some((sent, written)) = Background::finished(&mut self.writer.in_flight) {
            self.settle(&sent, &written);
        }
    }

    fn settle(&mut self, sent: &Sent, written: &Written) {
        let writer = &mut self.writer;
        match written {
            Ok(app) => {
                (writer.failures, writer.not_before) = (0, None);
                writer.echo = app.as_ref().map(|app| (sent.status, app.status_digest));
                self.operations.confirm(sent.operations);
                self.refresh.take_if(|_| sent.answers_refresh);
            }
            Err(error) => {
                (writer.owes_reconciled_at, writer.due) = (true, Some(Instant::now()));
                if !error.is_conflict() {
                    // An app that is not found has been deleted, and the watch is about to say so.
                    if !error.is_not_found() {
                        tracing::warn!(%error, "cannot write the Application");
                    }
                    writer.failures += 1;
                    writer.not_before =
                        Some(Instant::now() + (STEPPING * 2_u32.pow(writer.failures.min(10))).min(LONGEST_BACKOFF));
                }
            }
        }
    }

    /// Ends a pass: starts a write if one is due, or sees to it that a pass runs when it is.
    pub(super) fn offer_write(&mut self, pass: &mut Pass) {
        self.operations.overlay(&mut pass.app.status);
        if !pass.may_write || pass.sync_is_imminent {
            return;
        }
        let haste = self.haste(pass);
        // A write that is about to go replaces what is shown by itself.
        if pass.compared && !matches!(haste, Some(Haste::Within(_))) {
            let unwritten = pass.app.status.sync.as_ref().filter(|_| haste.is_some());
            if self.engine.services.store.show_ahead(&pass.stored, unwritten) {
                self.engine.wake_waiters(&pass.stored.key);
            }
        }
        if haste == Some(Haste::Last) {
            let (version, reconciled_at) = (pass.stored.version(), reconciled_at(&pass.app.status));
            let moved = Moved { pass: self.mailbox.passes(), version, reconciled_at };
            self.engine.revisions.offer(&pass.stored.key, moved);
        }
        let Some(Haste::Within(wait)) = haste else {
            // The cluster has all that is ours to write, though we may not have heard so.
            let receipt = self.operations.hand_over();
            self.operations.confirm(receipt);
            return self.writer.due = None;
        };
        let due = self.writer.due.into_iter().fold(Instant::now() + wait, Instant::min);
        let due = self.writer.not_before.into_iter().fold(*self.writer.due.insert(due), Instant::max);
        if due <= Instant::now() {
            let write = self.write(pass);
            self.writer.in_flight = Some(Background::spawn(&self.mailbox, write));
        } else {
            pass.wake_by(Some(due));
        }
    }

    /// Writes now, and says whether that worked. If not, another pass follows.
    pub(super) async fn checkpoint(&mut self, pass: &mut Pass) -> bool {
        if !pass.may_write {
            return false;
        }
        if let Some(later) = self.writer.not_before.filter(|at| *at > Instant::now()) {
            pass.wake_by(Some(later));
            return false;
        }
        self.operations.overlay(&mut pass.app.status);
        let (sent, written) = self.write(pass).await;
        self.settle(&sent, &written);
        let Ok(Some(stored)) = written else {
            self.mailbox.wake();
            return false;
        };
        (pass.stored_status, pass.app.operation) = (stored.status(), stored.operation.as_deref().cloned());
        (pass.app.metadata, pass.stored) = (stored.metadata.clone(), stored);
        true
    }

    fn answers_refresh(&self, pass: &Pass) -> bool {
        pass.compared
            && self
                .refresh
                .is_some_and(|refresh| pass.answers_any_refresh || self.desired.was_tried_since(refresh.since))
    }

    /// None if there is nothing to write.
    fn haste(&self, pass: &Pass) -> Option<Haste> {
        let (old, new) = (&pass.stored_status, &pass.app.status);
        let operation = self.operations.edit(pass.stored.operation.as_deref());
        if self.answers_refresh(pass)
            || operation == OperationEdit::Remove
            || pass.app.metadata.finalizers != pass.stored.metadata.finalizers
            || pass.app.metadata.annotations != pass.stored.metadata.annotations
        {
            return Some(Haste::Within(Duration::ZERO));
        }
        let is_owed = self.writer.owes_reconciled_at && pass.compared;
        if !is_owed && (old == new || self.writer.echo == Some((essence(new), pass.stored.status_digest))) {
            return None;
        }
        let is_settling = new.health.status == Some(HealthStatus::Progressing);
        Some(if self.operations.run.is_some() {
            Haste::Within(STEPPING)
        } else if is_settling
            && (self.operations.has_unannounced_end() || pass.app.metadata.deletion_timestamp.is_some())
        {
            Haste::Within(SETTLING)
        } else if is_owed {
            Haste::Within(Duration::ZERO)
        } else {
            haste_of_change(old, new)
        })
    }

    fn write(&mut self, pass: &mut Pass) -> impl Future<Output = (Sent, Written)> + use<> {
        let answers_refresh = self.answers_refresh(pass);
        if pass.compared {
            pass.app.status.reconciled_at = Some(reconciled_at(&pass.app.status));
            self.writer.owes_reconciled_at = false;
        }
        let mut edit = Edit::new(pass.stored.clone());
        edit.set_status(&pass.stored_status, &pass.app.status);
        edit.set_operation(&self.operations.edit(pass.stored.operation.as_deref()));
        if pass.app.metadata.finalizers != pass.stored.metadata.finalizers {
            edit.set_finalizers(&pass.app.metadata.finalizers);
        }
        if answers_refresh {
            pass.app.metadata.annotations.remove(names::REFRESH);
        }
        edit.set_annotations(&pass.app.metadata.annotations);
        self.writer.due = None;
        let sent = Sent { operations: self.operations.hand_over(), answers_refresh, status: essence(&pass.app.status) };
        let (store, stored) = (self.engine.services.store.clone(), pass.stored.clone());
        async move { (sent, if edit.is_empty() { Ok(Some(stored)) } else { store.edit(edit).await }) }
    }
}

/// Now, unless the clock has been set back: readers would then take the status to be from before the operation.
fn reconciled_at(status: &Status) -> Time {
    let ended = status.operation_state.as_ref().and_then(|state| state.finished_at);
    ended.into_iter().fold(Timestamp::now().into(), Time::max)
}

fn essence(status: &Status) -> Digest {
    Digest::of(&Status { reconciled_at: None, ..status.clone() })
}

fn haste_of_change(old: &Status, new: &Status) -> Haste {
    let verdict = |status: &Status| {
        status.sync.clone().map(|sync| SyncState { revision: String::new(), revisions: Vec::new(), ..sync })
    };
    if verdict(old) != verdict(new)
        || (&old.health, &old.conditions, &old.operation_state) != (&new.health, &new.conditions, &new.operation_state)
    {
        Haste::Within(Duration::ZERO)
    } else if *old == (Status { sync: old.sync.clone(), ..new.clone() }) {
        Haste::Last
    } else {
        Haste::Within(SETTLING)
    }
}

#[cfg(test)]
mod tests {
    use trueup_model::SyncStatus;

    use super::*;

    #[test]
    fn transitions_go_at_once_and_a_bare_revision_goes_last() {
        let status = |status, revision: &str, images: &[&str]| {
            let mut whole = Status {
                sync: Some(SyncState { status, revision: revision.into(), ..SyncState::default() }),
                ..Status::default()
            };
            whole.summary.images = images.iter().map(ToString::to_string).collect();
            whole
        };
        let haste = |new| haste_of_change(&status(SyncStatus::Synced, "a", &[]), &new);
        assert_eq!(haste(status(SyncStatus::OutOfSync, "b", &[])), Haste::Within(Duration::ZERO));
        assert_eq!(haste(status(SyncStatus::Synced, "b", &["web:2"])), Haste::Within(SETTLING));
        assert_eq!(haste(status(SyncStatus::Synced, "b", &[])), Haste::Last);
    }
}
