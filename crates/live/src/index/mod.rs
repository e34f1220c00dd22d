//! The records of one cluster, and who is concerned when one changes. No I/O.

mod feeds;
mod read;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

pub use read::{Census, Observation};
use trueup_object::{Digest, GroupKind, ObjectKey, SmolStr};

use crate::{Object, interest::Interests};

/// Owner references may form a cycle.
const MAX_GENERATIONS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KindState {
    Ready,
    /// Being listed, or briefly interrupted. The apps that need it are woken when that ends.
    Pending,
    Failed(Arc<str>),
    /// The cluster has no such kind, or it is excluded or out of scope.
    NotServed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    List,
    Watch,
    Answer,
}

pub(crate) struct Record {
    pub(crate) version: u64,
    pub(crate) family: Option<Box<Family>>,
    pub(crate) object: Option<Arc<Object>>,
    /// Cleared when a list begins; what is still clear at its end is gone.
    pub(crate) listed: bool,
}

#[derive(PartialEq)]
pub(crate) struct Family {
    pub(crate) owners: Box<[ObjectKey]>,
    pub(crate) images: Box<[SmolStr]>,
}

#[derive(Default)]
struct Kind {
    /// By namespace and name.
    records: HashMap<SmolStr, HashMap<SmolStr, Record>>,
    /// By the namespace that each watches; the empty one is all.
    feeds: HashMap<SmolStr, Feed>,
    /// Why there is no feed.
    unwatched: Option<KindState>,
    events: u64,
}

struct Feed {
    state: KindState,
    /// Everything up to here has been seen, or is in the list that is under way.
    version: u64,
}

#[derive(Default)]
pub(crate) struct Index {
    kinds: HashMap<GroupKind, Kind>,
    tracked: HashMap<SmolStr, HashMap<Digest, Arc<Object>>>,
    /// By the digest of the owner's key.
    children: HashMap<Digest, HashSet<ObjectKey>>,
    pub(crate) interests: Interests,
    concerned: Vec<SmolStr>,
}

impl Record {
    fn tracker(&self) -> Option<(&SmolStr, &Arc<Object>)> {
        let object = self.object.as_ref().filter(|object| !object.has_owner)?;
        Some((&object.claim.as_ref()?.app, object))
    }

    fn loaded(&self) -> Option<&Arc<Object>> {
        self.object.as_ref().filter(|object| object.is_loaded)
    }

    fn owners(&self) -> &[ObjectKey] {
        self.family.as_ref().map_or(&[], |family| &family.owners)
    }
}

impl Kind {
    fn feed(&mut self, namespace: &str) -> Option<&mut Feed> {
        let all = self.feeds.contains_key("");
        self.feeds.get_mut(if all { "" } else { namespace })
    }

    fn records_of(&mut self, feed: &str) -> impl Iterator<Item = (&SmolStr, &SmolStr, &mut Record)> {
        let covered = self.records.iter_mut().filter(move |(namespace, _)| feed.is_empty() || *namespace == feed);
        covered.flat_map(|(namespace, records)| records.iter_mut().map(move |(name, record)| (namespace, name, record)))
    }

    fn state(&self) -> KindState {
        let worst = self.feeds.values().map(|feed| &feed.state).max_by_key(|state| match state {
            KindState::Failed(_) => 2,
            KindState::Pending => 1,
            _ => 0,
        });
        worst.or(self.unwatched.as_ref()).cloned().unwrap_or(KindState::Pending)
    }
}

impl Index {
    fn record(&self, key: &ObjectKey) -> Option<&Record> {
        self.kinds.get(&key.group_kind())?.records.get(&key.namespace)?.get(&key.name)
    }

    fn apps_above(&self, key: &ObjectKey, record: &Record) -> Vec<SmolStr> {
        let (mut apps, mut generation) = (Vec::new(), vec![(key, record)]);
        for _ in 0..MAX_GENERATIONS {
            apps.extend(generation.iter().filter_map(|(_, record)| Some(record.tracker()?.0.clone())));
            let owners: BTreeSet<_> = generation.iter().flat_map(|(_, record)| record.owners()).collect();
            generation = owners.into_iter().filter_map(|owner| Some((owner, self.record(owner)?))).collect();
        }
        apps
    }

    pub(crate) fn take_concerned(&mut self) -> Vec<SmolStr> {
        self.concerned.dedup();
        std::mem::take(&mut self.concerned)
    }

    /// Notes that a version arrived which was known already.
    pub(crate) fn confirm(&mut self, key: &ObjectKey, version: u64, origin: Origin) {
        let Some(kind) = self.kinds.get_mut(&key.group_kind()) else { return };
        if let (Origin::Watch, Some(feed)) = (origin, kind.feed(&key.namespace)) {
            feed.version = feed.version.max(version);
            kind.events += 1;
        }
        if let Some(record) = kind.records.get_mut(&key.namespace).and_then(|records| records.get_mut(&key.name)) {
            record.listed |= origin == Origin::List;
        }
    }

    pub(crate) fn put(&mut self, key: &ObjectKey, mut record: Record, origin: Origin) {
        self.confirm(key, record.version, origin);
        let known = self.record(key).is_some();
        let stale = self.has(key, record.version, record.loaded().is_some());
        let Some(feed) = self.kinds.get_mut(&key.group_kind()).and_then(|kind| kind.feed(&key.namespace)) else {
            return;
        };
        let since_deleted = origin == Origin::Answer && !known && record.version <= feed.version;
        if stale || since_deleted {
            return;
        }
        let old = self.unlink(key);
        if let (Some(old), Some(new)) = (old.as_ref().and_then(|old| old.object.as_ref()), &mut record.object) {
            Arc::make_mut(new).deleting |= old.deleting && old.uid == new.uid;
        }
        self.note_change(key, old.as_ref(), Some(&record));
        self.link(key, record);
    }

    pub(crate) fn delete(&mut self, key: &ObjectKey, version: u64) {
        self.confirm(key, version, Origin::Watch);
        // A newer record is of a successor that we have created since.
        if version == 0 || self.record(key).is_some_and(|record| record.version <= version) {
            self.remove(key);
        }
    }

    pub(crate) fn mark_deleted(&mut self, key: &ObjectKey, uid: &str) {
        let Some(mut record) = self.unlink(key) else { return };
        if let Some(object) = record.object.as_mut().filter(|object| object.uid == uid) {
            Arc::make_mut(object).deleting = true;
        }
        self.link(key, record);
    }

    /// Drops the bodies of an app's objects, but for those that another app declares.
    pub(crate) fn unload(&mut self, app: &str) {
        let keys = self.tracked.get(app).into_iter().flat_map(HashMap::values).map(|object| object.key.clone());
        for key in keys.filter(|key| self.interests.in_object(key).is_empty()).collect::<Vec<_>>() {
            let Some(mut record) = self.unlink(&key) else { continue };
            if let Some(object) = record.object.as_mut().map(Arc::make_mut) {
                (object.body, object.is_loaded) = (None, false);
            }
            self.link(&key, record);
        }
    }

    fn remove(&mut self, key: &ObjectKey) {
        if let Some(old) = self.unlink(key) {
            self.note_change(key, Some(&old), None);
        }
    }

    fn note_change(&mut self, key: &ObjectKey, old: Option<&Record>, new: Option<&Record>) {
        let mut apps = self.interests.in_object(key).to_vec();
        apps.extend([old, new].into_iter().flatten().filter_map(|record| Some(record.tracker()?.0.clone())));
        let place = |record: Option<&Record>| record.map(|record| record.tracker().map(|(app, _)| app.clone()));
        let family_changed = old.and_then(|old| old.family.as_ref()) != new.and_then(|new| new.family.as_ref());
        if family_changed {
            apps.extend([old, new].into_iter().flatten().flat_map(|record| self.apps_above(key, record)));
        }
        if family_changed || place(old) != place(new) {
            apps.extend(self.interests.in_namespace(&key.namespace).cloned());
        }
        self.concerned.append(&mut apps);
    }

    fn link(&mut self, key: &ObjectKey, record: Record) {
        if let Some((app, object)) = record.tracker() {
            self.tracked.entry(app.clone()).or_default().insert(Digest::of(key), object.clone());
        }
        for owner in record.owners() {
            self.children.entry(Digest::of(owner)).or_default().insert(key.clone());
        }
        let kind = self.kinds.entry(key.group_kind()).or_default();
        kind.records.entry(key.namespace.clone()).or_default().insert(key.name.clone(), record);
    }

    fn unlink(&mut self, key: &ObjectKey) -> Option<Record> {
        let records = &mut self.kinds.get_mut(&key.group_kind())?.records;
        let neighbours = records.get_mut(&key.namespace)?;
        let record = neighbours.remove(&key.name)?;
        if neighbours.is_empty() {
            records.remove(&key.namespace);
        }
        if let Some((app, _)) = record.tracker()
            && let Some(objects) = self.tracked.get_mut(app)
            && objects.remove(&Digest::of(key)).is_some()
            && objects.is_empty()
        {
            self.tracked.remove(app);
        }
        for owner in record.owners().iter().map(Digest::of) {
            if self.children.get_mut(&owner).is_some_and(|children| children.remove(key) && children.is_empty()) {
                self.children.remove(&owner);
            }
        }
        Some(record)
    }
}
