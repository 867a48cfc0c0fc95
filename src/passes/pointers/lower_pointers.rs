//! Makes the base, the offset and the state space of each address explicit, where those are known.
//!
//! Such an address becomes `ptr.SPACE.u64 base, offset`, an instruction that only the IR has. The base is a variable, or
//! a pointer parameter that the kernel reads once at its start. The offset is in bytes, and is what the arithmetic
//! that made the address makes of 0. An access that was generic converts the result with `cvta`.

use rustc_hash::FxHashMap;

use super::shadow::{ShadowRule, Shadows};
use crate::Context;
use crate::analysis::{Base, Conversion, Pointer, Pointers};
use crate::ir::{Builder, Changed, Editor, FuncBody, Node, Operand, Position, Type, Use, Value};
use crate::isa::{BasicOp, ScalarType, StateSpace};
use crate::passes::PassContext;
use crate::passes::prune::remove_dead_code;

/// Rewrites the addresses of a function as `ptr` instructions, and removes the code that is then dead.
///
/// The module cannot be lifted until [`lift_pointers`](super::lift_pointers) has run.
pub(crate) fn lower_pointers(func: &mut PassContext<'_>) {
    let pointers = func.analysis::<Pointers>();
    if func.edit(|e| lower(e, &pointers)) == Changed::Yes {
        remove_dead_code(func);
    }
}

/// An input between brackets that gets a new value.
struct Address {
    node: Node,
    input: usize,
    value: Value,
    pointer: Pointer,
    stays_generic: bool,
}

fn lower(e: &mut Editor<'_>, pointers: &Pointers) {
    let (cx, addresses) = (e.cx(), addresses(e.cx(), e, pointers));
    let mut offsets = Offsets { cx, pointers, roots: FxHashMap::default() };
    let mut b = e.builder(Position::Start(e.root()));
    for Address { pointer, .. } in &addresses {
        if let Some(base @ Base::Param { param, at_byte }) = pointer.base() {
            offsets.roots.entry(base).or_insert_with(|| {
                let root = emit(&mut b, "ld.param.u64", 64, [Operand::address(param, at_byte.into())]);
                let is_global = pointer.presumed_space() == Some(StateSpace::Global);
                if is_global { emit(&mut b, "cvta.to.global.u64", 64, [root.into()]) } else { root }
            });
        }
    }

    let shadows = Shadows::new(e, &offsets, addresses.iter().map(|address| address.value).collect());
    for Address { node, input, value, pointer, stays_generic } in addresses {
        let (offset, bits) = (shadows.get(e, value), bits(e, value));
        let (space, mut b) = (space(pointer), e.before(node));
        let base = offsets.base(&mut b, pointer, bits);
        let mut address = emit(&mut b, &format!("ptr{space}.u{bits}"), bits, [base, offset.into()]);
        if stays_generic {
            address = emit(&mut b, &format!("cvta{space}.u64"), 64, [address.into()]);
        }
        e.set_use(Use::NodeInput(node, input), address);
    }
}

/// Those that have a base, and that are neither the name of a variable nor lowered already.
fn addresses(cx: &Context, body: &FuncBody, pointers: &Pointers) -> Vec<Address> {
    let is_lowered = |value: Value| {
        let conversion = body.at(value).maker().filter(|&node| Conversion::of(cx, node).is_some());
        let maker = body.at(conversion.map_or(value, |node| node.inputs()[0])).maker();
        maker.and_then(|node| node.opcode(cx)).is_some_and(|opcode| opcode.is_pointer())
    };
    let is_placed = |pointer: Pointer| pointer.base().and(pointer.space()).is_some();
    let based = pointers.accesses().iter().filter(|access| is_placed(access.pointer()));
    let addresses = based.filter_map(|access| {
        let value =
            access.address().filter(|&value| body.at(value).as_const(cx).is_none() && !is_lowered(value))?;
        let pointer = pointers.of_value(value).filter(|_| matches!(bits(body, value), 32 | 64))?;
        let stays_generic = pointer.is_generic() && access.pointer().is_generic();
        Some(Address { node: access.node(), input: access.operand.input?, value, pointer, stays_generic })
    });
    addresses.collect()
}

struct Offsets<'a> {
    cx: &'a Context,
    pointers: &'a Pointers,
    /// The value of each pointer parameter, within its space.
    roots: FxHashMap<Base, Value>,
}

impl Offsets<'_> {
    fn based(&self, value: Value) -> Option<Pointer> {
        self.pointers.of_value(value).filter(|pointer| pointer.base().is_some())
    }

    fn base(&self, b: &mut Builder<'_>, pointer: Pointer, bits: u32) -> Operand {
        let base = pointer.base().expect("only addresses with a base are lowered");
        match self.roots.get(&base) {
            Some(&root) if bits == 32 => emit(b, "cvt.u32.u64", 32, [root.into()]).into(),
            Some(&root) => root.into(),
            None => base.var().into(),
        }
    }
}

impl ShadowRule for Offsets<'_> {
    fn is_computed(&self, value: Value) -> bool {
        self.based(value).is_some_and(|pointer| pointer.offset().as_constant().is_none())
    }

    fn fixed(&self, e: &mut Editor<'_>, value: Value) -> Value {
        let offset = self.based(value).and_then(|pointer| pointer.offset().as_constant());
        offset.map_or(value, |bytes| e.constant_like(value, bytes.cast_unsigned()))
    }

    fn compute(&self, b: &mut Builder<'_>, node: Node, output: Value, inputs: &[Value]) -> Value {
        let (at, bits) = (b.at(node), bits(b.body(), output));
        match (at.expr(self.cx).map(|expr| (expr.op(), expr.ty())), inputs) {
            (Some((BasicOp::Copy, _)), &[offset]) => offset,
            (Some((BasicOp::Add, _)), &[start, offset]) if b.at(start).as_bits(self.cx) == Some(0) => offset,
            (None, &[offset]) if Conversion::of(self.cx, at).is_some() => offset,
            // An offset may be negative on the way to an access.
            (Some((BasicOp::Convert(to), from)), &[offset]) => {
                b.expr(BasicOp::Convert(to.with_sign(true)), from.with_sign(true), [offset])
            }
            (Some((op, ty)), _) if op != BasicOp::And => b.expr(op, ty, inputs.iter().copied()),
            // It was rounded, or has been in a slot.
            _ => {
                let pointer = self.based(output).expect("only such values are computed");
                let to_space = format!("cvta.to{}.u64", space(pointer));
                let address =
                    if pointer.is_generic() { emit(b, &to_space, 64, [output.into()]) } else { output };
                let base = self.base(b, pointer, bits);
                let base = emit(b, &format!("mov.u{bits}"), bits, [base]);
                emit(b, &format!("sub.s{bits}"), bits, [address.into(), base.into()])
            }
        }
    }
}

fn space(pointer: Pointer) -> StateSpace {
    pointer.presumed_space().expect("every base is in a space")
}

fn bits(body: &FuncBody, value: Value) -> u32 {
    body.at(value).ty().scalar_bits().unwrap_or(0)
}

fn emit<const N: usize>(b: &mut Builder<'_>, opcode: &str, bits: u32, sources: [Operand; N]) -> Value {
    let ty = ScalarType::with_bits(bits).map_or(Type::B64, Type::scalar);
    b.value(opcode, ty, sources).expect("addresses of 32 and 64 bits fit these instructions")
}
