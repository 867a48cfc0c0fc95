//! Loop rotation: turns `while (c) {..}` into `if (c) do {..} while (c)`, so that an iteration takes one branch and its
//! test is at the end, where the analyses of loops look for it.
//!
//! Invariant: the few instructions of the header are copied only if none is convergent. They run as often as they did.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::ir::{
    At, Editor, FuncBody, LoopView, Mapping, Node, NodeKind, Position, Region, Snippet, Step, Test, Type,
    Value,
};
use crate::isa::{Effects, StateSpace};
use crate::passes::{PassContext, PassOption};

const LIMIT: PassOption = PassOption::new("limit", 12, "The most instructions that are copied for one loop");
pub(crate) const OPTIONS: &[PassOption] = &[LIMIT];

/// Moves to its end the test of each loop that begins with one.
pub(crate) fn rotate_loops(func: &mut PassContext<'_>) {
    let (cx, limit) = (func.cx(), func.option(LIMIT));
    func.edit(|e| {
        e.sweep(|e, step| {
            let Step::LeaveNode(node) = step else { return };
            let Some((header, select)) = header_of(cx, e, e.at(node), limit) else { return };
            if move_exit_after_loop(e, node, select).is_some() {
                e.skip(node);
            }
            if let Some(shape) = While::of(cx, e, e.at(node), header, e.at(select)) {
                shape.rotate(e);
            }
        })
    });
}

/// The instructions that a loop begins with, if they can be copied, and the two-way `Select` that follows them.
fn header_of(cx: &Context, body: &FuncBody, node: At<'_, Node>, limit: usize) -> Option<(Vec<Node>, Node)> {
    let region = node.as_loop()?.body();
    let are_registers =
        |values: &[Value]| values.iter().all(|&value| matches!(body.at(value).ty(), Type::Reg(_)));
    let mut header = Vec::new();
    for inner in region.nodes().filter(|inner| !inner.is_no_unroll(cx)).take(limit + 1) {
        if let NodeKind::Select(Test::If | Test::IfNot) = inner.kind() {
            return are_registers(region.inputs()).then_some((header, inner.handle()));
        }
        inner.opcode(cx).filter(|opcode| opcode.state_space() != Some(StateSpace::Param))?;
        if inner.effects(cx).contains(Effects::CONVERGENT)
            || !are_registers(inner.inputs())
            || !are_registers(inner.outputs())
        {
            return None;
        }
        header.push(inner.handle());
    }
    None
}

/// Where a loop ends only because `select` leaves the function, makes that leave the loop, and puts the exit after it.
fn move_exit_after_loop(e: &mut Editor<'_>, node: Node, select: Node) -> Option<()> {
    let (at, test) = (e.at(select), e.at(node).test()?.clone());
    let is_endless = test.arm_for(e.at(e.at(node).tested()?).as_bits(e.cx())?) == Some(0);
    let leaving = at.regions().position(|arm| arm.nodes().next().is_some())?;
    let exit = at.as_select()?.arm(leaving).nodes().next();
    let exit = exit.filter(|it| it.exit().is_some() && it.inputs().is_empty())?;
    let (region, repeating) = (e.at(node).as_loop()?.body(), at.as_select()?.arm(1 - leaving));
    if !is_endless
        || !at.outputs().is_empty()
        || repeating.nodes().next().is_some()
        || region.final_exit().is_some()
    {
        return None;
    }
    let (exit, region, condition) = (exit.handle(), region.handle(), e.at(node).tested_use());
    let rest = at.following().map(At::handle).collect();
    e.move_all(rest, Position::End(repeating.handle()));
    e.map_outputs(region, |e, place, value| {
        let mut sources = [value; 2];
        sources[leaving] = if Some(place) == condition { e.failing(&test) } else { e.undef_like(value) };
        e.add_output(select, e.at(value).ty(), &sources)
    });
    e.move_all(vec![exit], Position::After(node));
    e.end_region_at(exit);
    Some(())
}

/// A loop that is some instructions, and then a `Select` of which one arm repeats and the other, which is empty, leaves.
struct While {
    node: Node,
    header: Vec<Node>,
    select: Node,
    /// What holds of the `Select`'s condition when the loop repeats.
    test: Test,
    repeating: Region,
    leaving: Region,
}

impl While {
    fn of(
        cx: &Context,
        body: &FuncBody,
        node: At<'_, Node>,
        header: Vec<Node>,
        select: At<'_, Node>,
    ) -> Option<Self> {
        let loop_test = node.test()?;
        let index = select.outputs().iter().position(|&output| output == node.condition())?;
        let way = |arm: At<'_, Region>| loop_test.arm_for(body.at(arm.yield_for(index).value).as_bits(cx)?);
        let ways: Vec<_> = select.regions().map(way).collect::<Option<_>>()?;
        let (test, repeating) = match (select.test()?, &ways[..]) {
            (Test::If, [0, 1]) => (Test::If, 0),
            (Test::IfNot, [0, 1]) => (Test::IfNot, 0),
            (Test::If, [1, 0]) => (Test::IfNot, 1),
            (Test::IfNot, [1, 0]) => (Test::If, 1),
            _ => return None,
        };
        let (repeating, leaving) = (select.region(repeating), select.region(1 - repeating));
        (select.next().is_none()
            && body.at(leaving).nodes().next().is_none()
            && body.at(repeating).final_exit().is_none())
        .then(|| Self { node: node.handle(), header, select: select.handle(), test, repeating, leaving })
    }

    fn view<'a>(&self, body: &'a FuncBody) -> LoopView<'a> {
        body.at(self.node).as_loop().expect("the node is a loop")
    }

    fn rotate(self, e: &mut Editor<'_>) {
        let (node, select, view) = (self.node, self.select, self.view(e));
        // What a value at the end of the body is for a thread that took this arm.
        let through = |arm: Region| {
            let given: FxHashMap<_, _> = e.at(arm).yields().map(|it| (it.after, it.value)).collect();
            move |value: Value| given.get(&value).copied().unwrap_or(value)
        };
        let (inside, initial): (Vec<_>, Vec<_>) = view.carried().map(|it| (it.inside, it.initial)).unzip();
        let next: Vec<_> = view.carried().map(|it| it.next).map(through(self.repeating)).collect();
        let results: Vec<_> = view.body().yields().map(|it| it.value).map(through(self.leaving)).collect();

        // Where nothing follows the test, as in a loop that polls, it is at the end already.
        if e.at(self.repeating).nodes().next().is_none() {
            let repeats = e.at(select).condition();
            return self.end_with(e, repeats, [next, results].concat());
        }

        // The header as a function from the carried values to the condition, its own values and the loop's results.
        let own: Vec<_> = self.header.iter().flat_map(|&inner| e.at(inner).outputs()).copied().collect();
        let outputs = [&[e.at(select).condition()], &own[..], &results].concat();
        let header = Snippet::new(e, &inside, &self.header, &outputs);
        let paste = |e: &mut Editor<'_>, before: Node, args: &[Value]| {
            let values = e.paste(&header, Position::Before(before), args, &mut Mapping::default());
            (values[0], values[1..=own.len()].to_vec(), values[1 + own.len()..].to_vec())
        };

        // One copy goes before the loop, and the other at its end. The loop carries their values to the rest of the body.
        let (enters, first_own, results_if_skipped) = paste(e, node, &initial);
        for (&value, first) in own.iter().zip(first_own) {
            let carried = e.add_carried(node, e.at(value).ty(), first);
            e.replace(value, carried.inside);
        }
        self.header.iter().for_each(|&inner| e.remove(inner));
        e.inline_region(self.repeating);
        let (repeats, next_own, results) = paste(e, select, &next);
        self.end_with(e, repeats, [next, next_own, results].concat());
        e.guard(node, self.test, enters, &results_if_skipped);
    }

    /// Puts a test of `repeats` in the place of the `Select`. `given` are the next carried values, and then the results.
    fn end_with(&self, e: &mut Editor<'_>, repeats: Value, given: Vec<Value>) {
        e.remove(self.select);
        let view = self.view(e);
        let places = view.carried().map(|it| it.next_use).chain(view.body().yields().map(|it| it.place));
        for (place, value) in places.zip(given).collect::<Vec<_>>() {
            e.set_use(place, value);
        }
        e.set_test(self.node, self.test.clone(), repeats);
    }
}
