//! Lua 5.1 in a sandbox. Each run has a new interpreter, so no script sees what another left behind.

use mlua::chunk::ChunkMode;
use mlua::{Lua, LuaOptions, MultiValue, StdLib, Table};
use serde::Deserialize;
use serde_json::Value;
use trueup_model::{Health, HealthStatus};
use trueup_object::mask;

use super::{lua_tables::Converter, shorten};
use crate::ScriptError;

const SANDBOX: &str = include_str!("sandbox.lua");

pub(super) fn health(script: &str, open_libs: bool, object: &Value) -> Result<Option<Health>, ScriptError> {
    let health = judge(script, open_libs, object).map_err(|error| publish_error(error, object))?;
    Ok(health.map(|health| Health::new(health.status, publish(&health.message, object))))
}

pub(super) fn action(script: &str, object: &Value, arguments: &Value) -> Result<Value, ScriptError> {
    let outcome = sandbox(true).and_then(|lua| {
        let converter = Converter::new(&lua)?;
        converter.to_json(&run(&lua, &converter, script, &[("obj", object), ("actionParams", arguments)])?, 0)
    });
    outcome.map_err(|error| publish_error(explain(error), object))
}

/// Masked first: a value that is cut in two would no longer be found.
fn publish(message: &str, object: &Value) -> String {
    shorten(mask::secret_values(message, [object]))
}

fn publish_error(error: ScriptError, object: &Value) -> ScriptError {
    match error {
        ScriptError::Invalid(cause) => ScriptError::Invalid(publish(&cause, object)),
        ScriptError::Failed(cause) => ScriptError::Failed(publish(&cause, object)),
        other => other,
    }
}

fn judge(script: &str, open_libs: bool, object: &Value) -> Result<Option<Health>, ScriptError> {
    let lua = sandbox(open_libs).map_err(explain)?;
    let converter = Converter::new(&lua).map_err(explain)?;
    match run(&lua, &converter, script, &[("obj", object)]).map_err(explain)? {
        mlua::Value::Nil => Ok(None),
        mlua::Value::Table(table) if table.is_empty() => Ok(None),
        mlua::Value::Table(table) => read_health(&table).map(Some).map_err(explain),
        other => Err(ScriptError::Failed(format!("it returned a value of type {}, not a table", other.type_name()))),
    }
}

fn sandbox(open_libs: bool) -> mlua::Result<Lua> {
    let extra = if open_libs { StdLib::STRING | StdLib::MATH } else { StdLib::NONE };
    let lua = Lua::new_with(StdLib::TABLE | StdLib::OS | extra, LuaOptions::default())?;
    lua.load(SANDBOX).set_name("=sandbox").call::<()>(open_libs)?;
    Ok(lua)
}

/// Gives the last value that the script returns.
fn run(lua: &Lua, converter: &Converter<'_>, script: &str, globals: &[(&str, &Value)]) -> mlua::Result<mlua::Value> {
    for (name, value) in globals {
        lua.globals().raw_set(*name, converter.to_lua(value)?)?;
    }
    // Text only: Lua does not verify bytecode.
    let chunk = lua.load(script.trim_start_matches('\u{feff}')).set_name("=script").set_mode(ChunkMode::Text);
    Ok(chunk.call::<MultiValue>(())?.pop_back().unwrap_or_default())
}

/// Argo CD reads the two keys in any case, so scripts that write `Status` exist.
fn read_health(table: &Table) -> mlua::Result<Health> {
    let (mut status, mut message) = (String::new(), String::new());
    table.for_each(|key: mlua::Value, value: mlua::Value| {
        let field = match key.as_string().map(|key| key.as_bytes().to_ascii_lowercase()).as_deref() {
            Some(b"status") => &mut status,
            Some(b"message") => &mut message,
            _ => return Ok(()),
        };
        *field = match value {
            mlua::Value::String(text) => text.to_string_lossy(),
            mlua::Value::Integer(_) | mlua::Value::Number(_) | mlua::Value::Boolean(_) => value.to_string()?,
            other => format!("({})", other.type_name()),
        };
        Ok(())
    })?;
    Ok(match HealthStatus::deserialize(Value::from(status.as_str())).unwrap_or_default() {
        HealthStatus::Unknown if status != "Unknown" => {
            Health::new(HealthStatus::Unknown, format!("Lua returned an invalid health status: '{status}'"))
        }
        status => Health::new(status, message),
    })
}

fn explain(error: mlua::Error) -> ScriptError {
    match error {
        mlua::Error::SyntaxError { message, .. } => ScriptError::Invalid(message),
        mlua::Error::RuntimeError(message) => {
            let cause = message.split("\nstack traceback:").next().unwrap_or_default();
            let needs_open_libs = ["global 'string'", "global 'math'"].iter().any(|name| cause.contains(name));
            let hint = if needs_open_libs { "; set resource.customizations.useOpenLibs for this kind" } else { "" };
            ScriptError::Failed(format!("{cause}{hint}"))
        }
        mlua::Error::MemoryError(_) => ScriptError::Crashed("it ran out of memory".into()),
        other => ScriptError::Failed(other.to_string()),
    }
}
