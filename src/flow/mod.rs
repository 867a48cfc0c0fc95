//! Control flow as a graph: dominators, loops, the threaded graph of either form, liveness, values in flight and registers.

mod ancestors;
mod cfg;
mod dominators;
mod flight;
mod graph;
mod hammocks;
mod liveness;
mod loops;
mod registers;
mod thread;

pub(crate) use ancestors::Ancestors;
pub(crate) use cfg::{BlockEnd, Cfg, Copies};
pub(crate) use dominators::Dominators;
pub(crate) use flight::InFlight;
pub(crate) use graph::{Graph, NONE};
pub(crate) use liveness::{Liveness, Ranges, Variable};
pub(crate) use loops::{Loops, find};
pub(crate) use registers::{Class, Move, Registers};
