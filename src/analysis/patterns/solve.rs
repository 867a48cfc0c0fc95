//! Finds the [`Cases`] of each value that an address or a guard is computed from.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cases::Cases;
use super::form::Form;
use super::tables::Tables;
use super::{BASE_ALIGN_BYTES, Threads};
use crate::analysis::dataflow::{self, Facts, Forward, Lattice, Placeholders};
use crate::analysis::info::BodyInfo;
use crate::analysis::{Base, MemoryAccess, Offset, Pointers, Ranges, Uniformity};
use crate::eval;
use crate::ir::{At, EntityMap, Inst, Node, Op, Origin, Value};
use crate::isa::StateSpace;

/// A value that a loop still gives new cases after so many walks is taken to get one in every iteration.
const MOST_WIDENINGS: u32 = 4;

/// The forms of a value, or the value at which they were lost.
pub(super) type Found = Result<Cases, Value>;

#[derive(Clone, Default, PartialEq)]
pub(super) enum Fact {
    #[default]
    Unreached,
    Known(Cases),
    /// With the value at which that happened, unless it is this one.
    Lost(Option<Value>),
}

impl Lattice for Fact {
    fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => a.join(b).map_or(Self::Lost(None), Self::Known),
            (fact @ Self::Lost(_), _) | (fact, Self::Unreached) | (_, fact) => fact.clone(),
        }
    }

    fn widen(&self, next: &Self, count: u32) -> Self {
        match (self, self.join(next)) {
            (Self::Known(old), Self::Known(new))
                if count >= MOST_WIDENINGS && new.forms().len() > old.forms().len() =>
            {
                Self::Lost(None)
            }
            (_, joined) => joined,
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
    /// How many more cases instructions may compute, beyond the first of each. It bounds their time and their tables.
    pub spare_cases: usize,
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
            if matches!(node.op(), Op::Inst(_)) && self.is_needed[output] {
                outputs[index] = self.instruction(node, index, facts).into();
            }
        }
    }

    fn copy(&mut self, from: Value, to: Value, facts: &Facts<Fact>) -> Fact {
        let body = self.info.body;
        let carrier =
            if let Origin::Input(region) = body.at(to).origin() { body.at(region).parent() } else { None };
        // Such a factor will have another value by the next iteration.
        let has_inner_factor = |form: &Form| {
            form.scaled.zip(carrier).is_some_and(|((factor, _), it)| self.info.is_inside(factor, it.handle()))
        };
        match self.is_needed[to].then(|| self.get(from, facts)) {
            None => Fact::Unreached,
            Some(Ok(cases)) if cases.forms().iter().any(has_inner_factor) => Fact::Lost(None),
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

    /// The forms of `value` where `node` reads it.
    pub fn read(&self, value: Value, node: Node, facts: &Facts<Fact>) -> Found {
        if self.uniformity.mixes_iterations(value, node) { Err(value) } else { self.get(value, facts) }
    }

    /// The forms of `value`, with what the other analyses know of it if it is the same in all lanes.
    fn get(&self, value: Value, facts: &Facts<Fact>) -> Found {
        let found = match facts[value] {
            Fact::Known(ref cases) => Ok(cases.clone()),
            Fact::Lost(Some(source)) => Err(source),
            Fact::Lost(None) | Fact::Unreached => Err(value),
        };
        let Some(range) = self.ranges.of_value(value) else { return found };
        let known = Form::uniform(range.bits(), Offset::new(range.known_ones(), range.low_bits()));
        let is_sharper = match found.as_ref().ok().and_then(Cases::only) {
            Some(form) => form.join(known).is_some() && form.shared.known_bits < known.shared.known_bits,
            None => self.uniformity.of_value(value).in_warp(),
        };
        if is_sharper || known.is_exact() { Ok(known.into()) } else { found }
    }

    /// The forms of the output at `index`.
    fn instruction(&mut self, at: At<'_, Node>, index: usize, facts: &Facts<Fact>) -> Found {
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
                .then(|| Form::uniform(bits, Offset::new(0, BASE_ALIGN_BYTES.ilog2())).into())
                .ok_or(output);
        }
        let inputs =
            at.inputs().iter().map(|&input| self.read(input, node, facts)).collect::<SmallVec<[Found; 4]>>();
        let lost = || inputs.iter().find_map(|input| input.as_ref().err().copied()).unwrap_or(output);
        self.computed(at, &inputs, index, bits).ok_or_else(lost)
    }
}
