//! How the threads of a kernel depend on each other, which decides whether a pass may map them to other threads.
//!
//! Invariant: an instruction with an effect counts as harmless only if it is listed here.

use rustc_hash::FxHashSet;

use super::{CallGraph, LaunchBounds, Uniform, Uniformity};
use crate::ir::{At, Exit, Func, FuncBody, Node, Uses, Var};
use crate::isa::{
    AddressSpace, AsyncGroup, BarrierKind, CacheOperator, Effects, FuncDirective, OtherKind, Semantics,
    SpecialReg, StateSpace,
};
use crate::{Context, Diagnostic, Module};

/// Of the static shared memory of a kernel, on every target.
const MOST_SHARED_BYTES: u64 = 48 << 10;

/// What ties together the threads of a kernel that may be *rescheduled*: run in another order, in other blocks or on
/// other threads, as long as that keeps these ties.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Cooperation {
    /// The barriers. Each waits for the whole block, and all threads that have not trapped get to it together.
    pub barriers: Vec<Node>,
    /// Whether it matters which threads make a warp, as for a shuffle or `%laneid`. Whole warps get to each collective.
    pub needs_warps: bool,
    /// Whether it matters which four warps make a warpgroup, as for `wgmma`. All threads get to each such instruction.
    pub needs_warpgroups: bool,
    /// Whether it uses shared memory.
    pub shares_memory: bool,
    /// Whether it starts asynchronous copies, which may be under way when a thread ends.
    pub copies_async: bool,
    /// The shared variables that it uses and does not itself declare; `None` for dynamic shared memory.
    outer_shared: FxHashSet<Option<Var>>,
    shared_bytes: u64,
}

impl Cooperation {
    /// Analyses a structured kernel and what it calls, for a pass that will replace the special registers in `replaced`.
    ///
    /// # Errors
    /// The reason why the kernel cannot be rescheduled: threads may wait for each other through memory, only some get to a
    /// barrier or a collective, it uses clusters or what else is tied to the hardware, or a callee would have to change.
    pub fn of(
        module: &Module,
        graph: &CallGraph,
        kernel: Func,
        replaced: &[SpecialReg],
    ) -> Result<Self, Diagnostic> {
        use FuncDirective::{BlocksAreClusters, ExplicitCluster, ReqNCtaPerCluster};
        let (cx, def, mut found) = (&**module.cx(), module.func(kernel), Self::default());
        if def
            .directives()
            .iter()
            .any(|it| matches!(it, ReqNCtaPerCluster(_) | ExplicitCluster | BlocksAreClusters))
        {
            return Err(def.error("its blocks make clusters"));
        }
        let (uniformity, mut shared) =
            (Uniformity::of(cx, def, &LaunchBounds::of(def)), FxHashSet::default());
        for (owner, body) in graph.code_run_by(module, kernel)? {
            let (uses, is_callee) = (Uses::of(body), !owner.is_kernel());
            for node in body.nodes() {
                let needed = found.add(cx, node)?;
                let is_read = node.outputs().iter().any(|&output| !uses.get(output).is_empty());
                let may_repeat = || is_callee || node.ancestors().any(|it| it.as_loop().is_some());
                if sees_other_threads(cx, node, is_read) && may_repeat() {
                    return Err(node.error("a thread may wait here for another"));
                }
                let is_tied = needed > Uniform::Nowhere
                    || node.exit() == Some(Exit::Thread)
                    || node.special_reads(cx).any(|(reg, _)| replaced.contains(&reg));
                if is_callee && is_tied {
                    let reason = format!("it calls `{}`, which depends on its thread", &cx[owner.name()]);
                    return Err(node.error(reason).with_help("inline that first"));
                }
                if !is_callee
                    && uniformity.divergence_before(node.handle()).is_some_and(|it| it.uniform < needed)
                {
                    return Err(node.error("only some of the threads that this waits for may get here"));
                }
                for var in node.inputs().iter().filter_map(|&input| body.at(input).as_var(cx)) {
                    let space = cx.var_facts(var).space;
                    if module.contains(var) && matches!(space, StateSpace::Local | StateSpace::Reg) {
                        return Err(node.error("this variable of the module is one for each thread"));
                    } else if space == StateSpace::Shared && shared.insert(var) {
                        found.add_shared(module, body, var, is_callee);
                    }
                }
            }
        }
        Ok(found)
    }

    /// Checks that two kernels can run in one block, each with shared memory of its own.
    ///
    /// # Errors
    /// If either needs warpgroups, both use one shared variable or dynamic shared memory, or they need too much together.
    pub fn check_beside(&self, other: &Self) -> Result<(), &'static str> {
        match self.shared_bytes.saturating_add(other.shared_bytes) {
            _ if self.needs_warpgroups || other.needs_warpgroups => {
                Err("a `wgmma` would be under a branch on the thread")
            }
            _ if !self.outer_shared.is_disjoint(&other.outer_shared) => {
                Err("both use the same shared memory")
            }
            ..=MOST_SHARED_BYTES => Ok(()),
            _ => Err("together they have too much shared memory"),
        }
    }

    /// Notes what a node does, and gives the threads that have to get to it together.
    fn add(&mut self, cx: &Context, node: At<'_, Node>) -> Result<Uniform, Diagnostic> {
        use {OtherKind::*, SpecialReg::*};
        for (reg, _) in node.special_reads(cx) {
            match reg {
                Tid | NTid | CtaId | NCtaId | Clock | ClockHi | Clock64 => {}
                GlobalTimer | GlobalTimerLo | GlobalTimerHi => {}
                LaneId | LaneMaskEq | LaneMaskLe | LaneMaskLt | LaneMaskGe | LaneMaskGt => {
                    self.needs_warps = true
                }
                _ => return Err(node.error(format!("it depends on `{}`", reg.name()))),
            }
        }
        let Some(opcode) = node.opcode(cx) else { return Ok(Uniform::Nowhere) };
        let (effects, is_shared) = (node.effects(cx), opcode.state_space() == Some(StateSpace::Shared));
        self.shares_memory |= is_shared;
        match opcode.semantics() {
            Semantics::Barrier(op) if op.is_for_block() => {
                if op.kind == BarrierKind::Arrive
                    || node.operands(cx).len() != if op.reduces() { 3 } else { 1 }
                {
                    return Err(node.error("this barrier is for a part of the block"));
                }
                self.barriers.push(node.handle());
                // A race that sends some warps to the exit is harmless only while the barrier does not wait for those.
                return Ok(Uniform::InBlock);
            }
            // Old code exchanges data within a warp through volatile accesses alone.
            Semantics::Access(op) if op.space != Some(AddressSpace::ClusterShared) => {
                self.needs_warps |= op.update.is_none() && effects.contains(Effects::VOLATILE);
            }
            _ if is_for_warpgroup(cx, node) => {
                (self.needs_warpgroups, self.needs_warps, self.shares_memory) = (true, true, true);
                return Ok(Uniform::InBlock);
            }
            Semantics::Copy(_) => self.copies_async = true,
            Semantics::Barrier(op) if op.kind == BarrierKind::WarpSync => {}
            Semantics::Warp(_) | Semantics::Matrix(_) | Semantics::Move(_) | Semantics::Convert(_) => {}
            Semantics::Texture(op) if op.samples() => {}
            Semantics::Fence(_) | Semantics::Other(Prefetch | CommitCopies | WaitForCopies | Sleep) => {}
            _ if effects.is_empty() => {}
            _ => return Err(node.error(format!("`{}` ties a thread to its block", opcode.name()))),
        }
        self.needs_warps |= effects.contains(Effects::CONVERGENT);
        Ok(if effects.contains(Effects::CONVERGENT) { Uniform::InWarp } else { Uniform::Nowhere })
    }

    fn add_shared(&mut self, module: &Module, body: &FuncBody, var: Var, is_callee: bool) {
        let own = body.vars.get(&var);
        let is_dynamic = module.cx().var_facts(var).is_import;
        self.shares_memory = true;
        self.outer_shared
            .extend((own.is_none() || is_callee || is_dynamic).then_some((!is_dynamic).then_some(var)));
        let ty = own.unwrap_or_else(|| module.var(var)).ty();
        // Its alignment may cost as much again in padding.
        let bytes = ty.size_bytes().unwrap_or(0).saturating_add(u64::from(ty.alignment_bytes()) - 1);
        self.shared_bytes = self.shared_bytes.saturating_add(bytes);
    }
}

/// Whether it is a `wgmma`, or the fence, commit or wait of one.
fn is_for_warpgroup(cx: &Context, node: At<'_, Node>) -> bool {
    node.inst(cx).is_some_and(|def| {
        let (opcode, started) = (&cx[def.opcode()], def.in_flight.first().map(|&(_, group)| group));
        [started, opcode.fences(), opcode.commits(), def.waits_for].contains(&Some(AsyncGroup::Wgmma))
    })
}

/// Whether repeating the node can show what another thread has done meanwhile.
fn sees_other_threads(cx: &Context, node: At<'_, Node>, is_read: bool) -> bool {
    match node.semantics(cx) {
        // Old code polls with `ld.cg`, which goes past the cache of the multiprocessor.
        Some(Semantics::Access(op)) => {
            is_read
                && (node.effects(cx).contains(Effects::VOLATILE)
                    || op.cache == Some(CacheOperator::GlobalLevel))
        }
        semantics => matches!(semantics, Some(Semantics::Fence(_) | Semantics::Other(OtherKind::Sleep))),
    }
}
