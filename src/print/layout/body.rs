//! A function: its signature, and its regions in the order of the shared walk.

use rustc_hash::FxHashSet;

use super::declaration::{self, directives, ptx, unnamed};
use super::globals::Positions;
use super::inst::{self, plain_node};
use super::{Escaped, Key, Names, Sheet, Style};
use crate::context::Sealed;
use crate::ir::{At, ConstKind, Func, Node, NodeKind, Region, Step, Symbol, Test, Value, Var, VarDef};
use crate::isa::StateSpace;
use crate::lift;
use crate::syntax::Writer;

/// How many lines of a demangled name show before it is folded.
const NAME_LINES: usize = 1;

pub fn lay_out_func(names: &Names<'_>, func: Func) -> Sheet {
    let mut out = Sheet::default();
    if let Some(demangled) = names.globals.demangled(Symbol::Func(func)) {
        out.show(Style::Comment, format_args!("// {}", Escaped(&demangled.whole))).end_row(None);
        out.fold_after(NAME_LINES);
    }
    signature(&mut out, names, func, Key::Signature);
    if names.globals.module.func(func).body().is_some() {
        BodyPrinter { names, out: &mut out, loc: None, slots: FxHashSet::default(), cases: Vec::new() }
            .body();
        out.put("}").end_row(Key::End);
    }
    out
}

/// On one row, or else with a row for each parameter.
pub(super) fn signature(out: &mut Sheet, names: &Names<'_>, func: Func, key: Key) {
    let def = names.globals.module.func(func);
    names.globals.preamble(out, func.into());
    let mut inputs = names.body.at(names.body.root()).inputs().iter().copied();
    let params: Vec<_> =
        def.params().map(|param| (param, param.1.ty.as_register().and_then(|_| inputs.next()))).collect();
    // Only a body refers to a parameter, and only there is its name unique.
    let role = if def.body().is_some() { Style::Def } else { |_| Style::Global(None) };
    let formal = |out: &mut Sheet, ((var, formal), value): ((Var, &VarDef), Option<Value>)| match (
        value,
        formal.ty.as_register(),
    ) {
        (Some(value), _) => names.typed(out, value),
        (None, Some(_)) => unnamed(out, &formal.ty),
        (None, None) => {
            _ = ptx(out, lift::declaration("@", &formal.ty), |out| names.symbol(out, var.into(), role))
        }
    };
    let mut attributes = String::new();
    Writer::new(&mut attributes).attributes(&def.attributes);
    let start = |out: &mut Sheet| {
        declaration::linkage(out, def.linkage);
        ptx(out.keyword(if def.is_kernel() { "kernel" } else { "func" }), &attributes, |_| {});
        names.globals.symbol(out.put(" "), Symbol::Func(func));
        out.put("(");
    };
    let end = |out: &mut Sheet| {
        if def.results().len() > 0 {
            out.put(") -> (").list(def.results().map(|result| (result, None)), formal);
        }
        directives(out.put(")"), &def.directives);
        if let Some(aliasee) = def.alias_of {
            names.globals.symbol(out.put(" = "), Symbol::Func(aliasee));
        }
        out.put(if def.body().is_some() { " {" } else { "" });
    };

    start(out);
    end(out.list(params.iter().copied(), formal));
    if params.is_empty() || out.fits() {
        return out.end_row(key);
    }
    out.discard_row();
    start(out);
    out.end_row(key);
    out.depth += 1;
    for param @ ((var, _), _) in params {
        formal(out, param);
        out.put(",").end_row(Key::Var(var));
    }
    out.depth -= 1;
    end(out);
    out.end_row(None);
}

struct BodyPrinter<'p, 'a> {
    names: &'p Names<'a>,
    out: &'p mut Sheet,
    /// The last location that was shown.
    loc: Option<Positions>,
    /// The `.param` slots that have been declared so far.
    slots: FxHashSet<Var>,
    /// The indices that lead to each arm of the open switches that is still to come, the next one last.
    cases: Vec<Vec<usize>>,
}

impl<'a> BodyPrinter<'_, 'a> {
    fn body(&mut self) {
        let body = self.names.body;
        self.out.depth += 1;
        for (var, def) in body.vars() {
            if !is_call_slot(def) || !self.names.is_mentioned(var) {
                self.variable(var, def);
            }
        }
        self.out.depth -= 1;

        let mut steps = body.walk();
        while let Some(step) = steps.next() {
            match step {
                Step::EnterNode(node) => {
                    self.declare_inputs(body.at(node).inputs());
                    if self.guard(body.at(node)) {
                        steps.find(|&step| step == Step::LeaveNode(node));
                    } else {
                        self.enter_node(body.at(node));
                    }
                }
                Step::EnterRegion(region) => self.enter_region(body.at(region)),
                Step::LeaveRegion(region) => self.leave_region(body.at(region)),
                Step::LeaveNode(node) => {
                    if matches!(body.at(node).kind(), NodeKind::Select(Test::Switch(_))) {
                        self.out.depth -= 1;
                    }
                    self.out.put("}").end_row(Key::Close(node));
                }
            }
        }
    }

    fn enter_node(&mut self, node: At<'a, Node>) {
        let names = self.names;
        match node.kind() {
            NodeKind::Select(_) => {
                self.outputs(node);
                inst::test(self.out, names, node);
                self.out.put(" {");
            }
            NodeKind::Loop(_) => {
                self.outputs(node);
                self.out.keyword("loop");
                if !node.inputs().is_empty() {
                    let carried = names.body.at(node.region(0)).inputs().iter().zip(node.inputs());
                    self.out.put(" (").list(carried, |out, (&inner, &first)| {
                        names.typed(out, inner);
                        names.handed_over(out.put(" = "), &[first], &[inner]);
                    });
                    self.out.put(")");
                }
                self.out.put(" {");
            }
            _ => plain_node(self.out, names, node),
        }
        self.end_statement(node);
        if let NodeKind::Select(Test::Switch(_)) = node.kind() {
            self.cases.extend(inst::cases(node).into_iter().rev());
            self.out.depth += 1;
        }
    }

    fn enter_region(&mut self, region: At<'a, Region>) {
        let (names, out, handle) = (self.names, &mut *self.out, region.handle());
        match region.parent().map(|node| (node.handle(), node.kind(), arm_index(node, region))) {
            None if names.body.is_structured() => {}
            None => {
                names.block(out, handle, Style::Def);
                if handle != names.body.root() && !region.inputs().is_empty() {
                    names.all_typed(out.put("("), region.inputs());
                    out.put(")");
                }
                out.put(":").end_row(Key::Block(handle));
            }
            Some((node, NodeKind::Select(Test::Switch(_)), arm)) => {
                inst::case(out, &self.cases.pop().expect("each arm of a switch has its cases"))
                    .put(":")
                    .end_row(Key::Arm(node, arm));
            }
            Some((node, _, arm @ 1..)) if !is_blank(region) => {
                out.put("} ").keyword("else").put(" {").end_row(Key::Arm(node, arm));
            }
            Some(_) => {}
        }
        out.depth += 1;
    }

    fn leave_region(&mut self, region: At<'a, Region>) {
        let mut outputs = given(region);
        self.declare_inputs(outputs);
        if let Some(view) = region.parent().and_then(At::as_loop)
            && outputs.len() > view.carried().len()
        {
            inst::test(self.out.keyword("repeat").put(" "), self.names, view.node());
            if view.carried().len() > 0 {
                let next: Vec<_> = view.carried().map(|carried| carried.next).collect();
                self.names.handed_over(self.out.put(" ").keyword("with").put(" "), &next, region.inputs());
            }
            self.out.end_row(Key::Repeat(view.node().handle()));
            outputs = &outputs[1 + view.carried().len()..];
        }
        if !outputs.is_empty() {
            let receivers = region.parent().map_or(&[][..], |node| node.outputs());
            self.names.handed_over(self.out.keyword("yield").put(" "), outputs, receivers);
            self.out.end_row(region.parent().map(|node| Key::Yield(node.handle(), arm_index(node, region))));
        }
        self.out.depth -= 1;
    }

    /// Writes a two-way `Select` as one row, if that is short and holds at most one instruction.
    fn guard(&mut self, node: At<'a, Node>) -> bool {
        let is_small = |arm: At<'_, Region>| arm.nodes().nth(1).is_none();
        let inner = || node.regions().flat_map(At::nodes);
        if !matches!(node.kind(), NodeKind::Select(Test::If | Test::IfNot | Test::InRange(_)))
            || !node.regions().all(is_small)
            || inner().any(|inner| {
                inner.regions().len() > 0
                    || (inner.loc().is_some() && self.loc_at(inner) != self.loc_at(node))
            })
            || inner().filter(|&inner| !leaves(inner)).count() > 1
        {
            return false;
        }
        inner()
            .map(|inner| inner.inputs())
            .chain(node.regions().map(given))
            .for_each(|read| self.declare_inputs(read));
        self.outputs(node);
        inst::test(self.out, self.names, node);
        for (index, arm) in node.regions().enumerate().filter(|&(index, arm)| index == 0 || !is_blank(arm)) {
            if index > 0 {
                self.out.put(" ").keyword("else");
            }
            let mut separator = " ";
            self.out.put(" {");
            for inner in arm.nodes() {
                plain_node(self.out.put(std::mem::replace(&mut separator, "; ")), self.names, inner);
            }
            if !given(arm).is_empty() {
                self.out.put(separator).keyword("yield").put(" ");
                self.names.handed_over(self.out, given(arm), node.outputs());
            }
            self.out.put(if is_blank(arm) { "}" } else { " }" });
        }
        if !self.out.fits() {
            self.out.discard_row();
            return false;
        }
        self.end_statement(node);
        inner().for_each(|inner| self.out.node_rows[inner.handle()] = self.out.node_rows[node.handle()]);
        true
    }

    fn outputs(&mut self, node: At<'a, Node>) {
        if !node.outputs().is_empty() {
            self.names.all_typed(self.out, node.outputs());
            self.out.equals();
        }
    }

    fn end_statement(&mut self, node: At<'a, Node>) {
        self.out.node_rows[node.handle()] = Some(self.out.rows.len() as u32);
        self.out.end_row(Key::Node(node.handle()));
        if let Some(loc) = self.loc_at(node).filter(|&loc| self.loc.replace(loc) != Some(loc)) {
            self.out.comment(self.names.globals.location(loc));
        }
    }

    /// A node without a location reads as having the last one.
    fn loc_at(&self, node: At<'_, Node>) -> Option<Positions> {
        node.loc().map(|loc| self.names.globals.positions(loc)).or(self.loc)
    }

    /// A call's slots are declared where they are first used, since a function may have thousands.
    fn declare_inputs(&mut self, read: &[Value]) {
        let names = self.names;
        for &value in read {
            if let Some(&ConstKind::Var(var)) = names.constant(value)
                && let Some(def) = names.body.vars.get(&var).filter(|def| is_call_slot(def))
                && self.slots.insert(var)
            {
                self.variable(var, def);
            }
        }
    }

    fn variable(&mut self, var: Var, def: &VarDef) {
        declaration::variable(self.out, self.names.cx, Key::Var(var), def, |out, used| {
            self.names.symbol(
                out,
                used.unwrap_or(var.into()),
                if used.is_some() { Style::Use } else { Style::Def },
            )
        });
    }
}

pub(super) fn is_call_slot(def: &VarDef) -> bool {
    def.ty.space == StateSpace::Param
}

fn arm_index(node: At<'_, Node>, arm: At<'_, Region>) -> u32 {
    (arm.handle().index() - node.region(0).index()) as u32
}

fn leaves(node: At<'_, Node>) -> bool {
    matches!(node.kind(), NodeKind::Goto(_) | NodeKind::Exit(_))
}

/// The outputs of a region, or none if it never gets to them.
pub(super) fn given(region: At<'_, Region>) -> &[Value] {
    if region.nodes().last().is_some_and(leaves) { &[] } else { region.outputs() }
}

fn is_blank(region: At<'_, Region>) -> bool {
    region.nodes().next().is_none() && region.outputs().is_empty()
}
