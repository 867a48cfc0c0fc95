//! Finds the [`Form`] of each value that an address or a guard is computed from.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::form::Form;
use super::tables::Tables;
use super::{BASE_ALIGN_BYTES, Threads};
use crate::analysis::outline::{Lap, Logic, Operation, Operator, Outline, Part, Source};
use crate::analysis::{Base, MemoryAccess, Offset, Pointers, Ranges, Uniformity};
use crate::context::EntityMap;
use crate::eval;
use crate::ir::{At, Inst, Node, Op, Origin, Slot, Step, Value};
use crate::isa::{Shape, SpecialReg, StateSpace, Term, mask, sign_extend};

/// A form, or the value at which it was lost.
pub(super) type Found = Result<Form, Value>;

pub(super) struct Forms<'a> {
    pub outline: &'a Outline<'a>,
    pub ranges: &'a Ranges,
    pub uniformity: &'a Uniformity,
    pub pointers: &'a Pointers,
    pub threads: Threads,
    pub tables: Tables,
    pub is_needed: EntityMap<Value, bool>,
    pub found: EntityMap<Value, Option<Found>>,
    pub meanings: FxHashMap<Inst, Option<eval::Operation>>,
}

impl Forms<'_> {
    /// Finds the forms of `pending`, and of all that they are computed from.
    pub fn solve(&mut self, mut pending: Vec<Value>) {
        let (outline, body) = (self.outline, self.outline.body);
        while let Some(value) = pending.pop() {
            if outline.width(value).is_none() || std::mem::replace(&mut self.is_needed[value], true) {
                continue;
            }
            match (body.at(value).origin(), outline.merge_of(value)) {
                (_, Some((node, index))) => {
                    pending.extend(outline.givers(node, index).map(|(_, given)| given))
                }
                (Origin::Output(node), _) if self.is_pure(body.at(node)) => {
                    pending.extend(body.at(node).inputs())
                }
                _ => pending.extend(outline.carried_into(value).into_iter().flatten()),
            }
        }
        outline.sweep(|step, lap| self.step(step, lap));
    }

    fn is_pure(&self, node: At<'_, Node>) -> bool {
        node.inst(self.outline.cx).is_some_and(|inst| inst.effects().is_empty())
    }

    /// The form of `value` where `node` reads it.
    pub fn read(&self, value: Value, node: Node) -> Found {
        match self.uniformity.stray_use(value, node) {
            Some(stray) if !stray.uniform.in_warp() => Err(value),
            _ => self.get(value),
        }
    }

    fn get(&self, value: Value) -> Found {
        self.found[value].unwrap_or_else(|| self.sharpen(value, Err(value)))
    }

    /// Adds what the other analyses know of a value that is the same in all lanes.
    fn sharpen(&self, value: Value, found: Found) -> Found {
        let Some(range) = self.ranges.of_value(value) else { return found };
        let known = Form::uniform(range.bits(), Offset::new(range.known_ones(), range.low_bits()));
        match found {
            _ if known.is_exact() => Ok(known),
            Ok(form) if form.join(known).is_some() && form.shared.known_bits < known.shared.known_bits => {
                Ok(known)
            }
            Err(_) if self.uniformity.of_value(value).in_warp() => Ok(known),
            _ => found,
        }
    }

    /// Says whether the nest needs another lap.
    fn step(&mut self, step: Step, lap: Lap) -> bool {
        let body = self.outline.body;
        let (Step::EnterNode(node) | Step::LeaveNode(node)) = step else { return false };
        let at = body.at(node);
        match (step, at.op()) {
            (Step::EnterNode(_), Op::Inst(inst)) => {
                for (index, &output) in at.outputs().iter().enumerate() {
                    if self.is_needed[output] {
                        let found = self.instruction(at, inst, index);
                        self.found[output] = Some(self.sharpen(output, found));
                    }
                }
            }
            (Step::EnterNode(_), Op::Loop(_)) => _ = self.carry(at, at.inputs(), lap),
            (Step::LeaveNode(_), op) => {
                let is_loop = matches!(op, Op::Loop(_));
                let is_uniform = self.uniformity.of_branch(node).in_warp();
                for (index, &output) in at.outputs().iter().enumerate() {
                    if self.is_needed[output] {
                        let mut given = self.outline.givers(node, index).map(|(_, given)| given);
                        let first = given.next().filter(|_| is_uniform || !is_loop);
                        let found =
                            given.fold(first.map_or(Err(output), |first| self.get(first)), |all, other| {
                                let all = all.and_then(|all| {
                                    (is_uniform || first == Some(other)).then_some(all).ok_or(output)
                                });
                                all?.join(self.get(other)?).ok_or(output)
                            });
                        self.found[output] = Some(self.sharpen(output, found));
                    }
                }
                return is_loop && self.carry(at, &body.at(at.region(0)).outputs()[1..], lap);
            }
            _ => {}
        }
        false
    }

    /// Passes `given` to the inputs of a loop's body, and says whether that changed one.
    fn carry(&mut self, node: At<'_, Node>, given: &[Value], lap: Lap) -> bool {
        let mut is_changed = false;
        for (&variable, &given) in self.outline.body.at(node.region(0)).inputs().iter().zip(given) {
            if self.is_needed[variable] {
                let old = self.found[variable];
                let joined = match (old, self.get(given)) {
                    _ if lap.is_last() => Err(variable),
                    (old, _) if self.outline.is_placeholder(given, variable) => old.unwrap_or(Err(variable)),
                    // The factor will have another value by the next round.
                    (_, Ok(Form { scaled: Some((factor, _)), .. }))
                        if self.outline.is_inside(factor, node.handle()) =>
                    {
                        Err(variable)
                    }
                    (None, new) => new,
                    (Some(old), new) => old.and_then(|old| old.join(new?).ok_or(variable)),
                };
                self.found[variable] = Some(self.sharpen(variable, joined));
                is_changed |= old != self.found[variable];
            }
        }
        is_changed
    }

    /// The form of the output at `index`.
    fn instruction(&mut self, at: At<'_, Node>, inst: Inst, index: usize) -> Found {
        let (node, output) = (at.handle(), at.outputs()[index]);
        let bits = self.outline.width(output).filter(|_| !self.tables.is_full()).ok_or(output)?;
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
            at.inputs().iter().map(|&input| self.read(input, node)).collect::<SmallVec<[Found; 4]>>();
        let operation = self.outline.operation(node);
        let is_linear =
            operation.is_some_and(|it| matches!(it.operator, Operator::Copy | Operator::Add | Operator::Sub));
        let form = if is_linear { None } else { self.evaluated(inst, &inputs, index, bits) };
        let form = form.or_else(|| self.derived(operation?, node, bits)).filter(|form| form.bits == bits);
        form.ok_or_else(|| inputs.iter().find_map(|input| input.err()).unwrap_or(output))
    }

    /// Runs an instruction for each thread, if its operands depend on nothing else.
    fn evaluated(&mut self, inst: Inst, inputs: &[Found], index: usize, bits: u32) -> Option<Form> {
        let inputs = inputs.iter().map(|input| input.ok().filter(|form| form.is_exact()));
        let (cx, inputs) = (self.outline.cx, inputs.collect::<Option<SmallVec<[Form; 4]>>>()?);
        let meaning = self.meanings.entry(inst).or_insert_with(|| {
            let is_plain = |operand: &Shape<Slot>| {
                matches!(
                    operand,
                    Shape::Term(Term {
                        sign: None,
                        selector: None,
                        offset: None,
                        leaf: Slot::Input(_) | Slot::Output(_)
                    })
                )
            };
            cx[inst].operands().iter().all(is_plain).then(|| eval::Operation::of(&cx[cx[inst].opcode()]))?
        });
        let meaning = meaning.as_ref().filter(|meaning| !meaning.is_approximate())?;
        meaning.result_types().get(index)?.scalar_bits().filter(|&width| width == bits)?;
        let result = |tables: &Tables, thread: usize| {
            let operands = inputs.iter().map(|form| form.number(tables, thread) & mask(form.bits));
            meaning.apply(&operands.collect::<SmallVec<[u64; 4]>>())[index]
        };
        Some(Form::tabulated(&mut self.tables, bits, bits, result))
    }

    fn source(&mut self, source: Option<Source>, node: Node, bits: u32) -> Option<Form> {
        let form = match source? {
            Source::Value(value) => self.read(value, node).ok().filter(|form| form.bits >= bits)?,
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
    fn derived(&mut self, operation: &Operation, node: Node, result_bits: u32) -> Option<Form> {
        let Operation { operator, bits, is_signed, sources, .. } = *operation;
        let a = self.source(sources[0], node, bits)?;
        let second_bits =
            if matches!(operator, Operator::Shl | Operator::Shr | Operator::ExtractBits) { 32 } else { bits };
        let b = self.source(sources[1], node, second_bits);
        let range = |index: usize| self.ranges.at(operation.value(index)?, node);
        let shift = || b?.as_constant().filter(|&amount| amount < bits.into()).map(|amount| amount as u32);
        let divisor = || b?.as_constant().filter(|it| it.is_power_of_two() && it.ilog2() + 1 < bits);
        let is_natural = || !is_signed || range(0).is_some_and(|range| range.is_non_negative());
        let tables = &mut self.tables;
        match operator {
            Operator::Copy => Some(a),
            Operator::ConvertAddress => Some(Form { shared: a.shared.within(BASE_ALIGN_BYTES.ilog2()), ..a }),
            Operator::Convert(to) if to.bits() == result_bits => {
                Some(self.convert(a, result_bits, is_signed))
            }
            Operator::Add => a.add(tables, b?, 1),
            Operator::Sub => a.add(tables, b?, -1),
            Operator::Neg => a.times(tables, u64::MAX),
            Operator::Not => Form::constant(bits, u64::MAX).add(tables, a, -1),
            Operator::Shl if let Some(amount) = shift() => a.times(tables, 1 << amount),
            Operator::Shr if !a.is_exact() => a.shr(tables, shift()?),
            Operator::Div if is_natural() && !a.is_exact() => a.shr(tables, divisor()?.ilog2()),
            Operator::Rem if is_natural() => a.masked(tables, divisor()? - 1),
            Operator::ExtractBits if !is_signed && !a.is_exact() => {
                let length = range(2)?
                    .as_constant()
                    .filter(|&length| length + u64::from(shift().unwrap_or(64)) <= bits.into())?;
                a.shr(tables, shift()?)?.masked(tables, mask(length as u32))
            }
            Operator::Logic(logic) => {
                let is_sum = range(0).zip(range(1)).is_some_and(|(a, b)| a.shares_no_bit_with(b));
                match (logic, b?) {
                    (Logic::And, b) if let Some(kept) = b.as_constant() => a.masked(tables, kept),
                    (Logic::And, b) => a.bitwise(tables, b, |a, b| a & b),
                    (_, b) if is_sum => a.add(tables, b, 1),
                    (Logic::Or, b) => a.bitwise(tables, b, |a, b| a | b),
                    (Logic::Xor, b) => a.bitwise(tables, b, |a, b| a ^ b),
                }
            }
            Operator::Choose if self.uniformity.at(sources[2]?.predicate(true)?.0, node).in_warp() => {
                a.join(b?)
            }
            Operator::Mul(Part::Low | Part::Wide) => {
                let (a, b) =
                    (self.convert(a, result_bits, is_signed), self.convert(b?, result_bits, is_signed));
                let (left, right) = (operation.value(0)?, operation.value(1)?);
                let tables = &mut self.tables;
                let product = match a.as_constant() {
                    Some(factor) => b.times(tables, factor),
                    None => a.mul(tables, b, right).or_else(|| b.mul(tables, a, left)),
                };
                let added = sources[2].map_or(Some(Form::constant(result_bits, 0)), |it| {
                    self.source(Some(it), node, result_bits)
                });
                product?.add(&mut self.tables, added?, 1)
            }
            _ => None,
        }
    }
}
