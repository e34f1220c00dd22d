//! Limits on how much runs at once. Each kind of work has its own, so that none waits behind a slower kind.

use std::{num::NonZero, sync::Arc, thread::available_parallelism};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    error::{Failure, Result},
    patience::WaitingRoom,
};

/// Renders that fetch spend most of their time waiting.
const FETCHING_PER_CORE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// Reading, copying and parsing in this process.
    Parsing,
    /// A tool that has all its files.
    Local,
    /// A plugin, or a tool that fetches by itself.
    Fetching,
}

pub(crate) struct Lanes {
    parsing: Arc<Semaphore>,
    local: Arc<Semaphore>,
    fetching: Arc<Semaphore>,
    pub(crate) waiting_room: WaitingRoom,
}

impl Lanes {
    pub(crate) fn new(limit: Option<u64>) -> Self {
        // With one slot, one endless chart would hold up every other app.
        let cores = available_parallelism().map_or(1, NonZero::get).max(2);
        let limit = limit.map(|limit| usize::from(u16::try_from(limit).unwrap_or(u16::MAX)));
        let slots = |default| Arc::new(Semaphore::new(limit.unwrap_or(default)));
        let waiting_room = WaitingRoom::new(limit.unwrap_or(cores));
        Self { parsing: slots(cores), local: slots(cores), fetching: slots(cores * FETCHING_PER_CORE), waiting_room }
    }

    pub(crate) async fn enter(&self, lane: Lane) -> Result<OwnedSemaphorePermit> {
        let slots = match lane {
            Lane::Parsing => &self.parsing,
            Lane::Local => &self.local,
            Lane::Fetching => &self.fetching,
        };
        slots.clone().acquire_owned().await.map_err(Failure::unreachable)
    }

    pub(crate) async fn parse<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = self.enter(Lane::Parsing).await?;
        blocking(move || {
            let _slot = slot;
            work()
        })
        .await
    }
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::unreachable)?
}
