//! Frees what a mirror no longer needs: rewritten history, branches that nobody follows, previews' merges and old LFS
//! files. That rewrites the whole repository, so it waits until the mirror has doubled.

use std::fs::{self, DirEntry};
use std::sync::Arc;
use std::time::Duration;

use super::{Mirror, Objects};
use crate::disk;
use crate::error::{Result, SourceError};
use crate::shared::blocking;

/// Less garbage than this is not worth two programs.
const LEAST_GROWTH: u64 = 64 << 10;
/// Tells the next process the size after the last collection, or each start would rewrite every mirror.
const SIZE_FILE: &str = "collected-size";

impl Mirror {
    /// What is kept is the history of each commit that is in use, or that was fetched within `lifetime`.
    pub(crate) async fn collect(self: Arc<Self>, lifetime: Duration, timeout: Duration) -> Result<()> {
        // A fetch may hang, and the other mirrors must not wait for it.
        let (Ok(mut collected_size), Some(objects)) = (self.writing.try_lock(), self.readable()) else { return Ok(()) };
        let measure = || {
            let mirror = self.clone();
            blocking(move || {
                mirror.remove_drafts();
                Ok(disk::files(&mirror.directory).iter().flat_map(DirEntry::metadata).map(|it| it.len()).sum::<u64>())
            })
        };
        let (size, note) = (measure().await?, self.directory.join(SIZE_FILE));
        if *collected_size == 0 {
            *collected_size = fs::read_to_string(&note).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
        }
        if size < *collected_size + LEAST_GROWTH.max(*collected_size) {
            return Ok(());
        }
        // After a failure too, the next try waits for the next doubling.
        *collected_size = size;
        let (mirror, roots) = (self.clone(), objects.clone());
        blocking(move || mirror.mark_roots(&roots, lifetime)).await?;
        for arguments in [["repack", "-adqn"], ["prune", "--expire=now"]] {
            self.local_git(timeout).args(arguments).run().await?;
        }
        objects.reload();
        *collected_size = measure().await?;
        // Its loss costs only one more collection.
        let _ = fs::write(note, collected_size.to_string());
        Ok(())
    }

    /// What a program that was killed, or that filled the disk, has left. The caller holds `writing`.
    pub(super) fn remove_drafts(&self) {
        let is_draft = |file: &DirEntry| !file.file_name().as_encoded_bytes().starts_with(b"pack-");
        for draft in disk::children(&self.directory.join("objects/pack")).filter(is_draft) {
            let _ = fs::remove_file(draft.path());
        }
    }

    fn mark_roots(&self, objects: &Arc<Objects>, lifetime: Duration) -> Result<()> {
        let (leased, kept) = (objects.leased(), self.directory.join("refs/leased"));
        let is_old = |file: &DirEntry| file.metadata().ok()?.modified().ok()?.elapsed().ok().map(|it| it >= lifetime);
        let mark = || {
            disk::remove(&kept)?;
            for old in disk::files(&self.directory.join("refs")).iter().filter(|file| is_old(file) == Some(true)) {
                fs::remove_file(old.path())?;
            }
            disk::make_private(&kept)?;
            leased.iter().try_for_each(|tip| fs::write(kept.join(tip.to_string()), format!("{tip}\n")))
        };
        mark().map_err(|error| {
            // A ref that is empty would fail each fetch.
            let _ = disk::remove(&kept);
            SourceError::storage(error)
        })?;
        let mut large_files = disk::files(&self.directory.join("lfs/objects"));
        if !large_files.is_empty() {
            let wanted = objects.large_files_of(&leased)?;
            large_files.retain(|file| !wanted.contains(&file.path()));
        }
        large_files.iter().try_for_each(|file| fs::remove_file(file.path())).map_err(SourceError::storage)
    }
}
