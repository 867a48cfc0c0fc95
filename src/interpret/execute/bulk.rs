//! Bulk copies and reductions, which move 16 bytes at a time, and `st.async` and `red.async`.

use super::Executor;
use super::command::{Operands, Words};
use super::operation::{HeldStore, Operation, Signal};
use crate::eval::FloatFormat;
use crate::interpret::calculation::Combiner;
use crate::interpret::fault::{Attempt, FaultKind, require};
use crate::interpret::layout::RANK_SHIFT;
use crate::interpret::memory::Spot;
use crate::interpret::sanitize::{Stream, Touch};
use crate::interpret::word::{Chunk, Origin, Word, lanes_of};
use crate::isa::{Access, AddressSpace, BulkOp, InstType, MbarrierKind, Packing, RemoteOp, Rounding, Scope};

/// No block has this much shared memory.
pub(super) const MOST_BULK_BYTES: u64 = 1 << RANK_SHIFT;

/// Sixteen bytes of shared memory, and the bytes of the other side that belong to them.
#[derive(Copy, Clone)]
pub(super) struct Piece {
    /// In the destination of a copy that signals, and in the source of any other.
    pub shared: u64,
    pub other: u64,
    /// The bytes from `other` that take part, which are none outside a tensor.
    pub bytes: [usize; 2],
}

/// What a copy moves, and how.
#[derive(Default)]
pub(super) struct Transfer {
    pub pieces: Vec<Piece>,
    /// What a load gives for the bytes that take no part.
    pub fill: Chunk,
    pub packing: Option<Packing>,
    pub rounds_to_tf32: bool,
    pub flushes: bool,
    /// The type that a reduction computes with.
    pub ty: Option<InstType>,
}

impl Executor<'_, '_> {
    pub(super) fn copy_in_bulk(&mut self, op: BulkOp, mut operands: Operands, lane: usize) -> Attempt {
        let (to, from) = (operands.list(), operands.list());
        let (shared, other) = if op.signals { (to[0], from) } else { (from[0], to) };
        let mut transfer = Transfer::default();
        if op.dimensions.is_none() {
            let size_bytes = operands.number();
            let ignored = if op.ignores_ends { [operands.number(), operands.number()] } else { [0; 2] };
            transfer = self.range_transfer(op, [shared, other[0]], size_bytes, ignored, lane)?;
        }
        let mbarrier = op.signals.then(|| operands.number());
        if op.dimensions.is_some() {
            transfer = self.box_transfer(op, shared, &other, &mut operands, lane)?;
        }
        self.spend(transfer.pieces.len() / 4);
        let combiner = op.update.map(|update| {
            let combiner = transfer.ty.and_then(|ty| Combiner::new(update, ty, !transfer.flushes));
            let complaint = "reduces with an operation that the tensor map's `element` does not have";
            combiner.map(Box::new).ok_or_else(|| FaultKind::BadOperand.in_lane(lane, complaint))
        });
        let combiner = combiner.transpose()?;
        let Some(mbarrier) = mbarrier else {
            if op.has_cache_policy {
                operands.number();
            }
            let bytes = if op.masks_bytes { operands.number() as u32 } else { u32::MAX };
            return self.store_in_bulk(
                &transfer,
                Operation { combiner, ..Operation::default() },
                bytes,
                lane,
            );
        };
        let is_paired = self.pair_or_self(op.cta_group.unwrap_or(1), lane)?.len() == 2;
        let (rank, signaled) = (
            self.rank_at(Some(op.to), shared),
            self.rank_at(Some(if is_paired { AddressSpace::ClusterShared } else { op.to }), mbarrier),
        );
        let ranks = match op.multicast {
            Some(_) => self.ranks_of(operands.number(), lane)?.collect(),
            None => vec![rank],
        };
        let complaint =
            || format!("writes to block {rank} of the cluster, but its `mbar` is in block {signaled}");
        require(
            op.multicast.is_some() || rank == signaled || is_paired && rank / 2 == signaled / 2,
            lane,
            complaint,
        )?;
        for rank in ranks {
            let signaled = if is_paired { rank & !1 | signaled & 1 } else { rank };
            let mbarrier = self.mbarrier_at(
                Some(AddressSpace::ClusterShared),
                Self::in_block(mbarrier, signaled),
                lane,
            )?;
            let operation = Operation { combiner: combiner.clone(), ..Operation::default() };
            self.load_in_bulk(op.from, &transfer, operation, rank, mbarrier, lane)?;
        }
        Ok(())
    }

    fn range_transfer(
        &self,
        op: BulkOp,
        [shared, other]: [u64; 2],
        size_bytes: u64,
        [left, right]: [u64; 2],
        lane: usize,
    ) -> Attempt<Transfer> {
        let is_valid = size_bytes.is_multiple_of(16) && size_bytes < MOST_BULK_BYTES;
        require(is_valid, lane, || {
            format!("has the `size` {size_bytes}, which is no multiple of 16 that shared memory holds")
        })?;
        let piece = |offset: u64| {
            let bytes = [left, size_bytes.saturating_sub(right)]
                .map(|end| end.saturating_sub(offset).min(16) as usize);
            Piece { shared: shared.wrapping_add(offset), other: other.wrapping_add(offset), bytes }
        };
        let fill = Chunk { bits: 0, unknown: u128::MAX, origin: Origin::Fresh };
        Ok(Transfer {
            pieces: (0..size_bytes).step_by(16).map(piece).collect(),
            fill,
            flushes: !op.noftz,
            ty: op.ty,
            ..Transfer::default()
        })
    }

    /// Into the shared memory of the block of this rank.
    fn load_in_bulk(
        &mut self,
        from: AddressSpace,
        transfer: &Transfer,
        mut operation: Operation,
        rank: usize,
        mbarrier: Spot,
        lane: usize,
    ) -> Attempt {
        let (stream, is_global) = (self.stream_of(mbarrier), from == AddressSpace::Global);
        let read = if is_global {
            Touch::read(stream).of_global_proxy()
        } else {
            Touch::read(stream).of_shared_proxy()
        };
        let write =
            Touch::write(stream).of_shared_proxy().reducing(operation.combiner.as_ref().map(|_| Scope::Gpu));
        // The padding of narrow elements is not counted.
        let piece_bytes =
            transfer.packing.map_or(Chunk::BYTES, |packing| 2 * packing.element_bits() as usize);
        for &Piece { shared, other, bytes: [start, end] } in &transfer.pieces {
            let mut chunk = transfer.fill;
            if start < end {
                let align_bytes = if start == 0 && transfer.packing.is_none() { Chunk::BYTES } else { 1 };
                let source = self.spot(
                    Some(from),
                    other.wrapping_add(start as u64),
                    lane,
                    [end - start, align_bytes],
                    Access::Read,
                )?;
                let found = self.device.memory.areas[source.area].read_chunk(source.offset, end - start);
                let kept = !(u128::MAX >> (128 - 8 * (end - start)) << (8 * start));
                let (bits, unknown) = (
                    chunk.bits & kept | found.bits << (8 * start),
                    chunk.unknown & kept | found.unknown << (8 * start),
                );
                chunk = Chunk { bits, unknown, ..found };
                self.watch(read, lane, source, end - start)?;
                if !is_global {
                    operation.sources.push(source, end - start);
                }
                if transfer.rounds_to_tf32 {
                    chunk = Chunk::of(
                        (0..4).map(|at| rounded_to_tf32(chunk.field(32 * at, 32), transfer.flushes)),
                        32,
                    );
                }
            }
            let to = self.spot(
                Some(AddressSpace::ClusterShared),
                Self::in_block(shared, rank),
                lane,
                [Chunk::BYTES; 2],
                Access::Write,
            )?;
            let changed = self.deliver(&mut operation, to, Chunk::BYTES, chunk);
            self.watch_bytes(write, lane, to, Touch::bytes(Chunk::BYTES), changed)?;
        }
        let amount = (transfer.pieces.len() * piece_bytes) as u64;
        self.issue_with_signal(operation, Signal { mbarrier, kind: MbarrierKind::Complete, amount }, lane)
    }

    /// To global memory, of each piece only the bytes of a mask.
    fn store_in_bulk(
        &mut self,
        transfer: &Transfer,
        mut operation: Operation,
        byte_mask: u32,
        lane: usize,
    ) -> Attempt {
        let write = Touch::write(Stream::BULK_WRITES)
            .of_global_proxy()
            .reducing(operation.combiner.as_ref().map(|_| Scope::Gpu));
        for &Piece { shared, other, bytes: [_, end] } in
            transfer.pieces.iter().filter(|piece| piece.bytes[1] > 0)
        {
            let source =
                self.spot(Some(AddressSpace::Shared), shared, lane, [Chunk::BYTES; 2], Access::Read)?;
            let mut chunk = self.device.memory.areas[source.area].read_chunk(source.offset, Chunk::BYTES);
            let mut align_bytes = Chunk::BYTES;
            if let Some(packing) = transfer.packing {
                (chunk, align_bytes) = (chunk.repacked(packing.element_bits(), 8, packing.element_bits()), 1);
            }
            let (to, bytes) = (
                self.spot(Some(AddressSpace::Global), other, lane, [end, align_bytes], Access::Write)?,
                Touch::bytes(end) & byte_mask,
            );
            let held = self.device.sanitizer.as_mut().and_then(|it| it.held_stores.insert(to, chunk));
            let (old, mut changed) =
                (held.unwrap_or(self.device.memory.areas[to.area].read_chunk(to.offset, end)), 0);
            for at in lanes_of(if chunk.unknown != 0 || self.device.sanitizer.is_some() { bytes } else { 0 })
                .map(|at| at as u32)
            {
                let byte = chunk.field(8 * at, 8);
                changed |= u32::from(byte.bits != old.field(8 * at, 8).bits) << at;
                if byte.unknown != 0 {
                    let byte =
                        self.blame_read(byte, Some(AddressSpace::Shared), shared + u64::from(at), lane);
                    self.require_storable(to, lane, byte)?;
                }
            }
            self.watch(Touch::read(Stream::BULK_READS).of_shared_proxy(), lane, source, end)?;
            self.watch_bytes(write, lane, to, bytes, changed)?;
            operation.sources.push(source, end);
            operation.stores.push(HeldStore { to, chunk, bytes });
        }
        let ticket = self.issue(operation, lane)?;
        self.add_to_bulk_group(ticket, lane);
        Ok(())
    }

    /// For an operation in the stream of the `mbarrier` that it signals.
    pub(super) fn issue_with_signal(
        &mut self,
        mut operation: Operation,
        signal: Signal,
        lane: usize,
    ) -> Attempt {
        let stream = self.stream_of(signal.mbarrier);
        operation.clock = self.stamp(stream, u32::MAX);
        operation.signals.push(signal);
        self.issue(operation, lane).map(drop)
    }

    /// `st.async` or `red.async`, whose operands are an address, the value and an `mbarrier`.
    pub(super) fn store_remotely(&mut self, op: RemoteOp, operands: &[Words], lane: usize) -> Attempt {
        let [to, mbarrier] =
            [0, 2].map(|index| self.known(operands[index][0], lane, "has an undefined address"));
        let (size_bytes, width) = (op.access().size_bytes() as usize, op.ty.bits().min(64));
        let (to, mbarrier) = (
            self.spot(op.space, to?, lane, [size_bytes; 2], Access::Write)?,
            self.mbarrier_at(op.space, mbarrier?, lane)?,
        );
        require(to.area == mbarrier.area, lane, || {
            "has its `mbar` in another block than its destination".into()
        })?;
        let combiner = op.update.and_then(|update| Combiner::new(update, op.ty, true)).map(Box::new);
        let mut operation = Operation { combiner, ..Operation::default() };
        let chunk =
            Chunk::of(operands[1].iter().take(128 / width as usize).map(|word| word.field(0, width)), width);
        let (changed, stream) =
            (self.deliver(&mut operation, to, size_bytes, chunk), self.stream_of(mbarrier));
        self.watch_bytes(
            Touch::write(stream).reducing(op.scope.filter(|_| op.update.is_some())),
            lane,
            to,
            Touch::bytes(size_bytes),
            changed,
        )?;
        self.issue_with_signal(
            operation,
            Signal { mbarrier, kind: MbarrierKind::Complete, amount: size_bytes as u64 },
            lane,
        )
    }
}

fn rounded_to_tf32(word: Word, flushes: bool) -> Word {
    let number = f32::from_bits(word.bits as u32);
    let number = if flushes && number.is_subnormal() { 0f32.copysign(number) } else { number };
    if number.is_nan() {
        word
    } else {
        Word { bits: FloatFormat::TF32.encode(number.into(), Rounding::Nearest), ..word }
    }
}
