//! The repository as a gzipped tar, in a file without a name.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
    sync::Arc,
};

use aws_lc_rs::digest::{Context, SHA256};
use flate2::{Compression, write::GzEncoder};
use tar::{Builder, EntryType, Header};
use trueup_model::glob::Glob;
use trueup_source::{EntryKind, MAX_COPY_BYTES};

use crate::{
    error::{Failure, Result},
    job::Job,
    lanes::blocking,
    paths,
    pipeline::Run,
    scratch::Scratch,
};

const CHUNK: usize = 256 << 10;

#[derive(Clone)]
pub(super) struct Archive {
    file: Arc<File>,
    pub(super) checksum: String,
    pub(super) size: u64,
}

impl Archive {
    pub(super) async fn of(run: &Run<'_>) -> Result<Self> {
        let (job, root) = (run.job.clone(), run.shared.scratch.clone());
        blocking(move || {
            let file = Arc::new(tempfile::tempfile_in(Scratch::new(&root)?.path())?);
            let mut tar = Builder::new(GzEncoder::new(BufWriter::new(&*file), Compression::fast()));
            append_all(&job, &mut tar)?;
            tar.into_inner()?.finish()?.flush()?;
            let mut archive = Self { size: file.metadata()?.len(), file, checksum: String::new() };
            let mut hash = Context::new(&SHA256);
            archive.chunks().try_for_each(|chunk| chunk.map(|chunk| hash.update(&chunk)))?;
            archive.checksum = hex::encode(hash.finish());
            Ok(archive)
        })
        .await
    }

    /// The file has just been written, so these reads come from the page cache.
    pub(super) fn chunks(&self) -> impl Iterator<Item = io::Result<Vec<u8>>> + Send + use<> {
        let (file, size) = (self.file.clone(), self.size);
        (0..size).step_by(CHUNK).map(move |offset| {
            let mut chunk = vec![0; usize::try_from(size - offset).map_or(CHUNK, |left| left.min(CHUNK))];
            file.read_exact_at(&mut chunk, offset).map(|()| chunk)
        })
    }
}

fn too_large() -> Failure {
    Failure::content(format_args!(
        "the repository exceeds the size limit of {MAX_COPY_BYTES} bytes for a plugin; see reposerver.plugin.tar.exclusions"
    ))
}

fn append_all(job: &Job, tar: &mut Builder<impl Write>) -> Result<()> {
    let exclusions = job.settings().plugin_exclusions.iter().map(|it| Ok(Glob::new(it)?.with_separator('/')));
    let exclusions = exclusions.collect::<Result<Vec<_>>>()?;
    let (mut pending, mut room) = (vec![String::new()], MAX_COPY_BYTES);
    while let Some(directory) = pending.pop() {
        for (name, entry) in job.snapshot.list(&directory)? {
            let path = paths::child(&directory, &name);
            if exclusions.iter().any(|glob| glob.matches(&path)) {
                continue;
            }
            let mut header = Header::new_gnu();
            header.set_size(0);
            header.set_mode(if entry.kind == EntryKind::File { 0o644 } else { 0o755 });
            match entry.kind {
                EntryKind::Directory => {
                    header.set_entry_type(EntryType::Directory);
                    tar.append_data(&mut header, &path, io::empty())?;
                    pending.push(path);
                }
                EntryKind::Symlink => {
                    header.set_entry_type(EntryType::Symlink);
                    if let Ok(Some(target)) = job.snapshot.real_path(&path) {
                        tar.append_link(&mut header, &path, paths::relative(&directory, &target))?;
                    }
                }
                EntryKind::File | EntryKind::Executable => {
                    let bytes = job.snapshot.read(&path)?;
                    room = room.checked_sub(bytes.len() as u64).ok_or_else(too_large)?;
                    header.set_entry_type(EntryType::Regular);
                    header.set_size(bytes.len() as u64);
                    tar.append_data(&mut header, &path, bytes.as_slice())?;
                }
            }
        }
    }
    Ok(())
}
