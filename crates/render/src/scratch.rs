//! Private directories in which tools run.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use trueup_source::{Fence, disk, program::Program};

/// Far above what the largest charts take. A template can ask for any amount, and we share the tool's container.
const MAX_TOOL_MEMORY: u64 = 4 << 30;

/// Makes `root` an empty directory that only this user can enter. What a killed process left there goes.
pub(crate) fn reset(root: &Path) -> io::Result<PathBuf> {
    disk::remove(root)?;
    match disk::make_private(root) {
        // Each render says so, until there is room.
        Err(error) if disk::is_full(&error) => std::path::absolute(root),
        made => made.and_then(|()| root.canonicalize()),
    }
}

fn size_under(directory: &Path) -> io::Result<u64> {
    let size = |entry: io::Result<fs::DirEntry>| {
        let (file, path) = entry.and_then(|entry| Ok((entry.metadata()?, entry.path())))?;
        if file.is_dir() { size_under(&path) } else { Ok(file.len()) }
    };
    fs::read_dir(directory)?.map(size).sum()
}

/// Removed when dropped.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new(root: &Path) -> io::Result<Self> {
        // The data directory may be lost or damaged while we run.
        disk::make_private(root)
            .or_else(|error| fs::remove_file(root).map_or(Err(error), |()| disk::make_private(root)))?;
        let scratch = Self(TempDir::new_in(root)?);
        fs::create_dir(scratch.repository())?;
        Ok(scratch)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// Where the repository's root goes.
    pub(crate) fn repository(&self) -> PathBuf {
        self.path().join("repository")
    }

    /// The bytes of all its files. Blocks.
    pub(crate) fn size(&self) -> io::Result<u64> {
        size_under(self.path())
    }

    /// Keeps a tool from the settings of the user that we run as, and whatever it writes inside this directory.
    pub(crate) fn confine(&self, program: Program, mut fence: Fence) -> Program {
        fence.shown.push(self.path().to_owned());
        program.env("HOME", self.path()).env("TMPDIR", self.path()).max_memory(MAX_TOOL_MEMORY).within(fence)
    }

    /// Makes a tool's message speak of paths in the repository, and read the same at each render.
    pub(crate) fn tidy(&self, message: &str) -> String {
        let repository = self.repository().display().to_string();
        let own = format!("{}/", self.path().display());
        message.replace(&format!("{repository}/"), "").replace(&repository, ".").replace(&own, "")
    }
}
