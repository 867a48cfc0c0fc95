//! A normalised symbol as a list of words. Two symbols mean the same if their lists are equal.
//!
//! A word holds no handle, so the two modules need not share a context.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;

use super::normal::pragmas;
use super::spelling::{initial_bits, untyped_meaning, untyped_storage};
use crate::Module;
use crate::ir::{
    At, ConstKind, EntityMap, Exit, FuncBody, FuncDef, Initializer, Node, Op, Origin, Prototype, Slot, Step,
    Symbol, Test, Type, Value, Var, VarDef, VarType,
};
use crate::isa::{
    Arch, ElementType, FuncDirective, FuncKind, Linkage, Number, Selector, Semantics, Shape, Sign,
    SpecialReg, SymbolAttribute, Version,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Word<'a> {
    Symbol(Linkage, &'a [SymbolAttribute]),
    Func(FuncKind, &'a [FuncDirective]),
    /// What a specialised kernel assumes of its launch.
    Assumes(&'a [String]),
    Storage(Box<VarType>),
    /// Stands before a number of an initialiser whose bits hang on the type.
    Element(ElementType),
    /// So many of something follow.
    Count(usize),
    Step(Discriminant<Step>),
    Op(Discriminant<Op>, bool),
    Test(&'a Test),
    Exit(Exit),
    Text(&'a str),
    /// Its meaning, however its modifiers were written.
    Opcode(&'a str),
    /// The same, where its type gives only a width.
    Untyped(Semantics),
    Shape(Discriminant<Shape<Slot>>, usize),
    Term(Option<Sign>, Option<Selector>, bool),
    Output(usize),
    Special(SpecialReg),
    Sink,
    Type(Type),
    /// A value that code makes, as [`Speller::made`] has it.
    Value(u64),
    Undef,
    Int(i64),
    F32(u32),
    F64(u64),
    Global(&'a str),
    /// A parameter, a result or a variable of the function, by its place among them.
    Local(usize),
    Prototype(&'a Prototype),
    Address {
        is_generic: bool,
        offset: i64,
        mask: Option<u64>,
    },
}

pub(super) struct Speller<'a> {
    module: &'a Module,
    /// The variables of a function that are not here are all spelt alike.
    locals: FxHashMap<Var, usize>,
    /// What stands for each value that code makes.
    pub made: EntityMap<Value, u64>,
    pub words: Vec<Word<'a>>,
}

/// What a module says of all its code.
pub(super) fn header_of(module: &Module) -> (Version, Arch, Option<u32>, Vec<&str>) {
    let texts = module.target_options().chain(pragmas(module)).map(|text| &module.cx[text]).collect();
    (module.version, module.arch, module.address_bits, texts)
}

/// The results, parameters and variables of a function.
pub(super) fn locals(def: &FuncDef) -> impl Iterator<Item = (Var, &VarDef)> {
    def.results().chain(def.params()).chain(def.body().into_iter().flat_map(FuncBody::vars))
}

/// All that a symbol means, apart from its name.
pub(super) fn words_of(module: &Module, symbol: Symbol) -> Vec<Word<'_>> {
    let mut speller = Speller::new(module);
    match symbol {
        Symbol::Var(var) => speller.var(module.var(var)),
        Symbol::Func(func) => speller.func(module.func(func)),
    }
    speller.words
}

impl<'a> Speller<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, locals: FxHashMap::default(), made: EntityMap::new(), words: Vec::new() }
    }

    /// Tells the results and the parameters of `def` apart, and not its variables, which may come in any order.
    pub fn with_header_of(module: &'a Module, def: &FuncDef) -> Self {
        let locals = def.results().chain(def.params()).map(|(var, _)| var).zip(1..).collect();
        Self { locals, ..Self::new(module) }
    }

    fn func(&mut self, def: &'a FuncDef) {
        self.locals = locals(def).map(|(var, _)| var).zip(0..).collect();
        self.words
            .extend([Word::Symbol(def.linkage, &def.attributes), Word::Func(def.kind, &def.directives)]);
        self.words.push(Word::Assumes(&def.assumptions));
        self.words.extend([def.results.len(), def.params.len(), self.locals.len()].map(Word::Count));
        locals(def).for_each(|(_, local)| self.var(local));
        def.alias_of.into_iter().for_each(|aliasee| self.symbol(Symbol::Func(aliasee)));
        let Some(body) = def.body() else { return };
        let mut numbers = 0..;
        for step in body.walk() {
            self.words.push(Word::Step(discriminant(&step)));
            let made = match step {
                Step::EnterRegion(region) => {
                    self.types(body, body.at(region).inputs());
                    body.at(region).inputs()
                }
                Step::EnterNode(node) => {
                    self.node(body, body.at(node));
                    body.at(node).outputs()
                }
                Step::LeaveRegion(_) | Step::LeaveNode(_) => {
                    self.values(body, body.reads_at(step));
                    &[]
                }
            };
            made.iter().zip(&mut numbers).for_each(|(&value, number)| self.made[value] = number);
        }
    }

    fn var(&mut self, def: &'a VarDef) {
        self.words.extend([
            Word::Symbol(def.linkage, &def.attributes),
            Word::Storage(untyped_storage(&def.ty).into()),
        ]);
        let (cx, mut open) = (&*self.module.cx, Vec::from_iter(&def.initializer));
        while let Some(item) = open.pop() {
            match item {
                &Initializer::Number(number) if let Some(bits) = initial_bits(def.ty.element, number) => {
                    self.words.push(Word::Int(bits.cast_signed()));
                }
                &Initializer::Number(number) => self.words.extend([
                    Word::Element(def.ty.element),
                    match number {
                        Number::Signed(int) => Word::Int(int),
                        Number::Unsigned(int) => Word::Int(int.cast_signed()),
                        Number::F32(bits) => Word::F32(bits),
                        Number::F64(bits) => Word::F64(bits),
                    },
                ]),
                Initializer::Address(address) => {
                    let (is_generic, offset, mask) =
                        (address.is_generic, address.offset.unwrap_or(0), address.mask);
                    self.words.push(Word::Address { is_generic, offset, mask });
                    self.symbol(address.symbol);
                }
                Initializer::List(items) => {
                    self.words.push(Word::Count(items.len()));
                    open.extend(items);
                }
                Initializer::Fields(fields) => {
                    let texts = fields.iter().flat_map(|&(field, value)| [field, value]);
                    self.words.extend(texts.map(|text| Word::Text(&cx[text])));
                }
            }
        }
    }

    fn symbol(&mut self, symbol: Symbol) {
        self.words.push(match symbol {
            _ if self.module.contains(symbol) => Word::Global(&self.module.cx[self.module.name(symbol)]),
            Symbol::Var(var) => Word::Local(self.locals.get(&var).copied().unwrap_or(0)),
            Symbol::Func(_) => Word::Undef,
        });
    }

    /// What a node does, without its operands or the numbers that it tests a selector for.
    pub fn head(&mut self, body: &FuncBody, node: At<'a, Node>) {
        let cx = &*self.module.cx;
        self.words.push(Word::Op(discriminant(&node.op()), node.is_promised_uniform()));
        self.words.extend(match node.op() {
            Op::Inst(_) if let Some(meaning) = untyped_meaning(cx, body, node) => {
                Some(Word::Untyped(meaning))
            }
            Op::Inst(inst) => Some(Word::Opcode(cx[cx[inst].opcode()].meaning_key())),
            Op::Exit(exit, _) => Some(Word::Exit(exit)),
            Op::Pragma(text) => Some(Word::Text(&cx[text])),
            _ => node.test().filter(|test| !matches!(test, Test::InRange(_))).map(Word::Test),
        });
    }

    /// A node, without what is nested in it.
    pub fn node(&mut self, body: &'a FuncBody, node: At<'a, Node>) {
        self.head(body, node);
        self.words.extend(node.test().map(Word::Test));
        self.types(body, node.outputs());
        let Some(inst) = node.inst(&self.module.cx) else { return self.values(body, node.inputs()) };
        inst.operands().iter().for_each(|operand| self.operand(body, node, operand));
        self.values(body, &node.inputs()[inst.input_count - usize::from(inst.reads_carry)..]);
    }

    /// The parser bounds the depth of an operand.
    fn operand(&mut self, body: &'a FuncBody, node: At<'a, Node>, shape: &Shape<Slot>) {
        self.words.push(Word::Shape(discriminant(shape), shape.parts().len()));
        shape.parts().iter().for_each(|part| self.operand(body, node, part));
        let Shape::Term(term) = shape else { return };
        let cx = &*self.module.cx;
        let is_zero = |input: usize| body.at(node.inputs()[input]).as_literal(cx) == Some(0);
        let offset = term.offset.filter(|&slot| !matches!(slot, Slot::Input(input) if is_zero(input)));
        self.words.push(Word::Term(term.sign, term.selector, offset.is_some()));
        for slot in [term.leaf].into_iter().chain(offset) {
            match slot {
                Slot::Input(input) | Slot::Variable { input, .. } => self.value(body, node.inputs()[input]),
                Slot::Update { input, output } => {
                    self.value(body, node.inputs()[input]);
                    self.words.push(Word::Output(output));
                }
                Slot::Output(output) => self.words.push(Word::Output(output)),
                Slot::Special(reg) => self.words.push(Word::Special(reg)),
                Slot::Sink => self.words.push(Word::Sink),
            }
        }
    }

    pub fn types(&mut self, body: &FuncBody, values: &[Value]) {
        self.words.push(Word::Count(values.len()));
        self.words.extend(values.iter().map(|&value| Word::Type(body.at(value).ty())));
    }

    fn values(&mut self, body: &FuncBody, values: &[Value]) {
        self.words.push(Word::Count(values.len()));
        values.iter().for_each(|&value| self.value(body, value));
    }

    fn value(&mut self, body: &FuncBody, value: Value) {
        let cx = &*self.module.cx;
        let word = match body.at(value).origin() {
            Origin::Input(_) | Origin::Output(_) => Word::Value(self.made[value]),
            Origin::Undef => Word::Undef,
            // Where any width will do, as in an address, a narrow -1 is another number than a wide one.
            Origin::Const(_) if let Some(bits) = body.at(value).as_bits(cx) => Word::Int(bits.cast_signed()),
            Origin::Const(constant) => match cx[constant].kind() {
                &ConstKind::Int(int) => Word::Int(int),
                &ConstKind::F32(bits) => Word::F32(bits),
                &ConstKind::F64(bits) => Word::F64(bits),
                &ConstKind::Name(name) => Word::Text(&cx[name]),
                ConstKind::Prototype(prototype) => Word::Prototype(prototype),
                &ConstKind::Var(var) => return self.symbol(Symbol::Var(var)),
                &ConstKind::Func(func) => return self.symbol(Symbol::Func(func)),
                ConstKind::CallTargets(funcs) => {
                    funcs.iter().for_each(|&func| self.symbol(Symbol::Func(func)));
                    Word::Count(funcs.len())
                }
            },
        };
        self.words.push(word);
    }
}
