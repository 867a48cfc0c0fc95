//! What the values, blocks and variables of one function are called. Numbers follow the order of the text.

use std::cell::RefCell;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::body::{given, is_call_slot};
use super::declaration::{directives, number, unnamed, value_type};
use super::short_names::{claim, shorten};
use super::{Escaped, Globals, Local, MISSING, Notation, Sheet, Style};
use crate::Context;
use crate::ir::{
    At, ConstKind, EntityMap, FuncBody, FuncDef, Initializer, Legalizer, Node, NodeKind, Origin, Region,
    Step, Symbol, Type, Value, Var, demangle,
};
use crate::isa::Number;
use crate::syntax::ir_text::RESERVED;
use crate::syntax::is_identifier;

/// The names that values have been given. Each version hands them to the next, so that only real changes show.
#[derive(Default)]
pub struct ValueNames {
    names: EntityMap<Value, Option<String>>,
    counts: FxHashMap<String, u32>,
    /// How many values and selectors have been numbered for want of a register.
    numbered: [u32; 2],
}

impl ValueNames {
    fn fresh(&mut self, cx: &Context, body: &FuncBody, value: Value, notation: Notation) -> String {
        let mut numbered = |stem: &str, kind: usize| {
            self.numbered[kind] += 1;
            [stem, itoa::Buffer::new().format(self.numbered[kind] - 1)].concat()
        };
        let def = &body.values[value];
        let name = match (def.ty, def.reg) {
            _ if notation == Notation::Canonical => return numbered("v", 0),
            (Type::Selector, _) => numbered("sel", 1),
            (Type::Carry, _) => "carry".into(),
            (_, None) => numbered("v", 0),
            (_, Some(reg)) => {
                let (reg, mut digits) = (body.hints.regs[reg], itoa::Buffer::new());
                let decl = &body.hints.decls[reg.decl];
                let name = [&cx[decl.name], decl.count.map_or("", |_| digits.format(reg.number))].concat();
                // Without its `%`, a register such as `%1` or `%undef` would read as something else.
                match name.strip_prefix('%').unwrap_or(&name) {
                    bare if RESERVED.contains(&bare) => ["%", bare].concat(),
                    bare if bare.starts_with(char::is_alphabetic) => bare.into(),
                    _ => name,
                }
            }
        };
        claim(&mut self.counts, &name)
    }
}

/// The names inside one function.
pub struct Names<'a> {
    pub globals: &'a Globals<'a>,
    pub cx: &'a Context,
    pub body: &'a FuncBody,
    pub values: ValueNames,
    blocks: FxHashMap<Region, usize>,
    vars: FxHashMap<Var, (u32, String)>,
    /// In the order of the walk.
    mentioned: IndexSet<Symbol, FxBuildHasher>,
    legalizer: RefCell<Legalizer>,
}

impl<'a> Names<'a> {
    pub fn of(globals: &'a Globals<'a>, def: &'a FuncDef) -> Self {
        Self::after(globals, def, ValueNames::default(), |_| None)
    }

    /// A value gets the name that its `predecessor` has in `earlier`, if it has one.
    pub fn after(
        globals: &'a Globals<'a>,
        def: &'a FuncDef,
        mut earlier: ValueNames,
        predecessor: impl Fn(Value) -> Option<Value>,
    ) -> Self {
        let (cx, body) = (&*globals.module.cx, globals.body(def));
        let blocks = body.blocks().iter().copied().zip(0..).collect();
        let mut inherited = std::mem::replace(&mut earlier.names, EntityMap::with_len(body.values.len()));
        let (vars, mentioned, legalizer) = Default::default();
        let mut names = Self { globals, cx, body, values: earlier, blocks, vars, mentioned, legalizer };
        for step in body.walk() {
            let (made, read) = match step {
                Step::EnterRegion(region) => (body.at(region).inputs(), given(body.at(region))),
                Step::EnterNode(node) => (body.at(node).outputs(), body.at(node).inputs()),
                Step::LeaveRegion(_) | Step::LeaveNode(_) => continue,
            };
            for &value in made {
                let name = predecessor(value).and_then(|old| inherited[old].take());
                let name = name.unwrap_or_else(|| names.values.fresh(cx, body, value, globals.notation));
                names.values.names[value] = Some(name);
            }
            read.iter().for_each(|&value| names.note_use(value));
        }
        // Scopes are gone, so namesakes need telling apart.
        let initial = body.vars().filter_map(|(_, def)| def.initializer()).flat_map(Initializer::symbols);
        let used_globals =
            names.mentioned.iter().copied().chain(initial).filter_map(|symbol| globals.name(symbol));
        let mut counts = used_globals.map(|name| (name.to_owned(), 1)).collect();
        let formals = def.params().chain(def.results()).filter(|(_, def)| def.ty.as_register().is_none());
        let first_use = |&(var, def): &(Var, _)| {
            names.mentioned.get_index_of(&Symbol::Var(var)).filter(|_| is_call_slot(def))
        };
        for (number, (var, declared)) in (0..).zip(formals.chain(body.vars().sorted_by_key(first_use))) {
            let name = local_name(&cx[declared.name], &cx[def.name], globals.notation);
            names.vars.insert(var, (number, claim(&mut counts, &name)));
        }
        names
    }

    fn note_use(&mut self, value: Value) {
        match self.constant(value) {
            Some(&ConstKind::Var(var)) => _ = self.mentioned.insert(Symbol::Var(var)),
            Some(&ConstKind::Func(func)) => _ = self.mentioned.insert(Symbol::Func(func)),
            Some(ConstKind::CallTargets(funcs)) => {
                self.mentioned.extend(funcs.iter().map(|&func| Symbol::Func(func)))
            }
            _ => {}
        }
    }

    /// The inputs of an instruction that PTX takes only from a register; none if it is not valid or has no constant.
    pub fn illegal_inputs(&self, node: At<'_, Node>) -> SmallVec<[usize; 2]> {
        let NodeKind::Inst(inst) = node.kind() else { return SmallVec::new() };
        let (def, inputs) = (&self.cx[inst], node.inputs());
        let is_whole = inputs.len() >= def.input_count
            && node.outputs().len() >= def.output_count
            && inputs.iter().all(|&input| self.origin(input).is_some());
        let is_needed = is_whole && inputs.iter().any(|&input| self.constant(input).is_some());
        let verdict = is_needed.then(|| {
            self.legalizer.borrow_mut().legalize(self.globals.module, self.body, node.handle(), inst)
        });
        verdict.and_then(Result::ok).unwrap_or_default().illegal_inputs
    }

    /// `None` for a value that a pass took from a larger function.
    pub fn origin(&self, value: Value) -> Option<Origin> {
        self.body.values.contains(value).then(|| self.body.at(value).origin())
    }

    pub fn constant(&self, value: Value) -> Option<&'a ConstKind> {
        self.origin(value).and_then(|_| self.body.at(value).as_const(self.cx))
    }

    pub fn is_mentioned(&self, var: Var) -> bool {
        self.mentioned.contains(&Symbol::Var(var))
    }

    /// `role` says whether this is its declaration or a use, as it does for blocks.
    pub fn symbol(&self, out: &mut Sheet, symbol: Symbol, role: fn(Local) -> Style) {
        match symbol {
            Symbol::Var(var) if let Some((number, name)) = self.vars.get(&var) => {
                out.symbol(role(Local::Var(*number)), name);
            }
            _ => self.globals.symbol(out, symbol),
        }
    }

    pub fn block(&self, out: &mut Sheet, block: Region, role: fn(Local) -> Style) {
        match self.blocks.get(&block) {
            Some(number) => out.show(role(Local::Block), format_args!("bb{number}")),
            None => out.word(Style::Missing, MISSING),
        };
    }

    /// A value where it is read.
    pub fn value(&self, out: &mut Sheet, value: Value) {
        if let Some(name) = &self.values.names[value] {
            out.word(Style::Use(Local::Value(value)), name);
            return;
        }
        let literal = |out: &mut Sheet, value| _ = out.show(Style::Literal, number(value));
        match self.constant(value) {
            None if self.origin(value) == Some(Origin::Undef) => _ = out.word(Style::Literal, "undef"),
            None => _ = out.word(Style::Missing, MISSING),
            Some(&ConstKind::Int(arm)) if self.body.at(value).ty() == Type::Selector => {
                out.show(Style::Literal, format_args!("#{arm}"));
            }
            Some(&ConstKind::Int(value)) => literal(out, Number::Signed(value)),
            Some(&ConstKind::F32(bits)) => literal(out, Number::F32(bits)),
            Some(&ConstKind::F64(bits)) => literal(out, Number::F64(bits)),
            Some(&ConstKind::Name(name)) => {
                out.show(Style::Global(None), format_args!("\"{}\"", Escaped(&self.cx[name])));
            }
            Some(&ConstKind::Var(var)) => self.symbol(out, Symbol::Var(var), Style::Use),
            Some(&ConstKind::Func(func)) => self.globals.symbol(out, Symbol::Func(func)),
            Some(ConstKind::CallTargets(funcs)) => {
                out.put("{").list(funcs, |out, &func| self.globals.symbol(out, func.into())).put("}");
            }
            Some(ConstKind::Prototype(prototype)) => {
                out.keyword("func").put("(").list(&prototype.params, unnamed);
                if !prototype.results.is_empty() {
                    out.put(") -> (").list(&prototype.results, unnamed);
                }
                directives(out.put(")"), &prototype.directives);
            }
        }
    }

    /// A value where it is read, with its type unless it has a name: `(5: b32)`.
    pub fn value_with_type(&self, out: &mut Sheet, value: Value) {
        if !matches!(self.origin(value), Some(Origin::Const(_) | Origin::Undef)) {
            return self.value(out, value);
        }
        self.value(out.put("("), value);
        self.type_of(out, value).put(")");
    }

    fn type_of<'o>(&self, out: &'o mut Sheet, value: Value) -> &'o mut Sheet {
        out.styled(Style::Type, |out| out.put(": ").put_shown(value_type(self.body.at(value).ty())))
    }

    pub fn values(&self, out: &mut Sheet, values: &[Value]) {
        out.list(values, |out, &value| self.value(out, value));
    }

    /// The operands of phis: values that become the `receivers`.
    pub fn handed_over(&self, out: &mut Sheet, values: &[Value], receivers: &[Value]) {
        out.list(values.iter().enumerate(), |out, (index, &value)| {
            if let Some(name) =
                receivers.get(index).and_then(|&receiver| self.values.names[receiver].as_ref())
            {
                out.mark_handover(name);
            }
            self.value(out, value);
        });
    }

    /// None if invalid IR lacks the block.
    pub fn block_inputs(&self, block: Region) -> &'a [Value] {
        if self.blocks.contains_key(&block) { self.body.at(block).inputs() } else { &[] }
    }

    /// A value where it is made.
    pub fn typed(&self, out: &mut Sheet, value: Value) {
        self.made(out, value);
        self.type_of(out, value);
    }

    /// In a long list, such as the accumulators of a matrix product, neighbours of one type share it.
    pub fn all_typed(&self, out: &mut Sheet, values: &[Value]) {
        const MOST_SPELT_OUT: usize = 8;
        let shares = self.globals.notation == Notation::Readable && values.len() > MOST_SPELT_OUT;
        let runs = values.chunk_by(|&a, &b| shares && self.body.at(a).ty() == self.body.at(b).ty());
        out.list(runs, |out, run| {
            let (&last, others) = run.split_last().expect("a run is not empty");
            for &value in others {
                self.made(out, value);
                out.put(", ");
            }
            self.typed(out, last);
        });
    }

    fn made(&self, out: &mut Sheet, value: Value) {
        out.word(Style::Def(Local::Value(value)), self.values.names[value].as_deref().unwrap_or(MISSING));
    }
}

/// Compilers name a parameter or a static variable after its function, whose mangled name can fill many lines.
fn local_name(name: &str, owner: &str, notation: Notation) -> String {
    let demangled =
        Some(name).filter(|_| notation == Notation::Readable).and_then(demangle).map(|whole| shorten(&whole));
    let own = name.strip_prefix(owner).is_some().then(|| name.trim_start_matches(&[owner, "_"].concat()));
    let choices = [
        own.filter(|&own| own != name),
        demangled.as_deref().and_then(|short| short.rsplit("::").next()),
        Some(name),
    ];
    choices.into_iter().flatten().find(|name| is_identifier(name)).unwrap_or("_").into()
}
