//! What an observer is told.

use ptxt::interpret::{Allocation, Interpreter, LaneAccess, Observer, Warp};
use ptxt::ir::{FuncBody, Node, NodeKind, Origin, Value};
use ptxt::isa::{self, StateSpace};

use super::{four_forms, kernel, launch};

struct Log<'a> {
    body: &'a FuncBody,
    instruction_count: u64,
    /// What the loop's input is in each round, in each active lane.
    counters: Vec<Vec<Option<u64>>>,
    arms: Vec<Vec<u32>>,
    stores: Vec<(usize, StateSpace, Allocation, u64, u64)>,
}

impl Observer for Log<'_> {
    fn node(&mut self, warp: &Warp<'_>, _: Node) {
        self.instruction_count += u64::from(warp.active().count_ones());
    }

    fn value(&mut self, warp: &Warp<'_>, value: Value) {
        if let Origin::Input(region) = self.body.at(value).origin()
            && matches!(self.body.at(region).parent().map(|node| node.kind()), Some(NodeKind::Loop(_)))
        {
            self.counters.push(warp.lanes().map(|lane| warp.bits(value, lane)).collect());
        }
    }

    fn branch(&mut self, warp: &Warp<'_>, node: Node, arms: &[u32]) {
        self.node(warp, node);
        self.arms.push(arms.to_vec());
    }

    fn access(&mut self, _: &Warp<'_>, _: Node, access: &LaneAccess) {
        if access.kind == isa::Access::Write {
            self.stores.push((
                access.lane,
                access.space,
                access.allocation,
                access.offset_bytes,
                access.size_bytes,
            ));
        }
    }
}

#[test]
fn an_observer_sees_values_branches_and_accesses() {
    let text = kernel("mov.u32 a, t; L: setp.lt.u32 p, a, 2; add.u32 a, a, 1; @p bra L; mov.u32 r, a;");
    let [_, (_, module), ..] = four_forms(&text);
    let body = module.funcs().next().unwrap().1.body().unwrap();
    let mut log =
        Log { body, instruction_count: 0, counters: Vec::new(), arms: Vec::new(), stores: Vec::new() };
    let outcome = Interpreter::new(&module).with_observer(&mut log).run(&launch(1, 3)).unwrap();

    assert_eq!(log.counters, [vec![Some(0), Some(1), Some(2)], vec![Some(1), Some(2)], vec![Some(2)]]);
    assert_eq!(log.arms, [[0b011, 0b100], [0b001, 0b010], [0, 0b001]]);
    let store = |lane: usize| (lane, StateSpace::Global, Allocation::Buffer(0), 4 * lane as u64, 4);
    assert_eq!(log.stores, [0, 1, 2].map(store));
    // Each thread runs 11 instructions outside the loop, its return included, and 3 in each round.
    assert_eq!(log.instruction_count, 3 * 11 + 6 * 3);
    assert_eq!(outcome.instruction_count(), log.instruction_count);
    assert_eq!(outcome, Interpreter::new(&module).run(&launch(1, 3)).unwrap());
}

#[test]
fn progress_counts_blocks() {
    let (module, mut seen) = (crate::lower(&kernel("mov.u32 r, 0;")), Vec::new());
    let report =
        |progress: ptxt::interpret::Progress| seen.push((progress.blocks_done, progress.block_count));
    Interpreter::new(&module).with_progress(report).run(&launch(2, 1)).unwrap();
    assert_eq!(seen, [(1, 2), (2, 2)]);
}
