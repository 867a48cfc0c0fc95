//! The instructions that take an address.

use super::InstType;
use super::codec::{families, words};
use crate::isa::StateSpace;

families! {
    /// A load, a store or an atomic at one address.
    struct AccessOp(kind: AccessKind, space: Option<AddressSpace>, ty: InstType) {
        /// What it does there.
        pub kind: AccessKind,
        pub mmio: bool = ".mmio",
        /// `None` if it is weak; an atomic is then relaxed.
        pub order: Option<MemoryOrder>,
        /// The threads that `order` holds for.
        pub scope: Option<Scope>,
        /// `None` for a generic address.
        pub space: Option<AddressSpace>,
        /// What an atomic or a reduction does to memory.
        pub update: Option<Update>,
        pub(crate) noftz: bool = ".noftz",
        /// The cache operator.
        pub cache: Option<CacheOperator>,
        /// Whether it goes through the cache for memory that the kernel does not write.
        pub non_coherent: bool = ".nc",
        pub(crate) readonly_proxy: bool = ".proxy::readonly",
        pub l1_eviction: Option<Eviction> = ".L1*",
        pub l2_eviction: Option<Eviction> = ".L2*",
        /// Whether a last operand is a cache policy.
        pub has_cache_policy: bool = ".L2::cache_hint",
        /// How much more to bring into L2.
        pub prefetch_bytes: Option<u16> = ".L2::*B",
        pub lanes: u8 = ".v",
        /// The type of each lane.
        pub ty: InstType,
        pub(crate) unified: bool = ".unified",
    }

    /// Converts, tests or displaces an address, and leaves memory alone.
    struct AddressOp(kind: AddressKind, space: AddressSpace, ty: Option<InstType>) {
        /// The operation.
        pub kind: AddressKind,
        /// The space that is not the generic one.
        pub space: AddressSpace,
        /// The type of the address; `isspacep` names none.
        pub ty: Option<InstType>,
    }

    /// `cp.async`, which copies from its second address to its first. The size is its third operand.
    struct CopyOp "cp.async" {
        /// The cache operator.
        pub cache: CacheOperator,
        /// The space of the destination.
        pub to: AddressSpace,
        /// The space of the source.
        pub from: AddressSpace,
        /// Whether a last operand is a cache policy.
        pub has_cache_policy: bool = ".L2::cache_hint",
        /// How much more to bring into L2.
        pub prefetch_bytes: Option<u16> = ".L2::*B",
    }

    /// `fence` and `membar`.
    struct FenceOp {
        pub(crate) kind: FenceKind,
        /// The other proxy, if it orders accesses across proxies.
        pub(crate) proxy: Option<Proxy>,
        pub(crate) aliases: bool = ".alias",
        pub(crate) restriction: Option<FenceRestriction>,
        pub(crate) order: Option<FenceOrder>,
        pub(crate) scope: Option<Scope>,
        /// How `membar` spells the scope `.gpu`.
        pub(crate) is_global_level: bool = ".gl",
        pub(crate) space: Option<AddressSpace>,
    }

    /// An operation on an `mbarrier` object.
    struct MbarrierOp {
        pub(crate) kind: MbarrierKind,
        /// Whether an arrival first raises the count of expected transactions.
        pub(crate) expects: bool = ".expect_tx",
        pub(crate) by_parity: bool = ".parity",
        pub(crate) no_complete: bool = ".noComplete",
        pub(crate) no_increment: bool = ".noinc",
        pub(crate) layout: Option<MbarrierLayout>,
        pub(crate) phase: Option<MbarrierPhase>,
        pub(crate) order: Option<MemoryOrder>,
        pub(crate) scope: Option<Scope>,
        pub(crate) space: Option<AddressSpace>,
        pub(crate) multicasts: bool = ".multicast::cluster::32b",
        pub(crate) ty: InstType,
    }
}

words! {
    /// The operation of an [`AccessOp`].
    pub enum AccessKind { Load "ld", LoadUniform "ldu", Store "st", Atomic "atom", Reduce "red", }

    /// A state space as an instruction names it.
    pub enum AddressSpace {
        Const ".const", Global ".global", Local ".local", Param ".param", EntryParam ".param::entry",
        FuncParam ".param::func", Shared ".shared" | ".shared::cta", ClusterShared ".shared::cluster",
    }

    /// How an access is ordered with others (PTX ISA, "Memory Consistency Model").
    pub enum MemoryOrder {
        Volatile ".volatile", Relaxed ".relaxed", Acquire ".acquire", Release ".release", AcqRel ".acq_rel",
    }

    /// The threads that can observe an ordering.
    pub enum Scope { Cta ".cta", Cluster ".cluster", Gpu ".gpu", System ".sys", }

    /// How an atomic or a reduction combines two values.
    pub enum Update {
        And ".and", Or ".or", Xor ".xor", Add ".add", Min ".min", Max ".max", Increment ".inc", Decrement ".dec",
        Exchange ".exch", CompareAndSwap ".cas",
    }

    /// PTX ISA, "Cache Operators".
    pub enum CacheOperator {
        AllLevels ".ca", GlobalLevel ".cg", Streaming ".cs", LastUse ".lu", Refetch ".cv", WriteBack ".wb",
        WriteThrough ".wt",
    }

    /// PTX ISA, "Cache Eviction Priority Hints".
    pub enum Eviction {
        Normal "::evict_normal", Unchanged "::evict_unchanged", First "::evict_first", Last "::evict_last",
        NoAllocate "::no_allocate",
    }

    /// The operation of an [`AddressOp`]. Only the IR has `ptr`: see the pass `lower-pointers`.
    pub enum AddressKind { FromGeneric "cvta.to", ToGeneric "cvta", IsInSpace "isspacep", Pointer "ptr", }

    pub(crate) enum MbarrierKind {
        Init "mbarrier.init", Invalidate "mbarrier.inval", Arrive "mbarrier.arrive",
        ArriveAndDrop "mbarrier.arrive_drop", Expect "mbarrier.expect_tx", Complete "mbarrier.complete_tx",
        TestWait "mbarrier.test_wait", TryWait "mbarrier.try_wait", PendingCount "mbarrier.pending_count",
        CheckLayout "mbarrier.check_layout", ArriveAfterCopies "cp.async.mbarrier.arrive",
    }

    pub(crate) enum MbarrierLayout { Plain ".layout::v0", Reporting ".layout::v1", }

    pub(crate) enum MbarrierPhase { Primary ".phase_type::primary", Conditional ".phase_type::conditional", }

    pub(crate) enum FenceKind { Proxy "fence.proxy", Thread "fence", OldProxy "membar.proxy", OldThread "membar", }

    pub(crate) enum FenceOrder { Sequential ".sc", AcqRel ".acq_rel", Acquire ".acquire", Release ".release", }

    pub(crate) enum Proxy {
        Async ".async", AsyncFromGeneric ".async::generic", TensorMap ".tensormap::generic",
        GenericFromFabric ".generic::fabric", FabricFromGeneric ".fabric::generic", Fabric ".fabric::fabric",
    }

    pub(crate) enum FenceRestriction {
        MbarrierInit ".mbarrier_init", Shared ".sync_restrict::shared::cta", Reads ".sync_restrict::read",
        ClusterShared ".sync_restrict::shared::cluster", ClusterReads ".sync_restrict::shared::cluster::read",
    }
}

impl AccessOp {
    /// How many bytes it touches.
    pub fn size_bytes(self) -> u32 {
        self.ty.bits() / 8 * u32::from(self.lanes)
    }

    /// Whether it is `ld` or `ldu`.
    pub fn is_load(self) -> bool {
        matches!(self.kind, AccessKind::Load | AccessKind::LoadUniform)
    }
}

impl FenceOp {
    /// The threads that it orders accesses for; `None` if it only orders proxies.
    pub fn thread_scope(self) -> Option<Scope> {
        let orders_threads = matches!(self.kind, FenceKind::Thread | FenceKind::OldThread) && !self.aliases;
        orders_threads.then(|| self.scope.unwrap_or(Scope::Gpu))
    }
}

impl AddressSpace {
    /// The one that names `space`; `None` for those that have no addresses.
    pub fn of(space: StateSpace) -> Option<Self> {
        [Self::Const, Self::Global, Self::Local, Self::Param, Self::Shared]
            .into_iter()
            .find(|named| named.state_space() == space)
    }

    /// The state space that it is, or is a view of.
    pub fn state_space(self) -> StateSpace {
        match self {
            Self::Const => StateSpace::Const,
            Self::Global => StateSpace::Global,
            Self::Local => StateSpace::Local,
            Self::Param | Self::EntryParam | Self::FuncParam => StateSpace::Param,
            Self::Shared | Self::ClusterShared => StateSpace::Shared,
        }
    }
}
