//! `tcgen05.mma`, whose accumulators are in tensor memory. PTX ISA, "Data Path Layout Organization".

use super::Executor;
use super::command::Operands;
use super::descriptor::{Descriptor, SharedMatrix};
use super::operation::Operation;
use super::product::Lines;
use super::tensor_memory::{Cell, TENSOR_LANES};
use crate::eval::{DotProduct, MatrixUnit, ProductKind};
use crate::interpret::fault::{Attempt, FaultKind, not_modelled, require};
use crate::interpret::sanitize::Stream;
use crate::interpret::word::Word;
use crate::isa::{Encoding, InstType, MmaKind, ScaleType, TensorMmaOp, mask};

/// CUTLASS leaves the number of the byte, which `idesc` also has, in the two bits above these.
const SCALE_ADDRESS: u64 = (1 << 30) - 1;

/// The fields of `idesc`. Those in pairs are of `a` and of `b`.
struct InstDescriptor {
    m: usize,
    n: usize,
    /// With the zeros of a sparse `a`.
    k: usize,
    result: InstType,
    inputs: [InstType; 2],
    transposes: [bool; 2],
    negates: bool,
    saturates: bool,
    sparsity_selector: usize,
    scale_ty: ScaleType,
    /// The first byte of a cell that is a scale factor.
    scale_bytes: [u32; 2],
}

impl InstDescriptor {
    fn decode(op: TensorMmaOp, bits: u64, lane: usize) -> Attempt<Self> {
        use Encoding::{Bf16, E2M1, E2M3, E3M2, E4M3, E5M2, F16, F32, Signed, Tf32, Unsigned};
        let field = |start: u32, width: u32| (bits >> start & mask(width)) as usize;
        let invalid = |name: &str, value: usize| {
            FaultKind::BadOperand.in_lane(
                lane,
                format!("has {value} as the `{name}` of `idesc`, which this form does not take"),
            )
        };
        let check = |name: &str, value: usize, is_valid: bool| {
            if is_valid { Ok(value) } else { Err(invalid(name, value)) }
        };
        let input = |name, code| {
            let encoding = match (op.kind, code) {
                (MmaKind::F16, 0 | 1) => [F16, Bf16][code],
                (MmaKind::Tf32, 2) => Tf32,
                (MmaKind::I8, 0 | 1) => [Unsigned(8), Signed(8)][code],
                (MmaKind::F8F6F4 | MmaKind::MxF8F6F4, 0 | 1) => [E4M3, E5M2][code],
                (MmaKind::F8F6F4 | MmaKind::MxF8F6F4, 3..=5) => [E2M3, E3M2, E2M1][code - 3],
                (MmaKind::MxF4 | MmaKind::MxF4NvF4, 1) => E2M1,
                _ => return Err(invalid(name, code)),
            };
            Ok(InstType::new(encoding, 1))
        };
        let inputs = [input("atype", field(7, 3))?, input("btype", field(10, 3))?];
        let result = match (op.kind, field(4, 2)) {
            _ if op.is_scaled => F32,
            (MmaKind::F16 | MmaKind::F8F6F4, 0) => F16,
            (MmaKind::F16 | MmaKind::F8F6F4 | MmaKind::Tf32, 1) => F32,
            (MmaKind::I8, 2) => Signed(32),
            (_, code) => return Err(invalid("dtype", code)),
        };
        check("sparsity", field(2, 1), (field(2, 1) != 0) == op.is_sparse)?;
        let (m, n, blocks) = (field(24, 5) << 4, field(17, 6) << 3, usize::from(op.cta_group));
        let least_m = if op.is_weight_stationary {
            32
        } else if op.is_scaled {
            128
        } else {
            64 * blocks
        };
        check("M", m, m.is_power_of_two() && (least_m..=128 * blocks).contains(&m))?;
        let n_step = if op.is_weight_stationary { 64 } else { 8 * blocks };
        check("N", n, (1..=256).contains(&n) && n.is_multiple_of(n_step))?;
        let is_fp4 = matches!(op.kind, MmaKind::MxF4 | MmaKind::MxF4NvF4);
        if is_fp4 && field(31, 1) != 0 {
            return Err(not_modelled(lane, "a K of 96"));
        }
        check("transpose", field(15, 2), !is_fp4 || field(15, 2) == 0)?;
        let scale_count = op.kind.scale_count(op.scale_vector);
        let scale_bytes = [("scale factor A ID", 29), ("scale factor B ID", 4)].map(|(name, start)| {
            check(name, field(start, 2), !op.is_scaled || field(start, 2) % scale_count == 0)
        });
        let [a_byte, b_byte] = scale_bytes;
        let is_power_scale =
            check("scale type", field(23, 1), !op.is_scaled || field(23, 1) == 1 || scale_count == 4)? == 1;
        Ok(Self {
            m,
            n,
            k: (256 / stored_bits(op, inputs[0]) as usize) << u32::from(op.is_sparse),
            result: InstType::new(result, 1),
            inputs,
            transposes: [15, 16].map(|bit| field(bit, 1) != 0),
            negates: field(13, 1) != field(14, 1),
            saturates: field(3, 1) != 0,
            sparsity_selector: if op.is_scaled { 0 } else { field(0, 2) },
            scale_ty: if is_power_scale { ScaleType::Ue8M0 } else { ScaleType::Ue4M3 },
            scale_bytes: [a_byte? as u32, b_byte? as u32],
        })
    }
}

fn stored_bits(op: TensorMmaOp, ty: InstType) -> u32 {
    if op.kind.pads_to_bytes() { 8 } else { ty.bits() }
}

/// The work of the 32 lanes of tensor memory that one warp can reach.
struct Quarter {
    first_lane: usize,
    /// The rows of the block's share of `a`, one for each lane in use.
    rows: std::ops::Range<usize>,
    columns: std::ops::Range<usize>,
}

/// A block with fewer rows than lanes splits the columns among the lanes, or else uses half of each quarter.
fn quarters(op: TensorMmaOp, rows: usize, n: usize) -> [Quarter; 4] {
    let uses_halves = rows == 64 && !op.is_weight_stationary && (op.cta_group == 1 || op.is_sparse);
    let (each, width) = if uses_halves { (16, n) } else { (32, n * rows / TENSOR_LANES) };
    std::array::from_fn(|index| {
        let (row, column) = (index * each % rows, index * each / rows * width);
        Quarter { first_lane: 32 * index, rows: row..row + each, columns: column..column + width }
    })
}

/// Whether the `zero-column-mask-desc` of a `.ws` zeroes a column among those of the part with this index.
fn is_zeroed(descriptor: u64, part: usize, column: usize) -> bool {
    let byte = |start: usize| (descriptor >> start & mask(8)) as usize;
    let (zeroed, used, starts_zeroed) = (byte(40) + 1, byte(48) + 1, descriptor >> (32 + part) & 1 != 0);
    let place = (column + byte(8 * part)) % (zeroed + used);
    descriptor >> 39 & 1 != 0 && if starts_zeroed { place < zeroed } else { place >= used }
}

impl Executor<'_, '_> {
    pub(super) fn multiply_in_tensor_memory(
        &mut self,
        op: TensorMmaOp,
        mut operands: Operands,
        lane: usize,
    ) -> Attempt {
        let (d, a_is_in_cells, a, b) =
            (operands.number(), operands.next_is_address(), operands.number(), operands.number());
        let metadata = op.is_sparse.then(|| operands.number());
        let fields = InstDescriptor::decode(op, operands.number(), lane)?;
        let InstDescriptor { m, n, k, result, inputs: [a_ty, b_ty], .. } = fields;
        let scales = op.is_scaled.then(|| [operands.number(), operands.number()]);
        let disabled = if operands.next_is_vector() { operands.list() } else { Default::default() };
        let (adds, last) = (operands.number() != 0, operands.number());
        let (zero_mask, d_shift) = if op.is_weight_stationary { (last, 0) } else { (0, last as u32 & 15) };
        let in_shared = |name, bits, index: usize, rank, first_line| {
            let (descriptor, ty, is_transposed) =
                (Descriptor::of_tcgen05(name, bits, lane)?, fields.inputs[index], fields.transposes[index]);
            let complaint = || {
                format!(
                    "has a swizzle mode in `{name}` with which it cannot transpose elements of {} bits",
                    ty.bits()
                )
            };
            require(!is_transposed || descriptor.has_wide_atoms() == (ty.bits() == 32), lane, complaint)?;
            Attempt::Ok(SharedMatrix {
                descriptor,
                rank,
                ty,
                is_padded: op.kind.pads_to_bytes(),
                is_transposed,
                first_line,
            })
        };
        let (is_sparse, saturates) = (op.is_sparse, fields.saturates);
        let kind = ProductKind {
            unit: MatrixUnit::Tcgen05,
            input: a_ty,
            addend: result,
            result,
            is_sparse,
            has_kind: true,
            saturates,
            bit_op: None,
        };
        let (dot, ranks) =
            (DotProduct::new(kind, self.device.program.gpu), self.pair_or_self(op.cta_group, lane)?);
        let mut operation = Operation { is_pipelined: true, ..Operation::default() };

        // Each block of a pair holds half of the columns of `b`, and computes half of the rows.
        let mut all_columns = Lines::new(0, k);
        for rank in ranks.clone() {
            let b = in_shared("b-desc", b, 1, rank, (zero_mask >> 56 & mask(6)) as usize)?;
            all_columns.append(self.read_matrix(
                b,
                [n / ranks.len(), k],
                Stream::PIPELINE,
                &mut operation,
                lane,
            )?);
        }
        let (length, width) = (k >> u32::from(is_sparse), stored_bits(op, a_ty));
        for (rank, Quarter { first_lane, rows, columns }) in
            ranks.clone().flat_map(|rank| quarters(op, m / ranks.len(), n).map(|it| (rank, it)))
        {
            let cell = |name, address| Cell::at(name, rank, address).plus(first_lane, 0);
            let mut left = if a_is_in_cells {
                self.read_rows(cell("a-tmem", a), [rows.len(), length], a_ty, width, lane)?
            } else {
                self.read_matrix(
                    in_shared("a-desc", a, 0, rank, rows.start)?,
                    [rows.len(), length],
                    Stream::PIPELINE,
                    &mut operation,
                    lane,
                )?
            };
            if let Some(metadata) = metadata {
                let start = cell("sp-meta-tmem", metadata).plus(0, fields.sparsity_selector);
                left = left.expanded(width, lane, |row, group| {
                    // Wide elements have their metadata where `mma.sp` has it in registers: two rows share a cell.
                    let (row, column, bit) = match width {
                        16.. => ((row & !8) | (8 * (group / 4)), 0, 2 * (row & 8) + 4 * (group % 4)),
                        _ => (row, group / 8, 4 * (group % 8)),
                    };
                    Ok(self.read_cell(start.plus(row, column), Stream::PIPELINE, lane)?.field(bit as u32, 4))
                })?;
            }
            if fields.negates {
                left.negate();
            }
            let mut right = all_columns.picked(columns.clone());
            for column in (0..columns.len())
                .filter(|&column| is_zeroed(zero_mask, columns.start / columns.len(), column))
            {
                right.clear(column, b_ty);
            }
            if let Some([a_scales, b_scales]) = scales {
                // Each quarter has a copy of all the scale factors, 32 to a column.
                let sides = [
                    (&mut left, cell("scale-A-tmem", a_scales & SCALE_ADDRESS), rows.clone()),
                    (&mut right, cell("scale-B-tmem", b_scales & SCALE_ADDRESS), 0..columns.len()),
                ];
                for ((lines, start, numbers), byte) in sides.into_iter().zip(fields.scale_bytes) {
                    for (line, number) in numbers.enumerate() {
                        let scales =
                            self.read_cell(start.plus(number % 32, number / 32), Stream::PIPELINE, lane)?;
                        lines.scale(
                            line,
                            scales.field(8 * byte, 32),
                            op.kind.scale_count(op.scale_vector),
                            fields.scale_ty,
                        );
                    }
                }
            }
            let start = cell("d-tmem", d);
            let disabled = disabled
                .get(4 * (rank - ranks.start) + first_lane / 32)
                .map_or(0, |mask| mask >> (start.lane % 32));
            for (column, row) in itertools::iproduct!(0..columns.len(), 0..rows.len())
                .filter(|(_, row)| disabled >> row & 1 == 0)
            {
                let addend = if adds {
                    self.read_cell(start.plus(row, column), Stream::PIPELINE, lane)?
                } else {
                    Word::default()
                };
                let sum = left.dot(row, &right, column, &dot, (addend.field(0, result.bits()), d_shift));
                self.write_cell(start.plus(row, column), sum, &mut operation, lane)?;
            }
        }
        self.spend(m * n * k / 256);
        self.add_to_pipeline(operation, lane)
    }

    /// Rows of an `a` that lie one to a lane, with elements that take `width` bits.
    fn read_rows(
        &mut self,
        start: Cell,
        [count, length]: [usize; 2],
        ty: InstType,
        width: u32,
        lane: usize,
    ) -> Attempt<Lines> {
        let (mut rows, per_cell) = (Lines::new(count, length), (32 / width) as usize);
        for (row, column) in itertools::iproduct!(0..count, 0..length / per_cell) {
            let cell = self.read_cell(start.plus(row, column), Stream::PIPELINE, lane)?;
            for index in 0..per_cell {
                let word = cell.field(index as u32 * width, width);
                rows.set(
                    row,
                    column * per_cell + index,
                    ty,
                    if width == 8 { Lines::unpadded(ty, word) } else { word },
                );
            }
        }
        Ok(rows)
    }
}
