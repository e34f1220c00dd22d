//! A bounded set of workers, started on demand and ended when idle.

use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::ScriptError;
use crate::process::{Launcher, Process};
use crate::protocol::Request;

const IDLE_LIFE: Duration = Duration::from_secs(180);
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// The most recently used comes last and is taken first, so that spare workers grow old and end.
type Idle = Mutex<Vec<(Process, Instant)>>;

#[derive(Debug)]
pub(crate) struct Pool {
    launcher: Launcher,
    slots: Semaphore,
    idle: Arc<Idle>,
    sweeper: Once,
}

/// The right to use one worker.
pub(crate) struct Slot<'a> {
    pool: &'a Pool,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Pool {
    pub(crate) fn new(launcher: Launcher, size: usize) -> Self {
        Self { launcher, slots: Semaphore::new(size), idle: Arc::default(), sweeper: Once::new() }
    }

    pub(crate) async fn slot(&self) -> Slot<'_> {
        // Acquiring fails only on a closed semaphore, and this one is never closed.
        Slot { pool: self, _permit: self.slots.acquire().await.ok() }
    }

    fn take_or_start(&self) -> Result<Process, ScriptError> {
        while let Some((mut process, _)) = self.idle.lock().pop() {
            if process.is_running() {
                return Ok(process);
            }
        }
        self.sweeper.call_once(|| drop(tokio::spawn(sweep(Arc::downgrade(&self.idle)))));
        self.launcher.start()
    }
}

impl Slot<'_> {
    /// Dropping the future kills the worker.
    pub(crate) async fn run<T: DeserializeOwned>(&self, request: &Request<impl Serialize>) -> Result<T, ScriptError> {
        let mut process = self.pool.take_or_start()?;
        let reply = process.ask(request).await?;
        if !reply.last {
            self.pool.idle.lock().push((process, Instant::now()));
        }
        reply.outcome
    }
}

async fn sweep(idle: Weak<Idle>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(idle) = idle.upgrade() else { return };
        idle.lock().retain(|(_, since)| since.elapsed() < IDLE_LIFE);
    }
}
