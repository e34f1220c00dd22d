//! What the caller is asked to do, and what came of it.

use trueup_model::SyncPhase;
use trueup_object::{ObjectKey, SmolStr};

use crate::OperationId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub key: ObjectKey,
    pub api_version: SmolStr,
    pub effect: Effect,
    /// The phase under which the outcome goes into the sync's results. Housekeeping has none.
    pub(crate) reported_in: Option<SyncPhase>,
}

/// `item` is an index into the items of the view that gave the action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Apply {
        item: usize,
        write: Write,
    },
    /// An apply of the body after [`OperationId::stamp`] has given it the action's name.
    CreateHook {
        item: usize,
        write: Write,
        operation: OperationId,
    },
    Delete {
        uid: SmolStr,
        propagation: Propagation,
    },
    RemoveHookFinalizer {
        uid: SmolStr,
    },
    /// Creates the Namespace, untracked, or applies `managedNamespaceMetadata` to it server-side.
    EnsureNamespace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Write {
    pub mode: ApplyMode,
    /// Allows deleting the object to create it anew. Never set for a CRD or a Namespace.
    pub force: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApplyMode {
    ClientSide,
    ServerSide,
    /// Creates the object if it is absent.
    Replace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Propagation {
    #[default]
    Foreground,
    Background,
    Orphan,
}

/// Messages end up in the app's status, so Secret values must have been masked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done {
        message: String,
        images: Vec<String>,
    },
    /// There is no object with the action's UID.
    Gone,
    Failed(String),
    /// The write was not judged, and may even have been carried out. A sync tries it again, within the same attempt.
    Interrupted(Outage, String),
}

/// What did not answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    ApiServer,
    Webhook,
}

impl Action {
    pub(crate) fn new(key: &ObjectKey, api_version: &str, effect: Effect) -> Self {
        Self { key: key.clone(), api_version: api_version.into(), effect, reported_in: None }
    }

    pub(crate) fn reported_in(self, phase: SyncPhase) -> Self {
        Self { reported_in: Some(phase), ..self }
    }
}
