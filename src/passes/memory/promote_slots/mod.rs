//! Turns stack slots into SSA values: `.local` variables, the parts of a depot, and `.param` slots that no call names.
//!
//! A slot qualifies if it does not escape. Its bytes are cut into aligned pieces that no access divides; a wider access
//! packs or unpacks them. Bytes stay in memory if a volatile access touches them, or one at a variable offset can.

mod cells;
mod reach;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::cells::Cells;
use self::reach::Reach;
use super::resize::{held_type, is_resizable, narrow, widen};
use crate::Context;
use crate::analysis::{Base, BaseUsage, LaunchBounds, MemoryAccess, Order, Pointers};
use crate::ir::{Builder, Changed, FuncBody, FuncDef, Node, Operand, Position, Sweep, Type, Value, Var};
use crate::isa::{ScalarType, StateSpace};
use crate::passes::support::with_pointers;

/// Keeps in registers what a function keeps in slots of its own, and removes the slots that this empties.
pub(crate) fn promote_slots(cx: &Context, def: &mut FuncDef) -> Changed {
    let bounds = LaunchBounds::of(def);
    with_pointers(
        cx,
        def,
        |body| slots(body).next().is_some(),
        |body, pointers| promote(cx, body, pointers, &bounds),
    )
}

fn promote(cx: &Context, body: &mut FuncBody, pointers: &Pointers, bounds: &LaunchBounds) -> Changed {
    let (mut plan, reach) = (Plan::default(), Reach::new(cx, body, pointers, bounds));
    for (slot, size_bytes) in slots(body) {
        if pointers
            .usage(Base::Slot(slot))
            .is_none_or(|usage| plan.add(body, pointers, &reach, usage, size_bytes))
        {
            plan.emptied.push(slot);
        }
    }
    if plan.accesses.is_empty() || is_too_deep(body, &plan.accesses) {
        return Changed::No;
    }
    let mut sweep = Sweep::over(body);
    rewrite(cx, body, &mut plan, &mut sweep);
    remove_slots(cx, body, pointers, &plan.emptied, &mut sweep);
    sweep.apply(cx, body) | Changed::Yes
}

/// Each access may become a value of every `Select` and `Loop` around it, which would not be linear in a deep nest.
fn is_too_deep(body: &FuncBody, accesses: &[Promoted]) -> bool {
    const MOST_MEAN_DEPTH: usize = 64;
    let owners = |access: &Promoted| {
        std::iter::successors(body.at(access.node).parent(), |region| region.parent()?.parent())
    };
    let mut crossings = accesses.iter().flat_map(owners);
    crossings.nth(MOST_MEAN_DEPTH * (body.nodes.len() + 1_024)).is_some()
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
    fn halves(self) -> [Self; 2] {
        let bytes = self.bytes / 2;
        [Self { bytes, ..self }, Self { bytes, offset: self.offset + i64::from(bytes), ..self }]
    }
}

/// A load or a store that goes.
struct Promoted {
    node: Node,
    is_store: bool,
    ty: ScalarType,
    lanes: SmallVec<[(Span, Value); 1]>,
}

#[derive(Default)]
struct Plan {
    accesses: Vec<Promoted>,
    /// The offsets in each slot at which a lane starts or ends.
    cuts: FxHashMap<Var, BTreeSet<i64>>,
    emptied: Vec<Var>,
}

impl Plan {
    /// Adds what can be promoted of a slot, and says whether that leaves it without a use.
    fn add(
        &mut self,
        body: &FuncBody,
        pointers: &Pointers,
        reach: &Reach<'_>,
        usage: BaseUsage<'_>,
        size_bytes: u64,
    ) -> bool {
        let slot = usage.base().var();
        let is_fixed = |access: &MemoryAccess| access.pointer().offset().as_constant().is_some();
        if usage.escapes() || (usage.accesses().len() > 0 && !usage.accesses().any(is_fixed)) {
            return false;
        }
        let extent = |access| {
            let bytes = reach.bytes(access, size_bytes)?;
            Some((bytes.start, bytes.end, access))
        };
        let Some(mut extents) = usage.accesses().map(extent).collect::<Option<Vec<_>>>() else {
            return false;
        };
        extents.sort_by_key(|&(start, ..)| start);

        let promoted = |&(start, _, access): &(u32, u32, &MemoryAccess)| {
            let (node, is_store) = is_fixed(access).then(|| (access.node(), access.writes()))?;
            let data = pointers.data(body.at(node))?;
            let (ty, bytes) = (data.ty, data.lane_bytes());
            let lane = |(distance, value): (i64, Value)| {
                let span = Span { slot, offset: i64::from(start) + distance, bytes };
                (start % bytes == 0 && is_resizable(ty, body.at(value).ty())).then_some((span, value))
            };
            Some(Promoted {
                node,
                is_store,
                ty,
                lanes: data.values(body.at(node)).map(lane).collect::<Option<_>>()?,
            })
        };
        // Accesses that overlap go or stay together.
        let (mut is_emptied, mut rest) = (!usage.is_observed(), &extents[..]);
        while let Some(&(_, mut group_end, _)) = rest.first() {
            let is_apart = |&(start, end, _): &(u32, u32, _)| {
                let reached = group_end;
                group_end = reached.max(end);
                start >= reached
            };
            let (group, later) = rest.split_at(rest.iter().position(is_apart).unwrap_or(rest.len()));
            rest = later;
            let Some(group) = group.iter().map(promoted).collect::<Option<Vec<_>>>() else {
                is_emptied = false;
                continue;
            };
            let spans = group.iter().flat_map(|access| &access.lanes).map(|(span, _)| span);
            self.cuts
                .entry(slot)
                .or_default()
                .extend(spans.flat_map(|span| [span.offset, span.offset + i64::from(span.bytes)]));
            self.accesses.extend(group);
        }
        is_emptied
    }
}

fn rewrite(cx: &Context, body: &mut FuncBody, plan: &mut Plan, sweep: &mut Sweep) {
    let order = Order::of(body);
    plan.accesses.sort_unstable_by_key(|access| order.point(access.node));
    let cells = Cells::new(body, &order);
    let mut pieces = Pieces { cx, body, cuts: &plan.cuts, cells, cell_of: FxHashMap::default() };
    let (stores, loads): (Vec<_>, Vec<_>) = plan.accesses.iter().partition(|access| access.is_store);
    for store in stores {
        for &(span, value) in &store.lanes {
            let held =
                narrow(cx, &mut pieces.body.builder(cx, Position::Before(store.node)), value, store.ty);
            pieces.write(store.node, span, held);
        }
    }

    for load in loads {
        for &(span, loaded) in &load.lanes {
            let (held, reg) = (pieces.read(load.node, span), pieces.body.at(loaded).ty());
            let value = widen(&mut pieces.body.builder(cx, Position::Before(load.node)), held, load.ty, reg);
            sweep.replace(pieces.body, loaded, value);
        }
    }
    let Pieces { body, cells, .. } = pieces;
    cells.finish(body);
    plan.accesses.iter().for_each(|access| body.remove(access.node));
}

struct Pieces<'a> {
    cx: &'a Context,
    body: &'a mut FuncBody,
    cuts: &'a FxHashMap<Var, BTreeSet<i64>>,
    cells: Cells<'a>,
    cell_of: FxHashMap<Span, usize>,
}

impl Pieces<'_> {
    /// `None` for a span that some access divides.
    fn cell(&mut self, span: Span) -> Option<usize> {
        let is_whole = self.cuts[&span.slot]
            .range(span.offset + 1..span.offset + i64::from(span.bytes))
            .next()
            .is_none();
        is_whole.then(|| *self.cell_of.entry(span).or_insert_with(|| self.cells.add(held_type(span.bytes))))
    }

    fn write(&mut self, store: Node, span: Span, value: Value) {
        if let Some(cell) = self.cell(span) {
            return self.cells.write(cell, store, value);
        }
        let mut b = self.body.builder(self.cx, Position::Before(store));
        let halves = match (b.body().at(value).as_bits(self.cx), span.bytes) {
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
            self.write(store, span, half);
        }
    }

    fn read(&mut self, load: Node, span: Span) -> Value {
        if let Some(cell) = self.cell(span) {
            return self.cells.read(self.body, cell, load);
        }
        let [low, high] = span.halves().map(|half| self.read(load, half));
        let mut b = self.body.builder(self.cx, Position::Before(load));
        let packed = if span.bytes == 2 {
            let mut step = |opcode, a: Value, c: Operand| b.value(opcode, Type::B16, [a.into(), c]);
            step("and.b16", low, 255.into()).and_then(|low| {
                let high = step("shl.b16", high, 8.into())?;
                step("or.b16", low, high.into())
            })
        } else {
            let halves = [low, high].map(|half| untyped(&mut b, half, span.bytes / 2));
            b.value(&format!("mov.b{}", 8 * span.bytes), held_type(span.bytes), [Operand::vector(halves)])
        };
        packed.expect("every width packs")
    }
}

/// The lanes of a vector have to be of one kind.
fn untyped(b: &mut Builder<'_>, value: Value, bytes: u32) -> Value {
    b.value(&format!("mov.b{}", 8 * bytes), held_type(bytes), [value]).expect("any register can be copied")
}

/// Removes the emptied slots with the arithmetic on their addresses.
fn remove_slots(cx: &Context, body: &mut FuncBody, pointers: &Pointers, emptied: &[Var], sweep: &mut Sweep) {
    let is_emptied: FxHashSet<_> = emptied.iter().map(|&slot| Base::Slot(slot)).collect();
    let is_dangling = |value: Value| {
        pointers
            .of_value(value)
            .and_then(|pointer| pointer.base())
            .is_some_and(|base| is_emptied.contains(&base))
    };
    let arithmetic = body.nodes().filter(|node| {
        node.inst(cx).is_some_and(|def| def.effects().is_empty())
            && matches!(*node.outputs(), [output] if is_dangling(output))
    });
    arithmetic.map(|node| node.handle()).collect::<Vec<_>>().into_iter().for_each(|node| body.remove(node));

    for value in
        body.values.iter().map(|(value, _)| value).filter(|&value| is_dangling(value)).collect::<Vec<_>>()
    {
        let undef = body.undef(body.at(value).ty());
        sweep.replace(body, value, undef);
    }
    body.retain_vars(|var, _| !is_emptied.contains(&Base::Slot(var)));
}
