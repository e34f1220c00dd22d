//! One look at a version of the app, or at an Event: judges the conditions, and puts what is due into the outbox.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;
use trueup_model::names;
use trueup_object::{ObjectExt, json};
use trueup_store::StoredApp;

use super::{LOOK_AGAIN, News, Worker};
use crate::{
    event, lookup,
    message::Message,
    outbox::Letter,
    record::{ANNOTATION, Record},
    scope::{Facts, Scope},
    settings::Settings,
    subscriptions::{Destination, Subscriptions},
    trigger::{Condition, Verdict},
};

const MAX_QUESTIONS: usize = 8;

impl Worker {
    pub(super) async fn look(&mut self, News { app, event }: News) {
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
