//! Passes that make explicit where addresses point.

mod analyze_uses;
mod infer_spaces;
mod lift_pointers;
mod lower_pointers;
mod shadow;

pub(crate) use analyze_uses::analyze_uses;
pub(crate) use infer_spaces::infer_spaces;
pub(crate) use lift_pointers::lift_pointers;
pub(crate) use lower_pointers::lower_pointers;
