//! Drops the promises that a change may have broken.
//!
//! `.uni` and `ldu` promise that the lanes of a warp agree, and ptxas relies on that. A pass can break one from afar: by
//! changing what a condition is computed from, or what a caller passes. So a promise in a kernel or function that runs
//! together with a changed one stays only if [`Uniformity`] proves it. The built-in passes keep what each thread
//! computes, and with that every promise.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{CallGraph, LaunchBounds, Uniformity};
use crate::ir::{At, Func, FuncBody, FuncDef, Node};
use crate::isa::{AccessKind, Semantics};
use crate::{Context, Module};

impl Module {
    /// Whether [`Module::revalidate_promises`] has anything to look at.
    pub(crate) fn may_have_broken_promises(&self) -> bool {
        let mut bodies = self.funcs.values().filter_map(FuncDef::body);
        self.has_stale_promises() && bodies.any(|body| promises(&self.cx, body).next().is_some())
    }

    /// Drops the promises that the edits since the last call may have broken, and restores the others.
    pub(crate) fn revalidate_promises(&mut self) {
        if self.may_have_broken_promises() {
            for func in affected_funcs(self) {
                drop_unproved(&self.cx, self.funcs.get_mut(&func).expect("the function is in this module"));
            }
        }
        self.restore_promises();
    }

    /// Declares that the edits since the last call have broken no promise.
    pub(super) fn restore_promises(&mut self) {
        for body in self.funcs.values_mut().filter_map(FuncDef::body_mut) {
            body.has_stale_promises = false;
        }
    }
}

/// The changed functions, their callers, and all that any of those calls.
fn affected_funcs(module: &Module) -> FxHashSet<Func> {
    let graph = CallGraph::of(module);
    let (mut callers, mut callees) = (Edges::default(), Edges::default());
    for (caller, def) in module.funcs() {
        let targets = graph.calls(caller).iter().flat_map(|&call| graph.targets(call));
        for callee in targets.copied().chain(def.alias_of()) {
            callers.entry(callee).or_default().insert(caller);
            callees.entry(caller).or_default().insert(callee);
        }
    }
    let changed = module.funcs().filter(|(_, def)| def.body().is_some_and(|body| body.has_stale_promises));
    reachable(reachable(changed.map(|(func, _)| func).collect(), &callers), &callees)
}

type Edges = FxHashMap<Func, FxHashSet<Func>>;

fn reachable(mut found: FxHashSet<Func>, edges: &Edges) -> FxHashSet<Func> {
    let mut waiting: Vec<_> = found.iter().copied().collect();
    while let Some(func) = waiting.pop() {
        waiting.extend(edges.get(&func).into_iter().flatten().filter(|&&next| found.insert(next)));
    }
    found
}

/// The nodes with a promise that could be false. That of a direct call without a guard cannot be.
fn promises<'a>(cx: &'a Context, body: &'a FuncBody) -> impl Iterator<Item = At<'a, Node>> {
    body.nodes().filter(|node| match node.access(cx) {
        Some(access) => access.kind == AccessKind::LoadUniform,
        None => node.is_marked_uniform() && node.call(cx).is_none_or(|call| call.direct_callee().is_none()),
    })
}

fn drop_unproved(cx: &Context, def: &mut FuncDef) {
    let Some(body) = def.body().filter(|body| promises(cx, body).next().is_some()) else { return };
    let uniformity = Uniformity::of(cx, def, &LaunchBounds::of(def));
    let is_proved = |node: At<'_, Node>| {
        let is_uniform = |&value| uniformity.at(value, node.handle()).in_warp();
        match node.call(cx) {
            _ if node.tested().is_some() => uniformity.of_branch(node.handle()).in_warp(),
            Some(call) => is_uniform(&call.callee()),
            None => node.inputs().iter().all(is_uniform),
        }
    };
    let unproved: Vec<_> = promises(cx, body).filter(|&node| !is_proved(node)).map(At::handle).collect();
    let body = def.body_mut().expect("it had a body");
    for node in unproved {
        body.touch();
        body.drop_uniform_promise(node);
        if let Some(mut load) = body.at(node).access(cx) {
            load.kind = AccessKind::Load;
            body.set_opcode(cx, node, Semantics::Access(load)).expect("`ld` takes all that `ldu` does");
        }
    }
}
