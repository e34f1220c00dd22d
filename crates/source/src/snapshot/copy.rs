//! Writes part of a snapshot to a directory. Only real paths are written, so nothing is written through a symlink.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use super::Snapshot;
use super::tree::{EntryKind, Node, join};
use super::walk::Walk;
use crate::error::{Result, SourceError};

/// Git stores equal files once, so a small repository can stand for any number of bytes.
pub const MAX_COPY_BYTES: u64 = 4 << 30;

impl Snapshot {
    /// Copies files and directories to the same places below `destination`, with whatever their symlinks lead to.
    /// Absent paths are skipped, and so are symlinks inside them that loop or leave the root. Blocks.
    pub fn copy_to(&self, paths: &[impl AsRef<str>], destination: &Path) -> Result<()> {
        self.copy_at_most(MAX_COPY_BYTES, paths, destination)
    }

    pub(crate) fn copy_at_most(&self, limit: u64, paths: &[impl AsRef<str>], destination: &Path) -> Result<()> {
        let (written, links_to_follow) = (HashSet::new(), Vec::new());
        let mut copy = Copy { snapshot: self, destination, written, links_to_follow, bytes: 0, limit };
        for path in paths {
            copy.arrive(&self.walk(path.as_ref())?)?;
        }
        while let Some(link) = copy.links_to_follow.pop() {
            if let Ok(walk) = self.walk(&link) {
                copy.arrive(&walk)?;
            }
        }
        Ok(())
    }
}

struct Copy<'a> {
    snapshot: &'a Snapshot,
    destination: &'a Path,
    written: HashSet<String>,
    links_to_follow: Vec<String>,
    bytes: u64,
    limit: u64,
}

impl Copy<'_> {
    fn arrive(&mut self, walk: &Walk) -> Result<()> {
        for (path, target) in &walk.links {
            self.make_parent(path)?;
            match symlink(target, self.destination.join(path)) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(failed(path)(error)),
                _ => {}
            }
        }
        let Some(node) = walk.node() else { return Ok(()) };
        let path = walk.real_path();
        self.make_parent(&path)?;
        self.write(path, node, walk.parent())
    }

    fn make_parent(&self, path: &str) -> Result<()> {
        let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
        fs::create_dir_all(self.destination.join(parent)).map_err(failed(path))
    }

    fn write(&mut self, path: String, node: &Node, parent: &Node) -> Result<()> {
        if !self.written.insert(path.clone()) {
            return Ok(());
        }
        let place = self.destination.join(&path);
        match node {
            Node::Link(_) => self.links_to_follow.push(path),
            Node::File(entry) => {
                let bytes = super::contents_of(parent, &path)?.read(entry.id, self.snapshot.large_files)?;
                self.bytes += bytes.len() as u64;
                if self.bytes > self.limit {
                    return Err(SourceError::too_many_bytes("the copy of the files for one render", self.limit));
                }
                let mode = if entry.kind == EntryKind::Executable { 0o755 } else { 0o644 };
                let file = fs::File::options().write(true).create(true).truncate(true).mode(mode).open(place);
                file.and_then(|mut file| file.write_all(&bytes)).map_err(failed(&path))?;
            }
            Node::Dir(_) | Node::Submodule(_) => {
                fs::create_dir_all(place).map_err(failed(&path))?;
                for item in node.items() {
                    self.write(join(&path, &item.name), &item.node, node)?;
                }
            }
        }
        Ok(())
    }
}

fn failed(path: &str) -> impl FnOnce(io::Error) -> SourceError {
    move |error| SourceError::Storage(format!("writing {path}: {error}"))
}
