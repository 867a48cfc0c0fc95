//! Says who waits for what, in a cluster that can get no further.

use itertools::Itertools;

use super::Executor;
use super::mbarrier::State;
use super::report::place_in;
use super::schedule::{Blocker, Group};
use super::spin::Polled;
use crate::diagnostic::Span;
use crate::interpret::fault::{Fault, FaultKind};
use crate::interpret::program::Action;
use crate::isa::Access;

/// More waits than this are not shown.
const MOST_WAITS: usize = 8;

/// What one warp waits for.
pub(in crate::interpret) struct Wait {
    group: Group,
    span: Option<Span>,
    /// The rest of a sentence about the instruction.
    predicate: String,
    block: [u32; 3],
    warp: usize,
}

impl Executor<'_, '_> {
    pub fn wait(mut self) -> Wait {
        let spinning = self.warp.groups.iter().find(|group| !group.waits);
        self.group = *spinning.unwrap_or(&self.warp.groups[0]);
        let predicate = match self.warp.blocker {
            Some(Blocker::Barrier(number)) => {
                let (arrived, expected) = self.block.barriers.attendance(number);
                format!("waits at barrier {number}, which only {arrived} of {expected} warps can reach")
            }
            Some(Blocker::Cluster(_)) => {
                let barrier = &self.cluster.barrier;
                format!(
                    "waits at the cluster's barrier, which only {} of {} warps can reach",
                    barrier.arrived_warps, barrier.live_warps
                )
            }
            Some(Blocker::Warpgroup(count)) => {
                format!("waits for the warps {:#x} of its block to commit", self.warps_behind(count))
            }
            None if self.group.waits => {
                format!(
                    "waits for the lanes {:#010x}, which wait elsewhere",
                    self.party_of(self.group, self.group.first_lane()).1
                )
            }
            None => self
                .describe_spin()
                .unwrap_or_else(|| "is in a loop that waits for memory which no thread will change".into()),
        };
        let span = self.device.program.node_at(self.site()).and_then(|node| node.span());
        Wait { group: self.group, span, predicate, block: self.block.coordinates, warp: self.warp.index }
    }

    /// Moves to the read that the warp repeats, if it is known.
    fn describe_spin(&mut self) -> Option<String> {
        let Polled { group, space, address } =
            self.warp.spins.polled.filter(|it| it.group.frame == self.group.frame)?;
        let request = self.request(space, address, group.first_lane(), 1, Access::Read);
        let (place, spot) = self.locate_unseen(request).ok()?;
        let place =
            place_in(self.device.program, place.extent.allocation, request.address - place.extent.start);
        self.group = group;
        let size_bytes = match &self.step_of(group).action {
            Action::Load { element_bytes, .. } => *element_bytes,
            Action::Atomic(atomic) => atomic.element_bytes,
            _ => {
                let State { pending, expected, transactions, phase, .. } =
                    State::of(self.device.memory.read(spot, 0, 8).bits);
                let bytes = match transactions {
                    0 => String::new(),
                    1.. => format!(", and {transactions} expected bytes have not"),
                    _ => format!(", and {} bytes more than were expected", -transactions),
                };
                let arrived = expected.saturating_sub(pending);
                return Some(format!(
                    "waits for the phase of parity {phase} of the mbarrier at {place}: {arrived} of {expected} arrivals have come{bytes}"
                ));
            }
        };
        Some(format!(
            "spins on {place}, which holds {:#x} and which no thread will change",
            self.device.memory.read(spot, 0, size_bytes).bits
        ))
    }

    /// The fault of this warp, whose wait is the first.
    pub fn deadlock(mut self, waits: &[Wait]) -> Fault {
        self.group = waits[0].group;
        let mut fault = self.fault(*self.problem(FaultKind::Deadlock, &waits[0].predicate));
        let kinds = waits.iter().map(|wait| (wait.span, &wait.predicate, wait.block)).unique();
        for (index, kind @ (span, predicate, [x, y, z])) in kinds.take(MOST_WAITS).enumerate() {
            let warps: Vec<_> = waits
                .iter()
                .filter(|wait| (wait.span, &wait.predicate, wait.block) == kind)
                .map(|wait| wait.warp)
                .collect();
            let who = format!(
                "warp{} {} of block ({x}, {y}, {z})",
                if warps.len() == 1 { "" } else { "s" },
                warps.iter().join(", ")
            );
            fault.diagnostic = match span {
                Some(span) if index == 0 => fault.diagnostic.at(span, format!("in {who}")),
                Some(span) => fault.diagnostic.also(span, format!("in {who}, this {predicate}")),
                None => fault.diagnostic,
            };
        }
        fault
    }
}
