//! What a module holds besides code: its header, files, variables, imports and sections.

use itertools::Itertools;

use super::body::signature;
use super::declaration::variable;
use super::{Escaped, Globals, Key, Names, Sheet};
use crate::ir::{Item, Section, Symbol};

/// `is_declaration` says of a symbol's number whether it belongs here, and not in a sheet of its own.
pub fn lay_out_declarations(globals: &Globals<'_>, is_declaration: impl Fn(u32) -> bool) -> Sheet {
    let (module, mut out) = (globals.module, Sheet::default());
    let cx = &*module.cx;
    out.keyword(".version").put_shown(format_args!(" {} ", module.version));
    out.keyword(".target").put_shown(format_args!(" {}", module.arch));
    module.target_options().for_each(|option| _ = out.put(", ").put_shown(Escaped(&cx[option])));
    if let Some(bits) = module.address_bits {
        out.put(" ").keyword(".address_size").put_shown(format_args!(" {bits}"));
    }
    out.end_row(Key::Signature);

    out.start_paragraph();
    for file in module.files() {
        out.keyword(".file").put_shown(format_args!(" {}", file.index)).string(&cx[file.path]);
        let timestamp = file.timestamp.or(file.size_bytes.map(|_| 0));
        [timestamp, file.size_bytes].iter().flatten().for_each(|number| _ = out.put(", ").put_shown(number));
        out.end_unwrapped_row(None);
    }

    out.start_paragraph();
    for item in &module.items {
        match *item {
            Item::Define(symbol) if let Some(&number) = globals.numbers.get(&symbol) => match symbol {
                _ if !is_declaration(number) => {}
                Symbol::Var(var) => {
                    globals.preamble(&mut out, symbol);
                    variable(&mut out, cx, Key::Symbol(number), module.var(var), |out, used| {
                        globals.symbol(out, used.unwrap_or(symbol))
                    })
                }
                Symbol::Func(func) => {
                    signature(&mut out, &Names::of(globals, module.func(func)), func, Key::Symbol(number))
                }
            },
            Item::Pragma(text) => out.keyword("pragma").string(&cx[text]).end_row(None),
            Item::Section(ref section) if let Section::Metadata(text) = &**section => {
                for line in format!(".metadata_section {{{text}}}").lines() {
                    out.put_shown(Escaped(&line.trim_end().replace('\t', " "))).end_unwrapped_row(None);
                }
            }
            _ => {}
        }
    }

    out.start_paragraph();
    let sections = module.items.iter().filter_map(|item| match item {
        Item::Section(section) => Some(match **section {
            Section::Debug { name, .. } => &cx[name],
            Section::Metadata(_) => return None,
            Section::IntermediateSource(_) => ".nv_intermediate_source_section",
            Section::DwarfLine(_) => "@@DWARF",
        }),
        _ => None,
    });
    // Only their names show. `.debug_str` has no more than the names of inlined functions, which locations leave out.
    for name in sections.filter(|&name| name != ".debug_str").unique() {
        out.keyword("section").string(name).end_row(None);
    }
    out
}
