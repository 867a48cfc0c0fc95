//! What several analyses need of a body, found once: its integer operations, its phis, and which earlier branches the
//! test of a selector gives away.

mod operation;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub(crate) use operation::{Operation, Operator, Source};

use super::Order;
use super::dataflow::{Phis, Placeholders};
use crate::Context;
use crate::ir::{At, EntityMap, FuncBody, Node, Op, Origin, Region, Step, Test, Type, Value};

/// A selector that can have more numbers than this counts as having any.
const MOST_NUMBERS: usize = 32;
/// How far back the origin of one selector or one copy is followed.
const MOST_STEPS: usize = 32;
/// A selector is not traced to one arm of a larger switch, which would take quadratic time over all its tests.
const MOST_ARMS: usize = 64;

/// The numbers that a selector can have; `None` for any.
type Numbers = Option<SmallVec<[u32; 4]>>;

/// An arm of a `Select`; or a `Loop`, with 0 for its back edge and 1 for its exit.
pub(crate) type Edge = (Node, usize);

pub(super) struct BodyInfo<'a> {
    pub cx: &'a Context,
    pub body: &'a FuncBody,
    pub phis: Phis<'a>,
    pub placeholders: Placeholders,
    order: Order,
    operations: EntityMap<Node, Option<Operation>>,
    /// The regions whose end no thread gets to.
    never_ends: EntityMap<Region, bool>,
    numbers: FxHashMap<Value, Numbers>,
}

impl<'a> BodyInfo<'a> {
    pub fn of(cx: &'a Context, body: &'a FuncBody) -> Self {
        let mut info = Self {
            cx,
            body,
            phis: Phis::of(body),
            placeholders: Placeholders::of(cx, body),
            order: Order::of(body),
            operations: EntityMap::with_len(body.nodes.len()),
            never_ends: EntityMap::with_len(body.regions.len()),
            numbers: FxHashMap::default(),
        };
        let mut decoded = FxHashMap::default();
        for step in body.walk() {
            let (Step::EnterNode(node) | Step::LeaveNode(node)) = step else { continue };
            let at = body.at(node);
            match (step, at.op()) {
                (_, Op::Inst(inst)) => {
                    let decoded = decoded.entry(inst).or_insert_with(|| Operation::decode(cx, &cx[inst]));
                    info.operations[node] = decoded.map(|it| it.bind(at.inputs(), at.outputs()));
                }
                (Step::LeaveNode(_), _) | (_, Op::Exit(..) | Op::Goto(_)) => info.leave(at),
                _ => {}
            }
        }
        info
    }

    fn leave(&mut self, node: At<'a, Node>) {
        if let Some(region) = node.parent().filter(|_| self.arms_that_end(node.handle()).next().is_none()) {
            self.never_ends[region.handle()] = true;
        }
        for (index, &output) in node.outputs().iter().enumerate() {
            if self.body.at(output).ty() == Type::Selector {
                let all =
                    self.incoming(node.handle(), index).try_fold(SmallVec::new(), |mut all, (arm, given)| {
                        all.extend(self.numbers_given((node.handle(), arm), given)?);
                        all.sort_unstable();
                        all.dedup();
                        (all.len() <= MOST_NUMBERS).then_some(all)
                    });
                self.numbers.insert(output, all);
            }
        }
    }

    #[inline]
    pub fn operation(&self, node: Node) -> Option<&Operation> {
        self.operations[node].as_ref()
    }

    /// The operation that makes `value`.
    #[inline]
    pub fn maker(&self, value: Value) -> Option<&Operation> {
        self.operation(self.body.at(value).maker()?.handle())
    }

    /// The width of an integer, a predicate or a selector.
    #[inline]
    pub fn width(&self, value: Value) -> Option<u32> {
        let ty = self.body.at(value).ty().reg_type()?;
        (ty.lanes() == 1 && ty.bits() <= 64 && !ty.scalar().is_float()).then_some(ty.bits())
    }

    /// Whether `value` is made inside `node`.
    pub fn is_inside(&self, value: Value, node: Node) -> bool {
        self.order.is_inside(self.body.at(value), node)
    }

    /// The arms by which a thread can get past a `Select` or a `Loop`, each with the region that it ends.
    pub fn arms_that_end(&self, node: Node) -> impl Iterator<Item = (usize, At<'a, Region>)> {
        let at = self.body.at(node);
        let arms = (usize::from(at.as_loop().is_some())..).zip(at.regions());
        arms.filter(|(_, region)| !self.never_ends[region.handle()])
    }

    /// The operands of the phi at `index` of a `Select` or a `Loop`, by arm, without placeholders.
    pub fn incoming(&self, node: Node, index: usize) -> impl Iterator<Item = (usize, Value)> {
        let all = self.arms_that_end(node).map(move |(arm, region)| (arm, region.yield_for(index)));
        all.filter(|(_, it)| !self.placeholders.contains(self.body.at(it.value), it.after))
            .map(|(arm, it)| (arm, it.value))
    }

    /// The `Select` or `Loop` that `value` is an output of, and its index there.
    pub fn phi_of(&self, value: Value) -> Option<(Node, usize)> {
        let node = self.body.at(value).maker().filter(|node| node.test().is_some())?;
        Some((node.handle(), self.phis.index(value)))
    }

    /// The value that `value` is a copy of, through `mov`s and `Select`s, for a thread that took these edges.
    pub fn original(&self, mut value: Value, edges: &[Edge]) -> Value {
        for _ in 0..MOST_STEPS {
            let source = match (self.maker(value), self.phi_of(value)) {
                (Some(operation), _) => operation.copied(),
                (_, Some((node, index))) if matches!(self.body.at(node).op(), Op::Select(_)) => {
                    let taken = edges.iter().find(|edge| edge.0 == node).map(|edge| edge.1);
                    let mut given =
                        self.incoming(node, index).filter(|(arm, _)| taken.is_none_or(|it| it == *arm));
                    given
                        .next()
                        .map(|(_, first)| first)
                        .filter(|&first| given.all(|(_, other)| other == first))
                }
                _ => None,
            };
            let is_same = |source: &Value| {
                self.width(*source) == self.width(value) && self.body.at(*source).origin() != Origin::Undef
            };
            let Some(source) = source.filter(is_same) else { break };
            value = source;
        }
        value
    }

    /// The predicate that an edge tests, and what it is for a thread that takes the edge.
    pub fn predicate_of(&self, (node, arm): Edge) -> Option<(Value, bool)> {
        let at = self.body.at(node);
        match at.test()? {
            Test::If => Some((at.condition(), arm == 0)),
            Test::IfNot => Some((at.condition(), arm != 0)),
            _ => None,
        }
    }

    /// `edge`, and then edges that a thread took before it, as the selector that it tests gives away.
    pub fn edges_implied_by(&self, edge: Edge) -> SmallVec<[Edge; 4]> {
        let mut edges: SmallVec<[Edge; 4]> = smallvec![edge];
        let (mut next, mut steps_left) = (0, MOST_STEPS);
        while let Some(&(node, arm)) = edges.get(next) {
            next += 1;
            let at = self.body.at(node);
            let Some(test @ Test::InRange(_)) = at.test() else { continue };
            let fits = |number: &u32| test.arm_for(u64::from(*number)) == Some(arm);
            let mut selector = at.condition();
            while let Some((merge, index)) = self.phi_of(selector)
                && steps_left > 0
                && self.body.at(merge).regions().len() <= MOST_ARMS
            {
                steps_left -= 1;
                let all = self.arms_that_end(merge).map(|(arm, region)| (arm, region.yield_for(index).value));
                let mut possible = all.filter(|&(arm, given)| {
                    self.numbers_given((merge, arm), given).is_none_or(|numbers| numbers.iter().any(fits))
                });
                let (Some((taken, given)), None) = (possible.next(), possible.next()) else { break };
                if !edges.contains(&(merge, taken)) {
                    edges.push((merge, taken));
                }
                selector = given;
            }
        }
        edges
    }

    /// The numbers that `selector` can have at the end of `edge`.
    fn numbers_given(&self, (node, arm): Edge, selector: Value) -> Numbers {
        let mut numbers = match self.body.at(selector).as_literal(self.cx) {
            Some(number) => smallvec![number as u32],
            None => self.numbers.get(&selector)?.clone()?,
        };
        let at = self.body.at(node);
        if let Some(branch) = at.branch().filter(|_| at.condition() == selector) {
            numbers.retain(|number| branch.test.arm_for(u64::from(*number)) == Some(arm));
        }
        Some(numbers)
    }
}
