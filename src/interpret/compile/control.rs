//! Lays out a function's threaded graph as steps.
//!
//! Only jumps back go backwards, and each loop has one of those, at its end. The lanes that are furthest behind
//! run first, so lanes meet at the first place that they share in one round of a loop, and after the loop.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Compiled, Linker, Unsupported, size_of_var, too_large};
use crate::Context;
use crate::flow::{BlockEnd, Cfg, Copies, Graph, Loops};
use crate::interpret::Allocation;
use crate::interpret::layout::Window;
use crate::interpret::program::{Action, Call, Function, Parts, Passed, Reg, Step};
use crate::ir::{At, EntityMap, Exit, Func, FuncBody, FuncDef, Node, Op, Value, Var};
use crate::isa::StateSpace;

pub(super) struct Compiler<'l, 'a> {
    pub linker: &'l mut Linker<'a>,
    pub cx: &'a Context,
    pub def: &'a FuncDef,
    pub body: &'a FuncBody,
    pub function: Function,
    /// Where each variable on the stack lies in the frame.
    pub frame_offsets: FxHashMap<Var, u64>,
    pub lifetimes: EntityMap<Value, Lifetime>,
    pub free_slots: Vec<Reg>,
    /// The slots that are free again after the current node.
    pub temporaries: Vec<Reg>,
    pub node: Option<Node>,
}

/// How long a value needs its registers.
#[derive(Copy, Clone, Default, PartialEq)]
pub(super) enum Lifetime {
    #[default]
    WholeCall,
    /// It is made and read in one block, last by this node or else by the block's end.
    Local { block: u32, last: Option<Node> },
}

pub(super) fn compile_function(linker: &mut Linker<'_>, func: Func) -> Function {
    let (module, frame) = (linker.program.module, Window::frame());
    let (steps, params, values) = Default::default();
    let (def, function) = (module.func(func), Function { func, steps, slot_count: 1, frame, params, values });
    let Some(body) = def.body() else { return function };
    let (frame_offsets, lifetimes, free_slots, temporaries) = Default::default();
    let cx = module.cx();
    let mut compiler = Compiler {
        linker,
        cx,
        def,
        body,
        function,
        frame_offsets,
        lifetimes,
        free_slots,
        temporaries,
        node: None,
    };
    compiler.lay_out(&Cfg::of(cx, body, Copies::Kept));
    if !compiler.linker.is_observed {
        compiler.function.values = EntityMap::new();
    }
    compiler.function
}

impl<'a> Compiler<'_, 'a> {
    pub fn push(&mut self, action: Action) {
        self.function.steps.push(Step { action, node: self.node, counts: false });
    }

    fn push_counted(&mut self, action: Action) {
        self.function.steps.push(Step { action, node: self.node, counts: true });
    }

    fn report(&mut self, values: &[Value], ends_node: bool) {
        if self.linker.is_observed && (ends_node || !values.is_empty()) {
            self.push(Action::Report { values: values.into(), ends_node });
        }
    }

    fn lay_out(&mut self, cfg: &Cfg<'_>) {
        let count = cfg.blocks.len();
        let edges = (0..count as u32).flat_map(|from| cfg.successors(from).iter().map(move |&to| (from, to)));
        let graph = Graph::new(count, &edges.collect::<Vec<_>>());
        let loops = Loops::new(&graph);
        // Each block is a label, and so, `count` higher, is the end of the loop that it heads.
        let mut order = Vec::new();
        for &block in &graph.reverse_postorder {
            let position = loops.position[block as usize];
            order.push((position, Reverse(u32::MAX), block));
            if loops.is_header(block) {
                order.push((loops.extent(block).end - 1, Reverse(position), count as u32 + block));
            }
        }
        order.sort_unstable();
        if !self.linker.is_observed {
            self.find_lifetimes(cfg, &graph.reverse_postorder);
        }
        if let Err(Unsupported(why)) = self.enter() {
            return self.push(Action::Unsupported(why));
        }
        let mut starts = vec![0; 2 * count];
        for &(.., label) in &order {
            starts[label as usize] = self.function.steps.len() as u32;
            match label.checked_sub(count as u32) {
                Some(header) => self.push(Action::Repeat(header)),
                None => self.block(cfg, label, |to| {
                    to + if loops.is_back_edge(label, to) { count as u32 } else { 0 }
                }),
            }
        }
        for step in &mut self.function.steps {
            let labels = match &mut step.action {
                Action::Jump(label) | Action::Repeat(label) => std::slice::from_mut(label),
                Action::Branch { targets, .. } => targets,
                _ => continue,
            };
            labels.iter_mut().for_each(|label| *label = starts[*label as usize]);
        }
    }

    /// Most values never leave their block. They share a few registers, which then stay in the cache.
    fn find_lifetimes(&mut self, cfg: &Cfg<'_>, blocks: &[u32]) {
        for &block in blocks {
            for &node in cfg.nodes(block) {
                for &output in self.body.at(node).outputs() {
                    self.lifetimes[output] = Lifetime::Local { block, last: Some(node) };
                }
            }
        }
        for &block in blocks {
            let body = self.body;
            let in_nodes = cfg
                .nodes(block)
                .iter()
                .flat_map(|&node| body.at(node).inputs().iter().map(move |&input| (input, Some(node))));
            for (value, last) in
                in_nodes.chain(self.read_at_end(cfg, block).into_iter().map(|value| (value, None)))
            {
                self.lifetimes[value] = match self.lifetimes[value] {
                    Lifetime::Local { block: home, .. } if home == block => Lifetime::Local { block, last },
                    _ => Lifetime::WholeCall,
                };
            }
        }
    }

    fn read_at_end(&self, cfg: &Cfg<'_>, block: u32) -> Vec<Value> {
        match cfg.blocks[block as usize].end {
            BlockEnd::Branch { node, .. } => vec![self.body.at(node).condition()],
            BlockEnd::Return => self.body.at(self.body.root()).outputs().to_vec(),
            BlockEnd::Jump(_) | BlockEnd::Exit => cfg.blocks[block as usize].sources.to_vec(),
        }
    }

    /// Frees the temporaries, and those of `values` that `last` was the last to read.
    fn release(&mut self, values: &[Value], last: Option<Node>) {
        for &value in values {
            if matches!(self.lifetimes[value], Lifetime::Local { last: known, .. } if known == last) {
                self.free_slots.extend(self.function.values[value].drain(..).map(|part| part.reg));
            }
        }
        self.free_slots.append(&mut self.temporaries);
    }

    fn enter(&mut self) -> Compiled<()> {
        let inputs = self.body.at(self.body.root()).inputs();
        self.function.params = self.formals(&self.def.params, inputs)?;
        self.report(inputs, false);
        Ok(())
    }

    /// Where the parameters or the results are; `values` stand for those in `.reg`.
    fn formals(&mut self, list: &[(Var, crate::ir::VarDef)], values: &[Value]) -> Compiled<Vec<Passed>> {
        let mut values = values.iter();
        let mut formal = |(var, def): &(Var, crate::ir::VarDef)| match def.ty().as_register() {
            Some(_) => self.value(*values.next().expect("the body has been verified")).map(Passed::Registers),
            None if def.ty().size_bytes().is_none() => {
                Err(Unsupported("takes a variable number of arguments".into()))
            }
            None => self.passed_in(*var),
        };
        list.iter().map(&mut formal).collect()
    }

    fn passed_in(&mut self, var: Var) -> Compiled<Passed> {
        let (address, size_bytes) = (self.var_address(var)?, size_of_var(self.var_def(var)) as usize);
        Ok(Passed::Memory { address, size_bytes })
    }

    /// The offset of a variable in the frame.
    pub fn frame_offset(&mut self, var: Var) -> Compiled<u64> {
        if let Some(&offset) = self.frame_offsets.get(&var) {
            return Ok(offset);
        }
        let def = self.var_def(var);
        let (space, align_bytes) = (def.ty().space, def.ty().alignment_bytes().into());
        let offset = self.function.frame.add(Allocation::Var(var), space, size_of_var(def), align_bytes);
        let offset = offset.ok_or_else(|| self.linker.refuse(too_large(StateSpace::Local)))?;
        self.frame_offsets.insert(var, offset);
        Ok(offset)
    }

    fn block(&mut self, cfg: &Cfg<'_>, block: u32, label_of: impl Fn(u32) -> u32) {
        for node in cfg.nodes(block).iter().map(|&node| self.body.at(node)) {
            if matches!(node.op(), Op::Mark(_) | Op::Pragma(_)) {
                continue;
            }
            self.node = Some(node.handle());
            let first = self.function.steps.len();
            if let Err(Unsupported(why)) = self.node(node) {
                self.function.steps.truncate(first);
                self.push(Action::Unsupported(why));
            }
            if self.function.steps.len() == first {
                self.push(Action::Nothing);
            }
            self.function.steps[first].counts = true;
            if node.exit().is_none() {
                self.report(node.outputs(), true);
            }
            self.release(node.inputs(), self.node);
            self.release(node.outputs(), self.node);
        }
        if let Err(Unsupported(why)) = self.block_end(cfg, block, label_of) {
            self.push(Action::Unsupported(why));
        }
        self.release(&self.read_at_end(cfg, block), None);
    }

    fn block_end(&mut self, cfg: &Cfg<'_>, block: u32, label_of: impl Fn(u32) -> u32) -> Compiled<()> {
        let def = &cfg.blocks[block as usize];
        match def.end {
            BlockEnd::Jump(target) => {
                let (to, from) = (self.values(def.destinations)?, self.values(def.sources)?);
                self.copy_in_parallel(&to, &from);
                self.report(def.destinations, false);
                self.push(Action::Jump(label_of(target)));
            }
            BlockEnd::Branch { node, .. } => {
                self.node = Some(node);
                let node = self.body.at(node);
                let condition = self.value(node.condition())?[0].reg;
                let test = node.branch().expect("only a `Select` or a `Loop` branches").test.clone();
                let targets = cfg.successors(block).iter().copied().map(label_of).collect();
                self.push_counted(Action::Branch { condition, test, targets });
            }
            BlockEnd::Return => {
                self.node = None;
                let results = self.formals(&self.def.results, self.body.at(self.body.root()).outputs())?;
                self.push_counted(Action::Return(results));
            }
            BlockEnd::Exit => {}
        }
        Ok(())
    }

    fn values(&mut self, values: &[Value]) -> Compiled<Parts> {
        let mut parts = Parts::new();
        for &value in values {
            parts.extend(self.value(value)?);
        }
        Ok(parts)
    }

    fn node(&mut self, node: At<'a, Node>) -> Compiled<()> {
        let action = match node.exit() {
            Some(Exit::Return) => Action::Return(self.formals(&self.def.results, node.inputs())?),
            Some(Exit::Thread) => Action::Exit,
            Some(Exit::Trap) => Action::Trap("ends the kernel"),
            Some(Exit::Unreachable) => Action::Trap("was promised never to be reached"),
            None if node.call(self.cx).is_some() => return self.call(node),
            None => return self.instruction(node),
        };
        self.report(&[], true);
        self.push(action);
        Ok(())
    }

    fn call(&mut self, node: At<'a, Node>) -> Compiled<()> {
        let operands = node.inst(self.cx).expect("a call has operands").operands();
        let mut passed = |list: &crate::isa::Shape<_>, is_written| -> Compiled<Vec<Passed>> {
            let one = |operand| match self.named_var(operand) {
                Some(var) if self.var_def(var).ty().space == StateSpace::Param => self.passed_in(var),
                _ if is_written => self.written(operand).map(Passed::Registers),
                _ => self.read(operand).map(Passed::Registers),
            };
            list.parts().iter().map(one).collect()
        };
        let (results, args) = (passed(&operands[0], true)?, passed(&operands[2], false)?);
        let callee = self.scalar(&operands[1])?;
        self.push(Action::Call(Box::new(Call { callee, args, results })));
        Ok(())
    }
}
