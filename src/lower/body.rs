//! One function: its statements in order, its declarations, and its registers.
//!
//! Every read of a register is first lowered as that register's undefined value. [`ssa`](super::ssa) then replaces
//! those that a write reaches.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::control::{Jumps, detach_unreachable};
use super::declaration::{check_declarator, expand_range, formals, lower_initializer, lower_variable};
use super::inst::Caches;
use super::items::{Job, Outline};
use super::rules::{self, Place};
use super::scope::{Meaning, Scopes};
use super::{Report, flight, name_error, ssa, type_error, version_error};
use crate::context::Sealed;
use crate::flow::Graph;
use crate::ir::hints::{DeclKind, Mark, RegDecl, RegDeclDef, RegDef};
use crate::ir::{
    FuncBody, FuncDef, InlinedAt, Loc, LocDef, Node, Op, Origin, Region, Symbol, Test, Type, Value, Var,
    VarDef,
};
use crate::isa::{Feature, Pragma, RegType, SourcePosition, StateSpace};
use crate::syntax::BodySink;
use crate::syntax::ast::{
    self, Declaration, Declarator, Ident, Item, ItemKind, Operand, Statement, StatementKind,
};
use crate::{Context, Diagnostic, Severity, Span, syntax};

pub(super) struct Lowered<'a> {
    pub body: Option<Box<FuncBody>>,
    pub syntax_errors: Vec<Diagnostic>,
    pub diagnostics: Vec<Diagnostic>,
    /// Declarations in the body that belong to the module.
    pub nested_items: Vec<Item<'a>>,
}

pub(super) struct BodyLowerer<'s, 'a> {
    pub cx: &'a Context,
    pub outline: &'s Outline<'s, 'a>,
    pub def: &'s FuncDef,
    pub caches: &'s mut Caches<'a>,
    pub report: Report,
    pub body: FuncBody,
    pub scopes: Scopes<'a>,
    pub jumps: Jumps<'a>,
    /// The block that is being filled.
    pub block: Region,
    /// The start of the statement that is being lowered.
    pub text_offset: u32,
    loc: Option<Loc>,
    /// The last `.loc` with each position, which is the one that `inlined_at` means.
    locs_by_position: FxHashMap<SourcePosition, Loc>,
    registers: Registers,
    /// The undefined value of each register that has been mentioned, by the register's index.
    pub undefs: Vec<Value>,
    /// The undefined values of the `.reg` results.
    pub results: Vec<Value>,
    /// The `.param` variables that a call so far has had as its result.
    pub call_results: FxHashSet<Var>,
    carry: Option<Value>,
    /// Opaque instructions, which may use the carry if anything does.
    pub opaque_nodes: Vec<Node>,
    pub has_waits: bool,
    nested_items: Vec<Item<'a>>,
}

/// Finds the undefined value of a register from its declaration and number.
#[derive(Default)]
struct Registers {
    /// For each declaration its type, and its part of `dense`.
    decls: Vec<(Type, Range<u32>)>,
    /// By number, as far as `dense_budget` allows.
    dense: Vec<Option<Value>>,
    dense_budget: usize,
    sparse: FxHashMap<(RegDecl, u32), Value>,
}

pub(super) fn lower_body<'a>(
    cx: &'a Context,
    outline: &Outline<'_, 'a>,
    job: &Job<'_, 'a>,
    text: &'a str,
    caches: &mut Caches<'a>,
    tolerable_severity: Severity,
) -> Lowered<'a> {
    let mut body = FuncBody::new(cx.attr_sets.clone());
    caches.constants.clear();
    // Clearing takes time by capacity, which one large function must not leave to all later ones.
    caches.constants.shrink_to(1 << 10);
    let count = job.weight();
    body.nodes.reserve(count + count / 4);
    body.values.reserve(2 * count);
    body.span = Some(job.function.name.span.to(job.span));
    body.pool.reserve(3 * count);
    body.hints.regs.reserve(count - count / 4);
    let mut lowerer = BodyLowerer {
        cx,
        outline,
        def: outline.module.func(job.func),
        caches,
        report: Report::new(tolerable_severity),
        block: body.root(),
        body,
        scopes: Scopes::default(),
        jumps: Jumps::default(),
        text_offset: job.span.start(),
        loc: None,
        locs_by_position: FxHashMap::default(),
        registers: Registers { dense_budget: job.span.range().len(), ..Registers::default() },
        undefs: Vec::with_capacity(count),
        results: Vec::new(),
        call_results: FxHashSet::default(),
        carry: None,
        opaque_nodes: Vec::new(),
        has_waits: false,
        nested_items: Vec::new(),
    };
    lowerer.start_function();
    lowerer.parameters(&job.function.signature);
    let syntax_errors = syntax::parse_body(text, job.span, &mut lowerer);
    lowerer.resolve_labels();
    lowerer.text_offset = job.span.end() - 1;
    lowerer.end_function();

    let BodyLowerer { mut body, report, nested_items, carry, opaque_nodes, has_waits, undefs, .. } = lowerer;
    let is_whole = report.error_count == 0 && !syntax_errors.iter().any(Diagnostic::is_error);
    if is_whole {
        carry.into_iter().for_each(|carry| {
            opaque_nodes.iter().for_each(|&node| flight::pass_through(&mut body, node, carry))
        });
        let (graph, numbers) = Graph::of_blocks(&body);
        // With the budget spent, the module is refused, whatever is made of this body.
        if has_waits {
            _ = flight::connect_waits(cx, &outline.budget, &mut body, &graph, &undefs);
        }
        ssa::construct(&mut body, &graph, &numbers, &undefs);
        detach_unreachable(&mut body, &graph, &numbers);
        body.hints.is_exact = true;
    }
    let body = is_whole.then(|| Box::new(body));
    Lowered { body, syntax_errors, diagnostics: report.diagnostics, nested_items }
}

/// Whether a pragma is one that any change of the code may make false. Warns of an unknown one.
pub(super) fn is_promise(text: &str, span: Span, report: &mut Report) -> bool {
    let pragma = Pragma::from_text(text);
    if pragma == Pragma::Unknown {
        report.add(name_error(span, format!("unknown pragma `{text}`")).with_severity(Severity::Warning));
    }
    matches!(pragma, Pragma::UsedBytesMask(_))
}

impl<'a> BodySink<'a> for BodyLowerer<'_, 'a> {
    fn open_scope(&mut self) {
        self.mark(Mark::OpenScope);
        self.scopes.open();
        self.jumps.open_scope();
    }

    fn close_scope(&mut self, _: Span) {
        self.resolve_labels();
        self.scopes.close();
        self.mark(Mark::CloseScope);
    }

    #[inline]
    fn statement(&mut self, statement: Statement<'a>, spare: &mut Vec<Operand<'a>>) {
        self.text_offset = statement.span.start();
        if !self.report.is_full()
            && let Err(error) = self.lower_statement(&statement)
        {
            self.report.add(error);
        }
        if let StatementKind::Instruction(instruction) = statement.kind {
            *spare = instruction.operands;
        }
    }
}

impl<'a> BodyLowerer<'_, 'a> {
    fn parameters(&mut self, signature: &ast::Signature<'a>) {
        let (def, root) = (self.def, self.body.root());
        let results = formals(&signature.results).zip(&def.results).map(|pair| (pair, true));
        for (((name, ty), &(var, _)), is_result) in
            results.chain(formals(&signature.params).zip(&def.params).map(|pair| (pair, false)))
        {
            let mut meaning = Meaning::Var(var);
            if let Some(ty) = ty.as_register() {
                let decl = self.declare_registers(name.text, None, DeclKind::Param, ty);
                let (undef, _) = self.register(decl, 0);
                let reg = self.body.values[undef].reg;
                if is_result {
                    self.results.push(undef);
                    self.body.hints.result_regs.extend(reg);
                    let unreached = self.body.undef(ty);
                    self.body.push_region_output(root, unreached);
                } else {
                    self.body.push_region_input(root, ty, reg);
                }
                meaning = Meaning::Regs(decl);
            }
            self.declare(name, None, meaning);
        }
    }

    #[inline]
    fn lower_statement(&mut self, statement: &Statement<'a>) -> Result<(), Diagnostic> {
        match &statement.kind {
            StatementKind::Instruction(instruction) => return self.instruction(instruction, statement.span),
            StatementKind::Label(name) => self.label(*name),
            StatementKind::Variables(declaration) => {
                for declarator in &declaration.names {
                    self.variables(declaration, declarator).unwrap_or_else(|error| self.report.add(error));
                }
            }
            StatementKind::Loc(loc) => {
                self.check_feature(loc.inlined.map(|_| Feature::InlinedLoc), statement.span);
                self.set_loc(loc);
            }
            StatementKind::LocIntermediate(position) => {
                self.check_feature(Some(Feature::IntermediateLoc), statement.span);
                self.mark(Mark::IntermediateLoc(self.body.hints.intermediate_locs.len() as u32));
                self.body.hints.intermediate_locs.push(*position);
            }
            StatementKind::Pragma(strings) => {
                strings.iter().for_each(|text| self.pragma(text, statement.span))
            }
            StatementKind::BranchTargets(name, targets) => {
                self.check_feature(Some(Feature::JumpTable), statement.span);
                return self.jump_table(*name, targets);
            }
            StatementKind::CallTargets(name, targets) => return self.call_targets(*name, targets),
            StatementKind::CallPrototype(name, signature) => self.call_prototype(*name, signature),
            StatementKind::Item(item) => return self.nested_item(item),
            StatementKind::Block(_) => unreachable!("the parser opens and closes scopes one by one"),
        }
        Ok(())
    }

    #[inline]
    fn check_feature(&mut self, feature: Option<Feature>, span: Span) {
        self.report.check_features(&self.outline.module, feature, span);
    }

    fn nested_item(&mut self, item: &Item<'a>) -> Result<(), Diagnostic> {
        let module = &self.outline.module;
        let is_known = |entry: &Ident<'_>| {
            module.targets.last().is_some_and(|last| last.iter().any(|&known| &self.cx[known] == entry.text))
        };
        if matches!(&item.kind, ItemKind::Target(entries) if !entries.iter().all(is_known)) {
            let message = "ptxt cannot represent a `.target` that changes inside a function";
            return Err(version_error(item.span, message).with_help("give the whole module this target"));
        }
        self.nested_items.push(item.clone());
        Ok(())
    }

    fn pragma(&mut self, text: &'a str, span: Span) {
        self.check_feature(Feature::of_pragma(text), span);
        let interned = self.caches.string(self.cx, text);
        let is_promise = is_promise(text, span, &mut self.report);
        let op = if is_promise { Op::Mark(Mark::Promise(interned)) } else { Op::Pragma(interned) };
        self.append(op, &[], self.block);
    }

    fn set_loc(&mut self, loc: &ast::Loc<'a>) {
        let cx = self.cx;
        let inlined = loc.inlined.map(|inlined| {
            let call = self.locs_by_position.get(&inlined.at).copied();
            let call = call.unwrap_or_else(|| cx.intern(LocDef { position: inlined.at, inlined: None }));
            InlinedAt {
                call,
                function_name: (self.caches.string(cx, inlined.function_name.text), inlined.offset),
            }
        });
        let interned = self.caches.loc(cx, LocDef { position: loc.position, inlined });
        self.locs_by_position.insert(loc.position, interned);
        self.loc = Some(interned);
        self.mark(Mark::Loc(interned));
    }

    fn variables(
        &mut self,
        declaration: &Declaration<'a>,
        declarator: &Declarator<'a>,
    ) -> Result<(), Diagnostic> {
        self.report.take(check_declarator(declaration, declarator));
        let module = &self.outline.module;
        self.report.check_rule(rules::check_variable(module, Place::Body, declaration, declarator));
        if let Some(ty) = declaration.element.data().filter(|_| declaration.space == StateSpace::Reg) {
            self.declare_local_registers(declarator.name, declarator.range, ty, declaration.align_bytes);
            return Ok(());
        }
        for name in expand_range(self.cx, &self.outline.budget, declarator.name, declarator.range)? {
            let mut def = lower_variable(self.cx, name.text, declaration, declarator);
            let var = self.cx.new_var(def.facts());
            self.declare(name, None, Meaning::Var(var));
            self.mark(Mark::DeclareVar(var));
            let mut resolve = |name: Ident<'a>| match self.scopes.find(name.text).map(|(it, _)| it.meaning) {
                Some(Meaning::Var(var)) => Ok(Symbol::Var(var)),
                Some(_) => Err(type_error(name.span, format!("`{}` has no address", name.text))),
                None => self.outline.resolve_or_suggest(name, || self.caches.take_explanation()),
            };
            let initializer = lower_initializer(self.cx, declarator, &def.ty, &mut resolve);
            def.initializer = self.report.take(initializer).flatten();
            let verdict = rules::check_initializer(module, &def);
            self.report.check_rule(verdict.map_err(|error| error.at(name.span, "")));
            self.body.vars.insert(var, def);
        }
        Ok(())
    }

    pub fn declare(&mut self, name: Ident<'a>, count: Option<u32>, meaning: Meaning) {
        self.report.take(self.scopes.declare(name, count, meaning));
    }

    /// What a `.reg` statement does for one of its names.
    pub fn declare_local_registers(
        &mut self,
        name: Ident<'a>,
        count: Option<u32>,
        ty: RegType,
        align_bytes: Option<u32>,
    ) -> RegDecl {
        let decl =
            self.declare_registers(name.text, count, DeclKind::Local { ty, align_bytes }, Type::Reg(ty));
        self.declare(name, count, Meaning::Regs(decl));
        self.mark(Mark::DeclareRegs(decl));
        decl
    }

    pub fn declare_registers(
        &mut self,
        name: &'a str,
        count: Option<u32>,
        kind: DeclKind,
        ty: Type,
    ) -> RegDecl {
        let len = (count.unwrap_or(1) as usize).min(self.registers.dense_budget);
        self.registers.dense_budget -= len;
        let start = self.registers.dense.len();
        self.registers.dense.resize(start + len, None);
        self.registers.decls.push((ty, start as u32..(start + len) as u32));
        self.body.hints.decls.push(RegDeclDef { name: self.caches.string(self.cx, name), count, kind })
    }

    /// The undefined value of a register, and its type.
    #[inline(always)]
    pub fn register(&mut self, decl: RegDecl, number: u32) -> (Value, Type) {
        let (ty, ref places) = self.registers.decls[decl.index()];
        let (body, undefs) = (&mut self.body, &mut self.undefs);
        let make = || {
            let reg = body.hints.regs.push(RegDef { decl, number });
            let undef = body.new_value(ty, Origin::Undef, Some(reg));
            undefs.push(undef);
            undef
        };
        if number < places.end - places.start {
            return (*self.registers.dense[(places.start + number) as usize].get_or_insert_with(make), ty);
        }
        (*self.registers.sparse.entry((decl, number)).or_insert_with(make), ty)
    }

    /// The undefined value of the carry.
    pub fn carry(&mut self) -> Value {
        let carry = self.carry.unwrap_or_else(|| {
            let decl = self.declare_registers("cc", None, DeclKind::Carry, Type::Carry);
            self.register(decl, 0).0
        });
        *self.carry.insert(carry)
    }

    /// A parameter, or a variable of the function or the module.
    pub fn var(&self, var: Var) -> &VarDef {
        self.outline.module.var_seen_from(self.def, &self.body, var)
    }

    pub fn mark(&mut self, mark: Mark) {
        self.append(Op::Mark(mark), &[], self.block);
    }

    /// A node for the current statement, at the end of `region`.
    #[inline(always)]
    pub fn append(&mut self, op: Op, inputs: &[Value], region: Region) -> Node {
        let node = self.body.new_node(op, inputs);
        self.place(node, region);
        node
    }

    /// A `Select` for the current statement, at the end of the block.
    #[inline]
    pub fn append_select(&mut self, test: Test, condition: Value) -> Node {
        let select = self.body.new_select(test, condition);
        self.place(select, self.block);
        select
    }

    #[inline(always)]
    fn place(&mut self, node: Node, region: Region) {
        let def = &mut self.body.nodes[node];
        (def.loc, def.text_offset) = (self.loc, self.text_offset);
        self.body.link(node, region, None);
    }
}
