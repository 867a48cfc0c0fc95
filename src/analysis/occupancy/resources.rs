//! What one block of a kernel takes of a multiprocessor, with all that the kernel calls.

use std::cell::LazyCell;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::analysis::{CallGraph, Constants, LaunchBounds, RegisterPressure};
use crate::ir::{Func, FuncBody, Symbol, Var, VarDef};
use crate::isa::{BarrierKind, Semantics, StateSpace};
use crate::{Context, Module};

/// The size of a block of which nothing is known.
const USUAL_THREADS: u32 = 256;
const MOST_BARRIERS: u32 = 16;

/// What one block takes of a multiprocessor. Set the fields that you know better.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockResources {
    /// Its threads.
    pub threads: u32,
    /// The registers of each.
    pub registers: u32,
    /// Its `.shared` variables, with their padding.
    pub static_shared_bytes: u64,
    /// The shared memory that the launch adds.
    pub dynamic_shared_bytes: u64,
    /// One more than the highest number of a barrier that it uses.
    pub barriers: u32,
}

impl BlockResources {
    /// Those of a kernel, as far as its PTX tells: the [estimate](RegisterPressure::estimated_registers) of its
    /// registers, no dynamic shared memory, and the threads of its `.reqntid` or `.maxntid`, or else 256.
    pub fn of(module: &Module, kernel: Func) -> Self {
        let graph = CallGraph::of(module);
        let registers = RegisterPressure::with_graph(module, &graph, &[kernel])[0].estimated_registers();
        Self { registers, ..Self::of_each(module, &graph, &[kernel])[0] }
    }

    /// Without the registers.
    pub(in crate::analysis) fn of_each(module: &Module, graph: &CallGraph, kernels: &[Func]) -> Vec<Self> {
        let shared = module.vars().filter(|(_, def)| def.ty().space == StateSpace::Shared);
        let (dynamic, fixed): (Vec<_>, Vec<_>) =
            shared.partition(|(_, def)| def.size_bytes().unwrap_or(0) == 0);
        // ptxas pads for dynamic arrays even in kernels that use none.
        let end_align_bytes = dynamic.iter().map(|(_, def)| def.ty().alignment_bytes()).max().unwrap_or(1);
        let places: FxHashMap<Var, usize> = fixed.iter().map(|&(var, _)| var).zip(0..).collect();
        let mut known = FxHashMap::default();
        let of_kernel = |&kernel: &Func| {
            let mut funcs = IndexSet::<_, FxBuildHasher>::from_iter([kernel]);
            let mut target_lists = FxHashSet::default();
            let (mut next, mut barriers, mut named, mut own) = (0, 0, Vec::new(), Vec::new());
            while let Some(&func) = funcs.get_index(next) {
                next += 1;
                let uses = known.entry(func).or_insert_with(|| Uses::of(module, graph, func, &places));
                let calls = graph.calls(func).iter().filter(|call| target_lists.insert(call.target_list));
                funcs.extend(
                    calls.flat_map(|&call| graph.targets(call)).copied().chain(module.func(func).alias_of()),
                );
                named.extend(&uses.named);
                own.extend(&uses.own);
                barriers = barriers.max(uses.barriers);
            }
            let named = named.into_iter().sorted_unstable().dedup().map(|place: usize| fixed[place].1);
            let end = named.chain(own).fold(0, |end, def| {
                aligned(end, def.ty().alignment_bytes()).saturating_add(def.size_bytes().unwrap_or(0))
            });
            let bounds = LaunchBounds::of(module.func(kernel));
            Self {
                threads: if bounds.is_stated() { bounds.most_threads() } else { USUAL_THREADS },
                static_shared_bytes: aligned(end, end_align_bytes),
                barriers,
                ..Self::default()
            }
        };
        kernels.iter().map(of_kernel).collect()
    }

    /// All its shared memory, static and dynamic.
    pub fn shared_bytes(&self) -> u64 {
        self.static_shared_bytes.saturating_add(self.dynamic_shared_bytes)
    }
}

fn aligned(offset_bytes: u64, align_bytes: u32) -> u64 {
    offset_bytes.checked_next_multiple_of(align_bytes.max(1).into()).unwrap_or(u64::MAX)
}

/// What one function uses by itself.
struct Uses<'a> {
    /// The places, among the module's shared variables, of those that it names.
    named: Vec<usize>,
    /// The shared variables that it declares.
    own: Vec<&'a VarDef>,
    barriers: u32,
}

impl<'a> Uses<'a> {
    fn of(module: &'a Module, graph: &CallGraph, func: Func, places: &FxHashMap<Var, usize>) -> Self {
        let def = module.func(func);
        let named = graph.references(Symbol::Func(func)).iter().filter_map(|it| places.get(&it.to.as_var()?));
        let own = def.body().into_iter().flat_map(FuncBody::vars).map(|(_, def)| def);
        Self {
            named: named.copied().unique().collect(),
            own: own.filter(|def| def.ty().space == StateSpace::Shared).collect(),
            barriers: def.body().map_or(0, |body| barrier_count(module.cx(), body)),
        }
    }
}

/// A barrier whose number only the run will tell counts as the last.
fn barrier_count(cx: &Context, body: &FuncBody) -> u32 {
    let constants = LazyCell::new(|| Constants::of(cx, body));
    let counts = body.nodes().filter_map(|node| match node.semantics(cx)? {
        Semantics::Barrier(op) if op.is_for_block() => {
            let number = node
                .inputs()
                .first()
                .and_then(|&it| body.at(it).as_bits(cx).or_else(|| constants.of_value(it)));
            Some(
                number
                    .filter(|&number| number < MOST_BARRIERS.into())
                    .map_or(MOST_BARRIERS, |number| number as u32 + 1),
            )
        }
        // ptxas has it wait for the block too.
        Semantics::Barrier(op) if op.kind == BarrierKind::ClusterWait => Some(1),
        _ => None,
    });
    counts.max().unwrap_or(0)
}
