//! What an app has deployed, as its status tells it.

use trueup_model::{OperationState, Phase, Source, Status};

/// Sources, each at a revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Deployment<'a> {
    pub sources: &'a [Source],
    pub revisions: &'a [String],
}

impl<'a> Deployment<'a> {
    /// What the last whole sync that succeeded deployed.
    pub fn last(status: &'a Status) -> Option<Self> {
        let recorded =
            status.history.last().map(|last| Self { sources: last.all_sources(), revisions: last.all_revisions() });
        // The history may be turned off.
        let found = recorded.or_else(|| Self::standing(status.operation_state.as_ref()?));
        found.filter(|found| found.revisions.len() == found.sources.len() && !found.revisions.contains(&String::new()))
    }

    /// The same, unless a later sync has deployed a part of something else: a heal would then be a rollback.
    pub fn healable(status: &'a Status) -> Option<Self> {
        let is_dry_run = |state: &&OperationState| state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run);
        // An entry with no start is of revisions that needed no sync.
        let matched_at =
            status.history.last().filter(|last| last.deploy_started_at.is_none()).map(|last| last.deployed_at);
        let is_over = |state: &&OperationState| state.finished_at.is_some() && state.finished_at <= matched_at;
        let later = status.operation_state.as_ref().filter(|state| !is_dry_run(state) && !is_over(state));
        Self::last(status).filter(|last| later.is_none_or(|state| Self::standing(state).is_some_and(|it| it.is(last))))
    }

    fn standing(state: &'a OperationState) -> Option<Self> {
        let (result, sync) = (state.sync_result.as_ref()?, state.operation.sync.as_ref()?);
        let stands = !sync.dry_run && (state.phase == Phase::Succeeded || is_heal(state));
        stands.then(|| Self { sources: result.all_sources(), revisions: result.all_revisions() })
    }

    pub fn is(&self, other: &Deployment<'_>) -> bool {
        self.revisions == other.revisions
            && (self.sources == other.sources
                || self.sources.iter().map(Source::normalised).eq(other.sources.iter().map(Source::normalised)))
    }
}

pub(crate) fn is_heal(state: &OperationState) -> bool {
    state.operation.initiated_by.automated
        && state.operation.sync.as_ref().is_some_and(|sync| !sync.resources.is_empty())
}
