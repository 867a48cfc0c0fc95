//! Passes that make explicit where addresses point.

pub(super) mod analyze_uses;
pub(super) mod infer_spaces;
pub(super) mod lift_pointers;
pub(super) mod lower_pointers;
mod shadow;
