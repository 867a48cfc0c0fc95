//! The instructions that several threads run together.

use super::codec::{Field, families, words};
use super::{AddressSpace, InstType, Logic, MemoryOrder, Rounding, Update};
use crate::isa::spelling::{MatrixShape, Spelling};

families! {
    /// `bar` and `barrier`.
    struct BarrierOp {
        /// Who meets, and what they do then.
        pub kind: BarrierKind,
        /// Only a cluster's barrier names one.
        pub order: Option<MemoryOrder>,
        /// Whether all threads of a warp run this very instruction, as `bar` implies for a block.
        pub is_aligned: bool = ".aligned",
        /// The type of a reduction's result.
        pub(crate) ty: Option<InstType>,
    }

    /// The lanes of a warp exchange or combine registers.
    struct WarpOp {
        /// The operation.
        pub kind: WarpKind,
        /// Whether the last operand names the lanes that take part.
        pub has_member_mask: bool = ".sync",
        /// The mode of a shuffle or a vote.
        pub mode: Option<WarpMode>,
        /// How `redux` combines.
        pub update: Option<Update>,
        pub(crate) abs: bool = ".abs",
        pub(crate) propagates_nan: bool = ".NaN",
        /// `elect` names none.
        pub ty: Option<InstType>,
    }

    /// A warp loads, stores, transposes or multiplies matrices.
    struct MatrixOp {
        pub(crate) kind: MatrixKind,
        pub(crate) sparsity: Option<Sparsity>,
        pub(crate) syncs: bool = ".sync",
        pub(crate) is_aligned: bool = ".aligned",
        pub(crate) shape: MatrixShape,
        /// Of the only matrix, or of `a`.
        pub(crate) layout: Option<Layout>,
        pub(crate) b_layout: Option<Layout>,
        pub(crate) count: Option<MatrixCount>,
        pub(crate) transposes: bool = ".trans",
        pub(crate) space: Option<AddressSpace>,
        pub(crate) widens: bool = ".b8x16",
        pub(crate) packing: Option<Packing>,
        pub(crate) input_kind: Option<MmaKind>,
        pub(crate) is_scaled: bool = ".block_scale",
        pub(crate) scale_vector: Option<ScaleVector>,
        pub(crate) rounding: Option<Rounding>,
        pub(crate) satfinite: bool = ".satfinite",
        /// Of the only matrix; or of `d`, `a`, `b` and `c`; or of `d` and `c` where the others are `.f16`.
        pub(crate) ty: Option<InstType>,
        pub(crate) second_ty: Option<InstType>,
        pub(crate) third_ty: Option<InstType>,
        pub(crate) fourth_ty: Option<InstType>,
        pub(crate) scale_ty: Option<ScaleType>,
        /// What takes the place of the product, for single bits.
        pub(crate) bit_op: Option<Logic>,
        pub(crate) counts_bits: bool = ".popc",
        pub(crate) unified: bool = ".unified",
    }
}

words! {
    /// The operation of a [`BarrierOp`]. It is for a block unless its name says otherwise.
    pub enum BarrierKind {
        WarpSync "bar.warp.sync", ClusterArrive "barrier.cluster.arrive", ClusterWait "barrier.cluster.wait",
        Sync "barrier.sync", Arrive "barrier.arrive", Count "barrier.red.popc", All "barrier.red.and",
        Any "barrier.red.or",
    }

    /// The operation of a [`WarpOp`].
    pub enum WarpKind {
        Shuffle "shfl", Vote "vote", MatchAny "match.any", MatchAll "match.all", Reduce "redux", Elect "elect",
        ActiveMask "activemask",
    }

    /// Which lane a shuffle reads, or what a vote asks.
    pub enum WarpMode {
        Up ".up", Down ".down", Butterfly ".bfly", Index ".idx", All ".all", Any ".any", Uniform ".uni",
        Ballot ".ballot",
    }

    pub(crate) enum MatrixKind {
        Load "ldmatrix", Store "stmatrix", Transpose "movmatrix", Mma "mma", WmmaLoadA "wmma.load.a",
        WmmaLoadB "wmma.load.b", WmmaLoadC "wmma.load.c", WmmaStore "wmma.store.d", Wmma "wmma.mma",
    }

    pub(crate) enum Layout { RowMajor ".row", ColumnMajor ".col", }

    pub(crate) enum MatrixCount { One ".x1", Two ".x2", Four ".x4", }

    pub(crate) enum Sparsity { Unordered ".sp", Ordered ".sp::ordered_metadata", }

    /// Sixteen elements of 6 or 4 bits, padded to 16 bytes.
    pub(crate) enum Packing { Sixes ".b6x16_p32", Fours ".b4x16_p64", }

    pub(crate) enum MmaKind {
        F16 ".kind::f16", Tf32 ".kind::tf32", I8 ".kind::i8", F8F6F4 ".kind::f8f6f4", MxF8F6F4 ".kind::mxf8f6f4",
        MxF4 ".kind::mxf4", MxF4NvF4 ".kind::mxf4nvf4",
    }

    pub(crate) enum ScaleVector {
        One ".scale_vec::1X", Two ".scale_vec::2X", Four ".scale_vec::4X", Block16 ".block16", Block32 ".block32",
    }

    pub(crate) enum ScaleType { Ue8M0 ".ue8m0", Ue4M3 ".ue4m3", }
}

impl BarrierOp {
    /// Whether it is one of a block's numbered barriers.
    pub fn is_for_block(self) -> bool {
        !matches!(self.kind, BarrierKind::WarpSync | BarrierKind::ClusterArrive | BarrierKind::ClusterWait)
    }

    /// Whether it combines a predicate of all its threads.
    pub fn reduces(self) -> bool {
        matches!(self.kind, BarrierKind::Count | BarrierKind::All | BarrierKind::Any)
    }
}

impl MatrixOp {
    /// How many lanes give an address: for `ldmatrix` and `stmatrix`, one for each row of 16 bytes.
    pub(crate) fn address_lanes(self) -> u32 {
        let rows = if (self.shape.m, self.shape.n) == (16, 16) { 16 } else { 8 };
        match self.count {
            Some(MatrixCount::One) => rows,
            Some(MatrixCount::Two) => 2 * rows,
            _ => 32,
        }
    }

    /// Whether it is `ldmatrix`, `stmatrix` or `movmatrix` of 8 rows of 16 bytes.
    pub(crate) fn is_8_by_8(self) -> bool {
        self.shape == MatrixShape { m: 8, n: 8, k: 0 }
    }
}

impl MmaKind {
    /// Whether each element takes a byte, however narrow it is.
    pub(crate) fn pads_to_bytes(self) -> bool {
        matches!(self, Self::F8F6F4 | Self::MxF8F6F4)
    }

    /// How many scale factors a row of `a` or a column of `b` has in one instruction.
    pub(crate) fn scale_count(self, vector: Option<ScaleVector>) -> usize {
        match vector {
            Some(ScaleVector::Four | ScaleVector::Block16) => 4,
            _ if self == Self::MxF8F6F4 => 1,
            _ => 2,
        }
    }
}

impl Packing {
    pub(crate) fn element_bits(self) -> u32 {
        if self == Self::Sixes { 6 } else { 4 }
    }
}

impl Field for MatrixShape {
    const DEFAULT: Self = Self { m: 0, n: 0, k: 0 };

    fn take(rest: &mut Spelling<'_>, _: &str) -> Option<Self> {
        rest.take_first(Self::parse)
    }

    fn put(self, _: &str, text: &mut String) {
        *text += &format!(".m{}n{}", self.m, self.n);
        text.extend((self.k != 0).then(|| format!("k{}", self.k)));
    }
}
