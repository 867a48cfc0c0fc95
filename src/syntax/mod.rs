//! PTX as text: tokens, a typed tree with spans, a parser and a writer.

pub mod ast;
mod build;
mod dump;
mod expand;
mod format;
mod glance;
pub(crate) mod ir_text;
mod name;
mod nesting;
mod parser;
mod token;
mod tree;
mod writer;

pub(crate) use dump::module_ranges;
pub use expand::{Define, expand};
pub use format::format;
pub(crate) use glance::{defined_funcs, version_and_arch};
pub(crate) use ir_text::is_ir_text;
pub(crate) use name::{is_identifier, split_number};
pub(crate) use parser::{BodySink, parse_body, parse_ir_body, parse_ir_outline, parse_outline};
pub use parser::{parse_ptx, parse_ptx_recovering};
pub(crate) use token::is_word_char;
pub use token::{Token, TokenKind, tokenize};
pub use tree::tree_view;
pub(crate) use writer::{Word, Writer};
