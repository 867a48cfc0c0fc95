//! The one way by which text gets into a page.

use std::fmt::{self, Display};
use std::ops::Range;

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

/// Writes `lines` in groups, which the browser lays out only once they come into view.
pub(super) fn in_groups(out: &mut String, lines: Range<usize>, mut write: impl FnMut(&mut String, usize)) {
    /// `base.css` guesses the height of a group from this.
    const LINES: usize = 100;
    for start in lines.clone().step_by(LINES) {
        // The first is in view anyway, and the height of a short one would be guessed wrong.
        *out +=
            if start > lines.start && start + LINES <= lines.end { "<div class=\"lazy\">" } else { "<div>" };
        (start..lines.end.min(start + LINES)).for_each(|line| write(out, line));
        *out += "</div>";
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
