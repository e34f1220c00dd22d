//! Keeps a child program from reading the files that hold credentials, with Linux's Landlock.
//!
//! Helm and Kustomize run as our user, and a repository can make them open a path of its choosing: a `$ref` in a
//! schema, or any file once Kustomize's load restrictor is off. Landlock also closes `/proc/PID/environ` to them.

use std::fs;
use std::path::{Path, PathBuf};

/// What a program may not read. Where the kernel has no Landlock, or one older than Linux 5.19, it has no effect.
#[derive(Clone, Debug, Default)]
pub struct Fence {
    pub hidden: Vec<PathBuf>,
    /// Places inside those that are the program's own.
    pub shown: Vec<PathBuf>,
    /// It cannot write there either. The price is that it can make no new file in the directories above them.
    pub bars_writes: bool,
}

impl Fence {
    pub fn is_enforced() -> bool {
        kernel::is_able()
    }

    /// Landlock binds a thread for good, with all that it starts. So `start` gets a thread that ends with it.
    pub(crate) fn around<T: Send>(&self, start: impl FnOnce() -> std::io::Result<T> + Send) -> std::io::Result<T> {
        std::thread::scope(|scope| {
            let fenced = || kernel::allow_only(&self.readable(), self.bars_writes).and_then(|()| start());
            let thread = std::thread::Builder::new().spawn_scoped(scope, fenced)?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Landlock only allows, so this is all that lies beside the way from the root to each hidden place.
    fn readable(&self) -> Vec<PathBuf> {
        let hidden: Vec<PathBuf> = self.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let (mut readable, mut pending) = (self.shown.clone(), vec![Path::new("/").to_owned()]);
        readable.extend(needed().filter(|path| !hidden.iter().any(|hidden| hidden.starts_with(path))));
        while let Some(path) = pending.pop() {
            if !hidden.iter().any(|hidden| hidden.starts_with(&path)) {
                readable.push(path);
            } else if !hidden.contains(&path) {
                // A rule for a symlink would be one for its target.
                let entries = fs::read_dir(path).into_iter().flatten().flatten();
                let real = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
                pending.extend(real.map(|entry| entry.path()));
            }
        }
        readable
    }
}

/// Programs and certificates, which may lie in a hidden place or below a directory that we cannot list.
fn needed() -> impl Iterator<Item = PathBuf> {
    let listed = |name| std::env::var_os(name).map_or(Vec::new(), |list| std::env::split_paths(&list).collect());
    // The directory itself may hold a token too.
    let in_directories = listed("SSL_CERT_DIR").into_iter().flat_map(fs::read_dir).flatten().flatten();
    let certificates = in_directories.map(|it| it.path()).filter(|it| it.extension().is_some_and(|end| end == "crt"));
    let named = ["PATH", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"].into_iter().flat_map(listed);
    named.chain(certificates).filter_map(|path| path.canonicalize().ok())
}

#[cfg(target_os = "linux")]
mod kernel {
    use landlock::{
        ABI, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
        make_bitflags, path_beneath_rules,
    };

    /// Unless it is allowed by name, no file can be moved to another directory.
    const READING: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | Refer});

    fn rules(access: BitFlags<AccessFs>) -> Option<RulesetCreated> {
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(access).ok()?.create().ok()
    }

    pub(super) fn is_able() -> bool {
        rules(READING).is_some()
    }

    pub(super) fn allow_only(paths: &[std::path::PathBuf], with_writes: bool) -> std::io::Result<()> {
        let access = if with_writes { READING | AccessFs::from_write(ABI::V2) } else { READING };
        let Some(mut rules) = rules(access) else { return Ok(()) };
        for rule in path_beneath_rules(paths, access).flatten() {
            // What takes no rule, such as a namespace's file, stays closed.
            let _ = (&mut rules).add_rule(rule);
        }
        rules.restrict_self().map(drop).map_err(std::io::Error::other)
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub(super) fn is_able() -> bool {
        false
    }

    pub(super) fn allow_only(_: &[std::path::PathBuf], _: bool) -> std::io::Result<()> {
        Ok(())
    }
}
