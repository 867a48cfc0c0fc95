//! The versions of a section. The *overview* has the first beside the last. If several passes lie between those, each is a
//! *step* with a table of its own, and the overview says which of them changed a row.

use itertools::Itertools;

use super::Html;
use super::markup::{Text, grouped, markup};
use super::rows::Table;
use crate::print::comparison::{Change, Comparison};
use crate::print::document::{Column, Section};

/// The first column, and the last if that is another.
pub(super) fn ends(section: &Section) -> Vec<&Column> {
    [&section.columns[0], section.last_column()].into_iter().take(section.columns.len()).collect()
}

/// The overview, and then the steps.
pub(super) fn tables<'a>(page: &'a Html<'a>, section: &'a Section) -> Vec<Table<'a>> {
    let (ends, pairs) = (ends(section), section.columns.iter().tuple_windows());
    let mut comparisons: Vec<_> = pairs.clone().map(|(old, new)| Comparison::of_step(old, new)).collect();
    if comparisons.len() < 2 {
        return vec![Table::of(page, section, ends, comparisons.pop(), None)];
    }
    let whole = Comparison::across(&ends[0].sheet, &ends[1].sheet, &comparisons);
    let mut overview = Table::of(page, section, ends, Some(whole), None);
    let steps = pairs.zip(comparisons).zip(1..).map(|(((old, new), comparison), step)| {
        Table::of(page, section, vec![old, new], Some(comparison), Some(step))
    });
    let steps: Vec<_> = steps.collect();
    overview.credit(&steps);
    overview.gather_notes(&steps);
    [overview].into_iter().chain(steps).collect()
}

/// The slider, and under it what each pass did.
pub(super) fn write_passes(out: &mut String, tables: &[Table<'_>]) {
    let (id, count) = (&tables[0].id, tables.len());
    markup!(out, "<div class=\"passes\" style=\"--count:{count}\">");
    markup!(out, "<input type=\"range\" aria-label=\"Pass\" max=\"{}\" value=\"0\">", count - 1);
    for (step, table) in tables.iter().enumerate() {
        let name = Text(if step == 0 { "All passes" } else { table.name(1) });
        let counts =
            table.comparison.iter().flat_map(|it| Change::ALL.map(|change| (change, it.count(change))));
        let counts: Vec<_> = counts.filter(|&(_, count)| count > 0).collect();
        let words = counts
            .iter()
            .format_with(", ", |(change, count), f| f(&format_args!("{count} {}", change.name())));
        markup!(out, "<a href=\"#{id}v{step}\" aria-current=\"{}\" title=\"{name}: {words}\">", step == 0);
        markup!(out, "<b>{name}</b><span>");
        for (change, count) in counts {
            markup!(out, "<i class=\"{}\">{count}</i> ", change.name());
        }
        *out += "</span></a>";
    }
    *out += "</div>\n";
}

impl<'a> Table<'a> {
    /// The heading of the two sides, which is their legend too.
    pub fn write_names(&self, out: &mut String, comparison: &Comparison) {
        let names = match self.step {
            Some(_) => [("before ", self.name(1)), ("after ", self.name(1))],
            None if self.section.columns.len() > 2 => [("", self.name(0)), ("after ", "all passes")],
            None => [("", self.name(0)), ("", self.name(1))],
        };
        *out += "<div class=\"names\">";
        for ((time, name), changes) in names.into_iter().zip([&Change::ALL[..1], &Change::ALL[1..]]) {
            markup!(out, "<div><h3><bdi>{time}<b>{}</b></bdi></h3>", Text(name));
            for &change in changes {
                let count = grouped(comparison.count(change) as u64);
                markup!(out, "<i class=\"{0}\">{count} {0}</i>", change.name());
            }
            *out += "</div>";
        }
        *out += "</div>\n";
    }

    /// That of the first version of a side: the pass that made it read so.
    fn name(&self, side: usize) -> &'a str {
        &self.page.document.plan.versions[self.sides[side].versions.start].name
    }

    /// The row that a row of `side` is on the other.
    fn other(&self, side: usize, row: usize) -> Option<usize> {
        self.comparison.as_ref()?.other(side, row)
    }

    /// Links each removed row to the pass that removed it, each added one to the pass that added it, and any other to
    /// all the passes that changed or moved it.
    fn credit(&mut self, steps: &[Self]) {
        for side in [0, 1] {
            let away: Vec<_> = if side == 0 { steps.iter().collect() } else { steps.iter().rev().collect() };
            for first_row in 0..self.sides[side].sheet.rows.len() {
                let Some(change) = self.change(side, first_row) else { continue };
                let (is_lone, mut links, mut row) =
                    (self.other(side, first_row).is_none(), String::new(), first_row);
                if side == 0 && !is_lone {
                    continue;
                }
                for step in &away {
                    if let Some(done) = step.change(side, row).filter(|&done| !is_lone || done == change) {
                        let (id, line, name) = (&step.id, step.line_of(side, row), Text(step.name(1)));
                        markup!(
                            &mut links,
                            "<a class=\"credit\" href=\"#{id}-{line}\" data-label=\"{name}\""
                        );
                        markup!(&mut links, " title=\"{} by {name}\"></a>", done.name());
                    }
                    let Some(next) = step.other(side, row) else { break };
                    row = next;
                }
                self.credits.insert((side, first_row), links);
            }
        }
    }

    /// Takes each note of a version in between to what its row becomes, or else to what that was, or else to the top.
    fn gather_notes(&mut self, steps: &[Self]) {
        let top =
            [1, 0].into_iter().find(|&side| !self.sides[side].sheet.rows.is_empty()).map(|side| (side, 0));
        for between in 1..steps.len() {
            for (row, attr) in &steps[between].sides[0].sheet.attrs {
                let last = steps[between..].iter().try_fold(*row, |row, step| step.other(0, row));
                let first = steps[..between].iter().rev().try_fold(*row, |row, step| step.other(1, row));
                if let Some(place) = last.map(|row| (1, row)).or(first.map(|row| (0, row))).or(top) {
                    self.notes.entry(place).or_default().push(attr);
                }
            }
        }
    }
}
