//! Questions about a repository as a whole, for the API: whether it can be reached, and what it offers. Each is asked
//! of the server anew.

use std::time::Instant;

use trueup_model::{Access, Transport};

use crate::error::{Result, SourceError};
use crate::git::Git;
use crate::helm::Charts;
use crate::oci::Registry;
use crate::resolved::SourceKind;
use crate::signature::{Keyring, PublicKey};
use crate::sources::{Sources, project_remote, remote_at};

impl Sources {
    /// With credentials that need not be stored yet. An empty repository counts as reached.
    pub async fn check_access(&self, url: &str, kind: SourceKind, access: Access) -> Result<()> {
        let (context, now) = (&self.context(), Instant::now());
        let remote = &*remote_at(context, url, access, kind)?;
        match (kind, remote.route.url.transport) {
            (SourceKind::Git, _) => Git { context, remote }.branches_and_tags(now).await.map(drop),
            (_, Transport::Oci) => Registry { context, remote }.greet().await,
            _ => Charts { context, remote }.listing(now).await.map(drop),
        }
    }

    pub async fn branches_and_tags(&self, url: &str, project: &str) -> Result<[Vec<String>; 2]> {
        let context = &self.context();
        let remote = &*project_remote(context, url, project, SourceKind::Git)?;
        Git { context, remote }.branches_and_tags(Instant::now()).await
    }

    pub async fn image_tags(&self, url: &str, project: &str) -> Result<Vec<String>> {
        let context = &self.context();
        let remote = &*project_remote(context, url, project, SourceKind::Chart)?;
        if remote.route.url.transport != Transport::Oci {
            return Err(SourceError::InvalidUrl { url: remote.route.shown(), problem: "it is not an OCI repository" });
        }
        Ok(Registry { context, remote }.versions(Instant::now()).await?.to_vec())
    }

    /// Each chart's name, with its versions.
    pub async fn charts(&self, url: &str, project: &str) -> Result<Vec<(String, Vec<String>)>> {
        let context = &self.context();
        let remote = &*project_remote(context, url, project, SourceKind::Chart)?;
        Charts { context, remote }.listing(Instant::now()).await?.catalogue()
    }

    /// The OpenPGP keys in these texts. What gpg cannot read is left out.
    pub async fn public_keys(&self, texts: &[String]) -> Result<Vec<PublicKey>> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let context = self.context();
        let timeout = context.limits().exec_timeout;
        Keyring::import(texts, &context.workspace.scratch, timeout).await?.public_keys(timeout).await
    }
}
