//! Operand legalization: finds the inputs of a node that its instruction cannot take as they are.
//!
//! The IR allows a constant wherever it allows a value, and a value of any type that has the right width. Where PTX
//! does not, lifting first moves it to a bit-size register.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::legality::risky_inputs;
use super::{At, FuncBody, Inst, InstDef, Module, Node, Opcode, Slot, Type, Value};
use crate::context::Leaf;
use crate::isa::{Access, Arg, OpcodeDef, Place, Role, ScalarType, Shape, Usage};
use crate::{Context, Diagnostic};

/// What it takes to write a node as PTX.
#[derive(Clone, Default)]
pub(crate) struct Legalization {
    /// The indices of the inputs that have to be moved to a bit-size register.
    pub illegal_inputs: SmallVec<[usize; 2]>,
    /// Why the module's version or target lacks the instruction.
    pub unavailable: Option<Diagnostic>,
}

type Verdict = Result<Legalization, Diagnostic>;

/// Remembers its verdicts: a module has few distinct pairs of an instruction and operand types.
#[derive(Default)]
pub(crate) struct Legalizer {
    verdicts: FxHashMap<Inst, FxHashMap<Vec<Option<Arg>>, Verdict>>,
    args: Vec<Option<Arg>>,
    /// Whether a verdict since this was last cleared had an illegal input.
    pub has_met_illegal_input: bool,
}

impl Legalizer {
    /// Checks a node that is `inst`, and has as many inputs and outputs as that needs.
    pub fn legalize(&mut self, module: &Module, body: &FuncBody, node: Node, inst: Inst) -> Verdict {
        let verdict = self.verdict(module, body, node, inst);
        self.has_met_illegal_input |= verdict.as_ref().is_ok_and(|it| !it.illegal_inputs.is_empty());
        verdict
    }

    fn verdict(&mut self, module: &Module, body: &FuncBody, node: Node, inst: Inst) -> Verdict {
        let at = body.at(node);
        if module.cx[inst].is_opaque() {
            return Ok(Legalization::default());
        }
        self.args.clear();
        for values in [at.inputs(), at.outputs()] {
            self.args.extend(values.iter().map(|&value| arg_of(&module.cx, body.at(value))));
        }
        let verdicts = self.verdicts.entry(inst).or_default();
        if let Some(verdict) = verdicts.get(&self.args) {
            return verdict.clone();
        }
        let (def, opcode) = (&module.cx[inst], &module.cx[module.cx[inst].opcode()]);
        let verdict = legalize_operands(body, at, def, opcode, self.args.clone()).map(|found| {
            let unavailable = opcode.availability(&found.operands, module.version, module.arch).err();
            Legalization {
                illegal_inputs: found.illegal_inputs,
                unavailable: unavailable.map(|it| it.diagnostic),
            }
        });
        verdicts.insert(self.args.clone(), verdict.clone());
        verdict
    }
}

/// How the table sees a value; `None` for one that no operand can be.
pub(crate) fn arg_of(cx: &Context, value: At<'_, Value>) -> Option<Arg> {
    match (value.as_const(cx), value.ty()) {
        (_, Type::Carry | Type::Selector) => None,
        (Some(constant), _) => constant.as_arg(cx),
        (None, Type::Reg(ty)) => Some(Arg::Reg(ty)),
    }
}

/// The operands with which `node`, which is `inst`, can be written. `args` are those of its inputs and outputs.
pub(crate) fn legal_operands(
    cx: &Context,
    node: At<'_, Node>,
    inst: Inst,
    args: Vec<Option<Arg>>,
) -> Result<Vec<Shape<Arg>>, Diagnostic> {
    Ok(legalize_operands(node.body, node, &cx[inst], &cx[cx[inst].opcode()], args)?.operands)
}

/// The instruction that `node` would be with another opcode.
pub(super) fn with_opcode(
    cx: &Context,
    body: &FuncBody,
    node: At<'_, Node>,
    def: &InstDef,
    opcode: Opcode,
) -> Result<InstDef, Diagnostic> {
    let args = node.inputs().iter().chain(node.outputs()).map(|&value| arg_of(cx, body.at(value))).collect();
    let Legalized { operands, usage, .. } = legalize_operands(body, node, def, &cx[opcode], args)?;
    let leaf = |slot: Slot| match slot {
        Slot::Input(input) | Slot::Update { input, .. } => Leaf::Value(input),
        Slot::Output(output) => Leaf::Value(def.input_count + output),
        Slot::Variable { .. } => Leaf::RegVariable,
        Slot::Special(_) | Slot::Sink => Leaf::Other,
    };
    Ok(InstDef::new(cx, opcode, &operands, &def.slots().into_iter().map(leaf).collect::<Vec<_>>(), &usage))
}

struct Legalized {
    illegal_inputs: SmallVec<[usize; 2]>,
    /// With registers in place of the illegal inputs.
    operands: Vec<Shape<Arg>>,
    usage: Usage,
}

/// Puts the inputs that the table objects to in bit-size registers, one at a time, until it accepts the operands.
fn legalize_operands(
    body: &FuncBody,
    node: At<'_, Node>,
    def: &InstDef,
    opcode: &OpcodeDef,
    mut args: Vec<Option<Arg>>,
) -> Result<Legalized, Diagnostic> {
    let inputs = node.inputs();
    let as_register = |input: usize| body.at(inputs[input]).ty().reg_type().map(|ty| Arg::Reg(ty.untyped()));
    let mut illegal_inputs = SmallVec::new();
    let mut first_mismatch = None;
    loop {
        let mut arg_in = |slot: &Slot, _| match *slot {
            Slot::Input(input) | Slot::Variable { input, .. } => args[input].unwrap_or(Arg::Sink),
            Slot::Output(output) | Slot::Update { output, .. } => {
                args[inputs.len() + output].unwrap_or(Arg::Sink)
            }
            Slot::Special(reg) => Arg::Special(reg),
            Slot::Sink => Arg::Sink,
        };
        let operands: Vec<_> = def.operands().iter().map(|operand| operand.map(&mut arg_in)).collect();
        let mismatch = match opcode.usage(&operands) {
            Ok(usage) => {
                let found = risky_inputs(def, opcode, &args, &usage);
                let count = illegal_inputs.len();
                for input in found {
                    if args[input] != as_register(input) {
                        args[input] = as_register(input);
                        illegal_inputs.push(input);
                    }
                }
                if illegal_inputs.len() == count {
                    return Ok(Legalized { illegal_inputs, operands, usage });
                }
                continue;
            }
            Err(mismatch) => mismatch,
        };
        let blamed = match mismatch.place {
            Place::Leaf(leaf) => {
                def.slots().get(leaf).copied().and_then(Slot::as_input).into_iter().collect()
            }
            Place::Operand(index) if index < operands.len() => inputs_in(&def.operands()[index..=index]),
            _ => inputs_in(def.operands()),
        };
        let first_mismatch = first_mismatch.get_or_insert(mismatch.diagnostic);
        let illegal = blamed.into_iter().find(|&input| {
            args[input] != as_register(input)
                && !is_in_memory_operand_by_name(def.operands(), input, args[input])
        });
        let Some(input) = illegal else { return Err(first_mismatch.clone()) };
        args[input] = as_register(input);
        illegal_inputs.push(input);
    }
}

/// The inputs where PTX's grammar has room for a register: all but offsets.
pub(super) fn inputs_in(operands: &[Shape<Slot>]) -> Vec<usize> {
    let inputs = |operand: &Shape<Slot>| match operand {
        Shape::Term(term) => Vec::from_iter(term.leaf.as_input()),
        _ => inputs_in(operand.parts()),
    };
    operands.iter().flat_map(inputs).collect()
}

/// A variable between brackets is not its address as a number: in a register it would escape the check of its space.
fn is_in_memory_operand_by_name(operands: &[Shape<Slot>], input: usize, arg: Option<Arg>) -> bool {
    let mut bracketed = operands.iter().filter(|it| matches!(it, Shape::Address(_) | Shape::Element(_)));
    matches!(arg, Some(Arg::Variable(_))) && bracketed.any(|it| inputs_in(it.parts()).contains(&input))
}

/// What a call does to its results, callee, arguments and targets. `literal_type(i)` types its argument `i`.
pub(crate) fn call_usage(
    operands: &[Shape<Arg>],
    literal_type: impl Fn(usize) -> Option<ScalarType>,
) -> Usage {
    let role = |access, ty: Option<ScalarType>| Role {
        access,
        ty: ty.unwrap_or(ScalarType::B64),
        checks_value: false,
        in_use_until: None,
    };
    let mut roles = vec![role(Access::Write, None); operands[0].parts().len()];
    roles.push(role(Access::Read, None));
    roles.extend((0..operands[2].parts().len()).map(|index| role(Access::Read, literal_type(index))));
    roles.extend(operands.get(3).map(|_| role(Access::Read, None)));
    Usage::with_all_effects(roles)
}
