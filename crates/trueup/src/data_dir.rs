//! Chooses the directory for copies of repositories, renders under way and the timeline.

use std::{
    fs::{File, TryLockError},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use trueup_source::disk;

/// Holds those of further processes that were given the same one.
const FURTHER: &str = "further";

pub(crate) struct DataDir {
    pub(crate) path: PathBuf,
    /// Where other processes keep theirs.
    pub(crate) neighbours: PathBuf,
    _lock: File,
}

impl DataDir {
    /// It holds private repositories, and what is in it gets deployed. So it has to be ours alone.
    pub(crate) fn claim(given: Option<&Path>) -> anyhow::Result<Self> {
        let user = rustix::process::geteuid().as_raw();
        let root = given.map_or_else(|| std::env::temp_dir().join(format!("trueup-{user}")), Path::to_owned);
        let root = std::path::absolute(root)?;
        let (mut path, mut neighbours, mut number) = (root.clone(), root.join(FURTHER), 1);
        loop {
            let lock = disk::make_private(&path).and_then(|()| File::open(&path));
            let lock = lock.with_context(|| format!("cannot create {}", path.display()))?;
            let is_ours = given.is_some() || path.symlink_metadata()?.uid() == user;
            anyhow::ensure!(is_ours, "{} belongs to another user; pass --data-dir", path.display());
            // A file system that has no locks is no reason to stop.
            if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
                return Ok(Self { path, neighbours, _lock: lock });
            }
            number += 1;
            (path, neighbours) = (root.join(FURTHER).join(number.to_string()), root.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_processes_never_have_one_directory_and_a_successor_gets_the_one_that_is_free() {
        let root = tempfile::tempdir().unwrap();
        let claim = || DataDir::claim(Some(root.path())).unwrap();
        let (first, second) = (claim(), claim());
        assert_eq!([&first.path, &second.path], [root.path(), &root.path().join("further/2")]);
        drop(first);
        assert_eq!(claim().path, root.path());
    }
}
