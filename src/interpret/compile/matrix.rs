//! Spreads the matrices of `mma`, `wmma` and `wgmma` over registers.

use crate::eval::{DotProduct, MatrixUnit, ProductKind};
use crate::interpret::program::{Fragment, FragmentAccess, Product, Wgmma, per_register};
use crate::isa::{
    Access, Arch, Encoding, InstType, Layout, MatrixKind, MatrixOp, MatrixShape, MmaKind, Rounding,
    ScalarType, WgmmaOp,
};

/// The matrix `d`, `a`, `b` or `c`, by its place in that list; `None` if it does not fit its registers.
fn fragment(
    shape: MatrixShape,
    is_sparse: bool,
    matrix: usize,
    element: InstType,
    register_count: usize,
) -> Option<Fragment> {
    let (lines, length, run) = match matrix {
        1 => (shape.m, shape.k >> u32::from(is_sparse), per_register(element)),
        2 => (shape.n, shape.k, per_register(element)),
        _ => (shape.m, shape.n, 2),
    };
    let fits = lines * length <= 32 * register_count * per_register(element) && length % (4 * run) == 0;
    fits.then_some(Fragment { element, lines, length, run, register_count })
}

/// `None` for the forms that are laid out or rounded in another way.
pub(super) fn product(op: MatrixOp, register_count: impl Fn(usize) -> usize, gpu: Arch) -> Option<Product> {
    let is_by_quarters = (op.shape.m, op.shape.k) == (8, 4) && op.ty?.encoding != Encoding::F64;
    if is_by_quarters || op.rounding.is_some_and(|rounding| rounding != Rounding::Nearest) {
        return None;
    }
    let elements @ [result, input, b, addend] = match op.third_ty {
        Some(b) => [op.ty?, op.second_ty?, b, op.fourth_ty?],
        None => [op.ty?, ScalarType::F16.into(), ScalarType::F16.into(), op.second_ty?],
    };
    let (is_sparse, is_padded) = (op.sparsity.is_some(), op.input_kind.is_some_and(MmaKind::pads_to_bytes));
    let matrix = |index: usize| {
        let container =
            if is_padded && matches!(index, 1 | 2) { ScalarType::B8.into() } else { elements[index] };
        fragment(op.shape, is_sparse, index, container, register_count(index))
    };
    let unit = if op.kind == MatrixKind::Wmma { MatrixUnit::Wmma } else { MatrixUnit::Mma };
    let (has_kind, saturates, bit_op) = (op.input_kind.is_some(), op.satfinite, op.bit_op);
    let dot = DotProduct::new(
        ProductKind { unit, input, addend, result, is_sparse, has_kind, saturates, bit_op },
        gpu,
    );
    Some(Product { d: matrix(0)?, a: matrix(1)?, b: matrix(2)?, c: matrix(3)?, op, inputs: [input, b], dot })
}

/// Each warp has 16 rows, and holds them as for an `mma`.
pub(super) fn wgmma(op: WgmmaOp, register_count: impl Fn(usize) -> usize, gpu: Arch) -> Option<Wgmma> {
    let WgmmaOp { is_sparse, a: input, d: result, satfinite: saturates, bit_op, .. } = op;
    let matrix = |index, element| {
        fragment(MatrixShape { m: 16, ..op.shape }, is_sparse, index, element, register_count(index))
    };
    let (unit, addend) = (MatrixUnit::Wgmma, result);
    let dot = DotProduct::new(
        ProductKind { unit, input, addend, result, is_sparse, has_kind: false, saturates, bit_op },
        gpu,
    );
    // A descriptor is one register, which is too few for a fragment.
    Some(Wgmma { op, d: matrix(0, result)?, a: matrix(1, input), dot })
}

/// Of `wmma.load` or `wmma.store`.
pub(super) fn fragment_access(
    op: MatrixOp,
    register_count: impl Fn(usize) -> usize,
) -> Option<FragmentAccess> {
    let (kind, matrix, operand) = match op.kind {
        MatrixKind::WmmaLoadA => (Access::Read, 1, 0),
        MatrixKind::WmmaLoadB => (Access::Read, 2, 0),
        MatrixKind::WmmaLoadC => (Access::Read, 3, 0),
        MatrixKind::WmmaStore => (Access::Write, 0, 1),
        _ => return None,
    };
    let fragment = fragment(op.shape, false, matrix, op.ty?, register_count(operand))?;
    let has_whole_lines = (op.layout == Some(Layout::RowMajor)) != (op.kind == MatrixKind::WmmaLoadB);
    Some(FragmentAccess { fragment, space: op.space, has_whole_lines, kind })
}
