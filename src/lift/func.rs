//! Writes one function: its header, its declarations, and its blocks in their order.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::declaration::{as_range, header, prototype_signature, variable};
use super::layout::{Action, CallScopes, Layout};
use super::lines::NodeStarts;
use super::locs::{self, Locs};
use super::names::Names;
use super::namespace::Namespace;
use super::pins::pin_operands;
use crate::flow::{Cfg, Copies, Registers, Variable};
use crate::ir::hints::{BranchHint, ExitHint, Mark};
use crate::ir::{ConstKind, Exit, FuncBody, FuncDef, Legalizer, Loc, Node, Op, Symbol, Test, Value, Var};
use crate::syntax::ast::{Declaration, Ident, StatementKind};
use crate::syntax::{Word, Writer};
use crate::{Context, Diagnostic, DiagnosticKind, Module, verify};

pub(crate) struct LiftedFunc {
    pub text: String,
    /// The module's symbols that it names, in the order of their first mention.
    pub symbols: IndexSet<Symbol, FxBuildHasher>,
    pub is_exact: bool,
    /// Empty unless the [`Scratch`] tracks nodes.
    pub starts: NodeStarts,
}

/// What the functions of one thread share.
#[derive(Default)]
pub(crate) struct Scratch {
    legalizer: Legalizer,
    code: String,
    pub tracks_nodes: bool,
}

/// A predicate, and whether it is negated.
pub(super) type Guard<'a> = Option<(Word<'a>, bool)>;

/// Where a blank line is due.
#[derive(Copy, Clone, PartialEq, Eq)]
enum Spacing {
    Start,
    InDeclarations,
    InCode,
    AfterBranch,
}

pub(super) struct FuncWriter<'a, 'w> {
    pub cx: &'a Context,
    pub module: &'a Module,
    pub body: &'a FuncBody,
    cfg: &'a Cfg<'a>,
    pub names: Names<'a>,
    pub legalizer: &'w mut Legalizer,
    pub writer: Writer<'w>,
    spacing: Spacing,
    /// The label of each block that has one.
    labels: Vec<Option<&'a str>>,
    locs: Locs,
    call_scopes: CallScopes,
    /// The slots of the call scope that is open, and the node after which it closes.
    open_scope: Option<(Vec<Var>, Node)>,
    /// Whether the block that is being written is the last.
    is_last_block: bool,
    starts: Option<NodeStarts>,
}

pub(crate) fn lift_func(
    module: &Module,
    globals: &Namespace<'_>,
    ordinal: usize,
    def: &FuncDef,
    scratch: &mut Scratch,
) -> Result<LiftedFunc, Diagnostic> {
    let (cx, body) = (&*module.cx, def.body().expect("only a definition is lifted"));
    let hides_symbol = || def.local_names().any(|(name, _)| module.new_names.contains(&name));
    let is_exact = body.hints.is_exact && (module.new_names.is_empty() || !hides_symbol());
    if !is_exact && body.nodes().any(|node| node.opcode(cx).is_some_and(|opcode| opcode.is_pointer())) {
        let message = format!("`{}` has `ptr` instructions, which PTX lacks", &cx[def.name()]);
        return Err(Diagnostic::error(DiagnosticKind::Ir, message)
            .with_help("run `lift-pointers` after `lower-pointers`"));
    }
    if !is_exact || module.has_lent_funcs {
        scratch.legalizer.has_met_illegal_input = false;
        verify::check_body(module, def, body, &mut scratch.legalizer)?;
    }
    let needs_pins = !is_exact && body.has_values_in_flight(cx);
    let pinned = needs_pins.then(|| pin_operands(module, def, body, &mut scratch.legalizer)).transpose()?;
    // The verifier has asked about every instruction but those of the pinned copy.
    scratch.legalizer.has_met_illegal_input |= needs_pins;
    let body = pinned.as_ref().unwrap_or(body);
    let mut cfg = Cfg::of(cx, body, if is_exact { Copies::Ignored } else { Copies::Kept });
    let locate = |error| verify::in_func(module, def, body, error);
    let registers =
        (!is_exact).then(|| Registers::assign(cx, def, body, &cfg)).transpose().map_err(locate)?;
    let layout = Layout::new(cx, body, &mut cfg, registers.as_ref());
    let call_scopes = if is_exact { CallScopes::default() } else { layout.call_scopes(cx, body, &cfg) };
    let scoped: FxHashSet<Var> = call_scopes.values().flat_map(|(slots, _)| slots).copied().collect();
    let mut names = match &registers {
        Some(registers) => Names::fresh(module, def, body, registers, globals, |var| scoped.contains(&var)),
        None => Names::exact(module, def, body),
    };
    let labels = name_labels(cx, body, &cfg, &layout, &mut names, ordinal);

    scratch.code.clear();
    let mut func = FuncWriter {
        cx,
        module,
        body,
        cfg: &cfg,
        names,
        legalizer: &mut scratch.legalizer,
        writer: Writer::inside_body(&mut scratch.code),
        spacing: if is_exact { Spacing::Start } else { Spacing::InCode },
        labels,
        locs: Locs::default(),
        call_scopes,
        open_scope: None,
        is_last_block: false,
        starts: scratch.tracks_nodes.then(Vec::new),
    };
    func.blocks(&layout);

    // The declarations come first in the text, but only now is it known how many registers there are.
    let unscoped = body.vars.keys().filter(|var| !is_exact && !scoped.contains(var));
    let mut declarations: Vec<_> = unscoped.map(|&var| func.declare_var(var)).collect();
    declarations.extend(func.names.declare_all().filter(|_| !is_exact));
    let FuncWriter { names, starts, .. } = func;
    if let Some(&lost) = names.symbols.iter().find(|&&symbol| !module.contains(symbol)) {
        return Err(locate(verify::missing_symbol(lost)));
    }
    let mut text = String::with_capacity(
        scratch.code.len() + 64 * declarations.len() + (cx[def.name].len() + 48) * (2 + def.params.len()),
    );
    if !def.assumptions.is_empty() {
        text.extend([FuncDef::ASSUMPTIONS_HEADING, "\n"]);
        def.assumptions.iter().for_each(|line| text.extend(["//   ", line, "\n"]));
    }
    let mut writer = Writer::new(&mut text);
    writer.function_header(&header(cx, def, |var, _| names.vars[&var]));
    writer.open_block();
    let needs_gap = !declarations.is_empty() && !scratch.code.is_empty();
    for declared in declarations {
        writer.statement(&StatementKind::Variables(Box::new(declared)));
    }
    if needs_gap {
        writer.blank_line();
    }
    let starts = starts.into_iter().flatten().map(|(offset, node)| (text.len() + offset, node)).collect();
    text.push_str(&scratch.code);
    text.push_str("}\n");
    Ok(LiftedFunc { text, symbols: names.symbols, is_exact, starts })
}

/// Blocks keep the labels of the source, and get new ones where a branch needs them.
fn name_labels<'a>(
    cx: &'a Context,
    body: &FuncBody,
    cfg: &Cfg<'_>,
    layout: &Layout,
    names: &mut Names<'a>,
    ordinal: usize,
) -> Vec<Option<&'a str>> {
    let mut labels = vec![None; cfg.blocks.len()];
    for placed in &layout.placed {
        let mark = cfg.nodes(placed.block).first().and_then(|&first| body.at(first).mark());
        let Some(Mark::Block(source)) = mark else { continue };
        let label = body.hints.blocks[source as usize].label.map(|label| &cx[label]);
        labels[placed.block as usize] = label.map(|label| names.label(label));
    }
    let targets =
        layout.placed.iter().map(|placed| placed.block as usize).filter(|&block| layout.is_target[block]);
    for (number, block) in (1..).zip(targets) {
        labels[block].get_or_insert_with(|| {
            names.fresh_mut().namespace.claim(&cx[cx.intern(format!("$L__BB{ordinal}_{number}").as_str())])
        });
    }
    labels
}

impl<'a, 'w> FuncWriter<'a, 'w> {
    fn blocks(&mut self, layout: &Layout) {
        for (index, placed) in layout.placed.iter().enumerate() {
            self.is_last_block = index + 1 == layout.placed.len();
            if let Some(label) = self.labels[placed.block as usize] {
                self.line().statement(&StatementKind::Label(label.into()));
            }
            self.cfg.nodes(placed.block).iter().for_each(|&node| self.node(node, None));
            self.start_text_of(self.cfg.blocks[placed.block as usize].end.branch());
            if let Some(fresh) = &self.names.fresh {
                self.parallel_moves(fresh.registers.moves_at_end(placed.block));
            }
            if let Some((node, arm, action)) = placed.conditional {
                self.follow_loc(node);
                let guard = self.guard(node, arm);
                self.action(action, Some(guard));
            }
            placed.last.into_iter().for_each(|action| self.action(action, None));
        }
    }

    #[inline]
    fn start_text_of(&mut self, node: Option<Node>) {
        self.starts.iter_mut().for_each(|starts| starts.push((self.writer.written_bytes(), node)));
    }

    /// The writer, ready for a line of code.
    #[inline]
    pub fn line(&mut self) -> &mut Writer<'w> {
        if matches!(self.spacing, Spacing::InDeclarations | Spacing::AfterBranch) {
            self.writer.blank_line();
        }
        self.spacing = Spacing::InCode;
        &mut self.writer
    }

    fn declaration(&mut self, declared: Declaration<'_>) {
        let declared = StatementKind::Variables(Box::new(declared));
        if matches!(self.spacing, Spacing::Start | Spacing::InDeclarations) {
            self.spacing = Spacing::InDeclarations;
            return self.writer.statement(&declared);
        }
        self.line().statement(&declared);
    }

    fn label_of(&self, block: u32) -> &'a str {
        self.labels[block as usize].expect("each target has a label")
    }

    fn action(&mut self, action: Action, guard: Guard<'a>) {
        match action {
            Action::Jump { target, is_uniform } => {
                self.plain(
                    guard,
                    if is_uniform { "bra.uni" } else { "bra" },
                    &[Word::Name(self.label_of(target))],
                );
            }
            Action::Run(node) => return self.node(node, guard),
            Action::Switch(block) => self.switch(block, guard),
            Action::Return => {
                self.copies(Variable::result_copies(self.body, self.body.at(self.body.root()).outputs()));
                self.plain(guard, "ret", &[]);
            }
        }
        self.spacing = Spacing::AfterBranch;
    }

    #[inline]
    fn node(&mut self, node: Node, guard: Guard<'a>) {
        let at = self.body.at(node);
        if let Some(mark) = at.mark() {
            return self.mark(mark);
        }
        self.start_text_of(Some(node));
        if self.names.fresh.is_some() {
            self.follow_loc(node);
            self.open_call_scope(node);
            self.copies(Variable::copies_before(self.cx, self.body, at));
        }
        match at.op() {
            Op::Inst(inst) => self.instruction(node, inst, guard),
            Op::Call { inst, is_uniform } => self.call(node, inst, is_uniform, guard),
            Op::Exit(exit, hint) => self.exit(exit, hint, guard),
            Op::Pragma(text) => self.pragma(&self.cx[text]),
            Op::Select(_) | Op::Loop(_) | Op::Goto(_) | Op::Mark(_) => {
                unreachable!("blocks hold no control flow")
            }
        }
        if let Some((slots, _)) = self.open_scope.take_if(|(_, last)| *last == node) {
            self.line().close_block();
            for slot in slots {
                let name = self.names.vars[&slot];
                self.names.fresh_mut().namespace.release(name);
            }
        }
    }

    fn pragma(&mut self, text: &str) {
        self.line().statement(&StatementKind::Pragma(vec![text]));
    }

    fn open_call_scope(&mut self, node: Node) {
        let Some((slots, last)) = self.call_scopes.remove(&node) else { return };
        self.line().open_block();
        for &slot in &slots {
            let name = self.names.fresh_mut().namespace.claim(&self.cx[self.body.vars[&slot].name]);
            self.names.vars.insert(slot, name);
            let declared = self.declare_var(slot);
            self.declaration(declared);
        }
        self.open_scope = Some((slots, last));
    }

    fn exit(&mut self, exit: Exit, hint: ExitHint, guard: Guard<'a>) {
        let is_exact = self.names.fresh.is_none();
        let opcode = match (exit, hint) {
            (Exit::Return, ExitHint::Implicit) if self.is_last_block && guard.is_none() => return,
            (Exit::Return, ExitHint::Uniform) if is_exact => "ret.uni",
            (Exit::Return, _) => "ret",
            (Exit::Unreachable, _) if is_exact || self.is_last_block => return,
            (Exit::Thread | Exit::Unreachable, _) => "exit",
            (Exit::Trap, _) => "trap",
        };
        self.plain(guard, opcode, &[]);
        if guard.is_none() {
            self.spacing = Spacing::AfterBranch;
            // ptxas may not know that control ends here, and would let threads meet in whatever block comes next.
            if exit == Exit::Trap {
                self.exit(Exit::Unreachable, ExitHint::None, None);
            }
        }
    }

    fn switch(&mut self, block: u32, guard: Guard<'a>) {
        let node = self.cfg.blocks[block as usize].end.branch().expect("a switch is a branch");
        let branch = self.body.at(node).branch().expect("a branch has a test");
        let Test::Switch(entries) = &branch.test else { unreachable!("a switch has a table") };
        let mut table = match branch.hint {
            BranchHint::Table(index) => &self.cx[self.body.hints.jump_tables[index as usize].name],
            _ => "$L_table",
        };
        if let Some(fresh) = &mut self.names.fresh {
            table = fresh.namespace.claim(table);
            let label = |&arm: &u32| Ident::from(self.label_of(self.cfg.successors(block)[arm as usize]));
            let declared = StatementKind::BranchTargets(table.into(), entries.iter().map(label).collect());
            self.line().statement(&declared);
            self.follow_loc(node);
        }
        let index = self.body.at(self.body.at(node).condition());
        let is_float =
            index.ty().reg_type().is_some_and(|ty| ty.scalar().is_float()) && self.names.fresh.is_some();
        let index = if is_float { self.in_register(index.handle()) } else { self.names.word(index.handle()) };
        let opcode = if branch.is_uniform { "brx.idx.uni" } else { "brx.idx" };
        self.plain(guard, opcode, &[index, Word::Name(table)]);
    }

    fn mark(&mut self, mark: Mark) {
        let (cx, hints) = (self.cx, &self.body.hints);
        match mark {
            Mark::Loc(loc) => self.set_loc(loc),
            Mark::IntermediateLoc(index) => self
                .line()
                .statement(&StatementKind::LocIntermediate(hints.intermediate_locs[index as usize])),
            _ if self.names.fresh.is_some() => {}
            Mark::Block(_) | Mark::Jump { .. } | Mark::Goto(_) => {}
            Mark::OpenScope => self.line().open_block(),
            Mark::CloseScope => self.line().close_block(),
            Mark::DeclareRegs(decl) => {
                self.declaration(self.names.declare(decl).expect("only local registers have marks"))
            }
            Mark::DeclareVar(var) => {
                if let Some(declared) = as_range(cx, self.body.vars[&var].range, self.declare_var(var)) {
                    self.declaration(declared);
                }
            }
            Mark::DeclareCallees(value) => _ = self.declare_callees(value),
            Mark::DeclareJumpTable(index) => {
                let table = &hints.jump_tables[index as usize];
                let label = |&block: &u32| {
                    Ident::from(&cx[hints.blocks[block as usize].label.expect("a jump table names labels")])
                };
                let labels = table.targets.iter().map(label).collect();
                self.line().statement(&StatementKind::BranchTargets(cx[table.name].into(), labels));
            }
            Mark::Promise(text) => self.pragma(&cx[text]),
        }
    }

    fn declare_var(&mut self, var: Var) -> Declaration<'a> {
        let (cx, body) = (self.cx, self.body);
        variable(cx, self.names.vars[&var], &body.vars[&var], &mut |symbol| self.names.symbol(symbol))
    }

    /// Writes the `.callprototype` or `.calltargets` that `value` is, and gives its label.
    pub fn declare_callees(&mut self, value: Value) -> &'a str {
        let label = self.names.label(self.names.callees_label(value));
        let declared = match self.body.at(value).as_const(self.cx) {
            Some(ConstKind::Prototype(prototype)) => {
                StatementKind::CallPrototype(label.into(), Box::new(prototype_signature(prototype)))
            }
            Some(ConstKind::CallTargets(funcs)) => StatementKind::CallTargets(
                label.into(),
                funcs.iter().map(|&func| self.names.symbol(Symbol::Func(func)).into()).collect(),
            ),
            _ => unreachable!("only these constants have labels"),
        };
        self.line().statement(&declared);
        label
    }

    fn follow_loc(&mut self, node: Node) {
        let loc = self.body.at(node).loc();
        if let Some(loc) = loc.filter(|_| self.names.fresh.is_some() && self.locs.current != loc) {
            self.set_loc(loc);
        }
    }

    fn set_loc(&mut self, loc: Loc) {
        let cx = self.cx;
        if self.names.fresh.is_none() {
            return self.line().statement(&StatementKind::Loc(locs::directive(cx, loc)));
        }
        for loc in self.locs.enter(cx, loc) {
            self.line().statement(&StatementKind::Loc(locs::directive(cx, loc)));
        }
    }
}
