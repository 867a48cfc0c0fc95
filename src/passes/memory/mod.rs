//! Passes that remove or merge loads and stores.

mod forward_loads;
mod merge_accesses;
mod promote_slots;
mod remove_dead_stores;
mod resize;
mod timeline;

pub(crate) use forward_loads::forward_loads;
pub(crate) use merge_accesses::merge_accesses;
pub(crate) use promote_slots::promote_slots;
pub(crate) use remove_dead_stores::remove_dead_stores;
