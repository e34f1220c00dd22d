//! The demo's child processes, none of which outlives it.
//!
//! They share one process group, apart from the terminal's, so that Ctrl-C reaches the demo alone and it can stop them
//! in order. The group's leader is a shell that waits on a pipe from the demo: if the demo is killed outright, the pipe
//! closes and the shell clears up in its place.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use futures::future::select_all;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

use super::DemoError;

const GUARD: &str = r#"trap '' TERM HUP; read -r _; kill -TERM 0; sleep 2; rm -rf -- "$1"; kill -KILL 0"#;
/// `trueup serve` ends within this long of a SIGTERM.
const GRACE: Duration = Duration::from_secs(10);
const LOG_LINES_SHOWN: usize = 15;

struct Server {
    name: &'static str,
    child: Child,
}

pub(super) struct Children {
    home: PathBuf,
    /// The PATH on which children are found, and which they are given.
    pub(super) path: OsString,
    guard: Child,
    servers: Vec<Server>,
}

impl Children {
    /// Children run in `home`, and log there.
    pub(super) fn new(home: &Path) -> Result<Self, DemoError> {
        let guard = Command::new("/bin/sh")
            .args(["-c", GUARD, "trueup-demo-guard"])
            .arg(home)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(DemoError::io("start /bin/sh"))?;
        let path = std::env::var_os("PATH").unwrap_or_default();
        Ok(Self { home: home.to_owned(), path, guard, servers: Vec::new() })
    }

    pub(super) fn home(&self) -> &Path {
        &self.home
    }

    pub(super) fn log(&self, name: &str) -> PathBuf {
        self.home.join(format!("{name}.log"))
    }

    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.home).env("PATH", &self.path).env("TMPDIR", &self.home).stdin(Stdio::null());
        if let Some(group) = pid(&self.guard) {
            command.process_group(group.as_raw_pid());
        }
        command
    }

    /// Starts a process that should run for as long as the demo does.
    pub(super) fn start(&mut self, name: &'static str, command: &mut Command) -> Result<(), DemoError> {
        let child = File::create(self.log(name))
            .and_then(|log| command.stdout(log.try_clone()?).stderr(log).spawn())
            .map_err(DemoError::io(format!("start {name}")))?;
        self.servers.push(Server { name, child });
        Ok(())
    }

    /// Does `work`, unless a server ends first. At least one must have been started.
    pub(super) async fn supervise<T>(
        &mut self,
        work: impl Future<Output = Result<T, DemoError>>,
    ) -> Result<T, DemoError> {
        let ends = self.servers.iter_mut().map(|server| Box::pin(async { (server.name, server.child.wait().await) }));
        let (name, status) = tokio::select! {
            outcome = work => return outcome,
            (ended, ..) = select_all(ends) => ended,
        };
        let status = status.map_err(DemoError::io(format!("wait for {name}")))?;
        let log = std::fs::read(self.log(name)).map_err(DemoError::io(format!("read the log of {name}")))?;
        let log = String::from_utf8_lossy(&log);
        let mut last: Vec<&str> = log.lines().rev().take(LOG_LINES_SHOWN).collect();
        last.reverse();
        Err(DemoError::Ended { program: name, status, output: last.join("\n") })
    }

    /// Gives the server named `gently` time to stop children of its own, then kills the rest: their data is not kept.
    /// Failures are ignored, since each only means that a process has ended already.
    pub(super) async fn stop(mut self, gently: &str) {
        for server in self.servers.iter_mut().filter(|server| server.name == gently) {
            if let Some(pid) = pid(&server.child) {
                let _ = kill_process(pid, Signal::TERM);
                let _ = tokio::time::timeout(GRACE, server.child.wait()).await;
            }
        }
        if let Some(group) = pid(&self.guard) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        for child in self.servers.iter_mut().map(|server| &mut server.child).chain([&mut self.guard]) {
            let _ = child.wait().await;
        }
    }
}

/// None once the child has been waited for, when its id may belong to another process.
fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}
