//! Records what a run has exercised: which instructions, by which threads, and on what kinds of numbers.

use bitflags::bitflags;

use super::kernel::Kernel;
use crate::eval::FloatFormat;
use crate::interpret::{Observer, Warp};
use crate::ir::{Node, Value};
use crate::isa::{InstType, Semantics, mask, sign_extend};

bitflags! {
    /// What has been seen of one instruction. A launch is worth keeping if it adds to these.
    #[derive(Copy, Clone, Default, PartialEq)]
    pub(super) struct Seen: u16 {
        const RAN = 1;
        /// It was run by a lane, a warp or a block other than the first.
        const LATER_LANE = 1 << 1;
        const LATER_WARP = 1 << 2;
        const LATER_BLOCK = 1 << 3;
        /// Of its result. A predicate is zero or else negative.
        const ZERO = 1 << 4;
        const POSITIVE = 1 << 5;
        const NEGATIVE = 1 << 6;
        /// Of the first operand of a comparison, against the second.
        const JUST_BELOW = 1 << 7;
        const EQUAL = 1 << 8;
        const JUST_ABOVE = 1 << 9;

        const BOTH_OUTCOMES = Self::ZERO.bits() | Self::NEGATIVE.bits();
    }
}

/// The operands of a comparison where they were nearest to each other.
#[derive(Copy, Clone)]
pub(super) struct Approach {
    pub distance: f64,
    pub operands: [u64; 2],
    pub format: Option<FloatFormat>,
}

pub(super) struct Coverage<'a> {
    kernel: &'a Kernel<'a>,
    pub seen: Vec<Seen>,
    pub approaches: Vec<Option<Approach>>,
    pub last_comparison: Option<usize>,
    /// About how long the run took, in steps of plain arithmetic.
    pub cost: u64,
}

impl<'a> Coverage<'a> {
    pub fn new(kernel: &'a Kernel<'a>) -> Self {
        let count = kernel.instructions.len();
        Self {
            kernel,
            seen: vec![Seen::empty(); count],
            approaches: vec![None; count],
            last_comparison: None,
            cost: 0,
        }
    }

    fn compare(&mut self, warp: &Warp<'_>, number: usize, ty: InstType, inputs: [Value; 2]) {
        let format = FloatFormat::of(ty);
        let integer = |bits: u64| {
            if ty.is_signed() { sign_extend(bits, ty.bits()).into() } else { i128::from(bits) }
        };
        for lane in warp.lanes() {
            let [Some(a), Some(b)] = inputs.map(|input| warp.bits(input, lane)) else { continue };
            let [a, b] = [a, b].map(|bits| bits & mask(format.map_or(ty.bits().min(64), FloatFormat::bits)));
            let difference = match format {
                Some(format) => format.decode(a) - format.decode(b),
                None => (integer(a) - integer(b)) as f64,
            };
            self.seen[number] |= match (difference, format) {
                (0.0, _) => Seen::EQUAL,
                (-1.0, None) => Seen::JUST_BELOW,
                (1.0, None) => Seen::JUST_ABOVE,
                _ => Seen::empty(),
            };
            let distance = difference.abs().min(f64::MAX);
            if self.approaches[number].is_none_or(|nearest| distance < nearest.distance) {
                self.approaches[number] = Some(Approach { distance, operands: [a, b], format });
            }
        }
        self.last_comparison = Some(number);
    }
}

impl Observer for Coverage<'_> {
    fn node(&mut self, warp: &Warp<'_>, node: Node) {
        let Some(number) = self.kernel.number(warp.func(), node) else { return };
        let (instruction, mut seen) = (self.kernel.instructions[number], Seen::RAN);
        let semantics = instruction.node.semantics(self.kernel.cx);
        self.cost += match semantics {
            Some(Semantics::Matrix(_)) => 60,
            Some(Semantics::Access(_) | Semantics::Copy(_) | Semantics::Warp(_)) => {
                1 + u64::from(warp.active().count_ones()) / 4
            }
            _ => 1,
        };
        seen.set(Seen::LATER_LANE, warp.active() > 1);
        seen.set(Seen::LATER_WARP, warp.index() > 0);
        seen.set(Seen::LATER_BLOCK, warp.block() != [0; 3]);
        let mut sampled = 2;
        if let (Some(Semantics::Compare(op)), &[a, b, ..]) = (semantics, instruction.node.inputs()) {
            self.compare(warp, number, op.source_ty.unwrap_or(op.ty), [a, b]);
            sampled = 32;
        }
        if let Some(&result) = instruction.node.outputs().first() {
            let width = instruction.body.at(result).ty().reg_type().map_or(1, |ty| ty.bits().min(64));
            for bits in warp.lanes().take(sampled).filter_map(|lane| warp.bits(result, lane)) {
                seen |= [Seen::NEGATIVE, Seen::ZERO, Seen::POSITIVE]
                    [(sign_extend(bits, width).signum() + 1) as usize];
            }
        }
        self.seen[number] |= seen;
    }
}
