//! The values that templates compute with.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::ZonedDateTime;
use serde_json::Value as Json;
use trueup_object::json;

use crate::{Numbers, time};

pub type Function = Rc<dyn Fn(&[Value]) -> Result<Value, String>>;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<[Value]>),
    Map(Rc<Map>),
    Time(Rc<ZonedDateTime>),
    /// In nanoseconds.
    Duration(i64),
    Version(Rc<Version>),
    /// For `call`.
    Function(Function),
    /// In a map that stands for a Go struct: naming it calls it.
    Method(Function),
}

pub struct Version {
    pub(crate) parsed: semver::Version,
    pub(crate) original: String,
}

/// Shared, as in Go: a change shows wherever the map is held.
#[derive(Default)]
pub struct Map {
    entries: RefCell<BTreeMap<Rc<str>, Value>>,
    of_text: Cell<bool>,
}

impl Map {
    pub fn get(&self, key: &str) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }

    pub fn entries(&self) -> Ref<'_, BTreeMap<Rc<str>, Value>> {
        self.entries.borrow()
    }

    /// What Go finds under a missing key.
    pub fn zero(&self) -> Value {
        if self.of_text.get() { "".into() } else { Value::Nil }
    }

    pub(crate) fn change(&self, key: &str, value: Option<Value>) {
        match value {
            Some(value) => self.entries.borrow_mut().insert(key.into(), value),
            None => self.entries.borrow_mut().remove(key),
        };
    }

    pub(crate) fn clear(&self) {
        self.entries.take();
    }
}

impl Value {
    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn map<K: Into<Rc<str>>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Self::Map(Rc::new(Map { entries: RefCell::new(entries), of_text: Cell::new(false) }))
    }

    /// Marks a map as Go's `map[string]string`.
    pub fn of_text(self) -> Self {
        if let Self::Map(map) = &self {
            map.of_text.set(true);
        }
        self
    }

    pub fn from_json(json: &Json, numbers: Numbers) -> Self {
        match json {
            Json::Null => Self::Nil,
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => match number.as_i64() {
                Some(whole) if numbers == Numbers::Exact => Self::Int(whole),
                _ => Self::Float(number.as_f64().unwrap_or_default()),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items.iter().map(|item| Self::from_json(item, numbers))),
            Json::Object(fields) => Self::from_json_map(fields, numbers),
        }
    }

    pub(crate) fn from_json_map(fields: &serde_json::Map<String, Json>, numbers: Numbers) -> Self {
        Self::map(fields.iter().map(|(key, value)| (key.as_str(), Self::from_json(value, numbers))))
    }

    pub fn to_json(&self) -> Json {
        match self {
            Self::Nil | Self::Function(_) | Self::Method(_) => Json::Null,
            Self::Bool(truth) => (*truth).into(),
            Self::Int(number) | Self::Duration(number) => (*number).into(),
            Self::Float(number) => json::from_float(*number),
            Self::Text(_) | Self::Version(_) => self.to_string().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => map.entries().iter().map(|(key, value)| (key.to_string(), value.to_json())).collect(),
            Self::Time(moment) => time::format(moment, time::RFC3339_NANO).into(),
        }
    }

    /// Whether `if` takes it.
    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(truth) => *truth,
            Self::Int(number) | Self::Duration(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            other => other.length() != Some(0),
        }
    }

    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(text.len()),
            Self::List(items) => Some(items.len()),
            Self::Map(map) => Some(map.entries().len()),
            _ => None,
        }
    }

    /// The name of its type in Go.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::List(_) => "[]interface {}",
            Self::Map(map) if map.of_text.get() => "map[string]string",
            Self::Map(_) => "map[string]interface {}",
            Self::Time(_) => "time.Time",
            Self::Duration(_) => "time.Duration",
            Self::Version(_) => "*semver.Version",
            Self::Function(_) | Self::Method(_) => "func",
        }
    }

    pub fn as_text(&self) -> Result<&str, String> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.is_not("string")) }
    }

    pub fn as_int(&self) -> Result<i64, String> {
        if let Self::Int(number) | Self::Duration(number) = self { Ok(*number) } else { Err(self.is_not("int")) }
    }

    pub fn as_bool(&self) -> Result<bool, String> {
        if let Self::Bool(truth) = self { Ok(*truth) } else { Err(self.is_not("bool")) }
    }

    pub fn as_list(&self) -> Result<&[Self], String> {
        if let Self::List(items) = self { Ok(items) } else { Err(self.is_not("list")) }
    }

    pub(crate) fn as_time(&self) -> Result<&ZonedDateTime, String> {
        if let Self::Time(moment) = self { Ok(moment) } else { Err(self.is_not("time")) }
    }

    pub(crate) fn is_not(&self, wanted: &str) -> String {
        match self {
            Self::Nil => format!("invalid value; expected {wanted}"),
            other => format!("wrong type for value; expected {wanted}; got {}", other.type_name()),
        }
    }
}

/// Deep, and false between types.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nil, Self::Nil) => true,
            (Self::Bool(one), Self::Bool(other)) => one == other,
            (Self::Int(one), Self::Int(other)) | (Self::Duration(one), Self::Duration(other)) => one == other,
            (Self::Float(one), Self::Float(other)) => one == other,
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::List(one), Self::List(other)) => one == other,
            (Self::Map(one), Self::Map(other)) => *one.entries() == *other.entries(),
            (Self::Time(one), Self::Time(other)) => one == other,
            (Self::Version(one), Self::Version(other)) => one.original == other.original,
            _ => false,
        }
    }
}

macro_rules! convert {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

convert!(bool => Bool, i64 => Int, f64 => Float, &str => Text, String => Text, Rc<str> => Text, ZonedDateTime => Time);

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}
