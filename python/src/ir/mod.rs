//! The classes of `ptxt.ir`: handles into one [`OwnedContext`], which each use checks.
//!
//! A function's lock is held only while Rust runs, and never around Python code, so it cannot deadlock with the GIL.

mod builder;
mod expr;
mod func;
mod node;
mod operand;
mod region;
mod types;
mod value;

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};

use ptxt::ir::{self, At, EntityMap, FuncBody, Origin, Step, Type};
use ptxt::passes::OwnedContext;
use pyo3::exceptions::PyValueError;

pub use self::builder::Builder;
pub use self::func::{Func, Kernel, Variable};
pub use self::node::Node;
pub use self::operand::Operand;
pub use self::region::Region;
pub use self::value::Value;
use crate::boundary::{Fallible, Raise};

pyo3::import_exception!(ptxt._errors, HandleError);

/// The function that a handle belongs to. It is empty once its pass has returned.
#[derive(Clone)]
pub struct Owner(Arc<Mutex<Option<State>>>);

impl PartialEq for Owner {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Owner {}

/// Addresses differ from run to run, and the order of a `set` of handles must not.
impl Hash for Owner {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

pub struct State {
    pub func: OwnedContext,
    is_editable: bool,
    /// The nodes that went with one around them, which the IR does not mark.
    is_removed: EntityMap<ir::Node, bool>,
    owner: Weak<Mutex<Option<State>>>,
}

impl Owner {
    pub fn for_reading(func: OwnedContext) -> Self {
        Self::new(func, false)
    }

    pub fn for_editing(func: OwnedContext) -> Self {
        Self::new(func, true)
    }

    fn new(func: OwnedContext, is_editable: bool) -> Self {
        Self(Arc::new_cyclic(|owner| {
            Mutex::new(Some(State { func, is_editable, is_removed: EntityMap::new(), owner: owner.clone() }))
        }))
    }

    /// Takes the function back, which makes all its handles stale. `None` after a panic in the middle of an edit.
    pub fn close(&self) -> Option<OwnedContext> {
        Some(self.0.lock().ok()?.take()?.func)
    }

    pub fn read<T>(&self, read: impl FnOnce(&mut State) -> Fallible<T>) -> Fallible<T> {
        let mut state = self.0.lock().map_err(|_| stale("a bug in ptxt has left the function unusable"))?;
        read(
            state
                .as_mut()
                .ok_or_else(|| stale("the pass has returned from the function that this is a part of"))?,
        )
    }

    fn write<T>(&self, write: impl FnOnce(&mut State) -> Fallible<T>) -> Fallible<T> {
        self.read(|state| match state.is_editable {
            true => write(state),
            false => Err(stale("this function can only be read: a pass edits the one that it is given")),
        })
    }

    pub fn node(&self, handle: ir::Node) -> Node {
        Node { owner: self.clone(), handle }
    }

    pub fn value(&self, handle: ir::Value) -> Value {
        Value { owner: self.clone(), handle }
    }

    pub fn values(&self, handles: &[ir::Value]) -> Vec<Value> {
        handles.iter().map(|&handle| self.value(handle)).collect()
    }

    pub fn region(&self, handle: ir::Region) -> Region {
        Region { owner: self.clone(), handle }
    }

    pub fn variable(&self, handle: ir::Var) -> Variable {
        Variable { owner: self.clone(), handle }
    }

    fn nodes<'a>(&self, nodes: impl Iterator<Item = At<'a, ir::Node>>) -> Vec<Node> {
        nodes.map(|node| self.node(node.handle())).collect()
    }
}

/// Each check gives the plain handle, which the function is then sure to have.
impl State {
    pub fn body(&self) -> &FuncBody {
        self.func.body()
    }

    fn check_owner(&self, owner: &Owner, what: &str) -> Fallible<()> {
        match std::ptr::eq(self.owner.as_ptr(), Arc::as_ptr(&owner.0)) {
            true => Ok(()),
            false => {
                Err(stale(format!("the {what} belongs to another function, or to another run of a pass")))
            }
        }
    }

    fn has(&self, node: ir::Node) -> bool {
        !self.is_removed[node] && self.body().at(node).parent().is_some()
    }

    fn has_region(&self, region: ir::Region) -> bool {
        self.body().at(region).parent().is_none_or(|owner| self.has(owner.handle()))
    }

    pub fn check_node(&self, node: &Node) -> Fallible<ir::Node> {
        self.check_owner(&node.owner, "node")?;
        self.has(node.handle).then_some(node.handle).ok_or_else(|| stale("the node has been removed"))
    }

    pub fn check_region(&self, region: &Region) -> Fallible<ir::Region> {
        self.check_owner(&region.owner, "region")?;
        self.has_region(region.handle)
            .then_some(region.handle)
            .ok_or_else(|| stale("the region has been removed"))
    }

    pub fn check_value(&self, value: &Value) -> Fallible<ir::Value> {
        self.check_owner(&value.owner, "value")?;
        self.check_is_made(value.handle)
    }

    fn check_is_made(&self, value: ir::Value) -> Fallible<ir::Value> {
        let is_made = match self.body().at(value).origin() {
            Origin::Output(node) => self.has(node),
            Origin::Input(region) => self.has_region(region),
            _ => true,
        };
        is_made.then_some(value).ok_or_else(|| stale("the node that made the value has been removed"))
    }

    /// Checks a value that an edit is about to use.
    fn check_source(&mut self, value: &Value) -> Fallible<ir::Value> {
        let value = self.check_value(value)?;
        self.finish_replacing(value);
        Ok(value)
    }

    /// To Python a replacement is immediate, so it must not reach the uses that are made after it.
    fn finish_replacing(&mut self, value: ir::Value) {
        if self.func.edit(|e| e.resolve(value)) != value {
            self.func.update_all();
        }
    }

    fn check_source_as(&mut self, value: &Value, wanted: Type) -> Fallible<ir::Value> {
        let value = self.check_source(value)?;
        let (found, [expected, given]) = (self.ty(value), [wanted, self.ty(value)].map(types::name));
        wanted
            .accepts(found)
            .then_some(value)
            .ok_or_else(|| invalid(format!("expected a `{expected}`, not a `{given}`")))
    }

    /// Checks a value for the parts of the builder that take only plain numbers.
    fn check_integer(&mut self, value: &Value) -> Fallible<ir::Value> {
        let value = self.check_source(value)?;
        self.check_is_integer(value)
    }

    fn check_is_integer(&self, value: ir::Value) -> Fallible<ir::Value> {
        let (at, cx) = (self.body().at(value), self.func.cx());
        let is_number = at.as_const(cx).is_none() || at.as_bits(cx).is_some();
        match (at.ty(), at.ty().scalar_bits()) {
            (Type::Reg(_), Some(16..=64)) if is_number => Ok(value),
            _ => Err(invalid("expected an integer of 16, 32 or 64 bits")),
        }
    }

    /// Checks for one or more nodes that follow each other.
    fn check_run(&self, nodes: &[Node]) -> Fallible<Vec<ir::Node>> {
        let nodes = nodes.iter().map(|node| self.check_node(node)).collect::<Fallible<Vec<_>>>()?;
        let is_next = |pair: &[ir::Node]| self.body().at(pair[0]).next().map(At::handle) == Some(pair[1]);
        let is_run = !nodes.is_empty() && nodes.windows(2).all(is_next);
        is_run
            .then_some(nodes)
            .ok_or_else(|| invalid("expected one or more nodes that follow each other in a region"))
    }

    fn ty(&self, value: ir::Value) -> Type {
        self.body().at(value).ty()
    }

    /// Brings up to date all that a node reads, with what its regions give.
    fn update(&mut self, node: ir::Node) {
        self.func.update(Step::EnterNode(node));
        for region in self.body().at(node).regions().map(At::handle).collect::<Vec<_>>() {
            self.func.update(Step::LeaveRegion(region));
        }
    }

    fn remove(&mut self, node: ir::Node) {
        self.func.body().at(node).subtree().for_each(|inner| self.is_removed[inner.handle()] = true);
        self.func.edit(|e| e.remove(node));
    }
}

fn stale(message: impl Into<String>) -> Raise {
    HandleError::new_err(message.into()).into()
}

pub fn invalid(message: impl Into<String>) -> Raise {
    PyValueError::new_err(message.into()).into()
}
