//! A worker's loop: it sleeps until it is woken, runs a pass, and survives a panic in it.

use std::{convert::Infallible, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use tracing::Instrument;
use trueup_model::{AppKey, Condition, condition};
use trueup_share::Claim;
use trueup_store::Edit;

use super::Worker;
use crate::{Shared, mailbox::Mailbox, report};

const AFTER_A_PANIC: Duration = Duration::from_secs(30);

pub(crate) async fn run(engine: Arc<Shared>, key: AppKey, mailbox: Arc<Mailbox>, claim: Claim) {
    work(&engine, &key, &mailbox, claim).await;
    engine.dismiss(&key);
}

/// Until the app is gone, or is another replica's.
async fn work(engine: &Arc<Shared>, key: &AppKey, mailbox: &Arc<Mailbox>, mut claim: Claim) -> Option<Infallible> {
    let (store, mut worker, mut wake_at) = (&engine.services.store, None::<Worker>, None);
    if claim.is_inherited() && store.app(key)?.operation.is_some() {
        claim.unless_ended(Box::pin(store.reload_app(key))).await?;
    }
    loop {
        let woken = Box::pin(mailbox.woken_or(wake_at, &engine.schedule));
        let turn = match worker.as_ref().is_some_and(Worker::owes_a_write) {
            true => claim.within_grace(woken).await?,
            false => claim.unless_ended(woken).await?,
        };
        let app = store.app(key)?;
        if app.slot != claim.slot() {
            claim = store.share().claim(app.slot)?;
        }
        // An app that was deleted and created again starts afresh.
        worker.take_if(|worker| app.metadata.uid != worker.uid);
        let current = worker.get_or_insert_with(|| Worker::new(engine, mailbox, &app));
        let is_routine = turn.is_some();
        // Boxed, so that an idle worker does not keep the room that a pass needs.
        let pass = Box::pin(
            async {
                if is_routine && current.only_start_render(&app).await {
                    return wake_at;
                }
                current.pass(key, app.slot).await
            }
            .instrument(tracing::error_span!("app", app = %key)),
        );
        // The turn is for the CPU, so it ends when the pass first has to wait.
        let pass = futures::future::join(AssertUnwindSafe(pass).catch_unwind(), async { drop(turn) });
        match claim.within_grace(pass).await?.0 {
            Ok(next) => wake_at = next,
            Err(_) => {
                (worker, wake_at) = (None, None);
                claim.unless_ended(Box::pin(recover(engine, key))).await?;
                mailbox.wake();
            }
        }
    }
}

/// A fault in trueup costs one app a pause, and says so.
async fn recover(engine: &Shared, key: &AppKey) {
    tracing::error!(app = %key, "a pass panicked; the app starts afresh in {AFTER_A_PANIC:?}");
    if let Some(app) = engine.services.store.app(key) {
        let (stored, mut edit) = (app.status(), Edit::new(app.clone()));
        let (mut status, message) = (stored.clone(), "trueup has hit an internal error on this app; see its log");
        report::set_conditions(
            &mut status,
            vec![Condition::new(condition::UNKNOWN_ERROR, message)],
            Timestamp::now().into(),
        );
        edit.set_status(&stored, &status);
        if !edit.is_empty() {
            let _ = engine.services.store.edit(edit).await;
        }
    }
    tokio::time::sleep(AFTER_A_PANIC).await;
}
