//! One worker process, seen from the caller. Dropping it kills it.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::ScriptError;
use crate::protocol::{Reply, Request};

/// A worker enforces its own CPU limit. This much later by the clock, it is taken to be starved or frozen.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub(crate) struct Launcher {
    pub program: PathBuf,
    pub args: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
}

impl Launcher {
    pub(crate) fn start(&self) -> Result<Process, ScriptError> {
        let unavailable =
            |cause: String| ScriptError::Unavailable(format!("cannot start {}: {cause}", self.program.display()));
        let mut child = Command::new(&self.program)
            .args(&self.args)
            .env_clear()
            .envs(std::env::var_os("TZ").map(|zone| ("TZ", zone)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // An interpreter's panic may quote the object.
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| unavailable(error.to_string()))?;
        let (stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).ok_or_else(|| unavailable("it has no pipes".into()))?;
        tracing::debug!(pid = child.id(), "started a script worker");
        Ok(Process { child, stdin, stdout: BufReader::new(stdout) })
    }
}

impl Process {
    pub(crate) fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// After an error, or if the future is dropped, the process must not be used again.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request<impl Serialize>,
    ) -> Result<Reply<T>, ScriptError> {
        let unreadable = |error: serde_json::Error| {
            ScriptError::Unavailable(format!("the exchange with the worker is garbled at column {}", error.column()))
        };
        let mut line = serde_json::to_vec(request).map_err(unreadable)?;
        line.push(b'\n');
        let patience = request.limits.cpu.saturating_add(PATIENCE);
        let answer = tokio::time::timeout(patience, self.exchange(&line))
            .await
            .map_err(|_| ScriptError::Starved(patience))??;
        serde_json::from_slice(&answer).map_err(unreadable)
    }

    async fn exchange(&mut self, line: &[u8]) -> Result<Vec<u8>, ScriptError> {
        let mut answer = Vec::new();
        if self.stdin.write_all(line).await.is_ok()
            && self.stdout.read_until(b'\n', &mut answer).await.is_ok()
            && answer.ends_with(b"\n")
        {
            return Ok(answer);
        }
        Err(self.cause_of_death().await)
    }

    async fn cause_of_death(&mut self) -> ScriptError {
        let own_faults = [Signal::ABORT, Signal::SEGV, Signal::BUS].map(|signal| Some(signal.as_raw()));
        match self.child.wait().await {
            Ok(status) if own_faults.contains(&status.signal()) => {
                ScriptError::Crashed("it ran out of stack or memory, as in a recursion without end".into())
            }
            Ok(status) => ScriptError::Unavailable(format!("the worker ended with {status}")),
            Err(error) => ScriptError::Unavailable(format!("the worker was lost: {error}")),
        }
    }
}
