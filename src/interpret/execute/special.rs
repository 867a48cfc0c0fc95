//! What special registers hold. Clocks count steps, and what the driver or a profiler would set is 0.

use super::Executor;
use crate::interpret::grid::{SM_COUNT, coordinates, thread_at};
use crate::interpret::layout::RESERVED_SHARED_BYTES;
use crate::isa::{SpecialReg as Reg, mask};

/// On a GPU, dynamic shared memory follows the variables at this alignment.
const DYNAMIC_ALIGN_BYTES: u64 = 16;

/// Gives what a lane reads along an axis.
pub(in crate::interpret) type Reader = fn(&Executor<'_, '_>, usize, usize) -> u64;

/// `None` if the register is not modelled.
pub(in crate::interpret) fn reader(reg: Reg) -> Option<Reader> {
    Some(match reg {
        Reg::Tid => {
            |at, lane, axis| along(thread_at(at.device.program.launch.block(), at.warp.index, lane), axis)
        }
        Reg::NTid => |at, _, axis| along(at.device.program.launch.block(), axis),
        Reg::ClusterId => {
            |at, _, axis| along(coordinates(at.device.program.cluster_grid(), at.cluster.number), axis)
        }
        Reg::NClusterId => |at, _, axis| along(at.device.program.cluster_grid(), axis),
        Reg::CtaId => |at, _, axis| along(at.block.coordinates, axis),
        Reg::NCtaId => |at, _, axis| along(at.device.program.launch.grid(), axis),
        Reg::LaneId => |_, lane, _| lane as u64,
        Reg::WarpId => |at, _, _| at.warp.index as u64,
        Reg::NWarpId => |_, _, _| 64,
        Reg::SmId => |at, _, _| (at.block.number + u64::from(at.device.is_contrary)) % SM_COUNT,
        Reg::NSmId => |_, _, _| SM_COUNT,
        Reg::IsExplicitCluster => |at, _, _| at.device.program.cluster.is_some().into(),
        Reg::ClusterCtaId => {
            |at, _, axis| along(coordinates(at.device.program.cluster_extents(), at.block.rank as u64), axis)
        }
        Reg::ClusterNCtaId => |at, _, axis| along(at.device.program.cluster_extents(), axis),
        Reg::ClusterCtaRank => |at, _, _| at.block.rank as u64,
        Reg::ClusterNCtaRank => |at, _, _| at.device.program.blocks_per_cluster().into(),
        Reg::CurrentGraphExec | Reg::EnvReg(_) | Reg::Pm(_) | Reg::PmWide(_) => |_, _, _| 0,
        Reg::GridId => |_, _, _| 1,
        Reg::ReservedSmemOffsetCap => |_, _, _| RESERVED_SHARED_BYTES,
        Reg::AggrSmemSize => |at, _, _| at.total_shared_bytes() + RESERVED_SHARED_BYTES,
        Reg::LaneMaskEq => |_, lane, _| 1 << lane,
        Reg::LaneMaskLt => |_, lane, _| (1 << lane) - 1,
        Reg::LaneMaskLe => |_, lane, _| (2 << lane) - 1,
        Reg::LaneMaskGe => |_, lane, _| (u32::MAX << lane).into(),
        Reg::LaneMaskGt => |_, lane, _| ((u32::MAX - 1) << lane).into(),
        Reg::Clock64 | Reg::GlobalTimer => |at, _, _| at.clock(),
        Reg::Clock | Reg::GlobalTimerLo => |at, _, _| at.clock() & mask(32),
        Reg::ClockHi | Reg::GlobalTimerHi => |at, _, _| at.clock() >> 32,
        Reg::DynamicSmemSize => |at, _, _| at.device.program.launch.shared_bytes().into(),
        Reg::TotalSmemSize => |at, _, _| at.total_shared_bytes(),
        _ => return None,
    })
}

fn along(extents: [u32; 3], axis: usize) -> u64 {
    extents.get(axis).copied().unwrap_or(0).into()
}

impl Executor<'_, '_> {
    fn clock(&self) -> u64 {
        if self.device.is_contrary { 3 * self.device.step_count + 1001 } else { self.device.step_count }
    }

    /// PTX ISA, "%total_smem_size".
    fn total_shared_bytes(&self) -> u64 {
        let program = self.device.program;
        let unit_bytes = if (30..80).contains(&program.module.arch().number()) { 256 } else { 128 };
        let static_bytes = program.layout.shared.variable_bytes.next_multiple_of(DYNAMIC_ALIGN_BYTES);
        (static_bytes + u64::from(program.launch.shared_bytes())).next_multiple_of(unit_bytes)
    }
}
