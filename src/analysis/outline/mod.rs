//! What several analyses need of a body, found once: its integer operations, its order, and which ways its
//! selectors stand for.

mod operation;
mod placeholders;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub(crate) use operation::{Logic, Operation, Operator, Part, Source};

use super::Order;
use crate::Context;
use crate::context::EntityMap;
use crate::flow::{Cfg, Copies};
use crate::ir::{At, FuncBody, Node, Op, Origin, Region, Step, Test, Type, Value};

/// A selector that can have more numbers than this counts as having any.
const MOST_NUMBERS: usize = 32;
/// How far back the origin of one selector or one copy is followed.
const MOST_STEPS: usize = 32;
/// A selector is not traced to one arm of a larger switch, which would take quadratic time over all its tests.
const MOST_ARMS: usize = 64;
const MOST_LAPS: u32 = 24;

/// The numbers that a selector can have; `None` for any.
type Numbers = Option<SmallVec<[u32; 4]>>;

/// An arm of a `Select`; or a `Loop`, with 0 for repeating and 1 for ending.
pub(crate) type Way = (Node, usize);

/// Which time round a nest of loops a walk by [`Outline::sweep`] is on.
#[derive(Copy, Clone)]
pub(crate) struct Lap {
    /// The outermost loop around it.
    pub nest: Option<Node>,
    count: u32,
}

impl Lap {
    pub fn is_first(self) -> bool {
        self.count == 0
    }

    /// Whether the nest will not be walked again, so that nothing may be assumed of what its loops carry.
    pub fn is_last(self) -> bool {
        self.count == MOST_LAPS
    }
}

pub(crate) struct Outline<'a> {
    pub cx: &'a Context,
    pub body: &'a FuncBody,
    /// The walk of the body.
    pub steps: Vec<Step>,
    pub order: Order,
    operations: EntityMap<Node, Option<Operation>>,
    /// The regions whose end no thread gets to.
    never_ends: EntityMap<Region, bool>,
    indices: EntityMap<Value, u32>,
    numbers: FxHashMap<Value, Numbers>,
    has_placeholders: EntityMap<Value, bool>,
    /// The threaded graph, if the body has a loop or an undefined value.
    pub cfg: Option<Cfg<'a>>,
}

impl<'a> Outline<'a> {
    pub fn of(cx: &'a Context, body: &'a FuncBody) -> Self {
        let mut outline = Self {
            cx,
            body,
            steps: body.walk().collect(),
            order: Order::of(body),
            operations: EntityMap::with_len(body.nodes.len()),
            never_ends: EntityMap::with_len(body.regions.len()),
            indices: EntityMap::new(),
            numbers: FxHashMap::default(),
            has_placeholders: EntityMap::new(),
            cfg: None,
        };
        let has_loop = body.nodes.iter().any(|(_, def)| matches!(def.op, Op::Loop(_)));
        if has_loop || body.values.iter().any(|(_, def)| def.origin == Origin::Undef) {
            outline.cfg = Some(Cfg::of(cx, body, Copies::Kept));
        }
        outline.has_placeholders = placeholders::find(&outline);
        let mut decoded = FxHashMap::default();
        for index in 0..outline.steps.len() {
            match outline.steps[index] {
                Step::EnterNode(node) => {
                    let at = body.at(node);

                    match (at.op(), at.parent()) {
                        (Op::Inst(inst), _) => {
                            let decoded =
                                decoded.entry(inst).or_insert_with(|| Operation::decode(cx, &cx[inst]));
                            outline.operations[node] = decoded.map(|it| it.bind(at.inputs(), at.outputs()));
                        }
                        (Op::Exit(..) | Op::Goto(_), Some(region)) => {
                            outline.never_ends[region.handle()] = true
                        }
                        _ => {}
                    }
                }
                Step::LeaveNode(node) => outline.leave(body.at(node)),
                _ => {}
            }
        }
        outline
    }

    fn leave(&mut self, node: At<'a, Node>) {
        if let Some(region) = node.parent().filter(|_| self.arms_that_end(node.handle()).next().is_none()) {
            self.never_ends[region.handle()] = true;
        }
        for values in node.regions().map(|region| region.inputs()).chain([node.outputs()]) {
            (0..).zip(values).for_each(|(index, &value)| self.indices[value] = index);
        }
        for (index, &output) in node.outputs().iter().enumerate() {
            if self.body.at(output).ty() == Type::Selector {
                let mut all = Some(SmallVec::new());
                for (arm, given) in self.givers(node.handle(), index) {
                    all = all.zip(self.numbers_given((node.handle(), arm), given)).and_then(
                        |(mut all, more)| {
                            all.extend(more);
                            all.sort_unstable();
                            all.dedup();
                            (all.len() <= MOST_NUMBERS).then_some(all)
                        },
                    );
                }
                self.numbers.insert(output, all);
            }
        }
    }

    /// Shows `visit` each step, and the steps of an outermost loop again for as long as it asks for that in one of them.
    pub fn sweep(&self, mut visit: impl FnMut(Step, Lap) -> bool) {
        let (mut index, mut lap, mut is_asked) = (0, Lap { nest: None, count: 0 }, false);
        while let Some(&step) = self.steps.get(index) {
            if let (Step::EnterNode(node), None) = (step, lap.nest) {
                lap.nest = matches!(self.body.at(node).op(), Op::Loop(_)).then_some(node);
            }
            is_asked |= visit(step, lap);
            index += 1;
            if let Some(nest) = lap.nest.filter(|&nest| step == Step::LeaveNode(nest)) {
                if std::mem::take(&mut is_asked) && !lap.is_last() {
                    (index, lap.count) = (self.order.point(nest) as usize, lap.count + 1);
                } else {
                    lap = Lap { nest: None, count: 0 };
                }
            }
        }
    }

    /// `node` and every node in it.
    pub fn nodes_in(&self, node: Node) -> impl Iterator<Item = Node> {
        let points = &self.order.nodes[node];
        let entered = |step: &Step| if let Step::EnterNode(node) = *step { Some(node) } else { None };
        self.steps[points.start as usize..points.end as usize].iter().filter_map(entered)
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

    /// Whether `given`, passed on to `receiver`, is undefined and never read there.
    pub fn is_placeholder(&self, given: Value, receiver: Value) -> bool {
        self.has_placeholders[receiver] && self.body.at(given).origin() == Origin::Undef
    }

    /// Whether `value` is made inside `node`.
    pub fn is_inside(&self, value: Value, node: Node) -> bool {
        self.order.is_inside(self.body.at(value), node)
    }

    /// The ways by which a thread can get past a `Select` or a `Loop`, with what each gives for its outputs.
    pub fn arms_that_end(&self, node: Node) -> impl Iterator<Item = (usize, &'a [Value])> {
        let at = self.body.at(node);
        let (first, skipped) =
            if matches!(at.op(), Op::Loop(_)) { (1, 1 + at.inputs().len()) } else { (0, 0) };
        let arms = (first..).zip(at.regions()).filter(|(_, region)| !self.never_ends[region.handle()]);
        arms.map(move |(arm, region)| (arm, region.outputs().get(skipped..).unwrap_or_default()))
    }

    /// What becomes the output at `index` of a `Select` or a `Loop`, by arm, without placeholders.
    pub fn givers(&self, node: Node, index: usize) -> impl Iterator<Item = (usize, Value)> {
        let output = self.body.at(node).outputs()[index];
        let all = self.arms_that_end(node).map(move |(arm, given)| (arm, given[index]));
        all.filter(move |&(_, given)| !self.is_placeholder(given, output))
    }

    /// The `Select` or `Loop` that `value` is an output of, and its index there.
    pub fn merge_of(&self, value: Value) -> Option<(Node, usize)> {
        let node = self.body.at(value).maker().filter(|node| node.branch().is_some())?;
        Some((node.handle(), self.index_of(value)))
    }

    /// What an input of a loop's body is in the first round, and in the next.
    pub fn carried_into(&self, value: Value) -> Option<[Value; 2]> {
        let Origin::Input(region) = self.body.at(value).origin() else { return None };
        let (region, index) = (self.body.at(region), self.index_of(value));
        Some([region.parent()?.inputs()[index], region.outputs()[1 + index]])
    }

    /// The index of an output of a `Select` or a `Loop`, or of an input of a loop's body.
    fn index_of(&self, value: Value) -> usize {
        self.indices[value] as usize
    }

    /// The value that `value` is a copy of, through `mov`s and `Select`s, for a thread that went these ways.
    pub fn original(&self, mut value: Value, ways: &[Way]) -> Value {
        for _ in 0..MOST_STEPS {
            let source = match (self.maker(value), self.merge_of(value)) {
                (Some(operation), _) if operation.operator == Operator::Copy => operation.value(0),
                (_, Some((node, index))) if matches!(self.body.at(node).op(), Op::Select(_)) => {
                    let taken = ways.iter().find(|way| way.0 == node).map(|way| way.1);
                    let mut given =
                        self.givers(node, index).filter(|(arm, _)| taken.is_none_or(|it| it == *arm));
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

    /// The predicate that a way tests, and what it is for a thread that goes that way.
    pub fn predicate_of(&self, (node, arm): Way) -> Option<(Value, bool)> {
        let at = self.body.at(node);
        match at.branch()?.test {
            Test::If => Some((at.condition(), arm == 0)),
            Test::IfNot => Some((at.condition(), arm != 0)),
            _ => None,
        }
    }

    /// `way`, and then ways that a thread went before it, as the selector that it tests gives away.
    pub fn ways_implied_by(&self, way: Way) -> SmallVec<[Way; 4]> {
        let mut ways: SmallVec<[Way; 4]> = smallvec![way];
        let (mut next, mut steps_left) = (0, MOST_STEPS);
        while let Some(&(node, arm)) = ways.get(next) {
            next += 1;
            let at = self.body.at(node);
            let Some(test @ Test::InRange(_)) = at.branch().map(|branch| &branch.test) else { continue };
            let fits = |number: &u32| test.arm_for(u64::from(*number)) == Some(arm);
            let mut selector = at.condition();
            while let Some((merge, index)) = self.merge_of(selector)
                && steps_left > 0
                && self.body.at(merge).regions().len() <= MOST_ARMS
            {
                steps_left -= 1;
                let mut possible = self.arms_that_end(merge).filter(|&(arm, given)| {
                    self.numbers_given((merge, arm), given[index])
                        .is_none_or(|numbers| numbers.iter().any(fits))
                });
                let (Some((taken, given)), None) = (possible.next(), possible.next()) else { break };
                if !ways.contains(&(merge, taken)) {
                    ways.push((merge, taken));
                }
                selector = given[index];
            }
        }
        ways
    }

    /// The numbers that `selector` can have at the end of `way`.
    fn numbers_given(&self, (node, arm): Way, selector: Value) -> Numbers {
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
