//! An app's objects with all that they own.
//!
//! The cache knows who owns what, and keeps no child's body. So a child is read from the cluster when a tree first
//! shows that version of it, and trees cost no memory while nobody looks.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio::time::Instant;
use trueup_cluster::{Discovery, Served};
use trueup_live::{Observation, Relatives};
use trueup_model::{Health, HealthStatus};
use trueup_object::{Digest, ObjectKey, SmolStr, json};

use super::{InspectError, Inspection, eventually, findings::members, node::Node};
use crate::report;

/// How long a cluster's other kinds stay watched after a tree was last asked for.
const LINGER: Duration = Duration::from_secs(120);
/// A kind that takes longer to list is left out of the first trees.
const FIRST_LISTS: Duration = Duration::from_secs(3);
const NODES_KEPT: usize = 20_000;
const READS_AT_ONCE: usize = 16;

/// What the trees of one cluster share while any is in use.
pub(crate) struct Grove {
    relatives: Relatives,
    planted: Instant,
    used: Mutex<Instant>,
    /// By the digest of the key, each with a digest of what it was made from.
    nodes: Mutex<HashMap<Digest, (Digest, Arc<Node>)>>,
}

#[derive(Hash)]
enum Presence {
    Version(u64),
    /// With the declared `apiVersion`.
    Missing(SmolStr),
}

/// Which objects a tree has, and in which versions. It is cheap to make.
#[derive(Hash)]
pub struct Outline {
    own: BTreeMap<ObjectKey, Presence>,
    orphans: BTreeMap<ObjectKey, Presence>,
    health_rules: Digest,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    nodes: Vec<Arc<Node>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    orphaned_nodes: Vec<Arc<Node>>,
}

impl Outline {
    /// The objects that exist, orphans included.
    pub fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        let all = self.own.iter().chain(&self.orphans);
        all.filter(|(_, presence)| matches!(presence, Presence::Version(_))).map(|(key, _)| key)
    }
}

impl Inspection {
    pub async fn outline(&self) -> Result<Outline, InspectError> {
        self.outline_among(&self.grove().await?.relatives).await
    }

    pub(super) async fn includes(&self, key: &ObjectKey) -> Result<bool, InspectError> {
        let has = |outline: Outline| outline.keys().any(|other| other == key);
        Ok(has(self.outline_among(&self.site.live().near_relatives()).await?) || has(self.outline().await?))
    }

    /// The app's Pods that `selects` accepts, or that lie below an object that it accepts.
    pub async fn pods(&self, selects: impl Fn(&ObjectKey) -> bool) -> Result<Vec<ObjectKey>, InspectError> {
        let grove = self.grove().await?;
        let roots = self.outline_among(&grove.relatives).await?.own.into_keys().filter(selects).collect();
        let below = self.descend(roots, &grove.relatives).into_keys();
        Ok(below.filter(|key| key.group.is_empty() && key.kind == "Pod").collect())
    }

    pub async fn tree(&self, outline: &Outline) -> Result<Tree, InspectError> {
        let (grove, discovery) = (self.grove().await?, self.discovery().await?);
        let mut parts = [Vec::new(), Vec::new()];
        for (nodes, objects) in parts.iter_mut().zip([&outline.own, &outline.orphans]) {
            let mut reads = Vec::new();
            for (key, presence) in objects {
                reads.push(Box::pin(self.node(key, presence, outline.health_rules, &grove, &discovery)));
            }
            *nodes = futures::stream::iter(reads).buffered(READS_AT_ONCE).collect().await;
        }
        let [nodes, orphaned_nodes] = parts.map(|nodes| nodes.into_iter().flatten().collect());
        Ok(Tree { nodes, orphaned_nodes })
    }

    async fn outline_among(&self, relatives: &Relatives) -> Result<Outline, InspectError> {
        let (findings, settings) = (self.findings().await?, self.site.settings());
        let members = members(&self.site, findings.targets.as_deref());
        let existing = members.iter().filter(|member| member.live.is_some()).map(|member| member.key.clone());
        let mut own = self.descend(existing.collect(), relatives);
        for target in members.iter().filter_map(|member| member.target) {
            own.entry(target.key.clone()).or_insert_with(|| Presence::Missing(target.api_version.clone()));
        }
        // An app that its project refuses must not open a namespace to its readers.
        let orphans = if self.check_spec().is_ok() { report::orphans(&self.site, own.keys()) } else { Vec::new() };
        Ok(Outline {
            orphans: self.descend(orphans, relatives),
            own,
            health_rules: Digest::of(&(settings.customizations.digest, settings.controller.generic_health)),
        })
    }

    /// What the project forbids is left out, with all that lies below it.
    fn descend(&self, mut queue: Vec<ObjectKey>, relatives: &Relatives) -> BTreeMap<ObjectKey, Presence> {
        let mut found = BTreeMap::new();
        while let Some(key) = queue.pop() {
            let version = relatives.version_of(&key).filter(|_| !found.contains_key(&key));
            if let Some(version) = version.filter(|_| self.site.refusal(&key).is_none()) {
                queue.extend(relatives.children_of(&key));
                found.insert(key, Presence::Version(version));
            }
        }
        found
    }

    /// None if the object has gone meanwhile.
    async fn node(
        &self,
        key: &ObjectKey,
        presence: &Presence,
        health_rules: Digest,
        grove: &Grove,
        discovery: &Discovery,
    ) -> Option<Arc<Node>> {
        let version = match presence {
            Presence::Version(version) => *version,
            Presence::Missing(api_version) => {
                return Some(Arc::new(Node::bare(key, api_version, Health::new(HealthStatus::Missing, ""))));
            }
        };
        let (id, basis) = (Digest::of(key), Digest::of(&(version, health_rules)));
        if let Some((_, node)) = grove.nodes.lock().get(&id).filter(|(known, _)| *known == basis && version != 0) {
            return Some(node.clone());
        }
        tokio::task::consume_budget().await;
        let Served::Yes(resource) = discovery.kind(&key.group_kind()) else { return None };
        let unknown = |problem: String| Health::new(HealthStatus::Unknown, problem);
        let body: Value = match self.site.live().observe(key) {
            Observation::Present(object) if object.body.is_some() => object.body.as_ref()?.to_value(),
            _ => match self.site.live().cluster().get(resource, &key.namespace, &key.name).await {
                Ok(answer) => json::parse(&answer?).ok()?,
                Err(error) => {
                    return Some(Arc::new(Node::bare(key, &resource.api_version, unknown(error.to_string()))));
                }
            },
        };
        let health = self.site.engine.services.scripts.health(&body, self.site.settings()).await;
        let health = health.unwrap_or_else(|error| Some(unknown(format!("the health script {error}"))));
        let (node, mut nodes) = (Arc::new(Node::of(&body, health, discovery)), grove.nodes.lock());
        if nodes.len() >= NODES_KEPT {
            nodes.clear();
        }
        nodes.insert(id, (basis, node.clone()));
        Some(node)
    }

    async fn grove(&self) -> Result<Arc<Grove>, InspectError> {
        self.discovery().await?;
        let grove = {
            let mut shared = self.site.destination.grove.lock();
            let grove = shared.upgrade().unwrap_or_else(|| Grove::plant(self.site.live().all_relatives()));
            *shared = Arc::downgrade(&grove);
            grove
        };
        *grove.used.lock() = Instant::now();
        let left = FIRST_LISTS.saturating_sub(grove.planted.elapsed());
        if !left.is_zero() {
            eventually(left, || grove.relatives.is_settled().then_some(())).await;
        }
        Ok(grove)
    }
}

impl Grove {
    fn plant(relatives: Relatives) -> Arc<Self> {
        let now = Instant::now();
        let grove = Arc::new(Self { relatives, planted: now, used: Mutex::new(now), nodes: Mutex::default() });
        let kept = grove.clone();
        tokio::spawn(async move {
            let end = || *kept.used.lock() + LINGER;
            while end() > Instant::now() {
                tokio::time::sleep_until(end()).await;
            }
        });
        grove
    }
}
