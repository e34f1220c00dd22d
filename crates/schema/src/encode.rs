//! From JSON to protobuf, in one pass and without a tree: a list of every Application would not fit in memory as one.

use std::{borrow::Cow, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use prost::encoding::{WireType, encode_key, encode_varint};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{
    FieldError, Message,
    table::{Field, Kind, Presence, Shape},
};

impl Message {
    /// Keys that the message lacks are skipped.
    pub fn encode(self, json: &[u8]) -> Result<Vec<u8>, FieldError> {
        let mut out = Vec::with_capacity(json.len() / 2);
        serde_json::Deserializer::from_slice(json).deserialize_map(Object(self, &mut out)).map_err(|error| {
            // serde's own message may quote a value.
            FieldError::new(format!("the JSON of {} does not fit at column {}", self.name(), error.column()))
        })?;
        Ok(out)
    }
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
#[serde(untagged)]
enum IntOrString {
    Int(i32),
    String(String),
}

fn varint(number: u32, value: i64, out: &mut Vec<u8>) {
    encode_key(number, WireType::Varint, out);
    encode_varint(value as u64, out);
}

fn bytes(number: u32, value: &[u8], out: &mut Vec<u8>) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(value.len() as u64, out);
    out.extend_from_slice(value);
}

/// Writes what `write` does inside a message for each of `numbers`, the outermost first.
fn within<T>(numbers: &[u32], out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let start = out.len();
    let outcome = write(out);
    for number in numbers.iter().rev() {
        let end = out.len();
        encode_key(*number, WireType::LengthDelimited, out);
        encode_varint((end - start) as u64, out);
        let header = out.len() - end;
        out[start..].rotate_right(header);
    }
    outcome
}

/// The fields of a message.
struct Object<'o>(Message, &'o mut Vec<u8>);

impl<'de> Visitor<'de> for Object<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Self(message, out) = self;
        let mut required: Vec<&Field> = message.fields().iter().filter(|f| f.presence == Presence::Required).collect();
        while let Some(Text(name)) = entries.next_key()? {
            let Some(field) = message.fields().iter().find(|field| field.name == name) else {
                entries.next_value::<IgnoredAny>()?;
                continue;
            };
            let start = out.len();
            entries.next_value_seed(Member(field, out))?;
            required.retain(|missing| missing.name != field.name || out.len() == start);
        }
        required.into_iter().for_each(|field| write_empty(field, out));
        Ok(())
    }
}

fn write_empty(field: &Field, out: &mut Vec<u8>) {
    match field.kind {
        Kind::Bool | Kind::Int32 | Kind::Int64 => varint(field.number, 0, out),
        Kind::Message(message) => within(&[field.number], out, |out| {
            let required = message.fields().iter().filter(|field| field.presence == Presence::Required);
            required.for_each(|field| write_empty(field, out));
        }),
        _ => bytes(field.number, &[], out),
    }
}

/// One field, which may be null, a list or a map.
struct Member<'o>(&'static Field, &'o mut Vec<u8>);

impl<'de> DeserializeSeed<'de> for Member<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Member<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.shape == Shape::List { "a list" } else { "an object" })
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    /// Each wrapped field gets a wrapper of its own. The reader merges them.
    fn visit_some<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        let Self(field, out) = self;
        within(&field.wrappers, out, |out| match field.shape {
            Shape::One => Element { number: field.number, kind: field.kind, out }.deserialize(json),
            Shape::List => json.deserialize_seq(Member(field, out)),
            Shape::Map => json.deserialize_map(Member(field, out)),
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self(field, out) = self;
        while items.next_element_seed(Element { number: field.number, kind: field.kind, out })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Self(field, out) = self;
        while let Some(Text(key)) = entries.next_key()? {
            within(&[field.number], out, |out| {
                bytes(1, key.as_bytes(), out);
                entries.next_value_seed(Element { number: 2, kind: field.kind, out })
            })?;
        }
        Ok(())
    }
}

/// One value.
struct Element<'o> {
    number: u32,
    kind: Kind,
    out: &'o mut Vec<u8>,
}

impl<'de> DeserializeSeed<'de> for Element<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        let Self { number, kind, out } = self;
        match kind {
            Kind::String => bytes(number, Text::deserialize(json)?.0.as_bytes(), out),
            Kind::Bytes => {
                let decoded = BASE64_STANDARD.decode(Text::deserialize(json)?.0.as_bytes());
                bytes(number, &decoded.map_err(D::Error::custom)?, out);
            }
            Kind::Bool => varint(number, bool::deserialize(json)?.into(), out),
            Kind::Int32 | Kind::Int64 => varint(number, i64::deserialize(json)?, out),
            Kind::Time | Kind::MicroTime => {
                let time = Timestamp::deserialize(json)?;
                within(&[number], out, |out| {
                    varint(1, time.as_second(), out);
                    varint(2, time.subsec_nanosecond().into(), out);
                });
            }
            Kind::IntOrString => {
                let value = IntOrString::deserialize(json)?;
                within(&[number], out, |out| match value {
                    IntOrString::Int(integer) => varint(2, integer.into(), out),
                    IntOrString::String(text) => {
                        varint(1, 1, out);
                        bytes(3, text.as_bytes(), out);
                    }
                });
            }
            Kind::Json => {
                let raw = <&RawValue>::deserialize(json)?;
                within(&[number], out, |out| bytes(1, raw.get().as_bytes(), out));
            }
            Kind::Message(message) => within(&[number], out, |out| json.deserialize_map(Object(message, out)))?,
            Kind::Quoted(message) => {
                let encoded = message.encode(Text::deserialize(json)?.0.as_bytes());
                bytes(number, &encoded.map_err(D::Error::custom)?, out);
            }
        }
        Ok(())
    }
}
