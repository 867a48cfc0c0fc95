//! Renames a symbol, with the parameters that are named after it and its mentions in debug sections.
//!
//! Invariant: an exact function stays exact, so the machine code differs only in its names. Linear in the module.

use std::cell::LazyCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::linkage_names;
use crate::analysis::CallGraph;
use crate::ir::{Changed, Datum, Func, FuncDef, Item, Section, Str, Symbol};
use crate::syntax::{is_word_char, split_number};
use crate::verify::problem_of_name;
use crate::{Context, Diagnostic, DiagnosticKind, Error, Module};

/// Gives a function, a kernel or a variable another name, wherever it is used.
///
/// Parameters such as `OLD_param_0` follow it, and so do the addresses and linkage names in debug sections. Sections
/// in which those cannot be told are [left out](Module::lost_debug_info).
///
/// # Errors
/// If PTX does not allow the name, another symbol has it, or a function that uses the symbol declares it.
pub fn rename(module: &mut Module, symbol: impl Into<Symbol>, name: &str) -> Result<Changed, Error> {
    let (cx, symbol) = (&*module.cx.clone(), symbol.into());
    let (old, new) = (module.name(symbol), cx.intern(name));
    if old == new {
        return Ok(Changed::No);
    }
    check_free(module, symbol, new).map_err(|error| {
        module.lines.locate(error.prefixed(&format!("cannot rename `{}` to `{name}`", &cx[old])))
    })?;
    // A section may mean a function's own variable or label by either name.
    let is_ambiguous = module.funcs().any(|(_, def)| declares(cx, def, old) || declares(cx, def, new));
    module.has_lost_names |= is_ambiguous && section_names(module).any(|it| it == old || it == new);

    module.has_lost_names |= linkage_names::replace(module, &cx[old], name).is_none();

    let mut names = param_names(module, symbol, name);
    match symbol {
        Symbol::Func(func) => {
            let def = module.funcs.get_mut(&func).expect("the function is in this module");
            def.name = new;
            for (_, param) in &mut def.params {
                param.name = names.get(&param.name).copied().unwrap_or(param.name);
            }
        }
        Symbol::Var(var) => {
            let def = module.vars.get_mut(&var).expect("the variable is in this module");
            def.name = new;
            module.keeps_var_ranges &= def.range.is_none();
        }
    }
    names.insert(old, new);
    for item in &mut module.items {
        if let Item::Section(section) = item {
            rename_in_section(cx, Arc::make_mut(section), &names);
        }
    }
    Ok(Changed::Yes)
}

fn check_free(module: &Module, symbol: Symbol, name: Str) -> Result<(), Diagnostic> {
    let cx = &*module.cx;
    let graph = LazyCell::new(|| CallGraph::of(module));
    let hides = |&(func, def): &(Func, &FuncDef)| {
        declares(cx, def, name) && graph.references(func.into()).iter().any(|it| it.to == symbol)
    };
    let (problem, span) = if let Some(problem) = problem_of_name(&cx[name]) {
        (format!("that {problem}"), None)
    } else if let Some(other) = module.find(&cx[name]) {
        ("another symbol has that name".to_owned(), module.span(other))
    } else if let Some((_, def)) = module.funcs().find(hides) {
        (format!("`{}` uses it, and declares that name for something of its own", &cx[def.name]), def.span)
    } else if data(module).any(|datum| matches!(*datum, Datum::Label(label) if label == name)) {
        ("a label in a `.section` has that name".to_owned(), None)
    } else {
        return Ok(());
    };
    Err(span.into_iter().fold(Diagnostic::error(DiagnosticKind::Name, problem), |error, it| error.at(it, "")))
}

fn declares(cx: &Context, def: &FuncDef, name: Str) -> bool {
    let numbered = split_number(&cx[name]);
    def.local_names().any(|(local, count)| match count {
        Some(count) => numbered.is_some_and(|(stem, number)| number < count && stem == &cx[local]),
        None => local == name,
    })
}

/// The new names of the parameters. Those are only for show, so one stays if either name means anything else anywhere.
fn param_names(module: &Module, symbol: Symbol, name: &str) -> FxHashMap<Str, Str> {
    let (cx, Symbol::Func(func)) = (&*module.cx, symbol) else { return FxHashMap::default() };
    let locals = module.funcs().flat_map(|(_, def)| def.local_names()).map(|(name, _)| name);
    let mut counts = FxHashMap::<_, usize>::default();
    locals
        .chain(module.symbols().map(|it| module.name(it)))
        .for_each(|it| *counts.entry(&cx[it]).or_default() += 1);
    let is_taken = |name: &str| {
        counts.contains_key(name) || split_number(name).is_some_and(|(stem, _)| counts.contains_key(stem))
    };
    let def = module.func(func);
    let renamed = def.params().filter_map(|(_, param)| {
        let rest = cx[param.name].strip_prefix(&cx[def.name]).filter(|rest| rest.starts_with("_param_"))?;
        let new = format!("{name}{rest}");
        (counts[&cx[param.name]] == 1 && !is_taken(&new)).then(|| (param.name, cx.intern(new.as_str())))
    });
    renamed.collect()
}

fn data(module: &Module) -> impl Iterator<Item = &Datum> {
    module.items.iter().flat_map(|item| match item {
        Item::Section(section) if let Section::Debug { data, .. } = &**section => &data[..],
        _ => &[],
    })
}

/// The names whose addresses the debug sections hold.
fn section_names(module: &Module) -> impl Iterator<Item = Str> {
    let addresses =
        data(module).filter_map(|it| if let Datum::Address(_, it) = it { Some(it) } else { None });
    addresses.flat_map(|address| address.minus.into_iter().chain([address.name]))
}

fn rename_in_section(cx: &Context, section: &mut Section, names: &FxHashMap<Str, Str>) {
    let renamed = |name: Str| names.get(&name).copied().unwrap_or(name);
    match section {
        Section::Debug { data, .. } => {
            for datum in data {
                if let Datum::Address(_, address) = datum {
                    (address.name, address.minus) = (renamed(address.name), address.minus.map(renamed));
                }
            }
        }
        Section::DwarfLine(line) => {
            let ends_word = |next: char| !is_word_char(next) && next != '.';
            let pieces = line.split_inclusive(ends_word).flat_map(|piece| {
                let (word, end) = piece.split_at(piece.trim_end_matches(ends_word).len());
                [&cx[renamed(cx.intern(word))], end]
            });
            *line = pieces.collect::<String>().into();
        }
        Section::Metadata(_) | Section::IntermediateSource(_) => {}
    }
}
