//! Tells the pointers among a kernel's 64-bit parameters from its sizes, by how they are used.
//!
//! A parameter is taken for a pointer if it is handed on, or if it is part of an address that has no better base.

use super::fact::Conversion;
use super::operands::Decoded;
use crate::Context;
use crate::context::Sealed;
use crate::groups::Groups;
use crate::ir::{EntityMap, FuncBody, Value};
use crate::isa::BasicOp;

/// Whether each value may be a pointer that an address is built on. `copies` are those of control flow: to, from.
pub(super) fn pointer_like(
    cx: &Context,
    body: &FuncBody,
    decoded: &Decoded,
    copies: &[(Value, Value)],
) -> EntityMap<Value, bool> {
    let sources = Groups::new(body.values.len(), copies.iter().map(|&(to, from)| (to.index(), from)));
    let mut is_based = EntityMap::<Value, bool>::with_len(body.values.len());
    let mut is_pointer = is_based.clone();
    let mut waiting = Vec::new();
    // What `cvta` made, or a variable's address, is plainly the base of any sum that it is in.
    let has_base = |is_based: &EntityMap<Value, bool>, value: Value| {
        is_based[value]
            || sources[value.index()].iter().any(|&from| is_based[from])
            || body.at(value).as_var(cx).is_some()
    };
    for node in body.nodes().filter(|node| node.inst(cx).is_some()) {
        if let Some(expr) = node.expr(cx) {
            let keeps_base = matches!(expr.op(), BasicOp::Copy | BasicOp::Add);
            is_based[node.outputs()[0]] =
                keeps_base && expr.args().iter().any(|&arg| has_base(&is_based, arg));
        } else if Conversion::of(cx, node).is_some() || node.opcode(cx).is_some_and(|it| it.is_pointer()) {
            is_based[node.outputs()[0]] = true;
            waiting.push(node.inputs()[0]);
        } else {
            let addresses = decoded.get(node).into_iter().flat_map(|operands| &operands.addresses);
            waiting.extend(addresses.filter_map(|address| Some(node.inputs()[address.input?])));
            for &(mut handed_on) in node.inputs() {
                while let Some(copy) = body.at(handed_on).expr(cx).filter(|expr| expr.op() == BasicOp::Copy)
                    && !std::mem::replace(&mut is_pointer[handed_on], true)
                {
                    handed_on = copy.args()[0];
                }
                is_pointer[handed_on] = true;
            }
        }
    }
    let mut is_seen = EntityMap::<Value, bool>::with_len(body.values.len());
    while let Some(value) = waiting.pop() {
        if std::mem::replace(&mut is_seen[value], true) {
            continue;
        }
        is_pointer[value] = true;
        waiting.extend(&sources[value.index()]);
        let Some(expr) = body.at(value).expr(cx) else { continue };
        let args = expr.args();
        match expr.op() {
            BasicOp::Add if is_based[value] => {
                waiting.extend(args.iter().filter(|&&arg| has_base(&is_based, arg)))
            }
            BasicOp::Mad | BasicOp::MadWide => waiting.push(args[2]),
            BasicOp::Sub => waiting.push(args[0]),
            BasicOp::Copy | BasicOp::Add | BasicOp::And | BasicOp::Or | BasicOp::Xor => waiting.extend(args),
            BasicOp::Min | BasicOp::Max | BasicOp::Choose => waiting.extend(&args[..2]),
            _ => {}
        }
    }
    is_pointer
}
