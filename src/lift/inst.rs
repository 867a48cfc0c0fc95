//! Writes instructions: those of the IR, and the moves and tests that leaving SSA form takes.

use itertools::iproduct;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::func::{FuncWriter, Guard};
use crate::flow::{Class, Move, Variable};
use crate::ir::{ConstKind, Inst, Node, Slot, Test, Type, Value};
use crate::isa::{Number, Selector, Shape, StateSpace, Term};
use crate::syntax::Word;

/// Words to write in place of some inputs of a node, by their indices.
type Overrides<'a> = SmallVec<[(usize, Word<'a>); 2]>;

impl<'a> FuncWriter<'a, '_> {
    #[inline]
    pub fn instruction(&mut self, node: Node, inst: Inst, guard: Guard<'a>) {
        let (cx, at) = (self.cx, self.body.at(node));
        let def = &cx[inst];
        let mut overrides = Overrides::new();
        if self.names.fresh.is_some() && self.legalizer.has_met_illegal_input {
            let plan = self.legalizer.legalize(self.module, self.body, node, inst);
            let illegal = plan.expect("the function was verified").illegal_inputs;
            overrides.extend(illegal.into_iter().map(|input| (input, self.in_register(at.inputs()[input]))));
        }
        if self.names.fresh.is_some() && at.ties(cx).next().is_some() {
            // A tied value's own register is free from the copy on, so other mentions of it read the copy.
            let copies: FxHashMap<_, _> =
                at.ties(cx).map(|(input, output)| (at.inputs()[input], at.outputs()[output])).collect();
            for slot in def.slots() {
                if let Slot::Input(input) = slot
                    && let Some(&copy) = copies.get(&at.inputs()[input])
                    && self.body.at(at.inputs()[input]).as_const(cx).is_none()
                {
                    overrides.push((input, self.names.register(copy)));
                }
            }
        }
        self.shaped(guard, cx[def.opcode()].spelling(), node, def.operands().iter(), &overrides);
    }

    pub fn call(&mut self, node: Node, inst: Inst, is_uniform: bool, guard: Guard<'a>) {
        let (cx, at) = (self.cx, self.body.at(node));
        let is_indirect = at.call(cx).is_some_and(|call| call.targets().is_some());
        let callee = if let Shape::Term(term) = &cx[inst].operands()[1] { Some(term.leaf) } else { None };
        let mut overrides = Overrides::new();
        let rewritten = if self.names.fresh.is_some() { at.inputs() } else { &[] };
        for (index, &input) in rewritten.iter().enumerate() {
            // A call takes no address as an argument, and an indirect call no constant as its callee.
            let needs_register = match self.body.at(input).as_const(cx) {
                Some(ConstKind::Prototype(_) | ConstKind::CallTargets(_)) => {
                    overrides.push((index, Word::Name(self.declare_callees(input))));
                    continue;
                }
                Some(_) if callee == Some(Slot::Input(index)) => is_indirect,
                Some(_) if is_indirect && index + 1 == rewritten.len() => false,
                Some(&ConstKind::Var(var)) => {
                    !matches!(cx.var_facts(var).space, StateSpace::Param | StateSpace::Reg)
                }
                Some(constant) => matches!(constant, ConstKind::Func(_)),
                None => !self.has_formal_type(node, input),
            };
            if needs_register {
                overrides.push((index, self.in_register(input)));
            }
        }
        // An empty list of results is left out.
        let operands =
            cx[inst].operands().iter().skip(usize::from(cx[inst].operands()[0].parts().is_empty()));
        self.shaped(guard, if is_uniform { "call.uni" } else { "call" }, node, operands, &overrides);
    }

    /// Whether a direct call takes `value` only for parameters of its type.
    fn has_formal_type(&self, node: Node, value: Value) -> bool {
        let Some(call) = self.body.at(node).call(self.cx) else { return false };
        let ty = self.body.at(value).ty().reg_type();
        call.direct_callee().is_some_and(|callee| {
            let mut pairs = call.args().zip(self.module.func(callee).params());
            pairs.all(|(arg, (_, formal))| arg != value || formal.ty.element.data() == ty)
        })
    }

    #[inline]
    fn shaped(
        &mut self,
        guard: Guard<'a>,
        opcode: &str,
        node: Node,
        operands: impl Iterator<Item = &'a Shape<Slot>>,
        overrides: &Overrides<'a>,
    ) {
        let at = self.body.at(node);
        let (inputs, outputs) = (at.inputs(), at.outputs());
        self.line().start_instruction(guard, opcode);
        self.writer.end_instruction(opcode, operands, &mut |slot| match *slot {
            Slot::Input(input) if let Some(&(_, word)) = overrides.iter().find(|it| it.0 == input) => word,
            Slot::Input(input) | Slot::Variable { input, .. } => self.names.word(inputs[input]),
            Slot::Output(output) | Slot::Update { output, .. } => self.names.register(outputs[output]),
            Slot::Special(reg) => Word::Name(reg.name()),
            Slot::Sink => Word::Name("_"),
        });
    }

    /// An instruction whose operands are single words.
    pub fn plain(&mut self, guard: Guard<'a>, opcode: &str, operands: &[Word<'a>]) {
        self.terms(guard, opcode, operands.iter().map(|&word| Term::new(word)));
    }

    fn terms(&mut self, guard: Guard<'a>, opcode: &str, operands: impl Iterator<Item = Term<Word<'a>>>) {
        let operands: SmallVec<[_; 2]> = operands.map(Shape::Term).collect();
        let writer = self.line();
        writer.start_instruction(guard, opcode);
        writer.end_instruction(opcode, operands.iter(), &mut |&word| word);
    }

    /// The guard under which the test of `node` picks `arm`.
    pub fn guard(&mut self, node: Node, arm: usize) -> (Word<'a>, bool) {
        let at = self.body.at(node);
        let tested = self.in_register(at.condition());
        match at.test().expect("the node has a test") {
            Test::If => (tested, arm != 0),
            Test::IfNot => (tested, arm == 0),
            Test::InRange(range) => {
                let holds = self.names.temporary(Type::PRED);
                let bound = |bound: u32| Word::Number(Number::Signed(bound.into()));
                self.plain(None, "setp.ge.u32", &[holds, tested, bound(*range.start())]);
                self.plain(None, "setp.le.and.u32", &[holds, tested, bound(*range.end()), holds]);
                (holds, arm != 0)
            }
            Test::Switch(_) => unreachable!("a switch is no guard"),
        }
    }

    /// A bit-size register that holds `value`: for a constant or a typed value, a new one.
    pub fn in_register(&mut self, value: Value) -> Word<'a> {
        let (word, at) = (self.names.word(value), self.body.at(value));
        let untyped = if let Type::Reg(ty) = at.ty() { Type::Reg(ty.untyped()) } else { at.ty() };
        if at.as_const(self.cx).is_none() && at.ty() == untyped {
            return word;
        }
        let register = self.names.temporary(untyped);
        self.mov(at.ty(), register, word);
        register
    }

    /// Makes those of some parallel copies that take an instruction.
    pub fn copies(&mut self, copies: impl Iterator<Item = (Variable, Value)>) {
        let Some(fresh) = &self.names.fresh else { return };
        let moves: SmallVec<[_; 4]> =
            copies.filter_map(|(to, from)| fresh.registers.needed_move(self.body, to, from)).collect();
        self.parallel_moves(&moves);
    }

    /// Writes each register only after all moves that read it, and breaks each cycle with one more register.
    pub fn parallel_moves(&mut self, moves: &[Move]) {
        if moves.is_empty() {
            return;
        }
        let registers = self.names.fresh_mut().registers;
        let source = |index: usize| registers.class(moves[index].from);
        let writers: FxHashMap<Class, usize> =
            moves.iter().enumerate().map(|(index, one)| (one.to, index)).collect();
        let mut readers = vec![0; moves.len()];
        (0..moves.len())
            .filter_map(|index| writers.get(&source(index)))
            .for_each(|&writer| readers[writer] += 1);
        let mut is_done = vec![false; moves.len()];
        // All chains first, from their ends. What is then left are cycles.
        for (is_cycle, first) in iproduct!([false, true], 0..moves.len()) {
            if is_done[first] || (readers[first] != 0) != is_cycle {
                continue;
            }
            let saved = is_cycle.then(|| {
                let ty = registers.info(moves[first].to).ty;
                let (saved, overwritten) = (self.names.temporary(ty), self.names.class(moves[first].to));
                self.mov(ty, saved, overwritten);
                saved
            });
            let mut next = Some(first);
            while let Some(index) = next {
                let Move { to, from } = moves[index];
                let writer = writers.get(&source(index)).copied();
                let destination = self.names.class(to);
                let word = saved.filter(|_| writer == Some(first)).unwrap_or_else(|| self.names.word(from));
                self.mov(registers.info(to).ty, destination, word);
                is_done[index] = true;
                next = writer.filter(|&writer| {
                    readers[writer] -= 1;
                    readers[writer] == 0 && !is_done[writer]
                });
            }
        }
    }

    /// Copies the bits of `from` to a register of type `ty`.
    fn mov(&mut self, ty: Type, to: Word<'a>, from: Word<'a>) {
        let ty = ty.reg_type().expect("the carry is never copied");
        let opcode = match (ty.scalar().bits(), from) {
            (1, _) => "mov.pred",
            // There is no `mov.b8`.
            (8, Word::Number(_)) => "cvt.u8.u16",
            (8, _) => "cvt.u8.u8",
            (16, _) => "mov.b16",
            (32, Word::Number(Number::F64(_))) => "mov.f32",
            (32, _) => "mov.b32",
            (64, Word::Number(Number::F32(_))) => "mov.f64",
            (64, _) => "mov.b64",
            _ => "mov.b128",
        };
        if ty.lanes() == 1 {
            return self.plain(None, opcode, &[to, from]);
        }
        for lane in [".x", ".y", ".z", ".w"].into_iter().take(ty.lanes().into()) {
            let term = |word| Term { selector: Selector::from_name(lane), ..Term::new(word) };
            self.terms(None, opcode, [term(to), term(from)].into_iter());
        }
    }
}
