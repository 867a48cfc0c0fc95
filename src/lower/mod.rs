//! From text to IR: names, scopes, operand checks and SSA.
//!
//! The items of a module are read in order, with their bodies skipped. Each body is then lowered on its own, a
//! statement at a time as it is parsed, so its tree never exists.

mod assumptions;
mod body;
mod budget;
mod call;
mod call_sequence;
mod control;
mod declaration;
mod flight;
mod header;
mod inst;
mod ir_text;
mod items;
mod operand;
mod reaching;
mod rules;
mod scope;
mod ssa;

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::error::first_of_each_severity;
use crate::ir::{Func, FuncBody};
use crate::isa::Feature;
use crate::syntax::ast::ItemKind;
use crate::{
    Context, Diagnostic, DiagnosticKind, Error, Module, Severity, Source, Span, limits, parallel, syntax,
};

impl Module {
    /// Lowers PTX text. Its functions are graphs of blocks until [`structurize`](crate::passes::structurize) runs.
    ///
    /// It also reads the IR text that [`print`](crate::print) writes, which it knows by its first line, and verifies that.
    ///
    /// What a later PTX version may allow, such as an unknown instruction, is carried through unchanged with a
    /// [warning](Module::warnings). A large module is lowered in parallel on rayon's current pool.
    ///
    /// # Errors
    /// All the mistakes that were found, each with its line and column.
    pub fn lower_from_ptx(cx: Arc<Context>, text: &str) -> Result<Self, Error> {
        let (mut module, bodies) = if syntax::is_ir_text(text) {
            let (module, diagnostics) = ir_text::lower_ir_text(&cx, text, Severity::Warning);
            let warnings = only_warnings(diagnostics, text)?;
            (Self { warnings, ..module.expect("there is a module or an error") }, Vec::new())
        } else {
            lower_each(&cx, text, |_| (), |(), (), lowered| lowered.body)?
        };
        for (func, body) in bodies {
            module.funcs.get_mut(&func).expect("each body has its function").body = Some(body);
        }
        module.lines = crate::error::LineTable::of(text);
        Ok(module)
    }

    /// As [`Module::lower_from_ptx`], with errors that give the name of the source and its lines.
    ///
    /// Keep the source to place later diagnostics, whose spans index its text.
    ///
    /// # Errors
    /// All the mistakes that were found.
    pub fn lower_from_source(cx: Arc<Context>, source: &Source) -> Result<Self, Error> {
        let mut module =
            Self::lower_from_ptx(cx, source.text()).map_err(|error| error.with_source(source))?;
        module.lines.name_after(source);
        Ok(module)
    }

    /// Reads a file and lowers it as [`Module::lower_from_source`] does.
    ///
    /// # Errors
    /// Also if the file cannot be read. Each message names the file.
    pub fn lower_from_ptx_file(cx: Arc<Context>, path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::lower_from_source(cx, &Source::read(path)?)
    }
}

/// Checks syntax, names, types, modifiers, version and target, and gives all findings in the order of the text.
///
/// Unlike lowering, it takes nothing on trust: an unknown instruction, modifier or `.version` is an error.
/// Past [`limits::MAX_DIAGNOSTICS`] of one severity, one more finding says where the rest begin.
///
/// ```
/// let found = ptxt::check(Default::default(), ".version 8.0 .target sm_80 .entry k() { mov.u32 %r1, 0; }");
/// assert_eq!(found[0].kind(), ptxt::DiagnosticKind::Name);
/// ```
pub fn check(cx: Arc<Context>, text: &str) -> Vec<Diagnostic> {
    first_of_each_severity(match syntax::is_ir_text(text) {
        true => ir_text::lower_ir_text(&cx, text, Severity::Error).1,
        false => lower(&cx, text, Severity::Error, |_| (), |(), (), _| ()).2,
    })
}

fn only_warnings(diagnostics: Vec<Diagnostic>, text: &str) -> Result<Vec<Diagnostic>, Error> {
    match diagnostics.iter().any(Diagnostic::is_error) {
        true => Err(Error::in_text(diagnostics, text)),
        false => Ok(first_of_each_severity(diagnostics)),
    }
}

#[cold]
fn name_error(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Name, message).at(span, "")
}

#[cold]
fn type_error(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Type, message).at(span, "")
}

#[cold]
fn version_error(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Version, message).at(span, "")
}

/// Collects the findings about one part of a module, up to the limit.
struct Report {
    diagnostics: Vec<Diagnostic>,
    error_count: usize,
    /// How to report what this version of ptxt does not allow, and another of ptxas might.
    tolerable_severity: Severity,
}

impl Report {
    fn new(tolerable_severity: Severity) -> Self {
        Self { diagnostics: Vec::new(), error_count: 0, tolerable_severity }
    }

    #[cold]
    fn add(&mut self, diagnostic: Diagnostic) {
        let count =
            if diagnostic.is_error() { self.error_count } else { self.diagnostics.len() - self.error_count };
        // One more than is shown, so that the reader can be told that there were more.
        if count <= limits::MAX_DIAGNOSTICS {
            self.error_count += usize::from(diagnostic.is_error());
            self.diagnostics.push(diagnostic);
        }
    }

    /// Adds a finding that only `check` treats as an error.
    fn add_tolerable(&mut self, diagnostic: Diagnostic) {
        self.add(diagnostic.with_severity(self.tolerable_severity));
    }

    /// Notes a broken one of the [`rules`].
    fn check_rule(&mut self, verdict: Result<(), Diagnostic>) {
        verdict.unwrap_or_else(|error| self.add_tolerable(error));
    }

    /// Notes the first of `features` that the module's version or target lacks.
    fn check_features(&mut self, module: &Module, features: impl IntoIterator<Item = Feature>, span: Span) {
        self.check_rule(rules::check_features(module, features).map_err(|error| error.at(span, "")));
    }

    fn is_full(&self) -> bool {
        self.error_count > limits::MAX_DIAGNOSTICS
    }

    /// The value, or `None` once the error has been noted.
    fn take<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }
}

/// A body that has just been lowered.
pub(crate) struct LoweredBody<'m> {
    /// All of the module but its bodies.
    pub module: &'m Module,
    pub func: Func,
    /// How many bodies come before it.
    pub ordinal: usize,
    pub body: Box<FuncBody>,
}

/// Lowers a module without keeping its bodies: each goes to `consume` on the thread that made it, with what `prepare`
/// made of the module and that thread's own scratch space.
pub(crate) fn lower_each<P: Sync, S: Default, R: Send>(
    cx: &Arc<Context>,
    text: &str,
    prepare: impl Fn(&Module) -> P,
    consume: impl Fn(&P, &mut S, LoweredBody<'_>) -> R + Sync,
) -> Result<(Module, Vec<(Func, R)>), Error> {
    let (mut module, results, diagnostics) = lower(cx, text, Severity::Warning, prepare, consume);
    module.warnings = only_warnings(diagnostics, text)?;
    Ok((module, results))
}

/// The module without its bodies, what became of those, and all findings.
fn lower<P: Sync, S: Default, R: Send>(
    cx: &Arc<Context>,
    text: &str,
    tolerable_severity: Severity,
    prepare: impl Fn(&Module) -> P,
    consume: impl Fn(&P, &mut S, LoweredBody<'_>) -> R + Sync,
) -> (Module, Vec<(Func, R)>, Vec<Diagnostic>) {
    let mut syntax_errors = Vec::new();
    let mut items = syntax::parse_outline(text, &mut syntax_errors).items;
    let mut has_nested_items = false;
    let (module, mut diagnostics, bodies) = loop {
        let mut report = Report::new(tolerable_severity);
        let (module, rest) = header::lower_header(cx, &items, text, &mut report);
        if !syntax_errors.is_empty() {
            report.diagnostics.retain(|found| found.kind() != DiagnosticKind::Syntax);
            report.error_count = report.diagnostics.iter().filter(|found| found.is_error()).count();
        }
        let mut outline = items::Outline::new(
            cx,
            module,
            rest,
            items::Order::DeclaredFirst,
            budget::Budget::for_text(text),
            &mut report,
        );
        assumptions::read_assumptions(&mut outline.module, text, &items, &outline.jobs);

        let is_whole = report.error_count == 0 && !syntax_errors.iter().any(Diagnostic::is_error);
        let (module, prepared) = (&outline.module, prepare(&outline.module));
        let mut bodies = parallel::map(
            outline.jobs.iter().enumerate().collect(),
            |(_, job)| job.weight(),
            <(inst::Caches<'_>, S)>::default,
            |(caches, scratch), (ordinal, job)| {
                let mut lowered = body::lower_body(cx, &outline, job, text, caches, tolerable_severity);
                let whole = lowered.body.take().filter(|_| is_whole);
                let whole = whole.map(|body| LoweredBody { module, func: job.func, ordinal, body });
                (whole.map(|whole| (job.func, consume(&prepared, scratch, whole))), lowered)
            },
        );
        if let Err(error) = outline.budget.spend(0) {
            return (outline.module, Vec::new(), vec![error]);
        }
        let nested = bodies.iter_mut().flat_map(|(_, lowered)| lowered.nested_items.drain(..));
        let nested: Vec<_> = nested.filter(|item| !matches!(item.kind, ItemKind::Target(_))).collect();
        if nested.is_empty() || std::mem::replace(&mut has_nested_items, true) {
            break (outline.module, report.diagnostics, bodies);
        }
        // A body may declare a function, which is a symbol of the whole module. That is rare enough to start again.
        items =
            nested.into_iter().merge_by(items, |inner, item| inner.span.start() < item.span.end()).collect();
    };

    let mut results = Vec::with_capacity(bodies.len());
    for (result, lowered) in bodies {
        results.extend(result);
        syntax_errors.extend(lowered.syntax_errors);
        diagnostics.extend(lowered.diagnostics);
    }
    // What did not parse may have declared a name, and errors about that name would only mislead.
    if syntax_errors.iter().any(Diagnostic::is_error) {
        diagnostics.retain(|found| found.kind() != DiagnosticKind::Name);
    }
    rules::settle_address_width(&mut diagnostics);
    diagnostics.extend(syntax_errors);
    diagnostics.sort_by_key(|found| found.primary().map(|label| label.span().start()));
    // Each thread warns about an unknown instruction once, however many threads there are.
    let mut warned = FxHashSet::default();
    diagnostics.retain(|found| found.is_error() || warned.insert(found.message().to_owned()));
    (module, results, diagnostics)
}
