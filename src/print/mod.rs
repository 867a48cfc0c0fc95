//! The IR for people: as plain text, coloured text, a page of HTML or a graph.
//!
//! A [`Plan`] says what to show. [`Plan::pretty_print`] lays it out once, and the [`Document`] renders in each form.
//!
//! ```
//! use ptxt::print::Plan;
//!
//! let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
//! module.for_each_body(ptxt::passes::structurize);
//! let document = Plan::for_module(&module).with_title("saxpy").pretty_print();
//! assert!(document.to_string().contains("if !p1 {"));
//! assert!(document.render_to_dot()?.starts_with("digraph"));
//! let page = document.render_to_html().page();
//! assert!(page.starts_with("<!doctype html>"));
//! # Ok::<(), ptxt::Error>(())
//! ```
//!
//! `docs/ir.md` explains the notation, and `docs/viewing.md` the page. [`Module::lower_from_ptx`](crate::Module::lower_from_ptx)
//! reads the text of one version back.
//! No form depends on handle numbers or threads, and each is linear in the size of the IR. Invalid IR prints too,
//! with a placeholder for whatever is gone: that is when a print is needed most.

mod align;
mod analyses;
mod attrs;
mod changes;
mod comparison;
mod document;
mod dot;
mod html;
mod labels;
mod layout;
mod overlay;
mod pairing;
mod plan;
mod sources;
mod symbols;
mod text;
mod versions;

pub(crate) use changes::{ComparedLine, Mark};
pub use document::Document;
pub use html::Html;
pub(crate) use layout::Escaped;
pub use overlay::{Fact, Overlay};
pub(crate) use pairing::Pairing;
pub use plan::Plan;

pub use versions::Versions;
