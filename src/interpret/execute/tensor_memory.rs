//! The tensor memory of a block: its allocation, and the moves to and from it. PTX ISA, "Tensor Memory".
//!
//! It has 128 lanes of 512 columns of 32 bits. Its bytes are kept column by column, so that an allocation is one range.

use super::Executor;
use super::command::Operands;
use super::convergence::require_equal;
use super::descriptor::Descriptor;
use super::operation::{Operation, Signal};
use crate::interpret::Allocation;
use crate::interpret::calculation::Calculation;
use crate::interpret::fault::{Attempt, FaultKind, require};
use crate::interpret::memory::Spot;
use crate::interpret::sanitize::{Stream, Touch};
use crate::interpret::word::{Chunk, Origin, Register, Word};
use crate::isa::{
    Access, AddressSpace, Broadcast, MbarrierKind, Packing, TensorMemoryKind, TensorMemoryOp, TensorShape,
    mask,
};

pub(super) const TENSOR_LANES: usize = 128;
const COLUMNS: usize = 512;
const COLUMNS_PER_UNIT: usize = 32;

/// A cell of tensor memory.
#[derive(Copy, Clone)]
pub(super) struct Cell {
    /// The name of the operand that it comes from.
    pub name: &'static str,
    pub rank: usize,
    pub lane: usize,
    pub column: usize,
}

impl Cell {
    pub fn at(name: &'static str, rank: usize, address: u64) -> Self {
        Self { name, rank, lane: (address >> 16 & mask(16)) as usize, column: (address & mask(16)) as usize }
    }

    pub fn plus(self, lanes: usize, columns: usize) -> Self {
        Self { lane: self.lane + lanes, column: self.column + columns, ..self }
    }
}

/// The lane and the column, from the instruction's address, of a register of a thread.
fn place_of(shape: Option<TensorShape>, thread: usize, register: usize) -> (usize, usize) {
    match shape {
        Some(TensorShape::L16x64) => (thread / 4 + 8 * (thread % 2), thread / 2 % 2 + 2 * register),
        Some(TensorShape::L16x128) => (thread / 4 + 8 * (register % 2), thread % 4 + 4 * (register / 2)),
        Some(TensorShape::L16x256) => {
            (thread / 4 + 8 * (register / 2 % 2), 2 * (thread % 4) + register % 2 + 8 * (register / 4))
        }
        Some(TensorShape::L16x32Twice) => (thread % 16, register),
        _ => (thread, register),
    }
}

impl Executor<'_, '_> {
    #[inline]
    fn spot_of(&self, Cell { name, rank, lane: tensor_lane, column }: Cell, lane: usize) -> Attempt<Spot> {
        let member = &self.cluster.members[rank];
        if tensor_lane < TENSOR_LANES
            && column < COLUMNS
            && member.columns >> (column / COLUMNS_PER_UNIT) & 1 != 0
        {
            return Ok(Spot { area: member.tensor_area, offset: 4 * (column * TENSOR_LANES + tensor_lane) });
        }
        let complaint = format!(
            "reaches lane {tensor_lane} of column {column} of tensor memory from `{name}`, which is not allocated"
        );
        Err(FaultKind::OutOfBounds.in_lane(lane, complaint))
    }

    /// The pipeline of `tcgen05` sees its own results at once.
    #[inline]
    pub(super) fn read_cell(&mut self, cell: Cell, stream: Stream, lane: usize) -> Attempt<Word> {
        let spot = self.spot_of(cell, lane)?;
        self.watch(Touch::read(stream), lane, spot, 4)?;
        let mut word = self.device.memory.read(spot, 0, 4);
        if word.unknown != 0 && word.origin == Origin::Fresh {
            let (read, _) = self.device.unwritten_reads.insert_full((self.site(), Allocation::TensorMemory));
            word.origin = Origin::Unwritten { read: read as u32, offset_bytes: spot.offset as u32 };
        }
        Ok(word.early_if(|origin| stream == Stream::PIPELINE && matches!(origin, Origin::Pipelined { .. })))
    }

    #[inline]
    pub(super) fn write_cell(
        &mut self,
        cell: Cell,
        word: Word,
        operation: &mut Operation,
        lane: usize,
    ) -> Attempt {
        let (spot, stream) = (
            self.spot_of(cell, lane)?,
            if operation.is_pipelined { Stream::PIPELINE } else { Stream::TENSOR_STORES },
        );
        self.device.memory.write(spot, 0, 4, word);
        operation.concealed.push(spot, 4);
        self.watch(Touch::write(stream), lane, spot, 4)
    }

    /// The instructions that a whole warp runs. `inputs` are their operands in order.
    pub(super) fn access_tensor_memory(
        &mut self,
        op: TensorMemoryOp,
        inputs: &[Register],
        output_count: usize,
        reduce: Option<&Calculation>,
    ) -> Attempt<Vec<Register>> {
        let lane = self.group.first_lane();
        self.pair_or_self(op.cta_group.unwrap_or(1), lane)?;
        let uniform = |index: usize| {
            require_equal(&inputs[index], u32::MAX, "address or count")?;
            self.known(inputs[index].get(lane), lane, "has an undefined operand")
        };
        match op.kind {
            TensorMemoryKind::Relinquish => self.cluster.members[self.block.rank].may_allocate = false,
            TensorMemoryKind::Allocate => self.allocate_columns(op, uniform(0)?, uniform(1)?, lane)?,
            TensorMemoryKind::Deallocate => self.free_columns(uniform(0)?, uniform(1)?, lane)?,
            _ => {
                let is_split = op.shape == Some(TensorShape::L16x32Twice);
                let (start, split) = (
                    Cell::at("taddr", self.block.rank, uniform(0)?),
                    if is_split { uniform(1)? & mask(16) } else { 0 },
                );
                let stored = &inputs[1 + usize::from(is_split)..];
                let mut loaded = self.move_cells(
                    op,
                    start,
                    split as usize,
                    stored,
                    output_count - usize::from(reduce.is_some()),
                )?;
                if let Some(reduce) = reduce {
                    let mut reduced = Register::default();
                    for lane in 0..32 {
                        let words = loaded.iter().map(|register| register.get(lane));
                        reduced.set(
                            lane,
                            words.reduce(|all, word| reduce.apply(&[all, word])[0]).unwrap_or_default(),
                        );
                    }
                    loaded.push(reduced);
                }
                return Ok(loaded);
            }
        }
        Ok(Vec::new())
    }

    fn allocate_columns(&mut self, op: TensorMemoryOp, address: u64, count: u64, lane: usize) -> Attempt {
        let is_valid = (32..=COLUMNS as u64).contains(&count)
            && count.is_multiple_of(32)
            && (op.is_exclusive || count.is_power_of_two());
        require(is_valid, lane, || {
            format!("has `nCols` {count}, which is no power of 2 from 32 to {COLUMNS}")
        })?;
        let (member, units) = (&mut self.cluster.members[self.block.rank], count as usize / COLUMNS_PER_UNIT);
        require(member.may_allocate, lane, || {
            "allocates after its block has relinquished the permit".into()
        })?;
        let wanted = mask(units as u32) as u32;
        let first =
            (0..=COLUMNS / COLUMNS_PER_UNIT - units).find(|first| member.columns & wanted << first == 0);
        let first = first.ok_or_else(|| {
            FaultKind::OutOfMemory.in_lane(lane, format!("finds no {count} free columns of tensor memory"))
        })?;
        member.columns |= wanted << first;
        let [start, end] = [first, first + units].map(|unit| 4 * TENSOR_LANES * COLUMNS_PER_UNIT * unit);
        self.device.memory.undefine(member.tensor_area, start..end).map_err(|why| why.in_lane(lane))?;
        self.device.worked_bytes += (end - start) as u64;
        let spot = self.spot(op.space, address, lane, [4, 4], Access::Write)?;
        self.device.memory.write(spot, 0, 4, ((first * COLUMNS_PER_UNIT) as u64).into());
        self.watch(Touch::allocation(), lane, spot, 4)
    }

    fn free_columns(&mut self, address: u64, count: u64, lane: usize) -> Attempt {
        let start = Cell::at("taddr", self.block.rank, address);
        let is_whole = start.lane == 0 && count > 0 && (start.column as u64 | count).is_multiple_of(32);
        require(is_whole, lane, || {
            format!("has `taddr` {address:#x} and `nCols` {count}, which no allocation has")
        })?;
        for column in (0..count as usize).step_by(COLUMNS_PER_UNIT) {
            let spot = self.spot_of(start.plus(0, column), lane)?;
            self.watch(Touch::write(Stream::GENERIC), lane, spot, 4 * TENSOR_LANES * COLUMNS_PER_UNIT)?;
            self.cluster.members[start.rank].columns &= !(1 << ((start.column + column) / COLUMNS_PER_UNIT));
        }
        Ok(())
    }

    /// Stores `stored`, or loads `load_count` registers. Those are defined at once, since the hardware tracks them.
    fn move_cells(
        &mut self,
        op: TensorMemoryOp,
        start: Cell,
        split: usize,
        stored: &[Register],
        load_count: usize,
    ) -> Attempt<Vec<Register>> {
        let (lane, first) = (self.group.first_lane(), 32 * (self.warp.index % 4));
        let end = start.lane + if op.shape == Some(TensorShape::L32x32) { 32 } else { 16 };
        let complaint = || {
            format!(
                "has a `taddr` for the lanes {} to {}, but its warp reaches only {first} to {}",
                start.lane,
                end - 1,
                first + 31
            )
        };
        require(first <= start.lane && end <= first + 32, lane, complaint)?;
        let (mut loaded, mut operation) = (vec![Register::default(); load_count], Operation::default());
        // Packed, a register is the low halves of two columns.
        let (parts, width) = if op.packs || op.unpacks { (2, 16) } else { (1, 32) };
        for (register, thread, part) in itertools::iproduct!(0..load_count.max(stored.len()), 0..32, 0..parts)
        {
            let (row, column) = place_of(op.shape, thread, register);
            let (cell, at) =
                (start.plus(row, parts * column + part + split * (thread / 16)), part as u32 * width);
            match stored.get(register) {
                Some(stored) => {
                    self.write_cell(cell, stored.get(thread).field(at, width), &mut operation, lane)?
                }
                None => {
                    let word = loaded[register]
                        .get(thread)
                        .with_field(at, self.read_cell(cell, Stream::TENSOR_LOADS, lane)?.field(0, width));
                    loaded[register].set(thread, word);
                }
            }
        }
        self.spend(load_count + stored.len());
        if !stored.is_empty() {
            let ticket = self.issue(operation, lane)?;
            self.warp.tensor_stores.push(ticket);
        }
        Ok(loaded)
    }

    pub(super) fn wait_for_tensor_memory(&mut self, stream: Stream, party: u32) -> Attempt {
        if stream == Stream::TENSOR_STORES {
            let lane = self.group.first_lane();
            std::mem::take(&mut self.warp.tensor_stores)
                .into_iter()
                .try_for_each(|ticket| self.complete_operation(ticket, lane))?;
        }
        let clock = self.stamp(stream, u32::MAX);
        self.acquire_completion(party, &clock);
        Ok(())
    }

    pub(super) fn add_to_pipeline(&mut self, operation: Operation, lane: usize) -> Attempt {
        let ticket = self.issue(operation, lane)?;
        self.warp.pipeline.push(ticket);
        Ok(())
    }

    /// `tcgen05.cp`
    pub(super) fn copy_to_tensor_memory(
        &mut self,
        op: TensorMemoryOp,
        mut operands: Operands,
        lane: usize,
    ) -> Attempt {
        let (address, descriptor) =
            (operands.number(), Descriptor::of_tcgen05("s-desc", operands.number(), lane)?);
        let (rows, chunks) = match op.shape {
            Some(TensorShape::L128x256) => (128, 2),
            Some(TensorShape::L4x256) => (4, 2),
            Some(TensorShape::L64x128) => (64, 1),
            Some(TensorShape::L32x128) => (32, 1),
            _ => (128, 1),
        };
        let mut operation = Operation { is_pipelined: true, ..Operation::default() };
        for (rank, index, row) in
            itertools::iproduct!(self.pair_or_self(op.cta_group.unwrap_or(1), lane)?, 0..chunks, 0..rows)
        {
            let source = descriptor.address(row as u64, (Chunk::BYTES * index) as u64, false);
            let mut chunk =
                self.read_described(descriptor, source, rank, Stream::PIPELINE, &mut operation, lane)?;
            if let Some(packing) = op.packing {
                chunk = chunk.repacked(packing.element_bits(), packing.element_bits(), 8);
                // A product wants four bits in the middle of their byte.
                let shift = if packing == Packing::Fours { 2 } else { 0 };
                (chunk.bits, chunk.unknown) = (chunk.bits << shift, chunk.unknown << shift);
            }
            let (first, copies, distance) = match op.broadcast {
                Some(Broadcast::All) => (row, 4, 32),
                Some(Broadcast::Alternate) => (row, 2, 64),
                Some(Broadcast::Adjacent) => (row % 32 + 64 * (row / 32), 2, 32),
                None => (row * (TENSOR_LANES / rows), 1, 0),
            };
            for (copy, word) in itertools::iproduct!(0..copies, 0..4) {
                let cell = Cell::at("taddr", rank, address).plus(first + copy * distance, 4 * index + word);
                self.write_cell(cell, chunk.field(32 * word as u32, 32), &mut operation, lane)?;
            }
        }
        self.add_to_pipeline(operation, lane)
    }

    /// `tcgen05.shift`: in eight columns, each of 31 lanes gets what the next one held.
    pub(super) fn shift_tensor_memory(&mut self, op: TensorMemoryOp, address: u64, lane: usize) -> Attempt {
        require((address >> 16).is_multiple_of(32), lane, || {
            format!("has `taddr` {address:#x}, whose lane is no multiple of 32")
        })?;
        let mut operation = Operation { is_pipelined: true, ..Operation::default() };
        for (rank, column, row) in
            itertools::iproduct!(self.pair_or_self(op.cta_group.unwrap_or(1), lane)?, 0..8, 0..31)
        {
            let cell = Cell::at("taddr", rank, address).plus(row, column);
            let word = self.read_cell(cell.plus(1, 0), Stream::PIPELINE, lane)?;
            self.write_cell(cell, word, &mut operation, lane)?;
        }
        self.add_to_pipeline(operation, lane)
    }

    /// `tcgen05.commit`
    pub(super) fn commit_pipeline(
        &mut self,
        op: TensorMemoryOp,
        mut operands: Operands,
        lane: usize,
    ) -> Attempt {
        let (address, mut operation) = (operands.number(), Operation::default());
        let ranks = match op.multicast {
            Some(_) => self.ranks_of(operands.number(), lane)?.collect(),
            None => vec![self.rank_at(op.space, address)],
        };
        for rank in ranks {
            let mbarrier =
                self.mbarrier_at(Some(AddressSpace::ClusterShared), Self::in_block(address, rank), lane)?;
            operation.signals.push(Signal { mbarrier, kind: MbarrierKind::Arrive, amount: 1 });
        }
        (operation.earlier, operation.clock) =
            (std::mem::take(&mut self.warp.pipeline), self.completion_of(Stream::PIPELINE, 1 << lane));
        self.add_to_pipeline(operation, lane)
    }
}
