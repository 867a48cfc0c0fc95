//! `ptxt.ir.Func`, `Kernel` and `Variable`.

use ptxt::ir::{self, Exit, Subject, Symbol, Type, VarDef, VarType};
use ptxt::isa::{AddressSpace, ScalarType, StateSpace};
use ptxt::launch::{LaunchChange, Scalar};
use ptxt::print::Plan;
use pyo3::prelude::*;

use super::{Node, Owner, Region, State, Value, invalid, operand, types};
use crate::boundary::{Fallible, detached};
use crate::isa::{Mirror, Mirrored};
use crate::pass::{self, refusal};

/// A kernel or a device function with its code, as a pass is given it.
///
/// Its nodes, values and regions can be used only with it, and only until the pass returns.
#[pyclass(frozen, subclass, eq, hash, module = "ptxt.ir")]
#[derive(PartialEq, Eq, Hash)]
pub struct Func(pub Owner);

#[pymethods]
impl Func {
    /// Its symbol.
    #[getter]
    fn name(&self) -> Fallible<String> {
        self.0.read(|state| Ok(state.func.cx()[state.func.def().name()].to_owned()))
    }

    /// Its name in C++ or Rust, if the symbol is a mangled one.
    #[getter]
    fn demangled_name(&self) -> Fallible<Option<String>> {
        self.0.read(|state| Ok(state.func.def().demangled_name(state.func.cx())))
    }

    /// Whether it is a kernel.
    #[getter]
    fn is_kernel(&self) -> Fallible<bool> {
        self.0.read(|state| Ok(state.func.def().is_kernel()))
    }

    /// The architecture in the module's `.target`, such as `sm_90a`.
    #[getter]
    fn target(&self) -> Fallible<String> {
        self.0.read(|state| Ok(state.func.module().arch().to_string()))
    }

    /// The module's `.address_size`.
    #[getter]
    fn address_bits(&self) -> Fallible<Option<u32>> {
        self.0.read(|state| Ok(state.func.module().address_bits()))
    }

    /// Its parameters.
    #[getter]
    fn params(&self) -> Fallible<Vec<Variable>> {
        self.0.read(|state| Ok(state.func.def().params().map(|(var, _)| self.0.variable(var)).collect()))
    }

    /// The variables that it declares.
    #[getter]
    fn variables(&self) -> Fallible<Vec<Variable>> {
        self.0.read(|state| Ok(state.body().vars().map(|(var, _)| self.0.variable(var)).collect()))
    }

    /// The region that holds all its code.
    #[getter]
    fn root(&self) -> Fallible<Region> {
        self.0.read(|state| Ok(self.0.region(state.body().root())))
    }

    /// Its nodes at any depth, each before those nested in it. Edits do not disturb the list.
    fn nodes(&self) -> Fallible<Vec<Node>> {
        self.0.read(|state| Ok(self.0.nodes(state.body().nodes())))
    }

    /// The module's variable with this name.
    #[pyo3(signature = (name, /))]
    fn module_variable(&self, name: &str) -> Fallible<Option<Variable>> {
        self.0.read(|state| {
            Ok(state.func.module().find(name).and_then(Symbol::as_var).map(|it| self.0.variable(it)))
        })
    }

    /// The module's variables that it needed before the pass, itself or through other functions and variables.
    fn needed_variables(&self, py: Python<'_>) -> PyResult<Vec<Variable>> {
        detached(py, || {
            self.0.read(|state| {
                let needed = state.func.call_graph().reachable_from([state.func.func().into()]);
                Ok(needed.symbols().filter_map(Symbol::as_var).map(|var| self.0.variable(var)).collect())
            })
        })
    }

    /// All that a run of it can execute, as it was before the pass: itself, and then its callees, only to be read.
    ///
    /// Raises `Refusal` if some of that is unknown: an opaque instruction, an import or the target of an indirect call.
    fn code_run(&self, py: Python<'_>) -> PyResult<Vec<Self>> {
        let code = detached(py, || {
            self.0.read(|State { func, .. }| {
                let (module, graph) = (func.module(), func.call_graph());
                let reached = graph.reachable_from([func.func().into()]);
                let copy = |def: &ir::FuncDef| {
                    let mut funcs = reached.symbols().filter_map(Symbol::as_func);
                    func.sibling(funcs.find(|&it| module.name(it) == def.name())?).map(Owner::for_reading)
                };
                let code = graph.code_run_by(module, func.func());
                Ok(code.map(|code| code.into_iter().filter_map(|(def, _)| copy(def)).map(Self).collect()))
            })
        })?;
        code.map_err(|reason| refusal(py, &reason))
    }

    /// Declares an array of bytes in the function, in the space `LOCAL`, `SHARED` or `PARAM`.
    #[pyo3(signature = (name, space, size_bytes, /, *, align_bytes = 16))]
    fn add_variable(
        &self,
        name: &str,
        space: &Bound<'_, PyAny>,
        size_bytes: u32,
        align_bytes: u16,
    ) -> Fallible<Variable> {
        let space = AddressSpace::from_python(space)?.state_space();
        if !matches!(space, StateSpace::Local | StateSpace::Shared | StateSpace::Param) {
            return Err(invalid(format!("a pass cannot declare a `{space}` variable in a function")));
        }
        if size_bytes == 0 || !align_bytes.is_power_of_two() {
            return Err(invalid("expected a size above 0, and an alignment that is a power of two"));
        }
        let ty = VarType::new(space, ScalarType::B8).array(size_bytes.into()).aligned(align_bytes.into());
        let name = check_name(name)?;
        let var = self.0.write(|state| {
            Ok(state.func.edit(|e| {
                let cx = e.cx();
                e.add_var(cx, VarDef::new(cx, name, ty))
            }))
        })?;
        Ok(self.0.variable(var))
    }

    /// Makes nodes that follow each other run only if a predicate is true, and gives the new select. If it is false, their
    /// results are undefined.
    #[pyo3(signature = (nodes, predicate, /))]
    fn wrap_in_if(&self, nodes: Vec<Node>, predicate: &Value) -> Fallible<Node> {
        self.0.write(|state| {
            let (nodes, predicate) =
                (state.check_run(&nodes)?, state.check_source_as(predicate, Type::PRED)?);
            Ok(self.0.node(state.func.edit(|e| e.wrap_in_if(&nodes, predicate))))
        })
    }

    /// Makes nodes that follow each other the body of `for (i = start; i < end; i += step)`, on unsigned integers of one
    /// width, and gives that body and `i`. Later code reads the results of the last iteration.
    #[pyo3(signature = (nodes, start, end, step, /))]
    fn wrap_in_loop(
        &self,
        nodes: Vec<Node>,
        start: &Value,
        end: &Value,
        step: &Value,
    ) -> Fallible<(Region, Value)> {
        self.0.write(|state| {
            let (nodes, start) = (state.check_run(&nodes)?, state.check_integer(start)?);
            let [end, step] = [end, step].map(|value| {
                let value = state.check_source_as(value, state.ty(start))?;
                state.check_is_integer(value)
            });
            let (end, step) = (end?, step?);
            let (body, counter) = state.func.edit(|e| e.wrap_in_loop(&nodes, start, end, step));
            Ok((self.0.region(body), self.0.value(counter)))
        })
    }

    /// Makes threads leave only through the end of the root, so that code built there runs when any of them ends.
    ///
    /// A barrier does not wait for a thread that has left, but does for one that now only skips it.
    fn merge_exits(&self) -> Fallible<()> {
        self.0.write(|state| {
            state.func.verify()?;
            let kinds = &[Exit::Return, Exit::Thread][..if state.func.def().is_kernel() { 2 } else { 1 }];
            state.func.edit(|e| e.merge_exits(kinds));
            Ok(())
        })
    }

    /// Makes `nodes`, and all in them, read values in the place of a special register such as `%ctaid`: the first for its
    /// `.x`, or for all of it if it has no lanes. The lanes beyond those given stay.
    #[pyo3(signature = (nodes, name, /, *lanes))]
    fn replace_special(&self, nodes: Vec<Node>, name: &str, lanes: Vec<Value>) -> Fallible<()> {
        let (reg, None) = operand::special(name)? else {
            return Err(invalid(
                "name the register without a lane, and give a value for each lane from `.x` on",
            ));
        };
        self.0.write(|state| {
            let nodes = nodes.iter().map(|node| state.check_node(node)).collect::<Fallible<Vec<_>>>()?;
            let lanes = lanes.iter().map(|value| state.check_integer(value)).collect::<Fallible<Vec<_>>>()?;
            state.func.verify()?;
            Ok(state.func.edit(|e| e.replace_special(&nodes, reg, &lanes))?)
        })
    }

    /// Raises `ptxt.Error` if the edits so far have left the IR invalid. The pipeline does that after the pass.
    fn verify(&self) -> Fallible<()> {
        self.0.read(|state| Ok(state.func.verify()?))
    }

    /// Leaves a note on the function, for prints and pages.
    #[pyo3(signature = (text, /))]
    fn note(&self, text: &str) -> Fallible<()> {
        self.0.write(|state| {
            state.func.edit(|e| e.note(Subject::Whole, text));
            Ok(())
        })
    }

    /// Tells the user something about the function.
    #[pyo3(signature = (message, /))]
    fn warn(&self, message: &str) -> Fallible<()> {
        self.0.write(|state| {
            let warning = state.func.def().error(message);
            state.func.warn(warning);
            Ok(())
        })
    }

    /// Says why the pass leaves the function, or the code at a node, alone: for `--remarks` and `Module.remarks`.
    #[pyo3(signature = (reason, /, at = None))]
    fn remark(&self, reason: &str, at: Option<Node>) -> Fallible<()> {
        self.0.write(|state| {
            let reason = match at {
                Some(node) => state.body().at(state.check_node(&node)?).error(reason),
                None => state.func.def().error(reason),
            };
            state.func.skip(reason);
            Ok(())
        })
    }

    /// Where a `Refusal` points.
    #[getter(_span)]
    fn span(&self) -> Fallible<Option<(u32, u32)>> {
        self.0.read(|state| Ok(pass::span(&state.func.def().error(""))))
    }

    fn __str__(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || {
            let (module, func) = self.0.read(|State { func, .. }| {
                func.update_all();
                let mut module = func.module().clone();
                *module.func_mut(func.func()) = func.def().clone();
                Ok((module, func.func()))
            })?;
            Ok(Plan::for_module(&module).only([func]).pretty_print().to_string())
        })
    }

    fn __repr__(&self) -> String {
        format!("<Func: {}>", self.name().as_deref().unwrap_or("stale"))
    }
}

/// A kernel, as a `kernel_pass` is given it. It can also change the way in which it is launched, of which the user is
/// warned, and which `--test-each` follows.
///
/// These methods raise `Refusal` if the launch cannot change so, as that of a specialised kernel cannot.
#[pyclass(frozen, extends = Func, module = "ptxt.ir")]
pub struct Kernel(pub Owner);

impl Kernel {
    fn change_launch(&self, py: Python<'_>, change: LaunchChange) -> PyResult<()> {
        let changed = self.0.write(|state| Ok(state.func.def_mut().change_launch(change)))?;
        changed.map_err(|reason| refusal(py, &reason))
    }
}

#[pymethods]
impl Kernel {
    /// Adds a last parameter, and gives its value. With the argument `neutral`, the kernel is to do what it did.
    #[pyo3(signature = (name, ty, /, *, neutral))]
    fn add_param(&self, name: &str, ty: &str, neutral: &Bound<'_, PyAny>) -> Fallible<Value> {
        let (name, scalar) = (check_name(name)?, types::scalar(ty)?);
        let data_type = ty.parse().ok().filter(|_| scalar.bits() >= 16 && scalar != ScalarType::F16);
        let data_type = data_type
            .ok_or_else(|| invalid(format!("expected a type such as `u32` or `f64`, not `{ty}`")))?;
        let argument = Scalar::parse(data_type, neutral.str()?.to_str()?)?;
        self.change_launch(neutral.py(), LaunchChange::Pass(argument))?;
        self.0.write(|State { func, .. }| {
            let cx = func.module().cx().clone();
            Ok(self.0.value(func.def_mut().add_scalar_param(&cx, name, scalar)))
        })
    }

    /// Says that the x of the block is now to be divided by this number, exactly.
    #[pyo3(signature = (divisor, /))]
    fn divide_block(&self, py: Python<'_>, divisor: u32) -> PyResult<()> {
        self.change_launch(py, LaunchChange::DivideBlock(divisor))
    }

    /// Says that the x of the grid is now to be divided by this number, and rounded up.
    #[pyo3(signature = (divisor, /))]
    fn divide_grid(&self, py: Python<'_>, divisor: u32) -> PyResult<()> {
        self.change_launch(py, LaunchChange::DivideGrid(divisor))
    }
}

fn check_name(name: &str) -> Fallible<&str> {
    let is_valid = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    is_valid
        .then_some(name)
        .ok_or_else(|| invalid(format!("`{name}` is not a letter and then letters, digits and `_`")))
}

/// A variable or a parameter. As an operand, it is its name.
#[pyclass(frozen, eq, hash, module = "ptxt.ir")]
#[derive(PartialEq, Eq, Hash)]
pub struct Variable {
    pub(super) owner: Owner,
    pub(super) handle: ir::Var,
}

#[pymethods]
impl Variable {
    /// Its name.
    #[getter]
    fn name(&self) -> Fallible<String> {
        self.owner.read(|State { func, .. }| Ok(func.cx()[func.var(self.handle).name()].to_owned()))
    }

    /// Where it lives; None for one that has no address, such as a `.reg`.
    #[getter]
    fn space(&self) -> Fallible<Mirrored<Option<AddressSpace>>> {
        self.owner.read(|state| Ok(Mirrored(AddressSpace::of(state.func.var(self.handle).ty().space))))
    }

    /// Its size; None if its declaration leaves that open.
    #[getter]
    fn size_bytes(&self) -> Fallible<Option<u64>> {
        self.owner.read(|state| Ok(state.func.var(self.handle).size_bytes()))
    }

    fn __repr__(&self) -> String {
        format!("<Variable: {}>", self.name().as_deref().unwrap_or("stale"))
    }
}
