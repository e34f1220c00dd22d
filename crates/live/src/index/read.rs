//! The questions that the index answers.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use trueup_object::{Digest, GroupKind, ObjectKey, SmolStr};

use super::{Index, Kind, KindState, Record};
use crate::Object;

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

impl Index {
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
}
