//! What Helm and Kustomize renders share: running the tool, twice if need be, and reading what it printed.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use trueup_source::program::Program;

use crate::{
    Output,
    error::Result,
    lanes::{Lane, blocking},
    manifests::{Collector, Origin},
    pipeline::Run,
    scratch::Scratch,
    volatile::{self, Suspicion},
};

/// On an input up to this size, starting is most of what a tool does.
const SMALL_INPUT: u64 = 128 << 10;
/// Spares such a run a quarter of its CPU time. A large one would pay for that with too much memory.
const FOR_A_SHORT_RUN: [(&str, &str); 2] = [("GOGC", "400"), ("GOMAXPROCS", "1")];

pub(crate) struct Invocation<'a> {
    pub(crate) scratch: Arc<Scratch>,
    pub(crate) program: &'a (dyn Fn() -> Program + Sync),
    pub(crate) origin: Origin<'static>,
    pub(crate) lane: Lane,
    /// The slot in `lane` under which the scratch directory was filled.
    pub(crate) slot: OwnedSemaphorePermit,
    /// Whether Helm's templates take part.
    pub(crate) has_templates: bool,
}

impl Invocation<'_> {
    pub(crate) async fn run(self, run: &Run<'_>) -> Result<Output> {
        let Self { scratch, program, origin, lane, slot, has_templates } = self;
        let files = scratch.clone();
        let is_short = lane == Lane::Local && blocking(move || Ok(files.size()?)).await? <= SMALL_INPUT;
        let program = || if is_short { program().envs(FOR_A_SHORT_RUN) } else { program() };
        let read = async |printed: Vec<u8>| {
            blocking(move || {
                let mut collector = Collector::default();
                collector.add_output(origin, &printed).map(|()| collector.finish())
            })
            .await
        };
        let mut output = read(program().run().await?.stdout).await?;
        if !has_templates {
            return Ok(output);
        }
        // Only now: Kustomize downloads its charts as it builds.
        let files = scratch.clone();
        let suspicion = blocking(move || Ok(Suspicion::of_directory(files.path())?)).await?;
        if suspicion == Suspicion::None {
            return Ok(output);
        }
        let _slot = if suspicion.delay().is_zero() {
            slot
        } else {
            drop(slot);
            tokio::time::sleep(suspicion.delay()).await;
            run.lanes.enter(lane).await?
        };
        let second = read(program().run().await?.stdout).await?;
        volatile::mark(&mut output, &second);
        Ok(output)
    }
}
