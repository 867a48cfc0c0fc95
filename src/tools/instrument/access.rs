//! One access to memory at a site, and the code that computes its address.

use crate::analysis::MemoryAccess;
use crate::ir::{At, Builder, FuncBody, FuncDef, Node, Operand, Slot, Type, Value, Var, VarType};
use crate::isa::{Shape, StateSpace, Term, mask};
use crate::{Context, Diagnostic, Module};

#[derive(Copy, Clone, Debug)]
pub(super) struct SiteAccess {
    pub found: MemoryAccess,
    base: Base,
    index: Option<Index>,
}

#[derive(Copy, Clone, Debug)]
enum Base {
    Value(Value),
    /// With its space, if the instruction takes the name for a generic address.
    Var(Var, Option<StateSpace>),
}

/// The `i + 1` of `array[i + 1]`.
#[derive(Copy, Clone, Debug)]
struct Index {
    value: Value,
    addend: i64,
    element_bytes: u32,
}

impl SiteAccess {
    /// `None` if no value gives the address, as for a texture.
    pub fn of(module: &Module, def: &FuncDef, found: MemoryAccess) -> Option<Self> {
        let (cx, body) = (module.cx(), def.body()?);
        let node = body.at(found.node());
        let value = node.inputs()[found.operand.input?];
        let Some(var) = body.at(value).as_var(cx) else {
            let base = Base::Value(value);
            return (!found.operand.is_indexed).then_some(Self { found, base, index: None });
        };
        let ty = body.vars.get(&var).or_else(|| def.header_var(var)).or_else(|| module.vars.get(&var))?.ty();
        let has_window = matches!(ty.space, StateSpace::Shared | StateSpace::Local | StateSpace::Const);
        let base = Base::Var(var, Some(ty.space).filter(|_| has_window && found.operand.space.is_none()));
        let index = if found.operand.is_indexed { Some(Index::of(cx, body, node, ty)?) } else { None };
        Some(Self { found, base, index })
    }

    /// The address of the first byte, in the instruction's own state space and in 64 bits.
    pub fn address(&self, b: &mut Builder<'_>) -> Result<Value, Diagnostic> {
        let mut base = match self.base {
            Base::Value(value) => value,
            Base::Var(var, None) => b.value("mov.u64", Type::B64, [var])?,
            Base::Var(var, Some(space)) => b.value(&format!("cvta{space}.u64"), Type::B64, [var])?,
        };
        let mut displacement_bytes = self.found.displacement_bytes();
        if let Some(Index { value, addend, element_bytes }) = self.index {
            let sources = [widened(b, value, 's')?.into(), Operand::from(element_bytes), base.into()];
            base = b.value("mad.lo.s64", Type::B64, sources)?;
            displacement_bytes = addend.wrapping_mul(element_bytes.into());
        }
        // The sum wraps at the width of the register. An 8-bit one cannot be added to.
        let (bits, wide) = (width_of(b, base), widened(b, base, 'u')?);
        let sum = b.value("add.u64", Type::B64, [wide.into(), Operand::from(displacement_bytes)])?;
        if bits == 64 {
            Ok(sum)
        } else {
            b.value("and.b64", Type::B64, [sum.into(), Operand::from(mask(bits))])
        }
    }
}

impl Index {
    /// That of the node's `array[index]`, where `array` has the type `ty`.
    fn of(cx: &Context, body: &FuncBody, node: At<'_, Node>, ty: &VarType) -> Option<Self> {
        let element =
            node.inst(cx)?.operands().iter().find(|operand| matches!(operand, Shape::Element(_)))?;
        let &[_, Shape::Term(Term { leaf, offset, .. })] = element.parts() else { return None };
        let input = |slot| if let Slot::Input(input) = slot { Some(node.inputs()[input]) } else { None };
        let addend = offset.and_then(input).map_or(Some(0), |addend| body.at(addend).as_literal(cx))?;
        Some(Self { value: input(leaf)?, addend, element_bytes: ty.element.data()?.bits().div_ceil(8) })
    }
}

fn width_of(b: &Builder<'_>, value: Value) -> u32 {
    b.at(value).ty().scalar_bits().unwrap_or(64)
}

/// `sign` is the `s` or the `u` of a type.
fn widened(b: &mut Builder<'_>, value: Value, sign: char) -> Result<Value, Diagnostic> {
    match width_of(b, value) {
        64 => Ok(value),
        bits => b.value(&format!("cvt.{sign}64.{sign}{bits}"), Type::B64, [value]),
    }
}
