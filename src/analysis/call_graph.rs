//! Which symbols of a module call or name which.
//!
//! Linear in the size of the module: indirect calls that can reach the same functions share one list of them.

use std::collections::hash_map::Entry;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::flow::Graph;
use crate::groups::Groups;
use crate::ir::hints::Mark;
use crate::ir::{
    ConstKind, Func, FuncBody, Initializer, Node, Prototype, Step, Symbol, Value, VarDef, VarType,
};
use crate::isa::FuncKind;
use crate::{Module, parallel};

/// The calls of a module, and all else by which one symbol needs another.
///
/// It describes the module as it was when the graph was made. What an import calls is not known.
///
/// ```
/// use ptxt::analysis::CallGraph;
///
/// let text = ".version 8.0 .target sm_80 .func leaf() { ret; } .entry top() { call leaf; ret; }";
/// let module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// let (leaf, top) = (module.find("leaf").unwrap(), module.find("top").unwrap());
/// let graph = CallGraph::of(&module);
/// assert_eq!(graph.reachable_from([top]).path_to(leaf).unwrap()[0].from, top);
/// assert!(!graph.reachable_from([leaf]).contains(top));
/// # Ok::<(), ptxt::Error>(())
/// ```
///
/// # Panics
/// Methods that take a symbol panic if the module did not have it.
#[derive(Clone, Debug)]
pub struct CallGraph {
    symbols: IndexSet<Symbol, FxBuildHasher>,
    references: Groups<Reference>,
    calls: Groups<CallSite>,
    callers: Groups<CallSite>,
    target_lists: Vec<Vec<Func>>,
    address_taken: FxHashSet<Func>,
    /// Of each recursive function, the number of its cycle.
    cycles: FxHashMap<Func, usize>,
    callees_first: Vec<Func>,
}

/// One place where a symbol names another.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reference {
    /// The symbol whose definition holds the name.
    pub from: Symbol,
    /// The symbol that is named.
    pub to: Symbol,
    /// What it is named for.
    pub kind: ReferenceKind,
    /// The node of `from`'s body that names it, if one does.
    pub node: Option<Node>,
}

/// What a symbol is named for.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReferenceKind {
    /// It is called directly.
    Call,
    /// It is among the `.calltargets` of an indirect call.
    CallTarget,
    /// Code accesses it, or takes its address.
    Operand,
    /// An initialiser holds its address.
    Initializer,
    /// `.alias` gives it another name.
    Alias,
    /// Only text that never runs names it. Lifting keeps such text until a pass changes the function.
    DeadCode,
}

/// A call.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallSite {
    /// The function that it stands in.
    pub caller: Func,
    /// The call, in the caller's body.
    pub node: Node,
    /// What it calls; `None` for an indirect call, for which see [`CallGraph::targets`].
    pub callee: Option<Func>,
    target_list: usize,
}

/// What says which functions a call can reach.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Targets<'a> {
    Direct(Func),
    Listed(&'a [Func]),
    /// The functions in this variable's initialiser.
    Table(Symbol),
    /// Those whose results and parameters have these sizes; a call that does not fit its callee is undefined.
    Fitting([Vec<Option<u64>>; 2]),
    Any,
}

impl Targets<'_> {
    fn fitting(prototype: &Prototype) -> Self {
        Self::Fitting(
            [&prototype.results, &prototype.params]
                .map(|list| list.iter().map(VarType::size_bytes).collect()),
        )
    }
}

/// What one symbol's definition holds.
struct Scan<'a> {
    module: &'a Module,
    from: Symbol,
    references: Vec<Reference>,
    calls: Vec<(Node, Targets<'a>)>,
}

impl<'a> Scan<'a> {
    fn of(module: &'a Module, from: Symbol) -> Self {
        let mut scan = Self { module, from, references: Vec::new(), calls: Vec::new() };
        match from {
            Symbol::Var(var) => scan.initializer(module.var(var)),
            Symbol::Func(func) => {
                let def = module.func(func);
                def.alias_of()
                    .into_iter()
                    .for_each(|to| scan.add(Symbol::Func(to), ReferenceKind::Alias, None));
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
            self.add(to, ReferenceKind::Initializer, None);
        }
    }

    fn values(&mut self, body: &FuncBody, values: &[Value], kind: ReferenceKind, node: Option<Node>) {
        for &value in values {
            match body.at(value).as_const(self.module.cx()) {
                Some(&ConstKind::Var(var)) => self.add(Symbol::Var(var), kind, node),
                Some(&ConstKind::Func(func)) => self.add(Symbol::Func(func), kind, node),
                Some(ConstKind::CallTargets(funcs)) => {
                    let kind = if kind == ReferenceKind::DeadCode { kind } else { ReferenceKind::CallTarget };
                    funcs.iter().for_each(|&func| self.add(Symbol::Func(func), kind, node));
                }
                _ => {}
            }
        }
    }

    fn body(&mut self, body: &FuncBody) {
        body.vars().for_each(|(_, def)| self.initializer(def));
        let live = body.blocks().iter().map(|&block| (block, ReferenceKind::Operand));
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
        self.values(body, at.inputs(), ReferenceKind::Operand, Some(node));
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

impl CallGraph {
    /// Reads every body and initialiser of `module`.
    pub fn of(module: &Module) -> Self {
        let symbols: IndexSet<_, FxBuildHasher> = module.symbols().collect();
        let size = |&symbol: &Symbol| {
            symbol.as_func().and_then(|func| module.func(func).body()).map_or(0, |body| body.nodes.len())
        };
        let scans =
            parallel::map(symbols.iter().copied().collect(), size, || (), |(), from| Scan::of(module, from));
        let references = scans
            .iter()
            .enumerate()
            .flat_map(|(index, scan)| scan.references.iter().map(move |&found| (index, found)));
        let address_taken: FxHashSet<_> = (references.clone())
            .filter(|(_, found)| matches!(found.kind, ReferenceKind::Operand | ReferenceKind::Initializer))
            .filter_map(|(_, found)| found.to.as_func())
            .collect();
        let references = Groups::new(symbols.len(), references);

        // Another module can take the address of an export, and pass it to this one.
        let exports: FxHashSet<_> = module.exports().filter_map(Symbol::as_func).collect();
        let mut candidates = FxHashMap::<_, Vec<_>>::default();
        for (func, def) in module.funcs().filter(|(_, def)| def.kind() == FuncKind::Device) {
            if address_taken.contains(&func) || exports.contains(&func) {
                candidates.entry(Targets::Any).or_default().push(func);
                candidates.entry(Targets::fitting(&def.prototype())).or_default().push(func);
            }
        }
        let (mut target_lists, mut numbers, mut calls) = (Vec::new(), FxHashMap::default(), Vec::new());
        for (index, scan) in scans.into_iter().enumerate() {
            let Some(caller) = scan.from.as_func() else { continue };
            for (node, targets) in scan.calls {
                let callee = if let Targets::Direct(callee) = targets { Some(callee) } else { None };
                let target_list = *numbers.entry(targets).or_insert_with_key(|targets| {
                    let mut list: IndexSet<_, FxBuildHasher> = match *targets {
                        Targets::Direct(callee) => [callee].into_iter().collect(),
                        Targets::Listed(funcs) => funcs.iter().copied().collect(),
                        Targets::Table(table) => references[number(&symbols, table)]
                            .iter()
                            .filter_map(|found| found.to.as_func())
                            .collect(),
                        _ => candidates.remove(targets).into_iter().flatten().collect(),
                    };
                    list.retain(|&func| symbols.contains(&Symbol::Func(func)));
                    target_lists.push(list.into_iter().collect());
                    target_lists.len() - 1
                });
                calls.push((index, CallSite { caller, node, callee, target_list }));
            }
        }
        let by_callee = calls
            .iter()
            .filter_map(|&(_, call)| Some((symbols.get_index_of(&Symbol::Func(call.callee?))?, call)));
        let mut graph = Self {
            callers: Groups::new(symbols.len(), by_callee),
            calls: Groups::new(symbols.len(), calls.iter().copied()),
            symbols,
            references,
            target_lists,
            address_taken,
            cycles: FxHashMap::default(),
            callees_first: Vec::new(),
        };
        graph.find_cycles();
        graph
    }

    /// Kosaraju's algorithm, on a graph of one root, then the symbols, then the lists of targets.
    fn find_cycles(&mut self) {
        let vertex = |symbol: Symbol| 1 + number(&self.symbols, symbol) as u32;
        let list_vertex = |list: usize| (1 + self.symbols.len() + list) as u32;
        let mut edges = Vec::new();
        // The search takes a vertex's last successor first, and so keeps the module's order where it can.
        for (index, &symbol) in self.symbols.iter().enumerate().rev() {
            let aliasees = self.references[index].iter().filter(|found| found.kind == ReferenceKind::Alias);
            edges.push((0, vertex(symbol)));
            edges.extend(aliasees.map(|found| (vertex(symbol), vertex(found.to))));
            edges.extend(
                self.calls[index].iter().rev().map(|call| (vertex(symbol), list_vertex(call.target_list))),
            );
        }
        for (list, targets) in self.target_lists.iter().enumerate() {
            edges.extend(targets.iter().rev().map(|&func| (list_vertex(list), vertex(Symbol::Func(func)))));
        }
        let graph = Graph::new(list_vertex(self.target_lists.len()) as usize, &edges);
        let mut is_placed = vec![false; graph.len()];
        is_placed[0] = true;
        for &first in &graph.reverse_postorder {
            let mut unplaced = |vertex: &u32| !std::mem::replace(&mut is_placed[*vertex as usize], true);
            let mut component: Vec<_> = Some(first).filter(&mut unplaced).into_iter().collect();
            let mut next = 0;
            while let Some(&member) = component.get(next) {
                component.extend(graph.predecessors(member).iter().copied().filter(&mut unplaced));
                next += 1;
            }
            let funcs = component
                .iter()
                .filter_map(|&member| Symbol::as_func(*self.symbols.get_index(member as usize - 1)?));
            self.callees_first.extend(funcs.clone());
            // Every call goes by way of a list, so even a function that only calls itself is not alone.
            if component.len() > 1 {
                self.cycles.extend(funcs.map(|func| (func, first as usize)));
            }
        }
        self.callees_first.reverse();
    }

    /// What the symbol's body, initialiser or `.alias` names, once for each mention and in order.
    pub fn references(&self, symbol: Symbol) -> &[Reference] {
        &self.references[number(&self.symbols, symbol)]
    }

    /// The calls in a function, direct and indirect, in order.
    pub fn calls(&self, caller: Func) -> &[CallSite] {
        &self.calls[number(&self.symbols, Symbol::Func(caller))]
    }

    /// The direct calls of a function under this name, and not under an alias.
    pub fn callers(&self, callee: Func) -> &[CallSite] {
        &self.callers[number(&self.symbols, Symbol::Func(callee))]
    }

    /// The functions of this module that a call can reach.
    ///
    /// For a call with only a prototype, those are the functions that fit it and are exported or have their address taken.
    pub fn targets(&self, call: CallSite) -> &[Func] {
        &self.target_lists[call.target_list]
    }

    /// Whether code or an initialiser of this module takes the function's address.
    pub fn is_address_taken(&self, func: Func) -> bool {
        self.address_taken.contains(&func)
    }

    /// Whether a call of the function can lead to another call of it.
    pub fn is_recursive(&self, func: Func) -> bool {
        self.cycles.contains_key(&func)
    }

    /// Whether each of the two can lead to a call of the other.
    pub fn are_mutually_recursive(&self, first: Func, second: Func) -> bool {
        self.cycles.get(&first).is_some_and(|cycle| self.cycles.get(&second) == Some(cycle))
    }

    /// All functions, each after those that it can call, except within a cycle of calls.
    pub fn callees_first(&self) -> &[Func] {
        &self.callees_first
    }

    /// The roots, and all that they need through references of any kind.
    pub fn reachable_from(&self, roots: impl IntoIterator<Item = Symbol>) -> Reachability {
        let mut order = Vec::new();
        let mut causes = FxHashMap::default();
        let mut reach = |order: &mut Vec<_>, symbol, cause| {
            if let Entry::Vacant(entry) = causes.entry(symbol) {
                entry.insert(cause);
                order.push(symbol);
            }
        };
        roots.into_iter().for_each(|root| reach(&mut order, root, None));
        let mut next = 0;
        while let Some(&symbol) = order.get(next) {
            // A list of targets is declared ahead of the call that uses it, which is the better reason.
            for wants_dead in [false, true] {
                let found = self.references(symbol).iter();
                found
                    .filter(|found| (found.kind == ReferenceKind::DeadCode) == wants_dead)
                    .for_each(|&found| reach(&mut order, found.to, Some(found)));
            }
            next += 1;
        }
        Reachability { order, causes }
    }
}

fn number(symbols: &IndexSet<Symbol, FxBuildHasher>, symbol: Symbol) -> usize {
    symbols.get_index_of(&symbol).expect("the symbol was in the module")
}

/// The symbols that some roots need, each with the reason.
#[derive(Clone, Debug)]
pub struct Reachability {
    order: Vec<Symbol>,
    /// The last step of a shortest path to each; `None` for a root.
    causes: FxHashMap<Symbol, Option<Reference>>,
}

impl Reachability {
    /// Whether the symbol is needed.
    pub fn contains(&self, symbol: Symbol) -> bool {
        self.causes.contains_key(&symbol)
    }

    /// The roots, and then the others by their distance from those.
    pub fn symbols(&self) -> &[Symbol] {
        &self.order
    }

    /// A shortest chain of references from a root to the symbol: empty for a root, and `None` if it is not needed.
    pub fn path_to(&self, symbol: Symbol) -> Option<Vec<Reference>> {
        let last = *self.causes.get(&symbol)?;
        let mut path: Vec<_> = std::iter::successors(last, |step| self.causes[&step.from]).collect();
        path.reverse();
        Some(path)
    }
}
