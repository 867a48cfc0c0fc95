//! Turns a graph of blocks into nested `Select`s and `Loop`s. It is total, and never duplicates code.
//!
//! Each loop is collapsed to one item, which leaves an acyclic graph at every level. An item with one predecessor goes
//! into an arm of that predecessor's `Select`; any other follows its immediate dominator. A jump that does not lead to
//! what comes next sets a selector to the number of its target, and the items that it has to pass over test it. Loops
//! repeat on the same selector, so an irreducible one is just a loop whose first items are tested too.
//!
//! [`tree`] places the items, [`plan`] decides which of them test the selector, and [`emit`] moves the nodes.
//! The time is that of the dominators, plus v × d for v values that leave d levels.

mod emit;
mod plan;
mod tree;

use crate::Context;
use crate::ir::{Changed, FuncBody};

/// Gives a function structured control flow. Lifting undoes this exactly, so the function does not count as edited.
pub fn structurize(cx: &Context, body: &mut FuncBody) -> Changed {
    if body.is_structured() {
        return Changed::No;
    }
    let tree = tree::Tree::of(body);
    emit::emit(cx, body, &tree);
    Changed::Yes
}
