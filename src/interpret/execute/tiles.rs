//! `ldmatrix` and `stmatrix`, which move tiles between rows of 16 bytes and the registers of a warp.

use super::Executor;
use crate::interpret::fault::Attempt;
use crate::interpret::sanitize::{Stream, Touch};
use crate::interpret::word::{Chunk, Register};
use crate::isa::{Access, MatrixKind, MatrixOp};

/// How many bytes of a row stay together in a register, and how many rows a tile has.
fn geometry(op: MatrixOp) -> (usize, usize) {
    match (op.transposes, op.shape.m, op.shape.n) {
        (false, ..) => (4, 8),
        (_, 8, _) => (2, 8),
        (_, _, rows) => (1, rows),
    }
}

/// The register of its tile, the lane and the byte there, of a byte of a row.
fn home(op: MatrixOp, row: usize, byte: usize) -> (usize, usize, usize) {
    match geometry(op) {
        (4, _) => (0, 4 * row + byte / 4, 0),
        (2, _) => (0, 2 * byte + row / 2, 2 * (row % 2)),
        (_, 8) => (0, 4 * (byte % 8) + row / 2, row % 2 + 2 * (byte / 8)),
        _ => (byte / 8, 4 * (byte % 8) + row / 4, row % 4),
    }
}

impl Executor<'_, '_> {
    /// `inputs` are the address of a row in each lane, and then the tiles to be stored.
    pub(super) fn access_tiles(
        &mut self,
        op: MatrixOp,
        inputs: &[Register],
        load_count: usize,
    ) -> Attempt<Vec<Register>> {
        let ((run_bytes, tile_rows), mut loaded) = (geometry(op), vec![Register::default(); load_count]);
        let (width, kind) =
            (8 * run_bytes as u32, if op.kind == MatrixKind::Load { Access::Read } else { Access::Write });
        for lane in 0..op.address_lanes() as usize {
            let address = self.known(inputs[0].get(lane), lane, "has an undefined address")?;
            let spot = self.spot(op.space, address, lane, [Chunk::BYTES; 2], kind)?;
            let homes = (0..Chunk::BYTES).step_by(run_bytes).map(|byte| {
                let (register, holder, start) = home(op, lane % tile_rows, byte);
                (lane / tile_rows * (tile_rows / 8) + register, holder, 8 * start as u32)
            });
            if kind == Access::Write {
                let row = Chunk::of(
                    homes.map(|(register, holder, start)| {
                        inputs[1 + register].get(holder).field(start, width)
                    }),
                    width,
                );
                let changed = self.device.memory.areas[spot.area].write_chunk(spot.offset, Chunk::BYTES, row);
                self.watch_bytes(
                    Touch::write(Stream::GENERIC),
                    lane,
                    spot,
                    Touch::bytes(Chunk::BYTES),
                    changed,
                )?;
                continue;
            }
            self.watch(Touch::read(Stream::GENERIC), lane, spot, Chunk::BYTES)?;
            let mut row = self.device.memory.areas[spot.area].read_chunk(spot.offset, Chunk::BYTES);
            if let Some(packing) = op.packing {
                row = row.repacked(packing.element_bits(), packing.element_bits(), 8);
            }
            for (index, (register, holder, start)) in (0..).zip(homes) {
                let mut field = row.field(index * width, width);
                if field.unknown != 0 {
                    field = self.blame_read(field, op.space, address + u64::from(index * width / 8), lane);
                }
                let word = loaded[register].get(holder).with_field(start, field);
                loaded[register].set(holder, word);
            }
        }
        Ok(loaded)
    }
}
