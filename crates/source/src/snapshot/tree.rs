//! A file tree in memory: names and content ids, without the files' bytes. Revisions share unchanged directories.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::digest;

use crate::error::{Result, SourceError};

/// Counts each path, so it also stops a small repository whose directories repeat each other a billion times.
pub(crate) const MAX_ENTRIES: u64 = 2_000_000;
pub(crate) const MAX_DEPTH: usize = 128;
/// Roughly what one [`Item`] costs in memory.
pub(crate) const ITEM_WEIGHT: usize = 96;

/// Equal ids mean equal content.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContentId(pub [u8; 20]);

impl ContentId {
    pub(crate) fn of(parts: &[&[u8]]) -> Self {
        let mut context = digest::Context::new(&digest::SHA256);
        parts.iter().for_each(|part| context.update(part));
        Self::truncating(context.finish().as_ref())
    }

    pub(crate) fn truncating(hash: &[u8]) -> Self {
        Self(hash.first_chunk().copied().unwrap_or_default())
    }

    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        let mut id = [0; 20];
        hex::decode_to_slice(text, &mut id).ok().map(|()| Self(id))
    }
}

impl fmt::Display for ContentId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for ContentId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryKind {
    File,
    Executable,
    Directory,
    Symlink,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub id: ContentId,
    pub kind: EntryKind,
}

impl Entry {
    pub fn is_file(&self) -> bool {
        matches!(self.kind, EntryKind::File | EntryKind::Executable)
    }

    pub fn is_dir(&self) -> bool {
        self.kind == EntryKind::Directory
    }
}

/// What reading a Git LFS pointer gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LargeFiles {
    Pointers,
    Contents,
}

/// Where the bytes of a directory's files are.
pub(crate) trait Contents: Send + Sync {
    fn read(&self, id: ContentId, large: LargeFiles) -> Result<Vec<u8>>;
    fn size(&self, id: ContentId, large: LargeFiles) -> Result<u64>;
    /// Whether a read has found the storage lost or corrupt, so that it must be fetched again.
    fn is_damaged(&self) -> bool;
}

#[derive(Clone)]
pub(crate) enum Node {
    File(Entry),
    Dir(Arc<Dir>),
    Link(Box<str>),
    /// A commit of another repository. It reads as an empty directory until its tree is grafted on.
    Submodule(ContentId),
}

impl Node {
    pub(crate) fn file(id: ContentId, executable: bool) -> Self {
        Self::File(Entry { id, kind: if executable { EntryKind::Executable } else { EntryKind::File } })
    }

    pub(crate) fn entry(&self) -> Entry {
        match self {
            Self::File(entry) => *entry,
            Self::Dir(dir) => Entry { id: dir.id, kind: EntryKind::Directory },
            Self::Link(target) => Entry { id: ContentId::of(&[b"link", target.as_bytes()]), kind: EntryKind::Symlink },
            Self::Submodule(id) => Entry { id: *id, kind: EntryKind::Directory },
        }
    }

    pub(crate) fn items(&self) -> &[Item] {
        if let Self::Dir(dir) = self { &dir.items } else { &[] }
    }

    pub(crate) fn child(&self, name: &str) -> Option<&Item> {
        let items = self.items();
        items.get(items.binary_search_by(|item| (*item.name).cmp(name)).ok()?)
    }

    fn has_references(&self) -> bool {
        match self {
            Self::File(_) => false,
            Self::Dir(dir) => dir.has_references,
            Self::Link(_) | Self::Submodule(_) => true,
        }
    }

    /// The symlinks and submodules below this node, whose path is `path`.
    pub(crate) fn references<'a>(&'a self, path: &str, found: &mut Vec<(String, &'a Node)>) {
        match self {
            Self::Link(_) | Self::Submodule(_) => found.push((path.to_owned(), self)),
            Self::Dir(dir) if dir.has_references => {
                for item in dir.items.iter().filter(|item| item.node.has_references()) {
                    item.node.references(&join(path, &item.name), found);
                }
            }
            _ => {}
        }
    }
}

#[derive(Clone)]
pub(crate) struct Item {
    pub name: Box<str>,
    pub node: Node,
}

pub(crate) struct Dir {
    pub id: ContentId,
    pub contents: Arc<dyn Contents>,
    /// Sorted by name, each name once.
    items: Box<[Item]>,
    paths_below: u64,
    depth: usize,
    has_references: bool,
}

impl Dir {
    pub(crate) fn new(id: ContentId, mut items: Vec<Item>, contents: Arc<dyn Contents>) -> Result<Arc<Self>> {
        if let Some(item) = items.iter().find(|item| matches!(&*item.name, "" | "." | "..") || item.name.contains('/'))
        {
            return Err(SourceError::path(&item.name, "not a valid file name"));
        }
        items.sort_by(|one, other| one.name.cmp(&other.name));
        items.dedup_by(|one, other| one.name == other.name);
        let dirs = || items.iter().filter_map(|item| if let Node::Dir(dir) = &item.node { Some(dir) } else { None });
        let paths_below = items.len() as u64 + dirs().map(|dir| dir.paths_below).sum::<u64>();
        let depth = 1 + dirs().map(|dir| dir.depth).max().unwrap_or(0);
        check_extent(paths_below, depth)?;
        let has_references = items.iter().any(|item| item.node.has_references());
        Ok(Arc::new(Self { id, contents, items: items.into(), paths_below, depth, has_references }))
    }

    /// A copy with `tree` in place of what is at `path`.
    pub(crate) fn grafted(&self, path: &str, tree: &Arc<Dir>) -> Result<Arc<Self>> {
        let (name, below) = path.split_once('/').unwrap_or((path, ""));
        let mut items = self.items.to_vec();
        if let Some(item) = items.iter_mut().find(|item| *item.name == *name) {
            item.node = Node::Dir(match &item.node {
                Node::Dir(dir) => dir.grafted(below, tree)?,
                _ => tree.clone(),
            });
        }
        Self::new(ContentId::of(&[&self.id.0, &tree.id.0, path.as_bytes()]), items, self.contents.clone())
    }
}

pub(crate) fn check_extent(paths: u64, depth: usize) -> Result<()> {
    let too_large = |limit, unit| Err(SourceError::TooLarge { what: "the file tree".to_owned(), limit, unit });
    match (paths > MAX_ENTRIES, depth > MAX_DEPTH) {
        (true, _) => too_large(MAX_ENTRIES, "files"),
        (_, true) => too_large(MAX_DEPTH as u64, "nested directories"),
        _ => Ok(()),
    }
}

pub(crate) fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}
