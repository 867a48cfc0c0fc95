//! What ptxas lets a function do with the `.param` variables that carry arguments and results.
//!
//! A `.param` variable of the body is a *slot*: no memory, only a name for the registers of a call. The IR does not depend
//! on these rules, so a broken one is an error for `check` and a warning otherwise.

use super::body::BodyLowerer;
use super::operand::Resolved;
use super::type_error;
use crate::ir::{Opcode, Var};
use crate::isa::{OtherKind, Semantics, StateSpace};
use crate::syntax::ast::{Instruction, NameUse, Operand, OperandKind};
use crate::{Context, Span};

/// How an instruction uses a slot, or a `.param` result of its function.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(super) enum ParamUse {
    Load,
    Store,
    Address,
}

impl ParamUse {
    /// The leaf that names such a variable, and its use.
    pub fn find(cx: &Context, opcode: Opcode, leaves: &[Resolved]) -> Option<(usize, Self)> {
        let leaf = leaves.iter().position(|&leaf| {
            matches!(leaf, Resolved::Var(var)
                if cx.var_facts(var).space == StateSpace::Param && !cx.var_facts(var).is_input_param)
        })?;
        let usage = match cx[opcode].semantics() {
            Semantics::Move(_) | Semantics::Address(_) | Semantics::Other(OtherKind::Prefetch) => {
                Self::Address
            }
            _ if cx[opcode].state_space() != Some(StateSpace::Param) => return None,
            Semantics::Access(op) if op.is_load() => Self::Load,
            _ => Self::Store,
        };
        Some((leaf, usage))
    }
}

impl<'a> BodyLowerer<'_, 'a> {
    pub fn check_param_use(&mut self, var: Var, usage: ParamUse, instruction: &Instruction<'a>, span: Span) {
        let is_result = !self.body.vars.contains_key(&var);
        let (problem, help) = match usage {
            ParamUse::Load if is_result => {
                ("is a result of this function, and cannot be read", "keep the value in a register")
            }
            _ if is_result => return,
            ParamUse::Address => ("belongs to a call, and has no address", "copy it to a `.local` variable"),
            _ if instruction.guard.is_some() => (
                "belongs to a call, and cannot be accessed under a guard",
                "guard only the `call`, or branch around all of it",
            ),
            // ptxas goes by the order of the text, whichever way control flows.
            ParamUse::Load if !self.call_results.contains(&var) => (
                "is read, but no `call` above has it as its result",
                "a `.param` variable of the body only carries values to and from calls",
            ),
            _ => return,
        };
        let name = &self.cx[self.var(var).name];
        self.report.add_tolerable(type_error(span, format!("`{name}` {problem}")).with_help(help));
    }

    /// Holds the results or the arguments of a call to being slots, if they are in `.param`.
    pub fn check_call_slots(&mut self, operands: &[Operand<'a>], leaves: &[Resolved]) {
        for (operand, &leaf) in operands.iter().zip(leaves) {
            if let (OperandKind::Name(NameUse { name, .. }), Resolved::Var(var)) = (&operand.kind, leaf)
                && self.cx.var_facts(var).space == StateSpace::Param
                && !self.body.vars.contains_key(&var)
            {
                let message =
                    format!("`{name}` is in this function's own signature, and cannot stand in a call");
                let help = "copy it through a `.param` variable of the body";
                self.report.add_tolerable(type_error(operand.span, message).with_help(help));
            }
        }
    }
}
