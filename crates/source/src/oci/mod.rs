//! One repository of an OCI registry: its tags, and the one layer of an image or chart that holds files.

mod session;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Instant;

use aws_lc_rs::digest;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::Method;
use parking_lot::Mutex;
use serde::Deserialize;
use trueup_version::Constraint;

use crate::archive::{Root, read_tar};
use crate::context::Context;
use crate::error::{Result, SourceError};
use crate::http::{Download, MAX_DOCUMENT_BYTES};
use crate::remote::Remote;
use crate::shared::{Memo, Shared};
use crate::snapshot::Snapshot;

const CHART_CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
/// The second is what Helm wrote before 3.7.
const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const MAX_LAYERS: usize = 10;
const MAX_TAGS: usize = 200_000;
const TAGS_IN_A_PAGE: usize = 1000;

/// What is known of one remote's OCI repository.
pub(crate) struct Known {
    login: Mutex<session::Login>,
    versions: Shared<Arc<[String]>>,
    digests: Memo<String, String>,
}

impl Default for Known {
    fn default() -> Self {
        Self { login: Mutex::default(), versions: Shared::default(), digests: Memo::new(4 << 20) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    config: Descriptor,
    layers: Vec<Descriptor>,
    annotations: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
}

impl Manifest {
    fn is_chart(&self) -> bool {
        self.config.media_type == CHART_CONFIG
    }

    fn content(&self) -> Result<&Descriptor, String> {
        if self.layers.len() > MAX_LAYERS {
            return Err(format!("expected at most {MAX_LAYERS} layers, found {}", self.layers.len()));
        }
        let holds_files = |layer: &&Descriptor| match self.is_chart() {
            true => CHART_LAYERS.contains(&layer.media_type.as_str()),
            false => ["tar", "tar+gzip", "tar.gzip"].iter().any(|ending| layer.media_type.ends_with(ending)),
        };
        match self.layers.iter().filter(holds_files).collect::<Vec<_>>()[..] {
            [layer] => Ok(layer),
            ref layers => Err(format!("expected exactly one layer with files, found {}", layers.len())),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Registry<'a> {
    pub context: &'a Context,
    pub remote: &'a Remote,
}

impl Registry<'_> {
    /// The digest that a tag, a digest or a range of tags stands for.
    pub(crate) async fn resolve(self, revision: &str, fresh_since: Instant) -> Result<String> {
        let named = self.digest_of(revision, fresh_since).await;
        let (Err(missing @ SourceError::NotFound { .. }), Some(range)) = (&named, Constraint::of_revision(revision))
        else {
            return named;
        };
        let versions = self.versions(fresh_since).await?;
        let version = range.highest(versions.iter().map(String::as_str)).ok_or_else(|| missing.clone())?;
        self.digest_of(version, fresh_since).await
    }

    /// For a version, tag or digest.
    pub(crate) async fn digest_of(self, reference: &str, fresh_since: Instant) -> Result<String> {
        // A tag cannot hold a `+`.
        let (tag, what) = (reference.replace('+', "_"), format!("tag or digest {reference:?}"));
        let is_tag =
            tag.starts_with(|c| c != '.') && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !is_tag && !is_digest(&tag) {
            return Err(self.remote.route.not_found(what));
        }
        let ask = || async {
            // Docker Hub counts a GET against its rate limit, but not a HEAD.
            let response = self.ask(Method::HEAD, &format!("manifests/{tag}")).await?;
            let response = self.remote.route.successful(response, &what)?;
            let named = response.headers().get("docker-content-digest").and_then(|value| value.to_str().ok());
            match named.into_iter().chain([tag.as_str()]).rfind(|digest| is_digest(digest)) {
                Some(digest) => Ok(digest.to_owned()),
                None => Ok(digest_of(&self.download(&format!("manifests/{tag}"), &what, MAX_DOCUMENT_BYTES).await?)),
            }
        };
        let shared = self.remote.oci.digests.entry(&tag);
        if is_tag {
            shared.started_since(fresh_since, ask).await
        } else {
            shared.lasting(fresh_since, |_| true, ask).await
        }
    }

    /// The tags, spelled as versions.
    pub(crate) async fn versions(self, fresh_since: Instant) -> Result<Arc<[String]>> {
        self.remote.oci.versions.started_since(fresh_since, || self.list_versions()).await
    }

    async fn list_versions(self) -> Result<Arc<[String]>> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut versions, mut next) = (Vec::new(), Some(format!("n={TAGS_IN_A_PAGE}")));
        while let Some(query) = next.take() {
            let response = self.ask(Method::GET, &format!("tags/list?{query}")).await?;
            let link = response.headers().get("link").and_then(|link| link.to_str().ok());
            next = link.and_then(|link| Some(link.split_once('?')?.1.split_once('>')?.0.to_owned()));
            let tags = self.remote.route.json::<Page>(response, "the list of tags").await?.tags.unwrap_or_default();
            // A registry need not send a link after a full page. One that ignores `last` sends the page again.
            let after = tags.last().filter(|_| tags.len() == TAGS_IN_A_PAGE).map(|last| {
                format!(
                    "n={TAGS_IN_A_PAGE}&last={}",
                    url::form_urlencoded::byte_serialize(last.as_bytes()).collect::<String>()
                )
            });
            next = next.or(after).filter(|next| !tags.is_empty() && *next != query);
            versions.extend(tags.iter().map(|tag| tag.replace('_', "+")));
            if versions.len() > MAX_TAGS {
                return Err(SourceError::TooLarge {
                    what: self.remote.route.shown(),
                    limit: MAX_TAGS as u64,
                    unit: "tags",
                });
            }
        }
        Ok(versions.into())
    }

    /// The chart's `.tgz`.
    pub(crate) async fn chart(self, digest: &str, limit: u64) -> Result<Bytes> {
        let manifest = self.manifest(digest).await?;
        if !manifest.is_chart() {
            return Err(self.remote.route.unreadable(format!("{digest} is not a Helm chart")));
        }
        self.verified("blobs", &self.layer_of(&manifest)?.digest, limit).await
    }

    /// The image's files, and their weight in a cache.
    pub(crate) async fn image(self, digest: &str) -> Result<(Snapshot, usize)> {
        let (route, limits, manifest) = (&self.remote.route, self.context.limits(), self.manifest(digest).await?);
        let Descriptor { media_type, digest } = self.layer_of(&manifest)?;
        if !limits.oci_layer_types.contains(media_type) {
            return Err(
                route.unreadable(format!("layer type {media_type:?} is not in reposerver.oci.layer.media.types"))
            );
        }
        let (limit, scratch) = (limits.max_image_bytes, self.context.workspace.scratch.clone());
        let root = if manifest.is_chart() { Root::TopDirectory } else { Root::AsPacked };
        let is_compressed = media_type.ends_with("gzip");
        let response = self.ask(Method::GET, &format!("blobs/{digest}")).await?;
        let unpack = move |download: &mut Download| {
            let mut layer = Hashing { source: download, hash: digest::Context::new(&digest::SHA256) };
            let files = match is_compressed {
                true => read_tar(MultiGzDecoder::new(&mut layer), root, limit, &scratch),
                false => read_tar(&mut layer, root, limit, &scratch),
            }?;
            io::copy(&mut layer, &mut io::sink()).map_err(SourceError::storage)?;
            Ok((files, spell(layer.hash.finish())))
        };
        let (files, found) = Download::start(route, response, "the image's layer", limit)?.parse(unpack).await?;
        self.check_digest(digest, &found).map(|()| files)
    }

    pub(crate) async fn annotations(self, digest: &str) -> Result<BTreeMap<String, String>> {
        Ok(self.manifest(digest).await?.annotations.unwrap_or_default())
    }

    fn layer_of(self, manifest: &Manifest) -> Result<&Descriptor> {
        let layer = manifest.content().map_err(|problem| self.remote.route.unreadable(problem))?;
        Some(layer)
            .filter(|it| is_digest(&it.digest))
            .ok_or_else(|| self.remote.route.unreadable("a layer has no SHA-256"))
    }

    async fn manifest(self, digest: &str) -> Result<Manifest> {
        let bytes = self.verified("manifests", digest, MAX_DOCUMENT_BYTES).await?;
        serde_json::from_slice(&bytes)
            .map_err(|error| self.remote.route.unreadable(format!("manifest {digest}: {error}")))
    }

    async fn verified(self, folder: &str, digest: &str, limit: u64) -> Result<Bytes> {
        let bytes = self.download(&format!("{folder}/{digest}"), digest, limit).await?;
        self.check_digest(digest, &digest_of(&bytes)).map(|()| bytes)
    }

    async fn download(self, path: &str, what: &str, limit: u64) -> Result<Bytes> {
        self.remote.route.body(self.ask(Method::GET, path).await?, what, limit).await
    }

    fn check_digest(self, wanted: &str, found: &str) -> Result<()> {
        if wanted == found {
            Ok(())
        } else {
            Err(self.remote.route.unreadable(format!("asked for {wanted}, got {found}")))
        }
    }
}

fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:")
        .is_some_and(|hash| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn digest_of(bytes: &[u8]) -> String {
    spell(digest::digest(&digest::SHA256, bytes))
}

fn spell(hash: digest::Digest) -> String {
    format!("sha256:{}", hex::encode(hash))
}

struct Hashing<R> {
    source: R,
    hash: digest::Context,
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|count| self.hash.update(&buffer[..*count]))
    }
}
