//! Facts about the IR. An analysis changes nothing, and says why as well as what.

mod alignment;
mod bounds;
mod call_graph;
mod dominance;
mod facts;
mod induction;
mod liveness;
mod loops;
mod outline;
mod patterns;
mod pointers;
mod pressure;
mod ranges;
mod report;
mod uniformity;

pub use bounds::LaunchBounds;
pub use call_graph::{CallGraph, CallSite, Reachability, Reference, ReferenceKind};
pub use dominance::{Dominators, PostDominators};
pub use facts::FuncFacts;
pub use induction::{Increment, Induction, LoopBound};
pub use liveness::Liveness;
pub use loops::{Loop, Loops, TripCount};
pub use patterns::{AccessPattern, AccessPatterns, Measure, Pattern};
pub(crate) use pointers::Conversion;
pub use pointers::{Aliasing, Base, BaseUsage, MemoryAccess, Offset, Pointer, Pointers};
pub use pressure::{Peak, RegisterPressure};
pub use ranges::{Range, Ranges};
pub use report::{Cost, Finding, FuncReport, Lint, RegisterSummary, Remark, SourceLine, Topic};
pub use uniformity::{Cause, Divergence, Uniform, Uniformity};
