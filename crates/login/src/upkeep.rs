//! What is done in the background: repairs to what is stored, and reports on what cannot work.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout_at};
use trueup_model::settings::Admission;

use crate::{AccessError, Logins, Snapshot, first_start, role_tokens, sso::Provider};

/// Also keeps us from racing with a tool that removes what we add.
const REPAIR_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Another process that starts at the same moment makes the first attempts fail.
const ATTEMPTS: usize = 4;
/// How long a key that the provider has withdrawn may still be trusted.
const KEY_REFRESH: Duration = Duration::from_secs(300);

/// Whether anything needed repair.
pub(crate) async fn repair(logins: &Logins) -> bool {
    let mut attempts = 1;
    loop {
        match repair_once(logins).await {
            Ok(was_due) => return was_due,
            Err(_) if attempts < ATTEMPTS => attempts += 1,
            Err(error) => {
                tracing::warn!(%error, "cannot store the server's key, the first password or a project's tokens");
                return true;
            }
        }
    }
}

async fn repair_once(logins: &Logins) -> Result<bool, AccessError> {
    let snapshot = logins.snapshot();
    let mut was_due = first_start::is_due(snapshot.access());
    if was_due {
        first_start::provide(logins, snapshot.access()).await?;
    }
    let mut failure = None;
    for project in snapshot.config.projects.values().flatten() {
        if role_tokens::removed_roles(project).next().is_some() {
            // A project that cannot be written must not keep the tokens of the others alive.
            failure = logins.forget_removed_roles(&project.metadata.name).await.err().or(failure);
            was_due = true;
        }
    }
    failure.map_or(Ok(was_due), Err)
}

pub(crate) async fn keep_repaired(logins: Logins) {
    let (mut config, mut reported, mut pause) = (logins.0.store.config(), BTreeSet::new(), REPAIR_PAUSE);
    loop {
        config.mark_unchanged();
        let problems = problems(&logins.snapshot());
        problems.difference(&reported).for_each(|problem| tracing::warn!("{problem}"));
        reported = problems;
        if repair(&logins).await {
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        } else if config.changed().await.is_ok() {
            pause = REPAIR_PAUSE;
        } else {
            return;
        }
    }
}

fn problems(snapshot: &Snapshot) -> BTreeSet<String> {
    let unchecked = snapshot.access().admission == Admission::Unchecked;
    let unchecked = unchecked.then(|| "server.disable.auth is set: whoever reaches the API may do anything".to_owned());
    let revocations = snapshot.revocations.as_ref().err().cloned();
    snapshot.rbac.problems().iter().cloned().chain(revocations).chain(unchecked).collect()
}

/// Fetches the provider's keys when it is named and then at intervals, and says so when that fails.
pub(crate) async fn keep_provider_known(logins: Logins) {
    let (mut config, mut last_failure) = (logins.0.store.config(), None);
    let address = |provider: &Option<Arc<Provider>>| provider.as_ref().map(Arc::as_ptr).map(<*const _>::addr);
    loop {
        let provider = logins.snapshot().provider.clone();
        let failure = match &provider {
            Some(provider) => provider.refresh().await.err(),
            None => None,
        };
        if let Some(problem) = failure.as_ref().filter(|_| failure != last_failure) {
            tracing::warn!("single sign-on cannot be used: {problem}");
        }
        let due = Instant::now() + if failure.is_some() { LONGEST_PAUSE } else { KEY_REFRESH };
        last_failure = failure;
        while address(&logins.snapshot().provider) == address(&provider) {
            match timeout_at(due, config.changed()).await {
                Ok(Ok(())) => {}
                Ok(Err(_)) => return,
                Err(_) => break,
            }
        }
    }
}
