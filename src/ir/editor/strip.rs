//! Edits that drop what has no part in a module's meaning: hints and debug information.

use crate::Module;
use crate::ir::hints::{BranchHint, ExitHint, Hints, Mark, Redeclaration};
use crate::ir::{Changed, FuncBody, Item, Op, Section};

impl Module {
    /// Forgets the names of registers and labels, scopes, the order of blocks, the polarity of branches, explicit jumps,
    /// forward declarations and unreachable code, so that lifting has to make all its choices itself.
    pub fn forget_hints(&mut self) -> Changed {
        let before = self.items.len();
        self.keeps_var_ranges = false;
        // A prototype whose attributes the definition lacks says more than where the function is declared.
        let says_more = |again: &Redeclaration| {
            let def = again.symbol.as_func().and_then(|func| self.funcs.get(&func));
            def.is_some_and(|def| def.attributes != again.attributes)
        };
        self.items.retain(|item| !matches!(item, Item::Declare(again) if !says_more(again)));
        // An `.alias` has to follow both its functions, wherever those are now first declared.
        self.items.sort_by_key(|item| matches!(item, Item::Alias(_)));
        Changed::from(self.items.len() != before) | self.for_each_body(|_, body| forget_in_body(body))
    }

    /// Removes source locations, files, debug sections, labels that no branch names, and `debug` in `.target`.
    /// Instructions, registers and branches stay as they are.
    pub fn strip_debug(&mut self) -> Changed {
        self.remove_debug_items() | self.for_each_body(|_, body| strip_body(body))
    }

    pub(crate) fn remove_debug_items(&mut self) -> Changed {
        let size = |module: &Self| module.items.len() + module.target_options().count();
        let (before, debug) = (size(self), self.cx.intern("debug"));
        self.items.retain(|item| match item {
            Item::File(_) => false,
            Item::Section(section) => matches!(**section, Section::Metadata(_)),
            _ => true,
        });
        self.targets.iter_mut().for_each(|target| target.retain(|&entry| entry != debug));
        (size(self) != before).into()
    }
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

fn strip_body(body: &mut FuncBody) -> Changed {
    let mut is_changed = false;
    for node in body.nodes.handles() {
        let def = &mut body.nodes[node];
        is_changed |= def.loc.take().is_some();
        if def.parent.is_some() && matches!(def.op, Op::Mark(Mark::Loc(_) | Mark::IntermediateLoc(_))) {
            body.unlink(node);
            is_changed = true;
        }
    }
    for block in body.hints.blocks.iter_mut().filter(|block| !block.is_target) {
        is_changed |= block.label.take().is_some();
    }
    is_changed.into()
}
