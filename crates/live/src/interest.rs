//! What each app needs to see, indexed both ways.

use std::collections::{BTreeSet, HashMap};

use trueup_object::{Digest, GroupKind, ObjectKey, SmolStr};

use crate::supervisor::DESCENDANTS;

#[derive(Clone, Debug, Default, Hash)]
pub struct Interest {
    /// The kinds that the app's objects have, or may still have.
    pub kinds: Vec<GroupKind>,
    /// Objects to keep whole and to be woken for, whoever tracks them. Their kinds are watched.
    pub objects: Vec<ObjectKey>,
    /// A namespace in which every object that comes or goes matters.
    pub whole_namespace: Option<SmolStr>,
}

struct Registered {
    kinds: Box<[GroupKind]>,
    watched: Box<[GroupKind]>,
    objects: Box<[Digest]>,
    whole_namespace: Option<SmolStr>,
}

#[derive(Default)]
pub(crate) struct Interests {
    apps: HashMap<SmolStr, Registered>,
    /// By the digest of the key, which is a sixth of its size.
    by_object: HashMap<Digest, Vec<SmolStr>>,
    by_namespace: HashMap<SmolStr, BTreeSet<SmolStr>>,
    /// How many apps need each kind watched.
    demand: HashMap<GroupKind, usize>,
    /// Kinds in which a sweep found an app's objects.
    strays: HashMap<SmolStr, BTreeSet<GroupKind>>,
}

impl Interests {
    /// Says whether more has to be watched than before.
    pub(crate) fn set(&mut self, app: &SmolStr, interest: Option<Interest>) -> bool {
        let watched_everything = self.wants_every_kind();
        self.remove(app);
        let Some(Interest { kinds, objects, whole_namespace }) = interest else {
            self.strays.remove(app);
            return false;
        };
        // From here on the app remembers the kind itself, for as long as it has such objects.
        if let Some(strays) = self.strays.get_mut(app) {
            strays.retain(|kind| !kinds.contains(kind));
        }
        let watched: BTreeSet<_> = kinds.iter().cloned().chain(objects.iter().map(ObjectKey::group_kind)).collect();
        let mut grew = self.apps.is_empty();
        for kind in &watched {
            grew |= !self.demand.contains_key(kind);
            *self.demand.entry(kind.clone()).or_default() += 1;
        }
        let objects: Box<[_]> = objects.iter().map(Digest::of).collect();
        for object in &objects {
            self.by_object.entry(*object).or_insert_with(|| Vec::with_capacity(1)).push(app.clone());
        }
        if let Some(namespace) = &whole_namespace {
            grew |= !watched_everything;
            self.by_namespace.entry(namespace.clone()).or_default().insert(app.clone());
        }
        let watched = watched.into_iter().collect();
        self.apps.insert(app.clone(), Registered { kinds: kinds.into(), watched, objects, whole_namespace });
        grew
    }

    fn remove(&mut self, app: &str) {
        let Some(old) = self.apps.remove(app) else { return };
        for kind in &old.watched {
            self.demand.entry(kind.clone()).and_modify(|count| *count -= 1);
        }
        for object in &old.objects {
            let apps = self.by_object.entry(*object).or_default();
            apps.retain(|other| other != app);
            if apps.is_empty() {
                self.by_object.remove(object);
            }
        }
        if let Some(namespace) = old.whole_namespace {
            self.by_namespace.entry(namespace).or_default().remove(app);
            self.by_namespace.retain(|_, apps| !apps.is_empty());
        }
    }

    /// Says whether the app is one of ours.
    pub(crate) fn add_stray(&mut self, app: &SmolStr, kind: GroupKind) -> bool {
        let known = self.apps.contains_key(app);
        if known {
            self.demand.entry(kind.clone()).or_default();
            self.strays.entry(app.clone()).or_default().insert(kind);
        }
        known
    }

    /// Kinds stay in demand until this is called, so that a watch outlasts a brief gap.
    pub(crate) fn forget_unused_kinds(&mut self) {
        self.strays.retain(|_, kinds| !kinds.is_empty());
        self.demand.retain(|kind, count| *count > 0 || self.strays.values().any(|kinds| kinds.contains(kind)));
    }

    pub(crate) fn demanded(&self) -> impl Iterator<Item = &GroupKind> {
        self.demand.keys()
    }

    pub(crate) fn wants_every_kind(&self) -> bool {
        !self.by_namespace.is_empty()
    }

    pub(crate) fn kinds_of(&self, app: &str) -> BTreeSet<&GroupKind> {
        let own = self.apps.get(app).into_iter().flat_map(|registered| &registered.kinds);
        own.chain(self.strays.get(app).into_iter().flatten()).collect()
    }

    pub(crate) fn apps(&self) -> impl Iterator<Item = &SmolStr> {
        self.apps.keys()
    }

    pub(crate) fn apps_with(&self, matches: impl Fn(&GroupKind) -> bool) -> impl Iterator<Item = &SmolStr> {
        let concerns_all = DESCENDANTS.iter().any(&matches);
        let declared =
            self.apps.iter().filter(|(_, registered)| concerns_all || registered.watched.iter().any(&matches));
        let straying = self.strays.iter().filter(|(_, kinds)| kinds.iter().any(&matches));
        declared.map(|(app, _)| app).chain(straying.map(|(app, _)| app)).collect::<Vec<_>>().into_iter()
    }

    pub(crate) fn in_object(&self, key: &ObjectKey) -> &[SmolStr] {
        self.by_object.get(&Digest::of(key)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &SmolStr> {
        self.by_namespace.get(namespace).into_iter().flatten()
    }
}
