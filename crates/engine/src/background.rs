//! How a worker has work done without waiting for it.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::mailbox::Mailbox;

/// A task that wakes the worker when it ends, and is cancelled when this is dropped. A panic reaches the worker.
pub(crate) struct Background<T> {
    result: oneshot::Receiver<std::thread::Result<T>>,
    _task: AbortOnDropHandle<()>,
}

impl<T: Send + 'static> Background<T> {
    pub(crate) fn spawn(mailbox: &Arc<Mailbox>, work: impl Future<Output = T> + Send + 'static) -> Self {
        Self::spawn_routine(mailbox, work, |_| false)
    }

    /// For work whose result mostly leaves the worker nothing to hurry for.
    pub(crate) fn spawn_routine(
        mailbox: &Arc<Mailbox>,
        work: impl Future<Output = T> + Send + 'static,
        is_routine: impl FnOnce(&T) -> bool + Send + 'static,
    ) -> Self {
        let ((sender, result), mailbox) = (oneshot::channel(), mailbox.clone());
        let task = tokio::spawn(async move {
            let result = AssertUnwindSafe(work).catch_unwind().await;
            let wake = if result.as_ref().is_ok_and(is_routine) { Mailbox::wake_in_turn } else { Mailbox::wake };
            let _ = sender.send(result);
            wake(&mailbox);
        });
        Self { result, _task: AbortOnDropHandle::new(task) }
    }

    /// Takes the result, if it is there, and then empties the slot.
    pub(crate) fn finished(slot: &mut Option<Self>) -> Option<T> {
        let result = slot.as_mut()?.result.try_recv().ok()?;
        *slot = None;
        Some(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}
