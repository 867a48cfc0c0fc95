//! The built-in analyses of `ptxt.analysis`: each keeps a result from the function's cache, and checks the handles that
//! it is asked about.

use std::sync::Arc;

use ptxt::analysis::{self, Aliasing, Base, IntRange, MemoryAccess, Pointer, Uniform};
use ptxt::ir::{self, Use};
use ptxt::isa::AddressSpace;
use ptxt::passes::{Analysis, PassContext};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::boundary::{Fallible, class};
use crate::ir::{Func, Node, Owner, Region, Value, invalid};
use crate::isa::Mirrored;

type Object<'py> = Bound<'py, PyAny>;

struct Snapshot<A> {
    owner: Owner,
    facts: Arc<A>,
}

impl<A: Analysis> Snapshot<A> {
    fn of(func: &Func) -> Fallible<Self> {
        Ok(Self { owner: func.0.clone(), facts: func.0.read(|state| Ok(state.func.analysis()?))? })
    }

    fn value(&self, value: &Value) -> Fallible<ir::Value> {
        self.owner.read(|state| state.check_value(value))
    }

    fn node(&self, node: &Node) -> Fallible<ir::Node> {
        self.owner.read(|state| state.check_node(node))
    }
}

/// The values that are the same number whenever they are made: sparse conditional constant propagation.
#[pyclass(frozen, module = "ptxt.analysis")]
pub struct Constants(Snapshot<analysis::Constants>);

#[pymethods]
impl Constants {
    #[new]
    #[pyo3(signature = (func, /))]
    fn new(func: &Func) -> Fallible<Self> {
        Snapshot::of(func).map(Self)
    }

    /// The bits of a value, if they are always the same.
    #[pyo3(signature = (value, /))]
    fn of_value(&self, value: &Value) -> Fallible<Option<u64>> {
        Ok(self.0.facts.of_value(self.0.value(value)?))
    }
}

/// What an effect or a result of the function depends on. What has been built since counts as dead.
#[pyclass(frozen, module = "ptxt.analysis")]
pub struct LiveCode(Snapshot<analysis::LiveCode>);

#[pymethods]
impl LiveCode {
    #[new]
    #[pyo3(signature = (func, /))]
    fn new(func: &Func) -> Fallible<Self> {
        Snapshot::of(func).map(Self)
    }

    /// Whether a node has to stay.
    #[pyo3(signature = (node, /))]
    fn is_live_node(&self, node: &Node) -> Fallible<bool> {
        Ok(self.0.facts.is_live_node(self.0.node(node)?))
    }

    /// Whether anything that has to stay reads a value.
    #[pyo3(signature = (value, /))]
    fn is_live_value(&self, value: &Value) -> Fallible<bool> {
        Ok(self.0.facts.is_live_value(self.0.value(value)?))
    }
}

struct UseLists(ir::Uses);

impl Analysis for UseLists {
    fn compute(func: &mut PassContext<'_>) -> Self {
        Self(ir::Uses::of(func.body()))
    }
}

/// Who reads each value.
#[pyclass(frozen, module = "ptxt.analysis")]
pub struct Uses(Snapshot<UseLists>);

#[pymethods]
impl Uses {
    #[new]
    #[pyo3(signature = (func, /))]
    fn new(func: &Func) -> Fallible<Self> {
        Snapshot::of(func).map(Self)
    }

    /// The nodes that have a value as an input, and the regions that end by giving it: in order, once for each use.
    #[pyo3(signature = (value, /))]
    fn of_value<'py>(&self, py: Python<'py>, value: &Value) -> PyResult<Vec<Object<'py>>> {
        let reader = |place: &Use| match *place {
            Use::NodeInput(node, _) => self.0.owner.node(node).into_bound_py_any(py),
            Use::RegionOutput(region, _) => self.0.owner.region(region).into_bound_py_any(py),
            _ => unreachable!("only nodes and regions read"),
        };
        self.0.facts.0.get(self.0.value(value)?).iter().map(reader).collect()
    }
}

/// The known bits and the intervals of integers and predicates. They hold while a node stays under the tests around it.
#[pyclass(frozen, module = "ptxt.analysis")]
pub struct Ranges(Snapshot<analysis::Ranges>);

fn int_range(py: Python<'_>, range: Option<IntRange>) -> PyResult<Option<Object<'_>>> {
    let Some(it) = range else { return Ok(None) };
    let (unsigned, signed) = (it.unsigned().into_inner(), it.signed().into_inner());
    let fields = (it.bits(), unsigned, signed, it.known_zeros(), it.known_ones());
    class!(py, "ptxt.analysis", "IntRange")?.call1(fields).map(Some)
}

#[pymethods]
impl Ranges {
    #[new]
    #[pyo3(signature = (func, /))]
    fn new(func: &Func) -> Fallible<Self> {
        Snapshot::of(func).map(Self)
    }

    /// What holds wherever a value is read; None for a float, a vector, a carry and a value made since.
    #[pyo3(signature = (value, /))]
    fn of_value<'py>(&self, py: Python<'py>, value: &Value) -> PyResult<Option<Object<'py>>> {
        int_range(py, self.0.facts.of_value(self.0.value(value)?))
    }

    /// What holds just before a node, by the tests around it and the early exits before it.
    #[pyo3(signature = (value, node, /))]
    fn at<'py>(&self, py: Python<'py>, value: &Value, node: &Node) -> PyResult<Option<Object<'py>>> {
        int_range(py, self.0.facts.at(self.0.value(value)?, self.0.node(node)?))
    }

    /// Whether the tests that lead to a region can all go its way.
    #[pyo3(signature = (region, /))]
    fn is_reachable(&self, region: &Region) -> Fallible<bool> {
        Ok(self.0.facts.is_reachable(self.0.owner.read(|state| state.check_region(region))?))
    }
}

/// The nest, the induction variables and the trip count of each loop.
#[pyclass(frozen, module = "ptxt.analysis")]
pub struct Loops(Snapshot<analysis::Loops>);

#[pymethods]
impl Loops {
    #[new]
    #[pyo3(signature = (func, /))]
    fn new(func: &Func) -> Fallible<Self> {
        Snapshot::of(func).map(Self)
    }

    /// What is known of a node, if it is a loop.
    #[pyo3(signature = (node, /))]
    fn of_node<'py>(&self, py: Python<'py>, node: &Node) -> PyResult<Option<Object<'py>>> {
        let (owner, Some(found)) = (&self.0.owner, self.0.facts.of_node(self.0.node(node)?)) else {
            return Ok(None);
        };
        let induction = |it: &analysis::Induction| {
            let scaled = it.step.scaled.map(|(value, factor)| (owner.value(value), factor));
            let fields = (owner.value(it.variable), owner.value(it.start), it.step.constant, scaled);
            class!(py, "ptxt.analysis", "Induction")?.call1(fields)
        };
        let inductions = found.inductions.iter().map(induction).collect::<PyResult<Vec<_>>>()?;
        let (least, most) = (found.trip_count.least(), found.trip_count.most());
        class!(py, "ptxt.analysis", "Loop")?.call1((found.depth, inductions, least, most)).map(Some)
    }
}

/// Among which threads each value and each branch is the same: divergence analysis.
#[pyclass(frozen, module = "ptxt.analysis")]
pub struct Uniformity(Snapshot<analysis::Uniformity>);

fn uniform(py: Python<'_>, uniform: Uniform) -> PyResult<Object<'_>> {
    class!(py, "ptxt.analysis", "Uniform")?.getattr(match uniform {
        Uniform::InBlock => "IN_BLOCK",
        Uniform::InBlockUnlessRacing => "IN_BLOCK_UNLESS_RACING",
        Uniform::InWarp => "IN_WARP",
        _ => "NOWHERE",
    })
}

#[pymethods]
impl Uniformity {
    #[new]
    #[pyo3(signature = (func, /))]
    fn new(func: &Func) -> Fallible<Self> {
        Snapshot::of(func).map(Self)
    }

    /// How uniform a value is where it is made.
    #[pyo3(signature = (value, /))]
    fn of_value<'py>(&self, py: Python<'py>, value: &Value) -> PyResult<Object<'py>> {
        uniform(py, self.0.facts.of_value(self.0.value(value)?))
    }

    /// How uniform a value is where a node reads it. That is less where threads of different iterations meet.
    #[pyo3(signature = (value, node, /))]
    fn at<'py>(&self, py: Python<'py>, value: &Value, node: &Node) -> PyResult<Object<'py>> {
        uniform(py, self.0.facts.at(self.0.value(value)?, self.0.node(node)?))
    }

    /// Which threads go the same way at a select or a loop, of those that get there.
    #[pyo3(signature = (node, /))]
    fn of_branch<'py>(&self, py: Python<'py>, node: &Node) -> PyResult<Object<'py>> {
        uniform(py, self.0.facts.of_branch(self.0.node(node)?))
    }

    /// The select or loop at which threads part on their way to a node, and which of them still go the same way. None if
    /// all threads of a block get there, or none does.
    #[pyo3(signature = (node, /))]
    fn divergence_before<'py>(&self, py: Python<'py>, node: &Node) -> PyResult<Option<(Node, Object<'py>)>> {
        let found = self.0.facts.divergence_before(self.0.node(node)?);
        found.map(|it| Ok((self.0.owner.node(it.branch), uniform(py, it.uniform)?))).transpose()
    }
}

/// The 32-bit registers that live values fill.
#[pyclass(frozen, module = "ptxt.analysis")]
pub struct RegisterPressure(Snapshot<analysis::RegisterPressure>);

#[pymethods]
impl RegisterPressure {
    #[new]
    #[pyo3(signature = (func, /))]
    fn new(func: &Func) -> Fallible<Self> {
        Snapshot::of(func).map(Self)
    }

    /// Those that are live at a node; None if no thread reaches it, or it becomes no code.
    #[pyo3(signature = (node, /))]
    fn of_node(&self, node: &Node) -> Fallible<Option<u32>> {
        Ok(self.0.facts.of_node(self.0.node(node)?))
    }

    /// The first node with the most, and their number.
    #[getter]
    fn peak(&self) -> Option<(Node, u32)> {
        self.0.facts.peak().map(|peak| (self.0.owner.node(peak.node()), peak.registers()))
    }
}

/// Where addresses point, and which accesses may overlap: alias analysis.
#[pyclass(frozen, module = "ptxt.analysis")]
pub struct Pointers(Snapshot<analysis::Pointers>);

impl Pointers {
    fn pointer<'py>(&self, py: Python<'py>, it: Pointer) -> PyResult<Object<'py>> {
        let variable = it.base().map(|base| self.0.owner.variable(base.var()));
        let (base, param) =
            if matches!(it.base(), Some(Base::Param { .. })) { (None, variable) } else { (variable, None) };
        let offset = it.offset().as_constant().map_or(it.offset().remainder_bytes().into(), i128::from);
        let space = Mirrored(it.space().and_then(AddressSpace::of));
        let fields = (base, param, space, offset, it.offset().stride_bytes(), it.align_bytes());
        class!(py, "ptxt.analysis", "Pointer")?.call1(fields)
    }

    fn to_python<'py>(&self, py: Python<'py>, accesses: &[MemoryAccess]) -> PyResult<Vec<Object<'py>>> {
        let one = |it: &MemoryAccess| {
            let width = self.0.owner.read(|state| Ok(it.width_bytes(state.func.cx(), state.body())))?;
            let (node, space) =
                (self.0.owner.node(it.node()), Mirrored(it.named_space().and_then(AddressSpace::of)));
            let fields = (
                node,
                it.operand_index(),
                space,
                self.pointer(py, it.pointer())?,
                width,
                it.reads(),
                it.writes(),
            );
            class!(py, "ptxt.analysis", "MemoryAccess")?.call1(fields)
        };
        accesses.iter().map(one).collect()
    }

    fn find(&self, access: &Object<'_>) -> Fallible<&MemoryAccess> {
        let node = self.0.node(&access.getattr("node")?.extract().map_err(PyErr::from)?)?;
        let index: usize = access.getattr("operand_index")?.extract()?;
        let found = self.0.facts.accesses_of(node).iter().find(|it| it.operand_index() == index);
        found.ok_or_else(|| invalid("the access is newer than this analysis"))
    }
}

#[pymethods]
impl Pointers {
    #[new]
    #[pyo3(signature = (func, /))]
    fn new(func: &Func) -> Fallible<Self> {
        Snapshot::of(func).map(Self)
    }

    /// Where a value points; None if neither its base nor its space is known.
    #[pyo3(signature = (value, /))]
    fn of_value<'py>(&self, py: Python<'py>, value: &Value) -> PyResult<Option<Object<'py>>> {
        self.0.facts.of_value(self.0.value(value)?).map(|it| self.pointer(py, it)).transpose()
    }

    /// Every operand that names memory, in the order of the code. Calls and opaque instructions have none.
    fn accesses<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.to_python(py, self.0.facts.accesses())
    }

    /// The accesses of one instruction, in the order of its operands.
    #[pyo3(signature = (node, /))]
    fn accesses_of<'py>(&self, py: Python<'py>, node: &Node) -> PyResult<Vec<Object<'py>>> {
        self.to_python(py, self.0.facts.accesses_of(self.0.node(node)?))
    }

    /// Whether any run of one access, by any thread, can touch a byte that any run of the other touches. `no_alias`
    /// promises that nothing written through one pointer parameter is reached through another.
    #[pyo3(signature = (first, second, /, *, no_alias = false))]
    fn may_overlap(&self, first: &Object<'_>, second: &Object<'_>, no_alias: bool) -> Fallible<bool> {
        let aliasing = if no_alias { Aliasing::NoAlias } else { Aliasing::MayAlias };
        Ok(self.0.facts.may_overlap(self.find(first)?, self.find(second)?, aliasing))
    }
}
