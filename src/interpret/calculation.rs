//! Carries undefined bits through arithmetic, that of atomics too.

use smallvec::SmallVec;

use super::word::{Origin, Word, lanes_of, lanes_where};
use crate::eval::{Dialect, Operation};
use crate::ir::Type;
use crate::isa::{
    FloatKind, FloatOp, InstType, IntKind, IntOp, OpcodeDef, ScalarType, Semantics, Update, mask,
};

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
        let tainted = lanes_where(mask(inputs.len() as u32) as u32, |index| unknown(index) != 0);
        // A result is defined only once all that it is made of is.
        let lateness =
            |origin: &Origin| if let Origin::Accumulating { group, .. } = *origin { group } else { u32::MAX };
        let origin =
            lanes_of(tainted).map(|index| inputs[index].origin).max_by_key(lateness).unwrap_or_default();
        let mut results = [Word { origin, ..Word::default() }; 2];
        let plain =
            self.operation.apply(&inputs.iter().map(|input| input.bits).collect::<SmallVec<[_; 5]>>());
        results.iter_mut().zip(&*plain).for_each(|(result, &bits)| result.bits = bits);
        if tainted == 0 {
            return results;
        }
        if !self.is_bitwise {
            for (result, &ty) in results.iter_mut().zip(self.operation.result_types()) {
                (result.unknown, result.origin) = (mask(width_of(ty)), origin.derived());
            }
            return results;
        }
        for ones in (0..=tainted).filter(|ones| ones & !tainted == 0) {
            for (result, &bits) in results.iter_mut().zip(&*results_with(ones)) {
                result.unknown |= result.bits ^ bits;
            }
        }
        results
    }
}

/// The instruction that combines two values as `update` does, if there is one.
pub(super) fn combination(update: Update, ty: InstType) -> Option<Semantics> {
    let (int, float) = match update {
        Update::Add => (IntKind::Add, Some(FloatKind::Add)),
        Update::Min => (IntKind::Min, Some(FloatKind::Min)),
        Update::Max => (IntKind::Max, Some(FloatKind::Max)),
        Update::And => (IntKind::And, None),
        Update::Or => (IntKind::Or, None),
        Update::Xor => (IntKind::Xor, None),
        _ => return None,
    };
    let ty = match int {
        IntKind::And | IntKind::Or | IntKind::Xor => ScalarType::with_bits(ty.bits())?.into(),
        _ => ty,
    };
    Some(if ty.is_float() {
        Semantics::Float(FloatOp::new(float?, ty))
    } else {
        Semantics::Int(IntOp::new(int, ty))
    })
}

/// What an atomic or a reduction makes of an element of memory.
#[derive(Clone, Debug)]
pub(super) struct Combiner {
    pub update: Update,
    pub width: u32,
    /// Its arithmetic, if it has any: in shared memory, and in global memory.
    arithmetic: Option<[Calculation; 2]>,
}

impl Combiner {
    /// `None` if it is not modelled.
    pub fn new(update: Update, ty: InstType, noftz: bool) -> Option<Self> {
        let mut arithmetic = None;
        if let Some(semantics) = combination(update, ty) {
            let in_shared = Calculation::spelled(&semantics.encode()?, Dialect::Current)?;
            // Only the unit that serves global memory flushes subnormal numbers.
            let in_global = match (update, ty.scalar(), noftz) {
                (Update::Add, Some(ScalarType::F32), false) => {
                    Calculation::spelled("add.ftz.f32", Dialect::Current)?
                }
                _ => in_shared.clone(),
            };
            arithmetic = Some([in_shared, in_global]);
        }
        Some(Self { update, width: ty.bits().min(64), arithmetic })
    }

    /// For all but compare-and-swap.
    pub fn apply(&self, old: Word, given: Word, is_global: bool) -> Word {
        let step = |before: u64, limit: u64| match self.update {
            Update::Increment if before >= limit => 0,
            Update::Increment => before + 1,
            _ if before == 0 || before > limit => limit,
            _ => before - 1,
        };
        match &self.arithmetic {
            Some(arithmetic) => arithmetic[usize::from(is_global)].apply(&[old, given])[0],
            None if self.update == Update::Exchange => given,
            None => Word::or_undefined(old.known().and_then(|old| Ok(step(old, given.known()?))), self.width),
        }
    }
}
