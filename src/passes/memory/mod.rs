//! What the passes on memory share.

mod cells;
mod order;
mod resize;
mod timeline;

pub(super) use cells::Cells;
pub(super) use order::Order;
pub(super) use resize::{held_type, is_resizable, narrow, widen};
pub(super) use timeline::{Hazard, Place, Timeline};
