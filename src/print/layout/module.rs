//! What a module holds besides code: its header, files, variables, imports and sections.

use super::body::signature;
use super::declaration::variable;
use super::{Escaped, Globals, Key, Names, Quoted, Sheet, Style, ValueNames};
use crate::ir::{FuncBody, Item, Section, Symbol};

/// `is_declaration` says of a symbol's number whether it belongs here, and not in a sheet of its own.
pub fn lay_out_declarations(globals: &Globals<'_>, is_declaration: impl Fn(u32) -> bool) -> Sheet {
    let (module, mut out) = (globals.module, Sheet::default());
    let cx = &*module.cx;
    out.keyword("module").put_shown(format_args!(" version {}, target {}", module.version, module.arch));
    for option in module.target_options() {
        out.put(" ").put_shown(Escaped(&cx[option]));
    }
    if let Some(bits) = module.address_bits {
        out.put_shown(format_args!(", address_size {bits}"));
    }
    out.end_row(Key::Signature);

    out.start_paragraph();
    for file in module.files() {
        out.keyword("file").put_shown(format_args!(" {} = ", file.index));
        out.show(Style::Literal, Quoted(&cx[file.path])).end_row(None);
    }

    out.start_paragraph();
    let no_body = FuncBody::new(Default::default());
    for item in &module.items {
        match *item {
            Item::Define(symbol) if let Some(&number) = globals.numbers.get(&symbol) => match symbol {
                _ if !is_declaration(number) => {}
                Symbol::Var(var) => {
                    let any = |out: &mut Sheet, symbol| globals.symbol(out, symbol);
                    variable(
                        &mut out,
                        globals,
                        (Key::Symbol(number), module.var(var)),
                        &|out| any(out, symbol),
                        &any,
                    );
                }
                Symbol::Func(func) => {
                    let names =
                        Names::of(globals, module.func(func), &no_body, ValueNames::default(), |_| None);
                    signature(&mut out, &names, func, Key::Symbol(number));
                }
            },
            Item::Pragma(text) => {
                out.keyword("pragma").put(" ").show(Style::Literal, Quoted(&cx[text])).end_row(None)
            }
            _ => {}
        }
    }

    out.start_paragraph();
    let mut section = |name: &str, count: usize, unit: &str| {
        out.keyword("section").put(" ").put_shown(Escaped(name)).end_row(None);
        out.comment(format_args!("{unit}: {count}"));
    };
    let mut dwarf_lines = 0;
    for item in &module.items {
        let Item::Section(found) = item else { continue };
        match &**found {
            Section::Debug { name, data } => section(&cx[*name], data.len(), "entries"),
            Section::Metadata(text) => section(".metadata_section", text.len(), "bytes"),
            Section::IntermediateSource(text) => {
                section(".nv_intermediate_source_section", text.len(), "bytes")
            }
            Section::DwarfLine(_) => dwarf_lines += 1,
        }
    }
    if dwarf_lines > 0 {
        section("@@DWARF", dwarf_lines, "lines");
    }
    out
}
