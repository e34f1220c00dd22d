//! The records of one cluster, and who is concerned when one changes. No I/O.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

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

#[derive(Clone, Debug)]
pub enum Observation {
    Present(Arc<Object>),
    /// It exists, but no app wanted it when it last changed: fetch it.
    Unloaded,
    Absent,
    /// The kind is not [`KindState::Ready`].
    Unknown(KindState),
}

#[derive(Clone, Debug, Default)]
pub struct Census {
    pub objects: usize,
    /// Each kind that is watched, with the number of changes that its watches have brought.
    pub events: Vec<(GroupKind, u64)>,
    /// Why a watch has failed, if none works.
    pub cut_off_by: Option<Arc<str>>,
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

/// Reading.
impl Index {
    fn record(&self, key: &ObjectKey) -> Option<&Record> {
        self.kinds.get(&key.group_kind())?.records.get(&key.namespace)?.get(&key.name)
    }

    pub(crate) fn state(&self, kind: &GroupKind) -> KindState {
        self.kinds.get(kind).map_or(KindState::Pending, Kind::state)
    }

    pub(crate) fn census(&self) -> Census {
        let watched = || self.kinds.iter().filter(|(_, kind)| !kind.feeds.is_empty());
        let states = || watched().flat_map(|(_, kind)| kind.feeds.values()).map(|feed| &feed.state);
        let failure = states().find_map(|it| if let KindState::Failed(why) = it { Some(why.clone()) } else { None });
        Census {
            objects: watched().flat_map(|(_, kind)| kind.records.values()).map(HashMap::len).sum(),
            events: watched().map(|(name, kind)| (name.clone(), kind.events)).collect(),
            cut_off_by: failure.filter(|_| states().all(|it| *it != KindState::Ready)),
        }
    }

    /// Whether this version would add nothing to what is known.
    pub(crate) fn has(&self, key: &ObjectKey, version: u64, with_body: bool) -> bool {
        let same = |record: &Record| record.version == version && (record.loaded().is_some() || !with_body);
        version != 0 && self.record(key).is_some_and(|record| record.version > version || same(record))
    }

    pub(crate) fn observe(&self, key: &ObjectKey) -> Observation {
        match (self.state(&key.group_kind()), self.record(key)) {
            (KindState::Ready, Some(record)) => {
                record.loaded().cloned().map_or(Observation::Unloaded, Observation::Present)
            }
            (KindState::Ready, None) => Observation::Absent,
            (state, _) => Observation::Unknown(state),
        }
    }

    pub(crate) fn tracked_by(&self, app: &str) -> Vec<Arc<Object>> {
        let objects = self.tracked.get(app).into_iter().flat_map(HashMap::values);
        objects.filter(|object| self.state(&object.key.group_kind()) == KindState::Ready).cloned().collect()
    }

    pub(crate) fn images_under<'a>(&self, roots: impl IntoIterator<Item = &'a ObjectKey>) -> Vec<String> {
        let mut queue: Vec<ObjectKey> = roots.into_iter().cloned().collect();
        let (mut visited, mut images) = (HashSet::new(), BTreeSet::new());
        while let Some(key) = queue.pop() {
            let digest = Digest::of(&key);
            if visited.insert(digest) {
                images.extend(
                    self.record(&key).and_then(|record| record.family.as_ref()).into_iter().flat_map(|f| &f.images),
                );
                queue.extend(self.children.get(&digest).into_iter().flatten().cloned());
            }
        }
        images.into_iter().map(SmolStr::to_string).collect()
    }

    pub(crate) fn version_of(&self, key: &ObjectKey) -> Option<u64> {
        self.record(key).map(|record| record.version)
    }

    pub(crate) fn children_of(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        self.children.get(&Digest::of(key)).into_iter().flatten().cloned().collect()
    }

    pub(crate) fn ownerless_in(&self, namespace: &str) -> Vec<(ObjectKey, Option<SmolStr>)> {
        let mut found = Vec::new();
        for (kind, all) in &self.kinds {
            let ownerless =
                all.records.get(namespace).into_iter().flatten().filter(|(_, record)| record.owners().is_empty());
            found.extend(ownerless.map(|(name, record)| {
                (ObjectKey::of_kind(kind, namespace, name), record.tracker().map(|(app, _)| app.clone()))
            }));
        }
        found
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
}

/// Changing records.
impl Index {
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

/// Changing what is watched.
impl Index {
    /// Forgets a kind's records. With namespaces, it is about to be listed in those.
    pub(crate) fn reset(&mut self, kind: &GroupKind, namespaces: &[&str], unwatched: Option<KindState>) {
        self.remove_where(kind, "", |_| true);
        let feeds =
            namespaces.iter().map(|namespace| ((*namespace).into(), Feed { state: KindState::Pending, version: 0 }));
        self.kinds.insert(kind.clone(), Kind { feeds: feeds.collect(), unwatched, ..Kind::default() });
        self.concern_kinds(|other| other == kind);
    }

    pub(crate) fn begin_list(&mut self, kind: &GroupKind, namespace: &str, version: u64) {
        let Some(kind) = self.kinds.get_mut(kind) else { return };
        let Some(feed) = kind.feed(namespace) else { return };
        // Versions go backwards when etcd is restored from a backup.
        let restored = version < std::mem::replace(&mut feed.version, version);
        for (_, _, record) in kind.records_of(namespace) {
            record.version = if restored { 0 } else { record.version };
            record.listed = version != 0 && record.version > version;
        }
    }

    pub(crate) fn end_list(&mut self, kind: &GroupKind, namespace: &str) {
        self.remove_where(kind, namespace, |record| !record.listed);
    }

    fn remove_where(&mut self, kind: &GroupKind, feed: &str, gone: impl Fn(&Record) -> bool) {
        let records = self.kinds.get_mut(kind).into_iter().flat_map(|all| all.records_of(feed));
        let keys = records
            .filter(|(_, _, record)| gone(record))
            .map(|(namespace, name, _)| ObjectKey::of_kind(kind, namespace, name));
        keys.collect::<Vec<_>>().iter().for_each(|key| self.remove(key));
    }

    pub(crate) fn set_state(&mut self, kind: &GroupKind, namespace: &str, state: KindState) {
        let Some(feed) = self.kinds.get_mut(kind).and_then(|all| all.feed(namespace)) else { return };
        if std::mem::replace(&mut feed.state, state.clone()) != state {
            self.concern_kinds(|other| other == kind);
            let trackers = self.kinds.get_mut(kind).into_iter().flat_map(|all| all.records_of(namespace));
            self.concerned.extend(trackers.filter_map(|(_, _, record)| Some(record.tracker()?.0.clone())));
        }
    }

    pub(crate) fn concern_kinds(&mut self, matches: impl Fn(&GroupKind) -> bool) {
        self.concerned.extend(self.interests.apps_with(matches).cloned());
    }

    pub(crate) fn concern_all(&mut self) {
        self.concerned.extend(self.interests.apps().cloned());
    }
}
