//! The IR of a section in one version, or in two side by side: a line for each row, or for each pair of rows.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Html;
use super::markup::{Text, counted, in_groups, markup};
use super::panes::Pane;
use crate::ir::{Attr, FuncBody, Node};
use crate::print::align::{self, Line};
use crate::print::comparison::{Change, Comparison};
use crate::print::document::{Column, Section};
use crate::print::layout::{Key, Sheet};
use crate::print::{Document, Fact};

/// How many unchanged lines stay in view around a change, and how many more it takes to be worth a fold.
const CONTEXT_LINES: usize = 3;

pub(super) struct Table<'a> {
    pub page: &'a Html<'a>,
    pub section: &'a Section,
    pub id: String,
    /// The one version, or the old and the new.
    pub sides: Vec<&'a Column>,
    pub comparison: Option<Comparison>,
    /// The number of its pass, from 1, if it shows one of several.
    pub step: Option<usize>,
    lines: Vec<Line>,
    /// For each side, the line of each row.
    row_lines: Vec<Vec<usize>>,
    pub info: Vec<LineInfo<'a>>,
    /// By side and row.
    pub notes: BTreeMap<(usize, usize), Vec<&'a Attr>>,
    /// By side and row, links to the passes that changed it.
    pub credits: FxHashMap<(usize, usize), String>,
    /// Those that have been written beside it.
    pub panes: Vec<Pane>,
}

/// What a line has besides its rows.
#[derive(Clone, Default)]
pub(super) struct LineInfo<'a> {
    /// For each side, the number of its first line in the PTX.
    pub ptx_lines: [Option<usize>; 2],
    /// If it starts a region or straight-line code of the last side, the first line after that.
    pub fold_end: Option<usize>,
    pub role: Option<Role>,
    /// The hottest fact of each overlay, by its number.
    pub facts: BTreeMap<usize, &'a Fact>,
}

/// What a line starts.
#[derive(Clone, PartialEq)]
pub(super) enum Role {
    Loop,
    MainLoop,
    /// Straight-line code, with what stands out in it.
    Run(Box<str>),
}

impl<'a> Table<'a> {
    pub fn of(
        page: &'a Html<'a>,
        section: &'a Section,
        sides: Vec<&'a Column>,
        comparison: Option<Comparison>,
        step: Option<usize>,
    ) -> Self {
        let id = page.id(section.symbol) + &step.map_or(String::new(), |step| format!("v{step}"));
        let new_matches = comparison.iter().map(|comparison| comparison.matches.as_slice());
        let lines = align::table([sides[0].matches.as_slice()].into_iter().chain(new_matches));
        let row_lines = (0..sides.len())
            .map(|side| (0..lines.len()).filter(|&line| lines[line][side].is_some()).collect())
            .collect();
        let mut notes = BTreeMap::<_, Vec<_>>::new();
        for (side, column) in sides.iter().enumerate() {
            column
                .sheet
                .attrs
                .iter()
                .for_each(|(row, attr)| notes.entry((side, *row)).or_default().push(attr));
        }
        let (info, (credits, panes)) = (vec![LineInfo::default(); lines.len()], Default::default());
        let mut table = Self {
            page,
            section,
            id,
            sides,
            comparison,
            step,
            lines,
            row_lines,
            info,
            notes,
            credits,
            panes,
        };
        table.find_facts();
        table
    }

    /// That of the last side.
    pub fn sheet(&self) -> &'a Sheet {
        &self.sides[self.sides.len() - 1].sheet
    }

    /// The number of the version on the last side.
    pub fn version(&self) -> usize {
        self.sides[self.sides.len() - 1].versions.end - 1
    }

    /// The code on the last side.
    pub fn body(&self) -> Option<&'a FuncBody> {
        self.page.document.body(self.section, self.version())
    }

    /// Lines are numbered from 0, as in their ids.
    pub fn line_of(&self, side: usize, row: usize) -> usize {
        self.row_lines[side][row]
    }

    pub fn line_of_last(&self, row: usize) -> usize {
        self.line_of(self.sides.len() - 1, row)
    }

    /// The line that shows a node of the last side.
    pub fn line_of_node(&self, node: Node) -> Option<usize> {
        self.sheet().node_rows[node].map(|row| self.line_of_last(row as usize))
    }

    pub fn change(&self, side: usize, row: usize) -> Option<Change> {
        self.comparison.as_ref()?.change(side, row)
    }

    pub fn write(&self, out: &mut String) {
        let mut done = 0;
        if let Some(comparison) = &self.comparison {
            *out += "<div class=\"ir columns\">";
            self.write_names(out, comparison);
            for stretch in self.unchanged_stretches() {
                self.write_lines(out, done..stretch.start);
                let count = counted(stretch.len() as u64, "unchanged line");
                markup!(out, "<details class=\"same\"><summary>{count}</summary>");
                done = stretch.end;
                self.write_lines(out, stretch);
                *out += "</details>\n";
            }
        } else {
            *out += "<div class=\"ir\">";
        }
        self.write_lines(out, done..self.lines.len());
        *out += "</div>\n";
    }

    fn unchanged_stretches(&self) -> Vec<Range<usize>> {
        let stands_out = |&line: &usize| {
            let mut cells =
                self.lines[line].iter().enumerate().filter_map(|(side, row)| Some((side, (*row)?)));
            cells.any(|(side, row)| self.change(side, row).is_some() || self.notes.contains_key(&(side, row)))
        };
        let ends = (0..self.lines.len())
            .filter(stands_out)
            .map(|line| (line.saturating_sub(CONTEXT_LINES), line + 1 + CONTEXT_LINES));
        let mut start = 0;
        let stretches =
            ends.chain([(self.lines.len(), 0)]).map(|(end, next)| std::mem::replace(&mut start, next)..end);
        stretches.filter(|stretch| stretch.len() > CONTEXT_LINES).collect()
    }

    fn find_facts(&mut self) -> Option<()> {
        let Document { plan, lineages, .. } = self.page.document;
        let last = Some(self.version()).filter(|version| version + 1 == plan.versions.len())?;
        let (func, _) = lineages[self.section.symbol?].func(plan, last)?;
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
        in_groups(out, lines, |out, line| self.write_line(out, line));
    }

    fn write_line(&self, out: &mut String, line: usize) {
        let (info, mut digits) = (&self.info[line], itoa::Buffer::new());
        let id = [&self.id, "-", digits.format(line)];
        push_all(push_all(out, &["<div class=\"line\" id=\""]), &id).push('"');
        if let Some(end) = info.fold_end {
            markup!(out, " data-end=\"{end}\"");
        }
        match &info.role {
            Some(Role::Loop) => *out += " data-loop",
            Some(Role::MainLoop) => *out += " data-loop=\"main\"",
            Some(Role::Run(contents)) => markup!(out, " data-run=\"{}\"", Text(contents)),
            None => {}
        }
        out.push('>');
        for (side, &row) in self.lines[line].iter().enumerate() {
            *out += "<a class=\"number\" tabindex=\"-1\"";
            if let Some(number) = row.and_then(|row| self.declared_symbol(side, row)) {
                markup!(out, " id=\"{}\"", self.page.id(Some(number)));
            }
            push_all(push_all(out, &[" href=\"#"]), &id).push_str("\">");
            if let Some(number) = info.ptx_lines[side] {
                *out += itoa::Buffer::new().format(number);
            }
            *out += "</a>";
            match row {
                Some(row) => self.write_cell(out, side, row),
                None => *out += "<div class=\"blank\"></div>",
            }
        }
        *out += "</div>\n";
    }

    /// The symbol whose links lead to a row. Of its several declarations, only the last can have its id.
    fn declared_symbol(&self, side: usize, row: usize) -> Option<usize> {
        let Some(Key::Symbol(number)) = self.sides[side].sheet.rows[row].key else { return None };
        let is_gone = self.page.document.lineages[number as usize].0[self.version()].is_none();
        (self.step.is_none() && (side + 1 == self.sides.len() || is_gone)).then_some(number as usize)
    }
}

#[inline]
pub(super) fn push_all<'o>(out: &'o mut String, pieces: &[&str]) -> &'o mut String {
    pieces.iter().for_each(|piece| *out += piece);
    out
}
