//! Drops every hint, so that lifting has to make all its choices itself.
//!
//! Invariant: the module computes what it did. This keeps the general path of lifting tested on real code.

use crate::Module;
use crate::ir::hints::{BranchHint, ExitHint, Hints, Redeclaration};
use crate::ir::{Changed, FuncBody, Item, Op, Symbol};

/// Forgets the names of registers and labels, scopes, the order of blocks, the polarity of branches, explicit jumps,
/// forward declarations and unreachable code.
pub(crate) fn forget_hints(module: &mut Module) -> Changed {
    let before = module.items.len();
    module.keeps_var_ranges = false;
    // A prototype whose attributes the definition lacks says more than where the function is declared.
    let says_more = |again: &Redeclaration| matches!(again.symbol, Symbol::Func(func) if module.funcs.get(&func).is_some_and(|def| def.attributes != again.attributes));
    module.items.retain(|item| !matches!(item, Item::Declare(again) if !says_more(again)));
    // An `.alias` has to follow both its functions, wherever those are now first declared.
    module.items.sort_by_key(|item| matches!(item, Item::Alias(_)));
    Changed::from(module.items.len() != before) | module.for_each_body(|_, body| forget_in_body(body))
}

fn forget_in_body(body: &mut FuncBody) -> Changed {
    // Lowering always leaves at least the mark of the first block.
    let changed = Changed::from(!body.hints.blocks.is_empty());
    body.hints = Hints::default();
    body.values.defs_mut().iter_mut().for_each(|value| value.reg = None);
    body.branches.defs_mut().iter_mut().for_each(|branch| branch.hint = BranchHint::None);
    for node in body.nodes.handles() {
        match &mut body.nodes[node].op {
            Op::Mark(_) => body.unlink(node),
            Op::Exit(_, hint) => *hint = ExitHint::None,
            _ => {}
        }
    }
    changed
}
