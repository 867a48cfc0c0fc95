//! What special registers hold. Each block is a cluster of its own, and clocks count steps.

use super::Executor;
use crate::eval::Lanes;
use crate::interpret::grid::{SM_COUNT, thread_at};
use crate::isa::SpecialReg as Reg;
use crate::isa::mask;

/// On a GPU, dynamic shared memory follows the variables at this alignment.
const DYNAMIC_ALIGN_BYTES: u64 = 16;

/// The thread that reads a special register: all that its value depends on.
#[derive(Default)]
struct Reader {
    lane: u32,
    warp: u64,
    block_number: u64,
    /// These four are along the axis that is read.
    thread: u32,
    threads: u32,
    block: u32,
    blocks: u32,
    is_real_axis: bool,
    steps: u64,
    dynamic_shared_bytes: u64,
    shared_bytes: u64,
}

fn value(reg: Reg, at: &Reader) -> Option<u64> {
    Some(match reg {
        Reg::Tid => at.thread.into(),
        Reg::NTid => at.threads.into(),
        Reg::CtaId | Reg::ClusterId => at.block.into(),
        Reg::NCtaId | Reg::NClusterId => at.blocks.into(),
        Reg::LaneId => at.lane.into(),
        Reg::WarpId => at.warp,
        Reg::NWarpId => 64,
        Reg::SmId => at.block_number % SM_COUNT,
        Reg::NSmId => SM_COUNT,
        Reg::IsExplicitCluster | Reg::ClusterCtaId | Reg::ClusterCtaRank | Reg::CurrentGraphExec => 0,
        Reg::GridId | Reg::ClusterNCtaRank => 1,
        Reg::ClusterNCtaId => at.is_real_axis.into(),
        Reg::LaneMaskEq => 1 << at.lane,
        Reg::LaneMaskLt => (1 << at.lane) - 1,
        Reg::LaneMaskLe => (2 << at.lane) - 1,
        Reg::LaneMaskGe => u64::from(u32::MAX << at.lane),
        Reg::LaneMaskGt => u64::from((u32::MAX - 1) << at.lane),
        Reg::Clock64 | Reg::GlobalTimer => at.steps,
        Reg::Clock | Reg::GlobalTimerLo => at.steps & mask(32),
        Reg::ClockHi | Reg::GlobalTimerHi => at.steps >> 32,
        Reg::DynamicSmemSize => at.dynamic_shared_bytes,
        Reg::TotalSmemSize => at.shared_bytes,
        _ => return None,
    })
}

pub(in crate::interpret) fn is_modelled(reg: Reg) -> bool {
    value(reg, &Reader::default()).is_some()
}

impl Executor<'_, '_> {
    pub(super) fn special(&self, reg: Reg, axis: usize) -> Lanes {
        let (launch, layout) = (self.device.program.launch, &self.device.program.layout);
        let along = |extents: [u32; 3]| extents.get(axis).copied().unwrap_or(0);
        // PTX ISA, "%total_smem_size".
        let unit_bytes =
            if (30..80).contains(&self.device.program.module.arch().number()) { 256 } else { 128 };
        let shared_bytes = layout.shared.variable_bytes.next_multiple_of(DYNAMIC_ALIGN_BYTES)
            + u64::from(launch.shared_bytes());
        let mut reader = Reader {
            warp: self.warp.index as u64,
            block_number: self.block.number,
            threads: along(launch.block()),
            block: along(self.block.coordinates),
            blocks: along(launch.grid()),
            is_real_axis: axis < 3,
            steps: self.device.step_count,
            dynamic_shared_bytes: launch.shared_bytes().into(),
            shared_bytes: shared_bytes.next_multiple_of(unit_bytes),
            ..Reader::default()
        };
        std::array::from_fn(|lane| {
            reader.lane = lane as u32;
            if reg == Reg::Tid {
                reader.thread = along(thread_at(launch.block(), self.warp.index, lane));
            }
            value(reg, &reader).expect("only modelled registers are compiled")
        })
    }
}
