//! Puts a run of nodes under new control flow, and leads out of it the values that later code reads.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Editor;
use crate::ir::{Builder, Node, Position, Region, Step, Test, Use, Value};
use crate::isa::{BasicOp, Comparison, ScalarType};

impl Editor<'_> {
    /// Makes `nodes` run only if a predicate is true, and gives the new `Select`. If it is false, their results are undefined.
    ///
    /// # Panics
    /// Unless `nodes` are one or more that follow each other in a region.
    pub fn wrap_in_if(&mut self, nodes: &[Node], predicate: Value) -> Node {
        let select =
            self.before(nodes[0]).select(Test::If, predicate, |_, _| Ok(Vec::new())).expect("no arm fails");
        self.move_into(nodes, self.at(select).region(0));
        select
    }

    /// Makes `nodes` the body of `for (i = start; i < end; i += step)`, on unsigned integers of one width, and gives
    /// that body and `i`. Later code reads the results of the last iteration. The counter must not wrap.
    ///
    /// An exit among the nodes still leaves the function. [`Editor::merge_exits`] makes it end only the iteration.
    ///
    /// # Panics
    /// As [`Editor::wrap_in_if`].
    pub fn wrap_in_loop(&mut self, nodes: &[Node], start: Value, end: Value, step: Value) -> (Region, Value) {
        let bits = self.at(start).ty().scalar_bits();
        let ty = bits.and_then(ScalarType::with_bits).expect("a counter is an integer").with_sign(false);
        let is_below = |b: &mut Builder<'_>, i| b.expr(BasicOp::Compare(Comparison::Lt), ty, [i, end]);
        let mut b = self.before(nodes[0]);
        let enters = is_below(&mut b, start);
        let node = b.repeat(&[], |_, _| Ok((enters, Vec::new()))).expect("the body does not fail");
        let (counter, body) = (self.add_carried(node, ty.into(), start), self.at(node).region(0));
        self.move_into(nodes, body);
        let mut b = self.builder(Position::End(body));
        let next = b.expr(BasicOp::Add, ty, [counter.inside, step]);
        let repeats = is_below(&mut b, next);
        self.set_use(counter.next_use, next);
        self.set_test(node, Test::If, repeats);
        self.wrap_in_if(&[node], enters);
        (body, counter.inside)
    }

    /// The outputs of a run of nodes that the code after it reads, each with the places that do.
    pub(crate) fn live_outs(&self, nodes: &[Node]) -> IndexMap<Value, Vec<Use>, FxBuildHasher> {
        let next = |node: &Node| self.at(*node).next().map(|next| next.handle());
        let is_run = nodes.windows(2).all(|pair| next(&pair[0]) == Some(pair[1]));
        let last = self.at(*nodes.last().filter(|_| is_run).expect("the nodes follow each other"));
        let end = Step::LeaveRegion(last.parent().expect("the nodes are in a region").handle());
        let made: FxHashSet<_> = nodes.iter().flat_map(|&node| self.at(node).outputs()).collect();
        let mut found = IndexMap::<_, Vec<_>, _>::default();
        for (place, value) in self.reads_in(last.following().flat_map(|node| node.walk()).chain([end])) {
            if made.contains(&value) {
                found.entry(value).or_default().push(place);
            }
        }
        found
    }

    /// Moves a run of nodes into a region of the node just before it.
    fn move_into(&mut self, nodes: &[Node], region: Region) {
        let (live_outs, owner) =
            (self.live_outs(nodes), self.regions[region].parent.expect("it is no block"));
        self.move_all(nodes.to_vec(), Position::End(region));
        for (value, places) in live_outs {
            let undef = self.undef_like(value);
            let regions = self.at(owner).region_handles();
            let given: Vec<_> = regions.map(|it| if it == region { value } else { undef }).collect();
            let output = self.add_output(owner, self.at(value).ty(), &given);
            places.into_iter().for_each(|place| _ = self.set_use(place, output));
        }
    }
}
