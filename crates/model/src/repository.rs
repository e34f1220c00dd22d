//! What it takes to reach and trust a repository.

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
