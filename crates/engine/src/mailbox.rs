//! How a worker is woken, and the notes that are left for it and by it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, SemaphorePermit},
    time::Instant,
};

use crate::{inspect::Findings, schedule::Schedule};

#[derive(Default)]
pub(crate) struct Mailbox {
    bell: Notify,
    /// For what comes to all the apps of a repository at once, and must not hold up a heal.
    chime: Notify,
    pub(crate) figures: Mutex<crate::AppFigures>,
    /// When a webhook last said that a repository has changed.
    pushed_at: Mutex<Option<Instant>>,
    /// The next change to the Application is the write of its revision, which leaves the worker nothing to do.
    expects_echo: AtomicBool,
    is_write_handed_back: AtomicBool,
    passes: AtomicU64,
    /// Of the hold that a command is lifting.
    pub(crate) lifted_hold: Mutex<Option<trueup_object::Digest>>,
    /// What the worker last found, for the API. None until it has compared the app.
    pub(crate) findings: Mutex<Option<Arc<Findings>>>,
}

impl Mailbox {
    pub(crate) fn wake(&self) {
        self.bell.notify_one();
    }

    /// The worker answers when it gets a turn.
    pub(crate) fn wake_in_turn(&self) {
        self.chime.notify_one();
    }

    /// Until a wake-up or the time. Only the bell is answered without waiting for a turn.
    pub(crate) async fn woken_or<'a>(
        &self,
        at: Option<Instant>,
        schedule: &'a Schedule,
    ) -> Option<SemaphorePermit<'a>> {
        let routine = async {
            match at {
                Some(at) => drop(tokio::time::timeout_at(at, self.chime.notified()).await),
                None => self.chime.notified().await,
            }
            schedule.routine_turn().await
        };
        tokio::select! {
            biased;
            () = self.bell.notified() => {
                // The pass that follows also answers what has come since.
                self.bell.notified().now_or_never();
                None
            }
            turn = routine => turn,
        }
    }

    /// Before the pass reads the Application.
    pub(crate) fn count_pass(&self) {
        self.passes.fetch_add(1, Ordering::SeqCst);
    }

    /// How many have begun.
    pub(crate) fn passes(&self) -> u64 {
        self.passes.load(Ordering::SeqCst)
    }

    /// For a change to the Application.
    pub(crate) fn announce_change(&self) {
        if !self.expects_echo.swap(false, Ordering::SeqCst) {
            self.wake();
        }
    }

    pub(crate) fn expect_echo(&self, is_expected: bool) {
        self.expects_echo.store(is_expected, Ordering::SeqCst);
    }

    /// For a revision that could not be written. The worker tries again, with its backoff, and logs why it fails.
    pub(crate) fn hand_back_write(&self) {
        self.is_write_handed_back.store(true, Ordering::SeqCst);
        self.wake();
    }

    pub(crate) fn take_write(&self) -> bool {
        self.is_write_handed_back.swap(false, Ordering::SeqCst)
    }

    pub(crate) fn announce_push(&self, at: Instant) {
        *self.pushed_at.lock() = Some(at);
        self.wake_in_turn();
    }

    pub(crate) fn take_push(&self) -> Option<Instant> {
        self.pushed_at.lock().take()
    }
}
