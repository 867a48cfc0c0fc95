//! What special registers hold. Each block is a cluster of its own, and clocks count steps.

use super::Executor;
use crate::eval::Lanes;
use crate::interpret::fault::{Attempt, FaultKind};
use crate::interpret::grid::{SM_COUNT, thread_at};
use crate::isa::{SpecialReg as Reg, mask};

/// On a GPU, dynamic shared memory follows the variables at this alignment.
const DYNAMIC_ALIGN_BYTES: u64 = 16;

impl Executor<'_, '_> {
    pub(super) fn special(&self, reg: Reg, axis: usize) -> Attempt<Lanes> {
        let (program, launch, steps) =
            (self.device.program, self.device.program.launch, self.device.step_count);
        let along = |extents: [u32; 3]| u64::from(extents.get(axis).copied().unwrap_or(0));
        let by_lane = |value: &dyn Fn(usize) -> u64| Ok(std::array::from_fn(value));
        let in_all_lanes = match reg {
            Reg::Tid => return by_lane(&|lane| along(thread_at(launch.block(), self.warp.index, lane))),
            Reg::LaneId => return by_lane(&|lane| lane as u64),
            Reg::LaneMaskEq => return by_lane(&|lane| 1 << lane),
            Reg::LaneMaskLt => return by_lane(&|lane| (1 << lane) - 1),
            Reg::LaneMaskLe => return by_lane(&|lane| (2 << lane) - 1),
            Reg::LaneMaskGe => return by_lane(&|lane| (u32::MAX << lane).into()),
            Reg::LaneMaskGt => return by_lane(&|lane| ((u32::MAX - 1) << lane).into()),
            Reg::NTid => along(launch.block()),
            Reg::CtaId | Reg::ClusterId => along(self.block.coordinates),
            Reg::NCtaId | Reg::NClusterId => along(launch.grid()),
            Reg::WarpId => self.warp.index as u64,
            Reg::NWarpId => 64,
            Reg::SmId => self.block.number % SM_COUNT,
            Reg::NSmId => SM_COUNT,
            Reg::IsExplicitCluster | Reg::ClusterCtaId | Reg::ClusterCtaRank | Reg::CurrentGraphExec => 0,
            Reg::GridId | Reg::ClusterNCtaRank => 1,
            Reg::ClusterNCtaId => along([1; 3]),
            Reg::Clock64 | Reg::GlobalTimer => steps,
            Reg::Clock | Reg::GlobalTimerLo => steps & mask(32),
            Reg::ClockHi | Reg::GlobalTimerHi => steps >> 32,
            Reg::DynamicSmemSize => launch.shared_bytes().into(),
            Reg::TotalSmemSize => {
                // PTX ISA, "%total_smem_size".
                let unit_bytes = if (30..80).contains(&program.module.arch().number()) { 256 } else { 128 };
                let static_bytes = program.layout.shared.variable_bytes.next_multiple_of(DYNAMIC_ALIGN_BYTES);
                (static_bytes + u64::from(launch.shared_bytes())).next_multiple_of(unit_bytes)
            }
            _ => {
                let complaint = format!("reads `{}`, which the interpreter does not model", reg.name());
                return Err(self.problem(FaultKind::Unsupported, complaint));
            }
        };
        Ok([in_all_lanes; 32])
    }
}
