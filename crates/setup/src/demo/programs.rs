//! Finds the programs that the demo runs, and has the missing ones installed.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::fs::{Access, access};

use super::DemoError;
use super::children::Children;

const PINS: &str = include_str!("../../programs/pins.txt");
const INSTALLER: &str = include_str!("../../programs/install.py");

/// A line of the pins file: a package, its version and its programs.
#[derive(Clone, Copy)]
struct Pin(&'static str);

impl Pin {
    fn all() -> impl Iterator<Item = Self> {
        PINS.lines().filter(|line| !line.starts_with('#')).map(Self)
    }

    fn programs(self) -> impl Iterator<Item = &'static str> {
        self.0.split_whitespace().skip(2)
    }

    /// Where the installer puts its programs.
    fn bin(self, root: &Path) -> PathBuf {
        root.join(self.0.split_whitespace().take(2).collect::<Vec<_>>().join("-")).join("bin")
    }

    fn is_on(self, path: &OsStr) -> bool {
        self.programs().all(|name| env::split_paths(path).any(|dir| access(dir.join(name), Access::EXEC_OK).is_ok()))
    }
}

/// Completes the children's PATH. Returns the directories that a person's shell lacks for `kubectl` and `git`.
pub(super) async fn provide(children: &mut Children) -> Result<Vec<PathBuf>, DemoError> {
    let lacking: Vec<Pin> = Pin::all().filter(|pin| !pin.is_on(&children.path)).collect();
    if lacking.is_empty() {
        return Ok(Vec::new());
    }
    let root = cache().ok_or(DemoError::NoCache)?.join("trueup/programs");
    let missing: Vec<Pin> = lacking.iter().copied().filter(|pin| !pin.is_on(pin.bin(&root).as_os_str())).collect();
    if !missing.is_empty() {
        install(children, &root, &missing).await?;
    }
    let directories = lacking.iter().map(|pin| pin.bin(&root)).chain(env::split_paths(&children.path));
    children.path = env::join_paths(directories).map_err(|_| DemoError::NoCache)?;
    let typed = lacking.iter().filter(|pin| pin.programs().any(|name| ["kubectl", "git"].contains(&name)));
    Ok(typed.map(|pin| pin.bin(&root)).collect())
}

fn cache() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    chosen.or_else(|| Some(env::home_dir()?.join(".cache")))
}

async fn install(children: &Children, root: &Path, pins: &[Pin]) -> Result<(), DemoError> {
    let mut python = children.command("python3");
    python.args(["-c", INSTALLER]).arg(root).args(pins.iter().map(|pin| pin.0)).stdout(Stdio::null());
    let cause = match python.status().await {
        Ok(status) if status.success() => return Ok(()),
        Ok(_) => "the installer failed, as it says above".to_owned(),
        Err(error) => format!("cannot run python3: {error}"),
    };
    let programs = pins.iter().flat_map(|pin| pin.programs()).collect::<Vec<_>>().join(", ");
    Err(DemoError::Programs { programs, cause })
}
