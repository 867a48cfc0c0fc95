//! Facts about the IR. An analysis changes nothing, and says why as well as what.

mod bounds;
mod call_graph;
mod induction;
mod loops;
mod outline;
mod ranges;
mod pointers;

pub use bounds::LaunchBounds;
pub use call_graph::{CallGraph, CallSite, Reachability, Reference, ReferenceKind};
pub use induction::{Increment, Induction, LoopBound};
pub use loops::{Loop, Loops, TripCount};
pub use ranges::{Range, Ranges};
pub(crate) use pointers::Conversion;
pub use pointers::{Aliasing, Base, BaseUsage, MemoryAccess, Offset, Pointer, Pointers};
