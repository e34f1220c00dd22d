//! Makes a snapshot of files that are not in Git. Their bytes go, one after another, into one temporary file.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aws_lc_rs::digest;
use tempfile::{NamedTempFile, TempPath};

use super::Snapshot;
use super::tree::{ContentId, Contents, Dir, ITEM_WEIGHT, Item, LargeFiles, Node, check_extent, join};
use crate::error::{Result, SourceError};

/// A byte on disk weighs this many times less than one in memory.
const DISK_DISCOUNT: u64 = 64;

enum Draft {
    Leaf(Node),
    Dir(BTreeMap<Box<str>, Draft>),
}

pub(crate) struct Builder {
    root: BTreeMap<Box<str>, Draft>,
    paths: u64,
    file: BufWriter<NamedTempFile>,
    length: u64,
    spans: HashMap<ContentId, Span>,
}

#[derive(Clone, Copy)]
struct Span {
    start: u64,
    length: u64,
}

impl Builder {
    pub(crate) fn new(scratch: &Path) -> Result<Self> {
        let file = crate::disk::make_private(scratch).and_then(|()| NamedTempFile::new_in(scratch));
        let file = BufWriter::new(file.map_err(SourceError::storage)?);
        Ok(Self { root: BTreeMap::new(), paths: 0, file, length: 0, spans: HashMap::new() })
    }

    /// Keeps a file's bytes, to be placed with [`Self::add`].
    pub(crate) fn store(&mut self, mut bytes: impl Read, executable: bool) -> io::Result<Node> {
        let (start, mut hash, mut buffer) = (self.length, digest::Context::new(&digest::SHA256), [0; 16 << 10]);
        while let count @ 1.. = bytes.read(&mut buffer)? {
            hash.update(&buffer[..count]);
            self.file.write_all(&buffer[..count])?;
            self.length += count as u64;
        }
        let id = ContentId::truncating(hash.finish().as_ref());
        self.spans.insert(id, Span { start, length: self.length - start });
        Ok(Node::file(id, executable))
    }

    /// A later file replaces an earlier one, as when an archive is unpacked.
    pub(crate) fn add(&mut self, path: &str, node: Node) -> Result<()> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        self.paths += 1;
        self.directory(parent)?.insert(name.into(), Draft::Leaf(node));
        Ok(())
    }

    pub(crate) fn add_directory(&mut self, path: &str) -> Result<()> {
        self.directory(path).map(drop)
    }

    /// The file that was added at `path`.
    pub(crate) fn file_at(&mut self, path: &str) -> Option<Node> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        match self.directory(parent).ok()?.get(name)? {
            Draft::Leaf(file @ Node::File(_)) => Some(file.clone()),
            _ => None,
        }
    }

    fn directory(&mut self, path: &str) -> Result<&mut BTreeMap<Box<str>, Draft>> {
        check_extent(self.paths, path.split('/').count())?;
        let mut directory = &mut self.root;
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let draft = directory.entry(name.into()).or_insert_with(|| {
                self.paths += 1;
                Draft::Dir(BTreeMap::new())
            });
            let Draft::Dir(next) = draft else {
                return Err(SourceError::path(path, "a file or symlink is used as a directory"));
            };
            directory = next;
        }
        Ok(directory)
    }

    /// The snapshot, and its weight in a cache.
    pub(crate) fn finish(self) -> Result<(Snapshot, usize)> {
        let weight = self.paths as usize * 2 * ITEM_WEIGHT + (self.length / DISK_DISCOUNT) as usize;
        let path = self.file.into_inner().map_err(SourceError::storage)?.into_temp_path();
        let contents: Arc<dyn Contents> = Arc::new(Spool { path, spans: self.spans, damaged: AtomicBool::new(false) });
        Ok((Snapshot::new(seal(self.root, &contents)?, LargeFiles::Pointers, vec![contents]), weight))
    }

    fn add_from_disk(&mut self, place: &Path, path: &str) -> Result<()> {
        let failed = |error| SourceError::Storage(format!("reading {}: {error}", place.display()));
        let about = fs::symlink_metadata(place).map_err(failed)?;
        if about.is_symlink() {
            self.add(path, Node::Link(fs::read_link(place).map_err(failed)?.to_string_lossy().into()))?;
        } else if about.is_file() {
            let executable = about.permissions().mode() & 0o100 != 0;
            let file = File::open(place).and_then(|file| self.store(file, executable)).map_err(failed)?;
            self.add(path, file)?;
        } else if about.is_dir() {
            self.add_directory(path)?;
            for entry in fs::read_dir(place).map_err(failed)? {
                let name = entry.map_err(failed)?.file_name();
                if name != ".git" {
                    self.add_from_disk(&place.join(&name), &join(path, &name.to_string_lossy()))?;
                }
            }
        }
        Ok(())
    }
}

impl Snapshot {
    /// A working tree as it is now, without `.git`. Blocks.
    pub fn of_directory(directory: &Path) -> Result<Self> {
        Self::of_paths(directory, &[""])
    }

    /// Those of these files and directories that a working tree has. Blocks.
    pub fn of_paths(directory: &Path, paths: &[&str]) -> Result<Self> {
        let mut builder = Builder::new(&std::env::temp_dir())?;
        for path in paths {
            let place = directory.join(".").join(path);
            if path.is_empty() || place.symlink_metadata().is_ok() {
                builder.add_from_disk(&place, path)?;
            }
        }
        let (snapshot, _) = builder.finish()?;
        snapshot.check_symlinks()?;
        Ok(snapshot)
    }
}

fn seal(drafts: BTreeMap<Box<str>, Draft>, contents: &Arc<dyn Contents>) -> Result<Arc<Dir>> {
    let (mut items, mut listing) = (Vec::with_capacity(drafts.len()), Vec::new());
    for (name, draft) in drafts {
        let node = match draft {
            Draft::Leaf(node) => node,
            Draft::Dir(drafts) => Node::Dir(seal(drafts, contents)?),
        };
        let entry = node.entry();
        listing.extend([name.as_bytes(), &[b'/', entry.kind as u8], &entry.id.0].concat());
        items.push(Item { name, node });
    }
    Dir::new(ContentId::of(&[b"directory", &listing]), items, contents.clone())
}

/// Opened for each read, so that a thousand cached charts hold no file descriptors.
struct Spool {
    path: TempPath,
    spans: HashMap<ContentId, Span>,
    damaged: AtomicBool,
}

impl Spool {
    fn span(&self, id: ContentId) -> Result<Span> {
        self.spans.get(&id).copied().ok_or_else(|| SourceError::Storage(format!("file {id} was not kept")))
    }
}

impl Contents for Spool {
    fn read(&self, id: ContentId, _: LargeFiles) -> Result<Vec<u8>> {
        let span = self.span(id)?;
        let mut bytes = vec![0; span.length as usize];
        let read = File::open(&self.path).and_then(|file| file.read_exact_at(&mut bytes, span.start));
        if read.is_ok() && ContentId::of(&[bytes.as_slice()]) == id {
            return Ok(bytes);
        }
        self.damaged.store(true, Ordering::Relaxed);
        Err(read.map_or_else(SourceError::storage, |()| SourceError::storage("an unpacked file is damaged")))
    }

    fn size(&self, id: ContentId, _: LargeFiles) -> Result<u64> {
        Ok(self.span(id)?.length)
    }

    fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed) || !self.path.exists()
    }
}
