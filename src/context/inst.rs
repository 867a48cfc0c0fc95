//! An instruction without its values: the opcode, and which input or output fills each operand.

use rustc_hash::FxHashMap;

use super::{Context, Opcode};
use crate::isa::{Access, Arg, AsyncGroup, BasicOp, Effects, Role, ScalarType, Shape, SpecialReg, Usage};

/// What fills one leaf of an operand. The numbers index the node's inputs and outputs.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Slot {
    /// A value or a constant that is read.
    Input(usize),
    /// A value that is made.
    Output(usize),
    /// A register that is read and then written: an accumulator, or a vector of which one lane is written.
    #[non_exhaustive]
    Update {
        /// Its value before.
        input: usize,
        /// Its value after.
        output: usize,
    },
    /// A module-level `.reg` variable, which is not a value.
    #[non_exhaustive]
    Variable {
        /// The input that names it.
        input: usize,
        /// What the instruction does to it.
        access: Access,
    },
    /// A special register. It is no constant, so that no pass moves a read of `%clock` by forwarding it.
    Special(SpecialReg),
    /// `_`
    Sink,
}

impl Slot {
    pub(crate) fn as_input(self) -> Option<usize> {
        if let Self::Input(input) = self { Some(input) } else { None }
    }
}

/// What [`InstDef::new`] needs to know of a leaf besides its [`Arg`].
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(crate) enum Leaf {
    /// A register. Leaves with equal numbers are one register, which an instruction updates only once.
    Value(usize),
    /// A module-level `.reg` variable.
    RegVariable,
    Other,
}

/// What a plain instruction computes, with the widths that its values need for it to be an [`Expr`](crate::ir::Expr).
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BasicForm {
    pub op: BasicOp,
    pub ty: ScalarType,
    pub source_bits: [u32; 3],
    pub result_bits: u32,
}

/// An opcode with the shapes of its operands. Nodes that differ only in their values share one.
///
/// The carry follows the operands as a last input or output. After those, a wait has the registers in flight:
/// it gives back those that were being written, and only holds on to those that were being read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InstDef {
    opcode: Opcode,
    operands: Box<[Shape<Slot>]>,
    effects: Effects,
    pub(crate) is_opaque: bool,
    /// Whether every operand is one input or output, with nothing around it.
    pub(crate) is_plain: bool,
    pub(crate) basic: Option<BasicForm>,
    pub(crate) input_count: usize,
    pub(crate) output_count: usize,
    /// The type of a constant in each input that is an operand.
    pub(crate) input_types: Box<[ScalarType]>,
    /// Pairs of an input and an output that share a register.
    pub(crate) ties: Box<[(usize, usize)]>,
    pub(crate) reads_carry: bool,
    pub(crate) writes_carry: bool,
    pub(crate) waits_for: Option<AsyncGroup>,
    /// The operands that stay in use until a wait.
    pub(crate) in_flight: Box<[(Slot, AsyncGroup)]>,
}

impl InstDef {
    /// Numbers the inputs and the outputs in the order of the text.
    pub(crate) fn new(
        cx: &Context,
        opcode: Opcode,
        operands: &[Shape<Arg>],
        leaves: &[Leaf],
        usage: &Usage,
    ) -> Self {
        let (mut input_count, mut output_count) = (0, 0);
        let next = |count: &mut usize| std::mem::replace(count, *count + 1);
        let mut effects = usage.effects;
        let mut updates = FxHashMap::default();
        let (mut ties, mut in_flight, mut input_types) = (Vec::new(), Vec::new(), Vec::new());
        let mut facts = leaves.iter().zip(&usage.roles);
        let mut slot_of = |arg: &Arg, selector: Option<_>| {
            let (&leaf, role) = facts.next().expect("one role for each leaf");
            let is_lane = selector.is_some() && matches!(arg, Arg::Reg(ty) if ty.lanes() > 1);
            let slot = match (*arg, leaf, role.access) {
                (Arg::Sink, ..) => Slot::Sink,
                (Arg::Special(reg), ..) => Slot::Special(reg),
                (_, Leaf::RegVariable, access) => {
                    effects |= Effects::READS_MEMORY;
                    if access != Access::Read {
                        effects |= Effects::WRITES_MEMORY;
                    }
                    Slot::Variable { input: next(&mut input_count), access }
                }
                (_, Leaf::Other, _) | (_, _, Access::Read) => Slot::Input(next(&mut input_count)),
                (_, _, Access::Write) if !is_lane => Slot::Output(next(&mut output_count)),
                (_, Leaf::Value(register), _) => *updates.entry(register).or_insert_with(|| {
                    let (input, output) = (next(&mut input_count), next(&mut output_count));
                    ties.push((input, output));
                    Slot::Update { input, output }
                }),
            };
            input_types.resize(input_count, role.ty);
            in_flight
                .extend(role.in_use_until.filter(|_| leaf != Leaf::RegVariable).map(|group| (slot, group)));
            slot
        };
        let operands: Box<[_]> = operands.iter().map(|operand| operand.map(&mut slot_of)).collect();
        let is_plain = |it: &Shape<Slot>| matches!(it.as_plain(), Some(Slot::Input(_) | Slot::Output(_)));
        let is_plain = operands.iter().all(is_plain);
        let basic = cx[opcode].basic_op().filter(|_| is_plain).map(|(op, ty)| BasicForm {
            op,
            ty,
            source_bits: std::array::from_fn(|index| op.source_bits(ty, index)),
            result_bits: op.result_bits(ty),
        });
        Self {
            opcode,
            is_plain,
            basic,
            operands,
            effects,
            is_opaque: false,
            input_count: input_count + usize::from(usage.reads_carry),
            output_count: output_count + usize::from(usage.writes_carry),
            input_types: input_types.into(),
            ties: ties.into(),
            reads_carry: usage.reads_carry,
            writes_carry: usage.writes_carry,
            waits_for: usage.waits_for,
            in_flight: in_flight.into(),
        }
    }

    /// The opcode with its modifiers.
    #[inline]
    pub fn opcode(&self) -> Opcode {
        self.opcode
    }

    /// The operands as PTX writes them.
    pub fn operands(&self) -> &[Shape<Slot>] {
        &self.operands
    }

    /// What it does besides computing its outputs.
    pub fn effects(&self) -> Effects {
        self.effects
    }

    /// Whether the table does not describe it, so that it updates all its registers and has every effect.
    pub fn is_opaque(&self) -> bool {
        self.is_opaque
    }

    /// Whether the input at this index shares its register with an output.
    pub(crate) fn is_tied(&self, input: usize) -> bool {
        self.ties.binary_search_by_key(&input, |&(tied, _)| tied).is_ok()
    }

    /// The slot of each leaf, in the order of the text.
    pub(crate) fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        self.operands.iter().for_each(|operand| operand.for_each_leaf(&mut |slot, _| slots.push(*slot)));
        slots
    }
}

/// The worst that an instruction can do when the table lacks it: update every register, and have every effect.
pub(crate) fn opaque_usage(operands: &[Shape<Arg>]) -> Usage {
    let mut roles = Vec::new();
    for operand in operands {
        operand.for_each_leaf(&mut |arg, _| {
            let access = if matches!(arg, Arg::Reg(_)) { Access::ReadWrite } else { Access::Read };
            let ty = if matches!(arg, Arg::F32(_)) { ScalarType::B32 } else { ScalarType::B64 };
            roles.push(Role { access, ty, checks_value: false, in_use_until: None });
        });
    }
    Usage::with_all_effects(roles)
}
