//! Puts the blocks in order, and decides how each one gets to its successors.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::flow::{BlockEnd, Cfg, NONE, Registers, Variable};
use crate::ir::hints::{BranchHint, Mark};
use crate::ir::{ConstKind, Exit, FuncBody, Node, Op, Test, Var};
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
        let mut entry_counts = vec![0u32; cfg.blocks.len()];
        blocks
            .iter()
            .flat_map(|&block| cfg.successors(block))
            .for_each(|&next| entry_counts[next as usize] += 1);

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
            let (BlockEnd::Branch { node, .. }, &[first, second]) =
                (cfg.blocks[block as usize].end, cfg.successors(block))
            else {
                continue;
            };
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
        let placed: Vec<_> = blocks
            .iter()
            .zip(nexts)
            .map(|(&block, next)| place(body, cfg, block, next, guards[block as usize]))
            .collect();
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
        // For each slot, its first and last mention, each as the node with its place and its run of unlabelled code.
        let mut mentions = FxHashMap::<Var, [(usize, usize, Node); 2]>::default();
        let (mut place, mut run) = (0, 0);
        for placed in self.placed.iter().filter(|_| !body.vars.is_empty()) {
            run += usize::from(self.is_target[placed.block as usize]);
            let guarded = placed
                .actions()
                .filter_map(|action| if let Action::Run(node) = action { Some(node) } else { None });
            for node in cfg.nodes(placed.block).iter().copied().chain(guarded) {
                place += 1;
                call_slots(cx, body, node).for_each(|slot| {
                    mentions.entry(slot).or_insert([(place, run, node); 2])[1] = (place, run, node)
                });
            }
        }
        let mut spans: Vec<_> = body
            .vars
            .keys()
            .enumerate()
            .filter_map(|(order, slot)| Some((*mentions.get(slot)?, order, *slot)))
            .filter(|([first, last], ..)| first.1 == last.1)
            .collect();
        spans.sort_by_key(|([first, _], ..)| first.0);
        let mut scopes = CallScopes::default();
        let mut rest = &mut spans[..];
        while let Some(&([first, mut last], ..)) = rest.first() {
            let mut count = 0;
            while let Some(([_, end], ..)) = rest.get(count).filter(|([start, _], ..)| start.0 <= last.0) {
                (last, count) = (if end.0 > last.0 { *end } else { last }, count + 1);
            }
            let members = rest.split_off_mut(..count).expect("they were counted");
            members.sort_by_key(|&(_, order, _)| order);
            scopes.starts.insert(first.2, (members.iter().map(|&(.., slot)| slot).collect(), last.2));
        }
        scopes
    }
}

#[derive(Default)]
pub(super) struct CallScopes {
    /// By the node before which each opens: its slots, and the node after which it closes.
    pub starts: FxHashMap<Node, (Vec<Var>, Node)>,
}

impl Placed {
    fn actions(&self) -> impl Iterator<Item = Action> {
        self.conditional.map(|(.., action)| action).into_iter().chain(self.last)
    }
}

fn is_switch(body: &FuncBody, end: BlockEnd) -> bool {
    matches!(end, BlockEnd::Branch { node, .. } if body.at(node).branch().is_some_and(|branch| matches!(branch.test, Test::Switch(_))))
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
            // Failing all else, name the arm that lowering will take for the named one, so that trips agree.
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
    body.at(node).inputs().iter().filter_map(|&input| match *body.at(input).as_const(cx)? {
        ConstKind::Var(var) if body.vars.get(&var)?.ty.space == StateSpace::Param => Some(var),
        _ => None,
    })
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
