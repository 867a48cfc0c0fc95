//! Horizontal fusion (Li et al., CGO 2022): adds a kernel in whose blocks the first warps run one kernel and the rest
//! another, each with a named barrier of its own. Neither launch may depend on what the other writes.

use crate::analysis::{CallGraph, Cooperation};
use crate::ir::{Func, FuncDef, Mapping, NamePattern, Operand, Position, Type};
use crate::isa::BasicOp::{Add, And, Compare, Mul, Sub};
use crate::isa::SpecialReg::{CtaId, NCtaId, NTid, Tid};
use crate::isa::{Comparison::Lt, FuncKind, ScalarType::Pred, ScalarType::U32, Semantics, StateSpace};
use crate::passes::{Options, PassOption};
use crate::{Diagnostic, Module, launch::LaunchChange};

pub(crate) const KERNELS: [PassOption; 2] = [
    PassOption::text("first", "By default the first kernel"),
    PassOption::text("second", "By default the next"),
];
const SIZES: [&str; 6] = ["grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z"];
const LAUNCH: &str = "pass each kernel's arguments, grid and block, on the larger number of blocks and \
    the sum of the threads, of which the first kernel has whole warps";

pub(crate) fn fuse_kernels(module: &Module, options: &Options) -> Result<FuncDef, Diagnostic> {
    let (cx, graph, all) = (&**module.cx(), CallGraph::of(module), module.kernels_matching(&[])?);
    let pick = |option, taken: Option<Func>| match options.text(option) {
        "" if let Some(&other) = all.iter().find(|&&it| Some(it) != taken) => Ok(other),
        "" => module.kernel_matching(&[]),
        glob => module.kernel_matching(&[NamePattern::new(glob)]),
    };
    let first = pick(KERNELS[0], None)?;
    let kernels = [first, pick(KERNELS[1], Some(first))?];
    let [left, right] =
        kernels.map(|kernel| Cooperation::of(module, &graph, kernel, &[Tid, NTid, CtaId, NCtaId]));
    left?.check_beside(&right?).map_err(|why| module.func(kernels[1]).error(why))?;
    let name = kernels.map(|kernel| &cx[module.name(kernel)]).join("_with_");
    let mut fused = FuncDef::new(cx, FuncKind::Kernel, &module.unused_name(&name));
    fused.change_launch(LaunchChange::Other(LAUNCH.into()))?;
    let mut start = fused.define().int(cx, Type::B32, 0);
    for (barrier, def) in (0u32..).zip(kernels.map(|kernel| module.func(kernel))) {
        let (body, mut map) = (def.body().expect("the kernel is defined"), Mapping::default());
        if body.vars().any(|(_, var)| var.ty().space == StateSpace::Global) {
            return Err(def.error("a copy of it would have global variables of its own"));
        } else if def.is_specialized() || !def.launch_changes().is_empty() {
            return Err(def.error("it is made for certain launches").with_help("fuse it first"));
        } else if body.nodes().next().is_none() {
            return Err(def.error("it does nothing"));
        }
        for (var, param) in def.params() {
            map.insert_symbol(var, fused.add_param(cx, &cx[param.name()], param.ty().clone()));
        }
        let [gx, gy, gz, bx, by, bz] = SIZES.map(|name| fused.add_scalar_param(cx, name, U32));
        start = fused.body_mut().expect("it is defined").edit_with(cx, |e| {
            let (end, grid, block) = (Position::End(e.root()), [gx, gy, gz], [bx, by, bz]);
            let mut b = e.builder(end);
            let [blocks, threads] = [grid, block]
                .map(|it| it.into_iter().reduce(|x, y| b.expr(Mul, U32, [x, y])).expect("there are three"));
            let [ctaid, tid] = [CtaId, Tid].map(|reg| b.special(reg, 0));
            let tid = b.expr(Sub, U32, [tid, start]);
            let tests = [[ctaid, blocks], [tid, threads]].map(|pair| b.expr(Compare(Lt), U32, pair));
            let (runs, rounded) =
                (b.expr(And, Pred, tests), b.expr(Add, U32, [threads.into(), Operand::from(31)]));
            let count = b.expr(And, U32, [rounded.into(), Operand::from(-32)]);
            let (ctaid, tid, next) =
                (b.delinearize(ctaid, grid), b.delinearize(tid, block), b.expr(Add, U32, [start, count]));
            let (code, _) = e.clone_body(body, end, &mut map);
            let select = e.wrap_in_if(&code, runs);
            for (reg, lanes) in [(CtaId, ctaid), (NCtaId, grid), (Tid, tid), (NTid, block)] {
                e.replace_special(&code, reg, &lanes)?;
            }
            for node in e.at(select).subtree().map(|node| node.handle()).collect::<Vec<_>>() {
                if let Some(Semantics::Barrier(op)) = e.at(node).semantics(cx)
                    && op.is_for_block()
                {
                    let (mut operands, at) = (e.at(node).operands(cx), usize::from(op.reduces()));
                    operands.splice(at..=at, [barrier.into(), count.into()]);
                    e.set_operands(node, operands)?;
                }
            }
            Ok::<_, Diagnostic>(next)
        })?;
    }
    Ok(fused)
}
