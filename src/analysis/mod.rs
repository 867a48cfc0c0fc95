//! Facts about the IR. An analysis changes nothing, and says why as well as what.
//!
//! | Analysis | Says |
//! | --- | --- |
//! | [`Constants`] | What is always one number: sparse conditional constant propagation (SCCP) |
//! | [`LiveCode`] | What an effect depends on, for dead code elimination (DCE) |
//! | [`Ranges`] | The known bits and the intervals of each integer |
//! | [`Loops`] | Nests, induction variables and trip counts: a small scalar evolution (SCEV) |
//! | [`Uniformity`] | What is the same in a warp or a block: divergence analysis |
//! | [`Pointers`] | Where addresses point, and which accesses may overlap: alias analysis |
//! | [`AccessPatterns`] | The sectors and the bank conflicts of each access |
//! | [`Liveness`], [`RegisterPressure`] | The values and the registers that are live at each node |
//! | [`MachineCode`] | What ptxas has made of each function: registers, spills and instructions |
//! | [`BlockResources`], [`Occupancy`] | What a block takes of a multiprocessor, and how many fit |
//! | [`Dominators`], [`PostDominators`] | Which blocks come before and after which, until a function is structured |
//! | [`CallGraph`] | Which symbols of a module need which |
//! | [`Cooperation`] | How the threads of a kernel depend on each other, for passes that reschedule them |
//! | [`FuncReport`] | What `ptxt analyze` shows of a function |
//!
//! Each is made by `of`, and is asked by `of_value`, `of_node`, or `at` for a value where a node reads it. It is a
//! snapshot: after an edit, make it again. Those that take [`LaunchBounds`] hold for the launches that these allow.
//!
//! [`dataflow`] is the solver that they run on, and [`cost`] the cost model.
//!
//! All hold of any valid function, but those about values say little until it is structured.

mod affine;
mod alignment;
mod all;
mod bounds;
mod call_graph;
mod constants;
mod cooperation;
pub mod cost;
pub mod dataflow;
mod dominance;
mod induction;
mod info;
mod live_code;
mod liveness;
mod loops;
mod machine_code;
mod occupancy;
mod offset;
mod order;
mod patterns;
mod pointers;
mod pressure;
mod ranges;
mod report;
mod uniformity;

pub(crate) use affine::{Affine, AffineForms, AffineTerm};
pub use bounds::LaunchBounds;
pub use call_graph::{CallGraph, CallSite, Reachability, Reference};
pub use constants::Constants;
pub(crate) use constants::Evaluator;
pub use cooperation::Cooperation;
pub use dominance::{Dominators, PostDominators};
use induction::LoopBound;
pub use induction::{Increment, Induction};
pub use live_code::LiveCode;
pub use liveness::Liveness;
pub use loops::{Loop, Loops, TripCount};
pub use machine_code::{MachineCode, ResourceUsage, SassLine};
pub use occupancy::{BlockResources, Limiter, Occupancy};
pub use offset::Offset;
pub(crate) use order::Order;
pub(crate) use patterns::Measure;
pub use patterns::{AccessPattern, AccessPatterns, Cost, WarpPattern};
pub(crate) use pointers::Conversion;
pub use pointers::{Aliasing, Base, BaseUsage, MemoryAccess, Pointer, Pointers};
pub(crate) use pressure::spill_threshold;
pub use pressure::{Peak, RegisterPressure};
pub use ranges::{IntRange, Ranges};
pub use report::{Finding, FuncReport, Lint};
pub(crate) use report::{SourceLine, SourceLines, Topic};
pub use uniformity::{Cause, Divergence, Uniform, Uniformity};
