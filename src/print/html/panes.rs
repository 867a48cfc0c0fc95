//! What stands beside the IR: the PTX that it was lowered from, and the source that that was compiled from.
//!
//! A further pane needs no script of its own. [`Pane::start`] opens it and gives it a switch, and [`start_line`] links
//! each of its lines to lines of the IR. Hovering or clicking either end then marks the other, and the lines of other
//! panes that go with it.

use std::collections::BTreeMap;

use itertools::Itertools;
use smallvec::SmallVec;

use super::markup::{Text, in_groups, markup, push_text};
use super::rows::{Table, push_all};
use crate::ir::FuncBody;
use crate::print::attrs::statement_rows;
use crate::print::pairing::Relation;
use crate::{Context, Source};

/// How far before its name a function's first line may start.
const LONGEST_LEAD_BYTES: usize = 200;
/// A longer name of a function is cut to this where its parameters repeat it.
const LONGEST_NAME_BYTES: usize = 32;
/// How many source lines show around one that has code.
const CONTEXT_LINES: u32 = 3;
const LONGEST_SOURCE_LINE_BYTES: usize = 400;

/// A kind of pane.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
pub(super) struct Pane {
    /// Its class, and the name of its switch.
    pub name: &'static str,
    pub label: &'static str,
    /// What hovering its switch says.
    pub about: &'static str,
}

impl Pane {
    const PTX: Self = Self { name: "ptx", label: "PTX", about: "The input" };
    const OLD_PTX: Self = Self { name: "ptx", label: "Old PTX", about: "The first file" };
    const NEW_PTX: Self = Self { name: "newptx", label: "New PTX", about: "The second file" };
    const SOURCE: Self = Self { name: "source", label: "Source", about: "The source lines" };
    pub const END: &str = "</div></section>\n";

    /// Its lines follow, inside one or more `<div>`s, and then [`Pane::END`].
    pub fn start(self, out: &mut String, table: &mut Table<'_>) {
        let Self { name, label, .. } = self;
        markup!(out, "<section class=\"{name}\" data-pane=\"{name}\"><h3>{label}</h3><div class=\"pane\">");
        table.panes.push(self);
    }
}

/// Starts a line of a pane that stands for these lines of the IR, and leads to the first. Its text follows, and `</a>`.
pub(super) fn start_line(out: &mut String, table: &Table<'_>, number: &str, lines: &[usize]) {
    *out += "<a";
    if let Some(&first) = lines.first() {
        push_all(
            out,
            &[" tabindex=\"-1\" href=\"#", &table.id, "-", itoa::Buffer::new().format(first), "\""],
        );
    }
    if lines.len() > 1 {
        markup!(out, " data-lines=\"{}\"", lines.iter().format(" "));
    }
    push_all(out, &["><i>", number, "</i>"]);
}

/// The text that the function was lowered from: in a comparison, that of each side.
pub(super) fn ptx(out: &mut String, table: &mut Table<'_>) {
    let plan = &table.page.document.plan;
    match (plan.ptx, plan.new_ptx) {
        (Some(old), Some(new)) => {
            ptx_of_version(out, table, Pane::OLD_PTX, old, 0);
            ptx_of_version(out, table, Pane::NEW_PTX, new, 1);
        }
        (Some(source), None) => _ = ptx_of_version(out, table, Pane::PTX, source, 0),
        (None, _) => {}
    }
}

/// Has a link on each line that has a node on a side which stems from `lowered`.
fn ptx_of_version(
    out: &mut String,
    table: &mut Table<'_>,
    pane: Pane,
    source: &Source,
    lowered: usize,
) -> Option<()> {
    let (document, section) = (table.page.document, table.section);
    let lineage = &document.lineages[section.symbol?];
    let span = document.body(section, lowered)?.span?.range();
    let before = source.text().get(..span.start)?;
    let lead = before.bytes().rev().take(LONGEST_LEAD_BYTES).position(|byte| byte == b'\n');
    let start = span.start - lead.unwrap_or(0);
    let (text, first_number) = (source.text().get(start..span.end)?, source.line_column(start as u32).0);
    let starts: Vec<_> =
        [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1)).collect();

    let mut targets = vec![SmallVec::<[usize; 1]>::new(); starts.len()];
    for side in (0..table.sides.len()).rev() {
        let (sheet, version) = (&table.sides[side].sheet, table.sides[side].versions.end - 1);
        let Some(body) = document.body(section, version) else { continue };
        if !matches!(lineage.relation(&document.plan, lowered, version), Relation::SameHandles) {
            continue;
        }
        for (offset, row) in statement_rows(sheet, body) {
            if span.contains(&(offset as usize)) {
                let ptx_line = starts.partition_point(|&line| start + line <= offset as usize) - 1;
                let line = table.line_of(side, row);
                table.info[line].ptx_lines[side].get_or_insert(first_number + ptx_line);
                if targets[ptx_line].last() != Some(&line) {
                    targets[ptx_line].push(line);
                }
            }
        }
    }

    let name = &document.plan.versions[lowered].module.cx[lineage.func(&document.plan, lowered)?.1.name];
    let cut = format!("{}…", &name[..name.floor_char_boundary(LONGEST_NAME_BYTES / 2)]);
    pane.start(out, table);
    let (lines, mut digits) = (Vec::from_iter(text.lines()), itoa::Buffer::new());
    in_groups(out, 0..lines.len(), |out, index| {
        let line = lines[index];
        start_line(out, table, digits.format(first_number + index), &targets[index]);
        match name.len() > LONGEST_NAME_BYTES && line.len() >= name.len() {
            true => push_text(out, &line.replace(name, &cut)),
            false => push_text(out, line),
        }
        *out += "</a>\n";
    });
    *out += Pane::END;
    Some(())
}

/// The lines that the function's locations name. Inlined code whose own file is missing counts for its call.
pub(super) fn source(out: &mut String, cx: &Context, body: &FuncBody, table: &mut Table<'_>) {
    // Bounds the work on a chain of calls as long as the function.
    const MOST_CALLS: usize = 64;
    let (files, mut texts) = (&table.page.document.plan.source_files, indexmap::IndexMap::new());
    for node in body.nodes() {
        let calls = std::iter::successors(node.loc(), |&loc| cx[loc].inlined.map(|inlined| inlined.call));
        let found = calls.take(MOST_CALLS).find_map(|loc| {
            let position = cx[loc].position;
            let (number, text) = files.get(position.file)?;
            text.lines.get(position.line.checked_sub(1)? as usize).map(|_| (number, text, position.line))
        });
        if let (Some((number, text, source_line)), Some(line)) = (found, table.line_of_node(node.handle())) {
            let (_, targets) = texts.entry(number).or_insert((text, BTreeMap::<_, Vec<_>>::new()));
            targets.entry(source_line).or_default().push(line);
        }
    }
    if texts.is_empty() {
        return;
    }
    Pane::SOURCE.start(out, table);
    *out += "<div>";
    for (text, targets) in texts.into_values() {
        markup!(out, "<h4>{}</h4>", Text(&text.name));
        let mut next = 1;
        for &used in targets.keys() {
            let first = used.saturating_sub(CONTEXT_LINES).max(next);
            let last = (used + CONTEXT_LINES).min(text.lines.len() as u32);
            *out += if first > next && next > 1 { "<hr>" } else { "" };
            for source_line in first..=last {
                let lines = targets.get(&source_line).into_iter().flatten().copied().dedup().collect_vec();
                start_line(out, table, &source_line.to_string(), &lines);
                let line = &text.lines[source_line as usize - 1];
                let (shown, rest) = line.split_at(line.floor_char_boundary(LONGEST_SOURCE_LINE_BYTES));
                let dots = if rest.is_empty() { "" } else { "…" };
                markup!(out, "{}{dots}</a>\n", Text(shown));
            }
            next = last + 1;
        }
    }
    push_all(out, &["</div>", Pane::END]);
}
