//! What becomes of a kind's records and apps when its watches start, list, fail or end.

use trueup_object::{GroupKind, ObjectKey};

use super::{Feed, Index, Kind, KindState, Record};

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
