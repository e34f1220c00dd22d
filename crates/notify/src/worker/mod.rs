//! One subscribed app: looks at each of its versions, sends what is due, and writes down what was sent.

mod look;

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{
    sync::mpsc,
    task::{Id, JoinError, JoinSet},
    time::{Instant, sleep_until},
};
use trueup_model::AppKey;
use trueup_share::Claim;
use trueup_store::{AppEvent, Notice, StoredApp};

use crate::{
    Shared, courier,
    lookup::Answers,
    outbox::Outbox,
    record::{ANNOTATION, Record},
    settings::Settings,
    subscriptions::Destination,
};

/// The reason of our own Events.
pub(crate) const FAILED: &str = "NotificationFailed";
/// For conditions that read the clock, and for what has been given up. Answers from the repository last as long.
const LOOK_AGAIN: Duration = Duration::from_secs(60);
const WRITE_AGAIN: Duration = Duration::from_secs(5);
/// For a version that did not fit into the inbox. Those that did arrive before.
const CATCH_UP: Duration = Duration::from_secs(1);
/// Kubernetes keeps an Event for as long.
const COMPLAIN_AGAIN: Duration = Duration::from_secs(3600);
const MAX_COMPLAINTS: usize = 20;

pub(crate) struct News {
    pub(crate) app: Arc<StoredApp>,
    pub(crate) event: Option<Arc<AppEvent>>,
}

struct Worker {
    shared: Arc<Shared>,
    settings: Arc<Settings>,
    /// The newest version that has been looked at.
    app: Arc<StoredApp>,
    outbox: Outbox,
    /// The record as the cluster has it, and the version of the app from which on it does.
    stored: (Record, u64),
    couriers: JoinSet<Result<(), String>>,
    under_way: HashMap<Id, Destination>,
    answers: (Arc<Answers>, Instant),
    complaints: HashMap<String, Instant>,
    look_again: Option<Instant>,
    counted_as_waiting: i64,
}

/// Returns the key of its app.
pub(crate) async fn run(
    shared: Arc<Shared>,
    mut app: Arc<StoredApp>,
    mut inbox: mpsc::Receiver<News>,
    mut claim: Claim,
) -> AppKey {
    if claim.is_inherited() {
        let latest = claim.unless_ended(Box::pin(shared.store().reload_app(&app.key))).await.flatten();
        app = latest.filter(|latest| latest.metadata.uid == app.metadata.uid).unwrap_or(app);
    }
    let mut worker = Worker {
        settings: shared.settings(),
        shared,
        app,
        outbox: Outbox::default(),
        stored: (Record::default(), 0),
        couriers: JoinSet::new(),
        under_way: HashMap::new(),
        answers: (Arc::default(), Instant::now()),
        complaints: HashMap::new(),
        look_again: None,
        counted_as_waiting: 0,
    };
    worker.work(&mut inbox, &mut claim).await;
    // After an edit of its destination, the app's new holder has begun already.
    let has_moved = worker.latest().is_some_and(|latest| latest.slot != claim.slot());
    claim.within_grace(Box::pin(worker.finish(has_moved))).await;
    worker.shared.figures.lock().waiting -= worker.counted_as_waiting;
    worker.app.key.clone()
}

impl Worker {
    /// Until the app is gone, or is another replica's.
    async fn work(&mut self, inbox: &mut mpsc::Receiver<News>, claim: &mut Claim) -> Option<Infallible> {
        loop {
            let news = tokio::select! {
                biased;
                Some(outcome) = self.couriers.join_next_with_id() => {
                    self.settle(outcome);
                    None
                }
                news = claim.unless_ended(inbox.recv()) => Some(news??),
                () = sleep_until(self.look_again.unwrap_or_else(Instant::now)), if self.look_again.is_some() => {
                    self.look_again = None;
                    let app = self.latest().filter(|_| inbox.is_empty()).unwrap_or_else(|| self.app.clone());
                    Some(News { app, event: None })
                }
            };
            if let Some(latest) = self.latest().filter(|latest| latest.slot != claim.slot()) {
                *claim = self.shared.store().share().claim(latest.slot)?;
            }
            // Boxed, so that a worker at rest is small.
            claim.within_grace(Box::pin(self.step(news))).await?;
            if self.latest().is_some_and(|latest| latest.version() > self.app.version()) && inbox.is_empty() {
                self.look_in(CATCH_UP);
            }
        }
    }

    async fn step(&mut self, news: Option<News>) {
        if let Some(news) = news {
            self.look(news).await;
        }
        self.send();
        self.save().await;
    }

    /// Delivers what is due already, and writes that down for whoever has the app next.
    async fn finish(&mut self, has_moved: bool) {
        if has_moved {
            self.couriers.abort_all();
            return self.write_record().await;
        }
        loop {
            self.send();
            if self.latest().is_some() {
                self.save().await;
            }
            let Some(outcome) = self.couriers.join_next_with_id().await else { return };
            self.settle(outcome);
        }
    }

    fn latest(&self) -> Option<Arc<StoredApp>> {
        self.shared.store().app(&self.app.key).filter(|latest| latest.metadata.uid == self.app.metadata.uid)
    }

    fn look_in(&mut self, wait: Duration) {
        let due = Instant::now() + wait;
        self.look_again = Some(self.look_again.map_or(due, |planned| planned.min(due)));
    }

    /// Gives each destination that has a letter, and no courier, one.
    fn send(&mut self) {
        for (to, letter) in self.outbox.fronts() {
            if !self.under_way.values().any(|busy| busy == to) {
                let delivery = courier::deliver(self.shared.clone(), self.app.key.clone(), letter.clone(), to.clone());
                self.under_way.insert(self.couriers.spawn(delivery).id(), to.clone());
            }
        }
        let waiting = self.outbox.waiting();
        self.shared.figures.lock().waiting += waiting - std::mem::replace(&mut self.counted_as_waiting, waiting);
    }

    fn settle(&mut self, outcome: Result<(Id, Result<(), String>), JoinError>) {
        let (id, outcome) = outcome.unwrap_or_else(|error| (error.id(), Err("the delivery broke down".to_owned())));
        let Some(to) = self.under_way.remove(&id) else { return };
        if let (Some(letter), Err(problem)) = (self.outbox.settle(&to, outcome.is_ok(), Timestamp::now()), outcome) {
            self.give_up(&letter.trigger, &to, &problem);
        }
    }

    fn give_up(&mut self, trigger: &str, to: &Destination, problem: &str) {
        self.complain(
            format!("{trigger} was not sent to {}:{}", to.service, to.recipient).trim_end_matches(':').to_owned()
                + ": "
                + problem,
        );
        self.look_in(LOOK_AGAIN);
    }

    /// Once an hour for each problem, or when the settings have changed.
    fn complain(&mut self, problem: impl AsRef<str>) {
        self.complaints.retain(|_, made| made.elapsed() < COMPLAIN_AGAIN);
        if self.complaints.len() < MAX_COMPLAINTS && !self.complaints.contains_key(problem.as_ref()) {
            self.complaints.insert(problem.as_ref().to_owned(), Instant::now());
            let problem = self.settings.scrub(problem.as_ref());
            tracing::warn!(app = %self.app.key, problem, "cannot notify");
            self.shared.store().notify(&self.app, Notice { reason: FAILED, message: &problem, is_warning: true });
        }
    }

    /// Waits for a turn to write, and takes along what has been delivered meanwhile.
    async fn save(&mut self) {
        if self.outbox.record == self.stored.0 {
            return;
        }
        let shared = self.shared.clone();
        let _turn = shared.write_turns.acquire().await;
        while let Some(outcome) = self.couriers.try_join_next_with_id() {
            self.settle(outcome);
        }
        self.send();
        self.write_record().await;
    }

    /// Compares again: a handover comes here directly, and the record may have changed during the wait for a turn.
    async fn write_record(&mut self) {
        if self.outbox.record == self.stored.0 {
            return;
        }
        let annotation = self.outbox.record.annotation();
        match self.shared.store().note_sent(&self.app.metadata, ANNOTATION, annotation.as_deref()).await {
            Ok(version) => self.stored = (self.outbox.record.clone(), version),
            Err(error) => {
                if !error.is_not_found() {
                    self.complain(format!(
                        "cannot write down what has been sent, so a restart would repeat it: {error}"
                    ));
                }
                self.look_in(WRITE_AGAIN);
            }
        }
    }
}
