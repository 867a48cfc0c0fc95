//! Turns selectors back into jumps, which recovers the graph that `structurize` started from (Bahmann, Reissmann,
//! Jahre and Meyer, "Perfect Reconstructability of Control Flow from Demand Dependence Graphs", 2015).
//!
//! Between setting a selector and testing it, a thread passes only through glue: blocks with copies and no nodes.
//! Glue is cloned once for each constant that reaches it, and in a clone every test has a known outcome. Code is never
//! cloned. If a pass puts code where threads with different selectors meet, the tests after it stay, and the selector
//! gets a register like any other value.

use rustc_hash::FxHashMap;

use super::{BlockEnd, Cfg};
use crate::Context;
use crate::groups::Groups;
use crate::ir::{FuncBody, Type, Value};

/// A selector, and the constant that it is known to hold.
type Known = Option<(Value, u32)>;

pub(super) fn thread_selectors(cx: &Context, body: &FuncBody, cfg: &mut Cfg<'_>) {
    let is_selector = |value: Value| body.at(value).ty() == Type::Selector;
    let constant = |value: Value| body.at(value).as_int(cx).map(|number| number as u32);
    let tested_selector = |end: BlockEnd| match end {
        BlockEnd::Branch { node, .. } => {
            Some((node, body.at(node).condition())).filter(|&(_, tested)| is_selector(tested))
        }
        _ => None,
    };
    let arm_target = |cfg: &Cfg<'_>, block: u32, node, number: u32| {
        let arm = body.at(node).branch().and_then(|branch| branch.test.arm_for(number.into()));
        cfg.successors(block)[arm.expect("a selector is tested against a range")]
    };

    let original_count = cfg.blocks.len();
    let mut copies = Vec::new();
    let mut is_glue = vec![false; original_count];
    let mut entry_counts = vec![0u8; original_count];
    for block in 0..original_count as u32 {
        let test = tested_selector(cfg.blocks[block as usize].end);
        if let Some((node, number)) = test.and_then(|(node, tested)| Some((node, constant(tested)?))) {
            cfg.blocks[block as usize].end = BlockEnd::Jump(arm_target(cfg, block, node, number));
        }
        let def = &cfg.blocks[block as usize];
        let pairs = def.destinations.iter().copied().zip(def.sources.iter().copied());
        copies.extend(pairs.filter(|&(to, _)| is_selector(to)).map(|pair| (block as usize, pair)));
        is_glue[block as usize] =
            def.nodes.is_empty() && (test.is_some() || matches!(def.end, BlockEnd::Jump(_)));
        cfg.successors(block)
            .iter()
            .for_each(|&next| entry_counts[next as usize] = entry_counts[next as usize].saturating_add(1));
    }
    let selector_copies = Groups::new(original_count, copies.iter().copied());
    let after_copies = |block: u32, known: Known| {
        let copies = &selector_copies[block as usize];
        let set = copies.iter().find_map(|&(to, from)| {
            Some((to, constant(from).or(known.filter(|known| known.0 == from).map(|known| known.1))?))
        });
        set.or(known.filter(|known| copies.iter().all(|&(to, _)| to != known.0)))
    };

    // Later blocks may be redirected before earlier threads pass through them, so clones follow the old edges.
    let old_ends: Vec<_> = cfg.blocks.iter().map(|block| block.end).collect();
    let mut clones = FxHashMap::<(u32, Value, u32), u32>::default();
    for setter in 0..original_count as u32 {
        let (mut known, BlockEnd::Jump(mut next)) = (after_copies(setter, None), old_ends[setter as usize])
        else {
            continue;
        };
        let mut last = setter;
        while let Some((selector, number)) = known.filter(|_| is_glue[next as usize]) {
            let end = old_ends[next as usize];
            let after = match (end, tested_selector(end)) {
                (BlockEnd::Jump(after), _) => after,
                (_, Some((node, tested))) if tested == selector => arm_target(cfg, next, node, number),
                _ => break,
            };
            let is_join = entry_counts[next as usize] > 1;
            if is_join || !cfg.blocks[next as usize].destinations.is_empty() {
                let fresh = cfg.blocks.len() as u32;
                let clone =
                    if is_join { *clones.entry((next, selector, number)).or_insert(fresh) } else { fresh };
                if clone != fresh {
                    next = clone;
                    break;
                }
                cfg.blocks.push(cfg.blocks[next as usize].clone());
                cfg.blocks[last as usize].end = BlockEnd::Jump(clone);
                last = clone;
                known = after_copies(next, known);
            }
            next = after;
        }
        cfg.blocks[last as usize].end = BlockEnd::Jump(next);
    }
}
