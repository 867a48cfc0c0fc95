//! Hands each lane's command, with the values of its operands, to the unit that carries it out.

use smallvec::SmallVec;

use super::Executor;
use crate::interpret::fault::{Attempt, require};
use crate::interpret::program::{Command, Regs};
use crate::interpret::sanitize::{Stream, Touch};
use crate::interpret::word::{Chunk, Word, lanes_of};
use crate::isa::{Access, AddressSpace, OtherKind, Semantics, TensorMemoryKind};

/// One lane's values of an operand.
pub(super) type Words = SmallVec<[Word; 4]>;

/// One lane's operands, all defined, to be taken in order.
pub(super) struct Operands {
    rest: std::vec::IntoIter<(SmallVec<[u64; 4]>, bool)>,
}

impl Operands {
    /// The next one's numbers; none if it is left out.
    pub fn list(&mut self) -> SmallVec<[u64; 4]> {
        self.rest.next().unwrap_or_default().0
    }

    /// The next one; 0 if it is left out.
    pub fn number(&mut self) -> u64 {
        self.list().first().copied().unwrap_or(0)
    }

    pub fn next_is_address(&self) -> bool {
        self.rest.as_slice().first().is_some_and(|next| next.1)
    }

    pub fn next_is_vector(&self) -> bool {
        self.rest.as_slice().first().is_some_and(|next| next.0.len() > 1)
    }
}

impl Executor<'_, '_> {
    pub(super) fn command(&mut self, command: &Command) -> Attempt {
        self.device.change_count += 1;
        for lane in lanes_of(self.group.lanes) {
            let read = |regs: &Regs| regs.iter().map(|&reg| self.reg(reg).get(lane)).collect();
            let words: Vec<Words> = command.operands.iter().map(read).collect();
            // These two have operands that may be undefined.
            let results = match command.semantics {
                Semantics::Remote(op) => self.store_remotely(op, &words, lane).map(|()| Words::new())?,
                Semantics::Texture(op) => self.texture(op, &words, lane)?,
                semantics => {
                    let mut operands = Vec::new();
                    for (index, words) in words.iter().enumerate() {
                        let numbers =
                            words.iter().map(|&word| self.known(word, lane, "has an undefined operand"));
                        operands
                            .push((numbers.collect::<Attempt<_>>()?, command.addresses >> index & 1 != 0));
                    }
                    self.carry_out(semantics, Operands { rest: operands.into_iter() }, lane)?
                        .into_iter()
                        .collect()
                }
            };
            command
                .outputs
                .iter()
                .zip(results)
                .for_each(|(&output, word)| self.reg_mut(output).set(lane, word));
        }
        self.check_step_limit()
    }

    fn carry_out(
        &mut self,
        semantics: Semantics,
        mut operands: Operands,
        lane: usize,
    ) -> Attempt<Option<Word>> {
        match semantics {
            Semantics::Bulk(op) => self.copy_in_bulk(op, operands, lane),
            Semantics::TensorMap(op) => self.set_map_field(op, operands, lane),
            Semantics::TensorMma(op) => self.multiply_in_tensor_memory(op, operands, lane),
            Semantics::TensorMemory(op) if op.kind == TensorMemoryKind::Copy => {
                self.copy_to_tensor_memory(op, operands, lane)
            }
            Semantics::TensorMemory(op) if op.kind == TensorMemoryKind::Shift => {
                self.shift_tensor_memory(op, operands.number(), lane)
            }
            Semantics::TensorMemory(op) => self.commit_pipeline(op, operands, lane),
            Semantics::Other(OtherKind::Fill) => self.fill(operands.number(), operands.number(), lane),
            Semantics::Other(kind @ (OtherKind::Cancel | OtherKind::CancelForCluster)) => {
                self.cancel([operands.number(), operands.number()], kind == OtherKind::CancelForCluster, lane)
            }
            _ => {
                let is_image =
                    (1..=self.device.program.launch.textures.len() as u64).contains(&operands.number());
                return Ok(Some(
                    u64::from(is_image && semantics != Semantics::Other(OtherKind::IsSampler)).into(),
                ));
            }
        }
        .map(|()| None)
    }

    /// `st.bulk`. The low bits of a generic address are the shared one.
    fn fill(&mut self, address: u64, size_bytes: u64, lane: usize) -> Attempt {
        require(size_bytes.is_multiple_of(8), lane, || {
            format!("has the `size` {size_bytes}, which is no multiple of 8")
        })?;
        for offset in (0..size_bytes).step_by(8) {
            let spot = self.spot(
                Some(AddressSpace::Shared),
                address.wrapping_add(offset),
                lane,
                [8, 8],
                Access::Write,
            )?;
            let changed = self.device.memory.areas[spot.area].write_chunk(spot.offset, 8, Chunk::default());
            self.watch_bytes(Touch::write(Stream::GENERIC), lane, spot, Touch::bytes(8), changed)?;
        }
        self.spend(size_bytes as usize / 64);
        Ok(())
    }
}
