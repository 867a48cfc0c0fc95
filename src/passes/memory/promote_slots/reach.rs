//! Which bytes of a variable an access can touch, by the ranges of the numbers that its address adds up.

use std::ops::Range;
use std::sync::Arc;

use crate::Context;
use crate::analysis::{BaseUsage, Conversion, MemoryAccess, Order, Pointers, Ranges};
use crate::ir::{FuncBody, Node, Value};
use crate::isa::BasicOp;

pub(super) struct Reach<'a> {
    pub cx: &'a Context,
    pub body: &'a FuncBody,
    pub pointers: &'a Pointers,
    /// Needed only for an offset that is no constant.
    pub ranges: Option<&'a Ranges>,
    /// Without it no access counts as [undisturbed](Reach::undisturbed).
    pub schedule: Option<Schedule>,
    /// How many instructions an address is followed back through.
    pub steps: usize,
}

/// Which nodes can run before which.
pub(super) struct Schedule {
    order: Arc<Order>,
    /// The points of each outermost loop, in order.
    nests: Vec<Range<u32>>,
}

impl Schedule {
    pub fn new(body: &FuncBody, order: Arc<Order>) -> Self {
        let loops = body.nodes().filter(|node| node.as_loop().is_some());
        let mut nests: Vec<_> = loops.map(|node| order.nodes[node.handle()].clone()).collect();
        nests.dedup_by(|inner, outer| outer.contains(&inner.start));
        Self { order, nests }
    }

    /// The first point that can run after `node`: in a loop, all of that can.
    fn earliest_after(&self, node: Node) -> u32 {
        let point = self.order.point(node);
        let nest = self.nests.get(self.nests.partition_point(|nest| nest.end <= point));
        nest.map_or(point, |nest| nest.start.min(point))
    }
}

impl Reach<'_> {
    /// The bytes that `access` can touch, never an empty range; `None` unless proved to lie in `0..size_bytes`.
    pub fn bytes(&self, access: &MemoryAccess, size_bytes: u64) -> Option<Range<u32>> {
        let [least, most] = match access.pointer().offset().as_constant() {
            Some(offset) => [offset.into(); 2],
            None => self.offsets(access)?,
        };
        let end = u32::try_from(most + i128::from(access.size_bytes()?)).ok()?;
        (u64::from(end) <= size_bytes).then_some(u32::try_from(least).ok()?..end)
    }

    /// The accesses to a slot that cannot run after its address has escaped, nor after a store that may be anywhere in it.
    pub fn undisturbed<'u>(
        &self,
        usage: BaseUsage<'u>,
        size_bytes: u64,
    ) -> impl Iterator<Item = &'u MemoryAccess> {
        let is_wild = |access: &&MemoryAccess| access.writes() && self.bytes(access, size_bytes).is_none();
        let end = self.schedule.as_ref().map(|schedule| {
            let first_wild = usage.accesses().find(is_wild).map(MemoryAccess::node);
            let disturbers = first_wild.into_iter().chain(usage.escapes_at());
            (&schedule.order, disturbers.map(|node| schedule.earliest_after(node)).min().unwrap_or(u32::MAX))
        });
        usage.accesses().take_while(move |it| end.is_some_and(|(order, end)| order.point(it.node()) < end))
    }

    /// The least and the most. If both are small then no sum has wrapped, as far as an address can tell.
    fn offsets(&self, access: &MemoryAccess) -> Option<[i128; 2]> {
        let ranges = self.ranges?;
        let range = |value: Value| {
            let range = ranges.at(value, access.node())?.signed();
            Some([*range.start(), *range.end()].map(i128::from))
        };
        let (mut address, mut sum) = (access.address()?, [i128::from(access.displacement_bytes()); 2]);
        for _ in 0..self.steps {
            if let Some(offset) = self.pointers.of_value(address)?.offset().as_constant() {
                return Some(sum.map(|bound| bound + i128::from(offset)));
            }
            let node = self.body.at(address).maker()?;
            let added;
            (address, added) = match (node.expr(self.cx).map(|expr| expr.op()), node.inputs()) {
                (Some(BasicOp::Copy), &[from]) => (from, [0; 2]),
                (None, &[from]) if Conversion::of(self.cx, node).is_some() => (from, [0; 2]),
                (Some(BasicOp::Add), &[a, b]) if self.pointers.of_value(a).is_some() => (a, range(b)?),
                (Some(BasicOp::Add), &[a, b]) => (b, range(a)?),
                (Some(BasicOp::Mad | BasicOp::MadWide), &[a, b, from]) => {
                    let small =
                        |value| range(value).filter(|&[least, most]| least >= 0 && most <= u32::MAX.into());
                    let (a, b) = (small(a)?, small(b)?);
                    (from, [a[0] * b[0], a[1] * b[1]])
                }
                _ => return None,
            };
            sum = [sum[0] + added[0], sum[1] + added[1]];
        }
        None
    }
}
