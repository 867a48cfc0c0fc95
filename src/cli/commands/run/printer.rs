//! Shows what a kernel prints, while it runs.

use std::ops::ControlFlow;

use crate::Error;
use crate::cli::flags::output::{offer_to_stdout, write_stdout};
use crate::cli::render::{visible, visible_lines};

/// How much a kernel may print after the reader has left: as much as a pipe might have taken unread.
const UNREAD_BYTES: usize = 64 << 10;

pub struct Printer {
    /// Whether the run is wanted for more than its output, and so goes on without a reader.
    must_finish: bool,
    is_in_line: bool,
    unread_bytes: usize,
    error: Option<Error>,
}

impl Printer {
    pub fn new(must_finish: bool) -> Self {
        Self { must_finish, is_in_line: false, unread_bytes: 0, error: None }
    }

    /// Writes at once, even part of a line, since the kernel may be about to hang.
    pub fn print(&mut self, text: &str) -> ControlFlow<()> {
        let (lines, rest) = text.split_at(text.rfind('\n').map_or(0, |last| last + 1));
        let shown = visible_lines(lines) + &visible(rest);
        self.is_in_line = !rest.is_empty() || self.is_in_line && lines.is_empty();
        match offer_to_stdout(&shown) {
            Ok(false) => self.unread_bytes += shown.len(),
            result => self.error = result.err(),
        }
        let is_pointless = !self.must_finish && self.unread_bytes > UNREAD_BYTES;
        if is_pointless || self.error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Ends the last line.
    pub fn finish(self) -> Result<(), Error> {
        self.error.map_or_else(|| write_stdout(if self.is_in_line { "\n" } else { "" }), Err)
    }
}
