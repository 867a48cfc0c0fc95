//! Gives each access its pattern: the form of its address, for the lanes that get to it.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::cases::Cases;
use super::form::Form;
use super::rows::reaches_into_row;
use super::solve::{Fact, Forms};
use super::tables::{MOST_ENTRIES, Table, Tables};
use super::{
    AccessPattern, AccessPatterns, Addresses, BASE_ALIGN_BYTES, Cost, Measure, Threads, WarpPattern,
};
use crate::analysis::dataflow::Facts;
use crate::analysis::info::{BodyInfo, Operator::Basic, Source};
use crate::analysis::{IntRange, LaunchBounds, MemoryAccess, Offset, Pointers, Ranges, Uniformity};
use crate::context::EntityMap;
use crate::ir::{At, Node, Operand, Step, Value};
use crate::isa::BasicOp::Copy;
use crate::isa::{Semantics, SpecialReg, StateSpace};

impl AccessPatterns {
    /// `bounds` knows the block, or that its rows are whole warps.
    pub(in crate::analysis) fn with_info(
        info: &BodyInfo<'_>,
        ranges: &Ranges,
        uniformity: &Uniformity,
        pointers: &Pointers,
        bounds: &LaunchBounds,
    ) -> Self {
        let block =
            bounds.block().filter(|_| bounds.most_threads() <= LaunchBounds::default().most_threads());
        let threads = Threads { shape: block.unwrap_or([32, 1, 1]), is_whole_block: block.is_some() };
        let mut forms = Forms {
            info,
            ranges,
            uniformity,
            pointers,
            threads,
            tables: Tables::new(threads.count()),
            spare_cases: MOST_ENTRIES / 4 / threads.count().max(32),
            is_needed: EntityMap::new(),
            meanings: FxHashMap::default(),
        };
        let addresses =
            pointers.accesses().iter().filter(|it| measure(it).is_some()).filter_map(MemoryAccess::address);
        let branches = info.body.nodes().filter(|node| node.test().is_some()).map(At::handle);
        let guards = branches.filter(|&node| !uniformity.of_branch(node).in_warp() || threads.is_whole_block);
        let facts =
            forms.solve(addresses.chain(guards.filter_map(|node| Some(info.predicate_of((node, 0))?.0))));
        let (indices, known, result) = Default::default();
        let mut collector = Collector { forms, facts, indices, known, result };
        collector.collect();
        collector.result
    }
}

fn measure(access: &MemoryAccess) -> Option<Measure> {
    match access.pointer().space()? {
        StateSpace::Global => Some(Measure::Sectors),
        StateSpace::Shared => Some(Measure::BankWays),
        _ => None,
    }
}

/// All that a [`WarpPattern`] is made from: the measure, the size in bytes, the address and the lanes that run.
type PatternKey = (Measure, u32, Cases, Arc<[u32]>);

fn pattern_of(forms: &Forms<'_>, &(measure, size_bytes, ref address, ref lanes): &PatternKey) -> WarpPattern {
    let addresses = |form: &Form| {
        let tables = [form.offsets, form.scaled.map_or(Table::ZERO, |it| it.1)];
        Addresses { shared: form.shared, tables: tables.map(|it| forms.tables.get(it).clone()) }
    };
    let (threads, cases) = (forms.threads, address.forms().iter().map(addresses).collect_vec());
    let factor = address.forms().iter().map(|form| form.scaled.map(|it| it.0)).all_equal_value().ok();
    let strides = [0, 1].map(|index| {
        let mut strides = cases.iter().map(|case| threads.strides(&case.tables[index]));
        factor.and(strides.all_equal_value().ok()?)
    });
    let (factor, lanes, worst) = (factor.flatten(), lanes.clone(), Cost::default());
    let pattern = WarpPattern { measure, size_bytes, threads, cases, strides, factor, lanes, worst };
    let costs = pattern.lanes.iter().enumerate().map(|(warp, &lanes)| pattern.measure_lanes(warp, lanes));
    let waste = |cost: &Cost| (cost.most.saturating_sub(cost.ideal), cost.most);
    WarpPattern { worst: costs.max_by_key(waste).unwrap_or_default(), ..pattern }
}

struct Collector<'a> {
    forms: Forms<'a>,
    facts: Facts<Fact>,
    /// The first copy of `%tid` along each axis.
    indices: Vec<(u8, Value)>,
    known: FxHashMap<PatternKey, Arc<WarpPattern>>,
    result: AccessPatterns,
}

impl Collector<'_> {
    fn collect(&mut self) {
        let Forms { info, pointers, threads, .. } = self.forms;
        let mut open: Vec<Arc<[u32]>> = vec![vec![u32::MAX; threads.count().div_ceil(32)].into()];
        open[0] = keep_lanes(&open[0], |thread| thread < threads.count());
        for step in info.body.walk() {
            let lanes = open.last().expect("the whole block stays open");
            match step {
                Step::EnterRegion(region) => {
                    let select = info.body.at(region).parent().and_then(At::as_select);
                    let guard = select.and_then(|select| {
                        let (predicate, when_true, _) = select.as_if()?;
                        let form =
                            self.forms.read(predicate, select.node().handle(), &self.facts).ok()?.only()?;
                        form.is_exact().then_some((form, when_true.handle() == region))
                    });
                    open.push(guard.map_or(lanes.clone(), |(form, holds)| {
                        keep_lanes(lanes, |thread| {
                            (form.number(&self.forms.tables, thread) & 1 == 1) == holds
                        })
                    }));
                }
                Step::LeaveRegion(_) => _ = open.pop(),
                Step::EnterNode(node) => {
                    if let Some(operation) = info.operation(node).filter(|it| it.operator == Basic(Copy))
                        && let (Some(Source::Special(SpecialReg::Tid, axis)), Some(copy)) =
                            (operation.sources[0], operation.results[0])
                        && self.indices.iter().all(|known| known.0 != axis)
                    {
                        self.indices.push((axis, copy));
                    }
                    let start = self.result.accesses.len();
                    pointers.accesses_of(node).iter().for_each(|access| _ = self.add(access, lanes));
                    if start < self.result.accesses.len() {
                        self.result.by_node.insert(node, start..self.result.accesses.len());
                    }
                }
                Step::LeaveNode(_) => {}
            }
        }
    }

    fn add(&mut self, access: &MemoryAccess, lanes: &Arc<[u32]>) -> Option<()> {
        let (info, node, measure) = (self.forms.info, access.node(), measure(access)?);
        let (size_bytes, lane_count) = extent(info, access, info.body.at(node))?;
        let pattern = self.forms.read(access.address()?, node, &self.facts).map(|cases| {
            let displacement = Offset::exactly(access.displacement_bytes());
            let displaced = |&form: &Form| Form {
                shared: form.shared.plus(displacement).within(BASE_ALIGN_BYTES.ilog2()),
                ..form
            };
            let cases = Cases::of(cases.forms().iter().map(displaced)).expect("there are as many as before");
            let key = (measure, size_bytes, cases, self.lanes_at(node, lanes, lane_count));
            self.known.entry(key).or_insert_with_key(|key| Arc::new(pattern_of(&self.forms, key))).clone()
        });
        let reaches_into_row = pattern.as_ref().is_ok_and(|pattern| reaches_into_row(info, access, pattern));
        let found = AccessPattern { access: *access, measure, size_bytes, pattern, reaches_into_row };
        self.result.accesses.push(found);
        Some(())
    }

    /// Those of `lanes` that are among the first `lane_count`, and whose index is in its range at `node`.
    fn lanes_at(&self, node: Node, lanes: &Arc<[u32]>, lane_count: usize) -> Arc<[u32]> {
        let Forms { ranges, threads, .. } = self.forms;
        let mut lanes = if lane_count < 32 {
            keep_lanes(lanes, |thread| thread % 32 < lane_count)
        } else {
            lanes.clone()
        };
        for &(axis, index) in self.indices.iter().filter(|(axis, _)| *axis < 3) {
            let narrowed = ranges.at(index, node).filter(|range| Some(*range) != ranges.of_value(index));
            let is_of_tables =
                |range: &IntRange| threads.is_whole_block || (axis == 0 && *range.unsigned().end() < 32);
            if let Some(range) = narrowed.filter(is_of_tables) {
                lanes = keep_lanes(&lanes, |thread| {
                    range.contains(threads.index(thread)[usize::from(axis)].into())
                });
            }
        }
        lanes
    }
}

fn keep_lanes(lanes: &[u32], keeps: impl Fn(usize) -> bool) -> Arc<[u32]> {
    let is_kept = |warp: usize, lane: usize| lanes[warp] >> lane & 1 != 0 && keeps(warp * 32 + lane);
    let kept = |warp| (0..32).filter(|&lane| is_kept(warp, lane)).map(|lane| 1 << lane).sum();
    (0..lanes.len()).map(kept).collect()
}

/// How many bytes each lane touches, and how many lanes give an address.
fn extent(info: &BodyInfo<'_>, access: &MemoryAccess, node: At<'_, Node>) -> Option<(u32, usize)> {
    let (cx, size_bytes) = (info.cx, access.width_bytes(info.cx, info.body)?);
    // A `src-size` may cut the read short. Unless it is 0, that is still in the sector that all of it would be in.
    let is_empty = |size: &Operand| {
        size.value()
            .map(|it| info.body.at(it))
            .is_some_and(|it| it.ty().scalar_bits() == Some(32) && it.as_bits(cx) == Some(0))
    };
    let lane_count = match node.semantics(cx)? {
        Semantics::Matrix(op) => op.address_lanes() as usize,
        Semantics::Copy(_) if access.reads() && node.operands(cx).get(3).is_some_and(is_empty) => {
            return None;
        }
        _ => 32,
    };
    (size_bytes.is_power_of_two() && size_bytes <= 32).then_some((size_bytes, lane_count))
}
