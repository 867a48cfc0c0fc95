//! Puts the items of several modules in one.
//!
//! Invariant: names that are not private stay, and each still means the symbol that it meant.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::header::common_header;
use super::lines::LineTables;
use super::no_unroll::confine_no_unroll;
use super::place;
use super::private_names::make_names_distinct;
use crate::ir::{Item, Section};
use crate::isa::{Arch, Linkage};
use crate::passes::context::is_no_unroll;
use crate::{Diagnostic, DiagnosticKind, Error, Module, Source};

/// Makes one module of several, each given with the source that messages are to name.
///
/// The result has the latest `.version` of the inputs, and the least target that can run them all. A private symbol
/// whose name is taken gets a suffix such as `$2`. Imports and exports of one name are still separate symbols, so the
/// result is valid only after [`resolve_imports`](super::resolve_imports).
///
/// Spans of the result point into the first source; what came from the others has none.
///
/// # Errors
/// If there is no input, if they were not lowered apart in one [`Context`](crate::Context), or if no header suits them all.
/// Code for a target before `sm_70` is not raised to that or a later one, unless [`merge_for`] asks for it.
pub fn merge<'a>(inputs: impl IntoIterator<Item = (Module, &'a Source)>) -> Result<Module, Error> {
    merge_for(None, inputs)
}

/// As [`merge`], for `target` if there is one. Naming it vouches that no input relies on a warp's lanes running in step.
///
/// # Errors
/// Also if `target` cannot run an input.
pub fn merge_for<'a>(
    target: Option<Arch>,
    inputs: impl IntoIterator<Item = (Module, &'a Source)>,
) -> Result<Module, Error> {
    let mut inputs: Vec<_> = inputs.into_iter().collect();
    check_inputs(&inputs)?;
    let mut merged = common_header(&inputs, target)?;
    merged.warnings = make_names_distinct(&mut inputs);
    let all_refuse_unrolling =
        inputs.iter().all(|(module, _)| module.items.iter().any(|item| is_no_unroll(&module.cx, item)));

    let mut lines = LineTables::default();
    for (number, (mut module, source)) in (1..).zip(inputs) {
        for symbol in module.symbols().filter(|&symbol| module.linkage(symbol) != Linkage::Internal) {
            let earlier = module.places.get(&symbol).cloned();
            let here = || (place(source, module.span(symbol)), module.arch);
            merged.places.insert(symbol, earlier.unwrap_or_else(here));
        }
        if !all_refuse_unrolling {
            confine_no_unroll(&mut module);
        }
        if number > 1 {
            forget_spans(&mut module);
        }
        lines.take_from(&mut module);
        merged.items.append(&mut module.items);
        merged.new_names.extend(module.new_names);
        merged.funcs.extend(module.funcs);
        merged.vars.extend(module.vars);
        merged.has_lent_funcs |= module.has_lent_funcs;
    }
    merged.remove_debug_items();
    lines.give_to(&mut merged);
    Ok(merged)
}

fn check_inputs(inputs: &[(Module, &Source)]) -> Result<(), Diagnostic> {
    let refuse = |message: String| Err(Diagnostic::error(DiagnosticKind::Ir, message));
    let Some(first) = inputs.first() else { return refuse("there is no module to link".into()) };
    let (mut symbols, mut with_metadata) = (FxHashSet::default(), None);
    for (module, source) in inputs {
        let name = source.name();
        if !Arc::ptr_eq(&module.cx, &first.0.cx) {
            return refuse(format!("`{name}` and `{}` were lowered in different contexts", first.1.name()));
        }
        if !module.symbols().all(|symbol| symbols.insert(symbol)) {
            return refuse(format!("`{name}` is a clone of another input, and has to be lowered anew"));
        }
        let is_metadata =
            |item: &Item| matches!(item, Item::Section(section) if matches!(**section, Section::Metadata(_)));
        if module.items.iter().any(is_metadata)
            && let Some(other) = with_metadata.replace(name)
        {
            return refuse(format!(
                "`{other}` and `{name}` both have a `.metadata_section`, and those cannot be merged"
            ));
        }
    }
    Ok(())
}

fn forget_spans(module: &mut Module) {
    module.vars.values_mut().for_each(|def| def.span = None);
    for def in module.funcs.values_mut() {
        def.span = None;
        if let Some(body) = &mut def.body {
            body.span = None;
            body.nodes.defs_mut().iter_mut().for_each(|node| node.text_offset = 0);
        }
    }
}
