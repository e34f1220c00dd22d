//! The notation of the `.api` files. A line that is indented continues the one before it.
//!
//! ```text
//! service shop.OrderService
//!     Get(OrderQuery) Order | GET orders/{name}
//!     Create(OrderRequest) Order | POST orders <order
//!     Watch(OrderQuery) stream Order | GET stream/orders
//!
//! Order: 1 name!, 2 note, 3 paid? bool, 4 items [Item], 5 labels {string}, 6.1 street
//! ```
//!
//! A route is under `/api/v1` unless it starts with a slash. `{name}` fills a field from one segment, and `{name*}`
//! from all that remain. `<order` makes the body that field, and `<*` the whole request. The query fills the rest.
//!
//! A field is its protobuf number, its JSON name with a mark, and its type.
//!
//! | Mark | In JSON |
//! |---|---|
//! | none | left out when it is empty |
//! | `?` | kept when it is set, even to `false`, `0` or `""` |
//! | `!` | always there |
//! | `*` | as `?`; protobuf clients refuse a message that lacks it |
//!
//! | Type | Means |
//! |---|---|
//! | none, `string`, `bool`, `int32`, `int64`, `bytes`, a message | the same as in protobuf |
//! | `time`, `microtime`, `intorstring`, `json` | Kubernetes' Time, MicroTime, IntOrString and RawExtension |
//! | `[T]`, `{T}` | a list, and a map with strings as keys |
//! | `"T"` | a message in protobuf, and in JSON a string that holds its JSON |
//!
//! `6.1` is field 1 of a message in field 6, whose fields JSON shows as if they were the outer message's.

use std::collections::HashMap;

use crate::table::{Body, Definition, Field, Kind, Message, Method, Presence, Route, Segment, Shape, Table};

type Names = HashMap<&'static str, Message>;

/// The error is the text that cannot be read.
pub(crate) fn parse(files: &[&'static str]) -> Result<Table, &'static str> {
    let (mut services, mut messages) = (Vec::new(), Vec::new());
    for entry in files.iter().flat_map(|file| entries(file, "")) {
        match entry.strip_prefix("service ") {
            Some(service) => services.push(service.split_once('\n').ok_or(entry)?),
            None => messages.push(entry.split_once(':').ok_or(entry)?),
        }
    }
    let mut names = Names::new();
    for (index, (name, _)) in messages.iter().enumerate() {
        if names.insert(*name, Message(index)).is_some() {
            return Err(name);
        }
    }
    let mut table = Table { messages: Vec::new(), methods: Vec::new() };
    for (name, fields) in messages {
        let fields = fields.split(',').map(str::trim).filter(|text| !text.is_empty());
        let fields = fields.map(|text| field(text, &names).ok_or(text)).collect::<Result<_, _>>()?;
        table.messages.push(Definition { name, fields });
    }
    for (service, methods) in services {
        for text in entries(methods, "    ") {
            table.methods.push(method(service, text, &names).ok_or(text)?);
        }
    }
    Ok(table)
}

/// Each line that is indented by exactly `margin`, with the deeper ones that follow it. Comments are left out.
fn entries(text: &'static str, margin: &str) -> Vec<&'static str> {
    let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let opens = |at: &usize| text[*at..].strip_prefix(margin).is_some_and(|line| !line.starts_with(' '));
    let starts: Vec<usize> = line_starts.filter(opens).chain([text.len()]).collect();
    let entries = starts.windows(2).map(|pair| text[pair[0]..pair[1]].trim());
    entries.filter(|entry| !entry.is_empty() && !entry.starts_with('#')).collect()
}

fn field(text: &'static str, names: &Names) -> Option<Field> {
    let mut words = text.split_whitespace();
    let mut numbers: Vec<u32> = words.next()?.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let marked = words.next()?;
    let name = marked.trim_end_matches(['?', '!', '*']);
    let presence = match &marked[name.len()..] {
        "" => Presence::UnlessEmpty,
        "?" => Presence::Explicit,
        "!" => Presence::Always,
        "*" => Presence::Required,
        _ => return None,
    };
    let written = words.next().unwrap_or("string");
    let (shape, element) = match (between(written, '[', ']'), between(written, '{', '}')) {
        (Some(element), _) => (Shape::List, element),
        (_, Some(element)) => (Shape::Map, element),
        _ => (Shape::One, written),
    };
    let (number, kind) = (numbers.pop()?, kind(element, names)?);
    words.next().is_none().then(|| Field { name, wrappers: numbers.into(), number, presence, shape, kind })
}

fn kind(text: &'static str, names: &Names) -> Option<Kind> {
    Some(match text {
        "string" => Kind::String,
        "bytes" => Kind::Bytes,
        "bool" => Kind::Bool,
        "int32" => Kind::Int32,
        "int64" => Kind::Int64,
        "time" => Kind::Time,
        "microtime" => Kind::MicroTime,
        "intorstring" => Kind::IntOrString,
        "json" => Kind::Json,
        _ => match between(text, '"', '"') {
            Some(name) => Kind::Quoted(*names.get(name)?),
            None => Kind::Message(*names.get(text)?),
        },
    })
}

fn method(service: &str, text: &'static str, names: &Names) -> Option<Method> {
    let mut parts = text.split('|').map(str::trim);
    let (name, types) = parts.next()?.split_once('(')?;
    let (request, reply) = types.split_once(") ")?;
    let message = |text: &'static str| names.get(text.trim_start_matches("stream ")).copied();
    Some(Method {
        name: format!("{service}/{name}"),
        request: message(request)?,
        reply: message(reply)?,
        streams_requests: request.starts_with("stream "),
        streams_replies: reply.starts_with("stream "),
        routes: parts.map(route).collect::<Option<_>>()?,
    })
}

fn route(text: &'static str) -> Option<Route> {
    let mut words = text.split_whitespace();
    let (verb, path) = (words.next()?, words.next()?);
    let base = if path.starts_with('/') { &[][..] } else { &["api", "v1"] };
    let segment = |text| match between(text, '{', '}') {
        Some(name) => name.strip_suffix('*').map_or(Segment::Field(name), Segment::Rest),
        None => Segment::Literal(text),
    };
    let segments = base.iter().copied().chain(path.trim_start_matches('/').split('/')).map(segment).collect();
    let body = match words.next() {
        None => Body::None,
        Some("<*") => Body::Whole,
        Some(field) => Body::Field(field.strip_prefix('<')?),
    };
    Some(Route { verb, segments, body })
}

fn between(text: &'static str, open: char, close: char) -> Option<&'static str> {
    text.strip_prefix(open)?.strip_suffix(close)
}
