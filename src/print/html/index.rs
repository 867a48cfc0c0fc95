//! The list of kernels, functions and variables.

use super::Html;
use super::markup::{Text, counted, grouped, in_groups, markup};
use crate::ir::{FuncBody, NodeKind, Symbol};

impl Html<'_> {
    pub(super) fn index(&self, out: &mut String) {
        let document = self.document;
        let mut lists = [("Kernels", "instructions"), ("Functions", "instructions"), ("Variables", "bytes")]
            .map(|heading| (heading, Vec::new()));
        let mut sections = document.sections.iter().filter(|section| section.symbol.is_some()).peekable();
        for (number, lineage) in document.lineages.iter().enumerate() {
            let (version, symbol) = lineage.latest();
            let module = document.plan.versions[version].module;
            let (list, size) = match symbol {
                Symbol::Func(func) => (
                    usize::from(!module.func(func).is_kernel()),
                    module.func(func).body().map(instruction_count),
                ),
                Symbol::Var(var) => (2, module.var(var).ty.size_bytes()),
            };
            let section = sections.next_if(|section| section.symbol == Some(number));
            let columns = section.map_or(&[][..], |section| &section.columns);
            let note_count = columns.iter().map(|column| column.sheet.attrs.len() as u64).sum();
            let mut entry = format!(
                "<a href=\"#{}\" title=\"{}\"><span>{}</span>",
                self.id(Some(number)),
                Text(&self.long_names(number)),
                Text(listed_name(document.short_name(number)))
            );
            if note_count > 0 {
                markup!(&mut entry, "<b>{}</b>", counted(note_count, "note"));
            } else if columns.len() > 1 {
                entry += "<b>changed</b>";
            }
            markup!(&mut entry, "<small>{}</small></a>\n", size.map_or("–".into(), grouped));
            lists[list].1.push(entry);
        }

        *out += "<nav data-pane=\"index\" aria-label=\"Symbols\"><input type=\"search\" placeholder=\"Search\" aria-label=\"Search the symbols\" hidden>\n";
        for ((heading, unit), entries) in lists.into_iter().filter(|(_, entries)| !entries.is_empty()) {
            markup!(out, "<section><h2>{heading}<small>{unit}</small></h2>\n");
            in_groups(out, 0..entries.len(), |out, index| *out += &entries[index]);
            *out += "</section>\n";
        }
        *out += "<p hidden>No symbol matches.</p></nav>\n";
    }

    /// The demangled name and the symbol, which a search looks through too.
    fn long_names(&self, number: usize) -> String {
        let name = self.document.symbol_name(number);
        let demangled = self.document.short_names.get(name);
        demangled.map_or_else(|| name.into(), |names| format!("{} · {name}", names.whole))
    }
}

/// The list is narrow, and the last part of a name says most.
fn listed_name(short: &str) -> &str {
    const ROOM_BYTES: usize = 20;
    short.rsplit("::").next().filter(|_| short.len() > ROOM_BYTES).unwrap_or(short)
}

pub(super) fn instruction_count(body: &FuncBody) -> u64 {
    body.nodes().filter(|node| matches!(node.kind(), NodeKind::Inst(_) | NodeKind::Call(_))).count() as u64
}
