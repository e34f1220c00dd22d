//! One subscribed app: looks at each of its versions, sends what is due, and writes down what was sent.

use std::{
    collections::{BTreeSet, HashMap},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    task::{Id, JoinError, JoinSet},
    time::{Instant, sleep_until},
};
use trueup_model::{AppKey, names};
use trueup_object::{ObjectExt, json};
use trueup_share::Claim;
use trueup_store::{AppEvent, Notice, StoredApp};

use crate::{
    Shared, courier, event,
    lookup::{self, Answers},
    message::Message,
    outbox::{Letter, Outbox},
    record::{ANNOTATION, Record},
    scope::{Facts, Scope},
    settings::Settings,
    subscriptions::{Destination, Subscriptions},
    trigger::{Condition, Verdict},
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
const MAX_QUESTIONS: usize = 8;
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

    async fn look(&mut self, News { app, event }: News) {
        // An Event leaves the version alone: that has its own turn, for the conditions that do not read Events.
        self.catch_up(&if event.is_some() { self.app.clone() } else { app });
        let (settings, config) = (self.settings.clone(), self.shared.config());
        let project = config.projects.get(&*self.app.project()).and_then(|project| project.as_ref().ok());
        let subscriptions = Subscriptions::of(&self.app.metadata, project.map(|project| &project.metadata), &settings);
        subscriptions.problems.iter().for_each(|problem| self.complain(problem));
        let conditions = conditions(&subscriptions, &settings, event.is_some());
        if conditions.is_empty() {
            return;
        }
        let app = typed("Application", json::parse(&self.app.to_json()).unwrap_or_default());
        if event.is_none() && awaits_comparison(&app) {
            return;
        }
        let facts = Facts {
            event: event.as_deref().map_or(Value::Null, event::describe),
            project: project.map_or(json!({}), |project| typed("AppProject", json::to_value(project))),
            app,
        };
        let judge = |scope: &Scope<'_>| {
            let variables = scope.for_expression();
            conditions.iter().map(|watched| watched.condition.judge(&variables, scope.now)).collect::<Vec<Verdict>>()
        };
        let verdicts = self.compute(&facts, judge).await;
        if event.is_none() {
            self.outbox.firing.clear();
        }
        for (watched, verdict) in conditions.iter().zip(verdicts) {
            self.act(watched, verdict, &facts).await;
        }
    }

    /// Takes in the version of the app, and whatever else has changed since the last look.
    fn catch_up(&mut self, app: &Arc<StoredApp>) {
        let settings = self.shared.settings();
        if !Arc::ptr_eq(&settings, &self.settings) {
            self.settings = settings;
            self.complaints.clear();
            self.outbox.wake(Timestamp::MAX);
        }
        if self.outbox.wake(Timestamp::now()) {
            self.look_in(LOOK_AGAIN);
        }
        if self.answers.1.elapsed() >= LOOK_AGAIN || app.spec_digest != self.app.spec_digest {
            self.answers = (Arc::default(), Instant::now());
        }
        // An older version would make an ended condition hold again, unless etcd was restored and it is the present.
        if app.version() > self.app.version() || self.latest().is_some_and(|latest| Arc::ptr_eq(&latest, app)) {
            self.app = app.clone();
        }
        // Somebody else may have written the record: Argo CD before us, or a person who wants something sent again.
        if self.app.version() > self.stored.1 && self.outbox.record == self.stored.0 {
            self.outbox.record = Record::read(self.app.metadata.annotation(ANNOTATION));
            self.stored = (self.outbox.record.clone(), self.app.version());
        }
    }

    /// Runs `work` until it has no more questions for the repository.
    async fn compute<T>(&mut self, facts: &Facts, work: impl Fn(&Scope<'_>) -> T) -> T {
        let mut asked = 0;
        loop {
            let (outcome, question) = {
                let _turn = self.shared.computing.acquire().await;
                let scope = Scope::new(&self.settings, facts, self.answers.0.clone(), Timestamp::now());
                (work(&scope), scope.open_question())
            };
            let Some(question) = question.filter(|_| asked < MAX_QUESTIONS) else { return outcome };
            // What is ready need not wait for the repository.
            self.send();
            let answer = lookup::answer(&self.shared.engine, &self.app, &question).await;
            Arc::make_mut(&mut self.answers.0).insert(question, answer);
            asked += 1;
        }
    }

    async fn act(
        &mut self,
        &Watched { trigger, condition, destinations }: &Watched<'_>,
        verdict: Verdict,
        facts: &Facts,
    ) {
        let fires = matches!(verdict, Verdict::Fires(_));
        *self.shared.figures.lock().evaluations.entry((trigger.to_owned(), fires)).or_default() += 1;
        if condition.reads_clock() || matches!(verdict, Verdict::Broken(_)) {
            self.look_in(LOOK_AGAIN);
        }
        let once_per = match verdict {
            Verdict::Quiet => {
                return destinations.iter().for_each(|to| self.outbox.end(&condition.key(trigger, "", to), to));
            }
            // What is on record stays, or an outage of the repository would end in a repeat.
            Verdict::Broken(problem) => return self.complain(format!("trigger.{trigger}: {problem}")),
            Verdict::Fires(once_per) => once_per,
        };
        // An Event is over as soon as it is heard.
        let goes_on_record = facts.event.is_null() || !once_per.is_empty();
        for to in destinations {
            let key = condition.key(trigger, &once_per, to);
            self.outbox.firing.extend(facts.event.is_null().then(|| key.clone()));
            if !self.outbox.is_due(&key, to, Timestamp::now()) {
                continue;
            }
            match self.compute(facts, |scope| Message::render(scope, trigger, &condition.send, to)).await {
                Ok(message) => {
                    let letter = Letter { key, trigger: trigger.to_owned(), message, goes_on_record };
                    if let Some(dropped) = self.outbox.post(letter, to, Timestamp::now()) {
                        self.give_up(&dropped.trigger, to, "too many notifications are waiting");
                    }
                }
                Err(problem) => {
                    self.outbox.rest(&key, Timestamp::now());
                    self.shared.count_delivery(trigger, &to.service, false);
                    self.give_up(trigger, to, &problem);
                }
            }
        }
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

/// A condition that somebody has subscribed to.
struct Watched<'a> {
    trigger: &'a str,
    condition: &'a Condition,
    destinations: &'a BTreeSet<Destination>,
}

/// Those that read `event` are for Events, and the others for versions of the app.
fn conditions<'a>(subscriptions: &'a Subscriptions, settings: &'a Settings, is_for_event: bool) -> Vec<Watched<'a>> {
    let all = subscriptions.by_trigger.iter().flat_map(|(trigger, destinations)| {
        let conditions = settings.triggers.get(trigger).into_iter().flat_map(|trigger| &trigger.conditions);
        conditions.map(move |condition| Watched { trigger, condition, destinations })
    });
    all.filter(|watched| watched.condition.when.reads_event == is_for_event).collect()
}

fn typed(kind: &str, mut object: Value) -> Value {
    object.map_at_mut(&[]).extend([("apiVersion".into(), names::API_VERSION.into()), ("kind".into(), kind.into())]);
    object
}

/// Between the end of an operation and the next comparison, sync status and health are from before it.
fn awaits_comparison(app: &Value) -> bool {
    let time = |path: &[&str]| app.text_at(path).parse::<Timestamp>().ok();
    time(&["status", "operationState", "finishedAt"]) > time(&["status", "reconciledAt"])
        && matches!(app.text_at(&["status", "operationState", "phase"]), "Succeeded" | "Failed" | "Error")
}
