//! What each scalar and packed instruction computes, bit for bit as an `sm_90` GPU does.
//!
//! This is the one copy that the interpreter and constant folding share. It knows nothing of the IR or of
//! memory: an [`Operation`] takes bits and gives bits.
//!
//! The bits have been held against a GPU, except for the video instructions and what `sm_90` lacks, which follow the
//! manual. Stochastic rounding, `fma.oob`, `clmad` and the floating-point forms after PTX 9.2 are not modelled.
//!
//! ```
//! use ptxt::eval::{Certainty, Operation};
//!
//! let divide = Operation::spelled("div.s32").expect("it is modelled");
//! assert_eq!(*divide.apply(&[-7i32 as u64, 2]), [0xffff_fffd]);
//! assert_eq!(divide.certainty(&[1, 0]), Certainty::Unspecified);
//! ```

mod arithmetic;
mod bits;
mod compare;
mod convert;
mod dialect;
mod float;
mod integer;
mod lanes;
mod number;
mod tensor_core;
#[cfg(test)]
mod tests;
mod video;

use std::ops::Deref;

use smallvec::SmallVec;

use crate::context::Type;
use crate::isa::{AddressKind, FloatKind, IntKind, IntOp, OpcodeDef, ScalarType, Semantics, Shape, mask};
pub(crate) use dialect::Dialect;
pub(crate) use float::FloatFormat;
pub(crate) use lanes::Lanes;
pub(crate) use tensor_core::{DotProduct, Factor, MatrixUnit, ProductKind};
use video::Video;

/// `lop3` with a predicate has the most inputs.
type Inputs = [u64; 5];
type Results = [u64; 2];

/// An instruction whose results depend only on its operands, decoded once to be applied many times.
///
/// Inputs and results are in the order of the operands, with the carry last. As in the hardware, the carry
/// that a subtraction takes and leaves is 1 for *no* borrow. What surrounds an operand is left to the
/// caller: `!p`, braces, and a register that is wider than the type.
#[derive(Clone, Debug)]
pub struct Operation {
    semantics: Semantics,
    video: Option<Video>,
    signature: Signature,
    whole_warp: Option<lanes::Loop>,
}

/// The types of an operation's results and inputs.
#[derive(Clone, Debug)]
struct Signature {
    results: SmallVec<[Type; 2]>,
    inputs: SmallVec<[Type; 5]>,
}

impl Signature {
    fn new(results: &[ScalarType], inputs: &[ScalarType]) -> Self {
        Self {
            results: results.iter().copied().map(Type::scalar).collect(),
            inputs: inputs.iter().copied().map(Type::scalar).collect(),
        }
    }
}

/// How much PTX promises of a result.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Certainty {
    /// Every GPU gives these bits.
    Exact,
    /// Only an error bound is promised, so a GPU may give other bits.
    Approximate,
    /// The result is a NaN, or is made from one, and its bits differ between GPUs and assemblers.
    Nan,
    /// Nothing is promised, as for an integer division by zero.
    Unspecified,
}

impl Operation {
    /// The meaning of `opcode`; `None` if it needs more than its operands, or is not modelled.
    pub fn of(opcode: &OpcodeDef) -> Option<Self> {
        let mut semantics = opcode.semantics();
        let signature = match semantics {
            Semantics::Int(op) => op.signature()?,
            Semantics::Float(op) => op.signature()?,
            Semantics::Compare(op) => op.signature()?,
            Semantics::Convert(op) => op.signature()?,
            Semantics::Choose(op) => {
                let (t, c) = (op.ty.holder(), op.c_ty.map_or(ScalarType::Pred, |ty| ty.holder()));
                Signature::new(&[t], &[t, t, c])
            }
            Semantics::Move(op) if op.lanes == 1 && op.ty.bits() <= 64 => {
                Signature::new(&[op.ty.holder()], &[op.ty.holder()])
            }
            Semantics::Address(op) if op.kind == AddressKind::Pointer => {
                let add = IntOp::new(IntKind::Add, op.ty?);
                semantics = Semantics::Int(add);
                add.signature()?
            }
            Semantics::Video(_) => Signature::new(&[ScalarType::U32], &[ScalarType::U32; 3]),
            _ => return None,
        };
        Some(
            Self { semantics, video: None, signature, whole_warp: lanes::loop_for(semantics) }
                .with_operands::<()>(&[]),
        )
    }

    /// The meaning of an opcode with its modifiers, such as `fma.rn.f32`, for `sm_20` and later.
    pub fn spelled(text: &str) -> Option<Self> {
        Self::of(&OpcodeDef::resolve(text, &[]))
    }

    /// Whether this is a video instruction, whose selectors and minus signs are part of its meaning.
    pub fn reads_selectors(&self) -> bool {
        self.video.is_some()
    }

    /// Gives a video instruction the selectors and signs of its operands, and leaves any other as it is.
    #[must_use]
    pub(crate) fn with_operands<L>(mut self, operands: &[Shape<L>]) -> Self {
        if let Semantics::Video(op) = self.semantics {
            self.video = Some(Video::new(op, operands));
        }
        self
    }

    /// The type of each result. A signed one is sign-extended into a wider register.
    ///
    /// `setp` has both `p` and `q` here, whether or not the instruction names `q`.
    pub fn result_types(&self) -> &[Type] {
        &self.signature.results
    }

    /// The type as which the input at `index` is read.
    pub(crate) fn input_type(&self, index: usize) -> Option<Type> {
        self.signature.inputs.get(index).copied()
    }

    /// Whether PTX promises only an error bound. The result here is then the exact one, rounded.
    pub(crate) fn is_approximate(&self) -> bool {
        matches!(self.semantics, Semantics::Float(op) if op.is_approximate())
    }

    /// Computes the results, each zero-extended from the width of its type.
    ///
    /// An input's bits above the width of its type are ignored; a missing input is 0.
    pub fn apply(&self, inputs: &[u64]) -> impl Deref<Target = [u64]> + use<> {
        SmallVec::from_buf_and_len(self.compute(padded(inputs), inputs.len()), self.signature.results.len())
    }

    /// How much PTX promises of the results for these inputs.
    pub fn certainty(&self, inputs: &[u64]) -> Certainty {
        let (result, inputs) = (self.apply(inputs)[0], padded(inputs));
        match self.semantics {
            _ if self.is_approximate() => Certainty::Approximate,
            Semantics::Int(op) if op.is_unspecified(inputs) => Certainty::Unspecified,
            Semantics::Float(op) if op.gave_nan(result) => Certainty::Nan,
            Semantics::Convert(op) if op.involves_nan(inputs, result) => Certainty::Nan,
            _ => Certainty::Exact,
        }
    }

    /// Only `min` and `max`, which take two inputs or three, need `input_count`.
    fn compute(&self, inputs: Inputs, input_count: usize) -> Results {
        match self.semantics {
            Semantics::Int(op) => op.apply(inputs),
            Semantics::Float(op)
                if input_count == 3 && matches!(op.kind, FloatKind::Min | FloatKind::Max) =>
            {
                op.apply(padded(&[op.apply(inputs)[0], inputs[2]]))
            }
            Semantics::Float(op) => op.apply(inputs),
            Semantics::Compare(op) => op.apply(inputs),
            Semantics::Choose(op) => op.apply(inputs),
            Semantics::Convert(op) => op.apply(inputs),
            Semantics::Move(op) => [inputs[0] & mask(op.ty.bits()), 0],
            _ => self.video.expect("no other family is modelled").apply(inputs),
        }
    }
}

fn padded(inputs: &[u64]) -> Inputs {
    std::array::from_fn(|index| inputs.get(index).copied().unwrap_or(0))
}
