//! The ranges at one point of a walk, with a trail by which what a test added is taken back.

use super::IntRange;

use crate::analysis::LaunchBounds;
use crate::analysis::alignment::align_bits;
use crate::analysis::outline::Outline;
use crate::context::EntityMap;
use crate::ir::{ConstKind, Origin, Value};
use crate::isa::StateSpace;

pub(super) struct State<'a> {
    pub outline: &'a Outline<'a>,
    pub bounds: &'a LaunchBounds,
    pub ranges: EntityMap<Value, Option<IntRange>>,
    /// What each narrowed value had before.
    trail: Vec<(Value, IntRange)>,
    /// Every narrowing and every undoing, with its step.
    pub changes: Vec<(Value, u32, IntRange)>,
    /// The index of the step that is being taken.
    pub step: u32,
}

impl<'a> State<'a> {
    pub fn new(outline: &'a Outline<'a>, bounds: &'a LaunchBounds) -> Self {
        let Outline { cx, body, .. } = *outline;
        let is_in_memory = |var| {
            use StateSpace::{Const, Global, Local, Shared};
            matches!(cx.var_facts(var).space, Global | Shared | Local | Const)
        };
        let mut ranges = EntityMap::with_len(body.values.len());
        for (value, _) in body.values.iter() {
            ranges[value] = outline.width(value).map(|bits| match body.at(value).as_const(cx) {
                Some(ConstKind::Int(_)) if let Some(number) = body.at(value).as_bits(cx) => {
                    IntRange::constant(bits, number)
                }
                Some(&ConstKind::Var(var)) if is_in_memory(var) => {
                    IntRange::constant(bits, 0).with_only_low_bits(align_bits(cx, var))
                }
                _ => IntRange::full(bits),
            });
        }
        Self { outline, bounds, ranges, trail: Vec::new(), changes: Vec::new(), step: 0 }
    }

    /// The lowest `bits` bits of a value.
    #[inline]
    pub fn read(&self, value: Value, bits: u32) -> IntRange {
        match self.ranges[value] {
            Some(range) if range.bits >= bits => range.resize(bits, false),
            _ => IntRange::full(bits),
        }
    }

    /// Gives a value the range that it is made with.
    #[inline]
    pub fn define(&mut self, value: Value, range: Option<IntRange>) {
        if let Some(old) = &mut self.ranges[value] {
            *old = range.filter(|range| range.bits == old.bits).unwrap_or_else(|| IntRange::full(old.bits));
        }
    }

    /// Adds that `value` is in `range`, and says whether that is news. `None` if it cannot be.
    pub fn narrow(&mut self, value: Value, range: IntRange) -> Option<bool> {
        let Some(old) = self.ranges[value].filter(|old| old.bits == range.bits) else { return Some(false) };
        let new = old.meet(range)?;
        // An undefined value may have other bits at its next use.
        if new == old || self.outline.body.at(value).origin() == Origin::Undef {
            return Some(false);
        }
        self.trail.push((value, old));
        self.changes.push((value, self.step, new));
        self.ranges[value] = Some(new);
        Some(true)
    }

    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    /// Forgets all narrowing since `mark`.
    pub fn undo(&mut self, mark: usize) {
        for (value, old) in self.trail.drain(mark..).rev() {
            self.changes.push((value, self.step, old));
            self.ranges[value] = Some(old);
        }
    }
}
