//! Runs a function's IR as its documentation describes it. Values have no registers here, so hints cannot help.

use ptxt::Context;
use ptxt::ir::{At, EntityMap, Exit, FuncBody, Inst, Node, NodeKind, Region, Slot, Test, Type, Value};
use ptxt::isa::Shape;

use super::machine::{End, Machine, Register, Trace, lane};

struct Runner<'a> {
    cx: &'a Context,
    body: &'a FuncBody,
    machine: Machine,
    values: EntityMap<Value, Register>,
}

/// How a region was left: by a jump to a block or else at its end, and with which values.
type Leave = (Option<Region>, Vec<Register>);

pub fn run(cx: &Context, body: &FuncBody, input: u64) -> Trace {
    let (machine, arguments) = Machine::new(input, body.walk().count());
    let mut runner = Runner { cx, body, machine, values: EntityMap::new() };
    let mut next = Ok((Some(body.root()), arguments.map(|argument| [argument, None]).to_vec()));
    loop {
        match next {
            Ok((Some(block), arguments)) => next = runner.region(body.at(block), &arguments),
            Ok((None, results)) => return runner.machine.finish(End::Return(results[0][0])),
            Err(end) => return runner.machine.finish(end),
        }
    }
}

impl Runner<'_> {
    fn read(&self, value: Value) -> Register {
        self.body.at(value).as_bits(self.cx).map_or(self.values[value], |number| [Some(number as u32), None])
    }

    fn read_all(&self, values: &[Value]) -> Vec<Register> {
        values.iter().map(|&value| self.read(value)).collect()
    }

    fn write_all(&mut self, values: &[Value], contents: &[Register]) {
        assert_eq!(values.len(), contents.len());
        values.iter().zip(contents).for_each(|(&value, &content)| self.values[value] = content);
    }

    fn region(&mut self, region: At<'_, Region>, arguments: &[Register]) -> Result<Leave, End> {
        self.machine.step()?;
        self.write_all(region.inputs(), arguments);
        for node in region.nodes() {
            self.machine.step()?;
            let mut inputs = self.read_all(node.inputs());
            let outputs = match node.kind() {
                NodeKind::Inst(inst) => self.instruction(node, inst, &inputs)?,
                NodeKind::Call(_) => {
                    let argument = self.read(node.call(self.cx).unwrap().args().next().unwrap());
                    vec![[self.machine.execute("call", &argument[..1], None)?.0, None]]
                }
                NodeKind::Select(test) => {
                    match self.region(node.regions().nth(arm(test, inputs[0])?).unwrap(), &[])? {
                        (None, outputs) => outputs,
                        jump => return Ok(jump),
                    }
                }
                NodeKind::Loop(test) => loop {
                    let (_, outputs) = self.region(node.regions().next().unwrap(), &inputs)?;
                    let (next, results) = outputs[1..].split_at(inputs.len());
                    if arm(test, outputs[0])? != 0 {
                        break results.to_vec();
                    }
                    inputs = next.to_vec();
                },
                NodeKind::Goto(target) => return Ok((Some(target), inputs)),
                NodeKind::Exit(Exit::Return) => return Err(End::Return(inputs[0][0])),
                NodeKind::Exit(Exit::Thread) => return Err(End::Exit),
                NodeKind::Exit(Exit::Trap) => return Err(End::Trap),
                other => panic!("no random program gets to {other:?}"),
            };
            self.write_all(node.outputs(), &outputs);
        }
        Ok((None, self.read_all(region.outputs())))
    }

    fn instruction(
        &mut self,
        node: At<'_, Node>,
        inst: Inst,
        inputs: &[Register],
    ) -> Result<Vec<Register>, End> {
        let operands = self.cx[inst].operands();
        let mut sources = Vec::new();
        for operand in operands {
            operand.for_each_leaf(&mut |slot, selector| {
                if let Slot::Input(input) = *slot {
                    sources.push(inputs[input][lane(selector)]);
                }
            });
        }
        let carry_at =
            |values: &[Value]| values.iter().position(|&one| self.body.at(one).ty() == Type::Carry);
        let carry = carry_at(node.inputs()).and_then(|index| inputs[index][0]);
        let (result, carry) =
            self.machine.execute(node.opcode(self.cx).unwrap().spelling(), &sources, carry)?;

        let mut outputs = vec![Register::default(); node.outputs().len()];
        carry_at(node.outputs()).into_iter().for_each(|index| outputs[index][0] = carry);
        if let Shape::Term(term) = &operands[0] {
            if let Slot::Update { input, output, .. } = term.leaf {
                outputs[output] = inputs[input];
            }
            outputs[0][lane(term.selector)] = result;
        }
        Ok(outputs)
    }
}

fn arm(test: &Test, condition: Register) -> Result<usize, End> {
    condition[0].and_then(|bits| test.arm_for(bits.into())).ok_or(End::Undefined)
}
