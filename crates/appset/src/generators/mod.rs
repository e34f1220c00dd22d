//! Runs a set's generators over the answers that are known so far.

mod clusters;
mod combine;
mod git;
mod list;
mod patterns;
mod remote;

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;
use trueup_model::{
    LabelSelector, StringMap,
    appset::{BasicGenerator, Generator, SetSpec, Template},
    settings::SetSettings,
};
use trueup_object::{ObjectExt, json};

use crate::{
    Answer, Answers, GenerateError, KnownCluster, Parameters, Question,
    parameters::{describe, flatten},
    text::Filler,
};

/// It also bounds the results of each generator, before its selector.
pub const MOST_APPS: usize = 100_000;

const SUPPORTED: &str =
    "list, clusters, git, matrix, merge, plugin, pullRequest, scmProvider and clusterDecisionResource";

pub struct Facts<'a> {
    pub answers: &'a Answers,
    pub clusters: &'a [KnownCluster],
    pub settings: &'a SetSettings,
    pub now: Timestamp,
}

pub struct Expansion {
    /// Every question that came up, answered or not.
    pub questions: HashSet<Question>,
    /// None until all of them have answers, which may raise further ones.
    pub outcome: Option<Result<Elements, GenerateError>>,
}

/// The results of each of a set's generators.
#[derive(Debug, Default, Hash)]
pub struct Elements(pub(crate) Vec<Batch>);

#[derive(Debug, Hash)]
pub(crate) struct Batch {
    /// Such as `generators[0].git`.
    pub(crate) place: String,
    pub(crate) template: Option<Box<Template>>,
    pub(crate) has_pull_requests: bool,
    pub(crate) results: Vec<Parameters>,
}

/// An error starts with the path from where it is returned to what failed.
type Results = Result<Vec<Parameters>, String>;

/// What one field of an entry in `generators` gave.
struct Output {
    kind: &'static str,
    template: Option<Box<Template>>,
    results: Vec<Parameters>,
}

struct Run<'a> {
    facts: &'a Facts<'a>,
    filler: Filler,
    questions: HashSet<Question>,
    is_complete: bool,
    /// How many matrices and merges are around the generator that runs.
    depth: usize,
    /// How many results a matrix may still have.
    room: usize,
}

pub fn expand(spec: &SetSpec, facts: &Facts<'_>) -> Expansion {
    let filler = match Filler::new(spec, facts.now) {
        Ok(filler) => filler,
        Err(problem) => {
            return Expansion { questions: HashSet::new(), outcome: Some(Err(GenerateError::Template(problem))) };
        }
    };
    let mut run = Run { facts, filler, questions: HashSet::new(), is_complete: true, depth: 0, room: MOST_APPS };
    let outcome = run.all(&spec.generators).map_err(GenerateError::Generator);
    // An error may come from an answer that is still missing.
    Expansion { outcome: run.is_complete.then_some(outcome), questions: run.questions }
}

/// Whether every app of the set stands for a pull request.
pub fn has_only_pull_requests(spec: &SetSpec) -> bool {
    !spec.generators.is_empty() && spec.generators.iter().all(has_pull_requests)
}

fn has_pull_requests(entry: &Generator) -> bool {
    any_within(&json::to_value(entry), &|kind, _| kind == "pullRequest")
}

/// Whether a generator at any depth passes a test of its kind and its fields.
fn any_within(entry: &Value, test: &dyn Fn(&str, &Value) -> bool) -> bool {
    entry.as_object().into_iter().flatten().any(|(kind, generator)| {
        test(kind, generator) || generator.list_at(&["generators"]).iter().any(|child| any_within(child, test))
    })
}

/// The parameters that are maps of strings in Argo CD, where `index` finds an empty string for a missing key.
pub(crate) fn text_maps(spec: &SetSpec) -> &'static [&'static str] {
    const ALL: &[&str] = &["metadata.labels", "metadata.annotations", "values"];
    let entries: Vec<_> = spec.generators.iter().map(json::to_value).collect();
    let any = |test: &dyn Fn(&str, &Value) -> bool| entries.iter().any(|entry| any_within(entry, test));
    let (has_clusters, has_values) = (any(&|kind, _| kind == "clusters"), any(&|_, it| it.get("values").is_some()));
    &ALL[if has_clusters { 0 } else { 2 }..if has_values { 3 } else { 2 }]
}

fn too_many() -> String {
    format!("the set would have more than {MOST_APPS} Applications, which is the limit")
}

impl Run<'_> {
    fn all(&mut self, entries: &[Generator]) -> Result<Elements, String> {
        let mut batches = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            for Output { kind, template, results } in
                self.entry(entry).map_err(|rest| format!("generators[{index}]{rest}"))?
            {
                let place = format!("generators[{index}].{kind}");
                self.room = self.room.checked_sub(results.len()).ok_or_else(|| format!("{place}: {}", too_many()))?;
                batches.push(Batch { place, template, has_pull_requests: has_pull_requests(entry), results });
            }
        }
        Ok(Elements(batches))
    }

    /// An entry usually has one generator, but all that it has count.
    fn entry(&mut self, Generator { basic, matrix, merge }: &Generator) -> Result<Vec<Output>, String> {
        let BasicGenerator {
            list,
            clusters,
            git,
            scm_provider,
            pull_request,
            cluster_decision_resource,
            plugin,
            selector,
        } = basic;
        let mut outputs = Vec::new();
        macro_rules! run {
            ($kind:literal, $generator:expr, $method:ident) => {
                if let Some(generator) = $generator {
                    let results = self.$method(generator).and_then(|results| select(selector.as_ref(), results));
                    let results = results.map_err(|problem| format!(".{}: {problem}", $kind))?;
                    outputs.push(Output { kind: $kind, template: generator.template.clone(), results });
                }
            };
        }
        run!("list", list, list);
        run!("clusters", clusters, clusters);
        run!("git", git, git);
        run!("scmProvider", scm_provider, repositories);
        run!("clusterDecisionResource", cluster_decision_resource, decisions);
        run!("pullRequest", pull_request, pull_requests);
        run!("matrix", matrix, matrix);
        run!("merge", merge, merge);
        run!("plugin", plugin, plugin);
        if outputs.is_empty() {
            return Err(format!(": it names no generator that trueup supports, which are {SUPPORTED}"));
        }
        Ok(outputs)
    }

    /// None if there is no answer yet.
    fn ask(&mut self, question: Question) -> Result<Option<Answer>, String> {
        let answer = self.facts.answers.get(&question).cloned();
        self.is_complete &= answer.is_some();
        self.questions.insert(question);
        answer.transpose()
    }

    fn with_values(&mut self, values: &StringMap, mut results: Vec<Parameters>) -> Results {
        for (index, result) in results.iter_mut().enumerate() {
            let added = self.filler.add_values(values, result);
            added.map_err(|problem| format!("element {index} ({}): {problem}", describe(result)))?;
        }
        Ok(results)
    }
}

fn select(selector: Option<&LabelSelector>, mut results: Vec<Parameters>) -> Results {
    if results.len() > MOST_APPS {
        return Err(too_many());
    }
    if let Some(selector) = selector {
        check_selector(selector)?;
        results.retain(|result| selector.matches(&flatten(result)) == Ok(true));
    }
    Ok(results)
}

/// A selector that Kubernetes would refuse must not pass for one that matches nothing.
fn check_selector(selector: &LabelSelector) -> Result<(), String> {
    for requirement in &selector.match_expressions {
        match (requirement.operator.as_str(), requirement.values.is_empty()) {
            ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
            (operator @ ("In" | "NotIn"), true) => return Err(format!("selector: {operator} needs values")),
            (operator @ ("Exists" | "DoesNotExist"), false) => {
                return Err(format!("selector: {operator} takes no values"));
            }
            (operator, _) => return Err(format!("selector: {operator:?} is not an operator")),
        }
    }
    Ok(())
}
