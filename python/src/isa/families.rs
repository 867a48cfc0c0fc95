// Written by python/generate_isa.py from src/isa/semantics. Do not edit.

enums! {
    AccessKind { Load "LOAD", LoadUniform "LOAD_UNIFORM", Store "STORE", Atomic "ATOMIC", Reduce "REDUCE", }
    AddressKind { FromGeneric "FROM_GENERIC", ToGeneric "TO_GENERIC", IsInSpace "IS_IN_SPACE", Pointer "POINTER", }
    AddressSpace { Const "CONST", Global "GLOBAL", Local "LOCAL", Param "PARAM", EntryParam "ENTRY_PARAM", FuncParam "FUNC_PARAM", Shared "SHARED", ClusterShared "CLUSTER_SHARED", }
    BarrierKind { WarpSync "WARP_SYNC", ClusterArrive "CLUSTER_ARRIVE", ClusterWait "CLUSTER_WAIT", Sync "SYNC", Arrive "ARRIVE", Count "COUNT", All "ALL", Any "ANY", }
    CacheOperator { AllLevels "ALL_LEVELS", GlobalLevel "GLOBAL_LEVEL", Streaming "STREAMING", LastUse "LAST_USE", Refetch "REFETCH", WriteBack "WRITE_BACK", WriteThrough "WRITE_THROUGH", }
    CompareKind { Setp "SETP", Set "SET", Testp "TESTP", }
    Condition { Eq "EQ", Ne "NE", Lt "LT", Le "LE", Gt "GT", Ge "GE", Equ "EQU", Neu "NEU", Ltu "LTU", Leu "LEU", Gtu "GTU", Geu "GEU", Ordered "ORDERED", Unordered "UNORDERED", Finite "FINITE", Infinite "INFINITE", Number "NUMBER", NotANumber "NOT_A_NUMBER", Normal "NORMAL", Subnormal "SUBNORMAL", }
    Eviction { Normal "NORMAL", Unchanged "UNCHANGED", First "FIRST", Last "LAST", NoAllocate "NO_ALLOCATE", }
    FloatKind { Add "ADD", Sub "SUB", Mul "MUL", Fma "FMA", Mad "MAD", Div "DIV", Rcp "RCP", Sqrt "SQRT", Rsqrt "RSQRT", Sin "SIN", Cos "COS", Lg2 "LG2", Ex2 "EX2", Tanh "TANH", Abs "ABS", Neg "NEG", CopySign "COPY_SIGN", Min "MIN", Max "MAX", }
    IntKind { Add "ADD", Addc "ADDC", Sub "SUB", Subc "SUBC", Mul "MUL", Mad "MAD", Madc "MADC", Mul24 "MUL24", Mad24 "MAD24", Sad "SAD", Div "DIV", Rem "REM", Abs "ABS", Neg "NEG", Min "MIN", Max "MAX", Dp4a "DP4A", Dp2a "DP2A", And "AND", Or "OR", Xor "XOR", Not "NOT", Cnot "CNOT", Lop3 "LOP3", Shl "SHL", Shr "SHR", FunnelLeft "FUNNEL_LEFT", FunnelRight "FUNNEL_RIGHT", Popc "POPC", Clz "CLZ", Bfind "BFIND", Fns "FNS", Brev "BREV", Bfe "BFE", Bfi "BFI", Szext "SZEXT", Bmsk "BMSK", Prmt "PRMT", }
    Logic { And "AND", Or "OR", Xor "XOR", }
    MemoryOrder { Volatile "VOLATILE", Relaxed "RELAXED", Acquire "ACQUIRE", Release "RELEASE", AcqRel "ACQ_REL", }
    OtherKind { Alloca "ALLOCA", StackSave "STACK_SAVE", StackRestore "STACK_RESTORE", Fill "FILL", Prefetch "PREFETCH", BulkPriority "BULK_PRIORITY", ApplyPriority "APPLY_PRIORITY", Discard "DISCARD", CreatePolicy "CREATE_POLICY", BulkPrefetch "BULK_PREFETCH", CommitBulk "COMMIT_BULK", WaitForBulkReads "WAIT_FOR_BULK_READS", WaitForBulk "WAIT_FOR_BULK", BulkReduce "BULK_REDUCE", BulkCopy "BULK_COPY", CommitCopies "COMMIT_COPIES", WaitForCopies "WAIT_FOR_COPIES", CopyTensorMap "COPY_TENSOR_MAP", WgmmaFence "WGMMA_FENCE", CommitWgmma "COMMIT_WGMMA", WaitForWgmma "WAIT_FOR_WGMMA", WaitForTensorLoads "WAIT_FOR_TENSOR_LOADS", WaitForTensorStores "WAIT_FOR_TENSOR_STORES", TensorFence "TENSOR_FENCE", TensorMma "TENSOR_MMA", MapToBlock "MAP_TO_BLOCK", BlockOfAddress "BLOCK_OF_ADDRESS", CancelForCluster "CANCEL_FOR_CLUSTER", Cancel "CANCEL", IsCanceled "IS_CANCELED", CanceledBlock "CANCELED_BLOCK", CanceledX "CANCELED_X", CanceledY "CANCELED_Y", CanceledZ "CANCELED_Z", IsTexture "IS_TEXTURE", IsSampler "IS_SAMPLER", IsSurface "IS_SURFACE", FabricWait "FABRIC_WAIT", SetMaxRegisters "SET_MAX_REGISTERS", GridDependency "GRID_DEPENDENCY", Sleep "SLEEP", Breakpoint "BREAKPOINT", PerformanceEvent "PERFORMANCE_EVENT", Unlisted "UNLISTED", }
    Part { Lo "LO", Hi "HI", Wide "WIDE", }
    Rounding { Nearest "NEAREST", NearestAway "NEAREST_AWAY", Zero "ZERO", Down "DOWN", Up "UP", }
    Scope { Cta "CTA", Cluster "CLUSTER", Gpu "GPU", System "SYSTEM", }
    Update { And "AND", Or "OR", Xor "XOR", Add "ADD", Min "MIN", Max "MAX", Increment "INCREMENT", Decrement "DECREMENT", Exchange "EXCHANGE", CompareAndSwap "COMPARE_AND_SWAP", }
    WarpKind { Shuffle "SHUFFLE", Vote "VOTE", MatchAny "MATCH_ANY", MatchAll "MATCH_ALL", Reduce "REDUCE", Elect "ELECT", ActiveMask "ACTIVE_MASK", }
    WarpMode { Up "UP", Down "DOWN", Butterfly "BUTTERFLY", Index "INDEX", All "ALL", Any "ANY", Uniform "UNIFORM", Ballot "BALLOT", }
}

families! {
    Access(AccessOp) { kind "kind", mmio "mmio", order "order", scope "scope", space "space", update "update", cache "cache", non_coherent "non_coherent", l1_eviction "l1_eviction", l2_eviction "l2_eviction", has_cache_policy "has_cache_policy", prefetch_bytes "prefetch_bytes", lanes "lanes", ty "type", }
    Move(MoveOp) { lanes "lanes", ty "type", }
    Int(IntOp) { kind "kind", part "part", writes_carry "writes_carry", saturates "saturates", relu "relu", ty "type", }
    Float(FloatOp) { kind "kind", rounding "rounding", approx "approx", full "full", ftz "ftz", saturates "saturates", relu "relu", propagates_nan "propagates_nan", ty "type", narrow_ty "narrow_type", }
    Compare(CompareOp) { kind "kind", condition "condition", combine "combine", ftz "ftz", ty "type", source_ty "source_type", }
    Choose(ChooseOp) { by_sign "by_sign", ftz "ftz", ty "type", c_ty "c_type", }
    Convert(ConvertOp) { packs "packs", rounding "rounding", integer_rounding "integer_rounding", ftz "ftz", saturates "saturates", relu "relu", satfinite "satfinite", to "to", from "from_", }
    Address(AddressOp) { kind "kind", space "space", ty "type", }
    Barrier(BarrierOp) { kind "kind", order "order", is_aligned "is_aligned", }
    Warp(WarpOp) { kind "kind", has_member_mask "has_member_mask", mode "mode", update "update", ty "type", }
    Copy(CopyOp) { cache "cache", to "to", from "from_", has_cache_policy "has_cache_policy", prefetch_bytes "prefetch_bytes", }
    Mbarrier(MbarrierOp) { }
    Matrix(MatrixOp) { }
    Video(VideoOp) { }
    Fence(FenceOp) { }
    Bulk(BulkOp) { dimensions "dimensions", to "to", from "from_", signals "signals", has_cache_policy "has_cache_policy", update "update", }
    TensorMap(TensorMapOp) { }
    Remote(RemoteOp) { signals "signals", }
    Wgmma(WgmmaOp) { is_sparse "is_sparse", d "d", a "a", b "b", }
    TensorMemory(TensorMemoryOp) { cta_group "cta_group", }
    TensorMma(TensorMmaOp) { is_sparse "is_sparse", cta_group "cta_group", is_scaled "is_scaled", }
    Texture(TextureOp) { ty "type", }
}
