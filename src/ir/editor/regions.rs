//! Edits of control flow: the phis and the tests of `Select`s and `Loop`s, and code that moves into or out of them.

use smallvec::SmallVec;

use super::Editor;
use crate::ir::{At, Carried, Mapping, Node, Origin, Position, Region, Test, Type, Use, Value};

impl Editor<'_> {
    /// Gives a `Select` or a `Loop` one more output: `values[i]` when it ends in its region `i`.
    ///
    /// # Panics
    /// If there is not one value for each region of the node.
    pub fn add_output(&mut self, node: Node, ty: Type, values: &[Value]) -> Value {
        let regions = self.at(node).region_handles();
        assert!(
            !values.is_empty() && regions.len() == values.len(),
            "one value for each region of a `Select` or `Loop`"
        );
        self.touch();
        regions.zip(values).for_each(|(region, &value)| self.push_region_output(region, value));
        self.push_node_output(node, ty, None)
    }

    /// Makes a `Loop` carry one more value, which stays `initial` until its `next_use` is set.
    ///
    /// The places that the loop's body yields from move, so ask for them afterwards.
    ///
    /// # Panics
    /// If the node is not a `Loop`.
    pub fn add_carried(&mut self, node: Node, ty: Type, initial: Value) -> Carried {
        let region = self.at(node).as_loop().expect("only a `Loop` carries values").body().handle();
        let (index, body) = (self.at(node).inputs().len(), &mut *self.body);
        body.touch();
        body.push_node_input(node, initial);
        let inside = body.push_region_input(region, ty, None);
        body.push_region_output(region, inside);
        body.pool.get_mut(body.regions[region].outputs)[1 + index..].rotate_right(1);
        body.at(node).as_loop().expect("it is a loop").carried_at(index)
    }

    /// Gives each phi of a `Select` or a `Loop` a twin for each of `maps`, which then has it. Any other node has no phis.
    ///
    /// The twins read the original operands, whose copies may not exist yet. This gives each of those with the index of
    /// its map and its place, to be [set](crate::ir::FuncBody::set_use) once they do.
    pub fn clone_phis(&mut self, node: Node, maps: &mut [Mapping]) -> Vec<(usize, Use, Value)> {
        let (at, mut operands) = (self.at(node), Vec::new());
        let carried: Vec<_> = at.as_loop().into_iter().flat_map(|view| view.carried()).collect();
        let outputs = if at.tested().is_some() { at.outputs().to_vec() } else { Vec::new() };
        for (index, map) in maps.iter_mut().enumerate() {
            for old in &carried {
                let new = self.add_carried(node, self.at(old.inside).ty(), old.initial);
                self.set_use(new.next_use, old.next);
                map.insert(old.inside, new.inside);
                operands.extend([(index, new.initial_use, old.initial), (index, new.next_use, old.next)]);
            }
        }
        for (index, map) in maps.iter_mut().enumerate() {
            for (number, &old) in outputs.iter().enumerate() {
                let given: Vec<_> = self.at(node).regions().map(|it| it.yield_for(number).value).collect();
                map.insert(old, self.add_output(node, self.at(old).ty(), &given));
                let added = self.at(node).regions().map(|it| it.yield_for(self.at(node).outputs().len() - 1));
                operands.extend(added.map(|it| (index, it.place, it.value)));
            }
        }
        operands
    }

    /// Keeps the outputs of a `Select` or a `Loop`, and the values that a `Loop` carries, for which `is_kept` holds.
    /// Nothing may go on reading the others. Any other node stays as it is.
    pub fn retain_phis(&mut self, node: Node, mut is_kept: impl FnMut(&Self, Value) -> bool) {
        let at = self.at(node);
        let Some(first) = at.regions().next() else { return };
        let mut verdicts = SmallVec::<[bool; 16]>::new();
        first.inputs().iter().chain(at.outputs()).for_each(|&phi| verdicts.push(is_kept(self, phi)));
        if !verdicts.contains(&false) {
            return;
        }
        let (carried, outputs) = verdicts.split_at(first.inputs().len());
        let (is_loop, regions) = (at.as_loop().is_some(), at.region_handles());
        let given = [&[true][..usize::from(is_loop)], &verdicts].concat();
        let body = &mut *self.body;
        for region in regions {
            body.pool.retain(&mut body.regions[region].inputs, |index| carried[index]);
            body.pool.retain(&mut body.regions[region].outputs, |index| given[index]);
        }
        body.pool.retain(&mut body.nodes[node].inputs, |index| !is_loop || carried[index]);
        body.pool.retain(&mut body.nodes[node].outputs, |index| outputs[index]);
        body.touch();
    }

    /// Makes a `Select` or a `Loop` apply `test` to `condition`.
    ///
    /// # Panics
    /// If the node is neither, or `test` has another number of arms than its own.
    pub fn set_test(&mut self, node: Node, test: Test, condition: Value) {
        let branch = self.branch_mut(node).expect("only a `Select` or a `Loop` has a test");
        assert_eq!(branch.test.arm_count(), test.arm_count(), "a test keeps its number of arms");
        if std::mem::replace(&mut branch.test, test.clone()) != test {
            self.touch();
        }
        let place = self.at(node).tested_use().expect("the node has a test");
        self.set_use(place, condition);
    }

    /// A condition for which `test` does not hold, so that a loop ends.
    pub fn failing(&mut self, test: &Test) -> Value {
        match test {
            Test::InRange(range) => {
                self.body.int(self.cx, Type::Selector, range.end().wrapping_add(1).into())
            }
            _ => self.body.int(self.cx, Type::PRED, (*test == Test::IfNot).into()),
        }
    }

    /// Makes each place at the end of a region read the value that `source` gives for it and for what it reads now.
    pub fn map_outputs(&mut self, region: Region, mut source: impl FnMut(&mut Self, Use, Value) -> Value) {
        for index in 0..self.at(region).outputs().len() {
            let place = Use::RegionOutput(region, index);
            let value = source(self, place, self.at(region).outputs()[index]);
            self.set_use(place, value);
        }
    }

    /// Moves nodes to `position`, in their order. They have to run for the same threads as before, and keep their `.uni`.
    pub fn move_all(&mut self, nodes: Vec<Node>, position: Position) {
        self.touch();
        let (region, next) = position.resolve(self);
        for node in nodes {
            self.unlink(node);
            self.link(node, region, next);
        }
    }

    /// Moves the nodes of a region to just before the node that owns it, but for the `nounroll` of a loop.
    ///
    /// # Panics
    /// If the region is a block.
    pub fn inline_region(&mut self, region: Region) {
        let owner = self.at(region).parent().expect("the region belongs to a node");
        let nodes =
            self.at(region).nodes().filter(|node| !(owner.as_loop().is_some() && node.is_no_unroll(self.cx)));
        self.move_all(nodes.map(At::handle).collect(), Position::Before(owner.handle()));
    }

    /// Puts one node under a new `Select`, as a guard does. Where the test fails, its outputs are `otherwise`.
    ///
    /// # Panics
    /// If `test` has not two arms, or `otherwise` not one value for each output.
    pub fn guard(&mut self, node: Node, test: Test, condition: Value, otherwise: &[Value]) -> Node {
        assert_eq!(otherwise.len(), self.at(node).outputs().len(), "one value for each output");
        let select = self.before(node).select(test, condition, |_, _| Ok(Vec::new())).expect("no arm fails");
        let [taken, skipped] = self.at(select).region_handles().collect::<Vec<_>>()[..] else {
            panic!("two arms")
        };
        self.move_all(vec![node], Position::End(taken));
        // The `Select` takes over the outputs, so that no use has to change.
        let body = &mut *self.body;
        body.nodes[select].outputs = std::mem::take(&mut body.nodes[node].outputs);
        for (index, &other) in otherwise.iter().enumerate() {
            let output = body.at(select).outputs()[index];
            body.values[output].origin = Origin::Output(select);
            let inner = body.push_node_output(node, body.values[output].ty, body.values[output].reg);
            body.push_region_output(taken, inner);
            body.push_region_output(skipped, other);
        }
        select
    }

    /// Removes all that follows an exit in its region.
    pub fn end_region_at(&mut self, exit: Node) {
        while let Some(next) = self.nodes[exit].next {
            self.remove(next);
        }
        let region = self.nodes[exit].parent.expect("the exit is in a region");
        self.map_outputs(region, |e, _, value| e.undef_like(value));
    }
}
