//! Makes one block do the work of several, one after the other: block coarsening (Stawinoga and Field, TACO 2018), and
//! persistent blocks (Gupta et al., InPar 2012), which run any grid on a fixed number.

use crate::ir::{Editor, Exit, Node, NodeKind, Operand, Position, Region, Value};
use crate::isa::BasicOp::{Add, Min, Mul, Sub};
use crate::isa::{ScalarType::U32, ScalarType::U64, SpecialReg::CtaId, SpecialReg::NCtaId};

use crate::passes::{KernelContext, PassOption};
use crate::{Diagnostic, analysis::Cooperation, launch::LaunchChange};

pub(crate) const FACTOR: PassOption = PassOption::new("factor", 2, "How many blocks become one");
pub(crate) const BLOCKS: PassOption = PassOption::new("blocks", 256, "The new grid; any other works too");

pub(crate) fn coarsen_blocks(k: &mut KernelContext<'_>) -> Result<(), Diagnostic> {
    let (factor, (cooperation, code)) = (k.option(FACTOR) as u32, prepare(k)?);
    let blocks = pass_grid(k, 0)?;
    k.def_mut().change_launch(LaunchChange::DivideGrid(factor))?;
    k.try_edit(|e| {
        let mut b = e.before(code[0]);
        let [factor, one] = [factor, 1].map(|number| b.int(U32.into(), number.into()));
        let own = b.special(CtaId, 0);
        let first = b.expr(Mul, U32, [own, factor]);
        let left = b.expr(Sub, U32, [blocks, first]);
        let count = b.expr(Min, U32, [left, factor]);
        let end = b.expr(Add, U32, [first, count]);
        let (body, block) = e.wrap_in_loop(&code, first, end, one);
        e.replace_special(&code, CtaId, &[block])?;
        e.replace_special(&code, NCtaId, &[blocks])?;
        end_block(e, body, &cooperation)
    })
}

pub(crate) fn persist_blocks(k: &mut KernelContext<'_>) -> Result<(), Diagnostic> {
    let (blocks, (cooperation, code)) = (k.option(BLOCKS) as u32, prepare(k)?);
    let grid = [pass_grid(k, 0)?, pass_grid(k, 1)?, pass_grid(k, 2)?];
    k.def_mut().change_launch(LaunchChange::SetGrid(blocks))?;
    k.try_edit(|e| {
        let mut b = e.before(code[0]);
        let [own, step] = [CtaId, NCtaId].map(|reg| b.special(reg, 0));
        let [own, step, x, y, z] = [own, step, grid[0], grid[1], grid[2]].map(|it| b.resize(it, U64));
        let end = [y, z].into_iter().fold(x, |product, extent| b.expr(Mul, U64, [product, extent]));
        let (body, number) = e.wrap_in_loop(&code, own, end, step);
        let block = e.before(code[0]).delinearize(number, grid);
        e.replace_special(&code, CtaId, &block)?;
        e.replace_special(&code, NCtaId, &grid)?;
        end_block(e, body, &cooperation)
    })
}

/// Gives the kernel's code, which then runs to its end in every thread.
fn prepare(k: &mut KernelContext<'_>) -> Result<(Cooperation, Vec<Node>), Diagnostic> {
    let cooperation = Cooperation::of(k.module(), k.call_graph(), k.kernel(), &[CtaId, NCtaId])?;
    k.edit(|e| e.merge_exits(&[Exit::Return, Exit::Thread]));
    // Pragmas stay at the head of the kernel, before the loads of new parameters.
    let nodes =
        k.body().at(k.body().root()).nodes().skip_while(|it| matches!(it.kind(), NodeKind::Pragma(_)));
    let code: Vec<_> = nodes.map(|node| node.handle()).collect();
    if code.is_empty() { Err(k.def().error("it does nothing")) } else { Ok((cooperation, code)) }
}

fn pass_grid(k: &mut KernelContext<'_>, axis: u8) -> Result<Value, Diagnostic> {
    let (cx, name) = (k.cx(), ["grid_x", "grid_y", "grid_z"][usize::from(axis)]);
    k.def_mut().change_launch(LaunchChange::PassGrid(axis))?;
    Ok(k.def_mut().add_scalar_param(cx, name, U32))
}

/// Keeps every thread from starting on the next block while another still uses this one's shared memory or warps.
fn end_block(e: &mut Editor<'_>, body: Region, cooperation: &Cooperation) -> Result<(), Diagnostic> {
    let mut b = e.builder(Position::End(body));
    if cooperation.copies_async {
        b.inst("cp.async.wait_all", Operand::NONE)?;
    }
    if cooperation.needs_warpgroups {
        b.inst("wgmma.wait_group.sync.aligned", [0])?;
    }
    if cooperation.shares_memory || cooperation.needs_warps || !cooperation.barriers.is_empty() {
        b.inst("bar.sync", [0])?;
    }
    Ok(())
}
