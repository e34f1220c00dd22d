//! Notices objects that are gone by accident, by looking at the last synced revision.
//!
//! A directory may hold files that are not manifests, so a typo can turn a manifest into one of those, and a plugin
//! that is not listening turns its apps into plain directories. Either would end in a prune.

use std::time::Instant;

use trueup_model::{Source, SourceType};
use trueup_source::{Snapshot, SourceError};

use crate::{
    Output, directory,
    error::{Failure, Result},
    key::Key,
    pipeline::Run,
};

struct Synced<'a> {
    source: &'a Source,
    revision: &'a str,
    source_type: Option<SourceType>,
}

/// Gives a warning if it cannot tell.
pub(crate) async fn check(
    run: &Run<'_>,
    revision: &str,
    source_type: SourceType,
    output: &Output,
) -> Result<Option<String>> {
    let Some(synced) = last_synced(run) else { return Ok(None) };
    if synced.source_type == Some(SourceType::Plugin) && source_type != SourceType::Plugin {
        Box::pin(check_plugin(run, &synced)).await?;
    }
    if output.doubts.is_empty() || synced.revision == revision {
        return Ok(None);
    }
    Box::pin(check_files(run, &synced, output)).await
}

fn last_synced<'a>(run: &Run<'a>) -> Option<Synced<'a>> {
    let (last, now) = (run.request.last_sync?, &run.job.source);
    let in_repository = || last.sources.iter().enumerate().filter(|(_, then)| then.repo_url == now.repo_url);
    let (index, source) = in_repository().find(|(_, then)| then.path == now.path).or_else(|| in_repository().next())?;
    let revision = last.revisions.get(index).filter(|revision| !revision.is_empty())?;
    Some(Synced { source, revision, source_type: last.source_types.get(index).copied() })
}

async fn files_at(run: &Run<'_>, synced: &Synced<'_>) -> Result<Snapshot, SourceError> {
    let sources = &run.shared.sources;
    let resolved = sources.resolve(synced.source, synced.revision, run.project(), run.request.fresh_since).await?;
    sources.snapshot(&resolved).await
}

/// A plugin may stop claiming a directory whose files changed, but one that is not even listening has not said so.
async fn check_plugin(run: &Run<'_>, synced: &Synced<'_>) -> Result<()> {
    let job = &run.job;
    if synced.source.normalised() != job.source {
        return Ok(());
    }
    let id = |snapshot: &Snapshot| snapshot.entry(&job.directory).ok().flatten().map(|entry| entry.id);
    if !job.plugins().is_empty() && id(&files_at(run, synced).await?) != id(&job.snapshot) {
        return Ok(());
    }
    Err(Failure::unreachable(
        "a plugin rendered this app at its last sync, and none claims it now; \
         start the plugin, or give the source the options of the tool that should render it",
    ))
}

async fn check_files(run: &Run<'_>, synced: &Synced<'_>, output: &Output) -> Result<Option<String>> {
    let paths: Vec<String> = output.doubts.iter().map(|doubt| doubt.path.clone()).collect();
    let question = Key::of(&(&synced.source.repo_url, synced.revision, &paths));
    let lost = match run.shared.answers.get(question, None) {
        Some(path) if path.is_empty() => path,
        // The revision must stay in use, or it would be collected and the guard with it.
        Some(path) => {
            let _ = files_at(run, synced).await;
            path
        }
        None => {
            let then = match files_at(run, synced).await {
                Ok(snapshot) => snapshot,
                Err(error) if error.is_transient() => return Err(error.into()),
                // After a force push the revision may be gone for good, which must not stop the app for good.
                Err(_) => return Ok(Some(unchecked(synced, output))),
            };
            let find = move |job: &_| {
                let declared = |path: String| Ok(directory::declares_objects(job, &then, &path)?.then_some(path));
                paths.into_iter().map(declared).find_map(Result::transpose).transpose()
            };
            let path = run.parse(find).await?.unwrap_or_default();
            run.shared.answers.put(question, Instant::now(), path.clone());
            path
        }
    };
    match output.doubts.iter().find(|doubt| doubt.path == lost) {
        None => Ok(None),
        Some(doubt) => Err(Failure::content(format_args!(
            "{}. The file declared objects at the last synced revision, {}; to remove them, delete or empty it",
            doubt.problem, synced.revision
        ))),
    }
}

fn unchecked(synced: &Synced<'_>, output: &Output) -> String {
    let first = output.doubts.first().map_or("", |doubt| &doubt.problem);
    format!("{first}. The last synced revision, {}, is gone, so it may have declared objects then", synced.revision)
}
