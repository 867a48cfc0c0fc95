//! Turns selectors back into jumps, which recovers the graph that `structurize` started from (Bahmann, Reissmann,
//! Jahre and Meyer, "Perfect Reconstructability of Control Flow from Demand Dependence Graphs", 2015).
//!
//! Between setting a selector and testing it, a thread passes only through glue: blocks with copies and no nodes.
//! Glue is cloned once for each constant that reaches it, and in a clone every test has a known outcome. Code is never
//! cloned. If a pass puts code where threads with different selectors meet, the tests after it stay, and the selector
//! gets a register like any other value.

use std::ops::RangeInclusive;

use super::{BlockEnd, Cfg, Copies, NONE};
use crate::Context;
use crate::groups::Groups;
use crate::ir::{FuncBody, Test, Type, Value};

/// What a block is to a thread that knows its selector.
enum Passage<'a> {
    /// It has code, or sets the selector anew: the thread enters it as it is.
    Closed,
    Jump(u32),
    /// The test of a selector, and the blocks for a number inside and outside its range.
    Test(Value, &'a RangeInclusive<u32>, [u32; 2]),
}

/// Where the last thread that passed a block went on from it.
#[derive(Copy, Clone)]
struct Trail {
    selector: Value,
    number: u32,
    /// [`NONE`] while that thread is still on its way.
    leads_to: u32,
}

struct Threader<'c, 'a> {
    cfg: &'c mut Cfg<'a>,
    copies: Copies,
    passages: Vec<Passage<'c>>,
    /// The copies to selectors at the end of each block, as destination and source.
    selector_copies: Groups<(Value, Value)>,
    trails: Vec<Option<Trail>>,
    /// The blocks that the current thread has passed since its last clone.
    passed: Vec<u32>,
}

pub(super) fn thread_selectors(cx: &Context, body: &FuncBody, cfg: &mut Cfg<'_>, copies: Copies) {
    let constant = |value: Value| body.at(value).as_literal(cx).map(|number| number as u32);
    let count = cfg.blocks.len();
    let (mut passages, mut selector_copies, mut setters) =
        (Vec::with_capacity(count), Vec::new(), Vec::new());
    for block in 0..count {
        let mut passage = match (cfg.blocks[block].end, cfg.two_way_branch(block as u32)) {
            (BlockEnd::Jump(next), _) => Passage::Jump(next),
            (_, Some((node, arms))) if let Some(Test::InRange(range)) = body.at(node).test() => {
                let selector = body.at(node).condition();
                match constant(selector) {
                    Some(number) => Passage::Jump(arms[usize::from(!range.contains(&number))]),
                    None => Passage::Test(selector, range, arms),
                }
            }
            _ => Passage::Closed,
        };
        let def = &mut cfg.blocks[block];
        if let Passage::Jump(next) = passage {
            def.end = BlockEnd::Jump(next);
        }
        for (&to, &from) in
            def.destinations.iter().zip(def.sources).filter(|(to, _)| body.at(**to).ty() == Type::Selector)
        {
            selector_copies.push((block, (to, from)));
            if let (Some(number), &Passage::Jump(next)) = (constant(from), &passage) {
                setters.push((number, block as u32, to, next));
                passage = Passage::Closed;
            }
        }
        passages.push(if def.nodes.is_empty() { passage } else { Passage::Closed });
    }
    if setters.is_empty() {
        return;
    }

    // With equal constants in a row, each block needs to remember only the last thread that passed it.
    setters.sort_unstable_by_key(|&(number, block, ..)| (number, block));
    let selector_copies = Groups::new(count, selector_copies.iter().copied());
    let mut threader =
        Threader { cfg, copies, passages, selector_copies, trails: vec![None; count], passed: Vec::new() };
    setters
        .into_iter()
        .for_each(|(number, setter, selector, next)| threader.follow(setter, selector, number, next));
}

impl Threader<'_, '_> {
    /// Leads the jump from `last` to `next` on through glue, as a thread goes whose `selector` is `number`.
    fn follow(&mut self, mut last: u32, mut selector: Value, number: u32, mut next: u32) {
        loop {
            let after = match self.passages[next as usize] {
                Passage::Jump(after) => after,
                Passage::Test(tested, range, arms) if tested == selector => {
                    arms[usize::from(!range.contains(&number))]
                }
                _ => break,
            };
            if let Some(trail) = self.trails[next as usize]
                .filter(|trail| (trail.selector, trail.number) == (selector, number))
            {
                // A thread that meets its own trail with no clone between is in an empty, endless loop.
                next = if trail.leads_to == NONE { self.endless_loop(next) } else { trail.leads_to };
                break;
            }
            let copies = &self.selector_copies[next as usize];
            let passed_on = copies.iter().find(|&&(_, from)| from == selector).map(|&(to, _)| to);
            if passed_on.is_none() && copies.iter().any(|&(to, _)| to == selector) {
                break;
            }
            self.trails[next as usize] = Some(Trail { selector, number, leads_to: NONE });
            self.passed.push(next);
            if self.copies == Copies::Kept && !self.cfg.blocks[next as usize].destinations.is_empty() {
                let clone = self.clone_block(next);
                self.arrive(last, clone);
                last = clone;
            }
            (selector, next) = (passed_on.unwrap_or(selector), after);
        }
        self.arrive(last, next);
    }

    fn clone_block(&mut self, block: u32) -> u32 {
        self.cfg.blocks.push(self.cfg.blocks[block as usize].clone());
        self.cfg.blocks.len() as u32 - 1
    }

    fn endless_loop(&mut self, block: u32) -> u32 {
        let clone = self.clone_block(block);
        let def = &mut self.cfg.blocks[clone as usize];
        (def.destinations, def.sources, def.end) = (&[], &[], BlockEnd::Jump(clone));
        clone
    }

    fn arrive(&mut self, from: u32, at: u32) {
        self.cfg.blocks[from as usize].end = BlockEnd::Jump(at);
        for block in self.passed.drain(..) {
            self.trails[block as usize].as_mut().expect("the thread left a trail").leads_to = at;
        }
    }
}
