//! Runs the function of a random program from its syntax tree, with no help from lowering.

use std::collections::HashMap;

use ptxt::syntax::ast::{Block, Declaration, Instruction, ItemKind, Operand, OperandKind, StatementKind};
use ptxt::syntax::parse_ptx;

use super::machine::{End, Machine, Register, Trace, Word, lane};

#[derive(Copy, Clone)]
enum Leaf {
    /// The number of a register, a label or a table, and the lane.
    Name(usize, usize),
    Number(u32),
}

struct Line {
    /// The predicate, and whether it is negated.
    guard: Option<(usize, bool)>,
    opcode: String,
    leaves: Vec<Leaf>,
}

/// Each declared name has a number, and the result and the parameters have the first four.
#[derive(Default)]
pub struct Program {
    lines: Vec<Line>,
    scopes: Vec<HashMap<String, usize>>,
    name_count: usize,
    labels: HashMap<usize, usize>,
    tables: HashMap<usize, Vec<usize>>,
}

impl Program {
    pub fn new(text: &str) -> Self {
        let mut program = Self { scopes: vec![HashMap::new()], ..Self::default() };
        for item in parse_ptx(text).unwrap().items {
            if let ItemKind::Function(function) = item.kind
                && let Some(body) = &function.body
            {
                let signature = &function.signature;
                signature.results.iter().chain(&signature.params).for_each(|one| program.declare_all(one));
                program.block(body);
            }
        }
        program
    }

    fn declare(&mut self, name: String) {
        let earlier = self.scopes.last_mut().unwrap().insert(name.clone(), self.name_count);
        assert!(earlier.is_none(), "`{name}` is declared twice");
        self.name_count += 1;
    }

    fn declare_all(&mut self, declaration: &Declaration<'_>) {
        for declarator in &declaration.names {
            let name = declarator.name.text;
            match declarator.range {
                Some(count) => (0..count).for_each(|number| self.declare(format!("{name}{number}"))),
                None => self.declare(name.into()),
            }
        }
    }

    fn find(&self, name: &str) -> usize {
        let found = self.scopes.iter().rev().find_map(|scope| scope.get(name));
        *found.unwrap_or_else(|| panic!("`{name}` is not declared"))
    }

    fn block(&mut self, block: &Block<'_>) {
        self.scopes.push(HashMap::new());
        for statement in &block.statements {
            if let StatementKind::Label(name) | StatementKind::BranchTargets(name, _) = &statement.kind {
                self.declare(name.text.into());
            }
        }
        for statement in &block.statements {
            match &statement.kind {
                StatementKind::Variables(declaration) => self.declare_all(declaration),
                StatementKind::Block(inner) => self.block(inner),
                StatementKind::Label(name) => _ = self.labels.insert(self.find(name.text), self.lines.len()),
                StatementKind::BranchTargets(name, targets) => {
                    let targets = targets.iter().map(|target| self.find(target.text)).collect();
                    self.tables.insert(self.find(name.text), targets);
                }
                StatementKind::Instruction(instruction) => self.instruction(instruction),
                other => panic!("no random program has {other:?}"),
            }
        }
        self.scopes.pop();
    }

    fn instruction(&mut self, instruction: &Instruction<'_>) {
        let mut leaves = Vec::new();
        instruction.operands.iter().for_each(|operand| self.add_leaves(operand, &mut leaves));
        let guard = instruction.guard.map(|guard| (self.find(guard.predicate.text), guard.is_negated));
        self.lines.push(Line { guard, opcode: instruction.opcode.replace(".uni", ""), leaves });
    }

    fn add_leaves(&self, operand: &Operand<'_>, leaves: &mut Vec<Leaf>) {
        match &operand.kind {
            OperandKind::Name(used) if used.name == "ask" => {}
            OperandKind::Name(used) => {
                leaves.push(Leaf::Name(self.find(used.name), lane(used.selector)));
                leaves.extend(used.offset.map(|offset| Leaf::Number(offset as u32)));
            }
            OperandKind::Number(number, _) => leaves.push(Leaf::Number(number.as_integer().unwrap() as u32)),
            OperandKind::Address(parts) | OperandKind::List(parts) => {
                parts.iter().for_each(|part| self.add_leaves(part, leaves));
            }
            other => panic!("no random program has {other:?}"),
        }
    }

    pub fn run(&self, input: u64) -> Trace {
        let (mut machine, arguments) = Machine::new(input, self.lines.len());
        let mut registers = vec![Register::default(); self.name_count];
        registers[1..].iter_mut().zip(arguments).for_each(|(register, argument)| register[0] = argument);
        let end = self.run_lines(&mut machine, &mut registers).err();
        machine.finish(end.unwrap_or(End::Return(registers[0][0])))
    }

    fn run_lines(&self, machine: &mut Machine, registers: &mut [Register]) -> Result<(), End> {
        let (mut next, mut carry) = (0, None);
        while let Some(line) = self.lines.get(next) {
            machine.step()?;
            next += 1;
            if let Some((predicate, is_negated)) = line.guard
                && (registers[predicate][0].ok_or(End::Undefined)? != 0) == is_negated
            {
                continue;
            }
            let read = |leaf: &Leaf| match *leaf {
                Leaf::Name(register, lane) => registers[register][lane],
                Leaf::Number(number) => Some(number),
            };
            let words: Vec<Word> = line.leaves.iter().map(read).collect();
            match (line.opcode.as_str(), &line.leaves[..]) {
                ("ret", []) => break,
                ("exit", []) => return Err(End::Exit),
                ("trap", []) => return Err(End::Trap),
                ("bra", [Leaf::Name(label, _)]) => next = self.labels[label],
                ("brx.idx", [_, Leaf::Name(table, _)]) => {
                    let label = words[0].and_then(|index| self.tables[table].get(index as usize));
                    next = self.labels[label.ok_or(End::Undefined)?];
                }
                (opcode, _) if opcode.starts_with("st.") => _ = machine.execute(opcode, &words, carry)?,
                (opcode, &[Leaf::Name(register, lane), ..]) => {
                    (registers[register][lane], carry) = machine.execute(opcode, &words[1..], carry)?;
                }
                (opcode, _) => panic!("`{opcode}` has strange operands"),
            }
        }
        Ok(())
    }
}
