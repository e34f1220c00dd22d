//! The files of one revision: a commit, a chart or an image.

mod builder;
mod copy;
mod overlay;
pub(crate) mod tree;
mod walk;

use std::fmt;
use std::sync::Arc;

pub(crate) use builder::Builder;
pub use copy::MAX_COPY_BYTES;
use tree::{ContentId, Contents, Dir, Entry, LargeFiles, Node};
use walk::{Astray, Walk};

use crate::error::{Result, SourceError};

/// An immutable file tree, cheap to clone. Lookups touch only memory.
///
/// Paths are relative to the root and separated by `/`; `""`, `"."` and `"/"` are the root. A path that leaves the
/// root, by `..` or through a symlink, is an error.
#[derive(Clone)]
pub struct Snapshot {
    root: Node,
    large_files: LargeFiles,
    /// Every store that a directory reads from: one, and another for each submodule.
    stores: Arc<[Arc<dyn Contents>]>,
    /// Keeps its commits from being collected.
    _leases: Arc<[Arc<ContentId>]>,
}

impl Snapshot {
    pub(crate) fn new(root: Arc<Dir>, large_files: LargeFiles, stores: Vec<Arc<dyn Contents>>) -> Self {
        Self { root: Node::Dir(root), large_files, stores: stores.into(), _leases: Arc::default() }
    }

    pub(crate) fn holding(self, leases: Vec<Arc<ContentId>>) -> Self {
        Self { _leases: leases.into(), ..self }
    }

    /// Covers the whole tree.
    pub fn id(&self) -> ContentId {
        self.describe(&self.root).id
    }

    /// What is at `path`, with symlinks followed. A directory's id covers everything below it.
    pub fn entry(&self, path: &str) -> Result<Option<Entry>> {
        Ok(self.walk(path)?.node().map(|node| self.describe(node)))
    }

    /// The same place, named without symlinks or `..`.
    pub fn real_path(&self, path: &str) -> Result<Option<String>> {
        let walk = self.walk(path)?;
        Ok(walk.node().map(|_| walk.real_path()))
    }

    /// A directory's entries in byte order. Symlinks among them are not followed.
    pub fn list(&self, directory: &str) -> Result<Vec<(String, Entry)>> {
        match self.walk(directory)?.node() {
            None => Err(SourceError::path(directory, "no such directory")),
            Some(Node::File(_)) => Err(SourceError::path(directory, "not a directory")),
            Some(node) => Ok(node.items().iter().map(|it| (it.name.to_string(), self.describe(&it.node))).collect()),
        }
    }

    /// The real paths of the symlinks below a directory. Its id covers their text, but not what they lead to.
    pub fn symlinks_under(&self, directory: &str) -> Vec<String> {
        let mut found = Vec::new();
        if let Ok(walk) = self.walk(directory)
            && let Some(node) = walk.node()
        {
            node.references(&walk.real_path(), &mut found);
        }
        found.into_iter().filter(|(_, node)| matches!(node, Node::Link(_))).map(|(path, _)| path).collect()
    }

    /// Blocks.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        let (contents, id) = self.file(path)?;
        contents.read(id, self.large_files)
    }

    /// Blocks.
    pub fn size(&self, path: &str) -> Result<u64> {
        let (contents, id) = self.file(path)?;
        contents.size(id, self.large_files)
    }

    /// Fails if any symlink, anywhere, leads out of the root.
    pub(crate) fn check_symlinks(&self) -> Result<()> {
        let escapes = |link: &&String| matches!(Walk::along(&self.root, link), Err(Astray::Outside));
        match self.symlinks_under("").iter().find(escapes) {
            Some(link) => Err(SourceError::path(link, "out-of-bounds symlink: it points outside the repository")),
            None => Ok(()),
        }
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.stores.iter().any(|store| store.is_damaged())
    }

    fn walk(&self, path: &str) -> Result<Walk<'_>> {
        Walk::along(&self.root, path).map_err(|astray| astray.at(path))
    }

    fn file(&self, path: &str) -> Result<(&dyn Contents, ContentId)> {
        let walk = self.walk(path)?;
        match walk.node() {
            Some(Node::File(entry)) => Ok((contents_of(walk.parent(), path)?, entry.id)),
            Some(_) => Err(SourceError::path(path, "not a file")),
            None => Err(SourceError::path(path, "no such file")),
        }
    }

    fn describe(&self, node: &Node) -> Entry {
        let mut entry = node.entry();
        // The same Git object reads differently with LFS, so it needs another id.
        entry.id.0[0] ^= u8::from(self.large_files == LargeFiles::Contents);
        entry
    }
}

fn contents_of<'a>(parent: &'a Node, path: &str) -> Result<&'a dyn Contents> {
    if let Node::Dir(dir) = parent { Ok(&*dir.contents) } else { Err(SourceError::path(path, "no such file")) }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Snapshot({})", self.id())
    }
}
