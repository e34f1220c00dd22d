//! A push, and the sources that it concerns.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use trueup_model::{RepoUrl, Source, Transport};
use trueup_version::Constraint;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Push {
    /// Host and path, which all of a repository's URLs share.
    places: BTreeSet<String>,
    /// The branches and tags that moved, by their short names.
    names: BTreeSet<String>,
    moves_head: bool,
}

impl Push {
    /// Where the host does not name the default branch, any push may have moved it.
    pub(super) fn to_git(
        urls: impl IntoIterator<Item = String>,
        refs: impl IntoIterator<Item = String>,
        default_branch: Option<String>,
    ) -> Option<Self> {
        let places: BTreeSet<_> = urls.into_iter().filter_map(|url| git_place(&url)).collect();
        let names: BTreeSet<_> = refs.into_iter().map(|name| short(&name).to_owned()).collect();
        let moves_head = default_branch.is_none_or(|branch| names.contains(short(&branch)));
        (!places.is_empty() && !names.is_empty()).then_some(Self { places, names, moves_head })
    }

    pub(super) fn to_registry(repository: &str, tag: &str) -> Self {
        let names = [tag.to_owned(), tag.replace('_', "+")].into();
        Self { places: [registry_place(repository)].into(), names, moves_head: false }
    }

    pub(super) fn size(&self) -> usize {
        self.places.len() + self.names.len()
    }

    /// Whether the source may now resolve to something else.
    pub fn matches(&self, source: &Source) -> bool {
        let place = match (source.repo_url.starts_with("oci://"), source.chart.as_str()) {
            (true, _) => Some(registry_place(&source.repo_url)),
            (false, "") => git_place(&source.repo_url),
            (false, chart) => Some(registry_place(&format!("{}/{chart}", source.repo_url.trim_end_matches('/')))),
        };
        place.is_some_and(|place| self.places.contains(&place)) && self.moves(source)
    }

    /// Whether the repository lies in an organization, group or project of this name, on whichever host.
    pub fn is_under(&self, owner: &str) -> bool {
        let owner = format!("/{}/", owner.to_lowercase());
        self.places.iter().any(|place| place.contains(&owner))
    }

    pub fn moves_default_branch(&self) -> bool {
        self.moves_head
    }

    fn moves(&self, source: &Source) -> bool {
        let revision = short(&source.target_revision);
        if matches!(revision, "" | "HEAD") {
            return self.moves_head;
        }
        let range = Constraint::parse(revision);
        let mut versions = self.names.iter().filter_map(|name| name.strip_prefix(&source.tag_prefix));
        self.names.contains(revision) || range.is_some_and(|range| versions.any(|version| range.allows(version)))
    }
}

fn short(name: &str) -> &str {
    ["refs/heads/", "refs/tags/", "refs/"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

/// Leaves out what differs between a repository's web, HTTP and SSH addresses.
pub(crate) fn git_place(url: &str) -> Option<String> {
    let url = RepoUrl::parse(url).ok().filter(|url| url.transport != Transport::Oci)?;
    let host = ["ssh.", "altssh."].iter().find_map(|prefix| url.host.strip_prefix(prefix)).unwrap_or(&url.host);
    let path = percent_decode_str(&url.path).decode_utf8_lossy().to_lowercase();
    let path = path.strip_suffix(".git").unwrap_or(&path);
    // An organization on Azure DevOps answers under its older name too.
    let on_azure = match (host, host.strip_suffix(".visualstudio.com")) {
        ("dev.azure.com", _) | (_, Some("vs-ssh")) => path.trim_start_matches("v3/").to_owned(),
        (_, Some(organization)) => format!("{organization}/{}", path.trim_start_matches("defaultcollection/")),
        _ => return Some(format!("{host}/{path}")),
    };
    Some(format!("dev.azure.com/{}", on_azure.replace("/_git/", "/")))
}

fn registry_place(url: &str) -> String {
    format!("oci://{}", url.trim_start_matches("oci://").trim_end_matches('/').to_lowercase())
}
