//! Sparse conditional constant propagation (SCCP): puts numbers in the place of the values that [`Constants`] finds.
//!
//! Approximate results, NaNs and what PTX leaves unspecified are left to the hardware. Linear.

use crate::analysis::Constants;
use crate::flow::InFlight;
use crate::ir::{Step, Value};
use crate::passes::PassContext;

/// Replaces the values that are constant. The tests that this decides are left for `simplify-control`.
pub(crate) fn fold_constants(func: &mut PassContext<'_>) {
    let (cx, constants) = (func.cx(), func.analysis::<Constants>());
    let in_flight = func.analysis::<InFlight>();
    func.edit(|e| {
        e.sweep(|e, step| {
            let values = match step {
                Step::EnterRegion(region) => e.at(region).inputs(),
                Step::EnterNode(node) => e.at(node).outputs(),
                _ => return,
            };
            let number = |&value: &Value| {
                Some((value, constants.of_value(value).filter(|_| !in_flight.is_staged(value))?))
            };
            let (count, numbers) = (values.len(), values.iter().filter_map(number).collect::<Vec<_>>());
            for &(value, bits) in &numbers {
                let number = e.constant_like(value, bits);
                e.replace(value, number);
            }
            if let Step::EnterNode(node) = step
                && numbers.len() == count.max(1)
                && e.at(node).is_movable(cx)
            {
                e.remove(node);
            }
        })
    });
}
