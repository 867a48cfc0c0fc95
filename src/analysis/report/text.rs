//! Lays a report out as text: a summary, and then a row for each thing worth a look, by line.

use std::fmt::Write;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::{FuncReport, Remark, SourceLine, Topic};
use crate::analysis::{BlockResources, Measure, ResourceUsage, Uniform};
use crate::{Source, Span};

const MOST_LINES_OF_PEAK: usize = 4;
const GLOBAL_CLASSES: [&str; 4] = ["coalesced", "nearly coalesced", "uncoalesced", "unknown"];
const SHARED_CLASSES: [&str; 4] =
    ["without bank conflicts", "with a possible conflict", "with bank conflicts", "unknown"];

impl FuncReport {
    /// The report as `ptxt analyze` shows it. Code without a line in the source has its line in `ptx`, the text that the
    /// module was lowered from. Guards, and what is as good as it can be, are only counted.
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
        summarize("assumes", self.block_assumption());
        let registers = &self.registers;
        let peak = place(&registers.source_line, registers.span)
            .map(|at| format!("; {} live at {}", registers.peak, show(&Some(at))));
        summarize("registers", self.register_count() + &peak.unwrap_or_default());
        let made_by = registers.made_by.iter().take(MOST_LINES_OF_PEAK);
        let mut made_by =
            made_by.map(|(at, count)| format!("{count} from {}:{}", file_name(&at.file), at.line));
        summarize("", made_by.join(", "));
        summarize("spills", registers.usage.map(ResourceUsage::spills_and_stack).unwrap_or_default());
        if let Some(occupancy) = self.occupancy() {
            summarize("occupancy", occupancy.to_string());
            summarize("", self.occupancy_assumptions());
        }
        let branch_class = |remark: &Remark| match remark.topic {
            Topic::Branch(uniform) => Some(usize::from(uniform == Uniform::Nowhere)),
            _ => None,
        };
        summarize("branches", self.tally(["same for the warp", "divergent"], branch_class));
        let is_guard = |remark: &Remark| matches!(remark.topic, Topic::Guard(_)).then_some(0);
        summarize("guards", self.tally(["predicated, with no branch"], is_guard));
        summarize("global", self.tally(GLOBAL_CLASSES, |remark| access_class(remark, Measure::Sectors)));
        summarize("shared", self.tally(SHARED_CLASSES, |remark| access_class(remark, Measure::BankWays)));

        // Without lines in the source, like remarks are one row, at the first of them.
        let mut rows = IndexMap::<_, (_, usize), FxBuildHasher>::default();
        for remark in self.remarks.iter().filter(|remark| is_worth_a_row(remark)) {
            let stands_alone = matches!(remark.topic, Topic::Loop(_)) && remark.source_line.is_none();
            let key =
                (&remark.source_line, &remark.label, &remark.detail, stands_alone.then_some(remark.node));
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
            let colon = if detail.is_empty() { "" } else { ": " };
            _ = writeln!(text, "  {:width$}  {label}{times}{colon}{detail}", show(place));
        }
        text
    }

    /// The blocks that the remarks hold for.
    pub(crate) fn block_assumption(&self) -> String {
        match self.block {
            Some([x, y, z]) => format!("blockDim = ({x}, {y}, {z})"),
            None => "blockDim.x is a multiple of 32".to_owned(),
        }
    }

    /// `about 15 (an estimate)`
    pub(crate) fn register_count(&self) -> String {
        match self.registers.allocated {
            Some(count) => format!("{count} (from ptxas)"),
            None => format!("about {} (an estimate)", self.registers.estimate),
        }
    }

    /// What the occupancy was computed from.
    pub(crate) fn occupancy_assumptions(&self) -> String {
        let BlockResources { threads, registers, static_shared_bytes, dynamic_shared_bytes, .. } =
            self.resources;
        let guess = if self.block.is_some() { "" } else { " (a guess)" };
        let source = if self.registers.allocated.is_some() { "from ptxas" } else { "estimated" };
        format!(
            "with {threads} threads{guess}, {registers} registers ({source}), \
             {static_shared_bytes} static + {dynamic_shared_bytes} dynamic bytes of shared memory"
        )
    }

    /// How many remarks `class` puts under each name.
    fn tally<const N: usize>(&self, names: [&str; N], class: impl Fn(&Remark) -> Option<usize>) -> String {
        let mut counts = [0; N];
        self.remarks.iter().filter_map(class).for_each(|index| counts[index] += 1);
        let parts = counts.into_iter().zip(names).filter(|&(count, _)| count > 0);
        parts.map(|(count, name)| format!("{count} {name}")).join(", ")
    }
}

/// The index among [`GLOBAL_CLASSES`] or [`SHARED_CLASSES`] of an access that is counted in `wanted`.
fn access_class(remark: &Remark, wanted: Measure) -> Option<usize> {
    let Topic::Access { measure, cost } = remark.topic else { return None };
    // No finding, but far from ideal for some values of a stride.
    let is_unknown = cost.is_none_or(|cost| remark.heat < 0.5 && cost.most > 2 * cost.ideal);
    let class = if is_unknown { 3 } else { usize::from(remark.heat > 0.0) + usize::from(remark.heat >= 0.5) };
    (measure == wanted).then_some(class)
}

fn is_worth_a_row(remark: &Remark) -> bool {
    matches!(remark.topic, Topic::Loop(_)) || remark.heat >= 0.25
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
