//! Tells the pointers among a kernel's 64-bit parameters from its sizes, by how they are used.
//!
//! A parameter is taken for a pointer if it is handed on, or if it is part of an address that has no better base.

use itertools::Itertools;

use super::fact::Conversion;
use super::operands::Decoded;
use crate::Context;
use crate::analysis::dataflow::{self, Phis};
use crate::ir::{EntityMap, FuncBody, Value};
use crate::isa::BasicOp;

/// Whether each value may be a pointer that an address is built on.
pub(super) fn pointer_like(cx: &Context, body: &FuncBody, decoded: &Decoded) -> EntityMap<Value, bool> {
    let phis = Phis::of(body);
    let mut is_based = EntityMap::<Value, bool>::with_len(body.values.len());
    let mut is_pointer = is_based.clone();
    let mut addresses = Vec::new();
    let is_phi = |value: Value| body.at(value).maker().is_none_or(|node| node.test().is_some());
    // What `cvta` made, or a variable's address, is plainly the base of any sum that it is in.
    let has_base = |is_based: &EntityMap<Value, bool>, value: Value| {
        is_based[value]
            || is_phi(value) && phis.operands(value).iter().any(|&from| is_based[from])
            || body.at(value).as_var(cx).is_some()
    };
    for node in body.nodes().filter(|node| node.inst(cx).is_some()) {
        if let Some(expr) = node.expr(cx) {
            let keeps_base = matches!(expr.op(), BasicOp::Copy | BasicOp::Add);
            is_based[node.outputs()[0]] =
                keeps_base && expr.args().iter().any(|&arg| has_base(&is_based, arg));
        } else if Conversion::of(cx, node).is_some() || node.opcode(cx).is_some_and(|it| it.is_pointer()) {
            is_based[node.outputs()[0]] = true;
            addresses.push(node.inputs()[0]);
        } else {
            let operands = decoded.get(node).into_iter().flat_map(|operands| &operands.addresses);
            addresses.extend(operands.filter_map(|address| Some(node.inputs()[address.input?])));
            for &(mut handed_on) in node.inputs() {
                while let Some(copy) = body.at(handed_on).expr_of(cx, BasicOp::Copy)
                    && !std::mem::replace(&mut is_pointer[handed_on], true)
                {
                    handed_on = copy.args()[0];
                }
                is_pointer[handed_on] = true;
            }
        }
    }
    let (in_addresses, _) =
        dataflow::backward(body, [], addresses.into_iter().map(|it| (it, true)), |node, _, args| {
            let Some(expr) = node.expr(cx) else { return };
            match expr.op() {
                BasicOp::Add if is_based[expr.result()] => {
                    args.iter_mut().set_from(expr.args().iter().map(|&arg| has_base(&is_based, arg)));
                }
                BasicOp::Mad | BasicOp::MadWide => args[2] = true,
                BasicOp::Sub => args[0] = true,
                BasicOp::Copy | BasicOp::Add | BasicOp::And | BasicOp::Or | BasicOp::Xor => args.fill(true),
                BasicOp::Min | BasicOp::Max | BasicOp::Choose => args[..2].fill(true),
                _ => {}
            }
        });
    body.values.handles().for_each(|value| is_pointer[value] |= in_addresses[value]);
    is_pointer
}
