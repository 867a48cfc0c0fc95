//! Matrices whose elements are spread over a warp: `ldmatrix`, `stmatrix`, `movmatrix` and `mma`.
//!
//! A register holds a tile of 8 rows. Each four lanes hold one row, with as many elements each as fit.

use super::Executor;
use crate::eval::{FloatFormat, Rounding};
use crate::interpret::fault::Attempt;
use crate::interpret::memory::Spot;
use crate::interpret::program::{Accumulation, Element, Product};
use crate::interpret::word::{Register, Word};
use crate::isa::{Access, StateSpace, mask, sign_extend};

const ROW_BYTES: usize = 16;

impl Executor<'_, '_> {
    /// The row whose address `lane` gives.
    fn row(
        &mut self,
        space: Option<StateSpace>,
        addresses: &Register,
        lane: usize,
        kind: Access,
    ) -> Attempt<Spot> {
        self.require_defined(addresses.tainted & 1 << lane, "has an undefined address")?;
        self.locate(space, addresses.bits[lane], lane, ROW_BYTES, kind)
    }

    pub(super) fn load_matrices(
        &mut self,
        space: Option<StateSpace>,
        transposes: bool,
        addresses: &Register,
        count: usize,
    ) -> Attempt<Vec<Register>> {
        let mut tiles = vec![Register::default(); count];
        for row in 0..8 * count {
            let spot = self.row(space, addresses, row, Access::Read)?;
            (0..4).for_each(|pair| {
                tiles[row / 8].set(row % 8 * 4 + pair, self.device.memory.read(spot, pair, 4))
            });
        }
        Ok(if transposes { tiles.iter().map(transposed).collect() } else { tiles })
    }

    pub(super) fn store_matrices(
        &mut self,
        space: Option<StateSpace>,
        transposes: bool,
        addresses: &Register,
        tiles: &[Register],
    ) -> Attempt {
        for (index, tile) in tiles.iter().enumerate() {
            let tile = if transposes { &transposed(tile) } else { tile };
            for row in 0..8 {
                let spot = self.row(space, addresses, 8 * index + row, Access::Write)?;
                (0..4).for_each(|pair| self.device.memory.write(spot, pair, 4, tile.get(4 * row + pair)));
            }
        }
        Ok(())
    }
}

/// The element at `row` and `column` of a tile of elements of `width` bits.
fn element_at(tile: &Register, width: u32, row: usize, column: usize) -> Word {
    let per_lane = per_lane(width);
    tile.get(4 * row + column / per_lane).field((column % per_lane) as u32 * width, width)
}

fn per_lane(width: u32) -> usize {
    (32 / width).max(1) as usize
}

/// An 8 × 8 tile of 16-bit elements, mirrored.
pub(super) fn transposed(tile: &Register) -> Register {
    let mut mirrored = Register::default();
    for lane in 0..32 {
        let [low, high] = [0, 1].map(|half| element_at(tile, 16, lane % 4 * 2 + half, lane / 4));
        mirrored.set(lane, low.with_field(16, high));
    }
    mirrored
}

impl Element {
    fn width(self) -> u32 {
        match self {
            Self::Float(format) => format.bits().next_power_of_two(),
            Self::Int { width, .. } => width,
        }
    }

    /// An `f64` holds every such element exactly, and every sum of products of the integers.
    fn decode(self, word: Word) -> Option<f64> {
        word.known().map(|bits| match self {
            Self::Float(format) => format.decode(bits),
            Self::Int { width, is_signed: true } => sign_extend(bits, width) as f64,
            Self::Int { .. } => bits as f64,
        })
    }
}

/// `inputs` are the registers of `a`, `b` and `c`. PTX leaves the order and the precision of a sum of floats open;
/// here it is taken from left to right in `f64`, and then rounded.
pub(super) fn multiply(
    Product { rows, depth, elements, accumulation }: Product,
    inputs: &[Register],
) -> Vec<Register> {
    let [d_type, a_type, b_type, c_type] = elements;
    let (bands, tile_depth) = (rows / 8, 4 * per_lane(a_type.width()));
    let (a, rest) = inputs.split_at(bands * depth / tile_depth);
    let (b, c) = rest.split_at(depth / tile_depth);
    // The rows of `a`, or the columns of `b`. Tiles go down the bands first, and then along the depth.
    let lines = |tiles: &[Register], ty: Element, bands: usize| -> Vec<Option<Vec<f64>>> {
        let at = |line: usize, k: usize| {
            ty.decode(element_at(
                &tiles[k / tile_depth * bands + line / 8],
                ty.width(),
                line % 8,
                k % tile_depth,
            ))
        };
        (0..8 * bands).map(|line| (0..depth).map(|k| at(line, k)).collect()).collect()
    };
    let (a, b) = (lines(a, a_type, bands), lines(b, b_type, 1));
    // Each lane has two neighbours of each band, which share a register if they fit.
    let place = |ty: Element, index: usize| {
        (index / per_lane(ty.width()), (index % per_lane(ty.width())) as u32 * ty.width())
    };
    let mut d = vec![Register::default(); 2 * bands / per_lane(d_type.width())];
    for (lane, index) in (0..32).flat_map(|lane| (0..2 * bands).map(move |index| (lane, index))) {
        let (row, column) = (lane / 4 + index / 2 * 8, lane % 4 * 2 + index % 2);
        let sum = || {
            let (register, start) = place(c_type, index);
            let first = c_type.decode(c[register].get(lane).field(start, c_type.width()))?;
            Some(a[row].as_ref()?.iter().zip(b[column].as_ref()?).fold(first, |sum, (&a, &b)| {
                match accumulation {
                    Accumulation::Xor => sum + f64::from(a != b),
                    _ if a_type == Element::Float(FloatFormat::F64) => a.mul_add(b, sum),
                    _ => sum + a * b,
                }
            }))
        };
        let bits = sum().map(|sum| match d_type {
            Element::Float(format) => format.encode(sum, Rounding::Nearest),
            Element::Int { .. } if accumulation == Accumulation::Saturating => {
                (sum as i32).cast_unsigned().into()
            }
            Element::Int { width, .. } => (sum as i64).cast_unsigned() & mask(width),
        });
        let (register, start) = place(d_type, index);
        let word = d[register].get(lane).with_field(start, Word::or_undefined(bits, d_type.width()));
        d[register].set(lane, word);
    }
    d
}
