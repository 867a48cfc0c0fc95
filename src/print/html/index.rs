//! The list of kernels, functions and variables.

use std::fmt::{self, Display};

use itertools::Itertools;

use super::Html;
use super::markup::{Text, counted, grouped, in_groups, markup};
use crate::ir::{FuncBody, NodeKind, Symbol};

/// How a symbol is listed.
struct Label<'a> {
    name: &'a str,
    /// What tells it from its namesakes.
    difference: Option<String>,
}

impl Html<'_> {
    pub(super) fn index(&self, out: &mut String) {
        let document = self.document;
        let mut lists = [("Kernels", "instructions"), ("Functions", "instructions"), ("Variables", "bytes")]
            .map(|heading| (heading, Vec::new()));
        let labels = self.labels();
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
                breakable(labels[number].name)
            );
            if note_count > 0 {
                markup!(&mut entry, "<b>{}</b>", counted(note_count, "note"));
            } else if columns.len() > 1 {
                entry += "<b>changed</b>";
            }
            markup!(&mut entry, "<small>{}</small>", size.map_or("–".into(), grouped));
            if let Some(difference) = &labels[number].difference {
                markup!(&mut entry, "<i>{}</i>", Text(difference));
            }
            entry += "</a>\n";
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

    /// For each symbol. No two have the same name.
    fn labels(&self) -> Vec<Label<'_>> {
        let (document, numbers) = (self.document, 0..self.document.lineages.len());
        let shorts: Vec<_> = numbers.map(|number| document.short_name(number)).collect();
        let counts = shorts.iter().map(|short| listed_name(short)).counts();
        let name = |short| Some(listed_name(short)).filter(|listed| counts[listed] == 1).unwrap_or(short);
        let mut labels: Vec<_> =
            shorts.iter().map(|&short| Label { name: name(short), difference: None }).collect();

        let demangled = shorts.iter().enumerate().filter_map(|(number, short)| {
            let whole = &document.short_names.get(document.symbol_name(number))?.whole;
            Some((short.rsplit_once('.').map_or(*short, |(stem, _)| stem), (number, whole.as_str())))
        });
        for namesakes in demangled.into_group_map().into_values().filter(|namesakes| namesakes.len() > 1) {
            let wholes: Vec<_> = namesakes.iter().map(|&(_, whole)| whole).collect();
            for (&(number, _), difference) in namesakes.iter().zip(differences(&wholes)) {
                labels[number].difference = Some(difference);
            }
        }
        labels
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

/// A long name wraps, and best between its words.
fn breakable(name: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let mut done = 0;
        for ((_, before), (index, after)) in name.char_indices().tuple_windows() {
            if (before.is_lowercase() && after.is_uppercase())
                || (matches!(before, '_' | ':') && after != before)
            {
                write!(f, "{}<wbr>", Text(&name[std::mem::replace(&mut done, index)..index]))?;
            }
        }
        Text(&name[done..]).fmt(f)
    })
}

/// Each demangled name from the first word that not all have, without namespaces unless only those differ.
fn differences(wholes: &[&str]) -> Vec<String> {
    const ROOM_CHARS: usize = 80;
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let without_namespaces = |whole: &&str| {
        let (path, last) = whole.rsplit_once("::").unwrap_or(("", whole));
        path.split("::").map(|part| part.trim_end_matches(is_in_word)).chain([last]).collect::<String>()
    };
    let mut names: Vec<_> = wholes.iter().map(without_namespaces).collect();
    if names.iter().all_equal() {
        names = wholes.iter().map(|&whole| whole.into()).collect();
    }
    let shared = |name: &String| name.bytes().zip(names[0].bytes()).take_while(|(a, b)| a == b).count();
    let end = names[0].floor_char_boundary(names.iter().map(shared).min().unwrap_or(0));
    let start = names[0][..end].trim_end_matches(|character| !"<(, ".contains(character)).len();
    names.iter().map(|name| name[start..].chars().take(ROOM_CHARS).collect()).collect()
}

pub(super) fn instruction_count(body: &FuncBody) -> u64 {
    body.nodes().filter(|node| matches!(node.kind(), NodeKind::Inst(_) | NodeKind::Call(_))).count() as u64
}
