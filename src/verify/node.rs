//! Checks that one node has the inputs and outputs that its kind needs.

use super::body::Checker;
use super::{broken, ensure};
use crate::Diagnostic;
use crate::ir::{
    At, Call, ConstKind, Exit, Formals, Inst, Node, Op, Passed, Region, Slot, Test, Type, Value, check_call,
};
use crate::isa::{Shape, StateSpace};

impl<'a> Checker<'a> {
    pub fn check_node(&mut self, node: At<'a, Node>) -> Result<(), Diagnostic> {
        let (cx, body, inputs) = (&*self.module.cx, self.body, node.inputs());
        let types_of_inputs =
            |region: Region| body.at(region).inputs().iter().map(|&input| body.at(input).ty());
        match node.op() {
            Op::Inst(inst) => self.check_inst(node, inst),
            Op::Call { .. } => self.check_call(node.call(cx).expect("the node is a call")),
            Op::Select(_) if node.regions().len() == 0 => Err(broken("a switch has no arms")),
            Op::Select(_) => self.check_test(node, node.inputs()[0]),
            Op::Loop(_) => self.match_types("the inputs of a loop", inputs, types_of_inputs(node.region(0))),
            Op::Goto(target) => self.match_types("the arguments of a jump", inputs, types_of_inputs(target)),
            Op::Exit(Exit::Return, _) => self.match_types("the results", inputs, self.def.reg_results()),
            Op::Exit(..) => self.match_types("the results", inputs, std::iter::empty()),
            Op::Pragma(_) | Op::Mark(_) => Ok(()),
        }
    }

    pub fn check_test(&self, node: At<'_, Node>, condition: Value) -> Result<(), Diagnostic> {
        let found = self.body.at(condition).ty();
        let (holds, expected) = match node.test().expect("the node has a test") {
            Test::If | Test::IfNot => (found == Type::PRED, "a predicate"),
            Test::InRange(_) => (found == Type::Selector, "a selector"),
            Test::Switch(_) => (Type::B32.accepts(found), "a 32-bit integer"),
        };
        let constant = self.body.at(condition).as_const(&self.module.cx);
        let is_integer = matches!(constant, None | Some(ConstKind::Int(_)));
        ensure(holds && is_integer, format_args!("a test reads `{found}` where {expected} is expected"))
    }

    /// Checks that a `mov` can put `value` in a register of its type.
    pub fn check_copyable(&self, value: At<'_, Value>) -> Result<(), Diagnostic> {
        let Some(constant) = value.as_const(&self.module.cx) else { return Ok(()) };
        let bits = value.ty().scalar_bits();
        let fits = match constant {
            ConstKind::Int(_) => bits.is_some(),
            ConstKind::F32(_) | ConstKind::F64(_) | ConstKind::Func(_) => matches!(bits, Some(32 | 64)),
            &ConstKind::Var(var) => {
                matches!(bits, Some(32 | 64)) && self.module.cx.var_facts(var).space != StateSpace::Reg
            }
            _ => false,
        };
        ensure(
            fits,
            format_args!("a `{}` register cannot hold the constant that is passed to it", value.ty()),
        )
    }

    fn check_inst(&mut self, node: At<'a, Node>, inst: Inst) -> Result<(), Diagnostic> {
        let (cx, body) = (&*self.module.cx, self.body);
        let def = &cx[inst];
        let (inputs, outputs) = (node.inputs(), node.outputs());
        let operand_count = def.input_count - usize::from(def.reads_carry);
        let (operands, carry) = inputs[..def.input_count].split_at(operand_count);
        let are_registers = self.types(operands).all(|ty| matches!(ty, Type::Reg(_)));
        ensure(are_registers, "a carry or a selector is an operand of an instruction")?;
        self.match_types("the carry", carry, def.reads_carry.then_some(Type::Carry).into_iter())?;
        for (input, output) in node.ties(cx) {
            let expected = self.types(&outputs[output..=output]);
            self.match_types("the updated registers", &inputs[input..=input], expected)?;
        }
        let has_constants = def.operands().iter().all(|operand| self.has_its_constants(operand, inputs));
        ensure(has_constants, "an offset is not an integer, or a module-level register is not a variable")?;
        let plan = self.legalizer.legalize(self.module, body, node.handle(), inst)?;
        plan.illegal_inputs.iter().try_for_each(|&input| self.check_copyable(body.at(inputs[input])))?;
        // Lowering has already warned of what the source itself asks for.
        plan.unavailable.filter(|_| node.span().is_none()).map_or(Ok(()), Err)
    }

    fn has_its_constants(&self, operand: &Shape<Slot>, inputs: &[Value]) -> bool {
        let constant = |input: usize| self.body.at(inputs[input]).as_const(&self.module.cx);
        let Shape::Term(term) = operand else {
            return operand.parts().iter().all(|part| self.has_its_constants(part, inputs));
        };
        let is_integer =
            |slot| matches!(slot, Slot::Input(input) if matches!(constant(input), Some(ConstKind::Int(_))));
        let is_var = |input| matches!(constant(input), Some(ConstKind::Var(_)));
        term.offset.is_none_or(is_integer)
            && !matches!(term.leaf, Slot::Variable { input, .. } if !is_var(input))
    }

    fn check_call(&self, call: Call<'a>) -> Result<(), Diagnostic> {
        use ConstKind::{CallTargets, Prototype, Var};
        let (module, body, cx) = (self.module, self.body, &*self.module.cx);
        let is_indirect = matches!(body.at(call.callee()).ty(), Type::Reg(_));
        let formals =
            match (call.direct_callee(), call.targets().map(|targets| body.at(targets).as_const(cx))) {
                (Some(func), None) if module.func(func).is_kernel() => {
                    return Err(broken("a kernel is called"));
                }
                (Some(func), None) => Some(Formals::of_func(module.func(func))),
                (_, Some(Some(targets @ (Prototype(_) | CallTargets(_) | Var(_))))) if is_indirect => {
                    Formals::of_targets(module, targets)
                }
                _ => return Err(broken("an indirect call has no prototype, list of targets or table")),
            };
        let passed = |value: Option<Value>| match value.map(|it| (body.at(it).as_const(cx), body.at(it).ty()))
        {
            None => Passed::Sink,
            Some((Some(&Var(var)), ty)) => match &module.var_seen_from(self.def, body, var).ty {
                slot if slot.space == StateSpace::Param => Passed::Slot(slot),
                other => other.as_register().unwrap_or(ty).reg_type().map_or(Passed::Other, Passed::Reg),
            },
            Some((Some(ConstKind::Int(_) | ConstKind::F32(_) | ConstKind::F64(_)), _)) => Passed::Literal,
            Some((None | Some(ConstKind::Func(_)), Type::Reg(ty))) => Passed::Reg(ty.untyped()),
            Some(_) => Passed::Other,
        };
        let (results, args): (Vec<_>, Vec<_>) =
            (call.results().map(passed).collect(), call.args().map(Some).map(passed).collect());
        check_call("result", &results, formals.as_ref().map(|formals| &formals.results[..]))
            .and_then(|()| check_call("argument", &args, formals.as_ref().map(|formals| &formals.params[..])))
            .map_err(|mismatch| broken(mismatch.message))
    }
}
