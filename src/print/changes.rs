//! Two versions as the lines of one text: those that differ, among their neighbours and all that encloses them.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::document::{Column, Section};
use super::layout::{HANG, INDENT, Key, MAX_INDENT, Row, Sheet};
use super::{Document, align};
use crate::ir::{Node, Symbol};

/// How many equal lines are shown on either side of a change.
const CONTEXT_LINES: usize = 2;

#[derive(Copy, Clone, PartialEq, Eq)]
pub(crate) enum Mark {
    Same,
    Removed,
    Added,
    /// Stands for several equal lines.
    Skipped,
}

impl Mark {
    pub fn is_change(self) -> bool {
        matches!(self, Self::Removed | Self::Added)
    }
}

/// One line of a unified diff.
pub(crate) struct ComparedLine<'a> {
    pub mark: Mark,
    /// With its indentation.
    pub text: String,
    /// The name of the function or the variable that it is part of.
    pub owner: Option<&'a str>,
    /// In each version, the symbol that it declares or the node that it starts.
    pub subjects: [Option<(Symbol, Option<Node>)>; 2],
}

struct Line<'a> {
    mark: Mark,
    depth: usize,
    text: &'a str,
    /// Those of its rows in the two versions.
    keys: [Option<Key>; 2],
    /// Whether it goes on with a wrapped row.
    hangs: bool,
    /// The first line of its row, of the arm or the region that it is in, or of the `if` that its `else` belongs to.
    parent: Option<usize>,
}

impl<'a> Document<'a> {
    /// What differs between the first two columns, for each section in which something does.
    pub(crate) fn compared_lines(&self) -> Vec<Vec<ComparedLine<'a>>> {
        let compare = |section: &Section| {
            let [old, new, ..] = &section.columns[..] else { return None };
            let lines = Lines::of(old, new).lines;
            lines.iter().any(|line| line.mark.is_change()).then(|| self.abridge(section, &lines))
        };
        self.sections.iter().filter_map(compare).collect()
    }

    /// The name under which a symbol shows.
    pub(crate) fn shown_name<'s>(&'s self, name: &'s str) -> &'s str {
        self.short_names.get(name).map_or(name, |names| &names.short)
    }

    /// Leaves out the equal lines that are neither near a change nor around one.
    fn abridge(&self, section: &Section, lines: &[Line<'_>]) -> Vec<ComparedLine<'a>> {
        let (is_shown, mut kept, mut declared) = (shown_lines(lines), Vec::new(), [None; 2]);
        for (index, line) in lines.iter().enumerate() {
            // Among the declarations, a parameter on a row of its own belongs to the last symbol.
            let owners = [0, 1].map(|side| {
                section.symbol.or_else(|| match line.keys[side]? {
                    Key::Symbol(number) => Some(*declared[side].insert(number as usize)),
                    Key::Var(_) => declared[side],
                    _ => None,
                })
            });
            if !is_shown[index] && !is_shown[index - 1] {
                continue;
            }
            // A single line takes no more room than the dots would.
            let is_gap = !is_shown[index] && is_shown.get(index + 1) == Some(&false);
            let (mark, text) = if is_gap { (Mark::Skipped, "...") } else { (line.mark, line.text) };
            let (indent, hang) =
                (INDENT.repeat(line.depth.min(MAX_INDENT)), if line.hangs { HANG } else { "" });
            let subject = |side: usize| self.subject(owners[side]?, side, line.keys[side]?);
            kept.push(ComparedLine {
                mark,
                text: [&indent, hang, text].concat(),
                owner: owners[0].or(owners[1]).map(|number| self.symbol_name(number)),
                subjects: [0, 1]
                    .map(|side| subject(side).filter(|_| !is_gap && (!line.hangs || mark.is_change()))),
            });
        }
        kept
    }

    fn subject(&self, number: usize, version: usize, key: Key) -> Option<(Symbol, Option<Node>)> {
        let lineage = &self.lineages[number];
        let is_loop = |node| {
            lineage.func(&self.plan, version).and_then(|(_, def)| def.body()?.at(node).as_loop()).is_some()
        };
        let node = match key {
            Key::Symbol(_) | Key::Signature => None,
            // The statement of a loop is the branch that repeats it.
            Key::Node(node) if !is_loop(node) => Some(node),
            Key::Repeat(node) => Some(node),
            _ => return None,
        };
        Some((lineage.0[version]?, node))
    }
}

#[derive(Default)]
struct Lines<'a> {
    lines: Vec<Line<'a>>,
    /// Added lines wait here, so that each run of changes has all its removed lines first.
    added: Vec<Line<'a>>,
    /// The depth and the first line of each unchanged row that may enclose the next one. Changed rows are shown anyway.
    enclosing: Vec<(usize, usize)>,
}

impl<'a> Lines<'a> {
    fn of(old: &'a Column, new: &'a Column) -> Self {
        let mut this = Self::default();
        for pair in align::table([old, new].into_iter().map(|column| column.matches.as_slice())) {
            let row = |side: usize, sheet: &'a Sheet| {
                pair[side].map(|index| (&sheet.rows[index], sheet.code(&sheet.rows[index])))
            };
            this.add(row(0, &old.sheet), row(1, &new.sheet));
        }
        this.lines.append(&mut this.added);
        this
    }

    fn add(&mut self, old: Option<(&Row, &'a str)>, new: Option<(&Row, &'a str)>) {
        let Some((row, _)) = new.or(old) else { return };
        // Deeper rows wrap sooner, and line breaks stand for spaces.
        let unwrapped = |text: &'a str| text.split([' ', '\n']);
        let is_same = old.zip(new).is_some_and(|(old, new)| unwrapped(old.1).eq(unwrapped(new.1)));
        let split =
            |side: Option<(&Row, &'a str)>| side.map_or(Vec::new(), |(_, text)| text.split('\n').collect());
        let (old_lines, new_lines) = (split(if is_same { new } else { old }), split(new));

        let goes_on = matches!(row.key, Some(Key::Arm(..)));
        while self.enclosing.pop_if(|&mut (depth, _)| depth >= row.depth + usize::from(goes_on)).is_some() {}
        let [old_key, new_key] = [old, new].map(|side| side.and_then(|(row, _)| row.key));
        let mut parent = self.enclosing.last().map(|&(_, line)| line);
        for step in capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines) {
            let (tag, removed, added) = step.as_tag_tuple();
            let line = |mark, depth, lines: &[&'a str], index: usize, parent| Line {
                mark,
                depth,
                text: lines[index],
                keys: [old_key.filter(|_| mark != Mark::Added), new_key.filter(|_| mark != Mark::Removed)],
                hangs: index > 0,
                parent,
            };
            if tag != DiffTag::Equal {
                let old_depth = old.map_or(0, |(row, _)| row.depth);
                self.lines
                    .extend(removed.map(|index| line(Mark::Removed, old_depth, &old_lines, index, parent)));
                self.added.extend(added.map(|index| line(Mark::Added, row.depth, &new_lines, index, parent)));
                continue;
            }
            self.lines.append(&mut self.added);
            for index in added {
                self.lines.push(line(Mark::Same, row.depth, &new_lines, index, parent));
                if index == 0 {
                    parent = Some(self.lines.len() - 1);
                    self.enclosing.push((row.depth, self.lines.len() - 1));
                }
            }
        }
    }
}

fn shown_lines(lines: &[Line<'_>]) -> Vec<bool> {
    let mut is_shown = vec![false; lines.len()];
    is_shown[0] = true;
    for index in (0..lines.len()).filter(|&index| lines[index].mark != Mark::Same) {
        is_shown[index.saturating_sub(CONTEXT_LINES)..lines.len().min(index + 1 + CONTEXT_LINES)].fill(true);
    }
    // A parent comes before its lines, so one pass backwards reaches every ancestor.
    for (index, line) in lines.iter().enumerate().rev() {
        if let Some(parent) = line.parent.filter(|_| is_shown[index]) {
            is_shown[parent] = true;
        }
    }
    is_shown
}
