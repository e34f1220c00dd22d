//! Follows declarations from parents to children until they settle.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream};
use trueup_object::Digest;

use super::{
    Preview, PreviewError,
    case::{Case, Subject},
    report::{AppChange, Outcome, SetChange},
};
use crate::declarations::{Kind, MAX_DEPTH};

const MAX_CASES: usize = 100_000;
/// Apps that declare ever more apps must not keep the renderer. The API drops the whole call a minute later.
const MAX_MINUTES: u64 = 8;
/// The renderer bounds the tools, and serves the controller too.
const AT_ONCE: usize = 8;

/// With the digest of the case that it is the outcome of.
type Done = BTreeMap<Subject, (Digest, Outcome)>;

pub(super) async fn run(preview: &Preview<'_>, seeds: &BTreeMap<Subject, Case>) -> Result<Vec<Outcome>, PreviewError> {
    let mut done = Done::new();
    for round in 0..=MAX_DEPTH {
        let cases = reachable(seeds, &done);
        if cases.len() > MAX_CASES {
            return Err(PreviewError::TooLarge(MAX_CASES));
        }
        done.retain(|subject, _| cases.contains_key(subject));
        let is_due = |(subject, case): &(Subject, Case)| done.get(subject).is_none_or(|(of, _)| *of != case.digest());
        let mut due: Vec<_> = cases.into_iter().filter(is_due).collect();
        let Some(first) = due.first().map(|(subject, _)| subject.kind) else { break };
        if round == MAX_DEPTH {
            let problem = format!("apps nest deeper than {MAX_DEPTH} levels here, or keep redeclaring each other");
            due.iter_mut().for_each(|(_, case)| case.problem = Some(problem.clone()));
        } else {
            due.retain(|(subject, _)| subject.kind == first);
        }
        let looks: Vec<_> = due.iter().map(|(subject, case)| preview.look_into(subject, case).boxed()).collect();
        let outcomes: Vec<_> = stream::iter(looks).buffered(AT_ONCE).collect().await;
        for ((subject, case), outcome) in due.into_iter().zip(outcomes) {
            record(&mut done, subject, &case, outcome);
        }
    }
    Ok(done.into_values().map(|(_, outcome)| outcome).collect())
}

/// An app that manages itself keeps its new declaration, even if it then no longer declares itself.
fn record(done: &mut Done, subject: Subject, case: &Case, mut outcome: Outcome) {
    let own = |outcome: &Outcome| outcome.children.iter().find(|(child, _)| *child == subject).cloned();
    if own(&outcome).is_none() {
        outcome.children.extend(done.get(&subject).and_then(|(_, earlier)| own(earlier)));
    }
    done.insert(subject, (case.digest(), outcome));
}

/// The seeds and all that they lead to. What a parent declares replaces what is live.
fn reachable(seeds: &BTreeMap<Subject, Case>, done: &Done) -> BTreeMap<Subject, Case> {
    let (mut declared, mut seen) = (BTreeMap::<Subject, Case>::new(), BTreeSet::new());
    let mut pending: Vec<_> = seeds.keys().collect();
    while let Some(parent) = pending.pop() {
        let Some((_, outcome)) = done.get(parent).filter(|_| seen.insert(parent)) else { continue };
        for (child, case) in &outcome.children {
            let joined = declared.remove(child).map_or_else(|| case.clone(), |other| other.join(case.clone()));
            declared.insert(child.clone(), joined);
            pending.push(child);
        }
    }
    let mut all = seeds.clone();
    all.append(&mut declared);
    all
}

impl Preview<'_> {
    async fn look_into(&self, Subject { kind, key }: &Subject, case: &Case) -> Outcome {
        // A thousand renders from the cache wait for nothing, and would keep the thread from the controller.
        tokio::task::yield_now().await;
        match (kind, case.problem.clone()) {
            (Kind::App, None) if self.inputs.fresh_since.elapsed() > Duration::from_secs(MAX_MINUTES * 60) => {
                let problem = format!("the preview has reached its limit of {MAX_MINUTES} minutes");
                AppChange::of(self.name(key), case).failed(problem)
            }
            (Kind::App, None) => self.app(key, case).await,
            (Kind::Set, None) => self.set(key, case).await,
            (Kind::App, Some(problem)) => AppChange::of(self.name(key), case).failed(problem),
            (Kind::Set, Some(problem)) => SetChange::failed(self.name(key), problem),
        }
    }
}
