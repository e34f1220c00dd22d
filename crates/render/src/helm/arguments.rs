//! The command line of `helm template`, but for its values. Each value is joined to its flag, so none can be a flag.

use trueup_model::Helm;

use crate::{
    error::{Failure, Result},
    job::Job,
    variables::Variable,
};

pub(super) fn of(job: &Job, options: &Helm) -> Result<Vec<String>> {
    let release = if options.release_name.is_empty() { job.app_name() } else { &options.release_name };
    // Helm runs the name as a template, and there it allows the functions that it keeps from charts.
    if release.contains("{{") && ["env", "getHostByName"].iter().any(|function| release.contains(function)) {
        return Err(Failure::content("helm.releaseName may not read the environment or look up hosts"));
    }
    let namespace = if options.namespace.is_empty() { job.variable(Variable::Namespace) } else { &options.namespace };
    let kube_version = job.capabilities().kube_version(&options.kube_version)?;
    let api_versions = job.capabilities().api_versions(&options.api_versions);

    let mut arguments = vec!["template".to_owned(), ".".to_owned()];
    let named = [("name-template", release), ("namespace", namespace), ("kube-version", kube_version)];
    let named = named.into_iter().chain(api_versions.iter().map(|version| ("api-versions", version.as_str())));
    arguments.extend(named.filter(|(_, value)| !value.is_empty()).map(|(flag, value)| format!("--{flag}={value}")));

    let switches = [
        ("--include-crds", !options.skip_crds),
        ("--skip-schema-validation", options.skip_schema_validation),
        ("--skip-tests", options.skip_tests),
    ];
    arguments.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned()));
    Ok(arguments)
}
