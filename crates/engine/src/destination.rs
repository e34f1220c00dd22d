//! A cluster that apps deploy to. It is connected when the first app needs it, and fails alone.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use trueup_cluster::{Cluster, Discovery};
use trueup_live::{Foreign, Live, Scope, Waker};
use trueup_model::{ClusterAccess, ClusterEntry, Settings, names};
use trueup_object::Digest;
use trueup_render::Capabilities;

use crate::{credential_plugin, figures::ComparisonTimes, inspect::Grove, schemas::SchemaCache, world::World};

pub(crate) struct Destination {
    pub(crate) live: Live,
    pub(crate) schemas: SchemaCache,
    pub(crate) comparison_times: ComparisonTimes,
    pub(crate) grove: Mutex<Weak<Grove>>,
    /// Of all that the connection and the cache were made from.
    pub(crate) digest: Digest,
    was_wanted: AtomicBool,
    capabilities: Mutex<Option<(Digest, Arc<Capabilities>)>>,
}

pub(crate) struct Destinations {
    /// By [`identity`]: several Secrets may describe one server, each with its own rights.
    connections: Mutex<HashMap<Digest, Arc<Destination>>>,
    wake: Waker,
    is_foreign: Foreign,
}

impl Destinations {
    pub(crate) fn new(wake: Waker, is_foreign: Foreign) -> Self {
        Self { connections: Mutex::default(), wake, is_foreign }
    }

    pub(crate) async fn connect(
        &self,
        entry: &ClusterEntry,
        settings: &Settings,
        own_cluster: &Cluster,
    ) -> Result<Arc<Destination>, String> {
        let tracking = settings.controller.tracking.as_ref().map_err(ToString::to_string)?;
        let exclusions = settings.exclusions.as_ref().map_err(ToString::to_string)?;
        let digest = Digest::of(&(identity(entry), tracking, exclusions));
        let current =
            |all: &HashMap<Digest, Arc<Destination>>| all.get(&identity(entry)).filter(|d| d.digest == digest).cloned();
        if let Some(destination) = current(&self.connections.lock()) {
            destination.was_wanted.store(true, Ordering::Relaxed);
            return Ok(destination);
        }
        let cluster =
            open(entry, own_cluster).await.map_err(|problem| format!("cluster {}: {problem}", entry.server))?;
        let mut all = self.connections.lock();
        let destination = current(&all).unwrap_or_else(|| {
            tracing::info!(server = entry.server, "connecting to a cluster");
            let scope = Scope {
                server: entry.server.clone(),
                namespaces: entry.namespaces.clone(),
                cluster_resources: entry.cluster_resources,
                tracking: tracking.clone(),
                exclusions: exclusions.clone(),
            };
            let live = Live::start(cluster, scope, self.wake.clone(), self.is_foreign.clone());
            Arc::new(Destination {
                live,
                schemas: SchemaCache::default(),
                comparison_times: ComparisonTimes::default(),
                grove: Mutex::default(),
                digest,
                was_wanted: AtomicBool::new(true),
                capabilities: Mutex::default(),
            })
        });
        all.insert(identity(entry), destination.clone());
        Ok(destination)
    }

    pub(crate) fn connected(&self, server: &str) -> Option<Arc<Destination>> {
        self.connections.lock().values().find(|destination| destination.live.scope().server == server).cloned()
    }

    /// Those that no app of ours has, and that nobody has asked for since the last call.
    pub(crate) fn forget_unused(&self) {
        self.connections
            .lock()
            .retain(|_, it| it.was_wanted.swap(false, Ordering::Relaxed) || Arc::strong_count(it) > 1);
    }

    pub(crate) fn forget_removed(&self, world: &World) {
        self.connections.lock().retain(|known, _| world.clusters.iter().any(|cluster| identity(cluster) == *known));
    }
}

fn identity(entry: &ClusterEntry) -> Digest {
    Digest::of(&(&entry.server, entry.digest))
}

impl Destination {
    /// What charts are told about the cluster.
    pub(crate) fn capabilities(&self, discovery: &Discovery) -> Arc<Capabilities> {
        let mut known = self.capabilities.lock();
        if let Some((_, capabilities)) = known.as_ref().filter(|(basis, _)| *basis == discovery.digest) {
            return capabilities.clone();
        }
        let capabilities = Arc::new(Capabilities::new(&discovery.server_version, discovery.api_versions()));
        known.insert((discovery.digest, capabilities)).1.clone()
    }
}

pub(crate) async fn open(entry: &ClusterEntry, own_cluster: &Cluster) -> Result<Cluster, String> {
    let mut access = entry.access()?;
    if entry.server == names::IN_CLUSTER_SERVER && access.bearer_token.is_none() && access.password.is_none() {
        return Ok(own_cluster.clone());
    }
    let plugin = credential_plugin::of(&entry.server, &access)?;
    // As in Argo CD, a plugin comes before a token or a password.
    if plugin.is_some() {
        (access.bearer_token, access.password) = (None, None);
    }
    let (cluster, user) = kubeconfig_entries(&entry.server, &access);
    Cluster::from_entries(cluster, user, plugin).await.map_err(|error| error.to_string())
}

fn kubeconfig_entries(server: &str, access: &ClusterAccess) -> (Value, Value) {
    fn reveal(secret: &Option<SecretString>) -> Option<&str> {
        secret.as_ref().map(ExposeSecret::expose_secret).filter(|text| !text.is_empty())
    }
    fn filled(text: &Option<String>) -> Option<&str> {
        text.as_deref().filter(|text| !text.is_empty())
    }
    let tls = &access.tls_client_config;
    let cluster = json!({
        "server": server,
        "insecure-skip-tls-verify": tls.insecure,
        "tls-server-name": filled(&tls.server_name),
        "certificate-authority-data": filled(&tls.ca_data),
        "proxy-url": reveal(&access.proxy_url),
        "disable-compression": access.disable_compression,
    });
    let user = json!({
        "username": Some(&access.username).filter(|name| !name.is_empty()),
        "password": reveal(&access.password),
        "token": reveal(&access.bearer_token).map(str::trim),
        "client-certificate-data": filled(&tls.cert_data),
        "client-key-data": reveal(&tls.key_data),
    });
    (cluster, user)
}
