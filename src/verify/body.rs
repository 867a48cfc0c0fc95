//! Checks the structure of one function, and that each value is visible where it is read.

use super::{broken, in_func, missing_symbol};
use crate::context::EntityMap;
use crate::flow::{Dominators, Graph};
use crate::ir::{
    At, ConstKind, FuncBody, FuncDef, Initializer, Legalizer, Node, Op, Origin, Region, Step, Symbol, Type,
    Value,
};
use crate::{Diagnostic, Module};

pub(super) struct Checker<'a> {
    pub module: &'a Module,
    pub def: &'a FuncDef,
    pub body: &'a FuncBody,
    pub legalizer: &'a mut Legalizer,
    dominators: Dominators,
    /// The number of the block that is being walked.
    block: u32,
    /// The block in which each value became visible, unless its region has ended.
    homes: EntityMap<Value, Option<u32>>,
}

pub(crate) fn check_body(
    module: &Module,
    def: &FuncDef,
    body: &FuncBody,
    legalizer: &mut Legalizer,
) -> Result<(), Diagnostic> {
    check(module, def, body, legalizer).map_err(|error| in_func(module, def, body, error))
}

fn check(
    module: &Module,
    def: &FuncDef,
    body: &FuncBody,
    legalizer: &mut Legalizer,
) -> Result<(), Diagnostic> {
    let mut is_target = EntityMap::<Region, bool>::new();
    body.blocks[1..].iter().for_each(|&block| is_target[block] = true);
    for &block in &body.blocks {
        check_block_end(body.at(block), block == body.root(), &is_target)?;
    }
    let (graph, _) = Graph::of_blocks(body);
    let mut checker = Checker {
        module,
        def,
        body,
        legalizer,
        dominators: Dominators::new(&graph),
        block: 0,
        homes: EntityMap::with_len(body.values.len()),
    };
    checker.match_types("the parameters", body.at(body.root()).inputs(), def.reg_params())?;
    let initial = body.vars().filter_map(|(_, def)| def.initializer()).flat_map(Initializer::symbols);
    initial.into_iter().try_for_each(|symbol| checker.check_symbol(symbol))?;
    for &block in &graph.reverse_postorder {
        checker.block = block;
        body.at(body.blocks[block as usize]).walk().try_for_each(|step| checker.step(step))?;
    }
    Ok(())
}

fn check_block_end(
    block: At<'_, Region>,
    is_root: bool,
    is_target: &EntityMap<Region, bool>,
) -> Result<(), Diagnostic> {
    let count = block.gotos().len();
    let is_whole = match block.last() {
        Some(last) if count > 0 && matches!(last.op(), Op::Select(_)) => {
            last.regions().len() == count && last.outputs().is_empty()
        }
        last => count > 0 || is_root || last.is_some_and(|last| last.exit().is_some()),
    };
    if !is_whole {
        return Err(broken("a block ends in neither an exit, a jump nor a `Select` of jumps"));
    }
    if block.gotos().iter().any(|&(_, target)| !is_target[target]) {
        return Err(broken("a jump leads to no block, or back to the root"));
    }
    Ok(())
}

impl Checker<'_> {
    fn step(&mut self, step: Step) -> Result<(), Diagnostic> {
        let body = self.body;
        match step {
            Step::EnterRegion(region) => self.set_visible(body.at(region).inputs(), true),
            Step::EnterNode(node) => {
                let at = body.at(node);
                self.read(at.inputs())
                    .and_then(|()| self.check_place(at))
                    .and_then(|()| self.check_node(at))
                    .map_err(|error| error.at_node(at))?;
                self.set_visible(at.outputs(), at.branch().is_none());
            }
            Step::LeaveRegion(region) => {
                let at = body.at(region);
                let checked = self.read(at.outputs()).and_then(|()| self.check_region_outputs(at));
                let Some(owner) = at.parent() else { return checked };
                checked.map_err(|error| error.at_node(owner))?;
                self.set_visible(at.inputs(), false);
                at.nodes().for_each(|node| self.set_visible(node.outputs(), false));
            }
            Step::LeaveNode(node) => self.set_visible(body.at(node).outputs(), true),
        }
        Ok(())
    }

    fn set_visible(&mut self, values: &[Value], is_visible: bool) {
        values.iter().for_each(|&value| self.homes[value] = is_visible.then_some(self.block));
    }

    fn read(&mut self, values: &[Value]) -> Result<(), Diagnostic> {
        for &value in values {
            if !self.body.values.contains(value) {
                return Err(broken("a value of another function is read"));
            }
            if self.homes[value]
                .is_some_and(|home| home == self.block || self.dominators.dominates(home, self.block))
            {
                continue;
            }
            match self.body.at(value).origin() {
                Origin::Const(constant) => match self.module.cx[constant].kind() {
                    &ConstKind::Var(var) => self.check_symbol(Symbol::Var(var))?,
                    &ConstKind::Func(func) => self.check_symbol(Symbol::Func(func))?,
                    ConstKind::CallTargets(funcs) => {
                        funcs.iter().try_for_each(|&func| self.check_symbol(Symbol::Func(func)))?
                    }
                    _ => {}
                },
                Origin::Undef => {}
                Origin::Output(node) if self.body.at(node).parent().is_none() => {
                    return Err(broken("an output of a removed node is read"));
                }
                _ => return Err(broken("a value is read before it is made, or outside its region")),
            }
            self.homes[value] = Some(0);
        }
        Ok(())
    }

    fn check_symbol(&self, symbol: Symbol) -> Result<(), Diagnostic> {
        let is_own = matches!(symbol, Symbol::Var(var) if self.body.vars.contains_key(&var) || self.def.header_var(var).is_some_and(|def| def.ty.as_register().is_none()));
        if is_own || self.module.contains(symbol) { Ok(()) } else { Err(missing_symbol(symbol)) }
    }

    /// Exits and jumps end their regions, and jumps leave only blocks.
    fn check_place(&self, node: At<'_, Node>) -> Result<(), Diagnostic> {
        let body = self.body;
        let is_last = |node: Node| {
            std::iter::successors(body.nodes[node].next, |&next| body.nodes[next].next)
                .all(|next| body.at(next).mark().is_some())
        };
        let ends_block = |node: At<'_, Node>| {
            body.nodes[node.handle()].next.is_none()
                && node.parent().is_some_and(|region| region.parent().is_none())
        };
        let ends_arm = || {
            body.nodes[node.handle()].next.is_none()
                && node
                    .parent()
                    .and_then(At::<Region>::parent)
                    .is_some_and(|owner| matches!(owner.op(), Op::Select(_)) && ends_block(owner))
        };
        match node.op() {
            Op::Exit(..) if !is_last(node.handle()) => {
                Err(broken("an exit is not the last node of its region"))
            }
            Op::Goto(_) if !ends_block(node) && !ends_arm() => {
                Err(broken("a jump does not end a block, or an arm of the `Select` that ends one"))
            }
            _ => Ok(()),
        }
    }

    fn check_region_outputs(&self, region: At<'_, Region>) -> Result<(), Diagnostic> {
        let Some(owner) = region.parent() else {
            let is_root = region.handle() == self.body.root();
            return self.match_types(
                "the results",
                region.outputs(),
                self.def.reg_results().filter(|_| is_root),
            );
        };
        if matches!(owner.op(), Op::Select(_)) {
            return self.match_types("the outputs of an arm", region.outputs(), self.types(owner.outputs()));
        }
        let Some((&condition, rest)) = region.outputs().split_first() else {
            return Err(broken("a loop has no condition"));
        };
        self.check_test(owner, condition)?;
        self.match_types(
            "the outputs of a loop",
            rest,
            self.types(region.inputs()).chain(self.types(owner.outputs())),
        )
    }

    pub fn types(&self, values: &[Value]) -> impl Iterator<Item = Type> {
        values.iter().map(|&value| self.body.at(value).ty())
    }

    /// Checks that `values` can be copied to places of the `expected` types.
    pub fn match_types(
        &self,
        what: &str,
        values: &[Value],
        expected: impl Iterator<Item = Type>,
    ) -> Result<(), Diagnostic> {
        let mut count = 0;
        for (index, expected) in expected.enumerate() {
            count += 1;
            let Some(at) = values.get(index).map(|&value| self.body.at(value)) else { continue };
            if !expected.accepts(at.ty()) {
                return Err(broken(format!(
                    "among {what}, number {} is `{}` where `{expected}` is expected",
                    index + 1,
                    at.ty()
                )));
            }
            self.check_copyable(at)?;
        }
        if count == values.len() {
            Ok(())
        } else {
            Err(broken(format!("{what} are {} values where {count} are expected", values.len())))
        }
    }
}
