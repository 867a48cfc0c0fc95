//! How uniform the results of an instruction are when all its operands are.

use super::{Cause, Fact, Uniform};
use crate::Context;
use crate::analysis::LaunchBounds;
use crate::ir::{InstDef, Slot};
use crate::isa::{AddressKind, AddressSpace, Effects, Semantics, SpecialReg, WarpKind, WarpMode};

/// The bits of a thread's index that number the lanes of a warp.
const LANE_BITS: u8 = 5;

#[derive(Copy, Clone)]
pub(super) enum Kind {
    /// Its results follow from its operands, and are at most this uniform.
    Computes(Fact),
    /// As uniform as its address, and as the memory there allows.
    Loads { is_ordered: bool, is_read_only: bool },
    /// All lanes that its last operand names get the same.
    Gathers,
    /// `shfl.sync.idx`
    ReadsLane,
    /// `bar.red` of the whole block.
    ReducesBlock,
}

impl Kind {
    pub fn of(cx: &Context, inst: &InstDef, bounds: &LaunchBounds) -> Self {
        let (opcode, own) =
            (&cx[inst.opcode()], |uniform| Self::Computes(Fact::new(uniform, Cause::Instruction)));
        let (mut fact, mut reads_variable) = (Fact::UNIFORM, false);
        for operand in inst.operands() {
            operand.for_each_leaf(&mut |slot, selector| match *slot {
                Slot::Special(reg) => {
                    fact = fact.and(special(reg, selector.and_then(|it| it.lane()), bounds))
                }
                Slot::Variable { .. } => reads_variable = true,
                _ => {}
            });
        }
        match opcode.semantics() {
            _ if inst.is_opaque() || reads_variable => own(Uniform::Nowhere),
            Semantics::Address(op)
                if op.space == AddressSpace::Local
                    && matches!(op.kind, AddressKind::FromGeneric | AddressKind::ToGeneric) =>
            {
                Self::Computes(Fact::new(Uniform::Nowhere, Cause::PrivateAddress))
            }
            Semantics::Access(op) if op.is_load() => Self::Loads {
                is_ordered: inst.effects().contains(Effects::VOLATILE),
                is_read_only: op.non_coherent,
            },
            Semantics::Warp(op) => match (op.kind, op.has_member_mask) {
                (WarpKind::Vote | WarpKind::Reduce | WarpKind::MatchAll, true) => Self::Gathers,
                (WarpKind::Shuffle, true) if op.mode == Some(WarpMode::Index) => Self::ReadsLane,
                (WarpKind::ActiveMask, _) => own(Uniform::InWarp),
                _ => own(Uniform::Nowhere),
            },
            Semantics::Barrier(op) if op.reduces() && inst.operands().len() == 3 => Self::ReducesBlock,
            _ if inst.effects().is_empty() || fact.uniform == Uniform::Nowhere => Self::Computes(fact),
            _ => own(Uniform::Nowhere),
        }
    }
}

fn special(reg: SpecialReg, axis: Option<u8>, bounds: &LaunchBounds) -> Fact {
    use SpecialReg::*;
    let fact = |uniform| Fact::new(uniform, Cause::Register(reg));
    let by_lane = Fact { lane_bits: LANE_BITS, ..fact(Uniform::Nowhere) };
    let planes_are_warps = || bounds.block().is_some_and(|[x, y, _]| x.wrapping_mul(y) % 32 == 0);
    // The rows of a warp are an aligned group, unless it can reach into the next plane.
    let rows_per_warp = || {
        let [x, y, z] = bounds.block().filter(|&[x, ..]| x < 32 && x.is_power_of_two())?;
        Some(32 / x).filter(|&rows| z == 1 || y.is_multiple_of(rows))
    };
    match (reg, axis) {
        (Tid, Some(0)) if bounds.has_whole_warps() || matches!(bounds.block(), Some([_, 1, 1])) => by_lane,
        (Tid, Some(1 | 2)) if bounds.has_whole_warps() => fact(Uniform::InWarp),
        (Tid, Some(2)) if planes_are_warps() => fact(Uniform::InWarp),
        (Tid, Some(1)) if let Some(rows) = rows_per_warp() => {
            Fact { lane_bits: rows.ilog2() as u8, ..by_lane }
        }
        (LaneId, _) => by_lane,
        (Tid | LaneMaskEq | LaneMaskLe | LaneMaskLt | LaneMaskGe | LaneMaskGt, _) => fact(Uniform::Nowhere),
        (WarpId | SmId, _) => fact(Uniform::InWarp),
        _ if reg.is_volatile() => fact(Uniform::Nowhere),
        _ => Fact::UNIFORM,
    }
}
