//! Memory dependence: says whether anything between two points of a function can clobber an access.
//!
//! Barriers, fences, atomics, volatile accesses, collective instructions, calls and opaque instructions clobber all
//! memory but slots that do not escape and what no kernel can write. A question looks at a bounded number of nodes.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Context;
use crate::analysis::{AffineForms, Aliasing, Base, MemoryAccess, Order, Pointers};
use crate::ir::{EntityMap, FuncBody, Node, Op, Value};
use crate::isa::{Effects, StateSpace};
use crate::passes::{Analysis, PassContext, PassOption};

pub(crate) const WINDOW: PassOption =
    PassOption::new("window", 256, "The most accesses that are looked past");

/// Offsets stay far from where 32-bit sums wrap.
const MOST_OFFSET_BYTES: u64 = 1 << 30;

/// An address as a constant distance from a root, so that two with one root can be compared.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub root: Root,
    pub offset_bytes: i64,
}

#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Root {
    Base(Base),
    /// With the space that the instruction names.
    Value(Value, Option<StateSpace>),
}

impl Place {
    pub fn plus(self, bytes: i64) -> Self {
        Self { offset_bytes: self.offset_bytes + bytes, ..self }
    }
}

/// What counts as clobbering an access.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(super) enum Hazard {
    /// Changing its bytes.
    Write,
    /// Seeing its bytes, or letting others see them by leaving the function.
    Read,
}

pub(super) struct Timeline<'a> {
    pub cx: &'a Context,
    pub body: &'a FuncBody,
    pub pointers: Arc<Pointers>,
    pub order: Arc<Order>,
    window: usize,
    hazards: Arc<Hazards>,
}

/// The part of a [`Timeline`] that passes share, for as long as none changes the function.
struct Hazards {
    /// For each address, the first one that is a constant away from it, and that constant.
    distances: EntityMap<Value, Option<(Value, i64)>>,
    /// The nodes that may be each kind of hazard, in order.
    writers: Vec<Node>,
    readers: Vec<Node>,
}

impl Analysis for Hazards {
    fn compute(func: &mut PassContext<'_>) -> Self {
        let (pointers, cx, body) = (func.analysis::<Pointers>(), func.cx(), func.body());
        let (mut distances, mut writers, mut readers) = (EntityMap::new(), Vec::new(), Vec::new());
        for node in body.nodes() {
            let effects = node.inst(cx).map_or(Effects::empty(), |def| def.effects());
            let is_store = effects == Effects::WRITES_MEMORY && pointers.data(node).is_some();
            if effects.must_run() {
                writers.push(node.handle());
            }
            if (!effects.is_empty() && !is_store) || matches!(node.op(), Op::Exit(..) | Op::Loop(_)) {
                readers.push(node.handle());
            }
        }
        let varying = pointers.accesses().iter().filter(|access| fixed_place(access).is_none());
        let addresses = varying.filter_map(MemoryAccess::address);
        let (forms, mut firsts) = (AffineForms::of_values(cx, body, addresses.clone()), FxHashMap::default());
        for address in addresses {
            let form = forms.or_leaf(cx, body.at(address));
            let (first, constant) =
                *firsts.entry(form.without_constant()).or_insert((address, form.constant()));
            distances[address] = form.constant().checked_sub(constant).and_then(near).map(|it| (first, it));
        }
        Self { distances, writers, readers }
    }
}

impl<'a> Timeline<'a> {
    pub fn new(func: &'a mut PassContext<'_>) -> Self {
        let (pointers, order, hazards) = (func.analysis(), func.analysis(), func.analysis());
        Self { cx: func.cx(), body: func.body(), pointers, order, window: func.option(WINDOW), hazards }
    }

    pub fn place(&self, access: &MemoryAccess) -> Option<Place> {
        if let Some((base, offset)) = fixed_place(access) {
            return Some(Place { root: Root::Base(base), offset_bytes: near(offset)? });
        }
        // Sums of 16 bits wrap within the offsets that are compared.
        let address = access.address().filter(|&it| self.body.at(it).ty().scalar_bits() >= Some(32))?;
        let (root, added) = self.hazards.distances[address].unwrap_or((address, 0));
        let offset_bytes = near(added.checked_add(access.displacement_bytes())?)?;
        Some(Place { root: Root::Value(root, access.operand.space), offset_bytes })
    }

    /// Whether a node at one of `points` is a hazard to a load or a store. Its address is the same at all of them.
    pub fn is_clobbered(&self, access: &MemoryAccess, hazard: Hazard, points: Range<u32>) -> bool {
        let is_kernel_param =
            |base: Base| matches!(base, Base::Variable(var) if self.cx.var_facts(var).is_kernel_param);
        let pointer = access.pointer();
        match pointer.space() {
            Some(StateSpace::Const) => return false,
            Some(StateSpace::Param) if pointer.base().is_some_and(is_kernel_param) => return false,
            _ => {}
        }
        let nodes = if hazard == Hazard::Write { &self.hazards.writers } else { &self.hazards.readers };
        let index = |point: u32| nodes.partition_point(|&node| self.order.point(node) < point);
        let nodes = &nodes[index(points.start)..index(points.end)];
        let is_read_only = self.body.at(access.node()).access(self.cx).is_some_and(|op| op.non_coherent);
        let is_private = self.pointers.is_private(pointer);
        nodes.len() > self.window
            || nodes.iter().any(|&node| {
                let meets =
                    || self.pointers.accesses_of(node).iter().any(|other| self.may_meet(access, other));
                match self.pointers.data(self.body.at(node)) {
                    Some(_) => !is_read_only && meets(),
                    None => !is_private || meets(),
                }
            })
    }

    fn may_meet(&self, a: &MemoryAccess, b: &MemoryAccess) -> bool {
        let extent = |access: &MemoryAccess| self.place(access).zip(access.size_bytes().map(i64::from));
        self.pointers.may_overlap(a, b, Aliasing::MayAlias)
            && extent(a).zip(extent(b)).is_none_or(|((a, size), (b, other_size))| {
                a.root != b.root
                    || (a.offset_bytes < b.offset_bytes + other_size
                        && b.offset_bytes < a.offset_bytes + size)
            })
    }
}

fn fixed_place(access: &MemoryAccess) -> Option<(Base, i64)> {
    access.pointer().base().zip(access.pointer().offset().as_constant())
}

fn near(offset_bytes: i64) -> Option<i64> {
    (offset_bytes.unsigned_abs() < MOST_OFFSET_BYTES).then_some(offset_bytes)
}
