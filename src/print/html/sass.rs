//! The pane with the machine code.

use super::markup::{Text, counted, in_groups, markup, push_text};
use super::panes::{Pane, start_line};
use super::rows::Table;

pub(super) const PANE: Pane = Pane { name: "sass", label: "SASS", about: "The machine code, from ptxas" };

/// It is as long as the PTX, so it gets a column of its own.
pub(super) fn pane(out: &mut String, table: &mut Table<'_>) -> Option<()> {
    let (plan, lineages) = (&table.page.document.plan, &table.page.document.lineages);
    let code = plan.machine_code.filter(|_| table.version() + 1 == plan.versions.len())?;
    let (func, _) = lineages[table.section.symbol?].func(plan, table.version())?;
    let lines = code.lines(func);
    *out += "<aside>";
    PANE.start(out, table);
    match (code.usage(func), lines.iter().filter(|line| line.address.is_some()).count()) {
        (None, 0) => *out += "<p>ptxas has inlined this function, or left it out.</p>",
        (usage, count) => {
            markup!(out, "<p>{}", code.arch());
            (count > 0).then(|| markup!(out, " · {}", counted(count as u64, "instruction")));
            usage.into_iter().for_each(|usage| markup!(out, " · {}", Text(&usage.to_string())));
            *out += "</p>";
        }
    }
    in_groups(out, 0..lines.len(), |out, index| {
        let line = &lines[index];
        let node = line.origin.filter(|&(owner, _)| owner == func);
        let address = line.address.map(|address| format!("{address:04x}")).unwrap_or_default();
        start_line(out, table, &address, node.and_then(|(_, node)| table.line_of_node(node)).as_slice());
        // Instructions stand further in than labels.
        *out += if line.address.is_some() { "  " } else { "" };
        push_text(out, &line.text);
        *out += "</a>\n";
    });
    markup!(out, "{}</aside>", Pane::END);
    Some(())
}
