//! PTX as text: tokens, a typed tree with spans, a parser and a writer.

pub mod ast;
