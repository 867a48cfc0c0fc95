//! Who reads each value.

use super::{FuncBody, Node, Op, Region, Step, Value};
use crate::context::Sealed;
use crate::groups::Groups;

/// One place where a value is read.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Use {
    /// The input of a node at this index.
    NodeInput(Node, usize),
    /// The output of a region at this index.
    RegionOutput(Region, usize),
}

impl Use {
    /// The place of the value at `index` among those that a step reads.
    pub(crate) fn at(step: Step, index: usize) -> Self {
        match step {
            Step::EnterNode(node) | Step::LeaveNode(node) => Self::NodeInput(node, index),
            Step::EnterRegion(region) | Step::LeaveRegion(region) => Self::RegionOutput(region, index),
        }
    }
}

/// The use lists of a function, as it was when they were made. Making them takes linear time.
#[derive(Clone, Debug)]
pub struct Uses(Groups<Use>);

impl Uses {
    /// Finds every use in `body`.
    pub fn of(body: &FuncBody) -> Self {
        Self::among(body, body.walk())
    }

    /// Finds the uses at some steps of a walk.
    pub(crate) fn among(body: &FuncBody, steps: impl Iterator<Item = Step>) -> Self {
        let mut uses = Vec::new();
        for step in steps {
            let read = body.reads_at(step).iter().enumerate();
            uses.extend(read.map(|(index, value)| (value.index(), Use::at(step, index))));
        }
        Self(Groups::new(body.values.len(), uses.iter().copied()))
    }

    /// The places that read `value`, in the order of the code.
    pub fn get(&self, value: Value) -> &[Use] {
        if value.index() < self.0.len() { &self.0[value.index()] } else { &[] }
    }
}

impl FuncBody {
    /// The value that a place reads.
    pub(crate) fn read_by(&self, place: Use) -> Value {
        match place {
            Use::NodeInput(node, index) => self.at(node).inputs()[index],
            Use::RegionOutput(region, index) => self.at(region).outputs()[index],
        }
    }

    /// The value that control flow copies this use to: an input of a loop or a block, or an output of a `Select` or `Loop`.
    ///
    /// An analysis that follows values needs only this to get through control flow. `None` for any other use.
    pub fn destination(&self, place: Use) -> Option<Value> {
        match place {
            Use::NodeInput(node, index) => match self.at(node).op() {
                Op::Loop(_) => Some(self.at(self.at(node).region(0)).inputs()[index]),
                Op::Goto(target) => Some(self.at(target).inputs()[index]),
                _ => None,
            },
            Use::RegionOutput(region, index) => {
                let (owner, carried) = (self.at(region).parent()?, self.at(region).inputs());
                let index = index.checked_sub(matches!(owner.op(), Op::Loop(_)).into())?;
                Some(carried.get(index).copied().unwrap_or_else(|| owner.outputs()[index - carried.len()]))
            }
        }
    }

    /// The copies that control flow makes at a step of a walk: each [destination](Self::destination) with its source.
    pub(crate) fn copies_at(&self, step: Step) -> impl Iterator<Item = (Value, Value)> + use<'_> {
        let sources = match step {
            Step::EnterNode(node) if matches!(self.at(node).op(), Op::Loop(_) | Op::Goto(_)) => {
                self.at(node).inputs()
            }
            Step::LeaveRegion(region) => self.at(region).outputs(),
            _ => &[],
        };
        let copy = move |(index, &from)| Some((self.destination(Use::at(step, index))?, from));
        sources.iter().enumerate().filter_map(copy)
    }
}
