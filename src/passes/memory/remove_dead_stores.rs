//! Dead store elimination (DSE): removes stores to bytes that are overwritten first, or are in a private slot and never loaded.
//!
//! Volatile and ordered stores stay, and so do the arguments and results of calls.

use rustc_hash::FxHashMap;

use super::timeline::{Hazard, Timeline, WINDOW};
use crate::analysis::{Aliasing, BaseUsage, MemoryAccess, Pointers};
use crate::ir::{FuncBody, Node, Slot};
use crate::isa::StateSpace;
use crate::passes::{PassContext, PassOption};

const LOADS: PassOption =
    PassOption::new("loads", 256, "The most different loads of a slot that a store is held against");
pub(crate) const OPTIONS: &[PassOption] = &[WINDOW, LOADS];

/// Removes the stores of a function that no thread can see.
pub(crate) fn remove_dead_stores(func: &mut PassContext<'_>) {
    let pointers = func.analysis::<Pointers>();
    let mut dead = overwritten(&Timeline::new(func));
    dead.extend(
        pointers.usages().flat_map(|usage| never_loaded(func.body(), &pointers, usage, func.option(LOADS))),
    );
    func.edit(|e| dead.iter().for_each(|&store| e.remove(store)));
}

fn is_removable(body: &FuncBody, pointers: &Pointers, access: &MemoryAccess) -> bool {
    access.writes() && pointers.data(body.at(access.node())).is_some()
}

fn never_loaded(body: &FuncBody, pointers: &Pointers, usage: BaseUsage<'_>, most_loads: usize) -> Vec<Node> {
    if !usage.accesses().next().is_some_and(|access| pointers.is_private(access.pointer())) {
        return Vec::new();
    }
    let loads = usage.accesses().filter(|access| access.reads());
    let loads: FxHashMap<_, _> =
        loads.map(|load| ((load.pointer().offset(), load.size_bytes()), load)).collect();
    let is_unread = |store: &&MemoryAccess| {
        loads.len() <= most_loads
            && !loads.values().any(|load| pointers.may_overlap(store, load, Aliasing::default()))
    };
    let stores = usage.accesses().filter(|access| is_removable(body, pointers, access));
    stores.filter(is_unread).map(MemoryAccess::node).collect()
}

/// The stores that a later one of the same region covers.
fn overwritten(timeline: &Timeline<'_>) -> Vec<Node> {
    let Timeline { body, pointers, .. } = timeline;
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
                    (!timeline.is_clobbered(earlier, Hazard::Read, between)).then_some(earlier.node()),
                );
            }
        }
        last.insert(key(0), store);
    }
    dead
}
