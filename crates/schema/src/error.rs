//! Why a message does not fit the schema.

use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", if path.is_empty() { String::new() } else { format!("{path}: ") })]
pub struct FieldError {
    path: String,
    problem: String,
}

impl FieldError {
    pub(crate) fn new(problem: impl Display) -> Self {
        Self { path: String::new(), problem: problem.to_string() }
    }

    /// The same error, seen from the enclosing field.
    pub(crate) fn under(self, name: impl Display) -> Self {
        let path = if self.path.is_empty() { name.to_string() } else { format!("{name}.{}", self.path) };
        Self { path, ..self }
    }
}

impl From<prost::DecodeError> for FieldError {
    fn from(error: prost::DecodeError) -> Self {
        Self::new(error)
    }
}
