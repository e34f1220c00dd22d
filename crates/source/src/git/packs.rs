//! Notices that a pack has been cut short under us. Packs are mapped into memory, where reading one that has shrunk
//! would end the process.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::disk;

/// All the apps of a repository ask at once.
const TRUSTED_FOR: Duration = Duration::from_millis(50);

/// By name and inode: a file that was replaced harms no reader of the old one.
type Lengths = HashMap<(OsString, u64), u64>;

pub(super) struct Packs {
    directory: PathBuf,
    /// None once one has changed.
    seen: Mutex<Option<(Lengths, Instant)>>,
}

impl Packs {
    pub(super) fn new(repository: &Path) -> Self {
        let directory = repository.join("objects/pack");
        Self { seen: Mutex::new(Some((lengths(&directory), Instant::now()))), directory }
    }

    pub(super) fn are_intact(&self) -> bool {
        let is_recent = self.seen.lock().as_ref().is_some_and(|(_, at)| at.elapsed() < TRUSTED_FOR);
        is_recent || self.are_intact_now()
    }

    pub(super) fn are_intact_now(&self) -> bool {
        let mut seen = self.seen.lock();
        *seen = seen.take().and_then(|(before, _)| {
            let now = lengths(&self.directory);
            let is_same = now.iter().all(|(file, length)| before.get(file).is_none_or(|old| old == length));
            is_same.then(|| (now, Instant::now()))
        });
        seen.is_some()
    }
}

/// Git writes a pack under another name first.
fn lengths(directory: &Path) -> Lengths {
    let packs = disk::children(directory).filter(|file| file.file_name().as_encoded_bytes().starts_with(b"pack-"));
    let mapped = packs.filter(|file| file.path().extension().is_some_and(|it| it == "pack" || it == "idx"));
    mapped.filter_map(|file| file.metadata().ok().map(|about| ((file.file_name(), about.ino()), about.len()))).collect()
}
