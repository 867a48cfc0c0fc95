//! Linking: several modules made one, or one module cut down to what some of its symbols need.
//!
//! ```
//! use ptxt::passes::link;
//! use ptxt::{Module, Source};
//!
//! let header = ".version 8.0 .target sm_80 .address_size 64";
//! let main = Source::new("main.ptx", format!("{header} .extern .func f(); .visible .entry k() {{ call f; }}"));
//! let library = Source::new("lib.ptx", format!("{header} .visible .func f() {{}} .visible .func g() {{}}"));
//!
//! let cx = std::sync::Arc::new(ptxt::Context::new());
//! let lower = |source: &Source| Module::lower_from_ptx(cx.clone(), source.text());
//! let mut module = link::merge([(lower(&main)?, &main), (lower(&library)?, &library)])?;
//! link::resolve_imports(&mut module)?;
//! let kernel = module.find("k").unwrap();
//! link::minimize_exports(&mut module, &[kernel]);
//! assert_eq!((module.imports().count(), module.exports().count(), module.funcs().count()), (0, 1, 2));
//! # Ok::<(), ptxt::Error>(())
//! ```
//!
//! No instruction changes, so a function that was exact stays exact. Line information stays, and other debug sections go.

mod agreement;
mod exports;
mod header;
mod lines;
mod merge;
mod resolve;

pub use exports::{extract, find_in_dump, minimize_exports};
pub use merge::merge;
pub use resolve::{missing_imports, resolve_imports};

use crate::Source;
use crate::Span;

/// `FILE:LINE:COLUMN`, or only the file for what was never text.
fn place(source: &Source, span: Option<Span>) -> String {
    match span.map(|span| source.line_column(span.start())) {
        Some((line, column)) => format!("{}:{line}:{column}", source.name()),
        None => source.name().to_owned(),
    }
}
