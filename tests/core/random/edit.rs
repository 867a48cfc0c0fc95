//! Random edits that keep what a function does, apart from adding stores that show values (probes).

use std::collections::HashMap;

use fastrand::Rng;
use ptxt::Context;
use ptxt::ir::{
    At, Builder, FuncBody, Node, NodeKind, Operand, Position, Slot, Step, Test, Type, Uses, Value,
};
use ptxt::isa::Shape;

use super::machine::FIRST_PROBE;

pub fn edit(cx: &Context, body: &mut FuncBody, rng: &mut Rng) {
    for _ in 0..rng.u8(1..8) {
        match rng.u8(..8) {
            0 | 1 => forward_moves(cx, body, rng),
            2..5 => insert_probe(cx, body, rng),
            5 => insert_swapping_loop(cx, body, rng),
            _ => wrap_node(cx, body, rng),
        }
    }
}

/// Removes most moves of registers and constants, which leaves swaps and lost copies for lifting to sort out.
fn forward_moves(cx: &Context, body: &mut FuncBody, rng: &mut Rng) {
    let is_whole = |operand: &Shape<Slot>| matches!(operand, Shape::Term(term) if term.selector.is_none());
    let is_move = |node: &At<'_, Node>| {
        node.opcode(cx).is_some_and(|opcode| opcode.name() == "mov")
            && matches!(node.kind(), NodeKind::Inst(inst) if cx[inst].operands().iter().all(is_whole))
    };
    let moves: Vec<_> = body.nodes().filter(is_move).filter(|_| rng.u8(..8) != 0).collect();
    let sources: HashMap<_, _> = moves.iter().map(|node| (node.outputs()[0], node.inputs()[0])).collect();
    let moves: Vec<_> = moves.into_iter().map(At::handle).collect();
    body.map_uses(|value| {
        std::iter::successors(Some(value), |one| sources.get(one).copied()).last().unwrap()
    });
    moves.into_iter().for_each(|node| body.remove(node));
}

fn ends_region(node: At<'_, Node>) -> bool {
    let is_jump = |node: At<'_, Node>| matches!(node.kind(), NodeKind::Goto(_));
    matches!(node.kind(), NodeKind::Exit(_))
        || is_jump(node)
        || node.regions().flat_map(At::nodes).any(is_jump)
}

/// A random position, and two of the 32-bit values that are visible there.
fn place(body: &FuncBody, rng: &mut Rng) -> (Position, [Value; 2]) {
    let steps: Vec<_> = body.walk().collect();
    let chosen = rng.usize(..steps.len());
    let mut scopes = vec![body.at(body.root()).inputs().to_vec()];
    for &step in &steps[..chosen] {
        match step {
            Step::EnterRegion(region) => scopes.push(body.at(region).inputs().to_vec()),
            Step::LeaveRegion(_) => _ = scopes.pop(),
            Step::EnterNode(node) if body.at(node).regions().len() > 0 => {}
            Step::EnterNode(node) | Step::LeaveNode(node) => {
                scopes.last_mut().unwrap().extend(body.at(node).outputs());
            }
            _ => unreachable!(),
        }
    }
    let position = match steps[chosen] {
        Step::EnterRegion(region) => Position::Start(region),
        // What ends a region makes no values, so all those seen are visible before it.
        Step::LeaveRegion(region) => Position::End(region),
        Step::LeaveNode(node) if !ends_region(body.at(node)) => Position::After(node),
        Step::EnterNode(node)
            if body.at(node).regions().len() == 0 && !ends_region(body.at(node)) && rng.bool() =>
        {
            Position::After(node)
        }
        Step::EnterNode(node) | Step::LeaveNode(node) => Position::Before(node),
        _ => unreachable!(),
    };
    let visible: Vec<_> = scopes.concat().into_iter().filter(|&one| body.at(one).ty() == Type::B32).collect();
    (position, [(); 2].map(|()| visible[rng.usize(..visible.len())]))
}

fn probe(b: &mut Builder<'_>, value: Value, rng: &mut Rng) {
    let base = b.body().at(b.body().root()).inputs()[0];
    let address = Operand::address(base, (FIRST_PROBE + 4 * rng.u32(..1000)).into());
    b.inst("st.volatile.global.u32", [address, value.into()]).unwrap();
}

fn insert_probe(cx: &Context, body: &mut FuncBody, rng: &mut Rng) {
    let (position, [value, _]) = place(body, rng);
    probe(&mut body.builder(cx, position), value, rng);
}

/// A loop of a few rounds that swaps two values in each.
fn insert_swapping_loop(cx: &Context, body: &mut FuncBody, rng: &mut Rng) {
    let (position, [first, second]) = place(body, rng);
    let mut b = body.builder(cx, position);
    let zero = b.int(Type::B32, 0);
    let node = b.repeat(&[zero, first, second], |b, round| {
        let count = b.value("add.u32", Type::B32, [Operand::from(round[0]), 1.into()])?;
        let again = b.value("setp.lt.u32", Type::PRED, [Operand::from(round[0]), rng.u32(..3).into()])?;
        Ok((again, vec![count, round[2], round[1]]))
    });
    let outputs = b.body().at(node.unwrap()).outputs().to_vec();
    outputs.into_iter().for_each(|output| probe(&mut b, output, rng));
}

/// Moves a node into a new `Select` that always picks it, or a new `Loop` of one round.
fn wrap_node(cx: &Context, body: &mut FuncBody, rng: &mut Rng) {
    let nodes: Vec<_> = body.nodes().filter(|&node| body.is_structured() || !ends_region(node)).collect();
    let Some(&at) = rng.choice(&nodes) else { return };
    let is_carry = |&value: &Value| body.at(value).ty() == Type::Carry;
    // The back edge would keep the old carry alive beside the new one.
    let may_loop = !at.outputs().iter().any(is_carry)
        && at.regions().flat_map(At::walk).all(|step| match step {
            Step::EnterNode(inner) => !body.at(inner).outputs().iter().any(is_carry),
            _ => true,
        });
    let (node, outputs, uses) = (at.handle(), at.outputs().to_vec(), Uses::of(body));

    let mut b = body.builder(cx, Position::Before(node));
    let never = match rng.bool() {
        true => b.int(Type::PRED, 0),
        false => b.value("setp.lt.u32", Type::PRED, [2, 1]).unwrap(),
    };
    let (one, empty) = (b.int(Type::B32, 1), |_: &mut Builder<'_>, _| Ok(Vec::new()));
    let (wrapper, taken) = match rng.u8(..4) {
        0 if may_loop => (b.repeat(&[], |_, _| Ok((never, Vec::new()))), 0),
        0 | 1 => (b.select(Test::If, never, empty), 1),
        2 => (b.select(Test::IfNot, never, empty), 0),
        _ => (b.select(Test::Switch([0, 2, 1, 0].into()), one, empty), 2),
    };
    let wrapper = wrapper.unwrap();
    let regions: Vec<_> = body.at(wrapper).regions().map(At::handle).collect();
    body.move_to(node, Position::End(regions[taken]));
    for output in outputs {
        let ty = body.at(output).ty();
        let mut given = vec![body.undef(ty); regions.len()];
        given[taken] = output;
        body.edit(cx, |e| {
            let passed = e.add_output(wrapper, ty, &given);
            uses.get(output).iter().for_each(|&place| _ = e.set_use(place, passed));
        });
    }
}
