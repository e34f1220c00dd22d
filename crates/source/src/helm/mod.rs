//! Charts, from a Helm repository or an OCI registry.

mod index;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::header::{ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED};
use http::{HeaderMap, Method, StatusCode};
pub(crate) use index::Release;
use index::{Index, IndexError};
use parking_lot::Mutex;
use trueup_model::Transport;
use trueup_version::{Constraint, parse_version};
use url::Url;

use crate::context::Context;
use crate::error::{Result, SourceError};
use crate::http::Download;
use crate::oci::Registry;
use crate::remote::{Remote, Route};
use crate::shared::Shared;

/// Helm loads no larger chart.
const MAX_ARCHIVE_BYTES: u64 = 100 << 20;

/// What is known of one remote's Helm repository.
#[derive(Default)]
pub(crate) struct Known {
    listing: Shared<Arc<Listing>>,
    /// Survives an outage, but not a refusal.
    last_good: Mutex<Option<Arc<Listing>>>,
}

pub(crate) struct Listing {
    index: Index,
    /// Headers that let the server answer "not modified".
    conditions: HeaderMap,
    chosen: Mutex<HashMap<(String, Wanted), Release>>,
}

impl Listing {
    pub(crate) fn catalogue(&self) -> Result<Vec<(String, Vec<String>)>> {
        let mut names: Vec<_> = self.index.names().collect();
        names.sort();
        let versions = |name: &String| {
            let releases = self.index.releases(name)?.unwrap_or_default();
            Ok((name.clone(), releases.into_iter().map(|release| release.version).collect()))
        };
        names.into_iter().map(versions).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Wanted {
    /// An Application's `targetRevision`, where `1.2` is one version.
    Revision(String),
    /// The `version` of a chart's dependency, where `1.2` is any `1.2.x`.
    Dependency(String),
}

impl Wanted {
    fn text(&self) -> &str {
        let (Self::Revision(text) | Self::Dependency(text)) = self;
        text
    }

    fn is_exact(&self) -> bool {
        parse_version(self.text()).is_some()
            && (matches!(self, Self::Revision(_)) || self.text().matches('.').count() >= 2)
    }

    /// As Helm chooses: the same spelling, or else the highest that fits, so that `1.0.0` finds `v1.0.0`.
    fn choose<'a>(&self, mut versions: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
        let range = Constraint::parse(if self.text().is_empty() { "*" } else { self.text() });
        versions.clone().find(|version| *version == self.text()).or_else(|| range?.highest(&mut versions))
    }
}

/// One published archive.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Chart {
    pub name: String,
    pub release: Release,
    /// Whether the repository's password goes to another server that the index names.
    pub pass_credentials: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Charts<'a> {
    pub context: &'a Context,
    pub remote: &'a Remote,
}

impl Charts<'_> {
    pub(crate) async fn find(self, chart: &str, wanted: Wanted, fresh_since: Instant) -> Result<Release> {
        match self.remote.route.url.transport {
            Transport::Http => self.find_in_index(chart, wanted, fresh_since).await,
            Transport::Oci => self.find_in_registry(chart, wanted, fresh_since).await,
            _ => {
                Err(SourceError::InvalidUrl { url: self.remote.route.shown(), problem: "charts come over HTTP or OCI" })
            }
        }
    }

    pub(crate) async fn archive(self, chart: &Chart) -> Result<Bytes> {
        let (route, release) = (&self.remote.route, &chart.release);
        if route.url.transport == Transport::Oci {
            let remote = self.registry_of(&chart.name)?;
            return Registry { context: self.context, remote: &remote }.chart(&release.digest, MAX_ARCHIVE_BYTES).await;
        }
        let what = format!("the archive of chart {} {}", chart.name, release.version);
        let url =
            self.url_of(&release.url).filter(|_| !release.url.is_empty()).ok_or_else(|| route.not_found(&what))?;
        // An index may point into a registry, as `oci://host/path:tag`.
        let in_registry = url.as_str().rsplit_once(':').filter(|_| url.scheme() == "oci");
        let server = in_registry.map_or_else(|| url.origin().ascii_serialization(), |(image, _)| image.to_owned());
        let credentials = &self.context.credentials;
        let is_ours = self.url_of("").is_some_and(|ours| ours.origin() == url.origin());
        let remote = self.context.remote(if is_ours || chart.pass_credentials {
            Route::new(&server, route.access.clone(), credentials)?
        } else {
            route.onwards(&server, credentials)?
        });
        self.remote.count("chart");
        if let Some((_, tag)) = in_registry {
            let registry = Registry { context: self.context, remote: &remote };
            return registry.chart(&registry.digest_of(tag, Instant::now()).await?, MAX_ARCHIVE_BYTES).await;
        }
        let request = remote.route.authorise(remote.request(self.context, Method::GET, url.as_str())?);
        // Some servers label a .tgz as compressed in transit, and it must stay as it is.
        let response = remote.route.send(request.header("accept-encoding", "identity")).await?;
        remote.route.body(response, &what, MAX_ARCHIVE_BYTES).await
    }

    /// A relative reference keeps the repository's query, which may be a signature.
    fn url_of(self, reference: &str) -> Option<Url> {
        Url::parse(reference).ok().or_else(|| {
            let mut base = Url::parse(&self.remote.route.url.address).ok()?;
            base.path_segments_mut().ok()?.pop_if_empty().push("");
            let mut url = base.join(reference).ok()?;
            if url.query().is_none() && url.origin() == base.origin() {
                url.set_query(base.query());
            }
            Some(url)
        })
    }

    fn registry_of(self, chart: &str) -> Result<Arc<Remote>> {
        let route = &self.remote.route;
        let url = format!("{}/{chart}", route.url.address.trim_end_matches('/'));
        Ok(self.context.remote(Route::new(&url, route.access.clone(), &self.context.credentials)?))
    }

    async fn find_in_registry(self, chart: &str, wanted: Wanted, fresh_since: Instant) -> Result<Release> {
        let remote = self.registry_of(chart)?;
        let registry = Registry { context: self.context, remote: &remote };
        let version = if wanted.is_exact() {
            wanted.text().to_owned()
        } else {
            let versions = registry.versions(fresh_since).await?;
            let chosen = wanted.choose(versions.iter().map(String::as_str));
            chosen.ok_or_else(|| self.no_version(chart, &wanted))?.to_owned()
        };
        match registry.digest_of(&version, fresh_since).await {
            Err(SourceError::NotFound { .. }) => Err(self.no_version(chart, &wanted)),
            digest => Ok(Release { version, digest: digest?, url: String::new() }),
        }
    }

    async fn find_in_index(self, chart: &str, wanted: Wanted, fresh_since: Instant) -> Result<Release> {
        let known = &self.remote.helm;
        match self.listing(fresh_since).await {
            Ok(listing) => self.choose(&listing, chart, wanted),
            // An outage does not change what an exact version means.
            Err(error) => {
                let earlier = known.last_good.lock().clone().filter(|_| wanted.is_exact() && error.is_transient());
                earlier.and_then(|listing| self.choose(&listing, chart, wanted).ok()).ok_or(error)
            }
        }
    }

    fn choose(self, listing: &Listing, chart: &str, wanted: Wanted) -> Result<Release> {
        let key = (chart.to_owned(), wanted);
        if let Some(release) = listing.chosen.lock().get(&key) {
            return Ok(release.clone());
        }
        let releases = listing.index.releases(chart)?;
        let releases = releases.ok_or_else(|| self.remote.route.not_found(format!("chart {chart:?}")))?;
        let version = key.1.choose(releases.iter().map(|release| release.version.as_str()));
        let release = releases.iter().find(|release| Some(release.version.as_str()) == version);
        let release = release.ok_or_else(|| self.no_version(chart, &key.1))?;
        listing.chosen.lock().insert(key, release.clone());
        Ok(release.clone())
    }

    pub(crate) async fn listing(self, fresh_since: Instant) -> Result<Arc<Listing>> {
        if self.remote.route.url.transport != Transport::Http {
            let problem = "only a Helm repository over HTTP has a list of charts";
            return Err(SourceError::InvalidUrl { url: self.remote.route.shown(), problem });
        }
        self.remote.helm.listing.started_since(fresh_since, || self.list()).await
    }

    async fn list(self) -> Result<Arc<Listing>> {
        let listed = self.download_index().await;
        if !listed.as_ref().is_err_and(SourceError::is_transient) {
            *self.remote.helm.last_good.lock() = listed.clone().ok();
        }
        listed
    }

    async fn download_index(self) -> Result<Arc<Listing>> {
        let (route, earlier) = (&self.remote.route, self.remote.helm.last_good.lock().clone());
        let url = self.url_of("index.yaml").ok_or_else(|| route.unreadable("the URL is not valid"))?;
        let request = route.authorise(self.remote.request(self.context, Method::GET, url.as_str())?);
        self.remote.count("index");
        let conditions = earlier.as_ref().map(|listing| listing.conditions.clone()).unwrap_or_default();
        let response = route.send(request.headers(conditions)).await?;
        if let (StatusCode::NOT_MODIFIED, Some(earlier)) = (response.status(), earlier) {
            return Ok(earlier);
        }
        let condition = |(given, asked)| Some((asked, response.headers().get(given)?.clone()));
        let conditions = [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)].into_iter().find_map(condition);
        let download = Download::start(route, response, "index.yaml", self.context.limits().max_index_bytes)?;
        let (scratch, repo) = (self.context.workspace.scratch.clone(), route.shown());
        let invalid = |error: IndexError| match error {
            IndexError::Storage(_) => SourceError::storage(error),
            _ => SourceError::Unreadable { repo, problem: error.to_string() },
        };
        let index = download.parse(move |yaml| Index::read(yaml, &scratch).map_err(invalid)).await?;
        Ok(Arc::new(Listing { index, conditions: conditions.into_iter().collect(), chosen: Mutex::default() }))
    }

    fn no_version(self, chart: &str, wanted: &Wanted) -> SourceError {
        self.remote.route.not_found(format!("version {:?} of chart {chart:?}", wanted.text()))
    }
}
