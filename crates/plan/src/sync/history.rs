//! The record of deployments that rollback chooses from.

use trueup_model::{HistoryEntry, OperationState, Phase};

const DEFAULT_LIMIT: usize = 10;

/// Appends a sync that succeeded, unless it was partial or a dry run. Returns whether it did.
pub fn record_history(history: &mut Vec<HistoryEntry>, state: &OperationState, limit: Option<i64>) -> bool {
    let (Some(sync), Some(result), Some(finished_at)) = (&state.operation.sync, &state.sync_result, state.finished_at)
    else {
        return false;
    };
    if state.phase != Phase::Succeeded || sync.dry_run || !sync.resources.is_empty() {
        return false;
    }
    history.push(HistoryEntry {
        id: history.last().map_or(0, |last| last.id.saturating_add(1)),
        revision: result.revision.clone(),
        revisions: result.revisions.clone(),
        source: result.source.clone().filter(|_| result.sources.is_empty()),
        sources: result.sources.clone(),
        deploy_started_at: Some(state.started_at),
        deployed_at: finished_at,
        initiated_by: state.operation.initiated_by.clone(),
    });
    let limit = limit.map_or(DEFAULT_LIMIT, |limit| usize::try_from(limit).unwrap_or(0));
    history.drain(..history.len().saturating_sub(limit));
    true
}
