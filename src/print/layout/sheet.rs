//! Rows of styled text, and the wrapping of those that are too long.

use std::fmt::{Display, Write};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Escaped;
use crate::ir::{Attr, EntityMap, Node, Opcode, Region, Value, Var};
use crate::isa::SpecialReg;
use crate::syntax::ir_text;

const WIDTH: usize = 110;
pub const INDENT: &str = "  ";
/// Deeper regions are indented no further, so that the text stays linear in the IR.
pub const MAX_INDENT: usize = 24;
/// How far the further lines of a wrapped row hang.
pub const HANG: &str = "    ";

/// What a word is.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub enum Style {
    Keyword,
    Opcode(Opcode),
    Type,
    Literal,
    Special(SpecialReg),
    Comment,
    Missing,
    Def(Local),
    Use(Local),
    /// A function or a module-level variable, with its number if the document shows it.
    Global(Option<u32>),
}

/// Something with a name that holds inside one function.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub enum Local {
    Value(Value),
    /// A variable or a parameter, by its place in the function.
    Var(u32),
    Block,
}

/// What a row stands for. Rows of two versions are lined up by these, so no two in a sheet are equal.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// The declaration of the symbol with this number.
    Symbol(u32),
    Signature,
    Var(Var),
    Block(Region),
    Node(Node),
    /// The `else` or `case` that starts an arm.
    Arm(Node, u32),
    Repeat(Node),
    Yield(Node, u32),
    Close(Node),
    End,
}

impl Key {
    pub fn may_open_region(self) -> bool {
        matches!(self, Self::Node(_) | Self::Arm(..) | Self::Block(_))
    }

    /// The same part of another node; `None` if it is part of no node, or `other` knows none.
    pub fn with_node(self, other: impl FnOnce(Node) -> Option<Node>) -> Option<Self> {
        Some(match self {
            Self::Node(node) => Self::Node(other(node)?),
            Self::Arm(node, index) => Self::Arm(other(node)?, index),
            Self::Repeat(node) => Self::Repeat(other(node)?),
            Self::Yield(node, index) => Self::Yield(other(node)?, index),
            Self::Close(node) => Self::Close(other(node)?),
            _ => return None,
        })
    }
}

/// One statement. Where it is wrapped, its text has a line break in place of a space.
#[derive(Clone, Debug)]
pub struct Row {
    pub key: Option<Key>,
    pub depth: usize,
    pub starts_paragraph: bool,
    pub text: Range<usize>,
    /// Where the comment with its source location starts.
    pub code_end: usize,
    /// The line break from which it is folded away, or else the end of its text.
    pub fold: usize,
    marks: Range<usize>,
}

/// One version of a function, or of a module's declarations.
#[derive(Default)]
pub struct Sheet {
    pub rows: Vec<Row>,
    /// The row that shows each node. A guard shares its row with what it guards.
    pub node_rows: EntityMap<Node, Option<u32>>,
    /// In the order of their rows.
    pub attrs: Vec<(usize, Attr)>,
    /// The depth of the row that is being written.
    pub depth: usize,
    text: String,
    marks: Vec<(Range<usize>, Style)>,
    /// Where each operand of a phi starts in `text`, and where the name of that phi is in `receivers`.
    handovers: Vec<(usize, Range<usize>)>,
    receivers: String,
    /// Just after the `=` of the row that is being written.
    after_equals: Option<usize>,
    wants_paragraph: bool,
}

/// Writing.
impl Sheet {
    #[inline]
    pub fn put(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    pub fn put_shown(&mut self, text: impl Display) -> &mut Self {
        write!(self.text, "{text}").expect("writing to a string cannot fail");
        self
    }

    /// Gives all that `write` adds one style.
    #[inline]
    pub fn styled(&mut self, style: Style, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.text.len();
        write(self);
        self.marks.push((start..self.text.len(), style));
        self
    }

    #[inline]
    pub fn word(&mut self, style: Style, text: &str) -> &mut Self {
        self.styled(style, |out| out.put(text))
    }

    pub fn show(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.styled(style, |out| out.put_shown(text))
    }

    pub fn keyword(&mut self, text: &str) -> &mut Self {
        self.word(Style::Keyword, text)
    }

    /// A space, and text from the input in quotes.
    pub fn string(&mut self, text: &str) -> &mut Self {
        self.put(" ").show(Style::Literal, format_args!("\"{}\"", Escaped(&text.replace('"', "\\042"))))
    }

    /// The name of a function or a variable.
    pub fn symbol(&mut self, style: Style, name: &str) -> &mut Self {
        match ir_text::name_end(name.as_bytes(), 0) == name.len() {
            true => self.styled(style, |out| out.put("@").put(name)),
            false => self.show(style, format_args!("@\"{}\"", Escaped(&name.replace('"', "'")))),
        }
    }

    /// Says that the next word is handed over to become the value with this name.
    pub fn mark_handover(&mut self, receiver: &str) -> &mut Self {
        let start = self.receivers.len();
        self.receivers += receiver;
        self.handovers.push((self.text.len(), start..self.receivers.len()));
        self
    }

    /// Says that an `=` comes next. A row's first is the best place to wrap it.
    pub fn mark_equals(&mut self) -> &mut Self {
        self.after_equals.get_or_insert(self.text.len() + "=".len());
        self
    }

    pub fn equals(&mut self) -> &mut Self {
        self.put(" ").mark_equals().put("= ")
    }

    /// Writes `items` with commas between them.
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            write(self.put(if index > 0 { ", " } else { "" }), item);
        }
        self
    }

    /// Sets the next row, if there is one, apart from the last.
    pub fn start_paragraph(&mut self) {
        self.wants_paragraph = !self.rows.is_empty();
    }

    /// Whether the row that is being written needs no wrapping.
    pub fn fits(&self) -> bool {
        self.text.len() - self.row_start().0 <= self.room()
    }

    /// Forgets the row that is being written.
    pub fn discard_row(&mut self) {
        let (text, marks) = self.row_start();
        self.text.truncate(text);
        self.marks.truncate(marks);
        while self.handovers.pop_if(|(start, _)| *start >= text).is_some() {}
        self.after_equals = None;
    }

    pub fn end_row(&mut self, key: impl Into<Option<Key>>) {
        if !self.fits() {
            self.wrap();
        }
        self.end_unwrapped_row(key);
    }

    pub fn end_unwrapped_row(&mut self, key: impl Into<Option<Key>>) {
        let ((text_start, marks_start), end) = (self.row_start(), self.text.len());
        self.after_equals = None;
        self.rows.push(Row {
            key: key.into(),
            depth: self.depth,
            starts_paragraph: std::mem::take(&mut self.wants_paragraph),
            text: text_start..end,
            code_end: end,
            fold: end,
            marks: marks_start..self.marks.len(),
        });
    }

    /// Adds a comment or a location to the last row.
    pub fn comment(&mut self, text: impl Display) {
        self.styled(Style::Comment, |out| out.put("  ").put_shown(text));
        let row = self.rows.last_mut().expect("a comment follows a row");
        (row.text.end, row.fold, row.marks.end) = (self.text.len(), self.text.len(), self.marks.len());
    }

    /// Folds the last row after `shown` lines, if that hides several.
    pub fn fold_after(&mut self, shown: usize) {
        let row = self.rows.last_mut().expect("there is a row to fold");
        let mut breaks = self.text[row.text.clone()].match_indices('\n').skip(shown - 1);
        if let (Some((offset, _)), Some(_)) = (breaks.next(), breaks.next()) {
            row.fold = row.text.start + offset;
        }
    }

    fn row_start(&self) -> (usize, usize) {
        self.rows.last().map_or((0, 0), |row| (row.text.end, row.marks.end))
    }

    fn room(&self) -> usize {
        WIDTH - self.depth.min(MAX_INDENT) * INDENT.len()
    }

    /// Breaks first after the `=`, then after commas outside strings. Only spaces become line breaks, so every mark
    /// keeps its place.
    fn wrap(&mut self) {
        let (start, width) = (self.row_start().0, self.room() - HANG.len());
        let text = self.text.split_off(start);
        let (left, right) = text.split_at(self.after_equals.map_or(0, |end| end + 1 - start));
        let (mut column, mut quotes) = (0, 0);
        for side in [left, right] {
            for (index, piece) in side.split_inclusive(", ").enumerate() {
                let needed = if index == 0 { side } else { piece }.trim_end().len();
                if column > 0 && column + needed > width && quotes % 2 == 0 {
                    self.text.pop();
                    self.text.push('\n');
                    column = 0;
                }
                self.text.push_str(piece);
                column += piece.len();
                quotes += piece.matches('"').count();
            }
        }
    }
}

/// Reading.
impl Sheet {
    pub fn text(&self, range: Range<usize>) -> &str {
        &self.text[range]
    }

    pub fn rows_by_key(&self) -> FxHashMap<Key, usize> {
        self.rows.iter().enumerate().filter_map(|(index, row)| Some((row.key?, index))).collect()
    }

    /// The styled words of a row.
    pub fn words(&self, row: &Row) -> impl Iterator<Item = (&str, Style)> {
        self.marks[row.marks.clone()].iter().map(|(text, style)| (self.text(text.clone()), *style))
    }

    /// Where each word of a row starts that is handed over, with the name of the value that it becomes.
    pub fn handovers(&self, row: &Row) -> impl Iterator<Item = (usize, &str)> {
        let (first, end) =
            (self.handovers.partition_point(|&(start, _)| start < row.text.start), row.text.end);
        let own = self.handovers[first..].iter().take_while(move |&&(start, _)| start < end);
        own.map(|(start, name)| (*start, &self.receivers[name.clone()]))
    }

    /// Gives all the text of `part` of a row, piece by piece, each with its start.
    #[inline]
    pub fn for_each_piece<'s>(
        &'s self,
        row: &Row,
        part: Range<usize>,
        mut visit: impl FnMut(usize, &'s str, Option<Style>),
    ) {
        let mut done = part.start;
        for (text, style) in &self.marks[row.marks.clone()] {
            let (start, end) = (text.start.max(part.start), text.end.min(part.end));
            if start < end {
                visit(done, &self.text[done..start], None);
                visit(start, &self.text[start..end], Some(*style));
                done = end;
            }
        }
        visit(done, &self.text[done..part.end], None);
    }

    /// A row without its comment.
    pub fn code(&self, row: &Row) -> &str {
        self.text(row.text.start..row.code_end)
    }

    pub fn attrs_on(&self, row: usize) -> impl Iterator<Item = &Attr> {
        let from = &self.attrs[self.attrs.partition_point(|&(known, _)| known < row)..];
        from.iter().take_while(move |&&(known, _)| known == row).map(|(_, attr)| attr)
    }

    /// What stands for the part of a row that is folded away, if any is.
    pub fn fold_label(&self, row: &Row) -> Option<String> {
        let lines = self.text(row.fold..row.text.end).matches('\n').count();
        (lines > 0).then(|| format!(".. {lines} more lines"))
    }

    /// Whether the two read the same, attributes apart.
    pub fn reads_as(&self, other: &Self) -> bool {
        let shape = |row: &Row| (row.depth, row.text.end);
        self.text == other.text && self.rows.iter().map(shape).eq(other.rows.iter().map(shape))
    }
}
