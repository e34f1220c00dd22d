//! Generates a set's apps: expands, answers what that asks, and expands again. Nothing is written.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use trueup_appset::{Answers, Elements, Facts, GenerateError, Generated, KnownCluster, Question, applications, expand};
use trueup_model::{Metadata, appset::SetSpec};
use trueup_store::Config;

use crate::{Inputs, ask::Asking};

const QUESTIONS_AT_ONCE: usize = 8;

pub async fn generate(metadata: &Metadata, spec: &SetSpec, inputs: &Inputs) -> Result<Vec<Generated>, GenerateError> {
    let spec = Arc::new(spec.clone());
    let elements = Inquiry::default().elements(metadata, &spec, inputs).await?;
    let namespace = metadata.namespace.clone();
    blocking(move || applications(&namespace, &spec, &elements, Timestamp::now())).await?
}

/// The questions of one generation. It may begin with answers that are still good.
#[derive(Default)]
pub(crate) struct Inquiry {
    pub(crate) answers: Answers,
    /// For a question that has its own, in place of [`Inputs::fresh_since`].
    pub(crate) fresh_since: HashMap<Question, Instant>,
    /// What a host that limits our rate has asked for.
    pub(crate) retry_after: HashMap<Question, Duration>,
}

impl Inquiry {
    /// Afterwards `answers` holds what this generation rests on, and no more.
    pub(crate) async fn elements(
        &mut self,
        metadata: &Metadata,
        spec: &Arc<SetSpec>,
        inputs: &Inputs,
    ) -> Result<Elements, GenerateError> {
        let (asking, clusters) = (&Asking { metadata, spec, inputs }, Arc::new(known_clusters(&inputs.config)));
        loop {
            let (spec, answers) = (spec.clone(), self.answers.clone());
            let (clusters, settings) = (clusters.clone(), inputs.config.settings.clone());
            let expansion = blocking(move || {
                expand(
                    &spec,
                    &Facts { answers: &answers, clusters: &clusters, settings: &settings.sets, now: Timestamp::now() },
                )
            });
            let expansion = expansion.await?;
            if let Some(outcome) = expansion.outcome {
                // An error hides the questions after it, whose answers need not be asked for again.
                self.answers.retain(|question, answer| {
                    (outcome.is_err() && answer.is_ok()) || expansion.questions.contains(question)
                });
                return outcome;
            }
            let open = expansion.questions.into_iter().filter(|question| !self.answers.contains_key(question));
            let since =
                |question: Question| (self.fresh_since.get(&question).copied().unwrap_or(inputs.fresh_since), question);
            let open: Vec<_> = open.map(since).collect();
            let ask =
                |(since, question): (Instant, Question)| async move { (asking.ask(&question, since).await, question) };
            let answered: Vec<_> = stream::iter(open).map(ask).buffer_unordered(QUESTIONS_AT_ONCE).collect().await;
            for (answer, question) in answered {
                let wait = answer.as_ref().err().and_then(|refusal| refusal.retry_after);
                self.retry_after.extend(wait.map(|wait| (question.clone(), wait)));
                self.answers.insert(question, answer.map_err(|refusal| refusal.message));
            }
        }
    }
}

/// Templates and files can take long, and must not hold up a heal.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, GenerateError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| GenerateError::Generator(format!("generating failed: {error}")))
}

fn known_clusters(config: &Config) -> Vec<KnownCluster> {
    let known = config.cluster_secrets.iter().map(|(metadata, data)| KnownCluster {
        name: data.text("name").to_owned(),
        server: data.text("server").to_owned(),
        project: data.text("project").to_owned(),
        metadata: metadata.clone(),
    });
    known.collect()
}
