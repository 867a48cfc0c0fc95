//! Reads the shapes and the types of `mma` and `wmma`.

use super::inst::InstNode;
use crate::eval::FloatFormat;
use crate::interpret::program::{Accumulation, Element, Fragment, FragmentAccess, Product};
use crate::isa::{Access, Spelling};

fn element(word: &str) -> Option<Element> {
    FloatFormat::named(word).map(Element::Float).or_else(|| {
        let width = word.strip_prefix(['s', 'u', 'b'])?.parse().ok()?;
        Some(Element::Int { width, is_signed: word.starts_with('s') })
    })
}

/// The matrix named `a`, `b`, `c` or `d`; `None` if it does not fit its registers.
fn fragment(inst: InstNode<'_>, matrix: &str, element: Element, register_count: usize) -> Option<Fragment> {
    let shape = Spelling::new(inst.opcode.spelling()).matrix_shape();
    let (lines, length, run) = match matrix {
        "a" => (shape.m, shape.k, element.per_register()),
        "b" => (shape.n, shape.k, element.per_register()),
        _ => (shape.m, shape.n, 2),
    };
    let fits = lines * length <= 32 * register_count * element.per_register() && length % (4 * run) == 0;
    fits.then_some(Fragment { element, lines, length, run, register_count })
}

/// `None` for the forms that are laid out or rounded in another way.
pub(super) fn product(inst: InstNode<'_>, register_count: impl Fn(usize) -> usize) -> Option<Product> {
    let is_by_quarters = inst.has("m8n8k4") && !inst.has("f64");
    if is_by_quarters
        || inst.words().any(|word| word.starts_with("kind::") || ["rz", "rm", "rp"].contains(&word))
    {
        return None;
    }
    let elements = match inst.words().filter_map(element).collect::<Vec<_>>()[..] {
        [d, c] => [d, element("f16")?, element("f16")?, c],
        ref all => all.try_into().ok()?,
    };
    let matrix = |index: usize, name| fragment(inst, name, elements[index], register_count(index));
    let accumulation = inst.pick(&[("xor", Accumulation::Xor), ("satfinite", Accumulation::Saturating)]);
    let accumulation = accumulation.unwrap_or(Accumulation::Plain);
    Some(Product {
        d: matrix(0, "d")?,
        a: matrix(1, "a")?,
        b: matrix(2, "b")?,
        c: matrix(3, "c")?,
        accumulation,
    })
}

/// Of `wmma.load` or `wmma.store`.
pub(super) fn fragment_access(
    inst: InstNode<'_>,
    register_count: impl Fn(usize) -> usize,
) -> Option<FragmentAccess> {
    let (kind, operand) = if inst.has("load") { (Access::Read, 0) } else { (Access::Write, 1) };
    let matrix = inst.words().find(|word| ["a", "b", "c", "d"].contains(word))?;
    let fragment = fragment(inst, matrix, inst.words().find_map(element)?, register_count(operand))?;
    let has_whole_lines = inst.has("row") != (matrix == "b");
    Some(FragmentAccess { fragment, space: inst.opcode.state_space(), has_whole_lines, kind })
}
