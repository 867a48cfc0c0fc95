//! Linking: several modules made one, or one module cut down to what some of its symbols need.
//!
//! ```
//! use ptxt::ir::NamePattern;
//! use ptxt::passes::link::link;
//! use ptxt::{Module, Source};
//!
//! let header = ".version 8.0 .target sm_80 .address_size 64";
//! let main = Source::new("main.ptx", format!("{header} .extern .func f(); .visible .entry k() {{ call f; }}"));
//! let library = Source::new("lib.ptx", format!("{header} .visible .func f() {{}} .visible .func g() {{}}"));
//!
//! let cx = std::sync::Arc::new(ptxt::Context::new());
//! let lower = |source: &Source| Module::lower_from_source(cx.clone(), source);
//! let module = link([(lower(&main)?, &main), (lower(&library)?, &library)], &[NamePattern::new("k")])?;
//! assert_eq!((module.imports().count(), module.exports().count(), module.funcs().count()), (0, 1, 2));
//! # Ok::<(), ptxt::Error>(())
//! ```
//!
//! No instruction changes, so a function that was exact stays exact. Line information stays, and other debug sections go.

mod agreement;
mod dump;
mod exports;
mod header;
mod lines;
mod merge;
mod no_unroll;
mod private_names;
pub(super) mod replace;
mod resolve;

pub use dump::find_in_dump;
pub use exports::{extract, minimize_exports};
pub use merge::{merge, merge_for};

pub use resolve::{missing_imports, resolve_imports};

use crate::ir::{NamePattern, Symbol};
use crate::isa::Arch;
use crate::{Diagnostic, Error, Module, Source, Span};

/// Does all that `ptxt link` does: [`merge()`], [`resolve_imports`] and, if `keep` has a pattern, [`minimize_exports`].
///
/// The [`missing_imports`] are among the [warnings](Module::warnings) of the result.
///
/// # Errors
/// Those of the steps, or if a pattern picks no symbol.
pub fn link<'a>(
    inputs: impl IntoIterator<Item = (Module, &'a Source)>,
    keep: &[NamePattern],
) -> Result<Module, Error> {
    link_for(None, inputs, keep)
}

/// As [`link`], with [`merge_for`] as the first step: what `ptxt link --target` does.
///
/// # Errors
/// Those of the steps, or if a pattern picks no symbol.
pub fn link_for<'a>(
    target: Option<Arch>,
    inputs: impl IntoIterator<Item = (Module, &'a Source)>,
    keep: &[NamePattern],
) -> Result<Module, Error> {
    let mut module = merge_for(target, inputs)?;
    resolve_imports(&mut module)?;
    if !keep.is_empty() {
        let roots = module.symbols_matching(keep)?;
        minimize_exports(&mut module, &roots);
    }
    module.warnings.extend(missing_imports(&module));
    Ok(module)
}

/// `FILE:LINE:COLUMN`, or only the file for what was never text.
fn place(source: &Source, span: Option<Span>) -> String {
    match span.map(|span| source.line_column(span.start())) {
        Some((line, column)) => format!("{}:{line}:{column}", source.name()),
        None => source.name().to_owned(),
    }
}

/// With its place in its message, for a finding about another text than the one that it will be shown with.
pub(super) fn spelled_out(source: &Source, found: &Diagnostic) -> Diagnostic {
    let place = place(source, found.primary().map(|label| label.span()));
    let moved =
        Diagnostic::error(found.kind(), found.message()).with_severity(found.severity()).prefixed(&place);
    found.help().into_iter().fold(moved, Diagnostic::with_help)
}

fn is_kernel(module: &Module, symbol: Symbol) -> bool {
    symbol.as_func().is_some_and(|func| module.func(func).is_kernel())
}
