//! Turns `while (c) {..}` into `if (c) do {..} while (c)`, so that a round takes one branch and its test is at the end,
//! where the analyses of loops look for it.
//!
//! Invariant: the few instructions of the test are copied only if none is convergent. They run as often as they did.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::ir::{
    At, Changed, FuncBody, Node, Op, Origin, Position, Region, Snippet, Step, Sweep, Test, Type, Value,
};
use crate::isa::Effects;

/// The most instructions that are copied for one loop.
const LONGEST_HEAD: usize = 12;

/// Moves to its end the test of each loop that begins with one.
pub fn rotate_loops(cx: &Context, body: &mut FuncBody) -> Changed {
    super::on_structured(cx, body, |body| {
        let mut sweep = Sweep::over(body);
        while let Some(step) = sweep.next(cx, body) {
            if let Step::LeaveNode(node) = step
                && let Some(shape) = While::of(cx, body, body.at(node))
            {
                shape.rotate(cx, body, &mut sweep);
            }
        }
        sweep.finish(cx, body)
    })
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
    fn of(cx: &Context, body: &FuncBody, node: At<'_, Node>) -> Option<Self> {
        let loop_test = &node.branch().filter(|_| matches!(node.op(), Op::Loop(_)))?.test;
        let region = body.at(node.region(0));
        let mut head: Vec<_> =
            region.nodes().filter(|node| !node.is_no_unroll(cx)).take(LONGEST_HEAD + 2).collect();
        let select = head.pop().filter(|last| matches!(last.op(), Op::Select(_)) && last.next().is_none())?;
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
        let is_copyable = |inner: &At<'_, Node>| {
            inner.opcode(cx).is_some_and(|opcode| opcode.state_space() != Some(crate::isa::StateSpace::Param))
                && !inner.effects(cx).contains(Effects::CONVERGENT)
        };
        let values =
            head.iter().flat_map(|inner| inner.outputs().iter().chain(inner.inputs())).chain(region.inputs());
        (head.len() <= LONGEST_HEAD
            && head.iter().all(is_copyable)
            && values.into_iter().all(|&value| matches!(body.at(value).ty(), Type::Reg(_)))
            && body.at(leaving).nodes().next().is_none()
            && body.at(repeating).final_exit().is_none())
        .then(|| Self {
            node: node.handle(),
            region: region.handle(),
            head: head.iter().map(|inner| inner.handle()).collect(),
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
