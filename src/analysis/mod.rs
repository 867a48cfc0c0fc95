//! Facts about the IR. An analysis changes nothing, and says why as well as what.

mod call_graph;

pub use call_graph::{CallGraph, CallSite, Reachability, Reference, ReferenceKind};
