//! Makes `ld.global.nc` of the loads from memory that nothing writes while the kernel runs.
//!
//! That is the memory behind a pointer parameter that the kernel writes through no address that may be derived from it.
//! A kernel that calls, or that orders its accesses against those of others, is left alone: it may wait for its input.

use rustc_hash::{FxHashMap, FxHashSet};

use super::mistake;
use crate::analysis::{Base, BaseUsage, MemoryAccess, Pointers};
use crate::ir::{At, Changed, FuncDef, Node};
use crate::isa::{AccessOp, Effects, MemoryOrder, OtherKind, Semantics, StateSpace, Version};
use crate::launch::Arg;
use crate::{Context, Diagnostic, Module};

pub(super) fn has_read_only_cache(module: &Module) -> bool {
    module.version() >= Version::new(3, 1) && module.arch().number() >= 32
}

/// Refuses a launch that passes one buffer through two parameters, and writes through one of them.
///
/// A write counts wherever its offset may lead. One whose parameter is unknown does no harm,
/// since [`mark_kernel`] then leaves the kernel alone.
pub(super) fn check_no_alias(cx: &Context, def: &FuncDef, args: &[Arg]) -> Result<(), Diagnostic> {
    let pointers = Pointers::of(cx, def);
    let mut last_passed = FxHashMap::default();
    for (index, ((param, _), arg)) in def.params().zip(args).enumerate() {
        for (at_byte, leaf) in arg.leaves() {
            let Some(buffer) = leaf.buffer() else { continue };
            let usage = pointers.usage(Base::Param { param, at_byte: at_byte as u32 });
            // Stores through a tensor map are not traced.
            let is_written = usage.is_some_and(BaseUsage::is_written) || matches!(leaf, Arg::TensorMap(_));
            if let Some((earlier, was_written)) = last_passed.insert(buffer, (index, is_written))
                && (was_written || is_written)
            {
                let message = format!(
                    "its pointers must not alias, but the launch passes `{buffer}` in arguments {earlier} and {index}, \
                     and the kernel writes through one of them"
                );
                return Err(
                    mistake(message).with_help("give each pointer a buffer of its own, or drop `--no-alias`")
                );
            }
        }
    }
    Ok(())
}

fn may_be_global(access: &&MemoryAccess) -> bool {
    access.pointer().space().is_none_or(|space| space == StateSpace::Global)
}

/// This is right only for launches in which nothing written through one pointer parameter is reached through another.
///
/// Fails with the reason why it can mark no load.
pub(super) fn mark_kernel(cx: &Context, def: &mut FuncDef) -> Result<Changed, Diagnostic> {
    let pointers = Pointers::of(cx, def);
    let Some(body) = def.body_mut() else { return Ok(Changed::No) };
    if let Some(node) = body.nodes().find(|&node| may_see_other_writes(cx, &pointers, node)) {
        return Err(node.error("this may write anywhere, or show what others have written"));
    }
    // The promise does not cover variables: a parameter may point to one.
    let param_of = |access: &MemoryAccess| {
        let unknown = || body.at(access.node()).error("this writes through no known parameter");
        access.pointer().through_param().ok_or_else(unknown)
    };
    let writes = pointers.accesses().iter().filter(may_be_global).filter(|access| access.writes());
    let written: FxHashSet<_> = writes.map(param_of).collect::<Result<_, _>>()?;

    let mut changed = Changed::No;
    for load in
        pointers.accesses().iter().filter(may_be_global).filter(|access| !access.pointer().is_generic())
    {
        let node = body.at(load.node());
        if load.pointer().through_param().is_some_and(|base| !written.contains(&base))
            && pointers.data(node).is_some_and(|data| !data.has_hints)
            && let Some(mut op) = node.access(cx)
        {
            op.non_coherent = true;
            changed |= body.set_opcode(cx, load.node(), Semantics::Access(op)).unwrap_or_default();
        }
    }
    Ok(changed)
}

/// Whether it can write where no address says, or bring in what a writer outside the block has done.
fn may_see_other_writes(cx: &Context, pointers: &Pointers, node: At<'_, Node>) -> bool {
    let Some(def) = node.inst(cx) else { return false };
    let (opcode, accesses) = (&cx[def.opcode()], pointers.accesses_of(node.handle()));
    let stays_in_block = matches!(
        opcode.semantics(),
        Semantics::Barrier(_)
            | Semantics::Wgmma(_)
            | Semantics::Other(OtherKind::CommitCopies | OtherKind::WaitForCopies)
            | Semantics::Other(OtherKind::CommitBulk | OtherKind::WaitForBulk | OtherKind::WaitForBulkReads)
            | Semantics::Other(OtherKind::WgmmaFence | OtherKind::CommitWgmma | OtherKind::WaitForWgmma)
    );
    let is_outside = || accesses.iter().any(|access| access.pointer().space() != Some(StateSpace::Shared));
    match accesses {
        _ if def.is_opaque() => true,
        [] => def.effects().contains(Effects::WRITES_MEMORY) && !stays_in_block,
        _ if node.access(cx).is_some_and(AccessOp::is_load) => {
            def.effects().contains(Effects::VOLATILE) && is_outside()
        }
        _ => {
            matches!(opcode.memory_order(), Some(MemoryOrder::Acquire | MemoryOrder::AcqRel)) && is_outside()
        }
    }
}
