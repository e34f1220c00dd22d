//! Directories in the data directory, which may be lost, filled or damaged under us. Everything here blocks.

use std::fs::{self, DirBuilder, DirEntry};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// With those above it. Only our user can enter them.
pub fn make_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// Whatever is at `path`, if anything is.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// For what a program has printed.
pub(crate) fn is_said_to_be_full(complaint: &str) -> bool {
    let lower = complaint.to_lowercase();
    ["no space left on device", "disk quota exceeded", "out of diskspace"].iter().any(|sign| lower.contains(sign))
}

/// None, if it cannot be read.
pub(crate) fn children(directory: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// The files at any depth.
pub(crate) fn files(directory: &Path) -> Vec<DirEntry> {
    let is_directory = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    children(directory)
        .flat_map(|entry| if is_directory(&entry) { files(&entry.path()) } else { vec![entry] })
        .collect()
}
