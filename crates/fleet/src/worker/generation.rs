//! Keeps a set's generated apps current, beside its passes. Each question is asked again at its own time.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use trueup_appset::{Answer, Answers, GenerateError, Generated, Question, applications, is_rolling, stage};
use trueup_engine::Engine;
use trueup_model::{Metadata, Settings, appset::SetSpec};
use trueup_object::{Digest, SmolStr};
use trueup_source::RepoId;

use super::{Pass, Worker, timing::Timing};
use crate::{
    Fleet, Inputs,
    ask::source_of,
    generate::{Inquiry, blocking},
    mailbox::{Doubt, Mailbox},
    validate::invalid_apps,
};

/// The apps that a set should have.
pub(super) struct Roster {
    /// The same value for as long as the generators give the same results.
    pub(super) apps: Arc<Apps>,
    pub(super) invalid: BTreeMap<String, String>,
    /// What the Git generators read, sorted.
    pub(super) commits: Vec<String>,
}

#[derive(Default)]
pub(super) struct Apps {
    pub(super) by_name: BTreeMap<SmolStr, Generated>,
    /// Those whose name another has taken.
    repeated: Vec<Generated>,
    elements: Digest,
}

struct Job {
    began: Instant,
    task: AbortOnDropHandle<Ended>,
}

type Outcome = Result<Arc<Roster>, GenerateError>;
type Ended = (Inquiry, Outcome);

#[derive(Default)]
pub(super) struct Generation {
    /// Of the spec, and the settings. When they change, all that follows is void.
    subject: Option<(Digest, Arc<Settings>)>,
    /// Of the clusters, projects and credentials that the last job began under.
    circumstances: Option<Digest>,
    answers: Answers,
    timings: HashMap<Question, Timing>,
    job: Option<Job>,
    ended: Option<(Instant, Ended)>,
    last_began: Option<Instant>,
    last_apps: Option<Arc<Apps>>,
    pub(super) outcome: Option<Outcome>,
}

impl Generation {
    pub(super) fn is_running(&self) -> bool {
        self.job.is_some()
    }

    pub(super) fn has_run_since(&self, time: Instant) -> bool {
        self.last_began >= Some(time)
    }

    /// Never returns if no job runs.
    pub(super) async fn ended(&mut self) {
        let Some(job) = &mut self.job else { return std::future::pending().await };
        let failed = |error| (Inquiry::default(), Err(GenerateError::Generator(format!("generating failed: {error}"))));
        self.ended = Some((job.began, (&mut job.task).await.unwrap_or_else(failed)));
        self.job = None;
    }

    pub(super) fn start_if_due(&mut self, fleet: &Fleet, mailbox: &Mailbox, spec: &Arc<SetSpec>, pass: &mut Pass) {
        if self.job.is_some() {
            return;
        }
        let (is_asked_for, began) = (self.weigh(mailbox, pass), Instant::now());
        let is_due = |(question, timing): (&Question, &Timing)| {
            Some((question.clone(), timing.due.filter(|due| *due <= began)?.into_std()))
        };
        let fresh_since: HashMap<_, _> = self.timings.iter().filter_map(is_due).collect();
        if !is_asked_for && fresh_since.is_empty() {
            return pass.wake_by(self.timings.values().filter_map(|timing| timing.due).min());
        }
        let mut answers = self.answers.clone();
        answers.retain(|question, _| !fresh_since.contains_key(question));
        let mut inquiry = Inquiry { answers, fresh_since, ..Inquiry::default() };
        let inputs =
            Inputs { config: pass.config.clone(), fresh_since: began.into_std(), is_stored: true, ..fleet.inputs() };
        let (metadata, spec, last) = (pass.set.metadata.clone(), spec.clone(), self.last_apps.clone());
        let task = tokio::spawn(async move {
            let outcome = roster(&mut inquiry, metadata, spec, inputs, last).await;
            (inquiry, outcome)
        });
        self.job = Some(Job { began, task: AbortOnDropHandle::new(task) });
    }

    fn plan_questions(&mut self, inquiry: &Inquiry, began: Instant, engine: &Engine, settings: &Settings) {
        let mut before = std::mem::take(&mut self.timings);
        for (question, answer) in &inquiry.answers {
            let timing = match (before.remove(question), inquiry.fresh_since.get(question)) {
                (Some(unasked), None) => unasked,
                (old, since) => {
                    let mut timing = Timing::after(question, since.map_or(began, |it| (*it).into()), engine, settings);
                    if answer.is_err() {
                        timing.fail(old.map_or(0, |old| old.failures), inquiry.retry_after.get(question).copied());
                    }
                    timing
                }
            };
            self.timings.insert(question.clone(), timing);
        }
    }

    /// Makes the questions due that news has put in doubt. Says whether a job is needed even if none is.
    fn weigh(&mut self, mailbox: &Mailbox, pass: &Pass) -> bool {
        let (doubts, now) = (std::mem::take(&mut *mailbox.doubts.lock()), Instant::now());
        let has_changed = self.circumstances.replace(pass.config.app_digest) != Some(pass.config.app_digest);
        for (question, timing) in &mut self.timings {
            if has_changed {
                timing.reconsider(question, now);
            }
            doubts
                .iter()
                .filter(|it| it.0.concerns(question))
                .for_each(|(doubt, since)| timing.doubt(doubt, *since, now));
        }
        has_changed || doubts.iter().any(|(doubt, _)| matches!(doubt, Doubt::All))
    }
}

impl Worker {
    /// Says whether a job has ended.
    pub(super) fn take_in_generation(&mut self, pass: &Pass) -> bool {
        let (spec, settings) = (pass.set.spec_digest, &pass.config.settings);
        if self.generation.subject.as_ref().is_none_or(|old| old.0 != spec || old.1.sets != settings.sets) {
            self.generation = Generation { subject: Some((spec, settings.clone())), ..Generation::default() };
            self.members.doubt_all();
        }
        let Some((began, (inquiry, outcome))) = self.generation.ended.take() else { return false };
        self.share_commits(&inquiry, pass);
        let generation = &mut self.generation;
        generation.plan_questions(&inquiry, began, &self.fleet.0.engine, settings);
        let last_error = generation.outcome.as_ref().and_then(|last| last.as_ref().err());
        match &outcome {
            Ok(roster) => generation.last_apps = Some(roster.apps.clone()),
            Err(error) if last_error == Some(error) => {}
            Err(error) => tracing::warn!(%error, "cannot generate the set's Applications"),
        }
        (generation.answers, generation.outcome, generation.last_began) = (inquiry.answers, Some(outcome), Some(began));
        true
    }

    /// One view of a repository: what a generator has seen by itself, the set's apps see too.
    fn share_commits(&self, inquiry: &Inquiry, pass: &Pass) {
        let Generation { answers, timings, .. } = &self.generation;
        for (question, since) in &inquiry.fresh_since {
            let (Question::Git(git), since) = (question, Instant::from_std(*since)) else { continue };
            let [old, new] = [answers, &inquiry.answers].map(|answers| answers.get(question).and_then(revision));
            let apps_look_too = timings.get(question).and_then(|timing| timing.shared).is_some_and(|at| at <= since);
            if new.is_some() && old != new && !apps_look_too {
                self.fleet.0.engine.look_again(&self.members.following(&pass.set, &RepoId::of(&source_of(git))), since);
            }
        }
    }
}

fn revision(answer: &Result<Answer, String>) -> Option<&String> {
    if let Ok(Answer::Files { revision, .. }) = answer { Some(revision) } else { None }
}

async fn roster(
    inquiry: &mut Inquiry,
    set: Metadata,
    spec: Arc<SetSpec>,
    inputs: Inputs,
    last: Option<Arc<Apps>>,
) -> Outcome {
    let elements = inquiry.elements(&set, &spec, &inputs).await?;
    let mut commits: Vec<_> = inquiry.answers.values().filter_map(revision).cloned().collect();
    commits.sort();
    commits.dedup();
    let fill = move || {
        let digest = Digest::of(&elements);
        let apps = match last.filter(|last| last.elements == digest) {
            Some(same) => same,
            None => {
                let mut apps = Apps { elements: digest, ..Apps::default() };
                for mut app in applications(&set.namespace, &spec, &elements, Timestamp::now())? {
                    if is_rolling(&spec, &inputs.config.settings.sets) {
                        stage(&mut app);
                    }
                    apps.repeated.extend(apps.by_name.insert(app.metadata.name.as_str().into(), app));
                }
                Arc::new(apps)
            }
        };
        let invalid = invalid_apps(apps.by_name.values().chain(&apps.repeated), &inputs.config);
        Ok(Arc::new(Roster { apps, invalid, commits }))
    };
    blocking(fill).await?
}
