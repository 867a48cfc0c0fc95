//! Adds code that counts, traces or calls a probe while a kernel runs.
//!
//! Invariant: signatures and results stay as they were, and no branch is added to count or to trace: what runs in
//! only one lane is guarded. The time is linear in the size of the module.

mod counters;
mod map;
mod probe;
mod sites;
mod trace;

use rustc_hash::FxHashSet;

pub use self::sites::{Site, SiteKind, Sites};
use crate::analysis::CallGraph;
use crate::ir::{Builder, Func, Operand, Symbol, Test, Value, Var, VarDef, VarType};
use crate::isa::{ScalarType, StateSpace, Version};
use crate::{Diagnostic, DiagnosticKind, Error, Module};

/// What [`instrument`] is to add.
///
/// A pattern is a glob on an opcode with its modifiers, of which it may leave out the last ones: `ld.global`, `*.f64`.
/// It may name the state space right after the opcode and without its `::`, wherever the instruction has it.
#[derive(Clone, Debug, Default)]
pub struct Instrumentation {
    counts_blocks: bool,
    counts_branches: bool,
    trace: Option<(String, u32)>,
    probe: Option<(String, Func)>,
    roots: Option<Vec<Func>>,
}

impl Instrumentation {
    /// Nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts the warps and the threads that run each basic block.
    #[must_use]
    pub fn count_blocks(self) -> Self {
        Self { counts_blocks: true, ..self }
    }

    /// Counts which way each branch goes, and how often it splits a warp.
    #[must_use]
    pub fn count_branches(self) -> Self {
        Self { counts_branches: true, ..self }
    }

    /// Records the first `capacity` accesses of the instructions that match. Parameters are not traced.
    #[must_use]
    pub fn trace_memory(self, pattern: &str, capacity: u32) -> Self {
        Self { trace: Some((pattern.into(), capacity)), ..self }
    }

    /// Calls `probe` before each instruction that matches.
    ///
    /// It returns nothing, and takes as many as it likes of these, in order: the site's index (32 bits), the address
    /// that the instruction accesses (64 bits) and the number of bytes there (32 bits). What is unknown is 0.
    /// [`link::merge`](crate::passes::link::merge) brings in a probe from another module.
    #[must_use]
    pub fn call_before(self, pattern: &str, probe: Func) -> Self {
        Self { probe: Some((pattern.into(), probe)), ..self }
    }

    /// Keeps to these functions and those that they may call.
    #[must_use]
    pub fn only(self, roots: impl IntoIterator<Item = Func>) -> Self {
        Self { roots: Some(roots.into_iter().collect()), ..self }
    }
}

/// Instruments the module, and says where. Results go to new `.global` variables, which [`SiteKind`] describes.
///
/// ```
/// use ptxt::tools::{Instrumentation, SiteKind, instrument};
///
/// let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let sites = instrument(&mut module, &Instrumentation::new().count_branches())?;
/// assert_eq!(sites.by_kind(SiteKind::Branch).len(), 1);
/// assert!(module.lift_to_ptx()?.contains("ptxt_branch_counts[4]"));
/// # Ok::<(), ptxt::Error>(())
/// ```
///
/// # Errors
/// If the probe has no body or a wrong signature, a variable's name is taken, or the module is older than PTX 2.0 or `sm_20`;
/// or if the probe and the instrumented code share a function that cannot be copied.
/// The module is then as it was. A pattern that matches nothing is no error, and adds to [`Module::warnings`].
pub fn instrument(module: &mut Module, wanted: &Instrumentation) -> Result<Sites, Error> {
    use SiteKind::*;
    let probe = wanted.probe.as_ref().map(|(_, func)| probe::Probe::of(module, *func)).transpose()?;
    let graph = CallGraph::of(module);
    let probing = probe.as_ref().map(|probe| probe.needs(&graph)).unwrap_or_default();
    let chosen = chosen_funcs(module, &graph, wanted, &probing);
    let sites = Sites::find(module, &chosen, wanted);
    let asked = [(Block, wanted.counts_blocks), (Branch, wanted.counts_branches)];
    let counted = asked.into_iter().filter_map(|(kind, is_asked)| is_asked.then_some(kind));
    let mut names =
        counted.clone().chain(wanted.trace.as_ref().map(|_| Access)).filter_map(SiteKind::variable);
    if let Some(name) = names.find(|name| module.find(name).is_some()) {
        let error = Diagnostic::error(DiagnosticKind::Name, format!("the module already has `{name}`"));
        return Err(error.with_help("instrument the original, with all that you want at once").into());
    }
    if module.version() < Version::new(2, 0) || module.arch().number() < 20 {
        let message = "instrumentation needs PTX 2.0 and `sm_20`, or later ones";
        return Err(Diagnostic::error(DiagnosticKind::Version, message).into());
    }
    let probe = probe.map(|probe| probe.apart_from(&chosen, module, &graph)).transpose()?;

    for kind in counted {
        counters::add(module, kind, sites.by_kind(kind))?;
    }
    let unmatched = |kind, pattern: &str| {
        let message = format!("nothing to instrument matches `{pattern}`");
        sites.by_kind(kind).is_empty().then(|| Diagnostic::warning(DiagnosticKind::Name, message))
    };
    if let Some((pattern, capacity)) = &wanted.trace {
        trace::add(module, sites.by_kind(Access), *capacity)?;
        module.warnings.extend(unmatched(Access, pattern));
    }
    if let Some((probe, (pattern, _))) = probe.zip(wanted.probe.as_ref()) {
        probe.add_calls(module, sites.by_kind(Probe))?;
        module.warnings.extend(unmatched(Probe, pattern));
    }
    Ok(sites)
}

/// The roots and all that they may call, in the module's order. What only the probe needs is left out: it would call
/// itself, and count its own work.
fn chosen_funcs(module: &Module, graph: &CallGraph, wanted: &Instrumentation, probing: &[Func]) -> Vec<Func> {
    let probing: FxHashSet<_> = probing.iter().collect();
    let all = || module.funcs().map(|(func, _)| func);
    let roots = wanted.roots.clone().unwrap_or_else(|| all().collect());
    let is_root = |&func: &Func| module.contains(Symbol::Func(func)) && !probing.contains(&func);
    let mut open: Vec<_> = roots.into_iter().filter(is_root).map(Symbol::Func).collect();
    let (mut reached, mut lists) = (FxHashSet::default(), FxHashSet::default());
    while let Some(symbol) = open.pop() {
        if !reached.insert(symbol) {
            continue;
        }
        open.extend(graph.references(symbol).iter().map(|found| found.to));
        // Another kernel may have taken the address that an indirect call goes to. Calls share their lists.
        let calls = symbol.as_func().into_iter().flat_map(|func| graph.calls(func));
        let targets =
            calls.map(|&call| graph.targets(call)).filter(|list| lists.insert((list.as_ptr(), list.len())));
        open.extend(targets.flatten().copied().filter(is_root).map(Symbol::Func));
    }
    all().filter(|&func| reached.contains(&Symbol::Func(func))).collect()
}

/// Adds an array of 64-bit zeros. PTX has no empty arrays, and a host should always find the name.
fn add_array(module: &mut Module, name: &str, len: u64) -> Var {
    let ty = VarType::new(StateSpace::Global, ScalarType::U64).array(len.max(1));
    module.add_var(VarDef::new(module.cx(), name, ty))
}

/// `@predicate opcode operands`
fn guarded(
    b: &mut Builder<'_>,
    predicate: Value,
    opcode: &str,
    operands: [Operand; 2],
) -> Result<(), Diagnostic> {
    let build_arm = |b: &mut Builder<'_>, arm| {
        if arm == 0 {
            b.inst(opcode, operands.clone())?;
        }
        Ok(Vec::new())
    };
    b.select(Test::If, predicate, build_arm).map(drop)
}
