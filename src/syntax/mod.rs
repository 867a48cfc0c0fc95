//! PTX as text: tokens, a typed tree with spans, a parser and a writer.

pub mod ast;
mod dump;
mod parser;
mod token;
mod writer;

pub(crate) use dump::module_ranges;
pub(crate) use parser::{parse_body, parse_outline};
pub use parser::{parse_ptx, parse_ptx_recovering};
pub use token::{Token, TokenKind, Tokens, tokenize};
pub(crate) use writer::Writer;
