//! What is wrong with an app's spec whatever its project.

use trueup_model::{AppSpec, Source};

use crate::Refusal;

pub fn validate_spec(spec: &AppSpec) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let mut refuse = |field: String, problem| refusals.push(Refusal::Spec { field, problem });
    if spec.source_hydrator.is_some() {
        refuse("spec.sourceHydrator".to_owned(), "is not supported; use spec.source with the hydrated branch");
    } else if spec.all_sources().is_empty() {
        refuse("spec.source".to_owned(), "or spec.sources is required");
    }
    let several = spec.has_multiple_sources();
    for (index, source) in spec.all_sources().iter().enumerate() {
        if let Some((field, problem)) = source_problem(source, several) {
            refuse(
                if several { format!("spec.sources[{index}].{field}") } else { format!("spec.source.{field}") },
                problem,
            );
        }
    }
    match (spec.destination.server.is_empty(), spec.destination.name.is_empty()) {
        (true, true) => refuse("spec.destination".to_owned(), "needs a server or a name"),
        (false, false) => refuse("spec.destination".to_owned(), "can't have both name and server defined"),
        _ => {}
    }
    refusals
}

fn source_problem(source: &Source, several: bool) -> Option<(&'static str, &'static str)> {
    let renders = !source.path.is_empty() || !source.chart.is_empty();
    if source.repo_url.is_empty() {
        Some(("repoURL", "is required"))
    } else if !renders && !several {
        Some(("path", "or chart is required (the repository's root is \".\")"))
    } else if !renders && source.ref_name.is_empty() {
        Some(("path", "or chart or ref is required (the repository's root is \".\")"))
    } else if !source.chart.is_empty() && source.target_revision.is_empty() {
        Some(("targetRevision", "is required if the manifest source is a Helm chart"))
    } else {
        None
    }
}
