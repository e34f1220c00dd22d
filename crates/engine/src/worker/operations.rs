//! Keeps track of an app's operation, and of how much of it the cluster has been told.
//!
//! An operation lives here first and is written later. One that needs no checkpoint costs a single write, at its end.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use tokio::time::Instant;
use trueup_model::{AppSpec, Application, HistoryEntry, Operation, OperationState, Phase, ResultCode, Status};
use trueup_object::ObjectKey;
use trueup_plan::{SyncRun, record_history};
use trueup_render::Rendered;
use trueup_store::{OperationEdit, Store};

use crate::{background::Background, desired, schedule::Turn, targets::Targets};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    /// Found in the Application's `operation`.
    Requested,
    /// Found there, with a state to go on from.
    Resumed,
    Automated,
    Heal,
}

pub(super) struct Run {
    pub(super) sync: SyncRun,
    pub(super) origin: Origin,
    /// For an automated one, when the pass that decided on it began.
    pub(super) began: Instant,
    /// What the Application's `operation` is, or will be once it is written.
    request: Operation,
    /// Whether the cluster may have the request, and whether it certainly has a state of this run.
    announced: bool,
    recorded: bool,
    /// The state must be written before anything more is done.
    pub(super) owes_checkpoint: bool,
    pub(super) is_new: bool,
    /// The attempt that `rendered` belongs to.
    pub(super) attempt: i64,
    /// The last attempt in which writes were sent, or may have been before a restart. A hook can exist with no result.
    pub(super) acted_in: Option<i64>,
    pub(super) rendering: Option<Background<desired::Outcome>>,
    pub(super) rendered: Option<Rendered>,
    pub(super) targets: Option<Arc<Targets>>,
    pub(super) turn: Option<Turn>,
    /// When the app was first seen to stand at another revision than this run.
    pub(super) doubted_at: Option<Instant>,
}

impl Run {
    fn new(sync: SyncRun, request: Operation, origin: Origin) -> Self {
        Self {
            attempt: sync.state().retry_count,
            acted_in: (origin == Origin::Resumed && sync.state().finished_at.is_none())
                .then_some(sync.state().retry_count),
            sync,
            origin,
            began: Instant::now(),
            request,
            announced: matches!(origin, Origin::Requested | Origin::Resumed),
            recorded: origin == Origin::Resumed,
            owes_checkpoint: false,
            is_new: true,
            rendering: None,
            rendered: None,
            targets: None,
            turn: None,
            doubted_at: None,
        }
    }

    /// It syncs the very render that the decision was about.
    pub(super) fn automated(
        operation: Operation,
        origin: Origin,
        spec: &AppSpec,
        rendered: Option<Rendered>,
        targets: Option<Arc<Targets>>,
        turn: Option<Turn>,
    ) -> Self {
        let sync = SyncRun::start(operation.clone(), spec, Timestamp::now());
        Self { rendered, targets, turn, ..Self::new(sync, operation, origin) }
    }

    pub(super) fn has_results(&self) -> bool {
        self.sync.state().sync_result.as_ref().is_some_and(|result| !result.resources.is_empty())
    }

    /// Whether others have put something in this run's place. They may also have asked it to stop.
    fn is_replaced(&mut self, app: &Application) -> bool {
        if !self.recorded {
            let expected = (self.origin == Origin::Requested).then_some(&self.request);
            return app.operation.as_ref() != expected;
        }
        let own = unfinished(&app.status).filter(|stored| stored.started_at == self.sync.state().started_at);
        if own.is_some_and(|stored| stored.phase == Phase::Terminating || app.operation.is_none()) {
            self.sync.terminate();
        }
        own.is_none()
    }
}

/// An operation whose end is still to be written.
struct Ended {
    state: OperationState,
    history: Vec<HistoryEntry>,
    /// To be taken off the Application.
    request: Option<Operation>,
}

#[derive(Default)]
pub(super) struct Operations {
    pub(super) run: Option<Box<Run>>,
    ended: Option<Box<Ended>>,
    /// Counts starts and ends, to tell what a write carried.
    serial: u64,
    healed: Vec<(ObjectKey, bool)>,
}

/// What a write told the cluster about operations.
#[derive(Clone, Copy)]
pub(super) struct Receipt(u64);

fn unfinished(status: &Status) -> Option<&OperationState> {
    status.operation_state.as_ref().filter(|state| !state.phase.is_finished())
}

impl Operations {
    /// Takes up what the stored app asks for.
    pub(super) fn adopt(&mut self, app: &Application) {
        self.run.take_if(|run| run.is_replaced(app));
        if self.run.is_some() || self.ended.is_some() {
            return;
        }
        let mut run = match (app.operation.clone(), unfinished(&app.status).cloned()) {
            (None, None) => return,
            (Some(request), None) => {
                Run::new(SyncRun::start(request.clone(), &app.spec, Timestamp::now()), request, Origin::Requested)
            }
            (request, Some(state)) => Run::new(SyncRun::resume(state), request.unwrap_or_default(), Origin::Resumed),
        };
        if app.operation.is_none() {
            run.sync.terminate();
        }
        self.start(run);
    }

    pub(super) fn start(&mut self, run: Run) {
        self.serial += 1;
        self.run = Some(Box::new(run));
    }

    /// Whoever asks for a sync may just have edited the project, and the two changes come by different watches.
    pub(super) async fn catch_up(&self, store: &Store, app: &Application) {
        if self.run.as_ref().is_some_and(|run| run.is_new && run.origin == Origin::Requested) {
            store.catch_up_with_project(app.spec.project_name()).await;
        }
    }

    /// A client that waits for an operation must get to see its end.
    pub(super) fn may_start(&self) -> bool {
        self.run.is_none() && self.ended.as_ref().is_none_or(|ended| ended.request.is_none())
    }

    pub(super) fn is_idle(&self) -> bool {
        self.run.is_none() && self.ended.is_none()
    }

    pub(super) fn has_unannounced_end(&self) -> bool {
        self.ended.as_ref().is_some_and(|ended| ended.request.is_none())
    }

    pub(super) fn end(&mut self, app: &mut Application) -> Option<&OperationState> {
        let run = self.run.take()?;
        if let (Origin::Heal, Some(sync)) = (run.origin, &run.request.sync) {
            let results = run.sync.state().sync_result.iter().flat_map(|result| &result.resources);
            let applied: HashSet<_> =
                results.filter(|it| it.status == Some(ResultCode::Synced)).map(|it| it.key()).collect();
            let keys =
                sync.resources.iter().map(|one| ObjectKey::new(&one.group, &one.kind, &one.namespace, &one.name));
            self.healed = keys.map(|key| (key.clone(), applied.contains(&key))).collect();
        }
        let state = run.sync.into_state();
        record_history(&mut app.status.history, &state, app.spec.revision_history_limit);
        app.status.operation_state = Some(state.clone());
        app.operation.take_if(|operation| *operation == run.request);
        self.serial += 1;
        let ended = Ended { state, history: app.status.history.clone(), request: run.announced.then_some(run.request) };
        Some(&self.ended.insert(Box::new(ended)).state)
    }

    /// The objects of a heal that has just ended, each with whether it was applied.
    pub(super) fn take_healed(&mut self) -> HashMap<ObjectKey, bool> {
        std::mem::take(&mut self.healed).into_iter().collect()
    }

    /// Puts what has not been written yet into the status.
    pub(super) fn overlay(&self, status: &mut Status) {
        if let Some(ended) = &self.ended {
            (status.operation_state, status.history) = (Some(ended.state.clone()), ended.history.clone());
        }
        if let Some(run) = &self.run {
            status.operation_state = Some(run.sync.state().clone());
        }
    }

    /// What a write has to do to the stored `operation`.
    pub(super) fn edit(&self, stored: Option<&Operation>) -> OperationEdit {
        match (&self.run, &self.ended, stored) {
            (Some(run), _, None) if !run.recorded && run.origin != Origin::Requested => {
                OperationEdit::Set(Box::new(run.request.clone()))
            }
            (None, Some(ended), Some(stored)) if ended.request.as_ref() == Some(stored) => OperationEdit::Remove,
            _ => OperationEdit::Keep,
        }
    }

    /// For a write that is about to be sent.
    pub(super) fn hand_over(&mut self) -> Receipt {
        if let Some(run) = &mut self.run {
            run.announced = true;
        }
        Receipt(self.serial)
    }

    pub(super) fn confirm(&mut self, Receipt(serial): Receipt) {
        if serial == self.serial {
            self.ended = None;
            self.run.iter_mut().for_each(|run| run.recorded = true);
        }
    }
}
