//! The IR for people: as plain text, coloured text, a page of HTML or a graph.
//!
//! A [`Plan`] says what to show. [`Plan::pretty_print`] lays it out once, and the [`Document`] renders in each form.
//!
//! ```
//! use ptxt::passes::Pipeline;
//! use ptxt::print::{Plan, Versions};
//!
//! let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
//! assert!(Plan::for_module(&module).pretty_print().to_string().contains("goto bb"));
//!
//! let mut versions = Versions::new("lowered", &module);
//! "structurize".parse::<Pipeline>()?.run_observed(&mut module, &mut versions)?;
//! let page = versions.plan().with_title("saxpy").pretty_print().render_to_html().page();
//! assert!(page.starts_with("<!doctype html>"));
//! # Ok::<(), ptxt::Error>(())
//! ```
//!
//! `docs/viewing.md` explains the notation and the page. Both are for reading, and may change between releases.
//! No form depends on handle numbers or threads, and each is linear in the size of the IR. Invalid IR prints too,
//! with a placeholder for whatever is gone: that is when a print is needed most.

mod align;
mod analyses;
mod changes;
mod document;
mod dot;
mod html;
mod layout;
mod notes;
mod overlay;
mod pairing;
mod plan;
mod sources;
mod symbols;
mod text;
mod versions;

pub use document::Document;
pub use html::Html;
pub use notes::Notes;
pub use overlay::{Fact, Overlay};
pub use pairing::Pairing;
pub use plan::Plan;
pub use sources::SourceFiles;
pub use versions::Versions;
