//! Matrices whose elements are spread over a warp: `ldmatrix`, `stmatrix`, `movmatrix`, `mma` and `wmma`.

use super::Executor;
use super::convergence::require_equal;
use super::locate::Request;
use crate::eval::FloatFormat;
use crate::interpret::fault::Attempt;
use crate::interpret::program::{Fragment, FragmentAccess, Product, per_register};
use crate::interpret::word::{Register, Word};
use crate::isa::{Access, Encoding, InstType, Logic, MatrixOp, Rounding, mask, sign_extend};

/// What `ldmatrix`, `stmatrix` and `movmatrix` hold in each register.
const TILE: Fragment = Fragment {
    element: InstType::new(Encoding::Bits(16), 1),
    lines: 8,
    length: 8,
    run: 2,
    register_count: 1,
};
const TILE_ROW_BYTES: usize = 16;

impl Fragment {
    fn positions(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.lines).flat_map(move |line| (0..self.length).map(move |index| (line, index)))
    }

    /// The register, the lane and the first bit of an element.
    fn home(self, (line, index): (usize, usize)) -> (usize, usize, u32) {
        let tile = index / (4 * self.run) * (self.lines / 8) + line / 8;
        let (number, per_register) = (tile * self.run + index % self.run, per_register(self.element));
        let lane = line % 8 * 4 + index / self.run % 4;
        (number / per_register, lane, (number % per_register) as u32 * self.element.bits())
    }

    fn get(self, registers: &[Register], position: (usize, usize)) -> Word {
        let (register, lane, start) = self.home(position);
        registers[register].get(lane).field(start, self.element.bits())
    }

    /// The registers for the elements, line by line. A `wmma` fragment may have more than it needs, which repeat.
    fn build(self, elements: impl IntoIterator<Item = Word>) -> Vec<Register> {
        let mut registers =
            vec![Register::default(); self.lines * self.length / 32 / per_register(self.element)];
        for (position, element) in self.positions().zip(elements) {
            let (register, lane, start) = self.home(position);
            let word = registers[register].get(lane).with_field(start, element);
            registers[register].set(lane, word);
        }
        registers.iter().cycle().take(self.register_count).cloned().collect()
    }

    /// The elements, line by line. An `f64` holds each exactly, and every sum of products of the integers.
    fn decode(self, registers: &[Register]) -> Vec<Option<f64>> {
        let decode = |bits| match FloatFormat::of(self.element) {
            Some(format) => format.decode(bits),
            None if self.element.is_signed() => sign_extend(bits, self.element.bits()) as f64,
            None => bits as f64,
        };
        self.positions().map(|position| self.get(registers, position).known().map(decode)).collect()
    }
}

impl Executor<'_, '_> {
    /// `ldmatrix` into `load_count` registers, or `stmatrix`. `inputs` are the address of a row in each lane, and then the
    /// tiles to be stored.
    pub(super) fn access_tiles(
        &mut self,
        op: MatrixOp,
        inputs: &[Register],
        load_count: usize,
    ) -> Attempt<Vec<Register>> {
        let (addresses, space) = (&inputs[0], op.space.map(|space| space.state_space()));
        let oriented = |tiles: &[Register]| {
            if op.transposes { tiles.iter().map(transposed).collect() } else { tiles.to_vec() }
        };
        let (stored, mut loaded) = (oriented(&inputs[1..]), vec![Register::default(); load_count]);
        let kind = if stored.is_empty() { Access::Read } else { Access::Write };
        for row in 0..8 * load_count.max(stored.len()) {
            self.require_defined(addresses.tainted & 1 << row, "has an undefined address")?;
            let (_, spot) =
                self.locate(Request::new(space, addresses.bits[row], row, TILE_ROW_BYTES, kind))?;
            for (pair, lane) in (row % 8 * 4..).take(4).enumerate() {
                match stored.get(row / 8) {
                    Some(tile) => self.device.memory.write(spot, pair, 4, tile.get(lane)),
                    None => loaded[row / 8].set(lane, self.device.memory.read(spot, pair, 4)),
                }
            }
        }
        Ok(oriented(&loaded))
    }

    /// `wmma.load` or `wmma.store`. `inputs` are the address, the stride, and for a store the fragment.
    pub(super) fn access_fragment(
        &mut self,
        access: FragmentAccess,
        inputs: &[Register],
    ) -> Attempt<Vec<Register>> {
        let FragmentAccess { fragment, space, has_whole_lines, kind } = access;
        self.require_defined(inputs[0].tainted | inputs[1].tainted, "has an undefined address")?;
        require_equal(&inputs[0], self.warp.live, "address")?;
        require_equal(&inputs[1], self.warp.live, "stride")?;
        let (width, mut loaded) = (fragment.element.bits(), Vec::new());
        let size_bytes = width.div_ceil(8) as usize;
        for position @ (line, index) in fragment.positions() {
            let (lane, (major, minor)) =
                (fragment.home(position).1, if has_whole_lines { position } else { (index, line) });
            let bit = (major as u64 * inputs[1].bits[lane] + minor as u64) * u64::from(width);
            let address = inputs[0].bits[lane].wrapping_add(bit / 8);
            let (_, spot) = self.locate(Request::new(space, address, lane, size_bytes, kind))?;
            if kind == Access::Read {
                loaded.push(self.device.memory.read(spot, 0, size_bytes).field(bit as u32 % 8, width));
            } else {
                let word = fragment.get(&inputs[2..], position);
                self.require_storable(spot, lane, word)?;
                self.device.memory.write(spot, 0, size_bytes, word);
            }
        }
        Ok(fragment.build(loaded))
    }
}

pub(super) fn transposed(tile: &Register) -> Register {
    let mirrored = TILE.positions().map(|(row, column)| TILE.get(std::slice::from_ref(tile), (column, row)));
    TILE.build(mirrored).swap_remove(0)
}

/// `inputs` are the registers of `a`, `b` and `c`. PTX leaves the order and the precision of a sum of floats open;
/// here it is taken from left to right in `f64`, and then rounded.
pub(super) fn multiply(&Product { d, a, b, c, op }: &Product, inputs: &[Register]) -> Vec<Register> {
    let (rows, columns) = (a.decode(inputs), b.decode(&inputs[a.register_count..]));
    let addends = c.decode(&inputs[a.register_count + b.register_count..]);
    let results = d.positions().zip(addends).map(|((row, column), addend)| {
        let mut pairs = rows[row * a.length..][..a.length].iter().zip(&columns[column * b.length..]);
        let sum = addend.and_then(|addend| {
            pairs.try_fold(addend, |sum, (&left, &right)| match op.bit_op {
                Some(Logic::Xor) => Some(sum + f64::from(left? != right?)),
                _ if a.element.encoding == Encoding::F64 => Some(left?.mul_add(right?, sum)),
                _ => Some(sum + left? * right?),
            })
        });
        let bits = sum.map(|sum| match FloatFormat::of(d.element) {
            Some(format) => format.encode(sum, Rounding::Nearest),
            None if op.satfinite => (sum as i32).cast_unsigned().into(),
            None => (sum as i64).cast_unsigned() & mask(d.element.bits()),
        });
        Word::or_undefined(bits, d.element.bits())
    });
    d.build(results)
}
