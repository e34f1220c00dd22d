//! Evaluates one Jsonnet file to JSON.

mod explain;
mod go_std;
mod imports;

use std::collections::BTreeMap;
use std::fmt::Write;

use rsjsonnet_lang::arena::Arena;
use rsjsonnet_lang::interner::InternedStr;
use rsjsonnet_lang::program::{Program, Thunk, Value, ValueKind};

use self::imports::Imports;
use super::shorten;
use crate::{JsonnetJob, JsonnetOutput, JsonnetVar};

/// go-jsonnet allows 500 calls. rsjsonnet also counts fields and variables, so it needs more to accept the same programs.
const MAX_STACK: usize = 10_000;

pub(super) fn evaluate(job: &JsonnetJob) -> JsonnetOutput {
    let arena = Arena::new();
    let mut program = Program::new(&arena);
    program.set_max_stack(MAX_STACK);
    program.register_native_func(program.intern_str(go_std::YAML_TO_JSON), &[program.intern_str("text")]);
    let mut imports = Imports::new(job);
    let result = render(job, &mut program, &mut imports).map_err(shorten);
    JsonnetOutput { result, touched: imports.into_touched() }
}

fn render<'p>(job: &JsonnetJob, program: &mut Program<'p>, imports: &mut Imports<'_, 'p>) -> Result<String, String> {
    for (name, value) in variables("extVar", &job.ext_vars, program, imports)? {
        program.add_ext_var(name, &value);
    }
    let main = imports.load_main(program)?;
    let mut value = program.eval_value(&main, imports).map_err(|error| imports.explain(program, &error))?;
    if value.is_function() {
        let arguments = variables("tla", &job.tlas, program, imports)?;
        value = program.eval_call(&main, &[], &arguments, imports).map_err(|error| imports.explain(program, &error))?;
    }
    let mut json = String::new();
    write_json(&value, &mut json).map_err(|_| "the result holds a function, which has no JSON form")?;
    Ok(json)
}

fn variables<'p>(
    role: &str,
    given: &[JsonnetVar],
    program: &mut Program<'p>,
    imports: &mut Imports<'_, 'p>,
) -> Result<Vec<(InternedStr<'p>, Thunk<'p>)>, String> {
    let distinct: BTreeMap<&str, &JsonnetVar> = given.iter().map(|var| (var.name.as_str(), var)).collect();
    distinct
        .into_iter()
        .map(|(name, var)| {
            let thunk = if var.code {
                imports.load_snippet(program, format!("<{role}:{name}>"), &var.value)?
            } else {
                program.value_to_thunk(&Value::string(&var.value))
            };
            Ok((program.intern_str(name), thunk))
        })
        .collect()
}

/// The library's own writer rounds the digits of a whole number above 2^53; go-jsonnet prints them exactly.
fn write_json(value: &Value<'_>, json: &mut String) -> std::fmt::Result {
    let comma = |index| if index == 0 { "" } else { "," };
    match value.kind() {
        ValueKind::Null => json.write_str("null"),
        ValueKind::Bool(flag) => write!(json, "{flag}"),
        ValueKind::Number(number) if number.fract() == 0.0 => write!(json, "{number:.0}"),
        ValueKind::Number(number) => write!(json, "{number}"),
        ValueKind::String(text) => write!(json, "{}", serde_json::Value::String(text)),
        ValueKind::Array(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                json.push_str(comma(index));
                write_json(item, json)?;
            }
            json.write_char(']')
        }
        ValueKind::Object(fields) => {
            json.push('{');
            for (index, (name, field)) in fields.iter().enumerate() {
                write!(json, "{}{}:", comma(index), serde_json::Value::from(name.value()))?;
                write_json(field, json)?;
            }
            json.write_char('}')
        }
        ValueKind::Function => Err(std::fmt::Error),
    }
}
