//! The ways to make a module smaller, and the sites at which each can be tried.

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashSet;

use super::code::{self, Arm, Filler};
use crate::Module;
use crate::analysis::CallGraph;
use crate::ir::{At, Func, FuncBody, FuncDef, Item, Node, Symbol, Var};
use crate::isa::{Linkage, StateSpace};
use crate::passes::{self, keep_only_needed};

#[derive(Copy, Clone)]
pub(super) enum Edit {
    /// Runs a pass on the whole module.
    Pass(fn(&mut Module)),
    RemoveSymbols,
    /// Exports device functions, and removes all that they do not need.
    IsolateFuncs,
    /// Removes nodes that have an effect.
    RemoveEffects,
    RemoveNodes(Filler),
    TakeArm(Arm),
    RemoveParams,
    RemoveDirectives,
    RemoveInitializers,
    ShortenNames,
}

/// A place to edit. It stays the same place while others of its kind are edited, last to first.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
pub(super) enum Site {
    Module,
    Symbol(Symbol),
    Node(Func, Node),
    Param(Var),
    Directive(Func, usize),
}

type IsChosen<'a> = &'a dyn Fn(Node) -> bool;

impl Edit {
    pub const ON_SYMBOLS: &[Self] =
        &[Self::Pass(|module| _ = Module::strip_debug(module)), Self::RemoveSymbols, Self::IsolateFuncs];

    pub const IN_SYMBOLS: &[Self] = &[
        Self::RemoveEffects,
        Self::TakeArm(Arm::First),
        Self::TakeArm(Arm::Last),
        Self::RemoveNodes(Filler::Nearest),
        Self::RemoveNodes(Filler::Operand),
        Self::RemoveNodes(Filler::Zero),
        Self::Pass(|module| run_built_in(module, "inline-calls")),
        Self::RemoveParams,
        Self::RemoveDirectives,
        Self::RemoveInitializers,
        Self::ShortenNames,
        Self::Pass(|module| _ = Module::forget_hints(module)),
        Self::Pass(|module| module.items.retain(|item| !matches!(item, Item::Pragma(_)))),
    ];

    /// In the order of the text.
    pub fn sites(self, module: &Module) -> Vec<Site> {
        let bodies = || module.funcs().filter_map(|(func, def)| Some((func, def, def.body()?)));
        let nodes = |is_wanted: &dyn Fn(At<'_, Node>) -> bool| {
            let all =
                bodies().flat_map(|(func, _, body)| code::inside_out(body).map(move |node| (func, node)));
            all.filter(|&(_, node)| is_wanted(node))
                .map(|(func, node)| Site::Node(func, node.handle()))
                .collect()
        };
        match self {
            Self::Pass(_) => vec![Site::Module],
            Self::RemoveSymbols | Self::ShortenNames => module.symbols().map(Site::Symbol).collect(),
            Self::IsolateFuncs => {
                let device = bodies().filter(|(_, def, _)| !def.is_kernel());
                device.map(|(func, ..)| Site::Symbol(func.into())).collect()
            }
            Self::RemoveEffects => {
                nodes(&|node| node.branch().is_none() && node.effects(&module.cx).must_run())
            }
            Self::RemoveNodes(_) => nodes(&|_| true),
            Self::TakeArm(_) => nodes(&|node| node.branch().is_some()),
            Self::RemoveParams => {
                let graph = CallGraph::of(module);
                let references = module.symbols().flat_map(|symbol| graph.references(symbol));
                let named: FxHashSet<_> = references.map(|found| found.to).collect();
                let uncalled = bodies().filter(|(func, ..)| !named.contains(&Symbol::Func(*func)));
                let unused = uncalled.flat_map(|(_, def, body)| {
                    let used = code::named_vars(&module.cx, body);
                    def.results().chain(def.params()).filter(move |(var, formal)| {
                        formal.ty.space != StateSpace::Reg && !used.contains(var)
                    })
                });
                unused.map(|(var, _)| Site::Param(var)).collect()
            }
            Self::RemoveDirectives => {
                let indices = bodies().flat_map(|(func, def, _)| iproduct!([func], 0..def.directives.len()));
                indices.map(|(func, index)| Site::Directive(func, index)).collect()
            }
            Self::RemoveInitializers => {
                let sized =
                    module.vars().filter(|(_, def)| def.initializer().and(def.ty.size_bytes()).is_some());
                sized.map(|(var, _)| Site::Symbol(var.into())).collect()
            }
        }
    }

    pub fn apply(self, module: &mut Module, sites: &FxHashSet<Site>) {
        let cx = module.cx.clone();
        let (chosen, others): (Vec<_>, Vec<_>) =
            module.symbols().partition(|&symbol| sites.contains(&Site::Symbol(symbol)));
        let func_of = |site: &Site| if let Site::Node(func, _) = *site { Some(func) } else { None };
        let mut edit_bodies = |edit: &dyn Fn(&mut FuncBody, IsChosen<'_>)| {
            for func in sites.iter().filter_map(func_of).unique() {
                let body =
                    module.funcs.get_mut(&func).and_then(FuncDef::body_mut).expect("a node is in a body");
                edit(body, &|node| sites.contains(&Site::Node(func, node)));
            }
        };
        match self {
            Self::RemoveEffects => Self::RemoveNodes(Filler::Nearest).apply(module, sites),
            Self::RemoveNodes(with) => edit_bodies(&|body, picks| code::remove_nodes(&cx, body, picks, with)),
            Self::TakeArm(arm) => edit_bodies(&|body, picks| code::take_arms(&cx, body, picks, arm)),
            Self::Pass(run) => run(module),
            Self::RemoveSymbols => _ = keep_only_needed(module, others),
            Self::IsolateFuncs => {
                chosen.iter().for_each(|&symbol| module.set_linkage(symbol, Linkage::Visible));
                keep_only_needed(module, chosen);
            }
            Self::RemoveParams => {
                for list in module.funcs.values_mut().flat_map(|def| [&mut def.results, &mut def.params]) {
                    list.retain(|(var, _)| !sites.contains(&Site::Param(*var)));
                }
            }
            Self::RemoveDirectives => {
                for (&func, def) in &mut module.funcs {
                    let mut indices = 0..;
                    def.directives.retain(|_| {
                        indices.next().is_some_and(|index| !sites.contains(&Site::Directive(func, index)))
                    });
                }
            }
            Self::RemoveInitializers => chosen
                .into_iter()
                .filter_map(Symbol::as_var)
                .for_each(|var| module.var_mut(var).initializer = None),
            Self::ShortenNames => shorten_names(module, &chosen),
        }
    }
}

/// An import keeps its name, which is all that says what it is.
fn shorten_names(module: &mut Module, symbols: &[Symbol]) {
    let cx = module.cx.clone();
    let taken: FxHashSet<_> = module.symbols().map(|symbol| &cx[module.name(symbol)]).collect();
    let mut numbers = 0..;
    for &symbol in symbols {
        let stem = if matches!(symbol, Symbol::Func(_)) { 'f' } else { 'g' };
        let mut names = numbers.by_ref().map(|number| format!("{stem}{number}"));
        let name = names.find(|name| !taken.contains(name.as_str())).expect("some name is free");
        if module.linkage(symbol) != Linkage::Extern && name.len() < cx[module.name(symbol)].len() {
            module.rename(symbol, &name);
        }
        if let Symbol::Func(func) = symbol {
            let def = module.func_mut(func);
            for (index, (_, formal)) in def.params.iter_mut().chain(&mut def.results).enumerate() {
                formal.name = cx.intern(format!("arg{index}").as_str());
            }
            // Its own names have to be chosen anew, around those of the parameters.
            def.body.iter_mut().for_each(|body| body.touch());
        }
    }
}

fn run_built_in(module: &mut Module, name: &str) {
    // An edit may have left invalid IR, which lifting the candidate will find.
    _ = name.parse::<passes::Pipeline>().expect("the pass is built in").run(module);
}

/// Removes the code, the variables and the private symbols that nothing uses.
pub(super) fn tidy(module: &mut Module) {
    run_built_in(module, "remove-dead-code");
    let kernels = module.funcs().filter(|(_, def)| def.is_kernel() && def.body.is_some());
    let roots: Vec<_> = module.exports().chain(kernels.map(|(func, _)| func.into())).collect();
    keep_only_needed(module, roots);
}
