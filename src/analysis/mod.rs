//! Facts about the IR. An analysis changes nothing, and says why as well as what.

mod bounds;
mod call_graph;
mod induction;
mod loops;
mod outline;
mod ranges;

pub use bounds::LaunchBounds;
pub use call_graph::{CallGraph, CallSite, Reachability, Reference, ReferenceKind};
pub use induction::{Increment, Induction, LoopBound};
pub use loops::{Loop, Loops, TripCount};
pub use ranges::{Range, Ranges};
