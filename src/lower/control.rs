//! Labels, branches and exits: the graph of blocks.
//!
//! Every label starts a block, and so does whatever follows a branch or an exit.

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::BodyLowerer;
use super::declaration::expand_range;
use super::operand::{Resolved, resolve_number};
use super::scope::Meaning;
use super::{name_error, type_error};
use crate::context::EntityMap;
use crate::flow::{Graph, NONE};
use crate::ir::hints::{BranchHint, ExitHint, JumpTable, Mark, SourceBlock};
use crate::ir::{Exit, FuncBody, Node, Op, Opcode, Region, Test, Value};
use crate::isa::{Control, RegType, ScalarType};
use crate::syntax::ast::{Ident, Instruction, NameUse, Operand, OperandKind};
use crate::{Diagnostic, DiagnosticKind, Span};

/// The mentions of labels, which may come before the labels themselves.
#[derive(Default)]
pub(super) struct Jumps<'a> {
    /// The block that each mention means, once that is known.
    targets: Vec<u32>,
    /// The mentions that are not resolved yet, and where those of each open scope start.
    pending: Vec<(Ident<'a>, usize)>,
    scope_starts: Vec<usize>,
    /// Each `Goto` to a label, with its mention.
    gotos: Vec<(Node, usize)>,
    /// For each jump table, the arm of each entry and the mention of each arm.
    tables: Vec<(Box<[u32]>, Vec<usize>)>,
    /// Undeclared names that instructions were allowed to keep. None may turn out to be a label.
    pub kept_names: Vec<Ident<'a>>,
}

impl<'a> Jumps<'a> {
    pub fn open_scope(&mut self) {
        self.scope_starts.push(self.pending.len());
    }

    fn mention(&mut self, name: Ident<'a>) -> usize {
        self.pending.push((name, self.targets.len()));
        self.targets.push(NONE);
        self.targets.len() - 1
    }
}

impl<'a> BodyLowerer<'_, 'a> {
    pub fn start_function(&mut self) {
        self.body.hints.blocks.push(SourceBlock::default());
        self.mark(Mark::Block(0));
    }

    /// Goes on in `block`, a new region. Its index among the function's blocks is also that among the source's.
    fn start_block(&mut self, block: Region) {
        self.block = block;
        self.body.blocks.push(block);
        self.body.hints.blocks.push(SourceBlock::default());
    }

    fn start_marked_block(&mut self, block: Region) {
        self.start_block(block);
        self.mark(Mark::Block(self.body.blocks.len() as u32 - 1));
    }

    pub fn label(&mut self, name: Ident<'a>) {
        let region = &self.body.regions[self.block];
        let is_fresh = region.first == region.last
            && self.block != self.body.root()
            && self.body.hints.blocks.last().is_some_and(|block| block.label.is_none());
        if !is_fresh {
            let next = self.body.new_region();
            self.append(Op::Goto(next), &[], self.block);
            self.start_marked_block(next);
        }
        let index = self.body.blocks.len() - 1;
        self.body.hints.blocks[index].label = Some(self.cx.intern(name.text));
        self.declare(name, None, Meaning::Label(index as u32));
    }

    /// As ptxas does, looks for labels at the end of each scope, among all that have been seen and can still be.
    pub fn resolve_labels(&mut self) {
        let start = self.jumps.scope_starts.pop();
        for (name, mention) in self.jumps.pending.split_off(start.unwrap_or(0)) {
            let Ident { text, span } = name;
            match self.scopes.find(text).map(|(binding, _)| (binding.meaning, binding.name.span)) {
                Some((Meaning::Label(block), _)) => {
                    self.jumps.targets[mention] = block;
                    self.body.hints.blocks[block as usize].is_target = true;
                }
                Some((_, declared)) => {
                    let error = name_error(span, format!("`{text}` is not a label"));
                    self.report.add(error.also(declared, "declared here"));
                }
                None if start.is_some() => self.jumps.pending.push((name, mention)),
                None if self.report.is_full() => {}
                None => {
                    let error = name_error(span, format!("the label `{text}` is not defined"));
                    self.report.add(self.scopes.explain(text, error));
                }
            }
        }
    }

    pub fn end_function(&mut self) {
        let results = self.results.clone();
        self.append(Op::Exit(Exit::Return, ExitHint::Implicit), &results, self.block);
        if !self.jumps.kept_names.is_empty() {
            let labels: FxHashSet<_> =
                self.body.hints.blocks.iter().filter_map(|block| Some(&self.cx[block.label?])).collect();
            for name in self.jumps.kept_names.iter().filter(|name| labels.contains(name.text)) {
                let message = "ptxt cannot represent an unknown instruction that names a label";
                self.report.add(
                    Diagnostic::error(DiagnosticKind::Type, message).at(name.span, "it may be a branch"),
                );
            }
        }
        if self.report.error_count > 0 {
            return;
        }
        for &(goto, mention) in &self.jumps.gotos {
            self.body.nodes[goto].op = Op::Goto(self.body.blocks[self.jumps.targets[mention] as usize]);
        }
        for (table, (entries, arms)) in self.body.hints.jump_tables.iter_mut().zip(&self.jumps.tables) {
            table.targets = entries.iter().map(|&arm| self.jumps.targets[arms[arm as usize]]).collect();
        }
    }

    pub fn jump_table(&mut self, name: Ident<'a>, targets: &[Ident<'a>]) -> Result<(), Diagnostic> {
        let (mut entries, mut arms, mut arms_by_name) = (Vec::new(), Vec::new(), FxHashMap::default());
        for target in self.expand_targets(targets)? {
            entries.push(*arms_by_name.entry(target.text).or_insert_with(|| {
                arms.push(self.jumps.mention(target));
                arms.len() as u32 - 1
            }));
        }
        if entries.is_empty() {
            return Err(type_error(name.span, format!("the jump table `{}` is empty", name.text)));
        }
        let index = self.jumps.tables.len() as u32;
        self.jumps.tables.push((entries.into(), arms));
        self.body.hints.jump_tables.push(JumpTable { name: self.cx.intern(name.text), targets: Vec::new() });
        self.declare(name, None, Meaning::JumpTable(index));
        self.mark(Mark::DeclareJumpTable(index));
        Ok(())
    }

    pub fn expand_targets(&self, targets: &[Ident<'a>]) -> Result<Vec<Ident<'a>>, Diagnostic> {
        let mut expanded = Vec::with_capacity(targets.len());
        for &target in targets {
            let (stem, count) = target.as_range().unzip();
            let name = Ident { text: stem.unwrap_or(target.text), ..target };
            expanded.extend(expand_range(self.cx, &self.outline.budget, name, count)?);
        }
        Ok(expanded)
    }

    pub fn control(
        &mut self,
        control: Control,
        opcode: Opcode,
        instruction: &Instruction<'a>,
        guard: Option<(Value, bool)>,
        span: Span,
    ) -> Result<(), Diagnostic> {
        let (def, module) = (&self.cx[opcode], &self.outline.module);
        let is_uniform = match self.caches.control_facts.get(&opcode) {
            Some(&is_uniform) => is_uniform,
            None => {
                // Unknown control flow cannot be carried through: nothing says where it goes.
                if let Some(mismatch) = def.why_opaque() {
                    return Err(self.locate(mismatch, instruction, span));
                }
                match def.availability(&[], module.version, module.arch) {
                    Ok(()) => _ = self.caches.control_facts.insert(opcode, def.promises_uniform()),
                    Err(mismatch) => self.report.add_tolerable(self.locate(mismatch, instruction, span)),
                }
                def.promises_uniform()
            }
        };
        let expected = |operands: &str| Err(type_error(span, format!("`{}` takes {operands}", def.name())));
        let exit = match (control, &instruction.operands[..]) {
            (Control::Call, _) => return self.call(instruction, guard, is_uniform, span),
            (Control::Branch, [target]) if let Some(target) = plain_name(target) => {
                self.branch(target, guard, is_uniform);
                return Ok(());
            }
            (Control::Branch, _) => return expected("one label"),
            (Control::IndexedBranch, [index, table]) if let Some(table) = plain_name(table) => {
                return self.indexed_branch(index, table, guard, is_uniform);
            }
            (Control::IndexedBranch, _) => {
                return expected("an index and the label of a `.branchtargets` list");
            }
            (_, [_, ..]) => return expected("no operands"),
            (Control::Return, []) => Exit::Return,
            (Control::Exit, []) => Exit::Thread,
            (Control::Trap, []) => Exit::Trap,
        };
        if exit == Exit::Return && self.results.len() > 1 {
            self.outline.budget.spend(self.results.len())?;
        }
        let region = self.guarded_region(guard);
        let results = if exit == Exit::Return { self.results.clone() } else { Vec::new() };
        let hint = if is_uniform { ExitHint::Uniform } else { ExitHint::None };
        self.append(Op::Exit(exit, hint), &results, region);
        match guard {
            Some(_) => self.promise_uniform_guard(is_uniform),
            None => self.start_unreached_block(),
        }
        Ok(())
    }

    /// Goes on after an instruction that does not come back.
    pub fn start_unreached_block(&mut self) {
        let next = self.body.new_region();
        self.start_marked_block(next);
    }

    /// On a guarded instruction, `.uni` also speaks of the guard that was just lowered.
    pub fn promise_uniform_guard(&mut self, is_uniform: bool) {
        let select = self.body.regions[self.block].last.expect("a guard ends the block so far");
        self.body.branch_mut(select).expect("a guard is a `Select`").is_uniform = is_uniform;
    }

    fn goto_label(&mut self, mention: usize, region: Region) {
        let goto = self.append(Op::Goto(self.block), &[], region);
        self.jumps.gotos.push((goto, mention));
    }

    fn branch(&mut self, target: Ident<'a>, guard: Option<(Value, bool)>, is_uniform: bool) {
        let mention = self.jumps.mention(target);
        let next = self.body.new_region();
        if let Some((predicate, is_negated)) = guard {
            // The code that follows comes first, as it does in the text.
            let select = self.append_select(if is_negated { Test::If } else { Test::IfNot }, predicate);
            let branch = self.body.branch_mut(select).expect("it is a `Select`");
            (branch.is_uniform, branch.hint) = (is_uniform, BranchHint::JumpsTo(1));
            self.append(Op::Goto(next), &[], self.body.at(select).region(0));
            self.goto_label(mention, self.body.at(select).region(1));
        } else {
            self.mark(Mark::Jump { is_uniform });
            self.goto_label(mention, self.block);
        }
        self.start_marked_block(next);
    }

    fn indexed_branch(
        &mut self,
        index: &Operand<'a>,
        table: Ident<'a>,
        guard: Option<(Value, bool)>,
        is_uniform: bool,
    ) -> Result<(), Diagnostic> {
        let Some(Meaning::JumpTable(table)) =
            self.scopes.find(table.text).map(|(binding, _)| binding.meaning)
        else {
            let message = format!("no `.branchtargets` list `{}` is declared above", table.text);
            return Err(self.scopes.explain(table.text, name_error(table.span, message)));
        };
        self.outline.budget.spend(self.jumps.tables[table as usize].0.len())?;
        let leaf = match &index.kind {
            &OperandKind::Number(number, _) => Some(resolve_number(number)),
            _ => plain_name(index).map(|name| self.resolve(name)).transpose()?,
        };
        let is_index = |ty: RegType| ty.bits() == 32 && ty.lanes() == 1 && !ty.scalar().is_float();
        let index = match leaf {
            Some(Resolved::Reg(value, ty)) if is_index(ty) => value,
            Some(leaf @ Resolved::Int(_)) => self.constant(leaf, ScalarType::U32),
            None | Some(Resolved::Var(_)) => self.read_into_register(index, ScalarType::U32)?,
            Some(_) => {
                return Err(type_error(index.span, "the index of `brx.idx` is a 32-bit integer"));
            }
        };
        let next = self.body.new_region();
        if guard.is_some() {
            let (taken, guarded) = (self.guarded_region(guard), self.body.new_region());
            self.promise_uniform_guard(is_uniform);
            let skipped = self.body.at(taken).parent().expect("an arm has a node").region(1);
            self.append(Op::Goto(guarded), &[], taken);
            self.append(Op::Goto(next), &[], skipped);
            // Without a mark, so that it lifts to a guard again.
            self.start_block(guarded);
        }
        let (entries, arms) = self.jumps.tables[table as usize].clone();
        let select = self.append_select(Test::Switch(entries), index);
        let branch = self.body.branch_mut(select).expect("it is a `Select`");
        (branch.is_uniform, branch.hint) = (is_uniform, BranchHint::Table(table));
        for (arm, mention) in self.body.at(select).region_handles().zip(arms) {
            self.goto_label(mention, arm);
        }
        self.start_marked_block(next);
        Ok(())
    }
}

/// The operand, if it is a name with nothing around it.
pub(super) fn plain_name<'a>(operand: &Operand<'a>) -> Option<Ident<'a>> {
    match operand.kind {
        OperandKind::Name(NameUse { sign: None, name, selector: None, offset: None }) => {
            Some(Ident { text: name, span: operand.span })
        }
        _ => None,
    }
}

/// Moves the blocks that nothing reaches out of the graph and among the hints.
pub(super) fn detach_unreachable(body: &mut FuncBody, graph: &Graph, numbers: &EntityMap<Region, u32>) {
    for block in std::mem::take(&mut body.blocks) {
        if graph.is_reachable(numbers[block]) {
            body.blocks.push(block);
            continue;
        }
        for (goto, target) in body.at(block).gotos() {
            if graph.is_reachable(numbers[target]) {
                body.nodes[goto].op = Op::Mark(Mark::Goto(numbers[target]));
            }
        }
        body.hints.unreachable.push(block);
    }
}
