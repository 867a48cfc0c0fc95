//! Bounds fencing, as in Guardian (Pavlidakis et al., Middleware 2024): keeps every access to global memory inside a
//! partition, by making its address `address & mask | base`.
//!
//! The base and the mask are two more arguments. The partition's size is `mask + 1`, a power of two of at least 32
//! bytes, of which the base is a multiple. An access that was inside it stays where it was.

use crate::Diagnostic;
use crate::analysis::{MemoryAccess, Pointers};
use crate::ir::{Operand, Symbol, Type};
use crate::isa::{AddressSpace, BasicOp, ScalarType::U64, Semantics, StateSpace};
use crate::launch::LaunchChange;
use crate::passes::KernelContext;

pub(crate) fn fence_accesses(k: &mut KernelContext<'_>) -> Result<(), Diagnostic> {
    check(k)?;
    let (cx, pointers) = (k.cx(), k.analysis::<Pointers>());
    [0, u64::MAX].into_iter().try_for_each(|it| k.def_mut().change_launch(LaunchChange::Pass(it.into())))?;
    let [base, mask] =
        ["partition_base", "partition_mask"].map(|it| k.def_mut().add_scalar_param(cx, it, U64));
    k.try_edit(|e| {
        for access in pointers.accesses().iter().filter(may_be_global) {
            let (node, mut operands) = (access.node(), e.at(access.node()).operands(cx));
            let (operand, width) = (&mut operands[access.operand_index()], access.width_bytes(cx, e));
            let mut b = e.before(node);
            let address = width.and_then(|_| b.address(operand, access.named_space()));
            let address = address.ok_or_else(|| b.at(node).error("how far this reaches is unknown"))?;
            let offset = b.expr(BasicOp::And, U64, [address, mask]);
            let mut fenced = b.expr(BasicOp::Or, U64, [offset, base]);
            if access.named_space().is_none() {
                let is_global = b.value("isspacep.global", Type::PRED, [address])?;
                fenced = b.expr(BasicOp::Choose, U64, [fenced, address, is_global]);
            }
            *operand = Operand::address(fenced, 0);
            e.set_operands(node, operands)?;
        }
        Ok(())
    })
}

/// What an analysis proves of a generic address holds only while it stays in bounds, so only the instruction counts.
fn may_be_global(access: &&MemoryAccess) -> bool {
    access.named_space().is_none_or(|space| space == StateSpace::Global)
}

/// Refuses a kernel with an access that no fence would hold, or that has to leave the partition.
fn check(k: &KernelContext<'_>) -> Result<(), Diagnostic> {
    let (cx, module, graph) = (k.cx(), k.module(), k.call_graph());
    if module.address_bits() != Some(64) {
        return Err(k.def().error("its addresses do not have 64 bits"));
    }
    let (code, needed) = (graph.code_run_by(module, k.kernel())?, graph.reachable_from([k.kernel().into()]));
    let own = code.iter().flat_map(|(_, body)| body.vars()).map(|(_, var)| var);
    let mut vars = needed.symbols().filter_map(Symbol::as_var).map(|var| module.var(var)).chain(own);
    if let Some(var) = vars.find(|var| var.ty().space == StateSpace::Global) {
        return Err(k.def().error(format!("it uses `{}`, which is in no partition", &cx[var.name()])));
    }
    for &(def, body) in &code {
        if !def.is_kernel() && Pointers::of(cx, def).accesses().iter().any(|it| may_be_global(&it)) {
            let reason = format!("it calls `{}`, which may access global memory", &cx[def.name()]);
            return Err(def.error(reason).with_help("inline that first"));
        }
        // The generic addresses of these lie among those of global memory.
        let is_bank =
            |space: AddressSpace| matches!(space.state_space(), StateSpace::Param | StateSpace::Const);
        let is_of_bank = |it| matches!(it, Semantics::Address(op) if is_bank(op.space));
        if let Some(node) = body.nodes().find(|node| node.semantics(cx).is_some_and(is_of_bank)) {
            return Err(node.error("this address of a parameter or a constant is in no partition"));
        }
    }
    Ok(())
}
