//! Makes new nodes.

use super::hints::ExitHint;
use super::legalize::arg_of;
use super::operand::Given;
use super::{
    At, ConstDef, ConstKind, Exit, FuncBody, InstDef, Loc, Mapping, Node, Op, Opcode, Operand, Position,
    Region, Slot, Snippet, Test, Type, Value, call_usage,
};
use crate::context::{Leaf, Sealed};
use crate::isa::{Arg, OpcodeDef, Place, ScalarType, Shape, ToSpelling, Usage};
use crate::{Context, Diagnostic, DiagnosticKind};

/// Inserts nodes one after the other. They get the source location of the node that they were placed at.
///
/// ```
/// use std::sync::Arc;
/// use ptxt::ir::{FuncDef, Operand, Position, Type, VarType};
/// use ptxt::isa::{Arch, FuncKind, ScalarType, SpecialReg, StateSpace, Version};
///
/// let cx = Arc::new(ptxt::Context::new());
/// let mut module = ptxt::Module::new(cx.clone(), Version::new(8, 0), Arch::from_name("sm_80").unwrap());
/// let mut kernel = FuncDef::new(&cx, FuncKind::Kernel, "store_tid");
/// let out = kernel.add_param(&cx, "out", VarType::new(StateSpace::Param, ScalarType::U64));
///
/// let body = kernel.define();
/// let mut b = body.builder(&cx, Position::End(body.root()));
/// let address = b.value("ld.param.u64", Type::B64, [Operand::address(out, 0)])?;
/// let tid = b.value("mov.u32", Type::B32, [Operand::from(SpecialReg::Tid).select(".x")])?;
/// b.inst("st.u32", [Operand::address(address, 0), tid.into()])?;
///
/// module.add_func(kernel);
/// assert!(module.lift_to_ptx()?.contains("mov.u32 \t%r1, %tid.x;"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Debug)]
pub struct Builder<'a> {
    cx: &'a Context,
    body: &'a mut FuncBody,
    region: Region,
    next: Option<Node>,
    loc: Option<Loc>,
}

impl<'a> Builder<'a> {
    pub(in crate::ir) fn new(cx: &'a Context, body: &'a mut FuncBody, position: Position) -> Self {
        let (region, next) = position.resolve(body);
        let neighbour = if let Position::After(node) = position {
            Some(node)
        } else {
            next.or(body.regions[region].last)
        };
        let loc = neighbour.and_then(|node| body.nodes[node].loc);
        Self { cx, body, region, next, loc }
    }

    /// The context of the function.
    pub fn cx(&self) -> &'a Context {
        self.cx
    }

    /// The function as it is so far.
    pub fn body(&self) -> &FuncBody {
        self.body
    }

    /// Gives the nodes from here on this source location.
    pub fn set_loc(&mut self, loc: Option<Loc>) {
        self.loc = loc;
    }

    /// The value that is this constant.
    pub fn constant(&mut self, def: ConstDef) -> Value {
        self.body.constant(self.cx, def)
    }

    /// The value that is this integer.
    ///
    /// # Panics
    /// If `ty` is a float, whose constants [`Builder::bits`] makes.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.body.int(self.cx, ty, value)
    }

    /// The constant of type `ty` with these bits.
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        self.body.bits(self.cx, ty, bits)
    }

    /// A value with any bits.
    pub fn undef(&mut self, ty: Type) -> Value {
        self.body.undef(ty)
    }

    /// An instruction whose first operand is a result of type `ty`, which this gives.
    ///
    /// # Errors
    /// As [`Builder::inst`].
    pub fn value(
        &mut self,
        opcode: impl ToSpelling,
        ty: Type,
        sources: impl IntoIterator<Item = impl Into<Operand>>,
    ) -> Result<Value, Diagnostic> {
        let node =
            self.inst(opcode, [Operand::result(ty)].into_iter().chain(sources.into_iter().map(Into::into)))?;
        Ok(self.body.at(node).outputs()[0])
    }

    /// An instruction with all its operands. One that reads the carry takes it after them, and one that writes it has
    /// it as its last output. A wait takes the values in flight after its operands, and gives them back as outputs.
    ///
    /// # Errors
    /// If the table lacks the opcode, or the operands do not fit it. Control flow has methods of its own.
    pub fn inst(
        &mut self,
        opcode: impl ToSpelling,
        operands: impl IntoIterator<Item = impl Into<Operand>>,
    ) -> Result<Node, Diagnostic> {
        let opcode = self.cx.opcode(opcode);
        let def = &self.cx[opcode];
        if let Some(mismatch) = def.why_opaque() {
            return Err(mismatch.diagnostic);
        }
        if def.control().is_some() {
            return Err(misuse(format!(
                "`{}` is control flow, not an instruction of the IR",
                def.spelling()
            ))
            .with_help("use `Builder::select`, `repeat`, `call` or `exit`"));
        }
        let mut operands: Vec<_> = operands.into_iter().map(|operand| operand.into().0).collect();
        // The hidden operands are the shortest run of plain values at the end without which the others fit.
        let mut hidden = Vec::new();
        let mut first_error = None;
        loop {
            match self.usage(def, &operands) {
                Ok((usage, args))
                    if usage.waits_for.is_some() || self.are_carry(&hidden, usage.reads_carry) =>
                {
                    return self.finish(opcode, &operands, &args, &usage, &hidden, Op::Inst);
                }
                Ok(_) if hidden.is_empty() => {
                    return Err(misuse(format!("`{}` takes the carry after its operands", def.spelling())));
                }
                Ok(_) => {}
                Err(error) => _ = first_error.get_or_insert(error),
            }
            match operands.pop() {
                Some(Shape::Term(crate::isa::Term { leaf: Given::Value(value), .. })) => {
                    hidden.insert(0, value)
                }
                _ => return Err(first_error.expect("all operands together were refused first")),
            }
        }
    }

    /// A call of a function, or of a value with the [`ConstKind::Prototype`], [`ConstKind::CallTargets`] or table that
    /// `targets` is. Each result is an [`Operand::result`] or a `.param` slot; each argument a value or a slot.
    ///
    /// # Errors
    /// If an operand has brackets or is no value. [`Module::verify`](super::Module::verify) checks the signature.
    pub fn call(
        &mut self,
        results: &[Operand],
        callee: impl Into<Operand>,
        args: &[Operand],
        targets: Option<Value>,
    ) -> Result<Node, Diagnostic> {
        let callee = callee.into();
        let is_plain = |operand: &Operand| matches!(&operand.0, Shape::Term(term) if term.sign.is_none() && term.selector.is_none() && term.offset.is_none());
        if !results.iter().chain(args).chain([&callee]).all(is_plain) {
            return Err(misuse("the operands of a call have no brackets, prefixes or suffixes"));
        }
        let list = |parts: &[Operand]| Shape::List(parts.iter().map(|part| part.0.clone()).collect());
        let mut operands = vec![list(results), callee.0, list(args)];
        let mut shapes = self.args(&operands)?;
        if let Some(targets) = targets {
            operands.push(Operand::from(targets).0);
            shapes.push(Shape::Term(crate::isa::Term::new(Arg::Function)));
        }
        let op = |inst| Op::Call { inst, is_uniform: false };
        self.finish(self.cx.opcode("call"), &operands, &shapes, &call_usage(&shapes, |_| None), &[], op)
    }

    /// A `Select`. `build_arm` fills the arm whose number it is given, and gives that arm's outputs: none
    /// if it ends in an exit.
    ///
    /// # Errors
    /// Those of `build_arm`, after which the function is as it was.
    pub fn select(
        &mut self,
        test: Test,
        condition: Value,
        mut build_arm: impl FnMut(&mut Builder<'_>, usize) -> Result<Vec<Value>, Diagnostic>,
    ) -> Result<Node, Diagnostic> {
        let node = self.body.new_select(test, condition);
        let mut types = Vec::new();
        for (index, arm) in self.body.at(node).region_handles().enumerate() {
            let outputs = build_arm(&mut self.inside(arm), index)?;
            if types.is_empty() {
                types.extend(outputs.iter().map(|&value| self.body.at(value).ty()));
            }
            self.body.regions[arm].outputs = self.body.pool.add(&outputs);
        }
        for arm in self.body.at(node).region_handles() {
            let at = self.body.at(arm);
            if at.outputs().is_empty() && at.last().is_some_and(|last| last.exit().is_some()) {
                let undefs: Vec<_> = types.iter().map(|&ty| self.undef(ty)).collect();
                self.body.regions[arm].outputs = self.body.pool.add(&undefs);
            }
        }
        for ty in types {
            self.body.push_node_output(node, ty, None);
        }
        Ok(self.insert(node))
    }

    /// A `Loop` that repeats while a predicate is true. `build_body` is given the values of this round, which start
    /// as `initial`, and gives the predicate and the values of the next. The last of those are the node's outputs.
    ///
    /// # Errors
    /// Those of `build_body`, after which the function is as it was.
    pub fn repeat(
        &mut self,
        initial: &[Value],
        build_body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Result<(Value, Vec<Value>), Diagnostic>,
    ) -> Result<Node, Diagnostic> {
        let node = self.body.new_loop(Test::If, initial);
        let region = self.body.at(node).region(0);
        let types: Vec<_> = initial.iter().map(|&value| self.body.at(value).ty()).collect();
        let inputs: Vec<_> = types.iter().map(|&ty| self.body.push_region_input(region, ty, None)).collect();
        let (condition, next) = build_body(&mut self.inside(region), &inputs)?;
        self.body.regions[region].outputs =
            self.body.pool.add(&[&[condition], &next[..], &next[..]].concat());
        for ty in types {
            self.body.push_node_output(node, ty, None);
        }
        Ok(self.insert(node))
    }

    /// Leaves the function. `results` are the `.reg` results of an [`Exit::Return`].
    pub fn exit(&mut self, exit: Exit, results: &[Value]) -> Node {
        let node = self.body.new_node(Op::Exit(exit, ExitHint::None), results);
        self.insert(node)
    }

    /// A copy of a node, with all that is nested in it. It reads the same values, and has outputs of its own.
    ///
    /// Those values have to be visible here. A copy of a convergent instruction is another program.
    ///
    /// # Panics
    /// If the node is another function's.
    pub fn copy(&mut self, node: Node) -> Node {
        let position = self.position();
        self.body.edit_with(self.cx, |e| e.clone_nodes(&[node], position, &mut Mapping::default())[0])
    }

    /// Inserts a snippet with `args` for its inputs, and gives its outputs, as [`Editor::paste`](super::Editor::paste) does.
    pub fn paste(&mut self, snippet: &Snippet, args: &[Value]) -> Vec<Value> {
        let position = self.position();
        self.body.edit_with(self.cx, |e| e.paste(snippet, position, args, &mut Mapping::default()))
    }

    /// `.pragma "text";`
    pub fn pragma(&mut self, text: &str) -> Node {
        let node = self.body.new_node(Op::Pragma(self.cx.intern(text)), &[]);
        self.insert(node)
    }

    fn position(&self) -> Position {
        self.next.map_or(Position::End(self.region), Position::Before)
    }

    fn inside(&mut self, region: Region) -> Builder<'_> {
        Builder { cx: self.cx, body: self.body, region, next: None, loc: self.loc }
    }

    fn insert(&mut self, node: Node) -> Node {
        // A region whose node is not in the function yet may still be given up.
        if self.body.at(self.region).parent().is_none_or(|owner| owner.parent().is_some()) {
            self.body.touch();
        }
        self.body.nodes[node].loc = self.loc;
        self.body.link(node, self.region, self.next);
        node
    }

    fn are_carry(&self, hidden: &[Value], reads_carry: bool) -> bool {
        hidden.len() == usize::from(reads_carry)
            && hidden.iter().all(|&value| self.body.at(value).ty() == Type::Carry)
    }

    /// A value fits wherever a bit-size register does, even if it is a number or a name: lifting moves it to one first.
    fn usage(
        &self,
        def: &OpcodeDef,
        operands: &[Shape<Given>],
    ) -> Result<(Usage, Vec<Shape<Arg>>), Diagnostic> {
        let mut args = self.args(operands)?;
        let mut registers = Vec::new();
        for operand in operands {
            // Between brackets, a name is more than its address.
            let is_bracketed = matches!(operand, Shape::Address(_) | Shape::Element(_));
            operand.for_each_leaf(&mut |given, _| {
                let value = if let Given::Value(value) = given { Some(self.body.at(*value)) } else { None };
                let is_movable = |value: &At<'_, Value>| match value.as_const(self.cx) {
                    Some(name) if name.is_address(self.cx) => !is_bracketed,
                    constant => constant.is_none() || value.as_bits(self.cx).is_some(),
                };
                registers
                    .push(value.filter(is_movable).and_then(|value| Some(value.ty().reg_type()?.untyped())));
            });
        }
        loop {
            let mismatch = match def.usage(&args) {
                Ok(usage) => return Ok((usage, args)),
                Err(mismatch) => mismatch,
            };
            let Place::Leaf(blamed) = mismatch.place else { return Err(mismatch.diagnostic) };
            let ty = registers.get_mut(blamed).and_then(Option::take).ok_or(mismatch.diagnostic)?;
            let mut leaves = 0..;
            let mut replace = |arg: &Arg, _| if leaves.next() == Some(blamed) { Arg::Reg(ty) } else { *arg };
            args = args.iter().map(|operand| operand.map(&mut replace)).collect();
        }
    }

    fn args(&self, operands: &[Shape<Given>]) -> Result<Vec<Shape<Arg>>, Diagnostic> {
        let mut is_whole = true;
        let mut arg = |given: &Given, _| {
            let arg = match given {
                Given::Value(value) => arg_of(self.cx, self.body.at(*value)),
                Given::Result(Type::Reg(ty)) => Some(Arg::Reg(*ty)),
                Given::Result(_) => None,
                Given::Literal(kind) => kind.as_arg(self.cx),
                Given::Special(reg) => Some(Arg::Special(*reg)),
                Given::Sink => Some(Arg::Sink),
            };
            is_whole &= arg.is_some();
            arg.unwrap_or(Arg::Sink)
        };
        let args = operands.iter().map(|operand| operand.map(&mut arg)).collect();
        if is_whole {
            Ok(args)
        } else {
            Err(misuse("a carry, a selector or a prototype is no operand of this instruction"))
        }
    }

    fn finish(
        &mut self,
        opcode: Opcode,
        operands: &[Shape<Given>],
        args: &[Shape<Arg>],
        usage: &Usage,
        hidden: &[Value],
        op: impl FnOnce(super::Inst) -> Op,
    ) -> Result<Node, Diagnostic> {
        let mut given = Vec::new();
        operands
            .iter()
            .for_each(|operand| operand.for_each_leaf(&mut |leaf, selector| given.push((leaf, selector))));
        let leaf = |(index, (given, selector)): (usize, &(&Given, Option<_>))| match given {
            // Lanes of one vector are one register; accumulators that start equal are not.
            Given::Value(value) if selector.is_some() => Leaf::Value(2 * value.index()),
            Given::Value(value)
                if !matches!(self.body.at(*value).as_const(self.cx), Some(ConstKind::Var(_))) =>
            {
                Leaf::Value(2 * index + 1)
            }
            Given::Result(_) => Leaf::Value(2 * index + 1),
            Given::Literal(kind @ ConstKind::Var(_)) if matches!(kind.as_arg(self.cx), Some(Arg::Reg(_))) => {
                Leaf::RegVariable
            }
            _ => Leaf::Other,
        };
        let leaves: Vec<_> = given.iter().enumerate().map(leaf).collect();
        let def = InstDef::new(self.cx, opcode, args, &leaves, usage);
        let (mut inputs, mut output_types) = (Vec::new(), Vec::new());
        for ((slot, (given, _)), role) in def.slots().into_iter().zip(given).zip(&usage.roles) {
            match (slot, given) {
                (Slot::Output(_), Given::Result(ty)) => output_types.push(*ty),
                (Slot::Output(_), _) => {
                    return Err(misuse("a written operand is made with `Operand::result`"));
                }
                (_, Given::Result(_)) => {
                    return Err(misuse("`Operand::result` stands where the instruction reads"));
                }
                (Slot::Update { input, .. }, _) if input < inputs.len() => {}
                (Slot::Update { .. }, Given::Value(value)) => {
                    inputs.push(*value);
                    output_types.push(self.body.at(*value).ty());
                }
                (_, Given::Value(value)) => inputs.push(*value),
                // ptxas would take the bits as they are.
                (_, &Given::Literal(ConstKind::F32(bits))) if role.ty == ScalarType::F64 => {
                    inputs.push(self.bits(Type::F64, f64::from(f32::from_bits(bits)).to_bits()))
                }
                (_, Given::Literal(kind)) => {
                    inputs.push(self.constant(ConstDef::new(role.ty.into(), kind.clone())))
                }
                (_, Given::Special(_) | Given::Sink) => {}
            }
        }
        inputs.extend(hidden);
        output_types.extend(usage.writes_carry.then_some(Type::Carry));
        if usage.waits_for.is_some() {
            output_types.extend(hidden.iter().map(|&value| self.body.at(value).ty()));
        }
        let node = self.body.new_node(op(self.cx.intern(def)), &inputs);
        for ty in output_types {
            self.body.push_node_output(node, ty, None);
        }
        Ok(self.insert(node))
    }
}

pub(super) fn misuse(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Ir, message)
}
