//! What the code of a kernel says about how to launch it.

use rustc_hash::FxHashMap;

use crate::analysis::{CallGraph, LaunchBounds};
use crate::ir::{At, Func, FuncBody, FuncDef, Node, NodeKind, Symbol};
use crate::isa::{Effects, FuncDirective, Linkage, SpecialReg, StateSpace};
use crate::launch::{Assumption, required_cluster};
use crate::{Context, Module};

const LINES: [u32; 11] = [64, 128, 256, 32, 1, 96, 512, 1024, 40, 8, 4];
const PLANES: [[u32; 3]; 8] =
    [[16, 16, 1], [8, 8, 1], [32, 2, 1], [32, 8, 1], [32, 4, 1], [32, 32, 1], [4, 4, 1], [1, 1, 1]];
const CUBES: [[u32; 3]; 4] = [[4, 4, 4], [8, 8, 2], [32, 2, 2], [1, 1, 1]];

/// An instruction or a call in the kernel, or in a function that it can reach.
#[derive(Copy, Clone)]
pub(super) struct Instruction<'a> {
    pub func: Func,
    pub body: &'a FuncBody,
    pub node: At<'a, Node>,
}

pub(super) struct Kernel<'a> {
    pub module: &'a Module,
    pub cx: &'a Context,
    pub def: &'a FuncDef,
    /// It and the functions that it can reach, if they have a body.
    pub funcs: Vec<(Func, &'a FuncDef, &'a FuncBody)>,
    pub instructions: Vec<Instruction<'a>>,
    numbers: FxHashMap<(Func, Node), usize>,
    pub assumptions: &'a [Assumption],
    /// The sizes to try, the most promising first. Threads and blocks that the code cannot tell apart would only race.
    pub blocks: Vec<[u32; 3]>,
    pub grids: Vec<[u32; 3]>,
    pub has_dynamic_shared: bool,
}

impl<'a> Kernel<'a> {
    pub fn new(module: &'a Module, calls: &CallGraph, kernel: Func, assumptions: &'a [Assumption]) -> Self {
        let (cx, def, reach) = (&**module.cx(), module.func(kernel), calls.reachable_from([kernel.into()]));
        let reached = module.funcs().filter(|&(func, _)| reach.contains(func.into()));
        let funcs: Vec<_> = reached.filter_map(|(func, def)| Some((func, def, def.body()?))).collect();
        let mut instructions = Vec::new();
        for &(func, _, body) in &funcs {
            let counts = |node: &At<'_, Node>| matches!(node.kind(), NodeKind::Inst(_) | NodeKind::Call(_));
            instructions.extend(body.nodes().filter(counts).map(|node| Instruction { func, body, node }));
        }
        let numbers =
            instructions.iter().enumerate().map(|(number, it)| ((it.func, it.node.handle()), number));
        let is_dynamic_shared = |symbol: Symbol| {
            let mut named = module.vars().filter(|&(var, _)| symbol == var.into());
            named.any(|(_, def)| def.ty().space == StateSpace::Shared && def.linkage() == Linkage::Extern)
        };
        let has_dynamic_shared = reach.symbols().any(is_dynamic_shared);
        let (numbers, blocks, grids) = (numbers.collect(), Vec::new(), Vec::new());
        let mut kernel = Self {
            module,
            cx,
            def,
            funcs,
            instructions,
            numbers,
            assumptions,
            blocks,
            grids,
            has_dynamic_shared,
        };
        (kernel.blocks, kernel.grids) = (kernel.block_sizes(), kernel.grid_sizes());
        kernel
    }

    /// The index of a node among the instructions.
    pub fn number(&self, func: Func, node: Node) -> Option<usize> {
        self.numbers.get(&(func, node)).copied()
    }

    pub fn smallest_grid(&self) -> [u32; 3] {
        self.grids.iter().copied().min().unwrap_or([1; 3])
    }

    fn reads(&self, wanted: impl Fn(SpecialReg, Option<u8>) -> bool) -> bool {
        self.instructions
            .iter()
            .flat_map(|it| it.node.special_reads(self.cx))
            .any(|(reg, axis)| wanted(reg, axis))
    }

    fn block_sizes(&self) -> Vec<[u32; 3]> {
        let bounds = LaunchBounds::of(self.def);
        let assumed = self
            .assumptions
            .iter()
            .find_map(|it| if let Assumption::Block(size) = *it { Some(size) } else { None });
        if let Some(block) = bounds.block().or(assumed) {
            return vec![block];
        }
        let reads = |axis| self.reads(|reg, read| (reg, read) == (SpecialReg::Tid, Some(axis)));
        let is_collective = |it: &Instruction<'_>| {
            it.node.inst(self.cx).is_some_and(|def| def.effects().contains(Effects::CONVERGENT))
                && it.node.call(self.cx).is_none()
        };
        let is_atomic = |it: &Instruction<'_>| it.node.access(self.cx).is_some_and(|op| op.update.is_some());
        let mut sizes = match [0, 1, 2].map(reads) {
            [_, _, true] => CUBES.to_vec(),
            [false, true, _] => LINES.map(|threads| [1, threads, 1]).to_vec(),
            [_, true, _] => PLANES.to_vec(),
            [true, ..] => LINES.map(|threads| [threads, 1, 1]).to_vec(),
            _ if self.reads(|reg, _| reg == SpecialReg::LaneId)
                || self.instructions.iter().any(is_collective) =>
            {
                vec![[32, 1, 1], [1; 3]]
            }
            _ if self.reads(|reg, _| reg == SpecialReg::NTid) || self.instructions.iter().any(is_atomic) => {
                vec![[1; 3], [32, 1, 1]]
            }
            _ => vec![[1; 3]],
        };
        // Code with launch bounds is often written for just that size.
        for directive in self.def.directives().iter().filter(|_| reads(0)) {
            if let FuncDirective::MaxNTid(extents) = directive {
                sizes.insert(0, [0, 1, 2].map(|axis| extents.get(axis).map_or(1, |&extent| extent.max(1))));
            }
        }
        sizes.retain(|&size| LaunchBounds::check_block(self.cx, self.def, size).is_ok());
        if sizes.is_empty() { vec![[1; 3]] } else { sizes }
    }

    fn grid_sizes(&self) -> Vec<[u32; 3]> {
        if let Some(&Assumption::Grid(size)) =
            self.assumptions.iter().find(|it| matches!(it, Assumption::Grid(_)))
        {
            return vec![size];
        }
        let is_block_index =
            |reg| matches!(reg, SpecialReg::CtaId | SpecialReg::NCtaId | SpecialReg::ClusterId);
        let is_read = [0, 1, 2].map(|axis| self.reads(|reg, read| is_block_index(reg) && read == Some(axis)));
        let sizes = [[2, 2, 2], [1, 1, 1], [3, 1, 1], [1, 2, 1], [1, 1, 2], [5, 1, 1]];
        let cluster = required_cluster(self.def).unwrap_or([1; 3]);
        let extent = |size: [u32; 3], axis: usize| {
            cluster[axis].saturating_mul(if is_read[axis] { size[axis] } else { 1 })
        };
        sizes.map(|size| std::array::from_fn(|axis| extent(size, axis))).to_vec()
    }
}
