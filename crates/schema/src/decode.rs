//! From protobuf to JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use prost::encoding::{self, DecodeContext, WireType};
use serde_json::{Map, Value};

use crate::{
    FieldError, Message, Request,
    conform::{Budget, empty, empty_element},
    table::{Field, Kind, Presence, Shape},
};

impl Message {
    pub fn decode(self, protobuf: &[u8]) -> Result<Request, FieldError> {
        let mut object = Map::new();
        merge(self, &[], protobuf, &mut object, &mut Budget::default())?;
        self.conform(object.into())
    }
}

/// A field's value, before its type is considered.
#[derive(Clone, Copy)]
enum Wire<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
    /// No field of ours has any other encoding.
    Other,
}

impl<'a> Wire<'a> {
    fn varint(self) -> Result<u64, FieldError> {
        if let Self::Varint(number) = self { Ok(number) } else { Err(FieldError::new("expected a varint")) }
    }

    fn bytes(self) -> Result<&'a [u8], FieldError> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(FieldError::new("expected bytes or a message")) }
    }

    fn text(self) -> Result<&'a str, FieldError> {
        str::from_utf8(self.bytes()?).map_err(|_| FieldError::new("not valid UTF-8"))
    }
}

fn next<'a>(input: &mut &'a [u8]) -> Result<(u32, Wire<'a>), FieldError> {
    let (number, wire_type) = encoding::decode_key(input)?;
    let wire = match wire_type {
        WireType::Varint => Wire::Varint(encoding::decode_varint(input)?),
        WireType::LengthDelimited => {
            let length = prost::decode_length_delimiter(&mut *input)?;
            Wire::Bytes(input.split_off(..length).ok_or_else(|| FieldError::new("the message is cut short"))?)
        }
        other => encoding::skip_field(other, number, input, DecodeContext::default()).map(|()| Wire::Other)?,
    };
    Ok((number, wire))
}

/// The first `N` fields of a message that the table does not describe.
fn numbered<const N: usize>(wire: Wire<'_>) -> Result<[Option<Wire<'_>>; N], FieldError> {
    let (mut input, mut fields) = (wire.bytes()?, [None; N]);
    while !input.is_empty() {
        let (number, wire) = next(&mut input)?;
        if let Some(slot) = fields.get_mut(number as usize - 1) {
            *slot = Some(wire);
        }
    }
    Ok(fields)
}

/// A message that occurs twice is the two merged, so this adds to `object`.
fn merge(
    message: Message,
    wrappers: &[u32],
    mut input: &[u8],
    object: &mut Map<String, Value>,
    budget: &mut Budget,
) -> Result<(), FieldError> {
    budget.spend(1)?;
    while !input.is_empty() {
        let (number, wire) = next(&mut input)?;
        let fields = message.fields().iter();
        if let Some(field) = fields.clone().find(|field| field.number == number && *field.wrappers == *wrappers) {
            let slot = object.entry(field.name).or_insert(Value::Null);
            add(field, wire, slot, budget).map_err(|error| error.under(field.name))?;
            continue;
        }
        let inner = [wrappers, &[number]].concat();
        let mut wrapped = fields.filter(|field| field.wrappers.starts_with(&inner)).peekable();
        if wrapped.peek().is_some() {
            // Protobuf cannot tell an empty list from none, so such a list has a wrapper whose presence says it.
            for field in wrapped.filter(|field| field.presence == Presence::Explicit && field.shape != Shape::One) {
                object.entry(field.name).or_insert_with(|| empty(field).unwrap_or_default());
            }
            merge(message, &inner, wire.bytes()?, object, budget)?;
        }
    }
    Ok(())
}

fn add(field: &Field, wire: Wire<'_>, slot: &mut Value, budget: &mut Budget) -> Result<(), FieldError> {
    if field.shape != Shape::One && slot.is_null() {
        *slot = empty(field).unwrap_or_default();
    }
    match (field.shape, slot, wire) {
        (Shape::List, Value::Array(items), Wire::Bytes(mut packed))
            if matches!(field.kind, Kind::Int32 | Kind::Int64 | Kind::Bool) =>
        {
            while !packed.is_empty() {
                let wire = Wire::Varint(encoding::decode_varint(&mut packed)?);
                items.push(element(field.kind, wire, Value::Null, budget)?);
            }
        }
        (Shape::List, Value::Array(items), _) => items.push(element(field.kind, wire, Value::Null, budget)?),
        (Shape::Map, Value::Object(entries), _) => {
            let [key, value] = numbered(wire)?;
            let value = value.map(|value| element(field.kind, value, Value::Null, budget)).transpose()?;
            let key = key.map_or(Ok(""), Wire::text)?;
            entries.insert(key.to_owned(), value.or_else(|| empty_element(field.kind)).unwrap_or_default());
        }
        (_, slot, _) => *slot = element(field.kind, wire, slot.take(), budget)?,
    }
    Ok(())
}

fn element(kind: Kind, wire: Wire<'_>, earlier: Value, budget: &mut Budget) -> Result<Value, FieldError> {
    let number = |wire: Option<Wire<'_>>| wire.map_or(Ok(0), Wire::varint);
    Ok(match kind {
        Kind::String => wire.text()?.into(),
        Kind::Bytes => BASE64_STANDARD.encode(wire.bytes()?).into(),
        Kind::Bool => (wire.varint()? != 0).into(),
        Kind::Int32 => (wire.varint()? as i32).into(),
        Kind::Int64 => (wire.varint()? as i64).into(),
        Kind::Time | Kind::MicroTime => match numbered(wire)? {
            [None, None] => Value::Null,
            [seconds, nanos] => {
                let time = Timestamp::new(number(seconds)? as i64, number(nanos)? as i32);
                time.map_err(|_| FieldError::new("the time is out of range"))?.to_string().into()
            }
        },
        Kind::IntOrString => match numbered(wire)? {
            [is_string, _, text] if number(is_string)? != 0 => text.map_or(Ok(""), Wire::text)?.into(),
            [_, integer, _] => (number(integer)? as i32).into(),
        },
        Kind::Json => match numbered(wire)? {
            [None | Some(Wire::Bytes([]))] => Value::Null,
            [Some(json)] => budget.parse(json.bytes()?)?,
        },
        Kind::Message(message) => {
            let mut object = if let Value::Object(earlier) = earlier { earlier } else { Map::new() };
            merge(message, &[], wire.bytes()?, &mut object, budget)?;
            object.into()
        }
        Kind::Quoted(message) => message.decode(wire.bytes()?)?.message.to_string().into(),
    })
}
