//! Checks that one node has the inputs and outputs that its kind needs.

use super::body::Checker;
use super::broken;
use crate::Diagnostic;
use crate::ir::{
    At, Call, ConstKind, Exit, Formals, Inst, Node, Op, Passed, Slot, Test, Type, Value, check_call,
};
use crate::isa::{FuncKind, Shape, StateSpace};

impl<'a> Checker<'a> {
    pub fn check_node(&mut self, node: At<'a, Node>) -> Result<(), Diagnostic> {
        let (cx, body) = (&*self.module.cx, self.body);
        match node.op() {
            Op::Inst(inst) => self.check_inst(node, inst),
            Op::Call { .. } => self.check_call(node.call(cx).expect("the node is a call")),
            Op::Select(_) if node.regions().len() == 0 => Err(broken("a switch has no arms")),
            Op::Select(_) => self.check_test(node, node.inputs()[0]),
            Op::Loop(_) => self.match_types(
                "the inputs of a loop",
                node.inputs(),
                self.types(body.at(node.region(0)).inputs()),
            ),
            Op::Goto(target) => self.match_types(
                "the arguments of a jump",
                node.inputs(),
                self.types(body.at(target).inputs()),
            ),
            Op::Exit(exit, _) => self.match_types(
                "the results",
                node.inputs(),
                self.def.reg_results().filter(|_| exit == Exit::Return),
            ),
            Op::Pragma(_) | Op::Mark(_) => Ok(()),
        }
    }

    pub fn check_test(&self, node: At<'_, Node>, condition: Value) -> Result<(), Diagnostic> {
        let found = self.body.at(condition).ty();
        let (holds, expected) = match node.branch().expect("the node has a test").test {
            Test::If | Test::IfNot => (found == Type::PRED, "a predicate"),
            Test::InRange(_) => (found == Type::Selector, "a selector"),
            Test::Switch(_) => (Type::B32.accepts(found), "a 32-bit integer"),
        };
        let is_integer = self
            .body
            .at(condition)
            .as_const(&self.module.cx)
            .is_none_or(|constant| matches!(constant, ConstKind::Int(_)));
        if holds && is_integer {
            Ok(())
        } else {
            Err(broken(format!("a test reads `{found}` where {expected} is expected")))
        }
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
        if fits {
            Ok(())
        } else {
            Err(broken(format!("a `{}` register cannot hold the constant that is passed to it", value.ty())))
        }
    }

    fn check_inst(&mut self, node: At<'a, Node>, inst: Inst) -> Result<(), Diagnostic> {
        let (cx, body) = (&*self.module.cx, self.body);
        let def = &cx[inst];
        let (inputs, outputs) = (node.inputs(), node.outputs());
        let operand_count = def.input_count - usize::from(def.reads_carry);
        let (operands, carry) = inputs[..def.input_count].split_at(operand_count);
        if self.types(operands).any(|ty| !matches!(ty, Type::Reg(_))) {
            return Err(broken("a carry or a selector is an operand of an instruction"));
        }
        self.match_types("the carry", carry, def.reads_carry.then_some(Type::Carry).into_iter())?;
        for (input, output) in node.ties(cx) {
            self.match_types(
                "the updated registers",
                &inputs[input..=input],
                self.types(&outputs[output..=output]),
            )?;
        }
        if !def.operands().iter().all(|operand| self.has_its_constants(operand, inputs)) {
            return Err(broken("an offset is not an integer, or a module-level register is not a variable"));
        }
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
        term.offset.is_none_or(|offset| matches!(offset, Slot::Input(input) if matches!(constant(input), Some(ConstKind::Int(_)))))
            && !matches!(term.leaf, Slot::Variable { input, .. } if !matches!(constant(input), Some(ConstKind::Var(_))))
    }

    fn check_call(&self, call: Call<'a>) -> Result<(), Diagnostic> {
        let (module, body) = (self.module, self.body);
        let cx = &*module.cx;
        let formals =
            match (call.direct_callee(), call.targets().map(|targets| body.at(targets).as_const(cx))) {
                (Some(func), None) if module.func(func).kind == FuncKind::Device => {
                    Some(Formals::of_func(module.func(func)))
                }
                (Some(_), None) => return Err(broken("a kernel is called")),
                (
                    _,
                    Some(Some(
                        targets @ (ConstKind::Prototype(_) | ConstKind::CallTargets(_) | ConstKind::Var(_)),
                    )),
                ) if matches!(body.at(call.callee()).ty(), Type::Reg(_)) => {
                    Formals::of_targets(module, targets)
                }
                _ => return Err(broken("an indirect call has no prototype, list of targets or table")),
            };
        let passed = |value: Option<Value>| match value
            .map(|value| (body.at(value).as_const(cx), body.at(value).ty()))
        {
            None => Passed::Sink,
            Some((Some(&ConstKind::Var(var)), ty)) => {
                match &body.vars.get(&var).or(self.def.header_var(var)).unwrap_or_else(|| module.var(var)).ty
                {
                    slot if slot.space == StateSpace::Param => Passed::Slot(slot),
                    other => other.as_register().unwrap_or(ty).reg_type().map_or(Passed::Other, Passed::Reg),
                }
            }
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
