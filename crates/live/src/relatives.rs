//! Who owns what, across all kinds, for as long as somebody looks at a resource tree.
//!
//! The kinds that no app needs are watched apart from the cache, by metadata only, so they can never affect a sync.

use std::sync::Arc;

use tokio::task::JoinSet;
use trueup_cluster::Selection;
use trueup_object::{GroupKind, ObjectKey};

use crate::{KindState, Live, Shared, supervisor};

/// Dropping it ends its watches.
pub struct Relatives {
    /// The cache comes first.
    indexes: Vec<Arc<Shared>>,
    added: Vec<GroupKind>,
    _watches: JoinSet<()>,
}

impl Live {
    /// Among the kinds that are watched anyway.
    pub fn near_relatives(&self) -> Relatives {
        Relatives { indexes: vec![self.shared.clone()], added: Vec::new(), _watches: JoinSet::new() }
    }

    pub fn all_relatives(&self) -> Relatives {
        let (cache, mut watches, mut added) = (&self.shared, JoinSet::new(), Vec::new());
        let others = Arc::new(Shared::new(cache.cluster.clone(), cache.scope.clone(), Arc::new(|_| {})));
        *others.discovery.write() = cache.discovered().map(Ok);
        for resource in cache.discovered().iter().flat_map(|discovery| discovery.resources()) {
            let (kind, namespaces) = (resource.group_kind(), cache.scope.namespaces_of(resource));
            if namespaces.is_empty() || kind.kind == "Event" || cache.index.read().state(&kind) == KindState::Ready {
                continue;
            }
            others.update(|index| index.reset(&kind, &namespaces, None));
            for namespace in namespaces {
                let selection = Selection::new(resource.clone(), namespace).metadata_only();
                watches.spawn(supervisor::watch(others.clone(), selection));
            }
            added.push(kind);
        }
        Relatives { indexes: vec![cache.clone(), others], added, _watches: watches }
    }
}

impl Relatives {
    /// Whether each kind has been listed, or has failed to be.
    pub fn is_settled(&self) -> bool {
        let is_pending = |kind| self.indexes.iter().all(|shared| shared.index.read().state(kind) == KindState::Pending);
        !self.added.iter().any(is_pending)
    }

    /// None if no such object is known.
    pub fn version_of(&self, key: &ObjectKey) -> Option<u64> {
        self.indexes.iter().find_map(|shared| shared.index.read().version_of(key))
    }

    /// In no order, and perhaps with repeats.
    pub fn children_of(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        self.indexes.iter().flat_map(|shared| shared.index.read().children_of(key)).collect()
    }
}
