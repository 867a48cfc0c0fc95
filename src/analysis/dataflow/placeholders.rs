//! Tells the undefined values that only fill a place from those that the program may read.
//!
//! A value that leaves a region through one arm is undefined in the others, and threads that took those never read
//! it. Such a placeholder must not spoil what is known of the value; a register that is read before it is written must.
//! So each read of a value that may be undefined is followed backwards through the copies of the threaded graph.

use rustc_hash::FxHashSet;

use crate::Context;
use crate::context::Sealed;
use crate::flow::{BlockEnd, Cfg, Copies};
use crate::groups::Groups;
use crate::ir::{At, EntityMap, FuncBody, Origin, Value};

/// Steps for each block of the graph, after which every undefined value counts as read.
const STEPS_PER_BLOCK: usize = 256;

/// The undefined operands of phis that no thread reads. `structurize` makes them wherever only some arms have a value.
#[derive(Clone, Debug)]
pub struct Placeholders(EntityMap<Value, bool>);

impl Placeholders {
    /// Finds them, in linear time.
    pub fn of(cx: &Context, body: &FuncBody) -> Self {
        let has_undef = body.values.iter().any(|(_, def)| def.origin == Origin::Undef);
        Self(if has_undef { find(body, &Cfg::of(cx, body, Copies::Kept)) } else { EntityMap::new() })
    }

    /// Whether `operand` of `phi` is one.
    pub fn contains(&self, operand: At<'_, Value>, phi: Value) -> bool {
        self.0[phi] && operand.origin() == Origin::Undef
    }
}

/// For each phi, whether its undefined operands are never read.
fn find(body: &FuncBody, cfg: &Cfg<'_>) -> EntityMap<Value, bool> {
    let is_undef = |value: Value| body.at(value).origin() == Origin::Undef;
    let blocks = cfg.reachable(&[]);

    let (mut copies, mut pending) = (Vec::new(), Vec::new());
    for block in &cfg.blocks {
        for (&to, &from) in block.destinations.iter().zip(block.sources) {
            match body.at(from).origin() {
                Origin::Undef => pending.push(to),
                Origin::Const(_) => {}
                _ => copies.push((from.index(), to)),
            }
        }
    }
    let copied_to = Groups::new(body.values.len(), copies.iter().copied());
    drop(copies);
    let mut may_be_undef = EntityMap::<Value, bool>::with_len(body.values.len());
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut may_be_undef[value], true) {
            pending.extend(&copied_to[value.index()]);
        }
    }

    let mut live_in = Vec::new();
    for &block in &blocks {
        let at_end = match &cfg.blocks[block as usize].end {
            BlockEnd::Branch { node, .. } => &[body.at(*node).condition()],
            BlockEnd::Return => body.at(body.root()).outputs(),
            _ => &[],
        };
        let read = cfg.nodes(block).iter().flat_map(|&node| body.at(node).inputs()).chain(at_end);
        live_in.extend(read.filter(|&&value| may_be_undef[value]).map(|&value| (block, value)));
    }
    let edges =
        blocks.iter().flat_map(|&from| cfg.successors(from).iter().map(move |&to| (to as usize, from)));
    let predecessors = Groups::new(cfg.blocks.len(), edges);
    let (mut is_placeholder, mut seen) = (may_be_undef.clone(), FxHashSet::default());
    let mut steps_left = STEPS_PER_BLOCK * cfg.blocks.len() + 16 * body.values.len();
    while let Some((block, value)) = live_in.pop() {
        if !seen.insert((block, value)) {
            continue;
        }
        for &from in &predecessors[block as usize] {
            let copies = &cfg.blocks[from as usize];
            let Some(left) = steps_left.checked_sub(1 + copies.destinations.len() / 16) else {
                return EntityMap::new();
            };
            steps_left = left;
            match copies.destinations.iter().position(|&to| to == value).map(|index| copies.sources[index]) {
                None => live_in.push((from, value)),
                Some(source) if is_undef(source) => is_placeholder[value] = false,
                Some(source) if may_be_undef[source] => live_in.push((from, source)),
                Some(_) => {}
            }
        }
    }
    is_placeholder
}
