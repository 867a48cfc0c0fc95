//! Finds the [`Form`] of each value that an address or a guard is computed from.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::form::Form;
use super::tables::Tables;
use super::{BASE_ALIGN_BYTES, Threads};
use crate::analysis::dataflow::{self, Facts, Forward, Lattice, Placeholders};
use crate::analysis::info::{BodyInfo, Operation, Operator, Operator::Basic, Source};
use crate::analysis::{Base, MemoryAccess, Offset, Pointers, Ranges, Uniformity};
use crate::eval;
use crate::ir::{At, EntityMap, Inst, Node, Op, Origin, Value};
use crate::isa::{BasicOp::*, SpecialReg, StateSpace, mask, sign_extend};

/// A form, or the value at which it was lost.
pub(super) type Found = Result<Form, Value>;

#[derive(Copy, Clone, Default, PartialEq)]
pub(super) enum Fact {
    #[default]
    Unreached,
    Known(Form),
    /// With the value at which that happened, unless it is this one.
    Lost(Option<Value>),
}

impl Lattice for Fact {
    fn join(&self, other: &Self) -> Self {
        match (*self, *other) {
            (Self::Known(a), Self::Known(b)) => a.join(b).map_or(Self::Lost(None), Self::Known),
            (fact @ Self::Lost(_), _) | (fact, Self::Unreached) | (_, fact) => fact,
        }
    }
}

impl From<Found> for Fact {
    fn from(found: Found) -> Self {
        found.map_or_else(|value| Self::Lost(Some(value)), Self::Known)
    }
}

pub(super) struct Forms<'a> {
    pub info: &'a BodyInfo<'a>,
    pub ranges: &'a Ranges,
    pub uniformity: &'a Uniformity,
    pub pointers: &'a Pointers,
    pub threads: Threads,
    pub tables: Tables,
    pub is_needed: EntityMap<Value, bool>,
    pub meanings: FxHashMap<Inst, Option<eval::Operation>>,
}

impl Forward for Forms<'_> {
    type Fact = Fact;
    // A form that was exact in the first iteration can have other tables in the next, so the transfer is not monotone.
    const IS_FLOW_SENSITIVE: bool = true;

    fn initial(&mut self, _: At<'_, Value>) -> Fact {
        Fact::Lost(None)
    }

    fn transfer(&mut self, node: At<'_, Node>, facts: &Facts<Fact>, outputs: &mut [Fact]) {
        for (index, &output) in node.outputs().iter().enumerate() {
            if let (Op::Inst(inst), true) = (node.op(), self.is_needed[output]) {
                outputs[index] = self.instruction(node, inst, index, facts).into();
            }
        }
    }

    fn copy(&mut self, from: Value, to: Value, facts: &Facts<Fact>) -> Fact {
        let body = self.info.body;
        let carrier =
            if let Origin::Input(region) = body.at(to).origin() { body.at(region).parent() } else { None };
        match self.is_needed[to].then(|| self.get(from, facts)) {
            None => Fact::Unreached,
            // The factor will have another value by the next iteration.
            Some(Ok(Form { scaled: Some((factor, _)), .. }))
                if carrier.is_some_and(|it| self.info.is_inside(factor, it.handle())) =>
            {
                Fact::Lost(None)
            }
            Some(found) => found.into(),
        }
    }

    fn placeholders(&self) -> Option<&Placeholders> {
        Some(&self.info.placeholders)
    }

    fn control_dependence(&mut self, node: At<'_, Node>, _: &Facts<Fact>, outputs: &mut [Fact]) {
        if !self.uniformity.of_branch(node.handle()).in_warp() {
            outputs.fill(Fact::Lost(None));
        }
    }
}

impl Forms<'_> {
    /// Finds the forms of `wanted`, and of all that they are computed from.
    pub fn solve(&mut self, wanted: impl Iterator<Item = Value>) -> Facts<Fact> {
        let (body, is_integer) = (self.info.body, |value| self.info.width(value).is_some());
        (self.is_needed, _) =
            dataflow::backward(body, [], wanted.map(|it| (it, is_integer(it))), |node, _, inputs| {
                if self.is_pure(node) {
                    inputs.iter_mut().set_from(node.inputs().iter().map(|&input| is_integer(input)));
                }
            });
        dataflow::forward(body, self)
    }

    fn is_pure(&self, node: At<'_, Node>) -> bool {
        node.inst(self.info.cx).is_some_and(|inst| inst.effects().is_empty())
    }

    /// The form of `value` where `node` reads it.
    pub fn read(&self, value: Value, node: Node, facts: &Facts<Fact>) -> Found {
        if self.uniformity.mixes_iterations(value, node) { Err(value) } else { self.get(value, facts) }
    }

    /// The form of `value`, with what the other analyses know of it if it is the same in all lanes.
    fn get(&self, value: Value, facts: &Facts<Fact>) -> Found {
        let found = match facts[value] {
            Fact::Known(form) => Ok(form),
            Fact::Lost(Some(source)) => Err(source),
            Fact::Lost(None) | Fact::Unreached => Err(value),
        };
        let Some(range) = self.ranges.of_value(value) else { return found };
        let known = Form::uniform(range.bits(), Offset::new(range.known_ones(), range.low_bits()));
        let is_sharper = match found {
            Ok(form) => form.join(known).is_some() && form.shared.known_bits < known.shared.known_bits,
            Err(_) => self.uniformity.of_value(value).in_warp(),
        };
        if is_sharper || known.is_exact() { Ok(known) } else { found }
    }

    /// The form of the output at `index`.
    fn instruction(&mut self, at: At<'_, Node>, inst: Inst, index: usize, facts: &Facts<Fact>) -> Found {
        let (node, output) = (at.handle(), at.outputs()[index]);
        let bits = self.info.width(output).filter(|_| !self.tables.is_full()).ok_or(output)?;
        if !self.is_pure(at) {
            let loads_param = |it: &MemoryAccess| it.pointer().space() == Some(StateSpace::Param);
            let is_base = self.pointers.accesses_of(node).iter().any(loads_param)
                && matches!(
                    self.pointers.of_value(output).and_then(|it| it.base()),
                    Some(Base::Param { .. })
                );
            return is_base
                .then(|| Form::uniform(bits, Offset::new(0, BASE_ALIGN_BYTES.ilog2())))
                .ok_or(output);
        }
        let inputs =
            at.inputs().iter().map(|&input| self.read(input, node, facts)).collect::<SmallVec<[Found; 4]>>();
        let operation = self.info.operation(node);
        let is_linear = operation.is_some_and(|it| matches!(it.operator, Basic(Copy | Add | Sub)));
        let form = if is_linear { None } else { self.evaluated(inst, &inputs, index, bits) };
        let form =
            form.or_else(|| self.derived(operation?, node, bits, facts)).filter(|form| form.bits == bits);
        form.ok_or_else(|| inputs.iter().find_map(|input| input.err()).unwrap_or(output))
    }

    /// Runs an instruction for each thread, if its operands depend on nothing else.
    fn evaluated(&mut self, inst: Inst, inputs: &[Found], index: usize, bits: u32) -> Option<Form> {
        let inputs = inputs.iter().map(|input| input.ok().filter(|form| form.is_exact()));
        let (cx, inputs) = (self.info.cx, inputs.collect::<Option<SmallVec<[Form; 4]>>>()?);
        let meaning = self
            .meanings
            .entry(inst)
            .or_insert_with(|| cx[inst].is_plain.then(|| eval::Operation::of(&cx[cx[inst].opcode()]))?);
        let meaning = meaning.as_ref().filter(|meaning| !meaning.is_approximate())?;
        meaning.result_types().get(index)?.scalar_bits().filter(|&width| width == bits)?;
        let result = |tables: &Tables, thread: usize| {
            let operands = inputs.iter().map(|form| form.number(tables, thread) & mask(form.bits));
            meaning.apply(&operands.collect::<SmallVec<[u64; 4]>>())[index]
        };
        Some(Form::tabulated(&mut self.tables, bits, bits, result))
    }

    fn source(&mut self, source: Option<Source>, node: Node, bits: u32, facts: &Facts<Fact>) -> Option<Form> {
        let form = match source? {
            Source::Value(value) => self.read(value, node, facts).ok().filter(|form| form.bits >= bits)?,
            Source::Special(SpecialReg::LaneId, _) => {
                Form::tabulated(&mut self.tables, 32, 32, |_, thread| thread as u64 % 32)
            }
            Source::Special(SpecialReg::Tid, axis) if self.threads.is_whole_block || axis == 0 => {
                let (threads, known) = (self.threads, if self.threads.is_whole_block { 32 } else { 5 });
                let index = |_: &Tables, thread| {
                    threads.index(thread).get(usize::from(axis)).map_or(0, |&it| it.into())
                };
                Form::tabulated(&mut self.tables, 32, known, index)
            }
            _ => return None,
        };
        Some(form.resize(&mut self.tables, bits))
    }

    /// `form` extended or cut to `bits`.
    fn convert(&mut self, form: Form, bits: u32, is_signed: bool) -> Form {
        if !form.is_exact() || bits <= form.bits {
            return form.resize(&mut self.tables, bits);
        }
        Form::tabulated(&mut self.tables, bits, bits, |tables, thread| {
            let number = form.number(tables, thread);
            if is_signed { sign_extend(number, form.bits) as u64 } else { number & mask(form.bits) }
        })
    }

    /// The result of an operation that has an operand which is not only a function of the thread.
    fn derived(
        &mut self,
        operation: &Operation,
        node: Node,
        result_bits: u32,
        facts: &Facts<Fact>,
    ) -> Option<Form> {
        let Operation { operator, bits, is_signed, sources, .. } = *operation;
        let a = self.source(sources[0], node, bits, facts)?;
        let second_bits =
            if matches!(operator, Basic(Shl | Shr) | Operator::ExtractBits) { 32 } else { bits };
        let b = self.source(sources[1], node, second_bits, facts);
        let range = |index: usize| self.ranges.at(operation.value(index)?, node);
        let shift = || b?.as_constant().filter(|&amount| amount < bits.into()).map(|amount| amount as u32);
        let divisor = || b?.as_constant().filter(|it| it.is_power_of_two() && it.ilog2() + 1 < bits);
        let is_natural = || !is_signed || range(0).is_some_and(|range| range.is_non_negative());
        let is_disjoint = || range(0).zip(range(1)).is_some_and(|(a, b)| a.shares_no_bit_with(b));
        let tables = &mut self.tables;
        match operator {
            Basic(Copy) => Some(a),
            Operator::ConvertAddress => Some(Form { shared: a.shared.within(BASE_ALIGN_BYTES.ilog2()), ..a }),
            Basic(Convert(to)) if to.bits() == result_bits => Some(self.convert(a, result_bits, is_signed)),
            Basic(Add) => a.add(tables, b?, 1),
            Basic(Sub) => a.add(tables, b?, -1),
            Basic(Neg) => a.times(tables, u64::MAX),
            Basic(Not) => Form::constant(bits, u64::MAX).add(tables, a, -1),
            Basic(Shl) if let Some(amount) = shift() => a.times(tables, 1 << amount),
            Basic(Shr) if !a.is_exact() => a.shr(tables, shift()?),
            Basic(Div) if is_natural() && !a.is_exact() => a.shr(tables, divisor()?.ilog2()),
            Basic(Rem) if is_natural() => a.masked(tables, divisor()? - 1),
            Operator::ExtractBits if !is_signed && !a.is_exact() => {
                let length = range(2)?
                    .as_constant()
                    .filter(|&length| length + u64::from(shift().unwrap_or(64)) <= bits.into())?;
                a.shr(tables, shift()?)?.masked(tables, mask(length as u32))
            }
            Basic(And) if let Some(kept) = b?.as_constant() => a.masked(tables, kept),
            Basic(And) => a.bitwise(tables, b?, |a, b| a & b),
            Basic(Or | Xor) if is_disjoint() => a.add(tables, b?, 1),
            Basic(Or) => a.bitwise(tables, b?, |a, b| a | b),
            Basic(Xor) => a.bitwise(tables, b?, |a, b| a ^ b),
            Basic(Choose) if self.uniformity.at(sources[2]?.predicate(true)?.0, node).in_warp() => a.join(b?),
            Basic(Mul | Mad | MulWide | MadWide) => {
                let (a, b) =
                    (self.convert(a, result_bits, is_signed), self.convert(b?, result_bits, is_signed));
                let (left, right) = (operation.value(0)?, operation.value(1)?);
                let tables = &mut self.tables;
                let product = match a.as_constant() {
                    Some(factor) => b.times(tables, factor),
                    None => a.mul(tables, b, right).or_else(|| b.mul(tables, a, left)),
                };
                let added = sources[2].map_or(Some(Form::constant(result_bits, 0)), |it| {
                    self.source(Some(it), node, result_bits, facts)
                });
                product?.add(&mut self.tables, added?, 1)
            }
            _ => None,
        }
    }
}
