//! Lines: their indentation, and the wrapping of long statements.

use std::fmt::{self, Write};

use pretty::{Arena, DocAllocator};

const WIDTH: usize = 110;
const INDENT: &str = "  ";
/// Deeper regions are indented no further, so that the text stays linear in the IR.
const MAX_INDENT: usize = 24;
/// How far the further lines of a wrapped statement hang.
const HANG: &str = "    ";
/// A document takes far more memory than its text, so a huge list is laid out in parts of this many pieces.
const PIECES_PER_DOCUMENT: usize = 4096;

pub(super) struct Page<'o> {
    out: &'o mut dyn Write,
    depth: usize,
    wants_blank_line: bool,
    is_empty: bool,
}

impl<'o> Page<'o> {
    pub fn new(out: &'o mut dyn Write) -> Self {
        Self { out, depth: 0, wants_blank_line: false, is_empty: true }
    }

    pub fn indent(&mut self) {
        self.depth += 1;
    }

    pub fn outdent(&mut self) {
        self.depth -= 1;
    }

    /// Sets the next line, if there is one, apart from the last.
    pub fn start_paragraph(&mut self) {
        self.wants_blank_line = !self.is_empty;
    }

    /// Whether `text` needs no wrapping here.
    pub fn fits(&self, text: &str) -> bool {
        text.len() <= self.room()
    }

    pub fn line(&mut self, text: &str) -> fmt::Result {
        self.parts(&[text])
    }

    /// A line that is wrapped if need be: first after its `=`, then after commas. `note` ends its first line.
    pub fn statement(&mut self, text: &str, note: &str) -> fmt::Result {
        if self.fits(text) {
            return self.parts(&[text, note]);
        }
        let pieces = |text| str::split_inclusive(text, ", ").map(str::trim_end);
        // Only the `=` that follows the outputs counts, and none inside brackets.
        let assignment =
            text.split_once(" = ").filter(|(left, _)| !left.contains('(') && !left.contains(" {"));
        let (left, right) = assignment.map_or((None, text), |(left, right)| (Some(left), right));
        let (mut left, mut right) = (left.map(pieces), pieces(right).peekable());
        let (mut hang, mut note) = ("", note);
        while right.peek().is_some() {
            let arena = Arena::<()>::new();
            let filled = |pieces: Vec<_>| {
                arena.intersperse(pieces.into_iter().map(|piece: &str| arena.text(piece)), arena.softline())
            };
            let mut document = filled(right.by_ref().take(PIECES_PER_DOCUMENT).collect());
            if let Some(left) = left.take() {
                let outputs = filled(left.collect()).append(" =");
                document = outputs.append(arena.line().append(document).group());
            }
            let mut wrapped = String::new();
            document.render_fmt(self.room() - HANG.len(), &mut wrapped)?;
            for line in wrapped.lines() {
                self.parts(&[std::mem::replace(&mut hang, HANG), line, std::mem::take(&mut note)])?;
            }
        }
        Ok(())
    }

    fn room(&self) -> usize {
        WIDTH - self.depth.min(MAX_INDENT) * INDENT.len()
    }

    fn parts(&mut self, parts: &[&str]) -> fmt::Result {
        if std::mem::take(&mut self.wants_blank_line) {
            self.out.write_char('\n')?;
        }
        self.is_empty = false;
        let indentation = std::iter::repeat_n(&INDENT, self.depth.min(MAX_INDENT));
        indentation.chain(parts).chain([&"\n"]).try_for_each(|part| self.out.write_str(part))
    }
}

/// Shows `items` with commas between them.
pub(super) fn commas<T: fmt::Display>(items: impl IntoIterator<Item = T> + Clone) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(index, item)| write!(f, "{}{item}", if index > 0 { ", " } else { "" }))
    })
}
