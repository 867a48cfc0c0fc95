//! What a kernel's author wants to know of it, in words and by source line.
//!
//! [`remarks`] words the facts, [`lints`] turns the worst into diagnostics, and [`text`] lays them out.

mod json;
mod lints;
mod remarks;
mod text;

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;

pub use lints::{Finding, Lint};

use super::all::FuncFacts;
use super::{
    BlockResources, CallGraph, Cost, LaunchBounds, MachineCode, Measure, Occupancy, RegisterPressure,
    ResourceUsage, TripCount, Uniform,
};
use crate::ir::{Func, FuncBody, Loc, NamePattern, Node};
use crate::isa::Arch;
use crate::{Context, Error, Module, Span, parallel};

/// A line of the source that the PTX was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SourceLine {
    /// The path in its `.file`.
    pub file: Arc<str>,
    /// Its number, from 1.
    pub line: u32,
}

/// What a [`Remark`] is about, with its figures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    /// A loop, and how often it runs.
    Loop(TripCount),
    /// A branch, and which threads go the same way there.
    Branch(Uniform),
    /// The guard of one instruction, which parts no threads, and which of them agree on it.
    Guard(Uniform),
    /// A barrier of the block, and which threads get there together.
    Barrier(Uniform),
    /// An access to global or shared memory, with its cost if it has a pattern.
    Access { measure: Measure, cost: Option<Cost> },
}

/// One fact about one node, in words.
#[derive(Clone, Debug)]
pub(crate) struct Remark {
    pub node: Node,
    /// The start of its statement in the PTX.
    pub span: Option<Span>,
    /// Its line in the source. Code that was inlined from another file has the line that called it.
    pub source_line: Option<SourceLine>,
    pub topic: Topic,
    /// The fact in a few words.
    pub label: String,
    /// Why it is so; may be empty.
    pub detail: String,
    /// From 0 for all is well to 1 for the worst of its kind.
    pub heat: f32,
}

/// The registers of a function.
#[derive(Clone, Debug, Default)]
pub(crate) struct RegisterSummary {
    /// An estimate of what `ptxas -v` reports.
    pub estimate: u32,
    /// What it did report, if the caller has said.
    pub allocated: Option<u32>,
    /// All that it reported, if it was run.
    pub usage: Option<ResourceUsage>,
    /// The most that are live at once.
    pub peak: u32,
    /// The start of the statement at which they are.
    pub span: Option<Span>,
    /// Its line in the source.
    pub source_line: Option<SourceLine>,
    /// The lines that made the values which are live there, each with its registers, the largest first.
    pub made_by: Vec<(SourceLine, u32)>,
}

/// The loops, branches, barriers, accesses, registers and occupancy of one function, and the lints that it trips.
///
/// ```
/// use ptxt::analysis::FuncReport;
///
/// let source = ptxt::Source::read("examples/kernels/saxpy.ptx")?;
/// let mut module = ptxt::Module::lower_from_source(Default::default(), &source)?;
/// module.for_each_body(ptxt::passes::structurize);
/// let reports = FuncReport::of_module(&module, &[], Some([256, 1, 1]))?;
/// assert!(reports[0].findings().is_empty());
/// assert!(reports[0].text(&source).contains("3 coalesced"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FuncReport {
    func: Func,
    name: String,
    is_kernel: bool,
    /// Without one, the report assumes that the x extent is a multiple of 32.
    block: Option<[u32; 3]>,
    arch: Arch,
    /// Those of a kernel.
    resources: BlockResources,
    pub(crate) registers: RegisterSummary,
    /// One on each loop, branch, guard, barrier and access, in the order of the code.
    pub(crate) remarks: Vec<Remark>,
    findings: Vec<Finding>,
}

impl FuncReport {
    /// The reports that `ptxt analyze` shows, on the functions with a body that `patterns` pick. With no pattern, those
    /// are the kernels, or all functions if there is no kernel. They should be structured.
    ///
    /// The reports hold for blocks of this size, or else of that in `.reqntid`. Large functions are analysed in
    /// parallel, on rayon's current pool.
    ///
    /// # Errors
    /// If a pattern picks nothing, or a function cannot be launched with such blocks.
    pub fn of_module(
        module: &Module,
        patterns: &[NamePattern],
        block: Option<[u32; 3]>,
    ) -> Result<Vec<Self>, Error> {
        let mut funcs = module.funcs_matching(patterns)?;
        if patterns.is_empty() && funcs.iter().any(|&func| module.func(func).is_kernel()) {
            funcs.retain(|&func| module.func(func).is_kernel());
        }
        if let Some(block) = block {
            let check = |&func: &Func| LaunchBounds::check_block(module.cx(), module.func(func), block);
            funcs.iter().try_for_each(check)?;
        }
        Ok(Self::of_each(module, &funcs, block))
    }

    /// Analyses those of `funcs` that have a body.
    pub(crate) fn of_each(module: &Module, funcs: &[Func], block: Option<[u32; 3]>) -> Vec<Self> {
        let cx = module.cx();
        let lines = SourceLines::of(module);
        let graph = CallGraph::of(module);
        let pressures = RegisterPressure::with_graph(module, &graph, funcs);
        // Only kernels are launched, and walking the callees of every function would be quadratic.
        let kernels: Vec<_> = funcs.iter().copied().filter(|&func| module.func(func).is_kernel()).collect();
        let by_kernel: FxHashMap<_, _> =
            kernels.iter().zip(BlockResources::of_each(module, &graph, &kernels)).collect();
        let resources = funcs.iter().map(|func| by_kernel.get(func).copied().unwrap_or_default());
        let reports = parallel::map(
            izip!(funcs.iter().copied(), pressures, resources).collect(),
            |&(func, ..)| module.func(func).body().map_or(0, |body| body.nodes.len()),
            || (),
            |(), (func, pressure, resources)| {
                let (def, bounds) = (module.func(func), LaunchBounds::of(module.func(func)));
                let bounds = block.map_or(bounds.clone(), |block| bounds.with_block(block));
                let facts = FuncFacts::of(cx, def, &bounds)?;
                let (remarks, findings) = remarks::of(&lines, def, &facts);
                Some(Self {
                    func,
                    name: def.demangled_name(cx).unwrap_or_else(|| cx[def.name()].to_owned()),
                    is_kernel: def.is_kernel(),
                    block: bounds.block(),
                    arch: module.arch(),
                    resources: BlockResources {
                        threads: block.map_or(resources.threads, |_| bounds.most_threads()),
                        registers: pressure.estimated_registers(),
                        ..resources
                    },
                    registers: lines.registers(def.body()?, &pressure),
                    remarks,
                    findings,
                })
            },
        );
        reports.into_iter().flatten().collect()
    }

    /// The function.
    pub fn func(&self) -> Func {
        self.func
    }

    /// The same report, for launches with this much dynamic shared memory. Without this there is none.
    #[must_use]
    pub fn with_dynamic_shared_bytes(mut self, bytes: u64) -> Self {
        self.resources.dynamic_shared_bytes = bytes;
        self
    }

    /// The same report, with the registers that ptxas has allocated for each thread in place of the estimate.
    #[must_use]
    pub fn with_registers(mut self, registers: u32) -> Self {
        (self.resources.registers, self.registers.allocated) = (registers, Some(registers));
        self
    }

    /// The same report, with the registers and the spills that ptxas found, and the occupancy on its architecture.
    #[must_use]
    pub fn with_machine_code(mut self, code: &MachineCode) -> Self {
        (self.arch, self.registers.usage) = (code.arch(), code.usage(self.func));
        self.registers.usage.and_then(|usage| usage.registers).into_iter().fold(self, Self::with_registers)
    }

    /// The occupancy of a kernel on the module's `.target`, if [that is known](Occupancy::of).
    pub fn occupancy(&self) -> Option<Occupancy> {
        Occupancy::of(self.arch, self.resources).filter(|_| self.is_kernel)
    }

    /// The lints that it trips, in the order of the code. Like findings on one line of the source are one.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

/// Turns the locations of a module into lines.
pub(crate) struct SourceLines<'a> {
    cx: &'a Context,
    files: FxHashMap<u32, Arc<str>>,
}

impl<'a> SourceLines<'a> {
    pub fn of(module: &'a Module) -> Self {
        let cx = module.cx();
        Self { cx, files: module.files().map(|file| (file.index, cx[file.path].into())).collect() }
    }

    /// The innermost line that is in the file of the outermost.
    pub fn line(&self, loc: Option<Loc>) -> Option<SourceLine> {
        const DEEPEST: usize = 256;
        let cx = self.cx;
        let calls = std::iter::successors(loc, |&loc| Some(cx[loc].inlined?.call)).take(DEEPEST);
        let mut positions = calls.map(|loc| cx[loc].position);
        let file = positions.clone().last()?.file;
        let line = positions.find(|position| position.file == file && position.line != 0)?.line;
        Some(SourceLine { file: self.files.get(&file)?.clone(), line })
    }

    fn registers(&self, body: &FuncBody, pressure: &RegisterPressure) -> RegisterSummary {
        let mut summary = RegisterSummary { estimate: pressure.estimated_registers(), ..Default::default() };
        let Some(peak) = pressure.peak() else { return summary };
        let lines = peak.lines().iter().filter_map(|&(loc, count)| Some((self.line(loc)?, count)));
        summary.made_by.extend(lines.into_grouping_map().sum());
        summary.made_by.sort_by_key(|(line, registers)| (Reverse(*registers), line.clone()));
        let node = body.at(peak.node());
        RegisterSummary {
            peak: peak.registers(),
            span: node.span(),
            source_line: self.line(node.loc()),
            ..summary
        }
    }
}
