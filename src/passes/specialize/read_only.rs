//! Makes `ld.global.nc` of the loads from memory that nothing writes while the kernel runs.
//!
//! That is the memory behind a pointer parameter that the kernel writes through no address that may be derived from it.
//! A kernel that calls, or that orders its accesses against those of others, is left alone: it may wait for its input.

use rustc_hash::FxHashSet;

use crate::analysis::{Base, Pointers};
use crate::ir::{At, Changed, FuncDef, Node};
use crate::isa::{Effects, StateSpace, Version};
use crate::{Context, Module};

pub(super) fn has_read_only_cache(module: &Module) -> bool {
    module.version() >= Version::new(3, 1) && module.arch().number() >= 32
}

/// This is right only for launches in which nothing written through one pointer parameter is reached through another.
pub(super) fn mark_kernel(cx: &Context, def: &mut FuncDef) -> Changed {
    let pointers = Pointers::of(cx, def);
    let Some(body) = def.body_mut() else { return Changed::No };
    if body.nodes().any(|node| may_see_other_writes(cx, &pointers, node)) {
        return Changed::No;
    }
    let in_global = || {
        pointers
            .accesses()
            .iter()
            .filter(|access| access.pointer().space().is_none_or(|space| space == StateSpace::Global))
    };
    // The promise does not cover variables: a parameter may point to one.
    let written = in_global().filter(|access| access.writes());
    let written =
        written.map(|access| access.pointer().base().filter(|base| matches!(base, Base::Param { .. })));
    let Some(written) = written.collect::<Option<FxHashSet<_>>>() else { return Changed::No };

    let mut changed = Changed::No;
    for load in in_global().filter(|access| !access.pointer().is_generic()) {
        let node = body.at(load.node());
        if matches!(load.pointer().base(), Some(base @ Base::Param { .. }) if !written.contains(&base))
            && pointers.data(node).is_some_and(|data| !data.has_hints)
            && let Some(opcode) = node.opcode(cx).filter(|opcode| !opcode.has_modifier(".nc"))
        {
            let spelling = opcode.spelling().replace(".weak", "").replace(".global", ".global.nc");
            changed |= body.set_opcode(cx, load.node(), &spelling).unwrap_or_default();
        }
    }
    changed
}

/// Whether it can write where no address says, or bring in what a writer outside the block has done.
fn may_see_other_writes(cx: &Context, pointers: &Pointers, node: At<'_, Node>) -> bool {
    let Some(def) = node.inst(cx) else { return false };
    let (opcode, accesses) = (&cx[def.opcode()], pointers.accesses_of(node.handle()));
    let stays_in_block = ["bar", "cp.async", "wgmma"].iter().any(|prefix| opcode.name().starts_with(prefix));
    let is_outside = || accesses.iter().any(|access| access.pointer().space() != Some(StateSpace::Shared));
    match accesses {
        _ if def.is_opaque() => true,
        [] => def.effects().contains(Effects::WRITES_MEMORY) && !stays_in_block,
        _ if opcode.name() == "ld" => def.effects().contains(Effects::VOLATILE) && is_outside(),
        _ => (opcode.has_modifier(".acquire") || opcode.has_modifier(".acq_rel")) && is_outside(),
    }
}
