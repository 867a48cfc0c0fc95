//! Calls, and the prototypes and lists of targets that indirect ones name.

use super::body::BodyLowerer;
use super::control::plain_name;
use super::declaration::lower_prototype;
use super::inst::Plan;
use super::operand::{Resolved, resolve_number};
use super::scope::Meaning;
use super::{rules, type_error};
use crate::ir::hints::{DeclKind, ExitHint, Mark};
use crate::ir::{
    CallMismatch, ConstDef, ConstKind, Exit, Formals, Op, Origin, Passed, Symbol, Type, Value, VarType,
    call_usage, check_call,
};
use crate::isa::{Arg, FuncKind, Shape, Term};
use crate::syntax::ast::{Ident, Instruction, Operand, OperandKind, Signature};
use crate::{Diagnostic, Span};

impl<'s, 'a> BodyLowerer<'s, 'a> {
    pub fn call_prototype(&mut self, name: Ident<'a>, signature: &Signature<'a>) {
        let prototype = lower_prototype(signature);
        let verdict = rules::check_prototype(&self.outline.module, &prototype);
        self.report.check_rule(verdict.map_err(|error| error.at(name.span, "")));
        self.declare_callees(name, ConstKind::Prototype(Box::new(prototype)));
    }

    pub fn call_targets(&mut self, name: Ident<'a>, targets: &[Ident<'a>]) -> Result<(), Diagnostic> {
        let funcs = self.expand_targets(targets)?.into_iter().map(|target| {
            match self.outline.resolve_or_suggest(target, || self.caches.take_explanation())? {
                Symbol::Func(func) => Ok(func),
                Symbol::Var(_) => {
                    Err(type_error(target.span, format!("`{}` is not a function", target.text)))
                }
            }
        });
        let funcs = funcs.collect::<Result<_, _>>()?;
        self.declare_callees(name, ConstKind::CallTargets(funcs));
        Ok(())
    }

    /// The constant gets a value of its own, whose register is the label.
    fn declare_callees(&mut self, name: Ident<'a>, kind: ConstKind) {
        let decl = self.declare_registers(name.text, None, DeclKind::Callees, Type::B64);
        let (value, _) = self.register(decl, 0);
        self.body.values[value].origin = Origin::Const(self.cx.intern(ConstDef::new(Type::B64, kind)));
        self.declare(name, None, Meaning::Callees(value));
        self.mark(Mark::DeclareCallees(value));
    }

    pub fn call(
        &mut self,
        instruction: &Instruction<'a>,
        guard: Option<(Value, bool)>,
        is_uniform: bool,
        span: Span,
    ) -> Result<(), Diagnostic> {
        let mut rest = &instruction.operands[..];
        let results = take_list(&mut rest);
        let callee = rest.split_off_first();
        let args = take_list(&mut rest);
        let (Some(callee), [] | [_]) = (callee, rest) else {
            let message = "a call is written `call (results), callee, (arguments), prototype;`";
            return Err(type_error(span, message).with_help("all but the callee may be left out"));
        };
        let operands = results.iter().chain([callee]).chain(args).chain(rest);
        let leaves = operands.map(|operand| self.call_operand(operand)).collect::<Result<Vec<_>, _>>()?;
        let (result_leaves, arg_leaves) =
            (&leaves[..results.len()], &leaves[results.len() + 1..][..args.len()]);
        let targets = rest.first().map(|operand| (leaves[leaves.len() - 1], operand.span));
        let formals = self.formals(leaves[results.len()], callee.span, targets)?;
        let (formal_results, formal_params) =
            formals.as_ref().map(|it| (&it.results[..], &it.params[..])).unzip();
        self.check_passed("result", results, result_leaves, formal_results, span)?;
        self.check_passed("argument", args, arg_leaves, formal_params, span)?;
        self.check_call_slots(results, result_leaves);
        self.check_call_slots(args, arg_leaves);
        let slot = |&leaf| if let Resolved::Var(var) = leaf { Some(var) } else { None };
        self.call_results.extend(result_leaves.iter().filter_map(slot));

        let term = |leaf: &Resolved| Shape::Term(Term::new(leaf.arg(self.cx)));
        let list = |leaves: &[Resolved]| Shape::List(leaves.iter().map(term).collect());
        let mut shapes = vec![list(result_leaves), term(&leaves[results.len()]), list(arg_leaves)];
        shapes.extend(targets.map(|(leaf, _)| term(&leaf)));
        let literal_type = |index: usize| {
            let ty = formal_params?.get(index)?.element.data()?;
            (!matches!(arg_leaves[index], Resolved::Var(_))).then(|| ty.scalar())
        };
        let usage = call_usage(&shapes, literal_type);
        let plan = Plan::new(self.cx, self.cx.opcode("call"), &shapes, &leaves, Some(&usage));
        let region = self.guarded_region(guard);
        let node = self.build(Op::Call { inst: plan.inst, is_uniform }, &plan, &leaves, region);
        if guard.is_some() {
            self.finish_guarded(node);
            self.promise_uniform_guard(is_uniform);
        } else if formals.is_some_and(|formals| formals.never_returns) {
            self.append(Op::Exit(Exit::Unreachable, ExitHint::None), &[], region);
            self.start_unreached_block();
        }
        Ok(())
    }

    fn call_operand(&mut self, operand: &Operand<'a>) -> Result<Resolved, Diagnostic> {
        match (&operand.kind, plain_name(operand)) {
            (&OperandKind::Number(number, _), _) => Ok(resolve_number(number)),
            (OperandKind::Sink, _) => Ok(Resolved::Sink),
            (_, Some(name)) => self.resolve(name),
            _ => Err(type_error(operand.span, "a call takes plain names and numbers")),
        }
    }

    /// `None` for a call through a table, whose functions may differ.
    fn formals(
        &self,
        callee: Resolved,
        span: Span,
        targets: Option<(Resolved, Span)>,
    ) -> Result<Option<Formals<'s>>, Diagnostic> {
        let (cx, module) = (self.cx, &self.outline.module);
        match (callee, callee.arg(cx), targets) {
            (Resolved::Func(func), _, None) if cx.func_kind(func) == FuncKind::Device => {
                Ok(Some(Formals::of_func(module.func(func))))
            }
            (Resolved::Func(_), _, None) => Err(type_error(span, "a kernel cannot be called")),
            (Resolved::Func(_), _, Some((_, span))) => {
                Err(type_error(span, "a direct call takes no prototype"))
            }
            (_, Arg::Reg(_), None) => {
                Err(type_error(span, "an indirect call needs a prototype or a list of targets")
                    .with_help("declare a `.callprototype`, and name it last"))
            }
            (_, Arg::Reg(_), Some((Resolved::Var(_), _))) => Ok(None),
            (_, Arg::Reg(_), Some((Resolved::Callees(value), _))) => {
                if let Some(ConstKind::CallTargets(funcs)) = self.body.at(value).as_const(cx) {
                    self.outline.budget.spend(funcs.len())?;
                }
                Ok(self.body.at(value).as_const(cx).and_then(|targets| Formals::of_targets(module, targets)))
            }
            (_, Arg::Reg(_), Some((_, span))) => Err(type_error(
                span,
                "expected a `.callprototype`, a `.calltargets` list or a table of functions",
            )),
            _ => Err(type_error(span, "only a function or a register can be called")),
        }
    }

    fn check_passed(
        &self,
        noun: &str,
        operands: &[Operand<'a>],
        leaves: &[Resolved],
        formals: Option<&[&VarType]>,
        span: Span,
    ) -> Result<(), Diagnostic> {
        let passed = leaves.iter().map(|&leaf| match (leaf, leaf.arg(self.cx)) {
            (_, Arg::Reg(ty)) => Passed::Reg(ty),
            (Resolved::Var(var), _) => Passed::Slot(&self.var(var).ty),
            (Resolved::Int(_) | Resolved::F32(_) | Resolved::F64(_), _) => Passed::Literal,
            (Resolved::Sink, _) => Passed::Sink,
            _ => Passed::Other,
        });
        let result = check_call(noun, &passed.collect::<Vec<_>>(), formals);
        result.map_err(|CallMismatch { message, index }| {
            type_error(index.map_or(span, |index| operands[index].span), message)
        })
    }
}

fn take_list<'o, 'a>(operands: &mut &'o [Operand<'a>]) -> &'o [Operand<'a>] {
    let [Operand { kind: OperandKind::List(parts), .. }, rest @ ..] = *operands else { return &[] };
    *operands = rest;
    parts
}
