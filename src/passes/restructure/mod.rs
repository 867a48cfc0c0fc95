//! Edits that reach beyond one function. They are methods of [`Module`](crate::Module), and want structured functions.

mod clone;
mod outline;
mod signature;
