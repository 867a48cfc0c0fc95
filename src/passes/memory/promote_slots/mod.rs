//! Scalar replacement of aggregates and promotion to registers (SROA, mem2reg): turns stack slots into SSA values.
//! Those are `.local` variables, the parts of nvcc's stack frame (`__local_depot`), and `.param` slots that no call
//! names.
//!
//! The bytes of a slot that does not escape are cut into aligned pieces that no access divides; a wider access
//! packs or unpacks them. Bytes stay in memory if a volatile access touches them, or one at a variable offset can.
//!
//! PTX has no bounds within a slot, so an address that escapes, or an offset without bounds, may reach all of it. Then
//! every store stays, and only loads go: those by a generic address, as in unoptimised code, that run before anything unknown
//! can have written.

mod cells;
mod reach;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::cells::Cells;
use self::reach::{Reach, Schedule};
use super::resize::{held_type, is_resizable, narrow, widen};
use crate::analysis::{Base, BaseUsage, MemoryAccess, Order, Pointer, Pointers, Ranges};
use crate::ir::{At, Builder, Editor, FuncBody, Node, Operand, Type, Value, Var};
use crate::isa::{BasicOp, ScalarType, StateSpace};
use crate::passes::{PassContext, PassOption};

const DEPTH: PassOption =
    PassOption::new("depth", 64, "A function whose accesses are on average nested deeper is left alone");
const STEPS: PassOption =
    PassOption::new("steps", 16, "How many instructions a variable address is followed back through");
pub(crate) const OPTIONS: &[PassOption] = &[DEPTH, STEPS];

/// Keeps in registers what a function keeps in slots of its own, and removes the slots that this empties.
pub(crate) fn promote_slots(func: &mut PassContext<'_>) {
    if slots(func.body()).next().is_none() {
        return;
    }
    let pointers = func.analysis::<Pointers>();
    let has_variable_offsets = |usage: BaseUsage<'_>| {
        matches!(usage.base(), Base::Slot(_)) && is_candidate(usage) && !usage.accesses().all(is_fixed)
    };
    let ranges = pointers.usages().any(has_variable_offsets).then(|| func.analysis::<Ranges>());
    let is_unoptimized =
        |usage: BaseUsage<'_>| matches!(usage.base(), Base::Slot(_)) && usage.accesses().any(is_generic_load);
    let has_order =
        pointers.usages().any(is_unoptimized) && !pointers.accesses().iter().any(MemoryAccess::is_absolute);
    let order = has_order.then(|| func.analysis::<Order>());
    let (body, mut plan) = (func.body(), Plan::default());
    let (cx, ranges, steps) = (func.cx(), ranges.as_deref(), func.option(STEPS));
    let reach = Reach {
        cx,
        body,
        pointers: &pointers,
        ranges,
        schedule: order.map(|order| Schedule::new(body, order)),
        steps,
    };
    for (slot, size_bytes) in slots(body) {
        if pointers.usage(Base::Slot(slot)).is_none_or(|usage| plan.add(&reach, usage, size_bytes)) {
            plan.emptied.insert(Base::Slot(slot));
        }
    }
    if is_too_deep(body, &plan.accesses, func.option(DEPTH)) {
        func.skip(func.def().error("its accesses are nested deeper than the option `depth` allows"));
    } else if !plan.accesses.is_empty() {
        func.edit(|e| {
            promote(e, &mut plan);
            remove_slots(e, &pointers, &plan.emptied);
        });
    }
}

fn is_fixed(access: &MemoryAccess) -> bool {
    access.pointer().offset().as_constant().is_some()
}

/// A compiler that optimises names the space of a load from its stack, and has a reason for each that it leaves.
fn is_generic_load(access: &MemoryAccess) -> bool {
    access.reads() && access.pointer().is_generic() && is_fixed(access)
}

fn is_candidate(usage: BaseUsage<'_>) -> bool {
    !usage.escapes() && (usage.accesses().len() == 0 || usage.accesses().any(is_fixed))
}

/// Each access may become a value of every `Select` and `Loop` around it, which would not be linear in a deep nest.
fn is_too_deep(body: &FuncBody, accesses: &[Promoted], most_mean_depth: usize) -> bool {
    let mut crossings = accesses.iter().flat_map(|access| body.at(access.node).ancestors());
    crossings.nth(most_mean_depth * (body.nodes.len() + 1_024)).is_some()
}

fn slots(body: &FuncBody) -> impl Iterator<Item = (Var, u64)> {
    let own = body.vars().filter(|(_, def)| matches!(def.ty().space, StateSpace::Local | StateSpace::Param));
    own.filter_map(|(var, def)| Some((var, def.ty().size_bytes()?)))
}

/// An aligned power of two of bytes in a slot.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
struct Span {
    slot: Var,
    offset: i64,
    bytes: u32,
}

impl Span {
    fn end(self) -> i64 {
        self.offset + i64::from(self.bytes)
    }

    fn halves(self) -> [Self; 2] {
        let bytes = self.bytes / 2;
        [Self { bytes, ..self }, Self { bytes, offset: self.offset + i64::from(bytes), ..self }]
    }
}

/// A load or a store whose values go through registers.
struct Promoted {
    node: Node,
    is_store: bool,
    /// It is a store that unknown code may read.
    stays: bool,
    ty: ScalarType,
    lanes: SmallVec<[(Span, Value); 1]>,
}

#[derive(Default)]
struct Plan {
    accesses: Vec<Promoted>,
    /// The offsets in each slot at which a lane starts or ends.
    cuts: FxHashMap<Var, BTreeSet<i64>>,
    emptied: FxHashSet<Base>,
}

impl Plan {
    /// Adds what can be promoted of a slot, and says whether that leaves it without a use.
    fn add(&mut self, reach: &Reach<'_>, usage: BaseUsage<'_>, size_bytes: u64) -> bool {
        let (&Reach { body, pointers, .. }, slot) = (reach, usage.base().var());
        let extent = |access| {
            let bytes = reach.bytes(access, size_bytes)?;
            Some((bytes.start, bytes.end, access))
        };
        let all =
            is_candidate(usage).then(|| usage.accesses().map(extent).collect::<Option<Vec<_>>>()).flatten();
        let is_exposed = all.is_none();
        let mut extents =
            all.unwrap_or_else(|| reach.undisturbed(usage, size_bytes).filter_map(extent).collect());
        extents.sort_by_key(|&(start, ..)| start);

        let promoted = |&(start, _, access): &(u32, u32, &MemoryAccess)| {
            let (node, is_store) = is_fixed(access).then(|| (access.node(), access.writes()))?;
            let data = pointers.data(body.at(node))?;
            let (ty, bytes) = (data.ty, data.lane_bytes());
            let lane = |(distance, value): (i64, Value)| {
                let span = Span { slot, offset: i64::from(start) + distance, bytes };
                (start % bytes == 0 && is_resizable(ty, body.at(value).ty())).then_some((span, value))
            };
            let lanes = data.values(body.at(node)).map(lane).collect::<Option<_>>()?;
            Some(Promoted { node, is_store, stays: is_store && is_exposed, ty, lanes })
        };
        // Overlapping accesses are promoted all together or not at all.
        let (mut is_emptied, mut rest) = (!is_exposed && !usage.is_observed(), &extents[..]);
        while let Some(&(_, mut group_end, _)) = rest.first() {
            let is_apart = |&(start, end, _): &(u32, u32, _)| {
                let reached = group_end;
                group_end = reached.max(end);
                start >= reached
            };
            let (group, later) = rest.split_at(rest.iter().position(is_apart).unwrap_or(rest.len()));
            rest = later;
            if is_exposed && !group.iter().any(|&(.., access)| is_generic_load(access)) {
                continue;
            }
            let Some(group) = group.iter().map(promoted).collect::<Option<Vec<_>>>() else {
                is_emptied = false;
                continue;
            };
            let spans = group.iter().flat_map(|access| &access.lanes).map(|(span, _)| span);
            self.cuts.entry(slot).or_default().extend(spans.flat_map(|span| [span.offset, span.end()]));
            self.accesses.extend(group);
        }
        is_emptied
    }
}

fn promote(e: &mut Editor<'_>, plan: &mut Plan) {
    let order = Order::of(e);
    plan.accesses.sort_unstable_by_key(|access| order.point(access.node));
    let mut pieces = Pieces { cuts: &plan.cuts, cells: Cells::new(e, &order), cell_of: FxHashMap::default() };
    let (stores, loads): (Vec<_>, Vec<_>) = plan.accesses.iter().partition(|access| access.is_store);
    for store in stores {
        for &(span, value) in &store.lanes {
            let held = narrow(&mut e.before(store.node), value, store.ty);
            pieces.write(e, store.node, span, held);
        }
    }
    for load in loads {
        for &(span, loaded) in &load.lanes {
            let (held, reg) = (pieces.read(e, load.node, span), e.at(loaded).ty());
            let value = widen(&mut e.before(load.node), held, load.ty, reg);
            e.replace(loaded, value);
        }
    }
    pieces.cells.finish(e);
    plan.accesses.iter().filter(|access| !access.stays).for_each(|access| e.remove(access.node));
}

/// Splits what is stored into the pieces that no access divides, and joins them for loads.
struct Pieces<'a> {
    cuts: &'a FxHashMap<Var, BTreeSet<i64>>,
    cells: Cells<'a>,
    cell_of: FxHashMap<Span, usize>,
}

impl Pieces<'_> {
    /// `None` for a span that some access divides.
    fn cell(&mut self, span: Span) -> Option<usize> {
        let is_whole = self.cuts[&span.slot].range(span.offset + 1..span.end()).next().is_none();
        is_whole.then(|| *self.cell_of.entry(span).or_insert_with(|| self.cells.add(held_type(span.bytes))))
    }

    fn write(&mut self, e: &mut Editor<'_>, store: Node, span: Span, value: Value) {
        if let Some(cell) = self.cell(span) {
            return self.cells.write(cell, store, value);
        }
        let mut b = e.before(store);
        let halves = match (b.body().at(value).as_bits(b.cx()), span.bytes) {
            (Some(bits), ..=8) => {
                let half_bits = 4 * span.bytes;
                let halves = [bits & ((1 << half_bits) - 1), bits >> half_bits];
                Ok(halves.map(|half| b.int(held_type(span.bytes / 2), half.cast_signed())))
            }
            (_, 2) => {
                b.value("shr.b16", Type::B16, [Operand::from(value), 8.into()]).map(|high| [value, high])
            }
            (_, bytes) => {
                let halves = Operand::vector([held_type(bytes / 2); 2].map(Operand::result));
                let unpack = b.inst(&format!("mov.b{}", 8 * bytes), [halves, value.into()]);
                unpack.map(|node| [0, 1].map(|half| b.body().at(node).outputs()[half]))
            }
        };
        for (span, half) in span.halves().into_iter().zip(halves.expect("every width unpacks")) {
            self.write(e, store, span, half);
        }
    }

    fn read(&mut self, e: &mut Editor<'_>, load: Node, span: Span) -> Value {
        if let Some(cell) = self.cell(span) {
            return self.cells.read(e, cell, load);
        }
        let [low, high] = span.halves().map(|half| self.read(e, load, half));
        let mut b = e.before(load);
        if span.bytes == 2 {
            let low = b.expr(BasicOp::And, ScalarType::B16, [Operand::from(low), 255.into()]);
            let high = b.expr(BasicOp::Shl, ScalarType::B16, [Operand::from(high), 8.into()]);
            return b.expr(BasicOp::Or, ScalarType::B16, [low, high]);
        }
        // The lanes of a vector have to be of one kind.
        let halves = [low, high].map(|half| mov(&mut b, span.bytes / 2, half.into()));
        mov(&mut b, span.bytes, Operand::vector(halves))
    }
}

fn mov(b: &mut Builder<'_>, bytes: u32, source: Operand) -> Value {
    b.value(&format!("mov.b{}", 8 * bytes), held_type(bytes), [source]).expect("every width copies and packs")
}

/// Removes the emptied slots with the arithmetic on their addresses.
fn remove_slots(e: &mut Editor<'_>, pointers: &Pointers, emptied: &FxHashSet<Base>) {
    let is_dangling =
        |value| pointers.of_value(value).and_then(Pointer::base).is_some_and(|it| emptied.contains(&it));
    for value in e.values.handles().filter(|&value| is_dangling(value)) {
        if let Some(arithmetic) = e.at(value).maker().filter(|node| node.is_movable(e.cx())).map(At::handle) {
            e.remove(arithmetic);
        }
        let undef = e.undef_like(value);
        e.replace(value, undef);
    }
    e.retain_vars(|var| !emptied.contains(&Base::Slot(var)));
}
