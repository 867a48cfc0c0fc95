//! Sparse conditional constant propagation (SCCP): puts numbers in the place of the values that [`Constants`] finds.
//!
//! Approximate results, NaNs and what PTX leaves unspecified are left to the hardware. Linear.

use crate::analysis::Constants;
use crate::flow::InFlight;
use crate::ir::{Editor, Step, Value};
use crate::passes::PassContext;

/// Replaces the values that are constant. The tests that this decides are left for `simplify-control`.
pub(crate) fn fold_constants(func: &mut PassContext<'_>) {
    let (constants, in_flight) = (func.analysis::<Constants>(), func.analysis::<InFlight>());
    func.edit(|e| e.sweep(|e, step| fold(e, step, &constants, &in_flight)));
}

/// One step of a sweep.
#[inline]
pub(crate) fn fold(e: &mut Editor<'_>, step: Step, constants: &Constants, in_flight: &InFlight) {
    let values = match step {
        Step::EnterRegion(region) => e.at(region).inputs(),
        Step::EnterNode(node) => e.at(node).outputs(),
        _ => return,
    };
    let number =
        |&value: &Value| Some((value, constants.of_value(value).filter(|_| !in_flight.is_staged(value))?));
    if values.iter().all(|value| number(value).is_none()) {
        return;
    }
    let (count, numbers) = (values.len(), values.iter().filter_map(number).collect::<Vec<_>>());
    for &(value, bits) in &numbers {
        let number = e.constant_like(value, bits);
        e.replace(value, number);
    }
    if let Step::EnterNode(node) = step
        && numbers.len() == count
        && e.at(node).is_movable(e.cx())
    {
        e.remove(node);
    }
}
