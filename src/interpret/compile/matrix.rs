//! Spreads the matrices of `mma` and `wmma` over registers.

use crate::interpret::program::{Fragment, FragmentAccess, Product, per_register};
use crate::isa::{Access, Encoding, InstType, Layout, MatrixKind, MatrixOp, Rounding, ScalarType};

/// The matrix `d`, `a`, `b` or `c`, by its place in that list; `None` if it does not fit its registers.
fn fragment(op: MatrixOp, matrix: usize, element: InstType, register_count: usize) -> Option<Fragment> {
    let (lines, length, run) = match matrix {
        1 => (op.shape.m, op.shape.k, per_register(element)),
        2 => (op.shape.n, op.shape.k, per_register(element)),
        _ => (op.shape.m, op.shape.n, 2),
    };
    let fits = lines * length <= 32 * register_count * per_register(element) && length % (4 * run) == 0;
    fits.then_some(Fragment { element, lines, length, run, register_count })
}

/// `None` for the forms that are laid out or rounded in another way.
pub(super) fn product(op: MatrixOp, register_count: impl Fn(usize) -> usize) -> Option<Product> {
    let is_by_quarters = (op.shape.m, op.shape.k) == (8, 4) && op.ty.encoding != Encoding::F64;
    if is_by_quarters || op.rounding.is_some_and(|rounding| rounding != Rounding::Nearest) {
        return None;
    }
    let elements = match op.third_ty {
        Some(b) => [op.ty, op.second_ty?, b, op.fourth_ty?],
        None => [op.ty, ScalarType::F16.into(), ScalarType::F16.into(), op.second_ty?],
    };
    let matrix = |index: usize| fragment(op, index, elements[index], register_count(index));
    Some(Product { d: matrix(0)?, a: matrix(1)?, b: matrix(2)?, c: matrix(3)?, op })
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
    let fragment = fragment(op, matrix, op.ty, register_count(operand))?;
    let has_whole_lines = (op.layout == Some(Layout::RowMajor)) != (op.kind == MatrixKind::WmmaLoadB);
    Some(FragmentAccess { fragment, space: op.space.map(|space| space.state_space()), has_whole_lines, kind })
}
