//! What a cluster's OpenAPI says about merging, in both dialects: patch strategies and list types.

mod openapi;
mod table;

use std::sync::{Arc, LazyLock};

use trueup_object::Digest;

use openapi::Tables;
use table::NodeId;
pub(crate) use table::{Place, Scalar};

/// An OpenAPI document that could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the OpenAPI document: {0}")]
pub struct SchemaError(#[from] serde_json::Error);

/// The kinds of one API group and version. Clones share the tables.
#[derive(Clone, Debug)]
pub struct Schemas {
    tables: Arc<Tables>,
    digest: Digest,
}

impl Schemas {
    /// Reads the answer to `/openapi/v3/apis/GROUP/VERSION` or `/openapi/v3/api/v1`.
    pub fn parse(json: &[u8]) -> Result<Self, SchemaError> {
        Ok(Self { tables: Arc::new(openapi::parse(json)?), digest: Digest::of_bytes(json) })
    }

    pub fn kind(&self, kind: &str) -> Option<Schema> {
        Some(Schema { root: *self.tables.kinds.get(kind)?, document: self.clone() })
    }
}

/// The schema of one kind. Clones share the tables.
#[derive(Clone, Debug)]
pub struct Schema {
    document: Schemas,
    root: NodeId,
}

static UNKNOWN_KIND: LazyLock<Schema> = LazyLock::new(|| {
    let schemas = Schemas::parse(include_bytes!("unknown.json")).ok();
    schemas.and_then(|schemas| schemas.kind("Unknown")).expect("the built-in document describes this kind")
});

impl Schema {
    /// For a custom kind whose schema is not published yet: it has metadata, and nothing else is known.
    pub fn unknown() -> Self {
        UNKNOWN_KIND.clone()
    }

    /// Changes whenever the document that this came from does.
    pub fn digest(&self) -> Digest {
        self.document.digest
    }

    pub(crate) fn takes_strategic_patch(&self) -> bool {
        self.document.tables.built_in
    }

    pub(crate) fn is_unknown(&self) -> bool {
        Arc::ptr_eq(&self.document.tables, &UNKNOWN_KIND.document.tables)
    }

    pub(crate) fn root(&self) -> Place<'_> {
        Place::new(&self.document.tables.nodes, self.root)
    }
}
