//! A set of fields of one document.

use std::collections::BTreeMap;

use serde_json::Value;

/// Map keys and list indices from the root of a document, as in a JSON pointer but unescaped.
pub type Path = Vec<String>;

#[derive(Debug, Default)]
pub(crate) struct Mask {
    whole: bool,
    parts: BTreeMap<String, Mask>,
}

static NOTHING: Mask = Mask { whole: false, parts: BTreeMap::new() };

impl Mask {
    /// The root cannot be ignored, nor can what is deeper than any document.
    pub(crate) fn add(&mut self, path: &[impl AsRef<str>]) {
        if (1..=trueup_object::json::MAX_DEPTH).contains(&path.len()) {
            path.iter().fold(self, |mask, step| mask.parts.entry(step.as_ref().to_owned()).or_default()).whole = true;
        }
    }

    pub(crate) fn forget(&mut self, name: &str) {
        self.parts.remove(name);
    }

    pub(super) fn is_whole(&self) -> bool {
        self.whole
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.whole && self.parts.is_empty()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.parts.keys()
    }

    pub(super) fn field(&self, name: &str) -> &Self {
        self.parts.get(name).unwrap_or(&NOTHING)
    }

    pub(super) fn item(&self, index: usize) -> &Self {
        self.field(&index.to_string())
    }

    /// A copy in which the masked fields are null.
    pub(super) fn blank(&self, value: &Value) -> Value {
        match value {
            _ if self.whole => Value::Null,
            Value::Object(fields) => fields.iter().map(|(name, value)| (name, self.field(name).blank(value))).collect(),
            Value::Array(items) => items.iter().enumerate().map(|(index, item)| self.item(index).blank(item)).collect(),
            scalar => scalar.clone(),
        }
    }
}
