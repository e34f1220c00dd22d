//! A repository as one set of credentials sees it. Whatever is remembered about a repository hangs off a [`Remote`],
//! so a project with other credentials, or none, learns nothing from it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use prometheus_client::metrics::histogram::Histogram;
use serde::{Deserialize, Serialize};
use trueup_model::{Access, Confidential, Credentials, RepoUrl, Source, Transport};
use trueup_model::{normalise_repo_url, without_credentials};

use crate::error::{Result, SourceError};
use crate::shared::Shared;
use crate::{git, github_app, helm, oci};

/// Argo CD's.
const GIT_BUCKETS: [f64; 8] = [0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 20.0];

/// Equal for all the spellings of one repository's URL. Shows no credentials.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RepoId(Arc<str>);

impl RepoId {
    pub fn of(source: &Source) -> Self {
        Self::of_url(&source.repo_url)
    }

    pub(crate) fn of_url(url: &str) -> Self {
        Self(normalise_repo_url(&without_credentials(url)).into())
    }
}

impl fmt::Display for RepoId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// All that decides what a repository answers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    pub url: RepoUrl,
    pub access: Access,
    /// PEM certificates to trust for the URL's host.
    pub certificates: Option<Arc<str>>,
    /// Empty unless the URL is SSH.
    pub known_hosts: Arc<str>,
}

impl Route {
    pub(crate) fn new(text: &str, mut access: Access, credentials: &Credentials) -> Result<Self> {
        let invalid = |problem| SourceError::InvalidUrl { url: without_credentials(text), problem };
        let mut url = RepoUrl::parse(text).map_err(invalid)?;
        // A project's patterns and a template's prefix would see one path, and the server another.
        let path = percent_decode_str(url.path.split('?').next().unwrap_or_default()).decode_utf8_lossy();
        if path.split(['/', '\\']).any(|step| step == "..") {
            return Err(invalid("its path has a .. in it"));
        }
        if let Some(problem) = access.problem {
            return Err(SourceError::Credentials { repo: without_credentials(text), problem });
        }
        if let Some(login) = url.login.take() {
            let (username, password) = login.expose().split_once(':').unwrap_or((login.expose(), ""));
            let [username, password] = [username, password].map(|part| percent_decode_str(part).decode_utf8_lossy());
            if username.contains(char::is_control) || password.contains(char::is_control) {
                return Err(invalid("it holds a control character"));
            }
            // A lone user name, as in Azure DevOps' URLs, must not displace a Secret.
            if !password.is_empty() || !access.has_credentials() {
                access.username = Some(Confidential::new(username));
                access.password = Some(Confidential::new(password));
            }
        }
        let known_hosts = if url.transport == Transport::Ssh { credentials.known_hosts().clone() } else { "".into() };
        Ok(Self { certificates: credentials.certificates(&url.host).cloned(), known_hosts, url, access })
    }

    /// The way to a URL that this repository refers to. Credentials go along only to the same server.
    pub(crate) fn onwards(&self, url: &str, credentials: &Credentials) -> Result<Self> {
        let own = &self.access;
        let anonymous = Access {
            proxy: own.proxy.clone(),
            no_proxy: own.no_proxy.clone(),
            enable_lfs: own.enable_lfs,
            depth: own.depth,
            // A server never learns an SSH key.
            ssh_key: own.ssh_key.clone(),
            ..Access::default()
        };
        let is_same_server = RepoUrl::parse(url).is_ok_and(|url| url.origin().eq_ignore_ascii_case(&self.url.origin()));
        Self::new(url, if is_same_server { own.clone() } else { anonymous }, credentials)
    }

    pub(crate) fn shown(&self) -> String {
        without_credentials(&self.url.address)
    }

    pub(crate) fn unreadable(&self, problem: impl fmt::Display) -> SourceError {
        SourceError::Unreadable { repo: self.shown(), problem: problem.to_string() }
    }

    pub(crate) fn bad_credentials(&self, problem: impl fmt::Display) -> SourceError {
        SourceError::Credentials { repo: self.shown(), problem: problem.to_string() }
    }

    pub(crate) fn not_found(&self, what: impl Into<String>) -> SourceError {
        SourceError::NotFound { repo: self.shown(), what: what.into() }
    }

    pub(crate) fn denied(&self, detail: &str) -> SourceError {
        let cause = if self.access.has_credentials() {
            "the server refused the password, token or key"
        } else {
            "the server asks for credentials, and no repository Secret of this project has any for it"
        };
        SourceError::Denied { repo: self.shown(), cause: format!("{cause} ({detail})") }
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &Confidential> {
        [&self.access.password, &self.access.bearer_token, &self.access.proxy].into_iter().flatten()
    }
}

/// For text from a server or a program, which may repeat what it was sent.
pub(crate) fn scrub<'a>(text: &str, secrets: impl IntoIterator<Item = &'a Confidential>) -> String {
    let secrets = secrets.into_iter().map(Confidential::expose).filter(|secret| !secret.is_empty());
    secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "++++++++"))
}

/// How many requests of one kind a repository was sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestCount {
    pub repo: RepoId,
    /// `ls-remote`, `fetch`, `index`, `chart` or `oci`.
    pub kind: &'static str,
    pub count: u64,
}

pub(crate) struct Remote {
    /// Stands for the remote in cache keys; never used twice.
    pub serial: u64,
    pub id: RepoId,
    pub route: Route,
    pub requests: Mutex<BTreeMap<&'static str, u64>>,
    /// One for all the remotes of a repository, as it tells nothing of what is in it.
    pub git_times: Arc<Mutex<BTreeMap<&'static str, Histogram>>>,
    pub app_token: Shared<github_app::Token>,
    pub git: git::Known,
    pub helm: helm::Known,
    pub oci: oci::Known,
}

impl Remote {
    pub(crate) fn new(serial: u64, route: Route) -> Self {
        Self {
            serial,
            id: RepoId::of_url(&route.url.address),
            route,
            requests: Mutex::default(),
            git_times: Arc::default(),
            app_token: Shared::default(),
            git: git::Known::default(),
            helm: helm::Known::default(),
            oci: oci::Known::default(),
        }
    }

    pub(crate) fn time_git(&self, kind: &'static str, took: Duration) {
        self.git_times.lock().entry(kind).or_insert_with(|| Histogram::new(GIT_BUCKETS)).observe(took.as_secs_f64());
    }

    pub(crate) fn count(&self, kind: &'static str) {
        *self.requests.lock().entry(kind).or_default() += 1;
    }
}
