//! Keeps the `.loc` in force equal to the location of the node that is being written.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::ir::Loc;
use crate::isa::SourcePosition;
use crate::syntax::ast::{self, Inlined};

#[derive(Default)]
pub(super) struct Locs {
    pub current: Option<Loc>,
    /// The last `.loc` with each position, which is the one that `inlined_at` means.
    by_position: FxHashMap<SourcePosition, Loc>,
}

impl Locs {
    /// The directives that put `loc` in force. ptxas wants those of the calls that it was inlined at before it.
    pub fn enter(&mut self, cx: &Context, loc: Loc) -> Vec<Loc> {
        let is_missing = |call: &Loc| self.by_position.get(&cx[*call].position) != Some(call);
        let mut chain: Vec<_> = std::iter::successors(Some(loc), |&inner| {
            cx[inner].inlined.map(|inlined| inlined.call).filter(is_missing)
        })
        .collect();
        chain.reverse();
        self.by_position.extend(chain.iter().map(|&loc| (cx[loc].position, loc)));
        self.current = Some(loc);
        chain
    }
}

pub(super) fn directive(cx: &Context, loc: Loc) -> ast::Loc<'_> {
    let inlined = cx[loc].inlined.map(|inlined| {
        let (name, offset) = inlined.function_name;
        Inlined { function_name: cx[name].into(), offset, at: cx[inlined.call].position }
    });
    ast::Loc { position: cx[loc].position, inlined }
}
