//! Decides where the operands of asynchronous instructions are copied to their registers, if they have to be.
//!
//! A copy normally stands just before its reader. But the registers of a `wgmma` must not be written after its
//! `wgmma.fence`, and no register may be written while an earlier instruction still reads it, or else ptxas serialises
//! the pipeline. So an operand that needs a copy is *pinned*: the fence takes it and gives it back, as a wait does. What
//! the fence gives back is coalesced first, so the copy comes before the fence. It takes one more assignment of registers.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::analysis::{Order, dataflow::Phis};

use crate::flow::{Cfg, Class, Copies, InFlight, Registers};
use crate::ir::{
    At, Editor, EntityMap, FuncBody, FuncDef, Legalizer, Node, Op, Origin, Position, Region, Slot, Step,
    Type, Use, Uses, Value,
};
use crate::isa::{AsyncGroup, BasicOp};
use crate::{Context, Diagnostic, Module, passes, verify};

/// A copy of a verified function in which those operands are pinned. Only lifting can read it.
pub(super) fn pin_operands(
    module: &Module,
    def: &FuncDef,
    body: &FuncBody,
    legalizer: &mut Legalizer,
) -> Result<FuncBody, Diagnostic> {
    let (cx, mut body) = (&*module.cx, body.clone());
    passes::structurize(cx, &mut body);
    let registers = Registers::assign(cx, def, &body, &Cfg::of(cx, &body, Copies::Kept));
    let registers = registers.map_err(|error| verify::in_func(module, def, &body, error))?;
    let mut planner = Planner::new(cx, &body, registers);
    for node in body.nodes() {
        let Op::Inst(inst) = node.op() else { continue };
        if cx[inst].in_flight.is_empty() {
            continue;
        }
        let plan = legalizer.legalize(module, &body, node.handle(), inst);
        let illegal = plan.expect("the function was verified").illegal_inputs;
        for &(slot, group) in &cx[inst].in_flight {
            match slot {
                Slot::Update { input, output } => {
                    planner.accumulator(Use::NodeInput(node.handle(), input), node.outputs()[output]);
                }
                Slot::Input(input) => planner.source(node, input, group, illegal.contains(&input)),
                _ => {}
            }
        }
    }
    planner.bypasses();
    let Planner { accumulators, sources, retyped, .. } = planner;
    body.edit(cx, |e| {
        accumulators.into_values().chain(sources).for_each(|pin| pin.apply(e));
        move_at_definitions(e, retyped);
    });
    Ok(body)
}

struct Pin {
    value: Value,
    /// The node before which it gets to its register: a fence, what has one nested in it, or a reader that needs none.
    node: Node,
    /// The type of that register.
    ty: Type,
    /// The places that then read it from there.
    places: Vec<Use>,
}

impl Pin {
    fn apply(self, e: &mut Editor<'_>) {
        let pinned = if e.at(self.node).inst(e.cx()).is_some() {
            e.push_node_input(self.node, self.value);
            e.push_node_output(self.node, self.ty, None)
        } else {
            copy(e, Position::Before(self.node), self.value, self.ty)
        };
        for place in self.places {
            // An accumulator may have been given a register of its own already.
            if e.read_by(place) == self.value {
                e.set_use(place, pinned);
            }
        }
    }
}

/// Gives each of these operands a bit-size register that is written only when its value is: for a constant, once.
fn move_at_definitions(e: &mut Editor<'_>, places: Vec<Use>) {
    let mut copies = FxHashMap::default();
    for place in places {
        let value = e.read_by(place);
        let position = match e.at(value).origin() {
            Origin::Output(node) => Position::After(node),
            Origin::Input(region) => Position::Start(region),
            Origin::Const(_) | Origin::Undef => Position::Start(e.root()),
        };
        let ty = untyped(e.at(value).ty());
        let moved = *copies.entry(value).or_insert_with(|| copy(e, position, value, ty));
        e.set_use(place, moved);
    }
}

/// What one `mov` makes of `value`; itself if it is a vector, which is then left to be copied like any other.
fn copy(e: &mut Editor<'_>, position: Position, value: Value, ty: Type) -> Value {
    let mov = ty.reg_type().map(|ty| BasicOp::Copy.semantics(ty.untyped().scalar()));
    mov.and_then(|mov| e.builder(position).value(mov, ty, [value]).ok()).unwrap_or(value)
}

fn untyped(ty: Type) -> Type {
    ty.reg_type().map_or(ty, |ty| Type::Reg(ty.untyped()))
}

struct Planner<'a> {
    cx: &'a Context,
    body: &'a FuncBody,
    in_flight: InFlight,
    order: Order,
    phis: Phis<'a>,
    uses: Uses,
    /// The last node that is or holds a fence, of those before a node in its region or in the regions around it.
    fences_before: EntityMap<Node, Option<Node>>,
    fences_at_end: EntityMap<Region, Option<Node>>,
    innermost_loops: EntityMap<Region, Option<Node>>,
    is_followed: EntityMap<Value, bool>,
    is_pinned_source: EntityMap<Value, bool>,
    /// The assignment without pins, which shows the copies that are needed.
    registers: Registers,
    /// By the node, the value and the register that it is copied to.
    accumulators: IndexMap<(Node, Value, Class), Pin, FxBuildHasher>,
    sources: Vec<Pin>,
    retyped: Vec<Use>,
}

impl<'a> Planner<'a> {
    fn new(cx: &'a Context, body: &'a FuncBody, registers: Registers) -> Self {
        let (mut fences_before, mut fences_at_end) = (EntityMap::new(), EntityMap::new());
        let (mut innermost_loops, mut last) = (EntityMap::new(), None);
        for step in body.walk() {
            match step {
                Step::EnterNode(node) => {
                    fences_before[node] = last;
                    if body.at(node).opcode(cx).is_some_and(|opcode| opcode.fences().is_some()) {
                        last = Some(node);
                    }
                }
                Step::EnterRegion(region) if let Some(owner) = body.at(region).parent() => {
                    let outer = owner.parent().and_then(|outer| innermost_loops[outer.handle()]);
                    innermost_loops[region] = owner.as_loop().map(|_| owner.handle()).or(outer);
                    last = fences_before[owner.handle()];
                }
                Step::EnterRegion(_) => {}
                Step::LeaveRegion(region) => fences_at_end[region] = last,
                Step::LeaveNode(node) => {
                    let before = fences_before[node];
                    let has_fence =
                        body.at(node).region_handles().any(|inner| fences_at_end[inner] != before);
                    last = if has_fence { Some(node) } else { before };
                }
            }
        }
        Self {
            cx,
            body,
            in_flight: InFlight::of(cx, body),
            order: Order::of(body),
            phis: Phis::of(body),
            uses: Uses::of(body),
            fences_before,
            fences_at_end,
            innermost_loops,
            is_followed: EntityMap::new(),
            is_pinned_source: EntityMap::new(),
            registers,
            accumulators: IndexMap::default(),
            sources: Vec::new(),
            retyped: Vec::new(),
        }
    }

    fn is_made_before(&self, value: Value, node: Node) -> bool {
        match self.body.at(value).origin() {
            Origin::Output(maker) => self.order.point(maker) < self.order.point(node),
            Origin::Input(region) => self.order.regions[region].start < self.order.point(node),
            Origin::Const(_) | Origin::Undef => true,
        }
    }

    /// Pins what `place` reads, if it has to be copied to `to`. For a phi after the fence, that goes for its operands.
    fn accumulator(&mut self, place: Use, to: Value) {
        let mut waiting = vec![(place, to)];
        while let Some((place, to)) = waiting.pop() {
            let value = self.body.read_by(place);
            let fence = match place {
                Use::NodeInput(node, _) => self.fences_before[node],
                Use::RegionOutput(region, _) => self.fences_at_end[region],
            };
            let Some(node) = fence else {
                continue;
            };
            if !self.is_made_before(value, node) {
                if !std::mem::replace(&mut self.is_followed[value], true) {
                    waiting.extend(self.phis.places(value).into_iter().map(|place| (place, value)));
                }
            } else if let Some(needed) = self.registers.needed_move(self.body, to.into(), value) {
                let pin = Pin { value, node, ty: self.body.at(to).ty(), places: Vec::new() };
                self.accumulators.entry((node, value, needed.to)).or_insert(pin).places.push(place);
            }
        }
    }

    /// Where a `Select` after a fence skips a `wgmma`, the accumulator's first value goes on in the same register.
    fn bypasses(&mut self) {
        let body = self.body;
        let mut is_committed = EntityMap::<Node, bool>::new();
        for node in body.nodes() {
            let Some(fence) = self.fences_before[node.handle()] else { continue };
            if node.opcode(self.cx).is_some_and(|opcode| opcode.commits().is_some()) {
                is_committed[fence] = true;
                node.ancestors().any(|owner| std::mem::replace(&mut is_committed[owner.handle()], true));
            } else if !is_committed[fence] {
                for yielded in node.regions().flat_map(At::yields) {
                    if self.in_flight.contains(yielded.after) {
                        self.accumulator(yielded.place, yielded.after);
                    }
                }
            }
        }
    }

    /// Plans for an input that `reader` goes on reading. It needs no copy, unless the instruction cannot take it as it is,
    /// or the next iteration of a loop would overwrite it before the wait.
    fn source(&mut self, reader: At<'_, Node>, input: usize, group: AsyncGroup, is_illegal: bool) {
        let value = self.body.at(reader.inputs()[input]);
        if self.is_pinned_source[value.handle()] {
            return;
        }
        let fence = self.fences_before[reader.handle()].filter(|_| group == AsyncGroup::Wgmma);
        let node = fence.unwrap_or(reader.handle());
        let region = self.body.at(node).parent().expect("the node is in a region").handle();
        let is_later = |place: &Use| {
            let point = match *place {
                Use::NodeInput(node, _) => self.order.point(node),
                Use::RegionOutput(region, _) => self.order.regions[region].end,
            };
            self.order.nodes[node].end <= point && point <= self.order.regions[region].end
        };
        let later = self.uses.get(value.handle()).iter().copied().filter(is_later);
        let is_moved_to =
            |phi: Value| self.registers.needed_move(self.body, phi.into(), value.handle()).is_some();
        let is_rewritten = self.innermost_loops[region].is_some_and(|it| self.order.is_inside(value, it));
        if is_rewritten
            && self.body.at(node).inst(self.cx).is_some()
            && self.is_made_before(value.handle(), node)
            && !self.in_flight.contains(value.handle())
            // A wait of a later iteration gets it through a phi, which has to keep its register.
 && later.clone().filter_map(|place| self.body.destination(place)).any(is_moved_to)
        {
            let ty = if is_illegal { untyped(value.ty()) } else { value.ty() };
            self.sources.push(Pin { value: value.handle(), node, ty, places: later.collect() });
            self.is_pinned_source[value.handle()] = true;
        } else if is_illegal {
            self.retyped.push(Use::NodeInput(reader.handle(), input));
        }
    }
}
