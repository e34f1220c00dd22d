//! What passes between the caller and a worker: one line of JSON each way for each task.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ScriptError;

#[derive(Serialize, Deserialize)]
pub(crate) enum Task<'a> {
    /// Answered with an `Option<Health>`.
    LuaHealth { script: Cow<'a, str>, open_libs: bool, object: Cow<'a, Value> },
    /// Answered with what the script returns, as JSON.
    LuaAction { script: Cow<'a, str>, object: Cow<'a, Value>, arguments: Value },
    /// Answered with a `Result<Vec<JqPath>, JqSkipped>`.
    JqPaths { expression: Cow<'a, str>, document: Cow<'a, Value> },
    /// Answered with a [`JsonnetOutput`].
    Jsonnet(Cow<'a, JsonnetJob>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub cpu: Duration,
    pub memory_mib: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Request<T> {
    pub limits: Limits,
    pub task: T,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reply<T> {
    pub outcome: Result<T, ScriptError>,
    /// The worker exits after this reply.
    pub last: bool,
}

/// The way from a document's root to one of its values.
pub type JqPath = Vec<JqStep>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum JqStep {
    Key(String),
    Index(usize),
}

/// The expression raised an error on this document, as `.list[]` does where there is no list.
/// It carries no text, because jq's errors quote the document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JqSkipped;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JsonnetJob {
    /// Nothing outside this directory is read, whether by `..` or through a symlink.
    pub root: PathBuf,
    /// Relative to `root`.
    pub file: PathBuf,
    /// Relative to `root`. An import is looked for beside the importing file, then in these from last to first.
    pub import_paths: Vec<PathBuf>,
    /// Top-level arguments. The last of a name wins, here and in `ext_vars`.
    pub tlas: Vec<JsonnetVar>,
    pub ext_vars: Vec<JsonnetVar>,
    pub time_limit: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JsonnetVar {
    pub name: String,
    pub value: String,
    /// Whether `value` is Jsonnet rather than a string.
    pub code: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JsonnetOutput {
    /// JSON text, or a message with file and line.
    pub result: Result<String, String>,
    /// Every path that was read or looked for, relative to the root and sorted. `result` depends on no other.
    pub touched: Vec<PathBuf>,
}
