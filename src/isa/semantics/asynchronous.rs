//! The instructions that hand work to another unit: bulk copies, remote stores, `wgmma` and `tcgen05`.

use super::codec::{families, words};
use super::collective::{MmaKind, Packing, ScaleVector};
use super::{AccessKind, AccessOp, AddressSpace, InstType, Logic, MemoryOrder, Scope, Update};
use crate::isa::spelling::MatrixShape;

families! {
    /// A bulk copy or reduction, of a range of bytes or of a box of a tensor (TMA).
    struct BulkOp {
        pub(crate) kind: BulkKind,
        /// The rank of the tensor; `None` for a range of bytes.
        pub dimensions: Option<u16> = ".*d",
        pub(crate) order: Option<MemoryOrder>,
        pub(crate) scope: Option<Scope>,
        /// The space of the destination.
        pub to: AddressSpace,
        /// The space of the source.
        pub from: AddressSpace,
        pub(crate) mode: Option<TensorMode>,
        /// Whether an `mbarrier` tracks it, and not a bulk group.
        pub signals: bool = ".mbarrier::complete_tx::bytes|.bulk_group",
        pub(crate) multicast: Option<Multicast>,
        pub(crate) cta_group: Option<u16> = ".cta_group::*",
        /// Whether an operand is a cache policy.
        pub has_cache_policy: bool = ".L2::cache_hint",
        pub(crate) masks_bytes: bool = ".cp_mask",
        pub(crate) ignores_ends: bool = ".ignore_oob",
        /// How a reduction combines.
        pub update: Option<Update>,
        pub(crate) noftz: bool = ".noftz",
        pub(crate) ty: Option<InstType>,
        pub(crate) overrides_address: bool = ".override::global_address",
        pub(crate) overrides_extents: Option<ExtentOverride>,
    }

    /// `tensormap.replace`, which sets one field of a tensor map.
    struct TensorMapOp "tensormap.replace.tile" {
        pub(crate) field: MapField,
        pub(crate) space: Option<AddressSpace>,
        pub(crate) is_whole_map: bool = ".b1024",
        pub(crate) ty: InstType,
    }

    /// An access that another block or GPU carries out: `st.async`, `red.async` and `multimem`.
    struct RemoteOp {
        pub(crate) kind: RemoteKind,
        pub(crate) mmio: bool = ".mmio",
        pub(crate) order: Option<MemoryOrder>,
        pub(crate) scope: Option<Scope>,
        pub(crate) space: Option<AddressSpace>,
        /// Whether an `mbarrier` tracks it.
        pub signals: bool = ".mbarrier::complete_tx::bytes",
        pub(crate) update: Option<Update>,
        pub(crate) accumulator_bits: Option<u16> = ".acc::f*",
        pub(crate) lanes: u8 = ".v",
        pub(crate) ty: InstType,
        pub(crate) unified: bool = ".unified",
    }

    /// `wgmma.mma_async`: four warps multiply matrices.
    struct WgmmaOp "wgmma.mma_async" {
        pub is_sparse: bool = ".sp",
        pub(crate) syncs: bool = ".sync",
        pub(crate) is_aligned: bool = ".aligned",
        pub(crate) shape: MatrixShape,
        pub(crate) satfinite: bool = ".satfinite",
        /// The type of the accumulators.
        pub d: InstType,
        /// The type of the left factor.
        pub a: InstType,
        /// The type of the right factor.
        pub b: InstType,
        pub(crate) bit_op: Option<Logic>,
        pub(crate) counts_bits: bool = ".popc",
    }

    /// A `tcgen05` instruction that manages tensor memory, or moves data to or from it.
    struct TensorMemoryOp {
        pub(crate) kind: TensorMemoryKind,
        pub(crate) is_exclusive: bool = ".exclusive",
        /// How many blocks take part.
        pub cta_group: Option<u16> = ".cta_group::*",
        pub(crate) syncs: bool = ".sync",
        pub(crate) is_aligned: bool = ".aligned",
        pub(crate) shape: Option<TensorShape>,
        pub(crate) repeats: Option<u16> = ".x*",
        pub(crate) packs: bool = ".pack::16b",
        pub(crate) unpacks: bool = ".unpack::16b",
        pub(crate) broadcast: Option<Broadcast>,
        pub(crate) widens: bool = ".b8x16",
        pub(crate) packing: Option<Packing>,
        pub(crate) shifts_down: bool = ".down",
        pub(crate) arrives: bool = ".mbarrier::arrive::one",
        pub(crate) awaits_only_a: bool = ".sync_restrict::shared::read::mma::a",
        pub(crate) space: Option<AddressSpace>,
        pub(crate) multicast: Option<Multicast>,
        pub(crate) update: Option<Update>,
        pub(crate) abs: bool = ".abs",
        pub(crate) propagates_nan: bool = ".NaN",
        pub(crate) ty: Option<InstType>,
    }

    /// `tcgen05.mma`, whose shape and types are in a descriptor.
    struct TensorMmaOp "tcgen05.mma" {
        pub(crate) is_weight_stationary: bool = ".ws",
        pub is_sparse: bool = ".sp",
        /// How many blocks take part.
        pub cta_group: u16 = ".cta_group::*",
        pub(crate) kind: MmaKind,
        pub is_scaled: bool = ".block_scale",
        pub(crate) scale_vector: Option<ScaleVector>,
        pub(crate) shifts_a: bool = ".ashift",
        pub(crate) collects_a: Option<Collector> = ".collector::a*",
        pub(crate) collects_b: Option<Collector> = ".collector::b*",
        pub(crate) collects_b0: Option<Collector> = ".collector::b0*",
        pub(crate) collects_b1: Option<Collector> = ".collector::b1*",
        pub(crate) collects_b2: Option<Collector> = ".collector::b2*",
        pub(crate) collects_b3: Option<Collector> = ".collector::b3*",
    }
}

words! {
    pub(crate) enum BulkKind {
        ReduceTensor "cp.reduce.async.bulk.tensor", Reduce "cp.reduce.async.bulk", CopyTensor "cp.async.bulk.tensor",
        Copy "cp.async.bulk", MultimemReduce "multimem.cp.reduce.async.bulk", MultimemCopy "multimem.cp.async.bulk",
    }

    pub(crate) enum TensorMode {
        Tile ".tile", Gather ".tile::gather4", Scatter ".tile::scatter4", Im2col ".im2col",
        Im2colWithoutOffsets ".im2col_no_offs",
    }

    pub(crate) enum Multicast {
        Short ".multicast::cluster" | ".multicast::cluster::16b", Long ".multicast::cluster::32b",
    }

    pub(crate) enum ExtentOverride { Size ".override::global_dim", SizesAndStrides ".override::global_dim_stride", }

    pub(crate) enum MapField {
        Address ".global_address", Rank ".rank", Box ".box_dim", Size ".global_dim", Stride ".global_stride",
        ElementStride ".element_stride", Element ".elemtype", Interleave ".interleave_layout",
        Swizzle ".swizzle_mode", Atomicity ".swizzle_atomicity", Fill ".fill_mode",
    }

    pub(crate) enum RemoteKind {
        Store "st.async", Reduce "red.async", MultimemLoad "multimem.ld_reduce",
        MultimemStoreAsync "multimem.st.async", MultimemStore "multimem.st",
        MultimemReduceAsync "multimem.red.async", MultimemReduce "multimem.red",
    }

    pub(crate) enum TensorMemoryKind {
        Allocate "tcgen05.alloc", Deallocate "tcgen05.dealloc", Relinquish "tcgen05.relinquish_alloc_permit",
        LoadAndReduce "tcgen05.ld.red", Load "tcgen05.ld", Store "tcgen05.st", Copy "tcgen05.cp",
        Shift "tcgen05.shift", Commit "tcgen05.commit",
    }

    /// Lanes by bits.
    pub(crate) enum TensorShape {
        L32x32 ".32x32b", L16x64 ".16x64b", L16x128 ".16x128b", L16x256 ".16x256b", L16x32Twice ".16x32bx2",
        L128x256 ".128x256b", L4x256 ".4x256b", L128x128 ".128x128b", L64x128 ".64x128b", L32x128 ".32x128b",
    }

    pub(crate) enum Broadcast { Alternate ".warpx2::02_13", Adjacent ".warpx2::01_23", All ".warpx4", }

    pub(crate) enum Collector { Fill "::fill", Use "::use", LastUse "::lastuse", Discard "::discard", }
}

impl RemoteOp {
    pub(crate) fn is_multimem(self) -> bool {
        !matches!(self.kind, RemoteKind::Store | RemoteKind::Reduce)
    }

    /// What it does to each place that its address names.
    pub(crate) fn access(self) -> AccessOp {
        let (kind, update) = match (self.kind, self.update) {
            (RemoteKind::MultimemLoad, _) => (AccessKind::Load, None),
            (_, None) => (AccessKind::Store, None),
            (_, update) => (AccessKind::Reduce, update),
        };
        let Self { order, scope, lanes, .. } = self;
        AccessOp { order, scope, update, lanes, ..AccessOp::new(kind, self.space, self.ty) }
    }
}
