//! Reads the parts of a custom resource, saying which field is wrong and which are unknown.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use trueup_model::Metadata;
use trueup_object::{LAST_APPLIED, json};

/// An object whose parts are still text, so that one bad part spoils no other.
#[derive(Deserialize)]
pub(crate) struct Parts<'a> {
    pub(crate) metadata: Metadata,
    #[serde(borrow)]
    pub(crate) spec: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) operation: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) status: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) data: Option<&'a RawValue>,
    #[serde(skip)]
    pub(crate) whole: &'a [u8],
    /// Last-applied counts here, though it is dropped from `metadata`.
    #[serde(skip)]
    pub(crate) has_annotations: bool,
}

impl<'a> Parts<'a> {
    pub(crate) fn of(json: &'a [u8]) -> Option<Self> {
        let mut parts: Self = serde_json::from_slice(json).ok()?;
        parts.has_annotations = !parts.metadata.annotations.is_empty();
        parts.metadata.annotations.remove(LAST_APPLIED);
        Some(Self { whole: json, ..parts })
    }
}

pub(crate) fn bytes(part: Option<&RawValue>) -> &[u8] {
    part.map_or("{}", RawValue::get).as_bytes()
}

/// The value, and the paths of the fields that we don't know.
pub(crate) fn typed<T: DeserializeOwned>(name: &str, part: &[u8]) -> Result<(T, Vec<String>), String> {
    let value = || json::parse(part).map_err(|error| format!("{name}: {error}"));
    // An object from a file has not been through the API server, which drops the fields that are left blank.
    trueup_model::fields::read(name, value()?).or_else(|_| {
        let mut value = value()?;
        trueup_object::yaml::drop_null_fields(&mut value, &["valuesObject", "elements"]);
        trueup_model::fields::read(name, value)
    })
}
