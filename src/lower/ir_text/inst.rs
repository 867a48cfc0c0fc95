//! The instructions and calls of IR text. The table says what each leaf is, and the notation has to agree.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Reader;
use super::values::type_of;
use crate::context::{self, Sealed, opaque_usage};
use crate::ir::{ConstKind, Inst, InstDef, Node, Op, Opcode, Slot, Type, Value, call_usage};
use crate::isa::{Access, Arg, Mismatch, Shape, Term, Usage, Version};
use crate::lower::inst::{KEPT_AS_IT_IS, place_of};
use crate::lower::operand::{Resolved, shape_of};
use crate::lower::{name_error, type_error};
use crate::syntax::ast::{Operand, OperandKind};
use crate::syntax::ir_text::{Call, Instruction, Leaf, LeafKind, Statement};
use crate::{Diagnostic, Span};

/// The leaves of one operation, in the order of PTX.
struct Bound<'l, 'a> {
    leaves: Vec<&'l Leaf<'a>>,
    /// A leaf that is written or updated has its new value here.
    resolved: Vec<Resolved>,
    /// The outputs that no leaf writes.
    unnamed: Vec<Value>,
}

impl<'a> Reader<'_, 'a> {
    /// The node of an instruction, with its inputs.
    pub fn inst(&mut self, statement: &Statement<'a>, inst: &Instruction<'a>) -> Result<Node, Diagnostic> {
        let (span, name, opcode) = (statement.span, inst.opcode, self.cx.opcode(inst.opcode.text));
        if self.cx[opcode].control().is_some() {
            let error = type_error(name.span, format!("`{}` is no instruction of the IR", name.text));
            return Err(
                error.with_help("use `if`, `switch`, `loop`, `goto`, `call`, `return`, `exit` or `trap`")
            );
        }
        let (named, with) = statement.inputs.split_at(statement.inputs.len() - inst.with_count);
        let with: Vec<_> = with.iter().map(|leaf| self.value(leaf, Type::Carry)).try_collect()?;

        // Left of `=`, the operands are followed by what the others write, by the carry, and by what a wait gives back.
        let own: FxHashMap<_, _> =
            statement.outputs.iter().filter_map(|it| Some((it.name()?, type_of(it)?))).collect();
        let is_new = |leaf: &&Leaf<'_>| match leaf.access {
            Access::ReadWrite => leaf.name().is_none_or(|name| !own.contains_key(name)),
            access => access == Access::Write,
        };
        let later = match self.carry_count(&with) == with.len() {
            true => {
                named.iter().filter(is_new).count() + own.values().filter(|&&ty| ty == Type::Carry).count()
            }
            false => inst.written.len(),
        };
        let count =
            inst.written.len().checked_sub(later).filter(|&count| inst.written[count..].iter().all(is_bare));
        let count =
            count.ok_or_else(|| type_error(span, "each `&` and `out` needs a new value left of `=`"))?;
        let operands = [&inst.written[..count], &inst.read].concat();
        let written = &statement.outputs[..statement.outputs.len() - later];
        let bound = self.bind(statement, written.iter().chain(named).collect())?;
        let (args, usage) = self.look_up(opcode, inst, &operands, &bound, span)?;

        let counts = [with.len(), bound.unnamed.len()];
        let carries = match inst.is_opaque {
            true => [with.len().min(1); 2],
            false => [usage.reads_carry, usage.writes_carry].map(usize::from),
        };
        let is_whole = if usage.waits_for.is_some() { counts[0] >= counts[1] } else { counts == carries };
        if !is_whole || carries != [self.carry_count(&with), self.carry_count(&bound.unnamed)] {
            let message = format!("`{}` does not have these values left of `=` and after `with`", name.text);
            return Err(type_error(span, message)
                .with_help("only a carry, and what a wait takes and gives back, are no operands"));
        }
        let (def, inputs) = self.instantiate(opcode, &args, &bound, &usage, inst.is_opaque)?;
        Ok(self.body.new_node(Op::Inst(def), &[inputs, with].concat()))
    }

    fn carry_count(&self, values: &[Value]) -> usize {
        values.iter().filter(|&&value| self.body.at(value).ty() == Type::Carry).count()
    }

    /// What the table makes of an instruction. It warns as lowering PTX does.
    fn look_up(
        &mut self,
        opcode: Opcode,
        inst: &Instruction<'a>,
        operands: &[Operand<'a>],
        bound: &Bound<'_, 'a>,
        span: Span,
    ) -> Result<(Vec<Shape<Arg>>, Usage), Diagnostic> {
        let (def, module, name) = (&self.cx[opcode], &self.outline.module, inst.opcode);
        let is_newer = module.version > Version::NEWEST;
        let locate =
            |found: Mismatch| found.diagnostic.at(place_of(found.place, name, operands, span), found.label);
        let undeclared = bound.leaves.iter().find_map(|leaf| match leaf.kind {
            LeafKind::Quoted(name) if !self.outline.metadata_labels.contains(name) => {
                Some(name_error(leaf.span, format!("`{name}` is not declared")))
            }
            _ => None,
        });
        let shapes: Vec<_> = operands.iter().map(shape_of).collect();
        let mut args = self.args(&shapes, bound, |leaf| leaf.ty.is_some() && leaf.name().is_none());
        let usage = match undeclared {
            Some(error) if !is_newer || !inst.is_opaque => return Err(error),
            _ if inst.is_opaque && !is_newer && !def.is_opaque() => {
                return Err(type_error(name.span, format!("`{}` is not opaque", name.text)));
            }
            _ if inst.is_opaque => {
                if self.opaque.insert(opcode) {
                    let found =
                        def.why_opaque().or_else(|| def.usage(&args).err().filter(|_| undeclared.is_none()));
                    let kept = |found: Diagnostic| {
                        if found.help().is_none() { found.with_help(KEPT_AS_IT_IS) } else { found }
                    };
                    self.report.check_rule(found.map(locate).map(kept).map_or(Ok(()), Err));
                }
                self.report.check_rule(undeclared.map_or(Ok(()), Err));
                opaque_usage(&args)
            }
            _ if let Some(found) = def.why_opaque() => return Err(locate(found)),
            _ => {
                // A value fits any operand of its width.
                let usage = def.usage(&args).or_else(|first| {
                    args = self.args(&shapes, bound, |leaf| leaf.access == Access::Read);
                    def.usage(&args).map_err(|_| locate(first))
                })?;
                self.report.check_rule(def.availability(&args, module.version, module.arch).map_err(locate));
                usage
            }
        };
        Ok((args, usage))
    }

    /// The node of a call, with its inputs.
    pub fn call(&mut self, statement: &Statement<'a>, call: Call) -> Result<Node, Diagnostic> {
        let (called, rest) = statement.inputs.split_at(1 + call.arg_count);
        let (results, targets) = rest.split_at(call.result_count);
        let results = if results.is_empty() { &statement.outputs } else { results };
        let bound = self.bind(statement, results.iter().chain(called).chain(targets).collect())?;
        if !bound.unnamed.is_empty() {
            return Err(type_error(statement.span, "each value left of `=` has to be a result of the call"));
        }
        let term = Shape::Term(Term::new(statement.span));
        let list = |count| Shape::List(vec![term.clone(); count]);
        let shapes = [list(results.len()), term.clone(), list(call.arg_count), term.clone()];
        let args = self.args(&shapes[..3 + targets.len()], &bound, |_| false);

        let listed = bound.resolved.last().and_then(|last| match *last {
            Resolved::Callees(value) => self.body.at(value).as_const(self.cx),
            _ => None,
        });
        let literal_type = |index: usize| {
            let of_func = |func| Some(&self.outline.module.func(func).params.get(index)?.1.ty);
            let formal = match (listed, bound.resolved[results.len()]) {
                (Some(ConstKind::Prototype(prototype)), _) => prototype.params.get(index),
                (Some(ConstKind::CallTargets(funcs)), _) => of_func(funcs[0]),
                (_, Resolved::Func(func)) => of_func(func),
                _ => None,
            };
            Some(formal?.element.data()?.scalar())
                .filter(|_| !matches!(called[1 + index].kind, LeafKind::Symbol(_)))
        };
        let usage = call_usage(&args, literal_type);
        let (inst, inputs) = self.instantiate(self.cx.opcode("call"), &args, &bound, &usage, false)?;
        Ok(self.body.new_node(Op::Call { inst, is_uniform: call.is_uniform }, &inputs))
    }

    /// Resolves `leaves`. Those that are written or updated take the outputs of `statement` in turn.
    fn bind<'l>(
        &mut self,
        statement: &Statement<'a>,
        leaves: Vec<&'l Leaf<'a>>,
    ) -> Result<Bound<'l, 'a>, Diagnostic> {
        let (mut outputs, mut updated) = (self.defined(&statement.outputs).into_iter(), FxHashSet::default());
        let mut resolved = Vec::with_capacity(leaves.len());
        for &leaf in &leaves {
            let named = leaf.name().and_then(|name| self.values.get(name).copied());
            let value =
                match (leaf.access, self.resolve(leaf)?) {
                    (Access::Read, Some(found)) if leaf.ty.is_none() => {
                        resolved.push(found);
                        continue;
                    }
                    (Access::Read, _) => Some(self.value(
                        leaf,
                        if matches!(leaf.kind, LeafKind::Undef) { Type::B32 } else { Type::B64 },
                    )?),
                    (Access::Write, _) => outputs.next().filter(|&next| Some(next) == named),
                    // A register that is updated in several places has its new value in all but the first.
                    _ => named
                        .filter(|value| updated.contains(value))
                        .or_else(|| outputs.next().inspect(|&new| _ = updated.insert(new))),
                };
            let value = value
                .ok_or_else(|| type_error(leaf.span, "this is not the next of the values left of `=`"))?;
            resolved.push(match (self.body.at(value).as_const(self.cx), self.body.at(value).ty()) {
                (Some(ConstKind::Prototype(_) | ConstKind::CallTargets(_)), _) => Resolved::Callees(value),
                (_, Type::Reg(ty)) => Resolved::Reg(value, ty),
                (_, ty) => return Err(type_error(leaf.span, format!("a `{ty}` cannot be an operand"))),
            });
        }
        Ok(Bound { leaves, resolved, unnamed: outputs.collect() })
    }

    /// The operands as the table sees them. Values count as bit-size registers where `is_untyped`.
    fn args(
        &self,
        shapes: &[Shape<Span>],
        bound: &Bound<'_, 'a>,
        is_untyped: impl Fn(&Leaf<'a>) -> bool,
    ) -> Vec<Shape<Arg>> {
        let mut leaves = bound.leaves.iter().zip(&bound.resolved);
        let mut next = |_: &Span, _| match leaves.next().expect("each leaf was resolved") {
            (leaf, Resolved::Reg(_, ty)) if is_untyped(leaf) => Arg::Reg(ty.untyped()),
            (_, resolved) => resolved.arg(self.cx),
        };
        shapes.iter().map(|shape| shape.map(&mut next)).collect()
    }

    /// The instruction, and the inputs that its operands read.
    fn instantiate(
        &mut self,
        opcode: Opcode,
        args: &[Shape<Arg>],
        bound: &Bound<'_, 'a>,
        usage: &Usage,
        is_opaque: bool,
    ) -> Result<(Inst, Vec<Value>), Diagnostic> {
        let kind = |(leaf, resolved): (&&Leaf<'_>, &Resolved)| match resolved {
            Resolved::Reg(value, _) if !is_opaque || leaf.access != Access::Read => {
                context::Leaf::Value(value.index())
            }
            Resolved::Reg(..) => context::Leaf::Other,
            _ => resolved.leaf(self.cx),
        };
        let kinds: Vec<_> = bound.leaves.iter().zip(&bound.resolved).map(kind).collect();
        let mut def = InstDef::new(self.cx, opcode, args, &kinds, usage);
        def.is_opaque = is_opaque;
        let mut inputs = Vec::new();
        for ((slot, leaf), &resolved) in def.slots().into_iter().zip(&bound.leaves).zip(&bound.resolved) {
            match (slot, leaf.access, resolved) {
                (Slot::Input(_), Access::Read, Resolved::Reg(value, _) | Resolved::Callees(value)) => {
                    inputs.push(value)
                }
                (Slot::Input(input) | Slot::Variable { input, .. }, Access::Read, _) => {
                    inputs.push(self.value(leaf, def.input_types[input].into())?)
                }
                (Slot::Update { input, .. }, Access::ReadWrite, Resolved::Reg(_, ty))
                    if input == inputs.len() =>
                {
                    inputs.push(self.value(leaf, Type::Reg(ty))?)
                }
                (Slot::Update { .. }, Access::ReadWrite, _)
                | (Slot::Output(_), Access::Write, _)
                | (Slot::Special(_) | Slot::Sink, ..) => {}
                (Slot::Output(_), ..) => {
                    return Err(type_error(
                        leaf.span,
                        "this operand is written: put it left of `=`, or after `out`",
                    ));
                }
                (Slot::Update { .. }, ..) => {
                    return Err(type_error(
                        leaf.span,
                        "this operand is read and written: put `&` before its old value",
                    ));
                }
                _ => return Err(type_error(leaf.span, "this operand is only read")),
            }
        }
        Ok((self.cx.intern(def), inputs))
    }
}

fn is_bare(operand: &Operand<'_>) -> bool {
    matches!(operand.kind, OperandKind::Name(name) if name == name.name.into() && name.name != "_")
}
