//! Redundant load elimination: replaces a load by what an earlier load or store on every path to it has in a register.
//!
//! Nothing between the two may write those bytes or order memory; if the load is in a loop that a store is outside,
//! nothing in that loop either. Loads that are volatile, ordered or say how to cache stay.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::resize::{is_resizable, narrow, widen};
use super::timeline::{Hazard, Place, Timeline};
use crate::ir::{Editor, Node, Value};
use crate::isa::{ScalarType, StateSpace};
use crate::passes::PassContext;

/// Removes the loads of a function whose values it already has.
pub(crate) fn forward_loads(func: &mut PassContext<'_>) {
    let redundant = find(&Timeline::new(func));
    func.edit(|e| redundant.into_iter().for_each(|load| replace(e, load)));
}

fn replace(e: &mut Editor<'_>, Redundant { load, ty, lanes }: Redundant) {
    for (loaded, known) in lanes {
        let (reg, mut value) = (e.at(loaded).ty(), e.resolve(known.value));
        if !(known.is_loaded && known.ty == ty && e.at(value).ty() == reg) {
            let held = narrow(&mut e.before(load), value, known.ty);
            value = widen(&mut e.before(load), held, ty, reg);
        }
        e.replace(loaded, value);
    }
    e.remove(load);
}

/// A register that had the bytes of a place just after a node.
#[derive(Copy, Clone)]
struct Known {
    node: Node,
    value: Value,
    ty: ScalarType,
    is_loaded: bool,
    /// The point at which the node's region ends.
    visible_until: u32,
}

struct Redundant {
    load: Node,
    ty: ScalarType,
    lanes: SmallVec<[(Value, Known); 1]>,
}

fn find(timeline: &Timeline<'_>) -> Vec<Redundant> {
    let Timeline { body, pointers, order, .. } = timeline;
    // Each list is in the order of the code. What a region that has ended added is dropped when it is next looked at.
    let mut known = FxHashMap::<(Place, u32), SmallVec<[Known; 1]>>::default();
    let (mut loops, mut redundant) = (Vec::<Node>::new(), Vec::new());
    for at in body.nodes() {
        let (node, point) = (at.handle(), order.point(at.handle()));
        while loops.pop_if(|innermost| order.nodes[*innermost].end <= point).is_some() {}
        loops.extend(at.as_loop().map(|_| node));
        let (Some(data), [access]) = (pointers.data(at), pointers.accesses_of(node)) else { continue };
        let Some(place) = timeline.place(access) else { continue };
        if !data.values(at).all(|(_, value)| is_resizable(data.ty, body.at(value).ty())) {
            continue;
        }
        let key = |distance: i64| (place.plus(distance), data.lane_bytes());
        let still_known = |(distance, loaded): (i64, Value)| {
            let earlier = known.get_mut(&key(distance))?;
            earlier
                .truncate(earlier.iter().rposition(|it| point < it.visible_until).map_or(0, |last| last + 1));
            let known = *earlier.last()?;
            let since = order.nodes[known.node].end;
            let repeated = loops.get(loops.partition_point(|&outer| order.point(outer) < since));
            // Keeping a loaded value through a loop costs a register, and makes ptxas unroll loops whose bound it is.
            // Whether that pays is left to ptxas, which hoists loads itself.
            if known.is_loaded && repeated.is_some() && access.pointer().space() != Some(StateSpace::Param) {
                return None;
            }
            let until = repeated.map_or(point, |&outermost| order.nodes[outermost].end);
            (!timeline.is_clobbered(access, Hazard::Write, since..until)).then_some((loaded, known))
        };
        if access.reads()
            && !data.has_hints
            && let Some(lanes) = data.values(at).map(still_known).collect()
        {
            redundant.push(Redundant { load: node, ty: data.ty, lanes });
        }
        let visible_until = at.parent().map_or(0, |region| order.regions[region.handle()].end);
        // A redundant load is noted too, so that the next question looks at fewer nodes.
        for (distance, value) in data.values(at) {
            let entry = Known { node, value, ty: data.ty, is_loaded: access.reads(), visible_until };
            known.entry(key(distance)).or_default().push(entry);
        }
    }
    redundant
}
