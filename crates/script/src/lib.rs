//! Users' Lua, jq and Jsonnet, in worker processes that can be killed.
//!
//! None of the three interpreters can be stopped from inside in every case, so none runs in the caller's process.
//!
//! Invariants:
//! - A script that loops, recurses or allocates without end costs one worker, and its caller gets a [`ScriptError`].
//! - Time limits count CPU time, so a busy machine does not fail a good script.
//! - A script that overran is not given its full limit again at once, and holds one worker at most meanwhile.
//! - Jsonnet has workers of its own, so a long render never delays Lua or jq.
//! - Lua and jq reach no file, program or environment variable. Jsonnet reads only below the root that it is given.
//! - No error or message quotes a value of a Secret.

mod error;
mod pool;
mod probation;
mod process;
mod protocol;
mod scripts;
mod worker;

pub use error::ScriptError;
pub use protocol::{JqPath, JqSkipped, JqStep, JsonnetJob, JsonnetOutput, JsonnetVar};
pub use scripts::{JQ_LIMIT, Scripts};
pub use worker::serve_worker;
