//! What the passes on memory share.

mod cells;
mod mirror;

mod reach;
mod resize;
mod timeline;

pub(super) use cells::Cells;
pub(super) use mirror::{Counterpart, Mirror};

pub(super) use reach::Reach;
pub(super) use resize::{held_type, is_resizable, narrow, widen};
pub(super) use timeline::{Hazard, Place, Timeline};

use crate::Context;
use crate::analysis::Pointers;
use crate::ir::{Changed, FuncBody, FuncDef};

/// Runs a pass with the pointers of a function, if it has work to do and [`on_structured`](super::on_structured) would.
pub(super) fn with_pointers(
    cx: &Context,
    def: &mut FuncDef,
    has_work: impl FnOnce(&FuncBody) -> bool,
    pass: impl FnOnce(&mut FuncBody, &Pointers) -> Changed,
) -> Changed {
    let Some(body) = def.body_mut() else { return Changed::No };
    let structured = super::structurize(cx, body);
    if !has_work(body) || super::has_values_in_flight(cx, body) {
        return structured;
    }
    let pointers = Pointers::of(cx, def);
    structured | pass(def.body_mut().expect("it had a body"), &pointers)
}
