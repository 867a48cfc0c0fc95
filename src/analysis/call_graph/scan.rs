//! Lists the names and the calls in the definition of one symbol.

use super::{Reference, ReferenceKind};
use crate::Module;
use crate::ir::hints::Mark;
use crate::ir::{
    ConstKind, Func, FuncBody, Initializer, Node, Prototype, Step, Symbol, Value, VarDef, VarType,
};

/// What says which functions a call can reach.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Targets<'a> {
    Direct(Func),
    Listed(&'a [Func]),
    /// The functions in this variable's initialiser.
    Table(Symbol),
    /// Those whose results and parameters have these sizes; a call that does not fit its callee is undefined.
    Fitting([Vec<Option<u64>>; 2]),
    Any,
}

impl Targets<'_> {
    pub fn fitting(prototype: &Prototype) -> Self {
        Self::Fitting(
            [&prototype.results, &prototype.params]
                .map(|list| list.iter().map(VarType::size_bytes).collect()),
        )
    }
}

/// What one symbol's definition holds.
pub(super) struct Scan<'a> {
    module: &'a Module,
    pub from: Symbol,
    pub references: Vec<Reference>,
    pub calls: Vec<(Node, Targets<'a>)>,
}

impl<'a> Scan<'a> {
    pub fn of(module: &'a Module, from: Symbol) -> Self {
        let mut scan = Self { module, from, references: Vec::new(), calls: Vec::new() };
        match from {
            Symbol::Var(var) => scan.initializer(module.var(var)),
            Symbol::Func(func) => {
                let def = module.func(func);
                def.alias_of().into_iter().for_each(|to| scan.add(to.into(), ReferenceKind::Alias, None));
                def.body().into_iter().for_each(|body| scan.body(body));
            }
        }
        scan
    }

    fn add(&mut self, to: Symbol, kind: ReferenceKind, node: Option<Node>) {
        if self.module.contains(to) {
            self.references.push(Reference { from: self.from, to, kind, node });
        }
    }

    fn initializer(&mut self, def: &VarDef) {
        for to in def.initializer().into_iter().flat_map(Initializer::symbols) {
            self.add(to, ReferenceKind::Address, None);
        }
    }

    fn values(&mut self, body: &FuncBody, values: &[Value], kind: ReferenceKind, node: Option<Node>) {
        for &value in values {
            match body.at(value).as_const(self.module.cx()) {
                Some(&ConstKind::Var(var)) => self.add(Symbol::Var(var), kind, node),
                Some(&ConstKind::Func(func)) => self.add(Symbol::Func(func), kind, node),
                Some(ConstKind::CallTargets(funcs)) => {
                    let kind = if kind == ReferenceKind::DeadCode { kind } else { ReferenceKind::Call };
                    funcs.iter().for_each(|&func| self.add(Symbol::Func(func), kind, node));
                }
                _ => {}
            }
        }
    }

    fn body(&mut self, body: &FuncBody) {
        body.vars().for_each(|(_, def)| self.initializer(def));
        let live = body.blocks().iter().map(|&block| (block, ReferenceKind::Address));
        let dead = body.hints.unreachable.iter().map(|&block| (block, ReferenceKind::DeadCode));
        for (block, kind) in live.chain(dead) {
            for step in body.at(block).walk_with_marks() {
                match step {
                    Step::EnterNode(node) => match body.at(node).mark() {
                        Some(Mark::DeclareCallees(list)) if body.hints.is_exact => {
                            self.values(body, &[list], ReferenceKind::DeadCode, None);
                        }
                        _ if kind == ReferenceKind::DeadCode => {
                            self.values(body, body.at(node).inputs(), kind, None)
                        }
                        _ => self.node(body, node),
                    },
                    Step::LeaveRegion(region) => {
                        let region = body.at(region);
                        self.values(body, region.outputs(), kind, region.parent().map(|node| node.handle()));
                    }
                    _ => {}
                }
            }
        }
    }

    fn node(&mut self, body: &FuncBody, node: Node) {
        let (module, at) = (self.module, body.at(node));
        let (cx, first) = (&**module.cx(), self.references.len());
        self.values(body, at.inputs(), ReferenceKind::Address, Some(node));
        let Some(call) = at.call(cx) else { return };
        let targets = match (call.direct_callee(), call.targets().and_then(|list| body.at(list).as_const(cx)))
        {
            (Some(callee), _) => {
                // Any further mention passes the callee's address as an argument.
                let mention =
                    self.references[first..].iter_mut().find(|found| found.to == Symbol::Func(callee));
                mention.into_iter().for_each(|found| found.kind = ReferenceKind::Call);
                Targets::Direct(callee)
            }
            (_, Some(ConstKind::CallTargets(funcs))) => Targets::Listed(funcs),
            (_, Some(ConstKind::Prototype(prototype))) => Targets::fitting(prototype),
            (_, Some(&ConstKind::Var(var)))
                if module.contains(Symbol::Var(var)) && module.var(var).initializer().is_some() =>
            {
                Targets::Table(Symbol::Var(var))
            }
            _ => Targets::Any,
        };
        self.calls.push((node, targets));
    }
}
