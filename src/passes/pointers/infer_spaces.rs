//! Address space inference: gives generic loads, stores and atomics the state space that their address is proved to be in.
//!
//! The arithmetic that leads to such an address is repeated within the space, starting from what `cvta` was given.
//! The generic values stay for their other uses, because converting back is not exact outside the space's window.

use super::shadow::{ShadowRule, Shadows};
use crate::Context;
use crate::analysis::{Conversion, Pointers};
use crate::ir::{Builder, Editor, EntityMap, FuncBody, Node, Operand, Step, Type, Use, Value};
use crate::isa::{AddressKind, AddressSpace, OpcodeDef, Semantics, StateSpace};
use crate::passes::PassContext;

/// Makes the generic accesses of a function specific, and drops conversions to generic and back.
pub(crate) fn infer_spaces(func: &mut PassContext<'_>) {
    let is_generic = |opcode: &OpcodeDef| match opcode.semantics() {
        Semantics::Access(access) => access.space.is_none(),
        Semantics::Address(conversion) => conversion.kind == AddressKind::ToGeneric,
        _ => false,
    };
    if func.body().nodes().filter_map(|node| node.opcode(func.cx())).any(is_generic) {
        let pointers = func.analysis::<Pointers>();
        func.edit(|e| infer(e, &pointers));
    }
}

fn infer(e: &mut Editor<'_>, pointers: &Pointers) {
    let cx = e.cx();
    let (mut accesses, round_trips) = (generic_accesses(cx, e, pointers), round_trips(cx, e, pointers));
    accesses.retain(|(node, _, specific)| e.set_opcode(cx, *node, *specific).is_ok());
    let addresses = accesses.iter().map(|&(node, input, _)| e.at(node).inputs()[input]);
    let wanted: Vec<_> = addresses.chain(round_trips.iter().map(|&node| e.at(node).inputs()[0])).collect();
    if wanted.is_empty() {
        return;
    }
    let specific = Specific { cx, pointers };
    let shadows = Shadows::new(e, &specific, wanted);
    for (node, input, _) in accesses {
        let address = shadows.get(e, e.at(node).inputs()[input]);
        e.set_use(Use::NodeInput(node, input), address);
    }
    for node in round_trips {
        let address = shadows.get(e, e.at(node).inputs()[0]);
        e.replace_node(node, &[address]);
    }
}

/// The space whose window a generic address is counted from, if instructions can name it. The address may have left it.
fn generic_space(pointers: &Pointers, value: Value) -> Option<StateSpace> {
    let pointer = pointers.of_value(value).filter(|pointer| pointer.is_generic())?;
    pointer.presumed_space().filter(|&space| space != StateSpace::Param)
}

/// Each with the input that is its address, and what it is within the space.
fn generic_accesses(cx: &Context, body: &FuncBody, pointers: &Pointers) -> Vec<(Node, usize, Semantics)> {
    let generic = pointers.accesses().iter().filter(|access| access.pointer().is_generic());
    let specific = generic.filter_map(|access| {
        let node = body.at(access.node());
        let (space, mut op) = (access.pointer().space()?, node.access(cx)?);
        let is_allowed = match space {
            StateSpace::Global | StateSpace::Shared => true,
            StateSpace::Local | StateSpace::Const => pointers.data(node).is_some(),
            _ => false,
        };
        op.space = AddressSpace::of(space);
        is_allowed.then_some((access.node(), access.operand.input?, Semantics::Access(op)))
    });
    specific.collect()
}

/// Each `cvta.to` of an address that `cvta` made generic, unless it adds an offset too.
fn round_trips(cx: &Context, body: &FuncBody, pointers: &Pointers) -> Vec<Node> {
    let mut was_converted = EntityMap::<Value, bool>::new();
    let mut found = Vec::new();
    for step in body.walk() {
        for (to, from) in body.copies_at(step) {
            was_converted[to] |= was_converted[from];
        }
        let Step::EnterNode(node) = step else { continue };
        let node = body.at(node);
        match Conversion::of(cx, node) {
            Some(conversion) if conversion.makes_generic => was_converted[node.outputs()[0]] = true,
            Some(conversion) => {
                if let &[address] = node.inputs()
                    && was_converted[address]
                    && generic_space(pointers, address) == Some(conversion.space)
                {
                    found.push(node.handle());
                }
            }
            None if node.expr(cx).is_some() => {
                was_converted[node.outputs()[0]] = node.inputs().iter().any(|&input| was_converted[input]);
            }
            None => {}
        }
    }
    found
}

/// Of a generic address, the same within its space. Numbers and undefined values stand for themselves.
struct Specific<'a> {
    cx: &'a Context,
    pointers: &'a Pointers,
}

impl ShadowRule for Specific<'_> {
    fn is_computed(&self, value: Value) -> bool {
        generic_space(self.pointers, value).is_some()
    }

    fn compute(&self, b: &mut Builder<'_>, node: Node, generic: Value, inputs: &[Value]) -> Value {
        let at = b.at(node);
        if let Some(expr) = at.expr(self.cx) {
            return b.expr(expr.op(), expr.ty(), inputs.iter().copied());
        }
        let made = match (Conversion::of(self.cx, at), inputs) {
            (Some(_), &[address]) => b.value("mov.u64", Type::B64, [address]),
            (Some(_), &[address, offset]) if let Some(bytes) = b.at(offset).as_literal(self.cx) => {
                b.value("mov.u64", Type::B64, [Operand::from(address).plus(bytes)])
            }
            _ => {
                let space = generic_space(self.pointers, generic).expect("only such values are computed");
                b.value(&format!("cvta.to{space}.u64"), Type::B64, [generic])
            }
        };
        made.expect("an address has 64 bits in every space")
    }
}
