//! Infers what a kernel takes the bytes that it reads for: a pointer, a float, an index, or just data.
//!
//! Each use of a value demands a role of it, and demands flow backward through a graph of values and words of memory,
//! byte by byte, since structs are copied in chunks that ignore their fields. Registers, calls and named slots give
//! their edges at once. Those through computed addresses are learnt from runs, which takes no alias analysis. It is all
//! a guess: a wrong one costs a launch that faults, and never a wrong verdict.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::kernel::{Instruction, Kernel};
use crate::interpret::{Allocation, LaneAccess};
use crate::ir::{Func, FuncBody, Slot, Value, Var};
use crate::isa::{Access, AccessKind, BasicOp, Encoding, ScalarType, Semantics, Shape, StateSpace, WarpKind};
use crate::launch::DataType;

/// What starts at a byte. Where uses disagree, the last of these wins.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    #[default]
    Data,
    /// A byte of an integer, after its first.
    Upper,
    /// An integer that is compared.
    Number,
    /// An integer that goes into an address.
    Index,
    F16,
    Bf16,
    F32,
    F64,
    Pointer,
}

impl Role {
    pub fn float_type(self) -> Option<DataType> {
        match self {
            Self::F16 => Some(DataType::F16),
            Self::Bf16 => Some(DataType::Bf16),
            Self::F32 => Some(DataType::F32),
            Self::F64 => Some(DataType::F64),
            _ => None,
        }
    }
}

/// At most 8 bytes.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
pub(super) enum Vertex {
    Value(Func, Value),
    /// A word of what the instruction with this number loads or stores.
    Moved(usize, u64),
    /// A word of the stack, of shared memory or of a parameter. Words far apart may share one.
    Memory(Allocation, u64),
    /// All that the instruction with this number reads.
    Operands(usize),
}

/// How a vertex goes into another.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
enum Edge {
    /// So many bytes are copied, from and to these offsets.
    Copy { from: usize, to: usize, count: usize },
    /// It is added to this other vertex, and is the likelier base of the two if it stands first.
    Addend { other: usize, is_first: bool },
    /// Any other arithmetic on so many bytes.
    Operand(usize),
}

const WHOLE: Edge = Edge::Copy { from: 0, to: 0, count: 8 };

/// How surely a value is an address, going by where it comes from.
#[derive(Copy, Clone, Default, PartialEq, PartialOrd)]
enum Pedigree {
    #[default]
    Computed,
    Loaded,
    Address,
}

#[derive(Clone, Default)]
struct Facts {
    roles: [Role; 8],
    /// Those that its own uses demand.
    demanded: [Role; 8],
    pedigree: Pedigree,
    sources: Vec<(usize, Edge)>,
    users: Vec<(usize, Edge)>,
}

#[derive(Default)]
pub(super) struct Roles {
    vertices: IndexSet<Vertex, FxBuildHasher>,
    facts: Vec<Facts>,
    transfers: FxHashSet<(usize, Allocation, u64, bool)>,
    reloads: FxHashSet<(usize, usize)>,
    has_new_edges: bool,
}

impl Roles {
    pub fn of(kernel: &Kernel<'_>) -> Self {
        let mut roles = Self::default();
        for &(func, _, body) in &kernel.funcs {
            for (to, from) in body.walk().flat_map(|step| body.copies_at(step)) {
                roles.connect(Vertex::Value(func, from), Vertex::Value(func, to), WHOLE);
            }
        }
        for (number, &instruction) in kernel.instructions.iter().enumerate() {
            roles.add_operands(kernel, number, instruction);
            match instruction.node.call(kernel.cx) {
                Some(_) => roles.add_call(kernel, instruction),
                None => roles.add_results(kernel, number, instruction),
            }
        }
        roles.solve();
        roles
    }

    pub fn id(&mut self, vertex: Vertex) -> usize {
        let (id, _) = self.vertices.insert_full(vertex);
        self.facts.resize_with(self.vertices.len(), Facts::default);
        id
    }

    pub fn get(&self, id: usize) -> [Role; 8] {
        self.facts[id].roles
    }

    /// The vertices that the operands of an instruction depend on, the nearest first.
    pub fn slice(&mut self, instruction: usize) -> IndexSet<usize, FxBuildHasher> {
        let (mut slice, mut next) = (IndexSet::from_iter([self.id(Vertex::Operands(instruction))]), 0);
        while let Some(&id) = slice.get_index(next) {
            slice.extend(self.facts[id].sources.iter().map(|&(source, _)| source));
            next += 1;
        }
        slice
    }

    fn connect(&mut self, from: Vertex, to: Vertex, edge: Edge) {
        let (from, to) = (self.id(from), self.id(to));
        self.facts[to].sources.push((from, edge));
        self.facts[from].users.push((to, edge));
        self.has_new_edges = true;
    }

    fn demand(&mut self, vertex: Vertex, role: Role, size_bytes: usize) {
        let id = self.id(vertex);
        join(&mut self.facts[id].demanded, spread(role, size_bytes));
    }

    /// Learns where an instruction has accessed the stack, shared memory or a parameter.
    pub fn add_access(&mut self, number: usize, access: &LaneAccess) {
        let LaneAccess { allocation, offset_bytes, size_bytes, kind, space, .. } = *access;
        // That keeps the graph small, and only mixes up the elements of arrays.
        let period = match space {
            StateSpace::Shared => 128,
            StateSpace::Local => 1024,
            _ => u64::MAX,
        };
        self.add_transfer(number, allocation, offset_bytes % period, size_bytes, kind != Access::Write);
    }

    fn add_transfer(
        &mut self,
        number: usize,
        allocation: Allocation,
        offset: u64,
        size_bytes: u64,
        is_load: bool,
    ) {
        if !self.transfers.insert((number, allocation, offset, is_load)) {
            return;
        }
        for word in 0..size_bytes.div_ceil(8) {
            let (moved, memory) =
                (Vertex::Moved(number, word), Vertex::Memory(allocation, offset / 8 + word));
            let (at, count) = (offset as usize % 8, size_bytes.min(8) as usize);
            match is_load {
                true => self.connect(memory, moved, Edge::Copy { from: at, to: 0, count }),
                false => self.connect(moved, memory, Edge::Copy { from: 0, to: at, count }),
            }
        }
    }

    /// Learns that one load reads again what another has made up.
    pub fn add_reload(&mut self, first: usize, second: usize) {
        if self.reloads.insert((first, second)) {
            self.connect(Vertex::Moved(first, 0), Vertex::Moved(second, 0), WHOLE);
        }
    }

    /// What an instruction demands of its operands.
    fn add_operands(
        &mut self,
        kernel: &Kernel<'_>,
        number: usize,
        Instruction { func, body, node }: Instruction<'_>,
    ) {
        let (Some(def), Some(opcode)) = (node.inst(kernel.cx), node.opcode(kernel.cx)) else { return };
        let semantics = opcode.semantics();
        let mut spaces = opcode.address_spaces().map(|space| space.state_space());
        for operand in def.operands().iter().filter(|operand| matches!(operand, Shape::Address(_))) {
            let is_global = matches!(spaces.next(), None | Some(StateSpace::Global));
            for base in values_in(operand, node.inputs(), node.outputs()).into_iter().take(1).flatten() {
                self.demand(
                    Vertex::Value(func, base),
                    if is_global { Role::Pointer } else { Role::Index },
                    width(body, base),
                );
            }
        }
        let narrow = opcode.types().find_map(|ty| match ty.encoding {
            Encoding::F16 => Some(Role::F16),
            Encoding::Bf16 => Some(Role::Bf16),
            _ => None,
        });
        let computes = matches!(
            semantics,
            Semantics::Float(_) | Semantics::Compare(_) | Semantics::Convert(_) | Semantics::Matrix(_)
        );
        for (&input, ty) in node.inputs().iter().zip(&def.input_types) {
            let (vertex, size_bytes) = (Vertex::Value(func, input), width(body, input));
            self.connect(vertex, Vertex::Operands(number), Edge::Operand(size_bytes));
            let role = match (ty, semantics) {
                (_, Semantics::Address(op)) if op.space.state_space() == StateSpace::Global => Role::Pointer,
                _ if !computes => continue,
                (ScalarType::F32, _) => Role::F32,
                (ScalarType::F64, _) => Role::F64,
                _ if let Some(role) = narrow.filter(|_| ty.is_bits() || ty.is_float()) => role,
                (_, Semantics::Compare(_)) => Role::Number,
                _ => continue,
            };
            self.demand(vertex, role, size_bytes);
        }
    }

    /// The edges from the operands of an instruction to its results.
    fn add_results(
        &mut self,
        kernel: &Kernel<'_>,
        number: usize,
        Instruction { func, body, node }: Instruction<'_>,
    ) {
        let (cx, vertex) = (kernel.cx, |value| Vertex::Value(func, value));
        let (Some(def), Some(opcode)) = (node.inst(cx), node.opcode(cx)) else { return };
        let values = |index: usize| {
            def.operands().get(index).map_or(Vec::new(), |it| values_in(it, node.inputs(), node.outputs()))
        };
        match opcode.semantics() {
            Semantics::Access(op) => {
                let (is_store, size) = (op.kind == AccessKind::Store, op.ty.bits() as usize / 8);
                for (at, value) in
                    (0..).step_by(size).zip(values(is_store.into())).filter(|_| op.kind != AccessKind::Reduce)
                {
                    let (Some(value), moved, count) =
                        (value, Vertex::Moved(number, at as u64 / 8), size.min(8))
                    else {
                        continue;
                    };
                    match is_store {
                        true => self.connect(vertex(value), moved, Edge::Copy { from: 0, to: at % 8, count }),
                        false => {
                            self.connect(moved, vertex(value), Edge::Copy { from: at % 8, to: 0, count })
                        }
                    }
                }
                if let Some((base, offset)) =
                    node.address(cx).filter(|_| opcode.state_space() == Some(StateSpace::Param))
                    && let (Some(var), Ok(offset)) = (body.at(base).as_var(cx), offset.try_into())
                {
                    self.add_transfer(
                        number,
                        Allocation::Var(var),
                        offset,
                        op.size_bytes().into(),
                        !is_store,
                    );
                }
                return;
            }
            Semantics::Move(op) => {
                let (to, from) = (values(0), values(1));
                let (pieces, is_packing) = (to.len().max(from.len()), from.len() > to.len());
                let count = (op.ty.bits() as usize * usize::from(op.lanes) / 8 / pieces.max(1)).clamp(1, 8);
                for piece in 0..pieces {
                    let (Some(&Some(source)), Some(&Some(result))) =
                        (from.get(piece).or(from.first()), to.get(piece).or(to.first()))
                    else {
                        continue;
                    };
                    let at = if to.len() == from.len() { 0 } else { piece * count };
                    let (from, to) = if is_packing { (0, at) } else { (at, 0) };
                    self.connect(vertex(source), vertex(result), Edge::Copy { from, to, count });
                }
            }
            _ => {}
        }
        let (inputs, Some(&result)) = (node.inputs(), node.outputs().first()) else { return };
        if matches!(opcode.semantics(), Semantics::Address(_))
            || inputs.iter().any(|&it| body.at(it).as_var(cx).is_some())
        {
            let id = self.id(vertex(result));
            self.facts[id].pedigree = Pedigree::Address;
        }
        let constant = |index: usize| inputs.get(index).and_then(|&it| body.at(it).as_bits(cx));
        for (index, &input) in inputs.iter().enumerate() {
            let edge = match (opcode.basic_op().map(|(op, ty)| (op, ty.bits())), opcode.semantics(), index) {
                (_, Semantics::Move(_), _) => continue,
                (Some((BasicOp::Add, 64)), _, 0 | 1) if inputs.len() == 2 => {
                    Edge::Addend { other: self.id(vertex(inputs[1 - index])), is_first: index == 0 }
                }
                (Some((BasicOp::Sub, 64)), _, 0)
                | (Some((BasicOp::Mad, 64) | (BasicOp::MadWide, 32)), _, 2) => WHOLE,
                // A pointer is aligned with a mask, or put together from its halves.
                (Some((BasicOp::And, 64)), _, 0) if constant(1).is_some_and(|k| k.count_ones() > 48) => WHOLE,
                (Some((BasicOp::Or, 64)), _, 0 | 1) => WHOLE,
                (Some((BasicOp::Shl, 64)), _, 0) if constant(1) == Some(32) => {
                    Edge::Copy { from: 0, to: 4, count: 4 }
                }
                (Some((BasicOp::Choose, _)), _, 0 | 1) => WHOLE,
                (Some((BasicOp::Shr, 64)), _, 0) if constant(1) == Some(32) => {
                    Edge::Copy { from: 4, to: 0, count: 4 }
                }
                (Some((BasicOp::Convert(to), bits)), _, 0) => {
                    Edge::Copy { from: 0, to: 0, count: bits.min(to.bits()) as usize / 8 }
                }
                (_, Semantics::Warp(op), 0) if op.kind == WarpKind::Shuffle => WHOLE,
                (_, Semantics::Address(_), 0) => WHOLE,
                _ => Edge::Operand(width(body, input)),
            };
            node.outputs().iter().for_each(|&output| self.connect(vertex(input), vertex(output), edge));
        }
    }

    fn add_call(&mut self, kernel: &Kernel<'_>, Instruction { func, body, node }: Instruction<'_>) {
        let (cx, Some(call)) = (kernel.cx, node.call(kernel.cx)) else { return };
        let slot = |value: Value| body.at(value).as_var(cx);
        let words =
            |var: Var, range: Range<u64>| range.map(move |word| Vertex::Memory(Allocation::Var(var), word));
        for &(callee, def, inside) in &kernel.funcs {
            if call
                .direct_callee()
                .map_or(def.is_kernel() || def.params().len() != call.args().count(), |it| it != callee)
            {
                continue;
            }
            let mut registers = inside.at(inside.root()).inputs().iter();
            let params = call.args().map(Some).zip(def.params()).map(|pair| (pair, true));
            for ((actual, (formal, formal_def)), is_param) in
                params.chain(call.results().zip(def.results()).map(|pair| (pair, false)))
            {
                let range = 0..formal_def.size_bytes().unwrap_or(0).div_ceil(8).min(1024);
                match (actual, actual.and_then(slot)) {
                    (_, Some(slot)) => {
                        words(slot, range.clone()).zip(words(formal, range)).for_each(|(slot, formal)| {
                            if is_param {
                                self.connect(slot, formal, WHOLE)
                            } else {
                                self.connect(formal, slot, WHOLE)
                            }
                        })
                    }
                    (Some(value), None) if is_param => {
                        let register = formal_def.ty().as_register().and_then(|_| registers.next());
                        let to = register.map_or(Vertex::Memory(Allocation::Var(formal), 0), |&it| {
                            Vertex::Value(callee, it)
                        });
                        self.connect(Vertex::Value(func, value), to, WHOLE);
                    }
                    _ => {}
                }
            }
        }
    }

    /// Brings the roles up to date with the edges, and says whether that changed any.
    pub fn solve(&mut self) -> bool {
        if !std::mem::take(&mut self.has_new_edges) {
            return false;
        }
        for (vertex, facts) in self.vertices.iter().zip(&mut self.facts) {
            if !matches!(vertex, Vertex::Value(..)) && facts.sources.is_empty() {
                facts.pedigree = Pedigree::Loaded;
            } else if facts.pedigree == Pedigree::Loaded {
                facts.pedigree = Pedigree::Computed;
            }
        }
        let mut waiting: Vec<_> = (0..self.facts.len()).rev().collect();
        while let Some(id) = waiting.pop() {
            for index in 0..self.facts[id].users.len() {
                let (pedigree, (user, edge)) = (self.facts[id].pedigree, self.facts[id].users[index]);
                if matches!(edge, WHOLE | Edge::Addend { .. }) && self.facts[user].pedigree < pedigree {
                    self.facts[user].pedigree = pedigree;
                    waiting.push(user);
                }
            }
        }
        let old: Vec<_> =
            self.facts.iter_mut().map(|facts| std::mem::replace(&mut facts.roles, facts.demanded)).collect();
        waiting.extend(0..self.facts.len());
        while let Some(id) = waiting.pop() {
            for index in 0..self.facts[id].sources.len() {
                let (source, edge) = self.facts[id].sources[index];
                let demanded = self.demanded_through(edge, source, self.facts[id].roles);
                waiting.extend(join(&mut self.facts[source].roles, demanded).then_some(source));
            }
        }
        let is_input = |facts: &Facts| facts.sources.is_empty();
        self.facts.iter().zip(old).any(|(facts, old)| is_input(facts) && facts.roles != old)
    }

    /// What `source` has to be, for the vertex that it goes into to have `roles`.
    fn demanded_through(&self, edge: Edge, source: usize, roles: [Role; 8]) -> [Role; 8] {
        let as_integer = |size_bytes| match roles[0] {
            Role::Index | Role::Pointer => spread(Role::Index, size_bytes),
            Role::Number => spread(Role::Number, size_bytes),
            _ => [Role::Data; 8],
        };
        match edge {
            Edge::Copy { from, to, count } => std::array::from_fn(|byte| {
                let within = byte.checked_sub(from).filter(|&within| within < count);
                within.and_then(|within| roles.get(to + within).copied()).unwrap_or_default()
            }),
            Edge::Addend { other, is_first } => {
                let [own, others] = [source, other].map(|id| self.facts[id].pedigree);
                let is_base = own > others || own == others && is_first;
                if roles[0] == Role::Pointer && is_base { roles } else { as_integer(8) }
            }
            Edge::Operand(size_bytes) => as_integer(size_bytes),
        }
    }
}

/// The roles of the bytes of a value that is all of one role.
fn spread(role: Role, size_bytes: usize) -> [Role; 8] {
    std::array::from_fn(|byte| match role {
        _ if byte >= size_bytes => Role::Data,
        Role::F16 | Role::Bf16 if byte % 2 == 0 => role,
        _ if byte == 0 => role,
        Role::Number | Role::Index => Role::Upper,
        _ => Role::Data,
    })
}

/// Says whether that changed `roles`.
fn join(roles: &mut [Role; 8], more: [Role; 8]) -> bool {
    let joined = std::array::from_fn(|byte| roles[byte].max(more[byte]));
    std::mem::replace(roles, joined) != joined
}

fn width(body: &FuncBody, value: Value) -> usize {
    body.at(value).ty().reg_type().map_or(0, |ty| ty.bits() as usize / 8)
}

/// The value of each leaf of an operand, if it has one.
pub(super) fn values_in(operand: &Shape<Slot>, inputs: &[Value], outputs: &[Value]) -> Vec<Option<Value>> {
    let mut values = Vec::new();
    operand.for_each_leaf(&mut |slot, _| {
        values.push(match *slot {
            Slot::Input(index) => Some(inputs[index]),
            Slot::Output(output) | Slot::Update { output, .. } => Some(outputs[output]),
            _ => None,
        });
    });
    values
}
