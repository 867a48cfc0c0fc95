//! The most registers that ptxas gives each thread of a kernel, from its directives.
//!
//! The figures are those of ptxas 13.5, and for `sm_50` to `sm_72` of ptxas 12.9. Older targets are taken for `sm_50`.

use crate::Module;
use crate::ir::FuncDef;
use crate::isa::{Arch, FuncDirective};

pub(super) const MOST_PER_THREAD: u32 = 255;
const PER_MULTIPROCESSOR: u32 = 65_536;

/// How many warps and blocks a multiprocessor holds at once.
fn capacity(arch: Arch) -> (u32, u32) {
    match arch.number() {
        75 | 107 => (32, 16),
        86..=88 => (48, 16),
        89 | 101 | 110.. => (48, 24),
        _ => (64, 32),
    }
}

/// Each thread's share of `registers`, which are split among four schedulers and handed out in eights.
fn share(registers: u32, warps: u32) -> u32 {
    registers / (32 * warps.next_multiple_of(4)) / 8 * 8
}

/// `None` if no directive sets one. ptxas ignores what is out of range, and of a repeated directive all but the last.
pub(super) fn register_cap(module: &Module, def: &FuncDef) -> Option<u32> {
    let (mut registers, mut threads, mut blocks) = (None, None, None);
    for directive in def.directives() {
        match *directive {
            FuncDirective::LocalMaxNReg(count) => return Some(count.min(MOST_PER_THREAD)),
            FuncDirective::MaxNReg(count) => registers = Some(count),
            FuncDirective::MinNCtaPerSm(count) => blocks = Some(count),
            FuncDirective::MaxNCtaPerSm(count) if module.version().major() < 2 => blocks = Some(count),
            FuncDirective::MaxNTid(ref extents) | FuncDirective::ReqNTid(ref extents) => {
                threads = Some(extents.iter().copied().fold(1, u32::saturating_mul));
            }
            _ => {}
        }
    }
    let arch = module.arch();
    let (most_warps, most_blocks) = capacity(arch);
    let per_block =
        if matches!(arch.number(), 53 | 62) { PER_MULTIPROCESSOR / 2 } else { PER_MULTIPROCESSOR };
    let with_room_for = |blocks: u32| {
        let warps = threads?.div_ceil(32);
        let fits = blocks <= most_blocks && (1..=most_warps).contains(&warps.saturating_mul(blocks));
        fits.then(|| share(PER_MULTIPROCESSOR, warps * blocks).min(share(per_block, warps)))
    };
    let cap = match (registers, blocks.and_then(with_room_for)) {
        (Some(registers), Some(room)) => registers.min(room),
        // `.maxnreg` overrides a block size that comes without a number of blocks.
        (registers, room) => registers.or(room).or_else(|| with_room_for(1))?,
    };
    Some(cap.clamp(if arch.number() < 70 { 16 } else { 24 }, MOST_PER_THREAD))
}
