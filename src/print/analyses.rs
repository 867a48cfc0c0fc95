//! What the analyses find, as overlays.

use itertools::Itertools;

use super::{Fact, Overlay};
use crate::Module;
use crate::analysis::{FuncReport, LaunchBounds, MachineCode, Occupancy, RegisterPressure, Topic};
use crate::ir::Func;

/// The most registers that a thread can have.
const MOST_REGISTERS: f32 = 255.0;

/// None for a module that is not valid, and only the pressure for a function that is not structured.
pub(super) fn overlays(
    module: &Module,
    funcs: &[Func],
    block: Option<[u32; 3]>,
    code: Option<&MachineCode>,
) -> Vec<Overlay> {
    if module.verify().is_err() {
        return Vec::new();
    }
    let mut divergence = Overlay::new(
        "Divergence",
        "Whether all threads of a warp go the same way at each branch, and get to each barrier",
    );
    let mut memory = Overlay::new(
        "Memory",
        "Coalescing, as the 32-byte sectors that a warp's global access touches, and bank conflicts in shared memory",
    );
    let mut loops = Overlay::new("Loops", "How many iterations each loop runs");
    let mut pressure =
        Overlay::new("Register pressure", "How many 32-bit registers of a thread are live at each line");
    let mut occupancy =
        Overlay::new("Occupancy", "How many warps of each kernel an SM holds at once, and what limits that");

    let is_structured = |&func: &Func| module.func(func).body().is_some_and(|body| body.is_structured());
    let structured: Vec<_> = funcs.iter().copied().filter(is_structured).collect();
    // A size that a kernel does not allow says nothing about it.
    let fits = |&func: &Func| {
        block.is_some_and(|block| LaunchBounds::check_block(module.cx(), module.func(func), block).is_ok())
    };
    let (sized, others): (Vec<_>, Vec<_>) = structured.into_iter().partition(fits);
    let reports = [FuncReport::of_each(module, &sized, block), FuncReport::of_each(module, &others, None)];
    for report in reports.into_iter().flatten() {
        let report = &code.into_iter().fold(report, FuncReport::with_machine_code);
        for remark in &report.remarks {
            let overlay = match remark.topic {
                Topic::Branch(_) | Topic::Guard(_) | Topic::Barrier(_) => &mut divergence,
                Topic::Access { .. } => &mut memory,
                Topic::Loop(_) => &mut loops,
            };
            let fact = Fact::new(&remark.label, remark.heat).with_detail(&remark.detail);
            overlay.add(report.func(), remark.node, fact);
        }
        for overlay in [&mut divergence, &mut memory, &mut loops] {
            if overlay.facts.contains_key(&report.func()) {
                let label = format!("assumes {}", report.block_assumption());
                let detail = format!("The analysis {label}; `--block X,Y,Z` sets the size of a block");
                overlay.summarize(report.func(), Fact::new(label, 0.2).with_detail(detail));
            }
        }
        if let Some(found) = report.occupancy() {
            occupancy.summarize(report.func(), occupancy_fact(report, found));
        }
    }

    for (&func, live) in funcs.iter().zip(RegisterPressure::of_each(module, funcs)) {
        let peak = live.peak().map(|peak| peak.node());
        let need = match code.and_then(|code| code.usage(func)?.registers) {
            Some(count) => format!("ptxas has allocated {count} registers"),
            None => format!("ptxas is estimated to need {} registers", live.estimated_registers()),
        };
        if let Some(peak) = live.peak() {
            let label = format!("up to {} live registers", peak.registers());
            let detail = format!("{need}, for any size of block");
            pressure.summarize(func, Fact::new(label, 0.2).with_detail(detail));
        }
        for node in
            module.func(func).body().into_iter().flat_map(|body| body.nodes()).map(|node| node.handle())
        {
            let Some(count) = live.of_node(node) else { continue };
            let fact = match peak == Some(node) {
                true => Fact::new(format!("peak: {count}"), 1.0).with_detail(&need),
                false => Fact::new(count.to_string(), 0.2 + 0.8 * count as f32 / MOST_REGISTERS),
            };
            pressure.add(func, node, fact);
        }
    }
    [divergence, memory, loops, pressure, occupancy]
        .into_iter()
        .filter(|overlay| !overlay.summaries.is_empty())
        .collect()
}

fn occupancy_fact(report: &FuncReport, occupancy: Occupancy) -> Fact {
    let (fraction, threads) = (occupancy.fraction(), occupancy.resources().threads);
    let mut label = format!("occupancy {}% with {threads} threads", (100.0 * fraction).round());
    if fraction < 1.0 {
        label += &format!(", limited by {}", occupancy.limiters().join(" and "));
    }
    Fact::new(label, 1.0 - fraction as f32)
        .with_detail(format!("{occupancy}, {}", report.occupancy_assumptions()))
}
