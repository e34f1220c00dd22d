//! JSON to Lua and back.

use mlua::{Lua, Table};
use serde_json::{Map, Value};
use trueup_object::json;

/// Stops a table that holds itself, and stays below what the caller's parser reads.
const DEEPEST: usize = 100;

pub(super) struct Converter<'a> {
    lua: &'a Lua,
    /// The set of tables that were made from maps. Once a table is empty, nothing else tells it from a list.
    maps: Table,
}

impl<'a> Converter<'a> {
    pub(super) fn new(lua: &'a Lua) -> mlua::Result<Self> {
        Ok(Self { lua, maps: lua.create_table()? })
    }

    /// As Argo CD converts: every number is a float, and a null is absent, from a list too.
    pub(super) fn to_lua(&self, value: &Value) -> mlua::Result<mlua::Value> {
        Ok(match value {
            Value::Null => mlua::Value::Nil,
            Value::Bool(flag) => mlua::Value::Boolean(*flag),
            Value::Number(number) => number.as_f64().map_or(mlua::Value::Nil, mlua::Value::Number),
            Value::String(text) => mlua::Value::String(self.lua.create_string(text)?),
            Value::Array(items) => {
                let table = self.lua.create_table_with_capacity(items.len(), 0)?;
                for item in items.iter().filter(|item| !item.is_null()) {
                    table.raw_push(self.to_lua(item)?)?;
                }
                mlua::Value::Table(table)
            }
            Value::Object(fields) => {
                let table = self.lua.create_table_with_capacity(0, fields.len())?;
                for (key, field) in fields {
                    table.raw_set(key.as_str(), self.to_lua(field)?)?;
                }
                self.maps.raw_set(&table, true)?;
                mlua::Value::Table(table)
            }
        })
    }

    pub(super) fn to_json(&self, value: &mlua::Value, depth: usize) -> mlua::Result<Value> {
        Ok(match value {
            mlua::Value::Nil => Value::Null,
            mlua::Value::Boolean(flag) => (*flag).into(),
            mlua::Value::Integer(number) => (*number).into(),
            mlua::Value::Number(number) if number.is_finite() => json::from_float(*number),
            mlua::Value::String(text) => Value::from(&*text.to_str()?),
            mlua::Value::Table(_) if depth == DEEPEST => return Err(unfit("a table that holds itself or is too deep")),
            mlua::Value::Table(table) => self.table_to_json(table, depth + 1)?,
            other => return Err(unfit(&format!("a {} that JSON cannot hold", other.type_name()))),
        })
    }

    fn table_to_json(&self, table: &Table, depth: usize) -> mlua::Result<Value> {
        let (mut fields, mut others) = (Map::new(), 0);
        for pair in table.pairs::<mlua::Value, mlua::Value>() {
            match pair? {
                (mlua::Value::String(key), field) => {
                    fields.insert(String::from(&*key.to_str()?), self.to_json(&field, depth)?);
                }
                _ => others += 1,
            }
        }
        if others == 0 && (!fields.is_empty() || self.maps.raw_get::<bool>(table)?) {
            return Ok(fields.into());
        }
        let items = table
            .sequence_values::<mlua::Value>()
            .map(|item| self.to_json(&item?, depth))
            .collect::<Result<Vec<_>, _>>()?;
        if items.len() != others || !fields.is_empty() {
            return Err(unfit("a table that is neither a map nor a list without gaps"));
        }
        Ok(items.into())
    }
}

fn unfit(what: &str) -> mlua::Error {
    mlua::Error::runtime(format!("it returned {what}"))
}
