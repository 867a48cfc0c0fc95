//! The one way by which text gets into a page.

use std::fmt::{self, Display};

/// Appends formatted markup to a string. Text from outside goes through [`Text`].
macro_rules! markup {
    ($out:expr, $($format:tt)*) => {
        std::fmt::Write::write_fmt($out, format_args!($($format)*)).expect("writing to a string cannot fail")
    };
}
pub(super) use markup;

/// Stays text in an element and in a quoted attribute, of HTML or SVG. Line breaks become spaces.
pub(super) struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        escape(f, self.0, " ")
    }
}

/// As [`Text`], without the cost of formatting.
#[inline]
pub(super) fn push_text(out: &mut String, text: &str) {
    escape(out, text, " ").expect("writing to a string cannot fail");
}

/// For preformatted text, which keeps its line breaks.
pub(super) fn push_lines(out: &mut String, text: &str) {
    escape(out, text, "\n").expect("writing to a string cannot fail");
}

#[inline]
fn escape(out: &mut impl fmt::Write, text: &str, line_break: &str) -> fmt::Result {
    let mut done = 0;
    for (index, byte) in text.bytes().enumerate() {
        let replacement = match byte {
            b'&' => "&amp;",
            b'<' => "&lt;",
            b'>' => "&gt;",
            b'"' => "&quot;",
            b'\'' => "&#39;",
            b'\n' => line_break,
            b'\t' => continue,
            ..b' ' | 0x7f => "\u{fffd}",
            _ => continue,
        };
        out.write_str(&text[done..index])?;
        out.write_str(replacement)?;
        done = index + 1;
    }
    out.write_str(&text[done..])
}

/// Puts lines into groups, which the browser lays out only once they come into view.
#[derive(Default)]
pub(super) struct Groups {
    line_count: usize,
}

impl Groups {
    /// `page.css` guesses the height of a group from this.
    const LINES: usize = 100;

    /// Call it before each line. `left` counts that line and those to come.
    pub fn next_line(&mut self, out: &mut String, left: usize) {
        if self.line_count.is_multiple_of(Self::LINES) {
            out.push_str(if self.line_count > 0 { "</div>" } else { "" });
            // The first is in view anyway, and the height of a short one would be guessed wrong.
            out.push_str(if self.line_count > 0 && left >= Self::LINES {
                "<div class=\"lazy\">"
            } else {
                "<div>"
            });
        }
        self.line_count += 1;
    }

    pub fn end(self, out: &mut String) {
        out.push_str(if self.line_count > 0 { "</div>" } else { "" });
    }
}

/// `1,234 lines`
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// `1,234`
pub(super) fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
