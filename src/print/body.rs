//! A function: its signature, and its regions in the order of the shared walk.

use std::fmt::{self, Display};

use rustc_hash::FxHashSet;

use super::declaration::{self, directives, qualifiers, storage, value_type};
use super::inst::plain_node;
use super::names::{FileNames, MISSING, Names, global};
use super::page::{Page, commas};
use crate::Module;
use crate::ir::{
    At, ConstKind, FuncBody, FuncDef, FuncKind, Loc, Node, NodeKind, Region, Step, Symbol, Test, Value, Var,
    VarDef,
};
use crate::isa::StateSpace;

pub(super) fn print_func(
    module: &Module,
    def: &FuncDef,
    files: &FileNames<'_>,
    page: &mut Page<'_>,
) -> fmt::Result {
    let no_body = FuncBody::new();
    let names = Names::of(module, def, def.body().unwrap_or(&no_body));
    signature(&names, def, page)?;
    if def.body().is_none() {
        return Ok(());
    }
    let (slots, callees, cases) = Default::default();
    BodyPrinter { names: &names, files, page, loc: None, slots, callees, cases }.body()?;
    page.line("}")
}

/// On one line, or else with a line for each parameter.
fn signature(names: &Names<'_>, def: &FuncDef, page: &mut Page<'_>) -> fmt::Result {
    let formal = |(var, formal): (Var, &VarDef), value: Option<Value>| match (value, formal.ty.as_register())
    {
        (Some(value), _) => names.typed(value).to_string(),
        (None, Some(ty)) => value_type(ty).to_string(),
        (None, None) => storage(Some(names.symbol(Symbol::Var(var))), &formal.ty).to_string(),
    };
    let mut inputs = names.body.at(names.body.root()).inputs().iter().copied();
    let params: Vec<_> = def
        .params()
        .map(|param| formal(param, param.1.ty.as_register().and_then(|_| inputs.next())))
        .collect();
    let results: Vec<_> = def.results().map(|result| formal(result, None)).collect();

    let kind = if def.kind == FuncKind::Kernel { "kernel" } else { "func" };
    let start = format!("{}{kind} @{}(", qualifiers(def.linkage, &def.attributes), &names.cx[def.name]);
    let mut end = if results.is_empty() { ")".into() } else { format!(") -> ({})", commas(&results)) };
    end += &directives(&def.directives).to_string();
    if let Some(aliasee) = def.alias_of {
        end += &format!(" = @{}", global(names.module, Symbol::Func(aliasee)));
    }
    end += if def.body().is_some() { " {" } else { "" };

    let whole = format!("{start}{}{end}", commas(&params));
    if params.is_empty() || page.fits(&whole) {
        return page.line(&whole);
    }
    page.line(&start)?;
    page.indent();
    params.iter().try_for_each(|param| page.line(&format!("{param},")))?;
    page.outdent();
    page.line(&end)
}

struct BodyPrinter<'p, 'a, 'o> {
    names: &'p Names<'a>,
    files: &'p FileNames<'p>,
    page: &'p mut Page<'o>,
    /// The last location that was shown.
    loc: Option<Loc>,
    /// What has been declared so far, of that which is declared at its first use.
    slots: FxHashSet<Var>,
    callees: FxHashSet<Value>,
    /// The indices that lead to each arm of the open switches that is still to come, the next one last.
    cases: Vec<Vec<usize>>,
}

impl<'a> BodyPrinter<'_, 'a, '_> {
    fn body(&mut self) -> fmt::Result {
        let body = self.names.body;
        self.page.indent();
        for (var, def) in body.vars() {
            if !is_call_slot(def) || !self.names.is_mentioned(var) {
                self.variable(var, def)?;
            }
        }
        self.page.outdent();

        let mut steps = body.walk();
        while let Some(step) = steps.next() {
            match step {
                Step::EnterNode(node) if let Some(line) = self.guard(body.at(node)) => {
                    let arms = body.at(node).regions();
                    arms.flat_map(At::nodes).try_for_each(|inner| self.declare_inputs(inner))?;
                    self.statement(body.at(node), &line)?;
                    steps.find(|&step| step == Step::LeaveNode(node));
                }
                Step::EnterNode(node) => self.enter_node(body.at(node))?,
                Step::EnterRegion(region) => self.enter_region(body.at(region))?,
                Step::LeaveRegion(region) => self.leave_region(body.at(region))?,
                Step::LeaveNode(node) => {
                    if matches!(body.at(node).kind(), NodeKind::Select(Test::Switch(_))) {
                        self.page.outdent();
                    }
                    self.page.line("}")?;
                }
            }
        }
        Ok(())
    }

    fn enter_node(&mut self, node: At<'a, Node>) -> fmt::Result {
        let names = self.names;
        match node.kind() {
            NodeKind::Select(test) => {
                self.statement(node, &format!("{}{} {{", self.outputs(node), self.test(node, test)))?;
                if let Test::Switch(table) = test {
                    let first = self.cases.len();
                    self.cases.resize(first + node.regions().len(), Vec::new());
                    table
                        .iter()
                        .enumerate()
                        .for_each(|(index, &arm)| self.cases[first + arm as usize].push(index));
                    self.cases[first..].reverse();
                    self.page.indent();
                }
                Ok(())
            }
            NodeKind::Loop(_) if node.inputs().is_empty() => {
                self.statement(node, &format!("{}loop {{", self.outputs(node)))
            }
            NodeKind::Loop(_) => {
                let carried = names.body.at(node.region(0)).inputs().iter().zip(node.inputs());
                let carried = carried
                    .map(|(&inner, &first)| format!("{} = {}", names.typed(inner), names.value(first)));
                self.statement(node, &format!("{}loop ({}) {{", self.outputs(node), commas(carried)))
            }
            _ => self.statement(node, &plain_node(names, node).to_string()),
        }
    }

    fn enter_region(&mut self, region: At<'a, Region>) -> fmt::Result {
        let (names, handle) = (self.names, region.handle());
        match region.parent().map(|node| (node, node.kind())) {
            None if names.body.is_structured() => {}
            None if handle == names.body.root() || region.inputs().is_empty() => {
                self.page.line(&format!("{}:", names.block(handle)))?;
            }
            None => {
                let label = format!("{}({}):", names.block(handle), names.all_typed(region.inputs()));
                self.page.statement(&label, "")?;
            }
            Some((_, NodeKind::Select(Test::Switch(_)))) => {
                let cases = self.cases.pop().expect("each arm of a switch has its cases");
                let cases = if cases.is_empty() { "none".into() } else { commas(&cases).to_string() };
                self.page.statement(&format!("case {cases}:"), "")?;
            }
            Some((node, _)) if node.region(0) != handle && !is_blank(region) => self.page.line("} else {")?,
            Some(_) => {}
        }
        self.page.indent();
        Ok(())
    }

    fn leave_region(&mut self, region: At<'a, Region>) -> fmt::Result {
        let mut outputs = given(region);
        if let Some(node) = region.parent().filter(|_| !outputs.is_empty())
            && let NodeKind::Loop(test) = node.kind()
        {
            let next;
            (next, outputs) = outputs[1..].split_at(node.inputs().len().min(outputs.len() - 1));
            let with = if next.is_empty() { "" } else { " with " };
            self.page.statement(
                &format!("repeat {}{with}{}", self.test(node, test), self.names.values(next)),
                "",
            )?;
        }
        if !outputs.is_empty() {
            self.page.statement(&format!("yield {}", self.names.values(outputs)), "")?;
        }
        self.page.outdent();
        Ok(())
    }

    /// A two-way `Select` as one line, if that is short and holds at most one instruction.
    fn guard(&self, node: At<'a, Node>) -> Option<String> {
        let NodeKind::Select(test @ (Test::If | Test::IfNot | Test::InRange(_))) = node.kind() else {
            return None;
        };
        let is_small = |arm: At<'_, Region>| arm.nodes().nth(1).is_none();
        let inner = || node.regions().flat_map(At::nodes);
        let is_jump = |inner: &At<'_, Node>| matches!(inner.kind(), NodeKind::Goto(_) | NodeKind::Exit(_));
        if !node.regions().all(is_small)
            || inner().any(|inner| {
                inner.regions().len() > 0 || inner.loc().is_some_and(|loc| Some(loc) != node.loc())
            })
            || inner().filter(|inner| !is_jump(inner)).count() > 1
        {
            return None;
        }
        let mut line = format!("{}{}", self.outputs(node), self.test(node, test));
        for (index, arm) in node.regions().enumerate().filter(|&(index, arm)| index == 0 || !is_blank(arm)) {
            let mut parts: Vec<_> =
                arm.nodes().map(|inner| plain_node(self.names, inner).to_string()).collect();
            if !given(arm).is_empty() {
                parts.push(format!("yield {}", self.names.values(given(arm))));
            }
            line += if index == 0 { " " } else { " else " };
            line += &if parts.is_empty() { "{}".into() } else { format!("{{ {} }}", parts.join("; ")) };
        }
        self.page.fits(&line).then_some(line)
    }

    fn outputs(&self, node: At<'a, Node>) -> impl Display {
        let equals = if node.outputs().is_empty() { "" } else { " = " };
        fmt::from_fn(move |f| write!(f, "{}{equals}", self.names.all_typed(node.outputs())))
    }

    fn test(&self, node: At<'a, Node>, test: &Test) -> String {
        let tested = match node.kind() {
            NodeKind::Loop(_) => self.names.body.at(node.region(0)).outputs().first(),
            _ => node.inputs().first(),
        };
        let tested = tested.map_or(MISSING.into(), |&value| self.names.value(value).to_string());
        let uniform = if node.is_uniform() { ".uni" } else { "" };
        match test {
            Test::If => format!("if{uniform} {tested}"),
            Test::IfNot => format!("if{uniform} !{tested}"),
            Test::InRange(range) if range.start() == range.end() => {
                format!("if{uniform} {tested} == #{}", range.start())
            }
            Test::InRange(range) => format!("if{uniform} {tested} in #{}..=#{}", range.start(), range.end()),
            Test::Switch(_) => format!("switch{uniform} {tested}"),
        }
    }

    fn statement(&mut self, node: At<'a, Node>, text: &str) -> fmt::Result {
        self.declare_inputs(node)?;
        let moved_to = node.loc().filter(|&loc| self.loc.replace(loc) != Some(loc));
        let note = moved_to.map(|loc| format!("  // {}", self.files.loc(self.names.cx, loc)));
        self.page.statement(text, &note.unwrap_or_default())
    }

    /// What belongs to a call is declared where it is first used, since a function may have thousands.
    fn declare_inputs(&mut self, node: At<'a, Node>) -> fmt::Result {
        let names = self.names;
        for &value in node.inputs() {
            let callees = match names.constant(value) {
                Some(&ConstKind::Var(var)) => {
                    let slot = names.body.vars.get(&var).filter(|def| is_call_slot(def));
                    slot.filter(|_| self.slots.insert(var)).map_or(Ok(()), |def| self.variable(var, def))?;
                    continue;
                }
                Some(ConstKind::Prototype(prototype)) if self.callees.insert(value) => {
                    declaration::prototype(prototype).to_string()
                }
                Some(ConstKind::CallTargets(funcs)) if self.callees.insert(value) => {
                    let funcs = funcs.iter().map(|&func| format!("@{}", names.symbol(Symbol::Func(func))));
                    format!("{{{}}}", commas(funcs))
                }
                _ => continue,
            };
            self.page.statement(&format!("{} = {callees}", names.value(value)), "")?;
        }
        Ok(())
    }

    fn variable(&mut self, var: Var, def: &VarDef) -> fmt::Result {
        let name_of = |symbol| self.names.symbol(symbol);
        self.page
            .statement(&declaration::variable(self.names.cx, name_of(Symbol::Var(var)), def, name_of), "")
    }
}

fn is_call_slot(def: &VarDef) -> bool {
    def.ty.space == StateSpace::Param
}

/// The outputs of a region, or none if it never gets to them.
fn given(region: At<'_, Region>) -> &[Value] {
    let leaves = |node: At<'_, Node>| matches!(node.kind(), NodeKind::Goto(_) | NodeKind::Exit(_));
    if region.nodes().last().is_some_and(leaves) { &[] } else { region.outputs() }
}

fn is_blank(region: At<'_, Region>) -> bool {
    region.nodes().next().is_none() && region.outputs().is_empty()
}
