//! Tells the length of a row, as in `a[x * n + y]`, from the stride of a vector, as in `a[x * n]`.
//!
//! Either is an unknown factor between the lanes. A stride is most often 1. A row is not, if an address adds another
//! term to reach into it. This is a guess, which only decides whether to warn.

use crate::analysis::info::{BodyInfo, Operator, Operator::Basic};
use crate::analysis::{MemoryAccess, WarpPattern};
use crate::ir::{Origin, Value};
use crate::isa::BasicOp::*;

/// An address that takes more steps to follow is taken to have another term.
const MOST_STEPS: usize = 64;

/// Whether the address adds an element or more, besides its base and multiples of the pattern's factor.
pub(super) fn reaches_into_row(info: &BodyInfo<'_>, access: &MemoryAccess, pattern: &WarpPattern) -> bool {
    let (Some(address), Some(factor)) = (access.address(), pattern.factor()) else { return false };
    let strides = pattern.factor_strides().into_iter().flatten().map(i64::unsigned_abs);
    let element_bytes = strides.filter(|&bytes| bytes != 0).min().unwrap_or(1);
    let mut terms = Terms { info, factor, element_bytes, open: Vec::new(), steps: 0 };
    // Other multiples of the factor start from what it is a copy of.
    while let Some(copy) = info.maker(terms.factor)
        && let (Basic(Copy | Convert(_)), Some(source)) = (copy.operator, copy.value(0))
        && terms.take_step()
    {
        terms.factor = source;
    }
    access.displacement_bytes().unsigned_abs() >= element_bytes || terms.has_other(address, Some(1))
}

struct Terms<'a> {
    info: &'a BodyInfo<'a>,
    factor: Value,
    element_bytes: u64,
    /// The values that are being followed, which a loop may lead back to.
    open: Vec<Value>,
    steps: usize,
}

impl Terms<'_> {
    fn take_step(&mut self) -> bool {
        self.steps += 1;
        self.steps <= MOST_STEPS
    }

    /// Whether `value` has such a term. Each unit of it moves the address by `scale_bytes`, if that is known.
    fn has_other(&mut self, value: Value, scale_bytes: Option<u64>) -> bool {
        let (info, at) = (self.info, self.info.body.at(value));
        if value == self.factor || self.open.contains(&value) || at.origin() == Origin::Undef {
            return false;
        }
        if let Some(number) = at.as_literal(info.cx) {
            return number.unsigned_abs().saturating_mul(scale_bytes.unwrap_or(u64::MAX))
                >= self.element_bytes;
        }
        if !self.take_step() {
            return true;
        }
        let parts: Vec<_> = match (info.maker(value), info.phi_of(value)) {
            (Some(operation), _) if let Basic(Mul | Mad | MulWide | MadWide | Shl) = operation.operator => {
                let (Some(a), Some(b)) = (operation.value(0), operation.value(1)) else { return true };
                let number = info.body.at(b).as_literal(info.cx).map(i64::unsigned_abs);
                let multiplier = match operation.operator {
                    Basic(Shl) => number.and_then(|count| 1u64.checked_shl(count.try_into().ok()?)),
                    _ => number,
                };
                let in_product = match multiplier {
                    Some(multiplier) => {
                        self.has_other(a, scale_bytes.map(|it| it.saturating_mul(multiplier)))
                    }
                    None => a != self.factor && self.has_other(b, None) && self.has_other(a, None),
                };
                return in_product
                    || operation.value(2).is_some_and(|added| self.has_other(added, scale_bytes));
            }
            (Some(operation), _) if is_sum(operation.operator) => {
                let Some(first) = operation.value(0) else { return true };
                [first].into_iter().chain(operation.value(1)).collect()
            }
            (_, Some((node, index))) => info.incoming(node, index).map(|(_, given)| given).collect(),
            _ if at.maker().is_none()
                && at.home().is_some_and(|home| info.body.at(home).parent().is_some()) =>
            {
                info.phis.operands(value).to_vec()
            }
            // What is added unscaled, in 64 bits, is the base.
            _ => return (scale_bytes, info.width(value)) != (Some(1), Some(64)),
        };
        self.open.push(value);
        let has_other = parts.into_iter().any(|part| self.has_other(part, scale_bytes));
        self.open.pop();
        has_other
    }
}

fn is_sum(operator: Operator) -> bool {
    matches!(operator, Basic(Copy | Convert(_) | Add | Sub | Neg) | Operator::ConvertAddress)
}
