//! What an instruction does besides computing its results.

use std::{fmt, ops};

/// What an instruction does besides computing its results from its operands: a set, joined with `|`.
///
/// An instruction with none may be removed when unused, merged with its twin, and moved anywhere.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
pub struct Effects(u8);

impl Effects {
    /// Its results depend on memory, of any state space. A bad address may fault, so it may be removed
    /// when unused, but may not run where it did not before.
    pub const READS_MEMORY: Self = Self(1 << 0);
    /// It changes memory, or what later accesses see of it, as barriers and fences do.
    pub const WRITES_MEMORY: Self = Self(1 << 1);
    /// Each run counts and may give another result: volatile and ordered accesses, clocks, sleeps.
    pub const VOLATILE: Self = Self(1 << 2);
    /// The set of threads that reach it together is part of its meaning.
    pub const CONVERGENT: Self = Self(1 << 3);
    /// It may not go on to the next instruction.
    pub const CONTROL: Self = Self(1 << 4);

    const NAMES: [&str; 5] = ["READS_MEMORY", "WRITES_MEMORY", "VOLATILE", "CONVERGENT", "CONTROL"];

    /// No effect.
    pub const fn empty() -> Self {
        Self(0)
    }

    /// Every effect.
    pub const fn all() -> Self {
        Self((1 << Self::NAMES.len()) - 1)
    }

    /// As `|`, in a `const`.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether there is no effect.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether it has all of `other`.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether it has any of `other`.
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether the instruction has to stay even when nothing reads its results.
    ///
    /// A convergent one does: other threads may wait for it, or read what this thread gives it.
    pub const fn must_run(self) -> bool {
        !Self::READS_MEMORY.contains(self)
    }
}

impl ops::BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.union(other)
    }
}

impl ops::BitOrAssign for Effects {
    fn bitor_assign(&mut self, other: Self) {
        *self = self.union(other);
    }
}

impl fmt::Debug for Effects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Self::NAMES.iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 != 0);
        f.debug_set().entries(names.map(|(_, name)| name)).finish()
    }
}
