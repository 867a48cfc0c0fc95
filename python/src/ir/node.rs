//! `ptxt.ir.Node`

use ptxt::Context;
use ptxt::analysis::cost;
use ptxt::ir::{self, At, ConstKind, Exit, NodeKind, Use};
use pyo3::prelude::*;

use super::expr::Expr;
use super::{Operand, Owner, Region, State, Value, invalid, operand};
use crate::boundary::{Fallible, class};
use crate::isa;

/// An instruction, a call, a select, a loop, an exit or a pragma. It reads inputs and makes outputs.
///
/// What does not apply to its `kind` is None or empty.
#[pyclass(frozen, eq, hash, from_py_object, module = "ptxt.ir")]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Node {
    pub(super) owner: Owner,
    pub(super) handle: ir::Node,
}

impl Node {
    fn read<T>(&self, read: impl FnOnce(At<'_, ir::Node>, &Context) -> T) -> Fallible<T> {
        self.owner.read(|state| Ok(read(state.body().at(state.check_node(self)?), state.func.cx())))
    }

    /// As [`Node::read`], for one that looks at the values that the node reads.
    fn read_uses<T>(&self, read: impl FnOnce(At<'_, ir::Node>, &State) -> T) -> Fallible<T> {
        self.owner.read(|state| {
            state.update(state.check_node(self)?);
            Ok(read(state.body().at(self.handle), state))
        })
    }

    fn write<T>(&self, write: impl FnOnce(&mut State, ir::Node) -> Fallible<T>) -> Fallible<T> {
        self.owner.write(|state| {
            state.update(state.check_node(self)?);
            write(state, self.handle)
        })
    }
}

fn kind_name(node: At<'_, ir::Node>) -> &'static str {
    match node.kind() {
        NodeKind::Inst(_) => "INSTRUCTION",
        NodeKind::Call(_) => "CALL",
        NodeKind::Select(_) => "SELECT",
        NodeKind::Loop(_) => "LOOP",
        NodeKind::Exit(Exit::Return) => "RETURN",
        NodeKind::Exit(Exit::Thread) => "EXIT",
        NodeKind::Exit(Exit::Trap) => "TRAP",
        NodeKind::Exit(_) => "UNREACHABLE",
        NodeKind::Pragma(_) => "PRAGMA",
        _ => unreachable!("a structured function has no jumps"),
    }
}

#[pymethods]
impl Node {
    /// What it is.
    #[getter]
    fn kind<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        class!(py, "ptxt.ir", "NodeKind")?.getattr(self.read(|node, _| kind_name(node))?)
    }

    /// The opcode with its modifiers, as it was written. To decide anything, match on `semantics`.
    #[getter]
    fn opcode(&self) -> Fallible<Option<String>> {
        self.read(|node, cx| Some(node.opcode(cx)?.spelling().to_owned()))
    }

    /// What the instruction means: one of the classes of `ptxt.isa`.
    #[getter]
    fn semantics<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.opcode()?.map(|spelling| isa::decode(py, &spelling)).transpose()
    }

    /// The instruction as an expression, if it is a plain integer, logic or move instruction.
    #[getter]
    pub(super) fn expr(&self) -> Fallible<Option<Expr>> {
        self.read_uses(|_, state| Expr::of(&self.owner, state.func.cx(), state.body(), self.handle))
    }

    /// The values that it reads, apart from those read inside its regions.
    #[getter]
    fn inputs(&self) -> Fallible<Vec<Value>> {
        self.read_uses(|node, _| self.owner.values(node.inputs()))
    }

    /// The values that it makes.
    #[getter]
    fn outputs(&self) -> Fallible<Vec<Value>> {
        self.read(|node, _| self.owner.values(node.outputs()))
    }

    /// The operands of an instruction as PTX has them, and as `Builder.inst` and `set_operands` take them.
    #[getter]
    fn operands(&self) -> Fallible<Vec<Operand>> {
        let operands = self.read_uses(|node, state| node.operands(state.func.cx()))?;
        Ok(operands.into_iter().map(|operand| Operand::new(Some(&self.owner), operand)).collect())
    }

    /// The base and the offset in the `[base+offset]` of a load, a store or an atomic.
    #[getter]
    fn address(&self) -> Fallible<Option<(Value, i64)>> {
        let address = self.read_uses(|node, state| node.address(state.func.cx()))?;
        Ok(address.map(|(base, offset)| (self.owner.value(base), offset)))
    }

    /// The special registers that it reads, such as `%tid.x`.
    #[getter]
    fn special_reads(&self) -> Fallible<Vec<String>> {
        self.read(|node, cx| node.special_reads(cx).map(operand::special_name).collect())
    }

    /// The name of the function that a direct call calls.
    #[getter]
    fn callee(&self) -> Fallible<Option<String>> {
        self.read_uses(|node, state| {
            let cx = state.func.cx();
            let &ConstKind::Func(func) = state.body().at(node.call(cx)?.callee()).as_const(cx)? else {
                return None;
            };
            Some(cx[state.func.module().name(func)].to_owned())
        })
    }

    /// What it does besides computing its outputs, with all that is nested in it.
    #[getter]
    fn effects<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        class!(py, "ptxt.ir", "Effects")?.call1((self.read(|node, cx| node.effects(cx).bits())?,))
    }

    /// About how many machine instructions it takes, without those of its regions.
    #[getter]
    fn cost(&self) -> Fallible<usize> {
        self.read(|node, cx| cost::of_node(cx, node))
    }

    /// Its line in the text that was loaded; None if a pass made it.
    #[getter]
    fn line(&self) -> Fallible<Option<usize>> {
        self.owner.read(|state| Ok(state.func.line(state.check_node(self)?)))
    }

    /// The file and the line that it was compiled from, if the PTX has `.loc`.
    #[getter]
    fn source(&self) -> Fallible<Option<(String, u32)>> {
        self.read_uses(|node, state| {
            let position = state.func.cx()[node.loc()?].position;
            Some((state.func.module().file_path(position.file)?.to_owned(), position.line))
        })
    }

    /// The region that holds it.
    #[getter]
    fn parent(&self) -> Fallible<Region> {
        self.read(|node, _| self.owner.region(node.parent().expect("it has not been removed").handle()))
    }

    /// The node after it in its region.
    #[getter]
    fn next(&self) -> Fallible<Option<Self>> {
        self.read(|node, _| Some(self.owner.node(node.next()?.handle())))
    }

    /// The node before it in its region.
    #[getter]
    fn previous(&self) -> Fallible<Option<Self>> {
        self.read(|node, _| Some(self.owner.node(node.previous()?.handle())))
    }

    /// The arms of a select, or the body of a loop.
    #[getter]
    fn regions(&self) -> Fallible<Vec<Region>> {
        self.read(|node, _| node.regions().map(|region| self.owner.region(region.handle())).collect())
    }

    /// The value that a select or a loop tests.
    #[getter]
    fn condition(&self) -> Fallible<Option<Value>> {
        self.read_uses(|node, _| Some(self.owner.value(node.tested()?)))
    }

    /// The index of the arm that a select takes if its condition has these bits. A loop repeats for 0, and ends for 1.
    #[pyo3(signature = (condition, /))]
    fn arm_for(&self, condition: u64) -> Fallible<Option<usize>> {
        self.read(|node, _| node.test()?.arm_for(condition))
    }

    /// Of a select on a predicate: that, the arm for when it is true, and the arm for when it is false.
    #[getter]
    fn as_if(&self) -> Fallible<Option<(Value, Region, Region)>> {
        self.read_uses(|node, _| {
            let (predicate, then, otherwise) = node.as_select()?.as_if()?;
            Some((
                self.owner.value(predicate),
                self.owner.region(then.handle()),
                self.owner.region(otherwise.handle()),
            ))
        })
    }

    /// The values that a loop carries from one iteration to the next.
    #[getter]
    fn carried<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let all: Vec<_> =
            self.read_uses(|node, _| node.as_loop().into_iter().flat_map(|it| it.carried()).collect())?;
        let (class, value) = (class!(py, "ptxt.ir", "Carried")?, |value| self.owner.value(value));
        all.into_iter().map(|it| class.call1((value(it.initial), value(it.inside), value(it.next)))).collect()
    }

    /// Removes it, and makes all that read its outputs read these values, one for each.
    #[pyo3(signature = (*values))]
    fn replace(&self, values: Vec<Value>) -> Fallible<()> {
        self.write(|state, node| {
            let outputs = self.owner.values(state.body().at(node).outputs());
            if values.len() != outputs.len() {
                return Err(invalid(format!("expected a value for each of {} outputs", outputs.len())));
            }
            if values.iter().any(|value| outputs.contains(value)) {
                return Err(invalid("a node cannot give way to its own output"));
            }
            let pairs = outputs.iter().zip(&values).map(|(old, new)| state.check_replacement(old, new));
            for (old, new) in pairs.collect::<Fallible<Vec<_>>>()? {
                state.func.edit(|e| e.replace(old, new));
            }
            state.remove(node);
            Ok(())
        })
    }

    /// Removes it, with all that is nested in it. By the end of the pass, nothing may read its outputs.
    fn remove(&self) -> Fallible<()> {
        self.write(|state, node| {
            state.remove(node);
            Ok(())
        })
    }

    /// Gives the instruction another opcode or other modifiers. It keeps its operands and outputs.
    #[pyo3(signature = (opcode, /))]
    fn set_opcode(&self, opcode: &Bound<'_, PyAny>) -> Fallible<()> {
        let spelling = isa::spelling(opcode)?;
        self.write(|state, node| {
            state.func.edit(|e| {
                let cx = e.cx();
                e.set_opcode(cx, node, &spelling)
            })?;
            Ok(())
        })
    }

    /// Gives the instruction other `operands`. It keeps its outputs.
    #[pyo3(signature = (operands, /))]
    fn set_operands(&self, operands: Vec<Operand>) -> Fallible<()> {
        self.write(|state, node| {
            let operands = state.check_operands(operands)?;
            Ok(state.func.edit(|e| e.set_operands(node, operands))?)
        })
    }

    /// Changes one of its `inputs`.
    #[pyo3(signature = (index, value, /))]
    fn set_input(&self, index: usize, value: &Value) -> Fallible<()> {
        self.write(|state, node| state.set_use(Use::NodeInput(node, index), value))
    }

    /// Changes its `condition`. It applies the same test to the new one.
    #[pyo3(signature = (value, /))]
    fn set_condition(&self, value: &Value) -> Fallible<()> {
        self.write(|state, node| {
            let place = state.body().at(node).tested_use();
            state.set_use(place.ok_or_else(|| invalid("only a select or a loop has a condition"))?, value)
        })
    }

    /// Gives a select or a loop one more output, for which each of its regions yields one of these values.
    #[pyo3(signature = (*values))]
    fn add_output(&self, values: Vec<Value>) -> Fallible<Value> {
        self.write(|state, node| {
            if values.is_empty() || values.len() != state.body().at(node).regions().len() {
                return Err(invalid("expected one value for each region of a select or a loop"));
            }
            let ty = state.ty(state.check_value(&values[0])?);
            let values =
                values.iter().map(|it| state.check_source_as(it, ty)).collect::<Fallible<Vec<_>>>()?;
            Ok(self.owner.value(state.func.edit(|e| e.add_output(node, ty, &values))))
        })
    }

    /// Makes a loop carry one more value, and gives that as the body reads it. It stays `initial` until `set_next`.
    #[pyo3(signature = (initial, /))]
    fn add_carried(&self, initial: &Value) -> Fallible<Value> {
        self.write(|state, node| {
            state.body().at(node).as_loop().ok_or_else(|| invalid("only a loop carries values"))?;
            let initial = state.check_source(initial)?;
            let ty = state.ty(initial);
            Ok(self.owner.value(state.func.edit(|e| e.add_carried(node, ty, initial)).inside))
        })
    }

    /// Makes `value` what the carried value `inside` is in a loop's next iteration.
    #[pyo3(signature = (inside, value, /))]
    fn set_next(&self, inside: &Value, value: &Value) -> Fallible<()> {
        self.write(|state, node| {
            let (inside, looped) = (state.check_value(inside)?, state.body().at(node).as_loop());
            let carried = looped.and_then(|it| it.carried().find(|it| it.inside == inside));
            state.set_use(
                carried.ok_or_else(|| invalid("the node does not carry that value"))?.next_use,
                value,
            )
        })
    }

    /// Leaves a note on it, for prints and pages.
    #[pyo3(signature = (text, /))]
    fn note(&self, text: &str) -> Fallible<()> {
        self.write(|state, node| {
            state.func.edit(|e| e.note(node, text));
            Ok(())
        })
    }

    /// Tells the user something, with the line of this node.
    #[pyo3(signature = (message, /))]
    fn warn(&self, message: &str) -> Fallible<()> {
        self.write(|state, node| {
            let warning = state.body().at(node).error(message);
            state.func.warn(warning);
            Ok(())
        })
    }

    /// Where a `Refusal` points.
    #[getter(_span)]
    fn span(&self) -> Fallible<Option<(u32, u32)>> {
        self.read(|node, _| crate::pass::span(&node.error("")))
    }

    fn __repr__(&self) -> String {
        let what = self.read(|node, cx| match node.opcode(cx) {
            Some(opcode) => opcode.spelling().to_owned(),
            None => kind_name(node).to_lowercase(),
        });
        format!("<{:?}: {}>", self.handle, what.as_deref().unwrap_or("stale"))
    }
}
