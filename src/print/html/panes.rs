//! What stands beside the IR: the PTX that it was lowered from, and the source that that was compiled from.

use std::collections::BTreeMap;

use super::markup::{Text, in_groups, markup, push_text};
use super::rows::{Table, push_all};
use crate::Context;
use crate::ir::FuncBody;
use crate::print::attrs::statement_rows;
use crate::print::pairing::Relation;

/// How far before its name a function's first line may start.
const LONGEST_LEAD_BYTES: usize = 200;
/// A longer name of a function is cut to this where its parameters repeat it.
const LONGEST_NAME_BYTES: usize = 32;
/// How many source lines show around one that has code.
const CONTEXT_LINES: u32 = 3;
const LONGEST_SOURCE_LINE_BYTES: usize = 400;

/// The function's text, with a link on each line that has a node in any version.
pub(super) fn ptx(out: &mut String, table: &mut Table<'_>) -> Option<()> {
    let (document, section) = (table.page.document, table.section);
    let (source, lineage) = (document.plan.ptx?, &document.lineages[section.symbol?]);
    let span = document.body(section, 0)?.span?.range();
    let before = source.text().get(..span.start)?;
    let lead = before.bytes().rev().take(LONGEST_LEAD_BYTES).position(|byte| byte == b'\n');
    let start = span.start - lead.unwrap_or(0);
    let (text, first_number) = (source.text().get(start..span.end)?, source.line_column(start as u32).0);
    let starts: Vec<_> =
        [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1)).collect();

    let mut targets = vec![None; starts.len()];
    for (index, column) in section.columns.iter().enumerate() {
        let version = column.versions.end - 1;
        let Some(body) = document.body(section, version) else { continue };
        if !matches!(lineage.relation(&document.plan, 0, version), Relation::SameHandles) {
            continue;
        }
        // Backwards, so that the first statement of a line and the first line of a row come out on top.
        for (offset, row) in statement_rows(&column.sheet, body).into_iter().rev() {
            if span.contains(&(offset as usize)) {
                let ptx_line = starts.partition_point(|&line| start + line <= offset as usize) - 1;
                let line = table.line_of(index, row);
                (targets[ptx_line], table.info[line].ptx_line) = (Some(line), Some(first_number + ptx_line));
            }
        }
    }

    let name = &document.plan.versions[0].module.cx[lineage.func(&document.plan, 0)?.1.name];
    let cut = format!("{}…", &name[..name.floor_char_boundary(LONGEST_NAME_BYTES / 2)]);
    *out += "<section class=\"ptx\"><h3>PTX</h3><div class=\"pane\">";
    let (lines, mut digits) = (Vec::from_iter(text.lines()), itoa::Buffer::new());
    in_groups(out, 0..lines.len(), |out, index| {
        let line = lines[index];
        *out += "<a";
        if let Some(target) = targets[index] {
            push_all(out, &[" tabindex=\"-1\" href=\"#", &table.id, "-", digits.format(target), "\""]);
        }
        push_all(out, &["><i>", digits.format(first_number + index), "</i>"]);
        match name.len() > LONGEST_NAME_BYTES && line.len() >= name.len() {
            true => push_text(out, &line.replace(name, &cut)),
            false => push_text(out, line),
        }
        *out += "</a>\n";
    });
    *out += "</div></section>\n";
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
            table.info[line].source_line = Some((number, source_line));
            texts.entry(number).or_insert((text, BTreeMap::new())).1.entry(source_line).or_insert(line);
        }
    }
    if texts.is_empty() {
        return;
    }
    *out += "<section class=\"source\"><h3>Source</h3><div class=\"pane\"><div>";
    for (number, (text, targets)) in texts {
        markup!(out, "<h4>{}</h4>", Text(&text.name));
        let mut next = 1;
        for &used in targets.keys() {
            let first = used.saturating_sub(CONTEXT_LINES).max(next);
            let last = (used + CONTEXT_LINES).min(text.lines.len() as u32);
            *out += if first > next && next > 1 { "<hr>" } else { "" };
            for source_line in first..=last {
                *out += "<a";
                if let Some(target) = targets.get(&source_line) {
                    let id = &table.id;
                    markup!(
                        out,
                        " tabindex=\"-1\" id=\"{id}+{number}.{source_line}\" href=\"#{id}-{target}\""
                    );
                }
                let line = &text.lines[source_line as usize - 1];
                let (shown, rest) = line.split_at(line.floor_char_boundary(LONGEST_SOURCE_LINE_BYTES));
                let dots = if rest.is_empty() { "" } else { "…" };
                markup!(out, "><i>{source_line}</i>{}{dots}</a>\n", Text(shown));
            }
            next = last + 1;
        }
    }
    *out += "</div></div></section>\n";
}
