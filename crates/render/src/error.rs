//! Why a render failed.

use std::{fmt::Display, io};

use trueup_model::glob::GlobError;
use trueup_source::{SourceError, program::ProgramError};

/// Messages end up in conditions, and a tool's may repeat its whole input.
const MAX_MESSAGE: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct RenderError {
    pub message: String,
    /// Something could not be reached, so nothing is known about the content.
    pub transient: bool,
    /// One for each source, or none if they could not all be resolved.
    pub revisions: Vec<String>,
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The same inputs are likely to fail again, so this one is cached.
    Content,
    /// A host answered, but not with what was asked for.
    Refused,
    Unreachable,
}

impl Failure {
    pub(crate) fn content(message: impl Display) -> Self {
        Self { message: message.to_string(), cause: Cause::Content }
    }

    pub(crate) fn unreachable(message: impl Display) -> Self {
        Self { message: message.to_string(), cause: Cause::Unreachable }
    }

    pub(crate) fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub(crate) fn at_revisions(self, revisions: Vec<String>) -> RenderError {
        RenderError { message: shorten(self.message), transient: self.cause == Cause::Unreachable, revisions }
    }
}

/// Keeps both ends: tools put the cause last.
fn shorten(message: String) -> String {
    if message.len() <= MAX_MESSAGE {
        return message;
    }
    let head = message.floor_char_boundary(MAX_MESSAGE / 2);
    let tail = message.ceil_char_boundary(message.len() - MAX_MESSAGE / 2);
    format!("{} [...] {}", &message[..head], &message[tail..])
}

impl From<SourceError> for Failure {
    fn from(error: SourceError) -> Self {
        let cause = if error.is_transient() { Cause::Unreachable } else { Cause::Refused };
        Self { message: error.to_string(), cause }
    }
}

impl From<ProgramError> for Failure {
    fn from(error: ProgramError) -> Self {
        if error.is_transient() { Self::unreachable(error) } else { Self::content(error) }
    }
}

impl From<GlobError> for Failure {
    fn from(error: GlobError) -> Self {
        Self::content(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::unreachable(format_args!("cannot write to the scratch directory: {error}"))
    }
}
