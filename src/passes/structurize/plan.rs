//! Decides which items of a region test the selector before they run.

use std::ops::{Range, RangeInclusive};

use super::tree::{Item, Tree};

/// Where more targets than this are pending, a run of tests is nested into a tree with [`FAN_OUT`] branches, so that
/// a jump passes O(log n) tests instead of n. Otherwise threading them all would take quadratic time.
const MOST_PENDING_TARGETS: i32 = 16;
const FAN_OUT: usize = 4;

/// One step in filling a region.
#[derive(Clone, Debug)]
pub(super) enum Part {
    Item(Item),
    /// The parts up to the matching `EndTest` run if the selector is in this range.
    Test(RangeInclusive<u32>),
    EndTest,
}

#[derive(Default)]
pub(super) struct Planner {
    stack: Vec<Item>,
    sequence: Vec<Item>,
    /// The stretches of `sequence`, each with a test of its own, since the last item that needs none.
    tested: Vec<Range<usize>>,
    parts: Vec<Part>,
}

impl Planner {
    /// The parts of the region that starts with `roots`, and that jumps enter at numbers up to `reach`.
    pub fn plan(
        &mut self,
        tree: &Tree,
        roots: impl DoubleEndedIterator<Item = Item>,
        mut reach: u32,
    ) -> &[Part] {
        self.sequence.clear();
        self.parts.clear();
        tree.sequence(roots, &mut self.stack, &mut self.sequence);
        let mut index = 0;
        while let Some(&item) = self.sequence.get(index) {
            let (first, start) = (tree.info(item), index);
            index += 1;
            if reach <= first.end {
                self.flush(tree);
                self.parts.push(Part::Item(item));
                reach = first.reach;
                continue;
            }
            // The test also covers each next item that all threads which passed it, and no others, go on to.
            let mut inner_reach = first.reach;
            while let Some(&next) = self.sequence.get(index)
                && inner_reach <= tree.info(next).end
                && tree.info(tree.dominators.immediate(next)).number >= first.number
            {
                inner_reach = tree.info(next).reach;
                index += 1;
            }
            self.tested.push(start..index);
            reach = reach.max(inner_reach);
        }
        self.flush(tree);
        &self.parts
    }

    fn flush(&mut self, tree: &Tree) {
        let tested = std::mem::take(&mut self.tested);
        let pending_before = |stretch: &Range<usize>| {
            tree.pending_counts[tree.info(self.sequence[stretch.start]).number as usize]
        };
        let is_crowded = tested.iter().any(|stretch| pending_before(stretch) > MOST_PENDING_TARGETS);
        self.add_tests(tree, &tested, if is_crowded { FAN_OUT } else { usize::MAX });
        self.tested = tested;
        self.tested.clear();
    }

    fn add_tests(&mut self, tree: &Tree, tested: &[Range<usize>], fan_out: usize) {
        for group in tested.chunks(tested.len().div_ceil(fan_out).max(1)) {
            let (first, last) = (self.sequence[group[0].start], self.sequence[group[group.len() - 1].start]);
            let end =
                if tree.loop_info(last).is_some() { tree.info(last).end } else { tree.info(last).number };
            self.parts.push(Part::Test(tree.info(first).number..=end));
            match group {
                [stretch] => {
                    self.parts.extend(self.sequence[stretch.clone()].iter().map(|&item| Part::Item(item)))
                }
                _ => self.add_tests(tree, group, fan_out),
            }
            self.parts.push(Part::EndTest);
        }
    }
}
