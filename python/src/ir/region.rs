//! `ptxt.ir.Region`

use ptxt::ir::{self, At, Step, Use};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::{Node, Owner, State, Value};
use crate::boundary::Fallible;

/// A list of nodes: the code of a function, an arm of a select or the body of a loop.
///
/// It reads the values around it directly, and its own leave only as what it yields.
#[pyclass(frozen, eq, hash, from_py_object, module = "ptxt.ir")]
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Region {
    pub(super) owner: Owner,
    pub(super) handle: ir::Region,
}

impl Region {
    fn read<T>(&self, read: impl FnOnce(At<'_, ir::Region>) -> T) -> Fallible<T> {
        self.owner.read(|state| {
            state.func.update(Step::LeaveRegion(state.check_region(self)?));
            Ok(read(state.body().at(self.handle)))
        })
    }
}

/// How many of a region's outputs come before those that it yields: the test and the carried values of a loop.
fn first_yield(region: At<'_, ir::Region>) -> usize {
    region.parent().map_or(0, |owner| region.outputs().len() - owner.outputs().len())
}

#[pymethods]
impl Region {
    /// The select or loop that it belongs to; None for the root.
    #[getter]
    fn parent(&self) -> Fallible<Option<Node>> {
        self.read(|region| Some(self.owner.node(region.parent()?.handle())))
    }

    /// Its own nodes, without those nested in them.
    #[getter]
    fn children(&self) -> Fallible<Vec<Node>> {
        self.read(|region| self.owner.nodes(region.nodes()))
    }

    /// Its nodes at any depth, each before those nested in it. Edits do not disturb the list.
    fn nodes(&self) -> Fallible<Vec<Node>> {
        self.read(|region| self.owner.nodes(region.all_nodes()))
    }

    /// The values that a loop carries, or for the root the `.reg` parameters.
    #[getter]
    fn inputs(&self) -> Fallible<Vec<Value>> {
        self.read(|region| self.owner.values(region.inputs()))
    }

    /// What it gives for each output of its parent, or for the root the `.reg` results.
    #[getter]
    fn yields(&self) -> Fallible<Vec<Value>> {
        self.read(|region| self.owner.values(&region.outputs()[first_yield(region)..]))
    }

    /// Changes one of its `yields`.
    #[pyo3(signature = (index, value, /))]
    fn set_yield(&self, index: usize, value: &Value) -> Fallible<()> {
        self.owner.write(|state| {
            let region = state.body().at(state.check_region(self)?);
            let index = first_yield(region).saturating_add(index);
            state.set_use(Use::RegionOutput(self.handle, index), value)
        })
    }

    fn __repr__(&self) -> String {
        format!("<{:?}{}>", self.handle, if self.read(|_| ()).is_ok() { "" } else { ": stale" })
    }
}

impl State {
    /// Makes a place, which may not exist, read another value of the same width.
    pub(super) fn set_use(&mut self, place: Use, value: &Value) -> Fallible<()> {
        let old = match place {
            Use::NodeInput(node, index) => self.body().at(node).inputs().get(index),
            Use::RegionOutput(region, index) => self.body().at(region).outputs().get(index),
            _ => None,
        };
        let old = *old.ok_or_else(|| PyIndexError::new_err("there is no value at that index"))?;
        let value = self.check_source_as(value, self.ty(old))?;
        self.func.edit(|e| e.set_use(place, value));
        Ok(())
    }
}
