//! Who reads each value.

use super::{FuncBody, Node, Region, Step, Value};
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

/// The use lists of a function, as it was when they were made. Making them takes linear time.
#[derive(Clone, Debug)]
pub struct Uses(Groups<Use>);

impl Uses {
    /// Finds every use in `body`.
    pub fn of(body: &FuncBody) -> Self {
        let mut uses = Vec::new();
        for step in body.walk() {
            match step {
                Step::EnterNode(node) => {
                    let inputs = body.at(node).inputs().iter().enumerate();
                    uses.extend(inputs.map(|(index, value)| (value.index(), Use::NodeInput(node, index))));
                }
                Step::LeaveRegion(region) => {
                    let outputs = body.at(region).outputs().iter().enumerate();
                    uses.extend(
                        outputs.map(|(index, value)| (value.index(), Use::RegionOutput(region, index))),
                    );
                }
                _ => {}
            }
        }
        Self(Groups::new(body.values.len(), uses.iter().copied()))
    }

    /// The places that read `value`, in the order of the code.
    pub fn get(&self, value: Value) -> &[Use] {
        if value.index() < self.0.len() { &self.0[value.index()] } else { &[] }
    }
}
