//! Live variables: which values are still to be read at each node, on the paths that threads can really take.

use crate::Context;
use crate::context::Sealed;
use crate::flow::{self, Cfg, Copies};
use crate::ir::{EntityMap, FuncBody, Node, Value};

/// Where the values of a function are live: made, and still to be read by an instruction or a test.
///
/// Constants and undefined values never are. The place of a `Select` or a `Loop` is that of its test. Nothing is live at
/// a node that no thread reaches, nor at the test of a selector, which becomes no code.
///
/// ```
/// let text = ".version 8.0 .target sm_80
///     .func (.reg .b32 y) f(.reg .b32 a, .reg .b32 b) { not.b32 y, a; add.s32 y, y, b; }";
/// let module = ptxt::Module::lower_from_ptx(Default::default(), text)?;
/// let body = module.funcs().find_map(|(_, def)| def.body()).unwrap();
/// let liveness = ptxt::analysis::Liveness::of(module.cx(), body);
///
/// let (&[a, b], Some(not)) = (body.at(body.root()).inputs(), body.nodes().next()) else { unreachable!() };
/// assert!(liveness.is_live_before(a, not.handle()) && !liveness.is_live_after(a, not.handle()));
/// assert!(liveness.is_live_after(b, not.handle()));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Liveness {
    owner: crate::context::Owner,
    /// Of each value, the half-open ranges of points at which it needs a register.
    ranges: Vec<flow::Ranges>,
    /// Each node with the point at which it reads, in the order of the code.
    pub(super) reads: Vec<(Node, u32)>,
    read_points: EntityMap<Node, Option<u32>>,
}

impl Liveness {
    /// Analyses a function in either form. The time is the sum, over its values, of the blocks that each is live in;
    /// a loop or a chain of `if`s that does not write the value counts as one.
    pub fn of(cx: &Context, body: &FuncBody) -> Self {
        let cfg = Cfg::of(cx, body, Copies::Kept);
        let blocks = cfg.reachable(&[]);
        let mut found = flow::Liveness::new(cx, body, &cfg, &blocks);
        let reads = blocks.iter().flat_map(|&block| found.reads(&cfg, block));
        let reads: Vec<_> = reads.filter(|&(node, _)| body.at(node).mark().is_none()).collect();
        let mut read_points = EntityMap::with_len(body.nodes.len());
        reads.iter().for_each(|&(node, point)| read_points[node] = Some(point));
        found.ranges.truncate(body.values.len());
        Self { ranges: found.ranges, reads, read_points, owner: body.values.owner() }
    }

    /// Whether `node` or something after it may read `value`.
    pub fn is_live_before(&self, value: Value, node: Node) -> bool {
        // An accumulator is read two points before the other operands.
        self.read_points[node].is_some_and(|point| self.is_live_at(value, point - 2))
    }

    /// Whether something after `node` may read `value`, or `node` makes it.
    pub fn is_live_after(&self, value: Value, node: Node) -> bool {
        self.read_points[node].is_some_and(|point| self.is_live_at(value, point + 1))
    }

    pub(super) fn values(&self) -> impl Iterator<Item = Value> + Clone + use<> {
        let owner = self.owner;
        (0..self.ranges.len()).map(move |index| Value::new(owner, index))
    }

    pub(super) fn ranges(&self, value: Value) -> &[(u32, u32)] {
        self.ranges.get(value.index()).map_or(&[], |ranges| ranges)
    }

    pub(super) fn is_live_at(&self, value: Value, point: u32) -> bool {
        let ranges = self.ranges(value);
        ranges.get(ranges.partition_point(|&(_, end)| end <= point)).is_some_and(|&(start, _)| start <= point)
    }
}
