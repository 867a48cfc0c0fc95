//! The instructions whose results depend only on their operands.

use super::codec::{families, words};
use super::{InstType, Update};
use crate::isa::Comparison;

families! {
    /// Arithmetic, logic and bit manipulation on integers and predicates.
    struct IntOp(kind: IntKind, ty: InstType) {
        /// The operation.
        pub kind: IntKind,
        /// Which part of a product is kept; for `dp2a`, which half of `b` is read.
        pub part: Option<Part>,
        /// A variant of a bit operation.
        pub(crate) mode: Option<BitMode>,
        /// How `lop3` makes its predicate.
        pub(crate) combine: Option<Logic>,
        pub writes_carry: bool = ".cc",
        pub saturates: bool = ".sat",
        pub relu: bool = ".relu",
        /// The type of the sources.
        pub ty: InstType,
        /// The type of `b` in a dot product.
        pub(crate) b_ty: Option<InstType>,
    }

    /// Floating-point arithmetic.
    struct FloatOp(kind: FloatKind, ty: InstType) {
        /// The operation.
        pub kind: FloatKind,
        /// Without one, ptxas may fuse a `mul` with an `add`.
        pub rounding: Option<Rounding>,
        pub approx: bool = ".approx",
        /// An approximate division that covers the full range.
        pub full: bool = ".full",
        pub ftz: bool = ".ftz",
        pub saturates: bool = ".sat",
        pub relu: bool = ".relu",
        pub propagates_nan: bool = ".NaN",
        pub(crate) xorsign: bool = ".xorsign",
        pub(crate) abs: bool = ".abs",
        /// The type of the result.
        pub ty: InstType,
        /// In mixed precision, the type of all sources but the last.
        pub narrow_ty: Option<InstType>,
    }

    /// `setp`, `set` and `testp`.
    struct CompareOp(kind: CompareKind, condition: Condition, ty: InstType) {
        /// What it gives.
        pub kind: CompareKind,
        /// What it tests.
        pub condition: Condition,
        /// How the outcome is combined with a third, predicate operand.
        pub combine: Option<Logic>,
        pub ftz: bool = ".ftz",
        /// The type of the sources; for `set`, that of the result.
        pub ty: InstType,
        /// The type of the sources of `set`.
        pub source_ty: Option<InstType>,
    }

    /// `selp` and `slct`: `a` if `c` holds, or else `b`.
    struct ChooseOp(ty: InstType) {
        /// Whether `c` is a number, which holds unless it is negative.
        pub by_sign: bool = "slct|selp",
        pub ftz: bool = ".ftz",
        /// The type of `a` and `b`.
        pub ty: InstType,
        /// The type of `c`, if it is a number.
        pub c_ty: Option<InstType>,
    }

    /// `cvt` and `cvt.pack`.
    struct ConvertOp(to: InstType, from: InstType) {
        /// Whether it narrows two integers into one register.
        pub packs: bool = "cvt.pack|cvt",
        /// How a value that `to` lacks is rounded.
        pub rounding: Option<Rounding>,
        /// How a float is rounded to a whole number.
        pub integer_rounding: Option<Rounding> = "*i",
        pub ftz: bool = ".ftz",
        pub saturates: bool = ".sat",
        pub relu: bool = ".relu",
        pub satfinite: bool = ".satfinite",
        /// Whether a last operand holds a factor for each element.
        pub(crate) is_scaled: bool = ".scaled::n2::ue8m0",
        /// The type of the result.
        pub to: InstType,
        /// The type of the sources.
        pub from: InstType,
        /// The type of the operand that `cvt.pack` fills up from.
        pub(crate) c_ty: Option<InstType>,
    }

    /// `mov`. Its operands say whether it also packs or unpacks a vector.
    struct MoveOp(ty: InstType) "mov" {
        pub lanes: u8 = ".v",
        /// The type of each lane.
        pub ty: InstType,
    }

    /// Arithmetic on the bytes and half-words that selectors pick.
    struct VideoOp {
        pub(crate) kind: VideoKind,
        /// How many elements a register holds.
        pub(crate) count: u8,
        /// Of `d`, `a` and `b`; for `vset`, of `a` and `b`.
        pub(crate) first_ty: InstType,
        pub(crate) second_ty: InstType,
        pub(crate) third_ty: Option<InstType>,
        pub(crate) condition: Option<Condition>,
        pub(crate) plus_one: bool = ".po",
        pub(crate) saturates: bool = ".sat",
        pub(crate) mode: Option<BitMode>,
        pub(crate) shifts_by_7: bool = ".shr7",
        pub(crate) shifts_by_15: bool = ".shr15",
        /// What combines the result with `c`.
        pub(crate) secondary: Option<Update>,
    }
}

words! {
    /// The operation of an [`IntOp`]. Those that end in `c` read the carry.
    pub enum IntKind {
        Add "add", Addc "addc", Sub "sub", Subc "subc", Mul "mul", Mad "mad", Madc "madc", Mul24 "mul24",
        Mad24 "mad24", Sad "sad", Div "div", Rem "rem", Abs "abs", Neg "neg", Min "min", Max "max", Dp4a "dp4a",
        Dp2a "dp2a", And "and", Or "or", Xor "xor", Not "not", Cnot "cnot", Lop3 "lop3", Shl "shl", Shr "shr",
        FunnelLeft "shf.l", FunnelRight "shf.r", Popc "popc", Clz "clz", Bfind "bfind", Fns "fns", Brev "brev",
        Bfe "bfe", Bfi "bfi", Szext "szext", Bmsk "bmsk", Prmt "prmt",
    }

    /// A part of a product.
    pub enum Part { Lo ".lo", Hi ".hi", Wide ".wide", }

    /// What becomes of a count of bits beyond 32, what `bfind` gives, or the pattern of `prmt`.
    pub(crate) enum BitMode {
        Clamp ".clamp", Wrap ".wrap", ShiftAmount ".shiftamt",
        F4e ".f4e", B4e ".b4e", Rc8 ".rc8", Ecl ".ecl", Ecr ".ecr", Rc16 ".rc16",
    }

    /// How two predicates are combined.
    pub enum Logic { And ".and", Or ".or", Xor ".xor", }

    /// The operation of a [`FloatOp`].
    pub enum FloatKind {
        Add "add", Sub "sub", Mul "mul", Fma "fma", Mad "mad", Div "div", Rcp "rcp", Sqrt "sqrt", Rsqrt "rsqrt",
        Sin "sin", Cos "cos", Lg2 "lg2", Ex2 "ex2", Tanh "tanh", Abs "abs", Neg "neg", CopySign "copysign",
        Min "min", Max "max",
    }

    /// Which neighbour stands for a value that a format lacks. `Nearest` breaks ties to even.
    pub enum Rounding { Nearest ".rn", NearestAway ".rna", Zero ".rz", Down ".rm", Up ".rp", }

    /// The operation of a [`CompareOp`].
    pub enum CompareKind { Setp "setp", Set "set", Testp "testp", }

    /// A comparison, or for `testp` a class of floats. Those that end in `u` also hold of a NaN.
    pub enum Condition {
        Eq ".eq", Ne ".ne", Lt ".lt" | ".lo", Le ".le" | ".ls", Gt ".gt" | ".hi", Ge ".ge" | ".hs",
        Equ ".equ", Neu ".neu", Ltu ".ltu", Leu ".leu", Gtu ".gtu", Geu ".geu", Ordered ".num", Unordered ".nan",
        Finite ".finite", Infinite ".infinite", Number ".number", NotANumber ".notanumber", Normal ".normal",
        Subnormal ".subnormal",
    }

    pub(crate) enum VideoKind {
        Add "vadd", Sub "vsub", Average "vavrg", Distance "vabsdiff", Min "vmin", Max "vmax", Shl "vshl",
        Shr "vshr", Set "vset", Mad "vmad",
    }
}

impl FloatOp {
    /// Whether PTX promises only an error bound. That includes the forms of PTX 1, which name no precision.
    #[inline(always)]
    pub fn is_approximate(self) -> bool {
        use FloatKind::*;
        self.rounding.is_none() && !matches!(self.kind, Add | Sub | Mul | Abs | Neg | CopySign | Min | Max)
    }
}

impl Condition {
    /// Whether a comparison holds. A class never does.
    #[inline(always)]
    pub(crate) fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        use Condition::*;
        let (less, equal, greater) = (a < b, a == b, a > b);
        match self {
            Eq => equal,
            Ne => less | greater,
            Lt => less,
            Le => less | equal,
            Gt => greater,
            Ge => greater | equal,
            Equ => !(less | greater),
            Neu => !equal,
            Ltu => !(greater | equal),
            Leu => !greater,
            Gtu => !(less | equal),
            Geu => !less,
            Ordered => less | equal | greater,
            Unordered => !(less | equal | greater),
            Finite | Infinite | Number | NotANumber | Normal | Subnormal => false,
        }
    }

    /// The same test as a comparison of integers, if it is one.
    pub fn comparison(self) -> Option<Comparison> {
        use Comparison::*;
        [Eq, Ne, Lt, Le, Gt, Ge].into_iter().find(|&comparison| Self::from(comparison) == self)
    }
}

impl From<Comparison> for Condition {
    fn from(comparison: Comparison) -> Self {
        match comparison {
            Comparison::Eq => Self::Eq,
            Comparison::Ne => Self::Ne,
            Comparison::Lt => Self::Lt,
            Comparison::Le => Self::Le,
            Comparison::Gt => Self::Gt,
            Comparison::Ge => Self::Ge,
        }
    }
}
