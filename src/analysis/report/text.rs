//! Lays a report out as text: a summary, and then a row for each thing worth a look, by line.

use std::fmt::Write;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{FuncReport, Remark, SourceLine, Topic};
use crate::analysis::{Measure, Uniform};
use crate::{Source, Span};

const MOST_LINES_OF_PEAK: usize = 4;

impl FuncReport {
    /// The report as `ptxt analyze` shows it. Code without a line in the source has its line in `ptx`, the text that the
    /// module was lowered from. Uniform branches, plain barriers and ideal accesses are only counted.
    pub fn text(&self, ptx: &Source) -> String {
        let place = |source: &Option<SourceLine>, span: Option<Span>| match (source, span) {
            (Some(source), _) => Some((file_name(&source.file).to_owned(), source.line as usize)),
            (None, span) => {
                span.map(|span| (file_name(ptx.name()).to_owned(), ptx.line_column(span.start()).0))
            }
        };
        let show = |place: &Option<(String, usize)>| {
            place.as_ref().map_or("?".to_owned(), |(file, line)| format!("{file}:{line}"))
        };

        let mut text = format!("{} {}\n", if self.is_kernel { "kernel" } else { "function" }, self.name);
        let mut summarize = |title: &str, figures: String| {
            if !figures.is_empty() {
                _ = writeln!(text, "  {title:<10} {figures}");
            }
        };
        let assumed = "unknown; taken to have rows of whole warps";
        summarize("block", self.block.map_or(assumed.to_owned(), |[x, y, z]| format!("{x},{y},{z}")));
        let registers = &self.registers;
        let peak = place(&registers.source_line, registers.span)
            .map(|at| format!("; {} live at {}", registers.peak, show(&Some(at))));
        summarize(
            "registers",
            format!("about {} (an estimate){}", registers.estimate, peak.unwrap_or_default()),
        );
        let made_by = registers.made_by.iter().take(MOST_LINES_OF_PEAK);
        let made_by = made_by.map(|(at, count)| format!("{count} from {}:{}", file_name(&at.file), at.line));
        summarize("", made_by.collect::<Vec<_>>().join(", "));
        summarize(
            "branches",
            self.tally(["uniform", "divergent"], |remark| match remark.topic {
                Topic::Branch(uniform) => Some(usize::from(uniform == Uniform::Nowhere)),
                _ => None,
            }),
        );
        for (title, wanted) in [("global", Measure::Sectors), ("shared", Measure::BankWays)] {
            summarize(
                title,
                self.tally(["ideal", "nearly ideal", "costly", "unknown"], |remark| match &remark.topic {
                    Topic::Access { measure, .. } if *measure != wanted => None,
                    Topic::Access { cost: None, .. } => Some(3),
                    // No finding, but far from ideal for some values of a stride.
                    Topic::Access { cost: Some(cost), .. }
                        if remark.heat < 0.5 && cost.most > 2 * cost.ideal =>
                    {
                        Some(3)
                    }
                    Topic::Access { .. } => {
                        Some(usize::from(remark.heat > 0.0) + usize::from(remark.heat >= 0.5))
                    }
                    _ => None,
                }),
            );
        }

        // Without lines in the source, like remarks are one row, at the first of them.
        let mut rows = IndexMap::<_, (_, usize), FxBuildHasher>::default();
        for remark in self.remarks.iter().filter(|remark| is_worth_a_row(remark)) {
            let key = (
                &remark.source_line,
                &remark.label,
                &remark.detail,
                matches!(remark.topic, Topic::Loop(_))
                    .then_some(remark.node)
                    .filter(|_| remark.source_line.is_none()),
            );
            rows.entry(key).or_insert_with(|| (place(&remark.source_line, remark.span), 0)).1 += 1;
        }
        rows.sort_by(|_, a, _, b| a.0.cmp(&b.0));
        let width = rows.values().map(|(place, _)| show(place).chars().count()).max().unwrap_or(0);
        text += if rows.is_empty() { "" } else { "\n" };
        for ((source, label, detail, _), (place, count)) in &rows {
            let times = match (count, source) {
                (1, _) => String::new(),
                (_, Some(_)) => format!(" ({count} times)"),
                (_, None) => format!(" (and {} later)", count - 1),
            };
            let place = show(place);
            let padding = " ".repeat(width - place.chars().count());
            _ = writeln!(
                text,
                "  {place}{padding}  {label}{times}{}{detail}",
                if detail.is_empty() { "" } else { ": " }
            );
        }
        text
    }

    /// How many remarks `class` puts under each name.
    fn tally<const N: usize>(&self, names: [&str; N], class: impl Fn(&Remark) -> Option<usize>) -> String {
        let mut counts = [0; N];
        self.remarks.iter().filter_map(class).for_each(|index| counts[index] += 1);
        let parts = counts.into_iter().zip(names).filter(|&(count, _)| count > 0);
        parts.map(|(count, name)| format!("{count} {name}")).collect::<Vec<_>>().join(", ")
    }
}

fn is_worth_a_row(remark: &Remark) -> bool {
    matches!(remark.topic, Topic::Loop(_)) || remark.heat >= 0.25
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
