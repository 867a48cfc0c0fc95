//! The IR of a section: a line for each row, or with several versions for the rows that stand side by side.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Html;
use super::markup::{Text, counted, in_groups, markup, push_text};
use super::panes::Pane;
use crate::ir::Node;
use crate::print::align::{self, Line};
use crate::print::document::Section;
use crate::print::layout::{Key, Local, Row, Sheet, Style};
use crate::print::{Document, Fact};

/// How many unchanged lines stay in view around a change, and how many more it takes to be worth a fold.
const CONTEXT_LINES: usize = 3;
/// How many colours a fact can have, less one. `overlays.css` has a class for each.
const HOTTEST: f32 = 4.0;

pub(super) struct Table<'a> {
    pub page: &'a Html<'a>,
    pub section: &'a Section,
    pub id: String,
    lines: Vec<Line>,
    /// For each column, the line of each row.
    row_lines: Vec<Vec<usize>>,
    /// What the ids in each column start with.
    scopes: Vec<String>,
    pub info: Vec<LineInfo<'a>>,
    /// Those that have been written beside it.
    pub panes: Vec<Pane>,
}

/// What a line has besides its rows.
#[derive(Clone, Default)]
pub(super) struct LineInfo<'a> {
    /// The number of its first line in the PTX.
    pub ptx_line: Option<usize>,

    /// If it opens a region of the last version, the first line after that region.
    region_end: Option<usize>,
    /// The hottest fact of each overlay, by its number.
    facts: BTreeMap<usize, &'a Fact>,
}

impl<'a> Table<'a> {
    pub fn of(page: &'a Html<'a>, section: &'a Section) -> Self {
        let (id, count) = (page.id(section.symbol), section.columns.len());
        let lines = align::table(section.columns.iter().map(|column| column.matches.as_slice()));
        let row_lines = (0..count)
            .map(|column| (0..lines.len()).filter(|&line| lines[line][column].is_some()).collect())
            .collect();
        let scopes = (0..count - 1).map(|column| format!("{id}v{column}")).chain([id.clone()]).collect();
        let mut table = Self {
            page,
            section,
            id,
            row_lines,
            scopes,
            info: vec![LineInfo::default(); lines.len()],
            lines,
            panes: Vec::new(),
        };
        table.find_region_ends();
        table.find_facts();
        table
    }

    /// Lines are numbered from 0, as in their ids.
    pub fn line_of(&self, column: usize, row: usize) -> usize {
        self.row_lines[column][row]
    }

    pub fn line_of_last(&self, row: usize) -> usize {
        self.line_of(self.section.columns.len() - 1, row)
    }

    /// The line that shows a node of the last version.
    pub fn line_of_node(&self, node: Node) -> Option<usize> {
        self.section.last_column().sheet.node_rows[node].map(|row| self.line_of_last(row as usize))
    }

    pub fn write(&self, out: &mut String) {
        let (document, columns) = (self.page.document, &self.section.columns);
        if columns.len() == 1 {
            *out += "<div class=\"ir\">";
            self.write_lines(out, 0..self.lines.len());
            return *out += "</div>\n";
        }

        markup!(
            out,
            "<div class=\"ir columns\" style=\"--columns:{}\"><div class=\"names\"><span></span>",
            columns.len()
        );
        for column in columns {
            let names: Vec<_> = document.version_names(column).collect();
            markup!(out, "<span>{}", Text(names[0]));
            if names.len() > 1 {
                markup!(out, " <small title=\"{0}\">= {0}</small>", Text(&names[1..].join(" = ")));
            }
            *out += "</span>";
        }
        *out += "</div>\n";
        let mut done = 0;
        for stretch in self.unchanged_stretches() {
            self.write_lines(out, done..stretch.start);
            markup!(
                out,
                "<details class=\"same\"><summary>{}</summary>",
                counted(stretch.len() as u64, "unchanged line")
            );
            self.write_lines(out, stretch.clone());
            *out += "</details>\n";
            done = stretch.end;
        }
        self.write_lines(out, done..self.lines.len());
        *out += "</div>\n";
    }

    fn cell(&self, line: usize, column: usize) -> Option<(&'a Sheet, &'a Row)> {
        let sheet = &self.section.columns.get(column)?.sheet;
        Some((sheet, &sheet.rows[self.lines[line][column]?]))
    }

    /// Whether a cell reads otherwise than the one before it. Depth, wrapping and comments do not count.
    fn differs(&self, line: usize, column: usize) -> bool {
        let words = |column| {
            self.cell(line, column)
                .into_iter()
                .flat_map(|(sheet, row)| sheet.code(row).split_ascii_whitespace())
        };
        column > 0 && !words(column - 1).eq(words(column))
    }

    fn unchanged_stretches(&self) -> Vec<Range<usize>> {
        let stands_out = |&line: &usize| {
            self.section.columns.iter().zip(&self.lines[line]).enumerate().any(|(index, (column, row))| {
                self.differs(line, index)
                    || row.is_some_and(|row| column.sheet.attrs_on(row).next().is_some())
            })
        };
        let ends = (0..self.lines.len())
            .filter(stands_out)
            .map(|line| (line.saturating_sub(CONTEXT_LINES), line + 1 + CONTEXT_LINES));
        let mut start = 0;
        let stretches =
            ends.chain([(self.lines.len(), 0)]).map(|(end, next)| std::mem::replace(&mut start, next)..end);
        stretches.filter(|stretch| stretch.len() > CONTEXT_LINES).collect()
    }

    fn find_region_ends(&mut self) {
        let (rows, mut open) = (&self.section.last_column().sheet.rows, Vec::<usize>::new());
        for (index, row) in rows.iter().enumerate() {
            while let Some(opener) = open.pop_if(|&mut opener| rows[opener].depth >= row.depth) {
                if index > opener + 1
                    && matches!(rows[opener].key, Some(Key::Node(_) | Key::Arm(..) | Key::Block(_)))
                {
                    let line = self.line_of_last(opener);
                    self.info[line].region_end = Some(self.line_of_last(index));
                }
            }
            open.push(index);
        }
    }

    fn find_facts(&mut self) -> Option<()> {
        let Document { plan, lineages, .. } = self.page.document;
        let (func, _) = lineages[self.section.symbol?].func(plan, plan.versions.len() - 1)?;
        for (number, overlay) in plan.overlays.iter().enumerate() {
            for (node, fact) in overlay.facts.get(&func).into_iter().flatten() {
                let Some(line) = self.line_of_node(*node) else { continue };
                let hottest = self.info[line].facts.entry(number).or_insert(fact);
                *hottest = if hottest.heat < fact.heat { fact } else { hottest };
            }
        }
        Some(())
    }

    fn write_lines(&self, out: &mut String, lines: Range<usize>) {
        in_groups(out, lines, |out, line| self.line(out, line));
    }

    fn line(&self, out: &mut String, line: usize) {
        let (info, mut digits) = (&self.info[line], itoa::Buffer::new());
        let id = [&self.id, "-", digits.format(line)];
        push_all(push_all(out, &["<div class=\"line\" id=\""]), &id).push('"');
        if let Some(end) = info.region_end {
            markup!(out, " data-end=\"{end}\"");
        }

        *out += "><a class=\"number\" tabindex=\"-1\"";
        let mut keys = (0..self.scopes.len()).filter_map(|column| self.cell(line, column)?.1.key);
        if let Some(Key::Symbol(number)) = keys.next_back().filter(|&key| self.is_last_declaration(line, key))
        {
            markup!(out, " id=\"{}\"", self.page.id(Some(number as usize)));
        }
        push_all(push_all(out, &[" href=\"#"]), &id).push_str("\">");
        if let Some(number) = info.ptx_line {
            *out += itoa::Buffer::new().format(number);
        }
        *out += "</a>";
        (0..self.scopes.len()).for_each(|column| self.write_cell(out, line, column));
        *out += "</div>\n";
    }

    /// A declaration that moved is on two lines, and only one can have its id.
    fn is_last_declaration(&self, line: usize, key: Key) -> bool {
        let Key::Symbol(number) = key else { return false };
        let version = self.page.document.lineages[number as usize].latest().0;
        let column = self.section.columns.partition_point(|column| column.versions.end <= version);
        self.cell(line, column).is_some_and(|(_, row)| row.key == Some(key))
    }

    fn write_cell(&self, out: &mut String, line: usize, column: usize) {
        let Some((sheet, row)) = self.cell(line, column) else {
            return *out += "<div class=\"blank\"></div>";
        };
        let before = column.checked_sub(1).and_then(|column| self.cell(line, column));
        let differs = self.differs(line, column);
        let is_last = column + 1 == self.scopes.len();
        let state = match before {
            _ if !is_last && self.cell(line, column + 1).is_none() => " removed",
            None if differs => " added",
            _ if differs => " changed",
            _ => "",
        };
        push_all(out, &["<div class=\"code", state, "\" style=\"--depth:"]);
        push_all(out, &[itoa::Buffer::new().format(row.depth), "\">"]);
        if is_last {
            self.facts(out, line);
        }

        let old_words: Option<FxHashSet<_>> =
            before.filter(|_| differs).map(|(sheet, row)| sheet.words(row).map(|(word, _)| word).collect());
        let words = |out: &mut String, part: Range<usize>| {
            sheet.for_each_piece(row, part, |text, style| match style {
                None => push_text(out, text),
                Some(style)
                    if style != Style::Comment
                        && old_words.as_ref().is_some_and(|old| !old.contains(text)) =>
                {
                    self.word(push_all(out, &["<mark>"]), column, text, style);
                    *out += "</mark>";
                }
                Some(style) => self.word(out, column, text, style),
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
        for attr in self.lines[line][column].into_iter().flat_map(|row| sheet.attrs_on(row)) {
            markup!(out, "<p class=\"note {0}\"><b>{0}</b> {1}</p>", attr.label(), Text(&attr.to_string()));
        }
        *out += "</div>";
    }

    fn facts(&self, out: &mut String, line: usize) {
        for (number, fact) in self.info[line].facts.iter().rev() {
            markup!(out, "<span class=\"fact overlay{number} heat{}\"", (fact.heat * HOTTEST).round() as u8);
            if !fact.detail.is_empty() {
                markup!(out, " data-detail=\"{}\"", Text(&fact.detail));
            }
            markup!(out, " data-label=\"{}\"></span>", Text(&fact.label));
        }
    }

    /// The tags are short because a page may have millions: `code.css` says what each stands for.
    fn word(&self, out: &mut String, column: usize, text: &str, style: Style) {
        let (open, close) = match style {
            Style::Keyword => ("<strong>", "</strong>"),
            Style::Opcode(_) => ("<b>", "</b>"),
            Style::Type => ("<i>", "</i>"),
            Style::Literal => ("<u>", "</u>"),
            Style::Special(_) => ("<var>", "</var>"),
            Style::Comment => ("<small>", "</small>"),
            Style::Missing => ("<s>", "</s>"),
            Style::Global(None) => ("<span class=\"name\">", "</span>"),
            Style::Global(Some(number)) => {
                markup!(out, "<a class=\"name\" href=\"#{}\"", self.page.id(Some(number as usize)));
                (">", "</a>")
            }
            Style::Def(local) | Style::Use(local) => {
                let (open, close) = if style == Style::Def(local) {
                    ("<dfn id=\"", "</dfn>")
                } else {
                    ("<a href=\"#", "</a>")
                };
                push_all(out, &[open, &self.scopes[column]]);
                match local {
                    Local::Value(_) if let Some(bare) = text.strip_prefix('%') => {
                        push_text(push_all(out, &[".."]), bare)
                    }
                    Local::Value(_) => push_text(push_all(out, &["."]), text),
                    Local::Block => push_text(push_all(out, &[":"]), text),
                    Local::Var(number) => markup!(out, "@{number}\" class=\"name"),
                }
                ("\">", close)
            }
        };
        *out += open;
        push_text(out, text);
        *out += close;
    }
}

#[inline]
pub(super) fn push_all<'o>(out: &'o mut String, pieces: &[&str]) -> &'o mut String {
    pieces.iter().for_each(|piece| *out += piece);
    out
}
