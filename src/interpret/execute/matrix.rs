//! Matrices whose elements are spread over a warp: `movmatrix`, `mma` and `wmma`.

use super::Executor;
use super::convergence::require_equal;
use super::product::Lines;
use crate::interpret::fault::{Attempt, require};
use crate::interpret::program::{Fragment, FragmentAccess, Product, per_register};
use crate::interpret::sanitize::{Stream, Touch};
use crate::interpret::word::{Register, Word};
use crate::isa::{Access, Encoding, InstType};

/// What `movmatrix` holds in a register.
const TILE: Fragment = Fragment {
    element: InstType::new(Encoding::Bits(16), 1),
    lines: 8,
    length: 8,
    run: 2,
    register_count: 1,
};

impl Fragment {
    pub(super) fn positions(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.lines).flat_map(move |line| (0..self.length).map(move |index| (line, index)))
    }

    /// The register, the lane and the first bit of an element.
    fn home(self, (line, index): (usize, usize)) -> (usize, usize, u32) {
        let tile = index / (4 * self.run) * (self.lines / 8) + line / 8;
        let (number, per_register) = (tile * self.run + index % self.run, per_register(self.element));
        let lane = line % 8 * 4 + index / self.run % 4;
        (number / per_register, lane, (number % per_register) as u32 * self.element.bits())
    }

    pub(super) fn get(self, registers: &[Register], position: (usize, usize)) -> Word {
        let (register, lane, start) = self.home(position);
        registers[register].get(lane).field(start, self.element.bits())
    }

    /// The registers for the elements, line by line. A `wmma` fragment may have more than it needs, which repeat.
    pub(super) fn build(self, elements: impl IntoIterator<Item = Word>) -> Vec<Register> {
        let mut registers =
            vec![Register::default(); self.lines * self.length / 32 / per_register(self.element)];
        for (position, element) in self.positions().zip(elements) {
            let (register, lane, start) = self.home(position);
            let word = registers[register].get(lane).with_field(start, element);
            registers[register].set(lane, word);
        }
        registers.iter().cycle().take(self.register_count).cloned().collect()
    }

    /// As a factor whose elements have the type `ty`, to which its own may add padding.
    pub(super) fn lines(self, registers: &[Register], ty: InstType) -> Lines {
        let mut lines = Lines::new(self.lines, self.length);
        for position @ (line, k) in self.positions() {
            let word = self.get(registers, position);
            lines.set(line, k, ty, if ty == self.element { word } else { Lines::unpadded(ty, word) });
        }
        lines
    }
}

impl Executor<'_, '_> {
    /// `wmma.load` or `wmma.store`. `inputs` are the address, the stride, and for a store the fragment.
    pub(super) fn access_fragment(
        &mut self,
        access: FragmentAccess,
        inputs: &[Register],
    ) -> Attempt<Vec<Register>> {
        let FragmentAccess { fragment, space, has_whole_lines, kind } = access;
        inputs[..2]
            .iter()
            .try_for_each(|input| self.require_defined(input, u32::MAX, "has an undefined address"))?;
        require_equal(&inputs[0], self.warp.live, "address")?;
        require_equal(&inputs[1], self.warp.live, "stride")?;
        let (width, mut loaded) = (fragment.element.bits(), Vec::new());
        let size_bytes = width.div_ceil(8) as usize;
        for position @ (line, index) in fragment.positions() {
            let (lane, (major, minor)) =
                (fragment.home(position).1, if has_whole_lines { position } else { (index, line) });
            let bit = (major as u64 * inputs[1].bits[lane] + minor as u64) * u64::from(width);
            let address = inputs[0].bits[lane].wrapping_add(bit / 8);
            let spot = self.spot(space, address, lane, [size_bytes; 2], kind)?;
            let old = self.device.memory.read(spot, 0, size_bytes);
            if kind == Access::Read {
                let word = if old.unknown == 0 { old } else { self.blame_read(old, space, address, lane) };
                loaded.push(word.field(bit as u32 % 8, width));
                self.watch(Touch::read(Stream::GENERIC), lane, spot, size_bytes)?;
            } else {
                let word = fragment.get(&inputs[2..], position);
                self.require_storable(spot, lane, word)?;
                self.device.memory.write(spot, 0, size_bytes, word);
                let changed = if word == old { 0 } else { u32::MAX };
                self.watch_bytes(
                    Touch::write(Stream::GENERIC),
                    lane,
                    spot,
                    Touch::bytes(size_bytes),
                    changed,
                )?;
            }
        }
        Ok(fragment.build(loaded))
    }
}

pub(super) fn transposed(tile: &Register) -> Register {
    let mirrored = TILE.positions().map(|(row, column)| TILE.get(std::slice::from_ref(tile), (column, row)));
    TILE.build(mirrored).swap_remove(0)
}

/// The four bits that place a group of a row of a sparse `a`, from the registers that `selector` picks.
pub(super) fn metadata_of(a: Fragment, metadata: &Register, selector: u64, row: usize, group: usize) -> Word {
    let (quad, half, selector) = (4 * (row % 8), row / 8, selector as usize);
    let (lane, start) = match a.element.bits() {
        bits @ 16.. => (selector * a.length * bits as usize / 128 + group / 4, 16 * half + 4 * (group % 4)),
        _ => (2 * selector + half + 2 * (group / 8), 4 * (group % 8)),
    };
    metadata.get(quad + lane % 4).field(start as u32, 4)
}

impl Executor<'_, '_> {
    /// `inputs` are the registers of `a`, `b` and `c`, and then the operands for sparsity and for scales.
    pub(super) fn multiply(&mut self, product: &Product, mut inputs: &[Register]) -> Attempt<Vec<Register>> {
        let (&Product { d, a, b, c, op, inputs: [a_ty, b_ty], ref dot }, lane) =
            (product, self.group.first_lane());
        let mut take = |count: usize| inputs.split_off(..count).expect("the operands have been checked");
        let (mut rows, mut columns) =
            (a.lines(take(a.register_count), a_ty), b.lines(take(b.register_count), b_ty));
        let addends = take(c.register_count);
        if op.sparsity.is_some() {
            let (metadata, selector) = (&take(1)[0], take(1)[0].bits[lane]);
            rows = rows.expanded(a.element.bits(), lane, |row, group| {
                Ok(metadata_of(a, metadata, selector, row, group))
            })?;
        }
        if let Some((kind, ty)) = op.input_kind.zip(op.scale_ty) {
            let count = kind.scale_count(op.scale_vector);
            // A row of `a` has its scales in one of a pair of lanes, and a column of `b` in one lane.
            for (lines, line_count, lanes_each) in [(&mut rows, a.lines, 2), (&mut columns, b.lines, 1)] {
                let operands = take(3);
                let [byte, thread] = [1, 2]
                    .map(|index| self.known(operands[index].get(lane), lane, "has an undefined selector"));
                let (byte, thread) = (byte? as usize, thread? as usize);
                require(byte < 4 && byte % count == 0, lane, || {
                    format!("has the `byte-id` {byte}, for {count} scale factors")
                })?;
                require(thread < 4 / lanes_each, lane, || {
                    format!("has the `thread-id` {thread}, which is outside a quad")
                })?;
                for line in 0..line_count {
                    let scales = operands[0].get(4 * (line % 8) + lanes_each * thread + line / 8);
                    lines.scale(line, scales.field(8 * byte as u32, 32), count, ty);
                }
            }
        }
        self.spend(d.lines * d.length * b.length / 256);
        Ok(d.build(
            d.positions().map(|(row, column)| {
                rows.dot(row, &columns, column, dot, (c.get(addends, (row, column)), 0))
            }),
        ))
    }
}
