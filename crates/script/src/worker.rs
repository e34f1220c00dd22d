//! The worker process. One thread runs tasks; the main thread watches it, and exits to stop it.

mod jq;
mod jsonnet;
mod lua;
mod lua_tables;

use std::io::{self, BufRead, Write};
use std::os::unix::process::parent_id;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use cpu_time::ProcessTime;
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::ScriptError;
use crate::protocol::{Limits, Reply, Request, Task};

const MIB: usize = 1 << 20;
/// Room for the most deeply nested object that an API server accepts.
const STACK_MIB: usize = 64;
/// A worker that a task left bigger than this is replaced, so that the next task starts with its full allowance.
const RETIRE_ABOVE_MIB: usize = 96;
const WATCH_INTERVAL: Duration = Duration::from_millis(10);

type Outcome = Result<Box<RawValue>, ScriptError>;

/// Answers tasks on standard input and output. The process must exit when this returns: a script may still be running.
pub fn serve_worker() -> io::Result<()> {
    // A core dump would put the object, perhaps a Secret, on the disk.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let parent = parent_id();
    let (tasks, inbox) = mpsc::channel::<Box<RawValue>>();
    let (outbox, outcomes) = mpsc::channel();
    thread::Builder::new().stack_size(STACK_MIB * MIB).spawn(move || {
        let mut filters = jq::Filters::new();
        inbox.iter().try_for_each(|task| outbox.send(perform(&task, &mut filters)))
    })?;

    let mut stdout = io::stdout().lock();
    for line in io::stdin().lock().lines() {
        let request: Request<Box<RawValue>> = serde_json::from_str(&line?)?;
        let started = ProcessTime::try_now()?;
        tasks.send(request.task).map_err(io::Error::other)?;
        let outcome = watch(&outcomes, request.limits, started, parent)?;
        let last = outcome.as_ref().is_err_and(ScriptError::is_overrun) || resident_mib() > RETIRE_ABOVE_MIB;
        let mut reply = serde_json::to_vec(&Reply { outcome, last })?;
        reply.push(b'\n');
        stdout.write_all(&reply)?;
        stdout.flush()?;
        if last {
            break;
        }
    }
    Ok(())
}

fn watch(outcomes: &Receiver<Outcome>, limits: Limits, started: ProcessTime, parent: u32) -> io::Result<Outcome> {
    loop {
        let overrun = match outcomes.recv_timeout(WATCH_INTERVAL) {
            Ok(outcome) => return Ok(outcome),
            Err(RecvTimeoutError::Disconnected) => ScriptError::Crashed("it made the interpreter fail".into()),
            _ if parent_id() != parent => return Err(io::Error::other("the parent process has ended")),
            _ if started.try_elapsed()? > limits.cpu => ScriptError::TimedOut(limits.cpu),
            _ if resident_mib() > limits.memory_mib => {
                ScriptError::Crashed(format!("it went past its memory limit of {} MiB", limits.memory_mib))
            }
            _ => continue,
        };
        return Ok(Err(overrun));
    }
}

fn resident_mib() -> usize {
    memory_stats::memory_stats().map_or(0, |usage| usage.physical_mem / MIB)
}

fn perform(task: &RawValue, filters: &mut jq::Filters) -> Outcome {
    let mut parser = serde_json::Deserializer::from_str(task.get());
    parser.disable_recursion_limit();
    match Task::deserialize(&mut parser)
        .map_err(|_| ScriptError::Unavailable("the worker cannot read the task".into()))?
    {
        Task::LuaHealth { script, open_libs, object } => answer(&lua::health(&script, open_libs, &object)?),
        Task::LuaAction { script, object, arguments } => answer(&lua::action(&script, &object, &arguments)?),
        Task::JqPaths { expression, document } => answer(&filters.paths(&expression, &document)?),
        Task::Jsonnet(job) => answer(&jsonnet::evaluate(&job)),
    }
}

fn answer(value: &impl Serialize) -> Outcome {
    to_raw_value(value).map_err(|error| ScriptError::Failed(error.to_string()))
}

/// Keeps a message that a script wrote, or that quotes one, fit for a status field.
fn shorten(mut message: String) -> String {
    const LONGEST: usize = 4096;
    if message.len() > LONGEST {
        message.truncate(message.floor_char_boundary(LONGEST));
        message.push_str("...");
    }
    message
}
