//! Runs a worker's passes up to the point where it would write. The process's gate must be closed.

use std::sync::Arc;

use trueup_model::{Operation, Status, drift::Action};
use trueup_object::ObjectKey;
use trueup_store::StoredApp;

use super::{Pass, Worker};
use crate::{
    Engine,
    compare::{Depth, Verdict, compare},
    mailbox::Mailbox,
    site::Site,
};

/// What the controller would make of an app.
#[derive(Debug, Default)]
pub struct Forecast {
    pub status: Status,
    /// The sync or heal that it would start.
    pub operation: Option<Operation>,
    /// Why it would start one only later: a window, a hold or a dependency.
    pub waits_for: Option<String>,
    /// The objects that differ only in values that change with each render.
    pub volatile: Vec<ObjectKey>,
}

impl Engine {
    /// For an engine that is [`Engine::idle`]. An operation under way is left out. None if the app is never compared.
    pub async fn rehearse(&self, app: &Arc<StoredApp>) -> Option<Forecast> {
        let mailbox = Arc::<Mailbox>::default();
        let instance = app.key.instance_name(self.0.services.store.namespace());
        self.0.mailboxes.write().insert(instance, mailbox.clone());
        let mut worker = Worker::new(&self.0, &mailbox, app);
        let (status, next) = loop {
            let mut pass = Pass::new(app.clone());
            if worker.is_skipped(app) {
                return None;
            }
            (pass.app.operation, pass.app.metadata.deletion_timestamp) = (None, None);
            Box::pin(worker.reconcile(&mut pass)).await;
            let next = mailbox.findings.lock().as_ref().map(|found| found.explanation.next.clone()).unwrap_or_default();
            let is_pondering = matches!(next.action, Action::Sync | Action::Heal) || worker.baseline.is_awaited();
            if pass.compared && (worker.operations.run.is_some() || !is_pondering) {
                break (pass.app.status, next);
            }
            drop(mailbox.woken_or(pass.wake_at, &self.0.schedule).await);
        };
        let forecast = Forecast {
            status,
            operation: worker.operations.run.take().map(|run| run.sync.state().operation.clone()),
            waits_for: (next.action == Action::Wait).then_some(next.reason),
            volatile: worker.volatile_objects(app).await.unwrap_or_default(),
        };
        // The app's kinds stay watched, or the next app would have them listed again.
        std::mem::forget(worker.subscription.take());
        Some(forecast)
    }
}

impl Worker {
    async fn volatile_objects(&mut self, app: &Arc<StoredApp>) -> Option<Vec<ObjectKey>> {
        let targets = self.targets.clone().filter(|targets| targets.are_volatile())?;
        let site = Site::locate(&self.engine, app).await.ok()?;
        let discovery = site.live().discovery()?.ok()?;
        let comparison = compare(&site, &discovery, &targets, Depth::Diff, &mut self.memo).await?;
        let volatile = comparison.rows().filter(|(_, verdict)| **verdict == Verdict::Volatile);
        Some(volatile.map(|(item, _)| item.key.clone()).collect())
    }
}
