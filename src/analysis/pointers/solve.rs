//! Finds the facts of all values, optimistically, with a work list.
//!
//! Unoptimised code keeps its pointers in stack slots, so each 64-bit *cell* of a slot is followed like a register
//! that every store to it writes. That holds only if the slot does not escape and no other access overlaps the cell,
//! which is known only afterwards: where it fails, the function is solved again without that cell.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::fact::{Address, Caveats, Conversion, Fact, Kind, is_displaced_copy};
use super::operands::{AddressOperand, Data, Decoded};
use super::{Base, BaseDef, Offset, Pointers, params, usage};
use crate::Context;
use crate::analysis::alignment::align_bits;
use crate::ir::{
    At, ConstKind, EntityMap, FuncBody, FuncDef, Node, Origin, Step, Type, Use, Uses, Value, Var,
};
use crate::isa::StateSpace;

/// After so many tries no cell is followed.
const MOST_ROUNDS: usize = 4;

/// A slot, and the offset of eight bytes in it.
pub(super) type CellKey = (Var, i64);

#[derive(Default)]
pub(super) struct Cell {
    pub fact: Fact,
    readers: FxHashSet<Node>,
}

/// The cells that cannot be followed.
#[derive(Default)]
pub(super) struct Opaque {
    pub slots: FxHashSet<Var>,
    pub cells: FxHashSet<CellKey>,
}

pub(super) struct Solver<'a> {
    pub cx: &'a Context,
    pub def: &'a FuncDef,
    pub body: &'a FuncBody,
    uses: &'a Uses,
    is_pointer_like: &'a EntityMap<Value, bool>,
    opaque: &'a Opaque,
    pub found: Pointers,
    pub cells: FxHashMap<CellKey, Cell>,
    is_visited: EntityMap<Node, bool>,
    /// Values whose facts have changed since some of their uses saw them.
    changed: Vec<Value>,
    stale: Vec<Node>,
}

pub(super) fn solve(cx: &Context, def: &FuncDef, body: &FuncBody) -> Pointers {
    let (mut decoded, mut opaque, mut copies) = (Decoded::default(), Opaque::default(), Vec::new());
    for step in body.walk() {
        if let Step::EnterNode(node) = step {
            let node = body.at(node);
            decoded.add(cx, node);
            let passed = node.call(cx).map_or(&[][..], |_| node.inputs());
            opaque.slots.extend(passed.iter().filter_map(|&value| body.at(value).as_var(cx)));
        }
        copies.extend(body.copies_at(step));
    }
    let is_pointer_like = params::pointer_like(cx, body, &decoded, &copies);
    let uses = Uses::of(body);
    for round in 1.. {
        if round == MOST_ROUNDS {
            opaque.slots.extend(body.vars().map(|(var, _)| var));
        }
        let mut solver = Solver {
            cx,
            def,
            body,
            uses: &uses,
            is_pointer_like: &is_pointer_like,
            opaque: &opaque,
            found: Pointers { facts: EntityMap::with_len(body.values.len()), decoded, ..Pointers::default() },
            cells: FxHashMap::default(),
            is_visited: EntityMap::with_len(body.nodes.len()),
            changed: Vec::new(),
            stale: Vec::new(),
        };
        solver.run();
        let failed = usage::collect(&mut solver);
        if failed.slots.is_empty() && failed.cells.is_empty() {
            return solver.found;
        }
        decoded = solver.found.decoded;
        opaque.slots.extend(failed.slots);
        opaque.cells.extend(failed.cells);
    }
    unreachable!("a round that follows no cell cannot fail")
}

fn width(ty: Type) -> u32 {
    ty.reg_type().map_or(1, |ty| ty.bits())
}

impl Solver<'_> {
    fn run(&mut self) {
        let body = self.body;
        body.at(body.root()).inputs().iter().for_each(|&param| self.found.facts[param] = self.unknown(param));
        for step in body.walk() {
            let read = match step {
                Step::EnterNode(node) => body.at(node).inputs(),
                Step::LeaveRegion(region) => body.at(region).outputs(),
                _ => continue,
            };
            read.iter().for_each(|&value| self.note_constant(value));
            if let Step::EnterNode(node) = step {
                self.visit(body.at(node));
                self.is_visited[node] = true;
            }
            for (to, from) in body.copies_at(step) {
                self.lower(to, self.found.facts[from], true);
            }
        }
        loop {
            if let Some(node) = self.stale.pop() {
                self.visit(body.at(node));
                continue;
            }
            let Some(value) = self.changed.pop() else { return };
            for &place in self.uses.get(value) {
                match (body.destination(place), place) {
                    (Some(to), _) => self.lower(to, self.found.facts[value], true),
                    (None, Use::NodeInput(node, _)) => self.visit(body.at(node)),
                    (None, _) => {}
                }
            }
        }
    }

    fn lower(&mut self, value: Value, fact: Fact, may_be_seen: bool) {
        let old = self.found.facts[value];
        let fact = Fact { offset: fact.offset.wrapped(width(self.body.at(value).ty())), ..fact };
        self.found.facts[value] = old.join(fact, &self.found.bases);
        if may_be_seen && self.found.facts[value] != old {
            self.changed.push(value);
        }
    }

    fn unknown(&self, value: Value) -> Fact {
        Fact::any(if width(self.body.at(value).ty()) >= 64 { Kind::Foreign } else { Kind::Number })
    }

    fn note_constant(&mut self, value: Value) {
        let at = self.body.at(value);
        if !matches!(at.origin(), Origin::Const(_)) || self.found.facts[value].kind != Kind::Nothing {
            return;
        }
        self.found.facts[value] = match at.as_const(self.cx) {
            Some(&ConstKind::Int(number)) => Fact::number(Offset::exactly(number).wrapped(width(at.ty()))),
            Some(&ConstKind::Var(var)) => self.variable(var),
            _ => Fact::any(Kind::Number),
        };
    }

    fn variable(&mut self, var: Var) -> Fact {
        let facts = self.cx.var_facts(var);
        let base = match facts.space {
            _ if facts.element.data().is_none() => return Fact::any(Kind::Foreign),
            StateSpace::Reg | StateSpace::Tex => return Fact::any(Kind::Foreign),
            StateSpace::Local | StateSpace::Param if self.body.vars.contains_key(&var) => Base::Slot(var),
            _ => Base::Variable(var),
        };
        let is_dynamic_shared = facts.space == StateSpace::Shared && facts.is_import;
        self.start_of(base, facts.space, align_bits(self.cx, var), is_dynamic_shared)
    }

    fn start_of(&mut self, base: Base, space: StateSpace, align_bits: u32, is_dynamic_shared: bool) -> Fact {
        let entry = self.found.bases.entry(base);
        let index = entry.index() as u32;
        entry.or_insert_with(|| BaseDef {
            space,
            align_bits,
            is_dynamic_shared,
            is_hidden: false,
            escapes: false,
            escapes_at: None,
            is_observed: false,
            accesses: Vec::new(),
        });
        let is_generic = matches!(base, Base::Param { .. }) && space == StateSpace::Global;
        Fact {
            offset: Offset::exactly(0),
            ..Fact::any(Kind::Address(Address { base: Some(index), space, is_generic }))
        }
    }

    fn visit(&mut self, node: At<'_, Node>) {
        if node.inst(self.cx).is_none() {
            return;
        }
        let may_be_seen = self.is_visited[node.handle()] || !self.body.is_structured();
        if let Some(operands) = self.found.decoded.get(node)
            && let (Some(data), [operand]) = (&operands.data, &operands.addresses[..])
        {
            return self.visit_access(node, data.clone(), *operand, may_be_seen);
        }
        let inputs: SmallVec<[Fact; 4]> =
            node.inputs().iter().map(|&input| self.found.facts[input]).collect();
        let displaced = || inputs[1..].iter().fold(inputs[0], |sum, &offset| sum.plus(offset));
        let known = if let Some(expr) = node.expr(self.cx) {
            Some(Fact::of_expr(&expr, &inputs, &self.found.bases))
        } else if node.opcode(self.cx).is_some_and(|opcode| opcode.is_pointer()) {
            Some(displaced())
        } else if let Some(conversion) = Conversion::of(self.cx, node) {
            Some(displaced().converted(conversion))
        } else if node.opcode(self.cx).is_some_and(|opcode| opcode.name() == "mov" && !opcode.is_opaque()) {
            is_displaced_copy(self.cx, node).then(displaced)
        } else {
            None
        };
        let passed = if self.found.decoded.get(node).is_some() { &[][..] } else { &inputs };
        for &output in node.outputs() {
            let fact =
                known.unwrap_or_else(|| Fact::computed(passed.iter().copied(), self.unknown(output).kind));
            self.lower(output, fact, may_be_seen);
        }
    }

    /// Where an operand in brackets points. It has a base only if that is in the space that the instruction names.
    pub fn target(&self, node: At<'_, Node>, operand: AddressOperand) -> Fact {
        let Some(address) = operand.input.map(|input| node.inputs()[input]) else {
            return Fact::any(Kind::Mixed);
        };
        let mut fact = self.found.facts[address];
        if operand.is_indexed {
            fact = fact.plus(Fact::any(Kind::Number));
        } else if let Some(offset) = operand.offset {
            let bytes = self.body.at(node.inputs()[offset]).as_literal(self.cx);
            // One literal cannot be the distance to another space, which PTX leaves open.
            let displaced = fact.plus(Fact::number(bytes.map_or(Offset::ANY, Offset::exactly)));
            fact = if bytes.is_some() { Fact { caveats: fact.caveats, ..displaced } } else { displaced };
        }
        let Kind::Address(found) = fact.kind else { return fact };
        let is_named = self.body.at(address).as_var(self.cx).is_some();
        let fits = match operand.space {
            Some(space) => found.is_in(space, false),
            None => is_named || found.is_in(found.space, true),
        };
        // The hardware drops all but 32 bits of an address within a window, so offsets that differ above those meet.
        // A narrower register wraps sooner, but the number that the brackets add to it does not.
        let bits = width(self.body.at(address).ty());
        if bits < 32 && !is_named {
            fact.offset = fact.offset.within(bits);
        } else if (found.space != StateSpace::Global || bits == 32) && fact.offset.wrapped(32) != fact.offset
        {
            fact.offset = fact.offset.within(32);
        }
        if fits { fact } else { Fact::any(Kind::Mixed) }
    }

    /// The cell that one lane of a load or a store is, if it is followed.
    pub fn cell(&self, target: Fact, data: &Data, (distance, value): (i64, Value)) -> Option<CellKey> {
        let (&Base::Slot(slot), _) = self.found.bases.get_index(target.base()? as usize)? else {
            return None;
        };
        let key = (slot, target.offset.as_constant()?.wrapping_add(distance));
        let is_whole = data.lane_bytes() == 8 && width(self.body.at(value).ty()) == 64;
        (is_whole && !self.opaque.slots.contains(&slot) && !self.opaque.cells.contains(&key)).then_some(key)
    }

    fn visit_access(&mut self, node: At<'_, Node>, data: Data, operand: AddressOperand, may_be_seen: bool) {
        let target = self.target(node, operand);
        for lane @ (distance, value) in data.values(node) {
            let cell = self.cell(target, &data, lane).map(|key| self.cells.entry(key).or_default());
            let fact = match cell {
                Some(cell) if operand.writes => {
                    let joined = cell.fact.join(self.found.facts[value], &self.found.bases);
                    if std::mem::replace(&mut cell.fact, joined) != joined {
                        self.stale.extend(&cell.readers);
                    }
                    continue;
                }
                None if operand.writes => continue,
                Some(cell) => {
                    cell.readers.insert(node.handle());
                    cell.fact
                }
                None if data.lane_bytes() == 8 => {
                    self.kernel_argument(target, distance, value).unwrap_or(Fact::any(Kind::Foreign))
                }
                None if data.lane_bytes() < 8 => Fact::any(Kind::Number),
                None => Fact::any(Kind::Foreign),
            };
            self.lower(value, fact, may_be_seen);
        }
    }

    /// What eight bytes of a kernel's parameter are; `None` if `target` is elsewhere.
    fn kernel_argument(&mut self, target: Fact, distance: i64, loaded: Value) -> Option<Fact> {
        let (&Base::Variable(param), _) = self.found.bases.get_index(target.base()? as usize)? else {
            return None;
        };
        let def = self.def.header_var(param).filter(|_| self.cx.var_facts(param).is_kernel_param)?;
        let at_byte = u32::try_from(target.offset.as_constant()?.checked_add(distance)?).ok()?;
        let declared = def.ty().pointer;
        if declared.is_none() && !self.is_pointer_like[loaded] {
            return Some(Fact::wide_number());
        }
        let declared = Some(declared.unwrap_or_default()).filter(|declared| declared.opaque.is_none())?;
        let align_bits = declared.align_bytes.map_or(0, |bytes| bytes.trailing_zeros().min(31));
        let space = declared.space.unwrap_or(StateSpace::Global);
        let caveats = if declared.space.is_some() { Caveats::empty() } else { Caveats::PRESUMED };
        Some(Fact { caveats, ..self.start_of(Base::Param { param, at_byte }, space, align_bits, false) })
    }
}
