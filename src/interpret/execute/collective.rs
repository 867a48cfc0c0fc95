//! Instructions at which lanes wait for each other: `shfl`, `vote`, `match`, `redux`, barriers and the like.
//!
//! Lanes that wait at instructions of one kind with one mask form a party, even in different branches, which only
//! aligned instructions forbid. It goes on once all the lanes of the mask that have not ended are in it.

use smallvec::SmallVec;

use super::Executor;
use super::barrier::{BARRIER_COUNT, Tally};
use super::schedule::{Blocker, Group};
use crate::interpret::fault::{Attempt, FaultKind};
use crate::interpret::program::{Action, Collective, CollectiveKind, Reg};
use crate::interpret::sanitize::Stream;
use crate::interpret::word::{Origin, Register, Word, lanes_of, lanes_where};
use crate::isa::{BarrierKind, WarpKind, WarpMode, WarpOp};

impl<'p> Executor<'_, 'p> {
    pub(super) fn collective_of(&self, group: Group) -> &'p Collective {
        let Action::Collective(collective) = &self.step_of(group).action else {
            unreachable!("a group waits only at a collective")
        };
        collective
    }

    #[inline(always)]
    fn reg_of(&self, group: Group, reg: Reg) -> &Register {
        self.warp.registers(group.frame, &self.device.program.constants).get(reg)
    }

    pub(super) fn join_collective(&mut self) -> Attempt {
        let members = self.collective_of(self.group).members;
        let masks = self.defined(members, "has an undefined mask")?;
        let suspects = self.group.lanes & !self.reg(members).uniform().unwrap_or(0) as u32;
        if let Some(lane) = lanes_of(suspects).find(|&lane| masks[lane] >> lane & 1 == 0) {
            let complaint = format!("has the mask {:#010x}, which leaves out this lane", masks[lane]);
            return Err(FaultKind::BadOperand.in_lane(lane, complaint));
        }
        self.warp.park(Group { waits: true, ..self.group });
        self.complete_collectives()
    }

    /// The lanes that wait with `lane` of `group`, and those that they still wait for.
    pub(super) fn party_of(&self, group: Group, lane: usize) -> (u32, u32) {
        let collective = self.collective_of(group);
        let members = self.reg_of(group, collective.members).bits[lane];
        let mut party = 0;
        for &other in self.warp.groups.iter().filter(|other| other.waits) {
            let theirs = self.collective_of(other);
            if (&theirs.kind, theirs.inputs.len()) == (&collective.kind, collective.inputs.len()) {
                let masks = self.reg_of(other, theirs.members);
                party |= if masks.uniform() == Some(members) {
                    other.lanes
                } else {
                    lanes_where(other.lanes, |lane| masks.bits[lane] == members)
                };
            }
        }
        (party, members as u32 & self.warp.live & !party)
    }

    /// Lets every party go on that is complete.
    pub(super) fn complete_collectives(&mut self) -> Attempt {
        let mut seen = 0;
        while let Some(&group) = self.warp.groups.iter().find(|group| group.waits && group.lanes & !seen != 0)
        {
            let (party, missing) = self.party_of(group, (group.lanes & !seen).trailing_zeros() as usize);
            seen |= party;
            if missing == 0 {
                self.group = Group { lanes: group.lanes & party, ..group };
                self.complete(party)?;
            }
        }
        Ok(())
    }

    fn complete(&mut self, party: u32) -> Attempt {
        let collective = self.collective_of(self.group);
        let mut parts = SmallVec::<[Group; 2]>::new();
        for &group in self.warp.groups.iter().filter(|group| group.lanes & party != 0) {
            parts.push(Group { lanes: group.lanes & party, ..group });
        }
        self.require_one_instruction(&parts)?;
        if collective.kind.is_on_matrices() && party != self.warp.lanes {
            let complaint = format!("needs the lanes {:#010x}, which have ended", self.warp.lanes & !party);
            return Err(self.problem(FaultKind::Divergence, complaint));
        }
        let results = if let CollectiveKind::Barrier(arrival) = collective.kind
            && let Some(inputs) = self.constant_inputs(&parts)
        {
            self.barrier(arrival, party, &inputs)?
        } else {
            let inputs = self.merged_inputs(party, &parts);
            self.watch_meeting(&collective.kind, party);
            self.results_of(collective, party, &inputs)?
        };
        let Some(results) = results else { return Ok(()) };
        if collective.kind.accesses_memory() {
            self.device.change_count += 1;
            self.watch_meeting(&collective.kind, party);
        }
        self.warp.groups.retain_mut(|group| {
            group.lanes &= !party;
            group.lanes != 0
        });
        for part in parts {
            for (&output, result) in self.collective_of(part).outputs.iter().zip(&results) {
                let register = self.warp.register_mut(part.frame, output);
                lanes_of(part.lanes).for_each(|lane| register.set(lane, result.get(lane)));
            }
            self.warp.park(Group { pc: part.pc + 1, waits: false, ..part });
        }
        Ok(())
    }

    /// What each lane of the party brings, whichever instruction it stands at.
    fn merged_inputs(&self, party: u32, parts: &[Group]) -> Vec<Register> {
        let merged = |(index, &own): (usize, &Reg)| {
            let mut input = self.reg_of(self.group, own).clone();
            lanes_of(!party)
                .for_each(|lane| input.set(lane, Word::undefined(64, Origin::AbsentLane(self.site()))));
            for &part in parts.iter().filter(|part| part.lanes != self.group.lanes) {
                let theirs = self.reg_of(part, self.collective_of(part).inputs[index]);
                lanes_of(part.lanes).for_each(|lane| input.set(lane, theirs.get(lane)));
            }
            input
        };
        self.collective_of(self.group).inputs.iter().enumerate().map(merged).collect()
    }

    /// The same without a copy, for the two constants of the usual barrier.
    fn constant_inputs(&self, parts: &[Group]) -> Option<[&'p Register; 2]> {
        let (&[part], constants) = (parts, &self.device.program.constants) else { return None };
        let &[Reg::Constant(first), Reg::Constant(second)] = &self.collective_of(part).inputs[..] else {
            return None;
        };
        Some([first, second].map(|index| &constants[index as usize]))
    }

    /// `None` while other warps have to be waited for.
    fn results_of(
        &mut self,
        collective: &Collective,
        party: u32,
        inputs: &[Register],
    ) -> Attempt<Option<Vec<Register>>> {
        use CollectiveKind::Warp;
        let each = |word: &dyn Fn(usize) -> Word| {
            let mut register = Register::default();
            lanes_of(party).for_each(|lane| register.set(lane, word(lane)));
            register
        };
        let tainted = inputs.first().map_or(0, |input| input.tainted & party);
        let origin = lanes_of(tainted).next().map(|lane| inputs[0].get(lane).origin);
        let unless_tainted =
            |bits: u32, width| Word::or_undefined(origin.map_or(Ok(bits.into()), Err), width);
        let equal_to =
            |lane: usize| lanes_where(party, |other| inputs[0].bits[other] == inputs[0].bits[lane]);
        let leader = party.trailing_zeros() as usize;
        Ok(Some(match collective.kind {
            CollectiveKind::Sync | CollectiveKind::Meet => Vec::new(),
            Warp(WarpOp { kind: WarpKind::Shuffle, mode, .. }) => {
                let source = |lane| {
                    Ok(shuffled(mode, lane, inputs[1].get(lane).known()?, inputs[2].get(lane).known()?))
                };
                let read =
                    |lane| source(lane).map(|source| inputs[0].get(source.unwrap_or(lane)).field(0, 32));
                vec![
                    each(&|lane| read(lane).unwrap_or_else(|origin| Word::undefined(32, origin))),
                    each(&|lane| Word::or_undefined(source(lane).map(|source| source.is_some().into()), 1)),
                ]
            }
            Warp(WarpOp { kind: WarpKind::Vote, mode, .. }) => {
                let ayes = lanes_where(party, |lane| inputs[0].bits[lane] != 0);
                vec![Register::splat(match mode {
                    Some(WarpMode::Ballot) => Word {
                        bits: ayes.into(),
                        unknown: tainted.into(),
                        origin: origin.unwrap_or_default(),
                    },
                    Some(WarpMode::All) => unless_tainted((ayes == party).into(), 1),
                    Some(WarpMode::Any) => unless_tainted((ayes != 0).into(), 1),
                    _ => unless_tainted((ayes == party || ayes == 0).into(), 1),
                })]
            }
            Warp(WarpOp { kind: WarpKind::MatchAny, .. }) => {
                vec![each(&|lane| unless_tainted(equal_to(lane), 32))]
            }
            Warp(WarpOp { kind: WarpKind::MatchAll, .. }) => {
                let are_equal = equal_to(leader) == party;
                let mask = unless_tainted(if are_equal { party } else { 0 }, 32);
                [mask, unless_tainted(are_equal.into(), 1)].map(Register::splat).into()
            }
            Warp(WarpOp { kind: WarpKind::Reduce, ty, .. }) => {
                let combine = collective.combine.as_ref().expect("a reduction has an operation");
                // Even a lone float has to pass through `min` or `max`, which makes a NaN canonical.
                let again = ty.is_some_and(|ty| ty.is_float()).then_some(leader);
                let words = lanes_of(party).chain(again).map(|lane| inputs[0].get(lane));
                Vec::from_iter(words.reduce(|all, word| combine.apply(&[all, word])[0]).map(Register::splat))
            }
            Warp(WarpOp { kind: WarpKind::Elect, .. }) => {
                vec![Register::splat((leader as u64).into()), each(&|lane| u64::from(lane == leader).into())]
            }
            Warp(WarpOp { kind: WarpKind::ActiveMask, .. }) => unreachable!("`activemask` waits for no lane"),
            CollectiveKind::Barrier(arrival) => return self.barrier(arrival, party, &Vec::from_iter(inputs)),
            CollectiveKind::Tiles(op) => self.access_tiles(op, inputs, collective.outputs.len())?,
            CollectiveKind::Transpose => vec![super::matrix::transposed(&inputs[0])],
            CollectiveKind::Multiply(ref product) => self.multiply(product, inputs)?,
            CollectiveKind::Fragment(access) => self.access_fragment(access, inputs)?,
            CollectiveKind::ArriveInCluster { is_relaxed } => {
                self.arrive_in_cluster(party, is_relaxed).map(|()| Vec::new())?
            }
            CollectiveKind::WaitInCluster => return Ok(self.wait_in_cluster(party).then(Vec::new)),
            CollectiveKind::Wgmma(ref wgmma) => self.wgmma(wgmma, inputs)?,
            CollectiveKind::CommitWgmma => {
                self.commit_wgmma(party);
                Vec::new()
            }
            CollectiveKind::WaitForWgmma(pending) => {
                return Ok(self.wait_for_wgmma(party, pending)?.then(Vec::new));
            }
            CollectiveKind::TensorMemory(op) => {
                self.access_tensor_memory(op, inputs, collective.outputs.len(), collective.combine.as_ref())?
            }
            CollectiveKind::WaitForTensorLoads => {
                self.wait_for_tensor_memory(Stream::TENSOR_LOADS, party).map(|()| Vec::new())?
            }
            CollectiveKind::WaitForTensorStores => {
                self.wait_for_tensor_memory(Stream::TENSOR_STORES, party).map(|()| Vec::new())?
            }
            CollectiveKind::CopyTensorMap => self.copy_tensor_map(inputs).map(|()| Vec::new())?,
        }))
    }

    fn barrier(
        &mut self,
        arrival: BarrierKind,
        party: u32,
        inputs: &[&Register],
    ) -> Attempt<Option<Vec<Register>>> {
        let warp = self.warp.index;
        if self.warp.blocker.is_none() {
            inputs
                .iter()
                .try_for_each(|input| self.require_defined(input, party, "has an undefined operand"))?;
            let lane = self.group.first_lane();
            let (number, threads) = (inputs[0].bits[lane] as usize, inputs[1].bits[lane] as usize);
            let expected_warps = Some(threads / 32).filter(|&warps| warps != 0);
            let reduces = inputs.len() > 2;
            let suspects =
                lanes_of(if inputs[..2].iter().all(|it| it.uniform().is_some()) { 0 } else { party });
            let complaint = match suspects.clone().find(|&other| inputs[0].bits[other] as usize != number) {
                Some(other) => {
                    Some(format!("names barrier {number}, and lane {other} of its warp another one"))
                }
                None if number >= BARRIER_COUNT => {
                    Some(format!("names barrier {number}, but the last is 15"))
                }
                None if let Some(other) =
                    suspects.clone().find(|&it| inputs[1].bits[it] as usize != threads) =>
                {
                    Some(format!("counts {threads} threads, and lane {other} of its warp another number"))
                }
                None if threads % 32 != 0 => {
                    Some(format!("counts {threads} threads, which is no multiple of 32"))
                }
                None if threads == 0 && arrival == BarrierKind::Arrive => {
                    Some("counts no threads".to_owned())
                }
                None => self.block.barriers.conflict(number, expected_warps, reduces),
            };
            if let Some(complaint) = complaint {
                return Err(FaultKind::BadOperand.in_lane(lane, complaint));
            }
            let trues = inputs.get(2).map_or(0, |input| lanes_where(party, |lane| input.bits[lane] != 0));
            let clock =
                if expected_warps.is_none() { self.release_for_block(party) } else { self.release(party) };
            let tally = Tally {
                trues: trues.count_ones(),
                threads: inputs.get(2).map_or(0, |_| party.count_ones()),
                clock,
            };
            let waits = arrival != BarrierKind::Arrive;
            self.block.barriers.arrive(number, expected_warps, waits.then_some(warp), tally);
            self.warp.blocker = waits.then_some(Blocker::Barrier(number));
        }
        if self.is_still_blocked() {
            return Ok(None);
        }
        let Tally { trues, threads, clock } = self.block.barriers.take_result(warp);
        self.acquire(party, &clock);
        let result = match arrival {
            BarrierKind::Count => trues.into(),
            BarrierKind::All => u64::from(trues == threads),
            BarrierKind::Any => u64::from(trues != 0),
            _ => return Ok(Some(Vec::new())),
        };
        Ok(Some(vec![Register::splat(result.into())]))
    }
}

/// The lane that `lane` reads; `None` if that would be outside its segment. PTX ISA, "shfl.sync".
fn shuffled(mode: Option<WarpMode>, lane: usize, amount: u64, bounds: u64) -> Option<usize> {
    let (amount, clamp, segment_mask) =
        (amount as usize & 31, bounds as usize & 31, bounds as usize >> 8 & 31);
    let (first, limit) = (lane & segment_mask, lane & segment_mask | clamp & !segment_mask);
    match mode? {
        WarpMode::Up => lane.checked_sub(amount).filter(|&source| source >= limit),
        WarpMode::Down => Some(lane + amount).filter(|&source| source <= limit),
        WarpMode::Butterfly => Some(lane ^ amount).filter(|&source| source <= limit),
        _ => Some(first | amount & !segment_mask).filter(|&source| source <= limit),
    }
}
