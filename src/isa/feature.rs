//! What a version or a target may lack, besides instructions, special registers and the directives of functions.
//!
//! The rows follow ptxas, which takes some of these a version or two before the manual has them.

use super::requirement::{Requirement, ptx};
use super::table::TRACING;
use super::{Arch, ElementType, Linkage, Pragma, ScalarType, SymbolAttribute, Version};
use crate::Diagnostic;

/// A part of PTX that came after its first version.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Feature {
    B128,
    F16x2,
    Weak,
    Common,
    Managed,
    Unified,
    Alias,
    UnsizedParam,
    LargeParams,
    GenericInitializer,
    KernelInitializer,
    MaskInitializer,
    JumpTable,
    UsedBytesMask,
    SmemSpilling,
    Frequency,
    MmaThroughput,
    FileTimestamp,
    InlinedLoc,
    IntermediateLoc,
    IntermediateSource,
    MetadataDomain,
    SectionOffset,
    SectionLabel,
    SectionDifference,
    SectionNegative,
}

impl Feature {
    /// How many bytes of parameters a kernel may have without [`Feature::LargeParams`].
    pub const SMALL_PARAM_BYTES: u64 = 4352;

    fn row(self) -> (&'static str, Requirement) {
        match self {
            Self::B128 => ("`.b128`", ptx(8, 3).sm(70)),
            Self::F16x2 => ("`.f16x2`", ptx(4, 2).sm(53)),
            Self::Weak => ("`.weak`", ptx(3, 1)),
            Self::Common => ("`.common`", ptx(5, 0)),
            Self::Managed => ("`.managed`", ptx(4, 0).sm(30)),
            Self::Unified => ("`.unified`", ptx(8, 0).sm(90)),
            Self::Alias => ("`.alias`", ptx(6, 3).sm(30)),
            Self::UnsizedParam => ("a parameter without a size", ptx(6, 0).sm(30)),
            Self::LargeParams => ("a kernel with over 4352 bytes of parameters", ptx(8, 1).sm(70)),
            Self::GenericInitializer => ("`generic()` in an initialiser", ptx(3, 1)),
            Self::KernelInitializer => ("a kernel in an initialiser", ptx(3, 1).sm(35)),
            Self::MaskInitializer => ("a mask in an initialiser", ptx(7, 1)),
            Self::JumpTable => ("`.branchtargets`", ptx(6, 0).sm(30)),
            Self::UsedBytesMask => ("the pragma `used_bytes_mask`", ptx(8, 3).sm(50)),
            Self::SmemSpilling => ("the pragma `enable_smem_spilling`", ptx(8, 7).sm(75)),
            Self::Frequency => ("the pragma `frequency`", ptx(9, 0)),
            Self::MmaThroughput => ("the pragma `mma_throughput`", ptx(9, 3)),
            Self::FileTimestamp => ("a timestamp in `.file`", ptx(3, 2)),
            Self::InlinedLoc => ("`inlined_at` in `.loc`", ptx(7, 0)),
            Self::IntermediateLoc => ("`.loc_intermediate`", ptx(9, 4)),
            Self::IntermediateSource => ("`.nv_intermediate_source_section`", ptx(9, 4)),
            Self::MetadataDomain => ("`.metadata_domain`", TRACING),
            Self::SectionOffset => ("an offset from a label in a `.section`", ptx(3, 2)),
            Self::SectionLabel => ("a label in a `.section`", ptx(7, 0)),
            Self::SectionDifference => ("a difference of labels in a `.section`", ptx(7, 5)),
            Self::SectionNegative => ("a negative number in a `.section`", ptx(7, 5)),
        }
    }

    /// Checks that `version` and `arch` have it.
    pub fn availability(self, version: Version, arch: Arch) -> Result<(), Diagnostic> {
        let (subject, requirement) = self.row();
        requirement.check(|| subject.into(), version, arch)
    }

    pub fn of_type(element: ElementType) -> Option<Self> {
        match element.data()?.scalar() {
            ScalarType::B128 => Some(Self::B128),
            ScalarType::F16x2 => Some(Self::F16x2),
            _ => None,
        }
    }

    /// Those in the linkage and the attributes of a function or a variable.
    pub fn of_qualifiers(linkage: Linkage, attributes: &[SymbolAttribute]) -> impl Iterator<Item = Self> {
        let of_linkage = match linkage {
            Linkage::Weak => Some(Self::Weak),
            Linkage::Common => Some(Self::Common),
            _ => None,
        };
        of_linkage.into_iter().chain(attributes.iter().map(|attribute| match attribute {
            SymbolAttribute::Managed => Self::Managed,
            SymbolAttribute::Unified(..) => Self::Unified,
        }))
    }

    pub fn of_pragma(text: &str) -> Option<Self> {
        match Pragma::from_text(text) {
            Pragma::UsedBytesMask(_) => Some(Self::UsedBytesMask),
            Pragma::EnableSmemSpilling => Some(Self::SmemSpilling),
            Pragma::Frequency(_) => Some(Self::Frequency),
            Pragma::MmaThroughput => Some(Self::MmaThroughput),
            Pragma::NoUnroll | Pragma::Unknown => None,
        }
    }
}
