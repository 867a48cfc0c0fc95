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
#[cfg(test)]
mod tests;
mod video;

use std::ops::Deref;

use smallvec::SmallVec;

use crate::context::Type;
use crate::isa::{OpcodeDef, ScalarType, Shape, Spelling};
use arithmetic::Arithmetic;
use bits::Bits;
use compare::{Choice, Comparison};
use convert::{Conversion, Pack};
pub(crate) use dialect::Dialect;
pub(crate) use float::{FloatFormat, Rounding};
use integer::Integer;
pub(crate) use lanes::Lanes;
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
    kind: Kind,
    signature: Signature,
    whole_warp: Option<lanes::Loop>,
}

#[derive(Copy, Clone, Debug, PartialEq)]
enum Kind {
    Integer(Integer),
    Bits(Bits),
    Arithmetic(Arithmetic),
    Comparison(Comparison),
    Choice(Choice),
    Conversion(Conversion),
    Pack(Pack),
    Video(Video),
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

/// The results of an [`Operation`], each zero-extended from the width of its type.
#[derive(Copy, Clone, Debug)]
pub struct Outputs {
    values: Results,
    count: usize,
}

impl Deref for Outputs {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.values[..self.count]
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
        Self::spelled(opcode.spelling())
    }

    /// The meaning of an opcode with its modifiers, such as `fma.rn.f32`, for `sm_20` and later.
    pub fn spelled(text: &str) -> Option<Self> {
        let spelling = &Spelling::new(text);
        let (kind, signature) = (Integer::decode(spelling))
            .or_else(|| Bits::decode(spelling))
            .or_else(|| Arithmetic::decode(spelling))
            .or_else(|| Comparison::decode(spelling))
            .or_else(|| Choice::decode(spelling))
            .or_else(|| Pack::decode(spelling))
            .or_else(|| Conversion::decode(spelling))
            .or_else(|| Video::decode(spelling))?;
        // The decoders trust the table to have checked the modifiers, and a user's own rows mean nothing here.
        let is_built_in = !OpcodeDef::resolve(text, &[]).is_opaque();
        is_built_in.then(|| Self { kind, signature, whole_warp: lanes::loop_for(kind) })
    }

    /// Whether this is a video instruction, whose selectors and minus signs are part of its meaning.
    pub fn reads_selectors(&self) -> bool {
        matches!(self.kind, Kind::Video(_))
    }

    /// Gives a video instruction the selectors and signs of its operands, and leaves any other as it is.
    #[must_use]
    pub fn with_operands<L>(mut self, operands: &[Shape<L>]) -> Self {
        if let Kind::Video(video) = &mut self.kind {
            video.read_operands(operands);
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
    pub fn input_type(&self, index: usize) -> Option<Type> {
        self.signature.inputs.get(index).copied()
    }

    /// Whether PTX promises only an error bound. The result here is then the exact one, rounded.
    pub(crate) fn is_approximate(&self) -> bool {
        matches!(self.kind, Kind::Arithmetic(arithmetic) if arithmetic.is_approximate)
    }

    /// Computes the results. An input's bits above the width of its type are ignored; a missing input is 0.
    pub fn apply(&self, inputs: &[u64]) -> Outputs {
        let values = self.kind.apply(padded(inputs), inputs.len());
        Outputs { values, count: self.signature.results.len() }
    }

    /// How much PTX promises of the results for these inputs.
    pub fn certainty(&self, inputs: &[u64]) -> Certainty {
        let (result, inputs) = (self.apply(inputs)[0], padded(inputs));
        match self.kind {
            _ if self.is_approximate() => Certainty::Approximate,
            Kind::Integer(integer) if integer.is_unspecified(inputs) => Certainty::Unspecified,
            Kind::Bits(bits) if bits.is_unspecified(inputs) => Certainty::Unspecified,
            Kind::Arithmetic(arithmetic) if arithmetic.gave_nan(result) => Certainty::Nan,
            Kind::Conversion(conversion) if conversion.involves_nan(inputs, result) => Certainty::Nan,
            _ => Certainty::Exact,
        }
    }
}

impl Kind {
    /// Only `min` and `max`, which take two inputs or three, need `input_count`.
    fn apply(self, inputs: Inputs, input_count: usize) -> Results {
        match self {
            Self::Integer(integer) => integer.apply(inputs),
            Self::Bits(bits) => bits.apply(inputs),
            Self::Arithmetic(arithmetic) if input_count == 3 && arithmetic.picks_an_input() => {
                arithmetic.apply(padded(&[arithmetic.apply(inputs)[0], inputs[2]]))
            }
            Self::Arithmetic(arithmetic) => arithmetic.apply(inputs),
            Self::Comparison(comparison) => comparison.apply(inputs),
            Self::Choice(choice) => choice.apply(inputs),
            Self::Conversion(conversion) => conversion.apply(inputs),
            Self::Pack(pack) => pack.apply(inputs),
            Self::Video(video) => video.apply(inputs),
        }
    }
}

fn padded(inputs: &[u64]) -> Inputs {
    std::array::from_fn(|index| inputs.get(index).copied().unwrap_or(0))
}

/// The value that goes with the first of the words that the spelling has.
fn pick<T: Copy>(spelling: &Spelling, choices: &[(&str, T)]) -> Option<T> {
    choices.iter().find(|(word, _)| spelling.has(word)).map(|&(_, value)| value)
}
