//! Tensor maps at run time, and the boxes that they cut from a tensor. PTX ISA, "Tensors".

use itertools::Itertools;

use super::Executor;
use super::bulk::{MOST_BULK_BYTES, Piece, Transfer};
use super::command::Operands;
use super::descriptor::Swizzle;
use crate::interpret::fault::{Attempt, FaultKind, not_modelled, require};
use crate::interpret::sanitize::{Stream, Touch};
use crate::interpret::word::{Chunk, Origin, Register};
use crate::isa::{
    Access, AddressSpace, BulkOp, InstType, MapField, TensorMapOp, TensorMode, mask, sign_extend,
};
use crate::launch::{EncodedMap, MAP_BYTES, MapElement};

/// What `oob_fill` repeats for `nan`. It is a NaN of every float type.
const NAN_PATTERN: u128 = u128::MAX / 0xffff * 0x7ff7;
/// The alignment of a map, and of a box in shared memory.
const MAP_ALIGN_BYTES: usize = 64;
const BOX_ALIGN_BYTES: u64 = 128;

/// The coordinates of the first element of a row of a box.
type Row = [i64; 5];

impl Executor<'_, '_> {
    fn map_at(&mut self, address: u64, lane: usize) -> Attempt<EncodedMap> {
        let spot = self.spot(None, address, lane, [MAP_BYTES, MAP_ALIGN_BYTES], Access::Read)?;
        let area = &self.device.memory.areas[spot.area];
        require(area.is_always_defined(), lane, || {
            "has its tensor map in memory that is not global, constant or a parameter".into()
        })?;
        let map = EncodedMap(std::array::from_fn(|index| area.bytes[spot.offset + index]));
        self.watch(Touch::read(Stream::GENERIC).of_map_proxy(), lane, spot, MAP_BYTES).map(|()| map)
    }

    /// `tensormap.replace`
    pub(super) fn set_map_field(&mut self, op: TensorMapOp, mut operands: Operands, lane: usize) -> Attempt {
        let spot =
            self.spot(op.space, operands.number(), lane, [MAP_BYTES, MAP_ALIGN_BYTES], Access::Write)?;
        let has_axis =
            matches!(op.field, MapField::Box | MapField::Size | MapField::Stride | MapField::ElementStride);
        let axis = if has_axis { operands.number().min(4) as usize } else { 0 };
        let (start, size_bytes) = EncodedMap::place_of(op.field, axis);
        let number = (operands.number() & mask(op.ty.bits())).min(mask(8 * size_bytes as u32));
        let changed = self.device.memory.areas[spot.area].write_chunk(
            spot.offset + start,
            size_bytes,
            Chunk::of([number.into()], 0),
        );
        self.watch_bytes(
            Touch::write(Stream::GENERIC),
            lane,
            spot.plus(start),
            Touch::bytes(size_bytes),
            changed,
        )
    }

    /// `tensormap.cp_fenceproxy`, whose inputs start with the destination and the source.
    pub(super) fn copy_tensor_map(&mut self, inputs: &[Register]) -> Attempt {
        let lane = self.group.first_lane();
        let [to, from] =
            [0, 1].map(|index| self.known(inputs[index].get(lane), lane, "has an undefined address"));
        let to =
            self.spot(Some(AddressSpace::Global), to?, lane, [MAP_BYTES, MAP_ALIGN_BYTES], Access::Write)?;
        let from =
            self.spot(Some(AddressSpace::Shared), from?, lane, [MAP_BYTES, MAP_ALIGN_BYTES], Access::Read)?;
        self.watch(Touch::read(Stream::GENERIC), lane, from, MAP_BYTES)?;
        // What no field has set becomes zeros, which the check of a map refuses where they matter.
        for offset in (0..MAP_BYTES).step_by(Chunk::BYTES) {
            let chunk = self.device.memory.areas[from.area].read_chunk(from.offset + offset, Chunk::BYTES);
            let changed =
                self.device.memory.areas[to.area].write_chunk(to.offset + offset, Chunk::BYTES, chunk);
            self.watch_bytes(
                Touch::write(Stream::GENERIC),
                lane,
                to.plus(offset),
                Touch::bytes(Chunk::BYTES),
                changed,
            )?;
        }
        Ok(())
    }

    /// `tensor` is the operand with the map, its overrides and the coordinates.
    pub(super) fn box_transfer(
        &mut self,
        op: BulkOp,
        shared: u64,
        tensor: &[u64],
        operands: &mut Operands,
        lane: usize,
    ) -> Attempt<Transfer> {
        let (mut map, rank) = (self.map_at(tensor[0], lane)?, usize::from(op.dimensions.unwrap_or(1)));
        let coordinates: Vec<_> =
            overridden(&mut map, op, rank, &tensor[1..]).iter().map(|&bits| sign_extend(bits, 32)).collect();
        let bad_map = |complaint: String| {
            FaultKind::BadOperand.in_lane(lane, format!("has a tensor map whose {complaint}"))
        };
        map.check().map_err(bad_map)?;
        let (mode, element) = (op.mode.unwrap_or(TensorMode::Tile), map.element());
        let is_im2col = matches!(mode, TensorMode::Im2col | TensorMode::Im2colWithoutOffsets);
        let is_by_rows = matches!(mode, TensorMode::Gather | TensorMode::Scatter);
        match () {
            () if map.rank() != rank => {
                return Err(bad_map(format!("`dims` has {} sizes, not {rank}", map.rank())));
            }
            () if map.is_im2col() != is_im2col => {
                return Err(bad_map(format!(
                    "`im2col` is {}",
                    if is_im2col { "missing" } else { "for another mode" }
                )));
            }
            () if is_by_rows && map.get(MapField::Box, 1) != 1 => {
                return Err(bad_map("`box` has more than one row".into()));
            }
            () if map.get(MapField::Interleave, 0) != 0 => {
                return Err(not_modelled(lane, "an interleaved tensor"));
            }
            () => {}
        }
        let swizzle = Swizzle::of_map(map.get(MapField::Swizzle, 0), map.get(MapField::Atomicity, 0));
        let swizzle =
            swizzle.ok_or_else(|| not_modelled(lane, "a swizzle of 96 bytes, or one that flips 8 bytes"))?;
        if !shared.is_multiple_of(BOX_ALIGN_BYTES) {
            return Err(FaultKind::Misaligned.in_lane(
                lane,
                format!("has its box at {shared:#x}, which is no multiple of {BOX_ALIGN_BYTES}"),
            ));
        }
        let per_piece = i64::from(128 / element.padded_bits());
        let complaint =
            || format!("has the first coordinate {}, which is no multiple of 16 bytes", coordinates[0]);
        require(coordinates[0] % per_piece == 0, lane, complaint)?;
        let is_forward = op.signals || coordinates.iter().all(|&coordinate| coordinate >= 0);
        require(is_forward, lane, || format!("stores to the negative coordinates {coordinates:?}"))?;

        let row_pieces = map.get(MapField::Box, 0) / per_piece.cast_unsigned();
        let rows: Box<dyn Iterator<Item = Row>> = match mode {
            _ if is_by_rows => Box::new(coordinates[1..].iter().map(|&row| [coordinates[0], row, 0, 0, 0])),
            TensorMode::Tile => Box::new(tile_rows(&map, &coordinates)),
            TensorMode::Im2col => Box::new(pixel_rows(&map, &coordinates, operands.list().into_vec())),
            _ => Box::new(pixel_rows(&map, &coordinates, Vec::new())),
        };
        let (pitch_bytes, mut pieces) = ((16 * row_pieces).max(swizzle.row_bytes()), Vec::new());
        for (row, start) in rows.zip((0..).step_by(pitch_bytes as usize)) {
            require(start < MOST_BULK_BYTES, lane, || {
                "has a tensor map whose `box` is larger than shared memory".into()
            })?;
            let row_address = address_of(&map, row);
            for index in 0..row_pieces {
                let column = row[0] + per_piece * index.cast_signed();
                let count = row_address
                    .filter(|_| column >= 0)
                    .map_or(0, |_| (map.get(MapField::Size, 0).cast_signed() - column).clamp(0, per_piece));
                let other =
                    row_address.unwrap_or(0).wrapping_add_signed(column * i64::from(element.bits()) / 8);
                let bytes = [0, (count as usize * element.bits() as usize).div_ceil(8)];
                pieces.push(Piece {
                    shared: swizzle.apply(shared.wrapping_add(start + 16 * index)),
                    other,
                    bytes,
                });
            }
        }
        let bits = if map.get(MapField::Fill, 0) == 0 { 0 } else { NAN_PATTERN };
        let (fill, packing) = (Chunk { bits, unknown: 0, origin: Origin::Fresh }, element.packing());
        Ok(Transfer {
            pieces,
            fill,
            packing,
            rounds_to_tf32: element.is_tf32(),
            flushes: element.flushes(),
            ty: arithmetic_type(element),
        })
    }
}

fn arithmetic_type(element: MapElement) -> Option<InstType> {
    InstType::from_name(&format!(".{}", element.data_type()?))
}

/// Gives the map what the instruction overrides, and leaves the coordinates.
fn overridden<'a>(map: &mut EncodedMap, op: BulkOp, rank: usize, mut rest: &'a [u64]) -> &'a [u64] {
    let mut next = || rest.split_off_first().copied().unwrap_or(0);
    if op.overrides_address {
        map.set(MapField::Address, 0, next());
    }
    if op.overrides_extents.is_some() {
        (0..rank).for_each(|axis| map.set(MapField::Size, axis, next() & mask(8)));
        let lower: Vec<_> = (1..rank).map(|_| next()).collect();
        let upper = if rank > 1 { next() } else { 0 };
        for (axis, lower) in lower.into_iter().enumerate() {
            map.set(MapField::Stride, axis, (lower | (upper >> (4 * axis) & mask(4)) << 32) << 4);
        }
    }
    rest
}

/// Where the row starts in the tensor; `None` if it lies outside.
fn address_of(map: &EncodedMap, row: Row) -> Option<u64> {
    (1..map.rank()).try_fold(map.get(MapField::Address, 0), |address, axis| {
        let index = u64::try_from(row[axis]).ok().filter(|&index| index < map.get(MapField::Size, axis))?;
        Some(address.wrapping_add(index.wrapping_mul(map.get(MapField::Stride, axis - 1))))
    })
}

fn tile_rows(map: &EncodedMap, start: &[i64]) -> impl Iterator<Item = Row> {
    let along = |axis: usize| {
        let (size, step) = if axis == 0 {
            (1, 1)
        } else {
            (map.get(MapField::Box, axis), map.get(MapField::ElementStride, axis))
        };
        (start[axis]..start[axis] + size.cast_signed()).step_by(step as usize)
    };
    let outermost_first = (0..map.rank()).rev().map(along).multi_cartesian_product();
    outermost_first.map(|row| std::array::from_fn(|axis| row.iter().rev().nth(axis).copied().unwrap_or(0)))
}

/// A filter's corner walks the bounding box, image after image, and each pixel lies at `offsets` from it.
fn pixel_rows(map: &EncodedMap, start: &[i64], offsets: Vec<u64>) -> impl Iterator<Item = Row> {
    let advance = |&corner: &Row| {
        let mut next = corner;
        for axis in 1..map.rank() - 1 {
            let [lower, upper] = map.corners(axis);
            next[axis] += map.get(MapField::ElementStride, axis).cast_signed();
            if next[axis] < map.get(MapField::Size, axis).cast_signed() + upper {
                return Some(next);
            }
            next[axis] = lower;
        }
        next[map.rank() - 1] += 1;
        Some(next)
    };
    let corners = std::iter::successors(
        Some(std::array::from_fn(|axis| start.get(axis).copied().unwrap_or(0))),
        advance,
    );
    corners.take(map.get(MapField::Box, 1) as usize).map(move |mut pixel| {
        pixel[1..]
            .iter_mut()
            .zip(&offsets)
            .for_each(|(at, &offset)| *at += (offset & mask(16)).cast_signed());
        pixel
    })
}
