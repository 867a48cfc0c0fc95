//! `wgmma`. Each warp computes its own 16 rows, but the four of a warpgroup wait for their groups together.

use std::collections::BTreeMap;

use super::Executor;
use super::convergence::require_equal;
use super::descriptor::{Descriptor, SharedMatrix};
use super::matrix::metadata_of;
use super::operation::{Operation, Queue};
use super::schedule::Blocker;
use crate::interpret::fault::{Attempt, require};
use crate::interpret::program::{Fragment, Wgmma, per_register};
use crate::interpret::sanitize::{Clock, Stream};
use crate::interpret::word::{Origin, Register, Word, lanes_of, lanes_where};
use crate::isa::mask;

#[derive(Default)]
pub(in crate::interpret) struct Warpgroup {
    queues: [Queue; 4],
    /// How many groups each warp has waited for.
    awaited: [u64; 4],
    /// For the sanitizer, by the number of commits: what a warp comes after that has waited for so many groups.
    clocks: BTreeMap<u64, Clock>,
}

impl Executor<'_, '_> {
    fn warpgroup(&mut self) -> &mut Warpgroup {
        self.block.warpgroups.resize_with(self.device.warps_per_block().div_ceil(4), Warpgroup::default);
        &mut self.block.warpgroups[self.warp.index / 4]
    }

    pub(super) fn wgmma(
        &mut self,
        &Wgmma { op, d, a, ref dot }: &Wgmma,
        mut inputs: &[Register],
    ) -> Attempt<Vec<Register>> {
        let (lane, quarter) = (self.group.first_lane(), self.warp.index % 4);
        let threads: u32 = self.device.program.launch.block().iter().product();
        let is_whole = threads as usize >= 32 * (self.warp.index - quarter + 4);
        require(is_whole, lane, || format!("needs a whole warpgroup, but the block has {threads} threads"))?;
        let mut take = |count: usize| inputs.split_off(..count).expect("the operands have been checked");
        let (accumulators, a_registers) = (take(d.register_count), take(a.map_or(1, |a| a.register_count)));
        let (b_descriptor, sparsity) = (&take(1)[0], op.is_sparse.then(|| take(2)));
        let uniform = |input: &Register, what: &str| {
            require_equal(input, u32::MAX, what)?;
            self.known(input.get(lane), lane, &format!("has an undefined {what}"))
        };
        let adds = uniform(&take(1)[0], "`scale-d`")? != 0;
        // Then come the scales, 1 or -1, and the flags that transpose, as far as the types have them.
        let negates = inputs.iter().take(2).filter(|scale| scale.bits[lane] & 2 != 0).count() == 1;
        let transposes = |index: usize| inputs.get(index).is_some_and(|flag| flag.bits[lane] != 0);
        let in_shared = |name, input: &Register, ty, is_transposed, first_line| {
            let descriptor = Descriptor::of_wgmma(name, uniform(input, "descriptor")?);
            Attempt::Ok(SharedMatrix {
                descriptor,
                rank: self.block.rank,
                ty,
                is_padded: false,
                is_transposed,
                first_line,
            })
        };
        let b = in_shared("b-desc", b_descriptor, op.b, transposes(2 + usize::from(a.is_none())), 0)?;
        let (mut operation, length) = (Operation::default(), op.shape.k >> u32::from(op.is_sparse));
        let mut rows = match a {
            Some(a) => a.lines(a_registers, op.a),
            None => {
                let a = in_shared("a-desc", &a_registers[0], op.a, transposes(2), 16 * quarter)?;
                self.read_matrix(a, [16, length], Stream::WGMMA, &mut operation, lane)?
            }
        };
        let columns = self.read_matrix(b, [op.shape.n, op.shape.k], Stream::WGMMA, &mut operation, lane)?;
        if let Some([metadata, selector]) = sparsity {
            let a = Fragment { element: op.a, lines: 16, length, run: per_register(op.a), register_count: 4 };
            rows = rows.expanded(op.a.bits(), lane, |row, group| {
                Ok(metadata_of(a, metadata, selector.bits[lane], row, group))
            })?;
        }
        if negates {
            rows.negate();
        }
        let mut results = d.build(d.positions().map(|(row, column)| {
            let addend = if adds { d.get(accumulators, (row, column)) } else { Word::default() };
            rows.dot(
                row,
                &columns,
                column,
                dot,
                (addend.early_if(|origin| matches!(origin, Origin::Accumulating { .. })), 0),
            )
        }));
        self.spend(16 * op.shape.n * op.shape.k / 256);

        let (ticket, site, time) = (self.issue(operation, lane)?, self.site(), self.now());
        let queue = &mut self.warpgroup().queues[quarter];
        queue.push(ticket, time);
        let origin = Origin::Accumulating { site, group: queue.commits as u32 };
        for result in &mut results {
            lanes_of(!result.tainted).for_each(|lane| {
                result.set(lane, Word { bits: result.bits[lane], unknown: mask(32), origin })
            });
        }
        Ok(results)
    }

    pub(super) fn commit_wgmma(&mut self, party: u32) {
        let (clock, quarter) = (self.completion_of(Stream::WGMMA, party), self.warp.index % 4);
        let warpgroup = self.warpgroup();
        warpgroup.queues[quarter].commits += 1;
        if !clock.is_empty() {
            warpgroup.clocks.entry(warpgroup.queues[quarter].commits).or_default().join(&clock);
        }
    }

    /// The mask of the warps of this warpgroup that may still commit, and have not committed `count` groups.
    pub(super) fn warps_behind(&self, count: u64) -> u32 {
        let (number, live) = (self.warp.index / 4, self.cluster.members[self.block.rank].live_warps);
        lanes_where(live & 0xf << (4 * number), |warp| {
            self.block.warpgroups[number].queues[warp % 4].commits < count
        })
    }

    /// Says whether all but the latest `pending` groups have completed.
    pub(super) fn wait_for_wgmma(&mut self, party: u32, pending: u64) -> Attempt<bool> {
        let (lane, quarter) = (self.group.first_lane(), self.warp.index % 4);
        let count = self.warpgroup().queues[quarter].commits.saturating_sub(pending);
        self.warp.blocker = Some(Blocker::Warpgroup(count));
        if self.is_still_blocked() {
            return Ok(false);
        }
        if count <= self.warpgroup().awaited[quarter] {
            return Ok(true);
        }
        for quarter in 0..4 {
            while let Some(entry) = self.warpgroup().queues[quarter].pop_before(count) {
                self.complete_operation(entry.ticket, lane)?;
            }
        }
        let warpgroup = self.warpgroup();
        warpgroup.awaited[quarter] = count;
        let (clock, least) =
            (warpgroup.clocks.get(&count).cloned(), warpgroup.awaited.into_iter().min().unwrap_or(0));
        warpgroup.clocks = warpgroup.clocks.split_off(&(least + 1));
        self.acquire_completion(party, &clock.unwrap_or_default());
        // Compilers copy accumulators that are in flight, so any register may hold one.
        let registers = self.warp.frames.iter_mut().flat_map(|frame| &mut frame.slots);
        for register in registers.filter(|register| register.tainted != 0) {
            let is_ready = |lane| matches!(register.get(lane).origin, Origin::Accumulating { group, .. } if group < count as u32);
            register.tainted &= !lanes_where(register.tainted, is_ready);
        }
        Ok(true)
    }
}
