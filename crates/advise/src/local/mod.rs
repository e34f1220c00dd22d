//! What Applications and ApplicationSets yield from a working tree, with no cluster.

mod tree;

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
    time::Instant,
};

use serde_json::Value;
pub use tree::WorkingTree;
use trueup_fleet::Inputs;
use trueup_model::{Metadata, Project, Settings, Source};
use trueup_object::{ObjectExt, mask};
use trueup_render::{Capabilities, Renderer, Request};
use trueup_source::{SourceKind, Sources, same_repository};
use trueup_store::{Config, StoredApp, StoredSet};

use crate::declarations::{Kind, MAX_DEPTH, generators};

pub struct Local {
    pub tree: WorkingTree,
    /// The repository that the tree is a checkout of. If none is given, its remotes and the declarations tell.
    pub repo: Option<String>,
    pub sources: Sources,
    pub renderer: Renderer,
    pub settings: Arc<Settings>,
    pub capabilities: Arc<Capabilities>,
    /// The control namespace.
    pub namespace: String,
    /// Whether to go on to what the resulting apps and sets yield.
    pub recursive: bool,
}

/// A failure of one app or set leaves the others' objects here.
#[derive(Default)]
pub struct Yield {
    /// Secrets are masked.
    pub objects: Vec<Value>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum LocalError {
    #[error("there is no Application or ApplicationSet in it")]
    NothingDeclared,
    #[error("it names several Git repositories and none is a remote of the working tree; say which it is with --repo")]
    SeveralRepositories,
}

impl Local {
    pub async fn render(&self, declarations: Vec<Value>) -> Result<Yield, LocalError> {
        let (declared, others): (Vec<_>, Vec<_>) = declarations.into_iter().partition(|it| Kind::of(it).is_some());
        if declared.is_empty() {
            return Err(LocalError::NothingDeclared);
        }
        let named: Vec<_> = declared.iter().flat_map(git_urls).collect();
        let own = self.repo.clone().map(|url| vec![url]).or_else(|| self.tree.addresses(&named));
        let own: Arc<[String]> = own.ok_or(LocalError::SeveralRepositories)?.into();
        self.sources.configure(self.settings.clone(), Arc::default());
        self.renderer.configure(self.settings.clone());

        let passed_over = others.iter().map(|other| format!("{} yields nothing, and is passed over", other.key()));
        let mut all = Yield { warnings: passed_over.collect(), ..Yield::default() };
        let (mut pending, mut seen) = (declared.into_iter().map(|it| (it, 0)).collect::<VecDeque<_>>(), HashSet::new());
        while let Some((mut object, depth)) = pending.pop_front() {
            if object.namespace().is_empty() {
                object.map_at_mut(&["metadata"]).insert("namespace".to_owned(), self.namespace.as_str().into());
            }
            if !seen.insert(object.key()) && depth > 0 {
                continue;
            }
            let found = match Kind::of(&object) {
                _ if depth > MAX_DEPTH => Err(format!("apps nest deeper than {MAX_DEPTH} levels here")),
                Some(Kind::Set) => self.set(&object, &own).await,
                _ => self.app(&object, &own).await,
            };
            let about = |message: &String| format!("{} {}: {message}", object.kind(), object.name());
            match found {
                Ok((objects, warnings)) => {
                    let children = objects.iter().filter(|child| self.recursive && Kind::of(child).is_some());
                    pending.extend(children.map(|child| (child.clone(), depth + 1)));
                    all.objects.extend(objects);
                    all.warnings.extend(warnings.iter().map(about));
                }
                Err(error) => all.errors.push(about(&error)),
            }
        }
        if all.objects.iter().any(ObjectExt::is_secret) {
            all.warnings.push("the values of Secrets are masked, so do not apply this output".to_owned());
        }
        all.objects.iter_mut().for_each(|it| mask::secrets(&mut [it], &self.settings.server.sensitive_annotations));
        Ok(all)
    }

    async fn app(&self, object: &Value, own: &[String]) -> Result<(Vec<Value>, Vec<String>), String> {
        let app = StoredApp::draft(object).ok_or("its metadata cannot be read")?;
        let spec = app.spec.clone()?;
        let sources: Vec<_> = spec.all_sources().iter().map(Source::normalised).collect();
        let is_here = |source: &Source| SourceKind::of(source) == SourceKind::Git && is_among(&source.repo_url, own);
        let files: Vec<_> = sources.iter().map(|source| is_here(source).then(|| self.tree.files.clone())).collect();
        let metadata = Metadata { name: spec.project_name().to_owned(), ..Metadata::default() };
        let request = Request {
            name: &app.key.name,
            instance_name: &app.key.instance_name(&self.namespace),
            project: &Arc::new(Project { metadata, ..Project::default() }),
            permits_source: &|_| true,
            namespace: &spec.destination.namespace,
            sources: &sources,
            revisions: &[],
            capabilities: &self.capabilities,
            fresh_since: Instant::now(),
            hard: false,
            last_sync: None,
            patience: None,
        };
        let rendered = self.renderer.render_files(&request, &files).await.map_err(|error| error.message)?;
        let objects = rendered.manifests().map(|manifest| manifest.body.to_value()).collect();
        Ok((objects, unsupported(&app.unknown_fields).chain(rendered.warnings).collect()))
    }

    async fn set(&self, object: &Value, own: &Arc<[String]>) -> Result<(Vec<Value>, Vec<String>), String> {
        let set = StoredSet::draft(object).ok_or("its metadata cannot be read")?;
        let (spec, own, snapshot) = (set.spec.clone()?, own.clone(), self.tree.files.snapshot.clone());
        let inputs = Inputs {
            config: Arc::new(Config { settings: self.settings.clone(), ..Config::default() }),
            stand_in: Some(Arc::new(move |url: &str, _: &str| is_among(url, &own).then(|| snapshot.clone()))),
            ..Inputs::offline(self.sources.clone())
        };
        let apps = trueup_fleet::generate(&set.metadata, &spec, &inputs).await.map_err(|error| error.to_string())?;
        let mut warnings: Vec<_> = unsupported(&set.unknown_fields).collect();
        if generators::has(&spec, "clusters") {
            warnings.push("with no cluster to ask, the clusters generator knows of in-cluster alone".to_owned());
        }
        Ok((apps.iter().map(|app| app.to_value()).collect(), warnings))
    }
}

fn is_among(url: &str, urls: &[String]) -> bool {
    urls.iter().any(|other| same_repository(url, other))
}

fn unsupported(fields: &[String]) -> impl Iterator<Item = String> {
    fields.iter().map(|field| format!("the field {field} is not supported"))
}

/// A set's template counts only if no generator reads a repository.
fn git_urls(object: &Value) -> Vec<String> {
    let (mut urls, spec) = match StoredSet::draft(object).filter(|_| Kind::of(object) == Some(Kind::Set)) {
        Some(StoredSet { spec: Ok(spec), .. }) => (generators::git_urls(&spec), Some(spec.template.spec.clone())),
        _ => (Vec::new(), StoredApp::draft(object).and_then(|app| app.spec.ok()).map(Arc::unwrap_or_clone)),
    };
    if let Some(spec) = spec.filter(|_| urls.is_empty()) {
        let git = spec.all_sources().iter().filter(|source| SourceKind::of(source) == SourceKind::Git);
        urls.extend(git.map(|source| source.repo_url.clone()));
    }
    urls.retain(|url| !generators::is_templated(url));
    urls
}
