//! Puts the blocks in order, and decides how each one gets to its successors.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::Context;
use crate::flow::{BlockEnd, Cfg, NONE, Registers, Variable};
use crate::ir::hints::{BranchHint, Mark};
use crate::ir::{Exit, FuncBody, Node, Op, Test, Var};
use crate::isa::StateSpace;

/// A block in its place.
pub(super) struct Placed {
    pub block: u32,
    /// After the nodes: the test of a `Select` or `Loop`, the arm that it picks, and what is then done.
    pub conditional: Option<(Node, usize, Action)>,
    /// What comes last, unless the block falls through or has left the function.
    pub last: Option<Action>,
}

#[derive(Copy, Clone, Debug)]
pub(super) enum Action {
    Jump {
        target: u32,
        is_uniform: bool,
    },
    /// One instruction, call or exit, under a guard.
    Run(Node),
    /// The `brx.idx` that ends this block.
    Switch(u32),
    /// The return at the end of the root region.
    Return,
}

pub(super) struct Layout {
    pub placed: Vec<Placed>,
    /// Whether a branch names each block.
    pub is_target: Vec<bool>,
}

impl Layout {
    /// `registers` is `None` for an exact function, whose copies all vanish.
    pub fn new(cx: &Context, body: &FuncBody, cfg: &mut Cfg<'_>, registers: Option<&Registers>) -> Self {
        let has_moves =
            |block: u32| registers.is_some_and(|registers| !registers.moves_at_end(block).is_empty());
        bypass_empty_blocks(cfg, has_moves);
        let cfg = &*cfg;
        let mut blocks = cfg.reachable(if registers.is_none() { &cfg.detached } else { &[] });
        let entry_counts = cfg.entry_counts(&blocks);

        let as_guarded = |select: Node, arm: u32, other: u32| {
            let end = cfg.blocks[arm as usize].end;
            match *cfg.nodes(arm) {
                _ if entry_counts[arm as usize] != 1 || has_moves(arm) => None,
                [] if is_switch(body, end) => Some(Action::Switch(arm)),
                [node] if end == BlockEnd::Jump(other) || end == BlockEnd::Exit => {
                    takes_guard(cx, body, registers, select, node).then_some(Action::Run(node))
                }
                _ => None,
            }
        };
        let mut guards = vec![None; cfg.blocks.len()];
        let mut is_folded = vec![false; cfg.blocks.len()];
        for (place, &block) in blocks.iter().enumerate() {
            let Some((node, [first, second])) = cfg.two_way_branch(block) else { continue };
            let branch = body.at(node).branch().expect("a branch has a test");
            // `@p bra L; ret;` is better than `@!p ret; bra L;`.
            let falls_into_exit = |arm: u32, other: u32| {
                registers.is_some()
                    && cfg.blocks[arm as usize].end == BlockEnd::Exit
                    && blocks.get(place + 1) == Some(&arm)
                    && blocks.get(place + 2) != Some(&other)
            };
            if branch.hint == BranchHint::None && !matches!(branch.test, Test::Switch(_)) {
                let folding = [(0, first, second), (1, second, first)]
                    .into_iter()
                    .filter(|&(_, arm, other)| !falls_into_exit(arm, other))
                    .find_map(|(index, arm, other)| Some((index, arm, as_guarded(node, arm, other)?)));
                if let Some((index, arm, action)) = folding {
                    (guards[block as usize], is_folded[arm as usize]) = (Some((index, action)), true);
                }
            }
        }
        blocks.retain(|&block| !is_folded[block as usize]);

        let nexts = blocks.iter().skip(1).copied().chain([NONE]);
        let place = |(&block, next)| place(body, cfg, block, next, guards[block as usize]);
        let placed: Vec<_> = blocks.iter().zip(nexts).map(place).collect();
        let mut is_target = vec![false; cfg.blocks.len()];
        for action in placed.iter().flat_map(Placed::actions) {
            match action {
                Action::Jump { target, .. } => is_target[target as usize] = true,
                Action::Switch(block) => {
                    cfg.successors(block).iter().for_each(|&target| is_target[target as usize] = true)
                }
                Action::Run(_) | Action::Return => {}
            }
        }
        Self { placed, is_target }
    }

    /// Gives the `.param` slots of calls `{ }` scopes like nvcc's: each from the first to the last node that names a
    /// slot, joined where they overlap. A slot whose nodes have a label between them gets none.
    pub fn call_scopes(&self, cx: &Context, body: &FuncBody, cfg: &Cfg<'_>) -> CallScopes {
        // The nodes that name a slot, each with its run of unlabelled code; and for each slot, the first and last of those.
        let (mut users, mut spans, mut run) = (Vec::new(), FxHashMap::<Var, [usize; 2]>::default(), 0);
        for placed in self.placed.iter().filter(|_| !body.vars.is_empty()) {
            run += usize::from(self.is_target[placed.block as usize]);
            let guarded =
                placed.actions().filter_map(|it| if let Action::Run(node) = it { Some(node) } else { None });
            for node in cfg.nodes(placed.block).iter().copied().chain(guarded) {
                let place = users.len();
                for slot in call_slots(cx, body, node) {
                    users.resize(place + 1, (node, run));
                    spans.entry(slot).or_insert([place; 2])[1] = place;
                }
            }
        }
        let scopes = body.vars.keys().filter_map(|slot| Some((*spans.get(slot)?, vec![*slot])));
        let scopes = scopes.filter(|&([first, last], _)| users[first].1 == users[last].1);
        let joined = scopes.sorted_by_key(|(span, _)| span[0]).coalesce(|(span, mut slots), (next, more)| {
            if next[0] > span[1] {
                return Err(((span, slots), (next, more)));
            }
            slots.extend(more);
            Ok(([span[0], span[1].max(next[1])], slots))
        });
        let scopes = joined.update(|(_, slots)| slots.sort_by_key(|slot| body.vars.get_index_of(slot)));
        scopes.map(|([first, last], slots)| (users[first].0, (slots, users[last].0))).collect()
    }
}

/// By the node before which each scope opens: its slots, and the node after which it closes.
pub(super) type CallScopes = FxHashMap<Node, (Vec<Var>, Node)>;

impl Placed {
    fn actions(&self) -> impl Iterator<Item = Action> {
        self.conditional.map(|(.., action)| action).into_iter().chain(self.last)
    }
}

fn is_switch(body: &FuncBody, end: BlockEnd) -> bool {
    matches!(end.branch().and_then(|node| body.at(node).test()), Some(Test::Switch(_)))
}

fn place(body: &FuncBody, cfg: &Cfg<'_>, block: u32, next: u32, guard: Option<(usize, Action)>) -> Placed {
    let end = cfg.blocks[block as usize].end;
    let go_to = |target: u32| (target != next).then_some(Action::Jump { target, is_uniform: true });
    let (conditional, last) = match (end, cfg.successors(block)) {
        (BlockEnd::Exit, _) => (None, None),
        (BlockEnd::Return, _) => (None, Some(Action::Return)),
        (BlockEnd::Jump(target), _) => match cfg.nodes(block).last().and_then(|&last| body.at(last).mark()) {
            Some(Mark::Jump { is_uniform }) => (None, Some(Action::Jump { target, is_uniform })),
            _ => (None, go_to(target)),
        },
        _ if is_switch(body, end) => (None, Some(Action::Switch(block))),
        (BlockEnd::Branch { node, .. }, targets) => {
            let branch = body.at(node).branch().expect("a branch has a test");
            let hinted =
                if let BranchHint::JumpsTo(arm) = branch.hint { Some(usize::from(arm)) } else { None };
            let falls_through = |taken: &usize| targets[1 - taken] == next;
            // Failing all else, name the arm that lowering will take for the named one, so that round trips agree.
            let usual = usize::from(matches!(body.at(node).op(), Op::Select(_)));
            let taken = hinted
                .filter(falls_through)
                .or([1, 0].into_iter().find(falls_through))
                .or(hinted)
                .unwrap_or(usual);
            let (arm, action) = guard
                .unwrap_or((taken, Action::Jump { target: targets[taken], is_uniform: branch.is_uniform }));
            let is_needless = targets[0] == targets[1] && hinted.is_none();
            ((!is_needless).then_some((node, arm, action)), go_to(targets[1 - arm]))
        }
    };
    Placed { block, conditional, last }
}

/// Whether `node` means the same under a guard as in an arm of `select`.
fn takes_guard(
    cx: &Context,
    body: &FuncBody,
    registers: Option<&Registers>,
    select: Node,
    node: Node,
) -> bool {
    let at = body.at(node);
    let is_allowed = match at.op() {
        // ptxas refuses a guard on the stores and loads around a call.
        Op::Inst(_) => registers.is_none() || call_slots(cx, body, node).next().is_none(),
        Op::Call { is_uniform, .. } => !is_uniform || body.at(select).is_marked_uniform(),
        Op::Exit(exit, _) => exit != Exit::Unreachable,
        _ => false,
    };
    is_allowed
        && registers.is_none_or(|registers| {
            Variable::copies_before(cx, body, at)
                .all(|(to, from)| registers.needed_move(body, to, from).is_none())
        })
}

fn call_slots(cx: &Context, body: &FuncBody, node: Node) -> impl Iterator<Item = Var> {
    let named = body.at(node).inputs().iter().filter_map(|&input| body.at(input).as_var(cx));
    named.filter(|var| body.vars.get(var).is_some_and(|def| def.ty.space == StateSpace::Param))
}

/// Leads every edge past the blocks that do nothing but jump. Of a cycle of those, one block stays.
fn bypass_empty_blocks(cfg: &mut Cfg<'_>, has_moves: impl Fn(u32) -> bool) {
    let mut destinations = vec![NONE; cfg.blocks.len()];
    let mut path = Vec::new();
    for start in 0..cfg.blocks.len() as u32 {
        let mut block = start;
        while destinations[block as usize] == NONE {
            destinations[block as usize] = block;
            match cfg.blocks[block as usize].end {
                BlockEnd::Jump(next) if cfg.nodes(block).is_empty() && !has_moves(block) => {
                    path.push(std::mem::replace(&mut block, next))
                }
                _ => break,
            }
        }
        let destination = destinations[block as usize];
        path.drain(..).for_each(|passed| destinations[passed as usize] = destination);
    }
    for block in 0..cfg.blocks.len() as u32 {
        cfg.successors_mut(block).iter_mut().for_each(|next| *next = destinations[*next as usize]);
    }
}
