//! Finds the places to instrument.

use wildmatch::WildMatch;

use super::Instrumentation;

use crate::analysis::{Base, MemoryAccess, Pointers};
use crate::ir::{At, Builder, EntityMap, Exit, Func, FuncBody, Loc, Node, NodeKind, Op, Str, Test, Value};
use crate::isa::StateSpace;
use crate::{Context, Module, Span};

/// What is done at a [`Site`].
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SiteKind {
    /// The start of a basic block. `ptxt_block_counts` has two `.u64`s for each: the warps and the threads that ran it.
    Block,
    /// A conditional or indexed branch. `ptxt_branch_counts` has four `.u64`s for each: the warps and the threads that
    /// came to it, the threads whose predicate was true (or that went to the first label of its table), and the
    /// warps that it split.
    Branch,
    /// An address that an instruction accesses. `ptxt_trace` starts with a `.u64` that counts the accesses, also those
    /// that found no room. Each record after it has the address in the instruction's state space (`.u64`), the site's
    /// index (`.u32`), and the linear indices of the thread in its block (`.u32`) and of the block (`.u64`).
    Access,
    /// An instruction before which the probe is called.
    Probe,
}

impl SiteKind {
    /// The `.global` variable that holds the results. A probe keeps its own.
    pub fn variable(self) -> Option<&'static str> {
        match self {
            Self::Block => Some("ptxt_block_counts"),
            Self::Branch => Some("ptxt_branch_counts"),
            Self::Access => Some("ptxt_trace"),
            Self::Probe => None,
        }
    }

    /// The names of the numbers that the variable holds for each site, or in each record.
    pub(super) fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Block => &["warps", "threads"],
            Self::Branch => &["warps", "threads", "true_threads", "divergent_warps"],
            Self::Access => &["address", "site", "thread", "block"],
            Self::Probe => &[],
        }
    }
}

/// A place that was instrumented.
#[derive(Clone, Debug)]
pub struct Site {
    func: Func,
    node: Node,
    /// The rest is kept here, since later passes may remove the node or its function.
    pub(super) func_name: Str,
    pub(super) opcode: String,
    pub(super) span: Option<Span>,
    pub(super) loc: Option<Loc>,
    pub(super) access: Option<MemoryAccess>,
}

impl Site {
    /// The function that it is in.
    pub fn func(&self) -> Func {
        self.func
    }

    /// The instruction or the branch; for a block, its first node. A clone from before has the same handle.
    pub fn node(&self) -> Node {
        self.node
    }

    pub(super) fn body_mut<'m>(&self, module: &'m mut Module) -> &'m mut FuncBody {
        module.func_mut(self.func).body_mut().expect("a site is in a body")
    }
}

/// The places that [`instrument`](super::instrument) changed.
#[derive(Clone, Debug, Default)]
pub struct Sites([Vec<Site>; 4]);

impl Sites {
    /// The sites of one kind. Results name a site by its index here.
    pub fn by_kind(&self, kind: SiteKind) -> &[Site] {
        &self.0[kind as usize]
    }

    pub(super) fn find(module: &Module, funcs: &[Func], wanted: &Instrumentation) -> Self {
        let cx = &**module.cx();
        let traced = wanted.trace.as_ref().map(|(pattern, _)| Pattern::new(pattern));
        let probed = wanted.probe.as_ref().map(|(pattern, _)| Pattern::new(pattern));
        let mut sites = Self::default();
        for &func in funcs {
            let def = module.func(func);
            let Some(body) = def.body() else { continue };
            let pointers = (traced.is_some() || probed.is_some()).then(|| Pointers::of(cx, def));
            let starts = block_starts(body);
            for node in body.nodes() {
                let mut add = |kind: SiteKind, access| {
                    let (func_name, opcode) = (def.name(), spelling(cx, node).unwrap_or("bra").to_owned());
                    let (span, loc, node) = (node.span(), node.loc(), node.handle());
                    sites.0[kind as usize].push(Site { func, node, func_name, opcode, span, loc, access });
                };
                let all = pointers.as_ref().map_or(&[][..], |pointers| pointers.accesses_of(node.handle()));
                let is_param = |access: &&MemoryAccess| access.operand.space == Some(StateSpace::Param);
                let others = all.iter().filter(|access| !is_param(access));
                let mut accesses = others.copied().filter(|access| has_address(module.cx(), body, access));
                let matches = |pattern: &Option<Pattern>| {
                    pattern.as_ref().zip(spelling(cx, node)).is_some_and(|(it, text)| it.matches(text))
                };
                if wanted.counts_blocks && starts[node.handle()] {
                    add(SiteKind::Block, None);
                }
                if wanted.counts_branches && is_branch(node) {
                    add(SiteKind::Branch, None);
                }
                if matches(&traced) {
                    accesses.clone().for_each(|access| add(SiteKind::Access, Some(access)));
                }
                // Storing a call's arguments and loading its results are parts of the call.
                let is_slot = |access: &MemoryAccess| matches!(access.pointer().base(), Some(Base::Slot(_)));
                if matches(&probed) && !all.iter().filter(is_param).any(is_slot) {
                    add(SiteKind::Probe, accesses.next());
                }
            }
        }
        sites
    }
}

/// A glob on a whole spelling, or on its first words.
struct Pattern([WildMatch; 2]);

impl Pattern {
    fn new(text: &str) -> Self {
        Self([WildMatch::new(text), WildMatch::new(&format!("{text}.*"))])
    }

    /// `ld.global` is also `ld.volatile.global`, and `*.shared` also `st.shared::cta`.
    fn matches(&self, spelling: &str) -> bool {
        const SPACES: [&str; 5] = ["const", "global", "local", "param", "shared"];
        let bare: Vec<_> =
            spelling.split('.').map(|word| word.split_once("::").map_or(word, |(main, _)| main)).collect();
        let mut forms = [spelling.split('.').collect(), bare].map(|words: Vec<_>| [words.clone(), words]);
        for [_, spaces_first] in &mut forms {
            spaces_first[1..].sort_by_key(|word| !SPACES.iter().any(|space| word.starts_with(space)));
        }
        forms.as_flattened().iter().any(|words| self.0.iter().any(|glob| glob.matches(&words.join("."))))
    }
}

/// The opcode of a node that does something other than steer.
fn spelling<'c>(cx: &'c Context, node: At<'_, Node>) -> Option<&'c str> {
    match node.kind() {
        NodeKind::Inst(inst) => Some(cx[cx[inst].opcode()].spelling()),
        NodeKind::Call(_) => Some("call"),
        NodeKind::Exit(Exit::Return) => Some("ret"),
        NodeKind::Exit(Exit::Thread) => Some("exit"),
        NodeKind::Exit(Exit::Trap) => Some("trap"),
        _ => None,
    }
}

/// Whether it is `@p` before one instruction, and no label is near.
fn is_guard(node: At<'_, Node>) -> bool {
    let mut inner = node.regions().flat_map(At::nodes_and_marks);
    matches!(node.kind(), NodeKind::Select(Test::If | Test::IfNot))
        && inner.next().is_some_and(|first| matches!(first.op(), Op::Inst(_) | Op::Call { .. }))
        && inner.next().is_none()
}

/// A test of a selector is none: it is gone once lifted.
fn is_branch(node: At<'_, Node>) -> bool {
    node.branch().is_some_and(|branch| !matches!(branch.test, Test::InRange(_))) && !is_guard(node)
}

/// The first node of each run of code that threads enter only at its top.
fn block_starts(body: &FuncBody) -> EntityMap<Node, bool> {
    let mut starts = EntityMap::new();
    let nested = body.nodes().filter(|&node| !is_guard(node)).flat_map(At::regions);
    for region in body.blocks.iter().map(|&block| body.at(block)).chain(nested) {
        let mut is_in_block = false;
        for node in region.nodes() {
            let is_code = match node.kind() {
                NodeKind::Inst(_) | NodeKind::Call(_) => true,
                NodeKind::Exit(exit) => exit != Exit::Unreachable,
                NodeKind::Select(test) => !matches!(test, Test::InRange(_)),
                _ => false,
            };
            starts[node.handle()] = is_code && !is_in_block;
            is_in_block = (is_in_block || is_code) && (node.branch().is_none() || is_guard(node));
        }
    }
    starts
}

/// Whether values give its address, unlike that of a texture.
fn has_address(cx: &Context, body: &FuncBody, access: &MemoryAccess) -> bool {
    let operand = &body.at(access.node()).operands(cx)[access.operand_index()];
    access.operand.input.is_some() && operand.parts().all(|part| part.value().is_some())
}

/// Computes the address of a site's access, in the instruction's own state space and in 64 bits.
pub(super) fn address(b: &mut Builder<'_>, access: &MemoryAccess) -> Value {
    let operand = &b.at(access.node()).operands(b.cx())[access.operand_index()];
    b.address(operand, access.named_space()).expect("a site has only accesses with an address")
}
