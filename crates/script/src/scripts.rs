//! The calls that run scripts.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use trueup_model::{Health, Settings};
use trueup_object::ObjectExt;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::pool::Pool;
use crate::probation::{Probation, Standing};
use crate::process::Launcher;
use crate::protocol::{Limits, Request, Task};
use crate::{JqPath, JqSkipped, JsonnetJob, JsonnetOutput, ScriptError};

/// The CPU time that a jq expression gets for one document, unless a setting says otherwise.
pub const JQ_LIMIT: Duration = Duration::from_secs(1);
const LUA_LIMIT: Duration = Duration::from_secs(1);
/// A script on probation gets its limit divided by this.
const PROBATION_DIVISOR: u32 = 10;
const QUICK_MEMORY_MIB: usize = 256;
const JSONNET_MEMORY_MIB: usize = 768;
const QUICK_WORKERS: usize = 4;
/// The renderer has its own, configurable limit; this one only bounds the worst case.
const JSONNET_WORKERS: usize = 8;

/// A handle on the workers. Clones share them, and they end with the last clone.
#[derive(Clone, Debug)]
pub struct Scripts(Arc<Workers>);

#[derive(Debug)]
struct Workers {
    quick: Pool,
    jsonnet: Pool,
    probation: Mutex<Probation>,
    /// Scripts on probation queue here first, so that together they hold one worker at most.
    suspects_turn: tokio::sync::Mutex<()>,
}

impl Scripts {
    /// `program`, given `args`, must call [`serve_worker`](crate::serve_worker). Nothing starts until the first script.
    pub fn new(program: impl Into<PathBuf>, args: &[&str]) -> Self {
        let launcher = Launcher { program: program.into(), args: args.iter().map(ToString::to_string).collect() };
        Self(Arc::new(Workers {
            quick: Pool::new(launcher.clone(), QUICK_WORKERS),
            jsonnet: Pool::new(launcher, JSONNET_WORKERS),
            probation: Mutex::new(Probation::new()),
            suspects_turn: tokio::sync::Mutex::default(),
        }))
    }

    /// An object's health by the first of these that applies: it is being deleted, the user's Lua, our own check.
    /// `None` means that it has no health. An error is the user's script's, and makes the health Unknown.
    pub async fn health(&self, object: &Value, settings: &Settings) -> Result<Option<Health>, ScriptError> {
        let users_check = settings.customizations.health_script(&object.group_kind());
        match users_check.and_then(|check| Some((check.health_lua.as_deref()?, check.use_open_libs))) {
            Some((script, open_libs)) if trueup_health::pending_deletion(object).is_none() => {
                self.lua_health(script, open_libs, object).await
            }
            _ => Ok(trueup_health::assess(object, settings.controller.generic_health)),
        }
    }

    /// Runs a health check with `object` as the global `obj`. `None` if it returns nothing or an empty table.
    pub async fn lua_health(
        &self,
        script: &str,
        open_libs: bool,
        object: &Value,
    ) -> Result<Option<Health>, ScriptError> {
        let task = Task::LuaHealth { script: script.into(), open_libs, object: Cow::Borrowed(object) };
        self.run_quick(script, &task, LUA_LIMIT).await
    }

    /// Runs an action, or the discovery of actions, with the globals `obj` and `actionParams`. Gives what it returns,
    /// which is not masked. An empty table is a list, unless it came from a map of the object.
    pub async fn lua_action(&self, script: &str, object: &Value, arguments: Value) -> Result<Value, ScriptError> {
        let task = Task::LuaAction { script: script.into(), object: Cow::Borrowed(object), arguments };
        self.run_quick(script, &task, LUA_LIMIT).await
    }

    /// For each document, what `path(expression)` selects: paths that exist, sorted and distinct, with negative indices
    /// and slices resolved. Deleting them last first is jq's `del(expression)`. `limit` applies to each document.
    pub async fn jq_paths(
        &self,
        expression: &str,
        documents: &[&Value],
        limit: Duration,
    ) -> Result<Vec<Result<Vec<JqPath>, JqSkipped>>, ScriptError> {
        let mut selections = Vec::with_capacity(documents.len());
        for document in documents {
            let task = Task::JqPaths { expression: expression.into(), document: Cow::Borrowed(*document) };
            selections.push(self.run_quick(expression, &task, limit).await?);
        }
        Ok(selections)
    }

    /// Evaluates a Jsonnet file. Dropping the future stops the evaluation.
    pub async fn jsonnet(&self, job: &JsonnetJob) -> Result<JsonnetOutput, ScriptError> {
        let limits = Limits { cpu: job.time_limit, memory_mib: JSONNET_MEMORY_MIB };
        self.0.jsonnet.slot().await.run(&Request { limits, task: Task::Jsonnet(Cow::Borrowed(job)) }).await
    }

    async fn run_quick<T: DeserializeOwned>(
        &self,
        source: &str,
        task: &Task<'_>,
        limit: Duration,
    ) -> Result<T, ScriptError> {
        let task =
            serde_json::value::to_raw_value(task).map_err(|error| ScriptError::Unavailable(error.to_string()))?;
        // The limit is part of the key, so that raising it takes effect at once.
        let script = xxh3_64_with_seed(source.as_bytes(), limit.as_millis() as u64);
        let input = xxh3_64(task.get().as_bytes());
        let mut turn = None;
        loop {
            // The standing is read after the wait, during which other calls may have found the script endless.
            let slot = self.0.quick.slot().await;
            let standing = self.0.probation.lock().standing(script, input, Instant::now());
            let cpu = match standing {
                Standing::Good => limit,
                Standing::Refused(error) => return Err(error),
                Standing::Suspect if turn.is_some() => limit / PROBATION_DIVISOR,
                Standing::Suspect => {
                    drop(slot);
                    turn = Some(self.0.suspects_turn.lock().await);
                    continue;
                }
            };
            let outcome = slot.run(&Request { limits: Limits { cpu, memory_mib: QUICK_MEMORY_MIB }, task }).await;
            let mut probation = self.0.probation.lock();
            return match outcome {
                Err(error) if error.is_overrun() => Err(probation.overran(script, input, error, Instant::now())),
                outcome => outcome.inspect(|_| probation.answered(script)),
            };
        }
    }
}
