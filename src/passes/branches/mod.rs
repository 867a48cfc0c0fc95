//! Passes that remove branches.

pub(super) mod convert_ifs;
pub(super) mod simplify_control;
