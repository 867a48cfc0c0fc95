//! Special registers (PTX ISA, "Special Registers").

use super::requirement::{Requirement, ptx};
use super::{RegType, ScalarType};

/// Whether a register keeps its value while a thread runs.
enum Stability {
    Fixed,
    /// A clock, a counter, or something that changes when the thread is moved.
    Volatile,
}

macro_rules! special_registers {
    ($($variant:ident $name:literal $ty:ident $lanes:literal $stability:ident $requirement:expr,)*) => {
        /// A predefined, read-only register.
        #[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum SpecialReg {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl SpecialReg {
            /// The register spelt `name`, with its `%` and without a lane.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Every special register.
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$variant),*].into_iter()
            }

            /// The spelling, with its `%`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The type that the manual declares it with.
            pub fn ty(self) -> RegType {
                match self { $(Self::$variant => RegType::vector(ScalarType::$ty, $lanes),)* }
            }

            /// Whether two reads by one thread may differ.
            pub fn is_volatile(self) -> bool {
                matches!(match self { $(Self::$variant => Stability::$stability,)* }, Stability::Volatile)
            }

            pub(super) fn requirement(self) -> Requirement {
                match self { $(Self::$variant => $requirement,)* }
            }
        }
    };
}

special_registers! {
    Tid "%tid" U32 4 Fixed ptx(1, 0),
    NTid "%ntid" U32 4 Fixed ptx(1, 0),
    LaneId "%laneid" U32 1 Fixed ptx(1, 3),
    WarpId "%warpid" U32 1 Volatile ptx(1, 3),
    NWarpId "%nwarpid" U32 1 Fixed ptx(2, 0).sm(20),
    CtaId "%ctaid" U32 4 Fixed ptx(1, 0),
    NCtaId "%nctaid" U32 4 Fixed ptx(1, 0),
    SmId "%smid" U32 1 Volatile ptx(1, 3),
    NSmId "%nsmid" U32 1 Fixed ptx(2, 0).sm(20),
    GridId "%gridid" U64 1 Fixed ptx(1, 0),
    IsExplicitCluster "%is_explicit_cluster" Pred 1 Fixed ptx(7, 8).sm(90),
    ClusterId "%clusterid" U32 4 Fixed ptx(7, 8).sm(90),
    NClusterId "%nclusterid" U32 4 Fixed ptx(7, 8).sm(90),
    ClusterCtaId "%cluster_ctaid" U32 4 Fixed ptx(7, 8).sm(90),
    ClusterNCtaId "%cluster_nctaid" U32 4 Fixed ptx(7, 8).sm(90),
    ClusterCtaRank "%cluster_ctarank" U32 1 Fixed ptx(7, 8).sm(90),
    ClusterNCtaRank "%cluster_nctarank" U32 1 Fixed ptx(7, 8).sm(90),
    LaneMaskEq "%lanemask_eq" U32 1 Fixed ptx(2, 0).sm(20),
    LaneMaskLe "%lanemask_le" U32 1 Fixed ptx(2, 0).sm(20),
    LaneMaskLt "%lanemask_lt" U32 1 Fixed ptx(2, 0).sm(20),
    LaneMaskGe "%lanemask_ge" U32 1 Fixed ptx(2, 0).sm(20),
    LaneMaskGt "%lanemask_gt" U32 1 Fixed ptx(2, 0).sm(20),
    Clock "%clock" U32 1 Volatile ptx(1, 0),
    ClockHi "%clock_hi" U32 1 Volatile ptx(5, 0).sm(20),
    Clock64 "%clock64" U64 1 Volatile ptx(2, 0).sm(20),
    Pm0 "%pm0" U32 1 Volatile ptx(1, 3),
    Pm1 "%pm1" U32 1 Volatile ptx(1, 3),
    Pm2 "%pm2" U32 1 Volatile ptx(1, 3),
    Pm3 "%pm3" U32 1 Volatile ptx(1, 3),
    Pm4 "%pm4" U32 1 Volatile ptx(3, 0).sm(20),
    Pm5 "%pm5" U32 1 Volatile ptx(3, 0).sm(20),
    Pm6 "%pm6" U32 1 Volatile ptx(3, 0).sm(20),
    Pm7 "%pm7" U32 1 Volatile ptx(3, 0).sm(20),
    Pm0Wide "%pm0_64" U64 1 Volatile ptx(4, 0).sm(50),
    Pm1Wide "%pm1_64" U64 1 Volatile ptx(4, 0).sm(50),
    Pm2Wide "%pm2_64" U64 1 Volatile ptx(4, 0).sm(50),
    Pm3Wide "%pm3_64" U64 1 Volatile ptx(4, 0).sm(50),
    Pm4Wide "%pm4_64" U64 1 Volatile ptx(4, 0).sm(50),
    Pm5Wide "%pm5_64" U64 1 Volatile ptx(4, 0).sm(50),
    Pm6Wide "%pm6_64" U64 1 Volatile ptx(4, 0).sm(50),
    Pm7Wide "%pm7_64" U64 1 Volatile ptx(4, 0).sm(50),
    EnvReg0 "%envreg0" B32 1 Fixed ptx(2, 1),
    EnvReg1 "%envreg1" B32 1 Fixed ptx(2, 1),
    EnvReg2 "%envreg2" B32 1 Fixed ptx(2, 1),
    EnvReg3 "%envreg3" B32 1 Fixed ptx(2, 1),
    EnvReg4 "%envreg4" B32 1 Fixed ptx(2, 1),
    EnvReg5 "%envreg5" B32 1 Fixed ptx(2, 1),
    EnvReg6 "%envreg6" B32 1 Fixed ptx(2, 1),
    EnvReg7 "%envreg7" B32 1 Fixed ptx(2, 1),
    EnvReg8 "%envreg8" B32 1 Fixed ptx(2, 1),
    EnvReg9 "%envreg9" B32 1 Fixed ptx(2, 1),
    EnvReg10 "%envreg10" B32 1 Fixed ptx(2, 1),
    EnvReg11 "%envreg11" B32 1 Fixed ptx(2, 1),
    EnvReg12 "%envreg12" B32 1 Fixed ptx(2, 1),
    EnvReg13 "%envreg13" B32 1 Fixed ptx(2, 1),
    EnvReg14 "%envreg14" B32 1 Fixed ptx(2, 1),
    EnvReg15 "%envreg15" B32 1 Fixed ptx(2, 1),
    EnvReg16 "%envreg16" B32 1 Fixed ptx(2, 1),
    EnvReg17 "%envreg17" B32 1 Fixed ptx(2, 1),
    EnvReg18 "%envreg18" B32 1 Fixed ptx(2, 1),
    EnvReg19 "%envreg19" B32 1 Fixed ptx(2, 1),
    EnvReg20 "%envreg20" B32 1 Fixed ptx(2, 1),
    EnvReg21 "%envreg21" B32 1 Fixed ptx(2, 1),
    EnvReg22 "%envreg22" B32 1 Fixed ptx(2, 1),
    EnvReg23 "%envreg23" B32 1 Fixed ptx(2, 1),
    EnvReg24 "%envreg24" B32 1 Fixed ptx(2, 1),
    EnvReg25 "%envreg25" B32 1 Fixed ptx(2, 1),
    EnvReg26 "%envreg26" B32 1 Fixed ptx(2, 1),
    EnvReg27 "%envreg27" B32 1 Fixed ptx(2, 1),
    EnvReg28 "%envreg28" B32 1 Fixed ptx(2, 1),
    EnvReg29 "%envreg29" B32 1 Fixed ptx(2, 1),
    EnvReg30 "%envreg30" B32 1 Fixed ptx(2, 1),
    EnvReg31 "%envreg31" B32 1 Fixed ptx(2, 1),
    GlobalTimer "%globaltimer" U64 1 Volatile ptx(3, 1).sm(30),
    GlobalTimerLo "%globaltimer_lo" U32 1 Volatile ptx(3, 1).sm(30),
    GlobalTimerHi "%globaltimer_hi" U32 1 Volatile ptx(3, 1).sm(30),
    ReservedSmemOffsetBegin "%reserved_smem_offset_begin" B32 1 Fixed ptx(7, 6).sm(80),
    ReservedSmemOffsetEnd "%reserved_smem_offset_end" B32 1 Fixed ptx(7, 6).sm(80),
    ReservedSmemOffsetCap "%reserved_smem_offset_cap" B32 1 Fixed ptx(7, 6).sm(80),
    ReservedSmemOffset0 "%reserved_smem_offset_0" B32 1 Fixed ptx(7, 6).sm(80),
    ReservedSmemOffset1 "%reserved_smem_offset_1" B32 1 Fixed ptx(7, 6).sm(80),
    TotalSmemSize "%total_smem_size" U32 1 Fixed ptx(4, 1).sm(20),
    AggrSmemSize "%aggr_smem_size" U32 1 Fixed ptx(8, 1).sm(90),
    DynamicSmemSize "%dynamic_smem_size" U32 1 Fixed ptx(4, 1).sm(20),
    CurrentGraphExec "%current_graph_exec" U64 1 Fixed ptx(8, 0).sm(50),
    PerCtaMemoryOffset "%perctamemoryoffset" U64 1 Fixed ptx(9, 4).sm(80),
    PerCtaMemorySize "%perctamemorysize" U32 1 Fixed ptx(9, 4).sm(80),
    LocalityDomainId "%locality_domain_id" U32 1 Volatile ptx(9, 5).sm(100),
    LocalityDomainSupplementalSm "%locality_domain_supplemental_sm" U32 1 Volatile ptx(9, 5).sm(100),
}

impl SpecialReg {
    /// Whether old versions declared it with fewer bits, so that a narrower `mov` still reads it.
    pub(super) fn was_narrower(self) -> bool {
        matches!(self, Self::Tid | Self::NTid | Self::CtaId | Self::NCtaId | Self::GridId)
    }
}
