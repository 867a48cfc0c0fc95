//! Compiles one function: its frame, its parameters and results, and its calls and exits.

use rustc_hash::FxHashMap;

use super::slots::Slots;
use super::variables::size_of_var;
use super::{Compiled, ProgramBuilder, Unsupported, too_large};
use crate::Context;
use crate::flow::{Cfg, Copies};
use crate::interpret::Allocation;
use crate::interpret::layout::Window;
use crate::interpret::program::{Action, Call, Function, Passed, Step};
use crate::ir::{At, EntityMap, Exit, Func, FuncBody, FuncDef, Node, Value, Var, VarDef};
use crate::isa::{FuncKind, Shape, StateSpace};

pub(super) struct FuncCompiler<'l, 'a> {
    pub builder: &'l mut ProgramBuilder<'a>,
    pub cx: &'a Context,
    pub def: &'a FuncDef,
    pub body: &'a FuncBody,
    pub function: Function,
    /// Where each variable on the stack lies in the frame.
    pub frame_offsets: FxHashMap<Var, u64>,
    pub slots: Slots,
    pub node: Option<Node>,
}

pub(super) fn compile(builder: &mut ProgramBuilder<'_>, func: Func) -> Function {
    let module = builder.program.module;
    let (steps, params, values, post_dominators, loop_slices) = Default::default();
    let first_site =
        builder.program.functions.last().map_or(0, |last| last.first_site + last.steps.len() as u32);
    let def = module.func(func);
    let frame = match def.body() {
        Some(body) if def.kind() == FuncKind::Kernel => Window::first_frame(body.vars.len()),
        _ => Window::frame(),
    };
    let function = Function {
        func,
        steps,
        first_site,
        slot_count: 1,
        frame,
        params,
        values,
        post_dominators,
        loop_slices,
    };
    let Some(body) = def.body() else { return function };
    let (frame_offsets, slots, node) = Default::default();
    let cx = module.cx();
    let mut compiler = FuncCompiler { builder, cx, def, body, function, frame_offsets, slots, node };
    compiler.lay_out(&Cfg::of(cx, body, Copies::Kept));
    if !compiler.builder.is_observed {
        compiler.function.values = EntityMap::new();
    }
    compiler.function
}

impl<'a> FuncCompiler<'_, 'a> {
    pub fn push(&mut self, action: Action) {
        self.function.steps.push(Step { action, node: self.node, counts: false });
    }

    pub fn push_counted(&mut self, action: Action) {
        self.function.steps.push(Step { action, node: self.node, counts: true });
    }

    pub fn report(&mut self, values: &[Value], ends_node: bool) {
        if self.builder.is_observed && (ends_node || !values.is_empty()) {
            self.push(Action::Report { values: values.into(), ends_node });
        }
    }

    pub fn enter(&mut self) -> Compiled<()> {
        let inputs = self.body.at(self.body.root()).inputs();
        self.function.params = self.formals(&self.def.params, inputs)?;
        self.report(inputs, false);
        Ok(())
    }

    /// Where the parameters or the results are; `values` stand for those in `.reg`.
    pub fn formals(&mut self, list: &[(Var, VarDef)], values: &[Value]) -> Compiled<Vec<Passed>> {
        let mut values = values.iter();
        let mut formal = |(var, def): &(Var, VarDef)| match def.ty().as_register() {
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
        let extent = self.function.frame.add(Allocation::Var(var), space, size_of_var(def), align_bytes);
        let offset = extent.ok_or_else(|| self.builder.refuse(too_large(StateSpace::Local)))?.start;
        self.frame_offsets.insert(var, offset);
        Ok(offset)
    }

    pub fn node(&mut self, node: At<'a, Node>) -> Compiled<()> {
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
        let mut passed = |list: &Shape<_>, is_written| -> Compiled<Vec<Passed>> {
            let one = |operand| match self.named_var(operand) {
                Some(var) if self.var_def(var).ty().space == StateSpace::Param => self.passed_in(var),
                _ if is_written => self.written(operand).map(Passed::Registers),
                _ => self.read(operand).map(Passed::Registers),
            };
            list.parts().iter().map(one).collect()
        };
        let (results, args) = (passed(&operands[0], true)?, passed(&operands[2], false)?);
        let callee = self.scalar(&operands[1])?;
        if node.is_promised_uniform() && self.builder.checks_promises {
            self.push(Action::RequireUniform(callee, "callee"));
        }
        self.push(Action::Call(Box::new(Call { callee, args, results })));
        Ok(())
    }
}
