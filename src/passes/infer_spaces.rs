//! Gives generic loads, stores and atomics the state space that their address is known to be in.
//!
//! The arithmetic that leads to such an address is repeated within the space, starting from what `cvta` was given.
//! The generic values stay for their other uses, because converting back is not exact outside the space's window.

use rustc_hash::FxHashMap;

use super::memory::with_pointers;
use crate::Context;
use crate::analysis::{Conversion, Pointers};
use crate::context::Sealed;
use crate::groups::Groups;
use crate::ir::{
    At, Changed, EntityMap, FuncBody, FuncDef, Node, Op, Operand, Origin, Position, Step, Sweep, Type, Use,
    Value,
};
use crate::isa::{OpcodeDef, StateSpace};

/// Makes the generic accesses of a function specific, and drops conversions to generic and back.
pub fn infer_spaces(cx: &Context, def: &mut FuncDef) -> Changed {
    let is_generic = |opcode: &OpcodeDef| match opcode.name() {
        "ld" | "st" | "atom" | "red" | "ldu" => opcode.state_space().is_none(),
        name => name == "cvta" && !opcode.has_modifier(".to"),
    };
    let has_work = |body: &FuncBody| body.nodes().filter_map(|node| node.opcode(cx)).any(is_generic);
    with_pointers(cx, def, has_work, |body, pointers| infer(cx, body, pointers))
}

fn infer(cx: &Context, body: &mut FuncBody, pointers: &Pointers) -> Changed {
    let (accesses, round_trips) = (generic_accesses(cx, body, pointers), round_trips(cx, body, pointers));
    let accesses: Vec<_> = accesses
        .into_iter()
        .filter(|(node, _, spelling)| body.set_opcode(cx, *node, spelling).is_ok())
        .collect();
    if accesses.is_empty() && round_trips.is_empty() {
        return Changed::No;
    }

    let addresses = accesses.iter().map(|&(node, input, _)| body.at(node).inputs()[input]);
    let wanted = addresses.chain(round_trips.iter().map(|&node| body.at(node).inputs()[0])).collect();
    let specific = make_specific(cx, body, pointers, wanted);
    let specific = |value: Value| specific.get(&value).copied().unwrap_or(value);
    for (node, input, _) in accesses {
        body.set_use(Use::NodeInput(node, input), specific(body.at(node).inputs()[input]));
    }
    let mut sweep = Sweep::over(body);
    for node in round_trips {
        sweep.replace_node(body, node, &[specific(body.at(node).inputs()[0])]);
    }
    sweep.apply(cx, body) | Changed::Yes
}

/// The space of a generic address, if instructions can name it.
fn generic_space(pointers: &Pointers, value: Value) -> Option<StateSpace> {
    let pointer = pointers.pointer(value).filter(|pointer| pointer.is_generic())?;
    pointer.space().filter(|&space| space != StateSpace::Param)
}

/// Each with the input that is its address, and its spelling within the space.
fn generic_accesses(cx: &Context, body: &FuncBody, pointers: &Pointers) -> Vec<(Node, usize, String)> {
    let generic = pointers
        .accesses()
        .iter()
        .filter(|access| access.pointer().is_generic() && access.size_bytes().is_some());
    let respelt = generic.filter_map(|access| {
        let node = body.at(access.node());
        let (space, opcode) = (access.pointer().space()?, node.opcode(cx)?);
        let is_allowed = match space {
            StateSpace::Global | StateSpace::Shared => true,
            StateSpace::Local | StateSpace::Const => pointers.data(node).is_some(),
            _ => false,
        };
        let (name, modifiers) = opcode.spelling().split_at(opcode.name().len());
        // After `.volatile` or `.relaxed.gpu`, where compilers write it.
        let is_order = |word: &str| {
            matches!(
                word,
                "" | "weak"
                    | "volatile"
                    | "mmio"
                    | "relaxed"
                    | "acquire"
                    | "release"
                    | "acq_rel"
                    | "cta"
                    | "cluster"
                    | "gpu"
                    | "sys"
            )
        };
        let order_len =
            modifiers.split('.').take_while(|word| is_order(word)).map(|word| word.len() + 1).sum::<usize>()
                - 1;
        let (order, rest) = modifiers.split_at(order_len);
        is_allowed.then_some((access.node(), access.operand.input?, format!("{name}{order}{space}{rest}")))
    });
    respelt.collect()
}

/// Each `cvta.to` of an address that `cvta` made generic.
fn round_trips(cx: &Context, body: &FuncBody, pointers: &Pointers) -> Vec<Node> {
    let mut was_converted = EntityMap::<Value, bool>::new();
    let mut found = Vec::new();
    for step in body.walk() {
        for (to, from) in body.copies_at(step) {
            was_converted[to] |= was_converted[from];
        }
        let Step::EnterNode(node) = step else { continue };
        let node = body.at(node);
        match Conversion::of(cx, node) {
            Some(conversion) if conversion.makes_generic => was_converted[node.outputs()[0]] = true,
            Some(conversion) => {
                let address = node.inputs()[0];
                if was_converted[address] && generic_space(pointers, address) == Some(conversion.space) {
                    found.push(node.handle());
                }
            }
            None if node.expr(cx).is_some() => {
                was_converted[node.outputs()[0]] = node.inputs().iter().any(|&input| was_converted[input]);
            }
            None => {}
        }
    }
    found
}

/// Makes the counterpart within its space of each generic address in `wanted`, and of those that it is made from.
fn make_specific(
    cx: &Context,
    body: &mut FuncBody,
    pointers: &Pointers,
    mut wanted: Vec<Value>,
) -> FxHashMap<Value, Value> {
    let copies: Vec<_> =
        body.walk().flat_map(|step| body.copies_at(step)).map(|(to, from)| (to.index(), from)).collect();
    let sources = Groups::new(body.values.len(), copies.iter().copied());
    let mut is_wanted = EntityMap::<Value, bool>::new();
    while let Some(value) = wanted.pop() {
        if generic_space(pointers, value).is_some() && !std::mem::replace(&mut is_wanted[value], true) {
            wanted.extend(&sources[value.index()]);
            if let Origin::Output(node) = body.at(value).origin()
                && body.at(node).expr(cx).is_some()
            {
                wanted.extend(body.at(node).inputs());
            }
        }
    }

    let mut maker = Maker { cx, body, pointers, is_wanted, made: FxHashMap::default() };
    // For each loop that the walk is in, the places of its inputs that are repeated, and of their repeats.
    let mut carried = Vec::new();
    for step in maker.body.walk().collect::<Vec<_>>() {
        match step {
            Step::EnterNode(node) => match maker.body.at(node).op() {
                Op::Loop(_) => carried.push(maker.enter_loop(node)),
                Op::Inst(_) => maker.instruction(node),
                _ => {}
            },
            Step::LeaveNode(node) => {
                if let Op::Loop(_) = maker.body.at(node).op() {
                    maker.leave_loop(node, &carried.pop().expect("the walk entered this loop"));
                }
                maker.outputs(node);
            }
            _ => {}
        }
    }
    maker.made
}

struct Maker<'a> {
    cx: &'a Context,
    body: &'a mut FuncBody,
    pointers: &'a Pointers,
    is_wanted: EntityMap<Value, bool>,
    made: FxHashMap<Value, Value>,
}

impl Maker<'_> {
    /// Numbers and undefined values stand for themselves.
    fn specific(&self, value: Value) -> Value {
        self.made.get(&value).copied().unwrap_or(value)
    }

    fn wanted(&self, values: &[Value]) -> Vec<(usize, Value)> {
        values.iter().copied().enumerate().filter(|&(_, value)| self.is_wanted[value]).collect()
    }

    fn instruction(&mut self, node: Node) {
        for (_, generic) in self.wanted(self.body.at(node).outputs()) {
            let at: At<'_, Node> = self.body.at(node);
            let space = generic_space(self.pointers, generic).expect("only such values are wanted");
            let is_conversion = Conversion::of(self.cx, at).is_some();
            let (opcode, sources): (String, Vec<Operand>) = match *at.inputs() {
                [address] if is_conversion => ("mov.u64".into(), vec![address.into()]),
                [address, offset]
                    if is_conversion && let Some(bytes) = self.body.at(offset).as_int(self.cx) =>
                {
                    ("mov.u64".into(), vec![Operand::from(address).plus(bytes)])
                }
                ref inputs if let (Some(_), Some(opcode)) = (at.expr(self.cx), at.opcode(self.cx)) => (
                    opcode.spelling().into(),
                    inputs.iter().map(|&input| self.specific(input).into()).collect(),
                ),
                _ => (format!("cvta.to{space}.u64"), vec![generic.into()]),
            };
            let made = self.body.builder(self.cx, Position::After(node)).value(&opcode, Type::B64, sources);
            self.made.insert(generic, made.expect("an address has 64 bits in every space"));
        }
    }

    fn enter_loop(&mut self, node: Node) -> Vec<(usize, Use)> {
        let inputs = self.wanted(self.body.at(self.body.at(node).region(0)).inputs());
        let repeat = |(index, generic): (usize, Value)| {
            let initial = self.specific(self.body.at(node).inputs()[index]);
            let (input, next) = self.body.add_loop_input(node, Type::B64, initial);
            self.made.insert(generic, input);
            (index, next)
        };
        inputs.into_iter().map(repeat).collect()
    }

    fn leave_loop(&mut self, node: Node, carried: &[(usize, Use)]) {
        for &(index, next) in carried {
            let generic = self.body.at(self.body.at(node).region(0)).outputs()[1 + index];
            self.body.set_use(next, self.specific(generic));
        }
    }

    fn outputs(&mut self, node: Node) {
        for (index, generic) in self.wanted(self.body.at(node).outputs()) {
            let at = self.body.at(node);
            let from_end = at.outputs().len() - index;
            let given = at.regions().map(|region| region.outputs()[region.outputs().len() - from_end]);
            let values: Vec<_> = given.map(|value| self.specific(value)).collect();
            self.made.insert(generic, self.body.add_output(node, Type::B64, &values));
        }
    }
}
