//! Compares what trueup would make of each app with what the running Argo CD has made of it.
//!
//! Argo CD's side is the status that it wrote. Ours comes from the controller's own passes, stopped before they write.

mod apps;
mod fields;
mod judge;
mod report;
mod sets;
mod settings;

use std::{cell::Cell, time::Duration};

pub use fields::Field;
use futures::{StreamExt, stream};
pub use report::{Difference, Effect, Entry, Report, ReportedSetting};
pub use settings::{AccessError, check_access};
use trueup_engine::Engine;
use trueup_model::AppKey;

const AT_ONCE: usize = 16;
/// For Argo CD to catch up with a change that we saw first.
const SECOND_LOOK_AFTER: Duration = Duration::from_secs(3);

/// `engine` must be idle, and the gate closed. `progress` is told how many apps and sets are done, and how many there are.
pub async fn shadow(engine: &Engine, progress: impl Fn(usize, usize)) -> Report {
    let store = &engine.services().store;
    let app_keys: Vec<_> = store.apps().iter().map(|app| app.key.clone()).collect();
    let set_keys: Vec<_> = store.sets().iter().map(|set| set.key.clone()).collect();
    let (done, all) = (Cell::new(0), app_keys.len() + set_keys.len());
    let count = || {
        done.update(|done| done + 1);
        progress(done.get(), all);
    };
    let (apps, mut sets) = tokio::join!(
        examine_all(&app_keys, async |key| apps::examine(engine, key).await, count),
        examine_all(&set_keys, async |key| sets::examine(engine, key).await, count),
    );
    sets.extend(settings::unlisted_sets(store).await);
    let (unsupported, warnings) = settings::review(store).await;
    let needless = engine.config().needless_settings().iter().map(settings::listed).collect();
    Report::new(apps, sets, unsupported, needless, warnings)
}

async fn examine_all(keys: &[AppKey], examine: impl AsyncFn(&AppKey) -> Option<Entry>, count: impl Fn()) -> Vec<Entry> {
    let (mut entries, mut doubted) = (Vec::new(), Vec::new());
    let mut first_looks = stream::iter(keys).map(async |key| (examine(key).await, key)).buffer_unordered(AT_ONCE);
    while let Some((entry, key)) = first_looks.next().await {
        match entry {
            Some(entry) if !entry.agrees && !entry.has(Effect::Unknown) => doubted.push(key),
            entry => entries.extend(entry),
        }
        count();
    }
    if !doubted.is_empty() {
        tokio::time::sleep(SECOND_LOOK_AFTER).await;
    }
    let second_looks = stream::iter(doubted).map(|key| examine(key)).buffer_unordered(AT_ONCE);
    entries.extend(second_looks.collect::<Vec<_>>().await.into_iter().flatten());
    entries
}
