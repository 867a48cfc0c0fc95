//! Moves parameters and call slots from `.param` to `.local`, where code may keep them without a call.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::context::Sealed;
use crate::ir::{At, ConstDef, ConstKind, FuncBody, Node, Use, Value, Var, VarDef, VarType};
use crate::isa::{AccessOp, AddressSpace, BasicOp, Semantics, Shape, StateSpace};

/// The `.param` variable that a value names.
pub(super) fn slot_named(cx: &Context, value: At<'_, Value>) -> Option<Var> {
    value.as_var(cx).filter(|&var| cx.var_facts(var).space == StateSpace::Param)
}

/// The nodes that name each `.param` variable, with the index of the input.
pub(super) struct Mentions(FxHashMap<Var, Vec<(Node, usize)>>);

impl Mentions {
    pub fn of(cx: &Context, body: &FuncBody) -> Self {
        let mut mentions = FxHashMap::<_, Vec<_>>::default();
        for node in body.nodes() {
            for (index, &input) in node.inputs().iter().enumerate() {
                if let Some(slot) = slot_named(cx, body.at(input)) {
                    mentions.entry(slot).or_default().push((node.handle(), index));
                }
            }
        }
        Self(mentions)
    }

    pub fn nodes<'a>(&self, body: &'a FuncBody, slot: Var) -> impl Iterator<Item = At<'a, Node>> {
        self.0.get(&slot).into_iter().flatten().map(|&(node, _)| body.at(node))
    }

    /// The call, if one names the slot once and all else only loads and stores it.
    pub fn only_call(&self, cx: &Context, body: &FuncBody, slot: Var) -> Option<Node> {
        let mut others = self.nodes(body, slot).filter(|&node| !is_param_access(cx, node));
        let call = others.next().filter(|node| node.call(cx).is_some())?;
        others.next().is_none().then_some(call.handle())
    }

    /// Whether the slot is stored anew for each run of `call` and never loaded, so that it may be left with anything.
    pub fn is_filled_for(&self, cx: &Context, body: &FuncBody, slot: Var, call: At<'_, Node>) -> bool {
        let region = |node: At<'_, Node>| node.parent().map(At::handle);
        self.nodes(body, slot).all(|node| !is_load(cx, node) && region(node) == region(call))
    }
}

pub(super) fn is_load(cx: &Context, node: At<'_, Node>) -> bool {
    node.access(cx).is_some_and(AccessOp::is_load)
}

pub(super) fn is_param_access(cx: &Context, node: At<'_, Node>) -> bool {
    node.access(cx)
        .and_then(|access| access.space)
        .is_some_and(|space| space.state_space() == StateSpace::Param)
}

/// Whether an operand is `array[index]`.
pub(super) fn is_indexed(cx: &Context, node: At<'_, Node>) -> bool {
    node.inst(cx).is_some_and(|def| def.operands().iter().any(|operand| matches!(operand, Shape::Element(_))))
}

/// A `mov` of a device function's parameter gives a `.local` address.
pub(super) fn takes_address(cx: &Context, node: At<'_, Node>) -> bool {
    node.opcode(cx).is_some_and(|opcode| matches!(opcode.basic_op(), Some((BasicOp::Copy, _))))
}

/// A `.local` variable like one of the body's slots.
pub(super) fn add_local(cx: &Context, body: &mut FuncBody, slot: Var, align_bytes: u32) -> Var {
    let def = &body.vars[&slot];
    let align_bytes = align_bytes.max(def.ty.alignment_bytes());
    let def = local_like(cx, def, align_bytes);
    body.add_var(cx, def)
}

pub(super) fn local_like(cx: &Context, def: &VarDef, align_bytes: u32) -> VarDef {
    let ty = VarType { space: StateSpace::Local, pointer: None, ..def.ty.clone() };
    VarDef::new(
        cx,
        &format!("__inlined_{}", cx[def.name].trim_start_matches(['%', '$'])),
        ty.aligned(align_bytes),
    )
}

/// Makes all that names a slot in `locals`, apart from calls, use its local variable.
pub(super) fn move_to_locals(
    cx: &Context,
    body: &mut FuncBody,
    mentions: &Mentions,
    locals: &FxHashMap<Var, Var>,
) {
    let mut places: Vec<_> = (locals.iter())
        .flat_map(|(slot, &local)| {
            mentions.0.get(slot).into_iter().flatten().map(move |&place| (place, local))
        })
        .collect();
    // Constants are numbered as they are first asked for, and no number may depend on the order of a hash table.
    places.sort_by_key(|&((node, index), _)| (node.index(), index));
    for ((node, index), local) in places {
        let at = body.at(node);
        if at.call(cx).is_some() {
            continue;
        }
        let access = at.access(cx);
        let named = body.constant(cx, ConstDef::new(body.at(at.inputs()[index]).ty(), ConstKind::Var(local)));
        body.set_use(Use::NodeInput(node, index), named);
        if let Some(mut access) = access {
            access.space = access.space.and(Some(AddressSpace::Local));
            body.set_opcode(cx, node, Semantics::Access(access))
                .expect("`.local` takes every access that `.param` does");
        }
    }
}
