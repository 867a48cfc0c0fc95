//! Matrices in shared memory, as the descriptors of `wgmma` and `tcgen05` lay them out. PTX ISA, "Canonical Layouts".

use super::Executor;
use super::operation::Operation;
use super::product::Lines;
use crate::interpret::fault::{Attempt, FaultKind, not_modelled, require};
use crate::interpret::sanitize::{Stream, Touch};
use crate::interpret::word::{Chunk, Origin};
use crate::isa::{Access, AddressSpace, InstType, mask};

/// An exchange of the atoms in each 128 bytes, by the number of those.
#[derive(Copy, Clone, PartialEq)]
pub(super) struct Swizzle {
    /// 16 if nothing is exchanged.
    span_bytes: u64,
    atom_bytes: u64,
}

impl Swizzle {
    const fn new(span_bytes: u64) -> Self {
        Self { span_bytes, atom_bytes: 16 }
    }

    const WIDE_ATOMS: Self = Self { span_bytes: 128, atom_bytes: 32 };

    /// By the codes of a tensor map; `None` for those that are not modelled.
    pub fn of_map(mode: u64, atomicity: u64) -> Option<Self> {
        match (mode, atomicity) {
            (0..=3, 0) => Some(Self::new(16 << mode)),
            (3, 1) => Some(Self::WIDE_ATOMS),
            (3, 3) => Some(Self { span_bytes: 128, atom_bytes: 64 }),
            _ => None,
        }
    }

    /// How far apart the rows of its pattern are.
    pub fn row_bytes(self) -> u64 {
        self.span_bytes
    }

    fn rows(self) -> u64 {
        self.span_bytes / self.atom_bytes
    }

    pub fn apply(self, address: u64) -> u64 {
        self.apply_from(address, 0)
    }

    /// With a pattern that starts in the row `first_row`.
    fn apply_from(self, address: u64, first_row: u64) -> u64 {
        address ^ (((address >> 7).wrapping_sub(first_row) % self.rows()) * self.atom_bytes)
    }
}

#[derive(Copy, Clone)]
pub(super) struct Descriptor {
    /// The operand's name in the manual.
    name: &'static str,
    start: u64,
    leading_bytes: u64,
    stride_bytes: u64,
    /// Has no effect without a swizzle.
    base_offset: u64,
    swizzle: Swizzle,
}

impl Descriptor {
    fn with_swizzle(name: &'static str, bits: u64, swizzle: Swizzle) -> Self {
        let [start, leading_bytes, stride_bytes] = [0, 16, 32].map(|at| (bits >> at & mask(14)) << 4);
        Self { name, start, leading_bytes, stride_bytes, base_offset: bits >> 49 & 7, swizzle }
    }

    pub fn of_wgmma(name: &'static str, bits: u64) -> Self {
        Self::with_swizzle(name, bits, Swizzle::new([16, 128, 64, 32][(bits >> 62) as usize]))
    }

    pub fn of_tcgen05(name: &'static str, bits: u64, lane: usize) -> Attempt<Self> {
        let (version, mode) = (bits >> 46 & 7, bits >> 61);
        require(version == 1, lane, || {
            format!("has {version} in the fixed bits 46 to 48 of `{name}`, which have to hold 1")
        })?;
        require([0, 1, 2, 4, 6].contains(&mode), lane, || {
            format!("has the swizzle mode {mode} in `{name}`, which does not exist")
        })?;
        if bits >> 52 & 1 != 0 {
            return Err(not_modelled(lane, "an absolute leading dimension"));
        }
        let swizzle =
            if mode == 1 { Swizzle::WIDE_ATOMS } else { Swizzle::new([16, 128, 64, 32][mode as usize / 2]) };
        Ok(Self::with_swizzle(name, bits, swizzle))
    }

    pub fn has_wide_atoms(self) -> bool {
        self.swizzle == Swizzle::WIDE_ATOMS
    }

    /// The address of the chunk that is `along` bytes into the row `row`. Rows run along k unless it is transposed.
    pub fn address(self, row: u64, along: u64, is_transposed: bool) -> u64 {
        let (span, group_rows) =
            (self.swizzle.span_bytes, if self.has_wide_atoms() && is_transposed { 4 } else { 8 });
        let (next_rows, next_span) = match is_transposed && span == 16 {
            true => (self.leading_bytes, self.stride_bytes),
            false => (self.stride_bytes, self.leading_bytes),
        };
        let offset =
            row % group_rows * span + row / group_rows * next_rows + along / span * next_span + along % span;
        self.swizzle.apply_from(self.start + offset, self.base_offset)
    }
}

/// A part of a matrix that a descriptor lays out.
#[derive(Copy, Clone)]
pub(super) struct SharedMatrix {
    pub descriptor: Descriptor,
    /// The block that holds it.
    pub rank: usize,
    pub ty: InstType,
    /// Whether 16 elements take 16 bytes, however narrow they are.
    pub is_padded: bool,
    pub is_transposed: bool,
    pub first_line: usize,
}

impl Executor<'_, '_> {
    /// Reads the chunk at `address` for an operation of `stream`.
    pub(super) fn read_described(
        &mut self,
        descriptor: Descriptor,
        address: u64,
        rank: usize,
        stream: Stream,
        operation: &mut Operation,
        lane: usize,
    ) -> Attempt<Chunk> {
        let (space, address) = (Some(AddressSpace::ClusterShared), Self::in_block(address, rank));
        let (_, spot) = self.locate_unseen(self.request(space, address, lane, Chunk::BYTES, Access::Read)).map_err(|problem| {
            let Descriptor { name, start, leading_bytes, stride_bytes, .. } = descriptor;
            let fields = format!("start address {start:#x}, leading byte offset {leading_bytes} and stride byte offset {stride_bytes}");
            FaultKind::OutOfBounds.in_lane(lane, format!("has in `{name}` the {fields}, and so {}", problem.predicate))
        })?;
        operation.sources.push(spot, Chunk::BYTES);
        self.watch(Touch::read(stream).of_shared_proxy(), lane, spot, Chunk::BYTES)?;
        let mut chunk = self.device.memory.areas[spot.area].read_chunk(spot.offset, Chunk::BYTES);
        if chunk.unknown != 0 && chunk.origin == Origin::Fresh {
            let start = chunk.unknown.trailing_zeros() / 8;
            chunk.origin =
                self.blame_read(chunk.field(8 * start, 8), space, address + u64::from(start), lane).origin;
        }
        Ok(chunk)
    }

    /// Reads `count` lines of `length` elements: rows of an `a`, or columns of a `b`.
    pub(super) fn read_matrix(
        &mut self,
        matrix: SharedMatrix,
        [count, length]: [usize; 2],
        stream: Stream,
        operation: &mut Operation,
        lane: usize,
    ) -> Attempt<Lines> {
        let SharedMatrix { descriptor, rank, ty, is_transposed, first_line, .. } = matrix;
        let (mut lines, width) = (Lines::new(count, length), Lines::element_bits(ty));
        let per_chunk = if matrix.is_padded { 16 } else { 128 / width as usize };
        let (lines_read, ks) = (first_line..first_line + count, 0..length);
        let (rows, along) = if is_transposed { (ks, lines_read) } else { (lines_read, ks) };
        for (row, index) in itertools::iproduct!(rows, along.start / per_chunk..along.end.div_ceil(per_chunk))
        {
            let address = descriptor.address(row as u64, (Chunk::BYTES * index) as u64, is_transposed);
            let chunk = self.read_described(descriptor, address, rank, stream, operation, lane)?;
            for at in along.start.max(index * per_chunk)..along.end.min((index + 1) * per_chunk) {
                let (line, k) = if is_transposed { (at, row) } else { (row, at) };
                lines.set(line - first_line, k, ty, chunk.field((at % per_chunk) as u32 * width, width));
            }
        }
        Ok(lines)
    }
}
