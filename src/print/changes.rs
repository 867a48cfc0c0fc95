//! Two versions as one text: the lines that differ, marked `-` and `+`, among their neighbours and all that encloses them.

use anstyle::{AnsiColor, Style};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::document::Column;
use super::layout::{Escaped, HANG, INDENT, Key, MAX_INDENT, Row, Sheet};
use super::text::{Colors, paint};
use super::{Document, align};

/// How many equal lines are shown on either side of a change.
const CONTEXT_LINES: usize = 2;

#[derive(Copy, Clone, PartialEq, Eq)]
enum Mark {
    Same,
    Removed,
    Added,
}

struct Line<'a> {
    mark: Mark,
    depth: usize,
    text: &'a str,
    /// Whether it goes on with a wrapped row.
    hangs: bool,
    /// The first line of its row, of the arm or the region that it is in, or of the `if` that its `else` belongs to.
    parent: Option<usize>,
}

impl Document<'_> {
    /// What differs between the first two columns of each function, as a unified diff shows it. Empty if nothing does.
    pub(crate) fn changes(&self, colors: Colors) -> String {
        let mut out = String::new();
        for section in &self.sections {
            let [old, new, ..] = &section.columns[..] else { continue };
            let lines = Lines::of(old, new).lines;
            if lines.iter().all(|line| line.mark == Mark::Same) {
                continue;
            }
            if out.is_empty() {
                for (mark, column) in [("---", old), ("+++", new)] {
                    let name = self.version_names(column).next().unwrap_or_default();
                    paint(&mut out, &format!("{mark} {}", Escaped(name)), Style::new().bold(), colors);
                    out.push('\n');
                }
            }
            out.push('\n');
            write_lines(&mut out, &lines, colors);
        }
        out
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
        let mut parent = self.enclosing.last().map(|&(_, line)| line);
        for step in capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines) {
            let (tag, removed, added) = step.as_tag_tuple();
            let line = |mark, depth, lines: &[&'a str], index: usize, parent| Line {
                mark,
                depth,
                text: lines[index],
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

fn write_lines(out: &mut String, lines: &[Line<'_>], colors: Colors) {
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
    for (index, line) in lines.iter().enumerate() {
        if !is_shown[index] && !is_shown[index - 1] {
            continue;
        }
        // A single line takes no more room than the dots would.
        let is_gap = !is_shown[index] && is_shown.get(index + 1) == Some(&false);
        let (mark, text, style) = match line.mark {
            Mark::Removed => ('-', line.text, AnsiColor::Red.on_default()),
            Mark::Added => ('+', line.text, AnsiColor::Green.on_default()),
            Mark::Same if is_gap => (' ', "...", Style::new().dimmed()),
            Mark::Same => (' ', line.text, Style::new()),
        };
        let (indent, hang) = (INDENT.repeat(line.depth.min(MAX_INDENT)), if line.hangs { HANG } else { "" });
        paint(out, &format!("{mark}{indent}{hang}{text}"), style, colors);
        out.push('\n');
    }
}
