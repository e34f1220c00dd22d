//! Inputs whose value takes I/O to learn. Apps share each answer until a request wants a fresher one.

use std::{num::NonZero, time::Instant};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use lru::LruCache;
use parking_lot::Mutex;
use trueup_model::Source;
use trueup_source::{ChartArchive, Dependency, program};

use crate::{
    error::{Failure, Result},
    helm::Requirement,
    key::Key,
    pipeline::Run,
    plugin,
};

const REMEMBERED: NonZero<usize> = NonZero::new(16_384).expect("it is not zero");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Probe {
    /// The installed program of this name.
    Program(String),
    /// The plugin, if any, that claims the app's directory.
    Discovery,
    /// The chart that a version or a range selects.
    Chart(Requirement),
    /// The content of a URL.
    Download(String),
    /// The commit at a revision of a repository that a tool fetches by itself.
    Commit { repository: String, revision: String },
    /// Something that cannot be checked, and so counts as changed whenever it is asked again.
    Unknown,
}

pub(crate) struct Answers(Mutex<LruCache<Key, (Instant, String)>>);

impl Default for Answers {
    fn default() -> Self {
        let mut answers = LruCache::unbounded();
        answers.resize(REMEMBERED);
        Self(Mutex::new(answers))
    }
}

impl Answers {
    /// The answer, if it was asked for at or after `since`.
    pub(crate) fn get(&self, question: Key, since: Option<Instant>) -> Option<String> {
        self.0.lock().get(&question).filter(|(asked, _)| Some(*asked) >= since).map(|(_, answer)| answer.clone())
    }

    pub(crate) fn put(&self, question: Key, asked: Instant, answer: String) {
        self.0.lock().put(question, (asked, answer));
    }
}

impl Run<'_> {
    /// Makes the output depend on the answer.
    pub(crate) async fn depend_on(&self, probe: Probe) -> Result<String> {
        let answer = self.ask(&probe).await?;
        self.job.note_probe(probe, answer.clone());
        Ok(answer)
    }

    pub(crate) async fn ask(&self, probe: &Probe) -> Result<String> {
        // A plugin's verdict depends on nothing but the question.
        let since = (self.request.hard || *probe != Probe::Discovery).then(|| self.fresh_since());
        let question = self.question(probe);
        if let Some(answer) = self.shared.answers.get(question, since) {
            return Ok(answer);
        }
        let asked = Instant::now();
        let answer = Box::pin(self.find_out(probe)).await?;
        self.shared.answers.put(question, asked, answer.clone());
        Ok(answer)
    }

    fn question(&self, probe: &Probe) -> Key {
        let job = &self.job;
        let discovery =
            (*probe == Probe::Discovery).then(|| (job.snapshot.id(), job.unnoted_environment(), job.plugins()));
        Key::of(&(probe, self.project(), discovery))
    }

    async fn find_out(&self, probe: &Probe) -> Result<String> {
        let sources = &self.shared.sources;
        let changed = || format!("{:?}", Instant::now());
        Ok(match probe {
            Probe::Program(name) => installed(name).unwrap_or_default(),
            Probe::Discovery => plugin::discover(self, &self.job.unnoted_environment()).await?.unwrap_or_default(),
            Probe::Chart(requirement) => self.fetch_chart(requirement).await?.id.to_string(),
            // The tool may have ways in that we lack, so it is the one to say that these cannot be reached.
            Probe::Download(url) => sources.download(url).await.map_or_else(|_| changed(), |bytes| checksum(&bytes)),
            Probe::Commit { repository, revision } => {
                let source = Source { repo_url: repository.clone(), ..Source::default() };
                let resolved = sources.resolve(&source, revision, self.project(), self.fresh_since()).await;
                resolved.map_or_else(|_| changed(), |resolved| resolved.revision().to_owned())
            }
            Probe::Unknown => changed(),
        })
    }

    /// A chart from a repository. Even an exact version may be published again.
    pub(crate) async fn chart(&self, requirement: &Requirement) -> Result<ChartArchive> {
        self.job.note_outside();
        let asked = Instant::now();
        let archive = self.fetch_chart(requirement).await?;
        self.learn(Probe::Chart(requirement.clone()), asked, archive.id.to_string());
        Ok(archive)
    }

    pub(crate) async fn download(&self, url: &str) -> Result<Bytes> {
        let asked = Instant::now();
        let bytes = self.shared.sources.download(url).await?;
        self.learn(Probe::Download(url.to_owned()), asked, checksum(&bytes));
        Ok(bytes)
    }

    fn learn(&self, probe: Probe, asked: Instant, answer: String) {
        self.shared.answers.put(self.question(&probe), asked, answer.clone());
        self.job.note_probe(probe, answer);
    }

    async fn fetch_chart(&self, Requirement { name, version, repository }: &Requirement) -> Result<ChartArchive> {
        let (project, permitted) = (self.project(), self.request.permits_source);
        let pass_credentials = self.job.source.helm.as_ref().is_some_and(|helm| helm.pass_credentials);
        let wanted = Dependency { repository, name, version, project, permitted, pass_credentials };
        let archive = self.shared.sources.dependency(wanted, self.fresh_since()).await;
        archive.map_err(|error| Failure::from(error).within(format_args!("dependency {name}")))
    }
}

fn checksum(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// Tells one build of a program from another without the cost of running it.
fn installed(name: &str) -> Option<String> {
    let file = program::locate(name)?.metadata().ok()?;
    Some(format!("{} {:?}", file.len(), file.modified().ok()?))
}
