//! `Clone` and `Debug` for blocks. Derived ones would overflow a 2 MiB stack at the deepest nesting.

use std::fmt;

use super::ast::{Block, Statement, StatementKind};

/// `Debug` shows only the span of a block that is nested deeper.
const MAX_DEBUG_DEPTH: usize = 32;

impl Clone for Block<'_> {
    fn clone(&self) -> Self {
        let empty_copy =
            |block: &Self| Self { statements: Vec::with_capacity(block.statements.len()), span: block.span };
        let (mut original, mut copy) = (self, empty_copy(self));
        let mut outer = Vec::new();
        loop {
            match original.statements.get(copy.statements.len()) {
                Some(Statement { kind: StatementKind::Block(inner), span }) => {
                    outer.push((original, copy, *span));
                    (original, copy) = (inner, empty_copy(inner));
                }
                Some(statement) => copy.statements.push(statement.clone()),
                None => {
                    let Some((outer_original, mut outer_copy, span)) = outer.pop() else { return copy };
                    outer_copy.statements.push(Statement { kind: StatementKind::Block(copy), span });
                    (original, copy) = (outer_original, outer_copy);
                }
            }
        }
    }
}

impl fmt::Debug for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_block(self, 0, f)
    }
}

fn debug_block(block: &Block, depth: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if depth == MAX_DEBUG_DEPTH {
        return f.debug_struct("Block").field("span", &block.span).finish_non_exhaustive();
    }
    let statements = block.statements.iter().map(|statement| {
        fmt::from_fn(move |f| match &statement.kind {
            StatementKind::Block(inner) => debug_block(inner, depth + 1, f),
            _ => fmt::Debug::fmt(statement, f),
        })
    });
    f.debug_struct("Block")
        .field("statements", &statements.collect::<Vec<_>>())
        .field("span", &block.span)
        .finish()
}
