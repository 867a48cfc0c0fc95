//! The forms of an instruction's result, from those of its operands.
//!
//! The instruction is applied to each combination of its operands' [`Cases`]. Where that fails for want of a bit that the
//! lanes share, the combination is split in two by that bit, and tried again.

use std::collections::VecDeque;

use smallvec::{SmallVec, smallvec};

use super::BASE_ALIGN_BYTES;
use super::cases::{Cases, MOST_CASES};
use super::form::Form;
use super::solve::{Forms, Found};
use super::tables::{Table, Tables};
use crate::analysis::info::{Operation, Operator, Operator::Basic, Source};
use crate::eval;
use crate::ir::{At, Node, Op, Value};
use crate::isa::{BasicOp::*, SpecialReg, mask, sign_extend};

/// One form for each value that an instruction reads, of those that have any.
#[derive(Clone, Default)]
struct Operands(SmallVec<[(Value, Form); 3]>);

impl Operands {
    fn get(&self, value: Value) -> Option<Form> {
        self.0.iter().find(|operand| operand.0 == value).map(|operand| operand.1)
    }

    fn with(&self, value: Value, form: Form) -> Self {
        Self(self.0.iter().copied().filter(|operand| operand.0 != value).chain([(value, form)]).collect())
    }
}

impl Forms<'_> {
    /// The cases of the output at `index` of a pure instruction, whose inputs have `inputs`.
    pub(super) fn computed(
        &mut self,
        at: At<'_, Node>,
        inputs: &[Found],
        index: usize,
        bits: u32,
    ) -> Option<Cases> {
        let mut pending = VecDeque::from([Operands::default()]);
        for (&value, cases) in at.inputs().iter().zip(inputs) {
            let (Ok(cases), None) = (cases, pending[0].get(value)) else { continue };
            if pending.len() * cases.forms().len() > MOST_CASES {
                return None;
            }
            for _ in 0..pending.len() {
                let operands = pending.pop_front()?;
                pending.extend(cases.forms().iter().map(|&form| operands.with(value, form)));
            }
        }
        let (operation, mut results) = (self.info.operation(at.handle()), SmallVec::<[Form; 2]>::new());
        // These need no new table, or one that is likely to be known.
        let is_quick = operation.is_some_and(|it| matches!(it.operator, Basic(Copy | Add | Sub | Choose)));
        while let Some(operands) = pending.pop_front() {
            let derived = |forms: &mut Self| forms.derived(operation?, at.handle(), bits, &operands);
            let evaluated = |forms: &mut Self| forms.evaluated(at, &operands, index, bits);
            let form = if is_quick {
                derived(self).or_else(|| evaluated(self))
            } else {
                evaluated(self).or_else(|| derived(self))
            };
            match form {
                Some(form) if form.bits != bits => return None,
                Some(form) => {
                    let is_extra = !results.is_empty() && form.offsets != Table::ZERO;
                    self.spare_cases = self.spare_cases.checked_sub(is_extra.into())?;
                    results.push(form);
                }
                None => pending.extend(self.split(operation?, at.handle(), &operands)?),
            }
            if results.len() + pending.len() > MOST_CASES {
                return None;
            }
        }
        Cases::of(results)
    }

    /// The same operands in two cases, each with one more bit known; `None` if that cannot help.
    fn split(
        &self,
        operation: &Operation,
        node: Node,
        operands: &Operands,
    ) -> Option<SmallVec<[Operands; 2]>> {
        let is_logic = match operation.operator {
            Basic(And | Or | Xor) => true,
            Basic(Shl | Shr | Div | Rem) | Operator::ExtractBits => false,
            Basic(Choose) => {
                let (predicate, _) = operation.sources[2]?.predicate(true)?;
                let is_open = operands.get(predicate)?.as_constant().is_none();
                let fixed = |holds| operands.with(predicate, Form::constant(1, holds));
                return (is_open && self.uniformity.at(predicate, node).in_warp())
                    .then(|| smallvec![fixed(0), fixed(1)]);
            }
            _ => return None,
        };
        let values = (0..3).filter_map(|index| Some((index, operation.value(index)?)));
        let read = values.map(|(index, value)| {
            Some((index, value, operands.get(value).filter(|it| it.scaled.is_none())?))
        });
        let read = read.collect::<Option<SmallVec<[_; 3]>>>()?;
        // What the lanes share needs no cases.
        read.iter().find(|(.., form)| form.offsets != Table::ZERO)?;
        // An amount or a divisor has to be known in full, and so comes first.
        let (_, value, form) = (read.into_iter().filter(|(.., form)| !form.is_exact()))
            .min_by_key(|&(index, _, form)| (index == 0 && !is_logic, form.shared.known_bits))?;
        Some(form.halves(self.ranges.at(value, node)).map(|half| operands.with(value, half)).collect())
    }

    /// Runs an instruction for each thread, if its operands depend on nothing else.
    fn evaluated(&mut self, at: At<'_, Node>, operands: &Operands, index: usize, bits: u32) -> Option<Form> {
        let Op::Inst(inst) = at.op() else { return None };
        let inputs = at.inputs().iter().map(|&input| operands.get(input).filter(|form| form.is_exact()));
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
        if inputs.iter().all(|form| form.offsets == Table::ZERO) {
            return Some(Form::constant(bits, result(&self.tables, 0)));
        }
        Some(Form::tabulated(&mut self.tables, bits, bits, result))
    }

    fn source(&mut self, source: Option<Source>, bits: u32, operands: &Operands) -> Option<Form> {
        let form = match source? {
            Source::Value(value) => operands.get(value).filter(|form| form.bits >= bits)?,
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
        operands: &Operands,
    ) -> Option<Form> {
        let Operation { operator, bits, is_signed, sources, .. } = *operation;
        let a = self.source(sources[0], bits, operands)?;
        let second_bits =
            if matches!(operator, Basic(Shl | Shr) | Operator::ExtractBits) { 32 } else { bits };
        let b = self.source(sources[1], second_bits, operands);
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
            Basic(Choose) => {
                let (predicate, holds) = sources[2]?.predicate(true)?;
                if operands.get(predicate)?.as_constant()? == u64::from(holds) { Some(a) } else { b }
            }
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
                    self.source(Some(it), result_bits, operands)
                });
                product?.add(&mut self.tables, added?, 1)
            }
            _ => None,
        }
    }
}
