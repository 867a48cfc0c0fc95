//! Passes that only remove what no run can tell is there.

mod remove_dead_code;
mod remove_dead_globals;

pub(crate) use remove_dead_code::remove_dead_code;
pub(crate) use remove_dead_globals::{is_known_to_host, keep_only_needed, remove_dead_globals};
