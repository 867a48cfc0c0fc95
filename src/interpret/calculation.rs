//! Carries undefined bits through arithmetic.

use smallvec::SmallVec;

use super::word::{Word, lanes_where};
use crate::eval::{Dialect, Operation};
use crate::ir::Type;
use crate::isa::{FloatKind, IntKind, OpcodeDef, Semantics, mask};

/// The width of one lane of a register of this type.
pub(super) fn width_of(ty: Type) -> u32 {
    ty.reg_type().map_or(1, |ty| ty.scalar().bits())
}

/// An [`Operation`] that knows what becomes of undefined bits.
#[derive(Clone, Debug)]
pub(super) struct Calculation {
    pub operation: Operation,
    /// Whether it only moves and combines single bits, so that some of a result can be defined and some not.
    is_bitwise: bool,
}

impl Calculation {
    /// `None` if the instruction is not modelled.
    pub fn spelled(spelling: &str, dialect: Dialect) -> Option<Self> {
        use IntKind::*;
        let opcode = OpcodeDef::resolve(spelling, &[]);
        let is_bitwise = match opcode.semantics() {
            Semantics::Int(op) => {
                let is_logic = matches!(op.kind, And | Or | Xor | Not | Lop3);
                is_logic
                    || matches!(
                        op.kind,
                        Shl | Shr | FunnelLeft | FunnelRight | Prmt | Bfe | Bfi | Brev | Szext
                    )
            }
            Semantics::Convert(op) => !(op.to.is_float() || op.from.is_float() || op.saturates),
            Semantics::Choose(op) => !op.by_sign,
            Semantics::Float(op) => op.kind == FloatKind::CopySign,
            _ => false,
        };
        Some(Self { operation: dialect.operation(&opcode)?, is_bitwise })
    }

    pub fn apply(&self, inputs: &[Word]) -> [Word; 2] {
        let unknown = |index: usize| {
            inputs[index].unknown & self.operation.input_type(index).map_or(u64::MAX, |ty| mask(width_of(ty)))
        };
        // The results if the undefined bits are ones in the inputs that `ones` has a bit for, and zeros in the others.
        let results_with = |ones: u32| {
            let filled = |(index, input): (usize, &Word)| match ones >> index & 1 {
                0 => input.bits & !unknown(index),
                _ => input.bits | unknown(index),
            };
            self.operation.apply(&inputs.iter().enumerate().map(filled).collect::<SmallVec<[_; 5]>>())
        };
        let mut results = [Word::default(); 2];
        results.iter_mut().zip(&*results_with(0)).for_each(|(result, &bits)| result.bits = bits);
        let tainted = lanes_where(mask(inputs.len() as u32) as u32, |index| unknown(index) != 0);
        if tainted != 0 && !self.is_bitwise {
            for (result, &ty) in results.iter_mut().zip(self.operation.result_types()) {
                result.unknown = mask(width_of(ty));
            }
            return results;
        }
        for ones in (1..=tainted).filter(|ones| ones & !tainted == 0) {
            for (result, &bits) in results.iter_mut().zip(&*results_with(ones)) {
                result.unknown |= result.bits ^ bits;
            }
        }
        results
    }
}
