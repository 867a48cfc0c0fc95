//! Data for debuggers and profilers, which ptxt carries without interpreting it.

use super::Str;
use crate::isa::ScalarType;

#[derive(Clone, Debug)]
pub(crate) enum Section {
    /// `.section`. It names labels, registers and variables, so it holds only while those are as they were.
    Debug { name: Str, data: Vec<Datum> },
    /// An `@@DWARF` line, from before `.section`.
    DwarfLine(Box<str>),
    /// The inside of a `.metadata_section`.
    Metadata(Box<str>),
    /// The inside of a `.nv_intermediate_source_section`.
    IntermediateSource(Box<str>),
}

#[derive(Clone, Debug)]
pub(crate) enum Datum {
    Label(Str),
    Number(ScalarType, i64),
    Address(ScalarType, Box<SectionAddress>),
}

#[derive(Clone, Debug)]
pub(crate) struct SectionAddress {
    pub name: Str,
    pub minus: Option<Str>,
    pub offset: Option<i64>,
}

impl Section {
    /// Whether it describes the code as it was lowered. A table of strings does not, and `.loc` may need its labels.
    pub fn describes_code(&self, cx: &crate::Context) -> bool {
        match self {
            Self::Debug { name, data } => {
                let is_string_table = data.iter().any(|datum| matches!(datum, Datum::Label(_)))
                    && data
                        .iter()
                        .all(|datum| matches!(datum, Datum::Label(_) | Datum::Number(ScalarType::B8, _)));
                !is_string_table && &cx[*name] != ".debug_str"
            }
            Self::DwarfLine(_) => true,
            Self::Metadata(_) | Self::IntermediateSource(_) => false,
        }
    }
}
