//! Finds the operands of a phi from the value that it makes.

use smallvec::{SmallVec, smallvec};

use crate::ir::{EntityMap, FuncBody, Node, Origin, Region, Use, Value};

pub(crate) struct Phis<'a> {
    body: &'a FuncBody,
    indices: EntityMap<Value, u32>,
    gotos: EntityMap<Region, Vec<Node>>,
}

impl<'a> Phis<'a> {
    pub fn of(body: &'a FuncBody) -> Self {
        let mut phis = Self { body, indices: EntityMap::new(), gotos: EntityMap::new() };
        for &block in body.blocks() {
            body.at(block).for_each_goto(|goto, target| phis.gotos[target].push(goto));
        }
        // The arena is far quicker than a walk. A removed region may still list a value that has moved elsewhere.
        for region in body.regions.handles().map(|region| body.at(region)) {
            let owner = region.parent().filter(|owner| owner.region(0) == region.handle());
            let outputs = owner.map(|owner| (Origin::Output(owner.handle()), owner.outputs()));
            for (origin, values) in
                outputs.into_iter().chain([(Origin::Input(region.handle()), region.inputs())])
            {
                let own = (0..).zip(values).filter(|(_, value)| body.at(**value).origin() == origin);
                own.for_each(|(index, &value)| phis.indices[value] = index);
            }
        }
        phis
    }

    /// The index of a phi among the outputs of its node, or the inputs of its region.
    pub fn index(&self, phi: Value) -> usize {
        self.indices[phi] as usize
    }

    /// The values that control flow copies to `value`; none unless it is a phi.
    #[inline]
    pub fn operands(&self, value: Value) -> SmallVec<[Value; 2]> {
        self.places(value).into_iter().map(|place| self.body.read_by(place)).collect()
    }

    /// The places that read those.
    #[inline]
    pub fn places(&self, value: Value) -> SmallVec<[Use; 2]> {
        let (body, index) = (self.body, self.index(value));
        match body.at(value).origin() {
            Origin::Output(node) => body.at(node).regions().map(|arm| arm.yield_for(index).place).collect(),
            Origin::Input(region) => match body.at(region).parent().and_then(|owner| owner.as_loop()) {
                Some(looped) => {
                    smallvec![looped.carried_at(index).initial_use, looped.carried_at(index).next_use]
                }
                None => self.gotos[region].iter().map(|&goto| Use::NodeInput(goto, index)).collect(),
            },
            Origin::Const(_) | Origin::Undef => SmallVec::new(),
        }
    }
}
