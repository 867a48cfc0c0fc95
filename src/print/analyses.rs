//! What the analyses find, as overlays.

use super::{Fact, Overlay};
use crate::Module;
use crate::analysis::{FuncReport, LaunchBounds, RegisterPressure, Topic};
use crate::ir::Func;

/// The most registers that a thread can have.
const MOST_REGISTERS: f32 = 255.0;

/// None for a module that is not valid, and only the pressure for a function that is not structured.
pub(super) fn overlays(module: &Module, funcs: &[Func], block: Option<[u32; 3]>) -> Vec<Overlay> {
    if module.verify().is_err() {
        return Vec::new();
    }
    let mut divergence =
        Overlay::new("Divergence", "Whether the threads of a warp stay together at each branch and barrier");
    let mut memory = Overlay::new(
        "Memory",
        "Sectors for each global access of a warp, and bank conflicts for each shared one",
    );
    let mut loops = Overlay::new("Loops", "How often each loop runs");
    let mut pressure = Overlay::new("Pressure", "How many 32-bit registers are live at each line");

    let is_structured = |&func: &Func| module.func(func).body().is_some_and(|body| body.is_structured());
    let structured: Vec<_> = funcs.iter().copied().filter(is_structured).collect();
    // A size that a kernel does not allow says nothing about it.
    let fits = |&func: &Func| {
        block.is_some_and(|block| LaunchBounds::check_block(module.cx(), module.func(func), block).is_ok())
    };
    let (sized, others): (Vec<_>, Vec<_>) = structured.into_iter().partition(fits);
    let reports = [FuncReport::of_each(module, &sized, block), FuncReport::of_each(module, &others, None)];
    for report in reports.iter().flatten() {
        for remark in &report.remarks {
            let overlay = match remark.topic {
                Topic::Branch(_) | Topic::Barrier(_) => &mut divergence,
                Topic::Access { .. } => &mut memory,
                Topic::Loop(_) => &mut loops,
            };
            let fact = Fact::new(&remark.label, remark.heat).with_detail(&remark.detail);
            overlay.add(report.func(), remark.node, fact);
        }
    }

    for (&func, live) in funcs.iter().zip(RegisterPressure::of_each(module, funcs)) {
        let peak = live.peak().map(|peak| peak.node());
        for node in
            module.func(func).body().into_iter().flat_map(|body| body.nodes()).map(|node| node.handle())
        {
            let Some(count) = live.of_node(node) else { continue };
            let fact = match peak == Some(node) {
                true => Fact::new(format!("peak: {count}"), 1.0).with_detail(format!(
                    "ptxas is estimated to need {} registers",
                    live.estimated_registers()
                )),
                false => Fact::new(count.to_string(), 0.2 + 0.8 * count as f32 / MOST_REGISTERS),
            };
            pressure.add(func, node, fact);
        }
    }
    [divergence, memory, loops, pressure].into_iter().filter(|overlay| !overlay.facts.is_empty()).collect()
}
