//! What a caller says about the app to render.

use std::{sync::Arc, time::Instant};

use trueup_model::{Project, Source, SourceType};
use trueup_source::Snapshot;

use crate::{
    Patience,
    error::{Failure, Result},
    key::Key,
};

/// The caller has checked that the project permits `sources`.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub name: &'a str,
    /// The name, after `namespace_` for an app outside the control plane's namespace.
    pub instance_name: &'a str,
    pub project: &'a Arc<Project>,
    /// Whether the project permits a repository, so that a chart's dependency may use its credentials.
    pub permits_source: &'a (dyn Fn(&str) -> bool + Sync),
    /// The destination's.
    pub namespace: &'a str,
    pub sources: &'a [Source],
    /// By index. One that is missing or empty is the source's `targetRevision`.
    pub revisions: &'a [String],
    pub capabilities: &'a Arc<Capabilities>,
    /// What was learnt from a remote host before this moment is asked again.
    pub fresh_since: Instant,
    /// Render even if the cache has the answer.
    pub hard: bool,
    pub last_sync: Option<LastSync<'a>>,
    pub patience: Option<&'a Patience>,
}

/// Files that stand in for a source's own: a working tree, or a commit with a change on trial.
#[derive(Clone, Debug)]
pub struct Files {
    /// What the tools and the result are told.
    pub revision: String,
    pub snapshot: Snapshot,
}

/// The last successful sync, against which objects that vanish by accident are noticed.
#[derive(Clone, Copy, Debug)]
pub struct LastSync<'a> {
    pub sources: &'a [Source],
    pub revisions: &'a [String],
    /// By index, as the status has them. May be empty.
    pub source_types: &'a [SourceType],
}

/// What charts and plugins are told about the destination cluster.
#[derive(Debug, PartialEq, Eq)]
pub struct Capabilities {
    kube_version: String,
    api_versions: Vec<String>,
    key: Key,
}

impl Capabilities {
    /// `api_versions` holds both forms: `apps/v1` and `apps/v1/Deployment`.
    pub fn new(kube_version: &str, mut api_versions: Vec<String>) -> Self {
        api_versions.sort_unstable();
        api_versions.dedup();
        Self { key: Key::of(&(kube_version, &api_versions)), kube_version: kube_version.to_owned(), api_versions }
    }

    pub(crate) fn key(&self) -> Key {
        self.key
    }

    /// The version that the source states, or else the cluster's, as bare numbers.
    pub(crate) fn kube_version<'a>(&'a self, stated: &'a str) -> Result<&'a str> {
        let version = if stated.is_empty() { &self.kube_version } else { stated };
        bare_version(version)
            .ok_or_else(|| Failure::content(format_args!("kubeVersion {version:?} is not a version such as 1.34.0")))
    }

    pub(crate) fn api_versions<'a>(&'a self, stated: &'a [String]) -> &'a [String] {
        if stated.is_empty() { &self.api_versions } else { stated }
    }
}

fn bare_version(version: &str) -> Option<&str> {
    let rest = version.trim().trim_start_matches('v');
    let numbers = rest.split(|next: char| !next.is_ascii_digit() && next != '.').next()?.trim_end_matches('.');
    let is_valid = numbers.contains('.') && !numbers.split('.').any(str::is_empty);
    (is_valid || version.is_empty()).then_some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_loses_its_prefix_and_vendor_suffix() {
        let cases = [
            ("v1.34.3", Some("1.34.3")),
            ("v1.30.11-eks-bcf3d70", Some("1.30.11")),
            ("1.29+", Some("1.29")),
            ("", Some("")),
            ("1", None),
            ("1..2", None),
            ("latest", None),
        ];
        for (version, expected) in cases {
            assert_eq!(bare_version(version), expected, "{version}");
        }
    }
}
