//! The account of the memory that a launch takes.
//!
//! A failed allocation aborts the process, and most cannot be made fallible. So memory is charged before it is
//! allocated, and now and then the host is asked whether it has that much to give, with room to spare.

use std::fmt;

use crate::limits::MAX_LAUNCH_BYTES;
use crate::{Diagnostic, DiagnosticKind};

/// How much may be charged before the host is asked again.
const UNCHECKED_BYTES: u64 = 2 << 20;
/// Room for that, for what is too small to be charged, and for reporting a fault.
const SPARE_BYTES: u64 = 32 << 20;

/// Why there is no more memory.
#[derive(Copy, Clone, Debug)]
pub(crate) enum Exhausted {
    Limit,
    Host,
    Addresses,
}

/// The rest of a sentence about what needs it.
impl fmt::Display for Exhausted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limit => write!(f, "needs more than {} GiB of memory", MAX_LAUNCH_BYTES >> 30),
            Self::Host => f.write_str("needs more memory than the host can give"),
            Self::Addresses => f.write_str("needs more global memory than addresses of 32 bits reach"),
        }
    }
}

impl Exhausted {
    pub fn refusal(self) -> Diagnostic {
        Diagnostic::error(DiagnosticKind::Limit, format!("the launch {self}"))
    }
}

#[derive(Default)]
pub(crate) struct Budget {
    used_bytes: u64,
    deferred_bytes: u64,
    unchecked_bytes: u64,
}

impl Budget {
    pub fn used_bytes(&self) -> u64 {
        self.used_bytes
    }

    /// Accounts for memory that is about to be allocated.
    pub fn charge(&mut self, bytes: u64) -> Result<(), Exhausted> {
        let total = self.used_bytes.checked_add(bytes).filter(|&total| total <= MAX_LAUNCH_BYTES);
        let total = total.ok_or(Exhausted::Limit)?;
        if self.unchecked_bytes + bytes <= UNCHECKED_BYTES {
            self.unchecked_bytes += bytes;
        } else {
            let wanted = usize::try_from(bytes + self.deferred_bytes + SPARE_BYTES).unwrap_or(usize::MAX);
            let mut probe = Vec::<u8>::new();
            probe.try_reserve_exact(wanted).map_err(|_| Exhausted::Host)?;
            // The compiler may assume that an allocation which nobody uses succeeds.
            std::hint::black_box(probe);
            self.unchecked_bytes = 0;
        }
        self.used_bytes = total;
        Ok(())
    }

    /// As [`Budget::charge`], for memory that as much again may join later, with no charge of its own.
    pub fn charge_with_shadow(&mut self, bytes: u64) -> Result<(), Exhausted> {
        self.deferred_bytes += bytes;
        self.charge(bytes)
    }

    pub fn refund(&mut self, bytes: u64) {
        self.used_bytes -= bytes;
    }

    /// Makes room in `list` for `more` elements, and charges for all that it grows by.
    #[inline]
    pub fn reserve<T>(&mut self, list: &mut Vec<T>, more: usize) -> Result<(), Exhausted> {
        if list.capacity() - list.len() >= more {
            return Ok(());
        }
        let capacity = (list.len() + more).max(2 * list.capacity());
        self.charge(((capacity - list.capacity()) * size_of::<T>()) as u64)?;
        list.try_reserve_exact(capacity - list.len()).map_err(|_| Exhausted::Host)
    }
}
