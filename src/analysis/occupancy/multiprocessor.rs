//! What one streaming multiprocessor (SM) of each architecture holds.
//!
//! The figures are those of CUDA 13.5: `cuda_occupancy.h`, and `cuda::arch_traits` for the sizes.

use crate::isa::Arch;

/// Registers go to a warp in units of this many for each of its threads.
const REGISTER_UNIT: u32 = 8;
const REGISTERS: u32 = 65_536;
/// The hardware checks that a block fits as if the registers were split among this many schedulers.
const MOST_SCHEDULERS: u32 = 4;

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(in crate::analysis) struct Multiprocessor {
    pub warps: u32,
    pub blocks: u32,
    /// Each has an equal part of the registers, and a warp stays with one.
    schedulers: u32,
    registers_per_block: u32,
    /// With the largest carve-out.
    shared_bytes: u64,
    /// For a kernel that opts in to more than 48 KB, and with `reserved_bytes`.
    shared_bytes_per_block: u64,
    /// The shared memory that the driver adds to each block.
    reserved_bytes: u64,
    shared_unit_bytes: u64,
    /// `None` where each block has all 16.
    barriers: Option<u32>,
}

impl Multiprocessor {
    /// That of `sm_50`, the oldest that is known.
    pub const OLDEST: Self = Self::new(50, 64, 32, 64, None);

    pub fn of(arch: Arch) -> Option<Self> {
        let (warps, blocks, shared_kib, barriers) = match arch.number() {
            50 | 53 | 60 | 62 => (64, 32, 64, None),
            52 | 61 | 70 | 72 => (64, 32, 96, None),
            75 => (32, 16, 64, None),
            80 => (64, 32, 164, None),
            86 | 88 => (48, 16, 100, None),
            87 => (48, 16, 164, None),
            89 => (48, 24, 100, None),
            90 | 100 => (64, 32, 228, Some(64)),
            103 => (64, 32, 228, Some(32)),
            107 => (32, 16, 228, Some(16)),
            101 | 110 => (48, 24, 228, Some(24)),
            120 | 121 => (48, 24, 100, Some(24)),
            _ => return None,
        };
        Some(Self::new(arch.number(), warps, blocks, shared_kib, barriers))
    }

    const fn new(number: u16, warps: u32, blocks: u32, shared_kib: u64, barriers: Option<u32>) -> Self {
        Self {
            warps,
            blocks,
            schedulers: if number == 60 { 2 } else { MOST_SCHEDULERS },
            registers_per_block: if matches!(number, 53 | 62) { REGISTERS / 2 } else { REGISTERS },
            shared_bytes: shared_kib << 10,
            shared_bytes_per_block: if number < 70 { 48 << 10 } else { shared_kib << 10 },
            reserved_bytes: if number < 80 { 0 } else { 1024 },
            shared_unit_bytes: if number < 80 { 256 } else { 128 },
            barriers,
        }
    }

    /// The most registers for each thread that leave room for `blocks` blocks of `warps` warps. Neither is 0.
    pub fn register_share(self, warps: u32, blocks: u32) -> u32 {
        let share = |registers: u32, warps: u32| registers / (32 * warps.next_multiple_of(MOST_SCHEDULERS));
        share(REGISTERS, warps * blocks).min(share(self.registers_per_block, warps)) / REGISTER_UNIT
            * REGISTER_UNIT
    }

    /// How many blocks of `warps` warps fit, if each thread has so many registers. `None` for any number.
    pub(super) fn blocks_by_registers(self, warps: u32, registers: u32) -> Option<u32> {
        if registers > self.register_share(warps, 1).min(256) {
            return Some(0);
        }
        let per_warp = 32 * registers.next_multiple_of(REGISTER_UNIT);
        Some((REGISTERS / self.schedulers).checked_div(per_warp)? * self.schedulers / warps)
    }

    /// Likewise, if each block has so much shared memory.
    pub(super) fn blocks_by_shared_memory(self, bytes: u64) -> Option<u32> {
        let allocated =
            bytes.saturating_add(self.reserved_bytes).checked_next_multiple_of(self.shared_unit_bytes);
        match allocated.filter(|&allocated| allocated <= self.shared_bytes_per_block) {
            Some(allocated) => Some(self.shared_bytes.checked_div(allocated)? as u32),
            None => Some(0),
        }
    }

    /// Likewise, if each block uses so many barriers.
    pub(super) fn blocks_by_barriers(self, barriers: u32) -> Option<u32> {
        self.barriers?.checked_div(barriers)
    }
}
