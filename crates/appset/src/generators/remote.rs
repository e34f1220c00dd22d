//! The generators whose results come from a server: pull requests, repositories, plugins and cluster decisions.

use serde_json::json;
use trueup_model::appset::{ClusterDecisionGenerator, PluginGenerator, PullRequestGenerator, ScmProviderGenerator};

use super::{MOST_APPS, Results, Run, too_many};
use crate::{
    Answer, Question,
    parameters::{flatten, from_strings},
};

/// The generator without what only shapes its results.
macro_rules! bare {
    ($generator:expr) => {{
        let mut bare = Box::new($generator.clone());
        (bare.values, bare.template) = Default::default();
        bare
    }};
}

impl Run<'_> {
    pub(super) fn pull_requests(&mut self, generator: &PullRequestGenerator) -> Results {
        let mut results = self.results(Question::PullRequests(bare!(generator)))?;
        if !self.filler.is_go() {
            results.iter_mut().for_each(|result| drop(result.remove("labels")));
        }
        self.with_values(&generator.values, results)
    }

    pub(super) fn repositories(&mut self, generator: &ScmProviderGenerator) -> Results {
        let results = self.results(Question::Repositories(bare!(generator)))?;
        self.with_values(&generator.values, results)
    }

    pub(super) fn plugin(&mut self, generator: &PluginGenerator) -> Results {
        let mut results = self.results(Question::Plugin(bare!(generator)))?;
        for result in &mut results {
            if !self.filler.is_go() {
                *result = from_strings(flatten(result));
            }
            result.insert("generator".into(), json!({"input": {"parameters": generator.input.parameters}}));
        }
        self.with_values(&generator.values, results)
    }

    /// Unlike any other generator's, its `values` are not filled.
    pub(super) fn decisions(&mut self, generator: &ClusterDecisionGenerator) -> Results {
        super::check_selector(&generator.label_selector)?;
        let mut results = self.results(Question::Decisions(bare!(generator)))?;
        results.iter_mut().for_each(|result| self.filler.put_values(generator.values.clone(), result));
        Ok(results)
    }

    fn results(&mut self, question: Question) -> Results {
        match self.ask(question)? {
            Some(Answer::Results(results)) if results.len() > MOST_APPS => Err(too_many()),
            Some(Answer::Results(results)) => Ok(results.to_vec()),
            Some(Answer::Files { .. }) => Err("the answer is not a list of results".into()),
            None => Ok(Vec::new()),
        }
    }
}
