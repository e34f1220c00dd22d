//! Prints a command's result.

use std::io::{self, Write};

/// A closed pipe is no error: a reader such as `head` has seen enough.
pub(crate) fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
