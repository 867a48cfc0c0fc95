//! The factors of a matrix product, wherever they came from: made dense, scaled, and multiplied.

use crate::eval::{DotProduct, Factor, FloatFormat};
use crate::interpret::fault::{Attempt, require};
use crate::interpret::word::{Origin, Word};
use crate::isa::{Encoding, InstType, ScaleType};

/// The rows of an `a`, or the columns of a `b`.
#[derive(Clone)]
pub(super) struct Lines {
    factors: Vec<Factor>,
    length: usize,
    /// For each line that has an undefined element, why.
    undefined: Vec<Option<Origin>>,
}

impl Lines {
    pub fn new(count: usize, length: usize) -> Self {
        Self { factors: vec![Factor::ABSENT; count * length], length, undefined: vec![None; count] }
    }

    /// The width of an element, without any padding.
    pub fn element_bits(ty: InstType) -> u32 {
        FloatFormat::of(ty).map_or(ty.bits(), FloatFormat::bits)
    }

    /// An element of `ty` from the byte that it is padded to in a register or in tensor memory.
    pub fn unpadded(ty: InstType, byte: Word) -> Word {
        byte.field(if ty.encoding == Encoding::E2M1 { 2 } else { 0 }, Self::element_bits(ty))
    }

    #[inline]
    pub fn set(&mut self, line: usize, k: usize, ty: InstType, word: Word) {
        self.factors[line * self.length + k] = Factor::new(ty, word.bits);
        self.taint(line, word);
    }

    #[inline]
    fn taint(&mut self, line: usize, word: Word) {
        if word.unknown != 0 {
            self.undefined[line].get_or_insert(word.origin);
        }
    }

    fn line_mut(&mut self, line: usize) -> &mut [Factor] {
        &mut self.factors[line * self.length..][..self.length]
    }

    pub fn append(&mut self, mut other: Self) {
        self.factors.append(&mut other.factors);
        self.undefined.append(&mut other.undefined);
    }

    /// The lines with these numbers.
    pub fn picked(&self, lines: impl Iterator<Item = usize>) -> Self {
        let mut picked = Self::new(0, self.length);
        for line in lines {
            picked.factors.extend_from_slice(&self.factors[line * self.length..][..self.length]);
            picked.undefined.push(self.undefined[line]);
        }
        picked
    }

    pub fn negate(&mut self) {
        self.factors.iter_mut().for_each(|factor| *factor = factor.negated());
    }

    pub fn clear(&mut self, line: usize, ty: InstType) {
        self.line_mut(line).fill(Factor::new(ty, 0));
        self.undefined[line] = None;
    }

    /// Multiplies the equal parts of a line by the first `count` bytes of `scales`.
    pub fn scale(&mut self, line: usize, scales: Word, count: usize, ty: ScaleType) {
        let (encoding, width) =
            if ty == ScaleType::Ue8M0 { (Encoding::Ue8M0, 8) } else { (Encoding::E4M3, 7) };
        let block_length = self.length / count;
        for index in 0..count {
            let scale = scales.field(8 * index as u32, width);
            let factor = Factor::new(InstType::new(encoding, 1), scale.bits);
            self.line_mut(line)[index * block_length..][..block_length]
                .iter_mut()
                .for_each(|it| *it = it.scaled(factor));
            self.taint(line, scale);
        }
    }

    /// The dense form of a sparse matrix whose elements take `stored_bits`. `metadata` gives the four bits that place
    /// a group of a line. PTX ISA, "Sparse matrix storage".
    pub fn expanded(
        &self,
        stored_bits: u32,
        lane: usize,
        mut metadata: impl FnMut(usize, usize) -> Attempt<Word>,
    ) -> Attempt<Self> {
        let mut dense =
            Self { undefined: self.undefined.clone(), ..Self::new(self.undefined.len(), 2 * self.length) };
        // Each index of two bits places a unit: an element, a pair of narrow ones, or half of a wide one.
        let (units, unit_length) =
            (if stored_bits == 32 { 1 } else { 2 }, if stored_bits == 4 { 2 } else { 1 });
        for (line, stored) in self.factors.chunks(self.length).enumerate() {
            for (group, stored) in stored.chunks(units * unit_length).enumerate() {
                let indices = metadata(line, group)?;
                let [first, second] = [0, 2].map(|start| (indices.bits >> start & 3) as usize);
                let is_valid =
                    if units == 1 { second == first + 1 && first % 2 == 0 } else { first != second };
                // Padding has zeros for its metadata too.
                let is_harmless = indices.unknown != 0 || stored.iter().all(|factor| factor.is_zero());
                require(is_valid || is_harmless, lane, || {
                    format!("has the invalid sparsity metadata {:#06b}", indices.bits)
                })?;
                dense.taint(line, indices);
                for (unit, index) in stored.chunks(unit_length).zip([first, second]) {
                    let place = 2 * units * group + index * units / 2;
                    dense.line_mut(line)[place * unit_length..][..unit_length].copy_from_slice(unit);
                }
            }
        }
        Ok(dense)
    }

    /// One of its lines times one of `b`, plus `c × 2^-c_shift`.
    #[inline]
    pub fn dot(
        &self,
        row: usize,
        b: &Self,
        column: usize,
        unit: &DotProduct,
        (c, c_shift): (Word, u32),
    ) -> Word {
        let (left, right) =
            (&self.factors[row * self.length..][..self.length], &b.factors[column * b.length..][..b.length]);
        let addend = self.undefined[row].or(b.undefined[column]).map_or(c.known(), Err);
        Word::or_undefined(addend.map(|c| unit.apply(left, right, c, c_shift)), unit.result_bits())
    }
}
