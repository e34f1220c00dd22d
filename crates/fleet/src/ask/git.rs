//! The files of a Git generator, from the same listings and snapshots as the apps' own.

use std::{sync::Arc, time::Instant};

use trueup_appset::{Answer, Files, GitQuestion};
use trueup_engine::project_rules;
use trueup_model::{Project, Source};
use trueup_source::Snapshot;

use super::Asking;

const LARGEST_FILE: u64 = 10 << 20;

struct Tree(Snapshot);

impl Files for Tree {
    fn list(&self, directory: &str) -> Result<Vec<(String, bool)>, String> {
        let entries = self.0.list(directory).map_err(|error| error.to_string())?;
        Ok(entries.into_iter().map(|(name, entry)| (name, entry.is_dir())).collect())
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, String> {
        if self.0.size(path).map_err(|error| error.to_string())? > LARGEST_FILE {
            return Err(format!("it is larger than {} MiB", LARGEST_FILE >> 20));
        }
        self.0.read(path).map_err(|error| error.to_string())
    }
}

pub(crate) fn source_of(git: &GitQuestion) -> Source {
    Source { repo_url: git.repo_url.clone(), target_revision: git.revision.clone(), ..Source::default() }
}

impl Asking<'_> {
    pub(super) async fn git(&self, git: &GitQuestion, fresh_since: Instant) -> Result<Answer, String> {
        let project = self.project()?;
        if self.inputs.control.is_some() && !self.inputs.is_stored {
            let project =
                project.ok_or("a set with a templated project can read Git only once it is in the cluster")?;
            let unusable = |problem: String| format!("project '{}' cannot be used: {problem}", project.metadata.name);
            let permitted = project_rules(project, &self.inputs.config).map_err(unusable)?;
            permitted.check_source(&git.repo_url).map_err(|refusal| refusal.to_string())?;
        }
        if let Some(snapshot) = self.inputs.stand_in.as_ref().and_then(|supply| supply(&git.repo_url, &git.revision)) {
            return Ok(Answer::Files { revision: git.revision.clone(), files: Arc::new(Tree(snapshot)) });
        }
        let (sources, name) = (&self.inputs.sources, project.map_or("", |project| &project.metadata.name));
        let fetch = async {
            let resolved = sources.resolve(&source_of(git), &git.revision, name, fresh_since).await?;
            if let Some(project) = project {
                sources.verify(&resolved, project).await?;
            }
            let files = Arc::new(Tree(sources.snapshot(&resolved).await?));
            Ok(Answer::Files { revision: resolved.revision().to_owned(), files })
        };
        fetch.await.map_err(|error: trueup_source::SourceError| error.to_string())
    }

    /// It lends its credentials and demands its signatures. None if it differs from app to app.
    fn project(&self) -> Result<Option<&Project>, String> {
        let name = self.spec.template.spec.project_name();
        match self.inputs.config.projects.get(name) {
            _ if name.contains("{{") => Ok(None),
            Some(Ok(project)) => Ok(Some(project)),
            Some(Err(problem)) => Err(format!("project '{name}' cannot be used: {problem}")),
            None if self.inputs.control.is_none() => Ok(None),
            None => Err(format!("the template's project {name} does not exist")),
        }
    }
}
