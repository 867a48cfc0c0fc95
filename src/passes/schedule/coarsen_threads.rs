//! Thread coarsening (Magni et al., SC 2013): each thread does the work of several, whose `%tid.x` are a block apart.
//!
//! The code between barriers is repeated for each. The barriers, and the uniform control flow around them, are not.

use crate::Diagnostic;
use crate::analysis::{Cooperation, LaunchBounds};
use crate::ir::{At, Editor, EntityMap, Exit, Mapping, Node, NodeKind, Operand, Position, Type, Value};
use crate::isa::{BasicOp, ScalarType::U32, SpecialReg::NTid, SpecialReg::Tid, StateSpace};
use crate::launch::LaunchChange;
use crate::passes::{KernelContext, PassOption};

pub(crate) const FACTOR: PassOption = PassOption::new("factor", 2, "How many threads become one");

pub(crate) fn coarsen_threads(k: &mut KernelContext<'_>) -> Result<(), Diagnostic> {
    let (factor, block) = (k.option(FACTOR) as u32, LaunchBounds::of(k.def()).block());
    let cooperation = Cooperation::of(k.module(), k.call_graph(), k.kernel(), &[Tid, NTid])?;
    k.def_mut().change_launch(LaunchChange::DivideBlock(factor))?;
    let (groups, size) = if cooperation.needs_warpgroups { ("warpgroups", 128) } else { ("warps", 32) };
    if cooperation.needs_warps && block.is_none_or(|[x, ..]| x / factor % size != 0) {
        return Err(k.def().error(format!("it relies on its {groups}, and no `.reqntid` keeps those whole")));
    } else if let Some(&node) = cooperation.barriers.iter().find(|&&it| !k.body().at(it).outputs().is_empty())
    {
        return Err(k.body().at(node).error("this barrier counts threads"));
    }
    k.try_edit(|e| {
        e.merge_exits(&[Exit::Return, Exit::Thread]);
        let (code, mut b) = (e.at(e.root()).node_handles(), e.builder(Position::Start(e.root())));
        let [tid, threads] = [Tid, NTid].map(|reg| b.special(reg, 0));
        let mut maps = vec![Mapping::default(); factor as usize - 1];
        for (map, number) in maps.iter_mut().zip(1u32..) {
            map.insert(tid, b.expr(BasicOp::Mad, U32, [threads.into(), Operand::from(number), tid.into()]));
        }
        let old_threads = b.expr(BasicOp::Mul, U32, [threads.into(), Operand::from(factor)]);
        e.replace_special(&code, Tid, &[tid])?;
        e.replace_special(&code, NTid, &[old_threads])?;
        let private = e.vars().filter(|it| matches!(it.1.ty().space, StateSpace::Local | StateSpace::Param));
        for (cx, var, def) in private.map(|(var, def)| (e.cx(), var, def.clone())).collect::<Vec<_>>() {
            maps.iter_mut().for_each(|map| map.insert_symbol(var, e.add_var(cx, def.clone())));
        }
        // Replacing may have added nodes.
        let start = e.at(old_threads).maker().expect("it is a product");
        repeat(e, start.following().map(At::handle).collect(), &cooperation.barriers, &mut maps)
    })
}

/// Copies, for each of `maps`, the code between the barriers, and the phis of the control flow around those.
fn repeat(
    e: &mut Editor<'_>,
    code: Vec<Node>,
    barriers: &[Node],
    maps: &mut [Mapping],
) -> Result<(), Diagnostic> {
    let mut runs_once = EntityMap::<Node, bool>::new();
    let exits = e.nodes().filter(|node| matches!(node.kind(), NodeKind::Exit(_)));
    exits.for_each(|exit| runs_once[exit.handle()] = true);
    for &barrier in barriers {
        let mut around = [e.at(barrier)].into_iter().chain(e.at(barrier).ancestors());
        around.any(|node| std::mem::replace(&mut runs_once[node.handle()], true));
    }
    let unrepeated: Vec<_> = e.nodes().map(At::handle).filter(|&node| runs_once[node]).collect();
    let inner: Vec<_> = unrepeated.iter().flat_map(|&it| e.at(it).regions()).map(At::node_handles).collect();
    let operands: Vec<_> = unrepeated.iter().flat_map(|&node| e.clone_phis(node, maps)).collect();
    for run in [&code].into_iter().chain(&inner).flat_map(|nodes| nodes.split(|&node| runs_once[node])) {
        let Some(&last) = run.last() else { continue };
        let has_carry = |values: &[Value]| values.iter().any(|&value| e.at(value).ty() == Type::Carry);
        let first = run
            .iter()
            .flat_map(|&it| e.at(it).subtree())
            .find(|it| has_carry(it.inputs()) || has_carry(it.outputs()));
        if let Some(reader) = first.filter(|it| has_carry(it.inputs())) {
            return Err(reader.error("this carry crosses a barrier, and a thread has only one"));
        }
        maps.iter_mut().rev().for_each(|map| _ = e.clone_nodes(run, Position::After(last), map));
    }
    operands.into_iter().for_each(|(index, place, value)| _ = e.set_use(place, maps[index].get(value)));
    Ok(())
}
