//! Reads a bare repository's objects, without a child process.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use gix::ObjectId;
use gix::objs::tree::EntryKind;
use gix::objs::{CommitRef, Exists, Find, FindHeader, Kind, TreeRefIter};
use gix::odb::Store;
use parking_lot::Mutex;

use super::packs::Packs;
use crate::error::{Result, SourceError};
use crate::snapshot::tree::{ContentId, Contents, Dir, ITEM_WEIGHT, Item, LargeFiles, Node, check_extent};

pub(crate) const HASH: gix::hash::Kind = gix::hash::Kind::Sha1;
const MAX_OBJECT_BYTES: u64 = 512 << 20;
const MAX_POINTER_BYTES: u64 = 1024;
const MAX_LINK_BYTES: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitInfo {
    /// `Name <address>`.
    pub author: String,
    pub date: jiff::Timestamp,
    pub message: String,
    pub tags: Vec<String>,
}

pub(crate) struct Objects {
    directory: PathBuf,
    store: Arc<Store>,
    damaged: AtomicBool,
    packs: Packs,
    loaded: Mutex<Loaded>,
    leases: Mutex<Vec<Weak<ContentId>>>,
}

/// The directories that some snapshot still holds, so that a new commit costs only what it changed.
#[derive(Default)]
struct Loaded {
    dirs: HashMap<ContentId, Weak<Dir>>,
    sweep_at: usize,
}

fn object_id(id: ContentId) -> ObjectId {
    ObjectId::from_bytes_or_panic(&id.0)
}

pub(crate) fn content_id(id: &gix::oid) -> ContentId {
    ContentId::truncating(id.as_bytes())
}

impl Objects {
    pub(super) fn open(directory: &Path) -> Result<Self> {
        let options = gix::odb::store::init::Options {
            alloc_limit_bytes: Some(MAX_OBJECT_BYTES as usize),
            current_dir: Some(directory.to_owned()),
            ..Default::default()
        };
        let store = Store::at_opts(directory.join("objects"), HASH, &mut std::iter::empty(), options);
        let store = Arc::new(store.map_err(SourceError::storage)?);
        Ok(Self {
            directory: directory.to_owned(),
            store,
            damaged: AtomicBool::new(false),
            packs: Packs::new(directory),
            loaded: Mutex::default(),
            leases: Mutex::default(),
        })
    }

    /// gix trusts an index, and panics on one that is corrupt.
    fn warily<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        catch_unwind(AssertUnwindSafe(read)).inspect_err(|_| self.mark_damaged()).ok()
    }

    /// For after a program has changed the packs. Lets go of those that are gone.
    pub(super) fn reload(&self) {
        if self.packs.are_intact_now() {
            // A miss makes gix look at the directory again.
            self.has(ContentId([0xff; 20]));
        } else {
            self.mark_damaged();
        }
    }

    /// The commit or tag is not collected while the answer is held.
    pub(super) fn lease(&self, tip: ContentId) -> Arc<ContentId> {
        let (lease, mut leases) = (Arc::new(tip), self.leases.lock());
        if leases.len() == leases.capacity() {
            leases.retain(|lease| lease.strong_count() > 0);
        }
        leases.push(Arc::downgrade(&lease));
        lease
    }

    pub(super) fn leased(&self) -> HashSet<ContentId> {
        self.leases.lock().iter().filter_map(Weak::upgrade).map(|tip| *tip).collect()
    }

    /// Where the LFS files of these commits are.
    pub(super) fn large_files_of(self: &Arc<Self>, tips: &HashSet<ContentId>) -> Result<HashSet<PathBuf>> {
        let roots: Vec<_> = tips.iter().map(|tip| Ok(Node::Dir(self.tree_of(*tip)?.0))).collect::<Result<_>>()?;
        let (mut pending, mut seen, mut found) = (Vec::from_iter(&roots), HashSet::new(), HashSet::new());
        while let Some(node) = pending.pop() {
            match node {
                _ if !seen.insert(node.entry().id) => {}
                Node::File(file) => found.extend(self.large_file(file.id, LargeFiles::Contents)?.map(|(path, _)| path)),
                _ => pending.extend(node.items().iter().map(|item| &item.node)),
            }
        }
        Ok(found)
    }

    pub(super) fn has(&self, id: ContentId) -> bool {
        self.warily(|| self.store.to_cache_arc().exists(&object_id(id))).unwrap_or(false)
    }

    /// The one object that starts with these hex digits.
    pub(super) fn complete(&self, prefix: &str) -> Option<ContentId> {
        let prefix = gix::hash::Prefix::from_hex(prefix).ok()?;
        Some(content_id(&self.warily(|| self.store.to_handle_arc().lookup_prefix(prefix, None))?.ok()??.ok()?))
    }

    pub(super) fn mark_damaged(&self) {
        self.damaged.store(true, Ordering::Relaxed);
    }

    fn damage(&self, id: ContentId, cause: impl Display) -> SourceError {
        self.mark_damaged();
        SourceError::Storage(format!("Git object {id} cannot be read: {cause}"))
    }

    fn length(&self, id: ContentId) -> Result<u64> {
        let header = self.warily(|| self.store.to_cache_arc().try_header(&object_id(id))).unwrap_or(Ok(None));
        let header = header.map_err(|error| self.damage(id, error))?;
        Ok(header.ok_or_else(|| self.damage(id, "it is missing"))?.size)
    }

    pub(crate) fn object(&self, id: ContentId) -> Result<(Kind, Vec<u8>)> {
        let mut buffer = Vec::new();
        let find = || {
            let found = self.store.to_cache_arc().try_find(&object_id(id), &mut buffer);
            found.map(|found| found.map(|object| (object.kind, object.data.to_vec())))
        };
        match self.warily(find).unwrap_or(Ok(None)) {
            Ok(Some(object)) => Ok(object),
            Ok(None) => Err(self.damage(id, "it is missing")),
            Err(_) if self.length(id)? > MAX_OBJECT_BYTES => {
                Err(SourceError::too_many_bytes(format!("Git object {id}"), MAX_OBJECT_BYTES))
            }
            Err(error) => Err(self.damage(id, error)),
        }
    }

    /// The commit that `id` is, or that its tags lead to.
    pub(crate) fn commit(&self, mut id: ContentId) -> Result<(ContentId, Vec<u8>)> {
        loop {
            id = match self.object(id)? {
                (Kind::Commit, bytes) => return Ok((id, bytes)),
                (Kind::Tag, bytes) => first_id(&bytes).ok_or_else(|| malformed(id))?,
                _ => return Err(SourceError::path(&id.to_string(), "not a commit")),
            };
        }
    }

    pub(super) fn commit_info(&self, id: ContentId) -> Result<CommitInfo> {
        let (_, bytes) = self.commit(id)?;
        let commit = CommitRef::from_bytes(&bytes, HASH).map_err(|_| malformed(id))?;
        let author = commit.author().map_err(|_| malformed(id))?;
        Ok(CommitInfo {
            author: format!("{} <{}>", author.name, author.email),
            date: jiff::Timestamp::from_second(author.seconds()).unwrap_or_default(),
            message: commit.message.to_string().trim_end().to_owned(),
            tags: Vec::new(),
        })
    }

    /// A commit's tree, and the weight of the part that was not in memory already.
    pub(super) fn tree_of(self: &Arc<Self>, commit: ContentId) -> Result<(Arc<Dir>, usize)> {
        let tree = first_id(&self.commit(commit)?.1).ok_or_else(|| malformed(commit))?;
        let (mut loaded, mut new_items) = (self.loaded.lock(), 0);
        if loaded.dirs.len() > loaded.sweep_at {
            loaded.dirs.retain(|_, dir| dir.strong_count() > 0);
            loaded.sweep_at = 2 * loaded.dirs.len();
        }
        let root = self.load(tree, 1, &mut loaded, &mut new_items)?;
        Ok((root, new_items as usize * ITEM_WEIGHT))
    }

    fn load(
        self: &Arc<Self>,
        id: ContentId,
        depth: usize,
        loaded: &mut Loaded,
        new_items: &mut u64,
    ) -> Result<Arc<Dir>> {
        if let Some(dir) = loaded.dirs.get(&id).and_then(Weak::upgrade) {
            return Ok(dir);
        }
        let (_, bytes) = self.object(id)?;
        let mut items = Vec::new();
        for entry in TreeRefIter::from_bytes(&bytes, HASH) {
            *new_items += 1;
            check_extent(*new_items, depth)?;
            let entry = entry.map_err(|_| malformed(id))?;
            let (name, child) = (String::from_utf8_lossy(entry.filename), content_id(entry.oid));
            if name.eq_ignore_ascii_case(".git") {
                return Err(SourceError::path(&name, "not a valid file name"));
            }
            let node = match entry.mode.kind() {
                EntryKind::Tree => Node::Dir(self.load(child, depth + 1, loaded, new_items)?),
                EntryKind::Commit => Node::Submodule(child),
                EntryKind::Link if self.length(child)? > MAX_LINK_BYTES => {
                    return Err(SourceError::too_many_bytes(format!("the symlink {name}"), MAX_LINK_BYTES));
                }
                EntryKind::Link => Node::Link(String::from_utf8_lossy(&self.object(child)?.1).into()),
                kind => Node::file(child, kind == EntryKind::BlobExecutable),
            };
            items.push(Item { name: name.into(), node });
        }
        let dir = Dir::new(id, items, self.clone())?;
        loaded.dirs.insert(id, Arc::downgrade(&dir));
        Ok(dir)
    }

    /// Where `git lfs fetch` has put the file that this blob points to, and its size, if the blob is a pointer.
    fn large_file(&self, id: ContentId, large: LargeFiles) -> Result<Option<(PathBuf, u64)>> {
        if large == LargeFiles::Pointers || self.length(id)? > MAX_POINTER_BYTES {
            return Ok(None);
        }
        let (_, bytes) = self.object(id)?;
        let text = String::from_utf8_lossy(&bytes);
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
        let hash = field("oid sha256:").filter(|hash| hash.len() == 64 && hex::decode(hash).is_ok());
        let (true, Some(hash), Some(Ok(size))) =
            (text.starts_with("version https://git-lfs"), hash, field("size ").map(str::parse))
        else {
            return Ok(None);
        };
        Ok(Some((self.directory.join(format!("lfs/objects/{}/{}/{hash}", &hash[..2], &hash[2..4])), size)))
    }
}

impl Contents for Objects {
    fn read(&self, id: ContentId, large: LargeFiles) -> Result<Vec<u8>> {
        match self.large_file(id, large)? {
            Some((_, size)) if size > MAX_OBJECT_BYTES => {
                Err(SourceError::too_many_bytes(format!("LFS object {id}"), MAX_OBJECT_BYTES))
            }
            Some((path, size)) => match fs::read(path) {
                Ok(bytes) if bytes.len() as u64 == size => Ok(bytes),
                _ => Err(self.damage(id, "its LFS file is missing or incomplete")),
            },
            None => Ok(self.object(id)?.1),
        }
    }

    fn size(&self, id: ContentId, large: LargeFiles) -> Result<u64> {
        self.large_file(id, large)?.map_or_else(|| self.length(id), |(_, size)| Ok(size))
    }

    fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed) || !self.packs.are_intact()
    }
}

/// A commit's first line names its tree, and a tag's the object that it is for.
fn first_id(object: &[u8]) -> Option<ContentId> {
    let word = object.split(u8::is_ascii_whitespace).nth(1)?;
    ContentId::from_hex(str::from_utf8(word).ok()?)
}

fn malformed(id: ContentId) -> SourceError {
    SourceError::path(&id.to_string(), "the Git object is malformed")
}
