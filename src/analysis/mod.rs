//! Facts about the IR. An analysis changes nothing, and says why as well as what.

mod bounds;
mod call_graph;
mod induction;
mod loops;
mod outline;
mod pointers;
mod ranges;

pub use bounds::LaunchBounds;
pub use call_graph::{CallGraph, CallSite, Reachability, Reference, ReferenceKind};
pub use induction::{Increment, Induction, LoopBound};
pub use loops::{Loop, Loops, TripCount};
pub(crate) use pointers::Conversion;
pub use pointers::{Aliasing, Base, BaseUsage, MemoryAccess, Offset, Pointer, Pointers};
pub use ranges::{Range, Ranges};
