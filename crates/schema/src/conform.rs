//! Checks a request's JSON against the schema, and gives it its one canonical form.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::{
    FieldError, Message,
    table::{Field, Kind, Presence, Shape},
};

/// An object takes two bytes to send and several hundred to hold, so a limit on bytes is not enough.
pub const MAX_OBJECTS: usize = 100_000;
const MAX_REPORTED_FIELDS: usize = 10;
/// How Go writes a time that is not set.
const NO_TIME: i64 = -62_135_596_800;

#[derive(Debug, Default)]
pub struct Request {
    pub message: Value,
    /// The first few fields that the schema lacks, as `Message.field`. They are dropped.
    pub unknown_fields: Vec<String>,
}

/// Counts the objects of one request.
#[derive(Default)]
pub(crate) struct Budget(usize);

impl Budget {
    pub(crate) fn spend(&mut self, objects: usize) -> Result<(), FieldError> {
        self.0 += objects;
        if self.0 > MAX_OBJECTS { Err(FieldError::new(format!("more than {MAX_OBJECTS} objects"))) } else { Ok(()) }
    }

    pub(crate) fn parse(&mut self, json: &[u8]) -> Result<Value, FieldError> {
        self.spend(json.iter().filter(|byte| **byte == b'{').count())?;
        // A syntax error gives a position and quotes nothing.
        serde_json::from_slice(json).map_err(|error| FieldError::new(format!("not valid JSON: {error}")))
    }
}

impl Message {
    pub fn conform(self, value: Value) -> Result<Request, FieldError> {
        let mut request = Request::default();
        request.message = request.object(self, value)?;
        Ok(request)
    }
}

impl Request {
    fn object(&mut self, message: Message, value: Value) -> Result<Value, FieldError> {
        let Value::Object(given) = value else { return Err(expected("an object")) };
        let mut object = Map::new();
        for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let Some(field) = message.field(&name) else {
                self.note_unknown(message, &name);
                continue;
            };
            let value = self.field(field, value).map_err(|error| error.under(field.name))?;
            if !value.is_null() && (field.presence != Presence::UnlessEmpty || !is_empty(field, &value)) {
                object.insert(field.name.to_owned(), value);
            }
        }
        for field in message.fields().iter().filter(|field| field.presence == Presence::Always) {
            if !object.contains_key(field.name) {
                object.extend(empty(field).map(|value| (field.name.to_owned(), value)));
            }
        }
        Ok(object.into())
    }

    fn note_unknown(&mut self, message: Message, name: &str) {
        let described = format!("{}.{name:.60}", message.name());
        let is_news = !matches!(name, "apiVersion" | "kind") && !self.unknown_fields.contains(&described);
        if is_news && self.unknown_fields.len() < MAX_REPORTED_FIELDS {
            self.unknown_fields.push(described);
        }
    }

    fn field(&mut self, field: &Field, value: Value) -> Result<Value, FieldError> {
        match (field.shape, value) {
            (Shape::One, value) => self.element(field.kind, value),
            (Shape::List, Value::Array(items)) => {
                let item = |(index, item)| self.element(field.kind, item).map_err(|error| error.under(index));
                items.into_iter().enumerate().map(item).collect()
            }
            (Shape::Map, Value::Object(entries)) => {
                let entry = |(key, item)| match self.element(field.kind, item) {
                    Ok(item) => Ok((key, item)),
                    Err(error) => Err(error.under(format!("{key:.60}"))),
                };
                entries.into_iter().map(entry).collect()
            }
            (Shape::List, _) => Err(expected("a list")),
            (Shape::Map, _) => Err(expected("an object")),
        }
    }

    fn element(&mut self, kind: Kind, value: Value) -> Result<Value, FieldError> {
        let is_int32 = || value.as_i64().is_some_and(|number| i32::try_from(number).is_ok());
        let (fits, wanted) = match kind {
            Kind::Json => return Ok(value),
            Kind::Message(message) => return self.object(message, value),
            Kind::Time | Kind::MicroTime => return time(kind, &value),
            Kind::String | Kind::Quoted(_) => (value.is_string(), "a string"),
            Kind::Bytes => (value.as_str().is_some_and(|text| BASE64_STANDARD.decode(text).is_ok()), "base64"),
            Kind::Bool => (value.is_boolean(), "true or false"),
            Kind::Int32 => (is_int32(), "a 32-bit integer"),
            Kind::Int64 => (value.is_i64(), "a 64-bit integer"),
            Kind::IntOrString => (is_int32() || value.is_string(), "a 32-bit integer or a string"),
        };
        if fits { Ok(value) } else { Err(expected(wanted)) }
    }
}

fn expected(what: &str) -> FieldError {
    FieldError::new(format!("expected {what}"))
}

fn time(kind: Kind, value: &Value) -> Result<Value, FieldError> {
    let time = value.as_str().and_then(|text| text.parse::<Timestamp>().ok());
    let time = time.filter(|time| time.as_second() >= NO_TIME).ok_or_else(|| expected("an RFC 3339 time"))?;
    Ok(match kind {
        _ if time.as_second() == NO_TIME => Value::Null,
        Kind::MicroTime => format!("{time:.6}").into(),
        _ => format!("{time:.0}").into(),
    })
}

/// What a field holds when nothing was put in it. A time, or free-form JSON, has no such value.
pub(crate) fn empty(field: &Field) -> Option<Value> {
    match field.shape {
        Shape::One => empty_element(field.kind),
        Shape::List => Some(json!([])),
        Shape::Map => Some(json!({})),
    }
}

pub(crate) fn empty_element(kind: Kind) -> Option<Value> {
    match kind {
        Kind::String | Kind::Bytes | Kind::Quoted(_) => Some("".into()),
        Kind::Bool => Some(false.into()),
        Kind::Int32 | Kind::Int64 | Kind::IntOrString => Some(0.into()),
        Kind::Time | Kind::MicroTime | Kind::Json => None,
        Kind::Message(message) => {
            let constant = message.fields().iter().filter(|field| field.presence == Presence::Always);
            Some(constant.filter_map(|field| Some((field.name, empty(field)?))).collect())
        }
    }
}

fn is_empty(field: &Field, value: &Value) -> bool {
    empty(field).is_some_and(|empty| empty == *value)
}
