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

    /// A warp loads, stores, transposes or multiplies dense matrices.
    struct MatrixOp {
        pub(crate) kind: MatrixKind,
        pub(crate) syncs: bool = ".sync",
        pub(crate) is_aligned: bool = ".aligned",
        pub(crate) shape: MatrixShape,
        /// Of the only matrix, or of `a`.
        pub(crate) layout: Option<Layout>,
        pub(crate) b_layout: Option<Layout>,
        pub(crate) count: Option<MatrixCount>,
        pub(crate) transposes: bool = ".trans",
        pub(crate) space: Option<AddressSpace>,
        pub(crate) rounding: Option<Rounding>,
        pub(crate) satfinite: bool = ".satfinite",
        /// Of the only matrix; or of `d`, `a`, `b` and `c`; or of `d` and `c` where the others are `.f16`.
        pub(crate) ty: InstType,
        pub(crate) second_ty: Option<InstType>,
        pub(crate) third_ty: Option<InstType>,
        pub(crate) fourth_ty: Option<InstType>,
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
    /// How many lanes give an address: for `ldmatrix` and `stmatrix` of 8 by 8, one for each row.
    pub(crate) fn address_lanes(self) -> u32 {
        match self.count {
            Some(MatrixCount::One) => 8,
            Some(MatrixCount::Two) => 16,
            _ => 32,
        }
    }

    /// Whether it is `ldmatrix`, `stmatrix` or `movmatrix` of 8 rows of 16 bytes.
    pub(crate) fn is_8_by_8(self) -> bool {
        self.shape == MatrixShape { m: 8, n: 8, k: 0 }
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
