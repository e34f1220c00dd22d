//! The API's methods and messages, and their protobuf, JSON and OpenAPI forms.
//!
//! One table, the files under `api/`, drives gRPC, REST and the OpenAPI description. Its notation is in [`notation`].
//!
//! Invariants:
//! - Names, numbers and types are those of Argo CD 3.5, and the JSON is what its Go types give: a 64-bit integer is a
//!   number, a time is RFC 3339, and an empty field is left out unless its presence means something.
//! - A request comes out the same whether it arrived as protobuf or as a URL with a JSON body.
//! - No message contains itself, so the table bounds the depth of every walk. [`MAX_OBJECTS`] bounds a request's width.
//! - An error names the field, and never quotes a value, which may be a credential.
//! - The table is read when it is first needed.

mod conform;
mod decode;
mod encode;
mod error;
pub mod notation;
mod openapi;
mod rest;
mod table;
#[cfg(test)]
mod tests;

pub use conform::{MAX_OBJECTS, Request};
pub use error::FieldError;
pub use openapi::{Access, describe};
pub use rest::{Matched, Unrouted, route};
pub use table::{Message, Method, method, methods};
