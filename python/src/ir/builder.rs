//! `ptxt.ir.Builder`

use std::collections::HashMap;

use ptxt::Diagnostic;
use ptxt::ir::{self, At, Exit, Mapping, Position, Test, Type};
use ptxt::isa::{AddressSpace, ScalarType};
use pyo3::prelude::*;

use super::{Node, Operand, Owner, Region, State, Value, expr, invalid, operand, types};
use crate::boundary::Fallible;
use crate::isa::{self, Mirror};

/// Inserts nodes one after the other, from a place that `before`, `after`, `at_start` or `at_end` picks.
///
/// An instruction that PTX lacks, or whose operands do not fit it, raises `ptxt.Error` and adds nothing.
#[pyclass(module = "ptxt.ir")]
pub struct Builder {
    owner: Owner,
    position: Position,
}

/// What a method gives, by which the builder finds the last node that it has built.
trait Built: Copy {
    fn node(self, body: &ir::FuncBody) -> Option<ir::Node>;
}

impl Built for ir::Node {
    fn node(self, _: &ir::FuncBody) -> Option<ir::Node> {
        Some(self)
    }
}

impl Built for ir::Value {
    fn node(self, body: &ir::FuncBody) -> Option<ir::Node> {
        body.at(self).maker().map(At::handle)
    }
}

impl<T: Built> Built for Option<T> {
    fn node(self, body: &ir::FuncBody) -> Option<ir::Node> {
        self?.node(body)
    }
}

impl Builder {
    fn at(owner: &Owner, position: Position) -> Fallible<Self> {
        let builder = Self { owner: owner.clone(), position };
        owner.write(|state| builder.check_position(state))?;
        Ok(builder)
    }

    fn check_position(&self, state: &State) -> Fallible<()> {
        match self.position {
            Position::Before(node) | Position::After(node) => {
                state.check_node(&self.owner.node(node)).map(drop)
            }
            Position::Start(it) | Position::End(it) => state.check_region(&self.owner.region(it)).map(drop),
            _ => Ok(()),
        }
    }

    /// Runs `insert`, which is given a valid position, and moves on past the node that it ends with.
    fn insert<T: Built>(&mut self, insert: impl FnOnce(&mut State, Position) -> Fallible<T>) -> Fallible<T> {
        let (built, last) = self.owner.write(|state| {
            self.check_position(state)?;
            let built = insert(state, self.position)?;
            Ok((built, built.node(state.body())))
        })?;
        if let (Position::After(_) | Position::Start(_), Some(last)) = (self.position, last) {
            self.position = Position::After(last);
        }
        Ok(built)
    }

    fn build<T: Built>(
        &mut self,
        operands: Vec<Operand>,
        build: impl FnOnce(&mut ir::Builder<'_>, Vec<ir::Operand>) -> Result<T, Diagnostic>,
    ) -> Fallible<T> {
        self.insert(|state, position| {
            let operands = state.check_operands(operands)?;
            Ok(state.func.edit(|e| build(&mut e.builder(position), operands))?)
        })
    }

    fn leave(&mut self, exit: Exit, results: &[Value]) -> Fallible<Node> {
        let node = self.insert(|state, position| {
            let results = results.iter().map(|it| state.check_source(it)).collect::<Fallible<Vec<_>>>()?;
            Ok(state.func.edit(|e| e.builder(position).exit(exit, &results)))
        })?;
        Ok(self.owner.node(node))
    }
}

#[pymethods]
impl Builder {
    /// Builds before a node.
    #[staticmethod]
    #[pyo3(signature = (node, /))]
    fn before(node: &Node) -> Fallible<Self> {
        Self::at(&node.owner, Position::Before(node.handle))
    }

    /// Builds after a node.
    #[staticmethod]
    #[pyo3(signature = (node, /))]
    fn after(node: &Node) -> Fallible<Self> {
        Self::at(&node.owner, Position::After(node.handle))
    }

    /// Builds before the nodes of a region, but after any pragmas that head it.
    #[staticmethod]
    #[pyo3(signature = (region, /))]
    fn at_start(region: &Region) -> Fallible<Self> {
        Self::at(&region.owner, Position::Start(region.handle))
    }

    /// Builds after the nodes of a region, but before an exit that ends it.
    #[staticmethod]
    #[pyo3(signature = (region, /))]
    fn at_end(region: &Region) -> Fallible<Self> {
        Self::at(&region.owner, Position::End(region.handle))
    }

    /// An instruction whose first operand is a result of type `ty`, which this gives.
    #[pyo3(signature = (opcode, ty, /, *sources))]
    fn value(&mut self, opcode: &Bound<'_, PyAny>, ty: &str, sources: Vec<Operand>) -> Fallible<Value> {
        let (spelling, ty) = (isa::spelling(opcode)?, types::parse(ty)?);
        self.build(sources, |b, sources| b.value(&spelling, ty, sources)).map(|it| self.owner.value(it))
    }

    /// An instruction with all its operands. One that reads the carry takes it after them.
    #[pyo3(signature = (opcode, /, *operands))]
    fn inst(&mut self, opcode: &Bound<'_, PyAny>, operands: Vec<Operand>) -> Fallible<Node> {
        let spelling = isa::spelling(opcode)?;
        self.build(operands, |b, operands| b.inst(&spelling, operands)).map(|it| self.owner.node(it))
    }

    /// A basic operation on sources of type `ty`. Where signs do not matter, any type of that width will do.
    #[pyo3(signature = (op, ty, /, *sources))]
    fn expr(&mut self, op: &Bound<'_, PyAny>, ty: &str, sources: Vec<Operand>) -> Fallible<Value> {
        let (op, ty) = (expr::basic_op(op)?, types::scalar(ty)?);
        self.build(sources, |b, sources| b.try_expr(op, ty, sources)).map(|it| self.owner.value(it))
    }

    /// An integer cut or extended to the width of `ty`: with its sign, if `ty` has one.
    #[pyo3(signature = (value, ty, /))]
    fn resize(&mut self, value: &Value, ty: &str) -> Fallible<Value> {
        let ty = Some(types::scalar(ty)?).filter(|ty| !ty.is_float() && (16..=64).contains(&ty.bits()));
        let ty = ty.ok_or_else(|| invalid("expected an integer type of 16, 32 or 64 bits"))?;
        let (source, bits) = self.owner.write(|state| {
            let source = state.check_integer(value)?;
            Ok((source, state.ty(source).scalar_bits()))
        })?;
        if bits == Some(ty.bits()) {
            return Ok(value.clone());
        }
        self.build(Vec::new(), |b, _| Ok(b.resize(source, ty))).map(|it| self.owner.value(it))
    }

    /// Reads a special register, such as `%laneid` or `%tid.x`.
    #[pyo3(signature = (name, /))]
    fn special(&mut self, name: &str) -> Fallible<Value> {
        let (reg, lane) = operand::special(name)?;
        if lane.is_none() && reg.ty().lanes() > 1 {
            return Err(invalid(format!("`{name}` is a vector: name a lane, as in `{name}.x`")));
        }
        self.build(Vec::new(), |b, _| Ok(b.special(reg, lane.unwrap_or(0)))).map(|it| self.owner.value(it))
    }

    /// The value that is this number. As an operand, the number itself will do.
    #[pyo3(signature = (ty, number, /))]
    fn constant(&self, ty: &str, number: &Bound<'_, PyAny>) -> Fallible<Value> {
        let (ty, bits) = match types::scalar(ty)? {
            ScalarType::F32 => (Type::F32, number.extract::<f32>()?.to_bits().into()),
            ScalarType::F64 => (Type::F64, number.extract::<f64>()?.to_bits()),
            ty if !ty.is_float() && ty.bits() <= 64 => (ty.into(), operand::bits(number.extract()?)?),
            _ => return Err(invalid(format!("PTX has no constants of type `{ty}`"))),
        };
        self.owner.write(|state| {
            self.check_position(state)?;
            Ok(self.owner.value(state.func.edit(|e| e.builder(self.position).bits(ty, bits))))
        })
    }

    /// A value with any bits.
    #[pyo3(signature = (ty, /))]
    fn undefined(&self, ty: &str) -> Fallible<Value> {
        let ty = types::parse(ty)?;
        self.owner.write(|state| Ok(self.owner.value(state.func.edit(|e| e.undef(ty)))))
    }

    /// Computes in 64 bits the address that `[base+offset]` or `array[index]` stands for, in an instruction that names
    /// this space, or is generic. None for any other operand, such as that of a texture.
    #[pyo3(signature = (operand, space, /))]
    fn address(&mut self, operand: Operand, space: &Bound<'_, PyAny>) -> Fallible<Option<Value>> {
        let space = Option::<AddressSpace>::from_python(space)?.map(AddressSpace::state_space);
        let address = self.insert(|state, position| {
            let operand = state.check_operands(vec![operand])?.remove(0);
            // Of `array[index]`, the array is a name, and so is the base of most accesses to a parameter.
            for value in operand.parts().filter_map(|part| part.value()).filter(|_| operand.is_address()) {
                if state.body().at(value).as_var(state.func.cx()).is_none() {
                    state.check_is_integer(value)?;
                }
            }
            Ok(state.func.edit(|e| e.builder(position).address(&operand, space)))
        })?;
        Ok(address.map(|it| self.owner.value(it)))
    }

    /// A call of the module's function with this name. A result is an `Operand.result` or a `.param` variable.
    #[pyo3(signature = (name, /, *args, results = Vec::new()))]
    fn call(&mut self, name: &str, args: Vec<Operand>, results: Vec<Operand>) -> Fallible<Node> {
        let node = self.insert(|state, position| {
            let callee = state.func.module().find(name).and_then(ir::Symbol::as_func);
            let callee = callee.ok_or_else(|| invalid(format!("the module has no function `{name}`")))?;
            let (args, results) = (state.check_operands(args)?, state.check_operands(results)?);
            Ok(state.func.edit(|e| e.builder(position).call(&results, callee, &args, None))?)
        })?;
        Ok(self.owner.node(node))
    }

    /// A select with two empty regions: the first for when the predicate is true. `Node.add_output` gives it results.
    #[pyo3(signature = (predicate, /))]
    fn select(&mut self, predicate: &Value) -> Fallible<Node> {
        let node = self.insert(|state, position| {
            let predicate = state.check_source_as(predicate, Type::PRED)?;
            Ok(state.func.edit(|e| e.builder(position).select(Test::If, predicate, |_, _| Ok(Vec::new())))?)
        })?;
        Ok(self.owner.node(node))
    }

    /// A loop with an empty body, which runs once until `Node.set_condition` gives it a predicate to repeat for.
    fn repeat(&mut self) -> Fallible<Node> {
        let node =
            self.build(Vec::new(), |b, _| b.repeat(&[], |b, _| Ok((b.int(Type::PRED, 0), Vec::new()))))?;
        Ok(self.owner.node(node))
    }

    /// `ret`, with the function's `.reg` results. Like `trap`, it has to end its region.
    #[pyo3(signature = (*results))]
    fn ret(&mut self, results: Vec<Value>) -> Fallible<Node> {
        self.leave(Exit::Return, &results)
    }

    /// `trap`
    fn trap(&mut self) -> Fallible<Node> {
        self.leave(Exit::Trap, &[])
    }

    /// A copy of a node with all that is nested in it, which reads the values of `replacing` in the place of its keys.
    #[pyo3(signature = (node, /, replacing = None))]
    fn copy(&mut self, node: &Node, replacing: Option<HashMap<Value, Value>>) -> Fallible<Node> {
        let copy = self.insert(|state, position| {
            let (node, mut map) = (state.check_node(node)?, Mapping::default());
            for inner in state.body().at(node).subtree().map(At::handle).collect::<Vec<_>>() {
                state.update(inner);
            }
            for (old, new) in replacing.iter().flatten() {
                let (old, new) = state.check_replacement(old, new)?;
                map.insert(old, new);
            }
            Ok(state.func.edit(|e| e.clone_nodes(&[node], position, &mut map))[0])
        })?;
        Ok(self.owner.node(copy))
    }

    /// Moves a node here, with all that is nested in it.
    #[pyo3(name = "move", signature = (node, /))]
    fn move_here(&mut self, node: &Node) -> Fallible<()> {
        let moved = self.insert(|state, position| {
            let (node, body) = (state.check_node(node)?, state.body());
            let region = match position {
                Position::Before(next) | Position::After(next) => body.at(next).parent(),
                Position::Start(region) | Position::End(region) => Some(body.at(region)),
                _ => None,
            };
            let owner = region.and_then(|region| region.parent());
            if owner
                .into_iter()
                .flat_map(|it| [it].into_iter().chain(it.ancestors()))
                .any(|it| it.handle() == node)
            {
                return Err(invalid("a node cannot move into itself"));
            }
            state.func.edit(|e| e.move_to(node, position));
            Ok(node)
        });
        moved.map(drop)
    }
}
