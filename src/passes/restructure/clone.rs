//! Copies of whole functions, within a module or into another.

use std::sync::Arc;

use itertools::Either;
use rustc_hash::FxHashMap;

use crate::analysis::CallGraph;
use crate::ir::{Func, FuncDef, Mapping, Position, Symbol, Use, VarDef, free_name};
use crate::isa::{Linkage, StateSpace};
use crate::passes::structurize;
use crate::{Context, Diagnostic, DiagnosticKind, Module};

impl Module {
    /// Adds a copy of a function, with variables of its own, under an [unused name](Module::unused_name) like `name`.
    /// It calls what the original calls.
    pub fn clone_func(&mut self, func: Func, name: &str) -> Func {
        let (cx, mut map) = (self.cx.clone(), Mapping::default());
        let mut copy = declare_like(&cx, self.func(func), &self.unused_name(name), &mut map);
        define_like(&cx, &mut copy, self.func(func), &mut map);
        self.add_func(copy)
    }

    /// Copies a symbol of another module into this one, with all the functions and variables that it needs.
    ///
    /// The copies get [unused names](Module::unused_name), and no source locations. What `from` imports is this module's
    /// symbol of that name, if it has one. The mapping gives the copy of each.
    ///
    /// # Errors
    /// If the modules have different contexts or address sizes, or an import has another space or signature here.
    pub fn import(&mut self, from: &Self, symbol: impl Into<Symbol>) -> Result<Mapping, Diagnostic> {
        let refuse = |message: String| Err(Diagnostic::error(DiagnosticKind::Ir, message));
        if !Arc::ptr_eq(&self.cx, &from.cx) || self.address_bits != from.address_bits {
            return refuse("the modules differ in their contexts or their address sizes".into());
        }
        let (cx, needed) = (&*from.cx, CallGraph::of(from).reachable_from([symbol.into()]));
        let mut by_name: FxHashMap<_, _> = self.symbols().map(|own| (&cx[self.name(own)], own)).collect();
        let (mut map, mut copied) = (Mapping::default(), Vec::new());
        for old in from.symbols().filter(|&symbol| needed.contains(symbol)) {
            let name = &cx[from.name(old)];
            match by_name.get(name).copied().filter(|_| from.linkage(old) == Linkage::Extern) {
                Some(own) if layout(self, own) == layout(from, old) => map.insert_symbol(old, own),
                Some(_) => {
                    return refuse(format!("`{name}` is not the same kind of thing in both modules"));
                }
                None => copied.push(old),
            }
        }
        for &old in &copied {
            let name = &free_name(&cx[from.name(old)], |name| by_name.contains_key(name));
            let new = match old {
                Symbol::Func(func) => self.add_func(declare_like(cx, from.func(func), name, &mut map)).into(),
                Symbol::Var(var) => {
                    let def =
                        VarDef { name: cx.intern(&**name), range: None, span: None, ..from.var(var).clone() };
                    self.add_var(def).into()
                }
            };
            map.insert_symbol(old, new);
            by_name.insert(&cx[self.name(new)], new);
        }
        for old in copied {
            match (old, map.symbol(old)) {
                (Symbol::Func(old), Symbol::Func(new)) => {
                    let def = self.func_mut(new);
                    define_like(cx, def, from.func(old), &mut map);
                    for node in def.body.iter_mut().flat_map(|body| body.nodes.defs_mut()) {
                        (node.loc, node.text_offset) = (None, 0);
                    }
                }
                (_, new) => {
                    let first = new.as_var().and_then(|var| self.var_mut(var).initializer.as_mut());
                    first.into_iter().for_each(|first| first.map_symbols(|symbol| map.symbol(symbol)));
                }
            }
        }
        Ok(map)
    }
}

/// What an import has to share with the symbol that stands for it: its space and whether that is dynamic shared memory, or
/// the sizes of its results and parameters.
fn layout(module: &Module, symbol: Symbol) -> Either<(StateSpace, bool), [Vec<Option<u64>>; 2]> {
    match symbol {
        Symbol::Var(var) => {
            let (space, is_import) = (module.var(var).ty.space, module.linkage(symbol) == Linkage::Extern);
            Either::Left((space, space == StateSpace::Shared && is_import))
        }
        Symbol::Func(func) => {
            let def = module.func(func);
            Either::Right(
                [&def.results, &def.params]
                    .map(|list| list.iter().map(|(_, it)| it.ty.size_bytes()).collect()),
            )
        }
    }
}

/// A function with the header of `old`. Its parameters and results are added to `map`.
fn declare_like(cx: &Context, old: &FuncDef, name: &str, map: &mut Mapping) -> FuncDef {
    let mut new = FuncDef::new(cx, old.kind, name);
    (new.linkage, new.attributes, new.directives) =
        (old.linkage, old.attributes.clone(), old.directives.clone());
    (new.assumed_grid, new.assumptions) = (old.assumed_grid, old.assumptions.clone());
    for (var, def) in old.results() {
        map.insert_symbol(var, new.add_result(cx, &cx[def.name], def.ty.clone()));
    }
    for (var, def) in old.params() {
        map.insert_symbol(var, new.add_param(cx, &cx[def.name], def.ty.clone()));
    }
    new
}

fn define_like(cx: &Context, new: &mut FuncDef, old: &FuncDef, map: &mut Mapping) {
    new.alias_of = old.alias_of.and_then(|aliasee| map.symbol(aliasee.into()).as_func());
    let Some(mut body) = old.body().cloned() else { return };
    structurize(cx, &mut body);
    new.define().edit(cx, |e| {
        let (root, params) = (e.root(), body.at(body.root()).inputs());
        params.iter().zip(e.at(root).inputs()).for_each(|(&old, &new)| map.insert(old, new));
        let (_, results) = e.clone_body(&body, Position::End(root), map);
        (0..).zip(results).for_each(|(index, value)| _ = e.set_use(Use::RegionOutput(root, index), value));
    });
}
