//! Special registers (PTX ISA, "Special Registers").

use super::requirement::{Requirement, ptx};
use super::{RegType, ScalarType};

const FIXED: bool = false;
/// A clock, a counter, or something that changes when the thread is moved.
const VOLATILE: bool = true;

macro_rules! special_registers {
    (
        $($variant:ident $name:literal $ty:ident $lanes:literal $stability:ident $requirement:expr,)*
        ; $($series:ident($number:ident) $prefix:literal [$($each:literal)*] $suffix:literal
            $series_ty:ident $series_stability:ident $series_requirement:expr,)*
    ) => {
        /// A predefined, read-only register.
        #[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum SpecialReg {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
            $(
                #[doc = concat!("`", $prefix, "N", $suffix, "`. [`SpecialReg::from_name`] makes those that exist.")]
                #[non_exhaustive]
                $series(u8),
            )*
        }

        impl SpecialReg {
            /// The register spelt `name`, with its `%` and without a lane.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    $($(concat!($prefix, $each, $suffix) => Some(Self::$series($each)),)*)*
                    _ => None,
                }
            }

            /// Every special register.
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$variant,)* $($(Self::$series($each),)*)*].into_iter()
            }

            /// The spelling, with its `%`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    $(Self::$series($number) => [$(concat!($prefix, $each, $suffix)),*][usize::from($number)],)*
                }
            }

            /// The type that the manual declares it with.
            pub fn ty(self) -> RegType {
                match self {
                    $(Self::$variant => RegType::vector(ScalarType::$ty, $lanes),)*
                    $(Self::$series(_) => ScalarType::$series_ty.into(),)*
                }
            }

            /// Whether two reads by one thread may differ.
            pub fn is_volatile(self) -> bool {
                match self { $(Self::$variant => $stability,)* $(Self::$series(_) => $series_stability,)* }
            }

            pub(super) fn requirement(self) -> Requirement {
                match self { $(Self::$variant => $requirement,)* $(Self::$series($number) => $series_requirement,)* }
            }
        }
    };
}

special_registers! {
    Tid "%tid" U32 4 FIXED ptx(1, 0),
    NTid "%ntid" U32 4 FIXED ptx(1, 0),
    LaneId "%laneid" U32 1 FIXED ptx(1, 3),
    WarpId "%warpid" U32 1 VOLATILE ptx(1, 3),
    NWarpId "%nwarpid" U32 1 FIXED ptx(2, 0).sm(20),
    CtaId "%ctaid" U32 4 FIXED ptx(1, 0),
    NCtaId "%nctaid" U32 4 FIXED ptx(1, 0),
    SmId "%smid" U32 1 VOLATILE ptx(1, 3),
    NSmId "%nsmid" U32 1 FIXED ptx(2, 0).sm(20),
    GridId "%gridid" U64 1 FIXED ptx(1, 0),
    IsExplicitCluster "%is_explicit_cluster" Pred 1 FIXED ptx(7, 8).sm(90),
    ClusterId "%clusterid" U32 4 FIXED ptx(7, 8).sm(90),
    NClusterId "%nclusterid" U32 4 FIXED ptx(7, 8).sm(90),
    ClusterCtaId "%cluster_ctaid" U32 4 FIXED ptx(7, 8).sm(90),
    ClusterNCtaId "%cluster_nctaid" U32 4 FIXED ptx(7, 8).sm(90),
    ClusterCtaRank "%cluster_ctarank" U32 1 FIXED ptx(7, 8).sm(90),
    ClusterNCtaRank "%cluster_nctarank" U32 1 FIXED ptx(7, 8).sm(90),
    LaneMaskEq "%lanemask_eq" U32 1 FIXED ptx(2, 0).sm(20),
    LaneMaskLe "%lanemask_le" U32 1 FIXED ptx(2, 0).sm(20),
    LaneMaskLt "%lanemask_lt" U32 1 FIXED ptx(2, 0).sm(20),
    LaneMaskGe "%lanemask_ge" U32 1 FIXED ptx(2, 0).sm(20),
    LaneMaskGt "%lanemask_gt" U32 1 FIXED ptx(2, 0).sm(20),
    Clock "%clock" U32 1 VOLATILE ptx(1, 0),
    ClockHi "%clock_hi" U32 1 VOLATILE ptx(5, 0).sm(20),
    Clock64 "%clock64" U64 1 VOLATILE ptx(2, 0).sm(20),
    GlobalTimer "%globaltimer" U64 1 VOLATILE ptx(3, 1).sm(30),
    GlobalTimerLo "%globaltimer_lo" U32 1 VOLATILE ptx(3, 1).sm(30),
    GlobalTimerHi "%globaltimer_hi" U32 1 VOLATILE ptx(3, 1).sm(30),
    ReservedSmemOffsetBegin "%reserved_smem_offset_begin" B32 1 FIXED ptx(7, 6).sm(80),
    ReservedSmemOffsetEnd "%reserved_smem_offset_end" B32 1 FIXED ptx(7, 6).sm(80),
    ReservedSmemOffsetCap "%reserved_smem_offset_cap" B32 1 FIXED ptx(7, 6).sm(80),
    ReservedSmemOffset0 "%reserved_smem_offset_0" B32 1 FIXED ptx(7, 6).sm(80),
    ReservedSmemOffset1 "%reserved_smem_offset_1" B32 1 FIXED ptx(7, 6).sm(80),
    TotalSmemSize "%total_smem_size" U32 1 FIXED ptx(4, 1).sm(20),
    AggrSmemSize "%aggr_smem_size" U32 1 FIXED ptx(8, 1).sm(90),
    DynamicSmemSize "%dynamic_smem_size" U32 1 FIXED ptx(4, 1).sm(20),
    CurrentGraphExec "%current_graph_exec" U64 1 FIXED ptx(8, 0).sm(50),
    PerCtaMemoryOffset "%perctamemoryoffset" U64 1 FIXED ptx(9, 4).sm(80),
    PerCtaMemorySize "%perctamemorysize" U32 1 FIXED ptx(9, 4).sm(80),
    LocalityDomainId "%locality_domain_id" U32 1 VOLATILE ptx(9, 5).sm(100),
    LocalityDomainSupplementalSm "%locality_domain_supplemental_sm" U32 1 VOLATILE ptx(9, 5).sm(100),
    ;
    Pm(number) "%pm" [0 1 2 3 4 5 6 7] "" U32 VOLATILE if number < 4 { ptx(1, 3) } else { ptx(3, 0).sm(20) },
    PmWide(_number) "%pm" [0 1 2 3 4 5 6 7] "_64" U64 VOLATILE ptx(4, 0).sm(50),
    EnvReg(_number) "%envreg" [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31] ""
        B32 FIXED ptx(2, 1),
}

impl SpecialReg {
    /// Whether old versions declared it with fewer bits, so that a narrower `mov` still reads it.
    pub(super) fn was_narrower(self) -> bool {
        matches!(self, Self::Tid | Self::NTid | Self::CtaId | Self::NCtaId | Self::GridId)
    }
}
