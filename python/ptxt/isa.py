# Written by python/generate_isa.py from src/isa/semantics. Do not edit.
"""What instructions mean, whatever the order of their modifiers: the classes of `Node.semantics`, for `match`.

To change an instruction, give `dataclasses.replace` of one to `Node.set_opcode`. Types are PTX's names without the dot.
"""

from dataclasses import dataclass
from enum import Enum

from ptxt._native import decode as decode  # noqa: PLC0414 - it is exported
from ptxt._semantics import Semantics as Semantics  # noqa: PLC0414 - it is exported


class AccessKind(Enum):
    """The operation of an `AccessOp`."""

    LOAD = "ld"
    LOAD_UNIFORM = "ldu"
    STORE = "st"
    ATOMIC = "atom"
    REDUCE = "red"


class AddressKind(Enum):
    """The operation of an `AddressOp`. Only the IR has `ptr`: see the pass `lower-pointers`."""

    FROM_GENERIC = "cvta.to"
    TO_GENERIC = "cvta"
    IS_IN_SPACE = "isspacep"
    POINTER = "ptr"


class AddressSpace(Enum):
    """A state space as an instruction names it."""

    CONST = ".const"
    GLOBAL = ".global"
    LOCAL = ".local"
    PARAM = ".param"
    ENTRY_PARAM = ".param::entry"
    FUNC_PARAM = ".param::func"
    SHARED = ".shared"
    CLUSTER_SHARED = ".shared::cluster"


class BarrierKind(Enum):
    """The operation of a `BarrierOp`. It is for a block unless its name says otherwise."""

    WARP_SYNC = "bar.warp.sync"
    CLUSTER_ARRIVE = "barrier.cluster.arrive"
    CLUSTER_WAIT = "barrier.cluster.wait"
    SYNC = "barrier.sync"
    ARRIVE = "barrier.arrive"
    COUNT = "barrier.red.popc"
    ALL = "barrier.red.and"
    ANY = "barrier.red.or"


class CacheOperator(Enum):
    """PTX ISA, "Cache Operators"."""

    ALL_LEVELS = ".ca"
    GLOBAL_LEVEL = ".cg"
    STREAMING = ".cs"
    LAST_USE = ".lu"
    REFETCH = ".cv"
    WRITE_BACK = ".wb"
    WRITE_THROUGH = ".wt"


class CompareKind(Enum):
    """The operation of a `CompareOp`."""

    SETP = "setp"
    SET = "set"
    TESTP = "testp"


class Condition(Enum):
    """A comparison, or for `testp` a class of floats. Those that end in `u` also hold of a NaN."""

    EQ = ".eq"
    NE = ".ne"
    LT = ".lt"
    LE = ".le"
    GT = ".gt"
    GE = ".ge"
    EQU = ".equ"
    NEU = ".neu"
    LTU = ".ltu"
    LEU = ".leu"
    GTU = ".gtu"
    GEU = ".geu"
    ORDERED = ".num"
    UNORDERED = ".nan"
    FINITE = ".finite"
    INFINITE = ".infinite"
    NUMBER = ".number"
    NOT_A_NUMBER = ".notanumber"
    NORMAL = ".normal"
    SUBNORMAL = ".subnormal"


class Eviction(Enum):
    """PTX ISA, "Cache Eviction Priority Hints"."""

    NORMAL = "::evict_normal"
    UNCHANGED = "::evict_unchanged"
    FIRST = "::evict_first"
    LAST = "::evict_last"
    NO_ALLOCATE = "::no_allocate"


class FloatKind(Enum):
    """The operation of a `FloatOp`."""

    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    FMA = "fma"
    MAD = "mad"
    DIV = "div"
    RCP = "rcp"
    SQRT = "sqrt"
    RSQRT = "rsqrt"
    SIN = "sin"
    COS = "cos"
    LG2 = "lg2"
    EX2 = "ex2"
    TANH = "tanh"
    ABS = "abs"
    NEG = "neg"
    COPY_SIGN = "copysign"
    MIN = "min"
    MAX = "max"


class IntKind(Enum):
    """The operation of an `IntOp`. Those that end in `c` read the carry."""

    ADD = "add"
    ADDC = "addc"
    SUB = "sub"
    SUBC = "subc"
    MUL = "mul"
    MAD = "mad"
    MADC = "madc"
    MUL24 = "mul24"
    MAD24 = "mad24"
    SAD = "sad"
    DIV = "div"
    REM = "rem"
    ABS = "abs"
    NEG = "neg"
    MIN = "min"
    MAX = "max"
    DP4A = "dp4a"
    DP2A = "dp2a"
    AND = "and"
    OR = "or"
    XOR = "xor"
    NOT = "not"
    CNOT = "cnot"
    LOP3 = "lop3"
    SHL = "shl"
    SHR = "shr"
    FUNNEL_LEFT = "shf.l"
    FUNNEL_RIGHT = "shf.r"
    POPC = "popc"
    CLZ = "clz"
    BFIND = "bfind"
    FNS = "fns"
    BREV = "brev"
    BFE = "bfe"
    BFI = "bfi"
    SZEXT = "szext"
    BMSK = "bmsk"
    PRMT = "prmt"


class Logic(Enum):
    """How two predicates are combined."""

    AND = ".and"
    OR = ".or"
    XOR = ".xor"


class MemoryOrder(Enum):
    """How an access is ordered with others (PTX ISA, "Memory Consistency Model")."""

    VOLATILE = ".volatile"
    RELAXED = ".relaxed"
    ACQUIRE = ".acquire"
    RELEASE = ".release"
    ACQ_REL = ".acq_rel"


class OtherKind(Enum):
    """What kind of instruction a `Other` is, by the first words of its spelling."""

    ALLOCA = "alloca"
    STACK_SAVE = "stacksave"
    STACK_RESTORE = "stackrestore"
    FILL = "st.bulk"
    PREFETCH = "prefetch"
    BULK_PRIORITY = "applypriority.async"
    APPLY_PRIORITY = "applypriority"
    DISCARD = "discard"
    CREATE_POLICY = "createpolicy"
    BULK_PREFETCH = "cp.async.bulk.prefetch"
    COMMIT_BULK = "cp.async.bulk.commit_group"
    WAIT_FOR_BULK_READS = "cp.async.bulk.wait_group.read"
    WAIT_FOR_BULK = "cp.async.bulk.wait_group"
    BULK_REDUCE = "cp.reduce"
    """The forms that a `BulkOp` has no fields for."""
    BULK_COPY = "cp.async.bulk"
    """Likewise."""
    COMMIT_COPIES = "cp.async.commit_group"
    WAIT_FOR_COPIES = "cp.async.wait_group"
    COPY_TENSOR_MAP = "tensormap.cp_fenceproxy"
    WGMMA_FENCE = "wgmma.fence"
    COMMIT_WGMMA = "wgmma.commit_group"
    WAIT_FOR_WGMMA = "wgmma.wait_group"
    WAIT_FOR_TENSOR_LOADS = "tcgen05.wait::ld"
    WAIT_FOR_TENSOR_STORES = "tcgen05.wait::st"
    TENSOR_FENCE = "tcgen05.fence::before_thread_sync"
    TENSOR_MMA = "tcgen05.mma"
    """The forms that a `TensorMmaOp` has no fields for."""
    MAP_TO_BLOCK = "mapa"
    BLOCK_OF_ADDRESS = "getctarank"
    CANCEL_FOR_CLUSTER = "clusterlaunchcontrol.try_cancel.multicast::cluster::all"
    CANCEL = "clusterlaunchcontrol.try_cancel"
    IS_CANCELED = "clusterlaunchcontrol.is_canceled"
    CANCELED_BLOCK = "clusterlaunchcontrol.get_first_ctaid"
    CANCELED_X = "clusterlaunchcontrol.get_first_ctaid::x"
    CANCELED_Y = "clusterlaunchcontrol.get_first_ctaid::y"
    CANCELED_Z = "clusterlaunchcontrol.get_first_ctaid::z"
    IS_TEXTURE = "istypep.texref"
    IS_SAMPLER = "istypep.samplerref"
    IS_SURFACE = "istypep.surfref"
    FABRIC_WAIT = "fabric.wait"
    SET_MAX_REGISTERS = "setmaxnreg"
    GRID_DEPENDENCY = "griddepcontrol"
    SLEEP = "nanosleep"
    BREAKPOINT = "brkpt"
    PERFORMANCE_EVENT = "pmevent"
    UNLISTED = ""
    """Any other, and all that users register."""


class Part(Enum):
    """A part of a product."""

    LO = ".lo"
    HI = ".hi"
    WIDE = ".wide"


class Rounding(Enum):
    """Which neighbour stands for a value that a format lacks. `Nearest` breaks ties to even."""

    NEAREST = ".rn"
    NEAREST_AWAY = ".rna"
    ZERO = ".rz"
    DOWN = ".rm"
    UP = ".rp"


class Scope(Enum):
    """The threads that can observe an ordering."""

    CTA = ".cta"
    CLUSTER = ".cluster"
    GPU = ".gpu"
    SYSTEM = ".sys"


class Update(Enum):
    """How an atomic or a reduction combines two values."""

    AND = ".and"
    OR = ".or"
    XOR = ".xor"
    ADD = ".add"
    MIN = ".min"
    MAX = ".max"
    INCREMENT = ".inc"
    DECREMENT = ".dec"
    EXCHANGE = ".exch"
    COMPARE_AND_SWAP = ".cas"


class WarpKind(Enum):
    """The operation of a `WarpOp`."""

    SHUFFLE = "shfl"
    VOTE = "vote"
    MATCH_ANY = "match.any"
    MATCH_ALL = "match.all"
    REDUCE = "redux"
    ELECT = "elect"
    ACTIVE_MASK = "activemask"


class WarpMode(Enum):
    """Which lane a shuffle reads, or what a vote asks."""

    UP = ".up"
    DOWN = ".down"
    BUTTERFLY = ".bfly"
    INDEX = ".idx"
    ALL = ".all"
    ANY = ".any"
    UNIFORM = ".uni"
    BALLOT = ".ballot"


@dataclass(frozen=True, eq=False, kw_only=True)
class AccessOp(Semantics):
    """A load, a store or an atomic at one address."""

    __match_args__ = ("kind",)
    kind: AccessKind
    """What it does there."""
    mmio: bool
    """Spelt `.mmio`."""
    order: MemoryOrder | None
    """`None` if it is weak; an atomic is then relaxed."""
    scope: Scope | None
    """The threads that `order` holds for."""
    space: AddressSpace | None
    """`None` for a generic address."""
    update: Update | None
    """What an atomic or a reduction does to memory."""
    cache: CacheOperator | None
    """The cache operator."""
    non_coherent: bool
    """Whether it goes through the cache for memory that the kernel does not write."""
    l1_eviction: Eviction | None
    """Spelt `.L1*`."""
    l2_eviction: Eviction | None
    """Spelt `.L2*`."""
    has_cache_policy: bool
    """Whether a last operand is a cache policy."""
    prefetch_bytes: int | None
    """How much more to bring into L2."""
    lanes: int
    """Spelt `.v`."""
    type: str
    """The type of each lane."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MoveOp(Semantics):
    """`mov`. Its operands say whether it also packs or unpacks a vector."""

    lanes: int
    """Spelt `.v`."""
    type: str
    """The type of each lane."""


@dataclass(frozen=True, eq=False, kw_only=True)
class IntOp(Semantics):
    """Arithmetic, logic and bit manipulation on integers and predicates."""

    __match_args__ = ("kind",)
    kind: IntKind
    """The operation."""
    part: Part | None
    """Which part of a product is kept; for `dp2a`, which half of `b` is read."""
    writes_carry: bool
    """Spelt `.cc`."""
    saturates: bool
    """Spelt `.sat`."""
    relu: bool
    """Spelt `.relu`."""
    type: str
    """The type of the sources."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatOp(Semantics):
    """Floating-point arithmetic."""

    __match_args__ = ("kind",)
    kind: FloatKind
    """The operation."""
    rounding: Rounding | None
    """Without one, ptxas may fuse a `mul` with an `add`."""
    approx: bool
    """Spelt `.approx`."""
    full: bool
    """An approximate division that covers the full range."""
    ftz: bool
    """Spelt `.ftz`."""
    saturates: bool
    """Spelt `.sat`."""
    relu: bool
    """Spelt `.relu`."""
    propagates_nan: bool
    """Spelt `.NaN`."""
    type: str
    """The type of the result."""
    narrow_type: str | None
    """In mixed precision, the type of all sources but the last."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CompareOp(Semantics):
    """`setp`, `set` and `testp`."""

    __match_args__ = ("kind",)
    kind: CompareKind
    """What it gives."""
    condition: Condition
    """What it tests."""
    combine: Logic | None
    """How the outcome is combined with a third, predicate operand."""
    ftz: bool
    """Spelt `.ftz`."""
    type: str
    """The type of the sources; for `set`, that of the result."""
    source_type: str | None
    """The type of the sources of `set`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ChooseOp(Semantics):
    """`selp` and `slct`: `a` if `c` holds, or else `b`."""

    by_sign: bool
    """Whether `c` is a number, which holds unless it is negative."""
    ftz: bool
    """Spelt `.ftz`."""
    type: str
    """The type of `a` and `b`."""
    c_type: str | None
    """The type of `c`, if it is a number."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvertOp(Semantics):
    """`cvt` and `cvt.pack`."""

    packs: bool
    """Whether it narrows two integers into one register."""
    rounding: Rounding | None
    """How a value that `to` lacks is rounded."""
    integer_rounding: Rounding | None
    """How a float is rounded to a whole number."""
    ftz: bool
    """Spelt `.ftz`."""
    saturates: bool
    """Spelt `.sat`."""
    relu: bool
    """Spelt `.relu`."""
    satfinite: bool
    """Spelt `.satfinite`."""
    to: str
    """The type of the result."""
    from_: str
    """The type of the sources."""


@dataclass(frozen=True, eq=False, kw_only=True)
class AddressOp(Semantics):
    """Converts, tests or displaces an address, and leaves memory alone."""

    __match_args__ = ("kind",)
    kind: AddressKind
    """The operation."""
    space: AddressSpace
    """The space that is not the generic one."""
    type: str | None
    """The type of the address; `isspacep` names none."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BarrierOp(Semantics):
    """`bar` and `barrier`."""

    __match_args__ = ("kind",)
    kind: BarrierKind
    """Who meets, and what they do then."""
    order: MemoryOrder | None
    """Only a cluster's barrier names one."""
    is_aligned: bool
    """Whether all threads of a warp run this very instruction, as `bar` implies for a block."""


@dataclass(frozen=True, eq=False, kw_only=True)
class WarpOp(Semantics):
    """The lanes of a warp exchange or combine registers."""

    __match_args__ = ("kind",)
    kind: WarpKind
    """The operation."""
    has_member_mask: bool
    """Whether the last operand names the lanes that take part."""
    mode: WarpMode | None
    """The mode of a shuffle or a vote."""
    update: Update | None
    """How `redux` combines."""
    type: str | None
    """`elect` names none."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyOp(Semantics):
    """`cp.async`, which copies from its second address to its first. The size is its third operand."""

    cache: CacheOperator
    """The cache operator."""
    to: AddressSpace
    """The space of the destination."""
    from_: AddressSpace
    """The space of the source."""
    has_cache_policy: bool
    """Whether a last operand is a cache policy."""
    prefetch_bytes: int | None
    """How much more to bring into L2."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MbarrierOp(Semantics):
    """An operation on an `mbarrier` object."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MatrixOp(Semantics):
    """A warp loads, stores, transposes or multiplies matrices."""


@dataclass(frozen=True, eq=False, kw_only=True)
class VideoOp(Semantics):
    """Arithmetic on the bytes and half-words that selectors pick."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FenceOp(Semantics):
    """`fence` and `membar`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BulkOp(Semantics):
    """A bulk copy or reduction, of a range of bytes or of a box of a tensor (TMA)."""

    dimensions: int | None
    """The rank of the tensor; `None` for a range of bytes."""
    to: AddressSpace
    """The space of the destination."""
    from_: AddressSpace
    """The space of the source."""
    signals: bool
    """Whether an `mbarrier` tracks it, and not a bulk group."""
    has_cache_policy: bool
    """Whether an operand is a cache policy."""
    update: Update | None
    """How a reduction combines."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TensorMapOp(Semantics):
    """`tensormap.replace`, which sets one field of a tensor map."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RemoteOp(Semantics):
    """An access that another block or GPU carries out: `st.async`, `red.async` and `multimem`."""

    signals: bool
    """Whether an `mbarrier` tracks it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class WgmmaOp(Semantics):
    """`wgmma.mma_async`: four warps multiply matrices."""

    is_sparse: bool
    """Spelt `.sp`."""
    d: str
    """The type of the accumulators."""
    a: str
    """The type of the left factor."""
    b: str
    """The type of the right factor."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TensorMemoryOp(Semantics):
    """A `tcgen05` instruction that manages tensor memory, or moves data to or from it."""

    cta_group: int | None
    """How many blocks take part."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TensorMmaOp(Semantics):
    """`tcgen05.mma`, whose shape and types are in a descriptor."""

    is_sparse: bool
    """Spelt `.sp`."""
    cta_group: int
    """How many blocks take part."""
    is_scaled: bool
    """Spelt `.block_scale`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TextureOp(Semantics):
    """Samples or queries a texture, or accesses or queries a surface."""

    type: str
    """The type of each lane."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Other(Semantics):
    """Known by its operands, its effects and its kind."""

    __match_args__ = ("kind",)
    kind: OtherKind


@dataclass(frozen=True, eq=False, kw_only=True)
class Opaque(Semantics):
    """Not in the table of instructions, so it may do anything."""
