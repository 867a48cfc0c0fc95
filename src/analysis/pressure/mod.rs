//! How many registers a function needs at each node, what makes the peak, and how many ptxas is likely to use.

mod cap;
mod estimate;
mod storage;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::dataflow::Phis;
use super::{CallGraph, Liveness};
use crate::context::Sealed;
use crate::groups::Groups;
use crate::ir::{EntityMap, Func, FuncBody, Loc, Node, Origin, Symbol, Value};
use crate::isa::Arch;
use crate::{Context, Module, parallel};
pub(crate) use cap::spill_threshold;
use storage::Storage;

/// The 32-bit registers that a function's live values fill at each node.
///
/// It counts what ptxas has to keep in general registers. Predicates and what it can read from a constant bank take
/// none, a 64-bit value takes two, and a copy or a widened index shares those of its source.
///
/// ```
/// let module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let (saxpy, _) = module.funcs().next().unwrap();
/// let pressure = ptxt::analysis::RegisterPressure::of(&module, saxpy);
/// let peak = pressure.peak().unwrap();
/// assert_eq!(peak.values().iter().map(|&(_, registers)| registers).sum::<u32>(), peak.registers());
/// assert!(pressure.estimated_registers() > peak.registers());
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct RegisterPressure {
    at_nodes: EntityMap<Node, Option<u32>>,
    peak: Option<Peak>,
    estimated_registers: u32,
}

/// The first place with the most live registers.
#[derive(Clone, Debug)]
pub struct Peak {
    node: Node,
    values: Vec<(Value, u32)>,
    lines: Vec<(Option<Loc>, u32)>,
}

impl Peak {
    /// The node that reads or writes there.
    pub fn node(&self) -> Node {
        self.node
    }

    /// How many registers are live.
    pub fn registers(&self) -> u32 {
        self.values.iter().map(|&(_, registers)| registers).sum()
    }

    /// The values that fill them, each with its number of registers.
    pub fn values(&self) -> &[(Value, u32)] {
        &self.values
    }

    /// The source lines that made those values, each with its number of registers, the largest first.
    pub fn lines(&self) -> &[(Option<Loc>, u32)] {
        &self.lines
    }
}

impl RegisterPressure {
    /// Analyses one function, and for the estimate those that it calls. One without a body has no pressure.
    ///
    /// This builds the module's call graph, so for many functions [`RegisterPressure::of_each`] is quicker.
    pub fn of(module: &Module, func: Func) -> Self {
        Self::of_each(module, &[func]).remove(0)
    }

    /// Analyses several functions: in parallel on rayon's current pool, if they are large.
    pub fn of_each(module: &Module, funcs: &[Func]) -> Vec<Self> {
        Self::with_graph(module, &CallGraph::of(module), funcs)
    }

    pub(crate) fn with_graph(module: &Module, graph: &CallGraph, funcs: &[Func]) -> Vec<Self> {
        let reached = graph.reachable_from(funcs.iter().map(|&func| Symbol::Func(func)));
        let needed = graph.callees_first().iter().filter(|&&func| reached.contains(Symbol::Func(func)));
        let counted = parallel::map(
            needed.filter_map(|&func| Some((func, module.func(func).body()?))).collect(),
            |(_, body)| body.nodes.len(),
            || (),
            |(), (func, body)| (func, body, Self::of_body(module.cx(), module.arch(), body)),
        );
        let (mut needs, mut all) = (estimate::Needs::default(), FxHashMap::default());
        for (func, body, mut pressure) in counted {
            let need = estimate::need(module, graph, (func, body), &pressure, &mut needs);
            needs.by_func.insert(func, need);
            pressure.estimated_registers = estimate::registers(module, module.func(func), body, need);
            all.insert(func, pressure);
        }
        funcs.iter().map(|func| all.get(func).cloned().unwrap_or_default()).collect()
    }

    /// The registers that are live while a node reads or writes, whichever are more. A `Select` or a `Loop` has those at
    /// its test. `None` for a node that no thread reaches or that becomes no code.
    pub fn of_node(&self, node: Node) -> Option<u32> {
        self.at_nodes[node]
    }

    /// The peak; `None` for a function without nodes.
    pub fn peak(&self) -> Option<&Peak> {
        self.peak.as_ref()
    }

    /// An estimate of the registers that `ptxas -v` reports, with callees counted in and launch bounds heeded.
    pub fn estimated_registers(&self) -> u32 {
        self.estimated_registers
    }

    /// Without the estimate, which needs the callees.
    pub(crate) fn of_body(cx: &Context, arch: Arch, body: &FuncBody) -> Self {
        let (liveness, storage) = (Liveness::of(cx, body), Storage::of(cx, arch, body));
        let stored = liveness.values().filter(|&value| storage.registers(value) > 0);
        let sharers =
            Groups::new(body.values.len(), stored.map(|value| (storage.owner(value).index(), value)));
        let live = live_registers(&liveness, &storage, &sharers);

        let mut pressure = Self { at_nodes: EntityMap::with_len(body.nodes.len()), ..Self::default() };
        let mut highest = None;
        for &(node, read) in &liveness.reads {
            let point = if live[read as usize + 1] > live[read as usize] { read + 1 } else { read };
            let registers = Some(live[point as usize]);
            pressure.at_nodes[node] = pressure.at_nodes[node].max(registers);
            if registers > highest.map(|(_, point)| live[point as usize]) {
                highest = Some((node, point));
            }
        }
        pressure.peak = highest.map(|(node, point)| {
            let is_live =
                |owner: &Value| sharers[owner.index()].iter().any(|&value| liveness.is_live_at(value, point));
            let values: Vec<_> =
                liveness.values().filter(is_live).map(|owner| (owner, storage.registers(owner))).collect();
            Peak { node, lines: lines(cx, body, &values), values }
        });
        pressure
    }
}

/// The number of registers at each point. Those of an owner are live while any value that shares them is.
fn live_registers(liveness: &Liveness, storage: &Storage, sharers: &Groups<Value>) -> Vec<u32> {
    let point_count = liveness.reads.iter().map(|&(_, read)| read as usize + 2).max().unwrap_or(0);
    let mut changes = vec![0i32; point_count + 1];
    let mut ranges = Vec::new();
    for owner in liveness.values() {
        ranges.extend(sharers[owner.index()].iter().flat_map(|&value| liveness.ranges(value)));
        ranges.sort_unstable();
        let mut reach = 0;
        for (start, end) in ranges.drain(..) {
            let start = reach.max(start as usize).min(point_count);
            reach = reach.max(end as usize).min(point_count);
            changes[start] += storage.registers(owner).cast_signed();
            changes[reach] -= storage.registers(owner).cast_signed();
        }
    }
    let sums = changes.into_iter().scan(0, |sum: &mut i32, change| {
        *sum += change;
        Some(sum.cast_unsigned())
    });
    sums.collect()
}

fn lines(cx: &Context, body: &FuncBody, values: &[(Value, u32)]) -> Vec<(Option<Loc>, u32)> {
    let (mut lines, phis) = (IndexMap::<_, _, FxBuildHasher>::default(), Phis::of(body));
    for &(value, registers) in values {
        let loc = source_loc(body, &phis, value);
        let line = loc.map(|loc| cx[loc].position).map(|position| (position.file, position.line));
        lines.entry(line).or_insert((loc, 0)).1 += registers;
    }
    lines.into_values().sorted_by_key(|&(_, registers)| std::cmp::Reverse(registers)).collect()
}

/// What control flow hands on is put down to the last instruction that makes it, not to the branch.
fn source_loc(body: &FuncBody, phis: &Phis<'_>, mut value: Value) -> Option<Loc> {
    const MOST_STEPS: usize = 16;
    let mut loc = None;
    for _ in 0..MOST_STEPS {
        let (node, given) = match body.at(value).origin() {
            Origin::Output(node) => {
                let node = body.at(node);
                let index = phis.index(value);
                let given = node.regions().map(|arm| (arm.handle(), arm.yield_for(index).value));
                (node, given.max_by_key(|&(arm, given)| body.at(given).home() == Some(arm)).map(|it| it.1))
            }
            Origin::Input(region) => {
                let looped = body.at(region).parent()?.as_loop()?;
                (looped.node(), Some(looped.carried_at(phis.index(value)).next))
            }
            _ => break,
        };
        loc = node.loc().or(loc);
        let Some(given) = given else { break };
        value = given;
    }
    loc
}
