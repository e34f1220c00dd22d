//! Which tool renders a source, and with which options once the `.argocd-source` files have had their say.

use serde_json::Value;
use trueup_model::{Source, SourceType, settings::RenderSettings};
use trueup_object::{json, yaml};

use crate::{
    error::{Failure, Result},
    input::Input,
    job::Job,
    kustomize::KUSTOMIZATIONS,
    paths,
};

const SHARED_OVERRIDES: &str = ".argocd-source.yaml";

pub(crate) fn overrides_of(instance_name: &str) -> String {
    format!(".argocd-source-{instance_name}.yaml")
}

/// The job's source with the overrides applied. Only its tool blocks are of use: a file cannot move a source. Blocks.
pub(crate) fn options(job: &Job) -> Result<Source> {
    let mut source = job.source.clone();
    for path in [paths::child(&job.directory, SHARED_OVERRIDES)].into_iter().chain(job.own_overrides()) {
        if let Some(patch) = first_document(job, &path)? {
            source = patched(&source, &patch).map_err(|failure| failure.within(&path))?;
        }
    }
    Ok(source)
}

/// None if the file is absent or empty. Blocks.
pub(crate) fn first_document(job: &Job, path: &str) -> Result<Option<Value>> {
    let Some(bytes) = job.read(path)? else { return Ok(None) };
    let first = yaml::text(&bytes).and_then(|text| yaml::documents(&text).next().transpose());
    let first = first.map_err(|error| Failure::content(format_args!("{path}:{}: {}", error.line, error.problem)))?;
    Ok(first.map(|document| document.value))
}

fn patched(source: &Source, patch: &Value) -> Result<Source> {
    let mut merged = json::to_value(source);
    json_patch::merge(&mut merged, patch);
    yaml::drop_null_fields(&mut merged, &["valuesObject"]);
    serde_path_to_error::deserialize(merged).map_err(Failure::content)
}

/// The tool whose block the source has. One that is turned off leaves a plain directory.
pub(crate) fn stated_type(source: &Source, settings: &RenderSettings) -> Result<Option<SourceType>> {
    let blocks = [
        (SourceType::Kustomize, source.kustomize.is_some(), settings.kustomize_enabled),
        (SourceType::Helm, source.helm.is_some(), settings.helm_enabled),
        (SourceType::Directory, source.directory.is_some(), true),
        (SourceType::Plugin, source.plugin.is_some(), true),
    ];
    match blocks.into_iter().filter(|(_, is_stated, _)| *is_stated).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [(tool, _, enabled)] => Ok(Some(if enabled { tool } else { SourceType::Directory })),
        ref several => {
            let names: Vec<_> = several.iter().map(|(tool, ..)| tool.as_str()).collect();
            Err(Failure::content(format_args!("multiple application sources defined: {}", names.join(", "))))
        }
    }
}

/// The files in the app's directory that select a tool.
#[derive(Hash)]
pub(crate) struct Markers {
    kustomization: bool,
    chart: bool,
}

impl Markers {
    pub(crate) fn of(job: &Job) -> Self {
        let listing = job.snapshot.list(&job.directory).unwrap_or_default();
        let names = || listing.iter().filter(|(_, entry)| !entry.is_dir()).map(|(name, _)| name.as_str());
        Self {
            kustomization: names().any(|name| KUSTOMIZATIONS.contains(&name)),
            chart: names().any(|name| name.ends_with("Chart.yaml")),
        }
    }
}

pub(crate) fn marked_type(job: &Job) -> SourceType {
    job.note(Input::Markers);
    match (Markers::of(job), job.settings()) {
        (Markers { kustomization: true, .. }, RenderSettings { kustomize_enabled: true, .. }) => SourceType::Kustomize,
        (Markers { chart: true, .. }, RenderSettings { helm_enabled: true, .. }) => SourceType::Helm,
        _ => SourceType::Directory,
    }
}
