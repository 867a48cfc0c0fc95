//! Passes that remove, merge or fence loads and stores.

pub(super) mod fence_accesses;
pub(super) mod forward_loads;
pub(super) mod merge_accesses;
pub(super) mod promote_slots;
pub(super) mod remove_dead_stores;
mod resize;
pub(super) mod timeline;
