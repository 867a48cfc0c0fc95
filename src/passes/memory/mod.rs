//! Passes that remove or merge loads and stores.

mod forward_loads;
mod merge_accesses;
mod promote_slots;
mod remove_dead_stores;
mod resize;
mod timeline;

pub(super) use forward_loads::forward_loads;
pub(super) use merge_accesses::{OPTIONS as MERGE_OPTIONS, merge_accesses};
pub(super) use promote_slots::{OPTIONS as PROMOTE_OPTIONS, promote_slots};
pub(super) use remove_dead_stores::{OPTIONS as DEAD_STORE_OPTIONS, remove_dead_stores};
pub(super) use timeline::WINDOW;
