//! One row of the IR as markup: its words, and the labels and notes that go with it.

use std::ops::Range;

use super::markup::{Text, markup, push_text};
use super::rows::{Table, push_all};
use crate::print::Fact;
use crate::print::comparison::{Change, differing_words};
use crate::print::layout::{Local, Style};

/// How many colours a fact can have, less one. `overlays.css` has a class for each.
const HOTTEST: f32 = 4.0;
/// A comment that is one longer word, as a mangled name is, is cut off rather than wrapped.
const LONGEST_WORD_BYTES: usize = 100;

impl Table<'_> {
    pub fn write_cell(&self, out: &mut String, side: usize, index: usize) {
        let (sheet, change) = (&self.sides[side].sheet, self.change(side, index));
        let row = &sheet.rows[index];
        *out += "<div class=\"code";
        if let Some(change) = change {
            push_all(out, &[" ", change.name()]);
        }
        push_all(out, &["\" style=\"--depth:", itoa::Buffer::new().format(row.depth), "\">"]);
        self.write_labels(out, side, index);

        let (marked, mut handovers) = (self.marked_words(side, index), sheet.handovers(row).peekable());
        let mut words = |out: &mut String, part: Range<usize>| {
            sheet.for_each_piece(row, part, |start, text, style| {
                let next_marked = marked.get(marked.partition_point(|run| run.end <= start));
                let is_marked = !text.is_empty() && next_marked.is_some_and(|run| run.start <= start);
                *out += if is_marked { "<mark>" } else { "" };
                match style {
                    None => push_text(out, text),
                    Some(style) => {
                        let receiver = handovers.next_if(|&(place, _)| place <= start).map(|(_, name)| name);
                        self.write_word(out, side, text, style, receiver);
                    }
                }
                *out += if is_marked { "</mark>" } else { "" };
            });
        };
        words(out, row.text.start..row.fold.min(row.code_end));
        if row.code_end < row.text.end {
            push_text(push_all(out, &["<small class=\"where\">"]), sheet.text(row.code_end..row.text.end));
            *out += "</small>";
        }
        if let Some(label) = sheet.fold_label(row) {
            markup!(out, "<details class=\"more\"><summary>{label}</summary>");
            words(out, row.fold + 1..row.text.end);
            *out += "</details>";
        }
        for attr in self.notes.get(&(side, index)).into_iter().flatten() {
            markup!(out, "<p class=\"note {0}\"><b>{0}</b> {1}</p>", attr.label(), Text(&attr.to_string()));
        }
        *out += "</div>";
    }

    /// The row that a row is on the other side, if it has changed or moved.
    fn altered_row(&self, side: usize, row: usize) -> Option<usize> {
        self.change(side, row).and(self.comparison.as_ref()?.other(side, row))
    }

    fn marked_words(&self, side: usize, row: usize) -> Vec<Range<usize>> {
        let Some(other) = self.altered_row(side, row) else { return Vec::new() };
        let rows = [0, 1].map(|each| {
            let sheet = &self.sides[each].sheet;
            (sheet, &sheet.rows[if each == side { row } else { other }])
        });
        differing_words(rows, side)
    }

    /// They float to the right, so the first is the outermost. Their text is an attribute, so that it is not copied with code.
    fn write_labels(&self, out: &mut String, side: usize, row: usize) {
        let line = self.line_of(side, row);
        if let Some(credits) = self.credits.get(&(side, row)) {
            *out += credits;
        }
        if let (Some(Change::Moved), Some(other)) = (self.change(side, row), self.altered_row(side, row)) {
            let target = self.line_of(1 - side, other);
            let (word, arrow) = (["to", "from"][side], if target < line { '↑' } else { '↓' });
            markup!(
                out,
                "<a class=\"move\" href=\"#{}-{target}\" data-label=\"{word} {arrow}\"></a>",
                self.id
            );
        }
        for (number, fact) in self.info[line].facts.iter().rev().filter(|_| side + 1 == self.sides.len()) {
            write_fact(out, &[*number], fact);
        }
    }

    /// The tags are short because a page may have millions: `code.css` says what each stands for.
    fn write_word(&self, out: &mut String, side: usize, text: &str, style: Style, receiver: Option<&str>) {
        let (tag, attributes) = match style {
            Style::Keyword => ("strong", ""),
            Style::Opcode(_) => ("b", ""),
            Style::Type => ("i", ""),
            Style::Literal => ("u", ""),
            Style::Special(_) => ("var", ""),
            Style::Comment if text.len() > LONGEST_WORD_BYTES && !text.contains(' ') => {
                ("small", " class=\"long\"")
            }
            Style::Comment => ("small", ""),
            Style::Missing => ("s", ""),
            Style::Global(None) => ("span", " class=\"name\""),
            Style::Global(Some(_)) | Style::Use(Local::Var(_)) => ("a", " class=\"name\""),
            Style::Use(_) => ("a", ""),
            Style::Def(Local::Var(_)) => ("dfn", " class=\"name\""),
            Style::Def(_) => ("dfn", ""),
        };
        push_all(out, &["<", tag, attributes]);
        match style {
            Style::Global(Some(number)) => markup!(out, " href=\"#{}\"", self.page.id(Some(number as usize))),
            Style::Def(local) | Style::Use(local) => {
                *out += if style == Style::Def(local) { " id=\"" } else { " href=\"#" };
                self.write_scope(out, side);
                match local {
                    Local::Value(_) => write_value_id(out, text),
                    Local::Block => push_text(push_all(out, &[":"]), text),
                    Local::Var(number) => markup!(out, "@{number}"),
                }
                out.push('"');
            }
            _ => {}
        }
        if let Some(receiver) = receiver {
            self.write_scope(push_all(out, &[" data-to=\""]), side);
            write_value_id(out, receiver);
            out.push('"');
        }
        out.push('>');
        push_text(out, text);
        push_all(out, &["</", tag, ">"]);
    }

    /// What the ids of a side start with.
    fn write_scope(&self, out: &mut String, side: usize) {
        push_all(out, &[&self.id, if side + 1 < self.sides.len() { "old" } else { "" }]);
    }
}

/// In an address, `%` would start an escape.
fn write_value_id(out: &mut String, name: &str) {
    let bare = name.strip_prefix('%');
    push_text(push_all(out, &[if bare.is_some() { ".." } else { "." }]), bare.unwrap_or(name));
}

/// A label that shows while any of the overlays with these numbers is on.
pub(super) fn write_fact(out: &mut String, overlays: &[usize], fact: &Fact) {
    *out += "<span class=\"fact";
    for number in overlays {
        markup!(out, " overlay{number}");
    }
    markup!(out, " heat{}\"", (fact.heat * HOTTEST).round() as u8);
    *out += if fact.is_finding() { " data-finding" } else { "" };
    if !fact.detail.is_empty() {
        markup!(out, " data-detail=\"{}\"", Text(&fact.detail));
    }
    markup!(out, " data-label=\"{}\"></span>", Text(&fact.label));
}
