//! Turns `while (c) {..}` into `if (c) do {..} while (c)`, so that a round takes one branch and its test is at the end,
//! where the analyses of loops look for it.
//!
//! Invariant: the few instructions of the test are copied only if none is convergent. They run as often as they did.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::ir::{
    At, Changed, FuncBody, Node, NodeKind, Op, Origin, Position, Region, Snippet, Step, Sweep, Test, Type,
    Value,
};
use crate::isa::{Effects, StateSpace};
use crate::passes::support::on_structured;

/// The most instructions that are copied for one loop.
const LONGEST_HEAD: usize = 12;

/// Moves to its end the test of each loop that begins with one.
pub(crate) fn rotate_loops(cx: &Context, body: &mut FuncBody) -> Changed {
    on_structured(cx, body, |body| {
        let mut sweep = Sweep::over(body);
        while let Some(step) = sweep.next(cx, body) {
            let Step::LeaveNode(node) = step else { continue };
            let Some((head, select)) = head_of(cx, body, body.at(node)) else { continue };
            if exit_after_loop(cx, body, node, select).is_some() {
                sweep.skip_regions(body, node);
                sweep.note_change();
            }
            if let Some(shape) = While::of(cx, body, body.at(node), head, body.at(select)) {
                shape.rotate(cx, body, &mut sweep);
            }
        }
        sweep.finish(cx, body)
    })
}

/// The instructions that a loop begins with, if they can be copied, and the two-way `Select` that follows them.
fn head_of(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> Option<(Vec<Node>, Node)> {
    let region = node.regions().next().filter(|_| matches!(node.op(), Op::Loop(_)))?;
    let are_registers =
        |values: &[Value]| values.iter().all(|&value| matches!(body.at(value).ty(), Type::Reg(_)));
    let mut head = Vec::new();
    for inner in region.nodes().filter(|inner| !inner.is_no_unroll(cx)).take(LONGEST_HEAD + 1) {
        if let NodeKind::Select(Test::If | Test::IfNot) = inner.kind() {
            return are_registers(region.inputs()).then_some((head, inner.handle()));
        }
        inner.opcode(cx).filter(|opcode| opcode.state_space() != Some(StateSpace::Param))?;
        if inner.effects(cx).contains(Effects::CONVERGENT)
            || !are_registers(inner.inputs())
            || !are_registers(inner.outputs())
        {
            return None;
        }
        head.push(inner.handle());
    }
    None
}

/// Where a loop ends only because `select` leaves the function, makes that leave the loop, and puts the exit after it.
fn exit_after_loop(cx: &Context, body: &mut FuncBody, node: Node, select: Node) -> Option<()> {
    let (at, test) = (body.at(select), body.at(node).branch()?.test.clone());
    let is_endless = test.arm_for(body.at(body.at(node).condition()).as_bits(cx)?) == Some(0);
    let leaving = at.regions().position(|arm| arm.nodes().next().is_some())?;
    let exit = body
        .at(at.region(leaving))
        .nodes()
        .next()
        .filter(|first| first.exit().is_some() && first.inputs().is_empty())?;
    let (region, repeating) = (body.at(node).region(0), at.region(1 - leaving));
    if !is_endless
        || !at.outputs().is_empty()
        || body.at(repeating).nodes().next().is_some()
        || body.at(region).final_exit().is_some()
    {
        return None;
    }
    let exit = exit.handle();
    let rest = std::iter::successors(at.next(), |next| next.next()).map(At::handle).collect();
    body.move_all(rest, Position::End(repeating));
    let mut outputs = body.at(region).outputs().to_vec();
    for (index, output) in outputs.iter_mut().enumerate() {
        let ty = body.at(*output).ty();
        let mut sources = [*output; 2];
        sources[leaving] = if index == 0 { body.failing(cx, &test) } else { body.undef(ty) };
        *output = body.add_output(select, ty, &sources);
    }
    body.set_outputs(region, &outputs);
    body.move_all(vec![exit], Position::After(node));
    body.end_region_at(exit);
    Some(())
}

/// A loop that is some instructions, and then a `Select` of which one arm repeats and the other, which is empty, leaves.
struct While {
    node: Node,
    region: Region,
    head: Vec<Node>,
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
        head: Vec<Node>,
        select: At<'_, Node>,
    ) -> Option<Self> {
        let loop_test = &node.branch()?.test;
        let index = select.outputs().iter().position(|&output| output == node.condition())?;
        let way = |arm: At<'_, Region>| loop_test.arm_for(body.at(arm.outputs()[index]).as_bits(cx)?);
        let ways: Vec<_> = select.regions().map(way).collect::<Option<_>>()?;
        let (test, repeating) = match (&select.branch()?.test, &ways[..]) {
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
        .then(|| Self {
            node: node.handle(),
            region: node.region(0),
            head,
            select: select.handle(),
            test,
            repeating,
            leaving,
        })
    }

    fn rotate(self, cx: &Context, body: &mut FuncBody, sweep: &mut Sweep) {
        let Self { node, region, select, .. } = self;
        let (carried, initial) = (body.at(region).inputs().to_vec(), body.at(node).inputs().to_vec());
        let after = |arm: Region| {
            let given: FxHashMap<_, _> =
                body.at(select).outputs().iter().zip(body.at(arm).outputs()).collect();
            let outputs = body.at(region).outputs()[1..].iter();
            outputs.map(|output| **given.get(output).unwrap_or(&output)).collect::<Vec<_>>()
        };
        let next = after(self.repeating)[..carried.len()].to_vec();
        let results = after(self.leaving).split_off(carried.len());

        // The head as a function from the carried values to its own values, the condition and the results.
        let own: Vec<_> = self.head.iter().flat_map(|&inner| body.at(inner).outputs()).copied().collect();
        let outputs = [&own[..], &[body.at(select).condition()], &results].concat();
        let head = Snippet::of_nodes(body, &carried, &self.head, &outputs);
        let paste = |body: &mut FuncBody, position, args: &[Value]| {
            let mut values = head.paste(cx, body, position, args, &FxHashMap::default());
            let results = values.split_off(own.len() + 1);
            (values.pop().expect("the condition follows the head's own values"), values, results)
        };

        let (enters, first_own, results_if_skipped) = paste(body, Position::Before(node), &initial);
        for (&value, first) in own.iter().zip(first_own) {
            body.values[value].origin = Origin::Input(region);
            body.pool.push(&mut body.regions[region].inputs, value);
            body.push_node_input(node, first);
        }
        self.head.iter().for_each(|&inner| body.remove(inner));
        body.spill(cx, self.repeating);
        let (repeats, next_own, results) = paste(body, Position::Before(select), &next);
        body.remove(select);
        body.set_outputs(region, &[&[repeats], &next[..], &next_own, &results].concat());
        let branch = body.branch_mut(node).expect("a loop has a test");
        (branch.test, branch.is_uniform) = (self.test.clone(), false);

        let arms = [body.at(node).outputs().to_vec(), results_if_skipped];
        let mut b = body.builder(cx, Position::Before(node));
        let guard = b.select(self.test, enters, |_, arm| Ok(arms[arm].clone())).expect("no arm fails");
        body.move_all(vec![node], Position::End(body.at(guard).region(0)));
        for (index, &result) in arms[0].iter().enumerate() {
            sweep.replace(body, result, body.at(guard).outputs()[index]);
        }
        sweep.note_change();
    }
}
