//! Puts the facts about each node into words, and decides which of them are findings.

use indexmap::IndexMap;
use itertools::{Itertools, izip};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Finding, Lint, Remark, SourceLine, SourceLines, Topic};
use crate::analysis::all::FuncFacts;
use crate::analysis::{AccessPattern, Base, Cause, Cost, Measure, TripCount, Uniform, WarpPattern};
use crate::ir::{At, FuncBody, FuncDef, Node, NodeKind, Origin, Slot, Test, Value};
use crate::isa::{Semantics, Shape, SpecialReg};
use crate::{Context, Span};

/// Fewer wasted sectors than this are not worth a warning.
const LEAST_WASTED_SECTORS: u32 = 4;
/// An unknown factor is worth a warning if it can spread a warp over this many times the ideal.
const LEAST_SPREAD: u32 = 4;

/// Where a divergence starts: the value, and its cause.
type Root = (Value, Cause);

struct Writer<'a> {
    cx: &'a Context,
    lines: &'a SourceLines<'a>,
    def: &'a FuncDef,
    body: &'a FuncBody,
    facts: &'a FuncFacts,
    roots: FxHashMap<Value, Root>,
    remarks: Vec<Remark>,
    findings: IndexMap<(String, String, Option<SourceLine>), Finding, FxBuildHasher>,
}

pub(super) fn of(lines: &SourceLines<'_>, def: &FuncDef, facts: &FuncFacts) -> (Vec<Remark>, Vec<Finding>) {
    let Some(body) = def.body() else { return Default::default() };
    let (cx, roots, findings) = (lines.cx, FxHashMap::default(), IndexMap::default());
    let mut writer = Writer { cx, lines, def, body, facts, roots, remarks: Vec::new(), findings };
    for node in body.nodes() {
        match node.kind() {
            NodeKind::Inst(inst) if cx[inst].effects().is_empty() => {}
            NodeKind::Inst(_) => {
                facts.patterns.of_node(node.handle()).iter().for_each(|access| writer.access(node, access));
                writer.barrier(node);
            }
            NodeKind::Loop(test) => {
                writer.repetition(node);
                writer.branch(node, test);
            }
            NodeKind::Select(test) => writer.branch(node, test),
            _ => {}
        }
    }
    (writer.remarks, writer.findings.into_values().collect())
}

impl Writer<'_> {
    fn remark(&mut self, node: At<'_, Node>, topic: Topic, label: &str, detail: String, heat: f32) {
        // A loop that repeats on a selector has no statement of its own.
        let inner = || node.regions().flat_map(|region| region.nodes()).find(|inner| inner.span().is_some());
        let place = if node.span().is_some() { node } else { inner().unwrap_or(node) };
        let (span, source_line, label) = (place.span(), self.lines.line(place.loc()), label.to_owned());
        self.remarks.push(Remark { node: node.handle(), span, source_line, topic, label, detail, heat });
    }

    /// Makes a finding of the last remark.
    fn find(&mut self, lint: Lint, message: String, related: Option<(Span, &'static str)>) {
        let Some(Remark { node, span, source_line, detail, .. }) = self.remarks.last().cloned() else {
            return;
        };
        let key = (message.clone(), detail.clone(), source_line.clone());
        self.findings
            .entry(key)
            .or_insert(Finding { lint, node, span, source_line, count: 0, message, detail, related })
            .count += 1;
    }

    fn repetition(&mut self, node: At<'_, Node>) {
        let Some(found) = self.facts.loops.of_node(node.handle()) else { return };
        let detail = match found.bounds.first().map(|bound| (bound.bound, bound.induction.step)) {
            Some((bound, step)) if found.trip_count != TripCount::Exactly(found.trip_count.least()) => {
                let step = step.scaled.map_or(step.constant.to_string(), |(value, _)| self.name(value));
                format!("counts in steps of {step} to {}", self.name(bound))
            }
            _ => String::new(),
        };
        // A bound that follows only from the width of the counter says nothing.
        let label = match found.trip_count {
            TripCount::Between(_, most) if most >> 20 == 0 => format!("loop of {}", found.trip_count),
            TripCount::Exactly(_) => format!("loop of {}", found.trip_count),
            _ => "loop".to_owned(),
        };
        self.remark(node, Topic::Loop(found.trip_count), &label, detail, 0.0);
    }

    fn branch(&mut self, node: At<'_, Node>, test: &Test) {
        let Some(tested) = node.tested().filter(|_| !matches!(test, Test::InRange(_))) else { return };
        let uniform = self.facts.uniformity.of_branch(node.handle());
        let is_guard = node.guarded().is_some_and(|inner| inner.inst(self.cx).is_some());
        let (label, heat) = match (uniform, is_guard) {
            (Uniform::Nowhere, false) => ("divergent branch", 1.0),
            (Uniform::InWarp, false) => ("branch, same for the warp", 0.1),
            (_, false) => ("branch, same for the block", 0.0),
            (Uniform::Nowhere, true) => ("predicated, by thread", 0.2),
            (Uniform::InWarp, true) => ("predicated, same for the warp", 0.1),
            (_, true) => ("predicated, same for the block", 0.0),
        };
        let root = if uniform > Uniform::InWarp { None } else { self.root(tested) };
        let detail = root.map_or(String::new(), |root| format!("depends on {}", self.origin(root)));
        self.remark(
            node,
            if is_guard { Topic::Guard(uniform) } else { Topic::Branch(uniform) },
            label,
            detail,
            heat,
        );
    }

    fn barrier(&mut self, node: At<'_, Node>) {
        let op = match node.semantics(self.cx) {
            Some(Semantics::Barrier(op)) if op.is_for_block() => op,
            _ => return,
        };
        let operand_count = node.inst(self.cx).map_or(0, |inst| inst.operands().len());
        let has_count = operand_count == if op.reduces() { 4 } else { 2 };
        let needed = match (op.is_aligned, has_count) {
            (false, _) => Uniform::Nowhere,
            (true, true) => Uniform::InWarp,
            (true, false) => Uniform::InBlockUnlessRacing,
        };
        let divergence = self.facts.uniformity.divergence_before(node.handle());
        let topic = Topic::Barrier(divergence.map_or(Uniform::InBlock, |it| it.uniform));
        let Some(branch) = divergence.filter(|it| it.uniform < needed).map(|it| self.body.at(it.branch))
        else {
            return self.remark(node, topic, "barrier", String::new(), 0.0);
        };
        let root = branch.tested().and_then(|tested| self.root(tested));
        let detail =
            root.map_or(String::new(), |root| format!("getting here depends on {}", self.origin(root)));
        // A load or a call may well give all threads the same.
        let is_sure = matches!(root, Some((_, Cause::Register(_))))
            && branch.tested().is_some_and(|tested| self.is_direct(tested));
        self.remark(
            node,
            topic,
            "barrier that some threads may miss",
            detail,
            if is_sure { 1.0 } else { 0.5 },
        );
        if is_sure {
            let group = if has_count { "warp" } else { "block" };
            let message = format!("only some threads of a {group} may get to this barrier");
            self.find(Lint::DivergentBarrier, message, branch.span().map(|span| (span, "they diverge here")));
        }
    }

    /// Whether a value is computed from where its divergence starts by arithmetic and branches alone, with no load.
    fn is_direct(&self, value: Value) -> bool {
        const FURTHEST: usize = 256;
        let chain = self.facts.uniformity.explain(self.body, value).take(FURTHEST);
        chain
            .filter_map(|(link, _)| self.body.at(link).maker()?.inst(self.cx))
            .all(|it| it.effects().is_empty())
    }

    fn access(&mut self, node: At<'_, Node>, access: &AccessPattern) {
        let (measure, memory) = (access.measure, access.access());
        let space = if measure == Measure::Sectors { "global" } else { "shared" };
        let verb = match (memory.reads(), memory.writes()) {
            (true, true) => "atomic",
            (false, true) => "store",
            _ => "load",
        };
        let topic = |cost| Topic::Access { measure, cost };
        let pattern = match access.pattern() {
            Ok(pattern) => pattern,
            Err(value) => {
                let detail = format!("the address depends on {}", self.name(value));
                let subject = if measure == Measure::Sectors { "coalescing" } else { "bank conflicts" };
                let label = format!("{space} {verb}, {subject} unknown");
                return self.remark(node, topic(None), &label, detail, 0.25);
            }
        };
        let cost @ Cost { least, most, ideal } = pattern.cost();
        let count = match (least == most, pattern.factor()) {
            (true, _) => least.to_string(),
            (false, Some(_)) => format!("up to {most}"),
            (false, None) => format!("{least} to {most}"),
        };
        let (figure, is_finding) = match measure {
            Measure::Sectors => {
                let sectors = format!("{count} sector{}", if most == 1 { "" } else { "s" });
                // A factor that counts bytes is an array's own stride, and most often the size of an element.
                let is_in_bytes = |strides: [i64; 3]| {
                    strides.iter().all(|it| it.unsigned_abs() < access.size_bytes().into())
                };
                let counts_elements =
                    access.reaches_into_row && !pattern.factor_strides().is_some_and(is_in_bytes);
                let is_wasteful =
                    |cost: u32, times| cost >= times * ideal && cost >= ideal + LEAST_WASTED_SECTORS;
                let is_finding =
                    is_wasteful(least, 2) || (counts_elements && is_wasteful(most, LEAST_SPREAD));
                let figure = match (most > ideal, is_finding) {
                    (false, _) => format!("coalesced, {sectors}"),
                    (true, false) => format!("{sectors} where {ideal} would do"),
                    (true, true) => format!("uncoalesced, {sectors} where {ideal} would do"),
                };
                (figure, is_finding)
            }
            Measure::BankWays if most <= 1 => ("no bank conflict".to_owned(), false),
            Measure::BankWays => (format!("{count}-way bank conflict"), least > 1),
        };
        let waste = (most.max(1) as f32 / ideal.max(1) as f32).log2() / 3.0;
        let heat = if is_finding { waste.clamp(0.5, 1.0) } else { waste.clamp(0.0, 0.25) };
        let detail = self.spacing(pattern);
        self.remark(node, topic(Some(cost)), &format!("{space} {verb}, {figure}"), detail, heat);
        match measure {
            _ if !is_finding => {}
            Measure::Sectors => {
                let message = format!("a warp's {verb} touches {count} sectors where {ideal} would do");
                self.find(Lint::Uncoalesced, message, None);
            }
            Measure::BankWays => {
                self.find(Lint::BankConflict, format!("a warp's {verb} has a {figure}"), None)
            }
        }
    }

    /// How far apart the lanes' addresses are.
    fn spacing(&self, pattern: &WarpPattern) -> String {
        let (Some(strides), Some(multiples)) = (pattern.strides(), pattern.factor_strides()) else {
            return "the addresses are swizzled, or not evenly spaced".to_owned();
        };
        let factor = pattern.factor().map_or(String::new(), |factor| self.name(factor));
        let mut steps = izip!(["x", "y", "z"], strides, multiples).filter_map(|(axis, stride, multiple)| {
            let bytes = match (stride, multiple) {
                (0, 0) => return None,
                (_, 0) => format!("{stride} bytes"),
                (0, 1) => format!("as many bytes as {factor}"),
                (0, _) => format!("{multiple} bytes times {factor}"),
                _ => format!("{stride} bytes plus {multiple} times {factor}"),
            };
            Some(format!("each step of threadIdx.{axis} adds {bytes}"))
        });
        Some(steps.join(", "))
            .filter(|it| !it.is_empty())
            .unwrap_or("all threads of a warp have one address".into())
    }

    /// The end of the chain of causes. Chains share their tails, so each is followed only to a known link.
    fn root(&mut self, value: Value) -> Option<Root> {
        let (mut passed, mut root) = (Vec::new(), None);
        for link in self.facts.uniformity.explain(self.body, value) {
            let known = self.roots.get(&link.0).copied();
            root = known.or(Some(link));
            if known.is_some() {
                break;
            }
            passed.push(link.0);
        }
        self.roots.extend(passed.into_iter().zip(root.into_iter().cycle()));
        root
    }

    fn origin(&self, (value, cause): Root) -> String {
        match cause {
            Cause::PrivateAddress => "the thread's local memory".to_owned(),
            Cause::Parameter => "a parameter of the function".to_owned(),
            Cause::Register(_) | Cause::Instruction => self.name(value),
            _ if self.body.at(value).origin() == Origin::Undef => "an uninitialised value".to_owned(),
            _ => "a value that nothing is known of".to_owned(),
        }
    }

    /// What a reader would call a value: its number, its special register, its parameter, or what made it.
    fn name(&self, mut value: Value) -> String {
        const MOST_COPIES: usize = 8;
        let is_copy = |it: &At<'_, Node>| {
            matches!(it.semantics(self.cx), Some(Semantics::Move(_) | Semantics::Convert(_)))
        };
        for _ in 0..MOST_COPIES {
            let Some(&[source]) = self.body.at(value).maker().filter(is_copy).map(|node| node.inputs())
            else {
                break;
            };
            value = source;
        }
        if let Some(number) = self.body.at(value).as_literal(self.cx) {
            return number.to_string();
        }
        let node = self.body.at(value).maker();
        if let Some([_, Shape::Term(term)]) =
            node.and_then(|node| node.inst(self.cx)).map(|inst| inst.operands())
            && let Slot::Special(reg) = term.leaf
        {
            return format!("{}{}", cuda_name(reg), term.selector.as_ref().map_or("", |lane| lane.name()));
        }
        if let Some([access]) = node.map(|node| self.facts.pointers.accesses_of(node.handle()))
            && let Some(Base::Variable(var)) = access.pointer().base()
            && let Some((index, (_, def))) = self.def.params().find_position(|&(param, _)| param == var)
        {
            let is_field = !def.ty().dimensions.is_empty();
            return format!("{}parameter {index}", if is_field { "a field of " } else { "" });
        }
        let what = match node.map(|node| (node.kind(), node.opcode(self.cx))) {
            Some((_, Some(opcode))) => format!("a result of `{}`", opcode.name()),
            Some((NodeKind::Call(_), _)) => "the result of a call".to_owned(),
            Some((NodeKind::Select(_), _)) => "a value that a branch picks".to_owned(),
            Some(_) => "a value that leaves a loop".to_owned(),
            None if matches!(self.body.at(value).origin(), Origin::Input(_)) => {
                "a variable of a loop".to_owned()
            }
            None => "an uninitialised value".to_owned(),
        };
        match self.lines.line(node.and_then(|node| node.loc())) {
            Some(SourceLine { line, .. }) => format!("{what} (line {line})"),
            None => what,
        }
    }
}

/// What CUDA calls a special register, if it has a name for it.
fn cuda_name(reg: SpecialReg) -> &'static str {
    match reg {
        SpecialReg::Tid => "threadIdx",
        SpecialReg::NTid => "blockDim",
        SpecialReg::CtaId => "blockIdx",
        SpecialReg::NCtaId => "gridDim",
        _ => reg.name(),
    }
}
