//! Load and store vectorization: merges accesses of neighbouring addresses into one access of a vector.
//!
//! The vector's alignment has to be proved, and no control flow may lie between the accesses. Loads move up to the first
//! of them and stores down to the last, past nothing that could tell.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::resize::is_resizable;
use super::timeline::{Hazard, Timeline, WINDOW};
use crate::Context;
use crate::analysis::MemoryAccess;
use crate::ir::{Editor, FuncBody, Node, Operand, Position, Step, Type, Value};
use crate::isa::{RegType, Semantics, StateSpace};
use crate::passes::{PassContext, PassOption};

/// Of those that every target has.
const WIDEST_VECTOR_BYTES: u32 = 16;
const BYTES: PassOption = PassOption::new("bytes", WIDEST_VECTOR_BYTES, "The widest vector, up to 16");
pub(crate) const OPTIONS: &[PassOption] = &[WINDOW, BYTES];

/// Turns neighbouring scalar accesses of a function into `.v2` and `.v4` ones.
pub(crate) fn merge_accesses(func: &mut PassContext<'_>) {
    let most_bytes = func.option(BYTES).min(WIDEST_VECTOR_BYTES as usize) as u32;
    // One kind at a time: a load that moves up and a store that moves down could cross unseen.
    for direction in [Direction::Load, Direction::Store] {
        let vectors = find(&Timeline::new(func), direction, most_bytes);
        func.edit(|e| vectors.iter().for_each(|vector| merge(e, vector, direction)));
    }
}

#[derive(Copy, Clone, PartialEq, Eq)]
enum Direction {
    Load,
    Store,
}

/// A scalar access, and the register that it moves.
#[derive(Copy, Clone)]
struct Lane {
    access: MemoryAccess,
    value: Value,
}

struct Vector {
    /// By rising addresses.
    lanes: Vec<Lane>,
    /// The lane at whose place in the code it goes.
    anchor: usize,
}

fn merge(e: &mut Editor<'_>, vector: &Vector, direction: Direction) {
    // The table may lack this vector, or refuse this mix of registers.
    let Some(node) = build(e.cx(), e, vector, direction) else { return };
    for (index, lane) in vector.lanes.iter().enumerate() {
        let loaded = e.at(node).outputs().get(index).copied();
        e.replace_node(lane.access.node(), loaded.as_slice());
    }
}

fn find(timeline: &Timeline<'_>, direction: Direction, most_bytes: u32) -> Vec<Vector> {
    let Timeline { cx, body, pointers, .. } = timeline;
    // The accesses since the last control flow, by opcode and root, and then by offset.
    let mut runs = IndexMap::<_, BTreeMap<i64, Lane>, FxBuildHasher>::default();
    let mut vectors = Vec::new();
    for step in body.walk() {
        let Step::EnterNode(node) = step else {
            for run in std::mem::take(&mut runs).values() {
                cut(timeline, run, direction, most_bytes, &mut vectors);
            }
            continue;
        };
        let at = body.at(node);
        if let (Some(data), &[access], Some(def)) =
            (pointers.data(at), pointers.accesses_of(node), at.inst(cx))
            && access.writes() == (direction == Direction::Store)
            && data.lanes.len() == 1
            && access.pointer().space() != Some(StateSpace::Param)
            && def.operands().len() == 2
            && access.address().is_some()
            && let (Some(place), Some((_, value))) = (timeline.place(&access), data.values(at).next())
            // Where a float is involved, ptxas converts a wider lane instead of cutting it short.
            && is_resizable(data.ty, body.at(value).ty())
        {
            let run = runs.entry((at.semantics(cx), place.root)).or_default();
            if run.contains_key(&place.offset_bytes) {
                cut(timeline, &std::mem::take(run), direction, most_bytes, &mut vectors);
            }
            run.insert(place.offset_bytes, Lane { access, value });
        }
    }
    vectors
}

/// Takes the widest vectors out of a run, from its lowest address on.
fn cut(
    timeline: &Timeline<'_>,
    run: &BTreeMap<i64, Lane>,
    direction: Direction,
    most_bytes: u32,
    vectors: &mut Vec<Vector>,
) {
    let mut taken_until = i64::MIN;
    for (&offset, first) in run {
        let Some(lane_bytes) = first.access.size_bytes().filter(|_| offset >= taken_until) else { continue };
        let offset_of = |lane: u32| offset + i64::from(lane * lane_bytes);
        let vector_of = |count: u32| {
            let bytes = count * lane_bytes;
            if bytes > most_bytes.min(first.access.pointer().align_bytes()) {
                return None;
            }
            let lanes: Vec<_> =
                (0..count).map(|lane| run.get(&offset_of(lane)).copied()).collect::<Option<_>>()?;
            Some((offset_of(count), Vector { anchor: meeting_place(timeline, &lanes, direction)?, lanes }))
        };
        if let Some((end, vector)) = vector_of(4).or_else(|| vector_of(2)) {
            taken_until = end;
            vectors.push(vector);
        }
    }
}

/// The lane that all others can move to.
fn meeting_place(timeline: &Timeline<'_>, lanes: &[Lane], direction: Direction) -> Option<usize> {
    let points = lanes.iter().map(|lane| timeline.order.point(lane.access.node())).zip(0..);
    let (target, anchor) =
        if direction == Direction::Load { points.clone().min()? } else { points.clone().max()? };
    let is_held = |(point, index): (u32, usize)| {
        let is_clobbered = |hazard, points| timeline.is_clobbered(&lanes[index].access, hazard, points);
        match direction {
            _ if point == target => false,
            Direction::Load => is_clobbered(Hazard::Write, target..point),
            Direction::Store => [Hazard::Write, Hazard::Read]
                .into_iter()
                .any(|hazard| is_clobbered(hazard, point + 1..target)),
        }
    };
    (!points.into_iter().any(is_held)).then_some(anchor)
}

fn build(cx: &Context, body: &mut FuncBody, vector: &Vector, direction: Direction) -> Option<Node> {
    let anchor = vector.lanes[vector.anchor].access;
    let mut op = body.at(anchor.node()).access(cx)?;
    op.lanes = vector.lanes.len() as u8;
    let before = i64::from(anchor.size_bytes()?) * vector.anchor as i64;
    let address = Operand::address(anchor.address()?, anchor.displacement_bytes().checked_sub(before)?);
    let values = vector.lanes.iter().map(|lane| lane.value);
    // Numbers count too, since lifting may have to put one in a register.
    values.clone().map(|value| body.at(value).ty().scalar_bits()).all_equal_value().ok()?;
    let operands = match direction {
        Direction::Load => {
            // The lanes of a vector have to be of one kind.
            let types: Vec<_> = values.map(|value| body.at(value).ty().reg_type()).collect::<Option<_>>()?;
            let is_mixed = !types.iter().all_equal();
            let result = |&ty: &RegType| Operand::result(Type::Reg(if is_mixed { ty.untyped() } else { ty }));
            [Operand::vector(types.iter().map(result)), address]
        }
        Direction::Store => [address, Operand::vector(values)],
    };
    body.builder(cx, Position::Before(anchor.node())).inst(Semantics::Access(op), operands).ok()
}
