//! Decides which variables share a register, and so which copies have to be made.
//!
//! Two classes of variables merge if their live ranges do not overlap. What cannot be copied merges first, then the
//! variables that were one register in the source, then the two ends of each other copy. Smaller classes move into
//! larger ones, so merging takes O(n log² n) for n ranges.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::liveness::{Liveness, Ranges};
use super::loops::find;
use super::{BlockEnd, Cfg, InFlight, Variable};
use crate::context::{EntityMap, Sealed};
use crate::groups::Groups;
use crate::ir::hints::Reg;
use crate::ir::{At, FuncBody, FuncDef, Node, Origin, Type, Value};
use crate::{Context, Diagnostic, DiagnosticKind};

/// A set of variables that share a register.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class(pub u32);

/// A copy that takes an instruction.
#[derive(Copy, Clone, Debug)]
pub(crate) struct Move {
    pub to: Class,
    pub from: Value,
}

#[derive(Copy, Clone)]
pub(crate) struct ClassInfo {
    pub ty: Type,
    /// The source register that it may keep; no other class has the same.
    pub reg: Option<Reg>,
    /// The index among the function's `.reg` parameters and then results, if it is one of those.
    pub header_index: Option<usize>,
}

pub(crate) struct Registers {
    classes: Vec<u32>,
    infos: Vec<ClassInfo>,
    moves_at_end: Groups<Move>,
}

impl Registers {
    /// Fails if the carry or a value in flight would have to be copied, or a pass has made a reader of the latter.
    pub fn assign(cx: &Context, def: &FuncDef, body: &FuncBody, cfg: &Cfg<'_>) -> Result<Self, Diagnostic> {
        let blocks = cfg.reachable(&[]);
        let Liveness { ranges, copies: end_copies, extents } = Liveness::new(cx, body, cfg, &blocks);
        let nodes = blocks.iter().flat_map(|&block| cfg.nodes(block)).copied();
        let mut copies: Vec<_> =
            nodes.flat_map(|node| Variable::copies_before(cx, body, body.at(node))).collect();
        if blocks.iter().any(|&block| cfg.blocks[block as usize].end == BlockEnd::Return) {
            copies.extend(Variable::result_copies(body, body.at(body.root()).outputs()));
        }
        copies.extend(end_copies.iter().rev().map(|&(_, to, from)| (Variable::from(to), from)));

        let mut merger = Merger::new(def, body, ranges);
        merger.merge_carries(body, &copies)?;
        copies.retain(|&(_, from)| matches!(body.at(from).origin(), Origin::Input(_) | Origin::Output(_)));
        merger.merge_in_flight(cx, body, &copies)?;
        merger.merge_by_source_register(body);
        copies.iter().for_each(|&(to, from)| _ = merger.merge(to, from.into()));

        let classes: Vec<_> =
            (0..merger.parents.len() as u32).map(|variable| find(&mut merger.parents, variable)).collect();
        let infos = std::mem::take(&mut merger.infos);
        let mut registers = Self { classes, infos, moves_at_end: Groups::new(0, [].into_iter()) };
        let moves = end_copies.iter().filter_map(|&(block, to, from)| {
            Some((block as usize, registers.needed_move(body, to.into(), from)?))
        });
        let mut moves: Vec<_> = moves.collect();
        registers.moves_at_end = Groups::new(cfg.blocks.len(), moves.iter().copied());
        let is_live_into = |class: Class, block: u32| merger.is_live(class.0, extents[block as usize].0);
        let homes = registers.branches_that_take_moves(body, cfg, &blocks, is_live_into);
        moves.iter_mut().for_each(|(block, _)| *block = homes.get(block).copied().unwrap_or(*block));
        registers.moves_at_end = Groups::new(cfg.blocks.len(), moves.into_iter());
        Ok(registers)
    }

    /// The blocks of nothing but moves that can be made before the branch that leads there, each with the branch's block.
    /// That saves a jump, and leaves a loop with the one back edge that ptxas expects.
    fn branches_that_take_moves(
        &self,
        body: &FuncBody,
        cfg: &Cfg<'_>,
        blocks: &[u32],
        is_live_into: impl Fn(Class, u32) -> bool,
    ) -> FxHashMap<usize, usize> {
        let entry_counts = cfg.entry_counts(blocks);
        let is_glue = |block: u32| entry_counts[block as usize] == 1 && cfg.nodes(block).is_empty();
        // A threaded jump may pass blocks whose copies take no instruction.
        let first_with_moves = |mut block: u32| {
            while is_glue(block) && self.moves_at_end(block).is_empty() {
                let BlockEnd::Jump(next) = cfg.blocks[block as usize].end else { return None };
                block = next;
            }
            is_glue(block).then_some(block)
        };
        let taker = |&block: &u32| {
            let (node, [first, second]) = cfg.two_way_branch(block)?;
            let tested = self.class(body.at(node).condition());
            let arm = [(first, second), (second, first)].into_iter().find_map(|(arm, other)| {
                let is_harmless = |one: &Move| one.to != tested && !is_live_into(one.to, other);
                first_with_moves(arm).filter(|&arm| self.moves_at_end(arm).iter().all(is_harmless))
            })?;
            Some((arm as usize, block as usize))
        };
        blocks.iter().filter_map(taker).collect()
    }

    pub fn class_count(&self) -> usize {
        self.classes.len()
    }

    pub fn class(&self, variable: impl Into<Variable>) -> Class {
        Class(self.classes[variable.into().0 as usize])
    }

    pub fn info(&self, class: Class) -> ClassInfo {
        self.infos[class.0 as usize]
    }

    /// The parallel moves after a block's nodes.
    pub fn moves_at_end(&self, block: u32) -> &[Move] {
        &self.moves_at_end[block as usize]
    }

    /// `None` if the copy takes no instruction.
    pub fn needed_move(&self, body: &FuncBody, to: Variable, from: Value) -> Option<Move> {
        let to = self.class(to);
        (body.at(from).origin() != Origin::Undef && to != self.class(from)).then_some(Move { to, from })
    }
}

struct Merger {
    parents: Vec<u32>,
    infos: Vec<ClassInfo>,
    /// The ranges of each class that is still one variable.
    ranges: Vec<Ranges>,
    /// The ranges of each other class, from start to end.
    merged: FxHashMap<u32, BTreeMap<u32, u32>>,
}

impl Merger {
    fn new(def: &FuncDef, body: &FuncBody, ranges: Vec<Ranges>) -> Self {
        let info = |ty, header_index| ClassInfo { ty, reg: None, header_index };
        let mut infos: Vec<_> = body.values.iter().map(|(_, value)| info(value.ty, None)).collect();
        let params = body.at(body.root()).inputs();
        params.iter().enumerate().for_each(|(index, param)| infos[param.index()].header_index = Some(index));
        infos.extend(def.reg_results().enumerate().map(|(index, ty)| info(ty, Some(params.len() + index))));
        Self { parents: (0..infos.len() as u32).collect(), infos, ranges, merged: FxHashMap::default() }
    }

    fn merge_carries(&mut self, body: &FuncBody, copies: &[(Variable, Value)]) -> Result<(), Diagnostic> {
        let is_carry = |value: Value| body.at(value).ty() == Type::Carry;
        let is_constant = |value: Value| matches!(body.at(value).origin(), Origin::Const(_));
        if let Some(&(_, from)) = copies.iter().find(|&&(_, from)| is_carry(from) && is_constant(from)) {
            return Err(unliftable(body, from, "the carry cannot be a constant"));
        }
        let mut carries = body.values.handles().filter(|&value| is_carry(value));
        let Some(first) = carries.next() else { return Ok(()) };
        let Some(second) = carries.find(|&carry| !self.merge(first.into(), carry.into())) else {
            return Ok(());
        };
        Err(unliftable(body, second, "two carries are live at once, and there is only one flag"))
    }

    fn merge_in_flight(
        &mut self,
        cx: &Context,
        body: &FuncBody,
        copies: &[(Variable, Value)],
    ) -> Result<(), Diagnostic> {
        let in_flight = InFlight::of(cx, body);
        // What a phi gives may be pending only on a path that no thread takes.
        let is_certain = |value: Value| body.at(value).maker().is_some_and(|it| it.inst(cx).is_some());
        let is_new = |&(reader, value): &(At<'_, Node>, Value)| reader.span().is_none() && is_certain(value);
        if let Some((reader, _)) = in_flight.early_reads(cx, body).find(is_new) {
            let error = reader.error("it reads a result of a `wgmma` before its wait");
            return Err(error.with_help("read what the wait gives back for it"));
        }
        for &(to, from) in copies.iter().filter(|&&(_, from)| in_flight.contains(from)) {
            if !self.merge(to, from.into()) {
                return Err(unliftable(
                    body,
                    from,
                    "a register in flight would have to be copied before its wait",
                ));
            }
        }
        let pinned = copies.iter().filter(|&&(_, from)| in_flight.is_pinned(from));
        pinned.for_each(|&(to, from)| _ = self.merge(to, from.into()));
        Ok(())
    }

    /// The first variable to claim a register keeps it, and the others join it if they can. The header claims first.
    fn merge_by_source_register(&mut self, body: &FuncBody) {
        let results =
            (0..).map(|index| Variable::result(body, index)).zip(body.hints.result_regs.iter().copied());
        let with_reg = |value: Value| Some((Variable::from(value), body.values[value].reg?));
        let params = body.at(body.root()).inputs().iter().filter_map(|&param| with_reg(param));
        // An undefined value has no range, and a value that a pass removed has none either: neither may claim a name.
        let is_live = |&value: &Value| {
            !self.ranges[value.index()].is_empty()
                || self.parents[value.index()] as usize != value.index()
                || self.merged.contains_key(&(value.index() as u32))
        };
        let live: Vec<_> = body.values.handles().filter(is_live).filter_map(with_reg).collect();
        let is_undef = |&value: &Value| body.at(value).origin() == Origin::Undef;
        let undefined = body.values.handles().filter(is_undef).filter_map(with_reg);
        let mut owners = EntityMap::<Reg, Option<Variable>>::with_len(body.hints.regs.len());
        for (variable, reg) in results.chain(params).chain(live).chain(undefined) {
            let class = find(&mut self.parents, variable.0) as usize;
            match owners[reg] {
                _ if self.infos[class].reg.is_some() => {}
                Some(owner) => _ = self.merge(owner, variable),
                None => (owners[reg], self.infos[class].reg) = (Some(variable), Some(reg)),
            }
        }
    }

    fn is_live(&self, class: u32, point: u32) -> bool {
        let own = &self.ranges[class as usize];
        let merged = self.merged.get(&class).and_then(|ranges| Some(*ranges.range(..=point).next_back()?.1));
        let alone = own[..own.partition_point(|&(start, _)| start <= point)].last().map(|&(_, end)| end);
        merged.or(alone).is_some_and(|end| point < end)
    }

    /// Whether the two are now in one class.
    fn merge(&mut self, a: Variable, b: Variable) -> bool {
        let (a, b) = (find(&mut self.parents, a.0), find(&mut self.parents, b.0));
        let (first, second) = (self.infos[a as usize], self.infos[b as usize]);
        if a == b || first.ty != second.ty || (first.header_index.is_some() && second.header_index.is_some())
        {
            return a == b;
        }
        let size =
            |class: u32| self.merged.get(&class).map_or(self.ranges[class as usize].len(), BTreeMap::len);
        let (large, small) = if size(a) >= size(b) { (a, b) } else { (b, a) };
        if size(small) != 0 && !self.move_ranges(small, large) {
            return false;
        }
        self.parents[small as usize] = large;
        let header_index = first.header_index.or(second.header_index);
        self.infos[large as usize] = ClassInfo { ty: first.ty, reg: first.reg.or(second.reg), header_index };
        true
    }

    /// Moves the ranges of `small` to `large`, unless any overlap.
    fn move_ranges(&mut self, small: u32, large: u32) -> bool {
        let own = std::mem::take(&mut self.ranges[large as usize]);
        let mut target = self.merged.remove(&large).unwrap_or_else(|| own.into_iter().collect());
        let listed = self.merged.get(&small).into_iter().flatten().map(|(&start, &end)| (start, end));
        let moving = listed.chain(self.ranges[small as usize].iter().copied());
        let is_apart = moving.clone().all(|(start, end)| {
            target.range(..end).next_back().is_none_or(|(_, &other_end)| other_end <= start)
        });
        if is_apart {
            target.extend(moving);
            self.merged.remove(&small);
            self.ranges[small as usize] = Ranges::new();
        }
        self.merged.insert(large, target);
        is_apart
    }
}

fn unliftable(body: &FuncBody, value: Value, message: &str) -> Diagnostic {
    let diagnostic = Diagnostic::error(DiagnosticKind::Ir, message);
    body.at(value).maker().into_iter().fold(diagnostic, Diagnostic::at_node)
}
