//! From IR text to the IR. Its items are lowered as those of PTX are, and what comes of it all is verified.
//!
//! Its functions count as changed: they have no hints but the names of their values.

mod body;
mod inst;
mod values;

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::budget::Budget;
use super::items::{Order, Outline};
use super::{Report, header, name_error};
use crate::ir::{At, Datum, FuncDef, Item, Node, Section, Symbol};
use crate::isa::{ScalarType, SpecialReg, StateSpace};
use crate::syntax::ast::Ident;
use crate::syntax::ir_text::{Preamble, file_name};
use crate::{Context, Diagnostic, Module, Severity, parallel, syntax};

/// IR text has no names of inlined functions, so they all get the empty one at the start of this section.
const STRINGS: &str = ".debug_str";

/// The module, which is whole unless there is an error, and all findings.
pub(super) fn lower_ir_text(
    cx: &Arc<Context>,
    text: &str,
    tolerable_severity: Severity,
) -> (Option<Module>, Vec<Diagnostic>) {
    let parsed = match syntax::parse_ir_outline(text) {
        Ok(parsed) => parsed,
        Err(error) => return (None, vec![error]),
    };
    let mut report = Report::new(tolerable_severity);
    let (module, items) = header::lower_header(cx, &parsed.items, text, &mut report);
    let outline = Outline::new(cx, module, items, Order::Any, Budget::for_text(text), &mut report);
    if report.error_count > 0 {
        return (None, report.diagnostics);
    }
    let files: FxHashMap<_, _> =
        outline.module.files().map(|file| (file_name(&cx[file.path]), file.index)).collect();
    let bodies = parallel::map(
        outline.jobs.iter().collect(),
        |job| job.weight(),
        || (),
        |(), job| {
            let mut report = Report::new(tolerable_severity);
            let body = syntax::parse_ir_body(text, job.span)
                .and_then(|statements| body::lower_body(&outline, &files, job, &statements, &mut report));
            (job.func, report.take(body), report.diagnostics)
        },
    );
    let symbols: Vec<_> =
        parsed.preambles.iter().map(|(name, _)| outline.resolve(*name).expect("it was declared")).collect();

    let mut module = outline.module;
    for (func, body, found) in bodies {
        module.func_mut(func).body = body.map(Box::new);
        report.diagnostics.extend(found);
    }
    let mut names = FxHashSet::default();
    for (symbol, (name, preamble)) in symbols.into_iter().zip(parsed.preambles) {
        let name = preamble.symbol.unwrap_or(name);
        if !names.insert(name.text) {
            report.add(name_error(name.span, format!("`{}` is the name of two symbols", name.text)));
        }
        report.take(apply_preamble(&mut module, symbol, name, preamble));
    }
    // Debug sections are only listed. Lifting leaves them out once names are lost, but for the table of strings.
    let is_strings =
        |section: &Section| matches!(*section, Section::Debug { name, .. } if &cx[name] == STRINGS);
    module.items.retain(|item| !matches!(item, Item::Section(section) if is_strings(section)));
    (module.has_lost_names, module.has_lent_funcs) = (true, false);
    let is_inlined = |node: At<'_, Node>| node.loc().is_some_and(|loc| cx[loc].inlined.is_some());
    if module.funcs.values().filter_map(FuncDef::body).any(|body| body.nodes().any(is_inlined)) {
        let strings =
            Section::Debug { name: cx.intern(STRINGS), data: vec![Datum::Number(ScalarType::B8, 0)] };
        module.items.push(Item::Section(Arc::new(strings)));
    }
    if !report.diagnostics.iter().any(Diagnostic::is_error)
        && let Err(error) = module.verify()
    {
        report.diagnostics.extend(error.diagnostics().iter().map(|found| placed(&module, found.clone())));
    }
    // An unknown instruction gets one warning, as in PTX.
    let once = |found: &Diagnostic| {
        (found.message().to_owned(), found.is_error().then(|| found.primary().map(|at| at.span())))
    };
    let diagnostics = report.diagnostics.into_iter().unique_by(once).collect();
    (Some(module), diagnostics)
}

/// An error that is about no node points at its function.
fn placed(module: &Module, error: Diagnostic) -> Diagnostic {
    let func =
        error.place_in_ir().filter(|_| error.primary().is_none()).and_then(|(name, _)| module.find(name));
    match func.and_then(|func| module.span(func)) {
        Some(span) => error.at(span, "in this function"),
        None => error,
    }
}

fn apply_preamble(
    module: &mut Module,
    symbol: Symbol,
    name: Ident<'_>,
    preamble: Preamble<'_>,
) -> Result<(), Diagnostic> {
    let cx = module.cx.clone();
    if !syntax::is_identifier(name.text) || SpecialReg::from_name(name.text).is_some() {
        let error = name_error(name.span, format!("`{}` is not a name that PTX allows", name.text));
        return Err(error.with_help("give its name in PTX on a line before it: `symbol NAME`"));
    }
    module.rename(symbol, name.text);
    let Symbol::Func(func) = symbol else { return Ok(()) };
    let def = module.func_mut(func);
    (def.assumptions, def.assumed_grid) = (preamble.assumptions, preamble.assumed_grid);
    def.body.iter_mut().for_each(|body| body.has_stale_promises = preamble.has_stale_promises);
    name_formals(&cx, def);
    Ok(())
}

/// Undoes what `print` does to the names of parameters, as far as it takes to keep them usual and distinct.
fn name_formals(cx: &Context, def: &mut FuncDef) {
    let owner = &cx[def.name];
    for (index, (_, formal)) in def.results.iter_mut().chain(&mut def.params).enumerate() {
        let (name, stem) = (&cx[formal.name], values::stem(&cx[formal.name]));
        formal.name = match stem {
            _ if formal.ty.space == StateSpace::Reg && (name == "_" || name != stem) => {
                cx.intern(format!("{owner}_reg_{index}").as_str())
            }
            "_" => cx.intern(stem),
            _ if name != stem || name.starts_with("param_") => cx.intern(format!("{owner}_{stem}").as_str()),
            _ => formal.name,
        };
    }
}
