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

    /// ptxas takes `.version 5.1`, which was never documented, with most of what came in 6.0.
    pub(super) const PREVIEW_OF_6: Self = Self::new(5, 1);

    /// PTX `major.minor`.
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    /// Reads `8.8`, whether or not such a version exists.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let (major, minor) = name.split_once('.')?;
        Some(Self::new(major.parse().ok()?, minor.parse().ok()?))
    }

    /// The number before the dot.
    pub const fn major(self) -> u16 {
        self.major
    }

    /// The number after the dot.
    pub const fn minor(self) -> u16 {
        self.minor
    }

    /// Those that the manual describes, oldest first.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let of_major = |major| (0..).map(move |minor| Self::new(major, minor)).take_while(|it| it.exists());
        (1..=Self::NEWEST.major).flat_map(of_major).filter(|&version| version != Self::PREVIEW_OF_6)
    }

    /// Whether such a version was ever released.
    pub(crate) fn exists(self) -> bool {
        const LAST_MINOR: [u16; 9] = [5, 3, 2, 3, 1, 5, 8, 8, Version::NEWEST.minor];
        let last = usize::from(self.major).checked_sub(1).and_then(|index| LAST_MINOR.get(index));
        last.is_some_and(|&last| self.minor <= last)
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

macro_rules! architectures {
    ($($number:literal $kind:ident $major:literal $minor:literal,)*) => {
        &[$((Arch::$kind($number), Version::new($major, $minor))),*]
    };
}

/// Every target that ptxas knows, oldest first, with the first version for which it takes it.
pub(super) const ARCHITECTURES: &[(Arch, Version)] = architectures! {
    10 plain 1 0, 11 plain 1 0, 12 plain 1 2, 13 plain 1 2, 20 plain 2 0, 21 plain 2 0,
    30 plain 3 0, 32 plain 4 0, 35 plain 3 1, 37 plain 4 1, 50 plain 4 0, 52 plain 4 1,
    53 plain 4 2, 60 plain 5 0, 61 plain 5 0, 62 plain 5 0, 70 plain 5 1, 72 plain 6 1,
    75 plain 6 3, 80 plain 7 0, 82 plain 6 2, 86 plain 7 1, 87 plain 7 4, 88 plain 9 0,
    89 plain 7 8, 90 plain 7 8, 90 specific 8 0, 100 plain 8 6, 100 specific 8 6, 100 family 8 8,
    101 plain 8 6, 101 specific 8 6, 101 family 8 8, 103 plain 8 8, 103 specific 8 8, 103 family 8 8,
    107 plain 9 4, 107 specific 9 4, 107 family 9 4, 110 plain 9 0, 110 specific 9 0, 110 family 9 0,
    120 plain 8 7, 120 specific 8 7, 120 family 8 8, 121 plain 8 8, 121 specific 8 8, 121 family 8 8,
};

impl Arch {
    const fn plain(number: u16) -> Self {
        Self { number, suffix: None }
    }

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
        ARCHITECTURES.iter().find(|(arch, _)| *arch == self).map(|&(_, version)| version)
    }

    /// `sm_90a`: the features of one architecture.
    pub(super) const fn specific(number: u16) -> Self {
        Self { number, suffix: Some('a') }
    }

    /// `sm_100f`: the features that later members of a family keep.
    pub(super) const fn family(number: u16) -> Self {
        Self { number, suffix: Some('f') }
    }

    /// Whether code for `other` may be compiled for this target.
    pub(crate) fn can_run(self, other: Self) -> bool {
        self == other || self.includes(other) || (other.suffix.is_none() && self.number >= other.number)
    }

    /// The targets that this one can run, and then those that can run it; each by rising demands on the GPU.
    pub(crate) fn alternatives(self) -> Vec<Self> {
        let known = ARCHITECTURES.iter().map(|&(arch, _)| arch).filter(|&arch| arch != self);
        // `sm_101` is only the old name of `sm_110`.
        let mut all: Vec<_> = known.filter(|arch| arch.number != 101 || self.number == 101).collect();
        all.push(self);
        all.retain(|&arch| self.can_run(arch) || arch.can_run(self));
        all.sort_by_key(|&arch| (!self.can_run(arch), arch.rank()));
        all
    }

    fn rank(self) -> impl Ord {
        (self.number, self.suffix.is_some(), self.suffix == Some('a'))
    }

    /// The least target that can run code for both. It may be neither: `sm_100f` and `sm_103` give `sm_103f`.
    pub(crate) fn join(self, other: Self) -> Option<Self> {
        let candidates = ARCHITECTURES.iter().map(|&(arch, _)| arch).chain([self, other]);
        // Of `sm_101` and `sm_110`, the later name if either has it.
        let least_number = self.number.max(other.number);
        candidates
            .filter(|arch| arch.number >= least_number && arch.can_run(self) && arch.can_run(other))
            .min_by_key(|arch| arch.rank())
    }

    /// Whether this target has the features of `other`, an `a` or `f` target.
    pub(super) fn includes(self, other: Self) -> bool {
        // PTX 9.0 renamed `sm_101`.
        let [own, wanted] = [self, other].map(|arch| if arch.number == 101 { 110 } else { arch.number });
        match (self.suffix, other.suffix) {
            (Some('a'), Some('a')) => own == wanted,
            (Some(_), Some('f')) => own / 10 == wanted / 10 && own >= wanted,
            _ => false,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.number)?;
        self.suffix.map_or(Ok(()), |suffix| write!(f, "{suffix}"))
    }
}
