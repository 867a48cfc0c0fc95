//! A grid on several cores gives what it gives on one.

use ptxt::interpret::{self, Outcome, RunError};

use super::{kernel, launch, words};
use crate::lower;

fn on_cores(count: usize, ending: &str) -> Result<Outcome, RunError> {
    on_cores_with(count, "", ending)
}

/// Long enough to be shared out. `b` is the number of the block.
fn on_cores_with(count: usize, declarations: &str, ending: &str) -> Result<Outcome, RunError> {
    let module = lower(&kernel(&format!(
        "{declarations} mov.u32 b, %ctaid.x; mov.u32 r, 0; mov.u32 a, 0;
         L: mad.lo.u32 r, r, 3, t; add.u32 a, a, 1; setp.lt.u32 p, a, 1500; @p bra L; {ending}"
    )));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
    pool.install(|| interpret::run(&module, &launch(12, 1)))
}

#[test]
fn blocks_that_are_apart_or_that_meet_give_the_results_of_one_core() {
    for ending in [
        "",
        "ld.u32 a, [scratch]; mad.lo.u32 r, a, 5, b; st.u32 [scratch], r;",
        // The last store is of what memory held at the start.
        "sub.u32 a, 11, b; st.u32 [scratch], a;",
        "cvt.u64.u32 x, b; add.u64 x, x, scratch; st.u8 [x], b;",
        "setp.eq.u32 p, b, 2; @p st.u32 [scratch], 7; ld.u32 r, [scratch];",
    ] {
        let [one, three] = [1, 3].map(|count| on_cores(count, ending).unwrap());
        let summary =
            |it: &Outcome| (words(it, "out"), words(it, "scratch"), it.step_count(), it.instruction_count());
        assert_eq!(summary(&one), summary(&three), "{ending}");
    }
}

#[test]
fn the_first_fault_in_the_order_of_the_grid_is_reported() {
    let Err(RunError::Fault(fault)) = on_cores(3, "setp.ge.u32 p, b, 7; @p trap;") else { panic!() };
    assert_eq!(fault.block(), [7, 0, 0]);
    // Only a block that missed the store would trap.
    on_cores(
        3,
        "setp.eq.u32 p, b, 0; @p st.u32 [scratch], 1; ld.u32 a, [scratch]; setp.eq.u32 p, a, 0; @p trap;",
    )
    .unwrap();
}

#[test]
fn a_fault_does_not_wait_for_a_later_block_that_never_ends() {
    let endless = ".func f(.reg .b32 n) { .reg .pred p; .reg .b32 m; setp.eq.u32 p, n, 0; @p ret; sub.u32 m, n, 1; call f, (m); call f, (m); } ---";
    let result = on_cores_with(
        3,
        endless,
        "setp.eq.u32 p, b, 2; @p trap; setp.gt.u32 p, b, 2; mov.u32 a, 60; @p call f, (a);",
    );
    assert!(matches!(result, Err(RunError::Fault(fault)) if fault.block() == [2, 0, 0]));
}
