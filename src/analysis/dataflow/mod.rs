//! The sparse dataflow solver, after MLIR's: an analysis gives a [`Lattice`] and a transfer function for instructions,
//! and the solver finds the fixed point over all control flow.
//!
//! [`forward`] follows values from where they are made, and [`backward`] from where they are read. A *phi* is any value
//! that control flow makes: an output of a `Select` or a `Loop`, or an input of a loop's body or of a block.
//!
//! Neither recurses, and neither solves an inner loop anew for each iteration of an outer one. So the time is the size
//! of the function times the height of the lattice, however deep its loops.

mod backward;
mod facts;
mod forward;
mod history;
mod phis;
mod placeholders;
mod solver;
mod widening;

pub use backward::backward;
pub use facts::Facts;
pub use forward::{Bound, Forward};
pub(crate) use phis::Phis;
pub use placeholders::Placeholders;
pub use solver::forward;

/// What an analysis knows of one value. The default is *bottom*: nothing has reached the value yet.
pub trait Lattice: Clone + Default + PartialEq {
    /// What holds of a value that is either of the two. Joining with bottom changes nothing.
    #[must_use]
    fn join(&self, other: &Self) -> Self;

    /// The join on the back edge of a loop, which has been taken `count` times before. A lattice with long rising
    /// chains must jump ahead here.
    #[must_use]
    fn widen(&self, next: &Self, _count: u32) -> Self {
        self.join(next)
    }

    /// What holds of a value of which both are true. A flow-sensitive analysis wins back by this what widening lost.
    #[must_use]
    fn meet(&self, _other: &Self) -> Self {
        self.clone()
    }
}

/// Whether a property may hold.
impl Lattice for bool {
    fn join(&self, other: &Self) -> Self {
        self | other
    }
}
