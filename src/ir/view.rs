//! Typed views of a `Loop` and a `Select`, which name the parts of their lists as MLIR's `scf.while` and `scf.if` do.

use super::{At, Node, Op, Region, Test, Use, Value};

/// A `Loop`: a body that runs once, and again while a test at its end holds.
///
/// ```
/// let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/collatz.ptx")?;
/// module.for_each_body(ptxt::passes::structurize);
/// let body = module.funcs().find_map(|(_, def)| def.body()).unwrap();
///
/// let steps = body.nodes().find_map(|node| node.as_loop()).unwrap();
/// assert!(steps.carried().all(|value| value.next != value.inside));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Copy, Clone, Debug)]
pub struct LoopView<'a>(At<'a, Node>);

/// A value that a loop carries from one iteration to the next: a phi in its header.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Carried {
    /// What it is in the first iteration.
    pub initial: Value,
    /// The value by which the body reads it.
    pub inside: Value,
    /// What it is in the next iteration.
    pub next: Value,
    /// The place that reads `initial`.
    pub initial_use: Use,
    /// The place that reads `next`.
    pub next_use: Use,
}

/// A value that a region hands to the code after its `Select` or `Loop`: one operand of a phi there.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Yield {
    /// What the region gives; for a loop, in its last iteration.
    pub value: Value,
    /// The output of the node that it becomes.
    pub after: Value,
    /// The place that reads `value`.
    pub place: Use,
}

/// A `Select`: it runs the one of its arms that a test picks.
#[derive(Copy, Clone, Debug)]
pub struct SelectView<'a>(At<'a, Node>);

impl<'a> At<'a, Node> {
    /// Its parts, if it is a `Loop`.
    #[inline]
    pub fn as_loop(self) -> Option<LoopView<'a>> {
        matches!(self.op(), Op::Loop(_)).then_some(LoopView(self))
    }

    /// Its parts, if it is a `Select`.
    #[inline]
    pub fn as_select(self) -> Option<SelectView<'a>> {
        matches!(self.op(), Op::Select(_)).then_some(SelectView(self))
    }

    /// How a `Select` picks its arm, or a `Loop` decides to repeat. It reads [`At::tested`].
    pub fn test(self) -> Option<&'a Test> {
        self.branch().map(|branch| &branch.test)
    }

    /// The place that reads [`At::tested`].
    pub fn tested_use(self) -> Option<Use> {
        match self.op() {
            Op::Loop(_) => Some(Use::RegionOutput(self.region(0), 0)),
            Op::Select(_) => Some(Use::NodeInput(self.handle, 0)),
            _ => None,
        }
    }
}

impl<'a> At<'a, Region> {
    /// What it gives for each output of its `Select` or `Loop`; nothing for a block.
    pub fn yields(self) -> impl ExactSizeIterator<Item = Yield> + Clone + use<'a> {
        (0..self.parent().map_or(0, |owner| owner.outputs().len())).map(move |index| self.yield_for(index))
    }

    /// What it gives for the output at `index` of its `Select` or `Loop`.
    ///
    /// # Panics
    /// If there is no such output.
    #[inline]
    pub fn yield_for(self, index: usize) -> Yield {
        let results = self.parent().expect("a block yields nothing").outputs();
        let place = self.outputs().len() - results.len() + index;
        Yield {
            value: self.outputs()[place],
            after: results[index],
            place: Use::RegionOutput(self.handle, place),
        }
    }
}

impl<'a> LoopView<'a> {
    /// The node, whose outputs are what the [body yields](At::yields) in its last iteration.
    pub fn node(self) -> At<'a, Node> {
        self.0
    }

    /// The region that it repeats.
    pub fn body(self) -> At<'a, Region> {
        self.0.body.at(self.0.region(0))
    }

    /// The values that it carries.
    pub fn carried(self) -> impl ExactSizeIterator<Item = Carried> + Clone + use<'a> {
        (0..self.0.inputs().len()).map(move |index| self.carried_at(index))
    }

    /// The value that it carries at `index`.
    ///
    /// # Panics
    /// If there is none.
    pub fn carried_at(self, index: usize) -> Carried {
        let body = self.body();
        Carried {
            initial: self.0.inputs()[index],
            inside: body.inputs()[index],
            next: body.outputs()[1 + index],
            initial_use: Use::NodeInput(self.0.handle, index),
            next_use: Use::RegionOutput(body.handle, 1 + index),
        }
    }
}

impl<'a> SelectView<'a> {
    /// The node, whose outputs are what the arm that ran [yields](At::yields).
    pub fn node(self) -> At<'a, Node> {
        self.0
    }

    /// The arm with this number, as [`Test::arm_for`] gives it.
    ///
    /// # Panics
    /// If there is none.
    pub fn arm(self, index: usize) -> At<'a, Region> {
        self.0.body.at(self.0.region(index))
    }

    /// If it tests a predicate: that, the arm for when it is true, and the arm for when it is false.
    pub fn as_if(self) -> Option<(Value, At<'a, Region>, At<'a, Region>)> {
        let when_true = match self.0.test()? {
            Test::If => 0,
            Test::IfNot => 1,
            _ => return None,
        };
        Some((self.0.condition(), self.arm(when_true), self.arm(1 - when_true)))
    }
}
