//! One function of IR text: its blocks, its regions and its control flow. The verifier checks that they fit together.

use rustc_hash::{FxHashMap, FxHashSet};

use super::STRINGS;
use super::values::{defined_twice, type_of};
use crate::context::Sealed;
use crate::flow::Graph;
use crate::ir::hints::{ExitHint, Reg, RegDecl};
use crate::ir::{
    At, Exit, FuncBody, FuncDef, InlinedAt, Loc, LocDef, Node, Op, Opcode, Origin, Region, Str, Test, Type,
    Value, Var,
};
use crate::isa::RegType;
use crate::lower::body::is_promise;
use crate::lower::declaration::formals;
use crate::lower::items::{Job, Outline};
use crate::lower::{Report, name_error, type_error};
use crate::syntax::ast::{Ident, Signature};
use crate::syntax::ir_text::{self, Leaf, Location, Statement, StatementKind};
use crate::{Context, Diagnostic, DiagnosticKind, Span};

pub(super) struct Reader<'s, 'a> {
    pub cx: &'s Context,
    pub outline: &'s Outline<'s, 'a>,
    def: &'s FuncDef,
    pub report: &'s mut Report,
    pub body: FuncBody,
    pub values: FxHashMap<&'a str, Value>,
    pub vars: FxHashMap<&'a str, Var>,
    blocks: FxHashMap<&'a str, Region>,
    /// By name and type, and by whether it is a range.
    pub decls: FxHashMap<(Str, RegType, bool), RegDecl>,
    pub regs: FxHashMap<(RegDecl, u32), Reg>,
    /// How many values have no register.
    pub unnamed_count: u32,
    /// The opaque instructions that have had their warning.
    pub opaque: FxHashSet<Opcode>,
    /// The region that is being filled.
    region: Region,
    loc: Option<Loc>,
}

/// `files` gives the index of each file by the last part of its path.
pub(super) fn lower_body<'a>(
    outline: &Outline<'_, 'a>,
    files: &FxHashMap<&str, u32>,
    job: &Job<'_, 'a>,
    statements: &[Statement<'a>],
    report: &mut Report,
) -> Result<FuncBody, Diagnostic> {
    let (cx, def) = (&*outline.module.cx, outline.module.func(job.func));
    let body =
        FuncBody { span: Some(job.function.name.span.to(job.span)), ..FuncBody::new(cx.attr_sets.clone()) };
    let ((values, vars, blocks, decls, regs, opaque), region) = (Default::default(), body.root());
    let mut reader = Reader {
        cx,
        outline,
        def,
        report,
        body,
        values,
        vars,
        blocks,
        decls,
        regs,
        unnamed_count: 0,
        opaque,
        region,
        loc: None,
    };
    let Signature { params, results, .. } = &job.function.signature;
    for ((name, ty), (var, _)) in
        formals(params).chain(formals(results)).zip(def.params().chain(def.results()))
    {
        if ty.as_register().is_none() && reader.vars.insert(name.text, var).is_some() {
            return Err(defined_twice(name));
        }
    }
    for (name, ty) in formals(params).filter_map(|(name, ty)| Some((name, ty.as_register()?))) {
        reader.define(name, ty, true).map(|value| reader.add_inputs(region, &[value]))?;
    }
    let labels = reader.define_all(statements)?;
    for statement in statements {
        let inside = |call, location| lower_location(cx, files, location, call).map(Some);
        reader.loc = statement.locations.iter().rev().try_fold(None, inside)?.or(reader.loc);
        reader.statement(statement)?;
    }
    let (graph, numbers) = Graph::of_blocks(&reader.body);
    match labels.iter().find(|label| !graph.is_reachable(numbers[reader.blocks[label.text]])) {
        Some(label) => Err(misplaced(label.span, "no jump leads from the start to this block")),
        None => Ok(reader.body),
    }
}

fn lower_location(
    cx: &Context,
    files: &FxHashMap<&str, u32>,
    at: &Location<'_>,
    call: Option<Loc>,
) -> Result<Loc, Diagnostic> {
    let file = at.file.text.parse().ok().or_else(|| files.get(at.file.text).copied());
    let file =
        file.ok_or_else(|| name_error(at.file.span, format!("no `.file` is called `{}`", at.file.text)))?;
    let inlined = call.map(|call| InlinedAt { call, function_name: (cx.intern(STRINGS), None) });
    Ok(cx.intern(LocDef { inlined, ..LocDef::new(file, at.line, at.column) }))
}

fn misplaced(span: Span, message: &str) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Ir, message).at(span, "")
}

impl<'a> Reader<'_, 'a> {
    /// Makes all values, variables and blocks, and gives the labels of those.
    fn define_all(&mut self, statements: &[Statement<'a>]) -> Result<Vec<Ident<'a>>, Diagnostic> {
        let (mut labels, mut is_first) = (Vec::new(), true);
        for statement in statements {
            let inside = if let StatementKind::Loop(inside) = &statement.kind { &inside[..] } else { &[] };
            for leaf in statement.outputs.iter().chain(inside) {
                match (leaf.name(), type_of(leaf)) {
                    (Some(text), Some(ty)) => _ = self.define(Ident { text, span: leaf.span }, ty, false)?,
                    _ if matches!(statement.kind, StatementKind::Inst(_)) => {}
                    _ => return Err(type_error(leaf.span, "only an instruction can write to `_`")),
                }
            }
            match statement.kind {
                StatementKind::Variables(ref declaration) => {
                    self.declare(declaration)?;
                    continue;
                }
                StatementKind::Block(label) => {
                    let block = if is_first { self.body.root() } else { self.body.new_region() };
                    self.body.blocks.extend((!is_first).then_some(block));
                    self.blocks.insert(label.text, block).map_or(Ok(()), |_| Err(defined_twice(label)))?;
                    let inputs = self.defined(&statement.outputs);
                    self.separate_registers(&inputs);
                    self.add_inputs(block, &inputs);
                    labels.push(label);
                }
                _ => {}
            }
            is_first = false;
        }
        Ok(labels)
    }

    /// The values that these leaves make.
    pub fn defined(&self, leaves: &[Leaf<'a>]) -> Vec<Value> {
        leaves.iter().filter_map(Leaf::name).map(|name| self.values[name]).collect()
    }

    fn add_inputs(&mut self, region: Region, values: &[Value]) {
        for &value in values {
            self.body.values[value].origin = Origin::Input(region);
            self.body.pool.push(&mut self.body.regions[region].inputs, value);
        }
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.body.at(value).ty()).collect()
    }

    fn statement(&mut self, statement: &Statement<'a>) -> Result<(), Diagnostic> {
        let (span, region) = (statement.span, self.region);
        let (owner, given) = (self.body.regions[region].parent, self.body.at(region).outputs().len());
        let in_loop = owner.filter(|&owner| self.body.at(owner).as_loop().is_some());
        let node = match &statement.kind {
            StatementKind::Variables(_) => return Ok(()),
            StatementKind::Arm | StatementKind::Close => return self.leave_region(statement),
            StatementKind::Block(_) if owner.is_some() => {
                return Err(misplaced(span, "a block cannot start inside a region"));
            }
            StatementKind::Block(label) if self.blocks[label.text] == region => return Ok(()),
            StatementKind::Block(_) if !is_cut_short(self.body.at(region)) => {
                return Err(misplaced(span, "the block before this one has to end with a jump or an exit"));
            }
            StatementKind::Block(label) => {
                self.leave_region(statement)?;
                self.region = self.blocks[label.text];
                return Ok(());
            }
            StatementKind::Yield if in_loop.is_some() && given == 0 => {
                return Err(misplaced(span, "a loop has `repeat` before `yield`"));
            }
            StatementKind::Yield => {
                let values = self.passed(statement, &self.yielded_types())?;
                values.into_iter().for_each(|value| self.body.push_region_output(region, value));
                return Ok(());
            }
            _ if given > 0 => {
                return Err(misplaced(span, "the region has ended before this, with `repeat` or `yield`"));
            }
            &StatementKind::Repeat { ref test, is_uniform } => {
                let node =
                    in_loop.ok_or_else(|| misplaced(span, "`repeat` can only end the region of a `loop`"))?;
                let ((test, tested), carried) =
                    (lower_test(test, span)?, self.types(self.body.at(region).inputs()));
                let values = self.passed(statement, &[&[tested], &carried[..]].concat())?;
                self.body.regions[region].outputs = self.body.pool.add(&values);
                let branch = self.body.branch_mut(node).expect("a loop has a test");
                (branch.test, branch.is_uniform) = (test, is_uniform);
                return Ok(());
            }
            StatementKind::Inst(inst) => self.inst(statement, inst)?,
            &StatementKind::Call(call) => self.call(statement, call)?,
            &StatementKind::Select { ref test, is_uniform } => {
                let (test, tested) = lower_test(test, span)?;
                let condition = self.value(&statement.inputs[0], tested)?;
                let node = self.body.new_select(test, condition);
                self.body.branch_mut(node).expect("a select has a test").is_uniform = is_uniform;
                node
            }
            StatementKind::Loop(inside) => {
                let inside = self.defined(inside);
                let initial = self.passed(statement, &self.types(&inside))?;
                let node = self.body.new_loop(Test::If, &initial);
                self.add_inputs(self.body.at(node).region(0), &inside);
                node
            }
            StatementKind::Goto(label) => {
                let unknown = || name_error(label.span, format!("no block is called `{}`", label.text));
                let block = *self.blocks.get(label.text).ok_or_else(unknown)?;
                let values = self.passed(statement, &self.types(self.body.at(block).inputs()))?;
                self.body.new_node(Op::Goto(block), &values)
            }
            &StatementKind::Exit(word) => {
                let exit = match word {
                    "return" => Exit::Return,
                    "exit" => Exit::Thread,
                    "trap" => Exit::Trap,
                    _ => Exit::Unreachable,
                };
                let results: Vec<_> = self.def.reg_results().take_while(|_| exit == Exit::Return).collect();
                let values = self.passed(statement, &results)?;
                self.body.new_node(Op::Exit(exit, ExitHint::None), &values)
            }
            &StatementKind::Pragma(text) if is_promise(text, span, self.report) => {
                return Err(misplaced(span, "this pragma holds only for PTX as it was written"));
            }
            &StatementKind::Pragma(text) => self.body.new_node(Op::Pragma(self.cx.intern(text)), &[]),
        };
        let outputs = self.defined(&statement.outputs);
        outputs.iter().for_each(|&value| self.body.values[value].origin = Origin::Output(node));
        let def = &mut self.body.nodes[node];
        (def.outputs, def.loc, def.text_offset) = (self.body.pool.add(&outputs), self.loc, span.start());
        self.body.link(node, region, None);
        self.region = self.body.at(node).region_handles().next().unwrap_or(region);
        Ok(())
    }

    /// The types of what the region that is being filled yields.
    fn yielded_types(&self) -> Vec<Type> {
        match self.body.at(self.region).parent() {
            Some(owner) => self.types(owner.outputs()),
            None => self.def.reg_results().filter(|_| self.region == self.body.root()).collect(),
        }
    }

    /// A region that never gets to its end gives undefined values there.
    fn leave_region(&mut self, statement: &Statement<'a>) -> Result<(), Diagnostic> {
        let region = self.body.at(self.region);
        let owner = region.parent();
        let mut types = Vec::new();
        if is_cut_short(region) && region.outputs().is_empty() {
            if owner.and_then(At::as_loop).is_some() {
                types.extend([Type::PRED].into_iter().chain(self.types(region.inputs())));
            }
            types.extend(self.yielded_types());
        }
        let next = match (&statement.kind, owner) {
            (StatementKind::Arm, _) => {
                let next = owner.and_then(|owner| next_arm(owner, region.handle()));
                next.ok_or_else(|| misplaced(statement.span, "no `if` or `switch` has room for this arm"))?
            }
            (_, Some(owner)) => owner.parent().expect("the node is in a region").handle(),
            (_, None) => self.region,
        };
        self.outline.budget.spend(types.len())?;
        for ty in types {
            let undef = self.body.undef(ty);
            self.body.push_region_output(self.region, undef);
        }
        self.region = next;
        Ok(())
    }
}

fn is_cut_short(region: At<'_, Region>) -> bool {
    region.last().is_some_and(|last| last.exit().is_some()) || !region.gotos().is_empty()
}

fn next_arm(owner: At<'_, Node>, arm: Region) -> Option<Region> {
    let index = arm.index() + 1 - owner.region(0).index();
    (index < owner.regions().len()).then(|| owner.region(index))
}

/// Also gives the type of what it tests.
fn lower_test(test: &ir_text::Test, span: Span) -> Result<(Test, Type), Diagnostic> {
    let arms = match test {
        ir_text::Test::If => return Ok((Test::If, Type::PRED)),
        ir_text::Test::IfNot => return Ok((Test::IfNot, Type::PRED)),
        ir_text::Test::InRange(range) => return Ok((Test::InRange(range.clone()), Type::Selector)),
        ir_text::Test::Switch(arms) => arms,
    };
    let arms = arms.iter().zip(0..);
    let mut cases: Vec<_> =
        arms.flat_map(|(indices, arm)| indices.iter().map(move |&it| (it, arm))).collect();
    cases.sort_unstable();
    match cases.iter().zip(0..).all(|(&(index, _), place)| index == place) && !cases.is_empty() {
        true => Ok((Test::Switch(cases.into_iter().map(|(_, arm)| arm).collect()), Type::B32)),
        false => Err(misplaced(span, "the cases of a `switch` have to name each index from 0 up once")),
    }
}
