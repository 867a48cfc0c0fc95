//! Makes names and strings of the input safe to put in a row.

use std::fmt::{self, Display, Write};

/// Text from the input, with escapes for what would break a line or drive a terminal.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return f.write_str(self.0);
        }
        self.0.chars().try_for_each(|character| match character {
            '\\' | '\'' | '"' => f.write_char(character),
            _ => character.escape_debug().fmt(f),
        })
    }
}
