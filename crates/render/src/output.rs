//! What a render yields.

use std::sync::Arc;

use serde_json::Value;
use trueup_model::SourceType;
use trueup_object::{Digest, ObjectExt, Packed, SmolStr};

use crate::{
    RenderError,
    manifests::{Collector, Origin},
};

#[derive(Clone, Debug)]
pub struct Rendered {
    pub sources: Vec<RenderedSource>,
    /// Of all the objects, in order.
    pub digest: Digest,
    pub warnings: Vec<String>,
}

impl Rendered {
    pub fn revisions(&self) -> Vec<String> {
        self.sources.iter().map(|source| source.revision.clone()).collect()
    }

    /// In the order of the sources. An object that is declared twice comes twice.
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.sources.iter().flat_map(|source| &source.output.manifests)
    }
}

#[derive(Clone, Debug)]
pub struct RenderedSource {
    pub revision: String,
    /// None for a source that only lends its files to others.
    pub source_type: Option<SourceType>,
    /// The cache keeps an output for as long as anyone else does.
    pub output: Arc<Output>,
}

/// The objects of one source.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub digest: Digest,
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<String>,
    pub(crate) doubts: Vec<Doubt>,
}

/// A file that does not hold whole objects. That is harmless, unless it once did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Doubt {
    pub(crate) path: String,
    /// Names the file and line.
    pub(crate) problem: String,
}

impl Output {
    /// Reads the manifests that came with a sync operation.
    pub fn of_manifests(texts: &[String]) -> Result<Self, RenderError> {
        let mut collector = Collector::default();
        for (index, text) in texts.iter().enumerate() {
            let name = format!("local manifest {}", index + 1);
            let added = collector.add_output(Origin::Generated(&name), text.as_bytes());
            added.map_err(|failure| failure.at_revisions(Vec::new()))?;
        }
        Ok(collector.finish())
    }

    /// About how much memory it takes.
    pub(crate) fn size(&self) -> usize {
        let bodies: usize = self.manifests.iter().map(|manifest| size_of::<Manifest>() + manifest.body.size()).sum();
        let doubts = self.doubts.iter().flat_map(|doubt| [&doubt.path, &doubt.problem]);
        bodies + self.warnings.iter().chain(doubts).map(String::len).sum::<usize>()
    }
}

/// One object as it was written: what it leaves out is empty here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub namespace: SmolStr,
    pub name: SmolStr,
    pub digest: Digest,
    /// Its labels and annotations are strings or null.
    pub body: Packed,
    /// JSON pointers to the values that differ at each render.
    pub volatile: Box<[String]>,
}

impl Manifest {
    pub(crate) fn new(object: &Value) -> Self {
        Self {
            api_version: object.api_version().into(),
            kind: object.kind().into(),
            namespace: object.namespace().into(),
            name: object.name().into(),
            digest: Digest::of(object),
            body: Packed::new(object),
            volatile: Box::default(),
        }
    }
}
