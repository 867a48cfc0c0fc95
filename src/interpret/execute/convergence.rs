//! Holds the lanes of a warp to what `.uni` and `.aligned` promise of them.
//!
//! A lane that ends without coming to an aligned barrier breaks no promise, whatever it does on its own way out. One
//! does that goes on with code that the waiting lanes cannot avoid, since it has then skipped the barrier.

use super::Executor;
use super::schedule::Group;
use crate::flow::{Dominators, Graph};
use crate::interpret::fault::{Attempt, FaultKind};
use crate::interpret::program::{Action, Reg, Step};
use crate::interpret::word::{Register, lanes_of};

/// Of the steps of a function. Vertex 0 is its end, and each step is one more than its index.
pub(in crate::interpret) struct PostDominators {
    reversed: Graph,
    tree: Dominators,
}

impl PostDominators {
    fn of(steps: &[Step]) -> Self {
        let mut edges = Vec::new();
        for (vertex, step) in (1..).zip(steps) {
            match &step.action {
                Action::Jump(target) | Action::Repeat(target) => edges.push((target + 1, vertex)),
                Action::Branch { targets, .. } => {
                    edges.extend(targets.iter().map(|target| (target + 1, vertex)))
                }
                Action::Return(_) | Action::Exit => edges.push((0, vertex)),
                Action::Trap(_) => {}
                _ => edges.push((vertex + 1, vertex)),
            }
        }
        let reversed = Graph::new(steps.len() + 2, &edges);
        Self { tree: Dominators::new(&reversed), reversed }
    }

    /// Whether every path from the step `from` to the end goes through the step `through`.
    fn is_unavoidable(&self, from: u32, through: u32) -> bool {
        [from, through].iter().all(|step| self.reversed.is_reachable(step + 1))
            && self.tree.dominates(through + 1, from + 1)
    }
}

impl Executor<'_, '_> {
    /// A group, and then where it stands in each of its callers.
    pub(super) fn call_chain(&self, group: Group) -> impl Iterator<Item = Group> {
        std::iter::successors(Some(group), |group| self.warp.frames[group.frame].caller)
    }

    pub(super) fn require_uniform(&self, reg: Reg, what: &str) -> Attempt {
        // The schedule itself may have mixed lanes from different rounds of a loop.
        if self.warp.has_strayed { Ok(()) } else { require_equal(self.reg(reg), self.group.lanes, what) }
    }

    /// Faults unless `parts`, which have met, stand at one instruction, if that of any is aligned.
    pub(super) fn require_one_instruction(&mut self, parts: &[Group]) -> Attempt {
        let Some(&aligned) = parts.iter().find(|&&part| self.collective_of(part).is_aligned) else {
            return Ok(());
        };
        let place = |group| self.call_chain(group).map(|at| (self.warp.frames[at.frame].function, at.pc));
        let is_apart = |part: &&Group| part.lanes != aligned.lanes && !place(**part).eq(place(aligned));
        if let Some(other) = parts.iter().find(is_apart) {
            let complaint = format!("is aligned, but the lanes {:#010x} run one elsewhere", other.lanes);
            self.group = aligned;
            return Err(self.problem(FaultKind::Divergence, complaint));
        }
        self.warp.has_strayed &= parts.iter().fold(0, |lanes, part| lanes | part.lanes) != self.warp.live;
        Ok(())
    }

    /// Faults if the running lanes, which are about to have an effect, went past others that wait for them.
    #[inline]
    pub(super) fn require_no_skip(&mut self) -> Attempt {
        let is_skipped = |&&waiter: &&Group| waiter.waits && self.has_skipped(waiter);
        let Some(&waiter) = self.warp.groups.iter().find(is_skipped) else { return Ok(()) };
        let complaint = format!("is aligned, but the lanes {:#010x} go past it", self.group.lanes);
        self.group = waiter;
        Err(self.problem(FaultKind::Divergence, complaint))
    }

    #[cold]
    fn has_skipped(&self, waiter: Group) -> bool {
        let is_awaited = self.party_of(waiter, waiter.first_lane()).1 & self.group.lanes != 0;
        // Lanes that have strayed may still be in an earlier round of a loop.
        if self.warp.has_strayed || !is_awaited || !self.collective_of(waiter).is_aligned {
            return false;
        }
        self.call_chain(waiter).find(|at| at.frame == self.group.frame).is_some_and(|at| {
            let function = self.function_of(at);
            let post_dominators =
                || function.post_dominators.get_or_init(|| PostDominators::of(&function.steps));
            at.pc < self.group.pc && post_dominators().is_unavoidable(at.pc, self.group.pc)
        })
    }
}

/// Faults unless all of `lanes` whose bits are defined hold the same.
pub(super) fn require_equal(register: &Register, lanes: u32, what: &str) -> Attempt {
    let mut lanes = lanes_of(lanes & !register.tainted);
    let Some(first) = lanes.next() else { return Ok(()) };
    lanes.find(|&lane| register.bits[lane] != register.bits[first]).map_or(Ok(()), |lane| {
        Err(FaultKind::Divergence
            .in_lane(lane, format!("has to be uniform, but lane {first} has another {what}")))
    })
}
