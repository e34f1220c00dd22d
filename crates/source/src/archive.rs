//! Reads tar archives from strangers. No entry may leave the root, and the unpacked size is limited.

use std::io::{self, Read};
use std::path::Path;

use tar::EntryType;

use crate::error::{Result, SourceError};
use crate::snapshot::tree::Node;
use crate::snapshot::{Builder, Snapshot};

/// Long names and other extended headers are read into memory, so they have a limit of their own.
const MAX_HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Root {
    AsPacked,
    /// A chart is packed inside a directory of its name.
    TopDirectory,
}

/// Unpacks a tar archive. Nothing is written to `destination` unless all of the archive is acceptable. Blocks.
pub fn unpack_tar(tar: impl Read, destination: &Path, max_bytes: u64) -> Result<()> {
    let (snapshot, _) = read_tar(tar, Root::AsPacked, max_bytes, &std::env::temp_dir())?;
    snapshot.check_symlinks()?;
    snapshot.copy_at_most(max_bytes, &[""], destination)
}

/// The archive's files, and their weight in a cache. Symlinks are not checked yet.
pub(crate) fn read_tar(tar: impl Read, root: Root, max_bytes: u64, scratch: &Path) -> Result<(Snapshot, usize)> {
    let invalid = |error: io::Error| SourceError::full_or(error, SourceError::Archive);
    let mut builder = Builder::new(scratch)?;
    let allowance = std::cell::Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed { source: tar, allowance: &allowance });
    let mut room = max_bytes;
    for entry in archive.entries().map_err(invalid)? {
        let mut entry = entry.map_err(invalid)?;
        // Each header counts too, or endless empty entries would pass.
        room = room
            .checked_sub(entry.size().saturating_add(512))
            .ok_or_else(|| SourceError::too_many_bytes("the unpacked archive", max_bytes))?;
        allowance.set(entry.size().saturating_add(MAX_HEADER_BYTES));
        let path = place_of(&entry.path_bytes(), root)?;
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            _ if path.is_empty() => {}
            EntryType::Directory => builder.add_directory(&path)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
                let file = builder.store(&mut entry, executable).map_err(invalid)?;
                builder.add(&path, file)?;
            }
            EntryType::Symlink => builder.add(&path, Node::Link(String::from_utf8_lossy(&target).into()))?,
            EntryType::Link => {
                let file = builder.file_at(&place_of(&target, root)?);
                builder.add(&path, file.ok_or_else(|| SourceError::path(&path, "a hard link to no file"))?)?;
            }
            _ => {}
        }
    }
    builder.finish()
}

fn place_of(name: &[u8], root: Root) -> Result<String> {
    let name = String::from_utf8_lossy(name);
    let parts = || name.split('/').filter(|part| !matches!(*part, "" | "."));
    if name.starts_with('/') || parts().any(|part| part == "..") {
        let shown: String = name.chars().take(200).collect();
        return Err(SourceError::path(&shown, "the archive entry leads outside the archive's root"));
    }
    Ok(parts().skip(usize::from(root == Root::TopDirectory)).collect::<Vec<_>>().join("/"))
}

struct Rationed<'a, R> {
    source: R,
    allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an entry's header is too large"))?);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Entries are `name=content`, `name->symlink` or `name=>hard link`.
    fn packed(entries: &[&str]) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for entry in entries {
            let forms = [("->", EntryType::Symlink), ("=>", EntryType::Link), ("=", EntryType::Regular)];
            let ((name, rest), kind) =
                forms.iter().find_map(|(sign, kind)| Some((entry.split_once(sign)?, *kind))).unwrap();
            let content = if kind.is_file() { rest } else { "" };
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            if !kind.is_file() {
                header.set_link_name_literal(rest).unwrap();
            }
            header.set_entry_type(kind);
            header.set_size(content.len() as u64);
            header.set_cksum();
            tar.append(&header, content.as_bytes()).unwrap();
        }
        tar.into_inner().unwrap()
    }

    #[test]
    fn files_and_links_are_unpacked() {
        let directory = tempfile::tempdir().unwrap();
        let tar = packed(&["./a/one=old", "a/one=1", "b/soft->../a/one", "b/hard=>a/one"]);
        unpack_tar(&tar[..], directory.path(), 10_000).unwrap();
        for path in ["a/one", "b/soft", "b/hard"] {
            assert_eq!(fs::read(directory.path().join(path)).unwrap(), b"1");
        }
    }

    #[test]
    fn what_leaves_the_root_or_passes_the_limit_is_refused_before_anything_is_written() {
        let big = format!("big={}", "x".repeat(10_000));
        let cases: [(&[&str], &str); 9] = [
            (&["../up=x"], "outside"),
            (&["/absolute=x"], "outside"),
            (&["link->/elsewhere"], "outside"),
            (&["a/link->../.."], "outside"),
            (&["a/top->..", "link->a/top/.."], "outside"),
            (&["hard=>../up"], "outside"),
            (&["link->a", "link/through=x"], "used as a directory"),
            (&[&big], "size limit"),
            (&["empty="; 30], "size limit"),
        ];
        for (entries, wanted) in cases {
            let directory = tempfile::tempdir().unwrap();
            let tar = packed(&[&["fine=x"], entries].concat());
            let message = unpack_tar(&tar[..], directory.path(), 10_000).unwrap_err().to_string();
            assert!(message.contains(wanted), "{entries:?}: {message}");
            assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
        }
    }

    #[test]
    fn hard_links_do_not_multiply_a_file_past_the_limit() {
        let tar = packed(&[&format!("a={}", "x".repeat(4000)), "b=>a", "c=>a"]);
        let result = unpack_tar(&tar[..], tempfile::tempdir().unwrap().path(), 10_000);
        assert!(matches!(result, Err(SourceError::TooLarge { .. })), "{result:?}");
    }

    #[test]
    fn an_archive_that_is_cut_short_is_refused() {
        let tar = packed(&[&format!("file={}", "x".repeat(2000))]);
        let result = unpack_tar(&tar[..1500], tempfile::tempdir().unwrap().path(), 10_000);
        assert!(matches!(result, Err(SourceError::Archive(_))), "{result:?}");
    }
}
