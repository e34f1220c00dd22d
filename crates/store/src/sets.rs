//! Follows the ApplicationSets, in the control namespace or in all that `applicationsetcontroller.namespaces` names.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::RwLock;
use serde_json::Value;
use tokio::sync::{broadcast, watch};
use trueup_cluster::{Event, Resource, Selection};
use trueup_model::{
    AppKey, Metadata, NamespacePatterns,
    appset::{SetSpec, SetStatus},
    names,
};
use trueup_object::{Digest, ObjectExt, json};
use trueup_share::Slot;

use crate::{
    AppChange, Complaint, Store, StoredApp,
    apps::Freshness,
    document::Document,
    parse::{self, Parts},
    stored::declared,
};

/// How far a reader may fall behind.
const QUEUED: usize = 256;

pub type SetChanges = broadcast::Receiver<(AppChange, Arc<StoredSet>)>;

#[derive(Debug)]
pub struct StoredSet {
    pub key: AppKey,
    pub metadata: Metadata,
    /// The error names the field that cannot be read.
    pub spec: Result<Arc<SetSpec>, String>,
    pub spec_digest: Digest,
    /// Fields of the spec that a newer definition let through.
    pub unknown_fields: Vec<String>,
    project: String,
    document: Document,
    declared: Box<[&'static str]>,
}

impl StoredSet {
    pub(crate) fn new(parts: Parts<'_>, previous: Option<&Self>) -> Self {
        let text = parse::bytes(parts.spec);
        let spec_digest = Digest::of_bytes(text);
        let (spec, unknown_fields) = match previous.filter(|previous| previous.spec_digest == spec_digest) {
            Some(previous) => (previous.spec.clone(), previous.unknown_fields.clone()),
            None => match parse::typed::<SetSpec>("spec", text) {
                Ok((spec, unknown)) => (Ok(Arc::new(spec)), unknown),
                Err(problem) => (Err(problem), Vec::new()),
            },
        };
        let project = match &spec {
            Ok(spec) => spec.template.spec.project.clone(),
            Err(_) => json::parse::<Value>(text).unwrap_or_default().text_at(&["template", "spec", "project"]).into(),
        };
        Self {
            document: Document::new(&parts, None),
            declared: declared(&parts),
            key: AppKey::new(&parts.metadata.namespace, &parts.metadata.name),
            metadata: parts.metadata,
            spec,
            spec_digest,
            unknown_fields,
            project,
        }
    }

    pub fn slot(&self) -> Slot {
        Slot::of(&[&self.key.namespace, &self.key.name])
    }

    /// A set that is not in the cluster, to be checked before it is written.
    pub fn draft(object: &Value) -> Option<Self> {
        Some(Self::new(Parts::of(&json::to_vec(object))?, None))
    }

    /// The template's, as it is written. Known even if the rest of the spec cannot be read.
    pub fn project(&self) -> &str {
        if self.project.is_empty() { names::DEFAULT_PROJECT } else { &self.project }
    }

    /// As the API shows it: without managedFields and last-applied.
    pub fn to_json(&self) -> Vec<u8> {
        self.document.shown()
    }

    /// One that cannot be read, which only another writer can have caused, counts as absent.
    pub fn status(&self) -> SetStatus {
        self.document.status().and_then(|text| json::parse(&text).ok()).unwrap_or_default()
    }

    /// As [`StoredApp::declares`].
    pub fn declares(&self, annotation: &str) -> bool {
        self.declared.contains(&annotation)
    }

    pub fn version(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap_or_default()
    }

    fn own_annotations(&self) -> impl Iterator<Item = (&String, &String)> {
        self.metadata.annotations.iter().filter(|(name, _)| name.starts_with(names::OWN_PREFIX))
    }
}

impl StoredApp {
    /// The set that controls the app, whether or not it exists.
    pub fn set_key(&self) -> Option<AppKey> {
        Some(AppKey { namespace: self.key.namespace.clone(), name: self.controller.as_ref()?.set_name()?.clone() })
    }
}

pub(crate) struct Sets {
    known: RwLock<HashMap<AppKey, Arc<StoredSet>>>,
    /// Also true if the cluster has no such kind, or does not let us list it.
    pub(crate) listed: watch::Sender<bool>,
    /// Sent to while `known` is locked, so that changes arrive in their order.
    pub(crate) changes: broadcast::Sender<(AppChange, Arc<StoredSet>)>,
}

impl Default for Sets {
    fn default() -> Self {
        Self { known: RwLock::default(), listed: watch::Sender::new(false), changes: broadcast::Sender::new(QUEUED) }
    }
}

pub(crate) async fn follow(store: Store) {
    let mut config = store.config();
    loop {
        let patterns = config.borrow_and_update().settings.sets.namespaces.clone();
        tokio::select! {
            () = follow_in(&store, &patterns) => {}
            _ = config.wait_for(|next| next.settings.sets.namespaces != patterns) => {}
        }
    }
}

async fn follow_in(store: &Store, patterns: &NamespacePatterns) {
    let namespace = if patterns.is_empty() { store.namespace() } else { "" };
    let selection = Selection::new(Resource::APPLICATION_SETS, namespace);
    let key_of = |parts: &Parts<'_>| AppKey::new(&parts.metadata.namespace, &parts.metadata.name);
    let (sets, mut unlisted, mut complaint) = (&store.0.sets, HashSet::new(), Complaint::default());
    let follow = store.cluster().follow(&selection, |event| {
        complaint.observe("ApplicationSet", &event);
        match event {
            Event::Listing { .. } => unlisted = sets.known.read().keys().cloned().collect(),
            Event::Present(json) => {
                let Some(parts) = Parts::of(json).filter(|it| store.serves_set_namespace(&it.metadata.namespace))
                else {
                    return;
                };
                let freshness = if unlisted.remove(&key_of(&parts)) { Freshness::Certain } else { Freshness::Watched };
                store.put_set(parts, freshness);
            }
            Event::Deleted(json) => Parts::of(json).iter().for_each(|parts| store.remove_set(&key_of(parts))),
            Event::Listed => {
                std::mem::take(&mut unlisted).iter().for_each(|key| store.remove_set(key));
                sets.listed.send_replace(true);
            }
            Event::Interrupted(error) if !error.is_transient() => drop(sets.listed.send_replace(true)),
            Event::Interrupted(_) | Event::Following => {}
        }
    });
    match follow.await {}
}

impl Store {
    pub fn set(&self, key: &AppKey) -> Option<Arc<StoredSet>> {
        self.0.sets.known.read().get(key).cloned()
    }

    pub fn sets(&self) -> Vec<Arc<StoredSet>> {
        self.0.sets.known.read().values().cloned().collect()
    }

    /// The sets as they are, and every change from then on.
    pub fn watch_sets(&self) -> (Vec<Arc<StoredSet>>, SetChanges) {
        let known = self.0.sets.known.read();
        (known.values().cloned().collect(), self.0.sets.changes.subscribe())
    }

    /// Whether the ApplicationSets in this namespace are ours.
    pub fn serves_set_namespace(&self, namespace: &str) -> bool {
        namespace == self.namespace() || self.0.config.borrow().settings.sets.namespaces.matches(namespace)
    }

    pub fn set_of(&self, app: &StoredApp) -> Option<Arc<StoredSet>> {
        self.set(&app.set_key()?)
    }

    pub fn apps_of(&self, set: &StoredSet) -> Vec<Arc<StoredApp>> {
        self.0.apps.read().values().filter(|app| app.set_key().as_ref() == Some(&set.key)).cloned().collect()
    }

    /// Returns the version that `parts` holds, whether or not a newer one is known.
    pub(crate) fn put_set(&self, parts: Parts<'_>, freshness: Freshness) -> Arc<StoredSet> {
        let previous = self.set(&AppKey::new(&parts.metadata.namespace, &parts.metadata.name));
        if let Some(same) =
            previous.as_ref().filter(|it| it.metadata.resource_version == parts.metadata.resource_version)
        {
            return same.clone();
        }
        let set = Arc::new(StoredSet::new(parts, previous.as_deref()));
        let mut known = self.0.sets.known.write();
        let is_news = match known.get(&set.key) {
            None => freshness != Freshness::Answered,
            Some(known) => freshness == Freshness::Certain || set.version() > known.version(),
        };
        if is_news {
            let replaced = known.insert(set.key.clone(), set.clone());
            let change = if replaced.is_some() { AppChange::Modified } else { AppChange::Added };
            let _ = self.0.sets.changes.send((change, set.clone()));
            drop(known);
            if replaced.is_none_or(|old| old.own_annotations().ne(set.own_annotations())) {
                self.announce_apps_of(&set);
            }
        }
        set
    }

    fn remove_set(&self, key: &AppKey) {
        let mut known = self.0.sets.known.write();
        let Some(set) = known.remove(key) else { return };
        let _ = self.0.sets.changes.send((AppChange::Deleted, set.clone()));
        drop(known);
        self.announce_apps_of(&set);
    }

    /// A hold on a set is one on its apps.
    fn announce_apps_of(&self, set: &StoredSet) {
        self.apps_of(set).iter().for_each(|app| self.announce(&app.key));
    }
}
