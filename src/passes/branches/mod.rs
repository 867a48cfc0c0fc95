//! Passes that remove `Select`s.

mod convert_ifs;
mod simplify_control;

pub(crate) use convert_ifs::convert_ifs;
pub(crate) use simplify_control::simplify_control;
