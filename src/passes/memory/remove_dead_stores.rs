//! Removes stores that nothing can read: to bytes of a private slot that are never loaded, or overwritten first.
//!
//! Volatile and ordered stores stay, and so do the arguments and results of calls.

use rustc_hash::FxHashMap;

use super::timeline::{Hazard, Timeline};
use crate::Context;
use crate::analysis::{Aliasing, BaseUsage, MemoryAccess, Pointers};
use crate::ir::{Changed, FuncBody, FuncDef, Node, Slot};
use crate::isa::StateSpace;
use crate::passes::support::with_pointers;

/// With more loads of different extents than this, only a slot's overwritten stores go.
const MOST_LOADS: usize = 256;

/// Removes the stores of a function that no thread can see.
pub(crate) fn remove_dead_stores(cx: &Context, def: &mut FuncDef) -> Changed {
    with_pointers(cx, def, |_| true, |body, pointers| remove(cx, body, pointers))
}

fn remove(cx: &Context, body: &mut FuncBody, pointers: &Pointers) -> Changed {
    let mut dead = overwritten(cx, body, pointers);
    dead.extend(pointers.usages().flat_map(|usage| never_loaded(body, pointers, usage)));
    dead.iter().for_each(|&store| body.remove(store));
    (!dead.is_empty()).into()
}

fn is_removable(body: &FuncBody, pointers: &Pointers, access: &MemoryAccess) -> bool {
    access.writes() && pointers.data(body.at(access.node())).is_some()
}

fn never_loaded(body: &FuncBody, pointers: &Pointers, usage: BaseUsage<'_>) -> Vec<Node> {
    if !usage.accesses().next().is_some_and(|access| pointers.is_private(access.pointer())) {
        return Vec::new();
    }
    let loads = usage.accesses().filter(|access| access.reads());
    let loads: FxHashMap<_, _> =
        loads.map(|load| ((load.pointer().offset(), load.size_bytes()), load)).collect();
    let is_unread = |store: &&MemoryAccess| {
        loads.len() <= MOST_LOADS
            && !loads.values().any(|load| pointers.may_overlap(store, load, Aliasing::default()))
    };
    let stores = usage.accesses().filter(|access| is_removable(body, pointers, access));
    stores.filter(is_unread).map(MemoryAccess::node).collect()
}

/// The stores that a later one of the same region covers.
fn overwritten(cx: &Context, body: &FuncBody, pointers: &Pointers) -> Vec<Node> {
    let timeline = Timeline::new(cx, body, pointers);
    // The last store of a region that starts at a place.
    let mut last = FxHashMap::<_, &MemoryAccess>::default();
    let mut dead = Vec::new();
    for store in pointers.accesses().iter().filter(|access| is_removable(body, pointers, access)) {
        let node = body.at(store.node());
        let (Some(place), Some(size), Some(data)) =
            (timeline.place(store), store.size_bytes(), pointers.data(node))
        else {
            continue;
        };
        if store.pointer().space() == Some(StateSpace::Param) || data.lanes.contains(&Slot::Sink) {
            continue;
        }
        let key = |distance: u32| (node.parent().map(|region| region.handle()), place.plus(distance.into()));
        for distance in 0..size {
            let is_covered =
                |earlier: &&MemoryAccess| earlier.size_bytes().is_some_and(|bytes| distance + bytes <= size);
            if let Some(earlier) = last.remove(&key(distance)).filter(is_covered) {
                let between = timeline.order.nodes[earlier.node()].end..timeline.order.point(store.node());
                dead.extend(
                    (!timeline.is_disturbed(earlier, Hazard::Read, between)).then_some(earlier.node()),
                );
            }
        }
        last.insert(key(0), store);
    }
    dead
}
