//! Why a script gave no answer, and whether a retry may help.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The caller knows which rule or file it was, and adds that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ScriptError {
    /// It is wrong for every input.
    #[error("cannot be parsed: {0}")]
    Invalid(String),
    /// It raised an error on this input.
    #[error("failed: {0}")]
    Failed(String),
    #[error("timed out: it ran past its time limit of {0:?}")]
    TimedOut(Duration),
    /// It used up its memory or its stack.
    #[error("was stopped: {0}")]
    Crashed(String),
    /// The clock ran out before its CPU time did, so the script may or may not be at fault.
    #[error("timed out after {0:?} on a machine that is short of CPU")]
    Starved(Duration),
    /// The script is not at fault, and a retry may help.
    #[error("could not be run: {0}")]
    Unavailable(String),
}

impl ScriptError {
    /// Whether a retry may help.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Starved(_) | Self::Unavailable(_))
    }

    /// Whether the script went past a limit, which ends its worker.
    pub(crate) fn is_overrun(&self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::Crashed(_))
    }
}
