//! A write of ours must come back through the watch on its kind. If it does not, that watch is lost, and finding that out
//! has cost no request.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::time::Instant;
use trueup_object::Digest;

use crate::{Selection, tally::collection_of};

/// For each collection that has been watched, when the last write to it was sent.
#[derive(Default)]
pub(crate) struct Echoes(Mutex<HashMap<Digest, Option<Instant>>>);

fn name_of(plural: &str, namespace: &str) -> Digest {
    Digest::of(&(plural, namespace))
}

fn watched_by(Selection { resource, namespace, .. }: &Selection) -> Digest {
    name_of(&resource.plural, if resource.namespaced { namespace } else { "" })
}

impl Echoes {
    pub(crate) fn listen(&self, selection: &Selection) {
        self.0.lock().entry(watched_by(selection)).or_default();
    }

    pub(crate) fn expect(&self, path: &str, sent: Instant) {
        let ((plural, namespace, _), mut all) = (collection_of(path), self.0.lock());
        for namespace in [namespace, ""] {
            all.entry(name_of(plural, namespace)).and_modify(|last| *last = (*last).max(Some(sent)));
        }
    }

    /// `heard` is when the watch was opened, or last brought something. A write that changes nothing has no echo
    /// either, and then costs one request.
    pub(crate) fn is_overdue(&self, selection: &Selection, heard: Instant) -> bool {
        self.0.lock().get(&watched_by(selection)).is_some_and(|sent| *sent > Some(heard))
    }
}
