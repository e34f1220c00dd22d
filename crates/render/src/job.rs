//! One source of one app at one revision. Whatever is read through a job is noted as an input.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use trueup_model::{Project, Settings, Source, settings::RenderSettings};
use trueup_source::{Entry, Snapshot};

use crate::{
    Capabilities, Request,
    detect::{self, Markers},
    error::{Failure, Result},
    input::{Input, Tree},
    key::{Key, Material},
    paths,
    plugin::Sockets,
    probe::Probe,
    references::Reference,
    variables::{self, Environment, VARIABLES, Variable},
};

pub(crate) struct Job {
    /// As in the spec, before any `.argocd-source` file.
    pub(crate) source: Source,
    /// The app's directory within `snapshot`.
    pub(crate) directory: String,
    /// What is read from it directly must be covered by an input that has been noted.
    pub(crate) snapshot: Snapshot,
    revision: String,
    references: Vec<Reference>,
    has_other_sources: bool,
    name: String,
    instance_name: String,
    namespace: String,
    project: Arc<Project>,
    capabilities: Arc<Capabilities>,
    settings: Arc<Settings>,
    sockets: OnceLock<Sockets>,
    notes: Mutex<Notes>,
}

#[derive(Clone, Default)]
pub(crate) struct Notes {
    pub(crate) inputs: BTreeSet<Input>,
    pub(crate) probes: Vec<(Probe, String)>,
    /// The output may also depend on something that cannot be checked, so it has a time to live.
    pub(crate) expires: bool,
}

/// A source's files at one revision.
pub(crate) struct Checkout<'a> {
    pub(crate) source: &'a Source,
    pub(crate) revision: &'a str,
    pub(crate) snapshot: Snapshot,
    pub(crate) references: Vec<Reference>,
}

impl Job {
    pub(crate) fn new(request: &Request<'_>, checkout: Checkout<'_>, settings: Arc<Settings>) -> Result<Self> {
        let Checkout { source, revision, snapshot, references } = checkout;
        Ok(Self {
            directory: app_directory(source, &snapshot)?,
            source: source.normalised(),
            snapshot,
            revision: revision.to_owned(),
            references,
            has_other_sources: request.sources.len() > 1,
            name: request.name.to_owned(),
            instance_name: request.instance_name.to_owned(),
            namespace: request.namespace.to_owned(),
            project: request.project.clone(),
            capabilities: request.capabilities.clone(),
            settings,
            sockets: OnceLock::new(),
            notes: Mutex::default(),
        })
    }

    /// The settings are part of every recipe.
    pub(crate) fn settings(&self) -> &RenderSettings {
        &self.settings.render
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.settings.source.exec_timeout
    }

    pub(crate) fn notes(&self) -> Notes {
        self.notes.lock().clone()
    }

    /// False if it was noted before.
    pub(crate) fn note(&self, input: Input) -> bool {
        self.notes.lock().inputs.insert(input)
    }

    pub(crate) fn note_probe(&self, probe: Probe, answer: String) {
        self.notes.lock().probes.push((probe, answer));
    }

    /// Says that the render may fetch things, with the project's credentials, which could change unseen.
    pub(crate) fn note_outside(&self) {
        self.note(Input::Project);
        self.notes.lock().expires = true;
    }

    /// What is at `path`. The output depends on all of it, and on whatever its symlinks lead to.
    pub(crate) fn content(&self, tree: &Tree, path: &str) -> Result<Option<Entry>> {
        let snapshot = self.tree(tree)?;
        let mut pending = vec![path.to_owned()];
        while let Some(next) = pending.pop() {
            if self.note(Input::Content(tree.clone(), next.as_str().into())) {
                pending.extend(snapshot.symlinks_under(&next));
            }
        }
        Ok(snapshot.entry(path)?)
    }

    /// None if no file is there. Blocks.
    pub(crate) fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let file = self.content(&Tree::Own, path)?.filter(|entry| entry.is_file());
        Ok(file.map(|_| self.snapshot.read(path)).transpose()?)
    }

    /// The path without symlinks, if a directory is there.
    pub(crate) fn real_directory(&self, path: &str) -> Result<Option<String>> {
        self.note(Input::Directory(path.into()));
        real_directory(&self.snapshot, path)
    }

    pub(crate) fn glob(&self, tree: &Tree, pattern: &str) -> Result<Vec<String>> {
        self.note(Input::Glob(tree.clone(), pattern.into()));
        glob(self.tree(tree)?, pattern)
    }

    pub(crate) fn tree(&self, tree: &Tree) -> Result<&Snapshot> {
        let Tree::Reference(name) = tree else { return Ok(&self.snapshot) };
        self.find_reference(name).ok_or_else(|| no_such_reference(name))?.snapshot.as_ref().map_err(Failure::clone)
    }

    /// None if `$name` is a variable. Among several sources an unknown one is refused: expanded to nothing, a misspelt
    /// ref would name a file in the wrong repository.
    pub(crate) fn reference(&self, name: &str) -> Result<Option<&Reference>> {
        self.note(Input::Reference(name.into()));
        match self.find_reference(name) {
            None if self.has_other_sources && !name.trim_start_matches('{').starts_with("ARGOCD_APP_") => {
                Err(no_such_reference(name))
            }
            found => Ok(found),
        }
    }

    fn find_reference(&self, name: &str) -> Option<&Reference> {
        self.references.iter().find(|reference| reference.name == name)
    }

    /// The path of the `.argocd-source` file for this app alone, if there is one.
    pub(crate) fn own_overrides(&self) -> Option<String> {
        self.note(Input::OwnOverrides);
        self.find_own_overrides()
    }

    fn find_own_overrides(&self) -> Option<String> {
        let path = paths::child(&self.directory, &detect::overrides_of(&self.instance_name));
        self.snapshot.entry(&path).ok().flatten().map(|_| path)
    }

    pub(crate) fn app_name(&self) -> &str {
        self.note(Input::AppName);
        &self.name
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        self.note(Input::Capabilities);
        &self.capabilities
    }

    pub(crate) fn plugins(&self) -> &Sockets {
        self.note(Input::Plugins);
        self.sockets()
    }

    fn sockets(&self) -> &Sockets {
        self.sockets.get_or_init(|| Sockets::list(&self.settings().plugin_sockets))
    }

    pub(crate) fn variable(&self, variable: Variable) -> &str {
        self.note(Input::Variable(variable));
        self.value_of(variable)
    }

    pub(crate) fn expand(&self, text: &str) -> String {
        let known = |name: &str| VARIABLES.iter().find(|(known, _)| *known == name);
        variables::expand(text, |name| known(name).map(|(_, variable)| self.variable(*variable)))
    }

    /// The whole build environment, the revision included: the output then depends on every commit.
    pub(crate) fn environment(&self) -> Environment {
        VARIABLES.map(|(name, variable)| (name.to_owned(), self.variable(variable).to_owned())).into()
    }

    /// For a probe, whose answer is the input.
    pub(crate) fn unnoted_environment(&self) -> Environment {
        VARIABLES.map(|(name, variable)| (name.to_owned(), self.value_of(variable).to_owned())).into()
    }

    fn value_of(&self, variable: Variable) -> &str {
        let short = |length: usize| self.revision.get(..length).unwrap_or(&self.revision);
        match variable {
            Variable::Name => &self.instance_name,
            Variable::Namespace => &self.namespace,
            Variable::ProjectName => &self.project.metadata.name,
            Variable::Revision => &self.revision,
            Variable::RevisionShort => short(7),
            Variable::RevisionShort8 => short(8),
            Variable::RepoUrl => &self.source.repo_url,
            Variable::Path => &self.source.path,
            Variable::TargetRevision => &self.source.target_revision,
        }
    }

    /// The first level of the cache: what is known of a render before any file is read.
    pub(crate) fn recipe(&self, settings: Key) -> Key {
        let Source { repo_url, path, chart, helm, kustomize, directory, plugin, .. } = &self.source;
        Key::of(&(settings, repo_url, path, chart, helm, kustomize, directory, plugin))
    }

    /// The second level: the recipe with the values that these inputs have now.
    pub(crate) fn key<'a>(&self, recipe: Key, inputs: impl IntoIterator<Item = &'a Input>) -> Key {
        let mut material = Material::default();
        material.add(recipe);
        for input in inputs {
            material.add(input);
            self.add_value(input, &mut material);
        }
        material.key()
    }

    fn add_value(&self, input: &Input, material: &mut Material) {
        match input {
            // Kustomize judges a file by where it really is, so that counts too.
            Input::Content(tree, path) => material.add(self.tree(tree).ok().and_then(|snapshot| {
                Some((snapshot.entry(path).ok()?.map(|entry| entry.id), snapshot.real_path(path).ok()?))
            })),
            Input::Directory(path) => material.add(real_directory(&self.snapshot, path).ok()),
            Input::Files => {
                let listing = self.snapshot.list(&self.directory).unwrap_or_default();
                let files = listing.iter().filter(|(_, entry)| !entry.is_dir());
                material.add(files.map(|(name, entry)| (name, entry.id, entry.is_file())).collect::<Vec<_>>());
            }
            Input::Glob(tree, pattern) => material.add(self.tree(tree).and_then(|tree| glob(tree, pattern)).ok()),
            Input::Markers => material.add(Markers::of(self)),
            Input::OwnOverrides => material.add(self.find_own_overrides()),
            Input::Reference(name) => {
                material.add(self.has_other_sources);
                material.add(self.find_reference(name).map(|it| (it.snapshot.is_ok(), &it.rivals)));
            }
            Input::Variable(variable) => material.add(self.value_of(*variable)),
            Input::AppName => material.add(&self.name),
            Input::Capabilities => material.add(self.capabilities.key()),
            Input::Project => material.add((&self.project.metadata.name, &self.project.spec.source_repos)),
            Input::Plugins => material.add(self.sockets()),
        }
    }
}

fn no_such_reference(name: &str) -> Failure {
    Failure::content(format_args!("no source has ref: {name}"))
}

fn app_directory(source: &Source, snapshot: &Snapshot) -> Result<String> {
    let path = if source.chart.is_empty() { source.path.as_str() } else { "" };
    let refuse = |problem| Err(Failure::content(format_args!("{path}: the app's path {problem}")));
    if path.starts_with('/') {
        return refuse("is absolute; it must be relative to the repository");
    }
    let directory = paths::join("", path)?;
    match snapshot.entry(&directory)? {
        Some(entry) if entry.is_dir() => Ok(directory),
        Some(_) => refuse("is not a directory"),
        None => refuse("does not exist"),
    }
}

fn real_directory(snapshot: &Snapshot, path: &str) -> Result<Option<String>> {
    let is_directory = snapshot.entry(path)?.is_some_and(|entry| entry.is_dir());
    Ok(if is_directory { snapshot.real_path(path)? } else { None })
}

fn glob(snapshot: &Snapshot, pattern: &str) -> Result<Vec<String>> {
    paths::glob(pattern, |directory| {
        let listing = snapshot.list(directory).unwrap_or_default();
        listing.into_iter().map(|(name, entry)| (name, entry.is_dir())).collect()
    })
}
