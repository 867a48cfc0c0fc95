//! Which symbols of a module call or name which.
//!
//! Linear in the size of the module: indirect calls that can reach the same functions share one list of them.

mod reachability;
mod scan;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub use reachability::Reachability;
use scan::{Scan, Targets};

use crate::flow::Graph;
use crate::groups::Groups;
use crate::ir::{Func, FuncBody, FuncDef, Node, Symbol};
use crate::isa::FuncKind;
use crate::{Diagnostic, Module, parallel};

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
    recursive: FxHashSet<Func>,
    callees_first: Vec<Func>,
}

/// One place where a symbol names another.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The symbol whose definition holds the name.
    pub from: Symbol,
    /// The symbol that is named.
    pub to: Symbol,
    kind: ReferenceKind,
    /// The node of `from`'s body that names it, if one does.
    pub node: Option<Node>,
}

/// What a symbol is named for.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
enum ReferenceKind {
    /// It is called directly, or is among the `.calltargets` of an indirect call.
    Call,
    /// Code accesses it or takes its address, or an initialiser holds that.
    Address,
    /// `.alias` gives it another name.
    Alias,
    /// Only text that never runs names it. Lifting keeps such text until a pass changes the function.
    DeadCode,
}

/// A call.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    /// The function that it stands in.
    pub caller: Func,
    /// The call, in the caller's body.
    pub node: Node,
    /// What it calls; `None` for an indirect call, for which see [`CallGraph::targets`].
    pub callee: Option<Func>,
    /// The same for calls that can reach the same functions.
    pub(super) target_list: usize,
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
            .filter(|(_, found)| found.kind == ReferenceKind::Address)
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
                    let named = |table| references[number(&symbols, table)].iter().map(|found| found.to);
                    let list = match *targets {
                        Targets::Direct(callee) => vec![callee],
                        Targets::Listed(funcs) => funcs.to_vec(),
                        Targets::Table(table) => named(table).filter_map(Symbol::as_func).collect(),
                        _ => candidates.remove(targets).unwrap_or_default(),
                    };
                    target_lists.push(list.into_iter().unique().filter(|&it| module.contains(it)).collect());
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
            recursive: FxHashSet::default(),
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
                self.recursive.extend(funcs);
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

    /// `func`, and then every function that a run of it can call, each with its body.
    ///
    /// # Errors
    /// If something that it can run is unknown: an opaque instruction, an import or the target of an indirect call.
    pub fn code_run_by<'a>(
        &self,
        module: &'a Module,
        func: Func,
    ) -> Result<Vec<(&'a FuncDef, &'a FuncBody)>, Diagnostic> {
        let (cx, mut funcs, mut code) =
            (module.cx(), IndexSet::<_, FxBuildHasher>::from_iter([func]), Vec::new());
        while let Some(&func) = funcs.get_index(code.len()) {
            let def = module.func(func);
            let unknown = format!("it calls `{}`, whose code is unknown", &cx[def.name()]);
            let body = def.body().ok_or_else(|| def.error(unknown))?;
            if let Some(node) = body.nodes().find(|node| node.opcode(cx).is_some_and(|it| it.is_opaque())) {
                return Err(node.error("what this instruction does is unknown"));
            }
            for &call in self.calls(func) {
                // A pointer may lead into a module that is linked later.
                if call.callee.is_none() {
                    return Err(body.at(call.node).error("what this calls is unknown"));
                }
                funcs.extend(self.targets(call));
            }
            code.push((def, body));
        }
        Ok(code)
    }

    /// Whether code or an initialiser of this module takes the function's address.
    pub fn is_address_taken(&self, func: Func) -> bool {
        self.address_taken.contains(&func)
    }

    /// Whether a call of the function can lead to another call of it.
    pub fn is_recursive(&self, func: Func) -> bool {
        self.recursive.contains(&func)
    }

    /// All functions, each after those that it can call, except within a cycle of calls.
    pub fn callees_first(&self) -> &[Func] {
        &self.callees_first
    }
}

fn number(symbols: &IndexSet<Symbol, FxBuildHasher>, symbol: Symbol) -> usize {
    symbols.get_index_of(&symbol).expect("the symbol was in the module")
}
