//! Special registers (PTX ISA, "Special Registers").

use super::{RegType, ScalarType};

/// A predefined, read-only register.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SpecialReg {
    /// `%tid`
    Tid,
}

impl SpecialReg {
    /// The register spelt `name`, with its `%` and without a lane.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|reg| reg.name() == name)
    }

    /// Every special register.
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Tid].into_iter()
    }

    /// The spelling, with its `%`.
    pub fn name(self) -> &'static str {
        "%tid"
    }

    /// The type that the manual declares it with.
    pub fn ty(self) -> RegType {
        RegType::vector(ScalarType::U32, 4)
    }

    /// Whether two reads by one thread may differ.
    pub fn is_volatile(self) -> bool {
        false
    }
}
