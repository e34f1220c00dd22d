//! The one way to run a child program: bounded in time and output, and leaving no process behind.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::Fence;

const DEFAULT_MAX_OUTPUT: usize = 256 << 20;
/// How much of the end of stderr is kept: it ends up in conditions.
const MAX_STDERR: usize = 8 << 10;
/// What Go prints when it is refused memory, and where the stacks that it then dumps begin.
const OUT_OF_MEMORY: [&str; 3] = ["runtime: out of memory", "fatal error: out of memory", "runtime: cannot allocate"];
const STACK_DUMP: &[u8] = b"\nruntime stack:\n";
/// All that a child sees of our environment, which may hold credentials.
const KEPT_VARIABLES: [&str; 15] = [
    "PATH",
    "TMPDIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GIT_EXEC_PATH",
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProgramError {
    #[error("the program {program} is not installed, or not on PATH")]
    Missing { program: String },
    #[error("cannot run {program}: {cause}")]
    Start { program: String, cause: String },
    #[error("{program} timed out after {after:?}")]
    TimedOut { program: String, after: Duration },
    #[error("the output of {program} exceeds the size limit of {limit} bytes")]
    TooMuchOutput { program: String, limit: usize },
    #[error("{program} needs more than its limit of {} MiB of memory", limit >> 20)]
    TooMuchMemory { program: String, limit: u64 },
    #[error("{program} {}: {stderr}", ending(*code))]
    Failed { program: String, code: Option<i32>, stderr: String },
}

impl ProgramError {
    /// Whether the machine is at fault, and not the program's input.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Start { .. } => true,
            Self::Failed { stderr, .. } => crate::disk::is_said_to_be_full(stderr),
            _ => false,
        }
    }
}

fn ending(code: Option<i32>) -> String {
    code.map_or_else(|| "was killed by a signal".to_owned(), |code| format!("failed with exit status {code}"))
}

#[derive(Debug)]
pub struct Output {
    pub stdout: Vec<u8>,
    /// The last few kilobytes, trimmed.
    pub stderr: String,
}

/// A command to run. Errors name the program, never its arguments or environment.
#[must_use]
pub struct Program {
    name: String,
    command: Command,
    timeout: Duration,
    input: Option<Vec<u8>>,
    max_output: usize,
    max_memory: Option<u64>,
    fence: Option<Fence>,
}

impl Program {
    pub fn new(program: impl AsRef<OsStr>, timeout: Duration) -> Self {
        // Left to search for it, the standard library would fork us, at a cost that grows with our memory.
        let mut command = Command::new(locate(&program).unwrap_or_else(|| program.as_ref().into()));
        command.arg0(&program);
        command.env_clear().envs(KEPT_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        let name = program.as_ref().to_string_lossy().into_owned();
        Self { name, command, timeout, input: None, max_output: DEFAULT_MAX_OUTPUT, max_memory: None, fence: None }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.command.envs(variables);
        self
    }

    /// Passes on our whole environment, beneath the variables that are set here.
    pub fn inherit_environment(self) -> Self {
        let is_set = |name: &OsStr| self.command.as_std().get_envs().any(|(set, _)| set == name);
        let inherited: Vec<_> = std::env::vars_os().filter(|(name, _)| !is_set(name)).collect();
        self.envs(inherited)
    }

    pub fn current_dir(mut self, directory: impl AsRef<Path>) -> Self {
        self.command.current_dir(directory);
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    pub fn max_output(mut self, bytes: usize) -> Self {
        self.max_output = bytes;
        self
    }

    /// For each process that it starts, on Linux.
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.max_memory = Some(bytes);
        self
    }

    pub fn within(mut self, fence: Fence) -> Self {
        self.fence = Some(fence);
        self
    }

    /// Runs to a successful end. Dropping the future kills the program and all that it started.
    pub async fn run(self) -> Result<Output, ProgramError> {
        let (program, max_memory) = (self.name.clone(), self.max_memory);
        let (code, output) = self.run_to_any_end().await?;
        match max_memory {
            _ if code == Some(0) => Ok(output),
            Some(limit) if OUT_OF_MEMORY.iter().any(|sign| output.stderr.contains(sign)) => {
                Err(ProgramError::TooMuchMemory { program, limit })
            }
            _ => Err(ProgramError::Failed { program, code, stderr: output.stderr }),
        }
    }

    /// Gives the exit code, for a program whose output matters when it fails too.
    pub(crate) async fn run_to_any_end(mut self) -> Result<(Option<i32>, Output), ProgramError> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = self.spawn().map_err(|error| self.start_error(&error))?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).map(ProcessGroup);
        if let Some((ProcessGroup(leader), bytes)) = group.as_ref().zip(self.max_memory) {
            limit_memory(*leader, bytes);
        }
        let talk = converse(&mut child, self.input.take(), self.max_output);
        let program = self.name;
        match tokio::time::timeout(self.timeout, talk).await {
            Ok(Ok(ended)) => Ok(ended),
            Ok(Err(error)) if error.kind() == io::ErrorKind::FileTooLarge => {
                Err(ProgramError::TooMuchOutput { program, limit: self.max_output })
            }
            Ok(Err(error)) => Err(ProgramError::Start { program, cause: error.to_string() }),
            Err(_) => Err(ProgramError::TimedOut { program, after: self.timeout }),
        }
    }

    fn spawn(&mut self) -> io::Result<Child> {
        let Some(fence) = &self.fence else { return self.command.spawn() };
        let (runtime, command) = (tokio::runtime::Handle::current(), &mut self.command);
        fence.around(|| {
            let _inside = runtime.enter();
            command.spawn()
        })
    }

    fn start_error(&self, error: &io::Error) -> ProgramError {
        let program = self.name.clone();
        // A missing working directory is reported as NotFound too.
        let has_directory = self.command.as_std().get_current_dir().is_none_or(Path::is_dir);
        if error.kind() == io::ErrorKind::NotFound && has_directory {
            ProgramError::Missing { program }
        } else {
            ProgramError::Start { program, cause: error.to_string() }
        }
    }
}

/// Fails if the program has ended already, or has a lower limit.
#[cfg(target_os = "linux")]
fn limit_memory(process: Pid, bytes: u64) {
    use rustix::process::{Resource, Rlimit, prlimit};
    let _ = prlimit(Some(process), Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) });
}

#[cfg(not(target_os = "linux"))]
fn limit_memory(_: Pid, _: u64) {}

/// The file that a program's name stands for.
pub fn locate(program: impl AsRef<OsStr>) -> Option<PathBuf> {
    let program = program.as_ref();
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let runs = |file: &Path| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let places = std::env::var_os("PATH")?;
    std::env::split_paths(&places).map(|place| place.join(program)).find(|file| file.is_absolute() && runs(file))
}

struct ProcessGroup(Pid);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Fails when every member has ended, which is the usual case.
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}

async fn converse(child: &mut Child, input: Option<Vec<u8>>, max_output: usize) -> io::Result<(Option<i32>, Output)> {
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (stdout, stderr) = stdout.zip(stderr).ok_or(io::ErrorKind::BrokenPipe)?;
    let feed = async {
        if let (Some(mut stdin), Some(input)) = (stdin, input) {
            // A program may end without reading its input; its exit status says whether that is wrong.
            let _ = stdin.write_all(&input).await;
        }
        Ok(())
    };
    let ((), stdout, stderr, status) =
        tokio::try_join!(feed, read_at_most(stdout, max_output), read_tail(stderr), child.wait())?;
    Ok((status.code(), Output { stdout, stderr }))
}

async fn read_at_most(pipe: impl AsyncRead + Unpin, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes).await?;
    if bytes.len() > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

async fn read_tail(mut pipe: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut tail = Vec::new();
    while pipe.read_buf(&mut tail).await? > 0 {
        if let Some(start) = tail.windows(STACK_DUMP.len()).position(|window| window == STACK_DUMP) {
            tail.truncate(start);
            tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
        }
        tail.drain(..tail.len().saturating_sub(MAX_STDERR));
    }
    Ok(String::from_utf8_lossy(&tail).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Program {
        Program::new("sh", Duration::from_secs(60)).args(["-c", script])
    }

    #[tokio::test]
    async fn input_reaches_the_child_and_our_environment_does_not() {
        let script = "cat; echo \" $GIVEN${CARGO_MANIFEST_DIR:+ inherited}\"";
        let child = || shell(script).env("GIVEN", "given").stdin("input");
        assert_eq!(child().run().await.unwrap().stdout, b"input given\n");
        assert_eq!(child().inherit_environment().run().await.unwrap().stdout, b"input given inherited\n");
    }

    #[tokio::test]
    async fn each_failure_is_named() {
        let cases = [
            (Program::new("no-such-program", Duration::MAX), "the program no-such-program is not installed"),
            (shell("true").current_dir("/no/such/directory"), "cannot run sh"),
            (shell("echo broken >&2; exit 3"), "sh failed with exit status 3: broken"),
            (shell("yes").max_output(1000), "exceeds the size limit of 1000 bytes"),
            (Program::new("sleep", Duration::from_millis(10)).arg("600"), "sleep timed out"),
        ];
        for (program, wanted) in cases {
            let message = program.run().await.unwrap_err().to_string();
            assert!(message.contains(wanted), "{message}");
        }
    }

    #[tokio::test]
    async fn a_fence_hides_files_from_the_child_alone() {
        if !Fence::is_enforced() {
            return eprintln!("skipped: this kernel has no Landlock");
        }
        let home = tempfile::tempdir().unwrap();
        let lay_out =
            "mkdir -p private/own; echo a >open; echo b >private/own/file; echo c >private/canary; ln -s private link";
        shell(lay_out).current_dir(&home).run().await.unwrap();
        let (hidden, shown) = (vec![home.path().join("link")], vec![home.path().join("private/own")]);
        let fence = Fence { hidden, shown, bars_writes: false };
        let read = || shell("cat open private/own/file private/canary link/canary; true").current_dir(&home);
        assert_eq!(read().within(fence).run().await.unwrap().stdout, b"a\nb\n");
        assert_eq!(read().run().await.unwrap().stdout, b"a\nb\nc\nc\n");
    }

    #[tokio::test]
    async fn only_the_end_of_a_long_complaint_is_kept() {
        let stderr = shell("yes | head -c 100000 >&2; echo last >&2").run().await.unwrap().stderr;
        assert!(stderr.len() <= MAX_STDERR && stderr.ends_with("last"));
    }

    #[tokio::test]
    async fn dropping_a_run_kills_the_grandchildren() {
        let directory = tempfile::tempdir().unwrap();
        let pipe = directory.path().join("pipe");
        shell("mkfifo pipe").current_dir(&directory).run().await.unwrap();
        let run = tokio::spawn(shell("sleep 600 > pipe & wait").current_dir(&directory).run());
        let mut held_by_grandchild = tokio::fs::File::open(pipe).await.unwrap();
        run.abort();
        assert_eq!(held_by_grandchild.read(&mut [0]).await.unwrap(), 0);
    }
}
