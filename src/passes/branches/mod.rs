//! Passes that remove branches.

mod convert_ifs;
mod simplify_control;

pub(super) use convert_ifs::{OPTIONS as CONVERT_OPTIONS, convert_ifs};
pub(crate) use simplify_control::simplify_control;
