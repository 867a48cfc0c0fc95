//! Lowers one instruction. The table is asked once for each combination of opcode, shapes and types.

use std::borrow::Cow;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::body::BodyLowerer;
use super::call_sequence::ParamUse;
use super::operand::{Flat, Resolved, VALUES, shape_of};
use super::{name_error, rules};
use crate::context::{Leaf, Sealed, opaque_usage};
use crate::ir::{
    ConstDef, Inst, InstDef, Loc, LocDef, Node, Op, Opcode, Origin, Region, Slot, Str, Test, Value,
};
use crate::isa::{Arg, Control, Mismatch, Place, ScalarType, Shape, Usage, Version};
use crate::syntax::ast::{Guard, Ident, Instruction, Operand, OperandKind};
use crate::{Context, Diagnostic, DiagnosticKind, Severity, Span, limits};

pub(super) const KEPT_AS_IT_IS: &str = "it is kept as it is, and passes assume that it can do anything";

/// What the bodies of one thread share, so that they seldom need the context's locks.
#[derive(Default)]
pub(super) struct Caches<'a> {
    /// Indices into `opcodes`.
    spellings: FxHashMap<&'a str, usize>,
    opcodes: Vec<KnownOpcode>,
    /// Those of the body that is being lowered.
    pub constants: FxHashMap<(Resolved, ScalarType), Value>,
    strings: FxHashMap<&'a str, Str>,
    locs: FxHashMap<LocDef, Loc>,
    /// The control instructions that are known to be in order, and whether each has `.uni`.
    pub control_facts: FxHashMap<Opcode, bool>,
    explanations: usize,
    flat: Flat,
}

struct KnownOpcode {
    opcode: Opcode,
    control: Option<Control>,
    /// By key; `None` where the verdict depends on the values of numbers, which are then added to the key.
    plans: FxHashMap<Box<[u16]>, Option<Rc<Plan>>>,
    /// The first few of those with short keys. Most opcodes have no others, and searching these beats hashing.
    quick_plans: SmallVec<[(u128, Rc<Plan>); QUICK_PLANS]>,
}

const QUICK_PLANS: usize = 4;

/// A key of up to eight words as one number. No key starts with a word that is 0.
#[inline]
fn pack(key: &[u16]) -> Option<u128> {
    (key.len() <= 8).then(|| key.iter().fold(0, |packed, &word| packed << 16 | u128::from(word)))
}

impl<'a> Caches<'a> {
    pub fn string(&mut self, cx: &Context, text: &'a str) -> Str {
        *self.strings.entry(text).or_insert_with(|| cx.intern(text))
    }

    pub fn loc(&mut self, cx: &Context, def: LocDef) -> Loc {
        *self.locs.entry(def).or_insert_with(|| cx.intern(def))
    }

    /// Whether to search all names for what an unknown one may have meant. Few enough of those are ever shown.
    pub fn take_explanation(&mut self) -> bool {
        self.explanations += 1;
        self.explanations <= 2 * limits::MAX_DIAGNOSTICS
    }

    #[inline]
    fn opcode(&mut self, cx: &'a Context, spelling: &str) -> usize {
        if let Some(&known) = self.spellings.get(spelling) {
            return known;
        }
        let opcode = cx.opcode(spelling);
        self.opcodes.push(KnownOpcode {
            opcode,
            control: cx[opcode].control(),
            plans: FxHashMap::default(),
            quick_plans: SmallVec::new(),
        });
        *self.spellings.entry(cx[opcode].spelling()).or_insert(self.opcodes.len() - 1)
    }
}

/// How to turn the leaves of an instruction into a node.
pub(super) struct Plan {
    pub inst: Inst,
    /// For each leaf, its slot and the type of a constant in it.
    slots: Box<[(Slot, ScalarType)]>,
    /// The leaf of each output.
    written: SmallVec<[usize; 2]>,
    reads_carry: bool,
    writes_carry: bool,
    is_wait: bool,
    is_opaque: bool,
    /// With several ties, which leaves are one register matters, and a key does not say.
    is_shareable: bool,
    /// The leaf whose use is judged anew each time, since a key does not say which variable it is.
    param_use: Option<(usize, ParamUse)>,
}

impl Plan {
    /// Without a `usage`, the instruction is opaque.
    pub fn new(
        cx: &Context,
        opcode: Opcode,
        args: &[Shape<Arg>],
        leaves: &[Resolved],
        usage: Option<&Usage>,
    ) -> Self {
        let is_opaque = usage.is_none();
        let usage = usage.map_or_else(|| Cow::Owned(opaque_usage(args)), Cow::Borrowed);
        let kinds: Vec<Leaf> = leaves.iter().map(|leaf| leaf.leaf(cx)).collect();
        let mut def = InstDef::new(cx, opcode, args, &kinds, &usage);
        def.is_opaque = is_opaque;
        let slots: Box<[_]> = def.slots().into_iter().zip(usage.roles.iter().map(|role| role.ty)).collect();
        let mut written = SmallVec::new();
        for (leaf, (slot, _)) in slots.iter().enumerate() {
            if matches!(*slot, Slot::Output(output) | Slot::Update { output, .. } if output == written.len())
            {
                written.push(leaf);
            }
        }
        Self {
            written,
            is_shareable: slots.iter().filter(|(slot, _)| matches!(slot, Slot::Update { .. })).count() < 2,
            slots,
            reads_carry: usage.reads_carry,
            writes_carry: usage.writes_carry,
            is_wait: usage.waits_for.is_some(),
            is_opaque,
            param_use: ParamUse::find(cx, opcode, leaves).filter(|_| !is_opaque),
            inst: cx.intern(def),
        }
    }

    /// Whether the same leaves are one register as in the instruction that this was made for.
    fn fits_ties(&self, leaves: &[Resolved]) -> bool {
        let (mut inputs, mut registers) = (FxHashMap::default(), FxHashMap::default());
        self.slots.iter().zip(leaves).all(|(&(slot, _), leaf)| {
            let Slot::Update { input, .. } = slot else { return true };
            *inputs.entry(leaf).or_insert(input) == input && *registers.entry(input).or_insert(leaf) == leaf
        })
    }
}

impl<'a> BodyLowerer<'_, 'a> {
    #[inline]
    pub fn instruction(&mut self, instruction: &Instruction<'a>, span: Span) -> Result<(), Diagnostic> {
        let known = self.caches.opcode(self.cx, &instruction.opcode);
        let KnownOpcode { opcode, control, .. } = self.caches.opcodes[known];
        let guard = instruction.guard.as_ref().map(|guard| self.guard(guard)).transpose()?;
        if let Some(control) = control {
            return self.control(control, opcode, instruction, guard, span);
        }
        let mut flat = std::mem::take(&mut self.caches.flat);
        flat.clear();
        let flattened = instruction.operands.iter().try_for_each(|operand| self.flatten(operand, &mut flat));
        if flattened.is_err() {
            self.report_if_opaque(opcode, instruction, span);
        }
        let result = flattened.and_then(|()| self.plan(known, instruction, &mut flat, span)).map(|plan| {
            if let Some((leaf, usage)) = plan.param_use
                && let Resolved::Var(var) = flat.leaves[leaf]
            {
                self.check_param_use(var, usage, instruction, span);
            }
            let region = self.guarded_region(guard);
            let node = self.build(Op::Inst(plan.inst), &plan, &flat.leaves, region);
            if guard.is_some() {
                self.finish_guarded(node);
            }
        });
        self.caches.flat = flat;
        result
    }

    #[inline]
    fn plan(
        &mut self,
        known: usize,
        instruction: &Instruction<'a>,
        flat: &mut Flat,
        span: Span,
    ) -> Result<Rc<Plan>, Diagnostic> {
        let short_len = flat.key.len();
        let KnownOpcode { plans, quick_plans, .. } = &self.caches.opcodes[known];
        if let Some((_, plan)) =
            pack(&flat.key).and_then(|key| quick_plans.iter().find(|quick| quick.0 == key))
        {
            return Ok(plan.clone());
        }
        let mut found = plans.get(&flat.key[..]);
        if let Some(None) = found {
            add_values(flat);
            found = plans.get(&flat.key[..]);
        }
        match found {
            Some(Some(plan)) if plan.is_shareable || plan.fits_ties(&flat.leaves) => Ok(plan.clone()),
            _ => {
                flat.key.truncate(short_len);
                self.make_plan(known, instruction, flat, span)
            }
        }
    }

    #[cold]
    fn make_plan(
        &mut self,
        known: usize,
        instruction: &Instruction<'a>,
        flat: &mut Flat,
        span: Span,
    ) -> Result<Rc<Plan>, Diagnostic> {
        let (cx, module, opcode) = (self.cx, &self.outline.module, self.caches.opcodes[known].opcode);
        let mut leaves = flat.leaves.iter();
        let mut next_arg = |_: &Span, _| leaves.next().expect("each leaf was resolved").arg(cx);
        let args: Vec<_> =
            instruction.operands.iter().map(|operand| shape_of(operand).map(&mut next_arg)).collect();
        let errors_before = self.report.error_count;
        let mut has_finding = false;
        let usage = match (!self.report_if_opaque(opcode, instruction, span)).then(|| cx[opcode].usage(&args))
        {
            None => None,
            Some(Ok(usage)) => {
                if let Err(mismatch) = cx[opcode].availability(&args, module.version, module.arch) {
                    self.report.add_tolerable(self.locate(mismatch, instruction, span));
                }
                // With `.address_size 32`, the header has been blamed already.
                if let Some(found) = usage.narrow_address.filter(|_| module.address_bits != Some(32)) {
                    let mismatch =
                        rules::narrow_address(cx[opcode].spelling(), found, self.report.tolerable_severity);
                    self.report.add(self.locate(mismatch, instruction, span));
                }
                Some(usage)
            }
            Some(Err(mismatch)) if module.version <= Version::NEWEST => {
                return Err(self.locate(mismatch, instruction, span));
            }
            Some(Err(mismatch)) => {
                // A name that nothing declares has its warning already, and the table cannot know what it is.
                if self.jumps.kept_names.last().is_none_or(|name| name.span.start() < span.start()) {
                    self.report.add_tolerable(self.locate(mismatch, instruction, span));
                }
                has_finding = true;
                None
            }
        };
        let plan = Rc::new(Plan::new(cx, opcode, &args, &flat.leaves, usage.as_ref()));
        // Each error is reported wherever it stands, and each warning once.
        if self.report.error_count == errors_before && !self.report.is_full() {
            let KnownOpcode { plans, quick_plans, .. } = &mut self.caches.opcodes[known];
            if has_finding || usage.is_some_and(|usage| usage.roles.iter().any(|role| role.checks_value)) {
                plans.insert(flat.key[..].into(), None);
                add_values(flat);
            } else if let Some(key) =
                pack(&flat.key).filter(|_| plan.is_shareable && quick_plans.len() < QUICK_PLANS)
            {
                quick_plans.push((key, plan.clone()));
            }
            plans.insert(flat.key[..].into(), Some(plan.clone()));
        }
        Ok(plan)
    }

    fn report_if_opaque(&mut self, opcode: Opcode, instruction: &Instruction<'a>, span: Span) -> bool {
        if self.cx[opcode].is_pointer() {
            let message = "`ptr` is an instruction of the IR, not of PTX";
            self.report.add(name_error(instruction.opcode_span, message));
            return true;
        }
        let Some(mismatch) = self.cx[opcode].why_opaque() else { return false };
        let mut found = self.locate(mismatch, instruction, span);
        if self.report.tolerable_severity == Severity::Warning && found.help().is_none() {
            found = found.with_help(KEPT_AS_IT_IS);
        }
        self.report.add_tolerable(found);
        true
    }

    /// Gives a finding of the table its place in the text.
    pub fn locate(&self, mismatch: Mismatch, instruction: &Instruction<'a>, span: Span) -> Diagnostic {
        let Mismatch { diagnostic, label, place } = mismatch;
        let opcode = Ident { text: &instruction.opcode, span: instruction.opcode_span };
        let place = place_of(place, opcode, &instruction.operands, span);
        let declaration = name_at(&instruction.operands, place).and_then(|name| self.scopes.find(name));
        match declaration.filter(|_| diagnostic.kind() == DiagnosticKind::Type) {
            Some((binding, _)) => diagnostic.at(place, label).also(binding.name.span, "declared here"),
            None => diagnostic.at(place, label),
        }
    }

    /// Makes the node, with the undefined values of the registers that it reads as inputs.
    #[inline]
    pub fn build(&mut self, op: Op, plan: &Plan, leaves: &[Resolved], region: Region) -> Node {
        let node = self.append(op, &[], region);
        let start = self.body.pool.end();
        for (&(slot, ty), &leaf) in plan.slots.iter().zip(leaves) {
            let input = match (slot, leaf) {
                (Slot::Input(_), Resolved::Reg(value, _) | Resolved::Callees(value)) => value,
                (Slot::Update { input, .. }, Resolved::Reg(value, _))
                    if input == self.body.pool.since(start).len() =>
                {
                    value
                }
                (Slot::Input(_) | Slot::Variable { .. }, _) => self.constant(leaf, ty),
                _ => continue,
            };
            self.body.pool.append(input);
        }
        if plan.reads_carry {
            let carry = self.carry();
            self.body.pool.append(carry);
        }
        let (inputs, start) = (self.body.pool.since(start), self.body.pool.end());
        let carry = plan.writes_carry.then(|| self.carry());
        let mut add_output = |register: Value| {
            let register = self.body.values[register];
            let output = self.body.new_value(register.ty, Origin::Output(node), register.reg);
            self.body.pool.append(output);
        };
        for &leaf in &plan.written {
            let Resolved::Reg(register, _) = leaves[leaf] else { unreachable!("only registers are outputs") };
            add_output(register);
        }
        carry.into_iter().for_each(add_output);
        let def = &mut self.body.nodes[node];
        (def.inputs, def.outputs) = (inputs, self.body.pool.since(start));
        self.has_waits |= plan.is_wait;
        if plan.is_opaque {
            self.opaque_nodes.push(node);
        }
        node
    }

    #[inline]
    pub fn constant(&mut self, leaf: Resolved, ty: ScalarType) -> Value {
        *self.caches.constants.entry((leaf, ty)).or_insert_with(|| {
            let def = ConstDef::new(ty.into(), leaf.constant().expect("the leaf is a constant"));
            self.body.constant_value(self.cx.intern(def), ty.into())
        })
    }

    fn guard(&mut self, guard: &Guard<'a>) -> Result<(Value, bool), Diagnostic> {
        let name = guard.predicate;
        let leaf = self.resolve(name)?;
        let found = match (leaf, leaf.arg(self.cx)) {
            (Resolved::Reg(value, ty), _) if ty == ScalarType::Pred.into() => {
                return Ok((value, guard.is_negated));
            }
            (_, Arg::Reg(ty)) => Some(ty),
            (_, Arg::Special(reg)) => Some(reg.ty()),
            _ => None,
        };
        if found == Some(ScalarType::Pred.into()) {
            let operand = Operand { kind: OperandKind::Name(name.text.into()), span: name.span };
            return Ok((self.read_into_register(&operand, ScalarType::Pred)?, guard.is_negated));
        }
        let label = found.map_or("this is no register".to_owned(), |ty| format!("this is `{ty}`"));
        let error =
            Diagnostic::error(DiagnosticKind::Type, format!("the guard `{}` is not a predicate", name.text))
                .at(name.span, label);
        Err(error.with_help("a guard is a `.pred` register, as `setp` writes"))
    }

    /// Control flow tests only values, so anything else that PTX allows there is first moved to a new register.
    #[cold]
    pub fn read_into_register(&mut self, operand: &Operand<'a>, ty: ScalarType) -> Result<Value, Diagnostic> {
        let is_free = |name: &String| {
            self.scopes.find(name).is_none() && !self.outline.globals.contains_key(name.as_str())
        };
        let mut names = (self.body.hints.decls.len()..).map(|number| format!("%tested_{number}_"));
        let name = &self.cx[self.cx.intern(names.find(is_free).expect("some name is free").as_str())];
        let decl = self.declare_local_registers(name.into(), None, ty.into(), None);
        let (opcode, span) = (format!("mov{ty}").into(), operand.span);
        let operands = vec![Operand { kind: OperandKind::Name(name.into()), span }, operand.clone()];
        self.instruction(&Instruction { guard: None, opcode, opcode_span: span, operands }, span)?;
        Ok(self.register(decl, 0).0)
    }

    /// Where an instruction with this guard goes: the current block, or the first arm of a new `Select`.
    #[inline]
    pub fn guarded_region(&mut self, guard: Option<(Value, bool)>) -> Region {
        let Some((predicate, is_negated)) = guard else { return self.block };
        let select = self.append_select(if is_negated { Test::IfNot } else { Test::If }, predicate);
        self.body.at(select).region(0)
    }

    /// Where a guard is false, the registers that the instruction writes keep their values.
    pub fn finish_guarded(&mut self, node: Node) {
        for index in 0..self.body.at(node).outputs().len() {
            let output = self.body.at(node).outputs()[index];
            let old = self.undefs[self.body.values[output].reg.expect("an output has a register").index()];
            super::flight::pass_out_of_guard(&mut self.body, node, output, old);
        }
    }
}

/// The part of the instruction at `span` that a finding of the table is about.
pub(super) fn place_of(place: Place, opcode: Ident<'_>, operands: &[Operand<'_>], span: Span) -> Span {
    match place {
        // With white space among the modifiers, offsets into the spelling are not offsets into the text.
        Place::Spelling(range) if opcode.span.range().len() == opcode.text.len() => {
            Span::new(opcode.span.start() + range.start as u32, opcode.span.start() + range.end as u32)
        }
        Place::Spelling(_) => opcode.span,
        Place::Operand(index) => operands.get(index).map_or(span, |operand| operand.span),
        Place::Leaf(index) => {
            let mut spans = Vec::new();
            operands
                .iter()
                .for_each(|operand| shape_of(operand).for_each_leaf(&mut |span, _| spans.push(*span)));
            spans.get(index).copied().unwrap_or(span)
        }
        Place::Instruction => span,
    }
}

fn add_values(flat: &mut Flat) {
    flat.key.push(VALUES);
    for leaf in &flat.leaves {
        let bits = match *leaf {
            Resolved::Int(value) => value.cast_unsigned(),
            Resolved::F32(bits) => bits.into(),
            Resolved::F64(bits) => bits,
            _ => continue,
        };
        flat.key.extend([0, 16, 32, 48].map(|shift| (bits >> shift) as u16));
    }
}

/// The name that is all of the operand, or part of one, at `span`.
fn name_at<'a>(operands: &[Operand<'a>], span: Span) -> Option<&'a str> {
    operands.iter().find_map(|operand| match &operand.kind {
        OperandKind::Name(name) => (operand.span == span).then_some(name.name),
        OperandKind::Vector(parts)
        | OperandKind::Pair(parts)
        | OperandKind::Address(parts)
        | OperandKind::Element(parts) => name_at(parts, span),
        _ => None,
    })
}
