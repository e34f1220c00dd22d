//! Every file that a build can read. Where that cannot be known, it is the whole repository.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::Value;
use trueup_object::{ObjectExt, yaml};

use super::{KUSTOMIZATIONS, find_kustomization, remote};
use crate::{
    detect::first_document,
    error::{Cause, Failure, Result},
    input::Tree,
    job::Job,
    paths,
    probe::Probe,
};

#[derive(Default)]
pub(super) struct Closure {
    files: BTreeSet<String>,
    /// The real paths of the kustomizations' directories.
    directories: BTreeSet<String>,
    pub(super) is_whole: bool,
    pub(super) has_charts: bool,
    has_remotes: bool,
    pub(super) probes: Vec<Probe>,
    /// The first kustomization that is not YAML, which Kustomize's message would not place.
    pub(super) unreadable: Option<String>,
}

impl Closure {
    /// `edited` stands in for the app's own kustomization.
    pub(super) fn of(job: &Job, edited: Option<&Value>) -> Result<Self> {
        let mut walk = Walk { job, closure: Self::default(), pending: Vec::new() };
        walk.directory(&job.directory)?;
        let mut stand_in = edited;
        while let Some(directory) = walk.pending.pop() {
            walk.kustomization(&directory, stand_in.take())?;
        }
        if walk.closure.is_whole {
            job.content(&Tree::Own, "")?;
        }
        Ok(walk.closure)
    }

    pub(super) fn may_fetch(&self) -> bool {
        self.has_remotes || self.is_whole
    }

    /// Blocks.
    pub(super) fn copy_to(&self, job: &Job, root: &Path) -> Result<()> {
        let files = if self.is_whole { vec![""] } else { self.files.iter().map(String::as_str).collect() };
        job.snapshot.copy_to(&files, root)?;
        // One without a kustomization must be there too, for Kustomize to say what it lacks.
        Ok(self.directories.iter().try_for_each(|real| fs::create_dir_all(root.join(real)))?)
    }
}

struct Walk<'a> {
    job: &'a Job,
    closure: Closure,
    /// Real paths of directories whose kustomization has not been read.
    pending: Vec<String>,
}

impl Walk<'_> {
    /// False if no directory is there.
    fn directory(&mut self, path: &str) -> Result<bool> {
        let Some(real) = self.job.real_directory(path)? else { return Ok(false) };
        // Copying the kustomization by this name copies the links that lead to it.
        self.closure.files.extend(KUSTOMIZATIONS.map(|name| paths::child(path, name)));
        if self.closure.directories.insert(real.clone()) {
            self.pending.push(real);
        }
        Ok(true)
    }

    fn kustomization(&mut self, directory: &str, stand_in: Option<&Value>) -> Result<()> {
        let Some(path) = find_kustomization(self.job, directory)? else { return Ok(()) };
        let read = match stand_in {
            Some(kustomization) => Ok(Some(kustomization.clone())),
            None => first_document(self.job, &path),
        };
        match read {
            Ok(Some(Value::Object(fields))) => {
                let mut fields = fields.iter();
                fields.try_for_each(|(name, value)| self.field(directory, name, value)).map_err(|it| it.within(&path))
            }
            Ok(_) => Ok(()),
            Err(Failure { message, cause: Cause::Content }) => {
                self.closure.unreadable.get_or_insert(message);
                self.closure.is_whole = true;
                Ok(())
            }
            Err(failure) => Err(failure),
        }
    }

    /// Kustomize reads the names of fields without regard to case.
    fn field(&mut self, directory: &str, name: &str, value: &Value) -> Result<()> {
        let items = as_list(value);
        match name.to_ascii_lowercase().as_str() {
            "resources" | "bases" | "components" => texts(value).try_for_each(|entry| self.resource(directory, entry)),
            "crds" | "configurations" | "patchesstrategicmerge" => self.files(directory, value),
            "patches" | "patchesjson6902" | "replacements" | "openapi" | "configmapgenerator" | "secretgenerator" => {
                items.iter().try_for_each(|item| self.configuration(directory, item))
            }
            "generators" | "transformers" | "validators" => texts(value).try_for_each(|it| self.plugin(directory, it)),
            "helmcharts" => items.iter().try_for_each(|chart| self.chart(directory, chart)),
            "helmglobals" => self.files(directory, get(value, "chartHome")),
            "apiversion" | "kind" | "metadata" | "nameprefix" | "namesuffix" | "namespace" | "commonlabels"
            | "labels" | "commonannotations" | "images" | "imagetags" | "replicas" | "vars" | "sortoptions"
            | "generatoroptions" | "buildmetadata" => Ok(()),
            _ => {
                self.closure.is_whole = true;
                Ok(())
            }
        }
    }

    fn resource(&mut self, directory: &str, entry: &str) -> Result<()> {
        if remote::is_remote(entry) || !self.directory(&within(directory, entry)?)? {
            self.file(directory, entry)?;
        }
        Ok(())
    }

    fn files(&mut self, directory: &str, entries: &Value) -> Result<()> {
        texts(entries).filter(|entry| !is_inline(entry)).try_for_each(|entry| self.file(directory, entry))
    }

    fn file(&mut self, directory: &str, entry: &str) -> Result<()> {
        if remote::is_remote(entry) {
            self.add_remote(remote::probe(entry));
        } else if !entry.is_empty() {
            let path = within(directory, entry)?;
            self.job.content(&Tree::Own, &path)?;
            self.closure.files.insert(path);
        }
        Ok(())
    }

    fn add_remote(&mut self, probe: Option<Probe>) {
        self.closure.has_remotes = true;
        self.closure.probes.extend(probe);
    }

    /// The settings of a patch, a generator or any other built-in plugin.
    fn configuration(&mut self, directory: &str, settings: &Value) -> Result<()> {
        // Old versions take a patch's path in place of its settings.
        self.files(directory, settings)?;
        for name in ["path", "paths", "env", "envs", "targetFilePath"] {
            self.files(directory, get(settings, name))?;
        }
        for entry in texts(get(settings, "files")) {
            self.file(directory, entry.split_once('=').map_or(entry, |(_, path)| path))?;
        }
        let mut replacements = get(settings, "replacements").as_array().into_iter().flatten();
        replacements.try_for_each(|replacement| self.files(directory, get(replacement, "path")))
    }

    fn plugin(&mut self, directory: &str, entry: &str) -> Result<()> {
        let text = if is_inline(entry) {
            Some(entry.as_bytes().to_vec())
        } else {
            self.resource(directory, entry)?;
            if remote::is_remote(entry) { None } else { self.job.read(&within(directory, entry)?)? }
        };
        let is_known = |settings: &Value| settings.api_version() == "builtin" && !settings.kind().starts_with("Helm");
        match text.and_then(|text| yaml::read(&text).ok()) {
            Some(documents) if documents.iter().all(|document| is_known(&document.value)) => {
                documents.iter().try_for_each(|document| self.configuration(directory, &document.value))
            }
            _ => {
                self.closure.is_whole = true;
                Ok(())
            }
        }
    }

    fn chart(&mut self, directory: &str, chart: &Value) -> Result<()> {
        self.closure.has_charts = true;
        // Kustomize hands both to Helm as they are, where a flag would be obeyed and a path followed.
        for name in ["name", "releaseName"].into_iter().flat_map(|field| texts(get(chart, field))) {
            if name.starts_with('-') {
                return Err(Failure::content(format_args!("helmCharts: the name {name:?} starts with a dash")));
            }
            paths::join(&paths::child(directory, "charts"), name)?;
        }
        // Helm runs it with all its functions, and Kustomize's environment may hold the repository's credentials.
        if texts(get(chart, "nameTemplate")).any(|it| it.contains("{{") && it.contains("env")) {
            return Err(Failure::content("helmCharts: a nameTemplate may not read the environment"));
        }
        self.file(directory, "charts")?;
        self.files(directory, get(chart, "valuesFile"))?;
        self.files(directory, get(chart, "additionalValuesFiles"))?;
        if texts(get(chart, "repo")).any(|repository| !repository.is_empty()) {
            let is_exact = texts(get(chart, "version")).any(remote::is_exact_version);
            self.add_remote((!is_exact).then_some(Probe::Unknown));
        }
        Ok(())
    }
}

/// An absolute path would be read from this machine.
fn within(directory: &str, entry: &str) -> Result<String> {
    if entry.starts_with('/') { Err(paths::outside(entry)) } else { paths::join(directory, entry) }
}

fn is_inline(entry: &str) -> bool {
    entry.contains('\n') || entry.starts_with('{')
}

fn get<'a>(map: &'a Value, name: &str) -> &'a Value {
    let mut fields = map.as_object().into_iter().flatten();
    fields.rfind(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
}

/// A string, or the strings of a list.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    as_list(value).iter().filter_map(Value::as_str)
}

/// Anything but a list counts as a list of one.
fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
