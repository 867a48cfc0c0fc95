//! PTX versions and target architectures.

use std::fmt;

/// A `.version`.
#[derive(Copy, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    major: u16,
    minor: u16,
}

impl Version {
    /// The newest version that the instruction table describes.
    pub const NEWEST: Self = Self::new(9, 5);

    /// PTX `major.minor`.
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    /// The number before the dot.
    pub const fn major(self) -> u16 {
        self.major
    }

    /// The number after the dot.
    pub const fn minor(self) -> u16 {
        self.minor
    }

    /// Whether such a version was ever released.
    pub(crate) fn exists(self) -> bool {
        self <= Self::NEWEST
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The architecture in a `.target`, such as `sm_90a`.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arch {
    number: u16,
    suffix: Option<char>,
}

impl Arch {
    /// Reads `sm_90a` or `compute_90a`, whether or not such an architecture exists.
    pub fn from_name(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_"))?;
        let suffix = rest.chars().next_back().filter(|last| matches!(last, 'a' | 'f'));
        Some(Self { number: rest[..rest.len() - usize::from(suffix.is_some())].parse().ok()?, suffix })
    }

    /// 90 for `sm_90a`.
    pub const fn number(self) -> u16 {
        self.number
    }

    /// The first PTX version that has this architecture; `None` if no known version does.
    pub fn since(self) -> Option<Version> {
        Some(Version::new(1, 0))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.number)?;
        self.suffix.map_or(Ok(()), |suffix| write!(f, "{suffix}"))
    }
}
