//! Points-to and alias analysis: the base, state space, offset and alignment of each address, and which may overlap.
//!
//! An address in PTX is a bare integer. It gets a base when it is the address of a variable or a pointer among a
//! kernel's parameters, and keeps that base through copies, conversions between spaces, added numbers and stack slots.
//! Any other use of it lets the base escape. The time is linear in the size of the function.

mod fact;
mod operands;
mod params;
mod solve;
mod usage;

use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

pub(crate) use fact::Conversion;
use fact::{Fact, Kind};

use operands::{AddressOperand, Data, Decoded};

use super::Offset;
use crate::Context;
use crate::ir::{At, EntityMap, FuncBody, FuncDef, Node, Value, Var};
use crate::isa::{Semantics, StateSpace};

/// What an address is derived from.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Base {
    /// The memory that a pointer in a kernel's parameter points to.
    #[non_exhaustive]
    Param {
        /// The parameter.
        param: Var,
        /// Where the pointer is in it: not 0 for a field of a structure.
        at_byte: u32,
    },
    /// A variable that can be reached from outside this call of the function. The storage of a parameter is one.
    Variable(Var),
    /// A `.local` or `.param` variable that the function's body declares.
    Slot(Var),
}

impl Base {
    /// The variable, or the parameter that holds the pointer.
    pub fn var(self) -> Var {
        let (Self::Param { param: var, .. } | Self::Variable(var) | Self::Slot(var)) = self;
        var
    }
}

/// What the user promises of a kernel's pointer parameters.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aliasing {
    /// Nothing: two of them may point to the same bytes.
    #[default]
    MayAlias,
    /// No byte that is written through one of them is reached through another, as `--no-alias` promises.
    NoAlias,
}

/// Where an address points.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    base: Option<Base>,
    /// That of its base, or of the `cvta` that made it.
    space: Option<StateSpace>,
    is_space_proved: bool,
    stays_in_base: bool,
    has_wide_term: bool,
    is_generic: bool,
    offset: Offset,
    align_bits: u32,
}

impl Pointer {
    /// What it is derived from; `None` if that is unknown, or not always the same.
    ///
    /// The address is that of the base plus [`Pointer::offset`], which may lead out of the base. Ask
    /// [`Pointers::may_overlap`] what it can reach.
    pub fn base(self) -> Option<Base> {
        self.base
    }

    /// Whether it is proved not to lead out of its base.
    pub fn stays_in_base(self) -> bool {
        self.stays_in_base
    }

    /// The space that it points into, if that is proved. A generic address can have one.
    pub fn space(self) -> Option<StateSpace> {
        self.space.filter(|_| self.is_space_proved || !self.is_generic)
    }

    /// The space that it is in if it stays in its base, and a kernel's pointers are global. No result may depend on this.
    pub(crate) fn presumed_space(self) -> Option<StateSpace> {
        self.space
    }

    /// The pointer parameter that it is reached through, as [`Aliasing::NoAlias`] means it.
    pub(crate) fn through_param(self) -> Option<Base> {
        self.base.filter(|base| matches!(base, Base::Param { .. }) && !self.has_wide_term)
    }

    /// Whether it is a generic address, rather than one within its space.
    pub fn is_generic(self) -> bool {
        self.is_generic
    }

    /// Its distance from the base, or from 0 without one.
    pub fn offset(self) -> Offset {
        self.offset
    }

    /// The largest power of two that is proved to divide it.
    pub fn align_bytes(self) -> u32 {
        1 << self.align_bits.min(31)
    }
}

/// What an instruction does at one of its addresses.
#[derive(Copy, Clone, Debug)]
pub struct MemoryAccess {
    node: Node,
    pointer: Pointer,
    address: Option<Value>,
    displacement_bytes: i64,
    pub(crate) operand: AddressOperand,
}

impl MemoryAccess {
    /// The instruction.
    pub fn node(&self) -> Node {
        self.node
    }

    /// Where the first byte is, with the offset in the brackets counted in.
    pub fn pointer(&self) -> Pointer {
        self.pointer
    }

    /// The value or variable in the brackets; `None` for a texture, a tensor or `array[index]`.
    pub fn address(&self) -> Option<Value> {
        self.address
    }

    /// The number that the brackets add to [`MemoryAccess::address`].
    pub fn displacement_bytes(&self) -> i64 {
        self.displacement_bytes
    }

    /// How many bytes a load, a store or an atomic touches; `None` for other instructions.
    pub fn size_bytes(&self) -> Option<u32> {
        self.operand.size_bytes
    }

    /// As [`MemoryAccess::size_bytes`], and also what one lane copies with `cp.async` or addresses in an `ldmatrix`.
    pub fn width_bytes(&self, cx: &Context, body: &FuncBody) -> Option<u32> {
        let node = body.at(self.node);
        match node.semantics(cx)? {
            Semantics::Matrix(op) if op.is_8_by_8() => Some(16),
            Semantics::Copy(_) => Some(body.at(node.operands(cx).get(2)?.value()?).as_bits(cx)? as u32),
            _ => self.size_bytes(),
        }
    }

    /// The index of its address among the instruction's [operands](At::operands).
    pub fn operand_index(&self) -> usize {
        self.operand.index.into()
    }

    /// The space that the instruction names for it; `None` if it is generic. [`Pointer::space`] may know more.
    pub fn named_space(&self) -> Option<StateSpace> {
        self.operand.space
    }

    /// Whether it may read the memory.
    pub fn reads(&self) -> bool {
        self.operand.reads
    }

    /// Whether it may write the memory.
    pub fn writes(&self) -> bool {
        self.operand.writes
    }

    /// Local memory has absolute addresses, which reach every slot.
    pub(crate) fn is_absolute(&self) -> bool {
        let Pointer { space, base, offset, .. } = self.pointer;
        space == Some(StateSpace::Local) && base.is_none() && offset.as_constant().is_some()
    }
}

/// How a function uses one [`Base`].
#[derive(Copy, Clone, Debug)]
pub struct BaseUsage<'a> {
    base: Base,
    def: &'a BaseDef,
    accesses: &'a [MemoryAccess],
}

impl<'a> BaseUsage<'a> {
    /// The base.
    pub fn base(self) -> Base {
        self.base
    }

    /// The accesses that are known to be to it, in the order of the code.
    pub fn accesses(self) -> impl ExactSizeIterator<Item = &'a MemoryAccess> + Clone {
        self.def.accesses.iter().map(|&index| &self.accesses[index as usize])
    }

    /// Whether one of [`BaseUsage::accesses`] writes it.
    pub fn is_written(self) -> bool {
        self.accesses().any(MemoryAccess::writes)
    }

    /// Whether an address in it is stored, passed on or computed with, so that other accesses may reach it too.
    pub fn escapes(self) -> bool {
        self.def.escapes
    }

    /// The first node that lets it escape, unless only the function's results do.
    pub fn escapes_at(self) -> Option<Node> {
        self.def.escapes_at
    }

    /// Whether a number depends on an address in it, as the result of comparing two does.
    pub(crate) fn is_observed(self) -> bool {
        self.def.is_observed
    }
}

#[derive(Clone, Debug)]
struct BaseDef {
    space: StateSpace,
    /// All arrays of dynamic shared memory start at one address.
    is_dynamic_shared: bool,
    /// No value can depend on its address, but those that have it as their base.
    is_hidden: bool,
    escapes: bool,
    escapes_at: Option<Node>,
    is_observed: bool,
    accesses: Vec<u32>,
}

type Bases = IndexMap<Base, BaseDef, FxBuildHasher>;

/// Where the addresses of one function point.
///
/// An address is a number, so adding the right one to it leads into any other variable or space. The analysis relies
/// only on PTX leaving open where variables lie: an offset that cannot depend on the address of its base stays in that
/// base. A constant cannot, nor can any offset from a slot, or from a kernel's shared memory, whose address does not escape.
///
/// ```
/// use ptxt::analysis::{Aliasing, Pointers};
/// use ptxt::isa::StateSpace;
///
/// let cx = std::sync::Arc::new(ptxt::Context::new());
/// let module = ptxt::Module::lower_from_ptx_file(cx.clone(), "examples/kernels/saxpy.ptx")?;
/// let (_, saxpy) = module.funcs().next().unwrap();
/// let pointers = Pointers::of(&cx, saxpy);
///
/// let all = pointers.accesses().iter();
/// let accesses: Vec<_> = all.filter(|it| it.pointer().space() == Some(StateSpace::Global)).collect();
/// let [load_x, _, store_y] = accesses[..] else { unreachable!() };
/// assert!(pointers.may_overlap(load_x, store_y, Aliasing::MayAlias));
/// assert!(!pointers.may_overlap(load_x, store_y, Aliasing::NoAlias));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Pointers {
    facts: EntityMap<Value, Fact>,
    bases: Bases,
    decoded: Decoded,
    accesses: Vec<MemoryAccess>,
    accesses_of: EntityMap<Node, Range<u32>>,
}

impl Pointers {
    /// Analyses a function in either form. One without a body has no pointers.
    pub fn of(cx: &Context, def: &FuncDef) -> Self {
        def.body().map(|body| solve::solve(cx, def, body)).unwrap_or_default()
    }

    /// Puts each access in its [presumed](Pointer::presumed_space) space, for a report that would rather guess.
    pub(super) fn presuming_spaces(mut self) -> Self {
        self.accesses.iter_mut().for_each(|access| access.pointer.is_space_proved = true);
        self
    }

    /// Where a value points; `None` if neither its base nor its space is known.
    pub fn of_value(&self, value: Value) -> Option<Pointer> {
        let fact = self.facts[value];
        matches!(fact.kind, Kind::Address(_)).then(|| fact.pointer(&self.bases))
    }

    /// Every operand that names memory, in the order of the code. Calls and opaque instructions have none.
    pub fn accesses(&self) -> &[MemoryAccess] {
        &self.accesses
    }

    /// The accesses of one instruction, in the order of its operands.
    pub fn accesses_of(&self, node: Node) -> &[MemoryAccess] {
        let Range { start, end } = self.accesses_of[node];
        &self.accesses[start as usize..end as usize]
    }

    /// Each base that the function mentions, in the order in which it first does.
    pub fn usages(&self) -> impl Iterator<Item = BaseUsage<'_>> {
        self.bases.iter().map(|(&base, def)| BaseUsage { base, def, accesses: &self.accesses })
    }

    /// How one base is used; `None` if the function does not mention it.
    pub fn usage(&self, base: Base) -> Option<BaseUsage<'_>> {
        Some(BaseUsage { base, def: self.bases.get(&base)?, accesses: &self.accesses })
    }

    /// Whether any run of one access, by any thread of a launch, can touch a byte that any run of the other touches.
    pub fn may_overlap(&self, a: &MemoryAccess, b: &MemoryAccess, aliasing: Aliasing) -> bool {
        match (a.pointer.base, a.size_bytes(), b.size_bytes()) {
            (Some(_), Some(size), Some(other_size)) if a.pointer.base == b.pointer.base => {
                a.pointer.offset.may_meet(size, b.pointer.offset, other_size)
            }
            // The promise allows parameters that are only read to overlap.
            _ if !a.writes() && !b.writes() => {
                self.may_share_memory(a.pointer, b.pointer, Aliasing::MayAlias)
            }
            _ => self.may_share_memory(a.pointer, b.pointer, aliasing),
        }
    }

    /// As [`Pointers::may_overlap`], for accesses at any offsets from these.
    fn may_share_memory(&self, a: Pointer, b: Pointer, aliasing: Aliasing) -> bool {
        // A device function finds its parameters in local memory when it takes their addresses.
        let memory = |space| if space == StateSpace::Param { StateSpace::Local } else { space };
        if a.space().zip(b.space()).is_some_and(|(a, b)| memory(a) != memory(b)) {
            return false;
        }
        let stay_in_bases = a.stays_in_base && b.stays_in_base;
        match (a.base, b.base) {
            (Some(a), Some(b)) if a == b => true,
            _ if a.through_param().and(b.through_param()).is_some() => aliasing == Aliasing::MayAlias,
            (Some(Base::Slot(_)), _) | (_, Some(Base::Slot(_))) if stay_in_bases => false,
            (Some(a @ Base::Variable(_)), Some(b @ Base::Variable(_))) if stay_in_bases => {
                self.bases[&a].is_dynamic_shared && self.bases[&b].is_dynamic_shared
            }
            _ => !self.is_private(a) && !self.is_private(b),
        }
    }

    /// Whether it points into a slot that nothing but its known accesses can reach.
    pub(crate) fn is_private(&self, pointer: Pointer) -> bool {
        matches!(pointer.base, Some(base @ Base::Slot(_)) if !self.bases[&base].escapes)
    }

    /// The registers that a load or a store moves, unless it is volatile or ordered.
    pub(crate) fn data(&self, node: At<'_, Node>) -> Option<&Data> {
        self.decoded.get(node)?.data.as_ref()
    }
}
