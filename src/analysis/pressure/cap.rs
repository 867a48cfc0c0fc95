//! The most registers that ptxas gives each thread of a kernel, from its directives.
//!
//! The figures are those of ptxas 13.5, and for `sm_50` to `sm_72` of ptxas 12.9. Older targets are taken for `sm_50`.

use crate::Module;
use crate::analysis::occupancy::Multiprocessor;
use crate::ir::FuncDef;
use crate::isa::FuncDirective;

pub(super) const MOST_PER_THREAD: u32 = 255;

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
    let sm = Multiprocessor::of(arch).unwrap_or(Multiprocessor::OLDEST);
    let with_room_for = |blocks: u32| {
        let warps = threads?.div_ceil(32);
        let fits = blocks <= sm.blocks && (1..=sm.warps).contains(&warps.saturating_mul(blocks));
        fits.then(|| sm.register_share(warps, blocks))
    };
    let cap = match (registers, blocks.and_then(with_room_for)) {
        (Some(registers), Some(room)) => registers.min(room),
        // `.maxnreg` overrides a block size that comes without a number of blocks.
        (registers, room) => registers.or(room).or_else(|| with_room_for(1))?,
    };
    Some(cap.clamp(if arch.number() < 70 { 16 } else { 24 }, MOST_PER_THREAD))
}

/// The fewest registers with which ptxas may spill rather than take more.
///
/// Given a block size alone, it picks the number of blocks itself, and accepts a few spills to fit another. So there any
/// count beyond that of a full multiprocessor can be its limit.
pub(crate) fn spill_threshold(module: &Module, def: &FuncDef) -> u32 {
    let Some(cap) = register_cap(module, def) else { return MOST_PER_THREAD };
    let sets_limit = |it: &FuncDirective| {
        matches!(
            it,
            FuncDirective::MinNCtaPerSm(_) | FuncDirective::MaxNReg(_) | FuncDirective::LocalMaxNReg(_)
        )
    };
    let sm = Multiprocessor::of(module.arch()).unwrap_or(Multiprocessor::OLDEST);
    if def.directives().iter().any(sets_limit) { cap } else { cap.min(sm.register_share(4, sm.warps / 4)) }
}
