//! What it takes to reach and trust a repository, and the choice of it for a URL and a project.

mod access;
#[cfg(test)]
mod tests;
mod url;

use std::collections::HashMap;
use std::sync::Arc;

pub use access::{Access, Confidential, GitHubApp};

pub use self::url::{RepoUrl, Transport, normalise_repo_url, without_credentials};
use crate::{SecretData, StringMap};

/// The Secrets and ConfigMaps that credentials come from.
#[derive(Clone, Debug, Default)]
pub struct CredentialObjects {
    /// Secrets of type `repository`, with their names, sorted by name.
    pub repositories: Vec<(String, SecretData)>,
    /// Secrets of type `repo-creds`, with their names, sorted by name.
    pub templates: Vec<(String, SecretData)>,
    pub known_hosts: StringMap,
    pub tls_certs: StringMap,
    pub gpg_keys: StringMap,
}

/// One `repository` or `repo-creds` Secret.
#[derive(Clone, Debug)]
struct Registered {
    url: String,
    normalised: String,
    name: String,
    /// Empty if every project may use it.
    project: String,
    access: Access,
}

impl Registered {
    fn read((secret, data): &(String, SecretData)) -> Self {
        let text = |key| data.text(key).trim().to_owned();
        let (url, access) = (text("url"), Access::read(secret, data));
        Self { normalised: normalise_repo_url(&url), url, name: text("name"), project: text("project"), access }
    }

    /// `https://git.example.com` is a prefix of `https://git.example.com.evil.net` too, hence the check of the host.
    fn is_prefix_of(&self, normalised: &str) -> bool {
        let host = url::host_of(&self.normalised);
        !self.normalised.is_empty()
            && without_oci_scheme(normalised).starts_with(without_oci_scheme(&self.normalised))
            && (host.is_empty() || host == url::host_of(normalised))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Credentials {
    repositories: HashMap<String, Vec<Registered>>,
    templates: Vec<Registered>,
    known_hosts: Arc<str>,
    certificates: HashMap<String, Arc<str>>,
    gpg_keys: Arc<[String]>,
}

impl Credentials {
    pub fn new(objects: &CredentialObjects) -> Self {
        let mut repositories = HashMap::<_, Vec<_>>::new();
        for registered in objects.repositories.iter().map(Registered::read) {
            repositories.entry(lookup_key(&registered.normalised).to_owned()).or_default().push(registered);
        }
        let certificates = objects.tls_certs.iter().map(|(host, pem)| (host.to_lowercase(), pem.as_str().into()));
        Self {
            repositories,
            templates: objects.templates.iter().map(Registered::read).collect(),
            known_hosts: objects.known_hosts.get("ssh_known_hosts").map_or("", String::as_str).into(),
            certificates: certificates.collect(),
            gpg_keys: objects.gpg_keys.values().cloned().collect(),
        }
    }

    /// The project's own Secret for the URL, or else one without a project. If that holds no credentials, the
    /// template with the longest prefix fills it in.
    pub fn access(&self, url: &str, project: &str) -> Access {
        let normalised = normalise_repo_url(url);
        let own = self.repositories.get(lookup_key(&normalised)).into_iter().flatten();
        let own = best(own, project).map(|registered| registered.access.clone()).unwrap_or_default();
        match best(self.templates.iter().filter(|template| template.is_prefix_of(&normalised)), project) {
            Some(template) if !own.has_credentials() => own.completed_by(&template.access),
            _ => own,
        }
    }

    /// As [`Self::access`], but a chart's dependency in an OCI registry may also use the Secret of a path above it.
    pub fn dependency_access(&self, url: &str, project: &str) -> Access {
        let (access, normalised) = (self.access(url, project), normalise_repo_url(url));
        if access != Access::default() || !normalised.starts_with("oci://") {
            return access;
        }
        let above = self.repositories.values().flatten().filter(|registered| registered.is_prefix_of(&normalised));
        best(above, project).map_or(access, |registered| self.access(&registered.url, project))
    }

    /// The URL that a chart means by `@name`.
    pub fn url_named(&self, name: &str, project: &str) -> Option<&str> {
        let mut named: Vec<_> = self.repositories.values().flatten().filter(|it| it.name == name).collect();
        named.sort_by_key(|registered| &registered.url);
        best(named.into_iter(), project).map(|registered| registered.url.as_str())
    }

    pub fn known_hosts(&self) -> &Arc<str> {
        &self.known_hosts
    }

    /// The PEM certificates to trust for a host name.
    pub fn certificates(&self, host: &str) -> Option<&Arc<str>> {
        self.certificates.get(host)
    }

    /// Armoured public keys.
    pub fn gpg_keys(&self) -> &Arc<[String]> {
        &self.gpg_keys
    }
}

/// Of those that the project may use: the longest URL, then the project's own, then the first.
fn best<'a>(candidates: impl Iterator<Item = &'a Registered>, project: &str) -> Option<&'a Registered> {
    let usable = candidates.filter(|it| it.project.is_empty() || it.project == project);
    usable.min_by_key(|it| (std::cmp::Reverse(lookup_key(&it.normalised).len()), it.project.is_empty()))
}

/// An OCI chart repository is written with `oci://` in a chart's dependencies, and without it elsewhere.
fn without_oci_scheme(normalised: &str) -> &str {
    normalised.strip_prefix("oci://").unwrap_or(normalised)
}

fn lookup_key(normalised: &str) -> &str {
    without_oci_scheme(normalised).trim_end_matches('/')
}
