//! Checks the structure of one function, and that each value is visible where it is read.

use super::{broken, ensure, in_func, missing_symbol};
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
    let locate = |error| in_func(module, def, body, error);
    let mut is_target = EntityMap::<Region, bool>::new();
    body.blocks[1..].iter().for_each(|&block| is_target[block] = true);
    for &block in &body.blocks {
        check_block_end(body.at(block), block == body.root(), &is_target).map_err(locate)?;
    }
    let (graph, _) = Graph::of_blocks(body);
    let (dominators, homes) = (Dominators::new(&graph), EntityMap::with_len(body.values.len()));
    Checker { module, def, body, legalizer, dominators, block: 0, homes }.check(&graph).map_err(locate)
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
    ensure(is_whole, "a block ends in neither an exit, a jump nor a `Select` of jumps")?;
    let has_targets = block.gotos().iter().all(|&(_, target)| is_target[target]);
    ensure(has_targets, "a jump leads to no block, or back to the root")
}

impl Checker<'_> {
    fn check(&mut self, graph: &Graph) -> Result<(), Diagnostic> {
        let body = self.body;
        self.match_types("the parameters", body.at(body.root()).inputs(), self.def.reg_params())?;
        let mut initial = body.vars().filter_map(|(_, def)| def.initializer()).flat_map(Initializer::symbols);
        initial.try_for_each(|symbol| self.check_symbol(symbol))?;
        graph.reverse_postorder.iter().try_for_each(|&block| {
            self.block = block;
            body.at(body.blocks[block as usize]).walk().try_for_each(|step| self.step(step))
        })
    }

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
            ensure(self.body.values.contains(value), "a value of another function is read")?;
            if !self.body.is_structured() && self.body.at(value).ty() == Type::Selector {
                return Err(broken(
                    "a selector is read in a graph of blocks, which has jumps in their place",
                ));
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
        let is_in_header = |var| self.def.header_var(var).is_some_and(|def| def.ty.as_register().is_none());
        let is_own =
            symbol.as_var().is_some_and(|var| self.body.vars.contains_key(&var) || is_in_header(var));
        if is_own || self.module.contains(symbol) { Ok(()) } else { Err(missing_symbol(symbol)) }
    }

    /// Exits and jumps end their regions, and jumps leave only blocks.
    fn check_place(&self, node: At<'_, Node>) -> Result<(), Diagnostic> {
        // Marks may follow an exit, but not a jump.
        let is_last = |node: &At<'_, Node>| self.body.nodes[node.handle()].next.is_none();
        match node.op() {
            Op::Exit(..) => ensure(node.next().is_none(), "an exit is not the last node of its region"),
            Op::Goto(_) => {
                let ends_block = owner(node)
                    .is_none_or(|it| it.as_select().is_some() && is_last(&it) && owner(it).is_none());
                let message = "a jump does not end a block, or an arm of the `Select` that ends one";
                ensure(is_last(&node) && ends_block, message)
            }
            _ => Ok(()),
        }
    }

    fn check_region_outputs(&self, region: At<'_, Region>) -> Result<(), Diagnostic> {
        let Some(owner) = region.parent() else {
            let is_root = region.handle() == self.body.root();
            let expected = self.def.reg_results().filter(|_| is_root);
            return self.match_types("the results", region.outputs(), expected);
        };
        if matches!(owner.op(), Op::Select(_)) {
            return self.match_types("the outputs of an arm", region.outputs(), self.types(owner.outputs()));
        }
        let (&condition, rest) =
            region.outputs().split_first().ok_or_else(|| broken("a loop has no condition"))?;
        self.check_test(owner, condition)?;
        let expected = self.types(region.inputs()).chain(self.types(owner.outputs()));
        self.match_types("the outputs of a loop", rest, expected)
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
            let (number, found) = (index + 1, at.ty());
            let message =
                format_args!("among {what}, number {number} is `{found}` where `{expected}` is expected");
            ensure(expected.accepts(found), message)?;
            self.check_copyable(at)?;
        }
        ensure(
            count == values.len(),
            format_args!("{what} are {} values where {count} are expected", values.len()),
        )
    }
}

/// The `Select` or `Loop` that a node is directly in.
fn owner(node: At<'_, Node>) -> Option<At<'_, Node>> {
    node.parent()?.parent()
}
